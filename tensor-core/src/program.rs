//! The record of a kernel from which its GPU launches are planned.
//!
//! A program is typed and has only scalars: helpers, closures and computed tensors are inlined,
//! tuples and structs are split into their fields, and views of views are resolved to arguments.
//! Its meaning is that of running `body` in order. A fault ends the iteration of the outermost
//! parallel construct that it is in, or the whole program if there is none.
//!
//! A variable or an array is in scope from its definition to the end of that block.

use crate::element::{ElementType, Scalar};
use crate::fault::{Problem, Site};

#[derive(Clone, Debug, Default)]
pub struct Program {
    pub name: &'static str,
    /// What the launch's scalar arguments are bound to, in order. Extents are among them.
    pub parameters: Vec<Var>,
    /// What the launch's views are bound to, in order.
    pub views: Vec<View>,
    /// The type of each [`Var`].
    pub variables: Vec<ElementType>,
    /// The element type of each [`Array`].
    pub arrays: Vec<ElementType>,
    pub body: Block,
    /// What the kernel returns, in scope at the end of `body`.
    pub results: Vec<Operand>,
}

/// A view argument. One that is written shares no element with any other.
#[derive(Clone, Debug)]
pub struct View {
    pub name: &'static str,
    pub element: ElementType,
    /// Parameters and constants, which the launch has checked against the real shape.
    pub extents: Vec<Operand>,
    pub writable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Var(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Array(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Label(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Var(Var),
    Constant(Scalar),
}

/// One element. Its `usize` coordinates are in bounds wherever the access is reached.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Address {
    /// `view` is a position in [`Program::views`].
    View {
        view: usize,
        index: Vec<Operand>,
    },
    Array {
        array: Array,
        index: Operand,
    },
}

pub type Block = Vec<Statement>;

#[derive(Clone, Debug)]
pub enum Statement {
    /// Defines `to`, which never changes. Only the checked primitives fault at `site`.
    Let {
        to: Var,
        op: Primitive,
        inputs: Vec<Operand>,
        site: &'static Site,
    },
    /// Defines a variable that `Assign` may change. An operand reads its current value.
    Declare {
        var: Var,
        initial: Operand,
    },
    /// Never crosses the edge of a parallel construct, and neither does `Break`.
    Assign {
        var: Var,
        value: Operand,
    },
    /// Defines an array whose elements are written before they are read. Parallel loops inside
    /// its scope may write it. `len` is a constant, except for the scratch of `collect`.
    DeclareArray {
        array: Array,
        len: Operand,
        site: &'static Site,
    },
    Load {
        to: Var,
        from: Address,
    },
    Store {
        to: Address,
        value: Operand,
    },
    /// An indivisible update of an element of a view, or of an array that no parallel construct
    /// declares. `old` is defined as what it held before.
    Atomic {
        op: Atomic,
        to: Address,
        value: Operand,
        expected: Option<Operand>,
        old: Option<Var>,
    },
    /// Faults unless each `usize` coordinate is below its extent.
    CheckIndex {
        index: Vec<Operand>,
        extents: Vec<Operand>,
        site: &'static Site,
    },
    Fail {
        problem: Problem,
        site: &'static Site,
    },
    If {
        condition: Operand,
        then: Block,
        otherwise: Block,
    },
    /// `Break` jumps to its end. Rust's `break`, `continue` and `return` all take this form.
    Labelled {
        label: Label,
        body: Block,
    },
    Break(Label),
    /// Repeats until a `Break` leaves it.
    Loop(Block),
    /// Counts by one in `counter`'s integer type. The bounds are read once.
    For {
        counter: Var,
        start: Operand,
        end: Operand,
        body: Block,
    },
    /// Iterations that are free of races with each other. With no axes, one iteration.
    Par {
        axes: Vec<Axis>,
        body: Block,
    },
    /// Defines `results` as the combination of `elements` over all points, in row-major order if
    /// `ordered`.
    Reduce {
        axes: Vec<Axis>,
        elements: Elements,
        combiner: Combiner,
        ordered: bool,
        results: Vec<Var>,
    },
    /// A parallel loop in whose `body` `totals` is the inclusive prefix of `elements`. The counter
    /// is in scope in both. `body` writes nothing that `elements` reads.
    Scan {
        axis: Axis,
        elements: Elements,
        combiner: Combiner,
        totals: Vec<Var>,
        body: Block,
    },
    /// Fills `to`, in row-major order, with the block of the view's last two axes that starts at
    /// `origin`. An element with any coordinate at or past its entry in `ends` is zero, so this
    /// never faults. `ends` are no greater than the view's extents, and `to` has the view's type.
    ///
    /// A `Par` can do the same, but only this is moved as vectors and fetched ahead of its turn.
    LoadTile {
        to: Array,
        view: usize,
        origin: Vec<Operand>,
        ends: Vec<Operand>,
        shape: [usize; 2],
    },
    /// `accumulator += left * right`, of shapes `[m, n]`, `[m, k]` and `[k, n]`, in any order of
    /// additions. The operands share an element type and are cast to the accumulator's, whose array
    /// is neither of theirs. Integers wrap. If `tf32`, `f32` operands may lose their low 13 bits.
    Mma {
        accumulator: Matrix,
        left: Matrix,
        right: Matrix,
        m: usize,
        n: usize,
        k: usize,
        /// How much of `m`, `n` and `k` takes part. The rest is padding, and may hold anything.
        live: [Operand; 3],
        tf32: bool,
    },
}

/// Element `[row, column]` is at `row * strides[0] + column * strides[1]` in `array`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Matrix {
    pub array: Array,
    pub strides: [usize; 2],
}

/// `counter` takes `start`, `start + step` and so on while below `end`. All are `usize`, `step` is
/// not zero, and `end` may be below `start`.
#[derive(Clone, Debug)]
pub struct Axis {
    pub counter: Var,
    pub start: Operand,
    pub end: Operand,
    pub step: Operand,
}

/// The value at one point of a computed tensor. `body` writes nothing outside itself.
#[derive(Clone, Debug)]
pub struct Elements {
    pub body: Block,
    pub values: Vec<Operand>,
}

/// An associative operation: with `left` and `right` bound, `body` leaves `combined`.
#[derive(Clone, Debug)]
pub struct Combiner {
    /// A built-in has one value, and `body` spells it out too.
    pub built_in: Option<BuiltIn>,
    pub identity: Vec<Operand>,
    pub left: Vec<Var>,
    pub right: Vec<Var>,
    pub body: Block,
    pub combined: Vec<Operand>,
}

impl Combiner {
    /// Whether it is one addition of floats, whose grouping decides how it rounds.
    pub fn is_float_sum(&self, types: &[ElementType]) -> bool {
        let [Statement::Let { to, op: Primitive::Add, inputs, .. }] = &self.body[..] else {
            return false;
        };
        let takes = |side: &[Var]| inputs.contains(&Operand::Var(side[0]));
        types[to.0].is_float()
            && self.combined == [Operand::Var(*to)]
            && takes(&self.left)
            && takes(&self.right)
    }
}

/// `Sum` must accumulate in blocks, so that 2^25 `f32` ones sum exactly. The others pass NaN on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BuiltIn {
    Sum,
    Max,
    Min,
}

/// Integers wrap. For floats, `Min` and `Max` ignore a NaN as `f32::min` does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Atomic {
    Add,
    Min,
    Max,
    Or,
    And,
    /// Writes the value if the element holds the expected one.
    Exchange,
    /// One of the competing values wins, whole.
    Scatter,
}

/// The methods of [`Machine`](crate::ops::Machine), which defines them. The type of a `Cast` or a
/// `BitCast` is that of the variable that it defines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Primitive {
    /// The value of its one input at this moment.
    Copy,
    Select,
    Eq,
    Cast,
    Lt,
    Le,
    Add,
    Sub,
    Mul,
    Div,
    Neg,
    Min,
    Max,
    BitCast,
    CheckedAdd,
    CheckedSub,
    CheckedMul,
    And,
    Or,
    Xor,
    Not,
    Rem,
    Shl,
    Shr,
    CountOnes,
    LeadingZeros,
    MulAdd,
    Sqrt,
    Abs,
    Floor,
    Ceil,
    Trunc,
    RoundTiesEven,
    IsNan,
    ToI32InRange,
    /// No machine's method: its third input plus the products of the four bytes in each of the others.
    AddDot {
        signed: [bool; 2],
    },
}
