//! Writes a shader's instructions, folds constants, and turns labelled exits into plain ones.

use std::cell::{self, RefCell};

use super::{Block, Cell, Input, Instruction, Memory, Register, Update, Value};
use crate::element::ElementType::{self, Bool, I32, I64, U32};
use crate::element::Scalar;
use crate::gpu_compiler::plan::evaluate::{evaluate, unchanged_input, wrapped};
use crate::program::{Label, Primitive};

pub fn word(value: u32) -> Value {
    Value::Constant(Scalar::new(value))
}

/// A value, or an integer literal that takes the type of the other operand.
pub trait Like {
    fn like(self, ty: ElementType) -> Value;
}

impl Like for Value {
    fn like(self, ty: ElementType) -> Value {
        debug_assert_eq!(self.ty(), ty);
        self
    }
}

impl Like for u64 {
    fn like(self, ty: ElementType) -> Value {
        Value::Constant(wrapped(ty, self.into()))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Target {
    Label(Label),
    /// The end of the code that a unit runs apart from its team.
    Fault,
}

/// The values of a loop's counter.
#[derive(Clone, Copy)]
pub struct Span {
    pub start: Value,
    pub end: Value,
    pub step: Value,
    pub signed: bool,
    /// Whether a step past the end could overflow.
    pub may_wrap: bool,
}

impl Span {
    pub fn new(start: impl Like, end: Value) -> Self {
        let ty = end.ty();
        Self { start: start.like(ty), end, step: 1.like(ty), signed: false, may_wrap: false }
    }

    pub fn step_by(self, step: impl Like, may_wrap: bool) -> Self {
        Self { step: step.like(self.end.ty()), may_wrap, ..self }
    }
}

/// A loop that is being written.
#[derive(Default)]
struct Frame {
    target: Option<Target>,
    is_left: bool,
    /// Set by an exit from a loop further in.
    flag: Option<Cell>,
    /// The flags of the exits that pass through on their way out.
    passing: Vec<Cell>,
}

/// Its methods take `&self` so that calls can nest as expressions do.
#[derive(Default)]
pub struct Builder {
    next_id: cell::Cell<usize>,
    prologue: RefCell<Block>,
    block: RefCell<Block>,
    frames: RefCell<Vec<Frame>>,
}

macro_rules! binary {
    ($($name:ident $op:ident |$a:ident| $from:expr, $to:expr;)*) => {$(
        pub fn $name(&self, $a: Value, b: impl Like) -> Value {
            self.compute(Primitive::$op, $to, &[$a, b.like($from)])
        }
    )*};
}

impl Builder {
    binary! {
        add Add |a| a.ty(), a.ty();
        sub Sub |a| a.ty(), a.ty();
        mul Mul |a| a.ty(), a.ty();
        div Div |a| a.ty(), a.ty();
        rem Rem |a| a.ty(), a.ty();
        min Min |a| a.ty(), a.ty();
        max Max |a| a.ty(), a.ty();
        and And |a| a.ty(), a.ty();
        or Or |a| a.ty(), a.ty();
        xor Xor |a| a.ty(), a.ty();
        shl Shl |a| U32, a.ty();
        shr Shr |a| U32, a.ty();
        eq Eq |a| a.ty(), Bool;
        lt Lt |a| a.ty(), Bool;
        le Le |a| a.ty(), Bool;
    }

    pub fn finish(self) -> Block {
        let mut whole = self.prologue.into_inner();
        whole.extend(self.block.into_inner());
        whole
    }

    /// Drops what could never be reached.
    pub fn emit(&self, instruction: Instruction) {
        let mut block = self.block.borrow_mut();
        if !matches!(block.last(), Some(Instruction::Break | Instruction::Return)) {
            block.push(instruction);
        }
    }

    fn fresh_id(&self) -> usize {
        self.next_id.replace(self.next_id.get() + 1)
    }

    pub fn define(&self, ty: ElementType, by: impl FnOnce(Register) -> Instruction) -> Value {
        let register = Register { id: self.fresh_id(), ty };
        self.emit(by(register));
        Value::Register(register)
    }

    pub fn compute(&self, op: Primitive, ty: ElementType, inputs: &[Value]) -> Value {
        let constants: Vec<_> = inputs.iter().map(|input| input.constant()).collect();
        let all: Option<Vec<_>> = constants.iter().copied().collect();
        if let Some(value) = all.and_then(|values| evaluate(op, ty, &values)) {
            return Value::Constant(value);
        }
        if let Some(position) = unchanged_input(op, &constants) {
            return inputs[position];
        }
        match (op, &constants[..]) {
            (Primitive::Cast | Primitive::BitCast, _) if inputs[0].ty() == ty => inputs[0],
            // A shader with a constant zero divisor does not compile, even in a branch not taken.
            (Primitive::Div | Primitive::Rem, [_, Some(Scalar { raw: 0, .. })])
            | (Primitive::Rem, [_, Some(Scalar { raw: 1, .. })])
                if !ty.is_float() =>
            {
                0.like(ty)
            }
            _ => self.define(ty, |to| Instruction::Compute { to, op, inputs: inputs.to_vec() }),
        }
    }

    /// An operation on integers that are read as signed if `signed`.
    pub fn with_sign(&self, op: Primitive, signed: bool, a: Value, b: Value) -> Value {
        let read = |value| if signed { self.signed(value) } else { value };
        let (x, y) = (read(a), if op == Primitive::Shr { b } else { read(b) });
        match op {
            Primitive::Eq | Primitive::Lt | Primitive::Le => self.compute(op, Bool, &[x, y]),
            _ => self.cast(self.compute(op, x.ty(), &[x, y]), a.ty()),
        }
    }

    pub fn signed(&self, value: Value) -> Value {
        self.cast(value, if value.ty().size() == 8 { I64 } else { I32 })
    }

    pub fn not(&self, a: Value) -> Value {
        self.compute(Primitive::Not, a.ty(), &[a])
    }

    pub fn select(&self, on: Value, yes: Value, no: impl Like) -> Value {
        self.compute(Primitive::Select, yes.ty(), &[on, yes, no.like(yes.ty())])
    }

    pub fn cast(&self, a: Value, ty: ElementType) -> Value {
        self.compute(Primitive::Cast, ty, &[a])
    }

    pub fn bit_cast(&self, a: Value, ty: ElementType) -> Value {
        self.compute(Primitive::BitCast, ty, &[a])
    }

    pub fn input(&self, from: Input) -> Value {
        self.define(U32, |to| Instruction::Input { to, from })
    }

    pub fn cell(&self, initial: Value) -> Cell {
        let cell = Cell { id: self.fresh_id(), ty: initial.ty() };
        self.set(cell, initial);
        cell
    }

    pub fn get(&self, from: Cell) -> Value {
        self.define(from.ty, |to| Instruction::Get { to, from })
    }

    pub fn set(&self, to: Cell, value: impl Like) {
        self.emit(Instruction::Set { to, value: value.like(to.ty) });
    }

    pub fn cells(&self, initial: &[Value]) -> Vec<Cell> {
        initial.iter().map(|&value| self.cell(value)).collect()
    }

    pub fn get_all(&self, cells: &[Cell]) -> Vec<Value> {
        cells.iter().map(|&cell| self.get(cell)).collect()
    }

    pub fn set_all(&self, cells: &[Cell], values: &[Value]) {
        cells.iter().zip(values).for_each(|(&cell, &value)| self.set(cell, value));
    }

    pub fn load(&self, ty: ElementType, from: Memory, index: Value) -> Value {
        self.define(ty, |to| Instruction::Load { to: vec![to], from, index })
    }

    pub fn load_words(&self, lanes: usize, from: Memory, index: Value) -> Vec<Value> {
        let to: Vec<_> = (0..lanes).map(|_| Register { id: self.fresh_id(), ty: U32 }).collect();
        let values = to.iter().copied().map(Value::Register).collect();
        self.emit(Instruction::Load { to, from, index });
        values
    }

    pub fn store(&self, to: Memory, index: Value, value: Value) {
        self.emit(Instruction::Store { to, index, values: vec![value] });
    }

    pub fn atomic(&self, ty: ElementType, to: Memory, index: Value, update: Update) -> Value {
        self.define(ty, |old| Instruction::Atomic { old, to, index, update })
    }

    fn nested<T>(&self, build: impl FnOnce() -> T) -> (Block, T) {
        let outer = self.block.take();
        let result = build();
        (self.block.replace(outer), result)
    }

    /// Writes at the start of the shader, so that the result is in scope everywhere.
    pub fn in_prologue<T>(&self, build: impl FnOnce() -> T) -> T {
        let (block, result) = self.nested(build);
        self.prologue.borrow_mut().extend(block);
        result
    }

    pub fn apart(&self, leader_only: bool, build: impl FnOnce()) {
        let (body, ()) = self.nested(build);
        self.emit(Instruction::Apart { leader_only, body });
    }

    pub fn when(&self, condition: Value, build: impl FnOnce()) {
        let mut build = Some(build);
        self.branch(condition, |holds| build.take_if(|_| holds).map_or((), |build| build()));
    }

    /// `build` is told which side it writes.
    pub fn branch(&self, condition: Value, mut build: impl FnMut(bool)) {
        if let Some(holds) = condition.constant() {
            return build(holds.raw != 0);
        }
        let [then, otherwise] = [true, false].map(|holds| self.nested(|| build(holds)).0);
        self.emit(Instruction::If { condition, then, otherwise });
    }

    /// Leaves the innermost loop.
    pub fn break_if(&self, condition: Value) {
        self.when(condition, || self.emit(Instruction::Break));
    }

    pub fn return_if(&self, condition: Value) {
        self.when(condition, || self.emit(Instruction::Return));
    }

    /// `build` gives the memory in which the iterations do not conflict.
    pub fn repeat(&self, target: Option<Target>, build: impl FnOnce() -> Vec<Memory>) {
        self.frames.borrow_mut().push(Frame { target, ..Frame::default() });
        let (body, independent) = self.nested(build);
        self.close(Instruction::Loop { body, independent });
    }

    /// A block that [`Self::leave`] jumps to the end of.
    pub fn labelled(&self, target: Target, build: impl FnOnce()) {
        self.frames.borrow_mut().push(Frame { target: Some(target), ..Frame::default() });
        let (body, ()) = self.nested(|| {
            build();
            if self.frames.borrow().last().is_some_and(|frame| frame.is_left) {
                self.emit(Instruction::Break);
            }
        });
        if self.frames.borrow_mut().pop_if(|frame| !frame.is_left).is_some() {
            body.into_iter().for_each(|instruction| self.emit(instruction));
        } else {
            self.close(Instruction::Loop { body, independent: Vec::new() });
        }
    }

    fn close(&self, whole: Instruction) {
        let frame = self.frames.borrow_mut().pop().expect("a loop is open");
        frame.flag.into_iter().for_each(|flag| self.set(flag, 0));
        self.emit(whole);
        frame.passing.into_iter().for_each(|flag| self.break_if(self.get(flag)));
    }

    pub fn leave(&self, target: Target) {
        let mut frames = self.frames.borrow_mut();
        let position = frames.iter().rposition(|frame| frame.target == Some(target));
        let frames = &mut frames[position.expect("an exit lies inside its target")..];
        frames.iter_mut().for_each(|frame| frame.is_left = true);
        if let [outermost, inner @ ..] = frames
            && !inner.is_empty()
        {
            let flag = *outermost.flag.get_or_insert(Cell { id: self.fresh_id(), ty: Bool });
            self.set(flag, 1);
            for frame in inner.iter_mut().filter(|frame| !frame.passing.contains(&flag)) {
                frame.passing.push(flag);
            }
        }
        self.emit(Instruction::Break);
    }

    pub fn count(&self, span: Span, build: impl FnOnce(Value)) {
        self.count_with(span, None, |counter| {
            build(counter);
            Vec::new()
        });
    }

    /// As [`Self::repeat`], with a counter.
    pub fn count_with(
        &self,
        Span { start, end, step, signed, may_wrap }: Span,
        target: Option<Target>,
        build: impl FnOnce(Value) -> Vec<Memory>,
    ) {
        let cell = self.cell(start);
        self.repeat(target, || {
            let counter = self.get(cell);
            self.break_if(self.with_sign(Primitive::Le, signed, end, counter));
            let independent = build(counter);
            let step = if may_wrap { self.min(step, self.sub(end, counter)) } else { step };
            self.set(cell, self.add(counter, step));
            independent
        });
    }
}
