//! Encodes tensor maps, by the rules that `cuda.h` lists.

use super::call;
use crate::error::{Code, error, require};
use crate::ffi::{In, Out};
use crate::machine::tensor_map::TensorMap;

/// For each `CUtensorMapDataType` but the packed ones.
const ELEMENT_BYTES: [u8; 13] = [1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4];
const FIRST_FLOAT: u32 = 6;
const FIRST_TF32: u32 = 11;

#[unsafe(no_mangle)]
extern "C" fn cuTensorMapEncodeTiled(
    out: Out<TensorMap>,
    data_type: u32,
    rank: u32,
    address: u64,
    extents: In<u64>,
    strides: In<u64>,
    tile: In<u32>,
    steps: In<u32>,
    interleave: u32,
    swizzle: u32,
    promotion: u32,
    fill: u32,
) -> Code {
    call("cuTensorMapEncodeTiled", |driver| {
        driver.current()?;
        require!(driver.settings.arch >= 90, NOT_SUPPORTED, "tensor maps need sm_90");
        require!(interleave == 0, NOT_SUPPORTED, "interleaved layouts are not emulated");
        require!(
            out.address().is_multiple_of(64),
            INVALID_VALUE,
            "the map is not aligned to 64 bytes"
        );
        require!((1..=5).contains(&rank), INVALID_VALUE, "the rank is {rank}");
        require!(
            address != 0 && address.is_multiple_of(16),
            INVALID_VALUE,
            "{address:#x} is null or not aligned to 16"
        );
        require!(
            swizzle <= 3 && promotion <= 3,
            INVALID_VALUE,
            "the swizzle or the promotion is unknown"
        );
        require!(
            fill <= u32::from(data_type >= FIRST_FLOAT),
            INVALID_VALUE,
            "the type cannot have the fill {fill}"
        );
        let element_bytes = ELEMENT_BYTES.get(data_type as usize);
        let mut map = TensorMap {
            address,
            rank: rank as u8,
            element_bytes: *element_bytes
                .ok_or_else(|| error!(INVALID_VALUE, "the data type is {data_type}"))?,
            swizzle_bytes: if swizzle == 0 { 0 } else { 16 << swizzle },
            fills_with_nan: fill as u8,
            rounds_to_tf32: (data_type >= FIRST_TF32).into(),
            ..TensorMap::default()
        };
        // The bytes that the axes so far span.
        let mut span = u64::from(map.element_bytes);
        for axis in 0..rank as usize {
            let (extent, length, step) = (extents.at(axis)?, tile.at(axis)?, steps.at(axis)?);
            require!(
                (1..=1 << 32).contains(&extent),
                INVALID_VALUE,
                "axis {axis} has the extent {extent}"
            );
            require!(
                (1..=256).contains(&length),
                INVALID_VALUE,
                "axis {axis} of the box has the extent {length}"
            );
            require!(
                (1..=8).contains(&step),
                INVALID_VALUE,
                "axis {axis} has the element stride {step}"
            );
            (map.extents[axis], map.tile[axis], map.steps[axis]) =
                (extent, length as u16, step as u8);
            if axis > 0 {
                let stride = strides.at(axis - 1)?;
                let is_valid = stride.is_multiple_of(16) && stride < 1 << 40;
                require!(
                    is_valid,
                    INVALID_VALUE,
                    "the stride {stride} is no multiple of 16, or is too large"
                );
                require!(
                    stride >= span,
                    INVALID_VALUE,
                    "the stride {stride} is less than the {span} bytes that it includes"
                );
                (map.strides[axis - 1], span) = (stride, stride);
            }
            span = span.saturating_mul(extent);
        }
        let row = u32::from(map.tile[0]) * u32::from(map.element_bytes);
        require!(
            row.is_multiple_of(16),
            INVALID_VALUE,
            "a row of the box has {row} bytes, which is no multiple of 16"
        );
        require!(
            swizzle == 0 || row <= map.swizzle_bytes.into(),
            INVALID_VALUE,
            "a row of the box is wider than the swizzle"
        );
        out.set(map.sealed())
    })
}
