//! Infers the kind of each variable, by unifying those that Rust gives one type.
//!
//! It assumes nothing. An index kind is only a claim, which the emitter has rustc confirm.

use std::collections::{HashMap, HashSet};
use std::mem;

use super::overloads::{Claims, Open};
use super::types::{Doubt, Part, Type, Types};
use crate::ir::{
    Action, Argument, Axis, Block, Combiner, Dispatch, Domain, Expr, Function, Guess, Kind,
    MemoryId, Op, Origin, Place, Point, Statement, Step, Typing, Var, Variant, Write,
    for_each_statement,
};
use crate::signature::bare;
use crate::source::{Spot, name_of, spot};

/// Gives the calls that the parser has wrongly taken for built-in methods.
pub fn infer(function: &mut Function, claims: Claims) -> Vec<Spot> {
    let mut known = Inference::of(function);
    function.claimed.extend(known.close_operators(claims));
    known.widen();
    // Taking every operator for a number's gives a kind that is right for the cost of most kernels.
    let mut likely = known.clone();
    for Open { result, op, operands, .. } in mem::take(&mut likely.open) {
        likely.operation(result, op, &operands);
    }
    likely.widen();
    for var in (0..function.variables.next().0).map(Var) {
        let (variable, class) = (&mut function.variables[var], known.types.class(var.0));
        (variable.kind, variable.is_number) = (class.kind, class.is_number);
        let guess = likely.types.class(var.0).kind;
        if !class.is_number && class.parts.is_empty() && !guess.is_index() {
            variable.kind = guess;
        }
    }
    for (position, memory) in function.memories.iter_mut().enumerate() {
        memory.is_number = known.types.class(known.first_memory + position).is_number;
        memory.has_arrays = known.has_arrays(known.first_memory + position, 4);
    }
    let open = known.open.iter().map(|it| it.result).collect();
    close(&mut function.body, &function.variables, &open);
    let wrong = function.guesses.iter().filter(|(_, guess)| !known.bears_out(*guess));
    wrong.map(|(span, _)| spot(*span)).collect()
}

fn close(block: &mut Block, variables: &crate::ir::Variables, open: &HashSet<Var>) {
    for Statement { action, .. } in block {
        if let Action::Let { var, value: Expr::Op { op, target, operands, dispatch, .. } } = action
            && !open.contains(var)
        {
            *dispatch = Dispatch::Number;
            // These are forms that the proofs know.
            match (*op, variables[operands[0]].kind) {
                (Op::SubOverflows, Kind::Usize) => *op = Op::Lt,
                (Op::Unsign, Kind::Isize) => (*op, *target) = (Op::CastUnsigned, None),
                _ => {}
            }
        }
        action.blocks_mut().into_iter().for_each(|inner| close(inner, variables, open));
    }
}

/// A variable's type is its own number.
#[derive(Clone, Default)]
pub struct Inference {
    pub types: Types,
    first_memory: Type,
    /// The type that each name stands for.
    named: HashMap<syn::Ident, Type>,
    /// What each length is the length of.
    measured: HashMap<Var, Type>,
    pub open: Vec<Open>,
    /// Each value that a pattern or a literal names a struct or a variant of, with its payload.
    pub payloads: Vec<(Type, Type)>,
    /// Pairs whose types may differ, but whose kinds do not.
    widenings: Vec<(Type, Type)>,
    /// Each signed offset, and the unsigned value that it is added to.
    offsets: Vec<(Type, Type)>,
}

impl Inference {
    fn of(function: &Function) -> Self {
        let mut known = Self { first_memory: function.variables.next().0, ..Self::default() };
        for var in (0..known.first_memory).map(Var) {
            let (variable, ty) = (&function.variables[var], known.types.add(Kind::Unknown));
            if variable.is_number || variable.kind != Kind::Unknown {
                known.types.claim(ty, variable.kind);
            }
        }
        for memory in &function.memories {
            let ty = known.types.add(memory.element);
            known.types.class(ty).is_number |= memory.origin == Origin::Tile;
        }
        for name in &function.number_types {
            let ty = known.types.add(Kind::Unknown);
            known.types.claim(ty, Kind::Unknown);
            known.named.insert(name.clone(), ty);
        }
        for (position, memory) in function.memories.iter().enumerate() {
            memory
                .written_type
                .iter()
                .for_each(|ty| known.ascribe(known.first_memory + position, ty));
        }
        function.declared.iter().for_each(|(var, ty)| known.ascribe(var.0, ty));
        for_each_statement(&function.body, &mut |statement| known.statement(statement));
        known
    }

