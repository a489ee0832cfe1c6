//! rustc hides unknown names in a module where a macro has failed, so these are kept apart.

use tensor_core::prelude::*;

#[kernel]
fn misspelt_constant(x: f32) -> f32 {
    x * SCALE //~
}

#[kernel]
fn misspelt_type(x: f32) -> f32 {
    let doubled: Real = x + x; //~
    doubled
}

// One error comes from the call, and one from the import that finds a helper's other forms.
#[kernel]
fn misspelt_helper(x: f32) -> f32 {
    sqare(x) //~ //~
}

fn main() {}
