//! The tensors of either kind of file, read a few rows at a time.
//!
//! They are copied through the file, since a mapping's pages would stay resident beside the copies.

use std::cell::RefCell;
use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use bytemuck::Pod;
use tensor_core::{ElementType, Gguf, SafeTensors, bf16, f16};

use crate::BlockFormat;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    F32,
    F16,
    Bf16,
    Blocks(BlockFormat),
}

/// What transformers calls a tensor, and what GGUF does.
#[derive(Clone, Copy)]
pub struct Name(pub &'static str, pub &'static str);

enum Source {
    Safe { file: SafeTensors, is_tied: bool },
    Gguf(Gguf),
}

pub struct Tensors {
    source: Source,
    unread: RefCell<BTreeSet<String>>,
}

/// A matrix, or a vector as one row.
pub struct Stored<'a> {
    source: &'a Source,
    pub name: String,
    pub format: Format,
    pub rows: usize,
    pub columns: usize,
    /// The width of a head, if the file interleaves each head's two halves.
    interleaved: Option<usize>,
}

impl Tensors {
    pub fn of_safetensors(file: SafeTensors, is_tied: bool) -> Self {
        // Old files have the rope's frequencies, which transformers also computes anew.
        let names = file.names().filter(|it| !it.ends_with("rotary_emb.inv_freq"));
        let unread = RefCell::new(names.map(String::from).collect());
        Self { source: Source::Safe { file, is_tied }, unread }
    }

    pub fn of_gguf(file: Gguf) -> Self {
        let unread = RefCell::new(file.names().map(String::from).collect());
        Self { source: Source::Gguf(file), unread }
    }

    pub fn get(&self, layer: Option<usize>, name: Name, shape: &[usize]) -> Result<Stored<'_>> {
        let name = self.spelling(layer, name);
        let (format, found) = match &self.source {
            Source::Safe { file, .. } => {
                let tensor = file.get(&name)?;
                let format = match tensor.element_type() {
                    ElementType::F32 => Format::F32,
                    ElementType::F16 => Format::F16,
                    ElementType::Bf16 => Format::Bf16,
                    other => bail!("`{name}` holds {other}; only f32, f16 and bf16 are supported"),
                };
                (format, tensor.shape().to_vec())
            }
            Source::Gguf(file) => {
                let tensor = file.blocks(&name)?;
                let format = match tensor.format {
                    "F32" => Format::F32,
                    "F16" => Format::F16,
                    "BF16" => Format::Bf16,
                    "Q8_0" => Format::Blocks(BlockFormat::Q8_0),
                    "Q4_0" => Format::Blocks(BlockFormat::Q4_0),
                    other => bail!(
                        "`{name}` has the block type {other}; only F32, F16, BF16, Q8_0 and Q4_0 are supported"
                    ),
                };
                (format, tensor.shape)
            }
        };
        ensure!(found == shape, "`{name}` has the shape {found:?}, and must have {shape:?}");
        self.unread.borrow_mut().remove(&name);
        let (columns, others) = shape.split_last().expect("no weight is a scalar");
        let (source, rows) = (&self.source, others.iter().product());
        Ok(Stored { source, name, format, rows, columns: *columns, interleaved: None })
    }

    /// Whether a tensor outside the layers is there and has not been asked for.
    pub fn has(&self, name: Name) -> bool {
        self.unread.borrow().contains(&self.spelling(None, name))
    }

    /// Whether the embeddings may stand in for a missing output matrix.
    pub fn may_be_tied(&self) -> bool {
        !matches!(self.source, Source::Safe { is_tied: false, .. })
    }

    /// A tensor that nothing has asked for, such as a bias, would have changed the result.
    pub fn refuse_unread(&self) -> Result<()> {
        match self.unread.borrow().first() {
            Some(name) => bail!("the model has a tensor `{name}`, which is not supported"),
            None => Ok(()),
        }
    }

    fn spelling(&self, layer: Option<usize>, Name(safe, gguf): Name) -> String {
        match (&self.source, layer) {
            (Source::Safe { .. }, None) => format!("{safe}.weight"),
            (Source::Safe { .. }, Some(layer)) => format!("model.layers.{layer}.{safe}.weight"),
            (Source::Gguf(_), None) => format!("{gguf}.weight"),
            (Source::Gguf(_), Some(layer)) => format!("blk.{layer}.{gguf}.weight"),
        }
    }
}

impl Stored<'_> {
    /// Says that the rows make heads that the rope turns. GGUF keeps each pair of those together.
    pub fn in_rotated_heads(self, depth: usize) -> Self {
        Self { interleaved: matches!(self.source, Source::Gguf(_)).then_some(depth), ..self }
    }

    /// Fills `out` with whole rows from `first` on. `T` is the type that the file has.
    pub fn read<T: Pod>(&self, first: usize, out: &mut [T]) -> Result<()> {
        self.read_bytes(first, bytemuck::cast_slice_mut(out))
    }

    /// The same for any format but blocks, as `f32`.
    pub fn read_widened(&self, first: usize, out: &mut [f32]) -> Result<()> {
        match self.format {
            Format::F32 => self.read(first, out),
            Format::F16 => self.read_through(first, out, f16::to_f32),
            Format::Bf16 => self.read_through(first, out, bf16::to_f32),
            Format::Blocks(format) => bail!("`{}` is {format}, and must hold floats", self.name),
        }
    }

    pub fn to_vec(&self) -> Result<Vec<f32>> {
        let mut numbers = vec![0.0; self.rows * self.columns];
        self.read_widened(0, &mut numbers)?;
        Ok(numbers)
    }

    fn read_through<T: Pod>(
        &self,
        first: usize,
        out: &mut [f32],
        widen: impl Fn(T) -> f32,
    ) -> Result<()> {
        let mut narrow = vec![T::zeroed(); out.len()];
        self.read(first, &mut narrow)?;
        out.iter_mut().zip(narrow).for_each(|(wide, it)| *wide = widen(it));
        Ok(())
    }

    fn read_bytes(&self, first: usize, out: &mut [u8]) -> Result<()> {
        let size = self.format.bytes(self.columns);
        let read = |row: usize, out: &mut [u8]| match self.source {
            Source::Safe { file, .. } => file.read_bytes(&self.name, row * size, out),
            Source::Gguf(file) => file.read_bytes(&self.name, row * size, out),
        };
        let Some(depth) = self.interleaved else { return Ok(read(first, out)?) };
        for (row, out) in (first..).zip(out.chunks_exact_mut(size)) {
            let (feature, half) = (row % depth, depth / 2);
            read(row - feature + feature % half * 2 + feature / half, out)?;
        }
        Ok(())
    }
}

impl Format {
    /// The size of so many numbers.
    pub fn bytes(self, numbers: usize) -> usize {
        match self {
            Self::F32 => numbers * size_of::<f32>(),
            Self::F16 | Self::Bf16 => numbers * size_of::<f16>(),
            Self::Blocks(format) => numbers / BlockFormat::LEN * format.size(),
        }
    }
}
