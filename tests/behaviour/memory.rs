//! The ways to reach memory other than plain indexing: atomics, runs, masks and views of views.

use tensor_core::prelude::*;

use crate::support::{AWKWARD, assert_each, everywhere, integers, iota, poisoned, vector};

#[test]
fn atomics_lose_no_update() {
    #[kernel]
    fn tally<T: Number>(
        #[shape(n)] keys: Slice<u32, 1>,
        mut sums: SliceMut<T, 1>,
        mut extremes: SliceMut<T, 2>,
    ) {
        for i in par(n) {
            let (bin, value) = (keys[[i]] as usize % 5, (keys[[i]] as i32 - 20).cast::<T>());
            sums.atomic_add([bin], value);
            if bin != 4 {
                extremes.atomic_min([0, bin], value);
                extremes.atomic_max([1, bin], value);
            }
        }
    }

    fn check<T: Number>(n: usize) {
        let keys = integers(n, 60, 1);
        let values = |bin| {
            keys.iter().filter(move |key| **key as usize % 5 == bin).map(|key| *key as i32 - 20)
        };
        everywhere(|device| {
            let (mut sums, mut extremes) =
                (Tensor::<T, 1>::zeros([5], device)?, Tensor::zeros([2, 5], device)?);
            tally(&vector(keys.clone(), device)?, &mut sums, &mut extremes)?;
            assert_each(&sums, |[bin]| values(bin).sum::<i32>().cast());
            assert_each(&extremes, |[row, bin]| {
                let pick = if row == 0 { T::min } else { T::max };
                values(bin).filter(|_| bin != 4).map(i32::cast).fold(T::ZERO, pick)
            });
            Ok(())
        });
    }

    check::<u32>(100_000);
    check::<i32>(131);
    check::<f32>(1000);
}

#[test]
fn fetch_add_hands_out_each_ticket_once() {
    #[kernel]
    fn tickets(#[shape(n)] mut out: SliceMut<u32, 1>, mut next: SliceMut<u32, 0>) {
        for i in par(n) {
            out[[i]] = if i % 3 == 0 { u32::MAX } else { next.fetch_add([], 2) };
        }
    }

    everywhere(|device| {
        let (mut out, mut next) = (poisoned([999], device)?, Tensor::zeros([], device)?);
        tickets(&mut out, &mut next)?;
        let mut given = out.to_vec()?;
        given.sort_unstable();
        assert!(given.into_iter().eq((0..666).map(|k| 2 * k).chain([u32::MAX; 333])));
        assert_eq!(next.to_vec()?, [1332]);
        Ok(())
    });
}

#[test]
fn an_atomic_around_an_inner_loop_happens_once() {
    #[kernel]
    fn row_histograms(
        #[shape(h, w)] x: Slice<u32, 2>,
        #[shape(h, 4)] mut bins: SliceMut<u32, 2>,
        mut rows_seen: SliceMut<u32, 1>,
    ) {
        for i in par(h) {
            rows_seen.atomic_add([0], 1);
            for bin in par(4) {
                bins[[i, bin]] = 0;
            }
            for j in par(w) {
                bins.atomic_add([i, x[[i, j]] as usize % 4], 1);
            }
        }
    }

    everywhere(|device| {
        let (mut bins, mut seen) = (poisoned([7, 4], device)?, Tensor::zeros([1], device)?);
        row_histograms(&iota([7, 301], device)?, &mut bins, &mut seen)?;
        assert_each(&bins, |[i, bin]| 75 + u32::from(i % 4 == bin));
        assert_eq!(seen.to_vec()?, [7]);
        Ok(())
    });
}

#[test]
fn one_of_the_values_that_are_scattered_wins() {
    #[kernel]
    fn representatives(#[shape(n)] keys: Slice<u32, 1>, mut out: SliceMut<i32, 1>) {
        for i in par(n) {
            out.scatter([keys[[i]] as usize], i as i32);
        }
    }

    let keys = integers(131, 100, 2);
    everywhere(|device| {
        let mut out = vector([-1; 100], device)?;
        representatives(&vector(keys.clone(), device)?, &mut out)?;
        for (key, winner) in (0..).zip(out.to_vec()?) {
            let found = usize::try_from(winner).ok().map(|at| keys[at]);
            assert_eq!(found, keys.contains(&key).then_some(key));
        }
        Ok(())
    });
}

#[test]
fn a_question_mark_unwraps_a_view() {
    #[kernel]
    fn last(x: Slice<i32, 1>) -> i32 {
        assert!(x.narrow(0, 0..1)?[[0]] == 0);
        x.flip(0)?[[0]]
    }

    everywhere(|device| {
        assert_eq!(last(&iota([5], device)?)?, 4);
        Ok(())
    });
}

