//! Atomic operations and fences.

use super::memory::{SCOPES, read_bits};
use super::rounding::{Exact, Mode, per_element};
use crate::error::Result;
use crate::lower::Decoder;
use crate::machine::memory::{Request, own_space};
use crate::machine::races::Access;
use crate::machine::registers::lanes;
use crate::ptx::Type;
use std::ptr::null_mut;

struct Operands {
    ty: Type,
    is_global: bool,
    old: u64,
    b: u64,
    c: u64,
}

/// In global memory, single precision flushes subnormal numbers to zero.
fn add_floats(Operands { ty, is_global, old, b, .. }: Operands) -> u64 {
    let (mode, element) =
        (Mode { flushes: is_global && ty == Type::F32, ..Mode::default() }, ty.element());
    per_element(ty, [old, b], |[a, b]| {
        mode.write(element, Exact::sum(mode.read(element, a), mode.read(element, b), mode.rounding))
    })
}

pub fn decode(decoder: &mut Decoder) -> Result {
    let (ty, space) = (decoder.ty()?, decoder.space());
    decoder.footprint.has_atomic = true;
    decoder.footprint.has_fence |= decoder.one_of(&["acquire", "release", "acq_rel"]).is_some();
    decoder.flag("relaxed");
    decoder.flag("noftz");
    decoder.one_of(&SCOPES);
    let name = decoder
        .require_one_of(&["add", "and", "or", "xor", "exch", "cas", "min", "max", "inc", "dec"])?;
    let update: fn(Operands) -> u64 = match name {
        "add" if ty.is_float() => add_floats,
        _ if ty.is_float() => return Err(decoder.unknown()),
        "add" => |it| it.old.wrapping_add(it.b),
        "and" => |it| it.old & it.b,
        "or" => |it| it.old | it.b,
        "xor" => |it| it.old ^ it.b,
        "exch" => |it| it.b,
        "cas" => |it| if it.old == it.b { it.c } else { it.old },
        "min" => |it| it.ty.integer(it.old).min(it.ty.integer(it.b)) as u64,
        "max" => |it| it.ty.integer(it.old).max(it.ty.integer(it.b)) as u64,
        "inc" => |it| if it.old >= it.b { 0 } else { it.old + 1 },
        _ => |it| if it.old == 0 || it.old > it.b { it.b } else { it.old - 1 },
    };
    let first = usize::from(decoder.name == "atom");
    let d = if first == 1 { decoder.result(ty)? } else { decoder.temporary(ty.is_wide()) };
    let (address, b) = (decoder.address(first, space)?, decoder.source(first + 1, ty)?);
    let c = if name == "cas" { decoder.source(first + 2, ty)? } else { b };
    let request = Request { space: address.space, bytes: ty.bytes(), writes: true };
    decoder.charge(32);
    decoder.effect(move |machine, warp, mask| {
        let (addresses, mut pointers) = (address.all(&warp.registers), [null_mut(); 32]);
        let watched =
            machine.memory.locate(&addresses, request, warp.first_thread, mask, &mut pointers)?;
        for lane in lanes(watched) {
            machine.races.record(
                Access::Atomic,
                warp.first_thread + lane,
                addresses[lane],
                request.bytes,
            )?;
        }
        for lane in lanes(mask) {
            // SAFETY: checked access.
            let old = ty.extend(unsafe { read_bits(pointers[lane], ty) });
            let [b, c] = [b, c].map(|it| ty.extend(warp.registers.lane(it, lane)));
            let new =
                update(Operands { ty, is_global: own_space(addresses[lane]).is_none(), old, b, c });
            // SAFETY: checked access, and no type has more than 8 bytes.
            unsafe { pointers[lane].copy_from(new.to_le_bytes().as_ptr(), request.bytes as usize) };
            warp.registers.set_lane(d, lane, old);
        }
        Ok(())
    });
    Ok(())
}

/// Memory here is sequentially consistent, so a fence has nothing to do.
pub fn fence(decoder: &mut Decoder) -> Result {
    if decoder.flag("proxy") {
        decoder.require_one_of(&["async"])?;
        decoder.space();
        return decoder.needs(90);
    }
    decoder.footprint.has_fence |= !decoder.flag("mbarrier_init");
    decoder.one_of(&["sc", "acq_rel", "acquire", "release"]);
    decoder.one_of(&SCOPES).or_else(|| decoder.one_of(&["gl"]));
    Ok(())
}
