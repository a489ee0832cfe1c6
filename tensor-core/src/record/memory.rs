//! Records the accesses to views and to scratch memory.

use super::node::Node;
use super::packed::Spot;
use super::{Recorder, Symbol, index_constant};
use crate::Value;
use crate::cpu::Write;
use crate::element::{ElementType, Scalar};
use crate::fault::Site;
use crate::program::{Address, Atomic, Operand, Primitive, Statement, View};

/// An argument, or scratch memory.
pub struct RecordedView<T, const R: usize> {
    place: Place<T>,
    shape: Symbol<[usize; R]>,
    /// The `parallel_depth` at which it was declared.
    depth: Option<usize>,
}

enum Place<T> {
    Argument(usize, ElementType),
    /// Its first element.
    Scratch(Symbol<T>),
}

impl<T, const R: usize> RecordedView<T, R> {
    /// `None` for an argument.
    pub(super) fn first(&self) -> Option<Symbol<T>> {
        match self.place {
            Place::Argument(..) => None,
            Place::Scratch(first) => Some(first),
        }
    }

    pub fn element_type(&self) -> std::marker::PhantomData<T> {
        std::marker::PhantomData
    }

    pub fn shape(&self) -> Symbol<[usize; R]> {
        self.shape
    }
}

impl Recorder {
    /// The launch's next view. Its extents are the next scalars.
    pub fn view<T: Value, const R: usize>(
        &self,
        name: &'static str,
        writable: bool,
    ) -> RecordedView<T, R> {
        let shape = self.parameter();
        let (mut extents, packing) = (self.flatten(&self.node(shape)), T::__PACKING);
        extents.extend((!packing.is_scalar).then_some(index_constant(packing.units())));
        let views = &mut self.program.borrow_mut().views;
        views.push(View { name, element: packing.unit(), extents, writable });
        RecordedView { place: Place::Argument(views.len() - 1, packing.unit()), shape, depth: None }
    }

    pub fn scratch<T: Value, const R: usize>(
        &self,
        shape: Symbol<[usize; R]>,
        site: &'static Site,
    ) -> RecordedView<T, R> {
        let extents = self.flatten(&self.node(shape)).into_iter();
        let len = extents.reduce(|len, extent| self.position(len, extent, index_constant(0)));
        let first = self.declare_stored(&T::__structure(), len.unwrap_or(index_constant(1)), site);
        RecordedView {
            place: Place::Scratch(self.symbol(first)),
            shape,
            depth: self.parallel_depth(),
        }
    }

    fn scratch_element(&self, first: &Node, shape: &Node, index: &Node) -> Node {
        let axes = self.flatten(shape).into_iter().zip(self.flatten(index));
        let position = axes.fold(index_constant(0), |row, (len, at)| self.position(row, len, at));
        first.reindexed(&mut |_| position)
    }

    fn address(&self, view: usize, index: &Node) -> Address {
        Address::View { view, index: self.flatten(index) }
    }

    /// An element as a place, which is read or assigned.
    pub fn locate<T: Value, const R: usize>(
        &self,
        view: &RecordedView<T, R>,
        index: Symbol<[usize; R]>,
    ) -> Symbol<T> {
        let index = self.node(index);
        self.symbol(match view.place {
            Place::Argument(view, unit) => {
                let (index, offset) = (self.flatten(&index).into(), (index_constant(0), 0));
                Spot { view, index, unit, offset }.into_node(&T::__structure())
            }
            Place::Scratch(first) => {
                self.scratch_element(&self.node(first), &self.node(view.shape), &index)
            }
        })
    }

    pub fn load<T: Value, const R: usize>(
        &self,
        view: &RecordedView<T, R>,
        index: Symbol<[usize; R]>,
    ) -> Symbol<T> {
        match view.place {
            Place::Argument(view, ty) if T::__PACKING.is_scalar => {
                let (to, from) = (self.variable(ty), self.address(view, &self.node(index)));
                self.push(Statement::Load { to, from });
                self.symbol(Node::Operand(Operand::Var(to)))
            }
            _ => self.read(self.locate(view, index)),
        }
    }

