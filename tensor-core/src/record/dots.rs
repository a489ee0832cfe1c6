//! The sums of products of bytes, as the CPU form has them.

use std::marker::PhantomData;

use super::node::Node;
use super::{Recorder, Symbol};
use crate::cpu::pack;
use crate::element::{ElementType, Scalar};
use crate::ops::Machine;
use crate::program::{Operand, Primitive};
use crate::{Number, Value};

impl Recorder {
    pub fn is_among<T: Value, const TYPES: u32>(&self, _: PhantomData<T>) -> Symbol<bool> {
        self.constant(T::__PACKING.is_among(TYPES))
    }

    pub fn pack<T: Number>(&self, factors: Symbol<[T; 4]>) -> Symbol<u32> {
        pack::<_, T>(self, [0, 1, 2, 3].map(|at| self.index(factors, self.constant(at))))
    }

    pub fn dot<A: Value, B: Value, const N: usize>(
        &self,
        _: (PhantomData<A>, PhantomData<B>),
        arrays: [Symbol<[u32; N]>; 2],
        times: Symbol<i32>,
        total: Symbol<i32>,
    ) -> Symbol<i32> {
        let signed = [A::__PACKING, B::__PACKING].map(|it| it.is_signed_byte());
        let [a, b] = arrays.map(|it| self.flatten(&self.node(it)));
        let sum = a.into_iter().zip(b).fold(Operand::Constant(Scalar::new(0i32)), |sum, (a, b)| {
            self.primitive(Primitive::AddDot { signed }, ElementType::I32, &[a, b, sum])
        });
        let sum = Symbol(self.intern(Node::Operand(sum)), PhantomData);
        Machine::add::<i32>(self, total, Machine::mul::<i32>(self, sum, times))
    }
}
