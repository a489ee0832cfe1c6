//! Generated code is not fooled by what is in scope, and computes each extent once.

use tensor_core::prelude::*;
use tensor_core::{ErrorKind, Layout};

use crate::support::{as_in_rust, assert_fails, everywhere, iota, vector};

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

#[test]
fn a_length_is_the_one_that_the_type_has() {
    /// The sign of this NaN differs between rustc and an x86 processor.
    #[allow(clippy::eq_op, reason = "it must be computed")]
    const fn len(zero: f32) -> usize {
        if (zero / zero).is_sign_negative() { 64 } else { 4 }
    }

    #[kernel]
    fn look_up(which: u32, at: usize) -> u32 {
        match which {
            0 => [7; len(0.0)][at],
            _ => Tile::<u32, 1, { len(0.0) }>::zeros()[[0, at]],
        }
    }

    everywhere(|device| {
        for which in 0..2 {
            let launch = look_up(device, which, const { len(0.0) });
            assert_fails(launch, device, ErrorKind::OutOfBounds, &[]);
        }
        Ok(())
    });
}

#[kernel(inline)]
fn scale(v: u32) -> u32 {
    v * 2
}

mod by_size {
    pub mod cmp {
        #[tensor_core::kernel(inline)]
        pub fn max(a: i32, b: i32) -> i32 {
            if a.abs() > b.abs() { a } else { b }
        }
    }
}

/// Its own local and label have the names of its caller's helper and label.
macro_rules! with_clashing_names {
    ($name:ident, $label:tt, $v:ident, $count:ident, $body:block) => {
        as_in_rust! {
            #[allow(unused_labels, clippy::never_loop, reason = "only the caller's is used")]
            fn $name($v: u32) -> u32 {
                let scale = |k: u32| k * 100;
                let mut $count = scale(1);
                $label: for _ in 0..3 {
                    'outer: for _ in 0..3 $body
                }
                $count
            }
        }
    };
}

with_clashing_names!(a_macros_names_hide_none_of_its_callers, 'outer, v, count, {
    count += scale(v);
    break 'outer;
});

as_in_rust! {
    fn a_raw_name_is_the_plain_one(v: u32) -> u32 {
        let r#a = v + 1;
        let a = a * 2;
        r#a + 1
    }

    fn only_the_standard_cmp_is_built_in(v: u32) -> i32 {
        by_size::cmp::max(-300, v as i32) + std::cmp::max(-300, v as i32)
    }
}
