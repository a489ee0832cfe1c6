//! Expressions, other than calls and control flow.

use std::rc::Rc;

use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{BinOp, Expr as Source};

use super::value::{Closure, Len, Val};
use super::{Parsed, Parser, Stop};
use crate::ir::{Action, Expr, Kind, Op, Place, Step, Var};
use crate::signature::bare;
use crate::source::{is_constant_name, is_written_out, names_in, ungrouped};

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
            Source::Struct(literal) => self.structure(literal).map(Val::Data),
            Source::Const(block) => Ok(Val::Data(self.b.constant(Kind::Unknown, quote!((#block))))),
            Source::Closure(closure) => self.closure(closure),
            Source::Range(range) => self.range(range).map(Val::Sequence),
            Source::Call(call) => self.call(call),
            Source::MethodCall(call) => self.method(call),
            Source::Macro(call) => self.expand(&call.mac),
            Source::Try(attempt) => match self.eval(&attempt.expr)? {
                Val::Fallible(derivation) => self.unwrap(&derivation),
                Val::Poison => Err(Stop::Reported),
                _ => {
                    self.error(attempt.question_token, "`?` works only on view methods in a kernel")
                }
            },
            Source::Block(block) => self.labelled_block(block),
            Source::Unsafe(block) => self.unsafe_block(block),
            Source::If(branch) => self.branch(branch),
            Source::Let(test) => {
                let value = self.eval(&test.expr)?;
                self.test_pattern(&test.pat, value).map(Val::Data)
            }
            Source::Match(choice) => self.choice(choice),
            Source::Loop(it) => self.endless_loop(it.label.as_ref(), None, &it.body),
            Source::While(it) => self.endless_loop(it.label.as_ref(), Some(&it.cond), &it.body),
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
        if last == "None" {
            return self.error(path, NO_ENUMS);
        }
        if !is_constant_name(last)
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

    /// An operation that the user wrote.
    pub(super) fn operate(&mut self, op: Op, operands: &[Var]) -> Var {
        let result = self.b.op(op, operands);
        self.inherit_fixedness(result, operands);
        result
    }

    pub(super) fn convert(&mut self, op: Op, target: syn::Type, value: Var) -> Var {
        let result = self.b.convert(op, target.clone(), value);
        self.note_type(result, &target);
        self.inherit_fixedness(result, &[value]);
        result
    }

    fn reference(&mut self, reference: &syn::ExprReference) -> Parsed<Val> {
        match (self.locate(&reference.expr)?, reference.mutability) {
            (Val::View(view), None) => Ok(Val::View(Rc::new(view.borrowed().read_only()))),
            (Val::View(view), Some(_)) => Ok(Val::View(Rc::new(view.borrowed()))),
            (located, None) => self.settle(located),
            (Val::Data(_), Some(_)) if matches!(ungrouped(&reference.expr), Source::Path(_)) => {
                self.not_mutable(&reference.expr)
            }
            (value @ (Val::Data(_) | Val::Tuple(_)), Some(_)) => {
                let initial = self.data(value, reference)?;
                let temporary = self.b.mutable(initial);
                Ok(Val::Reference(super::location::Location::local(temporary.into(), reference)))
            }
            (Val::Sequence(_) | Val::Prefixes(_), Some(_)) => self.error(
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
        Ok(self.operate(if negates { Op::Neg } else { Op::Not }, &[operand]))
    }

    fn binary(&mut self, binary: &syn::ExprBinary) -> Parsed<Val> {
        let (op, assigns) = match binary.op {
            BinOp::And(_) | BinOp::Or(_) => {
                let left = self.eval_data(&binary.left)?;
                let is_and = matches!(binary.op, BinOp::And(_));
                return self
                    .short_circuit(left, is_and, |p| p.eval_data(&binary.right))
                    .map(Val::Data);
            }
            BinOp::Add(_) => (Op::Add, false),
            BinOp::Sub(_) => (Op::Sub, false),
            BinOp::Mul(_) => (Op::Mul, false),
            BinOp::Div(_) => (Op::Div, false),
            BinOp::Rem(_) => (Op::Rem, false),
            BinOp::BitXor(_) => (Op::Xor, false),
            BinOp::BitAnd(_) => (Op::And, false),
            BinOp::BitOr(_) => (Op::Or, false),
            BinOp::Shl(_) => (Op::Shl, false),
            BinOp::Shr(_) => (Op::Shr, false),
            BinOp::Eq(_) => (Op::Eq, false),
            BinOp::Ne(_) => (Op::Ne, false),
            BinOp::Lt(_) => (Op::Lt, false),
            BinOp::Le(_) => (Op::Le, false),
            BinOp::Gt(_) => (Op::Gt, false),
            BinOp::Ge(_) => (Op::Ge, false),
            BinOp::AddAssign(_) => (Op::Add, true),
            BinOp::SubAssign(_) => (Op::Sub, true),
            BinOp::MulAssign(_) => (Op::Mul, true),
            BinOp::DivAssign(_) => (Op::Div, true),
            BinOp::RemAssign(_) => (Op::Rem, true),
            BinOp::BitXorAssign(_) => (Op::Xor, true),
            BinOp::BitAndAssign(_) => (Op::And, true),
            BinOp::BitOrAssign(_) => (Op::Or, true),
            BinOp::ShlAssign(_) => (Op::Shl, true),
            BinOp::ShrAssign(_) => (Op::Shr, true),
            _ => return self.error(binary.op, "the kernel language has no such operator"),
        };
        if matches!(op, Op::Eq | Op::Ne) {
            return self.equality(&binary.left, &binary.right, op == Op::Eq).map(Val::Data);
        }
        if !assigns {
            let operands = self.eval_all([&*binary.left, &*binary.right])?;
            self.b.span = binary.op.span();
            return Ok(Val::Data(self.operate(op, &operands)));
        }
        // For numbers, Rust evaluates the right side first.
        let right = self.eval_data(&binary.right)?;
        let location = self.locate_mutable(&binary.left)?;
        let left = self.load(&location)?;
        self.b.span = binary.op.span();
        let updated = self.b.op(op, &[left, right]);
        self.store(&location, updated).map(|()| Val::UNIT)
    }

    /// `left == right`, or `left != right`.
    pub(super) fn equality(&mut self, left: &Source, right: &Source, is_eq: bool) -> Parsed<Var> {
        let sides = [self.eval_data(left)?, self.eval_data(right)?];
        let Some(shape) = [left, right].into_iter().find(|it| is_written_out(it)) else {
            return Ok(self.operate(if is_eq { Op::Eq } else { Op::Ne }, &sides));
        };
        let equal = self.equal_parts(shape, sides);
        Ok(if is_eq { equal } else { self.b.op(Op::Not, &[equal]) })
    }

    /// Compares two values that have the parts which `shape` writes out.
    fn equal_parts(&mut self, shape: &Source, sides: [Var; 2]) -> Var {
        let (parts, is_tuple) = match ungrouped(shape) {
            Source::Tuple(tuple) => (&tuple.elems, true),
            Source::Array(array) => (&array.elems, false),
            _ => return self.b.op(Op::Eq, &sides),
        };
        let mut all = self.b.boolean(true);
        for (at, part) in parts.iter().enumerate() {
            let step =
                if is_tuple { Step::Field(at.into()) } else { Step::Index(self.b.index(at)) };
            let sides = sides.map(|side| self.read_place(Place::from(side).then(step.clone())));
            let equal = self.equal_parts(part, sides);
            all = self.b.op(Op::And, &[all, equal]);
        }
        all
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
        if matches!(name.as_deref(), Some("i128" | "u128" | "char")) {
            return self.error(&cast.ty, "a kernel casts only between numbers of up to 64 bits");
        }
        // Rust gives a bare literal the type that it is cast to, when that can be.
        let target = self.signature.kind_of(&cast.ty);
        let is_alias = target == Kind::Unknown && matches!(bare(&cast.ty), syn::Type::Path(_));
        if is_alias && matches!(ungrouped(without_sign(&cast.expr)), Source::Lit(_)) {
            self.b.span = cast.as_token.span;
            return Ok(self.b.constant(Kind::Unknown, quote!((#cast))));
        }
        let operand = self.eval_data(&cast.expr)?;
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
        Ok(self.convert(Op::Cast, (*cast.ty).clone(), operand))
    }

    fn structure(&mut self, literal: &syn::ExprStruct) -> Parsed<Var> {
        let fields = (literal.fields.iter())
            .map(|field| Ok((field.member.clone(), self.eval_data(&field.expr)?)))
            .collect::<Parsed<Vec<_>>>()?;
        let Some(base) = &literal.rest else {
            self.b.span = literal.path.span();
            return Ok(self
                .b
                .define(Kind::Unknown, Expr::Struct { path: literal.path.clone(), fields }));
        };
        let base = self.eval_data(base)?;
        self.ascribe_generics(base, &literal.path);
        let updated = self.b.mutable(base);
        for (member, value) in fields {
            self.b.assign(Place::from(updated).then(Step::Field(member)), value);
        }
        Ok(self.b.read(updated))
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
                        Val::Data(self.sourced(&name, |p| p.read_place(var.into())))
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

pub const NO_ENUMS: &str = "a kernel has no `Option` or other enum; pair a `bool` with the value";

fn without_sign(expr: &Source) -> &Source {
    match ungrouped(expr) {
        Source::Unary(syn::ExprUnary {
            op: syn::UnOp::Neg(_) | syn::UnOp::Not(_), expr, ..
        }) => expr,
        other => other,
    }
}
