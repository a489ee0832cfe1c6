//! Views of views: the cases that the random chains do not reach, and the errors.

use tensor_core::ErrorKind::Shape;
use tensor_core::NewAxis;
use tensor_core::prelude::*;

use crate::support::{assert_panics, assert_refused, iota};

#[test]
fn a_negative_step_starts_from_the_far_end() -> Result<(), Error> {
    for device in Device::all() {
        assert_eq!(iota([5]).to(&device)?.view().slice(s![0..5;-1])?.to_vec()?, [4, 3, 2, 1, 0]);
        assert_eq!(iota([0]).to(&device)?.view().slice(s![..;-1])?.to_vec()?, [0; 0]);
    }
    Ok(())
}

#[test]
fn every_form_of_entry_means_what_it_does_in_ndarray() -> Result<(), Error> {
    let tensor = iota([4, 7, 3]);
    let array = ndarray::ArrayView3::try_from(tensor.view())?;
    macro_rules! compare {
        ($([$($entries:tt)*])*) => {$(
            #[allow(clippy::reversed_empty_ranges, unused_imports)]
            let expected = {
                use ndarray::NewAxis;
                array.slice(ndarray::s![$($entries)*])
            };
            assert_eq!(tensor.view().slice(s![$($entries)*])?, Slice::from(expected));
        )*};
    }
    compare! {
        [.., 1..7;2, ..;-1]
        [1.., ..5, ..=1]
        [1..=2, -3..=-1;-2, ..=-1]
        [-1, 2_usize, -2_isize]
        [3..1, 7.., ..;9]
        [NewAxis, 0, .., NewAxis, 1..;-1, NewAxis]
    }
    Ok(())
}

#[test]
fn a_bad_selection_names_its_axis() {
    let tensor = iota([2, 3]);
    let view = tensor.view();
    assert_refused(view.slice(s![.., 0..4]), Shape, &["position 4", "axis 1", "extent is 3"]);
    assert_refused(view.slice(s![-3, ..]), Shape, &["position -3", "axis 0"]);
    assert_refused(view.slice(s![2, ..]), Shape, &["position 2", "axis 0"]);
    assert_refused(view.slice(s![.., ..=usize::MAX]), Shape, &["18446744073709551615"]);
    assert_refused(view.slice(s![.., ..;0]), Shape, &["step for axis 1 is 0"]);
}

#[test]
fn a_step_of_any_size_keeps_one_end() -> Result<(), Error> {
    let tensor = iota([3, 2]);
    assert_eq!(tensor.view().slice(s![..;usize::MAX, ..;isize::MIN])?.to_vec()?, [1]);
    Ok(())
}

#[test]
fn a_bad_axis_is_an_error_that_names_it() {
    let tensor = iota([2, 3]);
    let (view, parts) = (tensor.view(), ["no axis 2 at rank 2"]);
    assert_refused(view.transpose(0, 2), Shape, &parts);
    assert_refused(view.flip(2), Shape, &parts);
    assert_refused(view.narrow(2, 0..0), Shape, &parts);
    assert_refused(view.split_at(2, 0), Shape, &parts);
    assert_refused(view.index_axis(2, 0), Shape, &parts);
    assert_refused(view.remove_axis(2), Shape, &parts);
    assert_refused(view.axis_iter(2).map(Iterator::count), Shape, &parts);
    assert_refused(view.insert_axis(3), Shape, &["no axis 3"]);
    assert_refused(view.permute([1, 1]), Shape, &["[1, 1]"]);
}

#[test]
fn a_bad_extent_is_an_error_that_gives_it() {
    let tensor = iota([2, 3]);
    let view = tensor.view();
    assert_refused(view.narrow(1, 2..4), Shape, &["2..4", "axis 1", "extent is 3"]);
    assert_refused(view.split_at(0, 3), Shape, &["extent is 2"]);
    assert_refused(view.remove_axis(1), Shape, &["extent is 3"]);
    assert_refused(view.reshape([4]), Shape, &["[2, 3]", "6", "[4]"]);
    assert_refused(view.broadcast_to([4, 3]), Shape, &["[2, 3]", "[4, 3]"]);
    assert_refused(view.broadcast_to([3]), Shape, &["[2, 3]", "[3]"]);
}

#[test]
fn at_drops_a_rank() -> Result<(), Error> {
    let mut tensor = iota([2, 3, 4]);
    assert_eq!(tensor.view().at(1).at(2).at(3)[[]], 23);
    tensor.view_mut().at_mut(1).at_mut(0).fill(0)?;
    assert_eq!(tensor.to_vec()?[11..17], [11, 0, 0, 0, 0, 16]);
    assert_panics(|| tensor.view().at(2), "index 2 is out of bounds for axis 0");
    Ok(())
}

#[test]
fn reshape_changes_rank_without_a_copy() -> Result<(), Error> {
    let tensor = iota([4, 6]);
    let columns = tensor.view().narrow(1, 0..4)?;
    assert_eq!(columns.reshape([2, 2, 2, 2])?.strides(), [12, 6, 2, 1]);
    assert_refused(columns.reshape([16]), Shape, &["to_contiguous"]);
    assert_eq!(columns.to_contiguous()?.view().reshape([16])?[[4]], 6);
    Ok(())
}

#[test]
fn broadcasting_adds_axes_in_front() -> Result<(), Error> {
    let column = iota([2, 1]);
    let view = column.view().broadcast_to([2, 2, 2])?;
    assert_eq!((view.strides(), view.to_vec()?), ([0, 1, 0], vec![0, 0, 1, 1, 0, 0, 1, 1]));
    assert_eq!(column.view().remove_axis(1)?, iota([2]).view());
    Ok(())
}

#[test]
fn a_window_is_clamped() -> Result<(), Error> {
    let mut tensor = iota([3, 4]);
    let view = tensor.view();
    assert_eq!(view.window([1, 2], [usize::MAX; 2]).to_vec()?, [6, 7, 10, 11]);
    assert_eq!(view.window([usize::MAX, 1], [2, 2]).shape(), [0, 2]);
    // SAFETY: the block is inside the view.
    assert_eq!(unsafe { view.window_unchecked([1, 1], [1, 2]) }.to_vec()?, [5, 6]);
    tensor.view_mut().window_mut([2, 3], [5, 5]).fill(0)?;
    assert_eq!(tensor.view_mut().window([2, 2], [5, 5]).to_vec()?, [10, 0]);
    Ok(())
}

#[test]
fn the_halves_of_a_split_are_written_at_once() -> Result<(), Error> {
    let mut tensor = iota([2, 3]);
    let (mut left, mut right) = tensor.view_mut().split_at(1, 1)?;
    std::thread::scope(|scope| {
        scope.spawn(|| left.fill(1).unwrap());
        scope.spawn(|| right.fill(2).unwrap());
    });
    assert_eq!(tensor.to_vec()?, [1, 2, 2, 1, 2, 2]);
    Ok(())
}
