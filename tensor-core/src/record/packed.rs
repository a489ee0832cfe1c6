//! The elements of a view of structs or arrays, whose scalars are runs of units along a hidden last axis.

use std::rc::Rc;

use super::node::Node;
use super::{Recorder, index_constant};
use crate::element::{ElementType, Scalar, Structure};
use crate::program::{Address, Operand, Primitive, Statement};

/// Where a part of one element starts.
#[derive(Clone)]
pub struct Spot {
    pub view: usize,
    pub index: Rc<[Operand]>,
    pub unit: ElementType,
    /// Their sum counts the units before it.
    pub offset: (Operand, usize),
}

impl Spot {
    fn after(&self, units: usize) -> Self {
        Self { offset: (self.offset.0, self.offset.1 + units), ..self.clone() }
    }

    fn units_of(&self, structure: &Structure) -> usize {
        structure.bytes() / self.unit.size()
    }

    pub fn into_node(mut self, structure: &Structure) -> Node {
        match structure {
            Structure::Scalar(ty) => Node::Packed(self, *ty),
            Structure::Array(element, len) => Node::PackedRows(self, (**element).clone(), *len),
            Structure::Fields(fields) => Node::Fields(
                (fields.iter())
                    .map(|field| {
                        let next = self.after(self.units_of(field));
                        std::mem::replace(&mut self, next).into_node(field)
                    })
                    .collect(),
            ),
        }
    }
}

/// The unsigned integer that holds the bits of `ty`.
fn bits_of(ty: ElementType) -> ElementType {
    if ty.is_index() { ElementType::Usize } else { ty.unsigned() }
}

impl Recorder {
    pub(super) fn packed_element(&self, first: &Spot, element: &Structure, at: Operand) -> Node {
        let (stride, (varying, fixed)) = (index_constant(first.units_of(element)), first.offset);
        let offset = (self.position(at, stride, varying), fixed);
        Spot { offset, ..first.clone() }.into_node(element)
    }

    pub(super) fn is_read_only(&self, spot: &Spot) -> bool {
        !self.program.borrow().views[spot.view].writable
    }

    fn unit_address(&self, spot: &Spot) -> Address {
        let (varying, fixed) = spot.offset;
        let last = self.position(index_constant(fixed), index_constant(1), varying);
        Address::View { view: spot.view, index: [&spot.index[..], &[last]].concat() }
    }

    fn cast_to(&self, ty: ElementType, value: Operand) -> Operand {
        self.primitive(Primitive::Cast, ty, &[value])
    }

    pub(super) fn load_packed(&self, spot: &Spot, ty: ElementType) -> Operand {
        let load = |part| {
            let (to, from) = (self.variable(spot.unit), self.unit_address(&spot.after(part)));
            self.push(Statement::Load { to, from });
            Operand::Var(to)
        };
        if ty == spot.unit {
            return load(0);
        }
        let wide = bits_of(ty);
        let bits =
            (1..ty.size() / spot.unit.size()).fold(self.cast_to(wide, load(0)), |low, at| {
                let part = [self.cast_to(wide, load(at)), shift(spot, at)];
                self.primitive(
                    Primitive::Or,
                    wide,
                    &[low, self.primitive(Primitive::Shl, wide, &part)],
                )
            });
        match ty {
            ElementType::Bool => {
                self.primitive(Primitive::Lt, ty, &[Operand::Constant(Scalar::new(0u8)), bits])
            }
            _ if ty.is_float() => self.primitive(Primitive::BitCast, ty, &[bits]),
            _ => self.cast_to(ty, bits),
        }
    }

    pub(super) fn store_packed(&self, spot: &Spot, ty: ElementType, value: Operand) {
        let store = |part, value| {
            self.push(Statement::Store { to: self.unit_address(&spot.after(part)), value })
        };
        if ty == spot.unit {
            return store(0, value);
        }
        let (wide, how) =
            (bits_of(ty), if ty.is_float() { Primitive::BitCast } else { Primitive::Cast });
        let bits = self.primitive(how, wide, &[value]);
        for at in 0..ty.size() / spot.unit.size() {
            let part = self.primitive(Primitive::Shr, wide, &[bits, shift(spot, at)]);
            store(at, self.cast_to(spot.unit, part));
        }
    }
}

fn shift(spot: &Spot, part: usize) -> Operand {
    Operand::Constant(Scalar::new((8 * part * spot.unit.size()) as u32))
}
