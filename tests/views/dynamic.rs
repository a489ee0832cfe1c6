//! Tensors whose type and rank are values.

use tensor_core::ErrorKind::{Limit, ReadOnly, Shape, Type};
use tensor_core::prelude::*;
use tensor_core::{ElementType, Order, Spec};

use crate::support::{assert_refused, iota};

#[test]
fn the_default_is_empty() {
    let empty = DynTensor::default();
    assert!(empty.is_empty() && empty.is_contiguous());
    assert_eq!((empty.shape(), empty.element_span()), (&[0][..], 0));
}

#[test]
fn zeros_follow_their_spec() -> Result<(), Error> {
    let spec = Spec::new(ElementType::U32, &[2, 3, 4])?;
    for device in Device::all() {
        let zeros = DynTensor::zeros_with_order(spec, Order::BatchedColumnMajor, &device)?;
        assert_eq!((zeros.spec(), zeros.strides()), (spec, &[12, 1, 3][..]));
        assert_eq!((zeros.rank(), zeros.len(), zeros.element_size()), (3, 24, 4));
        assert_eq!((zeros.device(), zeros.to_vec::<u32>()?), (device.clone(), vec![0; 24]));
        assert_eq!(zeros, DynTensor::zeros(spec, &device)?);
    }
    assert_refused(Spec::new(ElementType::U8, &[1; 9]), Limit, &["9 axes"]);
    let huge = Spec::new(ElementType::F64, &[1 << 62])?;
    assert_refused(DynTensor::zeros(huge, &Device::cpu()), Limit, &["36893488147419103232 bytes"]);
    Ok(())
}

#[test]
fn a_wrong_downcast_gives_both_types() {
    let mut any = DynTensor::from(iota([2, 3]));
    assert_refused(any.view::<u32, 2>(), Type, &["`u32` at rank 2", "i32[2, 3]"]);
    assert_refused(any.view_mut::<i32, 3>(), Type, &["`i32` at rank 3", "i32[2, 3]"]);
    assert_refused(any.to_vec::<f32>(), Type, &["`f32`"]);
    assert_refused(any.into_tensor::<i64, 2>(), Type, &["`i64`"]);
}

#[test]
fn only_the_sole_owner_writes() -> Result<(), Error> {
    let mut any = DynTensor::from(iota([4]));
    let (address, other) = (any.as_ptr(), any.narrow(0, 1..3)?);
    assert_eq!((any.use_count(), any.is_unique()), (2, false));
    assert_refused(any.view_mut::<i32, 1>(), ReadOnly, &["2 tensors share"]);
    assert_refused(other.into_tensor::<i32, 1>(), ReadOnly, &["to_contiguous"]);
    any.view_mut::<i32, 1>()?[[0]] = 9;
    let tensor = any.into_tensor::<i32, 1>()?;
    assert_eq!(tensor.as_ptr().map(<*const i32>::cast), address);
    assert_eq!(tensor.to_vec()?, [9, 1, 2, 3]);
    Ok(())
}

#[test]
fn identity_is_not_equality() -> Result<(), Error> {
    let any = DynTensor::from(iota([2, 2]));
    let (copy, turned) = (any.to_contiguous()?, any.transpose(0, 1)?);
    assert!(any.same_as(&any.clone()) && any.same_as(&turned.transpose(0, 1)?));
    assert!(!any.same_as(&copy) && any == copy);
    assert!(!any.same_as(&turned) && any != turned);
    assert_ne!(any, any.reshape(&[2, 2, 1])?);
    assert_ne!(any, Tensor::from_vec(vec![0_u32, 1, 2, 3], [2, 2])?.into());
    Ok(())
}

#[test]
fn transforms_match_those_of_typed_views() -> Result<(), Error> {
    let typed = iota([2, 3, 4]);
    let expected = typed.view().reshape([2, 3, 2, 2])?.permute([3, 0, 2, 1])?.narrow(3, 1..3)?;
    let expected = expected.slice(s![..;-1, 1, .., ..])?.transpose(0, 2)?;
    for device in Device::all() {
        let whole = DynTensor::from(typed.to(&device)?);
        let mut part = whole.reshape(&[2, 3, 2, 2])?.permute(&[3, 0, 2, 1])?.narrow(3, 1..3)?;
        part = part.slice(s![..;-1, 1, .., ..])?.transpose(0, 2)?;
        assert_eq!((part.strides(), part.offset()), (&expected.strides()[..], expected.offset()));
        assert_eq!(part.region().bytes(), expected.region().bytes());
        assert!(part.region().overlaps(&whole.region()) && !part.is_aligned(8));
        drop(whole);
        assert_eq!(part.to(&Device::cpu())?.view::<i32, 3>()?, expected);
        assert_eq!(part.into_tensor::<i32, 3>()?.view(), expected);
    }
    Ok(())
}

#[test]
fn axes_past_the_rank_are_refused() {
    let any = DynTensor::from(iota([2, 3]));
    assert_refused(any.transpose(0, 2), Shape, &["no axis 2"]);
    assert_refused(any.narrow(2, 0..1), Shape, &["no axis 2"]);
    assert_refused(any.permute(&[0, 1, 2]), Shape, &["[0, 1, 2]"]);
    assert_refused(any.slice(s![.., .., ..]), Shape, &["3 axes", "i32[2, 3]"]);
    assert_refused(any.reshape(&[1; 9]), Limit, &["9 axes"]);
    assert_refused(any.transpose(0, 1).unwrap().reshape(&[6]), Shape, &["to_contiguous"]);
}
