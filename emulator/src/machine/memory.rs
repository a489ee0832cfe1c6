//! Turns addresses into host pointers, and refuses those that are stray or misaligned.
//!
//! Users of these pointers rest on one invariant, *checked access*: a pointer from [`Memory::locate`]
//! or [`Memory::span`] is valid for the bytes asked for until the launch ends, and nothing else runs
//! meanwhile, since the driver's lock is held.

use super::Launch;
use super::program::Layout;
use super::registers::{Mask, POISON, Registers, Row, each_lane, first_lane, lanes, mask_where};
use crate::error::{Error, Result, error, require};
use crate::ptx::Space;
use std::ops::Range;

/// The generic address at which a state space starts. Device allocations lie above all of these.
pub const fn window(space: Space) -> u64 {
    match space {
        Space::Shared => 0x100 << 48,
        Space::Local => 0x101 << 48,
        Space::Param => 0x102 << 48,
        Space::Generic | Space::Global | Space::Const => 0,
    }
}

pub fn poison(bytes: &mut [u8]) {
    let (words, rest) = bytes.as_chunks_mut();
    words.fill(POISON.to_le_bytes());
    rest.copy_from_slice(&POISON.to_le_bytes()[..rest.len()]);
}

/// An address operand.
#[derive(Clone, Copy)]
pub struct Address {
    pub base: Row,
    pub offset: u64,
    pub space: Space,
}

impl Address {
    /// Each lane's generic address.
    #[inline]
    pub fn all(self, file: &Registers) -> [u64; 32] {
        let window = window(self.space);
        if self.base.wide {
            let (base, offset) = (file.get::<u64>(self.base), self.offset.wrapping_add(window));
            each_lane(|lane| base[lane].wrapping_add(offset))
        } else {
            let base = file.get::<u32>(self.base);
            each_lane(|lane| window + u64::from(base[lane].wrapping_add(self.offset as u32)))
        }
    }
}

/// A run of bytes that may be accessed.
#[derive(Clone, Copy)]
pub struct Region {
    pub start: u64,
    pub bytes: u64,
    pub host: *mut u8,
    pub space: Space,
    /// Whether accesses are worth recording for the race detector.
    pub watched: bool,
}

impl Region {
    #[inline(always)]
    fn holds(&self, address: u64, bytes: u64) -> bool {
        self.bytes >= bytes && address.wrapping_sub(self.start) <= self.bytes - bytes
    }
}

/// The allocations that a launch may reach.
pub trait GlobalMemory {
    /// The allocation that holds the bytes, whose host memory outlives the launch, or why none does.
    fn region(&self, address: u64, bytes: u64) -> std::result::Result<Region, String>;
}

#[derive(Clone, Copy)]
pub struct Request {
    pub space: Space,
    pub bytes: u64,
    pub writes: bool,
}

pub type Pointers = [*mut u8; 32];

pub struct Memory<'a> {
    global: &'a dyn GlobalMemory,
    /// The block's own memory, and the allocations that the launch has touched so far.
    regions: Vec<Region>,
    /// The bytes behind the block's own regions, which are reached only through those.
    storage: Vec<Vec<u8>>,
    shared_extent: u64,
    threads: usize,
    is_first_block: bool,
}

impl<'a> Memory<'a> {
    pub fn new(
        layout: &Layout,
        launch: &Launch,
        threads: usize,
        global: &'a dyn GlobalMemory,
    ) -> Self {
        let (regions, storage) = Default::default();
        let mut memory =
            Self { global, regions, storage, shared_extent: 0, threads, is_first_block: true };
        let dynamic = layout.dynamic_shared_start
            ..layout.dynamic_shared_start + u64::from(launch.dynamic_shared);
        for range in layout.static_shared.iter().chain([&dynamic]) {
            memory.shared_extent = memory.shared_extent.max(range.end);
            memory.add(Space::Shared, range.clone(), vec![0; (range.end - range.start) as usize]);
        }
        memory.add(
            Space::Local,
            0..layout.local_bytes,
            vec![0; layout.local_bytes as usize * threads],
        );
        memory.add(Space::Param, 0..layout.parameter_bytes(), launch.parameters.clone());
        memory
    }

    fn add(&mut self, space: Space, range: Range<u64>, mut storage: Vec<u8>) {
        if !range.is_empty() {
            let (start, bytes) = (window(space) + range.start, range.end - range.start);
            self.regions.push(Region {
                start,
                bytes,
                host: storage.as_mut_ptr(),
                space,
                watched: space == Space::Shared,
            });
            self.storage.push(storage);
        }
    }

    pub fn shared_extent(&self) -> u64 {
        self.shared_extent
    }

    pub fn begin_block(&mut self, is_first: bool) {
        self.is_first_block = is_first;
        for region in &self.regions {
            let copies = match region.space {
                Space::Shared => 1,
                Space::Local => self.threads,
                _ => continue,
            };
            // SAFETY: `new` gave the region this much storage, which no reference points into.
            poison(unsafe {
                std::slice::from_raw_parts_mut(region.host, region.bytes as usize * copies)
            });
        }
    }

