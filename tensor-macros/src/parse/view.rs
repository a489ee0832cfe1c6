//! Views, and how an access to one reaches the parameter behind it.

use std::rc::Rc;

use proc_macro2::TokenStream;

use super::batch::LastAxes;
use super::late::Change;
use super::layout::Laid;
use super::parallel::Space;
use super::tile::Tile;
use super::value::{Len, Val};
use super::{Parsed, Parser};
use crate::ir::{Action, Expr, Kind, MemoryId, Op, Origin, Point, Safety, Step, Var, Write};
use crate::source::ungrouped;

/// A parameter, a view of a view, a `par` or a computed tensor.
#[derive(Clone)]
pub struct View {
    pub name: String,
    pub extents: Point,
    pub writable: bool,
    pub backing: Backing,
    /// Set for a `par` and for what is computed over one.
    pub space: Option<Space>,
    pub tile: Option<Tile>,
}

#[derive(Clone)]
pub enum Backing {
    Memory(MemoryId),
    /// One entry for each axis of the parent.
    Derived {
        parent: Rc<View>,
        coordinates: Vec<Coordinate>,
    },
    Reshaped(Rc<View>),
    Laid(Laid),
    /// Each element is its own index.
    Points,
    Mapped {
        parent: Rc<View>,
        function: Val,
        source: TokenStream,
        /// Whether the function only says which elements are kept.
        filters: bool,
    },
    LastAxes(LastAxes),
    Collected(MemoryId),
}

/// How one coordinate of the parent follows from an index.
#[derive(Clone, Copy)]
pub enum Coordinate {
    Fixed(Var),
    Same(usize),
    Shifted(usize, Var),
    Flipped(usize),
    Stepped {
        axis: usize,
        first: Var,
        step: Var,
        descends: bool,
    },
    /// Zero if the parent's extent is one.
    Broadcast(usize),
}

impl View {
    pub fn of_memory(memory: MemoryId, name: &syn::Ident, extents: Point, writable: bool) -> Self {
        Self {
            name: name.to_string(),
            extents,
            writable,
            backing: Backing::Memory(memory),
            space: None,
            tile: None,
        }
    }

    pub fn of_points(space: Space, extents: Point) -> Self {
        Self {
            name: "par".into(),
            extents,
            writable: false,
            backing: Backing::Points,
            space: Some(space),
            tile: None,
        }
    }

    pub fn read_only(&self) -> Self {
        Self { writable: false, ..self.clone() }
    }
}

