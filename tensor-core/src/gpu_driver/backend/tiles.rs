//! Tensor cores and copy engines in CubeCL's IR.

use std::collections::BTreeMap;

use cubecl::ir::{
    self, BarrierLevel, BarrierOps, Builtin, CoopMma, ElemType, FloatKind, MatrixIdent,
    MatrixLayout, OpaqueType, Scope, Synchronization, Type, Variable,
};
use cubecl::prelude::KernelBuilder;

use super::translate::{Translator, element, word};
use crate::element::ElementType::{self, Bool, F32, U32};
use crate::gpu_compiler::shader::{self, Fragment, Instruction, Memory, Role, Shader};

/// What a tensor core is said to take.
pub fn operand_type(ty: ElementType) -> ElemType {
    if ty == F32 { ElemType::Float(FloatKind::TF32) } else { element(ty) }
}

fn layout(fragment: Fragment) -> MatrixLayout {
    if fragment.by_columns { MatrixLayout::ColMajor } else { MatrixLayout::RowMajor }
}

fn matrix(fragment: Fragment) -> ir::Matrix {
    let ([m, n, k], operand) = (fragment.core.shape, operand_type(fragment.core.operands));
    let (ident, ty, layout) = match fragment.role {
        Role::Left => (MatrixIdent::A, operand, layout(fragment)),
        Role::Right => (MatrixIdent::B, operand, layout(fragment)),
        Role::Accumulator => (MatrixIdent::Accumulator, element(F32), MatrixLayout::Undefined),
    };
    ir::Matrix { ident, m, n, k, storage: ty.into(), layout }
}

pub struct Tiles {
    fragments: Vec<(Fragment, Variable)>,
    /// Each copy's tensor map, and the bytes that it moves.
    copies: Vec<(Variable, usize)>,
    /// For each array that an engine fills, the barrier that it signals.
    signals: BTreeMap<Memory, Variable>,
}

impl Tiles {
    /// Comes first, since a launch passes tensor maps before buffers.
    pub fn declare(builder: &mut KernelBuilder, shader: &Shader) -> Self {
        let mut copies = Vec::new();
        for copy in &shader.tile_copies {
            let map = *builder.input_tensor_map(Type::scalar(element(copy.ty)));
            copies.push((map, copy.shape[0] * copy.shape[1] * copy.ty.size()));
        }
        let scope = &mut builder.scope;
        let fragments =
            shader.fragments.iter().map(|&it| (it, *scope.create_matrix(matrix(it)))).collect();
        let is_filled = |&array: &Memory| {
            shader::contains(
                &shader.body,
                &|it| matches!(*it, Instruction::StartCopy { to, .. } if to == array),
            )
        };
        let filled = (0..shader.shared.len()).map(Memory::Shared).filter(is_filled);
        Self { fragments, copies, signals: filled.map(|array| (array, signal(scope))).collect() }
    }
}

/// A barrier at which only the first unit arrives, when it starts a copy.
fn signal(scope: &mut Scope) -> Variable {
    let unit = Variable::builtin(Builtin::UnitPosX, element(U32).into());
    let is_elected = *scope.create_local(Type::scalar(element(Bool)));
    let is_first = ir::Comparison::Equal(ir::BinaryOperator { lhs: unit, rhs: word(0) });
    scope.register(ir::Instruction::new(is_first, is_elected));
    let barrier = *scope.create_shared(OpaqueType::Barrier(BarrierLevel::Cube));
    scope.register(BarrierOps::Init { barrier, is_elected, arrival_count: word(1) });
    scope.register(Synchronization::SyncAsyncProxyShared);
    barrier
}

impl Translator {
    pub fn on_tiles(&mut self, scope: &mut Scope, instruction: &Instruction) {
        match *instruction {
            Instruction::MoveFragment { fragment, memory, index, pitch, stores } => {
                let ((fragment, mat), list) =
                    (self.tiles.fragments[fragment], self.memory[&memory]);
                let (offset, stride, layout) =
                    (self.value(scope, index), word(pitch as usize), layout(fragment));
                scope.register(if stores {
                    ir::Instruction::new(CoopMma::Store { mat, stride, offset, layout }, list)
                } else {
                    let layout = (fragment.role == Role::Accumulator).then_some(layout);
                    ir::Instruction::new(CoopMma::Load { value: list, stride, offset, layout }, mat)
                });
            }
            Instruction::MultiplyFragments(fragments) => {
                let [mat_c, mat_a, mat_b] = fragments.map(|it| self.tiles.fragments[it].1);
                scope.register(ir::Instruction::new(
                    CoopMma::Execute { mat_a, mat_b, mat_c },
                    mat_c,
                ));
            }
            Instruction::StartCopy { copy, to, ref origin } => {
                let ((tensor_map, bytes), barrier) =
                    (self.tiles.copies[copy], self.tiles.signals[&to]);
                let id = barrier.index().expect("a shared variable has an id");
                let token = *scope.create_barrier_token(id, BarrierLevel::Cube);
                let (arrive_count_update, transaction_count_update) = (word(1), word(bytes));
                let arrive =
                    BarrierOps::ArriveTx { barrier, arrive_count_update, transaction_count_update };
                scope.register(ir::Instruction::new(arrive, token));
                let indices = origin.iter().map(|&at| self.value(scope, at)).collect();
                let load =
                    BarrierOps::TmaLoad { barrier, tensor_map, indices, offset_out: word(0) };
                scope.register(ir::Instruction::new(load, self.memory[&to]));
            }
            Instruction::AwaitCopy { to, parity } => {
                let (barrier, phase) = (self.tiles.signals[&to], self.value(scope, parity));
                scope.register(BarrierOps::WaitParity { barrier, phase });
            }
            _ => unreachable!("{instruction:?} does not concern tiles"),
        }
    }
}
