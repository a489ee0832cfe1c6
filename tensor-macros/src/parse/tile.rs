//! Tiles, which are views of scratch memory whose extents are constants.
//!
//! Each operation is written out as loops. Loads and products also say what they are, so that a
//! device can do better.

use std::collections::HashMap;
use std::rc::Rc;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Expr as Source, GenericArgument};

use super::value::{Len, Val};
use super::view::{Backing, Coordinate, View};
use super::{Parsed, Parser};
use crate::ir::{
    Action, Block, BuiltIn, Domain, Expr, Kind, Memory, MemoryId, Named, Op, Origin, Place, Point,
    Safety, Step, TileOp, Var, Write,
};
use crate::source::{names_in, text, ungrouped};

/// The other methods of `View`. rustc would accept any more only from a trait of the user's.
const OF_EVERY_VIEW: [&str; 5] = ["shape", "read", "is_in_bounds", "read_checked", "read_masked"];

#[derive(Clone)]
pub struct Tile {
    pub sizes: [TokenStream; 2],
    /// The rows and the columns that are not padding, which a product leaves out.
    pub live: [Var; 2],
    ownership: Ownership,
}

/// What a `let` must do so that two tiles never change together.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ownership {
    /// Nothing else names its memory.
    Temporary,
    Fixed,
    Variable,
    /// A reference, so rustc keeps others away.
    Borrowed,
}

impl View {
    /// The same view behind `&` or `&mut`.
    pub fn borrowed(&self) -> Self {
        // A reference to a transpose borrows a temporary, and not the tile that it still reads.
        let is_lazy = |tile: &Tile| {
            tile.ownership == Ownership::Variable && matches!(self.backing, Backing::Derived { .. })
        };
        let borrow = |tile: Tile| {
            if is_lazy(&tile) { tile } else { Tile { ownership: Ownership::Borrowed, ..tile } }
        };
        Self { tile: self.tile.clone().map(borrow), ..self.clone() }
    }

    /// Whether it is a tile that a later statement may write.
    pub fn is_changing_tile(&self) -> bool {
        self.tile.as_ref().is_some_and(|tile| tile.ownership == Ownership::Variable)
    }

    pub fn is_borrowed_tile(&self) -> bool {
        self.tile.as_ref().is_some_and(|tile| tile.ownership == Ownership::Borrowed)
    }

    /// Marks a helper's parameter as a tile.
    pub fn into_tile(self, sizes: [TokenStream; 2], live: [Var; 2]) -> Self {
        Self { tile: Some(Tile { sizes, live, ownership: Ownership::Borrowed }), ..self }
    }

    pub fn rows_and_columns(&self) -> [Var; 2] {
        *self.extents.vars().last_chunk().expect("a tile has two axes")
    }
}

