//! A matrix of weights, in floats or in blocks.

use std::fmt;

use anyhow::{Result, bail, ensure};
use bytemuck::Pod;
use tensor_core::prelude::*;
use tensor_kernels::{Block, Q4Block, Q8Block, Quantised};

use crate::files::{Format, Stored};
use crate::kernels;

/// Up to so many tokens, a product is bound by reading the weights, and tiles would not pay.
const FEW_TOKENS: usize = 4;
/// How many numbers are held as `f32` on their way to being quantised.
const STAGED: usize = 1 << 15;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum BlockFormat {
    #[value(name = "q8_0")]
    Q8_0,
    #[value(name = "q4_0")]
    Q4_0,
}

impl BlockFormat {
    /// The numbers in a block.
    pub(crate) const LEN: usize = 32;

    pub(crate) fn size(self) -> usize {
        match self {
            Self::Q8_0 => size_of::<Q8Block>(),
            Self::Q4_0 => size_of::<Q4Block>(),
        }
    }
}

impl fmt::Display for BlockFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Q8_0 { "Q8_0" } else { "Q4_0" })
    }
}

/// Rows in one format.
trait Rows {
    fn len(&self) -> usize;
    fn look_up(&self, ids: Slice<u32, 1>, out: SliceMut<f32, 2>) -> Result<(), Error>;
    fn multiply(&self, x: Slice<f32, 2>, adds: bool, out: SliceMut<f32, 2>) -> Result<(), Error>;
}

impl<T: Float> Rows for Tensor<T, 2> {
    fn len(&self) -> usize {
        self.dim(0)
    }

    fn look_up(&self, ids: Slice<u32, 1>, out: SliceMut<f32, 2>) -> Result<(), Error> {
        kernels::widen_rows(self, ids, out)
    }

    fn multiply(&self, x: Slice<f32, 2>, adds: bool, out: SliceMut<f32, 2>) -> Result<(), Error> {
        if x.dim(0) <= FEW_TOKENS {
            kernels::multiply_by_rows(self, x, adds, out)
        } else {
            kernels::multiply_in_tiles(self, x, adds, out)
        }
    }
}

impl<B: Block> Rows for Quantised<B> {
    fn len(&self) -> usize {
        self.shape()[0]
    }

    fn look_up(&self, ids: Slice<u32, 1>, out: SliceMut<f32, 2>) -> Result<(), Error> {
        self.rows(ids, out)
    }

    fn multiply(&self, x: Slice<f32, 2>, adds: bool, out: SliceMut<f32, 2>) -> Result<(), Error> {
        Quantised::multiply(self, x, f64::from(adds), out)
    }
}

/// Several of a file's matrices, one below another. Neighbours in one format take one launch.
pub struct Matrix {
    parts: Vec<Box<dyn Rows + Send + Sync>>,
    pub bytes: usize,
}

impl Matrix {
    pub fn load(stored: &[Stored], quantise: Option<BlockFormat>, device: &Device) -> Result<Self> {
        let mut matrix = Self { parts: Vec::new(), bytes: 0 };
        for run in stored.chunk_by(|a, b| a.format == b.format) {
            let format = final_format(&run[0], quantise)?;
            matrix.bytes += run.iter().map(|it| format.bytes(it.rows * it.columns)).sum::<usize>();
            matrix.parts.push(match format {
                Format::F32 => Box::new(floats::<f32>(run, device)?),
                Format::F16 => Box::new(floats::<f16>(run, device)?),
                Format::Bf16 => Box::new(floats::<bf16>(run, device)?),
                Format::Blocks(BlockFormat::Q8_0) => Box::new(blocks::<Q8Block>(run, device)?),
                Format::Blocks(BlockFormat::Q4_0) => Box::new(blocks::<Q4Block>(run, device)?),
            });
        }
        Ok(matrix)
    }

    /// Copies rows of a matrix that was loaded from one tensor.
    pub fn look_up(&self, ids: Slice<u32, 1>, out: SliceMut<f32, 2>) -> Result<(), Error> {
        self.parts[0].look_up(ids, out)
    }

    /// `out = x self^T`
    pub fn multiply(&self, x: Slice<f32, 2>, out: SliceMut<f32, 2>) -> Result<(), Error> {
        self.product(x, false, out)
    }

    /// `out += x self^T`
    pub fn multiply_add(&self, x: Slice<f32, 2>, out: SliceMut<f32, 2>) -> Result<(), Error> {
        self.product(x, true, out)
    }

    fn product(
        &self,
        x: Slice<f32, 2>,
        adds: bool,
        mut out: SliceMut<f32, 2>,
    ) -> Result<(), Error> {
        for part in &self.parts {
            let (own, rest) = out.split_at(1, part.len())?;
            part.multiply(x, adds, own)?;
            out = rest;
        }
        Ok(())
    }
}

fn final_format(stored: &Stored, quantise: Option<BlockFormat>) -> Result<Format> {
    let Stored { name, format, columns, .. } = stored;
    let Some(wanted) = quantise else { return Ok(*format) };
    if let Format::Blocks(found) = *format
        && found != wanted
    {
        bail!("`{name}` is already {found}; quantising it again as {wanted} would add both errors");
    }
    ensure!(
        columns.is_multiple_of(BlockFormat::LEN),
        "`{name}` cannot be {wanted}: its rows of {columns} numbers are not whole blocks of {}",
        BlockFormat::LEN
    );
    Ok(Format::Blocks(wanted))
}

fn floats<T: Float + Pod>(run: &[Stored], device: &Device) -> Result<Tensor<T, 2>> {
    stacked(run, run[0].columns, device, |stored, out| stored.read(0, out))
}

fn blocks<B: Block + Pod>(run: &[Stored], device: &Device) -> Result<Quantised<B>> {
    let (columns, len) = (run[0].columns, run[0].columns / BlockFormat::LEN);
    let blocks = stacked(run, len, device, |stored, out: &mut [B]| {
        if let Format::Blocks(_) = stored.format {
            return stored.read(0, out);
        }
        let step = STAGED.div_ceil(columns);
        let mut staged = vec![0.0; step * columns];
        for (number, out) in out.chunks_mut(step * len).enumerate() {
            let rows = out.len() / len;
            let numbers = &mut staged[..rows * columns];
            stored.read_widened(number * step, numbers)?;
            tensor_kernels::quantise(
                Slice::new(numbers, [rows, columns])?,
                SliceMut::new(out, [rows, len])?,
            )?;
        }
        Ok(())
    })?;
    Ok(Quantised::new(&blocks)?)
}

/// A tensor with all the rows of `run`, each of `len` elements.
fn stacked<T: Value>(
    run: &[Stored],
    len: usize,
    device: &Device,
    fill: impl Fn(&Stored, &mut [T]) -> Result<()>,
) -> Result<Tensor<T, 2>> {
    let mut tensor = Tensor::zeros([run.iter().map(|it| it.rows).sum(), len], &Device::cpu())?;
    let mut rest = tensor.as_mut_slice().expect("it is dense and on the host");
    for stored in run {
        let (own, after) = rest.split_at_mut(stored.rows * len);
        fill(stored, own)?;
        rest = after;
    }
    Ok(if device.is_gpu() { tensor.to(device)? } else { tensor })
}
