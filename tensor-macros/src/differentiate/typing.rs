//! Gives a derivative's values the types that they have in the function itself.
//!
//! rustc infers a literal's type from all its uses, and a derivative leaves some of those out. So each
//! form starts with a copy of the whole function that never runs, and is tied to that by witnesses.

use std::collections::{BTreeMap, HashMap};
use std::mem;

use super::draft::{Draft, Writes};
use super::prepare::Source;
use crate::ir::{Action, Block, Dispatch, Expr, Kind, Part, Place, Var, Variables, used_variables};
use crate::loops::serial::{Purpose, serialise};

/// The types that go with a variable of the source.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Typed {
    Own,
    Derivative,
    /// A number's derivative as a part of another, or between functions. For a float it is the same
    /// type, but rustc cannot tell that in generic code.
    Packed,
}

#[derive(Default)]
pub struct Witnesses(BTreeMap<(Var, Typed), Var>);

impl Witnesses {
    pub fn of(&mut self, variables: &mut Variables, var: Var, typed: Typed) -> Var {
        let own = variables[var].clone();
        let typed =
            if typed == Typed::Packed && !own.is_number { Typed::Derivative } else { typed };
        *self.0.entry((var, typed)).or_insert_with(|| {
            let kind = match typed {
                Typed::Derivative if own.is_number => Kind::Float,
                Typed::Packed => Kind::Unknown,
                _ => own.kind,
            };
            let witness = variables.add(kind, own.span);
            variables[witness].is_number = own.is_number && typed != Typed::Packed;
            witness
        })
    }
}

