//! Loads and stores, and the buffers and arrays that they reach.

use super::Lowering;
use crate::element::ElementType::{self, U8, U16, U32, U64};
use crate::gpu_compiler::analysis::Stride;
use crate::gpu_compiler::plan::SLOT_WORDS;
use crate::gpu_compiler::shader::register_type;
use crate::gpu_compiler::shader::{BufferLayout, Memory, Parameter, Source, Update, Value, word};
use crate::program::{Address, Array, Operand, Primitive, Var};

/// An element of a view, and how its buffer is bound.
#[derive(Clone, Copy)]
pub struct Element {
    pub ty: ElementType,
    pub memory: Memory,
    pub layout: BufferLayout,
    /// In elements, from the start of the buffer.
    pub position: Value,
}

impl Element {
    /// Whether it shares a word with its neighbours.
    pub fn is_packed(self) -> bool {
        self.ty.size() < self.layout.ty.size()
    }

    /// Whether it is reached as two words.
    pub fn is_split(self) -> bool {
        self.ty.size() > self.layout.ty.size()
    }

    pub fn bits_type(self) -> ElementType {
        if self.ty.size() == 8 { U64 } else { U32 }
    }

    pub fn mask(self) -> Value {
        word((1 << (self.ty.size() * 8)) - 1)
    }
}

