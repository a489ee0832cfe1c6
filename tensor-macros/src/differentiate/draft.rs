//! A derivative while it is written: its statements, its memories, and the types of its values.

use std::collections::HashMap;

use super::typing::{Typed, Witnesses};
use crate::ir::{
    Action, Axis, Block, Builder, BuiltIn, Combiner, Dispatch, Domain, Elements, Expr, Kind,
    Lambda, Memory, MemoryId, Op, Origin, Place, Point, Reduce, Renaming, Safety, Statement, Step,
    TileOp, Var, for_each_memory,
};

pub struct Draft<'a> {
    pub b: Builder<'a>,
    pub memories: Vec<Memory>,
    pub witnesses: Witnesses,
}

/// The passes that write into a draft.
pub trait Writes<'a>: Sized {
    fn draft(&mut self) -> &mut Draft<'a>;

    fn inner<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> (Block, T) {
        let outer = self.draft().b.open();
        let written = write(self);
        (self.draft().b.close(outer), written)
    }

    fn lambda(&mut self, arity: usize, write: impl FnOnce(&mut Self, &[Var]) -> Var) -> Lambda {
        let parameters: Vec<_> = (0..arity).map(|_| self.draft().b.fresh(Kind::Unknown)).collect();
        let (body, result) = self.inner(|it| write(it, &parameters));
        Lambda { parameters, body, result }
    }

    /// A `par` over every index below `extents`.
    fn each_index(&mut self, extents: &Point, write: impl FnOnce(&mut Self, Point)) {
        let b = &mut self.draft().b;
        let (domain, index) = match extents {
            Point::Axes(axes) if axes.is_empty() => return write(self, extents.clone()),
            Point::Axes(axes) => {
                let domain = Domain::Axes(axes.iter().map(|end| b.axis_below(*end)).collect());
                let index = Point::Axes(domain.counters());
                (domain, index)
            }
            Point::Whole(extents) => {
                let point = b.fresh(Kind::Unknown);
                (Domain::Whole { point, extents: *extents }, Point::Whole(point))
            }
        };
        let (body, ()) = self.inner(|it| write(it, index));
        self.draft().b.push(Action::Par { domain, body, proved: true });
    }
}

impl<'a> Writes<'a> for Draft<'a> {
    fn draft(&mut self) -> &mut Self {
        self
    }
}

impl<'a> Draft<'a> {
    pub fn new(b: Builder<'a>, memories: Vec<Memory>) -> Self {
        Self { b, memories, witnesses: Witnesses::default() }
    }

    pub fn is_number(&self, var: Var) -> bool {
        self.b.variables[var].is_number
    }

    /// A value that holds a derivative, or a part of a formula for one.
    pub fn define(&mut self, is_number: bool, value: Expr) -> Var {
        let var = self.b.define(if is_number { Kind::Float } else { Kind::Unknown }, value);
        self.b.variables[var].is_number = is_number;
        var
    }

    pub fn apply(&mut self, op: Op, operands: &[Var]) -> Var {
        self.define(true, Expr::of_numbers(op, operands.to_vec(), Safety::Unknown))
    }

    fn on_any(&mut self, op: Op, is_number: bool, operands: Vec<Var>) -> Var {
        let dispatch = if is_number { Dispatch::Number } else { Dispatch::Parts };
        let target = (op == Op::Carry).then(|| Box::new(syn::parse_quote!(_)));
        self.define(is_number, Expr::Op { op, target, operands, safety: Safety::Unknown, dispatch })
    }

    pub fn plus(&mut self, a: Var, b: Var) -> Var {
        let is_number = self.is_number(a);
        self.on_any(if is_number { Op::Add } else { Op::Plus }, is_number, vec![a, b])
    }

    /// The same number in the type of its derivative.
    pub fn lift(&mut self, value: Var) -> Var {
        self.on_any(Op::Lift, self.is_number(value), vec![value])
    }

    /// The same value as its `Value::__Gradient`.
    pub fn pack(&mut self, value: Var) -> Var {
        self.on_any(Op::Lift, false, vec![value])
    }

    /// `value` in whichever type its use asks for. `is_number` says that both are numbers.
    pub fn carry(&mut self, value: Var, is_number: bool) -> Var {
        self.on_any(Op::Carry, is_number, vec![value])
    }

    /// `value` in the type of `witness`.
    pub fn carry_to(&mut self, value: Var, witness: Var) -> Var {
        let carried = self.carry(value, self.is_number(value) && self.is_number(witness));
        self.typed(carried, witness)
    }

    pub fn typed(&mut self, var: Var, witness: Var) -> Var {
        self.b.same_type(witness, var);
        let Self { b, .. } = self;
        let like = b.variables[witness].clone();
        (b.variables[var].kind, b.variables[var].is_number) = (like.kind, like.is_number);
        var
    }

    pub fn blank(&mut self, witness: Var) -> Var {
        let blank = self.define(false, Expr::Blank);
        self.typed(blank, witness)
    }

    /// A witness of the type of a value that the draft has.
    pub fn witness_of(&mut self, value: Var) -> Var {
        let witness = self.b.witness();
        self.b.same_type(witness, value);
        self.like(witness, value)
    }