impl Parser<'_> {
    /// `Tile::<T, M, N>::zeros()`, if that is what `path` names.
    pub(super) fn tile_function(
        &mut self,
        path: &syn::Path,
        call: &syn::ExprCall,
    ) -> Option<Parsed<Val>> {
        let [.., owner, function] = path.segments.iter().collect::<Vec<_>>()[..] else {
            return None;
        };
        if owner.ident != "Tile" {
            return None;
        }
        let arguments = match &owner.arguments {
            syn::PathArguments::AngleBracketed(list) => list.args.iter().collect(),
            _ => Vec::new(),
        };
        Some(match (&arguments[..], function.ident == "zeros" && call.args.is_empty()) {
            ([GenericArgument::Type(element), rows, columns], true)
                if !is_inferred(rows) && !is_inferred(columns) =>
            {
                self.b.span = function.ident.span();
                let mut ty = path.clone();
                ty.segments.pop();
                ty.segments.pop_punct();
                ty.segments.iter_mut().for_each(|it| it.arguments = syn::PathArguments::None);
                self.note_built_in(Named::Tile(ty));
                let tile =
                    self.new_tile([rows, columns].map(ToTokens::to_token_stream), Some(element));
                let live = [self.b.index(0); 2];
                self.b.push(Action::Tiles {
                    op: TileOp::Fill {
                        tile: memory_of(&tile),
                        live,
                        is_operand: false,
                        window: None,
                    },
                    body: Vec::new(),
                });
                Ok(Val::View(Rc::new(tile)))
            }
            _ => self.error(
                path,
                "write a new tile's type in full, as in `Tile::<f32, 16, 16>::zeros()`",
            ),
        })
    }

    /// The methods that take tiles from any view and put them back, and those of tiles.
    pub(super) fn tile_method(
        &mut self,
        view: &Rc<View>,
        call: &syn::ExprMethodCall,
    ) -> Option<Parsed<Val>> {
        let arguments: Vec<_> = call.args.iter().collect();
        let as_value = |tile: Parsed<View>| tile.map(|tile| Val::View(Rc::new(tile)));
        Some(match (call.method.to_string().as_str(), &arguments[..], view.tile.is_some()) {
            ("tile", [origin], _) => {
                as_value(self.sourced(call, |p| p.load_tile(view, origin, call)))
            }
            ("store_tile", [origin, tile], false) => {
                self.sourced(call, |p| p.store_tile(view, origin, tile, call))
            }
            ("t", [], true) => as_value(Ok(transposed(view))),
            ("clone", [], true) => as_value(self.copied(view)),
            ("cast", [], true) => {
                let target = call
                    .turbofish
                    .as_ref()
                    .and_then(|it| syn::parse2(it.args.to_token_stream()).ok());
                let target = target.unwrap_or_else(|| syn::parse_quote!(_));
                as_value(
                    self.computed_tile(view, |p, value| Ok(p.convert(Op::Cast, target, value))),
                )
            }
            ("map", [function], true) => {
                let element = call.turbofish.as_ref().and_then(|it| it.args.first());
                as_value(self.mapped_tile(view, function, element))
            }
            ("row_sum", [], true) => self.along_rows(view, BuiltIn::Sum, call),
            ("row_max", [], true) => self.along_rows(view, BuiltIn::Max, call),
            ("mma" | "mma_tf32", [left, right], true) => self.multiply(view, [left, right], call),
            (name, _, true) if !OF_EVERY_VIEW.contains(&name) => {
                let message = format!(
                    "a tile has no `{name}` like this, and a kernel calls no methods of your own; \
                     write a `#[kernel(inline)]` helper that takes `&Tile`"
                );
                self.error(&call.method, message)
            }
            _ => return None,
        })
    }

    /// The tile that a `let` names.
    pub(super) fn own_tile(
        &mut self,
        view: &View,
        name: &syn::Ident,
        mutable: bool,
    ) -> Parsed<View> {
        let mut view = match (tile_of(view).ownership, mutable) {
            (Ownership::Borrowed, _) => return Ok(view.clone()),
            (Ownership::Temporary | Ownership::Fixed, false) => view.clone(),
            (Ownership::Temporary, true) if matches!(view.backing, Backing::Memory(_)) => {
                view.clone()
            }
            _ => self.copied(view)?,
        };
        let (whole, tile) = (view.rows_and_columns(), tile_of(&view).clone());
        view.tile = Some(if mutable {
            Tile { live: whole, ownership: Ownership::Variable, ..tile }
        } else {
            Tile { ownership: Ownership::Fixed, ..tile }
        });
        Ok(View { name: name.to_string(), writable: mutable, ..view })
    }

    /// Notes the element type in `ty`, for the tile's declaration.
    pub(super) fn ascribe_tile(&mut self, tile: &View, ty: &syn::Type) {
        let (Some((memory, _)), syn::Type::Path(path)) = (self.stored(tile), ty) else { return };
        let element = match path.path.segments.last().map(|last| (&last.ident, &last.arguments)) {
            Some((name, syn::PathArguments::AngleBracketed(list))) if name == "Tile" => {
                list.args.first().map(ToTokens::to_token_stream)
            }
            // An alias. rustc could not infer a `_` in it from here.
            _ => names_in(ty)
                .iter()
                .all(|it| it != "_")
                .then(|| quote!(<#ty as __rt::TileType>::Element)),
        };
        self.tile_elements.extend(element.map(|it| (memory, syn::Type::Verbatim(it))));
    }

    /// `target = source`.
    pub(super) fn assign_tile(&mut self, target: &View, source: &View, at: &Source) -> Parsed<()> {
        self.require_writable(target, at)?;
        (0..2).for_each(|axis| self.require_same_size([(target, axis), (source, axis)]));
        let is_apart = tile_of(source).ownership == Ownership::Temporary;
        let source = if is_apart { source.clone() } else { self.copied(source)? };
        self.sourced(at, |p| {
            p.each_element(target, target.rows_and_columns(), |p, index| {
                let value = p.element_of(&source, index)?;
                p.store_element(target, index, (value, None), Write::Plain);
                Ok(())
            })
        })
    }

    fn new_tile(&mut self, sizes: [TokenStream; 2], element: Option<&syn::Type>) -> View {
        let extents = sizes.clone().map(|size| self.size(&size));
        let (memory, name) = (MemoryId(self.memories.len()), syn::Ident::new("tile", self.b.span));
        let (kind, point) = (
            element.map_or(Kind::Unknown, |ty| self.signature.kind_of(ty)),
            Point::Axes(extents.into()),
        );
        self.memories.push(Memory {
            element: kind,
            ..Memory::local(name.clone(), Origin::Tile, extents.into())
        });
        self.b.push(Action::Scratch {
            memory,
            extents: extents.into(),
            element: element.cloned().map(Box::new),
        });
        let tile = Tile { sizes, live: extents, ownership: Ownership::Temporary };
        View { tile: Some(tile), ..View::of_memory(memory, &name, point, false) }
    }

    /// rustc has compared these in the kernel as written, unless a method of the user's stood in.
    pub(super) fn require_same_size(&mut self, axes: [(&View, usize); 2]) {
        let [len, other] = axes.map(|(tile, axis)| tile_of(tile).sizes[axis].clone());
        // Equal tokens can differ in value through a macro or `$crate`.
        let is_plain = len.to_string().chars().all(|it| it.is_alphanumeric() || it == '_');
        if !is_plain || len.to_string() != other.to_string() {
            let value = self.b.boolean(false);
            let var = self.b.define(Kind::Unknown, Expr::Repeat { value, len });
            self.b.push(Action::Ascribe { var, ty: syn::parse_quote!([_; #other]) });
        }
    }

    pub(super) fn as_tile(&mut self, value: Val, source: &Source) -> Parsed<Rc<View>> {
        match value {
            Val::View(view) if view.tile.is_some() => Ok(view),
            Val::Poison => Err(super::Stop::Reported),
            _ => self.error(source, "a tile is needed here, such as `&x.tile::<16, 16>([i, j])`"),
        }
    }

    pub(super) fn element_of(&mut self, view: &View, index: &Point) -> Parsed<Var> {
        let element = self.load_element(view, index)?;
        self.data(element, &syn::Ident::new("tile", self.b.span))
    }

    /// A `par` over the first `counts` rows and columns of `tile`.
    pub(super) fn each_element(
        &mut self,
        tile: &View,
        counts: [Var; 2],
        visit: impl FnOnce(&mut Self, &Point) -> Parsed<()>,
    ) -> Parsed<()> {
        let axes = counts.map(|count| self.b.axis_below(count));
        let (body, visited) = self.inner(|p| {
            for (axis, high) in axes.iter().zip(tile.rows_and_columns()) {
                p.b.push(Action::Assume { low: axis.counter, gap: 1, high });
            }
            visit(p, &Point::Axes(axes.map(|axis| axis.counter).into()))
        });
        self.b.push(Action::Par { domain: Domain::Axes(axes.into()), body, proved: true });
        visited
    }

    /// Only a layout's type has its rank, so an `origin` that is written out gives it here.
    fn with_rank_of(&mut self, view: &View, origin: &Source) -> View {
        match (&view.backing, &view.extents, ungrouped(origin)) {
            (Backing::Laid(_), &Point::Whole(shape), Source::Array(origin)) => {
                View { extents: self.axes_with_rank(shape, origin.elems.len()), ..view.clone() }
            }
            _ => view.clone(),
        }
    }

    /// Where a tile starts in `view`. The axes before the last two must be in bounds.
    fn tile_origin(
        &mut self,
        view: &View,
        origin: &Source,
        call: &syn::ExprMethodCall,
    ) -> Parsed<Vec<Var>> {
        let counts_from_zero = view.space.as_ref().is_none_or(|space| self.counts_from_zero(space));
        let (Point::Axes(extents), 2.., true) =
            (&view.extents, view.extents.vars().len(), counts_from_zero)
        else {
            let message = format!(
                "`{}` needs a view whose rank is a number, at least 2, and whose indices start at zero",
                call.method
            );
            return self.error(&call.method, message);
        };
        let origin = self.eval_point(origin, view)?.vars().to_vec();
        let leading = extents.len() - 2;
        if leading > 0 {
            let outer = View {
                extents: Point::Axes(extents[..leading].to_vec()),
                space: None,
                ..view.clone()
            };
            self.check_index(&outer, &Point::Axes(origin[..leading].to_vec()), Safety::Unknown);
        }
        Ok(origin)
    }

    /// How many of the tile's rows and columns are inside `view`.
    fn overlap(&mut self, view: &View, origin: &[Var], tile: &View) -> [Var; 2] {
        [0, 1].map(|axis| {
            let room = self
                .b
                .op(Op::Span, &[origin[origin.len() - 2 + axis], view.rows_and_columns()[axis]]);
            self.b.op(Op::Min, &[tile.rows_and_columns()[axis], room])
        })
    }

    /// The index in `view` of an element of the overlap.
    fn shifted(&mut self, view: &View, origin: &[Var], index: &Point) -> Point {
        let (leading, corner) = origin.split_at(origin.len() - 2);
        let shifted = [0, 1].map(|axis| {
            let at = self.b.exact(Op::Add, &[corner[axis], index.vars()[axis]]);
            self.b.push(Action::Assume { low: at, gap: 1, high: view.rows_and_columns()[axis] });
            at
        });
        Point::Axes([leading, &shifted].concat())
    }

    fn load_tile(
        &mut self,
        view: &View,
        origin: &Source,
        call: &syn::ExprMethodCall,
    ) -> Parsed<View> {
        let sizes: Vec<_> =
            call.turbofish.iter().flat_map(|it| &it.args).filter(|it| !is_inferred(it)).collect();
        let [rows, columns] = sizes[..] else {
            return self
                .error(&call.method, "give the tile's shape, as in `tile::<16, 16>([i, j])`");
        };
        let view = &self.with_rank_of(view, origin);
        let origin = self.tile_origin(view, origin, call)?;
        let tile = self.new_tile([rows, columns].map(ToTokens::to_token_stream), None);
        let live = self.overlap(view, &origin, &tile);
        let (body, filled) = self.inner(|p| {
            p.each_element(&tile, live, |p, index| {
                let source = p.shifted(view, &origin, index);
                let value = p.element_of(view, &source)?;
                p.store_element(&tile, index, (value, None), Write::Plain);
                Ok(())
            })
        });
        self.b.push(Action::Tiles {
            op: TileOp::Fill { tile: memory_of(&tile), live, is_operand: false, window: None },
            body,
        });
        filled.map(|()| View { name: text(call), ..with_live(tile, live) })
    }

    fn store_tile(
        &mut self,
        view: &View,
        origin: &Source,
        tile: &Source,
        call: &syn::ExprMethodCall,
    ) -> Parsed<Val> {
        self.require_writable(view, call)?;
        let view = &self.with_rank_of(view, origin);
        let (origin, value) = (self.tile_origin(view, origin, call)?, self.eval(tile)?);
        let tile = self.as_tile(value, tile)?;
        let overlap = self.overlap(view, &origin, &tile);
        self.each_element(&tile, overlap, |p, index| {
            let (target, value) = (p.shifted(view, &origin, index), p.element_of(&tile, index)?);
            let value = p.convert(Op::Cast, syn::parse_quote!(_), value);
            p.store_element(view, &target, (value, None), Write::Plain);
            Ok(())
        })?;
        Ok(Val::UNIT)
    }

    /// A new tile with `change` of each element. What was padding still is, whatever it now holds.
    fn computed_tile(
        &mut self,
        source: &View,
        change: impl FnOnce(&mut Self, Var) -> Parsed<Var>,
    ) -> Parsed<View> {
        let tile = self.new_tile(tile_of(source).sizes.clone(), None);
        self.each_element(&tile, tile.rows_and_columns(), |p, index| {
            let value = p.element_of(source, index)?;
            let value = change(p, value)?;
            p.store_element(&tile, index, (value, None), Write::Plain);
            Ok(())
        })?;
        Ok(with_live(tile, tile_of(source).live))
    }

    pub(super) fn copied(&mut self, source: &View) -> Parsed<View> {
        self.computed_tile(source, |_, value| Ok(value))
    }

    fn mapped_tile(
        &mut self,
        source: &View,
        function: &Source,
        element: Option<&GenericArgument>,
    ) -> Parsed<View> {
        let mapping = self.eval(function)?;
        self.computed_tile(source, |p, value| {
            let value = p.apply(&mapping, vec![Val::Data(value)], function)?;
            let value = match element {
                Some(GenericArgument::Type(ty)) => p.ascribe(value, ty)?,
                _ => value,
            };
            p.data(value, function)
        })
    }

    fn along_rows(
        &mut self,
        tile: &View,
        which: BuiltIn,
        call: &syn::ExprMethodCall,
    ) -> Parsed<Val> {
        let ([rows, columns], len) = (tile.rows_and_columns(), tile_of(tile).sizes[0].clone());
        let value = self.b.define(Kind::Unknown, Expr::Blank);
        let zeros = self.b.define(Kind::Unknown, Expr::Repeat { value, len: len.clone() });
        let (results, row) = (self.b.mutable(zeros), self.b.axis_below(rows));
        self.lengths.insert(results, vec![Len::of(&len)]);
        let (body, reduced) = self.inner(|p| {
            let column = p.b.axis_below(columns);
            let result = p.reduce_axis(column, which, call, |p| {
                p.element_of(tile, &Point::Axes(vec![row.counter, column.counter]))
            })?;
            p.b.assign(Place::from(results).then(Step::Index(row.counter)), result);
            Ok(())
        });
        self.b.push(Action::Par { domain: Domain::Axes(vec![row]), body, proved: true });
        reduced.map(|()| Val::Data(self.read_place(results.into())))
    }
}

/// Gives the tiles that are declared in `block` the element types that the source named later.
pub fn declare_elements(block: &mut Block, elements: &HashMap<MemoryId, syn::Type>) {
    for statement in block {
        if let Action::Scratch { memory, element: element @ None, .. } = &mut statement.action {
            *element = elements.get(memory).cloned().map(Box::new);
        }
        statement.action.blocks_mut().into_iter().for_each(|it| declare_elements(it, elements));
    }
}

fn is_inferred(argument: &GenericArgument) -> bool {
    matches!(argument, GenericArgument::Type(syn::Type::Infer(_)))
}

pub fn tile_of(view: &View) -> &Tile {
    view.tile.as_ref().expect("this view is a tile")
}

pub fn memory_of(tile: &View) -> MemoryId {
    let Backing::Memory(memory) = tile.backing else {
        unreachable!("a new tile has memory of its own")
    };
    memory
}

fn with_live(view: View, live: [Var; 2]) -> View {
    View { tile: Some(Tile { live, ..tile_of(&view).clone() }), ..view }
}

/// It copies nothing, until `late` finds that it must.
fn transposed(parent: &Rc<View>) -> View {
    let (Tile { mut sizes, mut live, ownership }, mut extents) =
        (tile_of(parent).clone(), parent.rows_and_columns());
    sizes.reverse();
    live.reverse();
    extents.reverse();
    // Unlike the reference that it came from, it may outlive a change.
    let ownership = if ownership == Ownership::Borrowed { Ownership::Variable } else { ownership };
    View {
        name: format!("{}.t()", parent.name),
        extents: Point::Axes(extents.into()),
        writable: false,
        backing: Backing::Derived {
            parent: parent.clone(),
            coordinates: vec![Coordinate::Same(1), Coordinate::Same(0)],
        },
        space: None,
        tile: Some(Tile { sizes, live, ownership }),
    }
}
