//! Measures the values that may be large, so that the run time can give their function enough stack.
//!
//! Each place that holds one gets a room, whose type rustc infers.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::mem;

use proc_macro2::TokenStream;
use syn::Ident;

use super::{Emitter, Form};
use crate::emit::names::{self, code};
use crate::ir::{
    Action, Argument, Dispatch, Expr, Function, Point, Var, Variant, for_each_statement,
};
use crate::signature::MAX_RANK;
use crate::source::{literal_len, names_in};

/// A value of no more numbers than a point has is not worth measuring.
const FEW: usize = MAX_RANK;

pub struct Frame {
    /// How many numbers each variable holds, where that is known to be few.
    small: HashMap<Var, usize>,
    /// Each with the constants that must hold for rustc to compile it.
    rooms: RefCell<Vec<(Ident, Vec<TokenStream>)>>,
    /// The variables that have a room in the innermost closure.
    measured: RefCell<HashSet<Var>>,
}

impl Frame {
    pub fn new(function: &Function, form: Form) -> Self {
        let variables = (0..function.variables.next().0).map(Var);
        let numbers = variables.filter(|var| {
            let variable = &function.variables[*var];
            let is_literal = |tokens: &TokenStream| syn::parse2::<syn::Lit>(tokens.clone()).is_ok();
            form == Form::Skeleton
                || variable.is_number
                || variable.kind.is_index()
                || variable.constant.as_ref().is_some_and(is_literal)
        });
        let (mut small, mut known) = (numbers.map(|var| (var, 1)).collect::<HashMap<_, _>>(), None);
        while known.replace(small.len()) != Some(small.len()) {
            for_each_statement(&function.body, &mut |statement| {
                for (var, count) in counts(function, &small, &statement.action) {
                    if count <= FEW {
                        small.entry(var).or_insert(count);
                    }
                }
            });
        }
        Self { small, rooms: RefCell::default(), measured: RefCell::default() }
    }
}

/// What one statement shows of how many numbers its variables hold.
fn counts(function: &Function, known: &HashMap<Var, usize>, action: &Action) -> Vec<(Var, usize)> {
    let numbers = |vars: &[Var]| vars.iter().map(|var| (*var, 1)).collect();
    let alike = |a: Var, b: Var| {
        known.get(&a).or(known.get(&b)).map_or(Vec::new(), |count| vec![(a, *count), (b, *count)])
    };
    let accessed = |memory: usize, index: &Point, value: Var| {
        let point = matches!(index, Point::Whole(_)).then(|| (index.vars()[0], MAX_RANK));
        let element = function.memories[memory].is_number.then_some((value, 1));
        point.into_iter().chain(element).collect()
    };
    let (var, value) = match action {
        Action::Let { var, value } => (*var, value),
        Action::Assign { place, value } if place.path.is_empty() => {
            return alike(place.var, *value);
        }
        Action::Store { memory, index, value, .. } => return accessed(memory.0, index, *value),
        Action::Witness(witness) => return numbers(&[*witness]),
        Action::If { condition, .. } => return numbers(&[*condition]),
        _ => return Vec::new(),
    };
    let count = match value {
        Expr::Op { operands, dispatch: Dispatch::Number, .. } => {
            return numbers(&[&operands[..], &[var]].concat());
        }
        Expr::Load { memory, index, .. } => return accessed(memory.0, index, var),
        Expr::Read(place) if place.path.is_empty() => return alike(place.var, var),
        Expr::Read(place) => known.get(&place.var).copied(),
        Expr::Contains { .. }
        | Expr::Ask(..)
        | Expr::Pack(_)
        | Expr::SwapAxes { .. }
        | Expr::Identity(_)
        | Expr::Variant(Variant::Is, ..)
        | Expr::PartLen { .. }
        | Expr::Len(_) => Some(1),
        Expr::Extent { .. } | Expr::WithLast { .. } | Expr::FuseAxes { .. } => Some(MAX_RANK),
        Expr::Variant(Variant::Payload, _, whole) | Expr::Dot { total: whole, .. } => {
            known.get(whole).copied()
        }
        Expr::Tuple(_) | Expr::Array(_) => {
            value.operands().iter().map(|part| known.get(part)).sum()
        }
        Expr::Repeat { value, len } => {
            literal_len(len).zip(known.get(value)).map(|(len, each)| len.saturating_mul(*each))
        }
        // A variant is as large as all the others together.
        Expr::Struct { .. } | Expr::Variant(..) | Expr::Op { .. } => None,
        Expr::Constant(_) | Expr::Blank | Expr::Call { .. } | Expr::Invoke { .. } => None,
    };
    count.map(|count| (var, count)).into_iter().collect()
}

