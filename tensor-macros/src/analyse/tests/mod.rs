mod bounds;
mod interpreter;
mod races;
mod soundness;

use crate::ir::{Function, Statement, for_each_statement};
use crate::signature::Signature;

/// The parameters that the bodies in the tables use.
const PARAMETERS: &str = "
    a: usize, b: usize, k: usize, s: isize, flag: bool,
    #[shape(n)] x: Slice<f32, 1>, #[shape(n)] index: Slice<u32, 1>, other: Slice<f32, 1>,
    #[shape(n)] mut out: SliceMut<f32, 1>, mut bins: SliceMut<u32, 1>,
    #[shape(h, w)] image: Slice<f32, 2>, #[shape(h, w)] mut grid: SliceMut<f32, 2>";

fn kernel(body: &str) -> String {
    format!("fn kernel<const B: usize, const C: usize>({PARAMETERS}) {{ {body} }}")
}

/// Parses a kernel, or a helper if its name is `helper`.
fn parsed(source: &str) -> Function {
    let item: syn::ItemFn = syn::parse_str(source).unwrap_or_else(|it| panic!("{it}: {source}"));
    let options = if item.sig.ident == "helper" { quote::quote!(inline) } else { quote::quote!() };
    Signature::parse(options, &item)
        .and_then(|signature| {
            let parse = |hints: &_| crate::parse::parse(&item, &signature, hints);
            crate::pipeline::typed(&mut Default::default(), super::Claims::Likely, parse)
        })
        .unwrap_or_else(|error| panic!("{error}: {source}"))
}

fn analysed(source: &str) -> Result<Function, Vec<String>> {
    let mut function = parsed(source);
    match super::analyse(&mut function) {
        Ok(()) => Ok(function),
        Err(errors) => Err(errors.into_iter().map(|error| error.to_string()).collect()),
    }
}

fn gather<T>(function: &Function, pick: impl Fn(&Statement) -> Option<T>) -> Vec<T> {
    let mut found = Vec::new();
    for_each_statement(&function.body, &mut |statement| found.extend(pick(statement)));
    found
}

/// Runs every row of a table before it fails, and lists those that are wrong.
fn assert_rows<T>(rows: &[T], mistake: impl Fn(&T) -> Option<String>) {
    let mistakes: Vec<_> = rows.iter().filter_map(mistake).collect();
    assert!(mistakes.is_empty(), "\n{}", mistakes.join("\n\n"));
}
