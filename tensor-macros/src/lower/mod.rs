//! Takes the checked IR to what each emitter needs. Each function here lists its passes in order.

mod accumulate;
mod cost;
mod flight;
mod fuse;
mod hoist;
mod jam;
mod lanes;
mod operands;
mod prefetch;
mod reuse;
mod scan;
mod serial;
mod stage;
mod sweep;
mod whole;

mod work;

use std::mem;

use proc_macro2::Span;

use crate::analyse;
use crate::ir::{Block, Builder, Function, Memory};
pub use cost::{has_long_array, has_long_loops};

/// Every loop runs in order, and the race detector watches those that were not proved.
pub fn reference(function: &Function) -> Function {
    lowered(function, |b, _, body| serial::serialise(b, body, serial::Purpose::Reference))
}

/// The outermost parallel loops go to threads, and one axis of each nest to lanes.
pub fn cpu(function: &Function) -> Function {
    let mut function = lowered(function, |b, memories, body| {
        let mut body = lanes::plan(b, memories, body);
        // Only now are the additions of a sum written out.
        fuse::fuse_products(b, &mut body, function);
        body
    });
    analyse::find_interiors(&mut function);
    lowered(&function, |b, memories, body| prefetch::ask_ahead(b, memories, body))
}

/// A helper's form for a caller that has already taken the lanes.
pub fn within_lanes(function: &Function) -> Function {
    lowered(function, |b, memories, body| {
        let mut body = serial::serialise_for_lanes(b, memories, body);
        fuse::fuse_products(b, &mut body, function);
        body
    })
}

/// The parallel constructs stay, since the run time maps them when it knows the device.
pub fn gpu(function: &Function) -> Function {
    lowered(function, |b, _, mut body| {
        fuse::fuse_products(b, &mut body, function);
        body
    })
}

fn lowered(
    function: &Function,
    passes: impl FnOnce(&mut Builder<'_>, &mut Vec<Memory>, Block) -> Block,
) -> Function {
    let mut function = function.clone();
    let (body, mut b) =
        (mem::take(&mut function.body), Builder::new(&mut function.variables, Span::call_site()));
    function.body = passes(&mut b, &mut function.memories, body);
    function.optimisations.append(&mut b.optimisations);
    function
}
