//! The one intermediate form that every analysis and emitter reads.
//!
//! It is untyped, since the macro sees no types: rustc infers them again in each emitted form.
//! Every value has a name with one definition, and statements run in order. Closures, computed tensors
//! and views of views are already inlined, so each access names a parameter or a local array. An access
//! never checks its own index: a `CheckIndex` before it does.

mod builder;
mod calls;
mod copy;
mod cpu;
pub mod helpers;
mod ops;
mod parts;
#[cfg(test)]
mod print;
mod tiles;
mod variables;
#[cfg(test)]
mod verify;
mod visit;
mod window;

use std::rc::Rc;

use proc_macro2::{Span, TokenStream};

pub use builder::Builder;
pub use calls::{Callee, Dispatch, Guess, Method, Mode, Named, Owner, Variant};
pub use copy::Renaming;
pub use cpu::{Cut, Flow, Grain, LaneLoop, Needs, Relaid, Requirement, Spread, Versions};
pub use ops::{Op, Typing};
pub use parts::Part;
#[cfg(test)]
pub use print::{listing, outline};
pub use tiles::{Product, Strips, TileOp};
pub use variables::{Kind, Label, Var, Variables};
#[cfg(test)]
pub use verify::verify;
pub use visit::{
    accesses, any_statement, assigned_variables, defined_variables, for_each_memory,
    for_each_statement, has_loops, jumps_out, used_variables, written_memories,
};
pub use window::Window;

#[derive(Clone)]
pub struct Function {
    pub variables: Variables,
    pub memories: Vec<Memory>,
    /// The value parameters, in order.
    pub inputs: Vec<Var>,
    /// The helpers that it calls.
    pub helpers: Vec<syn::Path>,
    pub built_ins: Vec<Named>,
    /// The types that the source gives to parameters, to conversions and to the result.
    pub declared: Vec<(Var, syn::Type)>,
    /// The type parameters that can only be numbers.
    pub number_types: Vec<syn::Ident>,
    /// What the parser took for granted when it read these calls as built-in methods.
    pub guesses: Vec<(Span, Guess)>,
    /// The receivers that a method may change, as far as the parser knows.
    pub receivers: Vec<Span>,
    /// The operators and methods that rustc must confirm to be the numbers' own.
    pub claimed: Vec<Span>,
    /// Each `?` that is applied to an `Option`.
    pub tries: Vec<Span>,
    /// Each index into a variable that the source does not show to be an array.
    pub indexed: Vec<Span>,
    pub body: Block,
    pub result: Var,
    /// Whether it has opted in with `fma`.
    pub may_fuse: bool,
    pub optimisations: Vec<Applied>,
    /// Only in a derivative.
    pub skeleton: Option<Rc<Skeleton>>,
}

/// Code that never runs, from which rustc infers the types of some witnesses.
pub struct Skeleton {
    pub witnesses: Vec<Var>,
    pub function: Function,
}