    #[inline]
    fn region(&mut self, address: u64, request: Request, thread: usize) -> Result<Region> {
        let at = match self.regions.iter().position(|it| it.holds(address, request.bytes)) {
            Some(at) => at,
            None => self.add_allocation(address, request, thread)?,
        };
        let region = &mut self.regions[at];
        if request.space != Space::Generic && request.space != region.space
            || request.writes && matches!(region.space, Space::Const | Space::Param)
        {
            let what = describe(address, request, thread);
            return Err(error!(
                INVALID_ADDRESS_SPACE,
                "{what}, which is {:?} memory", region.space
            ));
        }
        // Most global reads are of inputs that nothing writes, as the first block has shown by its end.
        let is_global = region.space == Space::Global;
        region.watched |= is_global && request.writes;
        Ok(Region { watched: region.watched || is_global && self.is_first_block, ..*region })
    }

    #[cold]
    fn add_allocation(&mut self, address: u64, request: Request, thread: usize) -> Result<usize> {
        let found = match own_space(address) {
            Some(space) => Err(format!("outside the kernel's {space:?} memory").to_lowercase()),
            None => self.global.region(address, request.bytes),
        };
        let stray = |why| error!(ILLEGAL_ADDRESS, "{}, {why}", describe(address, request, thread));
        self.regions.push(found.map_err(stray)?);
        Ok(self.regions.len() - 1)
    }

    /// Checks one access for each active lane. Gives their pointers, and the lanes to watch for races.
    /// Idle lanes get the pointer of an active one, so that loads need no mask.
    pub fn locate(
        &mut self,
        addresses: &[u64; 32],
        request: Request,
        first_thread: usize,
        mask: Mask,
        pointers: &mut Pointers,
    ) -> Result<Mask> {
        let leader = first_lane(mask);
        let region = self.region(addresses[leader], request, first_thread + leader)?;
        let filled;
        let all = if mask == Mask::MAX {
            addresses
        } else {
            filled = each_lane(|lane| addresses[if mask >> lane & 1 == 1 { lane } else { leader }]);
            &filled
        };
        let last = region.bytes - request.bytes;
        let (mut outside, mut bits) = (0, 0);
        for (pointer, address) in pointers.iter_mut().zip(all) {
            let offset = address.wrapping_sub(region.start);
            // One of these is negative for an offset out of range.
            outside |= offset | last.wrapping_sub(offset);
            bits |= address;
            *pointer = region.host.wrapping_add(offset as usize);
        }
        if outside >> 63 != 0 || bits & (request.bytes - 1) != 0 {
            return self.locate_each(addresses, request, first_thread, mask, pointers);
        }
        if region.space == Space::Local {
            for (lane, pointer) in pointers.iter_mut().enumerate() {
                let thread = first_thread + if mask >> lane & 1 == 1 { lane } else { leader };
                *pointer = pointer.wrapping_add(thread * region.bytes as usize);
            }
        }
        Ok(if region.watched { mask } else { 0 })
    }

    /// For lanes that are in different regions, or of which one is wrong.
    fn locate_each(
        &mut self,
        addresses: &[u64; 32],
        request: Request,
        first_thread: usize,
        mask: Mask,
        pointers: &mut Pointers,
    ) -> Result<Mask> {
        if let Some(lane) =
            lanes(mask & mask_where(|lane| addresses[lane] & (request.bytes - 1) != 0)).next()
        {
            return Err(misaligned(addresses[lane], request, first_thread + lane, request.bytes));
        }
        let mut watched = 0;
        for lane in lanes(mask) {
            let region = self.region(addresses[lane], request, first_thread + lane)?;
            let own = if region.space == Space::Local {
                (first_thread + lane) as u64 * region.bytes
            } else {
                0
            };
            pointers[lane] =
                region.host.wrapping_add((addresses[lane] - region.start + own) as usize);
            watched |= Mask::from(region.watched) << lane;
        }
        lanes(!mask).for_each(|lane| pointers[lane] = pointers[first_lane(mask)]);
        Ok(watched)
    }

    /// Checks one run of bytes outside local memory. Gives its pointer, and whether to watch it.
    pub fn span(
        &mut self,
        address: u64,
        request: Request,
        align: u64,
        thread: usize,
    ) -> Result<(*mut u8, bool)> {
        if !address.is_multiple_of(align) {
            return Err(misaligned(address, request, thread, align));
        }
        let region = self.region(address, request, thread)?;
        let is_local = region.space == Space::Local;
        require!(
            !is_local,
            INVALID_ADDRESS_SPACE,
            "{}, which is local",
            describe(address, request, thread)
        );
        Ok((region.host.wrapping_add((address - region.start) as usize), region.watched))
    }
}

pub fn own_space(address: u64) -> Option<Space> {
    [Space::Shared, Space::Local, Space::Param]
        .into_iter()
        .find(|&it| window(it).abs_diff(address) < 1 << 47)
}

pub fn describe_address(address: u64) -> String {
    match own_space(address) {
        Some(space) => {
            format!("{space:?} address {:#x}", address.wrapping_sub(window(space))).to_lowercase()
        }
        None => format!("{address:#x}"),
    }
}

fn describe(address: u64, request: Request, thread: usize) -> String {
    let verb = if request.writes { "writes" } else { "reads" };
    format!("thread {thread} {verb} {} bytes at {}", request.bytes, describe_address(address))
}

#[cold]
fn misaligned(address: u64, request: Request, thread: usize, align: u64) -> Error {
    error!(
        MISALIGNED_ADDRESS,
        "{}, which is not aligned to {align}",
        describe(address, request, thread)
    )
}
