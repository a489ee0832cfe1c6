//! Asks for memory before a lane loop comes to it, since the hardware's own prefetcher stops at each page.
//!
//! It runs last, so no analysis sees what it adds. The emitter drops a request that is not for a run.

use std::mem;

use crate::ir::{
    Action, Block, Builder, Expr, Flow, Kind, LaneLoop, Memory, MemoryId, Op, Origin, Point,
    Statement, TileOp, Var, defined_variables, for_each_statement,
};
use crate::schedule::cost;

/// A tile's rows are short, so what comes next is below.
const TILE_ROWS_AHEAD: usize = 4;
/// Two rows of this many elements from each of a few views fit a core's own cache.
const SHORT_ROW: usize = 4096;

/// A view, and its coordinates but the last.
type Row = (MemoryId, Vec<Var>);

#[derive(Clone, Copy)]
enum Reach<'a> {
    Along,
    Below,
    Nothing,
    Passes(&'a Passes),
}

/// Several loops over the same rows. While they are short, the loop with the most arithmetic asks
/// for all that the others will need, so that memory is never idle and never waited for.
struct Passes {
    /// Each with whether a loop up to the busiest reaches it first, so that its next row is wanted.
    rows: Vec<(Row, bool)>,
    busiest: Var,
    are_short: Var,
}

pub fn ask_ahead(b: &mut Builder<'_>, memories: &[Memory], body: Block) -> Block {
    block(b, memories, body, Reach::Along)
}

fn block(b: &mut Builder<'_>, memories: &[Memory], statements: Block, reach: Reach<'_>) -> Block {
    b.rewrite(statements, |b, mut action| {
        let passes = match (&action, reach) {
            (Action::For { axis, body }, Reach::Along) => passes(b, memories, axis.counter, body),
            _ => None,
        };
        let inside = match (&mut action, reach) {
            // The hardware follows several rows better without requests.
            (Action::Lanes(lanes), _) if lanes.flow.results().len() > 1 => return b.push(action),
            (Action::Lanes(lanes), _) => {
                lane_loop(b, memories, lanes, reach);
                return b.push(action);
            }
            // The product asks for its own strips.
            (Action::Tiles { op: TileOp::Multiply(_), .. }, _) | (_, Reach::Nothing) => {
                Reach::Nothing
            }
            (Action::Tiles { .. }, _) => Reach::Below,
            _ => passes.as_ref().map_or(reach, Reach::Passes),
        };
        for inner in action.blocks_mut() {
            *inner = block(b, memories, mem::take(inner), inside);
        }
        b.push(action);
    })
}

fn row_of<'a>(memories: &[Memory], action: &'a Action) -> Option<(Row, &'a Point)> {
    let (memory, index, _) = action.access()?;
    let (_, leading) = index.vars().split_last()?;
    matches!(memories[memory.0].origin, Origin::Argument | Origin::Passed)
        .then(|| ((memory, leading.to_vec()), index))
}

fn passes(b: &mut Builder<'_>, memories: &[Memory], counter: Var, body: &Block) -> Option<Passes> {
    let (own, mut loops) = (defined_variables(body), Vec::new());
    for_each_statement(body, &mut |statement| {
        let Action::Lanes(lanes) = &statement.action else { return };
        let is_walked = |((_, leading), index): &(Row, &Point)| {
            leading.last() == Some(&counter)
                && !leading.iter().any(|it| own.contains(it) || *it == lanes.axis.counter)
                && index.vars().last() == Some(&lanes.axis.counter)
        };
        let rows =
            lanes.body.iter().filter_map(|it| row_of(memories, &it.action)).filter(is_walked);
        let rows: Vec<Row> = rows.map(|(row, _)| row).collect();
        let work: usize = lanes.body.iter().map(|it| cost::own(&it.action)).sum();
        if !rows.is_empty() {
            loops.push((lanes.axis.counter, work, rows));
        }
    });
    let busiest = (0..loops.len()).max_by_key(|&it| loops[it].1).filter(|_| loops.len() > 1)?;
    let mut rows = Vec::<(Row, bool)>::new();
    for (position, (.., reached)) in loops.iter().enumerate() {
        for row in reached {
            if !rows.iter().any(|(known, _)| known == row) {
                rows.push((row.clone(), position <= busiest));
            }
        }
    }
    b.note("PrefetchedRows");
    let ((memory, leading), _) = &rows[0];
    let len = b.define(Kind::Usize, Expr::Extent { memory: *memory, axis: Some(leading.len()) });
    let limit = b.index(SHORT_ROW);
    Some(Passes { are_short: b.op(Op::Le, &[len, limit]), busiest: loops[busiest].0, rows })
}

