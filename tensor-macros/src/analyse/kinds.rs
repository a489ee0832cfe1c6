//! Infers the kind of each variable, by unifying those that Rust gives one type.
//!
//! It assumes nothing. An index kind is only a claim, which the emitter has rustc confirm.

use std::mem;

use crate::ir::{
    Action, Argument, Axis, Combiner, Domain, Expr, Function, Kind, MemoryId, Op, Place, Point,
    Step, Typing, Var, for_each_statement,
};
use crate::signature::bare;

pub fn infer(function: &mut Function) {
    let count = function.variables.next().0;
    let variables = (0..count).map(|var| function.variables[Var(var)].kind);
    let kinds = variables.chain(function.memories.iter().map(|memory| memory.element));
    let mut types = Types { nodes: Vec::new(), first_memory: count, widenings: Vec::new() };
    for kind in kinds {
        types.add(kind);
    }
    for_each_statement(&function.body, &mut |statement| types.statement(&statement.action));
    types.widen();
    for var in 0..count {
        function.variables[Var(var)].kind = types.kind(var);
    }
}

/// A position in `Types::nodes`. A variable's is its own number.
type Type = usize;

struct Node {
    parent: Type,
    kind: Kind,
    /// The fields of a tuple or a struct, and under `None` the elements of an array.
    parts: Vec<(Option<syn::Member>, Type)>,
}

struct Types {
    nodes: Vec<Node>,
    first_memory: Type,
    /// Pairs whose types may differ, but whose kinds do not.
    widenings: Vec<(Type, Type)>,
}

impl Types {
    fn add(&mut self, kind: Kind) -> Type {
        self.nodes.push(Node { parent: self.nodes.len(), kind, parts: Vec::new() });
        self.nodes.len() - 1
    }

    fn root(&mut self, mut ty: Type) -> Type {
        while self.nodes[ty].parent != ty {
            let grandparent = self.nodes[self.nodes[ty].parent].parent;
            self.nodes[ty].parent = grandparent;
            ty = grandparent;
        }
        ty
    }

    fn kind(&mut self, ty: Type) -> Kind {
        let root = self.root(ty);
        self.nodes[root].kind
    }

    fn claim(&mut self, ty: Type, kind: Kind) {
        let root = self.root(ty);
        self.nodes[root].kind = kind.max(self.nodes[root].kind);
    }

    fn part(&mut self, ty: Type, member: Option<&syn::Member>) -> Type {
        let root = self.root(ty);
        let known = self.nodes[root].parts.iter().find(|(name, _)| name.as_ref() == member);
        known.map(|(_, part)| *part).unwrap_or_else(|| {
            let part = self.add(Kind::Unknown);
            self.nodes[root].parts.push((member.cloned(), part));
            part
        })
    }

    fn unify(&mut self, a: Type, b: Type) {
        let mut pending = vec![(a, b)];
        while let Some((a, b)) = pending.pop() {
            let (kept, merged) = (self.root(a), self.root(b));
            if kept != merged {
                self.nodes[merged].parent = kept;
                self.claim(kept, self.nodes[merged].kind);
                for (member, part) in mem::take(&mut self.nodes[merged].parts) {
                    // It adds no node, so it ends even on a mistake such as `a = [a]`.
                    let parts = &mut self.nodes[kept].parts;
                    match parts.iter().find(|(name, _)| *name == member) {
                        Some((_, known)) => pending.push((*known, part)),
                        None => parts.push((member, part)),
                    }
                }
            }
        }
    }

    fn same(&mut self, vars: &[Var]) {
        for pair in vars.windows(2) {
            self.unify(pair[0].0, pair[1].0);
        }
    }

    fn holds(&mut self, whole: Var, member: Option<&syn::Member>, value: Var) {
        let part = self.part(whole.0, member);
        self.unify(part, value.0);
    }

    fn place(&mut self, place: &Place, value: Var) {
        let ty = place.path.iter().fold(place.var.0, |ty, step| match step {
            Step::Field(member) => self.part(ty, Some(member)),
            Step::Index(index) => {
                self.claim(index.0, Kind::Usize);
                self.part(ty, None)
            }
        });
        self.unify(ty, value.0);
    }

