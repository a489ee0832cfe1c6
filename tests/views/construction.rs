//! Making views, and the shapes and strides that are refused.

use tensor_core::ErrorKind::{Limit, Shape};
use tensor_core::prelude::*;
use tensor_core::{ElementType, Location, Order};

use crate::support::{assert_panics, assert_refused, iota};

#[test]
fn each_order_has_its_strides() -> Result<(), Error> {
    let data: Vec<i32> = (0..24).collect();
    for (order, strides) in [
        (Order::RowMajor, [12, 4, 1]),
        (Order::ColumnMajor, [1, 2, 6]),
        (Order::BatchedColumnMajor, [12, 1, 3]),
    ] {
        let view = Slice::with_order(&data, [2, 3, 4], order)?;
        assert_eq!((view.strides(), order.strides([2, 3, 4])?), (strides, strides));
        assert_eq!(view[[1, 1, 2]] as isize, strides[0] + strides[1] + 2 * strides[2]);
        assert!(view.is_contiguous_in(order));
        assert_eq!(view.is_contiguous(), order == Order::RowMajor);
        assert_eq!(Tensor::from_vec_with_order(data.clone(), [2, 3, 4], order)?.view(), view);
    }
    Ok(())
}

#[test]
fn a_view_describes_itself() {
    let tensor = iota([2, 3]);
    let view = tensor.view();
    assert_eq!((view.rank(), view.len(), view.element_size()), (2, 6, 4));
    assert_eq!((view.dim(1), view.dim_of::<0>()), (3, 2));
    assert_eq!((view.stride(1), view.stride_of::<0>()), (1, 3));
    assert_eq!((view.element_type(), view.location()), (ElementType::I32, Location::Host));
    assert_eq!(view.spec().to_string(), "i32[2, 3]");
    assert_panics(|| view.dim(2), "there is no axis 2 at rank 2");
}

#[test]
fn ranks_run_from_0_to_8() -> Result<(), Error> {
    assert_eq!(Slice::new(&[7], [])?[[]], 7);
    assert_eq!(iota([2; 8])[[1; 8]], 255);
    Ok(())
}

#[test]
fn arrays_and_slices_convert() {
    assert_eq!(Slice::from(&[0, 1, 2]), iota([3]).view());
    assert_eq!(Slice::from(&vec![0, 1, 2]), iota([3]).view());
    let mut rows = [[0, 1, 2], [3, 4, 0]];
    SliceMut::from(&mut rows)[[1, 2]] = 5;
    assert_eq!(Slice::from(&rows), iota([2, 3]).view());
}

#[test]
fn rows_of_a_shared_view_may_overlap() -> Result<(), Error> {
    let data: Vec<i32> = (0..12).collect();
    let view = Slice::with_strides(&data, [1, 9, 4], [12, 1, 1], 0)?;
    for device in Device::all() {
        assert_eq!(view.to(&device)?.view().at(0).at(1).to_vec()?, [1, 2, 3, 4]);
    }
    Ok(())
}

#[test]
fn a_mutable_view_may_not_overlap_itself() {
    let mut data = [0; 12];
    let parts = ["[10]", "[0]", "overlap"];
    assert_refused(SliceMut::with_strides(&mut data, [10], [0], 0), Shape, &parts);
    assert_refused(SliceMut::with_strides(&mut data, [3, 3], [2, -1], 2), Shape, &["[2, -1]"]);
    assert_refused(Tensor::<u8, 1>::zeros_with_strides([10], [0], &Device::cpu()), Shape, &parts);
    assert!(SliceMut::with_strides(&mut data, [1, 0], [0, 0], 0).is_ok());
}

#[test]
fn the_data_must_fill_the_shape() {
    assert_refused(Slice::new(&[0; 5], [2, 3]), Shape, &["[2, 3]", "6 elements", "has 5"]);
    assert_refused(Tensor::from_vec(vec![0; 7], [2, 3]), Shape, &["has 7"]);
}

