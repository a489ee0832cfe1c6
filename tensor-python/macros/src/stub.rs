//! Writes the module's type stub where maturin looks for one.

use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::{self, Write as _};
use std::path::PathBuf;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Attribute, Expr, Lit, Type, parse_quote};

use crate::described::{Parameter, is_named};
use crate::kernel::{Argument, Kernel, bare, option_of};

/// A file that starts otherwise is the user's own, and is left alone.
const MARK: &str =
    "# Written by tensor-python at each build. Remove this line to keep your own edits.\n";

const PRELUDE: &str = r#"
import collections.abc as _abc
import typing as _t

class _Array(_t.Protocol):
    def __dlpack__(self, *args: _t.Any, **kwargs: _t.Any) -> _t.Any: ...

_Like = _t.TypeVar("_Like", bound=_Array)
"#;

/// Only a build by maturin writes. Gives an item that has cargo build again if the file changes.
pub fn write(module: &str, docs: &[Attribute], kernels: &[Kernel]) -> io::Result<TokenStream> {
    let is_for_python = std::env::var_os("PYO3_BUILD_EXTENSION_MODULE").is_some();
    let Some(folder) = std::env::var_os("CARGO_MANIFEST_DIR").filter(|_| is_for_python) else {
        return Ok(TokenStream::new());
    };
    let (folder, name) = (PathBuf::from(folder), format!("{module}.pyi"));
    let functions: String = kernels.iter().map(function).collect();
    let text = format!("{MARK}{}{PRELUDE}{functions}", docstring(docs, "").unwrap_or_default());
    let is_ours_and_stale = match fs::read(folder.join(&name)) {
        Ok(old) => old.starts_with(MARK.trim_end().as_bytes()) && old != text.as_bytes(),
        Err(error) if error.kind() == io::ErrorKind::NotFound => true,
        Err(error) => return Err(error),
    };
    if is_ours_and_stale {
        let mut file = File::create(folder.join(&name))?;
        file.write_all(text.as_bytes())?;
        // A file that is newer than this build would cause another.
        file.set_modified(folder.join("Cargo.toml").metadata()?.modified()?)?;
    }
    Ok(quote!(
        const _: &[u8] =
            ::core::include_bytes!(::core::concat!(::core::env!("CARGO_MANIFEST_DIR"), "/", #name));
    ))
}

/// Each line of the documentation, without the space that follows `///`.
pub fn doc_lines(attributes: &[Attribute]) -> Vec<Expr> {
    let docs = attributes.iter().filter(|it| is_named(it, "doc"));
    let lines = docs.filter_map(|it| it.meta.require_name_value().ok()).map(|it| {
        let Some(line) = as_text(&it.value) else { return it.value.clone() };
        let line = line.strip_prefix(' ').unwrap_or(&line);
        parse_quote!(#line)
    });
    lines.collect()
}

fn as_text(line: &Expr) -> Option<String> {
    if let Expr::Lit(syn::ExprLit { lit: Lit::Str(text), .. }) = line {
        Some(text.value())
    } else {
        None
    }
}

fn docstring(attributes: &[Attribute], indent: &str) -> Option<String> {
    let lines: Vec<_> = doc_lines(attributes).iter().filter_map(as_text).collect();
    let mut text = String::new();
    for letter in lines.join("\n").chars() {
        _ = match letter {
            '\\' | '"' => write!(text, "\\{letter}"),
            '\n' => write!(text, "\n{indent}"),
            _ if letter.is_control() => write!(text, "\\x{:02x}", u32::from(letter)),
            _ => write!(text, "{letter}"),
        };
    }
    (!lines.is_empty()).then(|| format!("{indent}\"\"\"{text}\"\"\"\n"))
}

fn function(kernel: &Kernel) -> String {
    let first = kernel.each().find(|(it, own)| own.view.is_some() && it.shape.is_none());
    let first = first.filter(|(it, _)| !it.is_optional).map(|(_, it)| it);
    // NumPy's types carry the dtype, so only an output of the first array's dtype has its type.
    let is_like_first = |it: &Parameter| {
        let elements = [first, Some(it)].map(|it| Some(&it?.view.as_ref()?.element));
        elements[0] == elements[1]
    };
    let annotated = |argument: &Argument, parameter: &Parameter| {
        let is_first = first.is_some_and(|it| it.name == parameter.name);
        let ty = match parameter.view {
            Some(_) if is_first || (parameter.has("writable") && is_like_first(parameter)) => {
                "_Like".into()
            }
            Some(_) => "_Array".into(),
            None if parameter.has("grad") => "float | _Array".into(),
            None => value(option_of(&parameter.ty).unwrap_or(&parameter.ty), kernel),
        };
        let or_none = if argument.is_optional || argument.shape.is_some() { " | None" } else { "" };
        format!("{}: {ty}{or_none}", argument.name)
    };
    let outputs = kernel.each().filter(|(it, own)| own.has("writable") && !it.is_optional);
    let mut results: Vec<_> =
        outputs.map(|(_, it)| if is_like_first(it) { "_Like" } else { "_t.Any" }).collect();
    // A number is a tensor when it comes from tensors.
    results.extend((*bare(&kernel.described.result) != parse_quote!(())).then_some("_t.Any"));
    let result = match results[..] {
        [] => "None".into(),
        [one] => one.into(),
        _ => format!("tuple[{}]", results.join(", ")),
    };
    let body = docstring(&kernel.described.attributes, "    ").unwrap_or("    ...\n".into());
    format!("\ndef {}({}) -> {result}:\n{body}", kernel.name, kernel.signature(annotated))
}

fn value(ty: &Type, kernel: &Kernel) -> String {
    let name = match bare(ty) {
        Type::Array(array) => return format!("_abc.Sequence[{}]", value(&array.elem, kernel)),
        Type::Tuple(tuple) if !tuple.elems.is_empty() => {
            let parts: Vec<_> = tuple.elems.iter().map(|it| value(it, kernel)).collect();
            return format!("tuple[{}]", parts.join(", "));
        }
        other => other.to_token_stream().to_string(),
    };
    let listed = kernel.choices.0.iter().find(|it| it.0 == name);
    let names = listed.map_or(vec![name], |it| it.1.iter().map(ToString::to_string).collect());
    let widths = names.iter().map(|name| match &**name {
        "bool" => 0,
        "i8" | "i16" | "i32" | "i64" | "isize" | "u8" | "u16" | "u32" | "u64" | "usize" => 1,
        "f16" | "bf16" | "f32" | "f64" => 2,
        _ => 3,
    });
    ["bool", "int", "float", "_t.Any"][widths.max().unwrap_or(3)].into()
}
