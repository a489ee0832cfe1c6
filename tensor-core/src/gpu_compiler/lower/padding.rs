//! The part of a product's operands that lies beyond their views, and must add nothing.

use super::Lowering;
use super::team::ALWAYS;
use crate::element::ElementType::{Bool, U32};
use crate::gpu_compiler::plan::walk::Product;
use crate::gpu_compiler::shader::{Instruction, Span, Value, word};

/// The bits of the greatest `f32` that no tensor core rounds to infinity.
const GREATEST_FINITE: u32 = 0x7f7f_0000;

impl Lowering<'_> {
    /// How much of `m`, `n` and `k` is not padding.
    pub(super) fn live(&self, product: Product) -> [Value; 3] {
        product.live.map(|count| self.value_as(count, U32))
    }

    pub(super) fn is_padded(&self, product: Product) -> Value {
        let (c, [m, n, k]) = (self.code, self.live(product));
        let is_short = |live, all: usize| c.lt(live, all as u64);
        c.or(c.or(is_short(m, product.m), is_short(n, product.n)), is_short(k, product.k))
    }

    /// Whether multiplying the whole tiles might be wrong, which the team agrees on. It is right if
    /// the padding is zero and all else is finite.
    pub(super) fn padding_shows(&mut self, product: Product) -> Value {
        let (c, is_padded) = (self.code, self.is_padded(product));
        if is_padded == c.not(ALWAYS) {
            return is_padded;
        }
        let ([_, left, right], [m, n, k]) = (product.matrices(), self.live(product));
        let (shows, member, size) = (c.cell(c.not(ALWAYS)), self.members.member, self.members.size);
        c.when(is_padded, || {
            self.apart(ALWAYS, |this| {
                for (whole @ (matrix, shape), live) in [(left, [m, k]), (right, [k, n])] {
                    let all = Span::new(member, word((shape[0] * shape[1]) as u32));
                    c.count(all.step_by(word(size), false), |at| {
                        // Neighbouring units read neighbouring elements.
                        let side = usize::from(matrix.strides[1] == 1);
                        let mut place = [c.div(at, shape[side] as u64); 2];
                        place[side] = c.rem(at, shape[side] as u64);
                        let entry = this.matrix_entry(whole, place);
                        let magnitude = c.and(c.bit_cast(this.load_entry(entry), U32), 0x7fff_ffff);
                        let is_live = c.and(c.lt(place[0], live[0]), c.lt(place[1], live[1]));
                        let limit = c.select(is_live, word(GREATEST_FINITE), 0);
                        c.set(shows, c.or(c.get(shows), c.lt(limit, magnitude)));
                    });
                }
            });
            c.set(shows, self.any_in_team(c.get(shows)));
        });
        c.get(shows)
    }

    /// The team has planes, as tensor cores need.
    fn any_in_team(&mut self, value: Value) -> Value {
        let (c, groups) = (self.code, self.members.groups());
        let in_plane = c.define(Bool, |to| Instruction::Any { to, value });
        if groups == 1 {
            return in_plane;
        }
        self.publish(&[in_plane], c.eq(self.members.lane, 0), self.members.group(c), groups);
        let votes = (0..groups).map(|group| self.published(&[in_plane], word(group), groups)[0]);
        votes.fold(c.not(ALWAYS), |any, vote| c.or(any, vote))
    }
}
