//! What a call or an operator refers to.

use proc_macro2::TokenStream;

use super::{Op, Var};

/// Who defines an operation. Only rustc can tell for any but the first, and those are pure, but may fault.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Dispatch {
    Number,
    /// An operator, or `as`.
    Operator,
    /// `+=` or one of its kin. It gives the new value.
    Assignment,
    /// A method with the name of a number's.
    Method,
    /// The test of a constant in a pattern.
    Pattern,
    /// `into`, until both types are known.
    Into,
    /// A fused operation, if the operands turn out to be floats. Otherwise it is its last operand.
    Fused,
    /// A step of a derivative, on each part of any value.
    Parts,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Tangent,
    Backward,
}

impl Mode {
    pub const BOTH: [Self; 2] = [Self::Tangent, Self::Backward];

    /// That of its function.
    pub fn name(self) -> &'static str {
        ["tangent", "backward"][self as usize]
    }

    /// That of its type in the run time.
    pub fn type_name(self) -> syn::Ident {
        quote::format_ident!("{}", ["Tangent", "Backward"][self as usize])
    }
}

#[derive(Clone)]
pub enum Callee {
    /// A position among the function's helpers.
    Helper(usize),
    Method(Box<Method>),
}

impl Callee {
    pub fn helper(&self) -> Option<usize> {
        if let Self::Helper(position) = self { Some(*position) } else { None }
    }
}

#[derive(Clone)]
pub struct Method {
    pub name: syn::Ident,
    pub owner: Owner,
    /// Whether the last argument is not passed, and gets the first if the method changes that.
    pub lends_receiver: bool,
    /// Whether the call gives a pair: its value, and whether the method is one that changes its receiver.
    pub tells_change: bool,
    /// Whether rustc must confirm that it leaves its first argument alone.
    pub only_reads: bool,
    /// Set if it is the method's derivative that is called.
    pub derivative: Option<Mode>,
}

impl Method {
    pub fn new(name: syn::Ident, owner: Owner) -> Self {
        Self {
            name,
            owner,
            lends_receiver: false,
            tells_change: false,
            only_reads: false,
            derivative: None,
        }
    }
}

/// The type whose method it is. The tokens give a `PhantomData` of it.
#[derive(Clone)]
pub enum Owner {
    Receiver,
    Type(TokenStream),
    /// Here they name a function `default`, which runs on the host.
    Default(TokenStream),
    /// It is an operator, whose derivative is called.
    Operator(Op, Dispatch),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Variant {
    Is,
    /// Its fields, as a tuple or a struct. They are zero if it is another variant.
    Payload,
    FromPayload,
}

/// What the parser took for granted when it read a call or an operator as a built-in.
#[derive(Clone, Copy)]
pub enum Guess {
    Number(Var),
    /// Nothing shows that it has parts.
    NoStruct(Var),
    /// It is the length of an array.
    Length(Var),
    Option(Var),
}

/// A name that the macro has taken for a built-in. rustc must confirm that it means no other item.
#[derive(Clone, PartialEq, Eq)]
pub enum Named {
    /// `par` or `par_unchecked`.
    Loop(syn::Path),
    /// A function such as `cmp::min`, and its full path with generic arguments.
    Standard(syn::Path, syn::Path),
    /// The type in `Tile::<T, M, N>::zeros()`, without its arguments.
    Tile(syn::Path),
    Macro(syn::Ident),
}