    /// Gives the old value, if `how` does.
    pub fn update<T: Value, const R: usize>(
        &self,
        how: Write,
        view: &RecordedView<T, R>,
        index: Symbol<[usize; R]>,
        value: Symbol<T>,
        expected: Symbol<T>,
    ) -> Symbol<T> {
        match view.place {
            Place::Argument(view, ty) if T::__PACKING.is_scalar => {
                let to = self.address(view, &self.node(index));
                self.symbol(self.update_at(how, to, ty, [value, expected].map(|it| self.node(it))))
            }
            Place::Scratch(_) if how.atomic().is_some() && T::__PACKING.is_scalar => {
                let (place, ty) = (self.locate(view, index), T::__PACKING.unit());
                let values = [value, expected].map(|it| self.node(it));
                if let (Node::Stored(array, index), None, 4..) =
                    (self.node(place), view.depth, ty.size())
                {
                    return self.symbol(self.update_at(
                        how,
                        Address::Array { array, index },
                        ty,
                        values,
                    ));
                }
                // Only a derivative does this. A device has no atomics on every kind of local array.
                self.keep_order(view.depth.unwrap_or(0));
                let old = self.read(place);
                let new = self.updated(
                    how,
                    ty,
                    self.scalar(&self.node(old)),
                    values.map(|it| self.scalar(&it)),
                );
                self.assign(place, self.symbol(Node::Operand(new)));
                old
            }
            _ => {
                self.assign(self.locate(view, index), value);
                value
            }
        }
    }

    fn updated(
        &self,
        how: Write,
        ty: ElementType,
        old: Operand,
        [value, expected]: [Operand; 2],
    ) -> Operand {
        let replaces = match how.atomic() {
            Some(Atomic::Add) => return self.primitive(Primitive::Add, ty, &[old, value]),
            Some(Atomic::Or) => return self.primitive(Primitive::Or, ty, &[old, value]),
            Some(Atomic::And) => return self.primitive(Primitive::And, ty, &[old, value]),
            Some(Atomic::Min) => self.primitive(Primitive::Lt, ElementType::Bool, &[value, old]),
            Some(Atomic::Max) => self.primitive(Primitive::Lt, ElementType::Bool, &[old, value]),
            Some(Atomic::Exchange) => {
                self.primitive(Primitive::Eq, ElementType::Bool, &[old, expected])
            }
            Some(Atomic::Scatter) | None => return value,
        };
        self.primitive(Primitive::Select, ty, &[replaces, value, old])
    }

    fn update_at(&self, how: Write, to: Address, ty: ElementType, values: [Node; 2]) -> Node {
        let (value, expected) =
            (self.scalar(&values[0]), (how == Write::Exchange).then(|| self.scalar(&values[1])));
        let old = how.gives_old().then(|| self.variable(ty));
        self.push(match how.atomic() {
            Some(op) => Statement::Atomic { op, to, value, expected, old },
            None => Statement::Store { to, value },
        });
        Node::Operand(old.map_or(value, Operand::Var))
    }

    pub fn check_index<const R: usize>(
        &self,
        index: Symbol<[usize; R]>,
        extents: Symbol<[usize; R]>,
        site: &'static Site,
    ) {
        let (index, extents) = (self.flatten(&self.node(index)), self.flatten(&self.node(extents)));
        self.push(Statement::CheckIndex { index, extents, site });
    }

    pub fn contains<const R: usize>(
        &self,
        index: Symbol<[usize; R]>,
        extents: Symbol<[usize; R]>,
    ) -> Symbol<bool> {
        let axes =
            self.flatten(&self.node(index)).into_iter().zip(self.flatten(&self.node(extents)));
        let inside = axes.fold(Operand::Constant(Scalar::new(true)), |so_far, (at, extent)| {
            let below = self.primitive(Primitive::Lt, ElementType::Bool, &[at, extent]);
            self.primitive(Primitive::And, ElementType::Bool, &[so_far, below])
        });
        self.symbol(Node::Operand(inside))
    }
}
