//! The option `grad`, and which of a function's parameters have derivatives.

use proc_macro2::Span;
use syn::parse::ParseStream;
use syn::{Error, Ident, Result, Token, Type};

use super::{Parameter, Role, Signature, bare, bounds_of};
use crate::ir::{Kind, Mode};
use crate::source::{WIDEST_TUPLE, text};

#[derive(Clone)]
pub struct Grad {
    pub span: Span,
    /// A kernel's parameters. A helper has a derivative in all of its own.
    pub names: Vec<Ident>,
    /// The helper that the user has written for each `Mode`.
    pub by_hand: [Option<syn::Path>; 2],
}

impl Grad {
    pub fn new(span: Span) -> Self {
        Self { span, names: Vec::new(), by_hand: [None, None] }
    }

    /// Adds what follows `grad`. A method has the options of its `impl` and then its own.
    pub fn read(&mut self, input: ParseStream) -> Result<()> {
        if !input.peek(syn::token::Paren) {
            return Ok(());
        }
        let list;
        syn::parenthesized!(list in input);
        while !list.is_empty() {
            let name: Ident = list.parse()?;
            if list.parse::<Option<Token![=]>>()?.is_none() {
                self.names.push(name);
            } else if let Some(mode) = Mode::BOTH.into_iter().find(|it| name == it.name()) {
                self.by_hand[mode as usize] = Some(list.call(syn::Path::parse_mod_style)?);
            } else {
                return Err(Error::new(
                    name.span(),
                    "a derivative by hand is `backward = ..` or `tangent = ..`",
                ));
            }
            if !list.is_empty() {
                list.parse::<Token![,]>()?;
            }
        }
        Ok(())
    }

    pub fn first_by_hand(&self) -> Option<&syn::Path> {
        self.by_hand.iter().flatten().next()
    }
}

impl Signature {
    pub(super) fn check_grad(&self) -> Result<()> {
        match &self.grad {
            Some(grad) if self.is_helper => self.check_helper(grad),
            Some(grad) => self.check_kernel(grad),
            None => Ok(()),
        }
    }

    fn check_helper(&self, grad: &Grad) -> Result<()> {
        if let Some(name) = grad.names.first() {
            let message = "a helper has a derivative in all its parameters; write `grad` alone, and `detach` a value that needs none";
            return Err(Error::new(name.span(), message));
        }
        if let Some(path) = grad.first_by_hand()
            && (self.parameters.is_empty()
                || !self.parameters.iter().all(|it| matches!(it.role, Role::Value(_))))
        {
            let message = "only a helper that takes values can have a derivative by hand; move that part into a helper of its own";
            return Err(Error::new_spanned(path, message));
        }
        match self.slots().nth(WIDEST_TUPLE) {
            Some(it) => Err(Error::new(
                it.name.span(),
                format!(
                    "a helper with `grad` takes at most {WIDEST_TUPLE} values; put some in a tuple or a struct"
                ),
            )),
            None => Ok(()),
        }
    }

    fn check_kernel(&self, grad: &Grad) -> Result<()> {
        if let Some(path) = grad.first_by_hand() {
            return Err(Error::new_spanned(
                path,
                "only a `#[kernel(inline)]` helper has a derivative by hand; call one from this kernel",
            ));
        }
        if grad.names.is_empty() {
            return Err(Error::new(
                grad.span,
                "name the parameters that have gradients, as in `grad(x, weight)`",
            ));
        }
        for (position, name) in grad.names.iter().enumerate() {
            let is_it =
                |it: &&Parameter| *name == *it.field.as_ref().map_or(&it.name, |it| &it.owner);
            let problem = match self.parameters.iter().find(is_it) {
                _ if grad.names[..position].contains(name) => Some("is named twice".into()),
                Some(parameter) => self.why_not(parameter),
                None => Some("is no parameter of this kernel".into()),
            };
            if let Some(problem) = problem {
                return Err(Error::new(name.span(), format!("`{name}` {problem}")));
            }
        }
        if let Some((it, _)) = self.views().find(|(it, view)| view.writable && it.field.is_some()) {
            let message = format!(
                "a derivative needs a second view for `{}`; pass it as a parameter of its own",
                it.shown()
            );
            return Err(Error::new_spanned(it.field.as_ref().map(|it| &it.ty), message));
        }
        if let Some((it, _)) = self.views().find(|(_, it)| it.writable && it.is_optional) {
            let message = format!(
                "`{}` may be absent, and its derivative not; take a `SliceMut` that may be empty",
                it.shown()
            );
            return Err(Error::new(it.name.span(), message));
        }
        if !self.returns_floats() && !self.parameters.iter().any(|it| self.is_output(it)) {
            return Err(Error::new(
                grad.span,
                "this kernel writes and returns no floats, so it has no derivative; remove `grad`",
            ));
        }
        Ok(())
    }

    /// Why a kernel can have no gradient for it.
    fn why_not(&self, parameter: &Parameter) -> Option<String> {
        let ty = match &parameter.role {
            _ if parameter.field.is_some() => {
                return Some("is a struct of views; pass each view that needs a gradient as a parameter of its own".into());
            }
            Role::View(view) if view.writable => {
                return Some("is overwritten, so `backward` cannot have its values; read a `Slice`, and write the result to a second buffer".into());
            }
            Role::View(view) if view.is_optional => {
                return Some("may be absent, and its gradient not; take a `Slice` that may be empty, and read it with `read_masked`".into());
            }
            Role::View(view) if view.is_any => {
                return Some("is seen through a layout, which its gradient would not be; take a `Slice`, and give it its layout in the body".into());
            }
            Role::View(view) => &view.element,
            Role::Value(ty) => ty,
            _ => &parameter.ty,
        };
        (matches!(parameter.role, Role::Device) || !self.may_have_floats(ty)).then(|| {
            format!("holds `{}`, and only floats have gradients; remove it from `grad`", text(ty))
        })
    }

    /// Whether a derivative starts from it.
    pub fn varies(&self, parameter: &Parameter) -> bool {
        match &parameter.role {
            Role::Value(_) | Role::Mutable(_) | Role::View(_) if self.is_helper => true,
            _ => {
                parameter.field.is_none()
                    && self.grad.iter().any(|it| it.names.contains(&parameter.name))
            }
        }
    }

    /// Whether the function may write floats to it.
    pub fn is_output(&self, parameter: &Parameter) -> bool {
        match &parameter.role {
            Role::View(view) => view.writable && self.may_have_floats(&view.element),
            Role::Mutable(ty) => self.may_have_floats(ty),
            _ => false,
        }
    }

    pub fn returns_floats(&self) -> bool {
        self.may_have_floats(&self.output)
    }

    /// A helper's values, whose derivatives travel in one tuple.
    pub fn slots(&self) -> impl Iterator<Item = &Parameter> {
        self.parameters.iter().filter(|it| matches!(it.role, Role::Value(_) | Role::Mutable(_)))
    }

    fn may_have_floats(&self, ty: &Type) -> bool {
        match bare(ty) {
            Type::Array(array) => self.may_have_floats(&array.elem),
            Type::Tuple(tuple) => tuple.elems.iter().any(|it| self.may_have_floats(it)),
            Type::Path(path) if let Some(name) = path.path.get_ident() => {
                let is_integer = bounds_of(name, &self.generics).any(|it| it.ident == "Integer");
                name != "bool" && !is_integer && self.kind_of(ty) <= Kind::Float
            }
            _ => true,
        }
    }
}
