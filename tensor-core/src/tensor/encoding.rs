//! Turns values into the bytes that a device holds, and back. Padding never leaves the host, and no
//! bytes from a device become a value without being decoded, unless any bytes are valid.

use std::borrow::Cow;

use crate::allocation::try_with_capacity;
use crate::element::{Scalar, zeroed};
use crate::{Error, Value};

pub fn encode<T: Value>(values: &[T]) -> Result<Cow<'_, [u8]>, Error> {
    if T::__PACKING.is_verbatim {
        // SAFETY: such values have no padding, so they are initialised bytes.
        let bytes =
            unsafe { std::slice::from_raw_parts(values.as_ptr().cast(), size_of_val(values)) };
        return Ok(bytes.into());
    }
    let (mut bytes, mut scalars) = (room_for::<T>(values.len())?, Vec::new());
    for value in values {
        T::__flatten(value, &mut scalars);
        for Scalar { ty, raw } in scalars.drain(..) {
            bytes.extend(&raw.to_le_bytes()[..ty.size()]);
        }
    }
    Ok(bytes.into())
}

/// An empty vector that can hold the bytes of `len` values.
pub fn room_for<T: Value>(len: usize) -> Result<Vec<u8>, Error> {
    try_with_capacity(len.saturating_mul(T::__PACKING.bytes))
}

/// The first `len` values in `bytes`.
pub fn decode<T: Value>(mut bytes: &[u8], len: usize) -> impl Iterator<Item = T> {
    let mut pattern = Vec::new();
    T::__flatten(&zeroed(), &mut pattern);
    (0..len).map(move |_| {
        let scalars = pattern.iter().map(|&Scalar { ty, .. }| {
            let own = bytes.split_off(..ty.size()).expect("the bytes hold `len` values");
            Scalar { ty, raw: own.iter().rfold(0, |high, &byte| high << 8 | u64::from(byte)) }
        });
        T::__unflatten(&mut scalars.collect::<Vec<_>>().into_iter())
    })
}
