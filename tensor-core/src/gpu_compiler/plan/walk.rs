//! What statements read, define and do.

use std::collections::BTreeSet;

use crate::program::{
    Address, Array, Axis, Block, Label, Matrix, Operand, Primitive, Statement, Var,
};

/// The blocks directly inside a statement.
pub fn blocks(statement: &Statement) -> Vec<&Block> {
    match statement {
        Statement::If { then, otherwise, .. } => vec![then, otherwise],
        Statement::Labelled { body, .. }
        | Statement::Loop(body)
        | Statement::For { body, .. }
        | Statement::Par { body, .. } => vec![body],
        Statement::Reduce { elements, combiner, .. } => vec![&elements.body, &combiner.body],
        Statement::Scan { elements, combiner, body, .. } => {
            vec![&elements.body, &combiner.body, body]
        }
        _ => Vec::new(),
    }
}

pub fn blocks_mut(statement: &mut Statement) -> Vec<&mut Block> {
    match statement {
        Statement::If { then, otherwise, .. } => vec![then, otherwise],
        Statement::Labelled { body, .. }
        | Statement::Loop(body)
        | Statement::For { body, .. }
        | Statement::Par { body, .. } => vec![body],
        Statement::Reduce { elements, combiner, .. } => {
            vec![&mut elements.body, &mut combiner.body]
        }
        Statement::Scan { elements, combiner, body, .. } => {
            vec![&mut elements.body, &mut combiner.body, body]
        }
        _ => Vec::new(),
    }
}

/// Calls `each` on every statement at any depth, outer ones first.
pub fn visit<'a>(block: &'a [Statement], each: &mut impl FnMut(&'a Statement)) {
    for statement in block {
        each(statement);
        for inner in blocks(statement) {
            visit(inner, each);
        }
    }
}

/// The axes of a parallel construct.
pub fn axes(statement: &Statement) -> Option<&[Axis]> {
    match statement {
        Statement::Par { axes, .. } | Statement::Reduce { axes, .. } => Some(axes),
        Statement::Scan { axis, .. } => Some(std::slice::from_ref(axis)),
        _ => None,
    }
}

/// The fields of an `Mma`.
#[derive(Clone, Copy)]
pub struct Product {
    pub accumulator: Matrix,
    pub left: Matrix,
    pub right: Matrix,
    pub m: usize,
    pub n: usize,
    pub k: usize,
    pub live: [Operand; 3],
    pub tf32: bool,
}

impl Product {
    pub fn of(statement: &Statement) -> Option<Self> {
        let &Statement::Mma { accumulator, left, right, m, n, k, live, tf32 } = statement else {
            return None;
        };
        Some(Self { accumulator, left, right, m, n, k, live, tf32 })
    }

    /// The accumulator and then the operands, with their shapes.
    pub fn matrices(self) -> [(Matrix, [usize; 2]); 3] {
        let Self { accumulator, left, right, m, n, k, .. } = self;
        [(accumulator, [m, n]), (left, [m, k]), (right, [k, n])]
    }
}

/// How many elements a statement on tiles writes. A team shares them as it does a loop's points.
pub fn tile_points(statement: &Statement) -> Option<usize> {
    match *statement {
        Statement::LoadTile { shape: [m, n], .. } | Statement::Mma { m, n, .. } => Some(m * n),
        _ => None,
    }
}

/// Calls `each` on the statements that lie in no parallel construct of `block`, those included.
pub fn visit_serial<'a>(block: &'a [Statement], each: &mut impl FnMut(&'a Statement)) {
    for statement in block {
        each(statement);
        for inner in blocks(statement).into_iter().filter(|_| axes(statement).is_none()) {
            visit_serial(inner, each);
        }
    }
}

pub fn bounds(axes: &[Axis]) -> impl Iterator<Item = Operand> {
    axes.iter().flat_map(|axis| [axis.start, axis.end, axis.step])
}

pub fn address(statement: &Statement) -> Option<&Address> {
    match statement {
        Statement::Load { from, .. } => Some(from),
        Statement::Store { to, .. } | Statement::Atomic { to, .. } => Some(to),
        _ => None,
    }
}

pub fn variable(operand: Operand) -> Option<Var> {
    match operand {
        Operand::Var(var) => Some(var),
        Operand::Constant(_) => None,
    }
}

/// The variables that a statement itself reads, leaving out the statements inside it.
pub fn reads(statement: &Statement) -> impl Iterator<Item = Var> + use<> {
    let mut operands: Vec<Operand> = match statement {
        Statement::Let { inputs, .. } => inputs.clone(),
        Statement::Declare { initial: one, .. }
        | Statement::Assign { value: one, .. }
        | Statement::DeclareArray { len: one, .. }
        | Statement::Store { value: one, .. }
        | Statement::If { condition: one, .. } => vec![*one],
        Statement::Atomic { value, expected, .. } => {
            [*value].into_iter().chain(*expected).collect()
        }
        Statement::CheckIndex { index, extents, .. } => [&index[..], extents].concat(),
        Statement::LoadTile { origin, ends, .. } => [&origin[..], ends].concat(),
        Statement::Mma { live, .. } => live.to_vec(),
        Statement::For { start, end, .. } => vec![*start, *end],
        Statement::Reduce { elements, combiner, .. }
        | Statement::Scan { elements, combiner, .. } => {
            [&elements.values[..], &combiner.identity, &combiner.combined].concat()
        }
        _ => Vec::new(),
    };
    operands.extend(bounds(axes(statement).unwrap_or_default()));
    match address(statement) {
        Some(Address::View { index, .. }) => operands.extend(index),
        Some(Address::Array { index, .. }) => operands.push(*index),
        None => {}
    }
    operands.into_iter().filter_map(variable)
}

