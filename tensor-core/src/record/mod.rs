//! Records a kernel as a [`Program`], by running its GPU form on symbolic values.
//!
//! The macro sees no types. Here rustc has inferred them all, helpers from any crate are plain
//! calls, and generic constants have their values.

mod control;
mod dots;
mod machine;
mod memory;
mod node;
mod packed;
mod tiles;

use std::cell::{Cell, RefCell};
use std::marker::PhantomData;

use crate::element::{ElementType, Field, Scalar, for_tuples, zeroed};
use crate::fault::{NOWHERE, Problem, Site};
use crate::ops::{Binary, Ternary, Unary, highest, lowest, op};
use crate::program::{Block, Operand, Primitive, Program, Statement, Var};
use crate::{Element, Number, Value};
use control::Open;
use node::Node;

/// A kernel's constants pass through the stack whole. This is far more than a shader can hold.
const CONSTANTS_STACK: usize = 256 << 20;

const DEEPEST_CALL: usize = 64;

/// A value, or a place that can be assigned, while a kernel is recorded.
pub struct Symbol<T>(usize, PhantomData<T>);

impl<T> Clone for Symbol<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Symbol<T> {}

pub struct Recorder {
    program: RefCell<Program>,
    nodes: RefCell<Vec<Node>>,
    /// The blocks that are being filled, the innermost last.
    blocks: RefCell<Vec<Block>>,
    open: RefCell<Vec<Open>>,
    labels: Cell<usize>,
    /// How many methods are being recorded.
    calls: Cell<usize>,
    /// Where the current operation would fault, unless it is known not to.
    site: Cell<Option<&'static Site>>,
}

/// Defines a method that cannot fault and one that can, for each number of operands.
macro_rules! operations {
    ($($total:ident $fallible:ident: $trait:ident($($operand:ident: $type:ident),*);)*) => {$(
        #[inline(never)]
        pub fn $total<Op: $trait<$($type),*>, $($type: Element),*>(
            &self,
            _: Op,
            $($operand: Symbol<$type>),*
        ) -> Symbol<Op::Out> {
            Op::on(self, $($operand),*)
        }

        pub fn $fallible<Op: $trait<$($type),*>, $($type: Element),*>(
            &self,
            op: Op,
            $($operand: Symbol<$type>,)*
            site: &'static Site,
        ) -> Symbol<Op::Out> {
            self.site.set(Some(site));
            let value = self.$total(op, $($operand),*);
            self.site.set(None);
            value
        }
    )*};
}

impl Recorder {
    pub(crate) fn record(name: &'static str, kernel: &dyn Fn(&Self)) -> Program {
        let recorder = Self {
            program: RefCell::new(Program { name, ..Program::default() }),
            nodes: RefCell::default(),
            blocks: RefCell::new(vec![Block::new()]),
            open: RefCell::default(),
            labels: Cell::new(0),
            calls: Cell::new(0),
            site: Cell::new(None),
        };
        crate::cpu::with_stack(CONSTANTS_STACK, || kernel(&recorder));
        Program { body: recorder.close_block(), ..recorder.program.into_inner() }
    }

    fn push(&self, statement: Statement) {
        self.blocks.borrow_mut().last_mut().expect("a block is open").push(statement);
    }

    fn variable(&self, ty: ElementType) -> Var {
        let variables = &mut self.program.borrow_mut().variables;
        variables.push(ty);
        Var(variables.len() - 1)
    }

    fn intern(&self, node: Node) -> usize {
        let mut nodes = self.nodes.borrow_mut();
        nodes.push(node);
        nodes.len() - 1
    }

    fn interned(&self, position: usize) -> Node {
        self.nodes.borrow()[position].clone()
    }

    fn symbol<T>(&self, node: Node) -> Symbol<T> {
        Symbol(self.intern(node), PhantomData)
    }

    fn node<T>(&self, symbol: Symbol<T>) -> Node {
        self.interned(symbol.0)
    }

    fn operand<T: Element>(&self, symbol: Symbol<T>) -> Operand {
        self.scalar(&self.node(symbol))
    }

    operations! {
        op1 try1: Unary(a: A);
        op2 try2: Binary(a: A, b: B);
        op3 try3: Ternary(a: A, b: B, c: C);
    }

