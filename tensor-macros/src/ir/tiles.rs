//! The operations on whole tiles that a device has its own way to do.

use proc_macro2::TokenStream;

use super::{Axis, MemoryId, Var, Window};

#[derive(Clone)]
pub enum TileOp {
    /// Zeroes a new tile beyond its first `live` rows and columns. The body writes those.
    Fill {
        tile: MemoryId,
        live: [Var; 2],
        /// Set in the CPU form if only a product reads it, which needs little of that padding.
        is_operand: bool,
        /// Set in the CPU form if the body only copies this.
        window: Option<Window>,
    },
    Multiply(Box<Product>),
    /// Only in the CPU form, where it has no body. Fills the first `live` rows and columns.
    Transpose {
        tile: MemoryId,
        window: Window,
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
    /// How much of each is not padding.
    pub live: [Var; 3],
    pub tf32: bool,
    /// Only in the CPU form. The body then loads one strip of the left operand.
    pub strips: Option<Strips>,
    /// Only in the CPU form: where the left operand comes from, with its rows and columns. Without
    /// `strips`, the body is the load that this replaces.
    pub window: Option<(Window, [Var; 2])>,
}

#[derive(Clone, Copy)]
pub struct Strips {
    /// The rows of one strip, with the counter that the body uses for them.
    pub rows: Axis,
    pub column: Var,
}
