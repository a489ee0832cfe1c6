//! Expressions, other than calls and control flow.

use std::rc::Rc;

use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{BinOp, Expr as Source};

use super::chain::Chain;
use super::value::{Closure, Group, Len, Val};
use super::{Parsed, Parser, Stop};
use crate::ir::{Action, Dispatch, Expr, Guess, Kind, Op, Place, Safety, Step, Var};
use crate::signature::bare;
use crate::source::{is_constant_name, names_in, ungrouped};

impl Parser<'_> {
    pub(super) fn eval(&mut self, expr: &Source) -> Parsed<Val> {
        match ungrouped(expr) {
            Source::Lit(literal) => self.literal(&literal.lit, false).map(Val::Data),
            Source::Path(path) => match self.path(path)? {
                Val::Variable(var) => {
                    Ok(Val::Data(self.sourced(path, |p| p.read_place(var.into()))))
                }
                other => Ok(other),
            },
            Source::Field(_)
            | Source::Index(_)
            | Source::Unary(syn::ExprUnary { op: syn::UnOp::Deref(_), .. }) => {
                let located = self.locate(expr)?;
                self.settle(located)
            }
            Source::Reference(reference) => self.reference(reference),
            Source::Unary(unary) => self.unary(unary).map(Val::Data),
            Source::Binary(binary) => self.binary(binary),
            Source::Cast(cast) if crate::source::text(&cast.ty) == "u128" => {
                self.as_u128(&cast.expr)
            }
            Source::Cast(cast) => self.cast(cast).map(Val::Data),
            Source::Assign(assign) => {
                let value = self.eval_snapshot(&assign.right)?;
                self.assign(&assign.left, value).map(|()| Val::UNIT)
            }
            Source::Tuple(tuple) => Ok(Val::Tuple(
                tuple.elems.iter().map(|it| self.eval_snapshot(it)).collect::<Parsed<_>>()?,
            )),
            Source::Array(array) => {
                let elements = self.eval_all(&array.elems)?;
                Ok(Val::Data(self.array(elements)))
            }
            Source::Repeat(repeat) => {
                let value = self.eval_data(&repeat.expr)?;
                let len = repeat.len.to_token_stream();
                let array = self.b.define(Kind::Unknown, Expr::Repeat { value, len });
                let lengths = [vec![Len::of(&repeat.len)], self.lengths_of(&value.into())];
                self.lengths.insert(array, lengths.concat());
                Ok(Val::Data(array))
            }
            Source::Struct(literal) => self.structure(literal),
            Source::Const(block) => Ok(Val::Data(self.b.constant(Kind::Unknown, quote!((#block))))),
            Source::Closure(closure) => self.closure(closure),
            Source::Range(range) => self.range(range).map(|it| Val::Chain(Chain::Indexed(it))),
            Source::Call(call) => self.call(call, None),
            Source::MethodCall(call) => self.method(call),
            Source::Macro(call) => self.expand(&call.mac),
            Source::Try(attempt) => self.attempt(attempt),
            Source::Block(block) => self.labelled_block(block),
            Source::Unsafe(block) => self.unsafe_block(block),
            Source::If(branch) => self.branch(branch),
            Source::Let(test) => {
                let value = self.eval(&test.expr)?;
                self.test_pattern(&test.pat, value).map(Val::Data)
            }
            Source::Match(choice) => self.choice(choice),
            Source::Loop(it) => self.endless_loop((&it.attrs, it.label.as_ref()), None, &it.body),
            Source::While(it) => {
                self.endless_loop((&it.attrs, it.label.as_ref()), Some(&it.cond), &it.body)
            }
            Source::ForLoop(it) => self.for_loop(it).map(|()| Val::UNIT),
            Source::Break(_) | Source::Continue(_) | Source::Return(_) => {
                self.jump(ungrouped(expr))
            }
            Source::Async(_) | Source::Await(_) => {
                self.error(expr, "a kernel cannot be asynchronous")
            }
            Source::RawAddr(_) => self.error(expr, "a kernel has no pointers; index a view"),
            _ => self.error(expr, "the kernel language has no such expression"),
        }
    }

    /// A local name, a constant or a function.
    pub(super) fn path(&mut self, path: &syn::ExprPath) -> Parsed<Val> {
        if let Some(value) = path.path.get_ident().and_then(|name| self.scope.find(name)) {
            return if matches!(value, Val::Poison) { Err(Stop::Reported) } else { Ok(value) };
        }
        let Some(last) = path.path.segments.last().map(|segment| &segment.ident) else {
            return self.error(path, "this path names nothing");
        };
        if (last == "Some" || !is_constant_name(last))
            && self.signature.generics.const_params().all(|it| it.ident != *last)
        {
            return Ok(Val::Function(Box::new(path.clone())));
        }
        self.b.span = last.span();
        Ok(Val::Data(self.b.constant(Kind::Unknown, path.to_token_stream())))
    }

    pub(super) fn literal(&mut self, literal: &syn::Lit, negative: bool) -> Parsed<Var> {
        self.b.span = literal.span();
        let kind = match literal {
            syn::Lit::Int(_) if literal.suffix().ends_with("128") => {
                return self.error(literal, "the widest integers in a kernel are `i64` and `u64`");
            }
            syn::Lit::Int(_) => Kind::of_name(literal.suffix()),
            syn::Lit::Float(_) => Kind::Float,
            syn::Lit::Byte(_) => Kind::Wrapping,
            syn::Lit::Bool(_) => Kind::Unknown,
            _ => {
                return self
                    .error(literal, "a kernel has no text; its literals are numbers and `bool`s");
            }
        };
        let sign = negative.then(|| syn::Token![-](literal.span()));
        let var = self.b.constant(kind, quote!(#sign #literal));
        if let (syn::Lit::Int(int), false) = (literal, kind == Kind::Float) {
            let magnitude = int.base10_parse::<u64>().ok().map(i128::from);
            self.b.variables[var].literal = magnitude.map(|it| if negative { -it } else { it });
        }
        Ok(var)
    }

    /// An operation that the user wrote, and may have defined.
    pub(super) fn overloadable(&mut self, op: Op, dispatch: Dispatch, operands: &[Var]) -> Var {
        let is_number = |it: &Var| {
            let variable = &self.b.variables[*it];
            variable.kind != Kind::Unknown || (variable.literal.is_some() && !variable.mutable)
        };
        if operands.iter().all(is_number) {
            return self.operate(op, operands);
        }
        let value = Expr::Op {
            op,
            target: None,
            operands: operands.to_vec(),
            safety: Safety::Unknown,
            dispatch,
        };
        let result = self.b.define(Kind::Unknown, value);
        self.inherit_fixedness(result, operands);
        result
    }

    /// An operation on numbers.
    pub(super) fn operate(&mut self, op: Op, operands: &[Var]) -> Var {
        let result = self.b.op(op, operands);
        self.inherit_fixedness(result, operands);
        result
    }

    pub(super) fn convert(&mut self, op: Op, target: syn::Type, value: Var) -> Var {
        self.conversion((op, Dispatch::Number), target, value)
    }

    pub(super) fn conversion(&mut self, op: (Op, Dispatch), target: syn::Type, value: Var) -> Var {
        let result = self.b.conversion(op, target.clone(), value);
        self.note_type(result, &target);
        self.inherit_fixedness(result, &[value]);
        result
    }

    fn reference(&mut self, reference: &syn::ExprReference) -> Parsed<Val> {
        match (self.locate(&reference.expr)?, reference.mutability) {
            (Val::View(view), Some(_)) => Ok(Val::View(Rc::new(view.borrowed()))),
            (located, None) => self.shared(located),
            (Val::Data(var), Some(_)) if matches!(ungrouped(&reference.expr), Source::Path(_) | Source::Field(_)) => {
                self.not_mutable(Some(var), &reference.expr)
            }
            (value, Some(_)) if value.is_data() || matches!(value, Val::Tuple(_)) => {
                let initial = self.data(value, reference)?;
                let temporary = self.b.mutable(initial);
                Ok(Val::Reference(super::location::Location::local(temporary, reference)))
            }
            (Val::Chain(_) | Val::Prefixes(_), Some(_)) => self.error(
                reference,
                "a loop in a kernel cannot be resumed; keep the position in a `let mut`, and use `while`",
            ),
            (located, Some(_)) => Ok(located),
        }
    }

    fn unary(&mut self, unary: &syn::ExprUnary) -> Parsed<Var> {
        let negates = matches!(unary.op, syn::UnOp::Neg(_));
        if let (true, Source::Lit(literal)) = (negates, ungrouped(&unary.expr)) {
            return self.literal(&literal.lit, true);
        }
        let operand = self.eval_data(&unary.expr)?;
        self.b.span = unary.op.span();
        Ok(self.overloadable(
            if negates { Op::Neg } else { Op::Not },
            Dispatch::Operator,
            &[operand],
        ))
    }

    fn binary(&mut self, binary: &syn::ExprBinary) -> Parsed<Val> {
        let Some((op, dispatch)) = (match binary.op {
            BinOp::And(_) | BinOp::Or(_) => {
                let left = self.eval_data(&binary.left)?;
                let is_and = matches!(binary.op, BinOp::And(_));
                return self
                    .short_circuit(left, is_and, |p| p.eval_data(&binary.right))
                    .map(Val::Data);
            }
            other => Op::of_operator(other),
        }) else {
            return self.error(binary.op, "the kernel language has no such operator");
        };
        if dispatch == Dispatch::Operator {
            let left = match self.eval(&binary.left)? {
                Val::U128 { low, high } => return self.u128_operator((low, high), op, binary),
                other => self.operand(other, &binary.left)?,
            };
            let right = self.eval(&binary.right).and_then(|it| self.operand(it, &binary.right))?;
            self.b.span = binary.op.span();
            return Ok(Val::Data(self.overloadable(op, dispatch, &[left, right])));
        }
        // For numbers alone, Rust evaluates the right side first.
        let (sign, earlier) = (binary.op.span(), self.changes.len());
        let (location, right) = if !self.may_be_built_in(sign) {
            (self.locate_mutable(&binary.left)?, self.eval_data(&binary.right)?)
        } else {
            let right = self.eval_data(&binary.right)?;
            (self.locate_mutable(&binary.left)?, right)
        };
        let left = self.load(&location)?;
        if self.changes.len() > earlier {
            [left, right].into_iter().for_each(|it| self.guess(sign, Guess::NoStruct(it)));
        }
        self.b.span = binary.op.span();
        let updated = self.overloadable(op, dispatch, &[left, right]);
        self.store(&location, updated).map(|()| Val::UNIT)
    }

    pub(super) fn operand(&mut self, value: Val, at: &Source) -> Parsed<Var> {
        self.settle(value).and_then(|it| self.data(it, at))
    }

    /// `left && right()` or `left || right()`.
    pub(super) fn short_circuit(
        &mut self,
        left: Var,
        is_and: bool,
        right: impl FnOnce(&mut Self) -> Parsed<Var>,
    ) -> Parsed<Var> {
        let outcome = self.b.mutable(left);
        let visible = self.scope.bindings().count();
        let (mut body, right) = self.inner(|p| {
            let right = right(p)?;
            p.b.assign(outcome, right);
            Ok(p.scope.clone())
        });
        match right {
            Ok(scope) => self.carry_bindings_out(&scope, visible, &mut body),
            Err(Stop::Diverged) => {}
            Err(Stop::Reported) => return Err(Stop::Reported),
        }
        let (then, otherwise) = if is_and { (body, Vec::new()) } else { (Vec::new(), body) };
        self.b.push(Action::If { condition: left, then, otherwise });
        Ok(self.b.read(outcome))
    }

    /// In `a && let (x, 0) = b`, `x` is bound inside `body` and used after it.
    fn carry_bindings_out(
        &mut self,
        inner: &super::value::Scope,
        visible: usize,
        body: &mut crate::ir::Block,
    ) {
        let added = inner.bindings().count() - visible;
        for (name, value) in inner.bindings().take(added).collect::<Vec<_>>().into_iter().rev() {
            if matches!(value, Val::View(view) if matches!(view.backing, super::view::Backing::Memory(_)) && view.tile.is_none())
            {
                self.bind(name, value.clone());
                continue;
            }
            let carried = self.blank();
            let (copy, copied) =
                self.inner(|p| p.data(value.clone(), name).map(|it| p.b.assign(carried, it)));
            body.extend(copy);
            self.bind(name, if copied.is_ok() { Val::Variable(carried) } else { Val::Poison });
        }
    }

    /// A mutable variable that is assigned before it is read.
    pub(super) fn blank(&mut self) -> Var {
        let var = self.b.define(Kind::Unknown, Expr::Blank);
        self.b.variables[var].mutable = true;
        var
    }

    fn cast(&mut self, cast: &syn::ExprCast) -> Parsed<Var> {
        let name = match bare(&cast.ty) {
            syn::Type::Path(path) => path.path.get_ident().map(ToString::to_string),
            syn::Type::Infer(_) => None,
            _ => return self.error(&cast.ty, "a kernel casts only between numbers"),
        };
        if matches!(name.as_deref(), Some("i128" | "char")) {
            return self.error(&cast.ty, "a kernel casts only between numbers of up to 64 bits");
        }
        // Rust gives a bare literal the type that it is cast to, when that can be.
        let target = self.signature.kind_of(&cast.ty);
        let is_alias = target == Kind::Unknown && matches!(bare(&cast.ty), syn::Type::Path(_));
        if is_alias && matches!(ungrouped(without_sign(&cast.expr)), Source::Lit(_)) {
            self.b.span = cast.as_token.span;
            return Ok(self.b.constant(Kind::Unknown, quote!((#cast))));
        }
        let operand = match self.eval(&cast.expr)? {
            Val::U128 { low, .. } if target >= Kind::Wrapping => low,
            other => self.data(other, &cast.expr)?,
        };
        self.b.span = cast.as_token.span;
        let takes_type = match ungrouped(without_sign(&cast.expr)) {
            Source::Lit(syn::ExprLit { lit: lit @ syn::Lit::Int(_), .. }) => {
                lit.suffix().is_empty() && target >= Kind::Wrapping
            }
            Source::Lit(syn::ExprLit { lit: lit @ syn::Lit::Float(_), .. }) => {
                lit.suffix().is_empty() && target == Kind::Float
            }
            _ => false,
        };
        if takes_type {
            self.ascribe(Val::Data(operand), &cast.ty)?;
            return Ok(operand);
        }
        Ok(self.conversion((Op::Cast, Dispatch::Operator), (*cast.ty).clone(), operand))
    }

    fn structure(&mut self, literal: &syn::ExprStruct) -> Parsed<Val> {
        let path = &literal.path;
        let fields = (literal.fields.iter())
            .map(|field| Ok((field.member.clone(), self.eval(&field.expr)?)))
            .collect::<Parsed<Vec<_>>>()?;
        if literal.rest.is_none() && fields.iter().any(|(_, it)| matches!(it, Val::View(view) if view.space.is_none() && view.tile.is_none())) {
            let fields = crate::signature::groups::sorted(fields);
            return Ok(Val::Group(Rc::new(Group { ty: syn::parse_quote!(#path), fields })));
        }
        let fields = (fields.into_iter().zip(&literal.fields))
            .map(|((member, value), field)| Ok((member, self.data(value, &field.expr)?)))
            .collect::<Parsed<Vec<_>>>()?;
        self.b.span = path.span();
        let Some(base) = &literal.rest else {
            return Ok(Val::Data(
                self.b.define(Kind::Unknown, Expr::Struct { path: path.clone(), fields }),
            ));
        };
        let base = self.eval_data(base)?;
        // The base may be a call whose type follows only from the path.
        let (witness, blank) = (
            self.b.witness(),
            self.b.constant(Kind::Unknown, quote!((#path { ..__rt::zeroed() }))),
        );
        [blank, base].into_iter().for_each(|it| self.b.same_type(witness, it));
        let updated = self.b.mutable(base);
        for (member, value) in fields {
            self.b.assign(Place::from(updated).then(Step::Field(member)), value);
        }
        Ok(Val::Data(self.b.read(updated)))
    }

    fn closure(&mut self, closure: &syn::ExprClosure) -> Parsed<Val> {
        if closure.asyncness.is_some() {
            return self.error(closure.asyncness, "a kernel cannot be asynchronous");
        }
        let mut scope = self.scope.clone();
        if closure.capture.is_some() {
            // `move` copies each variable now, and the original may change afterwards.
            for name in names_in(&closure.body) {
                let copy = match scope.find(&name) {
                    Some(Val::Variable(var)) => {
                        let copy = self.sourced(&name, |p| p.read_place(var.into()));
                        self.frozen.insert(copy, "a `move` closure");
                        Val::Data(copy)
                    }
                    Some(Val::View(view)) if view.is_changing_tile() => {
                        self.snapshot(Val::View(view))?
                    }
                    _ => continue,
                };
                scope = scope.with(name, copy);
            }
        }
        Ok(Val::Closure(Rc::new(Closure { source: closure.clone(), scope, witnesses: Vec::new() })))
    }
}

fn without_sign(expr: &Source) -> &Source {
    match ungrouped(expr) {
        Source::Unary(syn::ExprUnary {
            op: syn::UnOp::Neg(_) | syn::UnOp::Not(_), expr, ..
        }) => expr,
        other => other,
    }
}