impl Emitter<'_> {
    /// A new room for a copy of `var`, unless it is small.
    pub(super) fn room_for(&self, var: Var) -> Option<Ident> {
        let mut rooms = self.frame.rooms.borrow_mut();
        (!self.frame.small.contains_key(&var)).then(|| {
            let room = names::local("room", rooms.len());
            rooms.push((room.clone(), self.sites.conditions.clone()));
            room
        })
    }

    /// A statement that counts one copy of `var`.
    pub(super) fn measure(&self, var: Var) -> Option<TokenStream> {
        let (room, name) = (self.room_for(var)?, self.name(var));
        self.frame.measured.borrow_mut().insert(var);
        Some(code!(cx.holds(#room, &#name);))
    }

    /// Counts what `action` passes on, and the parameters and captures that it is the first to use.
    pub(super) fn measure_operands(&self, action: &Action) -> TokenStream {
        let copied = match action {
            Action::Let { value: Expr::Call { arguments, .. }, .. } => (arguments.iter())
                .filter_map(|it| match it {
                    Argument::Value(var) | Argument::Mutable(var) => Some(*var),
                    _ => None,
                })
                .collect(),
            Action::Let { value: Expr::Invoke { operands, .. }, .. } => operands.clone(),
            Action::Assign { place, value } => {
                vec![*value].into_iter().chain(self.unmeasured([place.var])).collect()
            }
            Action::Let { .. } | Action::Store { .. } => self.unmeasured(action.operands()),
            _ => Vec::new(),
        };
        copied.into_iter().filter_map(|var| self.measure(var)).collect()
    }

    fn unmeasured(&self, vars: impl IntoIterator<Item = Var>) -> Vec<Var> {
        vars.into_iter().filter(|var| !self.frame.measured.borrow().contains(var)).collect()
    }

    /// Emits a `move` closure, which has its own copy of all that it captures.
    pub(super) fn in_closure<T>(&mut self, emit: impl FnOnce(&mut Self) -> T) -> T {
        let outer = mem::take(self.frame.measured.get_mut());
        let emitted = emit(self);
        *self.frame.measured.get_mut() = outer;
        emitted
    }

    /// `body`, which is a whole function's, on a stack that holds its values.
    pub(super) fn with_rooms(&mut self, form: Form, body: TokenStream) -> TokenStream {
        // Not all that was emitted was kept, and a room that is not used would have no type.
        let kept: HashSet<_> = names_in(&body).into_iter().collect();
        let mut rooms = self.frame.rooms.take();
        rooms.retain(|(room, _)| kept.contains(room));
        if rooms.is_empty() {
            return body;
        }
        let (names, tree) = (rooms.iter().map(|(room, _)| room), tree(&rooms));
        let (site, inline) = (self.site(""), names::inline());
        let arguments = code!(#tree, #site, #inline || { #body });
        let call = match form {
            Form::Reference | Form::Skeleton => code!(cx.with_rooms(#arguments)),
            Form::Cpu | Form::WithinLanes | Form::Sharing => code!(cx.with_rooms_in(l, #arguments)),
        };
        code!({ #(let #names = __rt::PhantomData::<fn() -> _>;)* #call })
    }
}

/// Balanced, so that it stays within rustc's limit on recursion.
fn tree(rooms: &[(Ident, Vec<TokenStream>)]) -> TokenStream {
    if let [(room, conditions)] = rooms {
        return code!((true #(&& #conditions)*, #room));
    }
    let (left, right) = rooms.split_at(rooms.len() / 2);
    let (left, right) = (tree(left), tree(right));
    code!((#left, #right))
}
