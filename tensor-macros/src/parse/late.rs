//! Values that Rust computes at once, and that a kernel reads only where they are used.
//!
//! A transposed or moved tile still names the memory of its source, and a scan runs in its loop.
//! That is legal only if nothing changes their sources meanwhile. A tile is otherwise copied first,
//! and a scan is refused.

use std::rc::Rc;

use syn::Expr as Source;
use syn::visit::Visit;

use super::reduction::Prefixes;
use super::value::Val;
use super::view::{Backing, View};
use super::{Parsed, Parser};
use crate::ir::{Action, Block, Expr, MemoryId, Var, for_each_statement};
use crate::source::is_compound_assignment;

/// What a statement has written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Change {
    Memory(MemoryId),
    Local(Var),
}

impl Parser<'_> {
    /// `value`, as it is now whatever is written later.
    pub(super) fn snapshot(&mut self, value: Val) -> Parsed<Val> {
        match value {
            Val::View(view) if view.is_changing_tile() => {
                Ok(Val::View(Rc::new(self.copied(&view)?)))
            }
            other => Ok(other),
        }
    }

    pub(super) fn eval_snapshot(&mut self, source: &Source) -> Parsed<Val> {
        let value = self.eval(source)?;
        self.snapshot(value)
    }

    /// The arguments of a call, in order. None is changed by a later one, or through another.
    pub(super) fn eval_arguments<'e>(
        &mut self,
        all: impl IntoIterator<Item = &'e Source>,
    ) -> Parsed<Vec<Val>> {
        let mut evaluated = Vec::new();
        for source in all {
            let outer = self.b.open();
            let value = self.eval(source);
            let statements = self.b.close(outer);
            match value {
                Ok(value) => evaluated.push((statements, value, self.changes.len())),
                Err(stop) => {
                    evaluated.into_iter().for_each(|(earlier, ..)| self.b.extend(earlier));
                    self.b.extend(statements);
                    return Err(stop);
                }
            }
        }
        let lent = evaluated.iter().filter_map(|(_, value, _)| match value {
            Val::View(view) if view.writable && view.is_borrowed_tile() => source_of(view),
            _ => None,
        });
        let changes: Vec<_> = self.changes.iter().copied().chain(lent).collect();
        let values = evaluated.into_iter().map(|(statements, value, since)| {
            self.b.extend(statements);
            match &value {
                Val::View(view)
                    if source_of(view).is_some_and(|it| changes[since..].contains(&it)) =>
                {
                    self.snapshot(value)
                }
                _ => Ok(value),
            }
        });
        values.collect()
    }

    /// A transpose whose method or index has these operands. rustc guards any other tile.
    pub(super) fn receiver_before<'e>(
        &mut self,
        view: Rc<View>,
        operands: impl IntoIterator<Item = &'e Source>,
    ) -> Parsed<Rc<View>> {
        let is_transpose =
            view.is_changing_tile() && matches!(view.backing, Backing::Derived { .. });
        if is_transpose && operands.into_iter().any(may_write) {
            return self.copied(&view).map(Rc::new);
        }
        Ok(view)
    }

    /// Refuses a scan whose `blocks` read what one of `changes` has written since it was made.
    pub(super) fn require_unchanged(
        &mut self,
        scan: &Prefixes,
        changes: &[Change],
        blocks: [&Block; 2],
    ) -> Parsed<()> {
        let mut is_stale = false;
        for block in blocks {
            for_each_statement(block, &mut |statement| {
                is_stale |= match &statement.action {
                    Action::Let { value: Expr::Load { memory, .. }, .. } => {
                        changes.contains(&Change::Memory(*memory))
                    }
                    Action::Let { value: Expr::Read(place), .. } => {
                        changes.contains(&Change::Local(place.var))
                    }
                    _ => false,
                }
            });
        }
        if !is_stale {
            return Ok(());
        }
        let message = "what this scan reads is written before its loop starts; write the scan in \
                       the `for` itself, or `collect` its elements first";
        self.error(&scan.source, message)
    }
}

/// The memory behind a tile.
fn source_of(view: &View) -> Option<Change> {
    match &view.backing {
        Backing::Memory(memory) => view.tile.as_ref().map(|_| Change::Memory(*memory)),
        Backing::Derived { parent, .. } | Backing::Reshaped(parent) => source_of(parent),
        _ => None,
    }
}

/// Whether evaluating it could write a tile, as far as its syntax shows. A closure cannot.
fn may_write(source: &Source) -> bool {
    struct Finder(bool);

    impl Visit<'_> for Finder {
        fn visit_expr(&mut self, expr: &Source) {
            match expr {
                Source::Closure(_) => {}
                Source::Assign(_) | Source::Call(_) | Source::Macro(_) => self.0 = true,
                Source::Binary(it) if is_compound_assignment(it.op) => self.0 = true,
                Source::MethodCall(it) if it.method == "mma" || it.method == "mma_tf32" => {
                    self.0 = true
                }
                _ => syn::visit::visit_expr(self, expr),
            }
        }
    }

    let mut finder = Finder(false);
    finder.visit_expr(source);
    finder.0
}