#[test]
fn strides_may_not_leave_the_buffer() {
    let view = |strides, offset| Slice::with_strides(&[0; 6], [2, 3], strides, offset);
    assert_refused(view([4, 1], 0), Shape, &["[4, 1]", "0..7", "buffer of 6"]);
    assert_refused(view([-3, 1], 2), Shape, &["-1..5"]);
    for (strides, offset) in [([isize::MAX; 2], 0), ([isize::MIN; 2], 0), ([3, 1], usize::MAX)] {
        assert_refused(view(strides, offset), Shape, &["buffer of 6"]);
    }
}

#[test]
fn a_size_that_overflows_is_refused() {
    // These multiply to 0 in wrapping arithmetic.
    let huge = [1 << 32, 1 << 32];
    let parts = ["[4294967296, 4294967296]"];
    assert_refused(Slice::<u8, 2>::new(&[], huge), Limit, &parts);
    assert_refused(Slice::with_strides(&[0], huge, [0, 0], 0), Limit, &parts);
    assert_refused(Tensor::from_fn(huge, |_| 0), Limit, &parts);
    assert_refused(iota([1]).view().broadcast_to(huge), Limit, &parts);
    assert_refused(iota([0]).view().reshape(huge), Limit, &parts);
    assert_refused(Slice::<u8, 3>::new(&[], [0, usize::MAX, 2]), Limit, &["too large"]);
}

#[test]
fn strides_that_are_never_used_may_be_anything() -> Result<(), Error> {
    let view = Slice::with_strides(&[1, 2, 3], [1, 3], [isize::MIN, 1], 0)?;
    assert_eq!(view.flip(0)?.slice(s![..;-5, ..])?.to_vec()?, [1, 2, 3]);
    let empty = Slice::<u8, 2>::with_strides(&[], [0, 9], [isize::MAX, isize::MIN], 0)?;
    let empty = empty.flip(1)?.slice(s![.., 2..;3])?;
    assert_eq!((empty.to_vec()?, empty.iter().count()), (vec![], 0));
    Ok(())
}

#[test]
fn foreign_memory_is_viewed_in_place() -> Result<(), Error> {
    let mut data = [0, 1, 2, 3, 4, 5];
    let origin = data.as_mut_ptr();
    // SAFETY: each view stays inside `data`, and ends before the next begins.
    unsafe {
        assert_eq!(Slice::from_raw_parts(origin, [2, 3])?, iota([2, 3]).view());
        let reversed = Slice::from_raw_parts_with_strides(origin.add(5), [3], [-2])?;
        assert_eq!(reversed.as_ptr(), Some(origin.add(5).cast_const()));
        assert_eq!(reversed.to_vec()?, [5, 3, 1]);
        SliceMut::from_raw_parts(origin, [2])?.fill(9)?;
    }
    assert_eq!(data, [9, 9, 2, 3, 4, 5]);
    Ok(())
}

#[test]
fn a_bad_foreign_pointer_is_refused() {
    let mut data = [0_i32; 4];
    let (origin, null) = (data.as_mut_ptr(), std::ptr::null::<i32>());
    // SAFETY: each view is refused or empty.
    unsafe {
        assert_refused(Slice::from_raw_parts(null, [1]), Shape, &["null"]);
        assert_refused(Slice::from_raw_parts(origin.byte_add(1), [1]), Shape, &["4 bytes"]);
        assert_refused(Slice::from_raw_parts(origin, [1 << 62]), Limit, &["address space"]);
        assert_refused(
            SliceMut::from_raw_parts_with_strides(origin, [2], [0]),
            Shape,
            &["overlap"],
        );
        assert_eq!(Slice::from_raw_parts(null, [0]).unwrap().as_slice(), Some(&[][..]));
    }
}

#[test]
fn a_static_shape_is_checked_once() -> Result<(), Error> {
    let points = iota([4, 3]).with_shape::<shape![_, 3]>()?;
    let view: Slice<i32, 2, shape![_, 3]> = points.view();
    assert_refused(view.with_shape::<shape![2, _]>(), Shape, &["[4, 3]", "[2, _]"]);
    Ok(())
}
