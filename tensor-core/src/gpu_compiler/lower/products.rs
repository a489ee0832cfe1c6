//! `mma`: on tensor cores, by a block of sums in each unit's registers, or by one unit alone.

use super::Lowering;
use super::arrays::Entry;
use super::team::ALWAYS;
use crate::element::ElementType::{self, Bf16, F16, F32, F64, I8, I32, U8, U32};
use crate::element::Scalar;
use crate::gpu_compiler::analysis::tensor_core;
use crate::gpu_compiler::capabilities::TensorCore;
use crate::gpu_compiler::plan::walk::{self, Effects, Product};
use crate::gpu_compiler::shader::register_type;
use crate::gpu_compiler::shader::{Cell, Fragment, Instruction, Memory, Role, Span, Value, word};
use crate::program::{Matrix, Primitive, Statement};

/// Steps along `k` that are written out together, so that their reads of `left` can be joined.
/// As many bytes make a word.
const UNROLLED_STEPS: usize = 4;
/// The products that a float in a register gathers before it is added to the accumulator. As in any
/// sum, two levels keep the error small.
const BLOCK: u32 = 1024;

/// An accumulator that a team holds in registers, in row-major order within each one's share.
#[derive(Clone)]
pub enum Held {
    /// With the products in each sum so far, if the sums are only what the accumulator has yet to gain.
    Sums(Shares, Vec<Cell>, Option<Cell>),
    Fragments(Shares, TensorCore, Vec<usize>),
}

/// Cuts a matrix into a grid of blocks, one for each unit or plane.
#[derive(Clone, Copy)]
pub struct Shares {
    grid: [usize; 2],
    each: [usize; 2],
}

impl Shares {
    /// Square blocks read the least for each product. If `exact`, none reaches past the matrix.
    fn new(shape: [usize; 2], workers: usize, exact: bool) -> Self {
        let powers = || (0..=workers.ilog2()).map(|power| 1 << power);
        let grids = powers().flat_map(|rows| powers().map(move |columns| [rows, columns]));
        let divides = |grid: &[usize; 2]| (0..2).all(|side| shape[side].is_multiple_of(grid[side]));
        (grids.filter(|grid| grid[0] * grid[1] <= workers && (!exact || divides(grid))))
            .map(|grid| Self { grid, each: [0, 1].map(|side| shape[side].div_ceil(grid[side])) })
            .min_by_key(|Self { each: [rows, columns], .. }| (rows * columns, rows + columns))
            .expect("one worker can take all")
    }

    /// The places in a share, in row-major order.
    fn places(self) -> impl Iterator<Item = [usize; 2]> {
        (0..self.each[0]).flat_map(move |row| (0..self.each[1]).map(move |column| [row, column]))
    }
}

/// What changes no sum, not even a negative zero, if sums of this type are kept in blocks.
fn nothing_in(ty: ElementType) -> Option<Value> {
    match ty {
        F16 | Bf16 | F32 => Some(Value::Constant(Scalar::new(-0.0f32))),
        F64 => Some(Value::Constant(Scalar::new(-0.0f64))),
        _ => None,
    }
}

