//! The simulator notices each barrier that is taken away or that some units skip.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::harness::{Argument, Subject, sizes};
use super::nesting::{OUT, X, over_rows};
use super::tiles::HALVES;
use super::watched::watched;
use super::writer::{at, upto};
use crate::element::ElementType::{Bool, U32};
use crate::element::Scalar;
use crate::gpu::simulator::hopper;
use crate::gpu_compiler::capabilities::Capabilities;
use crate::gpu_compiler::shader::{Block, Input, Instruction, Register, Value, word};
use crate::program::Primitive;

/// Passes the instruction that comes after `skip` others that pass `is_target` through `spoil`.
fn spoil_one(
    block: &mut Block,
    skip: &mut usize,
    is_target: fn(&Instruction) -> bool,
    spoil: fn(Instruction) -> Block,
) -> bool {
    for position in 0..block.len() {
        if is_target(&block[position]) && std::mem::replace(skip, skip.wrapping_sub(1)) == 0 {
            let spoiled = spoil(block.remove(position));
            block.splice(position..position, spoiled);
            return true;
        }
        let inner = match &mut block[position] {
            Instruction::Apart { body, .. } | Instruction::Loop { body, .. } => vec![body],
            Instruction::If { then, otherwise, .. } => vec![then, otherwise],
            _ => Vec::new(),
        };
        if inner.into_iter().any(|inner| spoil_one(inner, skip, is_target, spoil)) {
            return true;
        }
    }
    false
}

fn is_barrier(instruction: &Instruction) -> bool {
    matches!(instruction, Instruction::Barrier { .. })
}

fn skipped_by_first_unit(instruction: Instruction) -> Block {
    let [unit, is_other] = [(9000, U32), (9001, Bool)].map(|(id, ty)| Register { id, ty });
    vec![
        Instruction::Input { to: unit, from: Input::Unit },
        Instruction::Compute {
            to: is_other,
            op: Primitive::Lt,
            inputs: vec![word(0), Value::Register(unit)],
        },
        Instruction::If {
            condition: Value::Register(is_other),
            then: vec![instruction],
            otherwise: Vec::new(),
        },
    ]
}

struct Case(Subject, Vec<Scalar>, Vec<Argument>);

impl Case {
    /// Spoils each target in turn, and gives what the simulator says each time.
    fn verdicts(
        &self,
        device: &Capabilities,
        is_target: fn(&Instruction) -> bool,
        spoil: fn(Instruction) -> Block,
    ) -> Vec<String> {
        let verdict = |skip: usize| {
            let was_found = Arc::new(AtomicBool::new(false));
            let found = was_found.clone();
            let gpu = watched(device.clone(), move |shader| {
                found.fetch_or(
                    spoil_one(&mut shader.body, &mut { skip }, is_target, spoil),
                    Ordering::Relaxed,
                );
            });
            let outcome = self.0.run(gpu, &self.1, &self.2);
            if !was_found.load(Ordering::Relaxed) {
                outcome.expect("the shader as it was lowered is sound");
                return None;
            }
            Some(outcome.map_or_else(|error| error.to_string(), |_| "unnoticed".into()))
        };
        (0..).map_while(verdict).collect()
    }
}

/// One cube takes both rows, so the second meets what the first left behind.
fn devices() -> [Capabilities; 2] {
    [32, 64].map(|plane| Capabilities {
        plane_size: Some(plane),
        max_cubes: 1,
        copies_tiles: plane == 32,
        dots_bytes: plane == 32,
        ..hopper()
    })
}

fn on_rows(subject: Subject) -> Case {
    Case(
        subject,
        sizes(&[2, 300]),
        vec![Argument::mixed(U32, &[2, 300]), Argument::zeros(U32, &[2, 300])],
    )
}

fn mirror() -> Case {
    on_rows(over_rows(|w, rows, cols| {
        w.par([upto(rows)], |[i]| {
            let row = w.array(U32, cols);
            w.par([upto(cols)], |[j]| w.set(row, j, w.load(X, &[i, j])));
            w.par([upto(cols)], |[j]| {
                w.store(OUT, &[i, j], w.get(row, w.sub(w.sub(cols, at(1)), j)))
            });
        });
        Vec::new()
    }))
}

fn row_sums() -> Case {
    on_rows(over_rows(|w, rows, cols| {
        w.par([upto(rows)], |[i]| {
            w.store(OUT, &[i, at(0)], w.sum(U32, upto(cols), |j| w.load(X, &[i, j])))
        });
        Vec::new()
    }))
}

#[track_caller]
fn assert_all_say(verdicts: &[String], words: &str) {
    assert!(!verdicts.is_empty() && verdicts.iter().all(|it| it.contains(words)), "{verdicts:#?}");
}

#[test]
fn a_missing_barrier_is_a_race() {
    for device in devices() {
        for case in [mirror(), row_sums()] {
            assert_all_say(
                &case.verdicts(&device, is_barrier, |_| Vec::new()),
                "no barrier between",
            );
        }
    }
}

#[test]
fn a_pipelined_product_needs_its_barriers() {
    let case =
        Case(HALVES.subject(), sizes(&[32, 32, 80]), HALVES.arguments([32, 32, 80]).to_vec());
    for device in devices() {
        // Those between one block and the next have no second block to guard here.
        let verdicts = case.verdicts(&device, is_barrier, |_| Vec::new());
        let races = verdicts.iter().filter(|it| it.contains("no barrier between")).count();
        assert!(races >= 3, "{verdicts:#?}");
    }
    let is_wait = |it: &Instruction| matches!(it, Instruction::AwaitCopy { .. });
    assert_all_say(&case.verdicts(&devices()[0], is_wait, |_| Vec::new()), "in flight");
}

#[test]
fn all_units_must_reach_a_barrier_or_a_shuffle() {
    let is_shuffle = |it: &Instruction| matches!(it, Instruction::Shuffle { .. });
    for device in devices() {
        assert_all_say(
            &row_sums().verdicts(&device, is_barrier, skipped_by_first_unit),
            "255 of 256 units",
        );
        assert_all_say(
            &row_sums().verdicts(&device, is_shuffle, skipped_by_first_unit),
            "reach a plane operation",
        );
    }
}
