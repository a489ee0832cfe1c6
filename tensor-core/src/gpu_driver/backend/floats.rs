//! Keeps float arithmetic as it was written, where a compiler cannot be told to.
//!
//! A driver behind wgpu may fuse and regroup operations, and wgpu has no switch for that. So the
//! compiler is shown one operation at a time: a zero that it cannot know is added to the bits of each
//! operand that it could see into. An exclusive or would not do, since two of them cancel.

use std::collections::HashSet;

use cubecl::ir::{Scope, Variable};

use super::fast_maths::FastMaths;
use super::translate::apply;
use crate::element::ElementType::{self, F32, U16, U32, U64};
use crate::gpu_compiler::plan::evaluate::to_float;
use crate::gpu_compiler::shader::{Instruction, Memory, Register, Shader, Value};
use crate::program::Primitive;

pub struct StrictFloats {
    /// A `u32` that each launch passes.
    zero: Variable,
    /// What an `f32` needs besides.
    pub fast_maths: Option<FastMaths>,
    /// For each buffer, whether no load from it can be traced to a store.
    is_read_only: Vec<bool>,
    /// The registers that hold what was loaded or passed, unchanged.
    opaque: HashSet<usize>,
}

impl StrictFloats {
    pub fn new(shader: &Shader, zero: Variable, has_fast_maths: bool) -> Self {
        Self {
            zero,
            fast_maths: has_fast_maths.then_some(FastMaths { zero }),
            is_read_only: shader.buffers.iter().map(|buffer| !buffer.written).collect(),
            opaque: HashSet::new(),
        }
    }

    /// Notes which of the registers that `instruction` defines need no hiding.
    pub fn follow(&mut self, instruction: &Instruction) {
        let defined = match instruction {
            Instruction::Input { to, .. } => std::slice::from_ref(to),
            Instruction::Load { to, from: Memory::Buffer(at), .. } if self.is_read_only[*at] => to,
            Instruction::Compute { to, op, inputs } => {
                let from = inputs[0].ty();
                let keeps_value = match op {
                    Primitive::Cast => {
                        from.is_float() == to.ty.is_float() && to.ty.size() >= from.size()
                    }
                    other => matches!(other, Primitive::Copy | Primitive::BitCast),
                };
                let is_opaque = keeps_value && !self.is_computed(inputs[0]);
                if is_opaque { std::slice::from_ref(to) } else { &[] }
            }
            _ => &[],
        };
        self.opaque.extend(defined.iter().map(|register| register.id));
    }

    fn is_computed(&self, value: Value) -> bool {
        matches!(value, Value::Register(Register { id, .. }) if !self.opaque.contains(&id))
    }

    /// An operation on floats. `variables` holds its `inputs`.
    pub fn apply(
        &self,
        scope: &mut Scope,
        (op, ty): (Primitive, ElementType),
        inputs: &[Value],
        mut variables: Vec<Variable>,
    ) -> Variable {
        use Primitive as P;
        let from = inputs[0].ty();
        if let Some(fast_maths) = self.fast_maths.filter(|_| from == F32) {
            let has_constant = inputs.iter().any(|it| it.constant().is_some());
            return fast_maths.apply(scope, op, ty, &variables, has_constant);
        }
        for (position, &input) in inputs.iter().enumerate() {
            let is_hidden = match (op, input.constant()) {
                // These have nothing to regroup, and the running sums of a product may be.
                (P::Copy | P::BitCast | P::Neg | P::Abs | P::MulAdd, _) => false,
                (_, None) => self.is_computed(input),
                // Or else `x * 0.0` would be zero, and `x / 3.0` a product.
                (P::Add | P::Sub | P::Mul, Some(constant)) => to_float(constant) == 0.0,
                (_, Some(_)) => op == P::Div,
            };
            if is_hidden {
                variables[position] = self.hide(scope, variables[position], from);
            }
        }
        // Or else `x - x` and `x / x` would be known, though `x` may be infinite. Two loads may be one.
        let is_bare = |input: &Value| input.constant().is_none() && !self.is_computed(*input);
        if matches!(op, P::Sub | P::Div) && (inputs[0] == inputs[1] || inputs.iter().all(is_bare)) {
            variables[1] = self.hide(scope, variables[1], from);
        }
        apply(scope, op, ty, &variables)
    }

    fn hide(&self, scope: &mut Scope, mut value: Variable, ty: ElementType) -> Variable {
        let bits_type = match ty.size() {
            2 => U16,
            4 => U32,
            _ => U64,
        };
        // A literal has no type of its own to be reinterpreted from.
        if value.as_const().is_some() {
            value = apply(scope, Primitive::Copy, ty, &[value]);
        }
        let zero = match bits_type {
            U32 => self.zero,
            _ => apply(scope, Primitive::Cast, bits_type, &[self.zero]),
        };
        let bits = apply(scope, Primitive::BitCast, bits_type, &[value]);
        let bits = apply(scope, Primitive::Add, bits_type, &[bits, zero]);
        apply(scope, Primitive::BitCast, ty, &[bits])
    }
}
