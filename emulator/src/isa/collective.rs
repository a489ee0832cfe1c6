//! Barriers, and operations across the lanes of a warp.

use crate::error::{Result, require};
use crate::lower::{Decoder, Value};
use crate::machine::program::{BlockVote, End};
use crate::machine::registers::{Mask, POISON, Registers, each_lane, first_lane, lanes};
use crate::ptx::Type::{Pred, U32};

pub fn barrier(decoder: &mut Decoder) -> Result {
    if decoder.flag("warp") {
        decoder.require_one_of(&["sync"])?;
        decoder.end = Some(End::WarpBarrier { members: decoder.source(0, U32)? });
        return Ok(());
    }
    decoder.flag("cta");
    decoder.charge(8);
    let aligned = decoder.flag("aligned") || decoder.name == "bar";
    let votes = decoder.require_one_of(&["sync", "red"])? == "red";
    let is_whole_block = decoder.operands.len() == if votes { 3 } else { 1 };
    require!(is_whole_block, INVALID_PTX, "is not emulated with a thread count");
    let vote = votes.then(|| block_vote(decoder)).transpose()?;
    decoder.end = Some(End::Barrier { aligned, vote });
    Ok(())
}

fn block_vote(decoder: &mut Decoder) -> Result<BlockVote> {
    let outcome: fn(u32, u32) -> u32 = match decoder.require_one_of(&["popc", "and", "or"])? {
        "popc" => |in_favour, _| in_favour,
        "and" => |in_favour, all| truth(in_favour == all),
        _ => |in_favour, _| truth(in_favour > 0),
    };
    let ty = decoder.ty()?;
    Ok(BlockVote { result: decoder.result(ty)?, predicate: decoder.source(2, Pred)?, outcome })
}

fn truth(holds: bool) -> u32 {
    u32::from(holds).wrapping_neg()
}

/// Runs `action` when the lanes that the last operand names have all arrived.
fn together(
    decoder: &mut Decoder,
    action: impl Fn(&mut Registers, Mask) + Send + Sync + 'static,
) -> Result {
    decoder.require_one_of(&["sync"])?;
    let members = decoder.read(decoder.operands.last().unwrap_or(&Value::Sink), U32)?;
    decoder.end = Some(End::Collective {
        members,
        action: Box::new(move |_, warp, mask| {
            action(&mut warp.registers, mask);
            Ok(())
        }),
    });
    Ok(())
}

/// A lane that reads from one outside the members gets poison.
pub fn shuffle(decoder: &mut Decoder) -> Result {
    // From a lane, its operand and the bits that choose its segment.
    let name = decoder.require_one_of(&["up", "down", "bfly", "idx"])?;
    let source: fn(i32, i32, i32) -> i32 = match name {
        "up" => |lane, b, _| lane - b,
        "down" => |lane, b, _| lane + b,
        "bfly" => |lane, b, _| lane ^ b,
        _ => |lane, b, segment| lane & segment | b & !segment,
    };
    let (is_up, ty) = (name == "up", decoder.ty()?);
    let (results, a) = (decoder.results(ty)?, decoder.source(1, ty)?);
    let (b, c) = (decoder.source(2, U32)?, decoder.source(3, U32)?);
    together(decoder, move |file, mask| {
        let (a, b, c) = (file.get::<u32>(a), file.get::<u32>(b), file.get::<u32>(c));
        let sources: [Option<usize>; 32] = std::array::from_fn(|at| {
            let (lane, clamp, segment) = (at as i32, c[at] as i32 & 31, c[at] as i32 >> 8 & 31);
            let (from, bound) =
                (source(lane, b[at] as i32 & 31, segment), lane & segment | clamp & !segment);
            (if is_up { from >= bound } else { from <= bound }).then_some(from as usize)
        });
        let values = each_lane(|lane| match sources[lane].unwrap_or(lane) {
            from if mask >> from & 1 == 1 => a[from],
            _ => POISON as u32,
        });
        file.put(results[0], mask, values);
        if let Some(&in_range) = results.get(1) {
            file.put(in_range, mask, each_lane(|lane| truth(sources[lane].is_some())));
        }
    })
}

pub fn vote(decoder: &mut Decoder) -> Result {
    let outcome: fn(Mask, Mask) -> u32 =
        match decoder.require_one_of(&["all", "any", "uni", "ballot"])? {
            "all" => |in_favour, all| truth(in_favour == all),
            "any" => |in_favour, _| truth(in_favour != 0),
            "uni" => |in_favour, all| truth(in_favour == all || in_favour == 0),
            _ => |in_favour, _| in_favour,
        };
    let ty = decoder.ty()?;
    let (d, predicate) = (decoder.result(ty)?, decoder.source(1, Pred)?);
    together(decoder, move |file, mask| {
        file.fill(d, mask, outcome(file.holds(predicate) & mask, mask).into())
    })
}

pub fn reduce(decoder: &mut Decoder) -> Result {
    decoder.needs(80)?;
    let combine: fn(i128, i128) -> i128 =
        match decoder.require_one_of(&["add", "min", "max", "and", "or", "xor"])? {
            "add" => |a, b| a + b,
            "min" => i128::min,
            "max" => i128::max,
            "and" => |a, b| a & b,
            "or" => |a, b| a | b,
            _ => |a, b| a ^ b,
        };
    let ty = decoder.ty()?;
    require!(!ty.is_float(), INVALID_PTX, "is not emulated");
    let (d, a) = (decoder.result(ty)?, decoder.source(1, ty)?);
    together(decoder, move |file, mask| {
        let total = lanes(mask).map(|lane| ty.integer(file.lane(a, lane))).reduce(combine);
        file.fill(d, mask, total.unwrap_or_default() as u64);
    })
}

pub fn elect(decoder: &mut Decoder) -> Result {
    decoder.needs(90)?;
    let [leader, is_leader] = decoder.results(U32)?[..] else { return Err(decoder.unknown()) };
    together(decoder, move |file, mask| {
        file.fill(leader, mask, first_lane(mask) as u64);
        file.put(is_leader, mask, each_lane(|lane| truth(lane == first_lane(mask))));
    })
}

pub fn active_mask(decoder: &mut Decoder) -> Result {
    let ty = decoder.ty()?;
    let d = decoder.result(ty)?;
    decoder.compute(move |file, mask| file.fill(d, mask, mask.into()));
    Ok(())
}
