//! Views through layouts, on the host and in kernels.

use tensor_core::layout::{Padded, Permuted, Strided, Swizzled, Tiled};
use tensor_core::prelude::*;
use tensor_core::{ErrorKind, Injective, Layout};

use crate::support::{assert_each, assert_mentions, everywhere, failure, poisoned};

#[kernel]
fn flatten(#[shape(m, n)] x: impl View<i32, 2>, #[shape(m, n)] mut out: SliceMut<i32, 2>) {
    for [i, j] in par([m, n]) {
        out[[i, j]] = x[[i, j]];
    }
}

fn iota<const R: usize>(shape: [usize; R]) -> Tensor<i32, R> {
    Tensor::from_vec((1..).take(shape.iter().product()).collect(), shape).unwrap()
}

/// Reads `$view` of a tensor on the host, and in a kernel on each device.
macro_rules! assert_reads {
    ($tensor:expr, |$x:ident| $view:expr, $expected:expr) => {{
        let (tensor, expected) = ($tensor, $expected);
        let ($x, shape) = (tensor.view(), [expected.len(), expected[0].len()]);
        assert_eq!($view.shape(), shape);
        assert!(par(shape).into_iter().all(|[i, j]| $view[[i, j]] == expected[i][j]));
        everywhere(|device| {
            let (tensor, mut out) = (tensor.to(device)?, poisoned(shape, device)?);
            let $x = tensor.view();
            flatten($view, &mut out)?;
            assert_each(&out, |[i, j]| expected[i][j]);
            Ok(())
        });
    }};
}

#[test]
fn the_built_in_layouts_read_and_compose() {
    let (border, swap) = (Padded { before: [1, 0], after: [0, 1] }, Permuted::new([1, 0]).unwrap());
    let windows = Strided { shape: [2, 3], strides: [-1, 1], offset: 1 };
    assert_reads!(iota([2, 2]), |x| x, [[1, 2], [3, 4]]);
    assert_reads!(iota([4]), |x| x.through(windows), [[2, 3, 4], [1, 2, 3]]);
    assert_reads!(iota([1, 2, 2, 2]), |x| x.through(Tiled), [[1, 2, 5, 6], [3, 4, 7, 8]]);
    assert_reads!(iota([2, 2]), |x| x.through(Swizzled { mask: 1 }), [[1, 2], [4, 3]]);
    assert_reads!(iota([1, 2]), |x| x.through(border).through(swap), [[0, 1], [0, 2], [0, 0]]);
    assert!(Permuted::new([1, 1]).is_err());
}

#[test]
fn a_layout_cannot_leave_its_parent_or_break_a_contract() {
    everywhere(|device| {
        let (x, mut out) = (iota([4]).to(device)?, poisoned([2, 3], device)?);
        let beyond = x.view().through(Strided { shape: [2, 3], strides: [2, 1], offset: 0 });
        assert_eq!(failure(flatten(beyond, &mut out), device).kind(), ErrorKind::OutOfBounds);
        let error = failure(flatten(beyond, &mut poisoned([3, 3], device)?), device);
        assert_mentions(&error, &["`out`", "`m`, which is 2"]);
        Ok(())
    });
}

#[kernel]
fn number<L: Injective<2, 2>>(layout: L, mut out: SliceMut<i32, 2>) {
    let mut laid = out.through_mut(layout);
    for [i, j] in par(laid.shape()) {
        laid[[i, j]] += (10 * i + j) as i32;
    }
}

#[test]
fn an_injective_layout_is_written_in_a_checked_par() {
    everywhere(|device| {
        let mut out = Tensor::zeros([3, 32], device)?;
        number(Swizzled { mask: 3 }, &mut out)?;
        assert_each(&out, |[i, j]| (10 * i + (j ^ i)) as i32);
        let mut out = Tensor::zeros([2, 2], device)?;
        number(Padded { before: [1, 2], after: [1, 1] }, &mut out)?;
        assert_eq!(out.to_vec()?, [12, 13, 22, 23]);
        Ok(())
    });
}

