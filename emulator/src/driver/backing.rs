//! The host memory behind an allocation.
//!
//! A large one is made of private mappings of one file of poison, so it costs nothing until touched.

use crate::error::{Result, error, require};
use crate::machine::memory::poison;
use std::fs::File;
use std::io::Write;
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::OnceLock;

const POISON_FILE_BYTES: usize = 8 << 20;
/// Smaller allocations are filled at once, which is quicker than taking page faults.
const LAZY_FROM: usize = 4 << 20;
/// A multiple of every page size.
const PAGE: usize = 64 << 10;

enum Source {
    Heap,
    Mapping,
    Caller,
}

/// Its invariant, *backed*: `bytes` bytes from `address` on are valid until it is dropped.
pub struct Backing {
    address: usize,
    bytes: usize,
    source: Source,
}

fn poison_file() -> Option<&'static File> {
    static FILE: OnceLock<Option<File>> = OnceLock::new();
    let create = || {
        // SAFETY: the name ends in a zero, and a new descriptor has no other owner.
        let mut file = unsafe {
            let descriptor = libc::memfd_create(c"poison".as_ptr(), libc::MFD_CLOEXEC);
            (descriptor >= 0).then(|| File::from_raw_fd(descriptor))?
        };
        let mut bytes = vec![0; POISON_FILE_BYTES];
        poison(&mut bytes);
        file.write_all(&bytes).ok().map(|()| file)
    };
    FILE.get_or_init(create).as_ref()
}

/// Maps a file or zeroes, in place of what is at `address` unless that is zero.
///
/// # Safety
/// The caller owns the pages that are replaced.
unsafe fn map(address: usize, bytes: usize, file: Option<&File>) -> Result<usize> {
    let placement = if address == 0 { 0 } else { libc::MAP_FIXED };
    let (descriptor, kind) = file.map_or((-1, libc::MAP_ANONYMOUS), |it| (it.as_raw_fd(), 0));
    let flags = libc::MAP_PRIVATE | libc::MAP_NORESERVE | placement | kind;
    // SAFETY: the caller vouches for the pages.
    let start = unsafe {
        libc::mmap(address as _, bytes, libc::PROT_READ | libc::PROT_WRITE, flags, descriptor, 0)
    };
    require!(start != libc::MAP_FAILED, OUT_OF_MEMORY, "the host cannot map {bytes} bytes");
    Ok(start as usize)
}

impl Backing {
    pub fn poisoned(bytes: usize) -> Result<Self> {
        if bytes < LAZY_FROM {
            // SAFETY: the size is a multiple of the alignment, and is not zero.
            let address =
                unsafe { libc::aligned_alloc(256, (bytes + 1).next_multiple_of(256)) } as usize;
            require!(address != 0, OUT_OF_MEMORY, "the host has no memory");
            // SAFETY: the bytes were just allocated, and are only written.
            poison(unsafe { std::slice::from_raw_parts_mut(address as *mut u8, bytes) });
            return Ok(Self { address, bytes, source: Source::Heap });
        }
        let file = poison_file()
            .ok_or_else(|| error!(OPERATING_SYSTEM, "the host cannot make a file in memory"))?;
        // SAFETY: no pages are replaced.
        let address = unsafe { map(0, bytes, None) }?;
        let backing = Self { address, bytes, source: Source::Mapping };
        for start in (0..bytes).step_by(POISON_FILE_BYTES) {
            // SAFETY: the pages lie in the mapping just made.
            unsafe {
                map(backing.address + start, POISON_FILE_BYTES.min(bytes - start), Some(file))
            }?;
        }
        Ok(backing)
    }

    /// # Safety
    /// The bytes stay valid until this is dropped.
    pub unsafe fn borrowed(address: usize, bytes: usize) -> Self {
        Self { address, bytes, source: Source::Caller }
    }

    pub fn pointer(&self) -> *mut u8 {
        self.address as *mut u8
    }

    /// Repeats a pattern over a range.
    pub fn fill(&mut self, start: usize, bytes: usize, pattern: &[u8]) -> Result {
        // SAFETY: backed, and the driver's lock keeps kernels away.
        let range = &mut unsafe { std::slice::from_raw_parts_mut(self.pointer(), self.bytes) }
            [start..start + bytes];
        if pattern.iter().any(|&it| it != pattern[0]) {
            range.chunks_exact_mut(pattern.len()).for_each(|it| it.copy_from_slice(pattern));
        } else if pattern[0] == 0 && bytes >= LAZY_FROM && matches!(self.source, Source::Mapping) {
            // Fresh pages are zero, and as lazy as the poisoned ones.
            let head = range.as_ptr().align_offset(PAGE);
            let pages = (bytes - head) / PAGE * PAGE;
            range[..head].fill(0);
            range[head + pages..].fill(0);
            // SAFETY: the pages lie within this backing's own mapping.
            unsafe { map(self.address + start + head, pages, None) }?;
        } else {
            range.fill(pattern[0]);
        }
        Ok(())
    }
}

impl Drop for Backing {
    fn drop(&mut self) {
        // SAFETY: the memory came from the matching call in `poisoned`.
        unsafe {
            match self.source {
                Source::Heap => libc::free(self.pointer().cast()),
                Source::Mapping => drop(libc::munmap(self.pointer().cast(), self.bytes)),
                Source::Caller => {}
            }
        }
    }
}
