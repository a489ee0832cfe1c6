//! Finds the reduction that an iteration starts with, which a rewrite may move ahead of the rest.

use crate::ir::{
    Action, Axis, Domain, Reduce, Statement, Variables, assigned_variables, defined_variables,
};

/// A built-in reduction, which may be regrouped, with the same bounds in every iteration. What
/// precedes it has no effect, and so may be repeated with its checks.
#[derive(Clone, Copy)]
pub struct Leading<'a> {
    pub position: usize,
    pub reduce: &'a Reduce,
    pub axes: &'a [Axis],
}

impl<'a> Leading<'a> {
    /// Its bounds must not be among the counters of `outer`.
    pub fn find(variables: &Variables, outer: &[Axis], body: &'a [Statement]) -> Option<Self> {
        let position = body.iter().position(|it| match &it.action {
            Action::Let { var, .. } => variables[*var].mutable || !it.action.only_computes(),
            Action::CheckIndex { .. } => false,
            other => !other.is_remark(),
        })?;
        let Action::Reduce(reduce) = &body[position].action else { return None };
        let Domain::Axes(axes) = &reduce.domain else { return None };
        let mut changing = &defined_variables(body) | &assigned_variables(body);
        changing.extend(outer.iter().map(|axis| axis.counter));
        let is_fixed = |it: &Axis| !changing.contains(&it.start) && !changing.contains(&it.end);
        (reduce.combiner.built_in.is_some() && axes.iter().all(is_fixed)).then_some(Self {
            position,
            reduce,
            axes,
        })
    }
}

/// What precedes the reduction at `position`, the reduction, and what follows.
pub fn around(
    mut body: Vec<Statement>,
    position: usize,
) -> (Vec<Statement>, Reduce, Vec<Statement>) {
    let after = body.split_off(position + 1);
    let Some(Action::Reduce(reduce)) = body.pop().map(|it| it.action) else {
        unreachable!("`Leading::find` found it")
    };
    (body, *reduce, after)
}
