//! Variables and the primitives on them, in 32 bits wherever that gives the same result.

use super::Lowering;
use crate::element::ElementType::{self, Bool, F64, U32, U64};
use crate::fault::Site;
use crate::gpu_compiler::analysis::{Fact, fit_of_constant};
use crate::gpu_compiler::plan::evaluate::{rounded, to_float, to_integer, wrapped};
use crate::gpu_compiler::shader::register_type;
use crate::gpu_compiler::shader::{Value, word};
use crate::program::{Operand, Primitive, Var};

impl Lowering<'_> {
    pub(super) fn fits(&self, operand: Operand, fact: Fact) -> bool {
        match operand {
            Operand::Var(var) => self.facts.hold(var, fact),
            Operand::Constant(value) => fit_of_constant(value, fact),
        }
    }

    /// The type of the register that holds a variable.
    pub(super) fn held_as(&self, var: Var) -> ElementType {
        let fits = |fact| self.facts.hold(var, fact);
        match register_type(self.stage.variables[var.0]) {
            U64 if fits(Fact::FitsUnsigned) || fits(Fact::FitsSigned) => U32,
            ty => ty,
        }
    }

    /// Whether an integer that is held in a `u32` is extended with its sign.
    pub(super) fn extends_sign(&self, operand: Operand) -> bool {
        let ty = self.stage.type_of(operand);
        if ty.size() == 8 {
            !self.fits(operand, Fact::FitsUnsigned)
        } else {
            ty.is_signed_integer()
        }
    }

    /// An operand in a register of type `ty`. Only an integer has a choice of two.
    pub(super) fn value_as(&self, operand: Operand, ty: ElementType) -> Value {
        let c = self.code;
        match operand {
            Operand::Constant(it) if ty.is_float() && it.ty != ty => {
                Value::Constant(rounded(ty, to_float(it)))
            }
            Operand::Constant(it) if ty.is_float() => Value::Constant(it),
            Operand::Constant(it) => Value::Constant(wrapped(ty, to_integer(it))),
            Operand::Var(var) => {
                let held = self.cells.get(&var).map(|&cell| c.get(cell)).or(self.values[var.0]);
                let held = held.expect("a variable is defined before it is read");
                c.resize(held, ty, self.extends_sign(operand))
            }
        }
    }

    /// An operand at its full width.
    pub(super) fn value(&self, operand: Operand) -> Value {
        self.value_as(operand, register_type(self.stage.type_of(operand)))
    }

    /// The two words of a 64-bit integer, without 64-bit code if it is held in one.
    pub(super) fn halves(&self, operand: Operand) -> Vec<Value> {
        let c = self.code;
        match operand {
            Operand::Var(var) if self.held_as(var) == U32 => {
                let low = self.value_as(operand, U32);
                let sign = || c.with_sign(Primitive::Shr, true, low, word(31));
                vec![low, if self.extends_sign(operand) { sign() } else { word(0) }]
            }
            _ => c.words(self.value(operand)),
        }
    }

    /// `signed` says how `value` is extended if `var` is wider.
    pub(super) fn define(&mut self, var: Var, value: Value, signed: bool) {
        self.values[var.0] = Some(self.code.resize(value, self.held_as(var), signed));
    }

    /// The narrowest registers that hold integers of one type as numbers, and if they are signed.
    pub(super) fn domain(&self, operands: &[Operand]) -> (ElementType, bool) {
        let ty = self.stage.type_of(operands[0]);
        let all = |fact| operands.iter().all(|&operand| self.fits(operand, fact));
        if ty.size() < 8 {
            (register_type(ty), ty.is_signed_integer())
        } else if all(Fact::FitsUnsigned) {
            (U32, false)
        } else if ty.is_signed_integer() && all(Fact::FitsSigned) {
            (U32, true)
        } else {
            (U64, ty.is_signed_integer())
        }
    }

    pub(super) fn primitive(
        &mut self,
        to: Var,
        op: Primitive,
        inputs: &[Operand],
        site: &'static Site,
    ) {
        use Primitive as P;
        let (c, held) = (self.code, self.held_as(to));
        let (from, ty) = (self.stage.type_of(inputs[0]), self.stage.variables[to.0]);
        let input = |position: usize| self.value_as(inputs[position], held);
        let result = match op {
            P::Cast | P::BitCast | P::ToI32InRange => return self.convert(to, op, inputs[0]),
            P::Copy => input(0),
            P::IsNan => c.is_nan(self.value(inputs[0])),
            P::Select => c.select(self.value(inputs[0]), input(1), input(2)),
            P::Trunc | P::RoundTiesEven if ty == F64 && !self.device.rounds_float64 => {
                self.floor_or_ceil(op, input(0))
            }
            _ if from.is_float() || from == Bool => {
                let inputs: Vec<Value> = inputs.iter().map(|&input| self.value(input)).collect();
                let result = match inputs[..] {
                    // Written out, so that the host's steps are sure to round alike.
                    [a, b, addend] if op == P::MulAdd && !self.device.fuses => {
                        c.add(c.mul(a, b), addend)
                    }
                    _ => c.compute(op, held, &inputs),
                };
                let is_inexact =
                    matches!(op, P::Add | P::Sub | P::Mul | P::Div | P::MulAdd | P::Sqrt);
                if is_inexact { c.round(ty, result, self.device) } else { result }
            }
            P::CheckedAdd | P::CheckedSub | P::CheckedMul => {
                if !self.facts.hold(to, Fact::NeverFaults) {
                    self.check_overflow(op, inputs[0], inputs[1], site);
                }
                let wrapping = match op {
                    P::CheckedAdd => P::Add,
                    P::CheckedSub => P::Sub,
                    _ => P::Mul,
                };
                return self.primitive(to, wrapping, inputs, site);
            }
            // The low word of these results depends only on the low words of the inputs.
            P::Add | P::Sub | P::Mul => c.wrap(ty, c.compute(op, held, &[input(0), input(1)])),
            P::And | P::Or | P::Xor => c.compute(op, held, &[input(0), input(1)]),
            P::Neg => c.wrap(ty, c.sub(Value::Constant(wrapped(held, 0)), input(0))),
            P::Not => c.wrap(ty, c.not(input(0))),
            P::Shl => {
                let by = c.and(self.value(inputs[1]), held.size() as u64 * 8 - 1);
                c.wrap(ty, c.shl(input(0), by))
            }
            P::CountOnes | P::LeadingZeros => c.compute(op, U32, &[input(0)]),
            P::AddDot { signed } => self.add_dot(signed, [input(0), input(1)], input(2)),
            P::Shr => return self.shift_right(to, inputs[0], inputs[1]),
            P::Div | P::Rem => return self.divide(to, op, inputs),
            _ => return self.order(to, op, inputs),
        };
        self.values[to.0] = Some(result);
    }

    /// `total` plus the products of the four bytes in each of two words.
    pub(super) fn add_dot(&self, signed: [bool; 2], words: [Value; 2], total: Value) -> Value {
        let c = self.code;
        if self.device.dots_bytes {
            return c.compute(Primitive::AddDot { signed }, U32, &[words[0], words[1], total]);
        }
        (0..4).fold(total, |total, at| {
            let [a, b] = [0, 1].map(|side| {
                c.with_sign(Primitive::Shr, signed[side], c.shl(words[side], 24 - 8 * at), word(24))
            });
            c.add(total, c.mul(a, b))
        })
    }

    /// `Trunc` or `RoundTiesEven` of an `f64`, as a choice between the whole numbers beside it.
    fn floor_or_ceil(&self, op: Primitive, a: Value) -> Value {
        let c = self.code;
        let [zero, half] = [0.0, 0.5].map(|it| Value::Constant(rounded(F64, it)));
        let floor = |value| c.compute(Primitive::Floor, F64, &[value]);
        let below = floor(a);
        let goes_up = if op == Primitive::Trunc {
            c.lt(a, zero)
        } else {
            let (fraction, halved) = (c.sub(a, below), c.mul(below, half));
            let is_odd = c.lt(floor(halved), halved);
            c.or(c.lt(half, fraction), c.and(c.eq(fraction, half), is_odd))
        };
        c.select(goes_up, c.compute(Primitive::Ceil, F64, &[a]), below)
    }

    fn shift_right(&mut self, to: Var, a: Operand, by: Operand) {
        let c = self.code;
        let (ty, signed) = self.domain(&[a]);
        let width = self.stage.type_of(a).size().max(4) as u64 * 8;
        let (a, by) = (self.value_as(a, ty), c.and(self.value(by), width - 1));
        let result = if width == 32 || ty == U64 {
            c.with_sign(Primitive::Shr, signed, a, by)
        } else {
            let most = c.with_sign(Primitive::Shr, signed, a, c.min(by, 31));
            if signed { most } else { c.select(c.lt(by, 32), most, 0) }
        };
        self.define(to, result, signed);
    }

    fn divide(&mut self, to: Var, op: Primitive, inputs: &[Operand]) {
        let c = self.code;
        let (ty, signed) = self.domain(inputs);
        let (a, b) = (self.value_as(inputs[0], ty), self.value_as(inputs[1], ty));
        let result = if op == Primitive::Rem && signed {
            // Vulkan leaves the remainder of negative numbers undefined.
            c.sub(a, c.mul(c.with_sign(Primitive::Div, true, a, b), b))
        } else {
            c.with_sign(op, signed, a, b)
        };
        self.define(to, c.wrap(self.stage.variables[to.0], result), signed);
    }

    /// The comparisons, `Min` and `Max`.
    fn order(&mut self, to: Var, op: Primitive, inputs: &[Operand]) {
        let (mut ty, signed) = self.domain(inputs);
        let mut extends_sign = signed;
        // Extending the sign keeps the unsigned order too, so negative coordinates stay narrow.
        if ty == U64 && inputs.iter().all(|&input| self.fits(input, Fact::FitsSigned)) {
            (ty, extends_sign) = (U32, true);
        }
        let (a, b) = (self.value_as(inputs[0], ty), self.value_as(inputs[1], ty));
        let result = self.code.with_sign(op, signed && op != Primitive::Eq, a, b);
        self.define(to, result, extends_sign);
    }
}
