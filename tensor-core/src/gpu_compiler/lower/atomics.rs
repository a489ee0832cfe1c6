//! Atomic updates: by the device's own instruction, or by comparing and swapping.

use super::Lowering;
use super::arrays::Entry;
use super::memory::Element;
use crate::element::ElementType::{self, I32, U32, U64};
use crate::gpu_compiler::plan::evaluate::wrapped;
use crate::gpu_compiler::plan::walk;
use crate::gpu_compiler::shader::register_type;
use crate::gpu_compiler::shader::{BufferLayout, Memory, Source, Update, Value, word};
use crate::program::{Address, Atomic, Operand, Primitive, Statement, Var};

impl Lowering<'_> {
    /// The atomic type that a buffer is bound as, if the stage needs one.
    pub(super) fn atomic_type(&mut self, source: Source) -> Option<ElementType> {
        let source_of = |address: &Address| match *address {
            Address::View { view, .. } => Source::View(self.mapping.owners[view]),
            Address::Array { array, .. } => Source::Array(array),
        };
        let (mut updates, mut is_read) = (Vec::new(), false);
        walk::visit(&self.stage.body, &mut |statement| match statement {
            Statement::Load { from, .. } => is_read |= source_of(from) == source,
            Statement::LoadTile { view, .. } => {
                is_read |= Source::View(self.mapping.owners[*view]) == source
            }
            Statement::Atomic { op, to, old, .. } if source_of(to) == source => {
                updates.push((*op, old.is_some()))
            }
            _ => {}
        });
        // A plain store is already whole.
        if updates.iter().all(|&update| update == (Atomic::Scatter, false)) {
            return None;
        }
        let (element, name) = match source {
            Source::Array(array) => (self.plan.arrays[array.0], "collect"),
            Source::View(owner) => (self.plan.views[owner].element, self.plan.views[owner].name),
            _ => unreachable!("only these are updated"),
        };
        // CubeCL reads an atomic float by adding zero, which changes a negative zero.
        let only_adds = !is_read && updates.iter().all(|&(op, _)| op == Atomic::Add);
        Some(match element {
            ty if only_adds && self.device.atomic_floats.contains(&ty) => ty,
            I32 => I32,
            ty if ty.size() < 8 => U32,
            _ if self.device.atomic_int64 => U64,
            ty => {
                if ty.is_float() || updates.iter().any(|&update| update != (Atomic::Add, false)) {
                    self.refusal = Some(format!(
                        "updates the `{ty}` elements of `{name}` atomically, but the device has no \
                         64-bit atomics; use a 32-bit type"
                    ));
                }
                U32
            }
        })
    }

    pub(super) fn atomic(
        &mut self,
        op: Atomic,
        to: &Address,
        [value, expected]: [Operand; 2],
        old: Option<Var>,
    ) {
        let (c, value) = (self.code, [value, expected].map(|it| self.value(it)));
        let element = match *to {
            Address::View { view, ref index } => self.element(view, index),
            Address::Array { array, index }
                if let Some(element) = self.updated_element(array, index) =>
            {
                element
            }
            Address::Array { array, index } => {
                let Entry { ty, stored, memory, index } =
                    self.entry(array, self.value_as(index, U32));
                let source = Source::Scratch(array);
                let atomic = self.placement.arrays.contains_key(&array);
                let layout = BufferLayout { source, ty: stored, lanes: 1, atomic, written: true };
                Element { ty, memory, layout, position: index }
            }
        };
        if let (false, Memory::Buffer(buffer)) = (element.layout.atomic, element.memory) {
            self.shader.scattered.insert(buffer);
        }
        let Some(old) = old else {
            return self.once(|this| _ = this.update(op, element, value));
        };
        let before = c.cell(Value::Constant(wrapped(element.bits_type(), 0)));
        self.once(|this| c.set(before, this.update(op, element, value)));
        let before = self.tell_team(c.get(before));
        self.define(old, c.decode(element.ty, before, self.device), false);
    }

    /// Gives the element's old bits, if its buffer is bound so that they can be known.
    fn update(&self, op: Atomic, element: Element, [value, expected]: [Value; 2]) -> Value {
        let (c, Element { ty, memory, layout, position }) = (self.code, element);
        let bits = c.encode(ty, value, self.device);
        let direct = |update| c.atomic(layout.ty, memory, position, update);
        let primitive = match op {
            Atomic::Add => Primitive::Add,
            Atomic::Min => Primitive::Min,
            Atomic::Max => Primitive::Max,
            Atomic::Or => Primitive::Or,
            Atomic::And => Primitive::And,
            Atomic::Scatter => Primitive::Copy,
            Atomic::Exchange if !element.is_split() => {
                return self
                    .compare_and_swap(element, |old| c.select(c.eq(old, expected), value, old));
            }
            // The stage is refused.
            Atomic::Exchange => Primitive::Copy,
        };
        let has_same_order = ty.is_signed_integer() == layout.ty.is_signed_integer();
        if !layout.atomic {
            self.store_bits(element, bits);
            bits
        } else if element.is_split() {
            self.add_in_halves(element, bits);
            bits
        } else if layout.ty.is_float() {
            c.bit_cast(direct(Update::With(primitive, value)), bits.ty())
        } else if op == Atomic::Scatter && !element.is_packed() {
            c.cast(direct(Update::Swap(c.cast(bits, layout.ty))), bits.ty())
        } else if !element.is_packed()
            && !ty.is_float()
            && (!matches!(op, Atomic::Min | Atomic::Max) || has_same_order)
        {
            c.cast(direct(Update::With(primitive, c.cast(bits, layout.ty))), bits.ty())
        } else {
            self.compare_and_swap(element, |old| self.combined(primitive, ty, old, value))
        }
    }

    /// Additions commute, so the carry may arrive late.
    fn add_in_halves(&self, Element { memory, position, .. }: Element, bits: Value) {
        let (c, halves) = (self.code, self.code.words(bits));
        let add = |index, value| c.atomic(U32, memory, index, Update::With(Primitive::Add, value));
        let low = c.mul(position, 2);
        let sum = c.add(add(low, halves[0]), halves[0]);
        let high = c.add(halves[1], c.select(c.lt(sum, halves[0]), word(1), 0));
        c.when(c.not(c.eq(high, 0)), || _ = add(c.add(low, 1), high));
    }

    fn combined(&self, op: Primitive, ty: ElementType, old: Value, value: Value) -> Value {
        let c = self.code;
        let or_if_nan = |wins| c.or(wins, c.is_nan(old));
        match op {
            Primitive::Copy => value,
            Primitive::Or => c.or(old, value),
            Primitive::And => c.and(old, value),
            Primitive::Add if ty.is_float() => c.add(old, value),
            Primitive::Add => c.wrap(ty, c.add(old, value)),
            Primitive::Min if ty.is_float() => c.select(or_if_nan(c.lt(value, old)), value, old),
            _ if ty.is_float() => c.select(or_if_nan(c.lt(old, value)), value, old),
            _ => c.with_sign(op, ty.is_signed_integer(), old, value),
        }
    }

    fn compare_and_swap(&self, element: Element, change: impl FnOnce(Value) -> Value) -> Value {
        let (c, Element { ty, memory, layout, position }) = (self.code, element);
        let (index, shift) =
            if element.is_packed() { self.packing(element) } else { (position, word(0)) };
        let seen = c.cell(c.atomic(layout.ty, memory, index, Update::Load));
        c.repeat(None, || {
            let expected = c.get(seen);
            let changed = change(c.decode(ty, c.shr(expected, shift), self.device));
            debug_assert_eq!(changed.ty(), register_type(ty));
            let mut new = c.shl(c.encode(ty, changed, self.device), shift);
            if element.is_packed() {
                new = c.or(new, c.and(expected, c.not(c.shl(element.mask(), shift))));
            }
            c.break_if(c.eq(new, expected));
            let found =
                c.atomic(layout.ty, memory, index, Update::CompareAndSwap { expected, new });
            c.break_if(c.eq(found, expected));
            c.set(seen, found);
            Vec::new()
        });
        c.shr(c.get(seen), shift)
    }
}
