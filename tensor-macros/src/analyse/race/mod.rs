//! Proves that no iteration of a parallel loop writes what another one reads or writes.
//!
//! It assumes that distinct memories do not overlap where one is written, which `lending` upholds
//! for helpers. A `collect` needs no proof: each has its own memory, and stores each element once.
//! A loop that it accepts has no race if the check that it puts before that loop passes.

mod access;
mod collision;
mod condition;
mod congruence;
mod elimination;
pub mod lending;
mod long_loops;
mod message;
mod pins;
mod xor;

use std::mem;

use proc_macro2::Span;

use super::polynomial::{Level, Poly};
use super::prover::{Basis, STEPS_PER_PASS};
use super::recompute::Holders;
use super::walk::{Counter, Walker};
use crate::ir::{Block, Point, Problem};
use access::{Access, Injection};
use collision::Collision;
use condition::{Condition, Purpose};

/// An offset that is ruled out only for loops shorter than this counts as a constant one.
const LONG_LOOP: i128 = 1 << 20;

pub struct Races {
    pub errors: Vec<syn::Error>,
    /// Those inside the outermost open loop.
    accesses: Vec<Access>,
    /// Those of the access that comes next.
    injections: Vec<Injection>,
    /// Those of each access that has these coordinates.
    lasting: Vec<(Point, Injection)>,
    open: Vec<OpenLoop>,
    /// Kept apart from the budget for bounds, so that those cannot get a loop refused.
    steps_left: usize,
}

struct OpenLoop {
    level: Level,
    first_access: usize,
    /// The facts from outside the loop end here.
    mark: usize,
}

impl Races {
    pub fn new() -> Self {
        Self {
            errors: vec![],
            accesses: vec![],
            injections: vec![],
            lasting: vec![],
            open: vec![],
            steps_left: STEPS_PER_PASS,
        }
    }
}

/// The loop that is being proved.
struct Subject<'a> {
    level: Level,
    mark: usize,
    counters: &'a [Counter],
    holders: Option<Holders>,
    /// What must hold as it starts, each with the message for when it does not.
    checks: Vec<(Condition, String)>,
}