    /// The launch's next scalars.
    pub fn parameter<T: Value>(&self) -> Symbol<T> {
        let (vars, node) = self.fresh(&T::__structure());
        self.program.borrow_mut().parameters.extend(vars);
        self.symbol(node)
    }

    pub fn give_back<T: Value>(&self, result: Symbol<T>) {
        let results = self.flatten(&self.node(result));
        self.program.borrow_mut().results = results;
    }

    pub fn constant<T: Value>(&self, value: T) -> Symbol<T> {
        let mut scalars = Vec::new();
        T::__flatten(&value, &mut scalars);
        self.symbol(Node::of_scalars(&T::__structure(), scalars))
    }

    pub fn blank<T: Value>(&self) -> Symbol<T> {
        self.symbol(Node::zeros(&T::__structure()))
    }

    pub fn zero<T: Number>(&self) -> Symbol<T> {
        self.blank()
    }

    pub fn lowest<T: Number>(&self) -> Symbol<T> {
        self.constant(lowest())
    }

    pub fn highest<T: Number>(&self) -> Symbol<T> {
        self.constant(highest())
    }

    pub fn tuple<T: Zip>(&self, fields: T) -> Symbol<T::Value> {
        self.symbol(Node::Fields(fields.nodes(self)))
    }

    pub fn array<T, const N: usize>(&self, elements: [Symbol<T>; N]) -> Symbol<[T; N]> {
        self.symbol(Node::List(elements.iter().map(|it| self.node(*it)).collect()))
    }

    pub fn with_last<const R: usize>(
        &self,
        array: Symbol<[usize; R]>,
        last: Symbol<usize>,
    ) -> Symbol<[usize; R]> {
        self.array(std::array::from_fn(|at| {
            if at + 1 == R { last } else { self.index(array, self.constant(at)) }
        }))
    }

    /// `_len` has the type of the array.
    pub fn repeat<T, const N: usize>(&self, element: Symbol<T>, _len: [(); N]) -> Symbol<[T; N]> {
        self.symbol(Node::Repeat(Box::new(self.node(element)), N))
    }

    pub fn fields<T: Value>(&self, _: Symbol<T>) -> T::__Fields {
        T::__FIELDS
    }

    pub fn field<T, F>(&self, of: Symbol<T>, field: Field<F>) -> Symbol<F> {
        self.part(of, &[field.0])
    }

    pub fn with_field<T, F>(&self, of: Symbol<T>, field: Field<F>, value: Symbol<F>) -> Symbol<T> {
        self.with_part(of, &[field.0], value)
    }

    /// The part that these positions of fields lead to, which is a `P`.
    pub(crate) fn part<T, P>(&self, of: Symbol<T>, path: &[usize]) -> Symbol<P> {
        self.symbol(path.iter().fold(self.node(of), |node, &at| node.into_fields().swap_remove(at)))
    }

    pub(crate) fn with_part<T, P>(
        &self,
        of: Symbol<T>,
        path: &[usize],
        part: Symbol<P>,
    ) -> Symbol<T> {
        let mut whole = self.node(of);
        *path.iter().fold(&mut whole, |node, &at| node.field_mut(at)) = self.node(part);
        self.symbol(whole)
    }

    /// Whether the first is less, by the first of its scalars to differ, and whether they are equal.
    pub(crate) fn order<T>(&self, sides: [Symbol<T>; 2]) -> [Symbol<bool>; 2] {
        let [a, b] = sides.map(|side| self.flatten(&self.node(side)));
        let (mut is_less, mut is_equal) = (self.constant(false), self.constant(true));
        for (a, b) in a.into_iter().zip(b) {
            let is_bool = self.type_of_operand(a) == ElementType::Bool;
            let sides = [a, b].map(|it| {
                if is_bool { self.primitive(Primitive::Cast, ElementType::U32, &[it]) } else { it }
            });
            let [less, equal] = [Primitive::Lt, Primitive::Eq].map(|op| {
                self.symbol(Node::Operand(self.primitive(op, ElementType::Bool, &sides)))
            });
            is_less = self.op2(op::or, is_less, self.op2(op::and, is_equal, less));
            is_equal = self.op2(op::and, is_equal, equal);
        }
        [is_less, is_equal]
    }

