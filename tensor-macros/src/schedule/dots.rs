//! Decides which loops add their products of bytes many at a time, and how many.

use std::mem;

use crate::ir::{
    Action, Axis, Block, Builder, Expr, Kind, Question, Renaming, TileOp, Variables, any_statement,
};
use crate::loops::dots::{self, Run};
use crate::loops::serial::{Purpose, serialise};

/// As many as 16 bits hold without the instruction.
const MOST_UNROLLED: usize = 32;
/// Where only rustc knows the count.
const USUALLY_UNROLLED: usize = 16;
/// As many as eight of the narrowest vectors hold.
const MOST_STORED: usize = 128;
/// Fewer would leave most of a vector idle.
const FEWEST_STORED: usize = 16;

/// What runs the code.
#[derive(Clone, Copy)]
pub enum Runner {
    /// With whether the CPU has the instruction, if a loop round it has a version for each answer.
    Lane(Option<bool>),
    /// It has all the lanes to itself.
    Thread,
    /// One of a GPU.
    Unit,
}

pub fn group_byte_products(b: &mut Builder<'_>, block: Block, runner: Runner) -> Block {
    b.rewrite(block, |b, mut action| match (runner, &mut action) {
        (Runner::Thread, Action::Lanes(lanes)) => {
            lanes.body = group_byte_products(b, mem::take(&mut lanes.body), Runner::Lane(None));
            b.push(action);
        }
        // A test at each product would keep all its operands live at once.
        (Runner::Lane(None), Action::For { body, .. }) if has_products(b.variables, body) => {
            let written = b.nested(|b| b.push(action));
            let copy = b.copy(&written, &mut Renaming::default());
            let [then, otherwise] = [(copy, true), (written, false)]
                .map(|(it, has_it)| group_byte_products(b, it, Runner::Lane(Some(has_it))));
            let condition =
                b.define(Kind::Unknown, Expr::Ask(Question::HasDotInstruction, Vec::new()));
            b.push(Action::If { condition, then, otherwise });
        }
        // One unit is enough for so few.
        (Runner::Unit, reduce @ Action::Reduce(_)) if is_short(b.variables, reduce) => {
            let (noted, written) = (b.optimisations.len(), b.nested(|b| b.push(action)));
            let serial = serialise(b, written.clone(), Purpose::Short);
            let grouped = group_byte_products(b, serial, runner);
            b.extend(if b.optimisations.len() > noted { grouped } else { written });
        }
        _ => {
            for inner in blocks_of(&mut action) {
                *inner = group_byte_products(b, mem::take(inner), runner);
            }
            match action {
                Action::For { axis, body } => serial_loop(b, axis, body, runner),
                other => b.push(other),
            }
        }
    })
}

fn blocks_of(action: &mut Action) -> Vec<&mut Block> {
    match action {
        Action::Let { .. }
        | Action::Print { .. }
        | Action::Tiles { op: TileOp::Multiply(_), .. } => Vec::new(),
        // A version for strides or for short loops has no others inside.
        Action::Versions(it) => {
            let is_main = any_statement(&it.otherwise, |it| {
                matches!(it, Action::Lanes(_) | Action::Versions(_))
            });
            [&mut it.then].into_iter().chain(is_main.then_some(&mut it.otherwise)).collect()
        }
        other => other.blocks_mut(),
    }
}

fn has_products(variables: &Variables, block: &Block) -> bool {
    any_statement(block, |it| {
        matches!(it, Action::For { axis, body }
            if run(variables, *axis, Runner::Unit).is_some() && !dots::find(variables, body).is_empty())
    })
}

fn serial_loop(b: &mut Builder<'_>, axis: Axis, body: Block, runner: Runner) {
    let additions = dots::find(b.variables, &body);
    let Some(run) = run(b.variables, axis, runner).filter(|_| !additions.is_empty()) else {
        return b.push(Action::For { axis, body });
    };
    let by_instruction = match runner {
        Runner::Lane(Some(has_it)) => b.boolean(has_it),
        Runner::Unit => b.boolean(true),
        _ => b.define(Kind::Unknown, Expr::Ask(Question::HasDotInstruction, Vec::new())),
    };
    dots::apply(b, axis, body, &additions, run, by_instruction);
}

fn is_short(variables: &Variables, action: &Action) -> bool {
    let count = |axis: &Axis| axis.literal_count(variables);
    super::Nest::of(action).is_some_and(
        |it| matches!(it.axes, [axis] if count(axis).is_some_and(|it| it <= MOST_UNROLLED as i128)),
    )
}

fn run(variables: &Variables, axis: Axis, runner: Runner) -> Option<Run> {
    let count = axis.literal_count(variables).map(|it| usize::try_from(it).unwrap_or(usize::MAX));
    let is_constant = [axis.start, axis.end].iter().all(|it| variables[*it].constant.is_some());
    let run = match (runner, count) {
        // A lane gains only where its bytes come out of words, and those have constant places.
        (Runner::Lane(_) | Runner::Unit, Some(4..)) => {
            Run::Unrolled(count?.min(MOST_UNROLLED) / 4 * 4)
        }
        (Runner::Lane(_) | Runner::Unit, None) if is_constant => Run::Unrolled(USUALLY_UNROLLED),
        (Runner::Thread, Some(FEWEST_STORED..)) => Run::Stored(count?.min(MOST_STORED)),
        (Runner::Thread, None) if is_constant => Run::Stored(2 * FEWEST_STORED),
        (Runner::Thread, None) => Run::Stored(MOST_STORED),
        _ => return None,
    };
    (variables[axis.counter].kind == Kind::Usize).then_some(run)
}
