//! A kernel as Python sees it: its names there, and what a caller must pass.

use proc_macro2::TokenStream;
use syn::ext::IdentExt;
use syn::{Error, Ident, Result, Type};

use crate::described::{Described, Parameter};
use crate::instances::{self, Choices};
use crate::shapes::Names;

/// Python's, which a name gets a `_` after.
const KEYWORDS: [&str; 35] = [
    "False", "None", "True", "and", "as", "assert", "async", "await", "break", "class", "continue",
    "def", "del", "elif", "else", "except", "finally", "for", "from", "global", "if", "import",
    "in", "is", "lambda", "nonlocal", "not", "or", "pass", "raise", "return", "try", "while",
    "with", "yield",
];

/// `torch.ops` has the first two as attributes of its own, and the stub needs the others as types.
const TAKEN: [&str; 6] = ["name", "_dir", "bool", "int", "float", "tuple"];

pub struct Kernel {
    pub described: Described,
    pub name: String,
    /// For each parameter but the device.
    pub arguments: Vec<Argument>,
    pub choices: Choices,
}

pub struct Argument {
    /// Among the described parameters.
    pub position: usize,
    pub name: String,
    pub is_optional: bool,
    /// If it is an output that may be left out: the code for its extents.
    pub shape: Option<TokenStream>,
}

impl Kernel {
    pub fn new(described: Described) -> Result<Self> {
        let passed = described.parameters.iter().enumerate().filter(|(_, it)| !it.has("device"));
        let (positions, parameters): (Vec<_>, Vec<_>) = passed.unzip();
        let shapes = Names::shapes_of_outputs(&parameters);
        let mut arguments: Vec<Argument> = Vec::new();
        for ((position, parameter), shape) in positions.into_iter().zip(parameters).zip(shapes) {
            let name = python_name(&parameter.name)?;
            if arguments.iter().any(|it| it.name == name) {
                let message = format!("two parameters would be `{name}` in Python; rename one");
                return Err(Error::new(parameter.name.span(), message));
            }
            let is_sequence = matches!(bare(&parameter.ty), Type::Array(_) | Type::Tuple(_));
            if parameter.has("grad") && (is_sequence || option_of(&parameter.ty).is_some()) {
                let message =
                    "in Python only a single number or an array has a gradient; take a `Slice`";
                return Err(Error::new_spanned(&parameter.ty, message));
            }
            let is_optional = option_of(&parameter.ty).is_some();
            arguments.push(Argument { position, name, is_optional, shape });
        }
        let (name, choices) = (python_name(&described.name)?, instances::choices(&described)?);
        if TAKEN.contains(&&*name) {
            let message = format!("`{name}` is taken in Python; rename this kernel");
            return Err(Error::new(described.name.span(), message));
        }
        Ok(Self { described, name, arguments, choices })
    }

    pub fn each(&self) -> impl Iterator<Item = (&Argument, &Parameter)> {
        self.arguments.iter().map(|it| (it, &self.described.parameters[it.position]))
    }

    /// The list in a `def`, with each parameter as `spell` has it.
    pub fn signature(&self, spell: impl Fn(&Argument, &Parameter) -> String) -> String {
        let (keywords, positional): (Vec<_>, Vec<_>) =
            self.each().partition(|(it, _)| it.shape.is_some());
        let required =
            positional.iter().rposition(|(it, _)| !it.is_optional).map_or(0, |it| it + 1);
        let star = (!keywords.is_empty()).then_some(positional.len());
        let mut spelled = Vec::new();
        for (at, (argument, parameter)) in positional.into_iter().chain(keywords).enumerate() {
            spelled.extend((star == Some(at)).then(|| "*".into()));
            spelled.push(spell(argument, parameter) + if at >= required { " = None" } else { "" });
        }
        spelled.join(", ")
    }
}

fn python_name(name: &Ident) -> Result<String> {
    let text = name.unraw().to_string();
    if !text.is_ascii() || text.starts_with("__") {
        let message =
            "a name in an operator is ASCII, and has no two underscores first; rename this";
        return Err(Error::new(name.span(), message));
    }
    Ok(if KEYWORDS.contains(&&*text) { text + "_" } else { text })
}

/// A type without its parentheses and the invisible groups that `macro_rules` adds.
pub fn bare(ty: &Type) -> &Type {
    match ty {
        Type::Group(inner) => bare(&inner.elem),
        Type::Paren(inner) => bare(&inner.elem),
        _ => ty,
    }
}

pub fn option_of(ty: &Type) -> Option<&Type> {
    let Type::Path(path) = bare(ty) else { return None };
    let last = path.path.segments.last().filter(|it| it.ident == "Option")?;
    let syn::PathArguments::AngleBracketed(list) = &last.arguments else { return None };
    if let syn::GenericArgument::Type(inner) = list.args.first()? { Some(inner) } else { None }
}
