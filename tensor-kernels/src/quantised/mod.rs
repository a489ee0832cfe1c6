//! Matrices of small integers in blocks that share a scale, as language models store their weights.

mod formats;
mod product;

use std::marker::PhantomData;

use tensor_core::prelude::*;
use tensor_core::{Input, Output};

use crate::arguments::Call;
pub use formats::{Block, Q4Block, Q8Block};

/// Rounds each run of 32 numbers along the rows of `x` to a block, as llama.cpp does.
///
/// # Errors
/// Unless `x` has 32 columns for each of `blocks`, and as many rows.
pub fn quantise<T: Float, B: Block>(
    x: impl Input<T, 2>,
    mut blocks: impl Output<B, 2>,
) -> Result<(), Error> {
    kernels::quantise(x.as_view(), blocks.as_view_mut())
}

/// A matrix of blocks, in the order that makes its products quick. It takes as much memory as they do.
///
/// ```
/// use tensor_core::prelude::*;
/// use tensor_kernels::{Q4Block, Quantised, quantise};
///
/// let device = Device::best();
/// let weights = Tensor::from_vec(vec![0.5f32; 3 * 64], [3, 64])?.to(&device)?;
/// let mut blocks = Tensor::<Q4Block, 2>::zeros([3, 2], &device)?;
/// quantise(&weights, &mut blocks)?;
///
/// let x = Tensor::from_vec(vec![127.0; 64], [1, 64])?.to(&device)?;
/// let mut out = Tensor::zeros([1, 3], &device)?;
/// Quantised::new(&blocks)?.multiply(&x, 0.0, &mut out)?;
/// assert_eq!(out.to_vec()?, [4064.0; 3]);
/// # Ok::<(), Error>(())
/// ```
pub struct Quantised<B> {
    rows: usize,
    /// `[groups of rows, blocks, words of a block, 32 rows]`. Neighbouring lanes or units take
    /// neighbouring rows, so they read runs of memory and never add across each other.
    words: Tensor<u32, 4>,
    /// `[groups of rows, blocks, 32 rows]`.
    scales: Tensor<f16, 3>,
    format: PhantomData<B>,
}

impl<B: Block> Quantised<B> {
    /// A copy of `blocks`, on their device. Each row of them is a row of the matrix.
    ///
    /// # Errors
    /// If there is no memory for it.
    pub fn new(blocks: impl Input<B, 2>) -> Result<Self, Error> {
        let blocks = blocks.as_view();
        let ([rows, across], device) = (blocks.shape(), blocks.device());
        let groups = rows.div_ceil(32);
        let mut words = Tensor::zeros([groups, across, B::BITS, 32], &device)?;
        let mut scales = Tensor::zeros([groups, across, 32], &device)?;
        kernels::arrange(blocks, &mut words, &mut scales)?;
        Ok(Self { rows, words, scales, format: PhantomData })
    }

    /// Its rows, and the numbers in each.
    #[must_use]
    pub fn shape(&self) -> [usize; 2] {
        [self.rows, 32 * self.words.shape()[1]]
    }

    /// Writes the numbers of row `ids[i]` to row `i` of `out`.
    ///
    /// # Errors
    /// If the shapes disagree, or there is no such row.
    pub fn rows(&self, ids: impl Input<u32, 1>, mut out: impl Output<f32, 2>) -> Result<(), Error> {
        let (ids, out) = (ids.as_view(), out.as_view_mut());
        Call("Quantised::rows").shape("out", out.shape(), [ids.len(), self.shape()[1]])?;
        kernels::rows(self.words.view(), self.scales.view(), self.rows, ids, out)
    }

    /// `out = x w^T + beta * out`, where `w` is this matrix. If `beta` is zero, `out` is not read.
    ///
    /// It first rounds each run of 32 numbers of `x` to the nearest of 255 even steps, and then
    /// multiplies integers exactly.
    ///
    /// # Errors
    /// If the shapes disagree.
    pub fn multiply(
        &self,
        x: impl Input<f32, 2>,
        beta: f64,
        mut out: impl Output<f32, 2>,
    ) -> Result<(), Error> {
        let (call, x, out) = (Call("Quantised::multiply"), x.as_view(), out.as_view_mut());
        let [rows, columns] = self.shape();
        call.shape("x", x.shape(), [x.dim(0), columns])?;
        call.shape("out", out.shape(), [x.dim(0), rows])?;
        product::multiply::<B>(self.words.view(), self.scales.view(), x, beta as f32, out)
    }
}

/// They have the names of their operations, which faults show.
mod kernels {
    use super::*;

    #[kernel]
    pub fn quantise<T: Float, B: Block>(
        #[shape(rows, 32 * across)] x: Slice<T, 2>,
        #[shape(rows, across)] mut blocks: SliceMut<B, 2>,
    ) {
        for [i, b] in par([rows, across]) {
            blocks[[i, b]] = B::round(std::array::from_fn(|k| x[[i, 32 * b + k]].cast::<f32>()));
        }
    }

    #[kernel]
    pub fn arrange<B: Block>(
        #[shape(rows, across)] blocks: Slice<B, 2>,
        #[shape(groups, across, bits, 32)] mut words: SliceMut<u32, 4>,
        #[shape(groups, across, 32)] mut scales: SliceMut<f16, 3>,
    ) {
        for [g, b] in par([groups, across]) {
            for r in 0..(rows - 32 * g).min(32) {
                let block = blocks[[32 * g + r, b]];
                scales[[g, b, r]] = block.scale();
                for w in 0..bits {
                    let bytes = std::array::from_fn(|k| block.unsigned_byte(4 * w + k));
                    words[[g, b, w, r]] = u32::from_le_bytes(bytes);
                }
            }
        }
    }

    #[kernel]
    pub fn rows(
        #[shape(groups, across, bits, 32)] words: Slice<u32, 4>,
        #[shape(groups, across, 32)] scales: Slice<f16, 3>,
        rows: usize,
        #[shape(n)] ids: Slice<u32, 1>,
        #[shape(n, 32 * across)] mut out: SliceMut<f32, 2>,
    ) {
        for [i, b] in par([n, across]) {
            let row = ids[[i]] as usize;
            assert!(row < rows, "an id is not below the number of rows");
            let (g, r) = (row / 32, row % 32);
            for k in 0..32 {
                let unsigned = words[[g, b, k / 4 % bits, r]] >> (k % 4 * 8 + k / 4 / bits * 4);
                let integer = (unsigned % (1 << bits)) as i32 - (1 << (bits - 1));
                out[[i, 32 * b + k]] = integer as f32 * scales[[g, b, r]].to_f32();
            }
        }
    }
}
