//! Gives each register, constant and temporary a place in the register file.
//!
//! PTX names thousands of registers. Those that live within one run of straight code share rows, so
//! that a warp's file stays in the host's cache.

use super::flatten::{Flat, Line, Value};
use crate::machine::program::Preset;
use crate::machine::registers::Row;
use std::collections::HashMap;

#[derive(Default)]
pub struct Rows {
    pub count: u32,
    pub presets: HashMap<(Preset, bool), Row>,
    pub of_register: Vec<Row>,
    temporaries: HashMap<(usize, bool), Row>,
    carry: Option<Row>,
}

#[derive(Clone, Copy)]
struct Life {
    first: usize,
    last: usize,
    /// Whether it is written before it is read, with no label or branch before its last use.
    is_brief: bool,
}

fn visit_registers(value: &Value, visit: &mut impl FnMut(usize)) {
    match value {
        Value::Register(register) | Value::Negated(register) => visit(*register),
        Value::List(items) => items.iter().for_each(|it| visit_registers(it, visit)),
        Value::Address { base, coordinates, .. } => {
            visit_registers(base, visit);
            coordinates.iter().for_each(|it| visit_registers(it, visit));
        }
        _ => {}
    }
}

fn lives(flat: &Flat) -> Vec<Option<Life>> {
    let mut lives = vec![None; flat.registers.len()];
    let mut run_start = 0;
    for (at, line) in flat.lines.iter().enumerate() {
        let mut touch = |value: &Value, is_written: bool| {
            visit_registers(value, &mut |register| {
                let life = lives[register].get_or_insert(Life {
                    first: at,
                    last: at,
                    is_brief: is_written,
                });
                life.last = at;
                life.is_brief &= life.first >= run_start;
            });
        };
        match line {
            Line::Operation(operation) => {
                // Sources come first, as they are read first.
                for (index, operand) in operation.operands.iter().enumerate().rev() {
                    touch(operand, index == 0 && !matches!(operand, Value::Address { .. }));
                }
                continue;
            }
            Line::Branch { guard: Some(guard), .. } => touch(guard, false),
            _ => {}
        }
        run_start = at;
    }
    lives
}

impl Rows {
    pub fn assign(flat: &Flat) -> Self {
        let mut rows =
            Self { of_register: vec![Row::default(); flat.registers.len()], ..Self::default() };
        let mut events = Vec::new();
        for (register, life) in lives(flat).into_iter().enumerate() {
            let Some(life) = life else { continue };
            events.push((life.first, false, register, life.is_brief));
            events.extend(life.is_brief.then_some((life.last, true, register, true)));
        }
        // On one line, rows are taken before any is given back, so a result never overlaps a source.
        events.sort_unstable();
        let mut free = [Vec::new(), Vec::new()];
        for (_, ends, register, is_brief) in events {
            let wide = flat.registers[register].is_wide();
            let free = &mut free[usize::from(wide)];
            if ends {
                free.push(rows.of_register[register]);
            } else {
                rows.of_register[register] =
                    free.pop_if(|_| is_brief).unwrap_or_else(|| fresh(&mut rows.count, wide));
            }
        }
        rows
    }

    pub fn preset(&mut self, preset: Preset, wide: bool) -> Row {
        *self.presets.entry((preset, wide)).or_insert_with(|| fresh(&mut self.count, wide))
    }

    /// A row that holds nothing from one instruction to the next.
    pub fn temporary(&mut self, index: usize, wide: bool) -> Row {
        *self.temporaries.entry((index, wide)).or_insert_with(|| fresh(&mut self.count, wide))
    }

    pub fn carry(&mut self) -> Row {
        *self.carry.get_or_insert_with(|| fresh(&mut self.count, false))
    }
}

fn fresh(count: &mut u32, wide: bool) -> Row {
    let row = Row { index: *count, wide };
    *count += 1 + u32::from(wide);
    row
}