    fn bears_out(&mut self, guess: Guess) -> bool {
        match guess {
            Guess::Number(var) => self.types.class(var.0).is_number,
            Guess::NoStruct(var) => self.types.doubt(var.0) < Doubt::Structured,
            Guess::Length(var) => self
                .measured
                .get(&var)
                .copied()
                .is_none_or(|it| self.types.has(it, |it| *it == Part::Element)),
            Guess::Option(var) => {
                self.types.class(var.0).doubt == Doubt::None
                    && !self.types.has(var.0, |it| {
                        !["Some", "None"].map(name_of).map(Part::Variant).contains(it)
                    })
            }
        }
    }

    /// Whether an array that is a field of it is indexed, up to this depth.
    fn has_arrays(&mut self, ty: Type, depth: usize) -> bool {
        let fields =
            self.types.class(ty).parts.clone().into_iter().filter(|(way, _)| *way != Part::Element);
        depth > 0
            && fields.into_iter().any(|(_, field)| {
                self.types.has(field, |it| *it == Part::Element)
                    || self.has_arrays(field, depth - 1)
            })
    }

    fn same(&mut self, vars: &[Var]) {
        for pair in vars.windows(2) {
            self.types.unify(pair[0].0, pair[1].0);
        }
    }

    fn holds(&mut self, whole: Type, way: Part, value: Var) {
        let part = self.types.part(whole, way);
        self.types.unify(part, value.0);
    }

    fn payload(&mut self, whole: Var, name: u64) -> Type {
        let payload = self.types.part(whole.0, Part::Variant(name));
        self.payloads.push((whole.0, payload));
        payload
    }

    fn follow(&mut self, whole: Type, path: &[Step]) -> Type {
        path.iter().fold(whole, |ty, step| match step {
            Step::Field(member) => self.types.part(ty, Part::Field(member.clone())),
            Step::Index(index) => {
                self.types.claim(index.0, Kind::Usize);
                self.types.part(ty, Part::Element)
            }
        })
    }

    fn measure(&mut self, len: Var, whole: Type, path: &[Step]) {
        let array = self.follow(whole, path);
        self.measured.insert(len, array);
    }

    fn reaches(&mut self, whole: Type, path: &[Step], value: Var) {
        let ty = self.follow(whole, path);
        self.types.unify(ty, value.0);
    }

    fn point(&mut self, point: &Point) {
        for var in point.vars() {
            let ty = if matches!(point, Point::Whole(_)) {
                self.types.part(var.0, Part::Element)
            } else {
                var.0
            };
            self.types.claim(ty, Kind::Usize);
        }
    }

    fn access(&mut self, memory: MemoryId, (index, path): (&Point, &[Step]), value: Var) {
        self.point(index);
        self.reaches(self.first_memory + memory.0, path, value);
    }

    fn axis(&mut self, axis: &Axis) {
        self.same(&[axis.counter, axis.start, axis.end]);
        self.types.claim(axis.counter.0, Kind::Unknown);
    }

    fn domain(&mut self, domain: &Domain) {
        match domain {
            Domain::Axes(axes) => axes.iter().for_each(|axis| self.axis(axis)),
            Domain::Whole { point, extents } => {
                self.same(&[*point, *extents]);
                self.point(&Point::Whole(*point));
            }
        }
    }

    fn combiner(&mut self, combiner: &Combiner, values: &[Var]) {
        let own = [combiner.identity, combiner.combine.result];
        self.same(&[&own, &combiner.combine.parameters[..], values].concat());
    }