    /// Gives `var`, which now has what is known of the type of `other`.
    pub fn like(&mut self, var: Var, other: Var) -> Var {
        let other = self.b.variables[other].clone();
        let own = &mut self.b.variables[var];
        (own.kind, own.is_number, own.least_numbers) =
            (other.kind, other.is_number, other.least_numbers);
        var
    }

    /// The type of a variable of the source.
    pub fn type_of(&mut self, var: Var) -> Var {
        self.witnesses.of(self.b.variables, var, Typed::Own)
    }

    /// The type that holds its derivative.
    pub fn derivative_type(&mut self, var: Var) -> Var {
        self.witnesses.of(self.b.variables, var, Typed::Derivative)
    }

    /// The type that holds it as a part of another, or between functions.
    pub fn packed_type(&mut self, var: Var) -> Var {
        self.witnesses.of(self.b.variables, var, Typed::Packed)
    }

    /// The zero derivative of a variable of the source.
    pub fn zero(&mut self, var: Var) -> Var {
        let witness = self.derivative_type(var);
        self.blank(witness)
    }

    /// `value`, which has one of the types that go with `var`, in that of its derivative.
    pub fn raised(&mut self, value: Var, var: Var) -> Var {
        let witness = self.derivative_type(var);
        self.carry_to(value, witness)
    }

    /// A derivative, or zero, in the type of `var` itself.
    pub fn lowered(&mut self, derivative: Option<Var>, var: Var) -> Var {
        let witness = self.type_of(var);
        self.or_zero(derivative, witness)
    }

    /// The same in its packed type.
    pub fn packed(&mut self, derivative: Option<Var>, var: Var) -> Var {
        let witness = self.packed_type(var);
        self.or_zero(derivative, witness)
    }

    /// A zero of the type of `var`.
    pub fn blank_like(&mut self, var: Var) -> Var {
        self.lowered(None, var)
    }

    fn or_zero(&mut self, derivative: Option<Var>, witness: Var) -> Var {
        match derivative {
            Some(derivative) => self.carry_to(derivative, witness),
            None => self.blank(witness),
        }
    }

    pub fn read(&mut self, var: Var) -> Var {
        let copy = self.b.read(var);
        self.like(copy, var)
    }

    pub fn mutable(&mut self, initial: Var) -> Var {
        let var = self.b.mutable(initial);
        self.like(var, initial)
    }

    pub fn field(&mut self, whole: Var, path: &[usize]) -> Var {
        let path = path.iter().map(|at| Step::Field((*at).into())).collect();
        self.b.read(Place { var: whole, path })
    }

    pub fn tuple(&mut self, fields: Vec<Var>) -> Var {
        self.define(false, Expr::Tuple(fields))
    }

    /// The sum of `value`, which `body` computes, over `domain`.
    pub fn sum(&mut self, domain: Domain, mut body: Block, value: Var) -> Var {
        let is_number = self.is_number(value);
        let identity = self
            .define(is_number, if is_number { Expr::Identity(BuiltIn::Sum) } else { Expr::Blank });
        let (last, value) =
            self.inner(|d| if is_number { d.apply(Op::Term, &[value]) } else { value });
        body.extend(last);
        let combine = self.lambda(2, |d, sides| {
            let [a, b] = [0, 1].map(|at| d.like(sides[at], value));
            d.plus(a, b)
        });
        let combiner = Combiner { built_in: is_number.then_some(BuiltIn::Sum), identity, combine };
        let result = self.b.fresh(Kind::Unknown);
        let elements = Elements { body, value };
        self.b.push(Action::Reduce(Box::new(Reduce {
            domain,
            elements,
            combiner,
            ordered: false,
            result,
        })));
        self.like(result, value)
    }

    /// Declares memory whose elements must be written before they are read.
    pub fn scratch(
        &mut self,
        name: &str,
        origin: Origin,
        extents: Point,
        is_number: bool,
    ) -> MemoryId {
        let memory = MemoryId(self.memories.len());
        let lens = match &extents {
            Point::Axes(axes) if !axes.is_empty() => axes.clone(),
            whole => vec![self.product(whole)],
        };
        let local = Memory::local(syn::Ident::new(name, self.b.span), origin, Vec::new());
        self.memories.push(Memory { extents, is_number, is_mutable: true, ..local });
        self.b.push(Action::Scratch { memory, extents: lens, element: None });
        memory
    }

    /// The same, with the shape of `other`.
    pub fn scratch_like(&mut self, name: &str, other: MemoryId) -> MemoryId {
        let Memory { origin, extents, is_number, .. } = self.memories[other.0].clone();
        self.scratch(
            name,
            if origin == Origin::Tile { origin } else { Origin::Scratch },
            extents,
            is_number,
        )
    }

