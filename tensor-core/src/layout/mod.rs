//! Views whose indices reach their parent's elements by any rule.

mod built_in;
#[allow(missing_docs, reason = "only generated code uses it")]
pub(crate) mod forms;
pub(crate) mod input;
mod view;

pub use built_in::{Composed, Padded, Permuted, Same, Strided, Swizzled, Tiled};
pub use view::{Through, ThroughMut};

use crate::{Value, kernel};

/// A rule that takes the indices of a view of rank `R` to those of a parent of rank `PARENT`.
///
/// The methods are written in the kernel language, so the `impl` takes `#[kernel(inline)]`. What
/// `locate` gives is checked against the parent's shape.
///
/// ```
/// use tensor_core::Layout;
/// use tensor_core::prelude::*;
///
/// #[derive(Clone, Copy, Value)]
/// struct Diagonal {
///     above: usize,
/// }
///
/// #[kernel(inline)]
/// impl Layout<1, 2> for Diagonal {
///     fn shape(self, [rows, cols]: [usize; 2]) -> [usize; 1] {
///         [rows.min(cols.saturating_sub(self.above))]
///     }
///
///     fn locate(self, [i]: [usize; 1], _: [usize; 2]) -> [usize; 2] {
///         [i, i + self.above]
///     }
/// }
///
/// #[kernel]
/// fn total(#[shape(n)] x: impl View<i32, 1>) -> i32 {
///     par(n).map(|i| x[[i]]).sum()
/// }
///
/// let table = Tensor::from_vec((1..=9).collect(), [3, 3])?.to(&Device::best())?;
/// assert_eq!(total(table.view().through(Diagonal { above: 1 }))?, 2 + 6);
/// # Ok::<(), Error>(())
/// ```
#[kernel(inline)]
#[diagnostic::on_unimplemented(message = "`{Self}` is not a layout over a view of rank {PARENT}")]
pub trait Layout<const R: usize, const PARENT: usize>: Value {
    /// The view's shape, given its parent's.
    fn shape(self, parent: [usize; PARENT]) -> [usize; R];

    /// The parent's index for `index`, which is inside the view and is stored.
    fn locate(self, index: [usize; R], parent: [usize; PARENT]) -> [usize; PARENT];

    /// Whether `index` has an element in the parent. If not, it reads as zero and ignores writes.
    #[allow(unused_variables, reason = "the names are documentation")]
    fn is_stored(self, index: [usize; R], parent: [usize; PARENT]) -> bool {
        true
    }
}

/// A layout that may be written through.
///
/// # Safety
///
/// For any parent's shape, `locate` never gives one index inside it for two stored indices. The race
/// proof rests on that.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be written through",
    note = "if no two of its indices reach one element, say so with `unsafe impl Injective`"
)]
pub unsafe trait Injective<const R: usize, const PARENT: usize>: Layout<R, PARENT> {}
