//! Follows the indices that are sums of a loop's counter and bounded terms, and gives each operation
//! that would wrap, clamp or test one its plain outcome. It collects the conditions for that.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::mem;

use super::signed::Signed;
use crate::ir::{
    Action, Axis, Block, Builder, Dispatch, Domain, Expr, Kind, Op, Safety, Var, used_variables,
};

/// With no more than this, and variables below a 64th of their types' range, no sum can wrap.
const MOST_TERMS: i128 = 16;
const LARGEST_LITERAL: i128 = 1 << 20;

/// Multiples of the counter, of variables from outside the loop, and of one, whose key is `None`.
pub type Sum = BTreeMap<Option<Var>, i128>;
/// The least and the greatest sum to which an index may be equal, modulo its type's range.
type Bounds = [Sum; 2];

fn number(value: i128) -> Bounds {
    [(); 2].map(|()| Sum::from_iter((value != 0).then_some((None, value))))
}

/// `a + times * b`, unless that is too large.
fn add(a: &Bounds, times: i128, b: &Bounds) -> Option<Bounds> {
    let mut bounds = a.clone();
    for (side, sum) in bounds.iter_mut().enumerate() {
        for (key, term) in &b[side ^ usize::from(times < 0)] {
            *sum.entry(*key).or_default() += times * term;
        }
        sum.retain(|_, it| *it != 0);
        let literal = sum.get(&None).map_or(0, |it| it.abs());
        if literal > LARGEST_LITERAL
            || sum.values().map(|it| it.abs()).sum::<i128>() - literal > MOST_TERMS
        {
            return None;
        }
    }
    Some(bounds)
}

/// rustc must still know that the operands have one type.
fn replace(b: &mut Builder<'_>, value: &mut Expr, plain: Expr) {
    let operands = mem::replace(value, plain).operands();
    if !b.variables[operands[0]].kind.is_index() {
        let witness = b.witness();
        operands.into_iter().for_each(|it| b.same_type(witness, it));
    }
}

pub struct Finder {
    counter: Var,
    fewest: i128,
    inside: HashSet<Var>,
    bounds: HashMap<Var, Bounds>,
    truths: HashMap<Var, bool>,
    pub conditions: Vec<Sum>,
    pub outside: Vec<Var>,
    pub signed: Signed,
}

impl Finder {
    /// `inside` are the variables that the loop defines.
    pub fn new(counter: Var, fewest: usize, inside: HashSet<Var>, signed: Signed) -> Self {
        let (bounds, truths, conditions, outside) = <_>::default();
        Self {
            counter,
            fewest: fewest as i128,
            inside,
            bounds,
            truths,
            conditions,
            outside,
            signed,
        }
    }

    pub fn block(&mut self, b: &mut Builder<'_>, block: Block) -> Block {
        b.rewrite(block, |b, mut action| {
            let axes = match &mut action {
                Action::Let { var, value } if !b.variables[*var].mutable => {
                    self.define(b, *var, value);
                    Vec::new()
                }
                Action::If { condition, then, otherwise }
                    if let Some(&truth) = self.truths.get(condition) =>
                {
                    let (taken, left) = if truth { (then, otherwise) } else { (otherwise, then) };
                    // rustc may infer any other type from the branch that is left, so that must stay.
                    if used_variables(left).keys().all(|it| b.variables[*it].kind.is_index()) {
                        let taken = self.block(b, mem::take(taken));
                        return b.extend(taken);
                    }
                    Vec::new()
                }
                Action::For { axis, .. } => vec![*axis],
                Action::Par { domain: Domain::Axes(axes), .. } => axes.clone(),
                Action::Reduce(it) if let Domain::Axes(axes) = &it.domain => axes.clone(),
                _ => Vec::new(),
            };
            axes.into_iter().for_each(|axis| _ = self.count(b, axis));
            for inner in action.blocks_mut() {
                *inner = self.block(b, mem::take(inner));
            }
            b.push(action);
        })
    }

    fn of(&mut self, b: &Builder<'_>, var: Var) -> Option<Bounds> {
        let variable =
            Some(&b.variables[var]).filter(|it| self.signed.covers(it.kind, var) && !it.mutable)?;
        if let Some(literal) = variable.literal {
            return add(&number(0), 1, &number(literal));
        }
        if self.inside.contains(&var) {
            return self.bounds.get(&var).cloned();
        }
        self.outside.extend((var != self.counter && !self.outside.contains(&var)).then_some(var));
        Some([(); 2].map(|()| Sum::from([(Some(var), 1)])))
    }

    fn slope(&self, [low, _]: &Bounds) -> i128 {
        low.get(&Some(self.counter)).copied().unwrap_or(0)
    }

    /// Requires that each of `operands` has not wrapped, and that none of `gaps` is negative.
    fn require(&mut self, b: &Builder<'_>, operands: &[Var], gaps: &[Bounds]) -> Option<()> {
        let unsigned = operands.iter().filter(|it| b.variables[**it].kind == Kind::Usize);
        let mut all = unsigned.map(|it| self.of(b, *it)).collect::<Option<Vec<_>>>()?;
        all.extend_from_slice(gaps);
        let can_hold = |bounds @ [low, _]: &Bounds| match self.slope(bounds) {
            -1 => low.iter().any(|(key, it)| *it >= if key.is_some() { 1 } else { self.fewest }),
            slope => slope == 0 || slope == 1,
        };
        all.iter().all(can_hold).then_some(())?;
        for [low, _] in all {
            if low.values().any(|it| *it < 0) && !self.conditions.contains(&low) {
                self.conditions.push(low);
            }
        }
        Some(())
    }

