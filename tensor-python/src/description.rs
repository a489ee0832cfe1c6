//! What the macro has learned of each kernel.
#![allow(missing_docs, reason = "only generated code uses it")]

use tensor_core::{Element, ElementType, Error};

use crate::arguments::Arguments;
use crate::formula::Formula;
use crate::values::{Form, Number, Plain};

pub struct Kernel {
    pub doc: &'static [&'static str],
    /// Its parameters, as a Python `def` lists them.
    pub signature: &'static str,
    pub forward: Function,
    /// It takes the kernel's inputs and a cotangent for each output, by their names, and allocates
    /// the gradients. The cotangents of a result come last.
    pub backward: Option<Function>,
}

pub struct Function {
    pub name: &'static str,
    pub parameters: Vec<Parameter>,
    /// One for each choice of the generics. There is at least one.
    pub instances: Vec<Instance>,
}

pub struct Parameter {
    pub name: &'static str,
    pub role: Role,
    /// Whether `None` means that it is absent.
    pub is_optional: bool,
    /// Whether `grad` names it.
    pub varies: bool,
    /// Whether the kernel writes every element, and reads none before.
    pub is_replaced: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Value,
    /// Those of the result, as a sequence.
    Cotangents,
    Input,
    Output,
    /// An output that may be left out.
    Allocated,
}

impl Parameter {
    pub(crate) fn is_view(&self) -> bool {
        self.role == Role::Input || self.is_output()
    }

    pub(crate) fn may_be_none(&self) -> bool {
        self.is_optional || self.role == Role::Allocated
    }

    pub(crate) fn is_output(&self) -> bool {
        matches!(self.role, Role::Output | Role::Allocated)
    }
}

pub type Run = fn(&mut Arguments<'_>) -> Result<Vec<Number>, Error>;

pub struct Instance {
    /// One for each parameter.
    pub types: Vec<Type>,
    pub result: Type,
    pub run: Run,
}

pub struct Type {
    /// A view's element, or each number of a value.
    pub(crate) elements: Vec<ElementType>,
    pub(crate) form: Form,
    pub(crate) rank: usize,
    /// Only of an output that may be left out.
    pub(crate) shape: Vec<Formula>,
    /// The axes whose extents are generic constants, and those extents.
    pub(crate) fixed: Vec<(usize, usize)>,
}

impl Type {
    #[must_use]
    pub fn value<V: Plain>() -> Self {
        Self { elements: V::elements(), form: V::FORM, rank: 0, shape: vec![], fixed: vec![] }
    }

    #[must_use]
    pub fn view<T: Element>(rank: usize, shape: Vec<Formula>, fixed: Vec<(usize, usize)>) -> Self {
        Self { elements: vec![T::TYPE], form: Form::Single, rank, shape, fixed }
    }
}
