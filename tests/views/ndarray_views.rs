//! Conversions to and from ndarray. The random chains cover the layouts.

use ndarray::{Array2, ArrayView0, ArrayView2, ArrayViewMut2, array};
use tensor_core::ErrorKind;
use tensor_core::prelude::*;

use crate::support::{assert_refused, iota};

#[test]
fn negative_strides_cross_both_ways_in_place() -> Result<(), Error> {
    let array = array![[0, 1, 2], [3, 4, 5]];
    let theirs = array.slice(ndarray::s![..;-1, ..;-2]);
    let ours = Slice::from(theirs);
    assert_eq!((ours.strides(), ours.as_ptr()), ([-3, -2], Some(theirs.as_ptr())));
    assert_eq!(ours.to_vec()?, [5, 3, 2, 0]);
    let back = ArrayView2::try_from(ours)?;
    assert_eq!((back.strides(), back.as_ptr()), (theirs.strides(), theirs.as_ptr()));
    Ok(())
}

#[test]
fn writes_cross_both_ways() -> Result<(), Error> {
    let mut array = Array2::zeros([2, 3]);
    SliceMut::from(array.slice_mut(ndarray::s![.., ..;-1])).copy_from(&iota([2, 3]))?;
    assert_eq!(array, array![[2, 1, 0], [5, 4, 3]]);
    let mut tensor = iota([2, 3]);
    ArrayViewMut2::try_from(tensor.view_mut().flip(1)?)?.assign(&array);
    assert_eq!(tensor, iota([2, 3]));
    Ok(())
}

#[test]
fn rank_0_and_empty_arrays_convert() -> Result<(), Error> {
    assert_eq!(ArrayView0::try_from(Slice::from(ndarray::aview0(&7)))?[()], 7);
    let mut empty = Array2::<f32>::zeros([3, 0]);
    assert_eq!(ArrayViewMut2::try_from(SliceMut::from(empty.view_mut()))?.shape(), [3, 0]);
    Ok(())
}

#[test]
fn a_wrong_rank_or_device_is_an_error() -> Result<(), Error> {
    let array = Array2::<f32>::zeros([2, 3]).into_dyn();
    assert_refused(Slice::<f32, 3>::try_from(array.view()), ErrorKind::Type, &["rank 3", "[2, 3]"]);
    for device in Device::all().iter().filter(|device| device.is_gpu()) {
        let tensor = iota([2, 2]).to(device)?;
        assert_refused(ArrayView2::try_from(tensor.view()), ErrorKind::Device, &["to("]);
    }
    Ok(())
}
