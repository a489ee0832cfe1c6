//! The operations on whole tiles that a device has its own way to do.

use proc_macro2::TokenStream;

use super::{MemoryId, Var};

#[derive(Clone)]
pub enum TileOp {
    /// Zeroes a new tile beyond its first `live` rows and columns. The body writes those.
    Fill {
        tile: MemoryId,
        live: [Var; 2],
    },
    Multiply(Box<Product>),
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
}

impl TileOp {
    pub fn live(&self) -> &[Var] {
        match self {
            Self::Fill { live, .. } => live,
            Self::Multiply(product) => &product.live,
        }
    }
}
