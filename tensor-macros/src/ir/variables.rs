//! The table of a function's variables.

use std::ops::{Index, IndexMut};

use proc_macro2::{Span, TokenStream};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Var(pub usize);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Label(pub usize);

/// As much of a type as the analyses need. Later variants win when two meet, so that a shadowed
/// `f32` can cost a check but never remove one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
    Unknown,
    Float,
    /// An integer that wraps.
    Wrapping,
    Isize,
    Usize,
}

impl Kind {
    pub fn of_name(name: &str) -> Self {
        match name {
            "usize" => Self::Usize,
            "isize" => Self::Isize,
            "f16" | "bf16" | "f32" | "f64" => Self::Float,
            "i8" | "i16" | "i32" | "i64" | "u8" | "u16" | "u32" | "u64" => Self::Wrapping,
            _ => Self::Unknown,
        }
    }

    pub fn is_index(self) -> bool {
        matches!(self, Self::Usize | Self::Isize)
    }
}

#[derive(Clone)]
pub struct Variable {
    pub name: Option<String>,
    pub span: Span,
    pub mutable: bool,
    /// Whether it holds the value of a branch or a block, and so is used only where it was assigned.
    pub is_outcome: bool,
    /// Whether it comes from `detach`, and so has no derivative.
    pub is_detached: bool,
    /// Only while a derivative is written: whether it counts a loop that must run from its end.
    pub counts_down: bool,
    /// Unless `is_number` holds or it is an index, this only guides costs.
    pub kind: Kind,
    /// Whether it is known to be a number or a `bool`.
    pub is_number: bool,
    /// Its tokens, if it is a constant.
    pub constant: Option<TokenStream>,
    /// Its value, if it is an integer literal.
    pub literal: Option<i128>,
    /// The numbers in an array that repeats a value, as far as literal lengths show. Otherwise one.
    pub least_numbers: usize,
}

impl Variable {
    pub fn constant_index(&self) -> Option<&TokenStream> {
        self.constant.as_ref().filter(|_| self.kind == Kind::Usize && !self.mutable)
    }
}

#[derive(Clone, Default)]
pub struct Variables {
    all: Vec<Variable>,
    labels: usize,
}

impl Variables {
    pub fn add(&mut self, kind: Kind, span: Span) -> Var {
        self.all.push(Variable {
            name: None,
            span,
            mutable: false,
            is_outcome: false,
            is_detached: false,
            counts_down: false,
            kind,
            is_number: false,
            constant: None,
            literal: None,
            least_numbers: 1,
        });
        Var(self.all.len() - 1)
    }

    pub fn add_like(&mut self, var: Var) -> Var {
        self.all.push(self[var].clone());
        Var(self.all.len() - 1)
    }

    pub fn label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels - 1)
    }

    /// The variable that `add` would give next. All existing ones are below it.
    pub fn next(&self) -> Var {
        Var(self.all.len())
    }
}

impl Index<Var> for Variables {
    type Output = Variable;

    fn index(&self, var: Var) -> &Variable {
        &self.all[var.0]
    }
}

impl IndexMut<Var> for Variables {
    fn index_mut(&mut self, var: Var) -> &mut Variable {
        &mut self.all[var.0]
    }
}