impl Draft<'_> {
    /// `block` with witnesses in the place of all that the source says of types.
    pub fn tied(&mut self, source: &Source, block: Block) -> Block {
        let (tied, ()) = self.inner(|d| {
            for mut statement in block {
                for inner in statement.action.blocks_mut() {
                    *inner = d.tied(source, mem::take(inner));
                }
                // The memory itself may be gone.
                if let Action::Let { value, .. } = &mut statement.action
                    && let Expr::PartLen { memory, path } = value
                {
                    *value = Expr::Len(Place {
                        var: d.blank_like(source.elements[memory.0]),
                        path: mem::take(path),
                    });
                }
                let open = match &statement.action {
                    Action::Ascribe { .. }
                    | Action::Witness(_)
                    | Action::SameType { .. }
                    | Action::Print { .. } => continue,
                    Action::Let { var, .. } if d.b.variables[*var].kind.is_index() => None,
                    Action::Let {
                        value: Expr::Op { target: None, dispatch: Dispatch::Number, .. },
                        ..
                    } => None,
                    Action::Let {
                        value: Expr::Read(_) | Expr::Tuple(_) | Expr::Contains { .. },
                        ..
                    } => None,
                    Action::Let { var, .. } => Some(*var),
                    _ => None,
                };
                d.b.span = statement.span;
                d.b.extend(vec![statement]);
                if let Some(var) = open {
                    let witness = d.type_of(var);
                    d.b.same_type(witness, var);
                }
            }
        });
        tied
    }

    /// The witnesses that `derivative` uses, and the code that gives them their types.
    pub fn skeleton(&mut self, source: &Source, derivative: &Block) -> (Vec<Var>, Block) {
        let used = used_variables(derivative);
        let mut ties = HashMap::<_, Vec<_>>::new();
        let witnesses = self.witnesses.0.iter().filter(|(_, it)| used.contains_key(it));
        let all = witnesses.map(|(&(var, typed), &witness)| {
            ties.entry(var).or_default().push((witness, typed));
            witness
        });
        let all = all.collect();
        let (mut body, ()) = self.inner(|d| {
            for (var, ty) in &source.declared {
                d.b.push(Action::Let { var: *var, value: Expr::Blank });
                ty.iter().for_each(|ty| {
                    d.b.push(Action::Ascribe { var: *var, ty: Box::new(ty.clone()) })
                });
            }
        });
        body.extend(self.closed(source, source.body.clone()));
        body.extend(self.b.nested(|b| {
            b.push(Action::Ascribe { var: source.result, ty: Box::new(source.output.clone()) })
        }));
        let body = self.with_ties(body, &ties);
        (all, serialise(&mut self.b, body, Purpose::Short))
    }

    /// `block` with a variable for the elements of each memory, and with nothing from a caller.
    fn closed(&mut self, source: &Source, block: Block) -> Block {
        let (closed, ()) = self.inner(|d| {
            for mut statement in block {
                for inner in statement.action.blocks_mut() {
                    *inner = d.closed(source, mem::take(inner));
                }
                d.b.span = statement.span;
                let element = |memory: crate::ir::MemoryId| source.elements[memory.0];
                let b = &mut d.b;
                let declare = |b: &mut crate::ir::Builder<'_>, var, ty: Option<syn::Type>| {
                    b.push(Action::Let { var, value: Expr::Blank });
                    ty.into_iter().for_each(|ty| b.push(Action::Ascribe { var, ty: Box::new(ty) }));
                };
                match statement.action {
                    Action::Scratch { memory, element: Some(ty), .. } => {
                        b.push(Action::Ascribe { var: element(memory), ty });
                    }
                    Action::Store { memory, path, value, old, .. } => {
                        let whole = b.mutable(element(memory));
                        b.assign(Place { var: whole, path }, value);
                        old.into_iter().for_each(|old| b.alias(old, value));
                    }
                    Action::Let { var, value: Expr::Load { memory, path, .. } } => {
                        b.push(Action::Let {
                            var,
                            value: Expr::Read(Place { var: element(memory), path }),
                        });
                    }
                    Action::Let {
                        var,
                        value: Expr::PartLen { .. } | Expr::Extent { axis: Some(_), .. },
                    } => declare(b, var, None),
                    Action::Let { var, value: Expr::Extent { memory, axis: None } } => {
                        declare(b, var, Some(source.shape_types[memory.0].clone()));
                    }
                    Action::Let { var, value: Expr::Invoke { closure, operands, .. } } => {
                        let callback = source.callback(&closure);
                        for (var, ty) in operands.into_iter().zip(&callback.inputs) {
                            b.push(Action::Ascribe { var, ty: Box::new(ty.clone()) });
                        }
                        declare(b, var, Some(callback.output.clone()));
                    }
                    Action::Tiles { body, .. } => b.extend(body),
                    Action::Print { body, .. } => b.extend(body),
                    Action::Scratch { .. }
                    | Action::CheckIndex { .. }
                    | Action::Assume { .. }
                    | Action::Injected { .. } => {}
                    action => b.push(action),
                }
            }
        });
        closed
    }

    fn with_ties(&mut self, block: Block, ties: &HashMap<Var, Vec<(Var, Typed)>>) -> Block {
        let mut tied = Block::new();
        for mut statement in block {
            let mut defined = Vec::new();
            statement.action.parts_mut(&mut |part| match part {
                Part::Define(var) => defined.push(*var),
                Part::Block(inner) => {
                    let own = self.ties_of(mem::take(&mut defined), ties);
                    *inner = [own, self.with_ties(mem::take(inner), ties)].concat();
                }
                _ => {}
            });
            tied.push(statement);
            tied.extend(self.ties_of(defined, ties));
        }
        tied
    }

    fn ties_of(&mut self, vars: Vec<Var>, ties: &HashMap<Var, Vec<(Var, Typed)>>) -> Block {
        let (block, ()) = self.inner(|d| {
            for var in vars {
                for &(witness, typed) in ties.get(&var).into_iter().flatten() {
                    let value = match typed {
                        Typed::Own => var,
                        Typed::Derivative => d.lift(var),
                        Typed::Packed => d.pack(var),
                    };
                    d.b.same_type(witness, value);
                }
            }
        });
        block
    }
}
