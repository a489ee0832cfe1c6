//! Tests of the whole compiler, short of rustc.

mod corpus;
mod coverage;
mod derivatives;
mod dots;
mod lanes;
mod mutants;
mod schedules;
mod verifier;

use crate::ir::Function;
use crate::signature::Signature;

fn checked(source: &str) -> Function {
    let item = syn::parse_str(source).unwrap();
    let signature = Signature::parse(quote::quote!(), &item).unwrap();
    crate::pipeline::checked(&item, &signature).unwrap()
}