/// The variables that a statement itself defines, for what follows it or for its own blocks.
pub fn definitions(statement: &Statement) -> Vec<Var> {
    let mut defined = match statement {
        Statement::Let { to: one, .. }
        | Statement::Load { to: one, .. }
        | Statement::Declare { var: one, .. }
        | Statement::Atomic { old: Some(one), .. }
        | Statement::For { counter: one, .. } => vec![*one],
        Statement::Reduce { combiner, results, .. }
        | Statement::Scan { combiner, totals: results, .. } => {
            [&combiner.left[..], &combiner.right, results].concat()
        }
        _ => Vec::new(),
    };
    defined.extend(axes(statement).unwrap_or_default().iter().map(|axis| axis.counter));
    defined
}

/// The variables that a statement defines for the rest of its block.
pub fn outliving(statement: &Statement) -> Vec<Var> {
    match statement {
        Statement::Reduce { results, .. } => results.clone(),
        _ if blocks(statement).is_empty() => definitions(statement),
        _ => Vec::new(),
    }
}

pub fn is_checked(op: Primitive) -> bool {
    matches!(op, Primitive::CheckedAdd | Primitive::CheckedSub | Primitive::CheckedMul)
}

/// Whether control never reaches the end of the block.
pub fn diverges(block: &[Statement]) -> bool {
    matches!(block.last(), Some(Statement::Break(_) | Statement::Fail { .. }))
}

/// The condition of an `If` that does nothing but fault.
pub fn guard_condition(statement: &Statement) -> Option<Var> {
    match statement {
        Statement::If { condition, then, otherwise }
            if otherwise.is_empty() && matches!(then.last(), Some(Statement::Fail { .. })) =>
        {
            variable(*condition)
        }
        _ => None,
    }
}

/// How some statements deal with what lies outside them.
#[derive(Debug, Default)]
pub struct Effects {
    pub reads: BTreeSet<Var>,
    pub assigns: BTreeSet<Var>,
    pub breaks: BTreeSet<Label>,
    pub views_read: BTreeSet<usize>,
    pub views_written: BTreeSet<usize>,
    pub arrays_used: BTreeSet<Array>,
    pub arrays_written: BTreeSet<Array>,
    pub declares_array: bool,
    pub parallel: bool,
    pub loops: bool,
    pub may_fault: bool,
    /// Whether a loop has no count. What follows it may rely on its having ended.
    pub may_not_end: bool,
}

impl Effects {
    pub fn of(block: &[Statement]) -> Self {
        let mut effects = Self::default();
        let (mut defined, mut labels, mut arrays) = (BTreeSet::new(), Vec::new(), Vec::new());
        visit(block, &mut |statement| {
            defined.extend(definitions(statement));
            match statement {
                Statement::Labelled { label, .. } => labels.push(*label),
                Statement::DeclareArray { array, .. } => arrays.push(*array),
                _ => {}
            }
            effects.note(statement);
        });
        effects.reads.retain(|var| !defined.contains(var));
        effects.assigns.retain(|var| !defined.contains(var));
        effects.breaks.retain(|label| !labels.contains(label));
        effects.arrays_used.retain(|array| !arrays.contains(array));
        effects.arrays_written.retain(|array| !arrays.contains(array));
        effects.declares_array = !arrays.is_empty();
        effects
    }

    pub fn of_one(statement: &Statement) -> Self {
        Self::of(std::slice::from_ref(statement))
    }

    pub fn touches_memory(&self) -> bool {
        self.declares_array
            || !(self.views_read.is_empty()
                && self.views_written.is_empty()
                && self.arrays_used.is_empty())
    }

    fn note(&mut self, statement: &Statement) {
        self.reads.extend(reads(statement));
        self.parallel |= axes(statement).is_some();
        match statement {
            Statement::Assign { var, .. } => drop(self.assigns.insert(*var)),
            Statement::Break(label) => drop(self.breaks.insert(*label)),
            Statement::Loop(_) => (self.loops, self.may_not_end) = (true, true),
            Statement::For { .. } => self.loops = true,
            Statement::CheckIndex { .. } | Statement::Fail { .. } => self.may_fault = true,
            Statement::Let { op, .. } => self.may_fault |= is_checked(*op),
            Statement::LoadTile { to, view, .. } => {
                self.loops = true;
                self.views_read.insert(*view);
                self.arrays_used.insert(*to);
                self.arrays_written.insert(*to);
            }
            Statement::Mma { accumulator, left, right, .. } => {
                self.loops = true;
                self.arrays_used.extend([accumulator.array, left.array, right.array]);
                self.arrays_written.insert(accumulator.array);
            }
            _ => {}
        }
        let loads = !matches!(statement, Statement::Store { .. });
        let stores = !matches!(statement, Statement::Load { .. });
        match address(statement) {
            Some(&Address::View { view, .. }) => {
                self.views_read.extend(loads.then_some(view));
                self.views_written.extend(stores.then_some(view));
            }
            Some(&Address::Array { array, .. }) => {
                self.arrays_used.insert(array);
                self.arrays_written.extend(stores.then_some(array));
            }
            None => {}
        }
    }
}
