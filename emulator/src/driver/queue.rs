//! Streams as queues of work, which runs only when something waits for it.

use super::allocations::{Kind, SeenFrom};
use super::backing::Backing;
use super::copy::Place;
use super::{Driver, Handle, IN_HOST_FUNCTION};
use crate::controls::report;
use crate::error::{Result, require};
use crate::machine::{self, Launch, program::Kernel};
use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};
use std::thread::ThreadId;

/// A card's queues are finite too. Past these, the caller waits for the oldest work.
const MAX_ITEMS: usize = 4096;
const MAX_STAGED_BYTES: usize = 256 << 20;
const LAUNCH_NANOSECONDS: u64 = 2000;
const BYTES_PER_NANOSECOND: u64 = 64;

#[derive(Clone)]
pub enum Work {
    Kernel {
        kernel: Arc<Kernel>,
        module: Handle,
        launch: Launch,
    },
    Copy {
        to: Place,
        from: Place,
        bytes: u64,
    },
    Fill {
        address: u64,
        bytes: u64,
        pattern: Vec<u8>,
    },
    Allocate(u64),
    Free(u64),
    Host {
        function: extern "C" fn(usize),
        data: usize,
    },
    /// Notes the stream's time.
    Mark(Arc<OnceLock<u64>>),
    Wait(Point),
}

/// The moment when a stream has done this many items.
#[derive(Clone, Copy, PartialEq)]
pub struct Point {
    pub stream: Handle,
    pub items: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Legacy,
    PerThread(ThreadId),
    Blocking,
    NonBlocking,
}

pub struct Stream {
    pub device: usize,
    pub role: Role,
    pub priority: i32,
    /// It lingers until its queue is empty.
    pub is_destroyed: bool,
    queue: VecDeque<Work>,
    done: u64,
    /// The driver's count of queued items when this last got one.
    last_queued: u64,
    /// How far the host has asked after it, and been told to wait.
    polled: u64,
    /// Modelled nanoseconds.
    clock: u64,
}

impl Stream {
    pub fn new(device: usize, role: Role, priority: i32) -> Self {
        let (queue, done, last_queued, polled, clock) = Default::default();
        Self {
            device,
            role,
            priority,
            is_destroyed: false,
            queue,
            done,
            last_queued,
            polled,
            clock,
        }
    }

    /// Whether the two take turns without being asked to.
    pub fn is_tied_to(&self, other: &Self) -> bool {
        self.device == other.device
            && (self.role == Role::Legacy) != (other.role == Role::Legacy)
            && self.role != Role::NonBlocking
            && other.role != Role::NonBlocking
    }
}

impl Work {
    fn staged_bytes(&self) -> usize {
        if let Self::Copy { from: Place::Staged(data), .. } = self { data.len() } else { 0 }
    }
}

impl Driver {
    /// The point after all that is queued on a live stream.
    pub fn end_of(&self, stream: Handle) -> Point {
        let it = &self.streams.entries[&stream];
        Point { stream, items: it.done + it.queue.len() as u64 }
    }

    /// The ends of the busy streams that new work on this one comes after.
    pub fn implicit_waits(&self, stream: Handle) -> Vec<Point> {
        let own = &self.streams.entries[&stream];
        let others = self.streams.handles(|it| !it.queue.is_empty() && it.is_tied_to(own));
        others.into_iter().map(|it| self.end_of(it)).collect()
    }

    /// Queues work, or adds it to the stream's capture.
    pub fn submit(&mut self, handle: Handle, work: Work) -> Result {
        self.check_can_submit(handle)?;
        if let Some(capture) = self.capture_of(handle) {
            self.captures.get(capture)?.add(handle, work);
            return Ok(());
        }
        let waits = self.implicit_waits(handle);
        self.queued += 1;
        self.staged_bytes += work.staged_bytes();
        let is_staging_full = work.staged_bytes() > 0 && self.staged_bytes > MAX_STAGED_BYTES;
        let stream = self.streams.get(handle)?;
        stream.queue.extend(waits.into_iter().map(Work::Wait).chain([work]));
        stream.last_queued = self.queued;
        let may_wait = if is_staging_full { 0 } else { MAX_ITEMS as u64 };
        self.run_to(Point {
            stream: handle,
            items: self.end_of(handle).items.saturating_sub(may_wait),
        });
        Ok(())
    }

    pub fn has_reached(&self, point: Point) -> bool {
        self.streams.entries.get(&point.stream).is_none_or(|it| it.done >= point.items)
    }

