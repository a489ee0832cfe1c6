//! The memory of tiles and of `collect`. It is on the heap, so no size can overflow a stack.

use std::cell::RefCell;
use std::mem::MaybeUninit;

use super::{Context, HostView};
use crate::Value;
use crate::fault::{Cause, Fault, Site};

/// A cache line, so that no vector straddles two.
#[repr(align(64))]
struct Line(
    #[expect(dead_code, reason = "it is reached through raw pointers")] MaybeUninit<[u8; 64]>,
);

/// Each thread keeps up to this many bytes between uses, so that a loop allocates once.
const KEPT_BYTES: usize = 8 << 20;

thread_local! {
    static SPARE: RefCell<Vec<Vec<Line>>> = const { RefCell::new(Vec::new()) };
}

/// The most lanes that a vector has.
pub const WIDEST: usize = 16;

/// The distance between a tile's rows. It is whole vectors, and avoids the large powers of two that
/// would send a column to a few cache sets.
#[inline(always)]
pub const fn row_stride<T>(columns: usize) -> usize {
    let padded = columns.div_ceil(WIDEST).saturating_mul(WIDEST);
    if padded.wrapping_mul(size_of::<T>()).is_multiple_of(512) {
        padded.saturating_add(WIDEST)
    } else {
        padded
    }
}

struct Storage(Vec<Line>);

impl Storage {
    fn new(bytes: usize) -> Option<Self> {
        let lines = bytes.div_ceil(size_of::<Line>());
        let reused = SPARE.try_with(|spare| {
            let mut spare = spare.borrow_mut();
            let exact = spare.iter().rposition(|it| it.capacity() == lines);
            exact.map(|position| spare.remove(position))
        });
        let mut storage = reused.ok().flatten().unwrap_or_default();
        storage.try_reserve_exact(lines).ok()?;
        Some(Self(storage))
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        // A thread that is ending has no use for it.
        let _ = SPARE.try_with(|spare| {
            let mut spare = spare.borrow_mut();
            spare.push(std::mem::take(&mut self.0));
            let lines = |spare: &[Vec<Line>]| spare.iter().map(Vec::capacity).sum::<usize>();
            while lines(&spare) * size_of::<Line>() > KEPT_BYTES || spare.len() > 32 {
                spare.remove(0);
            }
        });
    }
}

/// Row-major memory whose elements must be written before they are read.
pub struct Scratch<T, const R: usize> {
    _storage: Storage,
    view: HostView<T, R>,
}

impl<T: Value, const R: usize> Scratch<T, R> {
    #[inline(always)]
    pub fn view(&self) -> HostView<T, R> {
        self.view
    }
}

impl Scratch<u64, 1> {
    /// For what can also be done without.
    pub(super) fn try_new(len: usize) -> Option<Self> {
        let mut storage = Storage::new(len.checked_mul(8)?)?;
        let view = HostView { origin: storage.0.as_mut_ptr().cast(), shape: [len], strides: [1] };
        Some(Self { _storage: storage, view })
    }
}

impl Context {
    /// Each index gets `copies` consecutive elements: one for each lane that has its own.
    #[inline(always)]
    pub fn scratch<T: Value, const R: usize>(
        &self,
        shape: [usize; R],
        copies: usize,
        site: &'static Site,
    ) -> Option<Scratch<T, R>> {
        const { assert!(align_of::<T>() <= align_of::<Line>()) };
        let (mut strides, mut len) = ([0; R], copies);
        for axis in (0..R).rev() {
            strides[axis] = len.cast_signed();
            len = len.saturating_mul(if R == 2 && axis == 1 {
                row_stride::<T>(shape[1])
            } else {
                shape[axis]
            });
        }
        let bytes = len.saturating_mul(size_of::<T>());
        let Some(mut storage) = Storage::new(bytes) else {
            self.raise(Fault { site, cause: Cause::Allocation { bytes } });
            return None;
        };
        let view = HostView { origin: storage.0.as_mut_ptr().cast::<T>(), shape, strides };
        if R == 2 && !shape[R - 1].is_multiple_of(WIDEST) {
            // SAFETY: this is the whole allocation. Products read each row in whole vectors.
            unsafe { view.origin.write_bytes(0, len) };
        }
        Some(Scratch { _storage: storage, view })
    }
}
