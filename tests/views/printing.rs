//! `Display` and `Debug`.

use std::fs::File;

use tensor_core::prelude::*;

use crate::support::{fixture, iota};

#[test]
fn display_is_what_numpy_prints() -> Result<(), Error> {
    let mut arrays = File::open(fixture("printed.npy")).unwrap();
    let printed = std::fs::read_to_string(fixture("printed.txt")).unwrap().replace('\r', "");
    for expected in printed.split_terminator("\n---\n") {
        assert_eq!(DynTensor::read_npy(&mut arrays)?.to_string(), expected);
    }
    assert!(DynTensor::read_npy(&mut arrays).is_err(), "an array has no text");
    Ok(())
}

#[test]
fn views_print_in_logical_order_from_any_device() -> Result<(), Error> {
    for device in Device::all() {
        let table = iota([2, 3]).to(&device)?;
        assert_eq!(table.view().transpose(0, 1)?.to_string(), "[[0 3]\n [1 4]\n [2 5]]");
    }
    Ok(())
}

#[test]
fn a_precision_rounds_floats() {
    assert_eq!(format!("{:.2}", Slice::from(&[1.0 / 3.0, 2.5])), "[0.33 2.5 ]");
}

#[test]
fn a_huge_view_is_summarised_without_visiting_it() -> Result<(), Error> {
    assert_eq!(Slice::from(&[7]).broadcast_to([1 << 60])?.to_string(), "[7 7 7 ... 7 7 7]");
    Ok(())
}

#[test]
fn debug_adds_the_type_and_the_layout() {
    assert_eq!(format!("{:?}", iota([1, 2])), "i32[1, 2] with strides [2, 1]\n[[0 1]]");
}