    /// Fills it with zeros of the type of `witness`.
    pub fn clear(&mut self, memory: MemoryId, witness: Var) {
        let extents = self.memories[memory.0].extents.clone();
        let fill = |d: &mut Self, extents: &Point| {
            d.each_index(extents, |d, index| {
                let zero = d.blank(witness);
                d.b.push(Action::store(memory, index, zero));
            });
        };
        if self.memories[memory.0].origin != Origin::Tile {
            return fill(self, &extents);
        }
        // The body writes nothing, and only gives the tile its type.
        let live = [self.b.index(0); 2];
        let (body, ()) = self.inner(|d| fill(d, &Point::Axes(live.into())));
        self.b.push(Action::Tiles {
            op: TileOp::Fill { tile: memory, live, is_operand: false, window: None },
            body,
        });
    }

    pub fn load(&mut self, memory: MemoryId, index: Point) -> Var {
        self.define(self.memories[memory.0].is_number, Expr::load(memory, index))
    }

    /// Folds `step` over the coordinates of some points of one rank, which may be generic.
    fn fold_axes(
        &mut self,
        initial: Var,
        points: &[&Point],
        step: impl Fn(&mut Builder<'_>, Var, &[Var]) -> Var,
    ) -> Var {
        let b = &mut self.b;
        let Point::Whole(first) = points[0] else {
            return (0..points[0].vars().len()).fold(initial, |so_far, axis| {
                step(b, so_far, &points.iter().map(|it| it.vars()[axis]).collect::<Vec<_>>())
            });
        };
        let (state, rank) = (b.mutable(initial), b.define(Kind::Usize, Expr::Len((*first).into())));
        let axis = b.axis_below(rank);
        b.repeat(axis, |b| {
            let coordinates: Vec<_> =
                points.iter().map(|it| b.coordinate(it.vars()[0], axis.counter)).collect();
            let so_far = b.read(state);
            let next = step(b, so_far, &coordinates);
            b.assign(state, next);
        });
        b.read(state)
    }

    pub fn product(&mut self, extents: &Point) -> Var {
        let one = self.b.index(1);
        self.fold_axes(one, &[extents], |b, so_far, it| b.op(Op::SaturatingMul, &[so_far, it[0]]))
    }

    /// The position of `index` in row-major order.
    pub fn position(&mut self, index: &Point, extents: &Point) -> Var {
        let zero = self.b.index(0);
        self.fold_axes(zero, &[index, extents], |b, so_far, it| {
            let scaled = b.exact(Op::Mul, &[so_far, it[1]]);
            b.exact(Op::Add, &[scaled, it[0]])
        })
    }

    /// How far the counter has come.
    pub fn steps(&mut self, axis: Axis) -> Var {
        if self.b.is_zero(axis.start) && self.b.variables[axis.counter].kind == Kind::Usize {
            return axis.counter;
        }
        let op =
            if self.b.variables[axis.counter].kind == Kind::Usize { Op::Sub } else { Op::Span };
        let operands =
            if op == Op::Sub { [axis.counter, axis.start] } else { [axis.start, axis.counter] };
        self.b.exact(op, &operands)
    }

    pub fn count(&mut self, axis: Axis) -> Var {
        if self.b.variables[axis.end].kind == Kind::Usize {
            self.b.count(axis.start, axis.end)
        } else {
            self.b.op(Op::Span, &[axis.start, axis.end])
        }
    }

    /// A copy with new names, and with a new memory for each that it declares.
    pub fn copy(
        &mut self,
        block: &[Statement],
        names: &mut Renaming,
        memories: &mut HashMap<MemoryId, MemoryId>,
    ) -> Block {
        let mut copy = self.b.copy(block, names);
        crate::ir::for_each_statement(&copy, &mut |it| {
            if let Action::Scratch { memory, .. } = it.action {
                let mut own = self.memories[memory.0].clone();
                own.extents = renamed(&own.extents, names);
                memories.insert(memory, MemoryId(self.memories.len()));
                self.memories.push(own);
            }
        });
        for_each_memory(&mut copy, &mut |it| *it = memories.get(it).copied().unwrap_or(*it));
        copy
    }
}

pub fn renamed(point: &Point, names: &Renaming) -> Point {
    match point {
        Point::Axes(axes) => Point::Axes(axes.iter().map(|it| names.of(*it)).collect()),
        Point::Whole(array) => Point::Whole(names.of(*array)),
    }
}

pub fn renamed_path(path: &[Step], names: &Renaming) -> Vec<Step> {
    let step = |step: &Step| match step {
        Step::Index(at) => Step::Index(names.of(*at)),
        field => field.clone(),
    };
    path.iter().map(step).collect()
}

/// The same points, with new counters.
pub fn renamed_domain(b: &mut Builder<'_>, domain: &Domain, names: &mut Renaming) -> Domain {
    match domain {
        Domain::Axes(axes) => {
            Domain::Axes(axes.iter().map(|it| renamed_axis(b, *it, names)).collect())
        }
        Domain::Whole { point, extents } => {
            Domain::Whole { extents: names.of(*extents), point: names.fresh(b.variables, *point) }
        }
    }
}

pub fn renamed_axis(
    b: &mut Builder<'_>,
    Axis { counter, start, end }: Axis,
    names: &mut Renaming,
) -> Axis {
    Axis { start: names.of(start), end: names.of(end), counter: names.fresh(b.variables, counter) }
}
