//! Serial loops that fetch each turn's tiles during the turn before.
//!
//! If shared memory has room for two copies of a tile, turns alternate between them and need one
//! barrier each. A copy engine fills the other copy directly. Without one, the tile waits in
//! registers.

use super::Lowering;
use super::team::ALWAYS;
use super::tiles::Tile;
use crate::element::ElementType::I32;
use crate::gpu_compiler::analysis::{Padding, Place};
use crate::gpu_compiler::plan::walk::{self, Effects};
use crate::gpu_compiler::shader::{Cell, Instruction, Span, Target, TileCopy, Value, word};
use crate::optimisations::Optimisation;
use crate::program::{Array, Primitive, Statement, Var};

/// A tile is fetched ahead only if that takes no more of a unit's registers than this.
const MOST_FETCHED_WORDS: usize = 32;
/// The longest side of a tile that a copy engine takes.
const LONGEST_COPIED_SIDE: usize = 256;

struct Ahead<'a> {
    /// Of its statement in the loop's body.
    position: usize,
    tile: Tile<'a>,
    /// The statements of the body that compute where it lies.
    recipe: Vec<&'a Statement>,
    is_doubled: bool,
    route: Route,
}

enum Route {
    /// The words of each piece that this unit moves.
    Registers(Vec<Vec<Cell>>),
    /// A position among the shader's tile copies, and the parity of each copy of the array.
    Engine(usize, [Cell; 2]),
}

