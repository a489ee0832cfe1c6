//! How the derivatives of a helper, a method, an operator or a closure take their values.
//!
//! For a function of the values `a, b`, which it may change, that gives `y`:
//!
//! | Derivative | It takes | It gives |
//! | --- | --- | --- |
//! | tangent | `a, b, (da, db)` | `(y, dy, (da, db))`, the last as they are after the call |
//! | backward | `a, b, (dy, (da, db), y)`, with `da, db` as they are after the call | `((da, db), captured)` |
//!
//! Each derivative is its value's `Value::__Gradient` there. A backward's `y` is zero, and only lets rustc
//! infer generics from the result. A view is followed by one of its derivatives, and a closure by its own
//! derivative. `captured` is a list of pairs, with the sum of what each of those gave for the values that
//! it captures.

use super::draft::Draft;
use crate::ir::{Argument, Callee, Dispatch, Expr, Lambda, Method, Mode, Op, Owner, Var};

/// The positions among `arguments` of the values that have a slot in the tuple.
pub fn slots(callee: &Callee, arguments: &[Argument]) -> Vec<usize> {
    let passed =
        arguments.len() - usize::from(matches!(callee, Callee::Method(it) if it.lends_receiver));
    let is_value = |at: &usize| {
        matches!(arguments[*at], Argument::Value(_) | Argument::Mutable(_))
            && !matches!(arguments.get(at + 1), Some(Argument::View { .. }))
    };
    (0..passed).filter(is_value).collect()
}

/// The value of each slot, and the variable that has it after the call, if the call may change it.
pub fn slot_values(callee: &Callee, arguments: &[Argument]) -> Vec<(Var, Option<Var>)> {
    let mut values: Vec<_> = (slots(callee, arguments).into_iter())
        .map(|at| match arguments[at] {
            Argument::Mutable(var) => (var, Some(var)),
            Argument::Value(var) => (var, None),
            _ => unreachable!("only values have slots"),
        })
        .collect();
    if let (Callee::Method(method), Some(Argument::Mutable(copy))) = (callee, arguments.last())
        && method.lends_receiver
    {
        values[0].1 = Some(*copy);
    }
    values
}

/// `helpers` is how many the function names.
pub fn derived(callee: &Callee, mode: Mode, helpers: usize) -> Callee {
    match callee {
        Callee::Helper(position) => {
            Callee::Helper(crate::ir::helpers::derived(*position, mode, helpers))
        }
        Callee::Method(method) => {
            let mut method = Method { derivative: Some(mode), ..(**method).clone() };
            if mode == Mode::Backward {
                (method.lends_receiver, method.tells_change, method.only_reads) =
                    (false, false, false);
            }
            Callee::Method(Box::new(method))
        }
    }
}

impl Draft<'_> {
    /// Calls the derivative of an operation whose operands may be of the user's types.
    pub fn derived_operation(
        &mut self,
        (op, dispatch): (Op, Dispatch),
        mode: Mode,
        values: Vec<Var>,
    ) -> Var {
        let owner = if dispatch == Dispatch::Method {
            Owner::Receiver
        } else {
            Owner::Operator(op, dispatch)
        };
        let method = Method {
            derivative: Some(mode),
            ..Method::new(syn::Ident::new(op.name(), self.b.span), owner)
        };
        let arguments = values.into_iter().map(Argument::Value).collect();
        self.define(
            false,
            Expr::Call {
                callee: Callee::Method(Box::new(method)),
                generics: Vec::new(),
                arguments,
            },
        )
    }

    /// Tells rustc that `result` has the type of `expected`, before it has chosen an impl.
    pub fn expect(&mut self, result: Var, expected: Var) {
        let witness = self.witness_of(expected);
        self.b.same_type(witness, result);
    }

    pub fn list(&mut self, values: Vec<Var>) -> Var {
        let end = self.tuple(Vec::new());
        values.into_iter().rfold(end, |rest, value| self.tuple(vec![value, rest]))
    }

    pub fn entry(&mut self, list: Var, position: usize) -> Var {
        self.field(list, &[vec![1; position], vec![0]].concat())
    }

    /// A view's derivatives, which have its `extents`.
    pub fn twin(
        &mut self,
        of: &Argument,
        extents: Var,
        (read, write): (Lambda, Option<Lambda>),
    ) -> [Argument; 2] {
        let Argument::View { rank, .. } = of else { unreachable!("only a view has a twin") };
        let zero = self.b.index(0);
        let live = self.define(false, Expr::Array(vec![zero; 2]));
        [Argument::Value(live), Argument::View { extents, rank: *rank, tile: None, read, write }]
    }
}
