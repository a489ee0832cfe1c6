//! Finds what needs a derivative: it depends on a parameter in `grad`, and an output depends on it.

use std::collections::{HashMap, HashSet};

use super::prepare::Source;
use super::rules;
use crate::ir::{
    Action, Argument, Dispatch, Expr, Kind, MemoryId, Op, Statement, Var, Variables, Variant,
    any_statement, for_each_statement,
};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Node {
    Value(Var),
    Memory(MemoryId),
    /// All that goes into the call which defines this variable may reach all that comes out.
    Call(Var),
}

pub struct Activity {
    active: HashSet<Node>,
    /// What an output depends on, through integers too.
    reaching: HashSet<Node>,
    /// What depends on a parameter in `grad`, through integers too.
    tainted: HashSet<Node>,
}

#[derive(Default)]
struct Flows {
    /// Each with whether a derivative follows it.
    edges: Vec<(Node, Node, bool)>,
}

impl Activity {
    pub fn of(source: &Source, variables: &Variables, [inputs, outputs]: [&[Node]; 2]) -> Self {
        let mut flows = Flows::default();
        for_each_statement(&source.body, &mut |it| flows.statement(source, &it.action));
        let can_vary = |node: &Node| match node {
            Node::Value(var) => !is_integer(variables, *var),
            _ => true,
        };
        let all = || {
            flows
                .edges
                .iter()
                .filter(|(_, to, _)| !matches!(to, Node::Value(it) if variables[*it].is_detached))
        };
        let smooth =
            || all().filter(|(from, to, is_smooth)| *is_smooth && can_vary(from) && can_vary(to));
        let varied = reached(inputs, smooth().map(|(from, to, _)| (*from, *to)));
        let useful = reached(outputs, smooth().map(|(from, to, _)| (*to, *from)));
        let reaching = reached(outputs, all().map(|(from, to, _)| (*to, *from)));
        let active = varied.intersection(&useful).copied().filter(can_vary).collect();
        let tainted = reached(inputs, all().map(|(from, to, _)| (*from, *to)));
        Self { active, reaching, tainted }
    }

    pub fn has(&self, var: Var) -> bool {
        self.active.contains(&Node::Value(var))
    }

    pub fn has_memory(&self, memory: MemoryId) -> bool {
        self.active.contains(&Node::Memory(memory))
    }

    pub fn has_call(&self, result: Var) -> bool {
        self.active.contains(&Node::Call(result))
    }

    /// Whether an output depends on `from` by way of `to`, which has no derivative.
    pub fn is_cut(&self, from: Node, to: Var) -> bool {
        self.tainted.contains(&from) && self.reaching.contains(&Node::Value(to))
    }

    /// Whether any derivative is made or changed in it.
    pub fn touches(&self, statement: &Statement) -> bool {
        any_statement(std::slice::from_ref(statement), |action| match action {
            Action::Let { var, .. } => self.has(*var) || self.has_call(*var),
            Action::Assign { place, .. } => self.has(place.var),
            Action::Store { memory, .. } => self.has_memory(*memory),
            Action::Reduce(it) => self.has(it.result),
            _ => false,
        })
    }
}

fn is_integer(variables: &Variables, var: Var) -> bool {
    let variable = &variables[var];
    variable.kind.is_index() || (variable.is_number && variable.kind == Kind::Wrapping)
}

fn reached(roots: &[Node], edges: impl Iterator<Item = (Node, Node)>) -> HashSet<Node> {
    let mut next = HashMap::<_, Vec<_>>::new();
    edges.for_each(|(from, to)| next.entry(from).or_default().push(to));
    let (mut pending, mut seen) = (roots.to_vec(), HashSet::new());
    while let Some(node) = pending.pop() {
        if seen.insert(node) {
            pending.extend(next.get(&node).into_iter().flatten());
        }
    }
    seen
}

impl Flows {
    fn join(&mut self, from: Node, to: Node) {
        self.edges.push((from, to, true));
    }

    fn values(&mut self, from: impl IntoIterator<Item = Var>, to: Var) {
        from.into_iter().for_each(|from| self.join(Node::Value(from), Node::Value(to)));
    }

    fn statement(&mut self, source: &Source, action: &Action) {
        match action {
            Action::Let { var, .. } if let Some(carrier) = source.carriers.get(var) => {
                self.values([*carrier], *var);
            }
            Action::Let { var, value } => self.expression(source, *var, value),
            Action::Assign { place, value } => self.values([*value], place.var),
            Action::Store { memory, value, old, .. } => {
                self.join(Node::Value(*value), Node::Memory(*memory));
                old.iter().for_each(|old| self.join(Node::Memory(*memory), Node::Value(*old)));
            }
            Action::Reduce(it) => {
                let combine = &it.combiner.combine;
                self.values([it.elements.value, it.combiner.identity, combine.result], it.result);
                combine.parameters.iter().for_each(|side| self.values([it.result], *side));
            }
            Action::Scan(it) => {
                let combine = &it.combiner.combine;
                self.values([it.elements.value, it.initial, combine.result], it.total);
                combine.parameters.iter().for_each(|side| self.values([it.total], *side));
            }
            _ => {}
        }
    }

    fn expression(&mut self, source: &Source, var: Var, value: &Expr) {
        match value {
            Expr::Read(place) => self.values([place.var], var),
            Expr::Op { op, .. } if op.is_comparison() => {}
            Expr::Op { op, operands, dispatch, .. } => {
                let is_smooth = *dispatch != Dispatch::Number || rules::has_slope(*op);
                // These are steps whatever they are given, so nothing is lost in them.
                if is_smooth || !rules::is_step(*op) || *op == Op::ToBits {
                    let edges =
                        operands.iter().map(|it| (Node::Value(*it), Node::Value(var), is_smooth));
                    self.edges.extend(edges);
                }
            }
            Expr::Variant(Variant::Is, ..) => {}
            Expr::Tuple(_)
            | Expr::Array(_)
            | Expr::Repeat { .. }
            | Expr::Struct { .. }
            | Expr::Variant(..) => {
                self.values(value.operands(), var);
            }
            Expr::Load { memory, .. } => self.join(Node::Memory(*memory), Node::Value(var)),
            Expr::Invoke { closure, operands, .. } => {
                self.values(operands.iter().copied().chain([source.captured_by(closure)]), var);
            }
            Expr::Call { arguments, .. } => self.call(var, arguments),
            _ => {}
        }
    }

    fn call(&mut self, result: Var, arguments: &[Argument]) {
        let (mut inputs, mut outputs) = (Vec::new(), vec![result]);
        for argument in arguments {
            match argument {
                Argument::Value(var) => inputs.push(*var),
                Argument::Mutable(var) => {
                    inputs.push(*var);
                    outputs.push(*var);
                }
                Argument::Closure(lambda) => {
                    inputs.push(lambda.result);
                    outputs.extend(&lambda.parameters);
                }
                Argument::View { read, write, .. } => {
                    inputs.push(read.result);
                    outputs.extend(write.iter().map(|it| it.parameters[1]));
                }
                Argument::Named(..) => {}
            }
        }
        inputs.into_iter().for_each(|it| self.join(Node::Value(it), Node::Call(result)));
        outputs.into_iter().for_each(|it| self.join(Node::Call(result), Node::Value(it)));
    }
}