/// Each row is turned left by `by` for each row above it.
#[derive(Clone, Copy, Value)]
struct Skewed {
    by: usize,
}

#[kernel(inline)]
impl Layout<2, 2> for Skewed {
    fn shape(self, parent: [usize; 2]) -> [usize; 2] {
        parent
    }

    fn locate(self, [i, j]: [usize; 2], [_, cols]: [usize; 2]) -> [usize; 2] {
        [i, (j + i * self.by) % cols]
    }
}

// SAFETY: the row is kept, and its columns are rotated.
unsafe impl Injective<2, 2> for Skewed {}

#[test]
fn a_layout_of_ones_own_is_read_and_written() {
    assert_reads!(iota([2, 3]), |x| x.through(Skewed { by: 1 }), [[1, 2, 3], [5, 6, 4]]);
    everywhere(|device| {
        let mut out = Tensor::zeros([2, 3], device)?;
        number(Skewed { by: 1 }, &mut out)?;
        assert_eq!(out.to_vec()?, [0, 1, 2, 12, 10, 11]);
        Ok(())
    });
}

#[test]
fn the_host_writes_through_layouts() -> Result<(), Error> {
    let mut x = iota([2, 2]);
    let mut view = x.view_mut();
    let mut skewed = view.through_mut(Skewed { by: 1 });
    skewed[[1, 0]] = 40;
    let mut padded = skewed.through_mut(Padded { before: [1, 0], after: [0, 0] });
    (padded[[0, 0]], padded[[2, 1]]) = (-1, 30);
    assert_eq!(padded[[0, 0]], 0);
    assert_eq!(x.to_vec()?, [1, 2, 30, 40]);
    Ok(())
}

#[test]
fn a_kernel_makes_a_view_through_a_layout() {
    #[kernel]
    fn tiles_plus_rows(x: Slice<i32, 2>, by: usize, mut out: SliceMut<i32, 2>) {
        let skewed = x.through::<2, _>(Skewed { by });
        for [i, j] in par(out.shape()).step_by([2, 2]) {
            out.store_tile([i, j], &skewed.tile::<2, 2>([i, j]));
        }
        for [i, j] in par(out.shape()) {
            out[[i, j]] += 10 * skewed.read([1, j]) + 100 * x.through(Skewed { by: 2 })[[1, j]];
        }
    }
    everywhere(|device| {
        let mut out = poisoned([3, 3], device)?;
        tiles_plus_rows(&iota([2, 3]).to(device)?, 1, &mut out)?;
        assert_each(&out, |[i, j]| [[1, 2, 3], [5, 6, 4], [0; 3]][i][j] + [650, 460, 540][j]);
        Ok(())
    });
}

#[test]
fn any_view_has_checked_and_masked_reads() {
    #[kernel(inline)]
    fn around(x: impl View<i32, 2>, [i, j]: [isize; 2]) -> i32 {
        x.read_masked([i, j - 1], 9)
            + 10 * x.read_checked([i, j + 1])
            + 100 * x.is_in_bounds([i + 1, j]) as i32
    }
    #[kernel]
    fn stencil(#[shape(m, n)] x: impl View<i32, 2>, #[shape(m, n)] mut out: SliceMut<i32, 2>) {
        let doubled = par([m, n]).map(|p| 2 * x.read_checked(p));
        for [i, j] in par([m, n]) {
            let point = [i as isize, j as isize];
            out[[i, j]] = around(&x, point) + 1000 * around(doubled, point);
        }
    }
    let x = iota([2, 2]);
    let skewed = x.view().through(Skewed { by: 1 });
    assert_eq!(
        [skewed.read_masked([-1, 0], 9), skewed.read_checked([1, 0]), skewed.read_checked([1, 2])],
        [9, 4, 0]
    );
    everywhere(|device| {
        let (x, mut out) = (x.to(device)?, poisoned([2, 2], device)?);
        stencil(x.view().through(Skewed { by: 1 }), &mut out)?;
        assert_eq!(out.to_vec()?, [149_129, 102_101, 69_039, 8004]);
        Ok(())
    });
}