    /// As `Value::__plus`.
    pub fn plus<T: Value>(&self, a: Symbol<T>, b: Symbol<T>) -> Symbol<T> {
        let [a, b] = [a, b].map(|side| self.flatten(&self.node(side)));
        let mut pairs = a.into_iter().zip(b);
        self.symbol(Node::build(&T::__structure(), &mut |ty| {
            let (a, b) = pairs.next().expect("one for each leaf");
            self.primitive(if ty.is_float() { Primitive::Add } else { Primitive::Or }, ty, &[a, b])
        }))
    }

    /// `B` has the same parts, but for the types of its scalars.
    pub(crate) fn cast_parts<A, B: Value>(&self, value: Symbol<A>) -> Symbol<B> {
        let mut scalars = self.flatten(&self.node(value)).into_iter();
        self.symbol(Node::build(&B::__structure(), &mut |ty| {
            let own = scalars.next().expect("one for each leaf");
            if self.type_of_operand(own) == ty {
                own
            } else {
                self.primitive(Primitive::Cast, ty, &[own])
            }
        }))
    }

    fn type_of_operand(&self, operand: Operand) -> ElementType {
        match operand {
            Operand::Var(var) => self.program.borrow().variables[var.0],
            Operand::Constant(scalar) => scalar.ty,
        }
    }

    /// Records a method, unless calls nest so deeply that they must recurse, which no device can.
    pub fn within<T: Value>(
        &self,
        site: &'static Site,
        record: impl FnOnce() -> Symbol<T>,
    ) -> Symbol<T> {
        if self.calls.replace(self.calls.get() + 1) >= DEEPEST_CALL {
            // The count stays up, so that the calls beside this one end at once too.
            if self.calls.replace(usize::MAX / 2) == DEEPEST_CALL + 1 {
                let refusal = Statement::Fail { problem: Problem::Recursion, site };
                self.blocks.borrow_mut()[0].insert(0, refusal);
            }
            return self.blank();
        }
        let result = record();
        self.calls.set(self.calls.get() - 1);
        result
    }

    pub fn index<T: Value, const N: usize>(
        &self,
        of: Symbol<[T; N]>,
        at: Symbol<usize>,
    ) -> Symbol<T> {
        self.symbol(self.element(self.node(of), &T::__structure(), self.operand(at)))
    }

    /// A variable that starts as `initial`.
    pub fn mutable<T: Value>(&self, initial: Symbol<T>) -> Symbol<T> {
        self.symbol(self.declare_with(&T::__structure(), &self.node(initial)))
    }

    /// What a variable, or a part of one, holds now.
    pub fn read<T: Value>(&self, place: Symbol<T>) -> Symbol<T> {
        self.symbol(self.snapshot(self.node(place), &T::__structure()))
    }

    pub fn assign<T: Value>(&self, place: Symbol<T>, value: Symbol<T>) {
        self.write(&self.node(place), &self.node(value), &T::__structure());
    }

    pub fn type_of<T>(&self, _: &Symbol<T>) -> PhantomData<T> {
        PhantomData
    }

    pub fn same_type<T>(&self, _: PhantomData<T>, _: PhantomData<T>) {}

    /// Some real value of the same type.
    pub fn like<T: Value>(&self, _: &Symbol<T>) -> T {
        zeroed()
    }

    /// The length of the array that `_part` would take from a `W`.
    pub fn len<W, T, const N: usize>(
        &self,
        _: PhantomData<W>,
        _part: fn(W) -> [T; N],
    ) -> Symbol<usize> {
        self.constant(N)
    }
}

fn index_constant(value: usize) -> Operand {
    Operand::Constant(Scalar::new(value))
}

/// A tuple of symbols, which is the symbol of a tuple.
pub trait Zip {
    type Value;
    fn nodes(self, recorder: &Recorder) -> Vec<Node>;
}

macro_rules! zip {
    ($($type:ident $field:tt)*) => {
        impl<$($type),*> Zip for ($(Symbol<$type>,)*) {
            type Value = ($($type,)*);

            #[allow(unused_variables, reason = "`()` has no fields")]
            fn nodes(self, recorder: &Recorder) -> Vec<Node> {
                vec![$(recorder.node(self.$field)),*]
            }
        }
    };
}

for_tuples!(zip);
