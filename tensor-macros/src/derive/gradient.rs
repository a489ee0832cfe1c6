//! The type that holds the derivative of a struct or an enum.
//!
//! That is its twin, which is generic in every field, filled with the fields' own gradients. A type with
//! no narrow float needs none, and is its own gradient wherever that can be told.

use proc_macro2::TokenStream;
use syn::{DeriveInput, Type};

use crate::emit::names::code;
use crate::source::runtime;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Twin {
    /// Its fields are written as types that are their own gradients.
    Needless,
    /// Its generics are the types of its fields, and have no bounds.
    Itself,
    Separate,
}

const OWN_GRADIENTS: [&str; 13] =
    ["f32", "f64", "i8", "i16", "i32", "i64", "isize", "u8", "u16", "u32", "u64", "usize", "bool"];

fn is_own_gradient(ty: &Type) -> bool {
    match ty {
        Type::Path(it) => OWN_GRADIENTS.iter().any(|name| it.path.is_ident(name)),
        Type::Array(it) => is_own_gradient(&it.elem),
        Type::Tuple(it) => it.elems.iter().all(is_own_gradient),
        Type::Group(it) => is_own_gradient(&it.elem),
        _ => false,
    }
}

impl Twin {
    pub fn of<'a>(mut fields: impl Iterator<Item = &'a syn::Field>) -> Self {
        if fields.all(|it| is_own_gradient(&it.ty)) { Self::Needless } else { Self::Separate }
    }

    /// The gradient of `input`, whose fields have these `types`, and the constant that says whether that
    /// may be another type. `twin` names a separate one.
    pub fn gradient(
        self,
        input: &DeriveInput,
        twin: &TokenStream,
        types: &[&Type],
    ) -> [TokenStream; 2] {
        let (runtime, name) = (runtime(), &input.ident);
        let widens = code!(false #(| <#types as #runtime::Value>::__WIDENS)*);
        let filled = code!(#twin<#(<#types as #runtime::Value>::__Gradient),*>);
        match self {
            Self::Needless => [code!(Self), code!(false)],
            Self::Itself => {
                let parameters = input.generics.type_params().map(|it| &it.ident);
                [code!(#name<#(<#parameters as #runtime::Value>::__Gradient),*>), widens]
            }
            Self::Separate if input.generics.params.is_empty() => {
                let holds = code!(__rt::If<{ use __rt::OrNot as _; __rt::Widens::<#name>::HOLDS }>);
                [code!(<#holds as __rt::Either<#filled, Self>>::Type), widens]
            }
            Self::Separate => [filled, code!(true)],
        }
    }
}
