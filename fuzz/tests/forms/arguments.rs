//! Random strides and contents for a generated kernel, and what it leaves in them.

use std::ops::Range;
use std::sync::LazyLock;

use fastrand::Rng;
use tensor_core::ErrorKind;
use tensor_core::prelude::*;

use crate::outcome::{Outcome, Values};
use crate::types::{Cell, Pair, Step};

/// Random elements, of which each argument copies a run.
type Pool<T> = LazyLock<Vec<T>>;

fn pool<T>(element: fn(u32) -> T) -> Vec<T> {
    let mut random = Rng::with_seed(1);
    let next = || element(if random.u8(..4) == 0 { random.u32(..) } else { random.u32(..40) });
    std::iter::repeat_with(next).take(1 << 21).collect()
}

fn quarter(bits: u32) -> f32 {
    (bits % 64) as f32 / 4.0 - 5.0
}

fn real(bits: u32) -> f32 {
    (bits % 100_003) as f32 / if bits < 40 { 7.0 } else { 3001.0 } - 2.7
}

pub static WORDS: Pool<u32> = Pool::new(|| pool(|bits| bits));
pub static SIGNED: Pool<i32> = Pool::new(|| pool(|bits| bits.cast_signed().wrapping_sub(20)));
pub static QUARTERS: Pool<f32> = Pool::new(|| pool(quarter));
pub static REALS: Pool<f32> = Pool::new(|| pool(real));
pub static F16_QUARTERS: Pool<f16> = Pool::new(|| pool(|bits| quarter(bits).cast()));
pub static BF16_QUARTERS: Pool<bf16> = Pool::new(|| pool(|bits| quarter(bits).cast()));
pub static BF16_REALS: Pool<bf16> = Pool::new(|| pool(|bits| real(bits).cast()));
pub static PAIRS: Pool<Pair> = Pool::new(|| pool(|bits| Pair(bits, bits % 13)));
pub static TRIPLES: Pool<[u32; 3]> = Pool::new(|| pool(|bits| [bits, !bits, bits / 3]));
pub static CELLS: Pool<Cell> =
    Pool::new(|| pool(|bits| Cell { small: bits as u8, count: bits, step: Step::of(bits) }));

/// One call's arguments, which are the same on each device.
#[derive(Clone)]
pub struct Input {
    pub p: u32,
    pub shape: [usize; 2],
    pub device: Device,
    /// Whether to call the source as ordinary Rust.
    pub is_plain: bool,
    contents: Rng,
    /// Without it, every view is contiguous and aligned.
    strides: Option<Rng>,
}

impl Input {
    pub fn new(shape: [usize; 2], contents: u64, strides: Option<u64>) -> Self {
        let (mut contents, strides) = (Rng::with_seed(contents), strides.map(Rng::with_seed));
        Self {
            p: contents.u32(..100),
            shape,
            device: Device::cpu(),
            is_plain: false,
            contents,
            strides,
        }
    }

    /// A shape of about as many elements, and an index that is inside it if any is.
    pub fn generic<const R: usize>(&mut self) -> ([usize; R], [usize; R]) {
        let [h, w] = self.shape;
        let all: [&[usize]; 4] =
            [&[h * w], &[h, w], &[h.div_ceil(3), 3, w], &[2, h, 1, w.div_ceil(2)]];
        let dims: [usize; R] = all[R - 1].try_into().unwrap();
        (dims, dims.map(|extent| self.contents.usize(..extent.max(1))))
    }

