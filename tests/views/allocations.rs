//! A counting allocator, and the calls that must not use it.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use tensor_core::prelude::*;

use crate::support::iota;

thread_local! {
    static REQUESTED: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call goes to the system allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        REQUESTED.set(REQUESTED.get().wrapping_add(layout.size()));
        // SAFETY: the caller makes the same promises.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        REQUESTED.set(REQUESTED.get().wrapping_add(layout.size()));
        // SAFETY: the caller makes the same promises.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        // SAFETY: the caller makes the same promises.
        unsafe { System.dealloc(start, layout) }
    }
}

/// The result of `body`, and the bytes that it asked the allocator for on this thread.
pub fn counting_bytes<T>(body: impl FnOnce() -> T) -> (T, usize) {
    REQUESTED.set(0);
    (body(), REQUESTED.get())
}

#[test]
fn view_operations_and_iterators_never_allocate() {
    let mut tensor = iota([4, 6]);
    let (sum, bytes) = counting_bytes(|| -> Result<i32, Error> {
        let (mut top, _) = tensor.view_mut().split_at(0, 2)?;
        top.window_mut([0, 0], [9, 9]).fill(1)?;
        top.at_mut(0).copy_from(Slice::with_strides(&[2], [6], [0], 0)?)?;
        let view =
            tensor.view().reshape([4, 3, 2])?.permute([2, 0, 1])?.transpose(0, 1)?.flip(2)?;
        let view = view.narrow(0, 0..2)?.slice(s![.., 0, ..;2])?.insert_axis(0)?.remove_axis(0)?;
        let view = view.broadcast_to([5, 2, 2])?.window([1, 0, 0], [9, 9, 9]).at(0);
        assert_eq!((view.spec().len(), view.region().bytes().len()), (4, 44));
        Ok(view.axis_iter(0)?.flatten().sum())
    });
    assert_eq!((sum, bytes), (Ok(6), 0));
}

#[test]
fn transforms_of_a_dynamic_tensor_never_allocate() {
    let any = DynTensor::from(iota([4, 6]));
    let (corner, bytes) = counting_bytes(|| -> Result<i32, Error> {
        let part = any.reshape(&[4, 3, 2])?.permute(&[2, 0, 1])?.transpose(0, 1)?;
        Ok(part.narrow(0, 1..3)?.slice(s![.., 1, ..;-1])?.view::<i32, 2>()?[[0, 0]])
    });
    assert_eq!((corner, bytes), (Ok(11), 0));
}

#[kernel(inline)]
fn total(#[shape(n)] x: impl View<i32, 1>, finish: impl Fn(i32) -> i32) -> i32 {
    finish(par(n).map(|i| x.read([i])).sum())
}

#[kernel]
fn fused(#[shape(n)] x: Slice<i32, 1>) -> i32 {
    total(par(n).map(|i| x[[i]] % 2), |sum| -sum)
}

#[test]
fn a_small_launch_never_allocates_and_nor_does_fusion() {
    let (x, mut y) = (iota([1024]), iota([1024]));
    let mut launch = || tensor_kernels::axpy(2, &x, &mut y).and_then(|()| fused(&x));
    // The first launch reads the environment.
    launch().unwrap();
    assert_eq!(counting_bytes(launch), (Ok(-512), 0));
}
