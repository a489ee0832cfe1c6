//! Decides which sums of products go through tiles, and how large those are.

use super::cost::trips;
use crate::analyse::Variability;
use crate::ir::{Action, Block, Builder, Domain, Memory, Point, accesses};
use crate::loops::collapse::{collapse_nests, each_outermost};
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
            Self::Cpu => Blocks {
                sizes: [516, 128, 256],
                fits_threads: true,
                least: 24,
                fewest_terms: 1 << 17,
            },
            Self::Gpu => {
                Blocks { sizes: [64, 64, 16], fits_threads: false, least: 16, fewest_terms: 0 }
            }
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
    each_outermost(b, block, &mut |b, action| {
        let (noted, written) = (b.optimisations.len(), b.nested(|b| b.push(action)));
        let collapsed = collapse_nests(b, memories, written.clone());
        let collapses = b.optimisations.len();
        let tiled =
            each_outermost(b, collapsed, &mut |b, it| tile(b, memories, it, target.blocks()));
        if b.optimisations.len() > collapses {
            return b.extend(tiled);
        }
        b.optimisations.truncate(noted);
        b.extend(written);
    })
}

fn tile(b: &mut Builder<'_>, memories: &mut Vec<Memory>, action: Action, blocks: Blocks) {
    match action {
        Action::Par { domain: Domain::Axes(axes), body, proved } => {
            let found = Contraction::find(b.variables, memories, &axes, &body).filter(|it| {
                let lens = [axes[it.axes[0]], axes[it.axes[1]], it.depth]
                    .map(|axis| trips(b.variables, &axis));
                lens.into_iter().all(|len| len >= blocks.least as f64)
            });
            match found {
                Some(contraction) => {
                    // Without tiles, a small product is quick only if it reads runs along its columns.
                    let columns = axes[contraction.axes[1]].counter;
                    let along = Variability::along(b.variables, memories, columns, &[&body]);
                    let is_run = |(_, at, _): &(_, &Point, _)| {
                        matches!(along.last_step(at.vars()), Some(0 | 1))
                    };
                    let fewest_terms =
                        if accesses(&body).iter().all(is_run) { blocks.fewest_terms } else { 0 };
                    contraction.apply(b, memories, axes, body, Blocks { fewest_terms, ..blocks })
                }
                None => b.push(Action::Par { domain: Domain::Axes(axes), body, proved }),
            }
        }
        other => b.push(other),
    }
}