    fn point(&mut self, point: &Point) {
        for var in point.vars() {
            let ty = if matches!(point, Point::Whole(_)) { self.part(var.0, None) } else { var.0 };
            self.claim(ty, Kind::Usize);
        }
    }

    fn access(&mut self, memory: MemoryId, index: &Point, value: Var) {
        self.point(index);
        self.unify(self.first_memory + memory.0, value.0);
    }

    fn axis(&mut self, axis: &Axis) {
        self.same(&[axis.counter, axis.start, axis.end]);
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
            syn::Type::Array(array) => {
                let element = self.part(ty, None);
                self.ascribe(element, &array.elem);
            }
            syn::Type::Tuple(tuple) => {
                for (position, written) in tuple.elems.iter().enumerate() {
                    let field = self.part(ty, Some(&position.into()));
                    self.ascribe(field, written);
                }
            }
            syn::Type::Path(syn::TypePath { qself: None, path }) => {
                let kind = path.get_ident().map(|name| Kind::of_name(&name.to_string()));
                self.claim(ty, kind.unwrap_or(Kind::Unknown));
            }
            _ => {}
        }
    }

    fn statement(&mut self, action: &Action) {
        match action {
            Action::Let { var, value } => self.expression(*var, value),
            Action::Assign { place, value } => self.place(place, *value),
            Action::Store { memory, index, value, old, .. } => {
                self.access(*memory, index, *value);
                self.same(&[*value, old.unwrap_or(*value)]);
            }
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
            Expr::Constant(tokens) => self.claim(var.0, kind_of_constant(&tokens.to_string())),
            Expr::Read(place) => self.place(place, var),
            Expr::Op { op, operands, .. } => self.operation(var, *op, operands),
            Expr::Tuple(fields) => {
                for (position, field) in fields.iter().enumerate() {
                    self.holds(var, Some(&position.into()), *field);
                }
            }
            Expr::Struct { fields, .. } => {
                fields.iter().for_each(|(member, field)| self.holds(var, Some(member), *field));
            }
            Expr::Array(elements) => elements.iter().for_each(|it| self.holds(var, None, *it)),
            Expr::Repeat { value, .. } => self.holds(var, None, *value),
            Expr::WithLast { array, last } => {
                self.same(&[var, *array]);
                self.holds(var, None, *last);
            }
            Expr::Extent { axis: None, .. } => self.point(&Point::Whole(var)),
            Expr::Contains { index, extents, .. } => {
                self.point(index);
                self.point(extents);
            }
            Expr::Load { memory, index } => self.access(*memory, index, var),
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

    fn operation(&mut self, result: Var, op: Op, operands: &[Var]) {
        use Typing::{
            Alike, Bits, Distance, First, FirstFloat, Floats, OfFloat, Same, Step, Widened,
        };

        let (first, typing) = (operands[0], op.typing());
        if matches!(typing, Same | Floats | Alike | Distance) {
            self.same(operands);
        }
        if matches!(typing, Same | Floats | First | FirstFloat | Step) {
            self.same(&[first, result]);
        }
        match typing {
            Floats | FirstFloat | OfFloat => self.claim(first.0, Kind::Float),
            Step => self.claim(operands[1].0, Kind::Usize),
            Bits => self.claim(result.0, Kind::Wrapping),
            Widened => self.widenings.push((first.0, result.0)),
            _ => {}
        }
    }

    /// Kinds only rise, so this ends.
    fn widen(&mut self) {
        let widenings = mem::take(&mut self.widenings);
        let mut changed = true;
        while mem::take(&mut changed) {
            for &(narrow, wide) in &widenings {
                let kinds = [self.kind(narrow), self.kind(wide)];
                changed |= kinds[0] != kinds[1];
                self.claim(narrow, kinds[1]);
                self.claim(wide, kinds[0]);
            }
        }
    }
}

/// The kind of a constant such as `usize::MAX` or `std::f32::consts::PI`.
fn kind_of_constant(path: &str) -> Kind {
    let segments: Vec<_> = path.split("::").map(str::trim).collect();
    match segments[..] {
        [.., owner @ ("f32" | "f64"), "consts", _]
        | [owner, "MIN" | "MAX" | "INFINITY" | "NEG_INFINITY" | "NAN" | "EPSILON"] => {
            Kind::of_name(owner)
        }
        _ => Kind::Unknown,
    }
}