    fn ascribe(&mut self, ty: Type, written: &syn::Type) {
        match bare(written) {
            syn::Type::Reference(reference) => self.ascribe(ty, &reference.elem),
            syn::Type::Array(array) => {
                let element = self.types.part(ty, Part::Element);
                self.ascribe(element, &array.elem);
            }
            syn::Type::Tuple(tuple) => {
                for (position, written) in tuple.elems.iter().enumerate() {
                    let field = self.types.part(ty, Part::Field(position.into()));
                    self.ascribe(field, written);
                }
            }
            syn::Type::Path(syn::TypePath { qself: None, path }) => self.ascribe_path(ty, path),
            _ => {}
        }
    }

    fn ascribe_path(&mut self, ty: Type, path: &syn::Path) {
        let Some(last) = path.segments.last() else { return };
        let kind = Kind::of_name(&last.ident.to_string());
        if last.ident == "bool" || (path.segments.len() > 1 && last.ident == "Acc") {
            return self.types.claim(ty, Kind::Unknown);
        }
        if let Some(name) = path.get_ident() {
            if kind != Kind::Unknown {
                return self.types.claim(ty, kind);
            }
            let same = *self.named.entry(name.clone()).or_insert(ty);
            self.types.unify(same, ty);
        }
        if last.ident != "Option" {
            let class = self.types.class(ty);
            class.doubt = class.doubt.max(Doubt::Named);
        }
    }

    fn statement(&mut self, Statement { action, span, .. }: &Statement) {
        match action {
            Action::Let { var, value: Expr::Op { op, operands, dispatch, .. } }
                if *dispatch != Dispatch::Number =>
            {
                if op.is_comparison() || (*op == Op::Cast && *dispatch != Dispatch::Into) {
                    self.types.claim(var.0, Kind::Unknown);
                }
                if *dispatch == Dispatch::Pattern {
                    self.same(operands);
                }
                let (op, dispatch, operands) = (*op, *dispatch, operands.clone());
                self.open.push(Open { result: *var, op, dispatch, operands, span: *span });
            }
            Action::Let { var, value } => self.expression(*var, value),
            Action::Assign { place, value } => self.reaches(place.var.0, &place.path, *value),
            Action::Store { memory, index, path, value, expected, old, how } => {
                self.access(*memory, (index, path), *value);
                self.same(&[*value, old.unwrap_or(*value), expected.unwrap_or(*value)]);
                if !matches!(how, Write::Plain | Write::Forwarded) {
                    self.types.claim(value.0, Kind::Unknown);
                }
            }
            Action::If { condition, .. } => self.types.claim(condition.0, Kind::Unknown),
            Action::CheckIndex { index, extents, .. } => {
                self.point(index);
                self.point(extents);
            }
            Action::Assume { low: a, high: b, .. } | Action::SameType { witness: a, var: b } => {
                self.same(&[*a, *b]);
            }
            Action::Ascribe { var, ty } => self.ascribe(var.0, ty),
            Action::For { axis, .. } => self.axis(axis),
            Action::Par { domain, .. } => self.domain(domain),
            Action::Reduce(it) => {
                self.domain(&it.domain);
                self.combiner(&it.combiner, &[it.elements.value, it.result]);
            }
            Action::Scan(it) => {
                self.axis(&it.axis);
                self.combiner(&it.combiner, &[it.elements.value, it.initial, it.total]);
            }
            _ => {}
        }
    }

