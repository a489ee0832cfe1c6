//! The compiler behind `#[kernel]`. Use it through `tensor-core`.

mod analyse;
mod contract;
mod errors;
mod ir;
mod methods;
mod parse;
mod signature;
mod source;