impl Lowering<'_> {
    pub(super) fn mma(&mut self, product: Product) {
        if product.m * product.n * product.k == 0 {
            return;
        }
        if !self.together {
            return self.multiply_alone(product);
        }
        match self.held.get(&product.accumulator.array).cloned() {
            Some(held) => {
                self.end_full_block(product, &held);
                self.multiply(product, &held);
            }
            None => self.holding(&[product], |this| {
                let held = this.held[&product.accumulator.array].clone();
                this.multiply(product, &held);
            }),
        }
    }

    /// Counts `product`'s terms, and first starts the sums again if they have enough.
    fn end_full_block(&mut self, product: Product, held: &Held) {
        let (c, nothing) = (self.code, nothing_in(self.plan.arrays[product.accumulator.array.0]));
        let (Held::Sums(_, sums, Some(terms)), Some(nothing)) = (held, nothing) else { return };
        c.when(c.lt(word(BLOCK - 1), c.get(*terms)), || {
            self.move_accumulator(product, held, true);
            sums.iter().for_each(|sum| c.set(*sum, nothing));
            c.set(*terms, word(0));
        });
        c.set(*terms, c.add(c.get(*terms), product.k as u64));
    }

    fn add_to_entry(&mut self, entry: Entry, gain: Value) {
        let so_far = self.load_entry(entry);
        let sum = self.code.compute(Primitive::Add, gain.ty(), &[so_far, gain]);
        self.store_entry(entry, self.code.round(entry.ty, sum, self.device));
    }

    /// The products in a loop whose accumulators nothing else in it uses.
    pub(super) fn accumulated_in(&self, whole: &Statement) -> Vec<Product> {
        let (mut products, effects) = (Vec::new(), Effects::of_one(whole));
        walk::visit_serial(std::slice::from_ref(whole), &mut |it| products.extend(Product::of(it)));
        products.retain(|&Product { accumulator: Matrix { array, .. }, m, n, .. }| {
            let mut uses = 0;
            walk::visit(std::slice::from_ref(whole), &mut |it| {
                let is_leaf = walk::blocks(it).is_empty();
                uses += usize::from(is_leaf && Effects::of_one(it).arrays_used.contains(&array));
            });
            uses == 1
                && m * n > 0
                && effects.arrays_used.contains(&array)
                && !self.held.contains_key(&array)
        });
        products
    }

    /// Keeps the accumulators of `products` in registers during `body`, which leaves by its end.
    pub(super) fn holding(&mut self, products: &[Product], body: impl FnOnce(&mut Self)) {
        for &product in products {
            let held = self.registers_for(product);
            self.move_accumulator(product, &held, false);
            self.held.insert(product.accumulator.array, held);
        }
        body(self);
        for &product in products {
            let held = self.held.remove(&product.accumulator.array).expect("it is held");
            self.move_accumulator(product, &held, true);
        }
    }

    fn registers_for(&mut self, product: Product) -> Held {
        let Product { accumulator, m, n, .. } = product;
        let Some(core) = self.usable_core(product) else {
            let shares = Shares::new([m, n], self.members.size as usize, false);
            let ty = self.plan.arrays[accumulator.array.0];
            let zero = nothing_in(ty).unwrap_or_else(|| self.code.zero(register_type(ty)));
            let sums = shares.places().map(|_| self.code.cell(zero)).collect();
            return Held::Sums(shares, sums, nothing_in(ty).map(|_| self.code.cell(word(0))));
        };
        let shape = [m / core.shape[0], n / core.shape[1]];
        let shares = Shares::new(shape, self.members.groups() as usize, true);
        let fragments =
            shares.places().map(|_| self.fragment(core, Role::Accumulator, accumulator));
        Held::Fragments(shares, core, fragments.collect())
    }

    /// Tensor cores need their operands in shared memory, in their own type.
    fn usable_core(&mut self, product: Product) -> Option<TensorCore> {
        let core = tensor_core(self.device, &self.plan.arrays, product)?;
        let mut wanted = product.matrices().into_iter().zip([F32, core.operands, core.operands]);
        let is_in_place = wanted.all(|((matrix, shape), ty)| {
            let entry = self.first_entry(matrix.array);
            entry.stored == ty
                && (matches!(entry.memory, Memory::Shared(_)) || matrix == product.accumulator)
                && self.padding(matrix.array).strides(matrix, shape).is_some()
        });
        (is_in_place && self.members.has_planes).then_some(core)
    }

    fn fragment(&mut self, core: TensorCore, role: Role, of: Matrix) -> usize {
        self.shader.fragments.push(Fragment { core, role, by_columns: of.strides[1] != 1 });
        self.shader.fragments.len() - 1
    }

    /// Runs `body` in each unit or plane that has a share, with the first place of that share.
    fn in_shares(&mut self, held: &Held, body: impl FnOnce(&mut Self, [Value; 2])) {
        let (c, members) = (self.code, &self.members);
        let (Shares { grid, each }, worker, workers) = match *held {
            Held::Sums(shares, ..) => (shares, members.member, members.size),
            Held::Fragments(shares, ..) => (shares, members.group(c), members.groups()),
        };
        let busy = (grid[0] * grid[1]) as u32;
        self.apart(if busy < workers { c.lt(worker, word(busy)) } else { ALWAYS }, |this| {
            let place = [c.div(worker, grid[1] as u64), c.rem(worker, grid[1] as u64)];
            body(this, [0, 1].map(|side| c.mul(place[side], each[side] as u64)));
        });
    }

    fn move_accumulator(&mut self, product: Product, held: &Held, stores: bool) {
        let (c, [whole @ (_, shape), ..]) = (self.code, product.matrices());
        let is_gain = matches!(held, Held::Sums(.., Some(_)));
        if is_gain && !stores {
            return;
        }
        self.in_shares(held, |this, first| {
            let at = |place: [usize; 2]| [0, 1].map(|side| c.add(first[side], place[side] as u64));
            match held {
                Held::Fragments(shares, _, fragments) => {
                    for (place, &fragment) in shares.places().zip(fragments) {
                        this.move_fragment(fragment, whole, at(place), stores);
                    }
                }
                Held::Sums(shares, sums, _) => {
                    for (place, &sum) in shares.places().map(at).zip(sums) {
                        let is_inside = |side: usize| match shares.grid[side] * shares.each[side] {
                            reach if reach > shape[side] => c.lt(place[side], shape[side] as u64),
                            _ => ALWAYS,
                        };
                        c.when(c.and(is_inside(0), is_inside(1)), || {
                            let entry = this.matrix_entry(whole, place);
                            match stores {
                                true if is_gain => this.add_to_entry(entry, c.get(sum)),
                                true => this.store_entry(entry, c.wrap(entry.ty, c.get(sum))),
                                false => c.set(sum, this.load_entry(entry)),
                            }
                        });
                    }
                }
            }
        });
    }

    /// `place` counts fragments.
    fn move_fragment(
        &mut self,
        fragment: usize,
        whole: (Matrix, [usize; 2]),
        place: [Value; 2],
        stores: bool,
    ) {
        let (c, shape) = (self.code, self.shader.fragments[fragment].shape());
        let entry =
            self.matrix_entry(whole, [0, 1].map(|side| c.mul(place[side], shape[side] as u64)));
        let strides = self.padding(whole.0.array).strides(whole.0, whole.1).unwrap_or_default();
        let (memory, index, pitch) = (entry.memory, entry.index, strides[0].max(strides[1]) as u32);
        c.emit(Instruction::MoveFragment { fragment, memory, index, pitch, stores });
    }

    fn multiply(&mut self, product: Product, held: &Held) {
        let c = self.code;
        match held {
            Held::Sums(shares, sums, _) => self.in_shares(held, |this, first| {
                c.branch(this.is_padded(product), |is_padded| {
                    this.multiply_in_blocks(product, (*shares, first), sums, is_padded);
                });
            }),
            Held::Fragments(shares, core, sums) => c.branch(self.padding_shows(product), |shows| {
                if shows {
                    return self.multiply_off_cores(product, held);
                }
                self.in_shares(held, |this, first| {
                    this.multiply_on_cores(product, (*shares, first), *core, sums);
                });
            }),
        }
    }

    /// One turn of a product whose padding tensor cores cannot leave out.
    fn multiply_off_cores(&mut self, product: Product, held: &Held) {
        let (c, [rows, columns, _]) = (self.code, self.live(product));
        self.move_accumulator(product, held, true);
        let own = Span::new(self.members.member, c.mul(rows, columns))
            .step_by(word(self.members.size), false);
        self.apart(ALWAYS, |this| {
            c.count(own, |at| {
                this.multiply_element(product, [c.div(at, columns), c.rem(at, columns)])
            });
        });
        self.move_accumulator(product, held, false);
    }

    fn multiply_on_cores(
        &mut self,
        product: Product,
        (shares, first): (Shares, [Value; 2]),
        core: TensorCore,
        sums: &[usize],
    ) {
        let (c, [_, left, right]) = (self.code, product.matrices());
        let rows: Vec<usize> =
            (0..shares.each[0]).map(|_| self.fragment(core, Role::Left, left.0)).collect();
        let column = self.fragment(core, Role::Right, right.0);
        for step in (0..product.k / core.shape[2]).map(|step| word(step as u32)) {
            for (down, &row) in (0..).zip(&rows) {
                self.move_fragment(row, left, [c.add(first[0], down), step], false);
            }
            for across in 0..shares.each[1] {
                self.move_fragment(column, right, [step, c.add(first[1], across as u64)], false);
                for (&sum, &row) in sums[across..].iter().step_by(shares.each[1]).zip(&rows) {
                    c.emit(Instruction::MultiplyFragments([sum, row, column]));
                }
            }
        }
    }

    fn multiply_in_blocks(
        &mut self,
        product: Product,
        (shares, first): (Shares, [Value; 2]),
        sums: &[Cell],
        is_padded: bool,
    ) {
        let (c, [(_, shape), left, right]) = (self.code, product.matrices());
        // A share that reaches past the matrix repeats its edge, and those sums are never stored.
        let [rows, columns] = [0, 1].map(|side| {
            let overhangs = shares.grid[side] * shares.each[side] > shape[side];
            let clamp = |at| if overhangs { c.min(at, shape[side] as u64 - 1) } else { at };
            (0..shares.each[side] as u64)
                .map(|at| clamp(c.add(first[side], at)))
                .collect::<Vec<_>>()
        });
        let unrolls = !is_padded && product.k.is_multiple_of(UNROLLED_STEPS);
        let unrolled = if unrolls { UNROLLED_STEPS as u64 } else { 1 };
        let live = self.live(product);
        let is_live = |side: usize, at| if is_padded { c.lt(at, live[side]) } else { ALWAYS };
        let depth = if is_padded { live[2] } else { word(product.k as u32) };
        c.count(Span::new(0, depth).step_by(unrolled, false), |start| {
            let mut totals = c.get_all(sums);
            if let Some(signed) = self.bytes_in(product).filter(|_| unrolls) {
                let a = Vec::from_iter(
                    rows.iter().map(|&row| self.four(product, left, |at| [row, c.add(start, at)])),
                );
                let b = Vec::from_iter(
                    columns
                        .iter()
                        .map(|&column| self.four(product, right, |at| [c.add(start, at), column])),
                );
                for ([row, column], total) in shares.places().zip(&mut totals) {
                    *total = self.add_dot([signed; 2], [a[row], b[column]], *total);
                }
                return c.set_all(sums, &totals);
            }
            for step in (0..unrolled).map(|step| c.add(start, step)) {
                let a: Vec<Value> =
                    rows.iter().map(|&row| self.operand(product, left, [row, step])).collect();
                let b: Vec<Value> = columns
                    .iter()
                    .map(|&column| self.operand(product, right, [step, column]))
                    .collect();
                for ([row, column], total) in shares.places().zip(&mut totals) {
                    let counts = c.and(is_live(0, rows[row]), is_live(1, columns[column]));
                    let sum = self.add_product(product, *total, a[row], b[column]);
                    *total = c.select(counts, sum, *total);
                }
            }
            c.set_all(sums, &totals);
        });
    }

    /// Whether its operands are signed, if they are bytes of which the device multiplies four at once.
    fn bytes_in(&self, product: Product) -> Option<bool> {
        let [total, operand, _] = product.matrices().map(|(it, _)| self.plan.arrays[it.array.0]);
        (self.device.dots_bytes && matches!((total, operand), (I32 | U32, I8 | U8)))
            .then_some(operand == I8)
    }

    /// The bytes of an operand at four steps, as one word.
    fn four(
        &mut self,
        product: Product,
        of: (Matrix, [usize; 2]),
        place: impl Fn(u64) -> [Value; 2],
    ) -> Value {
        let c = self.code;
        (0..4).fold(word(0), |all, at| {
            c.or(all, c.shl(c.and(self.operand(product, of, place(at)), 255), 8 * at))
        })
    }

    fn multiply_alone(&mut self, product: Product) {
        let (c, [rows, columns, _]) = (self.code, self.live(product));
        c.count(Span::new(0, rows), |row| {
            c.count(Span::new(0, columns), |column| self.multiply_element(product, [row, column]));
        });
    }

    fn multiply_element(&mut self, product: Product, [row, column]: [Value; 2]) {
        let (c, [whole, left, right]) = (self.code, product.matrices());
        let entry = self.matrix_entry(whole, [row, column]);
        let nothing = nothing_in(entry.ty);
        let sum = c.cell(nothing.unwrap_or_else(|| self.load_entry(entry)));
        c.count(Span::new(0, self.live(product)[2]), |step| {
            let a = self.operand(product, left, [row, step]);
            let b = self.operand(product, right, [step, column]);
            c.set(sum, self.add_product(product, c.get(sum), a, b));
        });
        match nothing {
            Some(_) => self.add_to_entry(entry, c.get(sum)),
            None => self.store_entry(entry, c.wrap(entry.ty, c.get(sum))),
        }
    }

    /// An element of an operand, in the accumulator's type.
    fn operand(&mut self, product: Product, of: (Matrix, [usize; 2]), place: [Value; 2]) -> Value {
        let (entry, ty) =
            (self.matrix_entry(of, place), self.plan.arrays[product.accumulator.array.0]);
        let value = self.load_entry(entry);
        if entry.ty == ty { value } else { self.cast(value, entry.ty, ty) }
    }

    fn add_product(&self, product: Product, sum: Value, a: Value, b: Value) -> Value {
        let (c, total) = (self.code, self.plan.arrays[product.accumulator.array.0]);
        match sum.ty() {
            ty if ty.is_float() => {
                c.round(total, c.compute(Primitive::MulAdd, ty, &[a, b, sum]), self.device)
            }
            _ => c.add(sum, c.mul(a, b)),
        }
    }
}
