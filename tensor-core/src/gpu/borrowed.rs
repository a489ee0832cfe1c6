//! Faults of calls that wrote memory which another library only lent as a view.
//!
//! That memory has no buffer of its own to mark, and we never learn when it is freed. So its
//! addresses keep a fault only until some call has returned it.

use std::ops::Range;
use std::sync::Mutex;

use super::faults::Taint;
use crate::gpu_driver::sync::lock;

#[derive(Default)]
pub struct Marks(Mutex<Vec<(Range<usize>, Taint)>>);

impl Marks {
    pub fn on(&self, bytes: Range<usize>) -> Taint {
        let mut all = Taint::default();
        for (marked, taint) in &mut *lock(&self.0) {
            if marked.start < bytes.end && bytes.start < marked.end && taint.forget_reported() {
                all.merge(taint.clone());
            }
        }
        all
    }

    pub fn add(&self, bytes: Range<usize>, mut taint: Taint) {
        if !taint.forget_reported() {
            return;
        }
        let mut marks = lock(&self.0);
        if let Some((_, earlier)) = marks.iter_mut().find(|(marked, _)| *marked == bytes) {
            earlier.forget_reported();
            return earlier.merge(taint);
        }
        marks.retain_mut(|(_, taint)| taint.forget_reported());
        marks.push((bytes, taint));
    }
}
