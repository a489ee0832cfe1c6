//! Finds accesses by two threads of a block that nothing orders, of which one changes memory.
//!
//! Each granule of memory remembers its last writer and two readers. An access is in order if it came
//! before the last barrier of the block, or the present thread has learnt of it through a warp barrier
//! or an mbarrier. The detector can miss a race by forgetting an access.

use super::memory::{describe_address, window};
use super::program::Footprint;
use super::registers::{Mask, lanes};
use crate::error::{Error, Result, error};
use crate::ptx::Space;
use crate::settings::RaceChecks;
use std::rc::Rc;

/// A time in the high bits, and in the low an agent: a thread, or the copies that signal one mbarrier.
type Stamp = u64;
const TICK: Stamp = 1 << 16;
/// In place of a writer, for the destination of a copy that nobody has waited for.
const IN_FLIGHT: Stamp = Stamp::MAX;
/// Global granules share this many cells, and push each other out.
const GLOBAL_CELLS: usize = 1 << 13;

/// For each agent, the time before which its accesses are known to be over.
type Knowledge = Rc<Vec<Stamp>>;

/// The last write, and two reads.
type Cell = [Stamp; 3];

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Write,
    /// A write of the value that is already there.
    Rewrite,
    /// An atomic or volatile access, which races only with plain writes before it.
    Atomic,
    StartCopy,
    FinishCopy,
}

struct Order {
    now: Stamp,
    /// The time of the last barrier of the whole block.
    floor: Stamp,
    known: Vec<Knowledge>,
}

pub struct Races {
    order: Order,
    /// The logarithm of a granule's size, for memory that is watched.
    shared_shift: Option<u32>,
    global_shift: Option<u32>,
    shared: Vec<Cell>,
    /// Each with the granule that it stands for.
    global: Vec<(u64, Cell)>,
}

fn agent(stamp: Stamp) -> usize {
    (stamp % TICK) as usize
}

fn merge(into: &mut Vec<Stamp>, from: &[Stamp]) {
    into.resize(into.len().max(from.len()), 0);
    into.iter_mut().zip(from).for_each(|(mine, theirs)| *mine = (*mine).max(*theirs));
}

impl Order {
    #[inline(always)]
    fn conflicts(&self, earlier: Stamp, thread: usize) -> bool {
        earlier >= self.floor
            && agent(earlier) != thread
            && self.known[thread].get(agent(earlier)).is_none_or(|&known| known <= earlier)
    }

    #[inline(always)]
    fn visit(&self, cell: &mut Cell, access: Access, thread: usize, address: u64) -> Result {
        let stamp = self.now + thread as Stamp;
        let [write, first_read, second_read] = cell;
        match access {
            Access::FinishCopy => *write = stamp,
            Access::Rewrite if *write != IN_FLIGHT => {
                if agent(*write) != thread {
                    *write = 0;
                }
            }
            _ if self.conflicts(*write, thread) => {
                return Err(self.race(access, thread, address, *write, "wrote"));
            }
            Access::Read => {
                let is_spare = (*first_read < self.floor) | (agent(*first_read) == thread);
                *(if is_spare { first_read } else { second_read }) = stamp;
            }
            Access::Write | Access::StartCopy => {
                for read in [*first_read, *second_read] {
                    if self.conflicts(read, thread) {
                        return Err(self.race(access, thread, address, read, "read"));
                    }
                }
                *cell = [if access == Access::Write { stamp } else { IN_FLIGHT }, 0, 0];
            }
            Access::Atomic | Access::Rewrite => {}
        }
        Ok(())
    }

    #[cold]
    fn race(
        &self,
        access: Access,
        thread: usize,
        address: u64,
        earlier: Stamp,
        did: &str,
    ) -> Error {
        let does = match access {
            Access::Read => "reads",
            Access::Atomic => "atomically accesses",
            Access::StartCopy => "starts a copy over",
            _ => "writes",
        };
        let other = match agent(earlier) {
            other if other < self.known.len() => {
                format!("thread {other} {did} with no barrier between")
            }
            _ => "a bulk copy writes, without waiting on its mbarrier".to_owned(),
        };
        error!(
            LAUNCH_FAILED,
            "race: thread {thread} {does} {}, which {other}",
            describe_address(address)
        )
    }
}

