//! The machine that runs every primitive through a table.

use std::array::from_fn;

use super::blob::Blob;
use super::table::{Context, Primitive, State};
use crate::fault::Problem;
use crate::ops::Machine;
use crate::{Element, ElementType};

#[derive(Clone, Copy)]
pub struct Erased<'a>(pub Context<'a>);

impl Context<'_> {
    pub fn run(&self, primitive: Primitive, ty: ElementType, operands: &[&Blob]) -> Blob {
        self.table.entry(primitive, ty, ty)(self, operands)
    }
}

macro_rules! forward {
    ($($($name:ident)+: $operands:tt;)*) => { $($(forward!(@one $name $operands);)+)* };
    (@one $name:ident [$($operand:ident)+]) => {
        fn $name<T: Element>(self, $($operand: Blob),+) -> Blob {
            self.0.run(Primitive::$name, T::TYPE, &[$(&$operand),+])
        }
    };
}

impl Machine for Erased<'_> {
    type Of<T: Element> = Blob;

    const FUSED: bool = true;

    forward! {
        neg not sqrt abs floor ceil trunc round_ties_even is_nan to_i32_in_range: [a];
        eq lt le add sub mul div rem min max min_keeping_nan and or xor shl shr: [a b];
        checked_add checked_sub checked_mul: [a b];
        select mul_add quick_mul_add: [a b c];
    }

    fn constant<T: Element>(self, value: T) -> Blob {
        self.0.run(Primitive::constant, T::TYPE, &[&Blob::new(value)])
    }

    fn cast<T: Element, U: Element>(self, a: Blob) -> Blob {
        self.0.table.entry(Primitive::cast, T::TYPE, U::TYPE)(&self.0, &[&a])
    }

    fn bit_cast<T: Element, U: Element>(self, a: Blob) -> Blob {
        self.0.table.entry(Primitive::bit_cast, T::TYPE, U::TYPE)(&self.0, &[&a])
    }

    fn count_ones(self, a: Blob) -> Blob {
        self.0.run(Primitive::count_ones, ElementType::U32, &[&a])
    }

    fn leading_zeros(self, a: Blob) -> Blob {
        self.0.run(Primitive::leading_zeros, ElementType::U32, &[&a])
    }

    fn scale_by_power_of_two(self, a: Blob, n: Blob) -> Option<Blob> {
        (self.0.table.scale)(&self.0, &a, &n)
    }

    fn fail_if(self, on: Blob, problem: Problem) {
        (self.0.table.fail_if)(&self.0, &on, problem);
    }

    fn when<T: Element>(self, on: Blob, otherwise: Blob, then: impl FnOnce(Self) -> Blob) -> Blob {
        let mut then = Some(then);
        self.0.table.when[T::TYPE as usize].unwrap()(&self.0, &on, &otherwise, &mut |mask| {
            then.take().unwrap()(Self(Context { mask, ..self.0 }))
        })
    }

    fn repeat<T: Element, const N: usize>(
        self,
        state: [Blob; N],
        go: impl Fn(Self, [Blob; N]) -> Blob,
        step: impl Fn(Self, [Blob; N]) -> [Blob; N],
    ) -> [Blob; N] {
        cut(self.0.table.repeat[T::TYPE as usize].unwrap()(
            &self.0,
            padded(state),
            &|mask, state| go(Self(Context { mask, ..self.0 }), cut(state)),
            &|mask, state| padded(step(Self(Context { mask, ..self.0 }), cut(state))),
        ))
    }

    fn function<R>(self, body: impl FnOnce(Self) -> R) -> R {
        let (mut body, mut result) = (Some(body), None);
        (self.0.table.function)(&self.0, &mut |mask| {
            result = Some(body.take().unwrap()(Self(Context { mask, ..self.0 })));
        });
        result.unwrap()
    }
}

fn padded<const N: usize>(state: [Blob; N]) -> State {
    from_fn(|i| state[i % N])
}

fn cut<const N: usize>(state: State) -> [Blob; N] {
    from_fn(|i| state[i])
}
