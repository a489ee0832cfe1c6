//! Copies between registers, and conversions of addresses.

use crate::error::Result;
use crate::lower::{Decoder, Value};
use crate::machine::memory::{own_space, window};
use crate::machine::program::Special;
use crate::machine::registers::{Row, lanes};
use crate::ptx::{Space, Type};

pub fn copy_row(decoder: &mut Decoder, to: Row, from: Row) {
    if to.wide { decoder.map(to, from, |it: u64| it) } else { decoder.map(to, from, |it: u32| it) }
}

pub fn copy(decoder: &mut Decoder) -> Result {
    let ty = decoder.ty()?;
    let (targets, sources) = (decoder.items(0)?, decoder.items(1)?);
    let parts = targets.len().max(sources.len()) as u32;
    let part = match ty.bits() / parts {
        _ if parts == 1 => ty,
        8 => Type::U8,
        16 => Type::U16,
        32 => Type::U32,
        _ => return Err(decoder.unknown()),
    };
    if let [Value::Special(Special::Clock)] = sources {
        let d = decoder.result(ty)?;
        decoder.effect(move |machine, warp, mask| {
            warp.registers.fill(d, mask, machine.clock);
            Ok(())
        });
    } else if parts == 1 {
        let (to, from) = (decoder.write(&targets[0], ty)?, decoder.read(&sources[0], ty)?);
        copy_row(decoder, to, from);
    } else if targets.len() > 1 {
        let whole = decoder.source(1, ty)?;
        for (index, to) in decoder.results(part)?.into_iter().enumerate() {
            let shift = index as u32 * part.bits();
            if whole.wide {
                decoder.map(to, whole, move |it: u64| (it >> shift) as u32);
            } else {
                decoder.map(to, whole, move |it: u32| it >> shift);
            }
        }
    } else {
        let (d, parts) = (decoder.result(ty)?, decoder.sources(1, part)?);
        decoder.compute(move |file, mask| {
            for lane in lanes(mask) {
                let bits = parts
                    .iter()
                    .rev()
                    .fold(0, |bits, &it| bits << part.bits() | part.extend(file.lane(it, lane)));
                file.set_lane(d, lane, bits);
            }
        });
    }
    Ok(())
}

pub fn convert_address(decoder: &mut Decoder) -> Result {
    let (leaves_generic, mut space) = (decoder.flag("to"), decoder.space());
    decoder.require_one_of(&["u64"])?;
    if let Value::Symbol(home, _) = *decoder.operand(1)? {
        space = home;
    }
    let offset = if leaves_generic { window(space).wrapping_neg() } else { window(space) };
    decoder.unary(move |address: u64| address.wrapping_add(offset))
}

pub fn test_space(decoder: &mut Decoder) -> Result {
    let wanted = match decoder.space() {
        Space::Global => None,
        Space::Const | Space::Generic => return Err(decoder.unknown()),
        own => Some(own),
    };
    decoder.unary(move |address: u64| own_space(address) == wanted)
}
