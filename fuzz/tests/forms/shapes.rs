//! Chooses a kernel's inputs: many small ones, and a large one that may cross a threshold.

use fastrand::Rng;

use crate::Case;
use crate::arguments::Input;

const SMALL_INPUTS: u64 = 36;
/// Inputs share their strides in runs of this many, since a GPU compiles a shader for each kind.
pub const ALIKE: usize = 4;
/// In rules of the grammar that a call runs.
const SMALL_WORK: usize = 2_000;
const LARGE_WORK: usize = 400_000;

/// Round the widths of vectors, of their groups and of planes.
const EXTENTS: [usize; 26] =
    [0, 1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 9, 15, 16, 17, 18, 31, 32, 33, 37, 63, 64, 65, 70, 128, 131];
/// For any kernel: several threads or workgroups, long rows and long columns.
const LARGE: [[usize; 2]; 10] = [
    [97, 301],
    [130, 130],
    [2, 9000],
    [1, 16_387],
    [3, 513],
    [1025, 17],
    [300, 3],
    [2, 300],
    [40, 70],
    [9, 37],
];

fn work(case: &Case, [h, w]: [usize; 2]) -> usize {
    let each = case.nests.iter().map(|&([down, along], rules)| {
        h.max(1)
            .saturating_pow(down)
            .saturating_mul(w.max(1).saturating_pow(along))
            .saturating_mul(rules)
    });
    // The arguments must be made, too.
    each.fold(h * w / 8, usize::saturating_add)
}

/// The large one comes first.
pub fn inputs(case: &Case) -> Vec<Input> {
    let mut random = Rng::with_seed(!case.seed);
    let (mut large, turn) = (LARGE, case.round % case.thresholds.len().max(1));
    random.shuffle(&mut large);
    let mut candidates = case.thresholds[turn..].iter().chain(case.thresholds).chain(&large);
    let shape = candidates.find(|shape| work(case, **shape) <= LARGE_WORK).map_or([2, 5], |it| *it);
    // Some optimisations apply only to contiguous views.
    let is_contiguous = case.round == 0 || random.bool();
    let mut inputs =
        vec![Input::new(shape, random.u64(..), (!is_contiguous).then(|| random.u64(..)))];

    let first_strides = random.u64(..u64::MAX / 2);
    for position in 0..SMALL_INPUTS {
        let mut shape = [(); 2].map(|()| EXTENTS[random.usize(..EXTENTS.len())]);
        while work(case, shape) > SMALL_WORK && shape[0].max(shape[1]) > 2 {
            // Mostly the shorter axis, so that the other still fills several vectors.
            let shorter = usize::from(shape[1] < shape[0]);
            shape[if shape[shorter] > 2 { shorter } else { 1 - shorter }] /= 2;
        }
        inputs.push(Input::new(
            shape,
            random.u64(..),
            Some(first_strides + position / ALIKE as u64),
        ));
    }
    inputs
}
