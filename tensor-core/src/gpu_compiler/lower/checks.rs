//! Faults: finding overflow, writing the call's record, and stopping.

use super::Lowering;
use crate::element::ElementType::{U32, U64};
use crate::element::Scalar;
use crate::fault::{Problem, Site};
use crate::gpu_compiler::shader::{
    Check, Instruction, Parameter, Source, Target, Update, Value, word,
};
use crate::gpu_compiler::shader::{RECORD_WORDS, STOP_FLAGS};
use crate::program::{Operand, Primitive};

impl Lowering<'_> {
    /// Later stages may rely on the checks of earlier ones. A launch reads the flag of the one before
    /// and raises only its own, so all its units see the same.
    pub(super) fn stop_after_earlier_fault(&mut self) {
        let (c, records) = (self.code, self.plain_buffer(Source::Records, U32, true));
        let [own, earlier] = self.stop_flags();
        c.when(c.not(c.eq(c.load(U32, records, earlier), 0)), || {
            let is_first = c.eq(c.or(self.members.team, self.members.member), 0);
            c.apart(false, || c.when(is_first, || c.store(records, own, word(1))));
            c.emit(Instruction::Return);
        });
    }

    /// The words of the call's record that are this launch's flag, and that of the launch before.
    fn stop_flags(&mut self) -> [Value; 2] {
        let (c, parity) = (self.code, self.parameter(Parameter::Parity, U32));
        let start = c.mul(self.parameter(Parameter::Record, U32), RECORD_WORDS as u64);
        [parity, c.xor(parity, 1)].map(|flag| c.add(c.add(start, STOP_FLAGS as u64), flag))
    }

    /// The first unit to claim the record fills it in. `details` are `usize`s.
    pub(super) fn fault(&mut self, check: Check, details: &[Operand]) {
        let c = self.code;
        let position = self.shader.checks.len() as u64;
        self.shader.checks.push(check);
        let (claims, records) = (self.claims(), self.plain_buffer(Source::Records, U32, true));
        let [record, first] =
            [Parameter::Record, Parameter::FirstCheck].map(|it| self.parameter(it, U32));
        let [stop, _] = self.stop_flags();
        c.apart(false, || {
            c.when(c.eq(c.atomic(U32, claims, record, Update::Swap(word(1))), 0), || {
                let start = c.mul(record, RECORD_WORDS as u64);
                c.store(records, stop, word(1));
                let details = details.iter().flat_map(|&detail| self.halves(detail));
                for (at, value) in
                    (0..).zip([c.add(first, position + 1)].into_iter().chain(details))
                {
                    c.store(records, c.add(start, at), value);
                }
            });
        });
        if self.together || self.members.size == 1 {
            c.emit(Instruction::Return);
        } else {
            // The team may still wait for this unit at a barrier.
            c.set(self.members.mark_fault(c), 1);
            c.leave(Target::Fault);
        }
    }

    pub(super) fn check_overflow(
        &mut self,
        op: Primitive,
        a: Operand,
        b: Operand,
        site: &'static Site,
    ) {
        let c = self.code;
        let signed = self.stage.type_of(a).is_signed_integer();
        let is_negative = |value| c.lt(c.signed(value), 0);
        let overflows = if op == Primitive::CheckedSub && !signed {
            let (ty, _) = self.domain(&[a, b]);
            c.lt(self.value_as(a, ty), self.value_as(b, ty))
        } else {
            let (a, b) = (self.value_as(a, U64), self.value_as(b, U64));
            match op {
                Primitive::CheckedAdd if !signed => c.lt(c.add(a, b), a),
                Primitive::CheckedAdd => {
                    let sum = c.add(a, b);
                    is_negative(c.and(c.xor(a, sum), c.xor(b, sum)))
                }
                Primitive::CheckedSub => is_negative(c.and(c.xor(a, b), c.xor(a, c.sub(a, b)))),
                _ if signed => {
                    let magnitude = |x| c.select(is_negative(x), c.add(c.not(x), 1), x);
                    let limit = c.add(c.shr(c.xor(a, b), 63), u64::MAX >> 1);
                    self.product_exceeds(magnitude(a), magnitude(b), limit)
                }
                _ => self.product_exceeds(a, b, Value::Constant(Scalar::new(u64::MAX))),
            }
        };
        c.when(overflows, || self.fault(Check::Problem(Problem::Overflow, site), &[]));
    }

    /// `limit` is at least 2^62. Only large factors pay for the division.
    fn product_exceeds(&self, a: Value, b: Value, limit: Value) -> Value {
        let c = self.code;
        let exceeds = c.cell(Value::Constant(Scalar::new(false)));
        c.when(c.not(c.lt(c.or(a, b), 1 << 31)), || {
            c.set(exceeds, c.and(c.not(c.eq(b, 0)), c.lt(c.div(limit, c.max(b, 1)), a)));
        });
        c.get(exceeds)
    }
}
