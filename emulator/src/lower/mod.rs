//! Turns a kernel's syntax tree into basic blocks of steps.

mod decoder;
mod flatten;
mod order;
mod rows;

pub use decoder::Decoder;
pub use flatten::Value;

use crate::error::{Result, error};
use crate::machine::program::{BasicBlock, End, Footprint, Kernel};
use crate::ptx::{Function, Module};
use flatten::Line;
use std::collections::HashMap;

/// `globals` has the address of each of the module's global and constant variables.
pub fn lower(
    module: &Module,
    function: &Function,
    globals: &HashMap<String, u64>,
) -> Result<Kernel> {
    let target = crate::image::architecture(module.target)?;
    let flat = flatten::flatten(module, function, globals)?;
    let mut rows = rows::Rows::assign(&flat);
    let mut footprint = Footprint::default();
    let mut blocks: Vec<_> = (0..=flat.labels).map(|_| BasicBlock::default()).collect();
    let mut current = 0;
    for line in &flat.lines {
        let end = match *line {
            Line::Label(label) => {
                blocks[current].end = End::Jump(label);
                current = label;
                continue;
            }
            Line::Branch { guard: None, label } => End::Jump(label),
            Line::Branch { guard: Some(ref guard), label } => {
                let (Value::Register(register) | Value::Negated(register)) = *guard else {
                    return Err(error!(INVALID_PTX, "a guard is not a register"));
                };
                let negated = matches!(guard, Value::Negated(_));
                End::Branch { condition: rows.of_register[register], negated, target: label }
            }
            Line::Operation(ref operation) => {
                let block = &mut blocks[current];
                block.line = operation.line;
                let decoder = Decoder::new(operation, target, &mut rows, &mut footprint, block);
                let end = decoder.decode().map_err(|it| {
                    error!(
                        INVALID_PTX,
                        "PTX line {}: `{}` {}", operation.line, operation.opcode, it.reason
                    )
                })?;
                let Some(end) = end else { continue };
                end
            }
        };
        (blocks[current].end, blocks[current].next) = (end, blocks.len());
        current = blocks.len();
        blocks.push(BasicBlock::default());
    }
    let successors: Vec<_> = blocks.iter().map(BasicBlock::successors).collect();
    for (block, rank) in blocks.iter_mut().zip(order::ranks(&successors)) {
        block.rank = rank;
    }
    Ok(Kernel {
        name: function.name.to_owned(),
        blocks,
        rows: rows.count,
        presets: rows.presets.into_iter().map(|((preset, _), row)| (preset, row)).collect(),
        layout: flat.layout,
        footprint,
    })
}
