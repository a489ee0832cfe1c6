//! Loads tiles, and in a loop fetches each turn's tiles during the turn before.
//!
//! A fetched tile waits in registers. If shared memory has room for two copies, turns alternate
//! between them and need one barrier each.

use super::Lowering;
use super::team::ALWAYS;
use crate::element::ElementType::U32;
use crate::gpu::analysis::{Fact, Place};
use crate::gpu::plan::walk::{self, Effects};
use crate::gpu::shader::{Cell, Span, Target, Value, word};
use crate::program::{Array, Matrix, Operand, Primitive, Statement, Var};

/// A tile is fetched ahead only if that takes no more of a unit's registers than this.
const MOST_FETCHED_WORDS: usize = 32;

/// A `LoadTile`, cut into pieces that are each one access to its view.
#[derive(Clone, Copy)]
struct Tile<'a> {
    to: Array,
    view: usize,
    origin: &'a [Operand],
    ends: &'a [Operand],
    shape: [usize; 2],
    /// The side along which a piece's elements lie, and how many they are.
    side: usize,
    width: usize,
}

impl Tile<'_> {
    fn pieces(self) -> usize {
        self.shape[0] * self.shape[1] / self.width
    }
}

/// A tile that a loop fetches ahead.
struct Ahead<'a> {
    /// Of its statement in the loop's body.
    position: usize,
    tile: Tile<'a>,
    /// The statements of the body that compute where it lies.
    recipe: Vec<&'a Statement>,
    /// The words of each piece that this unit moves.
    pieces: Vec<Vec<Cell>>,
}

impl Lowering<'_> {
    fn tile<'s>(&self, statement: &'s Statement) -> Option<Tile<'s>> {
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
    fn room(&self, tile: Tile<'_>) -> [Value; 2] {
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

    fn piece_words(&self, tile: Tile<'_>) -> usize {
        (tile.width * self.plan.views[tile.view].element.size()).div_ceil(4)
    }

    fn piece_cells(&self, tile: Tile<'_>) -> Vec<Cell> {
        self.code.cells(&vec![word(0); self.piece_words(tile)])
    }

    fn fetch_piece(&mut self, tile: Tile<'_>, room: &[Value; 2], piece: Value, words: &[Cell]) {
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

    fn commit_piece(&mut self, tile: Tile<'_>, piece: Value, words: &[Cell]) {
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

    /// Runs `each` for this unit's pieces, with their registers.
    fn own_pieces(&mut self, ahead: &Ahead<'_>, mut each: impl FnMut(&mut Self, Value, &[Cell])) {
        let (c, size, all) = (self.code, u64::from(self.members.size), ahead.tile.pieces() as u64);
        for (first, words) in (0..).step_by(size as usize).zip(&ahead.pieces) {
            let piece = c.add(self.members.member, first);
            let exists = if first + size > all { c.lt(piece, all) } else { ALWAYS };
            c.when(exists, || each(self, piece, words));
        }
    }

    /// The statements of a loop's `body` that a tile needs, if they could run at any time.
    fn recipe<'s>(&self, body: &'s [Statement], position: usize) -> Option<Vec<&'s Statement>> {
        let assigned = Effects::of(body).assigns;
        let mut needed: Vec<Var> = walk::reads(&body[position]).collect();
        let mut recipe = Vec::new();
        for statement in body[..position].iter().rev() {
            if walk::definitions(statement).iter().any(|var| needed.contains(var)) {
                let Statement::Let { to, op, .. } = statement else { return None };
                if walk::is_checked(*op) && !self.facts.hold(*to, Fact::NeverFaults) {
                    return None;
                }
                needed.extend(walk::reads(statement));
                recipe.insert(0, statement);
            }
        }
        (!needed.iter().any(|var| assigned.contains(var))).then_some(recipe)
    }

    fn ahead<'s>(&self, body: &'s [Statement], position: usize) -> Option<Ahead<'s>> {
        let tile = self.tile(&body[position]).filter(|_| self.together)?;
        let pieces = tile.pieces().div_ceil(self.members.size as usize);
        if pieces * self.piece_words(tile) > MOST_FETCHED_WORDS
            || self.stage.effects.views_written.contains(&tile.view)
        {
            return None;
        }
        let recipe = self.recipe(body, position)?;
        let pieces = (0..pieces).map(|_| self.piece_cells(tile)).collect();
        Some(Ahead { position, tile, recipe, pieces })
    }

    /// Fetches the tile of the turn at which the counter is `span.start`, if there is such a turn.
    fn fetch_ahead(&mut self, ahead: &Ahead<'_>, counter: Var, span: Span) {
        let (c, values) = (self.code, self.values.clone());
        self.apart(c.with_sign(Primitive::Lt, span.signed, span.start, span.end), |this| {
            this.define(counter, span.start, span.signed);
            ahead.recipe.iter().for_each(|&statement| this.block(std::slice::from_ref(statement)));
            let room = this.room(ahead.tile);
            this.own_pieces(ahead, |this, piece, words| {
                this.fetch_piece(ahead.tile, &room, piece, words)
            });
        });
        self.values = values;
    }

    /// A serial loop that counts by one.
    pub(super) fn count(
        &mut self,
        counter: Var,
        span: Span,
        exit: Option<Target>,
        body: &[Statement],
    ) {
        let c = self.code;
        let tiles: Vec<Ahead<'_>> =
            (0..body.len()).filter_map(|position| self.ahead(body, position)).collect();
        tiles.iter().for_each(|ahead| self.fetch_ahead(ahead, counter, span));
        let turn = |this: &mut Self, value| {
            this.define(counter, value, span.signed);
            for position in 0..body.len() {
                let Some(ahead) = tiles.iter().find(|it| it.position == position) else {
                    this.block(&body[position..=position]);
                    continue;
                };
                this.apart(ALWAYS, |this| {
                    this.own_pieces(ahead, |this, piece, words| {
                        this.commit_piece(ahead.tile, piece, words)
                    });
                });
                this.fetch_ahead(ahead, counter, Span { start: c.add(value, 1), ..span });
            }
        };
        let is_doubled = |array: &Array| {
            matches!(self.placement.arrays.get(array), Some(Place::Shared { doubled: true, .. }))
                && !Effects::of(body).arrays_used.contains(array)
        };
        let doubled: Vec<Array> = tiles.iter().map(|it| it.tile.to).filter(is_doubled).collect();
        let span = if doubled.is_empty() { span } else { span.step_by(2, true) };
        c.count_with(span, exit, |value| {
            turn(self, value);
            if !doubled.is_empty() {
                let next = c.add(value, 1);
                c.break_if(c.eq(next, span.end));
                self.second_copies.extend(&doubled);
                turn(self, next);
                self.second_copies.retain(|array| !doubled.contains(array));
            }
            Vec::new()
        });
    }
}
