//! Loads tiles through registers, with zeros past the edges of their views.

use super::Lowering;
use super::team::ALWAYS;
use crate::element::ElementType::U32;
use crate::gpu_compiler::shader::{Cell, Span, Value, word};
use crate::program::{Array, Matrix, Operand, Statement};

/// A `LoadTile`, cut into pieces that are each one access to its view.
#[derive(Clone, Copy)]
pub struct Tile<'a> {
    pub to: Array,
    pub view: usize,
    pub origin: &'a [Operand],
    pub ends: &'a [Operand],
    pub shape: [usize; 2],
    /// The side along which a piece's elements lie, and how many they are.
    side: usize,
    width: usize,
}

impl Tile<'_> {
    pub fn pieces(self) -> usize {
        self.shape[0] * self.shape[1] / self.width
    }
}

impl Lowering<'_> {
    pub(super) fn tile<'s>(&self, statement: &'s Statement) -> Option<Tile<'s>> {
        let &Statement::LoadTile { to, view, ref origin, ref ends, shape } = statement else {
            return None;
        };
        let (side, width) = (self.mapping.dense_side(view), self.mapping.vectors.views[view]);
        Some(Tile { to, view, origin, ends, shape, side, width }).filter(|tile| tile.pieces() > 0)
    }

    pub(super) fn load_tile(&mut self, statement: &Statement) {
        let (c, Some(tile)) = (self.code, self.tile(statement)) else { return };
        let load = |this: &mut Self, span| {
            let (room, words) = (this.room(tile), this.piece_cells(tile));
            c.count(span, |piece| {
                this.fetch_piece(tile, &room, piece, &words);
                this.commit_piece(tile, piece, &words);
            });
        };
        let all = Span::new(0, word(tile.pieces() as u32));
        if !self.together {
            return load(self, all);
        }
        let own = Span { start: self.members.member, step: word(self.members.size), ..all };
        self.apart(ALWAYS, |this| load(this, own));
    }

    /// How many rows and how many columns of the tile lie inside the view.
    pub(super) fn room(&self, tile: Tile<'_>) -> [Value; 2] {
        let (c, leading) = (self.code, tile.origin.len() - 2);
        let left = |axis: usize, most: usize| {
            let (ty, _) = self.domain(&[tile.origin[axis], tile.ends[axis]]);
            let [start, end] = [tile.origin[axis], tile.ends[axis]].map(|it| self.value_as(it, ty));
            c.cast(c.min(c.sub(end, c.min(start, end)), most as u64), U32)
        };
        let rows = (0..leading)
            .fold(left(leading, tile.shape[0]), |rows, axis| c.mul(rows, left(axis, 1)));
        [rows, left(leading + 1, tile.shape[1])]
    }

    /// The row and the column at which a piece starts.
    fn piece_start(&self, tile: Tile<'_>, piece: Value) -> [Value; 2] {
        let (c, in_line) = (self.code, (tile.shape[tile.side] / tile.width) as u64);
        let (line, along) =
            (c.div(piece, in_line), c.mul(c.rem(piece, in_line), tile.width as u64));
        if tile.side == 1 { [line, along] } else { [along, line] }
    }

    pub(super) fn piece_words(&self, tile: Tile<'_>) -> usize {
        (tile.width * self.plan.views[tile.view].element.size()).div_ceil(4)
    }

    pub(super) fn piece_cells(&self, tile: Tile<'_>) -> Vec<Cell> {
        self.code.cells(&vec![word(0); self.piece_words(tile)])
    }

    pub(super) fn fetch_piece(
        &mut self,
        tile: Tile<'_>,
        room: &[Value; 2],
        piece: Value,
        words: &[Cell],
    ) {
        let (c, ty, start) = (self.code, self.address_type(), self.piece_start(tile, piece));
        words.iter().for_each(|&cell| c.set(cell, 0));
        c.when(c.and(c.lt(start[0], room[0]), c.lt(start[1], room[1])), || {
            let mut index: Vec<Value> =
                tile.origin.iter().map(|&at| self.value_as(at, ty)).collect();
            for (at, offset) in index[tile.origin.len() - 2..].iter_mut().zip(start) {
                *at = c.add(*at, c.cast(offset, ty));
            }
            let first = self.element_at(tile.view, &index);
            let loaded = match tile.width as u64 {
                1 => c.words(self.load_bits(first)),
                width => c.load_words(words.len(), first.memory, c.div(first.position, width)),
            };
            c.set_all(words, &loaded);
        });
    }

    pub(super) fn commit_piece(&mut self, tile: Tile<'_>, piece: Value, words: &[Cell]) {
        let (c, size) = (self.code, self.plan.views[tile.view].element.size());
        let (start, words) = (self.piece_start(tile, piece), c.get_all(words));
        let whole = (Matrix { array: tile.to, strides: [tile.shape[1], 1] }, tile.shape);
        for lane in 0..tile.width {
            let mut place = start;
            place[tile.side] = c.add(place[tile.side], lane as u64);
            let entry = self.matrix_entry(whole, place);
            self.store_entry_bits(entry, c.lane_of(&words, size, lane));
        }
    }
}