    fn count(&mut self, b: &Builder<'_>, Axis { counter, start, end }: Axis) -> Option<()> {
        let (first, last) = (self.of(b, start)?, add(&self.of(b, end)?, -1, &number(1))?);
        (self.slope(&first) == 0 && self.slope(&last) == 0).then_some(())?;
        self.require(b, &[start, end], &[])?;
        let ([low, _], [_, high]) = (first, last);
        self.bounds.insert(counter, [low, high]);
        Some(())
    }

    fn define(&mut self, b: &mut Builder<'_>, var: Var, value: &mut Expr) -> Option<()> {
        let (op, operands) = match value {
            Expr::Op { op, operands, dispatch: Dispatch::Number, .. } => {
                (op.unwrapped(), operands.clone())
            }
            _ => return None,
        };
        let all = operands.iter().map(|it| self.of(b, *it)).collect::<Option<Vec<_>>>()?;
        let slopes: Vec<_> = all.iter().map(|it| self.slope(it)).collect();
        let literal = |at: usize| b.variables[operands[at]].literal;
        let (same, one) = (|at: usize| Expr::Read(operands[at].into()), number(1));
        let difference = Expr::of_numbers(Op::WrappingSub, operands.clone(), Safety::Unknown);
        let (bounds, gaps, plain) = match (op, &all[..], &slopes[..]) {
            (Op::Cast | Op::Signed | Op::CastSigned | Op::CastUnsigned, [a], _) => {
                (a.clone(), vec![], None)
            }
            (Op::Add | Op::Advance, [a, c], _) => (add(a, 1, c)?, vec![], None),
            (Op::Sub | Op::Retreat, [a, c], _) => (add(a, -1, c)?, vec![], None),
            (Op::Neg, [a], _) => (add(&number(0), -1, a)?, vec![], None),
            (Op::Mul, [a, _], _) if let Some(times) = literal(1) => {
                (add(&number(0), times, a)?, vec![], None)
            }
            (Op::Mul, [_, a], _) => (add(&number(0), literal(0)?, a)?, vec![], None),
            (Op::Span | Op::SpanInclusive, [a, c], [0, 0]) => {
                let count = add(&add(c, -1, a)?, i128::from(op != Op::Span), &one)?;
                (count.clone(), vec![count], None)
            }
            (Op::Rem | Op::RemEuclid, [a, n], [1, 0]) if n[0] == n[1] => {
                // As in `(i + n - 1) % n`.
                let has_whole =
                    n[0].iter().all(|(key, it)| a[0].get(key).is_some_and(|own| 2 * own > *it));
                let rest = add(a, -i128::from(has_whole), n)?;
                let room = add(&add(n, -1, &one)?, -1, &rest)?;
                (rest.clone(), vec![rest, room], Some(if has_whole { difference } else { same(0) }))
            }
            (Op::Min | Op::Max, _, [1, 0] | [0, 1]) => {
                let own = usize::from(slopes[0] == 0);
                let above = usize::from(op == Op::Min) ^ own;
                (all[own].clone(), vec![add(&all[above], -1, &all[1 - above])?], Some(same(own)))
            }
            (Op::Clamp, [a, low, high], [1, 0, 0]) => {
                (a.clone(), vec![add(a, -1, low)?, add(high, -1, a)?], Some(same(0)))
            }
            (Op::SaturatingSub, [a, c], [1, 0]) => {
                (add(a, -1, c)?, vec![add(a, -1, c)?], Some(difference))
            }
            (_, [a, c], [1, 0] | [0, 1]) if op.is_comparison() => {
                return self.compare(b, (var, value), op, [a, c]);
            }
            _ => return None,
        };
        let kind = b.variables[var].kind;
        self.signed.covers(kind, var).then_some(())?;
        if !gaps.is_empty() || op == Op::Cast && !kind.is_index() {
            self.require(b, &operands, &gaps)?;
        }
        plain.into_iter().for_each(|plain| replace(b, value, plain));
        if self.slope(&bounds) != 0 {
            self.signed.mirror(b, var, value);
        }
        self.bounds.insert(var, bounds);
        Some(())
    }

    /// The counter is taken to be above a literal, and below anything else.
    fn compare(
        &mut self,
        b: &mut Builder<'_>,
        (var, value): (Var, &mut Expr),
        op: Op,
        sides: [&Bounds; 2],
    ) -> Option<()> {
        let own = usize::from(self.slope(sides[0]) == 0);
        let is_above = sides[1 - own][0].keys().all(Option::is_none);
        let is_greater = is_above == (own == 0);
        let excess = add(sides[usize::from(!is_greater)], -1, sides[usize::from(is_greater)])?;
        let allows_equal =
            if is_greater { [Op::Ge, Op::Lt] } else { [Op::Le, Op::Gt] }.contains(&op);
        self.require(
            b,
            &value.operands(),
            &[add(&excess, -i128::from(!allows_equal), &number(1))?],
        )?;
        let truth = op == Op::Ne || op != Op::Eq && matches!(op, Op::Gt | Op::Ge) == is_greater;
        self.truths.insert(var, truth);
        let plain = Expr::Read(b.boolean(truth).into());
        replace(b, value, plain);
        Some(())
    }
}
