//! The recorder as a [`Machine`]: each primitive becomes a statement.

use super::node::Node;
use super::{NOWHERE, Recorder, Symbol};
use crate::Element;
use crate::element::{ElementType, Scalar};
use crate::fault::Problem;
use crate::ops::Machine;
use crate::program::{Operand, Primitive, Statement};

impl Recorder {
    pub(super) fn primitive(&self, op: Primitive, ty: ElementType, inputs: &[Operand]) -> Operand {
        let op = match (op, self.site.get()) {
            (Primitive::CheckedAdd, None) => Primitive::Add,
            (Primitive::CheckedSub, None) => Primitive::Sub,
            (Primitive::CheckedMul, None) => Primitive::Mul,
            _ => op,
        };
        let (to, site) = (self.variable(ty), self.site.get().unwrap_or(&NOWHERE));
        self.push(Statement::Let { to, op, inputs: inputs.to_vec(), site });
        Operand::Var(to)
    }

    /// Takes and gives positions among the nodes, so that users' crates have nothing to instantiate.
    #[inline(never)]
    fn apply(&self, op: Primitive, ty: ElementType, inputs: &[usize]) -> usize {
        let inputs: Vec<_> = inputs.iter().map(|it| self.scalar(&self.interned(*it))).collect();
        self.intern(Node::Operand(self.primitive(op, ty, &inputs)))
    }

    #[inline(never)]
    fn literal(&self, value: Scalar) -> usize {
        self.intern(Node::Operand(Operand::Constant(value)))
    }
}

macro_rules! primitives {
    ($($name:ident $(<$($T:ident),*>)? ($($operand:ident: $type:ty),*) -> $out:ty = $op:ident;)*) => {$(
        fn $name $(<$($T: Element),*>)? (self, $($operand: Symbol<$type>),*) -> Symbol<$out> {
            Symbol(self.apply(Primitive::$op, <$out>::TYPE, &[$($operand.0),*]), std::marker::PhantomData)
        }
    )*};
}

impl Machine for &Recorder {
    type Of<T: Element> = Symbol<T>;

    const FUSED: bool = false;

    primitives! {
        select<T>(on: bool, yes: T, no: T) -> T = Select;
        eq<T>(a: T, b: T) -> bool = Eq;
        lt<T>(a: T, b: T) -> bool = Lt;
        le<T>(a: T, b: T) -> bool = Le;
        add<T>(a: T, b: T) -> T = Add;
        sub<T>(a: T, b: T) -> T = Sub;
        mul<T>(a: T, b: T) -> T = Mul;
        div<T>(a: T, b: T) -> T = Div;
        neg<T>(a: T) -> T = Neg;
        min<T>(a: T, b: T) -> T = Min;
        max<T>(a: T, b: T) -> T = Max;
        cast<T, U>(a: T) -> U = Cast;
        bit_cast<T, U>(a: T) -> U = BitCast;
        checked_add<T>(a: T, b: T) -> T = CheckedAdd;
        checked_sub<T>(a: T, b: T) -> T = CheckedSub;
        checked_mul<T>(a: T, b: T) -> T = CheckedMul;
        and<T>(a: T, b: T) -> T = And;
        or<T>(a: T, b: T) -> T = Or;
        xor<T>(a: T, b: T) -> T = Xor;
        not<T>(a: T) -> T = Not;
        rem<T>(a: T, b: T) -> T = Rem;
        shl<T>(a: T, by: u32) -> T = Shl;
        shr<T>(a: T, by: u32) -> T = Shr;
        count_ones(a: u32) -> u32 = CountOnes;
        leading_zeros(a: u32) -> u32 = LeadingZeros;
        mul_add<T>(a: T, b: T, c: T) -> T = MulAdd;
        sqrt<T>(a: T) -> T = Sqrt;
        abs<T>(a: T) -> T = Abs;
        floor<T>(a: T) -> T = Floor;
        ceil<T>(a: T) -> T = Ceil;
        trunc<T>(a: T) -> T = Trunc;
        round_ties_even<T>(a: T) -> T = RoundTiesEven;
        is_nan<T>(a: T) -> bool = IsNan;
        to_i32_in_range<T>(a: T) -> i32 = ToI32InRange;
    }

    fn constant<T: Element>(self, value: T) -> Symbol<T> {
        Symbol(self.literal(Scalar::new(value)), std::marker::PhantomData)
    }

    fn fail_if(self, on: Symbol<bool>, problem: Problem) {
        if let Some(site) = self.site.get() {
            self.begin_if(on);
            self.fail(problem, site);
            self.end();
        }
    }

    fn when<T: Element>(
        self,
        on: Symbol<bool>,
        otherwise: Symbol<T>,
        then: impl FnOnce(Self) -> Symbol<T>,
    ) -> Symbol<T> {
        let result = self.mutable(otherwise);
        self.begin_if(on);
        self.assign(result, then(self));
        self.end();
        self.read(result)
    }

    fn repeat<T: Element, const N: usize>(
        self,
        state: [Symbol<T>; N],
        go: impl Fn(Self, [Symbol<T>; N]) -> Symbol<bool>,
        step: impl Fn(Self, [Symbol<T>; N]) -> [Symbol<T>; N],
    ) -> [Symbol<T>; N] {
        let state = state.map(|initial| self.mutable(initial));
        let done = self.begin_labelled();
        self.begin_loop();
        let now = state.map(|it| self.read(it));
        self.begin_if(go(self, now));
        self.otherwise();
        self.leave(done);
        self.end();
        for (variable, next) in state.into_iter().zip(step(self, now)) {
            self.assign(variable, next);
        }
        self.end();
        self.end();
        state.map(|it| self.read(it))
    }

    fn function<R>(self, body: impl FnOnce(Self) -> R) -> R {
        body(self)
    }
}
