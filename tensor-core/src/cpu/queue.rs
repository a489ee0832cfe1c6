//! Deals the boxes of a loop out to threads.
//!
//! Each thread starts on a run of its own, so it reads memory in order. With the same run as in the
//! last call, it finds in its caches what it left there. It then helps with the runs of the others.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

pub struct Queue {
    runs: Box<[Run]>,
    /// No box from here on is wanted.
    end: AtomicUsize,
}

/// On a cache line of its own.
#[repr(align(128))]
struct Run {
    is_taken: AtomicBool,
    next: AtomicUsize,
    end: usize,
}

impl Queue {
    pub fn new(boxes: usize, threads: usize) -> Self {
        let run = |it: usize| Run {
            is_taken: false.into(),
            next: (boxes * it / threads).into(),
            end: boxes * (it + 1) / threads,
        };
        Self { runs: (0..threads).map(run).collect(), end: boxes.into() }
    }

    /// The boxes that a thread is to run. `usual` is its position in its pool.
    pub fn claims(&self, usual: usize) -> impl Iterator<Item = usize> {
        let len = self.runs.len();
        let mut free =
            (usual..usual + len).filter(|it| !self.runs[it % len].is_taken.swap(true, Relaxed));
        let (earlier, later) = self.runs.split_at(free.next().unwrap_or(usual) % len);
        later.iter().chain(earlier).flat_map(|run| {
            std::iter::repeat_with(|| run.next.fetch_add(1, Relaxed))
                .take_while(|&it| it < run.end.min(self.end.load(Relaxed)))
        })
    }

    /// The boxes before `position` still run.
    pub fn end_at(&self, position: usize) {
        self.end.fetch_min(position, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_thread_starts_on_its_own_run_and_then_helps() {
        let queue = Queue::new(10, 3);
        let [mut first, mut second] = [(); 2].map(|()| queue.claims(0));
        assert_eq!([first.next(), second.next()], [Some(0), Some(3)]);
        queue.end_at(8);
        assert_eq!(second.collect::<Vec<_>>(), [4, 5, 6, 7, 1, 2]);
        assert_eq!(first.next(), None);
    }
}
