//! What an upload costs the host.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering};

use tensor_core::prelude::*;

use crate::support::{alone, on_each_gpu};

static LARGEST: AtomicUsize = AtomicUsize::new(0);

struct Measured;

#[global_allocator]
static ALLOCATOR: Measured = Measured;

// SAFETY: every call is passed on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Measured {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LARGEST.fetch_max(layout.size(), Ordering::Relaxed);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the pointer came from `System`, with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[test]
fn an_upload_makes_no_copy_on_the_heap() {
    alone(&[], || {
        on_each_gpu(|gpu| {
            // The lengths do not fill their last word.
            for len in [500_001, 3_000_003] {
                let x = Tensor::from_fn([len], |[i]| (i % 251) as u8)?;
                LARGEST.store(0, Ordering::Relaxed);
                let there = x.to(gpu)?;
                assert!(LARGEST.load(Ordering::Relaxed) < len);
                assert!(there.to_vec()? == x.to_vec()?);
            }
            Ok(())
        });
    });
}
