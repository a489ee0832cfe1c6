//! Runs a launch: one block after another, and within a block one warp at a time.

pub mod mbarrier;
pub mod memory;
pub mod program;
pub mod races;
pub mod registers;
mod schedule;
pub mod tensor_map;

use crate::error::{Error, Result};
use crate::settings::{MULTIPROCESSORS, Settings};
use memory::{GlobalMemory, Memory};
use program::{Kernel, Preset, Special};
use registers::{Mask, Registers};

#[derive(Clone)]
pub struct Launch {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared: u32,
    pub parameters: Vec<u8>,
}

/// What the threads of the running block share.
pub struct Machine<'a> {
    pub memory: Memory<'a>,
    pub races: races::Races,
    pub mbarriers: mbarrier::Barriers,
    /// The block's modelled time so far.
    pub clock: u64,
}

pub struct Warp {
    pub registers: Registers,
    pub first_thread: usize,
    /// The lanes that exist, which in a block's last warp may not be all.
    pub present: Mask,
    paths: schedule::Paths,
}

/// Gives the modelled time in nanoseconds.
pub fn run(
    kernel: &Kernel,
    launch: &Launch,
    global: &dyn GlobalMemory,
    settings: &Settings,
) -> Result<u64> {
    let threads = launch.block.iter().product::<u32>() as usize;
    let memory = Memory::new(&kernel.layout, launch, threads, global);
    let races =
        races::Races::new(&kernel.footprint, memory.shared_extent(), threads, settings.races);
    let mut machine = Machine { memory, races, mbarriers: Default::default(), clock: 0 };
    let mut warps: Vec<_> =
        (0..threads).step_by(32).map(|first| Warp::new(kernel, launch, first, threads)).collect();
    let block_rows = kernel.presets.iter().filter_map(|&(preset, row)| match preset {
        Preset::Special(Special::Block(axis)) => Some((axis, row)),
        _ => None,
    });
    let block_rows: Vec<_> = block_rows.collect();
    let (mut total, mut longest) = (0, 0);
    for index in 0..launch.grid.iter().map(|&it| u64::from(it)).product() {
        let position = position(index, launch.grid);
        for warp in &mut warps {
            block_rows
                .iter()
                .for_each(|&(axis, row)| warp.registers.fill(row, Mask::MAX, position[axis]));
        }
        machine.memory.begin_block(index == 0);
        machine.races.order_all();
        machine.clock = 0;
        let outcome = schedule::run_block(kernel, &mut machine, &mut warps, settings.patience);
        outcome.and_then(|()| machine.mbarriers.end_block()).map_err(|it| Error {
            reason: format!("kernel `{}`, block {position:?}: {}", kernel.name, it.reason),
            ..it
        })?;
        total += machine.clock;
        longest = longest.max(machine.clock);
    }
    Ok(longest.max(total / MULTIPROCESSORS))
}

fn position(index: u64, extents: [u32; 3]) -> [u64; 3] {
    let [x, y, _] = extents.map(u64::from);
    [index % x, index / x % y, index / x / y]
}

impl Warp {
    fn new(kernel: &Kernel, launch: &Launch, first_thread: usize, threads: usize) -> Self {
        let mut registers = Registers::new(kernel.rows);
        for &(preset, row) in &kernel.presets {
            match preset {
                Preset::Constant(bits) => registers.fill(row, Mask::MAX, bits),
                Preset::Parameter { offset, ty } => {
                    let (mut bytes, size) = ([0; 8], ty.bytes() as usize);
                    bytes[..size].copy_from_slice(&launch.parameters[offset as usize..][..size]);
                    registers.fill(row, Mask::MAX, ty.extend(u64::from_le_bytes(bytes)));
                }
                Preset::Special(special) => {
                    for lane in 0..32 {
                        registers.set_lane(
                            row,
                            lane,
                            special_value(special, launch, (first_thread + lane) as u64),
                        );
                    }
                }
            }
        }
        let present = Mask::MAX >> (32 - (threads - first_thread).min(32));
        Self { registers, first_thread, present, paths: Default::default() }
    }
}

fn special_value(special: Special, launch: &Launch, thread: u64) -> u64 {
    match special {
        Special::Thread(axis) => position(thread, launch.block)[axis],
        Special::BlockExtent(axis) => launch.block[axis].into(),
        Special::GridExtent(axis) => launch.grid[axis].into(),
        Special::Lane => thread % 32,
        Special::Warp => thread / 32,
        Special::LaneMask(parts) => {
            let own = 1u64 << (thread % 32);
            [own - 1, own, !(2 * own - 1)]
                .iter()
                .zip(parts)
                .map(|(bits, on)| bits * u64::from(on))
                .sum()
        }
        Special::DynamicSharedBytes => launch.dynamic_shared.into(),
        // These change during a launch, and are set then.
        Special::Block(_) | Special::Clock => 0,
    }
}
