//! Whatever the analyses accept in a random loop holds when it runs. `FUZZ_LOOPS` sets how many
//! loops there are, and `FUZZ_FIRST` the first seed.

use std::collections::{BTreeMap, HashSet};

use fastrand::Rng;
use tensor_fuzz::{Generator, setting};

use super::interpreter::{self, Stop};
use super::{gather, parsed};
use crate::ir::{Action, Expr, Function, Safety, Var};

const PARAMETERS: &str =
    "a: usize, b: usize, k: usize, s: isize, #[shape(n)] index: Slice<usize, 1>,
    #[shape(n)] mut out: SliceMut<usize, 1>, #[shape(h, w)] mut grid: SliceMut<usize, 2>";
const RUNS_PER_LOOP: usize = 40;

/// Mostly small, so that accesses meet, and sometimes where arithmetic overflows.
fn number(random: &mut Rng, most_bits: u32) -> i128 {
    if random.u8(..12) > 0 {
        return random.i128(0..6);
    }
    let power = 1 << [8, 32, most_bits - 1, most_bits][random.usize(..4)];
    power - random.i128(0..3).max((power >> most_bits).min(1))
}

fn run(
    function: &Function,
    analysed: &HashSet<Var>,
    random: &mut Rng,
) -> (Result<(), Stop>, String) {
    let [a, b, k, s] = [64; 4].map(|bits| number(random, bits));
    let inputs = [a, b, k, ((s - 2) as i64).into()];
    let [n, h, w] =
        [random.i128(0..4) * 6, 0, 0].map(|more| (number(random, 56) + more).min(1 << 56));
    let outcome = interpreter::run(function, analysed, &inputs, &[vec![n], vec![n], vec![h, w]]);
    (outcome, format!("[a, b, k, s] = {inputs:?}, [n, h, w] = {:?}", [n, h, w]))
}

/// The operations that are not marked as `Proved`.
fn unmarked(function: &Function) -> HashSet<Var> {
    let found = gather(function, |statement| match statement.action {
        Action::Let { var, value: Expr::Op { safety: Safety::Unknown, .. } } => Some(var),
        _ => None,
    });
    found.into_iter().collect()
}

#[test]
fn an_accepted_loop_has_no_race_and_no_false_proof() {
    let mut generator = Generator::new(include_str!("loops.grammar"));
    let (first, count) = (setting("FUZZ_FIRST", 0), setting("FUZZ_LOOPS", 600));
    let (mut tally, mut findings) = (BTreeMap::<&str, u64>::new(), Vec::new());
    for seed in first..first + count {
        let body = generator.write("body", 3 + seed as usize % 12, seed);
        let mut function = parsed(&format!("fn kernel({PARAMETERS}) {{ {body} }}"));
        let (analysed, random) = (unmarked(&function), &mut Rng::with_seed(seed));
        let is_accepted = crate::analyse::analyse(&mut function).is_ok();
        let runs: Vec<_> = (0..RUNS_PER_LOOP).map(|_| run(&function, &analysed, random)).collect();
        let ended = |stop: Stop| runs.iter().any(|(outcome, _)| *outcome == Err(stop.clone()));
        let verdict = match is_accepted {
            true if ended(Stop::Refusal) => "accepted, and stopped by a check for some values",
            true => "accepted",
            false if ended(Stop::Race) => "refused, and seen to race",
            false => "refused",
        };
        *tally.entry(verdict).or_default() += 1;
        let is_wrong = |(outcome, _): &&_| matches!(outcome, Err(Stop::Race | Stop::FalseClaim(_)));
        if let Some((outcome, values)) = runs.iter().find(is_wrong).filter(|_| is_accepted) {
            findings.push(format!("seed {seed}: {outcome:?} with {values} in\n{body}"));
        }
    }
    println!("{tally:#?}");
    assert!(findings.is_empty(), "\n{}", findings.join("\n\n"));
    // Otherwise the grammar or the detector has lost its bite.
    let is_common = |times: &u64| *times >= count / 50;
    assert!(count < 100 || tally.values().filter(|it| is_common(it)).count() == 4, "{tally:?}");
}