impl Lowering<'_> {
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
        for ahead in &tiles {
            Optimisation::FetchedAhead.note();
            self.fetch(ahead, counter, span);
        }
        let doubled: Vec<Array> =
            tiles.iter().filter(|it| it.is_doubled).map(|it| it.tile.to).collect();
        let turn = |this: &mut Self, value| {
            this.define(counter, value, span.signed);
            for position in 0..body.len() {
                match tiles.iter().find(|it| it.position == position) {
                    Some(ahead) => {
                        this.advance(ahead, counter, Span { start: c.add(value, 1), ..span })
                    }
                    None => this.block(&body[position..=position]),
                }
            }
        };
        c.count_with(
            if doubled.is_empty() { span } else { span.step_by(2, true) },
            exit,
            |value| {
                turn(self, value);
                if !doubled.is_empty() {
                    let next = c.add(value, 1);
                    c.break_if(c.eq(next, span.end));
                    doubled.iter().for_each(|&array| self.change_copy(array));
                    turn(self, next);
                    doubled.iter().for_each(|&array| self.change_copy(array));
                }
                Vec::new()
            },
        );
    }

    fn change_copy(&mut self, array: Array) {
        if !self.second_copies.remove(&array) {
            self.second_copies.insert(array);
        }
    }

    fn ahead<'s>(&mut self, body: &'s [Statement], position: usize) -> Option<Ahead<'s>> {
        let tile = self.tile(&body[position])?;
        if !self.together || self.stage.effects.views_written.contains(&tile.view) {
            return None;
        }
        let recipe = self.recipe(body, position)?;
        let is_doubled = matches!(
            self.placement.arrays.get(&tile.to),
            Some(Place::Shared { doubled: true, .. })
        ) && !Effects::of(body).arrays_used.contains(&tile.to);
        let pieces = tile.pieces().div_ceil(self.members.size as usize);
        let route = if is_doubled && let Some(copy) = self.tile_copy(body, tile) {
            self.shader.tile_copies.push(copy);
            let new = || [0, 1].map(|_| self.code.in_prologue(|| self.code.cell(word(0))));
            let parities = *self.parities.entry(tile.to).or_insert_with(new);
            Route::Engine(self.shader.tile_copies.len() - 1, parities)
        } else if pieces * self.piece_words(tile) <= MOST_FETCHED_WORDS {
            Route::Registers((0..pieces).map(|_| self.piece_cells(tile)).collect())
        } else {
            return None;
        };
        Some(Ahead { position, tile, recipe, is_doubled, route })
    }

    /// The statements of a loop's `body` that a tile needs, if they could run at any time.
    fn recipe<'s>(&self, body: &'s [Statement], position: usize) -> Option<Vec<&'s Statement>> {
        // The tile may be in bounds only because of a check or an exit before it.
        let before = &body[..position];
        if self.facts.may_fault_in(before) || !Effects::of(before).breaks.is_empty() {
            return None;
        }
        let assigned = Effects::of(body).assigns;
        let mut needed: Vec<Var> = walk::reads(&body[position]).collect();
        let mut recipe = Vec::new();
        for statement in before.iter().rev() {
            if walk::definitions(statement).iter().any(|var| needed.contains(var)) {
                let Statement::Let { .. } = statement else { return None };
                needed.extend(walk::reads(statement));
                recipe.insert(0, statement);
            }
        }
        (!needed.iter().any(|var| assigned.contains(var))).then_some(recipe)
    }

    /// An engine converts nothing, is not ordered with units' writes, and must be waited for.
    fn tile_copy(&mut self, body: &[Statement], tile: Tile<'_>) -> Option<TileCopy> {
        let (entry, [rows, columns]) = (self.first_entry(tile.to), tile.shape);
        let shape = match self.padding(tile.to) {
            Padding::NONE => tile.shape,
            Padding { row, pitch } => (row == columns).then_some([rows, pitch])?,
        };
        let mut writers = 0;
        walk::visit(body, &mut |it| {
            let is_leaf = walk::blocks(it).is_empty();
            writers +=
                usize::from(is_leaf && Effects::of_one(it).arrays_written.contains(&tile.to));
        });
        let allowed = self.mapping.vectors.for_engine.contains(&tile.view)
            && entry.stored.size() == entry.ty.size()
            && shape.iter().all(|&side| side <= LONGEST_COPIED_SIDE)
            && writers == 1
            && Effects::of(body).breaks.is_empty()
            && !self.facts.may_fault_in(body);
        allowed.then(|| TileCopy {
            view: tile.view,
            ty: entry.stored,
            ends: tile.ends.to_vec(),
            shape,
        })
    }

    /// Puts this turn's tile in its place, and fetches that of the turn at `rest.start`.
    fn advance(&mut self, ahead: &Ahead<'_>, counter: Var, rest: Span) {
        let (c, array) = (self.code, ahead.tile.to);
        match &ahead.route {
            Route::Registers(pieces) => {
                self.apart(ALWAYS, |this| {
                    this.own_pieces(ahead.tile, pieces, |this, piece, words| {
                        this.commit_piece(ahead.tile, piece, words)
                    });
                });
                self.fetch(ahead, counter, rest);
            }
            Route::Engine(_, parities) => {
                self.change_copy(array);
                self.fetch(ahead, counter, rest);
                self.change_copy(array);
                let cell = parities[usize::from(self.second_copies.contains(&array))];
                let (to, parity) = (self.first_entry(array).memory, c.get(cell));
                c.emit(Instruction::AwaitCopy { to, parity });
                c.set(cell, c.xor(parity, 1));
            }
        }
    }

    /// Starts to fetch the tile of the first turn of `span`, if it has one.
    fn fetch(&mut self, ahead: &Ahead<'_>, counter: Var, span: Span) {
        let (c, tile, values) = (self.code, ahead.tile, self.values.clone());
        self.apart(c.with_sign(Primitive::Lt, span.signed, span.start, span.end), |this| {
            this.define(counter, span.start, span.signed);
            ahead.recipe.iter().for_each(|&statement| this.block(std::slice::from_ref(statement)));
            match &ahead.route {
                Route::Registers(pieces) => {
                    let room = this.room(tile);
                    this.own_pieces(tile, pieces, |this, piece, words| {
                        this.fetch_piece(tile, &room, piece, words)
                    });
                }
                &Route::Engine(copy, _) => {
                    c.when(c.eq(this.members.member, 0), || this.start_copy(tile, copy))
                }
            }
        });
        self.values = values;
    }

    fn start_copy(&mut self, tile: Tile<'_>, copy: usize) {
        let (c, to) = (self.code, self.first_entry(tile.to).memory);
        // Every coordinate past the end gives zeros, and the end itself fits an `i32`.
        let origin = tile.origin.iter().zip(tile.ends).map(|(&start, &end)| {
            let (ty, _) = self.domain(&[start, end]);
            c.cast(c.min(self.value_as(start, ty), self.value_as(end, ty)), I32)
        });
        c.emit(Instruction::StartCopy { copy, to, origin: origin.collect() });
    }

    /// Runs `each` for this unit's pieces, with their registers.
    fn own_pieces(
        &mut self,
        tile: Tile<'_>,
        pieces: &[Vec<Cell>],
        mut each: impl FnMut(&mut Self, Value, &[Cell]),
    ) {
        let (c, size, all) = (self.code, u64::from(self.members.size), tile.pieces() as u64);
        for (first, words) in (0..).step_by(size as usize).zip(pieces) {
            let piece = c.add(self.members.member, first);
            let exists = if first + size > all { c.lt(piece, all) } else { ALWAYS };
            c.when(exists, || each(self, piece, words));
        }
    }
}
