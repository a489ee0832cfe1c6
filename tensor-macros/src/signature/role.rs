//! Tells from a parameter's type whether it is a value, a view, a tile, a closure or a device.

use quote::ToTokens;
use syn::{Error, GenericArgument, PathArguments, Result, Type};

use super::contract::{Contract, Entry};
use super::groups::is_view;
use super::{MAX_RANK, Role, ViewType, bare, bound_name, bounds_of, last_segment};
use crate::source::first_type_argument;

pub fn role_of(ty: &Type, generics: &syn::Generics, is_helper: bool) -> Result<Role> {
    let (target, reference) = match bare(ty) {
        Type::Reference(reference) => (bare(&reference.elem), Some(reference)),
        other => (other, None),
    };
    let borrowed_mutably = reference.is_some_and(|it| it.mutability.is_some());
    let helpers_only = |what: &str, fix: &str| {
        if is_helper {
            return Ok(());
        }
        Err(Error::new_spanned(
            ty,
            format!("only a `#[kernel(inline)]` helper takes {what}; {fix}"),
        ))
    };
    let bounds: Vec<_> = match target {
        Type::ImplTrait(it) => it.bounds.iter().filter_map(bound_name).collect(),
        Type::Path(it) => {
            it.path.get_ident().into_iter().flat_map(|name| bounds_of(name, generics)).collect()
        }
        _ => Vec::new(),
    };
    for bound in bounds {
        if let PathArguments::Parenthesized(call) = &bound.arguments {
            helpers_only("a closure", "pass the values that it would capture")?;
            if bound.ident != "Fn" {
                return Err(Error::new(bound.ident.span(), "a closure is pure here; write `Fn`"));
            }
            let output = match &call.output {
                syn::ReturnType::Default => syn::parse_quote!(()),
                syn::ReturnType::Type(_, output) => (**output).clone(),
            };
            return Ok(Role::Closure { inputs: call.inputs.iter().cloned().collect(), output });
        }
        if bound.ident == "View" {
            if reference.is_some() || !matches!(target, Type::ImplTrait(_)) {
                helpers_only("a view like this", "write `impl View<T, R>`")?;
            }
            return view_of(bound, false);
        }
    }
    match last_segment(target) {
        Some(name) if name.ident == "Slice" || name.ident == "SliceMut" => {
            if reference.is_some() {
                helpers_only("a reference to a view", "remove the `&`")?;
            }
            view_of(name, name.ident == "SliceMut" && (borrowed_mutably || reference.is_none()))
        }
        Some(name)
            if name.ident == "Option"
                && first_type_argument(name).is_some_and(|it| is_view(&it)) =>
        {
            let inner = first_type_argument(name).expect("the guard has it");
            match role_of(&inner, generics, is_helper)? {
                Role::View(view) if !is_helper && reference.is_none() => {
                    Ok(Role::View(Box::new(ViewType { is_optional: true, ..*view })))
                }
                _ => Err(Error::new_spanned(
                    ty,
                    "only a kernel takes an optional view, by value; call a helper inside `if let Some(view) = ..`",
                )),
            }
        }
        Some(name) if name.ident == "Tile" => {
            helpers_only("a tile", "take a view, and load the tile from it")?;
            if reference.is_none() {
                return Err(Error::new_spanned(
                    ty,
                    "a helper borrows a tile; write `&` or `&mut` before its type",
                ));
            }
            tile_of(name, borrowed_mutably)
        }
        Some(name) if name.ident == "Device" && reference.is_some() && !is_helper => {
            Ok(Role::Device)
        }
        _ => {
            refuse_non_value(target, "passed")?;
            if borrowed_mutably {
                helpers_only("`&mut`", "return the value, or write it to a `SliceMut`")?;
                return Ok(Role::Mutable(target.clone()));
            }
            if reference.is_some() {
                helpers_only("a reference", "take the value itself")?;
            }
            Ok(Role::Value(target.clone()))
        }
    }
}

fn view_of(segment: &syn::PathSegment, writable: bool) -> Result<Role> {
    let arguments: Vec<_> = match &segment.arguments {
        PathArguments::AngleBracketed(list) => {
            list.args.iter().filter(|it| !matches!(it, GenericArgument::Lifetime(_))).collect()
        }
        _ => Vec::new(),
    };
    let (element, rank, static_shape) = match arguments[..] {
        [GenericArgument::Type(element), rank] => (element, rank, None),
        [GenericArgument::Type(element), rank, GenericArgument::Type(shape)] => {
            (element, rank, Some(shape.clone()))
        }
        _ => {
            let name = &segment.ident;
            let message = format!("give the element type and the rank, as in `{name}<f32, 2>`");
            return Err(Error::new_spanned(segment, message));
        }
    };
    let is_any = segment.ident == "View";
    let view = ViewType {
        static_shape,
        writable,
        is_any,
        ..ViewType::plain(element.clone(), rank.clone())
    };
    if view.literal_rank().is_some_and(|rank| rank > MAX_RANK) {
        return Err(Error::new_spanned(rank, format!("the highest rank is {MAX_RANK}")));
    }
    Ok(Role::View(Box::new(view)))
}

fn tile_of(segment: &syn::PathSegment, writable: bool) -> Result<Role> {
    let arguments = match &segment.arguments {
        PathArguments::AngleBracketed(list) => list.args.iter().collect(),
        _ => Vec::new(),
    };
    let [GenericArgument::Type(element), rows, columns] = arguments[..] else {
        return Err(Error::new_spanned(
            segment,
            "give the element type and the shape, as in `Tile<f32, 16, 16>`",
        ));
    };
    let sizes = [rows, columns].map(ToTokens::to_token_stream);
    let entries = sizes.iter().map(|size| syn::parse2(size.clone()).map(Entry::Constant));
    Ok(Role::View(Box::new(ViewType {
        writable,
        contract: Some(Contract::Axes(entries.collect::<Result<_>>()?)),
        tile: Some(sizes),
        ..ViewType::plain(element.clone(), syn::parse_quote!(2))
    })))
}

/// Refuses the types that are plainly not values. rustc finds the rest.
pub fn refuse_non_value(ty: &Type, verb: &str) -> Result<()> {
    let name = last_segment(ty).map(|segment| segment.ident.to_string());
    let fix = match (bare(ty), name.as_deref()) {
        (Type::Slice(_), _) | (_, Some("Vec" | "Tensor")) if verb == "passed" => {
            "declare a `Slice<T, R>` or a `SliceMut<T, R>`"
        }
        (_, Some("Vec" | "Tensor" | "Slice" | "SliceMut")) => "write to a `SliceMut` parameter",
        (Type::ImplTrait(_), _) if verb == "passed" => {
            "name its type, as in `<S: Shape>` with `s: S`"
        }
        (_, Some("Result")) => "name the value's type alone, and a call wraps it in a `Result`",
        (_, Some("String" | "str" | "Box" | "char" | "i128" | "u128"))
        | (
            Type::Ptr(_)
            | Type::Reference(_)
            | Type::BareFn(_)
            | Type::TraitObject(_)
            | Type::ImplTrait(_),
            _,
        ) => "use numbers up to 64 bits, tuples, arrays and `#[derive(Value)]` structs and enums",
        _ => return Ok(()),
    };
    Err(Error::new_spanned(ty, format!("this type cannot be {verb} in a kernel; {fix}")))
}