#[test]
fn runs_are_loaded_and_stored_at_any_stride() {
    #[kernel]
    fn reverse_runs<const W: usize>(
        #[shape(h, w)] x: Slice<i32, 2>,
        #[shape(h, w)] mut out: SliceMut<i32, 2>,
    ) {
        for [i, j] in par([h, w / W * W]).step_by([1, W]) {
            let (run, mut reversed) = (x.load::<W>([i, j]), [0; W]);
            for k in 0..W {
                reversed[k] = run[W - 1 - k];
            }
            out.store::<W>([i, j], reversed);
        }
    }

    everywhere(|device| {
        for w in AWKWARD {
            let (mut by_four, mut by_three) =
                (Tensor::zeros([3, w], device)?, Tensor::zeros([3, w], device)?);
            reverse_runs::<4>(&iota([3, w], device)?, &mut by_four)?;
            reverse_runs::<3>(iota([w, 3], device)?.view().transpose(0, 1)?, &mut by_three)?;
            let from =
                |j: usize, run: usize| (j < w / run * run).then(|| j + run - 1 - j % run * 2);
            assert_each(&by_four, |[i, j]| from(j, 4).map_or(0, |j| (i * w + j) as i32));
            assert_each(&by_three, |[i, j]| from(j, 3).map_or(0, |j| (j * 3 + i) as i32));
        }
        Ok(())
    });
}

/// Makes a test of a body that reads `x`, of shape `[4, 6]`, and writes `out`, of shape `[6, 20]`.
/// A kernel must do what the same calls do on the host.
macro_rules! as_on_the_host {
    ($(fn $name:ident($x:ident, $out:ident) $body:block)*) => {$(
        #[test]
        fn $name() {
            fn plain($x: Slice<i32, 2>, mut $out: SliceMut<i32, 2>) $body

            #[kernel]
            fn compiled($x: Slice<i32, 2>, mut $out: SliceMut<i32, 2>) $body

            everywhere(|device| {
                let mut expected = poisoned([6, 20], &Device::cpu())?;
                let mut out = expected.to(device)?;
                plain(iota([4, 6], &Device::cpu())?.view(), expected.view_mut());
                compiled(&iota([4, 6], device)?, &mut out)?;
                assert_each(&out, |p| expected[p]);
                Ok(())
            });
        }
    )*};
}

as_on_the_host! {
    fn masked_reads_take_each_kind_of_coordinate(x, out) {
        for [i, j] in par(out.shape()) {
            let (row, column) = (i as isize - 1, j as isize - 3);
            out[[i, j]] = x.read_masked([row, column], -1)
                + 100 * x.read_masked([row as i32, 5 - j as i32], 0)
                + 10_000 * x.read_checked([i, j / 2])
                + 1_000_000 * x.read_wrapped([row % 4, column % 6])
                + x.is_in_bounds([column, row]) as i32 * 100_000_000;
        }
    }

    fn checked_writes_skip_what_is_outside(x, out) {
        for [i, j] in par([8, 30]) {
            out.write_checked([i as isize - 1, j as isize - 4], x.read([i % 4, j % 6]));
        }
    }

    fn views_of_views_are_read(x, out) {
        let turned = x.transpose(0, 1).unwrap().flip(0).unwrap().narrow(1, 1..3).unwrap();
        let cube = x.reshape([2, 3, 4]).unwrap().permute([2, 0, 1]).unwrap();
        let stretched = x.at(2).broadcast_to([20, 6]).unwrap();
        for [i, j] in par([turned.dim(0), stretched.shape()[0]]) {
            let patch = x.window([i, 4], [2, 3]);
            out[[i, j]] = turned[[i, j % turned.dim(1)]]
                + 100 * cube.at(j % 4)[[i % 2, j % 3]]
                + 10_000 * stretched[[j, i]]
                + 1_000_000 * (patch.len() as i32 + patch.read_masked([0, j], 0));
        }
    }

    fn views_of_views_are_written(x, out) {
        for i in par(x.dim(0)) {
            let mut row = out.at_mut(i + 1).flip(0).unwrap().narrow(0, 2..19).unwrap();
            for j in par(row.len()) {
                row[[j]] = x[[i, j % 6]];
            }
        }
        let mut columns = out.reborrow().transpose(0, 1).unwrap();
        for j in par(20) {
            columns.at_mut(j)[[0]] = j as i32;
        }
        let mut corner = out.window_mut([4, 15], [9, 9]);
        for p in par(corner.shape()) {
            corner[p] = -1;
        }
    }

    fn axes_are_dropped_added_and_split(x, out) {
        let middle = x.narrow(0, 1..4).unwrap().narrow(1, 0..5).unwrap();
        let column: Slice<i32, 1> = x.index_axis(1, 2).unwrap();
        let tall: Slice<i32, 2> = column.insert_axis(1).unwrap();
        let flat: Slice<i32, 1> = tall.remove_axis(1).unwrap();
        let (mut left, mut right) = out.reborrow().split_at(1, 5).unwrap();
        for [i, j] in par(middle.shape()) {
            left[[i, j]] = middle[[i, j]];
        }
        for [i, j] in par([flat.len(), right.dim(1)]) {
            right[[i, j]] = tall[[i, 0]] + flat[[i]] * j as i32;
        }
    }

    fn unchecked_access_is_access(x, out) {
        for [i, j] in par([4, 20]) {
            // SAFETY: both views have at least four rows, and the columns are inside.
            unsafe { out.write_unchecked([i, j], x.read_unchecked([i, j % 6])) };
        }
    }
}