impl Walker<'_> {
    pub fn open_parallel_loop(&mut self) {
        if let Some(races) = &mut self.races {
            let (level, mark) = (self.level + 1, self.prover.mark());
            races.open.push(OpenLoop { level, first_access: races.accesses.len(), mark });
        }
    }

    /// Reports the loop's races, and gives the statements that check it as it starts.
    pub fn close_parallel_loop(&mut self, counters: &[Counter], proved: bool, span: Span) -> Block {
        let Some(mut races) = self.races.take() else { return Block::new() };
        let Some(OpenLoop { level, first_access, mark }) = races.open.pop() else {
            unreachable!("each loop is opened before it is closed");
        };
        let mut subject = Subject { level, mark, counters, holders: None, checks: Vec::new() };
        let accesses = &mut races.accesses[first_access..];
        mem::swap(&mut self.prover.steps_left, &mut races.steps_left);
        for position in 0..accesses.len() {
            let write = &accesses[position];
            if write.how.is_none() || write.is_reported || write.declared_at >= level {
                continue;
            }
            let error = if write.is_variable() {
                Some(message::outer_variable(write))
            } else if proved {
                self.prove_write(&mut subject, accesses, position)
            } else {
                None
            };
            if let Some(error) = error {
                races.errors.push(error);
                // What else goes wrong with this memory is likely to be the same mistake.
                let root = accesses[position].root;
                accesses.iter_mut().for_each(|it| it.is_reported |= it.root == root);
            }
        }
        mem::swap(&mut self.prover.steps_left, &mut races.steps_left);
        if races.open.is_empty() {
            races.accesses.clear();
        }
        self.races = Some(races);
        let Some(holders) = subject.holders else { return Block::new() };
        let mut code = self.recomputer(holders, span);
        for (condition, message) in subject.checks {
            let holds = condition.compute(&mut code);
            code.b.require(holds, Problem::Race, message);
        }
        code.finish()
    }

    /// Sets one write against itself, the writes after it, and every read.
    fn prove_write(
        &mut self,
        subject: &mut Subject<'_>,
        accesses: &[Access],
        position: usize,
    ) -> Option<syn::Error> {
        let write = &accesses[position];
        let earlier_reads = accesses[..position].iter().filter(|it| it.how.is_none());
        for other in accesses[position..].iter().chain(earlier_reads) {
            if other.root != write.root || write.commutes_with(other) {
                continue;
            }
            if self.prover.steps_left == 0 {
                return Some(message::too_involved(write));
            }
            self.prover.steps_left -= 1;
            // An atomic update may be put off until its own loop ends, so not even the same
            // iteration may use its element in another way.
            let mixes = [write, other].iter().any(|it| it.is_atomic_in(subject.level));
            let Some(equations) = write.equations(other, subject.level) else { continue };
            let collision = Collision {
                prover: &mut self.prover,
                level: subject.level,
                counters: (!mixes).then_some(subject.counters),
            };
            let facts = [write, other].map(|it| &it.facts[subject.mark..]);
            let condition = collision.rule_out(equations, facts);
            if condition == Condition::ALWAYS {
                continue;
            }
            let Some(condition) = self.entry_check(subject, condition, [write, other]) else {
                return Some(message::race(write, other, mixes));
            };
            if subject.checks.iter().all(|(known, _)| *known != condition) {
                subject.checks.push((condition, message::failed_check(write, other)));
            }
        }
        None
    }

    /// What to test as the loop starts, unless only a trivial loop could pass the test.
    fn entry_check(
        &mut self,
        subject: &mut Subject<'_>,
        condition: Condition,
        pair: [&Access; 2],
    ) -> Option<Condition> {
        let (level, mark) = (subject.level, subject.mark);
        let holders = &*subject.holders.get_or_insert_with(|| self.holders());
        let premises: Vec<&Poly> = (pair.iter().flat_map(|it| &it.facts[mark..]))
            .filter(|fact| !fact.is_disequality && fact.value.level() < level)
            .filter(|fact| fact.basis != Basis::Check)
            .map(|fact| &*fact.value)
            .collect();
        let counts = |counters: &[Counter]| -> Vec<Poly> {
            let own = counters.iter().filter(|it| it.atom.level() >= level);
            own.filter_map(Counter::count).filter(|count| count.level() < level).collect()
        };
        let own_counts = counts(subject.counters);

        let prover = &mut self.prover;
        premises.iter().for_each(|premise| prover.assume((*premise).clone(), Basis::Guard));
        let mut condition = condition;
        let inner_counts = pair.iter().flat_map(|it| counts(&it.counters)).collect();
        for (counts, levels, least, purposes) in [
            (&inner_counts, level + 1..Level::MAX, 2, &[Purpose::Stride, Purpose::Distance][..]),
            (&own_counts, level..level + 1, LONG_LOOP, &[Purpose::Distance]),
        ] {
            for access in pair {
                long_loops::assume(prover, access, (level, mark), &levels, least);
            }
            for count in counts {
                if !prover.refutes(&(count.clone() - least)) {
                    prover.assume(count.clone() - least, Basis::Guard);
                }
            }
            condition = condition.retain(&mut |value, purpose| {
                let is_hopeless = purposes.contains(&purpose) && prover.refutes(value);
                !is_hopeless && holders.can_compute(&prover.atoms, value)
            });
        }
        prover.forget(mark);
        if !condition.can_hold_in_earnest() {
            return None;
        }
        // Accesses that do not happen cannot race.
        let absences =
            premises.into_iter().map(|it| -it - 1).chain(own_counts.iter().map(|it| -it));
        let absences = absences.filter(|it| holders.can_compute(&prover.atoms, it));
        let absences = absences.map(|it| Condition::non_negative(it, Purpose::Trivial));
        Some(Condition::any([condition].into_iter().chain(absences)))
    }
}
