//! Recognises code that only reads a box of a view, element for element.
//!
//! The CPU can then copy it in the order that its strides favour, or use it where it is.

use std::collections::HashMap;

use super::{
    Action, Block, Dispatch, Domain, Expr, Lambda, Memory, MemoryId, Op, Origin, Place, Point,
    Safety, Statement, Step, Var, Variables,
};

#[derive(Clone)]
pub struct Window {
    /// A helper's view may turn out to be no window itself.
    pub source: MemoryId,
    /// For each axis of the source, the terms of the first element's coordinate.
    pub corner: Vec<Vec<Var>>,
    /// The axis of the source along which each of its own runs.
    pub axes: Vec<usize>,
    /// Whether its elements are widened, so that it stands for the code only if they keep their type.
    pub widens: bool,
}

/// A coordinate: the sum of some variables from outside, a number, and perhaps of the index on one axis.
#[derive(Clone, Default)]
struct Sum {
    terms: Vec<Var>,
    literal: i128,
    axis: Option<usize>,
}

impl Window {
    /// The one that the body of a `Fill` copies.
    pub fn of_fill(variables: &Variables, memories: &[Memory], body: &Block) -> Option<Self> {
        let (last, setup) = body.split_last()?;
        let Action::Par { domain: Domain::Axes(axes), body: each, .. } = &last.action else {
            return None;
        };
        let (store, each) = each.split_last()?;
        let Action::Store { index, value, .. } = &store.action else { return None };
        let counters: Vec<_> = axes.iter().map(|axis| axis.counter).collect();
        let sums = (0..)
            .zip(&counters)
            .map(|(axis, var)| (*var, Sum { axis: Some(axis), ..Sum::default() }));
        let reader = Reader { variables, memories, point: None, sums: sums.collect() };
        let (mut each, mut loaded) =
            (each.iter().filter(|it| !it.action.is_remark()).collect::<Vec<_>>(), *value);
        while let Some(Statement { action: Action::Let { var, value }, .. }) = each.last()
            && let Expr::Op { op, operands, dispatch: Dispatch::Number, .. } = value
            && matches!(op, Op::Widen | Op::Lift | Op::Carry)
            && *var == loaded
        {
            loaded = operands[0];
            each.pop();
        }
        let window = reader.window(setup.iter().chain(each), loaded)?;
        (window.axes.len() == 2 && index.vars() == counters)
            .then_some(Self { widens: loaded != *value, ..window })
    }

    /// The one that a helper reads through `read`, whose index has `rank` coordinates.
    pub fn of_reader(
        variables: &Variables,
        memories: &[Memory],
        read: &Lambda,
        rank: usize,
    ) -> Option<Self> {
        let reader =
            Reader { variables, memories, point: Some(read.parameters[0]), sums: HashMap::new() };
        let window = reader.window(read.body.iter(), read.result)?;
        (window.axes.len() == rank && memories[window.source.0].origin != Origin::Scratch)
            .then_some(window)
    }
}

struct Reader<'a> {
    variables: &'a Variables,
    memories: &'a [Memory],
    /// The index, if it is given as an array.
    point: Option<Var>,
    sums: HashMap<Var, Sum>,
}

impl Reader<'_> {
    fn window<'a>(
        mut self,
        statements: impl DoubleEndedIterator<Item = &'a Statement>,
        result: Var,
    ) -> Option<Window> {
        let mut statements = statements.filter(|it| !it.action.is_remark());
        let Action::Let { var, value: Expr::Load { memory, index: Point::Axes(index), path } } =
            &statements.next_back()?.action
        else {
            return None;
        };
        if *var != result || !path.is_empty() || self.memories[memory.0].origin == Origin::Tile {
            return None;
        }
        for statement in statements {
            let Action::Let { var, value } = &statement.action else { return None };
            self.sums.insert(*var, self.value(*var, value)?);
        }
        let index: Vec<_> = index.iter().map(|var| self.sum(*var)).collect();
        let rank = index.iter().filter(|sum| sum.axis.is_some()).count();
        let axes = (0..rank).map(|axis| index.iter().position(|sum| sum.axis == Some(axis)));
        let axes =
            axes.collect::<Option<_>>().filter(|_| index.iter().all(|sum| sum.literal == 0))?;
        Some(Window {
            source: *memory,
            corner: index.into_iter().map(|sum| sum.terms).collect(),
            axes,
            widens: false,
        })
    }

    fn sum(&self, var: Var) -> Sum {
        self.sums.get(&var).cloned().unwrap_or(Sum { terms: vec![var], ..Sum::default() })
    }

    fn value(&self, var: Var, value: &Expr) -> Option<Sum> {
        match value {
            Expr::Constant(_) => {
                Some(Sum { literal: self.variables[var].literal?, ..Sum::default() })
            }
            Expr::Read(Place { var, path }) if Some(*var) == self.point => {
                let [Step::Index(position)] = path[..] else { return None };
                Some(Sum {
                    axis: Some(self.variables[position].literal? as usize),
                    ..Sum::default()
                })
            }
            Expr::Op { op: Op::Add, operands, safety: Safety::Proved, .. } => {
                let [left, right] = [0, 1].map(|side| self.sum(operands[side]));
                (left.axis.is_none() || right.axis.is_none()).then(|| Sum {
                    terms: [left.terms, right.terms].concat(),
                    literal: left.literal + right.literal,
                    axis: left.axis.or(right.axis),
                })
            }
            _ => None,
        }
    }
}
