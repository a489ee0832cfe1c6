//! Barriers in shared memory, and the bulk copies that signal them.
//!
//! A copy lands as late as it may: when all arrivals are in and a thread asks after the phase.

use super::memory::describe_address;
use super::races::{Access, Races};
use super::registers::{Mask, lanes};
use crate::error::{Result, error, require};
use std::collections::VecDeque;

/// The greatest count of arrivals or bytes.
const LIMIT: i64 = (1 << 20) - 1;

pub struct BulkCopy {
    pub address: u64,
    /// From a checked access for all of `data`.
    pub destination: *mut u8,
    pub data: Vec<u8>,
}

#[derive(Default)]
pub struct Barrier {
    address: u64,
    agent: usize,
    pub phase: u64,
    expected: i64,
    pending: i64,
    bytes_owed: i64,
    copies: VecDeque<BulkCopy>,
    /// What the arrivals so far have published, and what those of the completed phases did.
    gathered: Vec<u64>,
    released: Vec<u64>,
}

#[derive(Default)]
pub struct Barriers(Vec<Barrier>);

impl Barriers {
    pub fn init(&mut self, address: u64, count: i64, races: &Races) -> Result {
        require!(
            (1..=LIMIT).contains(&count),
            LAUNCH_FAILED,
            "an mbarrier cannot expect {count} arrivals"
        );
        let index = self.0.iter().position(|it| it.address == address).unwrap_or_else(|| {
            self.0.push(Barrier::default());
            self.0.len() - 1
        });
        require!(
            self.0[index].copies.is_empty(),
            LAUNCH_FAILED,
            "an mbarrier is reset during a bulk copy"
        );
        let agent = races.copy_agent(index);
        self.0[index] =
            Barrier { address, agent, expected: count, pending: count, ..Barrier::default() };
        Ok(())
    }

    pub fn get(&mut self, address: u64) -> Result<&mut Barrier> {
        let barrier = self.0.iter_mut().find(|it| it.address == address);
        barrier.ok_or_else(|| {
            error!(LAUNCH_FAILED, "no mbarrier is initialised at {}", describe_address(address))
        })
    }

    pub fn end_block(&mut self) -> Result {
        let landed = self.0.drain(..).all(|it| it.copies.is_empty());
        require!(landed, LAUNCH_FAILED, "the block ends without waiting for a bulk copy");
        Ok(())
    }
}

impl Barrier {
    pub fn invalidate(&mut self) {
        self.address = 0;
    }

    pub fn expect_bytes(&mut self, bytes: i64) -> Result {
        self.bytes_owed += bytes;
        require!(
            self.bytes_owed <= LIMIT,
            LAUNCH_FAILED,
            "an mbarrier expects {} bytes",
            self.bytes_owed
        );
        Ok(())
    }

    /// Counts `count` arrivals for all the lanes together.
    pub fn arrive(
        &mut self,
        first_thread: usize,
        mask: Mask,
        count: i64,
        races: &mut Races,
    ) -> Result {
        require!(
            count <= self.pending,
            LAUNCH_FAILED,
            "an mbarrier gets more arrivals than its phase expects"
        );
        races.publish(lanes(mask).map(|lane| first_thread + lane), &mut self.gathered);
        self.pending -= count;
        self.complete_if_due();
        Ok(())
    }

    pub fn start_copy(&mut self, copy: BulkCopy, thread: usize, races: &mut Races) -> Result {
        races.record(Access::StartCopy, thread, copy.address, copy.data.len() as u64)?;
        self.copies.push_back(copy);
        Ok(())
    }

    fn complete_if_due(&mut self) {
        if self.pending == 0 && self.bytes_owed == 0 {
            self.phase += 1;
            self.pending = self.expected;
            self.released.clone_from(&self.gathered);
        }
    }

    /// Whether the phase of this parity is over. If so, the lanes learn what came before its end.
    pub fn has_passed(
        &mut self,
        parity: u64,
        first_thread: usize,
        mask: Mask,
        races: &mut Races,
    ) -> Result<bool> {
        while self.phase % 2 == parity
            && self.pending == 0
            && let Some(copy) = self.copies.pop_front()
        {
            // SAFETY: checked access, as `BulkCopy::destination` states.
            unsafe { copy.destination.copy_from(copy.data.as_ptr(), copy.data.len()) };
            races.record(Access::FinishCopy, self.agent, copy.address, copy.data.len() as u64)?;
            races.publish([self.agent].into_iter(), &mut self.gathered);
            self.bytes_owed -= copy.data.len() as i64;
            self.complete_if_due();
        }
        let passed = self.phase % 2 != parity;
        if passed {
            races.learn(first_thread, mask, &self.released);
        }
        Ok(passed)
    }
}
