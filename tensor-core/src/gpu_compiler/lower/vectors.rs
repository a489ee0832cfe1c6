//! Runs consecutive points of a loop in one unit, so that their elements move as one vector.
//!
//! The mapping allows this only where every access to a vector view is aligned and unconditional.

use super::Lowering;
use super::memory::Element;
use crate::gpu_compiler::shader::{Builder, Instruction, Value, word};
use crate::program::{Axis, Operand};

#[derive(Default)]
pub struct Lanes {
    /// Which of the unit's points is being written.
    pub lane: usize,
    held: Vec<Vector>,
}

struct Vector {
    view: usize,
    index: Vec<Operand>,
    first: Element,
    /// The bits of each element. Empty while none has been read or written.
    lanes: Vec<Value>,
    written: bool,
}

impl Builder {
    /// Gives an element of `size` bytes in the low bits of the result.
    pub fn lane_of(&self, words: &[Value], size: usize, lane: usize) -> Value {
        match size {
            8 => self.join(words[2 * lane], words[2 * lane + 1]),
            _ => self.shr(words[lane * size / 4], (lane * size % 4 * 8) as u64),
        }
    }
}

impl Lowering<'_> {
    /// Writes `body` once for each point that a unit takes, starting with the counters' own.
    pub(super) fn in_lanes(
        &mut self,
        axes: &[Axis],
        order: &[usize],
        mut body: impl FnMut(&mut Self),
    ) {
        let (c, vectors) = (self.code, &self.mapping.vectors);
        let counter = order.last().map(|&last| axes[last].counter);
        let Some(counter) = counter.filter(|it| vectors.loops.contains(it)) else {
            return body(self);
        };
        let first = self.value_as(Operand::Var(counter), self.held_as(counter));
        for lane in 0..vectors.width {
            self.lanes.lane = lane;
            self.define(counter, c.add(first, lane as u64), false);
            body(self);
        }
        self.define(counter, first, false);
        for Vector { first, lanes, written, .. } in std::mem::take(&mut self.lanes.held) {
            if written {
                let index = c.div(first.position, vectors.width as u64);
                let values = self.pack(first.ty.size(), &lanes);
                c.emit(Instruction::Store { to: first.memory, index, values });
            }
        }
    }

    fn pack(&self, size: usize, lanes: &[Value]) -> Vec<Value> {
        let c = self.code;
        if size >= 4 {
            return lanes.iter().flat_map(|&bits| c.words(bits)).collect();
        }
        let pack_word = |parts: &[Value]| {
            let shifts = (0..).step_by(size * 8);
            parts.iter().zip(shifts).fold(word(0), |all, (&bits, by)| c.or(all, c.shl(bits, by)))
        };
        lanes.chunks(4 / size).map(pack_word).collect()
    }

    /// The first lane meets every access, so that is where a vector gets its address.
    fn vector(&mut self, view: usize, index: &[Operand]) -> &mut Vector {
        let found = self.lanes.held.iter().position(|it| it.view == view && it.index == index);
        let position = found.unwrap_or_else(|| {
            let (first, index) = (self.element(view, index), index.to_vec());
            self.lanes.held.push(Vector { view, index, first, lanes: Vec::new(), written: false });
            self.lanes.held.len() - 1
        });
        &mut self.lanes.held[position]
    }

    pub(super) fn load_lane(&mut self, view: usize, index: &[Operand]) -> Value {
        let (c, width, lane) = (self.code, self.mapping.vectors.width, self.lanes.lane);
        let Vector { first, lanes, .. } = self.vector(view, index);
        if lanes.is_empty() {
            let index = c.div(first.position, width as u64);
            let (words, size) =
                (c.load_words(first.layout.lanes, first.memory, index), first.ty.size());
            lanes.extend((0..width).map(|lane| c.lane_of(&words, size, lane)));
        }
        lanes[lane]
    }

    pub(super) fn store_lane(&mut self, view: usize, index: &[Operand], bits: Value) {
        let (width, lane) = (self.mapping.vectors.width, self.lanes.lane);
        let vector = self.vector(view, index);
        vector.lanes.resize(width, bits);
        (vector.lanes[lane], vector.written) = (bits, true);
    }
}
