//! Decides which sums of products go through tiles, and how large those are.

use std::mem;

use super::cost::trips;
use crate::ir::{Action, Block, Builder, Domain, Memory};
use crate::loops::collapse::collapse_nests;
use crate::loops::contract::{Blocks, Contraction};

#[derive(Clone, Copy)]
pub enum Target {
    Cpu,
    Gpu,
}

impl Target {
    fn blocks(self) -> Blocks {
        match self {
            // Only the right tile is copied, so a tall block copies least. Its rows are whole strips.
            Self::Cpu => Blocks { sizes: [516, 128, 256], fits_threads: true, least: [24, 24, 24] },
            Self::Gpu => Blocks { sizes: [64, 64, 16], fits_threads: false, least: [16, 16, 16] },
        }
    }
}

/// Looks only at the outermost parallel loops, since a GPU has tiles only for those.
pub fn tile_products(
    b: &mut Builder<'_>,
    memories: &mut Vec<Memory>,
    block: Block,
    target: Target,
) -> Block {
    b.rewrite(block, |b, mut action| {
        if matches!(action, Action::Par { .. }) {
            let (noted, written) = (b.optimisations.len(), b.nested(|b| b.push(action)));
            let collapsed = collapse_nests(b, memories, written.clone());
            let collapses = b.optimisations.len();
            let tiled = outermost(b, memories, collapsed, target.blocks());
            if b.optimisations.len() > collapses {
                return b.extend(tiled);
            }
            b.optimisations.truncate(noted);
            return b.extend(written);
        }
        if matches!(
            action,
            Action::If { .. } | Action::For { .. } | Action::Loop(_) | Action::Labelled { .. }
        ) {
            for inner in action.blocks_mut() {
                *inner = tile_products(b, memories, mem::take(inner), target);
            }
        }
        b.push(action);
    })
}

fn outermost(
    b: &mut Builder<'_>,
    memories: &mut Vec<Memory>,
    block: Block,
    blocks: Blocks,
) -> Block {
    b.rewrite(block, |b, action| match action {
        Action::If { condition, then, otherwise } => {
            let then = outermost(b, memories, then, blocks);
            b.push(Action::If { condition, then, otherwise });
        }
        Action::Par { domain: Domain::Axes(axes), body, proved } => {
            let found = Contraction::find(b.variables, memories, &axes, &body).filter(|it| {
                let lens = [axes[it.axes[0]], axes[it.axes[1]], it.depth]
                    .map(|axis| trips(b.variables, &axis));
                lens.into_iter().zip(blocks.least).all(|(len, least)| len >= least as f64)
            });
            match found {
                Some(contraction) => contraction.apply(b, memories, axes, body, blocks),
                None => b.push(Action::Par { domain: Domain::Axes(axes), body, proved }),
            }
        }
        other => b.push(other),
    })
}
