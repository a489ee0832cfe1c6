//! Generated code is not fooled by what is in scope, and computes each extent once.

use tensor_core::Layout;
use tensor_core::prelude::*;

use crate::support::{everywhere, iota, vector};

/// Every type has these, under the names of methods that generated code calls.
#[allow(dead_code, reason = "nothing may call it")]
trait Everywhere: Sized {
    fn require(&self, _: bool) {}
    fn require_linear(&self, _: i64, _: usize, _: usize) {}
    fn trim_interior(&self, _: usize) {}
    fn host(self) {}
    fn argument(self) {}
    fn total(self) {}
}

impl<T> Everywhere for T {}

#[kernel]
fn shifted_sum(#[shape(n)] x: Slice<u32, 1>) -> u32 {
    par(n).map(|i| x.read_checked([i + 70])).sum()
}

#[test]
fn a_trait_of_the_users_takes_no_call_from_generated_code() {
    everywhere(|device| {
        let whole = iota::<u32, 2>([400, 2], device)?;
        let column = whole.view().narrow(0, 0..200)?.index_axis(1, 0)?;
        assert_eq!(shifted_sum(column)?, (70..200).map(|i| 2 * i).sum::<u32>());
        Ok(())
    });
}

#[kernel]
fn classify(#[shape(n)] mut x: SliceMut<u32, 1>) {
    #[cfg(any())]
    const ZERO: u32 = 7;
    #[cfg(not(any()))]
    const ZERO: u32 = 100;
    for i in par(n) {
        #[allow(non_snake_case)]
        let Seen = 5;
        x[[i]] = match (x[[i]], Seen) {
            #[cfg_attr(not(any()), allow(unused_parens))]
            (0, _) if std::cfg!(not(any())) && !cfg!(any()) => ZERO,
            #[allow(non_snake_case)]
            (Seen, 5) => Seen + 1,
            _ => 0,
        };
    }
}

#[test]
fn attributes_and_names_that_are_honoured_are_accepted() {
    everywhere(|device| {
        let mut x = vector([0, 8], device)?;
        classify(&mut x)?;
        assert_eq!(x.to_vec()?, [100, 9]);
        Ok(())
    });
}

#[derive(Clone, Copy, Value)]
struct Head {
    share: f32,
    less: f32,
}

/// `50.0 * 0.1 - 4.0` is 1 if it rounds twice, and just over 1 if it rounds once.
#[kernel(inline)]
impl Layout<1, 1> for Head {
    fn shape(self, [n]: [usize; 1]) -> [usize; 1] {
        [(n as f32 * self.share - self.less).ceil() as usize]
    }

    fn locate(self, index: [usize; 1], _: [usize; 1]) -> [usize; 1] {
        index
    }
}

#[kernel]
fn copy(#[shape(n)] x: impl View<u32, 1>, #[shape(n)] mut out: SliceMut<u32, 1>) {
    for i in par(n) {
        out[[i]] = x[[i]];
    }
}

#[kernel]
fn copy_whole(#[shape(..dims)] x: impl View<u32, 1>, #[shape(..dims)] mut out: SliceMut<u32, 1>) {
    for p in par(dims) {
        out[p] = x[p];
    }
}

#[test]
fn a_layout_has_one_shape() {
    everywhere(|device| {
        let x = vector([7; 50], device)?;
        let head = x.view().through(Head { share: 0.1, less: 4.0 });
        let mut whole = Tensor::<u32, 1>::zeros([4], device)?;
        copy(head, whole.view_mut().narrow(0, 0..1)?)?;
        copy_whole(head, whole.view_mut().narrow(0, 2..3)?)?;
        assert_eq!(whole.to_vec()?, [7, 0, 7, 0]);
        Ok(())
    });
}
