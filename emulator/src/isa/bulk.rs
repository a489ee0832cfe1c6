//! `mbarrier` and the tile loads of `cp.async.bulk.tensor`.

use crate::error::{Result, require};
use crate::lower::{Decoder, Value};
use crate::machine::mbarrier::BulkCopy;
use crate::machine::memory::{Address, Request};
use crate::machine::program::End;
use crate::machine::registers::{Mask, Row, first_lane, lanes, mask_where};
use crate::machine::tensor_map::TensorMap;
use crate::machine::{Machine, Warp};
use crate::ptx::Space;
use crate::ptx::Type::{Pred, S32, U32, U64};

/// Calls `action` with each address and number that the lanes give, and the lanes that give them.
fn by_barrier(
    machine: &mut Machine,
    warp: &mut Warp,
    mut mask: Mask,
    (address, number): (Address, Row),
    mut action: impl FnMut(&mut Machine, &mut Warp, Mask, u64, i64) -> Result,
) -> Result {
    let addresses = address.all(&warp.registers);
    while mask != 0 {
        let (leader, file) = (first_lane(mask), &warp.registers);
        let (address, value) = (addresses[leader], file.lane(number, leader));
        let team = mask
            & mask_where(|lane| addresses[lane] == address && file.lane(number, lane) == value);
        let request = Request { space: Space::Shared, bytes: 8, writes: true };
        machine.memory.span(address, request, 8, warp.first_thread + leader)?;
        action(machine, warp, team, address, value as i64)?;
        mask &= !team;
    }
    Ok(())
}

pub fn mbarrier(decoder: &mut Decoder) -> Result {
    decoder.needs(80)?;
    decoder.require_one_of(&["b64"])?;
    decoder.one_of(&["release", "acquire", "relaxed"]);
    decoder.one_of(&["cta", "cluster"]);
    let space = decoder.space();
    let name = decoder.require_one_of(&[
        "init",
        "inval",
        "expect_tx",
        "arrive",
        "try_wait",
        "test_wait",
    ])?;
    match name {
        "arrive" => return arrive(decoder, space),
        "try_wait" | "test_wait" => return wait(decoder, space, name == "try_wait"),
        "expect_tx" => decoder.needs(90)?,
        _ => {}
    }
    let number = if name == "inval" { decoder.constant(0, U32) } else { decoder.source(1, U32)? };
    let operands = (decoder.address(0, space)?, number);
    let (is_init, is_inval) = (name == "init", name == "inval");
    decoder.effect(move |machine, warp, mask| {
        by_barrier(machine, warp, mask, operands, |machine, _, team, address, number| {
            if is_init {
                machine.mbarriers.init(address, number, &machine.races)
            } else if is_inval {
                machine.mbarriers.get(address).map(|it| it.invalidate())
            } else {
                machine.mbarriers.get(address)?.expect_bytes(number * i64::from(team.count_ones()))
            }
        })
    });
    Ok(())
}

/// The state that an arrival gives is the number of its phase.
fn arrive(decoder: &mut Decoder, space: Space) -> Result {
    let (expects, has_number) = (decoder.flag("expect_tx"), decoder.operands.len() > 2);
    if !decoder.flag("noComplete") && has_number {
        decoder.needs(90)?;
    }
    let number = if has_number { decoder.source(2, U32)? } else { decoder.constant(1, U32) };
    let (state, operands) = (decoder.result(U64)?, (decoder.address(1, space)?, number));
    decoder.effect(move |machine, warp, mask| {
        by_barrier(machine, warp, mask, operands, |machine, warp, team, address, number| {
            let (barrier, threads) =
                (machine.mbarriers.get(address)?, i64::from(team.count_ones()));
            warp.registers.fill(state, team, barrier.phase);
            let (bytes, arrivals) = if expects { (number, 1) } else { (0, number) };
            barrier.expect_bytes(bytes * threads)?;
            barrier.arrive(warp.first_thread, team, arrivals * threads, &mut machine.races)
        })
    });
    Ok(())
}