    fn expression(&mut self, var: Var, value: &Expr) {
        match value {
            Expr::Constant(tokens) => self.constant(var, tokens),
            Expr::Read(place) => self.reaches(place.var.0, &place.path, var),
            Expr::Len(Place { var: whole, path }) => self.measure(var, whole.0, path),
            Expr::PartLen { memory, path } => self.measure(var, self.first_memory + memory.0, path),
            Expr::Op { op, operands, .. } => self.operation(var, *op, operands),
            Expr::Tuple(fields) => {
                for (position, field) in fields.iter().enumerate() {
                    self.holds(var.0, Part::Field(position.into()), *field);
                }
            }
            Expr::Struct { path, fields } => {
                let payload = self.payload(var, crate::source::variant_of(path));
                for (member, field) in fields {
                    self.holds(payload, Part::Field(member.clone()), *field);
                }
            }
            Expr::Variant(Variant::Is, ..) | Expr::Identity(_) => {
                self.types.claim(var.0, Kind::Unknown)
            }
            Expr::Variant(how, name, operand) => {
                let (whole, part) =
                    if *how == Variant::Payload { (*operand, var) } else { (var, *operand) };
                let payload = self.payload(whole, *name);
                self.types.unify(payload, part.0);
            }
            Expr::Array(elements) => {
                elements.iter().for_each(|it| self.holds(var.0, Part::Element, *it))
            }
            Expr::Repeat { value, .. } => self.holds(var.0, Part::Element, *value),
            Expr::WithLast { array, last } => {
                self.same(&[var, *array]);
                self.holds(var.0, Part::Element, *last);
            }
            Expr::Extent { axis: None, .. } => self.point(&Point::Whole(var)),
            Expr::Contains { index, extents, .. } => {
                self.types.claim(var.0, Kind::Unknown);
                self.point(index);
                self.point(extents);
            }
            Expr::Load { memory, index, path } => self.access(*memory, (index, path), var),
            Expr::Call { arguments, .. } => {
                for argument in arguments {
                    if let Argument::View { extents, .. } = argument {
                        self.point(&Point::Whole(*extents));
                    }
                }
            }
            _ => {}
        }
    }

    pub fn operation(&mut self, result: Var, op: Op, operands: &[Var]) {
        use Typing::{
            Alike, Bits, Distance, First, FirstFloat, Floats, OfFloat, Same, Step, Widened,
        };

        let (first, typing) = (operands[0], op.typing());
        operands.iter().chain([&result]).for_each(|it| self.types.claim(it.0, Kind::Unknown));
        if op == Op::Unsign {
            self.offsets.push((first.0, result.0));
        }
        if matches!(typing, Same | Floats | Alike | Distance) {
            self.same(operands);
        }
        if matches!(typing, Same | Floats | First | FirstFloat | Step) {
            self.same(&[first, result]);
        }
        match typing {
            Floats | FirstFloat | OfFloat => self.types.claim(first.0, Kind::Float),
            Step => self.types.claim(operands[1].0, Kind::Usize),
            Bits => self.types.claim(result.0, Kind::Wrapping),
            Widened => self.widenings.push((first.0, result.0)),
            _ => {}
        }
    }

    /// Knows a constant such as `usize::MAX`, `T::ZERO` or `std::f32::consts::PI`.
    fn constant(&mut self, var: Var, tokens: &proc_macro2::TokenStream) {
        let path = tokens.to_string();
        let segments: Vec<_> = path.split("::").map(str::trim).collect();
        let (owner, is_accumulator) = match segments[..] {
            [.., owner @ ("f32" | "f64"), "consts", _] => (owner, false),
            [
                owner,
                ref middle @ ..,
                "MIN" | "MAX" | "INFINITY" | "NEG_INFINITY" | "NAN" | "EPSILON" | "MIN_POSITIVE"
                | "ZERO" | "ONE",
            ] if matches!(middle, [] | ["Acc"]) => (owner, !middle.is_empty()),
            ["true" | "false"] => return self.types.claim(var.0, Kind::Unknown),
            _ => return,
        };
        let named = self.named.iter().find(|(name, _)| *name == owner).map(|(_, ty)| *ty);
        let kind = Kind::of_name(owner);
        if kind != Kind::Unknown
            || is_accumulator
            || named.is_some_and(|ty| self.types.class(ty).is_number)
        {
            self.types.claim(var.0, kind);
        }
    }

    /// Kinds only rise, so this ends.
    fn widen(&mut self) {
        let mut changed = true;
        while mem::take(&mut changed) {
            for &(narrow, wide) in &self.widenings {
                let kinds = [narrow, wide].map(|it| self.types.class(it).kind);
                changed |= kinds[0] != kinds[1];
                self.types.claim(narrow, kinds[1]);
                self.types.claim(wide, kinds[0]);
            }
        }
        for &(signed, unsigned) in &self.offsets {
            if self.types.class(unsigned).kind == Kind::Usize {
                self.types.claim(signed, Kind::Isize);
            }
        }
    }
}
