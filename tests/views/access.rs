//! Reading and writing elements on the host.

use tensor_core::prelude::*;

use crate::support::{assert_panics, iota};

#[test]
fn each_kind_of_read_treats_the_outside_in_its_own_way() {
    let table = Tensor::from_vec(vec![1, 2, 3, 4, 5, 6], [2, 3]).unwrap();
    assert!(table.is_in_bounds([1, 2]));
    assert_eq!(
        [table.read([1, 2]), table.read_checked([1, 2]), table.read_masked([1, 2], 9)],
        [6; 3]
    );
    // SAFETY: the index is in bounds.
    assert_eq!(unsafe { table.read_unchecked([1, 2]) }, 6);
    // The first is inside the buffer, and outside the view.
    for index in [[0, 3], [2, 0], [-1, 0], [isize::MIN, isize::MAX]] {
        assert!(!table.is_in_bounds(index));
        assert_eq!([table.read_checked(index), table.read_masked(index, 9)], [0, 9]);
        assert_panics(|| table.read(index), &format!("{index:?} is out of bounds"));
    }
    assert_eq!((table.get([0, 1]), table.get([0, 3])), (Some(&2), None));
    assert_panics(|| table[[0, 3]], "index [0, 3] is out of bounds for shape [2, 3]");
}

#[test]
fn a_wrapped_read_adds_the_extent_once() {
    let table = iota([2, 3]);
    assert_eq!([[-1, 0], [-2, -1], [1, -3]].map(|index| table.read_wrapped(index)), [3, 2, 3]);
    for index in [[-3, 0], [0, 3], [isize::MIN, 0]] {
        assert_panics(|| table.read_wrapped(index), &format!("{index:?} is out of bounds"));
    }
}

#[test]
fn each_kind_of_write_treats_the_outside_in_its_own_way() -> Result<(), Error> {
    let mut table = iota([2, 3]);
    table.write([0, 0], 10);
    table.write_checked([0, 1], 11);
    table.write_checked([0, 3], -1);
    table.write_checked([1, -1], -1);
    // SAFETY: the index is in bounds.
    unsafe { table.write_unchecked([1, 1], 14) };
    *table.get_mut([1, 2]).unwrap() = 15;
    assert_panics(|| table.write([0, 3], -1), "out of bounds");
    assert_eq!(table.to_vec()?, [10, 11, 2, 3, 14, 15]);
    Ok(())
}

#[test]
fn load_and_store_follow_the_last_axis_at_any_stride() -> Result<(), Error> {
    let mut table = iota([3, 4]);
    assert_eq!(table.load([1, 1]), [5, 6, 7]);
    let mut upwards = table.view_mut().transpose(0, 1)?.flip(1)?;
    assert_eq!(upwards.load([1, 0]), [9, 5, 1]);
    upwards.store([0, 1], [-1, -2]);
    assert_eq!(table.view().index_axis(1, 0)?.to_vec()?, [-2, -1, 8]);
    Ok(())
}

#[test]
fn a_vector_may_not_run_into_the_next_row() {
    let mut table = iota([3, 4]);
    assert_panics(|| table.load::<3>([0, 2]), "index [0, 4] is out of bounds");
    assert_panics(|| table.load::<2>([0, usize::MAX]), "out of bounds");
    assert_panics(|| table.store([0, 2], [-1; 3]), "index [0, 4] is out of bounds");
    assert_eq!(table, iota([3, 4]));
}

#[test]
fn atomic_updates_are_plain_ones_outside_a_kernel() {
    let mut data = [i32::MAX, 5, 5, 5, 5];
    let mut view = SliceMut::from(&mut data);
    view.atomic_add([0], 1);
    view.atomic_min([1], 3);
    view.atomic_max([2], 3);
    view.scatter([3], 0);
    assert_eq!(view.fetch_add([4], 2), 5);
    assert_eq!(data, [i32::MIN, 3, 5, 0, 7]);
}

#[test]
fn equality_compares_shapes_and_values() -> Result<(), Error> {
    let table = iota([2, 2]);
    assert_eq!(table.view().transpose(0, 1)?, Slice::from(&[[0, 2], [1, 3]]));
    assert_ne!(table.view().transpose(0, 1)?, table.view());
    assert_ne!(table, iota([1, 4]));
    assert_ne!(Slice::from(&[f32::NAN]), Slice::from(&[f32::NAN]));
    Ok(())
}
