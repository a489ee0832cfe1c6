//! Casts with the meaning of Rust's `as`.

use super::Lowering;
use crate::element::EXCESS_OF_DOUBLE;
use crate::element::ElementType::{self, Bf16, Bool, F32, F64, I32, I64, U32, U64};
use crate::gpu_compiler::plan::evaluate::{limits, rounded, wrapped};
use crate::gpu_compiler::shader::register_type;
use crate::gpu_compiler::shader::{Value, word};
use crate::program::{Operand, Primitive, Var};

impl Lowering<'_> {
    pub(super) fn convert(&mut self, to: Var, op: Primitive, input: Operand) {
        let (c, device, held) = (self.code, self.device, self.held_as(to));
        let (from, ty) = (self.stage.type_of(input), self.stage.variables[to.0]);
        let result = match (from.is_float(), ty.is_float()) {
            (true, _) | (_, true) if op == Primitive::BitCast => {
                c.decode(ty, c.encode(from, self.value(input), device), device)
            }
            _ if op == Primitive::ToI32InRange => c.cast(c.cast(self.value(input), I32), U32),
            (true, _) => self.cast(self.value(input), from, ty),
            _ if from == Bool => c.cast(c.select(self.value(input), word(1), 0), held),
            (false, true) => {
                let (domain, signed) = self.domain(&[input]);
                self.integer_to_float(self.value_as(input, domain), signed, ty)
            }
            (false, false) => c.wrap(ty, self.value_as(input, held)),
        };
        self.define(to, result, false);
    }

    /// Converts a number that is held at its full width.
    pub(super) fn cast(&self, value: Value, from: ElementType, to: ElementType) -> Value {
        let (c, held, signed) = (self.code, register_type(to), from.is_signed_integer());
        match (from.is_float(), to.is_float()) {
            _ if from == to => value,
            (true, true) if from == F64 && to.size() == 2 => {
                let odd = self.to_odd(c.bit_cast(value, U64), EXCESS_OF_DOUBLE);
                c.round(to, c.cast(c.bit_cast(odd, F64), held), self.device)
            }
            (true, true) => c.round(to, c.cast(value, held), self.device),
            (true, false) => self.saturate(value, to),
            (false, true) => self.integer_to_float(value, signed, to),
            (false, false) => c.wrap(to, c.resize(value, held, signed)),
        }
    }

    fn integer_to_float(&self, value: Value, signed: bool, to: ElementType) -> Value {
        let c = self.code;
        let float = |value| c.cast(if signed { c.signed(value) } else { value }, register_type(to));
        let mut result = float(value);
        // An integer that `f32` rounds is beyond `f16`. For `bf16`, each step keeps 10 to 24 bits.
        if to == Bf16 {
            let magnitude = c.compute(Primitive::Abs, F32, &[result]);
            for power in (24..8 * value.ty().size()).step_by(14) {
                let is_large = c.le(Value::Constant(rounded(F32, 1u64 << power)), magnitude);
                let odd = self.to_odd(value, (1 << (power - 10)) - 1);
                result = c.select(is_large, float(odd), result);
            }
        }
        c.round(to, result, self.device)
    }

    /// Drops the bits in `excess` and sets the next if any was set, which a later rounding needs.
    fn to_odd(&self, bits: Value, excess: u64) -> Value {
        let c = self.code;
        c.and(c.or(bits, c.add(c.and(bits, excess), excess)), !excess)
    }

    /// Devices disagree about values that do not fit, so none reaches the conversion itself.
    fn saturate(&self, value: Value, ty: ElementType) -> Value {
        let (c, held) = (self.code, register_type(ty));
        let (least, greatest) = limits(ty);
        let float = |number: i128| Value::Constant(rounded(value.ty(), number as f64));
        let below = c.select(c.lt(value, float(greatest + 1)), value, float(0));
        let native = match (ty.is_signed_integer(), held) {
            (true, U64) => I64,
            (true, _) => I32,
            (false, _) => held,
        };
        let converted = c.cast(c.cast(c.max(below, float(least)), native), held);
        let greatest_value = Value::Constant(wrapped(held, greatest));
        c.select(c.le(float(greatest + 1), value), greatest_value, converted)
    }
}
