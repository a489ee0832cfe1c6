//! Memory between two pages that may not be touched.

use std::{ptr, slice};

pub struct Guarded {
    mapping: *mut u8,
    page: usize,
    len: usize,
}

impl Guarded {
    /// At least `len` bytes of zeros.
    pub fn new(len: usize) -> Self {
        // SAFETY: this makes a new private mapping, and opens pages that lie within it.
        unsafe {
            let page = usize::try_from(libc::sysconf(libc::_SC_PAGESIZE)).unwrap();
            let len = len.next_multiple_of(page);
            let flags = libc::MAP_PRIVATE | libc::MAP_ANON;
            let mapping =
                libc::mmap(ptr::null_mut(), len + 2 * page, libc::PROT_NONE, flags, -1, 0);
            assert_ne!(mapping, libc::MAP_FAILED);
            let open = libc::PROT_READ | libc::PROT_WRITE;
            assert_eq!(libc::mprotect(mapping.byte_add(page), len, open), 0);
            Self { mapping: mapping.cast(), page, len }
        }
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: these are the open pages, which only `self` refers to.
        unsafe { slice::from_raw_parts_mut(self.mapping.add(self.page), self.len) }
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        // SAFETY: this is the whole mapping, and no borrow of it is left.
        unsafe { libc::munmap(self.mapping.cast(), self.len + 2 * self.page) };
    }
}
