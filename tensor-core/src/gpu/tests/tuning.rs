//! Each fast path is taken where it should be, and gives the right answer there.

use super::harness::{Argument, Subject, gpus, number, sizes};
use super::nesting::{OUT, X, affine, over_rows};
use super::tiles::{HALVES, Matmul};
use super::writer::{Writer, at, constant, upto};
use crate::ErrorKind;
use crate::element::ElementType::{F32, I32, U32, Usize};
use crate::element::Scalar;
use crate::gpu_compiler::shader::{Instruction, Memory, Shader, Source, contains};
use crate::program::Atomic;

fn pair(shape: [usize; 2]) -> [Argument; 2] {
    [Argument::mixed(U32, &shape), Argument::mixed(U32, &shape)]
}

fn moves_vectors(shader: &Shader) -> bool {
    shader.buffers.iter().filter(|it| matches!(it.source, Source::View(_))).all(|it| it.lanes == 4)
}

/// Two reductions, a write for the row, a scan, and a loop that changes what the scan wrote.
fn normalise() -> Subject {
    over_rows(|w, rows, cols| {
        let peaks = w.view(U32, &[rows], true);
        w.par([upto(rows)], |[i]| {
            let peak =
                w.reduce([upto(cols)], (w.greatest(U32), false), |[j]| vec![w.load(X, &[i, j])])[0];
            w.store(peaks, &[i], peak);
            let element = |j| affine(w, w.sub(peak, w.load(X, &[i, j])));
            let whole = w.reduce([upto(cols)], (w.composing(), true), |[j]| element(j));
            w.scan(upto(cols), w.composing(), element, |j, totals| {
                w.store(OUT, &[i, j], totals[1])
            });
            w.par([upto(cols)], |[j]| w.store(OUT, &[i, j], w.xor(w.load(OUT, &[i, j]), whole[1])));
        });
        Vec::new()
    })
}

#[test]
fn aligned_rows_move_as_vectors_and_few_long_ones_are_divided() {
    let subject = normalise();
    let shaders = |shape: [usize; 2]| {
        subject.shaders(
            &sizes(&shape),
            &[&pair(shape)[..], &[Argument::zeros(U32, &shape[..1])]].concat(),
        )
    };
    let lanes = |shader: &Shader| shader.buffers.iter().map(|it| it.lanes).collect::<Vec<_>>();
    assert_eq!(lanes(&shaders([5, 100])[0]), [4, 1, 4]);
    assert_eq!(lanes(&shaders([2, 2052])[0]), [4, 1, 4]);
    assert_eq!(lanes(&shaders([2, 2051])[0]), [1, 1, 1]);
    assert!(shaders([2, 16_500]).len() > 4);
}

#[test]
fn long_columns_are_divided_among_units() {
    let subject = over_rows(|w, rows, cols| {
        w.par([upto(cols)], |[j]| {
            w.store(OUT, &[at(0), j], w.sum(U32, upto(rows), |i| w.load(X, &[i, j])))
        });
        Vec::new()
    });
    let shaders = subject.shaders(&sizes(&[300, 70]), &pair([300, 70]));
    assert_eq!(shaders.iter().map(|it| it.teams).collect::<Vec<_>>(), [256, 256]);
}

#[test]
fn a_whole_matrix_is_summed_as_vectors() {
    let subject = over_rows(|w, rows, cols| {
        w.reduce([upto(rows), upto(cols)], (w.adding(U32), false), |p| vec![w.load(X, &p)])
    });
    assert!(moves_vectors(&subject.shaders(&sizes(&[90, 100]), &pair([90, 100]))[0]));
}

#[test]
fn only_the_end_of_a_long_odd_vector_moves_singly() {
    let subject = Subject::new(Writer::program(|w| {
        let len = w.parameter(Usize);
        let x = w.view(U32, &[len], true);
        w.par([upto(len)], |[i]| w.store(x, &[i], w.add(w.load(x, &[i]), w.cast(i, U32))));
        Vec::new()
    }));
    let shaders = subject.shaders(&sizes(&[16_397]), &[Argument::mixed(U32, &[16_397])]);
    assert_eq!(shaders.iter().map(moves_vectors).collect::<Vec<_>>(), [true, false]);
}

#[test]
fn a_transpose_goes_through_shared_memory() {
    let subject = over_rows(|w, rows, cols| {
        w.par([[at(3), rows, at(1)], upto(cols)], |p| {
            w.store(OUT, &p, w.add(w.load(X, &p), w.load(OUT, &p)))
        });
        Vec::new()
    });
    let arguments =
        [Argument::mixed(U32, &[131, 140]).transposed(), Argument::mixed(U32, &[140, 131])];
    let shaders = subject.shaders(&sizes(&[140, 131]), &arguments);
    assert_eq!((shaders[0].shared.len(), shaders[0].checks.len()), (1, 0));
}

#[test]
fn histograms_are_gathered_in_shared_memory() {
    const LEN: usize = 17_000;
    for (ty, op) in [(U32, Atomic::Add), (F32, Atomic::Add), (I32, Atomic::Min)] {
        let subject = Subject::new(Writer::program(|w| {
            let (x, bins) = (w.view(U32, &[at(LEN)], false), w.view(ty, &[at(2), at(200)], true));
            w.par([upto(at(LEN))], |[i]| {
                let value = w.load(x, &[i]);
                let weight = w.cast(w.cast(w.sub(value, constant(50u32)), I32), ty);
                w.atomic(op, bins, &[w.rem(i, at(2)), w.cast(value, Usize)], weight);
            });
            Vec::new()
        }));
        let x = Argument::new(U32, &[LEN], |position| number(U32, (position * 7 % 199) as i128));
        let mut arguments = [x, Argument::mixed(ty, &[200, 2]).transposed()];
        let is_private =
            |it: &Instruction| matches!(it, Instruction::Atomic { to: Memory::Shared(_), .. });
        assert!(contains(&subject.shaders(&[], &arguments)[0].body, &is_private));
        if ty == U32 {
            arguments[0].data[9001] = Scalar::new(200u32);
            subject.fails(ErrorKind::OutOfBounds, &[], &arguments);
        }
    }
}

#[test]
fn only_halves_and_those_who_ask_get_tensor_cores() {
    let shader = |matmul: Matmul, shape: [usize; 3]| {
        matmul.subject().shaders(&sizes(&shape), &matmul.arguments(shape)).remove(0)
    };
    let (aligned, ragged) = (shader(HALVES, [32, 8, 40]), shader(HALVES, [32, 7, 40]));
    assert!(!aligned.fragments.is_empty() && !ragged.fragments.is_empty());
    assert_eq!((aligned.tile_copies.len(), ragged.tile_copies.len()), (2, 1));
    for tf32 in [false, true] {
        assert_eq!(
            shader(Matmul { operands: F32, tf32, ..HALVES }, [4; 3]).fragments.is_empty(),
            !tf32
        );
    }
}

#[test]
fn other_sizes_reuse_a_shader() {
    let subject = over_rows(|w, rows, cols| {
        w.par([upto(rows), upto(cols)], |p| w.store(OUT, &p, w.load(X, &p)));
        Vec::new()
    });
    for gpu in gpus() {
        // Each fits the smallest device's units. More iterations than units need a shader that loops.
        for shape in [[3, 5], [9, 7], [3, 5], [13, 7]] {
            assert_eq!(subject.agrees_on(&[gpu], &sizes(&shape), &pair(shape)), None);
        }
        assert_eq!(gpu.context().unwrap().cache.shaders_of(&subject.plan.stages[0]), 1);
    }
}