    pub fn guarded<T: Value, const R: usize>(
        &mut self,
        shape: [usize; R],
        pool: &'static [T],
    ) -> Guarded<T, R> {
        let (mut order, mut flipped, mut margins, mut guard) =
            (std::array::from_fn(|axis| axis), [false; R], [0; R], 64);
        if let Some(random) = &mut self.strides {
            if random.u8(..3) == 0 {
                random.shuffle(&mut order);
            }
            flipped = shape.map(|_| random.u8(..8) == 0);
            margins = shape.map(|_| [0, 0, 0, 1, 4][random.usize(..5)]);
            guard += [0, 0, 1, 2][random.usize(..4)];
        }
        // Margins round several short axes multiply a long one.
        if (0..R).map(|axis| shape[axis] + 2 * margins[axis]).product::<usize>() > pool.len() / 2 {
            margins = [0; R];
        }
        let mut whole = [0; R];
        for axis in 0..R {
            whole[order[axis]] = shape[axis] + 2 * margins[axis];
        }
        let len = whole.iter().product::<usize>() + 2 * guard;
        let initial = &pool[self.contents.usize(..pool.len() - len)..][..len];
        let storage =
            Tensor::from_vec(initial.to_vec(), [len]).and_then(|it| it.to(&self.device)).unwrap();
        Guarded {
            storage,
            initial,
            geometry: Geometry { inside: guard..len - guard, whole, order, margins, flipped },
        }
    }

    pub fn outcome(
        &self,
        result: Result<u32, Error>,
        outputs: &mut [(&'static str, &mut dyn Output)],
    ) -> Outcome {
        let error = match self.device.sync().and(result) {
            Ok(result) => {
                let values = outputs.iter().map(|(name, output)| (*name, output.values()));
                return Outcome::Values(
                    values.chain([("the result", Values::Exact(vec![result]))]).collect(),
                );
            }
            Err(error) => error,
        };
        if !matches!(
            error.kind(),
            ErrorKind::OutOfBounds | ErrorKind::Arithmetic | ErrorKind::Assertion
        ) {
            return Outcome::Failure(error.to_string());
        }
        let spoilt = outputs
            .iter_mut()
            .find_map(|(name, output)| (!output.has_guards_intact()).then_some(name));
        spoilt.map_or(Outcome::Fault, |name| {
            Outcome::Failure(format!("it faults, and writes outside `{name}`"))
        })
    }
}

/// A view inside a larger buffer, whose axes may be permuted and reversed.
pub struct Guarded<T: Value, const R: usize> {
    storage: Tensor<T, 1>,
    initial: &'static [T],
    geometry: Geometry<R>,
}

struct Geometry<const R: usize> {
    /// The part of the buffer that has the shape `whole`.
    inside: Range<usize>,
    whole: [usize; R],
    order: [usize; R],
    margins: [usize; R],
    flipped: [bool; R],
}

/// Works on a `Slice` and on a `SliceMut`.
macro_rules! inner_view {
    ($buffer:expr, $geometry:expr) => {{
        let Geometry { inside, whole, order, margins, flipped } = $geometry;
        let view = $buffer.narrow(0, inside.clone()).and_then(|it| it.reshape(*whole));
        let mut view = view.and_then(|it| it.permute(*order)).unwrap();
        for axis in 0..R {
            let end = view.dim(axis) - margins[axis];
            view = view.narrow(axis, margins[axis]..end).unwrap();
            if flipped[axis] {
                view = view.flip(axis).unwrap();
            }
        }
        view
    }};
}

impl<T: Value, const R: usize> Guarded<T, R> {
    pub fn view(&self) -> Slice<'_, T, R> {
        inner_view!(self.storage.view(), &self.geometry)
    }

    pub fn view_mut(&mut self) -> SliceMut<'_, T, R> {
        inner_view!(self.storage.view_mut(), &self.geometry)
    }
}

pub trait Output {
    /// Of the whole buffer.
    fn values(&self) -> Values;

    fn has_guards_intact(&mut self) -> bool;
}

impl<T: Value + Default + PartialEq, const R: usize> Output for Guarded<T, R>
where
    Values: From<Vec<T>>,
{
    fn values(&self) -> Values {
        self.storage.to_vec().unwrap().into()
    }

    fn has_guards_intact(&mut self) -> bool {
        self.storage.clear_error();
        let [before, after] =
            [self.initial.to_vec(), self.storage.to_vec().unwrap()].map(|mut buffer| {
                let len = buffer.len();
                inner_view!(SliceMut::new(&mut buffer, [len]).unwrap(), &self.geometry)
                    .fill(T::default())
                    .unwrap();
                buffer
            });
        before == after
    }
}
