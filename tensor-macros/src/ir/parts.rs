//! What each statement reads and defines, and the scopes of its blocks.
//!
//! This is the one description of that. The walks, the copy, the printer and the verifier follow it.

use super::{
    Action, Argument, Axis, Block, Combiner, Domain, Elements, Expr, Flow, Lambda, LaneLoop, Laws,
    Place, Point, Product, Reduce, Scan, Spread, Step, TileOp, Var, Versions, Window,
};

/// The parts of a statement come in the order in which they take effect.
pub enum Part<V, B> {
    /// It is read or assigned.
    Use(V),
    Define(V),
    /// Its variables stay in scope after it.
    Block(B),
    /// What is defined after this is in scope until the matching `Leave`.
    Enter,
    Leave,
    /// Names a variable of a block that has been left, as a hint.
    Mention(V),
}

/// Gives `parts` and `parts_mut` one body.
macro_rules! parts {
    ($Walk:ident, $parts:ident $(, $mutable:ident)?) => {
        struct $Walk<'a, 'f>(&'f mut dyn FnMut(Part<&'a $($mutable)? Var, &'a $($mutable)? Block>));

        impl Action {
            pub fn $parts<'a>(
                &'a $($mutable)? self,
                visit: &mut dyn FnMut(Part<&'a $($mutable)? Var, &'a $($mutable)? Block>),
            ) {
                $Walk(visit).action(self);
            }
        }

        impl<'a> $Walk<'a, '_> {
            fn uses(&mut self, vars: impl IntoIterator<Item = &'a $($mutable)? Var>) {
                vars.into_iter().for_each(|var| self.0(Part::Use(var)));
            }

            fn defines(&mut self, vars: impl IntoIterator<Item = &'a $($mutable)? Var>) {
                vars.into_iter().for_each(|var| self.0(Part::Define(var)));
            }

            /// `defined` are in scope in `block`, which then hands back `results`.
            fn scope(
                &mut self,
                defined: impl IntoIterator<Item = &'a $($mutable)? Var>,
                block: &'a $($mutable)? Block,
                results: impl IntoIterator<Item = &'a $($mutable)? Var>,
            ) {
                self.0(Part::Enter);
                self.defines(defined);
                self.0(Part::Block(block));
                self.uses(results);
                self.0(Part::Leave);
            }

            fn point(&mut self, point: &'a $($mutable)? Point) {
                match point {
                    Point::Axes(axes) => self.uses(axes),
                    Point::Whole(array) => self.uses([array]),
                }
            }

            fn path(&mut self, path: &'a $($mutable)? [Step]) {
                for step in path {
                    if let Step::Index(at) = step {
                        self.uses([at]);
                    }
                }
            }

            fn place(&mut self, Place { var, path }: &'a $($mutable)? Place) {
                self.path(path);
                self.uses([var]);
            }

            /// Gives the counter.
            fn axis(&mut self, Axis { counter, start, end }: &'a $($mutable)? Axis) -> &'a $($mutable)? Var {
                self.uses([start, end]);
                counter
            }

            fn domain(&mut self, domain: &'a $($mutable)? Domain) -> Vec<&'a $($mutable)? Var> {
                match domain {
                    Domain::Axes(axes) => axes.into_iter().map(|axis| self.axis(axis)).collect(),
                    Domain::Whole { point, extents } => {
                        self.uses([extents]);
                        vec![point]
                    }
                }
            }

            fn lambda(&mut self, Lambda { parameters, body, result }: &'a $($mutable)? Lambda) {
                self.scope(parameters, body, [result]);
            }

            fn combiner(&mut self, Combiner { identity, combine, .. }: &'a $($mutable)? Combiner) {
                self.uses([identity]);
                self.lambda(combine);
            }

            fn window(&mut self, Window { corner, .. }: &'a $($mutable)? Window) {
                self.uses(corner.into_iter().flatten());
            }

            fn expression(&mut self, value: &'a $($mutable)? Expr) {
                match value {
                    Expr::Constant(_) | Expr::Blank | Expr::Identity(_) => {}
                    Expr::Extent { .. } | Expr::PartLen { .. } | Expr::SwapAxes { .. } => {}
                    Expr::Read(place) => self.place(place),
                    Expr::Op { operands, .. }
                    | Expr::Invoke { operands, .. }
                    | Expr::Ask(_, operands)
                    | Expr::Tuple(operands)
                    | Expr::Array(operands) => self.uses(operands),
                    Expr::Repeat { value: var, .. }
                    | Expr::FuseAxes { extents: var, .. }
                    | Expr::Variant(_, _, var)
                    | Expr::Pack(var)
                    | Expr::Len(Place { var, .. }) => self.uses([var]),
                    Expr::WithLast { array, last } => self.uses([array, last]),
                    Expr::Dot { sources, by_instruction, arrays, times, total, .. } => {
                        self.uses(sources.into_iter().chain(arrays).chain([by_instruction, times, total]));
                    }
                    Expr::Struct { fields, .. } => self.uses(fields.into_iter().map(|(_, var)| var)),
                    Expr::Contains { index, extents, .. } => [index, extents].into_iter().for_each(|it| self.point(it)),
                    Expr::Load { index, path, .. } => {
                        self.point(index);
                        self.path(path);
                    }
                    Expr::Call { arguments, .. } => arguments.into_iter().for_each(|argument| match argument {
                        Argument::Value(var) | Argument::Mutable(var) => self.uses([var]),
                        Argument::Closure(lambda) => self.lambda(lambda),
                        Argument::Named(..) => {}
                        Argument::View { extents, read, write, .. } => {
                            self.uses([extents]);
                            [read].into_iter().chain(write).for_each(|it| self.lambda(it));
                        }
                    }),
                }
            }

            fn tiles(&mut self, op: &'a $($mutable)? TileOp, body: &'a $($mutable)? Block) {
                match op {
                    TileOp::Fill { live, window, .. } => {
                        self.uses(live);
                        window.into_iter().for_each(|it| self.window(it));
                    }
                    TileOp::Transpose { window, live, .. } => {
                        self.uses(live);
                        self.window(window);
                    }
                    TileOp::Multiply(product) => {
                        let Product { live, strips, window, .. } = &$($mutable)? **product;
                        self.uses(live);
                        if let Some((window, shape)) = window {
                            self.uses(shape);
                            self.window(window);
                        }
                        if let Some(super::Strips { rows: Axis { counter, start, end }, column }) = strips {
                            self.scope([start, end], body, []);
                            return [counter, column].into_iter().for_each(|it| self.0(Part::Mention(it)));
                        }
                    }
                }
                self.scope([], body, []);
            }

            fn lanes(&mut self, LaneLoop { axis, body, flow, interior, .. }: &'a $($mutable)? LaneLoop) {
                let counter = self.axis(axis);
                interior.into_iter().for_each(|it| self.uses([&$($mutable)? it.plus, &$($mutable)? it.minus]));
                match flow {
                    Flow::Nothing => self.scope([counter], body, []),
                    Flow::Fold { combiner, values, results } => {
                        self.scope([counter], body, values);
                        self.combiner(combiner);
                        self.defines(results);
                    }
                    Flow::Prefix { combiner, value, initial, total, rest, result } => {
                        self.prefixes([initial, counter, value, total], [body, rest], combiner);
                        self.defines([result]);
                    }
                }
            }

            fn prefixes(
                &mut self,
                [initial, counter, value, total]: [&'a $($mutable)? Var; 4],
                [elements, body]: [&'a $($mutable)? Block; 2],
                combiner: &'a $($mutable)? Combiner,
            ) {
                self.uses([initial]);
                self.0(Part::Enter);
                self.defines([counter]);
                self.scope([], elements, [value]);
                self.scope([total], body, []);
                self.0(Part::Leave);
                self.combiner(combiner);
            }

            fn action(&mut self, action: &'a $($mutable)? Action) {
                match action {
                    Action::Let { var, value } => {
                        self.expression(value);
                        self.defines([var]);
                    }
                    Action::Assign { place, value } | Action::Accumulate { place, value } => {
                        self.place(place);
                        self.uses([value]);
                    }
                    Action::Store { index, path, value, expected, old, .. } => {
                        self.point(index);
                        self.path(path);
                        self.uses([value].into_iter().chain(expected));
                        self.defines(old);
                    }
                    Action::CheckIndex { index, extents, .. } => [index, extents].into_iter().for_each(|it| self.point(it)),
                    Action::Scratch { extents, .. } => self.uses(extents),
                    Action::Prefetch { index, .. } => self.point(index),
                    Action::Ascribe { var, .. } => self.uses([var]),
                    Action::Witness(var) => self.defines([var]),
                    Action::SameType { witness: a, var: b } | Action::Assume { low: a, high: b, .. } => self.uses([a, b]),
                    Action::Injected { view, index, of } => {
                        self.uses([view]);
                        [index].into_iter().chain(of).for_each(|it| self.point(it));
                    }
                    Action::If { condition, then, otherwise } => {
                        self.uses([condition]);
                        [then, otherwise].into_iter().for_each(|it| self.scope([], it, []));
                    }
                    Action::Labelled { body, .. } | Action::Loop(body) => self.scope([], body, []),
                    Action::Print { body, names, .. } => self.scope([], body, names.into_iter().map(|(_, var)| var)),
                    Action::For { axis, body } => {
                        let counter = self.axis(axis);
                        self.scope([counter], body, []);
                    }
                    Action::Par { domain, body, .. } => {
                        let counters = self.domain(domain);
                        self.scope(counters, body, []);
                    }
                    Action::Reduce(it) => {
                        let Reduce { domain, elements: Elements { body, value }, combiner, result, .. } = &$($mutable)? **it;
                        let counters = self.domain(domain);
                        self.scope(counters, body, [value]);
                        self.combiner(combiner);
                        self.defines([result]);
                    }
                    Action::Scan(it) => {
                        let Scan { axis, elements, combiner, initial, total, body } = &$($mutable)? **it;
                        let (counter, Elements { body: each, value }) = (self.axis(axis), elements);
                        self.prefixes([initial, counter, value, total], [each, body], combiner);
                    }
                    Action::TestLaws(it) => {
                        let Laws { combiner, values, .. } = &$($mutable)? **it;
                        self.uses(values);
                        self.combiner(combiner);
                    }
                    Action::Tiles { op, body } => self.tiles(op, body),
                    Action::Spread(it) => {
                        let Spread { cuts, work, grain, body, merge, .. } = &$($mutable)? **it;
                        self.uses([work].into_iter().chain(&$($mutable)? grain.inner_parts));
                        let mut ends = Vec::new();
                        for super::Cut { start, end, part_start, part_end } in cuts {
                            self.uses([start, end]);
                            ends.extend([part_start, part_end]);
                        }
                        let Some((combiner, value, merged)) = merge else { return self.scope(ends, body, []) };
                        self.scope(ends, body, [value]);
                        self.combiner(combiner);
                        self.defines([merged]);
                    }
                    Action::Lanes(it) => self.lanes(it),
                    Action::Versions(it) => {
                        let Versions { needs: super::Needs { condition, packed, .. }, then, otherwise } = &$($mutable)? **it;
                        self.uses(condition.into_iter().chain(packed.into_iter().flat_map(|(_, extents)| extents)));
                        [then, otherwise].into_iter().for_each(|it| self.scope([], it, []));
                    }
                    Action::Fail { .. } | Action::Break(_) | Action::Watch(_) => {}
                }
            }
        }
    };
}

parts!(Walk, parts);
parts!(WalkMut, parts_mut, mut);

impl Expr {
    pub fn operands(&self) -> Vec<Var> {
        let mut operands = Vec::new();
        Walk(&mut |part| operands.extend(part.used())).expression(self);
        operands
    }
}

impl<B> Part<&Var, B> {
    pub fn used(&self) -> Option<Var> {
        if let Self::Use(var) = self { Some(**var) } else { None }
    }

    pub fn defined(&self) -> Option<Var> {
        if let Self::Define(var) = self { Some(**var) } else { None }
    }
}

impl<V, B> Part<V, B> {
    pub fn block(self) -> Option<B> {
        if let Self::Block(block) = self { Some(block) } else { None }
    }
}
