//! Blocks, loops and jumps, and how the values of several paths meet.

use syn::Expr as Source;
use syn::spanned::Spanned;

use super::value::Val;
use super::view::Backing;
use super::{Parsed, Parser, Stop};
use crate::attributes::MAX_ITERS;
use crate::ir::{Action, Axis, Block, Expr, Kind, Label, Op, Problem, Var};
use crate::source::{may_be_same, text};

/// A construct that a jump can leave, or cannot cross.
pub struct Frame {
    role: Role,
    name: Option<syn::Lifetime>,
    label: Label,
    is_left: bool,
    result: Option<Var>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// A function's or a closure's body, which `return` leaves.
    Function,
    Block,
    /// A whole loop, which `break` leaves.
    Loop,
    /// A loop's body, which `continue` leaves.
    Iteration,
    /// The same for a `par`, which nothing else leaves.
    ParallelIteration,
}

impl Parser<'_> {
    pub(super) fn function_body(&mut self, body: &syn::Block) -> Parsed<Var> {
        let value = self.frame(Role::Function, None, |p| p.statements(&body.stmts));
        match value {
            Ok(value) => self.data(value, &body.stmts.last()),
            Err(Stop::Diverged) => Ok(self.blank()),
            Err(Stop::Reported) => Err(Stop::Reported),
        }
    }

    pub(super) fn block(&mut self, block: &syn::Block) -> Parsed<Val> {
        self.scoped(|p| p.statements(&block.stmts))
    }

    /// Goes on after a mistake, to report the independent ones too.
    fn statements(&mut self, statements: &[syn::Stmt]) -> Parsed<Val> {
        let (mut last, mut failed) = (Val::UNIT, false);
        for statement in statements {
            let value = match statement {
                syn::Stmt::Local(local) => {
                    let bound = self.local(local);
                    if bound.is_err() {
                        self.poison(&local.pat);
                    }
                    bound.map(|()| Val::UNIT)
                }
                syn::Stmt::Item(_) => Ok(Val::UNIT),
                syn::Stmt::Expr(expr, None) => self.eval(expr),
                syn::Stmt::Expr(expr, Some(_)) => self.eval(expr).map(|_| Val::UNIT),
                syn::Stmt::Macro(call) => self
                    .expand(&call.mac)
                    .map(|value| if call.semi_token.is_some() { Val::UNIT } else { value }),
            };
            match value {
                Ok(value) => last = value,
                Err(Stop::Reported) => failed = true,
                Err(Stop::Diverged) => {
                    return Err(if failed { Stop::Reported } else { Stop::Diverged });
                }
            }
        }
        if failed { Err(Stop::Reported) } else { Ok(last) }
    }

    fn local(&mut self, local: &syn::Local) -> Parsed<()> {
        let Some(init) = &local.init else {
            return self.declare(&local.pat);
        };
        let value = match (&local.pat, crate::source::ungrouped(&init.expr)) {
            (syn::Pat::Type(typed), Source::Call(call)) => self.call(call, Some(&typed.ty))?,
            _ => self.eval(&init.expr)?,
        };
        let Some((_, diverge)) = &init.diverge else {
            return self.bind_pattern(&local.pat, value);
        };
        let before = self.scope.clone();
        let condition = self.test_pattern(&local.pat, value)?;
        let (otherwise, parsed) = self.inner(|p| {
            p.scope = before;
            p.eval(diverge)
        });
        self.b.push(Action::If { condition, then: Block::new(), otherwise });
        reported(&parsed)
    }

    /// Parses something that jumps may leave.
    pub(super) fn frame(
        &mut self,
        role: Role,
        name: Option<&syn::Label>,
        parse: impl FnOnce(&mut Self) -> Parsed<Val>,
    ) -> Parsed<Val> {
        let label = self.b.variables.label();
        let name = name.map(|it| it.name.clone());
        self.frames.push(Frame { role, name, label, is_left: false, result: None });
        let (mut body, value) = self.inner(parse);
        let Some(Frame { is_left: true, mut result, .. }) = self.frames.pop() else {
            self.b.extend(body);
            return value;
        };
        reported(&value)?;
        if let Ok(value) = value {
            let at = syn::Token![return](self.b.span);
            let (tail, merged) = self.inner(|p| p.merge(&mut result, value, &at));
            merged?;
            body.extend(tail);
        }
        Ok(self.with_result(result, Action::Labelled { label, body }))
    }

    /// Whether a serial loop that began after `label` was made is still open.
    pub(super) fn is_in_loop_since(&self, label: Label) -> bool {
        self.frames.iter().any(|frame| frame.role == Role::Loop && frame.label.0 > label.0)
    }

    /// Makes `value` the outcome of one path through a construct.
    pub(super) fn merge(
        &mut self,
        result: &mut Option<Var>,
        value: Val,
        at: &impl quote::ToTokens,
    ) -> Parsed<()> {
        if matches!(&value, Val::View(view) if matches!(view.backing, Backing::Memory(_))) {
            return self.error(
                at,
                "a kernel cannot choose a view as it runs; index each in its own branch",
            );
        }
        if !value.is_unit() {
            let value = self.data(value, at)?;
            let result = *result.get_or_insert_with(|| self.b.fresh(Kind::Unknown));
            let lengths = self.lengths_of(&value.into());
            self.lengths.insert(result, lengths);
            self.b.assign(result, value);
        }
        Ok(())
    }

    pub(super) fn with_result(&mut self, result: Option<Var>, action: Action) -> Val {
        if let Some(var) = result {
            let variable = &mut self.b.variables[var];
            (variable.mutable, variable.is_outcome) = (true, true);
            self.b.push(Action::Let { var, value: Expr::Blank });
        }
        self.b.push(action);
        result.map_or(Val::UNIT, |var| Val::Data(self.read_place(var.into())))
    }

    pub(super) fn labelled_block(&mut self, block: &syn::ExprBlock) -> Parsed<Val> {
        match &block.label {
            None => self.block(&block.block),
            name => self.frame(Role::Block, name.as_ref(), |p| p.block(&block.block)),
        }
    }

    pub(super) fn either(
        &mut self,
        condition: Var,
        at: &impl quote::ToTokens,
        then: impl FnOnce(&mut Self) -> Parsed<Val>,
        otherwise: impl FnOnce(&mut Self) -> Parsed<Val>,
    ) -> Parsed<Val> {
        let mut result = None;
        let (then, first) = self.inner(|p| then(p).and_then(|it| p.merge(&mut result, it, at)));
        reported(&first)?;
        let (otherwise, second) =
            self.inner(|p| otherwise(p).and_then(|it| p.merge(&mut result, it, at)));
        reported(&second)?;
        let value = self.with_result(result, Action::If { condition, then, otherwise });
        first.or(second).map(|()| value)
    }

    pub(super) fn endless_loop(
        &mut self,
        (attributes, name): (&[syn::Attribute], Option<&syn::Label>),
        condition: Option<&Source>,
        body: &syn::Block,
    ) -> Parsed<Val> {
        let bound = attributes.iter().find(|it| it.path().is_ident(MAX_ITERS));
        let bound = bound.map(|it| self.bound(it, condition.is_some())).transpose()?;
        let span = condition.map_or(body.brace_token.span.open(), Spanned::span);
        self.frame(Role::Loop, name, |p| {
            let own = p.frames.len() - 1;
            let (body, parsed) = p.inner(|p| {
                p.iteration(Role::Iteration, name, |p| {
                    if let Some(condition) = condition {
                        let condition = p.eval_data(condition)?;
                        p.frames[own].is_left = true;
                        let exit = p.frames[own].label;
                        p.leave_unless(condition, exit);
                        if let Some((axis, most, message)) = &bound {
                            p.b.span = span;
                            let is_within = p.b.op(Op::Lt, &[axis.counter, *most]);
                            p.b.require(is_within, Problem::Assertion, message.clone());
                        }
                    }
                    p.block(body)
                })
            });
            parsed?;
            p.b.span = span;
            match bound {
                Some((axis, _, message)) => {
                    p.b.push(Action::For { axis, body });
                    p.b.push(Action::Fail { problem: Problem::Assertion, message });
                }
                None => p.b.push(Action::Loop(body)),
            }
            Err(Stop::Diverged)
        })
    }

    /// The turns that `#[max_iters]` allows, its value, and the fault. A condition is tested once more.
    fn bound(
        &mut self,
        attribute: &syn::Attribute,
        has_condition: bool,
    ) -> Parsed<(Axis, Var, String)> {
        let Ok(written) = attribute.parse_args::<Source>() else {
            return self.error(attribute, "give the most turns, as in `#[max_iters(100)]`");
        };
        let (most, more) = (self.eval_index(&written)?, self.b.index(has_condition.into()));
        let end = self.b.op(Op::SaturatingAdd, &[most, more]);
        let message = format!("this loop has gone past its `#[max_iters({})]`", text(&written));
        Ok((self.b.axis_below(end), most, message))
    }

    pub(super) fn iteration(
        &mut self,
        role: Role,
        name: Option<&syn::Label>,
        parse: impl FnOnce(&mut Self) -> Parsed<Val>,
    ) -> Parsed<()> {
        reported(&self.frame(role, name, |p| parse(p).map(|_| Val::UNIT)))
    }

    pub(super) fn for_loop(&mut self, source: &syn::ExprForLoop) -> Parsed<()> {
        let over = self.eval(&source.expr)?;
        self.b.span = source.for_token.span;
        let name = source.label.as_ref();
        let run = |p: &mut Self, role, item| {
            p.iteration(role, name, |p| {
                p.bind_pattern(&source.pat, item)?;
                p.block(&source.body)
            })
        };
        match over {
            Val::View(view) if view.space.is_some() => {
                self.parallel_loop(&view, source, |p, item| run(p, Role::ParallelIteration, item))
            }
            Val::Prefixes(scan) => {
                self.scan_loop(&scan, |p, item| run(p, Role::ParallelIteration, item))
            }
            other => {
                let chain = self.chain_of(other, &source.expr)?;
                let whole =
                    |p: &mut Self| p.drive(&chain, &mut |p, item| run(p, Role::Iteration, item));
                self.iteration(Role::Loop, name, |p| whole(p).map(|()| Val::UNIT))
            }
        }
    }

    pub(super) fn jump(&mut self, jump: &Source) -> Parsed<Val> {
        use Role::{Block, Function, Iteration, Loop, ParallelIteration};
        let (word, name, value, roles): (_, _, _, &[Role]) = match jump {
            Source::Break(it) if it.label.is_some() => {
                ("break", &it.label, &it.expr, &[Loop, Block])
            }
            Source::Break(it) => ("break", &None, &it.expr, &[Loop]),
            Source::Continue(it) => ("continue", &it.label, &None, &[Iteration, ParallelIteration]),
            Source::Return(it) => ("return", &None, &it.expr, &[Function]),
            _ => unreachable!("only jumps are passed here"),
        };
        let outcome = value.as_ref().map_or(Ok(Val::UNIT), |value| self.eval(value))?;
        self.leave((word, roles), name.as_ref(), outcome, jump)
    }

    /// Leaves the innermost frame that has one of `roles`, and the name if one is given.
    pub(super) fn leave(
        &mut self,
        (word, roles): (&str, &[Role]),
        name: Option<&syn::Lifetime>,
        outcome: Val,
        jump: &impl quote::ToTokens,
    ) -> Parsed<Val> {
        for position in (0..self.frames.len()).rev() {
            let frame = &mut self.frames[position];
            let is_named = |name: &syn::Lifetime| {
                frame.name.as_ref().is_some_and(|own| may_be_same(&own.ident, &name.ident))
            };
            if roles.contains(&frame.role) && name.is_none_or(is_named) {
                frame.is_left = true;
                let (label, mut result) = (frame.label, frame.result);
                self.merge(&mut result, outcome, jump)?;
                self.frames[position].result = result;
                self.b.push(Action::Break(label));
                return Err(Stop::Diverged);
            }
            match frame.role {
                Role::ParallelIteration => {
                    let message = format!(
                        "`{word}` cannot leave a `par` loop, whose iterations have no order; \
                         `continue` ends one iteration, and a reduction can find a value"
                    );
                    return self.error(jump, message);
                }
                Role::Function => break,
                _ => {}
            }
        }
        self.error(jump, format!("this `{word}` has no loop to leave"))
    }
}

/// Passes on a mistake, and nothing else.
pub fn reported<T>(parsed: &Parsed<T>) -> Parsed<()> {
    if matches!(parsed, Err(Stop::Reported)) { Err(Stop::Reported) } else { Ok(()) }
}
