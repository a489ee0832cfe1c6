//! Spares work on a tile that is loaded only to be multiplied.
//!
//! Its padding is hardly read. As a left operand it is loaded strip by strip while the product runs,
//! so it never leaves the first-level cache, or is not loaded at all if it is a window of a view.

use crate::ir::{
    Action, Axis, Block, Builder, Domain, Kind, Memory, MemoryId, Op, Origin, Point, Statement,
    Strips, TileOp, Var, Variables, Window, accesses, any_statement, assigned_variables, jumps_out,
    written_memories,
};

pub fn load_as_used(b: &mut Builder<'_>, memories: &[Memory], mut block: Block) -> Block {
    for statement in &mut block {
        if let Action::Tiles { op: TileOp::Fill { window, .. }, body } = &mut statement.action {
            *window = Window::of_fill(b.variables, memories, body);
        }
    }
    // Where a product takes in its load, a constant is added, so each product stays where it is.
    for product in 0..block.len() {
        let Action::Tiles { op: TileOp::Multiply(it), .. } = &block[product].action else {
            continue;
        };
        let [(left, is_transposed), (right, right_is_transposed)] = it.operands;
        let sides = [
            (left, usize::from(is_transposed), it.live[0]),
            (right, usize::from(!right_is_transposed), it.live[1]),
        ];
        // The product of a `mut` tile covers its padding too.
        let fills = sides.map(|(tile, axis, used)| {
            let (fill, live) = sole_fill(&block, tile, product)?;
            (live[axis] == used).then_some(fill)
        });
        for fill in fills.into_iter().flatten() {
            if let Action::Tiles { op: TileOp::Fill { is_operand, .. }, .. } =
                &mut block[fill].action
            {
                *is_operand = true;
            }
        }
        let can_wait = |fill: &usize| {
            left != right && can_wait(b.variables, memories, &block[*fill..=product])
        };
        let Some(fill) = fills[0].filter(can_wait) else { continue };
        let Action::Tiles { op: TileOp::Fill { window, live, .. }, .. } = &mut block[fill].action
        else {
            unreachable!("`sole_fill` found it")
        };
        let is_argument =
            |it: &Window| memories[it.source.0].origin == Origin::Argument && !it.widens;
        if is_transposed && !window.as_ref().is_some_and(is_argument) {
            continue;
        }
        let (window, load) = (window.take().map(|it| (it, *live)), block.remove(fill));
        let product = &mut block[product - 1];
        let Action::Tiles { op: TileOp::Multiply(it), body } = &mut product.action else {
            unreachable!("it has moved up by one")
        };
        it.window = window;
        if is_transposed {
            *body = vec![load];
        } else {
            (it.strips, *body) = into_strips(b, left, load);
        }
        let declaration = block.iter().position(|it| mentions(it, left)).expect("it is declared");
        let height = b.nested(|b| {
            let height = b.constant(Kind::Usize, quote::quote!(__rt::STRIP));
            if let Action::Scratch { extents, .. } = &mut block[declaration].action {
                extents[0] = height;
            }
        });
        block.splice(declaration..declaration, height);
    }
    block
}

/// Where `tile` is loaded and how much of it, if it is declared in `block` and nothing but that product uses it.
fn sole_fill(block: &Block, tile: MemoryId, product: usize) -> Option<(usize, [Var; 2])> {
    let mut users = block.iter().enumerate().filter(|(_, it)| mentions(it, tile));
    let [(_, declaration), (fill, load), (last, _)] = [users.next()?, users.next()?, users.next()?];
    let Action::Tiles { op: TileOp::Fill { tile: filled, live, .. }, body } = &load.action else {
        return None;
    };
    let is_load = *filled == tile && matches!(body.last()?.action, Action::Par { .. });
    let is_declared = matches!(declaration.action, Action::Scratch { .. });
    (is_declared && is_load && last == product && users.next().is_none()).then_some((fill, *live))
}

fn mentions(statement: &Statement, tile: MemoryId) -> bool {
    any_statement(std::slice::from_ref(statement), |action| match action {
        Action::Scratch { memory, .. }
        | Action::Tiles { op: TileOp::Fill { tile: memory, .. }, .. } => *memory == tile,
        Action::Tiles { op: TileOp::Multiply(it), .. } => {
            it.total == tile || it.operands.iter().any(|(operand, _)| *operand == tile)
        }
        other => other.access().is_some_and(|(memory, ..)| memory == tile),
    })
}

/// Whether the first statement would load the same values at any time until the last has ended.
/// If it may fault, nothing that it passes may be seen from outside, or keep it from running.
fn can_wait(variables: &Variables, memories: &[Memory], statements: &[Statement]) -> bool {
    let (load, later) = statements.split_at(1);
    let sources = accesses(load);
    let is_source =
        |memory| sources.iter().any(|(source, _, how)| *source == memory && how.is_none());
    let written = written_memories(later);
    let may_fault = any_statement(load, |it| it.may_fault(variables, memories));
    let is_seen = |memory: &MemoryId| memories[memory.0].origin != Origin::Tile;
    if may_fault && (written.iter().any(is_seen) || jumps_out(later, None)) {
        return false;
    }
    assigned_variables(statements).is_empty() && !written.into_iter().any(is_source)
}

/// Makes `fill`, which loads `tile`, load one strip of it.
fn into_strips(
    b: &mut Builder<'_>,
    tile: MemoryId,
    mut fill: Statement,
) -> (Option<Strips>, Block) {
    let Action::Tiles { op: TileOp::Fill { live, .. }, body } = &mut fill.action else {
        unreachable!("`sole_fill` found it")
    };
    let Some(Action::Par { domain: Domain::Axes(axes), body: each, .. }) =
        body.last_mut().map(|it| &mut it.action)
    else {
        unreachable!("`sole_fill` found it")
    };
    let [start, end] = [(); 2].map(|()| b.fresh(Kind::Usize));
    axes[0] = Axis { start, end, ..axes[0] };
    let strips = Strips { rows: axes[0], column: axes[1].counter };
    *each = b.rewrite(std::mem::take(each), |b, mut action| {
        if let Action::Store { memory, index: Point::Axes(index), .. } = &mut action
            && *memory == tile
        {
            index[0] = b.exact(Op::Sub, &[index[0], start]);
        }
        b.push(action);
    });
    let mut load = b.nested(|b| live[0] = b.count(start, end));
    load.push(fill);
    (Some(strips), load)
}
