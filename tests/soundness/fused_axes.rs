//! A loop of generic rank may have the axes of its views fused only if nothing else can tell.

use tensor_core::prelude::*;

use crate::support::everywhere;

#[kernel]
fn bump<const R: usize>(turns: u32, #[shape(..dims)] mut out: SliceMut<u32, R>) {
    for p in par(dims) {
        for _ in 0..turns {
            out.atomic_add(p, 1);
        }
    }
}

#[test]
fn a_threads_private_sums_stay_inside_a_transposed_view() {
    everywhere(|device| {
        let mut whole = Tensor::<u32, 2>::zeros([80, 64], device)?;
        bump(4000, whole.view_mut().narrow(0, 0..8)?.transpose(0, 1)?)?;
        let all = whole.to_vec()?;
        let (inside, outside) = all.split_at(8 * 64);
        assert_eq!(outside.iter().filter(|v| **v != 0).count(), 0);
        assert_eq!(inside, [4000; 512]);
        Ok(())
    });
}

#[kernel]
fn capped_sum<const R: usize>(cap: [usize; R], #[shape(..dims)] x: Slice<u32, R>) -> u32 {
    par(dims).map(|p| x[p]).reduce(0, |a, b| (a + b).min(x[cap]))
}

#[test]
fn a_combiner_reads_inside_a_transposed_view() {
    everywhere(|device| {
        let whole = Tensor::from_fn([80, 64], |p| match p {
            [0, 63] => 100,
            [0..8, _] => 1,
            _ => 7,
        })?;
        let whole = whole.to(device)?;
        assert_eq!(capped_sum([63, 0], whole.view().narrow(0, 0..8)?.transpose(0, 1)?)?, 100);
        Ok(())
    });
}

#[kernel]
fn far_corner<const R: usize>(#[shape(..dims)] x: Slice<u32, R>) -> [usize; R] {
    let points = par(dims).map(|p| {
        assert!(x[p] == 0);
        p
    });
    points.reduce([0; R], |a, b| {
        let mut far = a;
        for axis in 0..R {
            far[axis] = a[axis].max(b[axis]);
        }
        far
    })
}

#[test]
fn a_point_that_is_the_element_is_a_real_one() {
    everywhere(|device| {
        assert_eq!(far_corner(&Tensor::<u32, 2>::zeros([3, 5], device)?)?, [2, 4]);
        Ok(())
    });
}
