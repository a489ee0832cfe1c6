//! The IR as text: all of it, or the outline of its loops.

use std::fmt::Write;

use quote::ToTokens;

use super::{Action, Block, Expr, Flow, Function, MemoryId, Safety, TileOp, Var, any_statement};

/// A line for each statement: what it defines, what it does and what it uses.
pub fn listing(function: &Function) -> String {
    let mut printer = Printer { function, is_outline: false, text: String::new(), depth: 0 };
    printer.block(&function.body);
    printer.text + &format!("return v{}\n", function.result.0)
}

/// The loops, and the branches that hold any. Only what the source has named has a name.
pub fn outline(function: &Function) -> String {
    let mut printer = Printer { function, is_outline: true, text: String::new(), depth: 0 };
    printer.block(&function.body);
    printer.text
}

struct Printer<'a> {
    function: &'a Function,
    is_outline: bool,
    text: String,
    depth: usize,
}

fn has_loops(block: &[super::Statement]) -> bool {
    any_statement(block, |it| {
        matches!(it, Action::For { .. } | Action::Loop(_) | Action::Lanes(_) | Action::Tiles { .. })
    })
}

impl Printer<'_> {
    fn line(&mut self, line: &str) {
        _ = writeln!(self.text, "{:indent$}{}", "", line.trim_end(), indent = 2 * self.depth);
    }

    fn names(&self, vars: &[Var]) -> String {
        let name = |var: &Var| match (&self.function.variables[*var].name, self.is_outline) {
            (name, true) => name.as_ref().map(|name| format!(" {name}")).unwrap_or_default(),
            (Some(name), false) => format!(" {name}.v{}", var.0),
            (None, false) => format!(" v{}", var.0),
        };
        vars.iter().map(name).collect()
    }

    fn block(&mut self, block: &Block) {
        for statement in block {
            if !self.is_outline || has_loops(std::slice::from_ref(statement)) {
                self.statement(&statement.action);
            }
        }
    }

    fn statement(&mut self, action: &Action) {
        let (mut defined, mut line) = (Vec::new(), self.head(action));
        action.parts(&mut |part| defined.extend(part.defined()));
        if self.is_outline {
            line += &self.names(&defined[..defined.len().min(1)]);
        } else {
            line += &self.names(&action.operands());
            line += &if defined.is_empty() {
                String::new()
            } else {
                format!(" ->{}", self.names(&defined))
            };
        }
        self.line(&line);
        let shown = |it: &&Block| if self.is_outline { has_loops(it) } else { !it.is_empty() };
        let blocks: Vec<_> =
            action.blocks().into_iter().enumerate().filter(|(_, it)| shown(it)).collect();
        for (position, block) in blocks {
            if position > 0 {
                let is_choice = matches!(action, Action::If { .. } | Action::Versions(_));
                self.line(if is_choice { "else" } else { "and" });
            }
            self.depth += 1;
            let has_lanes = any_statement(block, |it| matches!(it, Action::Lanes(_)));
            if self.is_outline && matches!(action, Action::Versions(_)) && !has_lanes {
                self.line("in order");
            } else {
                self.block(block);
            }
            self.depth -= 1;
        }
    }

    fn memory(&self, memory: MemoryId) -> String {
        let name = &self.function.memories[memory.0].name;
        if self.is_outline { name.to_string() } else { format!("{name}.m{}", memory.0) }
    }

    fn head(&self, action: &Action) -> String {
        let mark = |safety| match safety {
            Safety::Unknown => "",
            Safety::Promised => " (promised)",
            Safety::InInterior => " (in the interior)",
            Safety::Proved => " (proved)",
        };
        match action {
            Action::Let { value, .. } => match value {
                Expr::Constant(tokens) => format!("constant {tokens}"),
                Expr::Op { op, dispatch, .. } if *dispatch != super::Dispatch::Number => {
                    format!("any {}", op.name())
                }
                Expr::Op { op, target, safety, .. } => {
                    let target = target.as_ref().map(|it| format!("::<{}>", it.to_token_stream()));
                    format!("{}{}{}", op.name(), target.unwrap_or_default(), mark(*safety))
                }
                Expr::Load { memory, .. } => format!("load {}", self.memory(*memory)),
                Expr::Extent { memory, axis } => {
                    format!("extent {axis:?} of {}", self.memory(*memory))
                }
                Expr::Contains { safety, .. } => format!("contains{}", mark(*safety)),
                Expr::Call { callee: super::Callee::Method(method), .. } => {
                    format!("call .{}", method.name)
                }
                Expr::Call { callee: super::Callee::Helper(helper), .. } => {
                    let helpers = &self.function.helpers;
                    format!(
                        "call {}{}",
                        helpers[*helper % helpers.len()].to_token_stream(),
                        "'".repeat(*helper / helpers.len())
                    )
                }
                Expr::Blank | Expr::Identity(_) => "initial".into(),
                Expr::Read(_) => "read".into(),
                Expr::Tuple(_) | Expr::Array(_) | Expr::Struct { .. } | Expr::WithLast { .. } => {
                    "gather".into()
                }
                Expr::Repeat { len, .. } => format!("repeat {len}"),
                Expr::Len(_) | Expr::PartLen { .. } => "len".into(),
                Expr::Variant(..) => "variant".into(),
                Expr::Pack(_) => "pack".into(),
                Expr::Dot { .. } => "dot".into(),
                Expr::Ask(..) => "ask".into(),
                Expr::SwapAxes { view, axis, .. } => {
                    format!("swap axis {axis} of {}", self.memory(*view))
                }
                Expr::FuseAxes { .. } => "fuse axes".into(),
                Expr::Invoke { closure, .. } => format!("invoke {closure}"),
            },
            Action::Store { memory, how, .. } => format!("store {how:?} {}", self.memory(*memory)),
            Action::Scratch { memory, .. } => format!("scratch {}", self.memory(*memory)),
            Action::CheckIndex { subject, safety, .. } => {
                format!("check `{subject}`{}", mark(*safety))
            }
            Action::Assume { gap, .. } => format!("assume a gap of {gap}"),
            Action::Labelled { label, .. } if !self.is_outline => format!("'{}", label.0),
            Action::Break(label) => format!("break '{}", label.0),
            Action::Tiles { op: TileOp::Multiply(it), .. } => {
                let [m, n, k] = &it.sizes;
                format!(
                    "multiply {m} x {n} x {k}{}",
                    if it.window.is_some() { ", left in place" } else { "" }
                )
            }
            Action::Tiles { op: TileOp::Fill { .. }, .. } => "fill".into(),
            Action::Tiles { op: TileOp::Transpose { .. }, .. } => "transpose".into(),
            Action::Spread(it) => {
                let views =
                    it.relaid.iter().map(|it| format!(", relaying {}", self.memory(it.view)));
                format!("threads over {} axes{}", it.cuts.len(), String::from_iter(views))
            }
            Action::Lanes(it) => {
                let flow = match it.flow {
                    Flow::Nothing => "lanes",
                    Flow::Fold { .. } => "folding lanes",
                    Flow::Prefix { .. } => "scanning lanes",
                };
                let interior = if it.interior.is_empty() { "" } else { ", with an interior," };
                let streams = if it.streams > 1 { " in streams" } else { "" };
                let vectors =
                    if it.is_one_group { "all".into() } else { format!("x{}", it.in_flight) };
                format!("{flow} {vectors}{streams}{interior}")
            }
            Action::Versions(it) => {
                let views =
                    it.needs.packed.iter().map(|(view, _)| format!(" {}", self.memory(*view)));
                let when = if it.needs.condition.is_some() { " by length" } else { "" };
                let packed = if it.needs.packed.is_empty() { "" } else { ", packed" };
                format!("version{when}{packed}{}", String::from_iter(views))
            }
            Action::Fail { message, .. } => format!("fail {message:?}"),
            Action::Ascribe { ty, .. } => format!("ascribe {}", ty.to_token_stream()),
            Action::Assign { .. } => "assign".into(),
            Action::Accumulate { .. } => "accumulate".into(),
            Action::Witness(_) | Action::SameType { .. } => "same type".into(),
            Action::If { .. } => "if".into(),
            Action::Labelled { .. } => "block".into(),
            Action::Loop(_) => "loop".into(),
            Action::For { .. } => "for".into(),
            Action::Par { .. } => "par".into(),
            Action::Reduce(_) => "reduce".into(),
            Action::Scan(_) => "scan".into(),
            Action::Injected { .. } => "injected".into(),
            Action::Print { .. } => "print".into(),
            Action::Watch(_) => "watch".into(),
            Action::TestLaws(_) => "test laws".into(),
            Action::Prefetch { .. } => "prefetch".into(),
        }
    }
}
