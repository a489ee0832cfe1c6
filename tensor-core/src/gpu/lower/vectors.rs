//! Runs several consecutive iterations in one unit, so that their elements move as one vector.
//!
//! The mapping allows this only where every access to a vector view is aligned and unconditional.

use super::Lowering;
use super::memory::Element;
use crate::gpu::shader::{Instruction, Value, word};
use crate::program::{Operand, Var};

#[derive(Default)]
pub struct Vectors {
    /// Which of the unit's iterations is being written.
    lane: usize,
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

impl Lowering<'_> {
    /// Writes `body` once for each lane. `counter` counts vectors before, and elements inside.
    pub(super) fn in_vectors(&mut self, counter: Var, mut body: impl FnMut(&mut Self)) {
        let (c, width) = (self.code, self.mapping.width);
        let first =
            c.mul(self.value_as(Operand::Var(counter), self.held_as(counter)), width as u64);
        for lane in 0..width {
            self.vectors.lane = lane;
            self.define(counter, c.add(first, lane as u64), false);
            body(self);
        }
        for Vector { first, lanes, written, .. } in std::mem::take(&mut self.vectors.held) {
            if written {
                let index = c.div(first.position, width as u64);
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
        let found = self.vectors.held.iter().position(|it| it.view == view && it.index == index);
        let position = found.unwrap_or_else(|| {
            let (first, index) = (self.element(view, index), index.to_vec());
            self.vectors.held.push(Vector {
                view,
                index,
                first,
                lanes: Vec::new(),
                written: false,
            });
            self.vectors.held.len() - 1
        });
        &mut self.vectors.held[position]
    }

    pub(super) fn load_lane(&mut self, view: usize, index: &[Operand]) -> Value {
        let (c, width, lane) = (self.code, self.mapping.width, self.vectors.lane);
        let Vector { first, lanes, .. } = self.vector(view, index);
        if lanes.is_empty() {
            let index = c.div(first.position, width as u64);
            let (words, size) =
                (c.load_words(first.layout.lanes, first.memory, index), first.ty.size());
            lanes.extend((0..width).map(|at| match size {
                8 => c.join(words[2 * at], words[2 * at + 1]),
                _ => c.shr(words[at * size / 4], (at * size % 4 * 8) as u64),
            }));
        }
        lanes[lane]
    }

    pub(super) fn store_lane(&mut self, view: usize, index: &[Operand], bits: Value) {
        let (width, lane) = (self.mapping.width, self.vectors.lane);
        let vector = self.vector(view, index);
        vector.lanes.resize(width, bits);
        (vector.lanes[lane], vector.written) = (bits, true);
    }
}
