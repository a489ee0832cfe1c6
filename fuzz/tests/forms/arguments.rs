//! Random shapes, strides and contents for a generated kernel.

use fastrand::Rng;
use tensor_core::prelude::*;

/// A view inside a larger tensor, whose axes may be reversed and swapped.
pub struct Strided<T: Element, const R: usize> {
    storage: Tensor<T, R>,
    margin: usize,
    flipped: [bool; R],
    is_transposed: bool,
}

/// Works on a `Slice` and on a `SliceMut`.
macro_rules! inner_view {
    ($self:ident.$whole:ident) => {{
        let mut view = $self.storage.$whole();
        for axis in 0..R {
            let end = view.dim(axis) - $self.margin;
            view = view.narrow(axis, $self.margin..end).unwrap();
            if $self.flipped[axis] {
                view = view.flip(axis).unwrap();
            }
        }
        if $self.is_transposed { view.transpose(0, R - 1).unwrap() } else { view }
    }};
}

impl<T: Element, const R: usize> Strided<T, R> {
    fn new(
        mut shape: [usize; R],
        random: &mut Rng,
        device: &Device,
        element: fn(u32) -> T,
    ) -> Self {
        let (margin, is_transposed) = (random.usize(..2), random.u8(..4) == 0);
        if is_transposed {
            shape.reverse();
        }
        let flipped = shape.map(|_| random.u8(..6) == 0);
        let storage = Tensor::from_fn(shape.map(|extent| extent + 2 * margin), |_| {
            element(if random.u8(..4) == 0 { random.u32(..) } else { random.u32(..40) })
        });
        Self {
            storage: storage.and_then(|it| it.to(device)).unwrap(),
            margin,
            flipped,
            is_transposed,
        }
    }

    pub fn view(&self) -> Slice<'_, T, R> {
        inner_view!(self.view)
    }

    pub fn view_mut(&mut self) -> SliceMut<'_, T, R> {
        inner_view!(self.view_mut)
    }
}

/// A kernel with few long loops has time for a shape that takes several threads or workgroups.
pub fn shape(seed: u64, long_loops: usize) -> [usize; 2] {
    let (heights, widths): (&[usize], &[usize]) = match (long_loops, seed % 2) {
        (..=1, _) => (&[1, 3, 97], &[130, 301, 513]),
        (2, 0) => (&[1, 2], &[300, 515]),
        (2, _) => (&[260, 300], &[2, 3]),
        (_, 0) => (&[0, 1, 2, 2, 3, 3, 4], &[1, 5, 16, 18, 37, 70, 131]),
        _ => (&[5, 9, 19, 37, 67], &[0, 1, 2, 3, 4, 7, 9, 17]),
    };
    let mut random = Rng::with_seed(!seed);
    [heights, widths].map(|extents| extents[random.usize(..extents.len())])
}

pub struct Arguments {
    pub p: u32,
    pub a: Strided<u32, 2>,
    pub b: Strided<i32, 1>,
    pub f: Strided<f32, 2>,
    pub grid: Strided<u32, 2>,
    pub lines: [Strided<u32, 1>; 3],
}

impl Arguments {
    /// The same on each device for the same seed.
    pub fn new(seed: u64, [h, w]: [usize; 2], device: &Device) -> Self {
        let random = &mut Rng::with_seed(seed);
        Self {
            p: random.u32(..100),
            a: Strided::new([h, w], random, device, |bits| bits),
            b: Strided::new([w], random, device, |bits| bits.cast_signed().wrapping_sub(20)),
            f: Strided::new([h, w], random, device, |bits| (bits % 64) as f32 / 4.0 - 5.0),
            grid: Strided::new([h, w], random, device, |bits| bits),
            lines: [h, w, 8].map(|len| Strided::new([len], random, device, |bits| bits)),
        }
    }

    /// All that a kernel could have written, margins included.
    pub fn outputs(&self) -> Result<Vec<u32>, Error> {
        let mut all = self.grid.storage.to_vec()?;
        for line in &self.lines {
            all.extend(line.storage.to_vec()?);
        }
        Ok(all)
    }
}
