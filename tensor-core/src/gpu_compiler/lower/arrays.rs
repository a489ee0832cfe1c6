//! A kernel's own arrays: in registers, in shared memory or in a buffer.

use super::Lowering;
use crate::element::ElementType::{self, Bool, U16, U32};
use crate::gpu_compiler::analysis::{Padding, Place};
use crate::gpu_compiler::shader::{Memory, Parameter, Source, Value, word};
use crate::gpu_compiler::shader::{register_type, stored_type};
use crate::program::{Array, Matrix};

/// An element of an array.
#[derive(Clone, Copy)]
pub struct Entry {
    pub ty: ElementType,
    pub stored: ElementType,
    pub memory: Memory,
    pub index: Value,
}

impl Lowering<'_> {
    pub(super) fn padding(&self, array: Array) -> Padding {
        match self.placement.arrays.get(&array) {
            Some(&Place::Shared { padding, .. }) => padding,
            _ => Padding::NONE,
        }
    }

    /// `index` counts the padding too.
    fn padded_entry(&mut self, array: Array, index: Value) -> Entry {
        let (c, ty) = (self.code, self.plan.arrays[array.0]);
        let (stored, copy) = (stored_type(ty), (array, self.second_copies.contains(&array)));
        let declare = |list: &mut Vec<_>, stored, len| {
            list.push((stored, len));
            list.len() - 1
        };
        match self.placement.arrays.get(&array) {
            Some(&Place::Private(len)) => {
                let new = || Memory::Private(declare(&mut self.shader.private, stored, len));
                Entry { ty, stored, memory: *self.arrays.entry(copy).or_insert_with(new), index }
            }
            Some(&Place::Shared { len, stored, .. }) => {
                let new = || Memory::Shared(declare(&mut self.shader.shared, stored, len));
                Entry { ty, stored, memory: *self.arrays.entry(copy).or_insert_with(new), index }
            }
            Some(&Place::Scratch { per_unit }) => {
                let copy =
                    if per_unit { self.members.unit_in_launch(c) } else { self.members.team };
                let start = c.mul(copy, self.parameter(Parameter::ScratchLen(array), U32));
                let memory = self.plain_buffer(Source::Scratch(array), stored, true);
                Entry { ty, stored, memory, index: c.add(start, index) }
            }
            None => {
                let written = self.stage.effects.arrays_written.contains(&array);
                let memory = self.plain_buffer(Source::Array(array), stored, written);
                Entry { ty, stored, memory, index }
            }
        }
    }

    pub(super) fn entry(&mut self, array: Array, index: Value) -> Entry {
        let (c, Padding { row, pitch }) = (self.code, self.padding(array));
        let skipped = c.mul(c.div(index, row as u64), (pitch - row) as u64);
        self.padded_entry(array, c.add(index, skipped))
    }

    /// Keeps the index linear in the coordinates, so that compilers can join neighbouring accesses.
    pub(super) fn matrix_entry(
        &mut self,
        (matrix, shape): (Matrix, [usize; 2]),
        [row, column]: [Value; 2],
    ) -> Entry {
        let c = self.code;
        let index = |[down, across]: [usize; 2]| {
            c.add(c.mul(row, down as u64), c.mul(column, across as u64))
        };
        match self.padding(matrix.array).strides(matrix, shape) {
            Some(strides) => self.padded_entry(matrix.array, index(strides)),
            None => self.entry(matrix.array, index(matrix.strides)),
        }
    }

    /// Where an array starts, and how it is stored.
    pub(super) fn first_entry(&mut self, array: Array) -> Entry {
        self.padded_entry(array, word(0))
    }

    pub(super) fn load_entry(&self, Entry { ty, stored, memory, index }: Entry) -> Value {
        let (c, value) = (self.code, self.code.load(stored, memory, index));
        if ty == Bool { c.assemble(Bool, || value) } else { c.cast(value, register_type(ty)) }
    }

    pub(super) fn store_entry(&self, Entry { ty, stored, memory, index }: Entry, value: Value) {
        let c = self.code;
        let value =
            if ty == Bool { c.encode(Bool, value, self.device) } else { c.cast(value, stored) };
        c.store(memory, index, value);
    }

    /// Stores the element in the low bits of a `u32` or a `u64`.
    pub(super) fn store_entry_bits(&self, Entry { ty, stored, memory, index }: Entry, bits: Value) {
        let (c, device) = (self.code, self.device);
        let value = match ty {
            Bool => c.encode(Bool, c.decode(Bool, bits, device), device),
            _ if stored.size() == 2 && device.small_types => c.bit_cast(c.cast(bits, U16), stored),
            _ => c.cast(c.decode(ty, bits, device), stored),
        };
        c.store(memory, index, value);
    }
}