impl Lowering<'_> {
    fn buffer(&mut self, source: Source, layout: impl FnOnce(&mut Self) -> BufferLayout) -> usize {
        self.shader.buffers.iter().position(|buffer| buffer.source == source).unwrap_or_else(|| {
            let layout = layout(self);
            self.shader.buffers.push(layout);
            self.shader.buffers.len() - 1
        })
    }

    pub(super) fn plain_buffer(
        &mut self,
        source: Source,
        ty: ElementType,
        written: bool,
    ) -> Memory {
        let layout = BufferLayout { source, ty, lanes: 1, atomic: false, written };
        Memory::Buffer(self.buffer(source, |_| layout))
    }

    pub(super) fn claims(&mut self) -> Memory {
        let source = Source::Claims;
        let layout = BufferLayout { source, ty: U32, lanes: 1, atomic: true, written: true };
        Memory::Buffer(self.buffer(source, |_| layout))
    }

    /// Elements are bound as their bits, so that moving them changes none.
    fn view_layout(&mut self, owner: usize) -> BufferLayout {
        let (size, width) =
            (self.plan.views[owner].element.size(), self.mapping.vectors.views[owner]);
        let mut writers = self.stage.effects.views_written.iter();
        let written = writers.any(|&view| self.mapping.owners[view] == owner);
        let (ty, lanes, atomic) = if width > 1 {
            (U32, size * width / 4, false)
        } else if let Some(ty) = self.atomic_type(Source::View(owner)) {
            (ty, 1, true)
        } else {
            match size {
                1 if self.device.small_types => (U8, 1, false),
                2 if self.device.small_types => (U16, 1, false),
                // Other units may write the rest of the word.
                1 | 2 => (U32, 1, written),
                4 => (U32, 1, false),
                _ => (U64, 1, false),
            }
        };
        BufferLayout { source: Source::View(owner), ty, lanes, atomic, written }
    }

    /// An element of an array from outside the stage, if the stage updates that atomically.
    pub(super) fn updated_element(&mut self, array: Array, index: Operand) -> Option<Element> {
        if self.placement.arrays.contains_key(&array)
            || !self.stage.effects.arrays_written.contains(&array)
        {
            return None;
        }
        let source = Source::Array(array);
        let layout = BufferLayout {
            source,
            ty: self.atomic_type(source)?,
            lanes: 1,
            atomic: true,
            written: true,
        };
        let memory = Memory::Buffer(self.buffer(source, |_| layout));
        Some(Element {
            ty: self.plan.arrays[array.0],
            memory,
            layout,
            position: self.value_as(index, U32),
        })
    }

    pub(super) fn address_type(&self) -> ElementType {
        if self.mapping.wide_addresses { U64 } else { U32 }
    }

    pub(super) fn element(&mut self, view: usize, index: &[Operand]) -> Element {
        if self.mapping.flat.contains(&view) {
            let (c, first) = (self.code, self.element_at(view, &[]));
            let start =
                c.mul(c.cast(self.point, first.position.ty()), self.mapping.vectors.width as u64);
            return Element {
                position: c.add(first.position, c.add(start, self.lanes.lane as u64)),
                ..first
            };
        }
        let index: Vec<Value> =
            index.iter().map(|&at| self.value_as(at, self.address_type())).collect();
        self.element_at(view, &index)
    }

    /// Negative strides wrap, and the sum comes out right because the element exists.
    pub(super) fn element_at(&mut self, view: usize, index: &[Value]) -> Element {
        let (c, owner) = (self.code, self.mapping.owners[view]);
        let buffer = self.buffer(Source::View(owner), |this| this.view_layout(owner));
        let ty = self.address_type();
        let mut position = self.parameter(Parameter::Offset { view }, ty);
        for (axis, &coordinate) in index.iter().enumerate() {
            let distance = match self.mapping.strides[view][axis] {
                Stride::Zero => continue,
                Stride::One => coordinate,
                Stride::Other => {
                    c.mul(coordinate, self.parameter(Parameter::Stride { view, axis }, ty))
                }
            };
            position = c.add(position, distance);
        }
        let (ty, layout) = (self.plan.views[view].element, self.shader.buffers[buffer]);
        Element { ty, memory: Memory::Buffer(buffer), layout, position }
    }

    /// The word that holds a packed element, and how many bits up in it the element lies.
    pub(super) fn packing(&self, element: Element) -> (Value, Value) {
        let (c, size) = (self.code, element.ty.size() as u64);
        let within = c.and(c.cast(element.position, U32), 4 / size - 1);
        (c.div(element.position, 4 / size), c.mul(within, 8 * size))
    }

    /// Bits above a packed element's own may be set.
    pub(super) fn load_bits(&self, element: Element) -> Value {
        let (c, Element { memory, layout, position, .. }) = (self.code, element);
        let read = |index| match layout.atomic {
            true => c.atomic(layout.ty, memory, index, Update::Load),
            false => c.load(layout.ty, memory, index),
        };
        if element.is_packed() {
            let (index, shift) = self.packing(element);
            c.shr(read(index), shift)
        } else if element.is_split() {
            let low = c.mul(position, 2);
            c.join(read(low), read(c.add(low, 1)))
        } else if layout.ty.is_float() {
            c.bit_cast(read(position), element.bits_type())
        } else {
            c.cast(read(position), element.bits_type())
        }
    }

    pub(super) fn store_bits(&self, element: Element, bits: Value) {
        let (c, Element { memory, layout, position, .. }) = (self.code, element);
        let update = |index, update| _ = c.atomic(layout.ty, memory, index, update);
        if element.is_packed() {
            let (index, shift) = self.packing(element);
            update(index, Update::With(Primitive::And, c.not(c.shl(element.mask(), shift))));
            update(index, Update::With(Primitive::Or, c.shl(bits, shift)));
        } else if element.is_split() {
            for (half, value) in (0..).zip(c.words(bits)) {
                update(c.add(c.mul(position, 2), half), Update::Swap(value));
            }
        } else {
            let op = if layout.ty.is_float() { Primitive::BitCast } else { Primitive::Cast };
            let value = c.compute(op, layout.ty, &[bits]);
            match layout.atomic {
                true => update(position, Update::Swap(value)),
                false => c.store(memory, position, value),
            }
        }
    }

    /// The buffer of slots and the first word of `array` in it, if that is a slot.
    fn slot(&mut self, array: Array) -> Option<(Memory, u32)> {
        let slots = &self.plan.slots;
        let start = (slots.get(&array)? * SLOT_WORDS) as u32;
        let written = self.stage.effects.arrays_written.iter().any(|it| slots.contains_key(it));
        Some((self.plain_buffer(Source::Slots, U32, written), start))
    }

    pub(super) fn load(&mut self, to: Var, from: &Address) {
        let (c, ty) = (self.code, self.stage.variables[to.0]);
        let value = match *from {
            Address::View { view, ref index } if self.mapping.vectors.views[view] > 1 => {
                c.decode(ty, self.load_lane(view, index), self.device)
            }
            Address::View { view, ref index } => {
                let element = self.element(view, index);
                c.decode(ty, self.load_bits(element), self.device)
            }
            Address::Array { array, index } => {
                if let Some((slots, start)) = self.slot(array) {
                    let read = |at| c.load(U32, slots, word(start + at));
                    let bits = if ty.size() == 8 { c.join(read(0), read(1)) } else { read(0) };
                    c.decode(ty, bits, self.device)
                } else if let Some(element) = self.updated_element(array, index) {
                    c.decode(ty, self.load_bits(element), self.device)
                } else {
                    let entry = self.entry(array, self.value_as(index, U32));
                    self.load_entry(entry)
                }
            }
        };
        self.define(to, value, false);
    }

    pub(super) fn store(&mut self, to: &Address, value: Operand) {
        let (c, device, ty) = (self.code, self.device, self.stage.type_of(value));
        match *to {
            Address::View { view, ref index } => {
                let bits = c.encode(ty, self.value(value), device);
                if self.mapping.vectors.views[view] > 1 {
                    return self.store_lane(view, index, bits);
                }
                let element = self.element(view, index);
                self.once(|this| this.store_bits(element, bits));
            }
            Address::Array { array, index } => {
                if let Some((slots, start)) = self.slot(array) {
                    let words = match register_type(ty) {
                        U64 => self.halves(value),
                        _ => c.words(c.encode(ty, self.value(value), device)),
                    };
                    return self.once(|_| {
                        (start..).zip(words).for_each(|(at, it)| c.store(slots, word(at), it));
                    });
                }
                if let Some(element) = self.updated_element(array, index) {
                    let bits = c.encode(ty, self.value(value), device);
                    return self.once(|this| this.store_bits(element, bits));
                }
                let (entry, value) =
                    (self.entry(array, self.value_as(index, U32)), self.value(value));
                match entry.memory {
                    Memory::Private(_) => self.store_entry(entry, value),
                    _ => self.once(|this| this.store_entry(entry, value)),
                }
            }
        }
    }
}