/// A variant of the run time's `Optimisation`, and the code that it was applied to.
pub type Applied = (&'static str, Span);

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct MemoryId(pub usize);

#[derive(Clone)]
pub struct Memory {
    pub name: syn::Ident,
    pub origin: Origin,
    pub element: Kind,
    /// Whether its type names an integer of 8 or 16 bits.
    pub is_narrow: bool,
    pub written_type: Option<syn::Type>,
    /// Whether an element is known to be a number or a `bool`.
    pub is_number: bool,
    /// Whether an element has an array as a field, which is indexed.
    pub has_arrays: bool,
    /// Whether it is a collection that is written after it is filled.
    pub is_mutable: bool,
    /// Whether it has a value for each turn of a serial loop, and so may be in each lane.
    pub is_tape: bool,
    pub extents: Point,
    /// For `#[shape(..batch, n)]` at a generic rank: `batch` and `n`.
    pub batch_and_last: Option<[Var; 2]>,
}

impl Memory {
    /// Scratch memory or a tile, whose element type rustc infers.
    pub fn local(name: syn::Ident, origin: Origin, extents: Vec<Var>) -> Self {
        Self {
            name,
            origin,
            element: Kind::Unknown,
            is_narrow: false,
            written_type: None,
            is_number: origin == Origin::Tile,
            has_arrays: false,
            is_mutable: false,
            is_tape: false,
            extents: Point::Axes(extents),
            batch_and_last: None,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// A kernel's view.
    Argument,
    /// A helper's view, which its caller supplies as functions.
    Passed,
    /// What `collect` stores, or a derivative keeps.
    Scratch,
    Tile,
}

/// Coordinates or extents.
#[derive(Clone, PartialEq, Eq)]
pub enum Point {
    Axes(Vec<Var>),
    /// An array whose length is a generic rank.
    Whole(Var),
}

impl Point {
    pub fn vars(&self) -> &[Var] {
        match self {
            Self::Axes(axes) => axes,
            Self::Whole(array) => std::slice::from_ref(array),
        }
    }
}

pub type Block = Vec<Statement>;

#[derive(Clone)]
pub struct Statement {
    pub action: Action,
    pub span: Span,
    /// The access as the user wrote it, if this is one.
    pub source: Option<TokenStream>,
}

#[derive(Clone)]
pub enum Action {
    Let {
        var: Var,
        value: Expr,
    },
    Assign {
        place: Place,
        value: Var,
    },
    /// Only while a derivative is written: adds to a cotangent.
    Accumulate {
        place: Place,
        value: Var,
    },
    Store {
        memory: MemoryId,
        index: Point,
        /// The part of the element. Only a kernel's own view is reached in parts.
        path: Vec<Step>,
        value: Var,
        how: Write,
        /// What the element must hold for `Write::Exchange` to change it.
        expected: Option<Var>,
        old: Option<Var>,
    },
    Scratch {
        memory: MemoryId,
        extents: Vec<Var>,
        /// If the source names it.
        element: Option<Box<syn::Type>>,
    },
    /// Faults unless the index is inside. `derived` marks the extents of a view of a view.
    CheckIndex {
        index: Point,
        extents: Point,
        subject: String,
        derived: bool,
        safety: Safety,
    },
    Fail {
        problem: Problem,
        message: String,
    },
    /// Tells the analyses that `low + gap <= high`.
    Assume {
        low: Var,
        gap: i128,
        high: Var,
    },
    /// Tells rustc what the source said about a type.
    Ascribe {
        var: Var,
        ty: Box<syn::Type>,
    },
    /// Declares a name that has a type and no value, for `SameType`.
    Witness(Var),
    SameType {
        witness: Var,
        var: Var,
    },
    If {
        condition: Var,
        then: Block,
        otherwise: Block,
    },
    /// `Break` jumps to its end. `break`, `continue` and `return` all take this form.
    Labelled {
        label: Label,
        body: Block,
    },
    Break(Label),
    Loop(Block),
    For {
        axis: Axis,
        body: Block,
    },
    /// `proved` is false for `par_unchecked`.
    Par {
        domain: Domain,
        body: Block,
        proved: bool,
    },
    Reduce(Box<Reduce>),
    Scan(Box<Scan>),
    /// `body` says with loops what `op` does, for the analyses and for code that runs in lanes.
    Tiles {
        op: TileOp,
        body: Block,
    },
    /// Tells the race proof that the next access is to `index` of a view through an injective
    /// layout, which is never the element of another index. `view` is defined where it is made.
    Injected {
        view: Var,
        index: Point,
        /// In a derivative it tells of each later access that has these coordinates instead.
        of: Option<Point>,
    },
    /// Only the reference form runs `body` and prints.
    Print {
        body: Block,
        name: syn::Ident,
        names: Vec<(syn::Ident, Var)>,
        arguments: TokenStream,
    },
    /// Only in the reference form: drives its race detector.
    Watch(Watch),
    /// Only in the reference form.
    TestLaws(Box<Laws>),
    /// Only in the CPU form.
    Spread(Box<Spread>),
    Lanes(Box<LaneLoop>),
    Versions(Box<Versions>),
    /// Asks for `index`, which need not be in bounds, or for what comes further along its row.
    Prefetch {
        memory: MemoryId,
        index: Point,
        is_along: bool,
    },
}

#[derive(Clone)]
pub enum Expr {
    /// A literal or a path.
    Constant(TokenStream),
    /// Zero, for a variable that is assigned before it is read.
    Blank,
    /// The identity of a built-in reduction.
    Identity(BuiltIn),
    Read(Place),
    Op {
        op: Op,
        /// The type that a conversion gives.
        target: Option<Box<syn::Type>>,
        operands: Vec<Var>,
        safety: Safety,
        dispatch: Dispatch,
    },
    Tuple(Vec<Var>),
    Array(Vec<Var>),
    Repeat {
        value: Var,
        len: TokenStream,
    },
    /// A struct, or a variant.
    Struct {
        path: syn::Path,
        fields: Vec<(syn::Member, Var)>,
    },
    /// On the struct or the variant whose name has this hash.
    Variant(Variant, u64, Var),
    /// An array's length. It depends on types alone, so the place is not read.
    Len(Place),
    /// The same for a part of an element. The indices in `path` are not read.
    PartLen {
        memory: MemoryId,
        path: Vec<Step>,
    },
    /// An array with its last element, if it has any, replaced.
    WithLast {
        array: Var,
        last: Var,
    },
    /// Reorders and merges the axes of `memories` for the rest of the block, and gives their new
    /// shape, over which one point then runs through all of them.
    FuseAxes {
        extents: Var,
        memories: Vec<MemoryId>,
    },
    /// Declares `swapped`, which is `view` with `axis` and the last one swapped. Gives whether the
    /// last axis of `view` has gaps.
    SwapAxes {
        view: MemoryId,
        axis: usize,
        swapped: MemoryId,
    },
    /// One extent, or all of them as an array.
    Extent {
        memory: MemoryId,
        axis: Option<usize>,
    },
    /// Whether a `CheckIndex` would pass.
    Contains {
        index: Point,
        extents: Point,
        safety: Safety,
    },
    Load {
        memory: MemoryId,
        index: Point,
        path: Vec<Step>,
    },
    Call {
        callee: Callee,
        generics: Vec<syn::GenericArgument>,
        arguments: Vec<Argument>,
    },
    /// Calls a helper's closure parameter.
    Invoke {
        closure: syn::Ident,
        operands: Vec<Var>,
        /// Whether it is a closure's backward, which adds to the cotangents of what that reads.
        adds: bool,
    },
    /// The low bytes of an array of four integers as a `u32`, with the first lowest.
    Pack(Var),
    /// `total` plus `times` the products of all the bytes of two arrays, in `i32`. Each has a witness,
    /// and is signed if that is of `i8`.
    Dot {
        sources: [Var; 2],
        /// Whether it uses the CPU's instruction, which must then be there.
        by_instruction: Var,
        arrays: [Var; 2],
        times: Var,
        total: Var,
        /// Whether the total is an array of parts, and the arrays hold bytes and not words.
        in_parts: bool,
    },
    /// Asks the run time what the macro cannot know.
    Ask(Question, Vec<Var>),
}

impl Expr {
    pub fn load(memory: MemoryId, index: Point) -> Self {
        Self::Load { memory, index, path: Vec::new() }
    }

    pub fn of_numbers(op: Op, operands: Vec<Var>, safety: Safety) -> Self {
        Self::Op { op, target: None, operands, safety, dispatch: Dispatch::Number }
    }
}

impl Action {
    pub fn store(memory: MemoryId, index: Point, value: Var) -> Self {
        Self::Store {
            memory,
            index,
            path: Vec::new(),
            value,
            how: Write::Plain,
            expected: None,
            old: None,
        }
    }
}

#[derive(Clone, Copy)]
pub enum Question {
    /// Whether `mma` on a witness's type gives what `*` and `sum()` do.
    MultipliesPlainly,
    /// The rows in a block of a product, from all its rows, the other blocks beside each, the work
    /// of a row of one, and the most rows that one holds.
    BlockRows,
    /// How many turns a tape may hold, if the device cannot size it as it runs.
    LongestTape,
    HasDotInstruction,
    /// Whether a witness's type is one of these variants of `ElementType`.
    IsAmong(&'static [&'static str]),
}

/// What is known of an operation that could fault, or of a bounds test.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Safety {
    Unknown,
    /// The user has promised in an `unsafe` block that it passes. The reference form still looks.
    Promised,
    /// It passes throughout the interior of the enclosing lane loop.
    InInterior,
    /// It passes, or its value is never used if it does not.
    Proved,
}

#[derive(Clone, Copy)]
pub enum Problem {
    Assertion,
    Shape,
    Race,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Write {
    Plain,
    Add,
    Min,
    Max,
    Or,
    And,
    FetchAdd,
    FetchOr,
    FetchAnd,
    Exchange,
    Scatter,
    /// Whichever the helper that calls this writer asks for.
    Forwarded,
    /// Only while a derivative is written: an addition that other iterations may make too.
    Pending,
}

impl Write {
    pub fn gives_old(self) -> bool {
        matches!(
            self,
            Self::FetchAdd | Self::FetchOr | Self::FetchAnd | Self::Exchange | Self::Forwarded
        )
    }

    /// What it does to the element.
    pub fn effect(self) -> Self {
        match self {
            Self::FetchAdd => Self::Add,
            Self::FetchOr => Self::Or,
            Self::FetchAnd => Self::And,
            other => other,
        }
    }
}

/// A local variable, or a part of one.
#[derive(Clone)]
pub struct Place {
    pub var: Var,
    pub path: Vec<Step>,
}

impl From<Var> for Place {
    fn from(var: Var) -> Self {
        Self { var, path: Vec::new() }
    }
}

impl Place {
    pub fn then(mut self, step: Step) -> Self {
        self.path.push(step);
        self
    }

    pub fn indices(&self) -> impl Iterator<Item = Var> {
        self.path.iter().filter_map(|step| match step {
            Step::Index(index) => Some(*index),
            Step::Field(_) => None,
        })
    }
}

#[derive(Clone)]
pub enum Step {
    Field(syn::Member),
    Index(Var),
}

#[derive(Clone)]
pub enum Argument {
    Value(Var),
    Mutable(Var),
    Closure(Lambda),
    /// A helper or a method that is passed by its name.
    Named(Callee, Vec<syn::GenericArgument>),
    /// `read` and `write` are called only with indices inside `extents`, which is an array.
    View {
        extents: Var,
        /// Unless it is generic.
        rank: Option<usize>,
        /// Its sizes, if it is a tile.
        tile: Option<[TokenStream; 2]>,
        read: Lambda,
        write: Option<Lambda>,
    },
}

#[derive(Clone)]
pub struct Lambda {
    pub parameters: Vec<Var>,
    pub body: Block,
    pub result: Var,
}

#[derive(Clone, Copy)]
pub struct Axis {
    pub counter: Var,
    pub start: Var,
    pub end: Var,
}

impl Axis {
    pub fn literal_count(&self, variables: &Variables) -> Option<i128> {
        Some((variables[self.end].literal? - variables[self.start].literal?).max(0))
    }
}

#[derive(Clone)]
pub enum Domain {
    Axes(Vec<Axis>),
    /// Every index below an array of extents whose length is generic.
    Whole {
        point: Var,
        extents: Var,
    },
}

impl Domain {
    pub fn counters(&self) -> Vec<Var> {
        match self {
            Self::Axes(axes) => axes.iter().map(|axis| axis.counter).collect(),
            Self::Whole { point, .. } => vec![*point],
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BuiltIn {
    Sum,
    Max,
    Min,
}

#[derive(Clone)]
pub struct Combiner {
    pub built_in: Option<BuiltIn>,
    pub identity: Var,
    pub combine: Lambda,
}

impl Combiner {
    /// The operation that it applies to its two operands, in either order, if it does nothing else.
    pub fn sole_operation(&self) -> Option<(Op, Dispatch)> {
        let Lambda { parameters, body, result } = &self.combine;
        let [
            Statement {
                action: Action::Let { var, value: Expr::Op { op, operands, dispatch, .. } },
                ..
            },
        ] = &body[..]
        else {
            return None;
        };
        let takes_both = operands == parameters || operands.iter().rev().eq(parameters);
        (var == result && takes_both).then_some((*op, *dispatch))
    }
}

/// The value at one point of a computed tensor.
#[derive(Clone)]
pub struct Elements {
    pub body: Block,
    pub value: Var,
}

#[derive(Clone)]
pub struct Reduce {
    pub domain: Domain,
    pub elements: Elements,
    pub combiner: Combiner,
    pub ordered: bool,
    pub result: Var,
}

#[derive(Clone)]
pub struct Scan {
    pub axis: Axis,
    pub elements: Elements,
    pub combiner: Combiner,
    /// What precedes the first element.
    pub initial: Var,
    pub total: Var,
    pub body: Block,
}

/// Faults if regrouping one step of a reduction, or swapping its operands, changes the result.
#[derive(Clone)]
pub struct Laws {
    pub combiner: Combiner,
    pub commutes: bool,
    /// The total before the previous element, that element, the total with it, and the next element.
    pub values: [Var; 4],
}

#[derive(Clone, Copy)]
pub enum Watch {
    Begin,
    NextIteration,
    End,
}
