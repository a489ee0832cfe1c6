//! The kernels that the run time itself needs.

use super::Gpu;
use super::host::{self, Key};
use crate::element::ElementType::{self, U32, Usize};
use crate::element::Scalar;
use crate::gpu_compiler::plan::{ADDED, index};
use crate::program::{Address, Array, Axis, Operand, Primitive, Program, Statement, Var, View};
use crate::{Error, ErrorKind};

/// A copy or a fill. It takes the extents and then any value, and the target and then any source.
pub fn transfer(ty: ElementType, rank: usize, copies: bool) -> Program {
    let value = Var(rank);
    let extents: Vec<Operand> = (0..rank).map(|axis| Operand::Var(Var(axis))).collect();
    let axis =
        |(counter, &end)| Axis { counter: Var(counter), start: index(0), end, step: index(1) };
    let axes: Vec<Axis> = (rank + 1..).zip(&extents).map(axis).collect();
    let at = |view| Address::View {
        view,
        index: axes.iter().map(|it| Operand::Var(it.counter)).collect(),
    };
    let load = copies.then(|| Statement::Load { to: value, from: at(1) });
    let store = Statement::Store { to: at(0), value: Operand::Var(value) };
    let view = |name, writable| View { name, element: ty, extents: extents.clone(), writable };
    Program {
        name: if copies { "copy" } else { "fill" },
        parameters: (0..rank + usize::from(!copies)).map(Var).collect(),
        views: [view("to", true)].into_iter().chain(copies.then(|| view("from", false))).collect(),
        variables: [vec![Usize; rank], vec![ty], vec![Usize; rank]].concat(),
        body: vec![Statement::Par { axes, body: load.into_iter().chain([store]).collect() }],
        ..Program::default()
    }
}

/// Shows that the device starts, compiles and gives a right answer. Old versions of lavapipe end any
/// loop after 65,535 iterations and say nothing.
pub fn finish_long_loop(gpu: Gpu) -> Result<(), Error> {
    const TURNS: u32 = 70_000;
    // No compiler can skip the steps of this recurrence.
    let expected = (0..TURNS).fold(0u32, |state, turn| state.wrapping_mul(3) ^ turn);
    let results = host::run(gpu, Key::LongLoop, &long_loop, &[Scalar::new(TURNS)], &[])?;
    let wrong = || Error::new(ErrorKind::Device, "it got a long loop wrong; update its driver");
    (results == [Scalar::new(expected)]).then_some(()).ok_or_else(wrong)
}

/// The state is in an array, which keeps the loop off the host.
fn long_loop() -> Program {
    let [turns, turn, state, tripled, next, result] = [0, 1, 2, 3, 4, 5].map(Var);
    let word = |value: u32| Operand::Constant(Scalar::new(value));
    let cell = || Address::Array { array: Array(0), index: index(0) };
    let compute =
        |to, op, a, b| Statement::Let { to, op, inputs: vec![Operand::Var(a), b], site: &ADDED };
    let body = vec![
        Statement::Load { to: state, from: cell() },
        compute(tripled, Primitive::Mul, state, word(3)),
        compute(next, Primitive::Xor, tripled, Operand::Var(turn)),
        Statement::Store { to: cell(), value: Operand::Var(next) },
    ];
    Program {
        name: "long_loop",
        parameters: vec![turns],
        views: Vec::new(),
        variables: vec![U32; 6],
        arrays: vec![U32],
        body: vec![
            Statement::DeclareArray { array: Array(0), len: index(1), site: &ADDED },
            Statement::Store { to: cell(), value: word(0) },
            Statement::For { counter: turn, start: word(0), end: Operand::Var(turns), body },
            Statement::Load { to: result, from: cell() },
        ],
        results: vec![Operand::Var(result)],
    }
}