impl Races {
    pub fn new(
        footprint: &Footprint,
        shared_extent: u64,
        threads: usize,
        checks: RaceChecks,
    ) -> Self {
        let shift = |least: Option<u64>, wanted: bool| least.filter(|_| wanted).map(u64::ilog2);
        let orders_itself = footprint.has_fence && footprint.has_atomic;
        let shared_shift = shift(footprint.least_shared_store, checks >= RaceChecks::Shared);
        let global_shift =
            shift(footprint.least_global_store, checks == RaceChecks::All && !orders_itself);
        let nothing = Knowledge::default();
        Self {
            order: Order { now: TICK, floor: TICK, known: vec![nothing; threads] },
            shared: vec![
                [0; 3];
                shared_shift.map_or(0, |shift| (shared_extent >> shift) as usize + 1)
            ],
            global: vec![(0, [0; 3]); global_shift.map_or(0, |_| GLOBAL_CELLS)],
            shared_shift,
            global_shift,
        }
    }

    /// Records an access to bytes that are known to be in bounds.
    #[inline(always)]
    pub fn record(&mut self, access: Access, agent: usize, address: u64, bytes: u64) -> Result {
        let offset = address.wrapping_sub(window(Space::Shared));
        if offset < 1 << 32 {
            let Some(shift) = self.shared_shift else { return Ok(()) };
            for cell in &mut self.shared
                [(offset >> shift) as usize..((offset + bytes - 1) >> shift) as usize + 1]
            {
                self.order.visit(cell, access, agent, address)?;
            }
        } else if let Some(shift) = self.global_shift {
            // Allocations start at equal low bits, so the high bits must spread them.
            let spread = (address >> 32).wrapping_mul(0x9e37_79b9);
            for granule in address >> shift..((address + bytes - 1) >> shift) + 1 {
                let (owner, cell) =
                    &mut self.global[granule.wrapping_add(spread) as usize % GLOBAL_CELLS];
                if *owner != granule {
                    (*owner, *cell) = (granule, [0; 3]);
                }
                self.order.visit(cell, access, agent, address)?;
            }
        }
        Ok(())
    }

    /// Records a read by each lane of the mask.
    pub fn record_reads(
        &mut self,
        first_thread: usize,
        mask: Mask,
        addresses: &[u64; 32],
        bytes: u64,
    ) -> Result {
        for lane in lanes(mask) {
            self.record(Access::Read, first_thread + lane, addresses[lane], bytes)?;
        }
        Ok(())
    }

    /// Puts all accesses so far before all later ones.
    pub fn order_all(&mut self) {
        self.order.now += TICK;
        self.order.floor = self.order.now;
    }

    /// Does the same among some lanes of a warp.
    pub fn order_lanes(&mut self, first_thread: usize, mask: Mask) {
        let mut shared = Vec::new();
        self.publish(lanes(mask).map(|lane| first_thread + lane), &mut shared);
        let shared = Rc::new(shared);
        lanes(mask).for_each(|lane| self.order.known[first_thread + lane] = shared.clone());
    }

    /// Adds to `into` what the agents have done, and all that they know of.
    pub fn publish(&mut self, agents: impl Iterator<Item = usize>, into: &mut Vec<Stamp>) {
        self.order.now += TICK;
        let mut merged = None;
        for agent in agents {
            if let Some(known) = self.order.known.get(agent)
                && merged.replace(Rc::as_ptr(known)) != Some(Rc::as_ptr(known))
            {
                merge(into, known);
            }
            into.resize(into.len().max(agent + 1), 0);
            into[agent] = self.order.now;
        }
    }

    /// Lets some lanes know what was published.
    pub fn learn(&mut self, first_thread: usize, mask: Mask, news: &[Stamp]) {
        // Neighbours mostly know the same, and can go on sharing it.
        let mut last: Option<(Knowledge, Knowledge)> = None;
        for lane in lanes(mask) {
            let known = &mut self.order.known[first_thread + lane];
            let (before, after) =
                last.take().filter(|(before, _)| Rc::ptr_eq(before, known)).unwrap_or_else(|| {
                    let mut after = known.to_vec();
                    merge(&mut after, news);
                    (known.clone(), Rc::new(after))
                });
            *known = after.clone();
            last = Some((before, after));
        }
    }

    /// The agent that stands for the copies of a block's `index`th mbarrier.
    pub fn copy_agent(&self, index: usize) -> usize {
        self.order.known.len() + index
    }
}
