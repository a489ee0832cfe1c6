//! Device memory, taken and given back in the order of a stream.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use cudarc::driver::sys::{self, CUdeviceptr};

use super::call::{check, output};
use super::stream::Stream;
use crate::gpu_driver::interface::Allocation;
use crate::gpu_driver::sync::lock;
use crate::{Error, ErrorKind};

/// Keeps another library's memory alive until it is dropped.
pub type Owner = Box<dyn Send + Sync>;

pub struct Memory {
    pub address: CUdeviceptr,
    /// `None` if the memory needs nothing from us when we are done with it.
    release: Option<(Arc<Stream>, Release)>,
    /// Whether another library has had it, whose streams we do not know.
    was_lent: AtomicBool,
}

/// How memory is given back.
pub enum Release {
    Pool,
    /// A graph takes it each time that it runs.
    Graph,
    /// On a card with no pools.
    Driver,
    Owner(Owner),
}

/// Memory that was dropped at a time when it could not be given back.
pub struct Leftover {
    address: CUdeviceptr,
    release: Release,
    was_lent: bool,
}

impl Leftover {
    /// A deleter may call us, so it cannot run in an allocation, for which a lock may be held.
    fn runs_foreign_code(&self) -> bool {
        matches!(self.release, Release::Owner(_))
    }
}

impl Memory {
    pub fn of(allocation: &Allocation) -> &Self {
        allocation.downcast_ref().expect("memory stays on its device")
    }

    pub fn new(address: CUdeviceptr, release: Option<(Arc<Stream>, Release)>) -> Self {
        Self { address, release, was_lent: AtomicBool::new(false) }
    }

    pub fn is_in_graph(&self) -> bool {
        matches!(self.release, Some((_, Release::Graph)))
    }

    pub fn lend(&self) {
        self.was_lent.store(true, Ordering::Relaxed);
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        let Some((stream, release)) = self.release.take() else { return };
        let leftover =
            Leftover { address: self.address, release, was_lent: *self.was_lent.get_mut() };
        // If the context cannot be entered, the process is ending.
        let Ok(_entered) = stream.card.enter().map(|it| it.beside_captures()) else { return };
        let is_in_graph = matches!(leftover.release, Release::Graph);
        // Waiting for a borrower here, at a time of its choice, could spoil a capture of its own.
        if leftover.was_lent || (!is_in_graph && stream.is_capturing()) {
            lock(&stream.leftovers).push(leftover);
        } else {
            stream.release(leftover);
        }
    }
}

/// A pool of our own, so that how much it keeps concerns no other library.
pub fn create_pool(device: sys::CUdevice) -> Result<sys::CUmemoryPool, Error> {
    const ACTION: &str = "make a pool of memory";
    /// The start of `CUmemPoolProps`, whose fields cudarc names differently for each version.
    #[repr(C, align(8))]
    struct Properties([i32; size_of::<sys::CUmemPoolProps>() / 4]);
    let mut properties = Properties([0; _]);
    properties.0[..4].copy_from_slice(&[
        sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED as i32,
        0,
        sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE as i32,
        device,
    ]);
    // Otherwise each wait would hand the free memory back, and the next allocation be slow.
    let (threshold, mut kept) =
        (sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, u64::MAX);
    // SAFETY: the properties have the structure's size, with zeros where it asks for them. The
    // threshold is a `u64`.
    unsafe {
        let pool = output(ACTION, |to| sys::cuMemPoolCreate(to, (&raw const properties).cast()))?;
        check(sys::cuMemPoolSetAttribute(pool, threshold, (&raw mut kept).cast()), ACTION)?;
        Ok(pool)
    }
}

/// The card's context must be current for all of these.
impl Stream {
    /// Rounds up, since shaders update narrow elements by whole words.
    pub(super) fn take(self: &Arc<Self>, bytes: usize) -> Result<Memory, Error> {
        let (action, size) =
            (format_args!("allocate {bytes} bytes of device memory"), bytes.next_multiple_of(16));
        let is_capturing = self.is_capturing();
        if !is_capturing {
            self.release_leftovers(|it| !it.was_lent && !it.runs_foreign_code());
        }
        let Some(pool) = self.card.pool else {
            if is_capturing {
                let message = format!("cannot {action} in a graph: the card has no memory pools");
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
            // SAFETY: the call fills in its output.
            let address = unsafe { output(action, |to| sys::cuMemAlloc_v2(to, size)) }?;
            return Ok(Memory::new(address, Some((self.clone(), Release::Driver))));
        };
        // SAFETY: the call fills in its output, and the pool and the stream are live.
        let attempt = || unsafe {
            output(action, |to| sys::cuMemAllocFromPoolAsync(to, size, pool.0, self.handle.0))
        };
        let address = attempt().or_else(|error| {
            if is_capturing || error.kind() != ErrorKind::Limit {
                return Err(error);
            }
            // What work in flight will free, and the pool's small pieces, may be room enough.
            self.release_leftovers(|it| !it.runs_foreign_code());
            self.wait()?;
            // SAFETY: the pool is live.
            check(unsafe { sys::cuMemPoolTrimTo(pool.0, 0) }, action)?;
            attempt()
        })?;
        let release = if is_capturing { Release::Graph } else { Release::Pool };
        Ok(Memory::new(address, Some((self.clone(), release))))
    }

    /// The stream must not be in a capture. For what was lent, this waits for the whole card.
    pub(super) fn release_leftovers(&self, is_due: impl Fn(&Leftover) -> bool) {
        let leftovers: Vec<_> = lock(&self.leftovers).extract_if(.., |it| is_due(it)).collect();
        // SAFETY: it only waits.
        let is_idle = || unsafe { sys::cuCtxSynchronize() }.result().is_ok();
        if leftovers.iter().any(|it| it.was_lent) && !is_idle() {
            return lock(&self.leftovers).extend(leftovers);
        }
        leftovers.into_iter().for_each(|it| self.release(it));
    }

    /// A failure here is one of the whole card, which every later call reports.
    fn release(&self, Leftover { address, release, .. }: Leftover) {
        match release {
            // SAFETY: all work that uses the memory is ahead of this on the stream.
            Release::Pool | Release::Graph => unsafe {
                sys::cuMemFreeAsync(address, self.handle.0);
            },
            Release::Driver => {
                _ = self.wait();
                // SAFETY: all work that uses the memory is done.
                unsafe { sys::cuMemFree_v2(address) };
            }
            Release::Owner(owner) => {
                _ = self.wait();
                drop(owner);
            }
        }
    }
}