    /// The first question about unfinished work finds it unfinished. The next one lets it run, so that
    /// a polling loop ends.
    pub fn poll(&mut self, point: Point) -> bool {
        if let Some(stream) = self.streams.entries.get_mut(&point.stream) {
            let asked_before = stream.polled.min(point.items);
            stream.polled = stream.polled.max(point.items);
            self.run_to(Point { items: asked_before, ..point });
        }
        self.has_reached(point)
    }

    pub fn run_to(&mut self, point: Point) {
        while let Some(stream) =
            self.streams.entries.get_mut(&point.stream).filter(|it| it.done < point.items)
            && let Some(work) = stream.queue.pop_front()
        {
            let (device, mut clock) = (stream.device, stream.clock);
            stream.done += 1;
            self.staged_bytes -= work.staged_bytes();
            // Work after a fault is dropped.
            if self.devices[device].fault.is_none()
                && let Err(fault) = self.perform(work, device, &mut clock)
            {
                report(format!("device {device} faults: {}", fault.reason));
                self.devices[device].fault = Some(fault.code);
            }
            self.streams.entries.entry(point.stream).and_modify(|it| it.clock = clock);
        }
    }

    /// Runs all of a device's work. The stream that was given work last goes first, which is the order
    /// most likely to reveal a missing wait.
    pub fn drain(&mut self, device: usize) {
        let mut busy = self.streams.handles(|it| it.device == device && !it.queue.is_empty());
        busy.sort_by_key(|it| std::cmp::Reverse(self.streams.entries[it].last_queued));
        busy.into_iter().for_each(|it| self.run_to(self.end_of(it)));
    }

    pub fn run_queued_frees(&mut self, device: usize) {
        for stream in self.streams.handles(|it| it.device == device) {
            let it = &self.streams.entries[&stream];
            if let Some(last) = it.queue.iter().rposition(|it| matches!(it, Work::Free(_))) {
                self.run_to(Point { stream, items: it.done + last as u64 + 1 });
            }
        }
    }

    /// Ends each call in which the host has waited for a device.
    pub fn finish_waiting(&mut self, device: usize) -> Result {
        self.streams.entries.retain(|_, it| !it.is_destroyed || !it.queue.is_empty());
        self.pools
            .entries
            .values_mut()
            .filter(|it| it.device == device)
            .for_each(|it| it.trim_to_threshold());
        self.check_health(device)
    }

    fn perform(&mut self, work: Work, device: usize, clock: &mut u64) -> Result {
        match work {
            Work::Kernel { kernel, module, launch } => {
                require!(
                    self.modules.get(module).is_ok(),
                    LAUNCH_FAILED,
                    "the module of `{}` is unloaded",
                    kernel.name
                );
                let memory = SeenFrom(&self.allocations, device);
                *clock +=
                    LAUNCH_NANOSECONDS + machine::run(&kernel, &launch, &memory, &self.settings)?;
            }
            Work::Copy { to, from, bytes } => {
                self.copy_now(&to, &from, bytes)?;
                *clock += LAUNCH_NANOSECONDS + bytes / BYTES_PER_NANOSECOND;
            }
            Work::Fill { address, bytes, pattern } => {
                let (backing, start) = self.allocations.backing(address, bytes)?;
                backing.fill(start, bytes as usize, &pattern)?;
                *clock += LAUNCH_NANOSECONDS + bytes / BYTES_PER_NANOSECOND;
            }
            Work::Allocate(address) => {
                if let Some(allocation) = self.allocations.entries.get_mut(&address) {
                    let is_new = allocation
                        .backing
                        .replace(Backing::poisoned(allocation.bytes as usize)?)
                        .is_none();
                    if is_new && allocation.kind == Kind::Graph {
                        self.devices[allocation.device].used += allocation.bytes;
                    }
                }
            }
            Work::Free(address) => {
                let exists =
                    self.allocations.entries.get(&address).is_some_and(|it| it.backing.is_some());
                require!(
                    exists,
                    ILLEGAL_ADDRESS,
                    "a stream frees {address:#x} without waiting for its allocation"
                );
                self.release(address);
            }
            Work::Host { function, data } => {
                IN_HOST_FUNCTION.set(true);
                function(data);
                IN_HOST_FUNCTION.set(false);
            }
            Work::Mark(time) => drop(time.set(*clock)),
            Work::Wait(point) => {
                self.run_to(point);
                *clock =
                    self.streams.entries.get(&point.stream).map_or(0, |it| it.clock).max(*clock);
            }
        }
        Ok(())
    }
}
