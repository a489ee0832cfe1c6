//! Records branches, loops and the parallel constructs.

use super::node::Node;
use super::{Recorder, Symbol, index_constant};
use crate::Value;
use crate::element::{ElementType, Integer, Structure};
use crate::fault::{Problem, Site};
use crate::program::{Axis, Block, BuiltIn, Combiner, Elements, Label, Operand, Statement, Var};

/// A statement that waits for its last block.
pub enum Open {
    Then(Operand),
    Otherwise(Operand, Block),
    Labelled(Label),
    Loop,
    For(Var, Operand, Operand),
    Par(Vec<Axis>),
    /// A `Par` whose iterations have turned out to need an order.
    InOrder(Vec<Axis>),
}

/// The points between two corners.
type Corners<const N: usize> = (Symbol<[usize; N]>, Symbol<[usize; N]>);
type Combine<'a, T> = &'a dyn Fn(&Recorder, (Symbol<T>, Symbol<T>)) -> Symbol<T>;

impl Recorder {
    pub(super) fn close_block(&self) -> Block {
        self.blocks.borrow_mut().pop().expect("a block is open")
    }

    pub(super) fn nested<R>(&self, fill: impl FnOnce() -> R) -> (Block, R) {
        self.blocks.borrow_mut().push(Block::new());
        let result = fill();
        (self.close_block(), result)
    }

    fn begin(&self, open: Open) {
        self.open.borrow_mut().push(open);
        self.blocks.borrow_mut().push(Block::new());
    }

    pub fn begin_if(&self, condition: Symbol<bool>) {
        self.begin(Open::Then(self.operand(condition)));
    }

    pub fn otherwise(&self) {
        let Some(Open::Then(condition)) = self.open.borrow_mut().pop() else {
            unreachable!("`otherwise` follows `begin_if`");
        };
        self.begin(Open::Otherwise(condition, self.close_block()));
    }

    pub fn begin_labelled(&self) -> Label {
        let label = Label(self.labels.replace(self.labels.get() + 1));
        self.begin(Open::Labelled(label));
        label
    }

    pub fn begin_loop(&self) {
        self.begin(Open::Loop);
    }

    pub fn begin_for<T: Integer>(&self, start: Symbol<T>, end: Symbol<T>) -> Symbol<T> {
        let counter = self.variable(T::TYPE);
        self.begin(Open::For(counter, self.operand(start), self.operand(end)));
        self.symbol(Node::Operand(Operand::Var(counter)))
    }

    pub fn begin_par<const N: usize>(&self, (start, end): Corners<N>) -> Symbol<[usize; N]> {
        let (axes, point) = self.axes(&self.node(start), &self.node(end));
        self.begin(Open::Par(axes));
        self.symbol(point)
    }

    pub fn end(&self) {
        let (open, body) = (self.open.borrow_mut().pop(), self.close_block());
        self.push(match open.expect("`end` follows a beginning") {
            Open::Then(condition) => {
                Statement::If { condition, then: body, otherwise: Block::new() }
            }
            Open::Otherwise(condition, then) => Statement::If { condition, then, otherwise: body },
            Open::Labelled(label) => Statement::Labelled { label, body },
            Open::Loop => Statement::Loop(body),
            Open::For(counter, start, end) => Statement::For { counter, start, end, body },
            Open::Par(axes) => Statement::Par { axes, body },
            Open::InOrder(axes) => {
                let nest = |body, Axis { counter, start, end, .. }| {
                    vec![Statement::For { counter, start, end, body }]
                };
                return axes.into_iter().rfold(body, nest).into_iter().for_each(|it| self.push(it));
            }
        });
    }

    /// How many statements are open, unless all of them run on one thread.
    pub(super) fn parallel_depth(&self) -> Option<usize> {
        let open = self.open.borrow();
        let is_in_closure = self.blocks.borrow().len() > open.len() + 1;
        (is_in_closure || open.iter().any(|it| matches!(it, Open::Par(_) | Open::InOrder(_))))
            .then_some(open.len())
    }

    /// Runs in order each open `Par` but for the outermost `depth` statements.
    pub(super) fn keep_order(&self, depth: usize) {
        for open in &mut self.open.borrow_mut()[depth..] {
            if let Open::Par(axes) = open {
                *open = Open::InOrder(std::mem::take(axes));
            }
        }
    }

    pub fn leave(&self, label: Label) {
        self.push(Statement::Break(label));
    }

    pub fn fail(&self, problem: Problem, site: &'static Site) {
        self.push(Statement::Fail { problem, site });
    }

    pub(super) fn axes(&self, start: &Node, end: &Node) -> (Vec<Axis>, Node) {
        let bounds = self.flatten(start).into_iter().zip(self.flatten(end));
        let axes: Vec<_> = bounds
            .map(|(start, end)| Axis {
                counter: self.variable(ElementType::Usize),
                start,
                end,
                step: index_constant(1),
            })
            .collect();
        let point = axes.iter().map(|axis| Node::Operand(Operand::Var(axis.counter))).collect();
        (axes, Node::List(point))
    }

    fn elements(&self, element: &dyn Fn() -> Node) -> Elements {
        let (body, values) = self.nested(|| self.flatten(&element()));
        Elements { body, values }
    }

    fn combiner(
        &self,
        structure: &Structure,
        built_in: Option<BuiltIn>,
        identity: &Node,
        combine: &dyn Fn(Node, Node) -> Node,
    ) -> Combiner {
        let identity = self.flatten(identity);
        let ((left, a), (right, b)) = (self.fresh(structure), self.fresh(structure));
        let (body, combined) = self.nested(|| self.flatten(&combine(a, b)));
        Combiner { built_in, identity, left, right, body, combined }
    }

    fn typed_combiner<T: Value>(
        &self,
        built_in: Option<BuiltIn>,
        identity: Symbol<T>,
        combine: Combine<'_, T>,
    ) -> Combiner {
        let combine = |a, b| self.node(combine(self, (self.symbol(a), self.symbol(b))));
        self.combiner(&T::__structure(), built_in, &self.node(identity), &combine)
    }

    pub fn reduce<T: Value, const N: usize>(
        &self,
        (start, end): Corners<N>,
        (built_in, ordered): (Option<BuiltIn>, bool),
        identity: Symbol<T>,
        element: &dyn Fn(Symbol<[usize; N]>) -> Symbol<T>,
        combine: Combine<'_, T>,
    ) -> Symbol<T> {
        let (axes, point) = self.axes(&self.node(start), &self.node(end));
        let elements = self.elements(&|| self.node(element(self.symbol(point.clone()))));
        let combiner = self.typed_combiner(built_in, identity, combine);
        let (results, result) = self.fresh(&T::__structure());
        self.push(Statement::Reduce { axes, elements, combiner, ordered, results });
        self.symbol(result)
    }

    pub fn scan<T: Value>(
        &self,
        (start, end): Corners<1>,
        identity: Symbol<T>,
        element: &dyn Fn(Symbol<[usize; 1]>) -> Symbol<T>,
        combine: Combine<'_, T>,
        body: &dyn Fn(Symbol<[usize; 1]>, Symbol<T>),
    ) {
        let (mut axes, point) = self.axes(&self.node(start), &self.node(end));
        let point = self.symbol(point);
        let elements = self.elements(&|| self.node(element(point)));
        let combiner = self.typed_combiner(None, identity, combine);
        let (totals, total) = self.fresh(&T::__structure());
        let (body, ()) = self.nested(|| body(point, self.symbol(total)));
        self.push(Statement::Scan { axis: axes.remove(0), elements, combiner, totals, body });
    }
}
