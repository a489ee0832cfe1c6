//! Lets a loop read along one axis and write along another, by way of square tiles.

use crate::gpu_compiler::plan::Stage;
use crate::gpu_compiler::plan::compose::{Composer, index};
use crate::program::Primitive::{Add, And, Lt, Mul};
use crate::program::{Address, Operand, Statement};

pub const SIDE: usize = 32;
/// One more than the side, so that a column lies in as many banks as a row.
const PITCH: usize = SIDE + 1;

impl Composer<'_> {
    /// The two axes step by one.
    pub(super) fn transpose(&mut self, stage: &Stage, sides: [usize; 2], loads: &[usize]) {
        let mut axes = stage.axes.clone();
        let tiles = sides.map(|side| {
            let count = self.count(&stage.axes[side]);
            let tiles = self.divide_up(count, index(SIDE));
            axes[side] = self.counting(index(0), tiles).0;
            Operand::Var(axes[side].counter)
        });
        self.par(axes, |this| {
            let mut staged = Vec::new();
            for &position in loads {
                let Statement::Load { to, .. } = stage.body[position] else {
                    unreachable!("it is a load")
                };
                staged.push((
                    position,
                    to,
                    this.new_array(stage.variables[to.0], index(SIDE * PITCH)),
                ));
            }
            this.over_tile(stage, (sides, tiles), |this, index| {
                for &(position, value, array) in &staged {
                    let (to, value) = (Address::Array { array, index }, Operand::Var(value));
                    this.block
                        .extend([stage.body[position].clone(), Statement::Store { to, value }]);
                }
            });
            this.over_tile(stage, (sides, tiles), |this, index| {
                let mut body = stage.body.clone();
                for &(position, to, array) in &staged {
                    body[position] = Statement::Load { to, from: Address::Array { array, index } };
                }
                this.block.extend(body);
            });
        });
    }

    /// A loop over the stage's points in one tile. `build` is given the place in the tile.
    fn over_tile(
        &mut self,
        stage: &Stage,
        (sides, tiles): ([usize; 2], [Operand; 2]),
        build: impl FnOnce(&mut Self, Operand),
    ) {
        let [(down, row), (across, column)] = sides.map(|_| self.counting(index(0), index(SIDE)));
        self.par(vec![down, across], |this| {
            let is_inside = [(0, row), (1, column)].map(|(side, within)| {
                let axis = &stage.axes[sides[side]];
                let first = this.compute(Mul, tiles[side], index(SIDE));
                let offset = this.compute(Add, first, within);
                let counter = this.define(axis.counter, Add, &[axis.start, offset]);
                this.test(Lt, &[counter, axis.end])
            });
            let is_inside = this.test(And, &is_inside);
            this.when(is_inside, |this| {
                let place = this.flatten(&[row, column], &[index(SIDE), index(PITCH)]);
                build(this, place);
            });
        });
    }
}