/// `try_wait` may block for any time. Here it does so until the phase ends, which reveals deadlocks.
fn wait(decoder: &mut Decoder, space: Space, blocks: bool) -> Result {
    let phase_type = if decoder.flag("parity") { U32 } else { U64 };
    let (d, operands) =
        (decoder.result(Pred)?, (decoder.address(1, space)?, decoder.source(2, phase_type)?));
    let poll = move |machine: &mut Machine, warp: &mut Warp, mask| {
        let mut passed = 0;
        by_barrier(machine, warp, mask, operands, |machine, warp, team, address, phase| {
            let barrier = machine.mbarriers.get(address)?;
            if barrier.has_passed(phase as u64 % 2, warp.first_thread, team, &mut machine.races)? {
                passed |= team;
            }
            Ok(())
        })?;
        warp.registers.fill(d, mask, 0);
        warp.registers.fill(d, passed, u64::MAX);
        Ok(passed)
    };
    if blocks {
        decoder.needs(90)?;
        decoder.end = Some(End::Wait(Box::new(poll)));
    } else {
        decoder.effect(move |machine, warp, mask| poll(machine, warp, mask).map(drop));
    }
    Ok(())
}

pub fn copy(decoder: &mut Decoder) -> Result {
    for modifier in ["async", "bulk", "tensor", "mbarrier::complete_tx::bytes"] {
        decoder.require_one_of(&[modifier])?;
    }
    decoder.needs(90)?;
    decoder.flag("tile");
    decoder.flag("L2::cache_hint");
    let rank = decoder.take(|it| it.strip_suffix('d')?.parse().ok());
    let Value::Address { coordinates, .. } = decoder.operand(1)? else {
        return Err(decoder.unknown());
    };
    let is_load = (decoder.space(), decoder.space()) == (Space::Shared, Space::Global);
    require!(
        is_load && rank == Some(coordinates.len()) && !coordinates.is_empty(),
        INVALID_PTX,
        "is not emulated"
    );
    let corner = coordinates.iter().map(|it| decoder.read(it, S32)).collect::<Result<Vec<_>>>()?;
    let operands = [
        decoder.address(0, Space::Shared)?,
        decoder.address(1, Space::Generic)?,
        decoder.address(2, Space::Shared)?,
    ];
    decoder.footprint.note_store(Space::Shared, 16);
    decoder.effect(move |machine, warp, mask| {
        for lane in lanes(mask) {
            let corner: Vec<_> =
                corner.iter().map(|&it| i64::from(warp.registers.lane(it, lane) as i32)).collect();
            let addresses = operands.map(|it| it.all(&warp.registers)[lane]);
            start_copy(machine, warp.first_thread + lane, addresses, &corner)?;
        }
        Ok(())
    });
    Ok(())
}

fn start_copy(
    machine: &mut Machine,
    thread: usize,
    [address, map, barrier]: [u64; 3],
    corner: &[i64],
) -> Result {
    let is_readable = matches!(crate::machine::memory::own_space(map), None | Some(Space::Param));
    require!(is_readable, INVALID_ADDRESS_SPACE, "a tensor map is in local or shared memory");
    let (map, _) = machine.memory.span(
        map,
        Request { space: Space::Generic, bytes: 128, writes: false },
        64,
        thread,
    )?;
    // SAFETY: checked access for the size of a map, of which any bits are a value.
    let map = unsafe { map.cast::<TensorMap>().read_unaligned() };
    let data = map.read_tile(corner, address, &mut machine.memory, thread)?;
    let request = Request { space: Space::Shared, bytes: data.len() as u64, writes: true };
    let (destination, _) = machine.memory.span(address, request, 128, thread)?;
    machine.clock += request.bytes / 64;
    machine.mbarriers.get(barrier)?.start_copy(
        BulkCopy { address, destination, data },
        thread,
        &mut machine.races,
    )
}
