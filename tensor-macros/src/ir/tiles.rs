//! The operations on whole tiles that a device has its own way to do.

use proc_macro2::TokenStream;

use super::{Axis, MemoryId, Var};

#[derive(Clone)]
pub enum TileOp {
    /// Zeroes a new tile beyond its first `live` rows and columns. The body writes those.
    Fill {
        tile: MemoryId,
        live: [Var; 2],
        /// Set in the CPU form if only a product reads it, which needs little of that padding.
        is_operand: bool,
    },
    Multiply(Box<Product>),
    /// Only in the CPU form, where it has no body. Fills the first `live` rows and columns from
    /// `origin`: rows go along the source's last axis, and columns along the axis `across`.
    Transpose {
        tile: MemoryId,
        source: MemoryId,
        origin: Vec<Var>,
        across: usize,
        live: [Var; 2],
    },
}

#[derive(Clone)]
pub struct Product {
    pub total: MemoryId,
    /// Each with whether it is transposed. Neither is the total.
    pub operands: [(MemoryId, bool); 2],
    /// The constants `M`, `N` and `K`.
    pub sizes: [TokenStream; 3],
    /// How much of each is not zero padding.
    pub live: [Var; 3],
    pub tf32: bool,
    /// Only in the CPU form. The body then loads one strip of the left operand.
    pub strips: Option<Strips>,
}

#[derive(Clone, Copy)]
pub struct Strips {
    /// The rows of one strip, with the counter that the body uses for them.
    pub rows: Axis,
    pub column: Var,
}

impl TileOp {
    pub fn operands(&self) -> Vec<Var> {
        match self {
            Self::Fill { live, .. } => live.into(),
            Self::Multiply(product) => product.live.into(),
            Self::Transpose { origin, live, .. } => [&origin[..], live].concat(),
        }
    }
}
