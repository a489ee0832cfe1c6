//! Solves a site's index for the counters of the loops round it.

use super::super::forms::Form;
use super::Accumulator;
use super::sites::{Entry, Level, Loop, Site, Target};
use crate::ir::{Axis, Domain, Kind, Point, Var};

/// How one coordinate of the element gives the counters.
#[derive(Clone, PartialEq)]
pub enum Coordinate {
    /// It has no counter but those of earlier coordinates.
    Known(Form),
    /// It differs for all values of these counters, so the new loop runs over them.
    Own(Form, Vec<Var>),
    /// The new loop runs over the whole axis, and solves for this counter, which has this step.
    Solved(Form, Var, i128),
}

impl Coordinate {
    pub fn counters(&self) -> &[Var] {
        match self {
            Self::Known(_) => &[],
            Self::Own(_, counters) => counters,
            Self::Solved(_, counter, _) => std::slice::from_ref(counter),
        }
    }

    pub fn form(&self) -> &Form {
        let (Self::Known(form) | Self::Own(form, _) | Self::Solved(form, ..)) = self;
        form
    }
}

pub fn axes_round(levels: &[Level<'_>]) -> Vec<Axis> {
    let axes = levels.iter().flat_map(|level| match &level.entry {
        Entry::Loop(Domain::Axes(axes)) => &axes[..],
        _ => &[],
    });
    axes.copied().collect()
}

impl Accumulator<'_, '_> {
    /// With `slides`, it prefers whole axes, which the sites of a stencil can share.
    pub(super) fn solve(
        &self,
        whole: &Loop<'_>,
        site: &Site,
        levels: &[Level<'_>],
        slides: bool,
    ) -> Option<Vec<Coordinate>> {
        let (variables, axes) = (&*self.d.b.variables, axes_round(levels));
        let rank = site.index.vars().len();
        if matches!(site.index, Point::Whole(_)) || site.forms.len() > rank {
            return None;
        }
        if let Target::Variable(_) = site.target {
            return Some(Vec::new());
        }
        let axis_of = |counter: Var| axes.iter().find(|it| it.counter == counter);
        let is_fixed = |var: Var| self.is_fixed(whole, var);
        let is_linear = |form: &Form| {
            form.0.keys().all(|it| it.iter().filter(|it| axis_of(**it).is_some()).count() <= 1)
                && form.atoms().all(|it| {
                    variables[it].kind.is_index() && (axis_of(it).is_some() || is_fixed(it))
                })
        };
        if !site.forms.iter().all(is_linear) {
            return None;
        }
        let counters_in = |form: &Form| {
            axes.iter().map(|it| it.counter).filter(|it| form.has(*it)).collect::<Vec<_>>()
        };
        let mut order: Vec<_> = (0..rank).collect();
        order.sort_by_key(|at| counters_in(&site.forms[*at]).len());
        let (mut solved, mut known, mut summed) = (vec![None; rank], Vec::<Var>::new(), Vec::new());
        for at in order {
            let form = &site.forms[at];
            let open: Vec<_> =
                counters_in(form).into_iter().filter(|it| !known.contains(it)).collect();
            let has_fixed_ends =
                |it: &Var| axis_of(*it).is_some_and(|it| self.has_fixed_ends(whole, it));
            let is_same = |var: Var| known.contains(&var) || is_fixed(var);
            let is_own = !open.iter().any(|it| summed.contains(it))
                && (open.iter().all(has_fixed_ends)
                    || open.len() == 1 && *form == Form::of(open[0]))
                && self
                    .definitions
                    .determined(variables, &[vec![form.clone()]], &open, &is_same)
                    .len()
                    == open.len();
            // The enclosing loops' other iterations may use the rest of the axis.
            let may_slide = !self.is_helper
                && form.atoms().all(|it| {
                    whole.defined.contains(&it)
                        || !self.changing.contains(&it)
                        || variables[it].constant.is_some()
                });
            let steps: Vec<_> = open.iter().map(|it| form.split(*it).0.literal()).collect();
            let pivot = open
                .iter()
                .zip(&steps)
                .filter(|(it, _)| !summed.contains(*it) && variables[**it].kind == Kind::Usize);
            let pivot = pivot.min_by_key(|(it, _)| {
                axis_of(**it).is_some_and(|it| it.literal_count(variables).is_some())
            });
            let coordinate = match pivot {
                _ if open.is_empty() => Coordinate::Known(form.clone()),
                Some((counter, Some(step)))
                    if may_slide
                        && (slides || !is_own)
                        && open.iter().all(|it| it == counter || has_fixed_ends(it)) =>
                {
                    summed.extend(open.iter().filter(|it| *it != counter));
                    Coordinate::Solved(form.clone(), *counter, *step)
                }
                _ if is_own => Coordinate::Own(form.clone(), open),
                _ => return None,
            };
            // The element must follow from the new loop's counters alone.
            let is_solved = |it: &Var| {
                solved
                    .iter()
                    .flatten()
                    .any(|own| matches!(own, Coordinate::Solved(_, counter, _) if counter == it))
            };
            if counters_in(form).iter().any(is_solved) {
                return None;
            }
            known.extend(coordinate.counters());
            solved[at] = Some(coordinate);
        }
        solved.into_iter().collect()
    }
}
