//! Lets a thread add to a copy of a view, so that threads do not fight over its cache lines.

use super::context::Mode;
use super::threads::{Ranges, total_work};
use super::{Context, HostView, Write};
use crate::fault::NOWHERE;
use crate::optimisations::Optimisation;
use crate::{Element, Order, par};

/// No thread takes more memory than this many elements.
const LONGEST: usize = 1 << 22;
/// The work of a part must dwarf that of clearing its copy. Merging takes no more atomics than it spared.
const WORK_PER_ELEMENT: usize = 64;

impl Context {
    /// Runs `part`, whose iterations take about `work` each, on `view` or on zeros that are then
    /// added to it.
    ///
    /// # Safety
    /// `part` uses `view` only through `Write::Add`, as other threads may, and updates nothing else
    /// atomically.
    pub unsafe fn with_private_sums<T: Element, V, const R: usize, const N: usize>(
        &self,
        view: HostView<T, R>,
        ranges: Ranges<N>,
        work: usize,
        part: &dyn Fn(&Self, HostView<T, R>) -> Option<V>,
    ) -> Option<V> {
        let len: usize = view.shape.into_iter().fold(1, usize::saturating_mul);
        let work = total_work(ranges, work);
        if self.mode.get() != Mode::Shared || len > LONGEST || work < len * WORK_PER_ELEMENT {
            return part(self, view);
        }
        Optimisation::PrivateSums.note();
        let scratch = self.scratch::<T, 1>([len], 1, &NOWHERE)?;
        let mut strides = [0; R];
        Order::RowMajor.write_strides(&view.shape, &mut strides);
        let (copy, alone) = (
            HostView { origin: scratch.view().origin, strides, ..view },
            Self::for_part(Mode::Alone, self.stack_bytes.get()),
        );
        // SAFETY: the scratch has `len` elements, and zero is a valid one.
        unsafe { copy.origin.write_bytes(0, len) };
        let value = part(&alone, copy);
        if value.is_none() {
            self.raise(alone.take_fault());
        }
        for index in par(view.shape) {
            // SAFETY: both views have this shape, and other threads only add to `view`.
            unsafe {
                let sum = copy.pointer(index).read();
                if sum != T::default() {
                    self.update(Write::Add, view.pointer(index), sum);
                }
            }
        }
        value
    }
}
