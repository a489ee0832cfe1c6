//! Keeps code that has done its work out of the process's resident memory.

/// Unmaps the pages of the program's own file. Those that are used again come back from the page cache.
///
/// The hub's client, the parsers and the template engine bring in over 10 MB of code, which is a
/// seventh of a small model in 4 bits. A debug build keeps its pages, since they hold breakpoints.
#[cfg(target_os = "linux")]
pub fn release_code() {
    use std::ffi::{c_int, c_void};

    unsafe extern "C" fn release(
        object: *mut libc::dl_phdr_info,
        _: usize,
        _: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader gives a valid description, with so many headers. `sysconf` only reads.
        let (base, headers, page) = unsafe {
            let headers =
                std::slice::from_raw_parts((*object).dlpi_phdr, (*object).dlpi_phnum.into());
            ((*object).dlpi_addr, headers, libc::sysconf(libc::_SC_PAGESIZE) as usize)
        };
        for it in
            headers.iter().filter(|it| it.p_type == libc::PT_LOAD && it.p_flags & libc::PF_W == 0)
        {
            let first = (base + it.p_vaddr) as usize;
            let (start, end) =
                (first.next_multiple_of(page), (first + it.p_filesz as usize) / page * page);
            // SAFETY: these are whole pages of a segment that is never written, so each comes back
            // from the file as it was.
            unsafe {
                libc::madvise(start as *mut c_void, end.saturating_sub(start), libc::MADV_DONTNEED)
            };
        }
        // The first object is the program. The others may be drivers that patch their own code.
        1
    }

    if !cfg!(debug_assertions) {
        // SAFETY: `release` has the signature that the loader calls, and uses no data.
        unsafe { libc::dl_iterate_phdr(Some(release), std::ptr::null_mut()) };
    }
}

#[cfg(not(target_os = "linux"))]
pub fn release_code() {}
