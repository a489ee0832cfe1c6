//! Reads the arguments of `#[kernel(..)]`.

use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::{Error, Expr, Ident, Result, Token};

use super::grad::Grad;
use super::groups::{Definition, OPTION};

/// Each choice of constants is compiled, and timed at a first launch.
const MOST_CHOICES: usize = 32;

/// A constant that each device sets for itself.
#[derive(Clone)]
pub struct Tuned {
    pub name: Ident,
    pub cpu: Expr,
    /// The candidates, of which there is at least one.
    pub gpu: Vec<Expr>,
}

/// Each way to pick one candidate for every constant, starting with the first of each.
pub fn gpu_choices(tuned: &[Tuned]) -> Vec<Vec<&Expr>> {
    tuned.iter().fold(vec![Vec::new()], |earlier, constant| {
        let pairs = earlier.iter().flat_map(|it| constant.gpu.iter().map(move |value| (it, value)));
        pairs.map(|(choice, value)| [&choice[..], &[value]].concat()).collect()
    })
}

pub struct Options {
    pub is_helper: bool,
    pub may_fuse: bool,
    pub tuned: Vec<Tuned>,
    pub groups: Vec<Definition>,
    pub grad: Option<Grad>,
}

pub fn parse(input: ParseStream) -> Result<Options> {
    let (mut is_helper, mut may_fuse, mut grad) = (false, false, None);
    let (mut cpu, mut gpu, mut groups) = (Vec::new(), Vec::new(), Vec::new());
    while !input.is_empty() {
        let option: Ident = input.parse()?;
        if option == "inline" {
            is_helper = true;
        } else if option == "fma" {
            may_fuse = true;
        } else if option == "grad" {
            grad.get_or_insert_with(|| Grad::new(option.span())).read(input)?;
        } else if option == OPTION {
            let definition;
            syn::parenthesized!(definition in input);
            groups.push(definition.parse()?);
        } else if option == "cpu" || option == "gpu" {
            let list;
            syn::parenthesized!(list in input);
            let pairs = Punctuated::<_, Token![,]>::parse_terminated_with(&list, |pair| {
                let name: Ident = pair.parse()?;
                pair.parse::<Token![=]>()?;
                Ok((name, pair.parse::<Expr>()?))
            })?;
            if option == "cpu" { &mut cpu } else { &mut gpu }.extend(pairs);
        } else {
            let message = format!(
                "unknown option `{option}`; use `inline`, `fma`, `grad`, `cpu(..)` or `gpu(..)`"
            );
            return Err(Error::new(option.span(), message));
        }
        if !input.is_empty() {
            input.parse::<Token![,]>()?;
        }
    }
    for (name, _) in &gpu {
        value_in(&cpu, name, "cpu")?;
    }
    if let (true, Some((name, _))) = (is_helper, cpu.first()) {
        let message = "a helper takes its constants from its caller; set this one on the kernel";
        return Err(Error::new(name.span(), message));
    }
    let mut choices = 1;
    let tuned = cpu.iter().map(|(name, _)| {
        let (cpu, gpu) = (value_in(&cpu, name, "cpu")?, value_in(&gpu, name, "gpu")?);
        if listed(cpu).is_some() {
            let message = format!("only `gpu(..)` takes candidates; give `{name}` one value here");
            return Err(Error::new_spanned(cpu, message));
        }
        let candidates = listed(gpu).unwrap_or_else(|| vec![gpu.clone()]);
        choices *= candidates.len();
        let message = match choices {
            0 => format!("`{name}` needs at least one candidate"),
            1..=MOST_CHOICES => {
                return Ok(Tuned { name: name.clone(), cpu: cpu.clone(), gpu: candidates });
            }
            _ => format!(
                "these lists make {choices} combinations, each of which is compiled and timed; \
                 keep them to {MOST_CHOICES}"
            ),
        };
        Err(Error::new_spanned(gpu, message))
    });
    Ok(Options { is_helper, may_fuse, tuned: tuned.collect::<Result<_>>()?, groups, grad })
}

fn value_in<'a>(list: &'a [(Ident, Expr)], name: &Ident, device: &str) -> Result<&'a Expr> {
    let mut found = list.iter().filter(|(other, _)| other == name);
    match (found.next(), found.next()) {
        (Some((_, value)), None) => Ok(value),
        (_, Some((again, _))) => {
            Err(Error::new(again.span(), format!("`{name}` is set twice in `{device}(..)`")))
        }
        _ => Err(Error::new(name.span(), format!("`{name}` needs a value in `{device}(..)` too"))),
    }
}

/// The entries of a list, also through the invisible group that `macro_rules` adds.
fn listed(value: &Expr) -> Option<Vec<Expr>> {
    match value {
        Expr::Array(list) => Some(list.elems.iter().cloned().collect()),
        Expr::Group(inner) => listed(&inner.expr),
        _ => None,
    }
}