fn lane_loop(b: &mut Builder<'_>, memories: &[Memory], lanes: &mut LaneLoop, reach: Reach<'_>) {
    let (counter, mut seen) = (lanes.axis.counter, Vec::new());
    let mut ask = |b: &mut Builder<'_>, body: &mut Block| {
        *body = b.rewrite(mem::take(body), |b, action| {
            if let Some((row, index)) =
                row_of(memories, &action).filter(|(row, _)| !seen.contains(row))
            {
                let (memory, index) = (row.0, index.clone());
                match reach {
                    Reach::Nothing => {}
                    Reach::Below => ask_below(b, &row, index.vars()[row.1.len()], TILE_ROWS_AHEAD),
                    Reach::Passes(passes) if passes.rows.iter().any(|(it, _)| *it == row) => {
                        let otherwise = b
                            .nested(|b| b.push(Action::Prefetch { memory, index, is_along: true }));
                        b.push(Action::If {
                            condition: passes.are_short,
                            then: Block::new(),
                            otherwise,
                        });
                    }
                    _ => b.push(Action::Prefetch { memory, index, is_along: true }),
                }
                seen.push(row);
            }
            b.push(action);
        });
    };
    ask(b, &mut lanes.body);
    if lanes.is_one_group && matches!(reach, Reach::Along) {
        lanes.body = ask_down(b, memories, mem::take(&mut lanes.body), false);
    }
    if let Flow::Prefix { rest, .. } = &mut lanes.flow {
        ask(b, rest);
    }
    if let Reach::Passes(Passes { rows, busiest, are_short }) = reach
        && *busiest == counter
    {
        let requests: Vec<Statement> = b.nested(|b| {
            b.when(*are_short, |b| {
                rows.iter()
                    .for_each(|(row, is_next)| ask_below(b, row, counter, usize::from(*is_next)));
            });
        });
        lanes.body.splice(0..0, requests);
    }
}

/// The rows of a view that one group covers are a cache line or so, and follow one another. So a
/// serial loop that goes down them goes along its memory.
fn ask_down(b: &mut Builder<'_>, memories: &[Memory], body: Block, is_inside: bool) -> Block {
    b.rewrite(body, |b, mut action| {
        if let Action::For { body, .. } = &mut action {
            *body = ask_down(b, memories, mem::take(body), true);
        } else if let Action::If { then, otherwise, .. } = &mut action {
            for inner in [then, otherwise] {
                *inner = ask_down(b, memories, mem::take(inner), is_inside);
            }
        } else if let Some(((memory, _), index)) = row_of(memories, &action).filter(|_| is_inside)
            && memories[memory.0]
                .extents
                .vars()
                .last()
                .is_some_and(|it| b.variables[*it].literal == Some(16))
        {
            b.push(Action::Prefetch { memory, index: index.clone(), is_along: true });
        }
        b.push(action);
    })
}

fn ask_below(b: &mut Builder<'_>, (memory, leading): &Row, column: Var, rows: usize) {
    let Some((row, outer)) = leading.split_last() else { return };
    let rows = b.index(rows);
    let row = b.op(Op::WrappingAdd, &[*row, rows]);
    let index = Point::Axes([outer, &[row, column]].concat());
    b.push(Action::Prefetch { memory: *memory, index, is_along: false });
}
