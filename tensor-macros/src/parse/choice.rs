//! `if` with its chain of `else if`, and `match`: the first case whose test passes runs.

use quote::ToTokens;

use super::control::reported;
use super::pattern::first_binding;
use super::value::Val;
use super::{Parsed, Parser, Stop};
use crate::ir::{Action, Block, Var};

/// More cases than this follow one another, since shader compilers recurse on nested branches.
const MOST_NESTED: usize = 8;

enum Case<'a> {
    If(&'a syn::ExprIf),
    Else(Option<&'a syn::Expr>),
    /// With the pattern to use for it, and the value to match.
    Arm(&'a syn::Arm, &'a syn::Pat, &'a Val),
}

impl Case<'_> {
    /// Where its value comes from.
    fn source(&self) -> proc_macro2::TokenStream {
        match self {
            Self::If(branch) => branch.then_branch.stmts.last().to_token_stream(),
            Self::Else(body) => body.to_token_stream(),
            Self::Arm(arm, ..) => arm.body.to_token_stream(),
        }
    }
}

impl Parser<'_> {
    pub(super) fn branch(&mut self, mut branch: &syn::ExprIf) -> Parsed<Val> {
        let mut cases = Vec::new();
        loop {
            cases.push(Case::If(branch));
            match branch.else_branch.as_ref().map(|(_, other)| &**other) {
                Some(syn::Expr::If(next)) => branch = next,
                last => break cases.push(Case::Else(last)),
            }
        }
        self.first_of(&cases)
    }

    pub(super) fn choice(&mut self, choice: &syn::ExprMatch) -> Parsed<Val> {
        let (value, mut cases) = (self.eval_snapshot(&choice.expr)?, Vec::new());
        for arm in &choice.arms {
            match &arm.pat {
                // Rust tries a guard with the names of each alternative in turn.
                syn::Pat::Or(either) if first_binding(&arm.pat).is_some() => {
                    cases
                        .extend(either.cases.iter().map(|pattern| Case::Arm(arm, pattern, &value)));
                }
                pattern => cases.push(Case::Arm(arm, pattern, &value)),
            }
        }
        self.first_of(&cases)
    }

    fn first_of(&mut self, cases: &[Case<'_>]) -> Parsed<Val> {
        if cases.len() > MOST_NESTED {
            return self.in_sequence(cases);
        }
        let Some((case, rest)) = cases.split_first() else {
            return Err(Stop::Diverged);
        };
        let before = self.scope.clone();
        self.scoped(|p| {
            let Some(condition) = p.test_case(case, rest.is_empty())? else {
                return p.run_case(case);
            };
            let otherwise = |p: &mut Self| {
                p.scope = before;
                p.first_of(rest)
            };
            p.either(condition, &case.source(), |p| p.run_case(case), otherwise)
        })
    }

    /// A flag skips the later cases, because some drivers would nest a run of jumps again.
    fn in_sequence(&mut self, cases: &[Case<'_>]) -> Parsed<Val> {
        let [yes, no] = [true, false].map(|it| self.b.boolean(it));
        let (pending, mut result, mut outcome) = (self.b.mutable(yes), None, Err(Stop::Diverged));
        let outer = self.b.open();
        let parsed = cases.iter().enumerate().try_for_each(|(position, case)| {
            let is_pending = self.b.read(pending);
            self.only_if(is_pending, |p| {
                let passes = p.test_case(case, position == cases.len() - 1)?.unwrap_or(yes);
                p.only_if(passes, |p| {
                    p.b.assign(pending, no);
                    let value = p.run_case(case)?;
                    outcome = Ok(());
                    p.merge(&mut result, value, &case.source())
                })
            })
        });
        let (label, body) = (self.b.variables.label(), self.b.close(outer));
        let value = self.with_result(result, Action::Labelled { label, body });
        parsed.and(outcome).map(|()| value)
    }

    pub(super) fn only_if(
        &mut self,
        condition: Var,
        parse: impl FnOnce(&mut Self) -> Parsed<()>,
    ) -> Parsed<()> {
        let (then, parsed) = self.inner(parse);
        self.b.push(Action::If { condition, then, otherwise: Block::new() });
        reported(&parsed)
    }

    /// Binds the case's names. Gives whether it is taken, unless it must be.
    fn test_case(&mut self, case: &Case<'_>, is_last: bool) -> Parsed<Option<Var>> {
        match case {
            Case::If(branch) => {
                let condition = self.eval_data(&branch.cond);
                self.b.span = branch.if_token.span;
                condition.map(Some)
            }
            Case::Else(_) => Ok(None),
            Case::Arm(arm, pattern, value) => {
                let matches = self.test_pattern(pattern, (*value).clone())?;
                match &arm.guard {
                    Some((_, guard)) => {
                        self.short_circuit(matches, true, |p| p.eval_data(guard)).map(Some)
                    }
                    // rustc checks that the arms are exhaustive.
                    None => Ok((!is_last).then_some(matches)),
                }
            }
        }
    }

    fn run_case(&mut self, case: &Case<'_>) -> Parsed<Val> {
        match case {
            Case::If(branch) => self.block(&branch.then_branch),
            Case::Else(body) => body.map_or(Ok(Val::UNIT), |body| self.eval(body)),
            Case::Arm(arm, ..) => self.eval(&arm.body),
        }
    }
}
