//! Loads and stores.

use super::moves::copy_row;
use crate::error::{Result, require};
use crate::lower::{Decoder, Value};
use crate::machine::memory::{Address, Request};
use crate::machine::program::Preset;
use crate::machine::races::Access;
use crate::machine::registers::{Lane, Row, each_lane, lanes};
use crate::ptx::{Space, Type};
use std::ptr::null_mut;

pub const SCOPES: [&str; 4] = ["cta", "cluster", "gpu", "sys"];

/// Takes the modifiers that loads and stores share. Says whether the access is volatile or ordered.
fn take_semantics(decoder: &mut Decoder, elements: usize) -> Result<bool> {
    let length = decoder.take(|it| it.strip_prefix('v')?.parse().ok()).unwrap_or(1);
    require!(elements == length, INVALID_PTX, "has {elements} elements");
    decoder.one_of(&["weak", "ca", "cg", "cs", "lu", "cv", "wb", "wt"]);
    while decoder
        .take(|it| (it.starts_with("L1::") || it.starts_with("L2::")).then_some(()))
        .is_some()
    {}
    decoder.one_of(&SCOPES);
    let order = decoder.one_of(&["volatile", "relaxed", "acquire", "release"]);
    decoder.footprint.has_fence |= matches!(order, Some("acquire" | "release"));
    decoder.footprint.has_atomic |= order.is_some();
    Ok(order.is_some())
}

fn charge(decoder: &mut Decoder, request: Request) {
    let words = request.bytes.div_ceil(4);
    decoder.charge(if matches!(request.space, Space::Global | Space::Generic) {
        4 + 4 * words
    } else {
        words
    });
}

pub fn load(decoder: &mut Decoder) -> Result {
    let (ty, space, is_read_only) = (decoder.ty()?, decoder.space(), decoder.flag("nc"));
    let rows = decoder.results(ty)?;
    let is_strong = take_semantics(decoder, rows.len())?;
    let bytes = ty.bytes() * rows.len() as u64;
    if let Value::Address { ref base, offset, .. } = *decoder.operand(1)?
        && let Value::Symbol(Space::Param, start) = **base
    {
        for (index, row) in rows.into_iter().enumerate() {
            let offset = start.wrapping_add(offset) + index as u64 * ty.bytes();
            let parameter = decoder.rows.preset(Preset::Parameter { offset, ty }, ty.is_wide());
            copy_row(decoder, row, parameter);
        }
        return Ok(());
    }
    let address = decoder.address(1, space)?;
    let request = Request { space: address.space, bytes, writes: false };
    charge(decoder, request);
    // A read-only load is watched as well: one that meets a write is a mistake all the more.
    let is_watched = !is_strong || is_read_only;
    match (ty.bytes(), ty.is_signed()) {
        (1, false) => load_as::<u8>(decoder, rows, address, request, is_watched),
        (1, true) => load_as::<i8>(decoder, rows, address, request, is_watched),
        (2, false) => load_as::<u16>(decoder, rows, address, request, is_watched),
        (2, true) => load_as::<i16>(decoder, rows, address, request, is_watched),
        (4, _) => load_as::<u32>(decoder, rows, address, request, is_watched),
        _ => load_as::<u64>(decoder, rows, address, request, is_watched),
    }
    Ok(())
}

/// `T` is an integer.
fn load_as<T: Lane>(
    decoder: &mut Decoder,
    rows: Vec<Row>,
    address: Address,
    request: Request,
    is_watched: bool,
) {
    decoder.effect(move |machine, warp, mask| {
        let (addresses, mut pointers) = (address.all(&warp.registers), [null_mut(); 32]);
        let watched =
            machine.memory.locate(&addresses, request, warp.first_thread, mask, &mut pointers)?;
        if is_watched && watched != 0 {
            machine.races.record_reads(warp.first_thread, watched, &addresses, request.bytes)?;
        }
        for (index, &row) in rows.iter().enumerate() {
            let read = |lane: usize| {
                // SAFETY: checked access for all the elements, in every lane.
                unsafe { pointers[lane].cast::<T>().add(index).read_unaligned() }.into_raw()
            };
            warp.registers.put(row, mask, each_lane(read));
        }
        Ok(())
    });
}

pub fn store(decoder: &mut Decoder) -> Result {
    let (ty, space) = (decoder.ty()?, decoder.space());
    let (address, rows) = (decoder.address(0, space)?, decoder.sources(1, ty)?);
    let is_strong = take_semantics(decoder, rows.len())?;
    let request =
        Request { space: address.space, bytes: ty.bytes() * rows.len() as u64, writes: true };
    decoder.footprint.note_store(request.space, request.bytes);
    charge(decoder, request);
    match ty.bytes() {
        1 => store_as::<u8>(decoder, rows, address, request, is_strong),
        2 => store_as::<u16>(decoder, rows, address, request, is_strong),
        4 => store_as::<u32>(decoder, rows, address, request, is_strong),
        _ => store_as::<u64>(decoder, rows, address, request, is_strong),
    }
    Ok(())
}

/// `T` is an integer.
fn store_as<T: Lane + PartialEq>(
    decoder: &mut Decoder,
    rows: Vec<Row>,
    address: Address,
    request: Request,
    is_strong: bool,
) {
    decoder.effect(move |machine, warp, mask| {
        let (addresses, mut pointers) = (address.all(&warp.registers), [null_mut(); 32]);
        let watched =
            machine.memory.locate(&addresses, request, warp.first_thread, mask, &mut pointers)?;
        let mut changed = 0;
        for (index, &row) in rows.iter().enumerate() {
            let values = warp.registers.get::<T::Raw>(row);
            for lane in lanes(mask) {
                let (pointer, value) =
                    (pointers[lane].cast::<T>().wrapping_add(index), T::from_raw(values[lane]));
                // SAFETY: checked access for all the elements.
                unsafe {
                    changed |= u32::from(pointer.read_unaligned() != value) << lane;
                    pointer.write_unaligned(value);
                }
            }
        }
        for lane in lanes(watched) {
            let (thread, address) = (warp.first_thread + lane, addresses[lane]);
            if is_strong {
                machine.races.record(Access::Atomic, thread, address, request.bytes)?;
            } else if changed >> lane & 1 == 1 {
                machine.races.record(Access::Write, thread, address, request.bytes)?;
            } else {
                machine.races.record(Access::Rewrite, thread, address, request.bytes)?;
            }
        }
        Ok(())
    });
}

/// Reads an element of the type, without extending it.
///
/// # Safety
/// The pointer is valid for the type's bytes.
pub unsafe fn read_bits(pointer: *const u8, ty: Type) -> u64 {
    let mut bytes = [0; 8];
    // SAFETY: the caller vouches for the source, and no type has more than 8 bytes.
    unsafe { pointer.copy_to(bytes.as_mut_ptr(), ty.bytes() as usize) };
    u64::from_le_bytes(bytes)
}
