//! The table of allocations, by address.
//!
//! Device addresses are far above any that a host can map. None is used twice, and each allocation
//! has a wide gap after it, so a stale or stray pointer never lands in another.

use super::Handle;
use super::backing::Backing;
use crate::error::{Result, error};
use crate::machine::memory::{GlobalMemory, Region};
use crate::ptx::Space;
use std::collections::BTreeMap;

pub const FIRST_DEVICE_ADDRESS: u64 = 1 << 57;
/// More than any 32-bit index can cross.
const GAP: u64 = 1 << 36;
/// Allocations are aligned to this, as documented, and no better.
const ALIGNMENT: u64 = 256;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Plain,
    Pool(Handle),
    Graph,
    /// A module's variable.
    Variable(Space),
    Pinned,
    Registered,
}

pub struct Allocation {
    pub bytes: u64,
    pub device: usize,
    pub kind: Kind,
    /// Present from when its stream makes it until its stream frees it.
    pub backing: Option<Backing>,
    /// Whether the caller has it, and may free it. This runs ahead of `backing`.
    pub is_owned: bool,
}

impl Allocation {
    pub fn is_on_host(&self) -> bool {
        matches!(self.kind, Kind::Pinned | Kind::Registered)
    }
}

#[derive(Default)]
pub struct Allocations {
    pub entries: BTreeMap<u64, Allocation>,
    top: u64,
}

impl Allocations {
    pub fn add(&mut self, device: usize, kind: Kind, bytes: u64, backing: Option<Backing>) -> u64 {
        let allocation = Allocation { bytes, device, kind, backing, is_owned: kind != Kind::Graph };
        let address = match &allocation.backing {
            Some(backing) if allocation.is_on_host() => backing.pointer() as u64,
            _ => {
                let start = self.top;
                self.top += bytes.next_multiple_of(GAP) + GAP;
                FIRST_DEVICE_ADDRESS + start + ALIGNMENT
            }
        };
        self.entries.insert(address, allocation);
        address
    }

    /// The allocation that an address points into, and its start.
    pub fn around(&self, address: u64) -> Option<(u64, &Allocation)> {
        let (&start, allocation) = self.entries.range(..=address).next_back()?;
        (address - start < allocation.bytes).then_some((start, allocation))
    }

    /// The same, unless the caller has freed it. A graph's addresses are known for good.
    pub fn known(&self, address: u64) -> Option<(u64, &Allocation)> {
        self.around(address).filter(|(_, it)| it.is_owned || it.kind == Kind::Graph)
    }

    /// The allocation that holds all the bytes, or why there is none.
    pub fn holding(
        &self,
        address: u64,
        bytes: u64,
    ) -> std::result::Result<(u64, &Allocation), String> {
        if let Some((start, allocation)) = self.around(address)
            && bytes <= allocation.bytes - (address - start)
        {
            return Ok((start, allocation));
        }
        if address < FIRST_DEVICE_ADDRESS - GAP / 2 {
            return Err("which is in no allocation, and may be a host pointer".into());
        }
        Err(match self.entries.range(address - GAP / 2..address.saturating_add(GAP / 2)).next() {
            Some((start, it)) => {
                format!(
                    "which is at offset {} of an allocation of {} bytes",
                    address.wrapping_sub(*start) as i64,
                    it.bytes
                )
            }
            None => "which is in no allocation, and may have been freed".into(),
        })
    }

    /// The memory of bytes that work on a stream is about to touch, and their offset in it.
    pub fn backing(&mut self, address: u64, bytes: u64) -> Result<(&mut Backing, usize)> {
        let stray =
            |why: &str| error!(ILLEGAL_ADDRESS, "a copy or fill reaches {address:#x}, {why}");
        let (start, _) = self.holding(address, bytes).map_err(|why| stray(&why))?;
        let backing = self.entries.get_mut(&start).and_then(|it| it.backing.as_mut());
        Ok((backing.ok_or_else(|| stray(OUT_OF_ORDER))?, (address - start) as usize))
    }
}

const OUT_OF_ORDER: &str = "which its stream has not yet allocated, or has freed";

/// The allocations as one device's kernels see them.
pub struct SeenFrom<'a>(pub &'a Allocations, pub usize);

impl GlobalMemory for SeenFrom<'_> {
    fn region(&self, address: u64, bytes: u64) -> std::result::Result<Region, String> {
        let (start, allocation) = self.0.holding(address, bytes)?;
        if allocation.device != self.1 && !allocation.is_on_host() {
            return Err(format!("which belongs to device {}", allocation.device));
        }
        let host = allocation.backing.as_ref().ok_or(OUT_OF_ORDER)?.pointer();
        let space = if let Kind::Variable(space) = allocation.kind { space } else { Space::Global };
        Ok(Region { start, bytes: allocation.bytes, host, space, watched: false })
    }
}