impl Parser<'_> {
    /// Evaluates one value for each axis of `view`, of any type.
    pub(super) fn eval_coordinates(&mut self, expr: &syn::Expr, view: &View) -> Parsed<Point> {
        let Point::Axes(axes) = &view.extents else {
            return Ok(Point::Whole(self.eval_data(expr)?));
        };
        let (name, rank) = (&view.name, axes.len());
        let given = match ungrouped(expr) {
            syn::Expr::Array(array) if array.elems.len() == rank => {
                return Ok(Point::Axes(self.eval_all(&array.elems)?));
            }
            syn::Expr::Array(array) => array.elems.len(),
            syn::Expr::Range(_) => {
                return self.error(expr, "take a range of a view with `narrow(axis, range)`");
            }
            other => {
                let value = self.eval(other)?;
                let is_tuple = matches!(value, Val::Tuple(_));
                let array = self.data(value, expr)?;
                let is_number = self.b.variables[array].kind != Kind::Unknown
                    || self.b.variables[array].literal.is_some();
                if is_tuple || is_number {
                    let example =
                        ["i", "j", "k", "l", "m", "n", "o", "p"][..rank.min(8)].join(", ");
                    let message = format!(
                        "`{name}` has rank {rank}, and takes its indices as an array: `[[{example}]]`"
                    );
                    return self.error(expr, message);
                }
                match self.parts.get(&array) {
                    Some(parts) if parts.len() != rank => parts.len(),
                    _ => return Ok(Point::Axes(self.elements(array, rank))),
                }
            }
        };
        let indices = if rank == 1 { "index" } else { "indices" };
        self.error(
            expr,
            format!("`{name}` has rank {rank}, so it takes {rank} {indices}, not {given}"),
        )
    }

    pub(super) fn eval_point(&mut self, expr: &syn::Expr, view: &View) -> Parsed<Point> {
        let point = if view.space.as_ref().is_some_and(|space| space.is_scalar) {
            Point::Axes(vec![self.eval_data(expr)?])
        } else {
            self.eval_coordinates(expr, view)?
        };
        Ok(self.as_point(point))
    }

    pub(super) fn as_point(&mut self, point: Point) -> Point {
        if let Point::Axes(axes) = &point {
            for axis in axes {
                self.as_index(*axis);
            }
        }
        point
    }

    pub(super) fn axes_of(&mut self, array: Var, rank: usize) -> Point {
        let axes = self.elements(array, rank);
        self.as_point(Point::Axes(axes))
    }

    pub(super) fn point_as_array(&mut self, point: &Point) -> Var {
        match point {
            Point::Axes(axes) if axes.is_empty() => {
                let value = self.b.index(0);
                let array =
                    self.b.define(Kind::Unknown, Expr::Repeat { value, len: quote::quote!(0) });
                self.lengths.insert(array, vec![Len::Literal(0)]);
                array
            }
            Point::Axes(axes) => self.array(axes.clone()),
            Point::Whole(array) => *array,
        }
    }

    pub(super) fn check_index(&mut self, view: &View, index: &Point, safety: Safety) {
        match (&view.space, index, &view.extents) {
            (Some(space), ..) if !self.counts_from_zero(space) => {
                self.check_point(space, index, &view.name)
            }
            (_, Point::Whole(point), Point::Whole(extents))
                if self.whole_points.get(point) == Some(extents) => {}
            _ => self.b.push(Action::CheckIndex {
                index: index.clone(),
                extents: view.extents.clone(),
                subject: view.name.clone(),
                derived: !matches!(view.backing, Backing::Memory(_)),
                safety,
            }),
        }
    }

    /// `index` is inside the view.
    pub(super) fn load_element(&mut self, view: &View, index: &Point) -> Parsed<Val> {
        let (memory, index) = match &view.backing {
            Backing::Points if view.space.as_ref().is_some_and(|space| space.is_scalar) => {
                return Ok(Val::Data(index.vars()[0]));
            }
            Backing::Points => return Ok(Val::Data(self.point_as_array(index))),
            Backing::Mapped { parent, .. } => {
                let input = self.load_element(parent, index)?;
                return self.mapped_element(view, input);
            }
            Backing::Collected(memory) => (*memory, self.collected_index(view, index)),
            Backing::Memory(memory) => (*memory, index.clone()),
            Backing::Derived { .. } | Backing::Reshaped(_) | Backing::LastAxes(_) => {
                let (parent, outer) = self.in_parent(view, index);
                return self.load_element(parent, &outer);
            }
            Backing::Laid(laid) => return self.load_through(laid, index),
        };
        Ok(Val::Data(self.load_from(memory, index, &[])))
    }

    fn load_from(&mut self, memory: MemoryId, index: Point, path: &[Step]) -> Var {
        let kind = if path.is_empty() { self.memories[memory.0].element } else { Kind::Unknown };
        let loaded = self.b.define(kind, Expr::Load { memory, index, path: path.into() });
        self.lengths.insert(loaded, Len::along(&self.element_lengths(memory), path));
        loaded
    }

    pub(super) fn element_lengths(&self, memory: MemoryId) -> Vec<Len> {
        self.memories[memory.0].written_type.as_ref().map_or_else(Vec::new, Len::of_type)
    }

    /// The kernel's own view that has each of its elements. Only there can a part be reached alone.
    pub(super) fn argument_behind(&self, view: &View) -> Option<MemoryId> {
        match &view.backing {
            Backing::Memory(memory) => {
                Some(*memory).filter(|it| self.memories[it.0].origin == Origin::Argument)
            }
            Backing::Derived { parent, .. }
            | Backing::Reshaped(parent)
            | Backing::LastAxes(LastAxes { parent, .. }) => self.argument_behind(parent),
            _ => None,
        }
    }

    fn in_argument(&mut self, view: &View, index: &Point) -> (MemoryId, Point) {
        if let Backing::Memory(memory) = view.backing {
            return (memory, index.clone());
        }
        let (parent, outer) = self.in_parent(view, index);
        self.in_argument(parent, &outer)
    }

    /// `view` has an argument behind it.
    pub(super) fn load_part(&mut self, view: &View, index: &Point, path: &[Step]) -> Var {
        let (memory, index) = self.in_argument(view, index);
        self.load_from(memory, index, path)
    }

    pub(super) fn store_part(&mut self, view: &View, index: &Point, path: &[Step], value: Var) {
        let (memory, index) = self.in_argument(view, index);
        self.changes.push(Change::Memory(memory));
        self.b.push(Action::Store {
            memory,
            index,
            path: path.into(),
            value,
            how: Write::Plain,
            expected: None,
            old: None,
        });
    }

    /// `index` is inside the view, which is writable. Gives the old value, if `how` has one.
    pub(super) fn store_element(
        &mut self,
        view: &View,
        index: &Point,
        (value, expected): (Var, Option<Var>),
        how: Write,
    ) -> Option<Var> {
        let (memory, index) = match &view.backing {
            Backing::Memory(memory) => (*memory, index.clone()),
            Backing::Collected(memory) => (*memory, self.collected_index(view, index)),
            Backing::Derived { .. } | Backing::Reshaped(_) | Backing::LastAxes(_) => {
                let (parent, outer) = self.in_parent(view, index);
                return self.store_element(parent, &outer, (value, expected), how);
            }
            Backing::Laid(laid) => return self.store_through(laid, index, (value, expected), how),
            Backing::Points | Backing::Mapped { .. } => {
                unreachable!("a computed tensor is not written")
            }
        };
        self.changes.push(Change::Memory(memory));
        let old = how.gives_old().then(|| self.b.fresh(self.memories[memory.0].element));
        self.b.push(Action::Store { memory, index, path: Vec::new(), value, how, expected, old });
        old
    }

    fn in_parent<'v>(&mut self, view: &'v View, index: &Point) -> (&'v View, Point) {
        let (own, extents) = (index.vars(), view.extents.vars());
        match &view.backing {
            Backing::Derived { parent, coordinates } => {
                let outer =
                    coordinates.iter().zip(parent.extents.vars()).map(|(it, &extent)| match *it {
                        Coordinate::Fixed(at) => at,
                        Coordinate::Same(axis) => own[axis],
                        Coordinate::Shifted(axis, by) => self.b.exact(Op::Add, &[by, own[axis]]),
                        Coordinate::Stepped { axis, first, step, descends } => {
                            let distance = self.b.exact(Op::Mul, &[own[axis], step]);
                            self.b
                                .exact(if descends { Op::Sub } else { Op::Add }, &[first, distance])
                        }
                        Coordinate::Flipped(axis) => {
                            let last = self.last_below(extents[axis]);
                            self.b.exact(Op::Sub, &[last, own[axis]])
                        }
                        Coordinate::Broadcast(axis) => {
                            let last = self.last_below(extent);
                            self.b.op(Op::Min, &[own[axis], last])
                        }
                    });
                (parent, Point::Axes(outer.collect()))
            }
            Backing::Reshaped(parent) => {
                let position = self.row_major(index, &view.extents);
                (parent, Point::Axes(self.unravel(position, parent.extents.vars())))
            }
            Backing::LastAxes(last) => (&last.parent, self.index_in_batch(last, index)),
            _ => unreachable!("only a view of a view has a parent"),
        }
    }

    /// The index that has this position in row-major order, which is below the product of `extents`.
    pub(super) fn unravel(&mut self, mut position: Var, extents: &[Var]) -> Vec<Var> {
        let mut index = Vec::new();
        for (axis, &extent) in extents.iter().enumerate().rev() {
            if axis == 0 {
                index.insert(0, position);
            } else {
                index.insert(0, self.b.exact(Op::Rem, &[position, extent]));
                position = self.b.exact(Op::Div, &[position, extent]);
            }
        }
        index
    }

    /// Its elements in row-major order, as a view of rank 1.
    pub(super) fn as_line(
        &mut self,
        view: Rc<View>,
        at: &impl quote::ToTokens,
    ) -> Parsed<Rc<View>> {
        match &view.extents {
            Point::Whole(_) => self.error(at, "in a kernel, only a view whose rank is a number can be iterated; use `par(x.shape())`"),
            Point::Axes(axes) if axes.len() == 1 => Ok(view),
            all => {
                let extents = Point::Axes(vec![self.product(all)]);
                Ok(Rc::new(View { extents, backing: Backing::Reshaped(view.clone()), tile: None, ..(*view).clone() }))
            }
        }
    }

    fn last_below(&mut self, extent: Var) -> Var {
        let one = self.b.index(1);
        self.b.exact(Op::Sub, &[extent, one])
    }

    /// Folds `step` over each axis of some points, whose rank may be generic.
    pub(super) fn fold_axes(
        &mut self,
        initial: Var,
        points: &[&Point],
        step: impl Fn(&mut Self, Var, &[Var]) -> Var,
    ) -> Var {
        let Point::Whole(first) = points[0] else {
            return (0..points[0].vars().len()).fold(initial, |so_far, axis| {
                let coordinates: Vec<_> = points.iter().map(|point| point.vars()[axis]).collect();
                step(self, so_far, &coordinates)
            });
        };
        let (state, axis) = (self.b.mutable(initial), self.axes_below(*first));
        let (body, ()) = self.inner(|p| {
            let coordinates: Vec<_> =
                points.iter().map(|it| p.b.coordinate(it.vars()[0], axis.counter)).collect();
            let so_far = p.b.read(state);
            let next = step(p, so_far, &coordinates);
            p.b.assign(state, next);
        });
        self.b.push(Action::For { axis, body });
        self.b.read(state)
    }

    pub(super) fn product(&mut self, extents: &Point) -> Var {
        let one = self.b.index(1);
        let product =
            self.fold_axes(one, &[extents], |p, so_far, it| p.b.op(Op::Mul, &[so_far, it[0]]));
        self.inherit_fixedness(product, extents.vars());
        product
    }

    /// The position of `index` in row-major order. The product of `extents` fits in a `usize`.
    pub(super) fn row_major(&mut self, index: &Point, extents: &Point) -> Var {
        let zero = self.b.index(0);
        self.fold_axes(zero, &[index, extents], |p, so_far, it| {
            if p.b.is_zero(so_far) {
                return it[0];
            }
            let scaled = p.b.exact(Op::Mul, &[so_far, it[1]]);
            p.b.exact(Op::Add, &[scaled, it[0]])
        })
    }

    /// Applies `step` to each coordinate and its extent.
    pub(super) fn map_axes(
        &mut self,
        point: &Point,
        extents: &Point,
        step: impl Fn(&mut Self, Var, Var) -> Var,
    ) -> Point {
        let (Point::Whole(point), Point::Whole(extents)) = (point, extents) else {
            let pairs = point.vars().iter().zip(extents.vars());
            return Point::Axes(pairs.map(|(it, extent)| step(self, *it, *extent)).collect());
        };
        let (mapped, axis) = (self.b.mutable(*extents), self.axes_below(*extents));
        let (body, ()) = self.inner(|p| {
            let at = |array: Var| {
                crate::ir::Place::from(array).then(crate::ir::Step::Index(axis.counter))
            };
            let (coordinate, extent) =
                (p.b.read(at(*point)), p.b.coordinate(*extents, axis.counter));
            let value = step(p, coordinate, extent);
            p.b.assign(at(mapped), value);
        });
        self.b.push(Action::For { axis, body });
        Point::Whole(self.b.read(mapped))
    }
}
