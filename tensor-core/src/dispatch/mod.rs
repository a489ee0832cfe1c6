//! What generated code leaves to rustc, since the macro sees no types: which operator or method is
//! meant, and whether a path names a struct or a variant.

mod compare;
mod derivative;
mod forms;
mod gradient;
mod machines;
mod method;
mod variant;

pub use compare::{
    Comparing, Compound, EqualByParts, Holds, Matching, OrderedByParts, TotalByParts,
};
pub(crate) use derivative::WithWiderSum;
pub use derivative::{
    Backward, Derivative, Differentiable, Tangent, check_differentiable, derivatives_of,
};
pub use forms::DefaultOf;
pub use method::{
    Applied, Assigning, Changes, Checked, Compiled, Method, Missing, Named, OnlyReads, Probe,
    Promise, Reads, TypeOf, Unmarked, first, forms_of, name_of, with_first,
};
pub use variant::{Castable, Enum, Variant, tag};
