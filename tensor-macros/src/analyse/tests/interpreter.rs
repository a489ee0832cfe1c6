//! Runs a function of integers, to test what the analyses claim of it. The reference form's race
//! detector watches every parallel loop, and each `Proved` mark and `Assume` is checked.

use std::collections::{HashMap, HashSet};

use tensor_core::__private::{self as runtime, Context, Site};

use crate::ir::{
    Action, Axis, Block, Domain, Expr, Function, Kind, Label, MemoryId, Op, Place, Point, Problem,
    Safety, Step, Var, Write,
};
use crate::source::text;

/// Why a run ended early.
#[derive(Clone, Debug, PartialEq)]
pub enum Stop {
    Fault,
    /// A check at the start of a loop has failed.
    Refusal,
    OutOfFuel,
    Race,
    FalseClaim(String),
    Jump(usize),
}

type Run<T = ()> = Result<T, Stop>;

/// A number is a list of one, and `bool`s are 0 and 1.
type Value = Vec<i128>;

pub struct Interpreter<'a> {
    function: &'a Function,
    /// The operations whose marks came from the analysis, and so say that they cannot fail.
    analysed: &'a HashSet<Var>,
    shapes: &'a [Value],
    values: HashMap<Var, Value>,
    /// Each element that has been used, with a made-up address and its value.
    elements: HashMap<(usize, Value), (usize, i128)>,
    /// How many parallel loops are open, here and where each local array was declared.
    depth: usize,
    depths: HashMap<Var, usize>,
    detector: Context,
    fuel: usize,
}

pub fn run(function: &Function, analysed: &HashSet<Var>, inputs: &[i128], shapes: &[Value]) -> Run {
    let mut interpreter = Interpreter {
        function,
        analysed,
        shapes,
        values: function.inputs.iter().zip(inputs).map(|(var, it)| (*var, vec![*it])).collect(),
        elements: HashMap::new(),
        depth: 0,
        depths: HashMap::new(),
        detector: Context::reference(),
        fuel: 100,
    };
    interpreter.block(&function.body)
}

fn claim(holds: bool, what: impl FnOnce() -> String) -> Run {
    if holds { Ok(()) } else { Err(Stop::FalseClaim(what())) }
}

fn wrapped(value: i128, kind: Kind) -> i128 {
    match kind {
        Kind::Usize => (value as u64).into(),
        Kind::Isize => (value as i64).into(),
        _ => value,
    }
}

impl Interpreter<'_> {
    fn number(&self, var: Var) -> i128 {
        self.values[&var][0]
    }

    fn numbers(&self, vars: &[Var]) -> Value {
        vars.iter().map(|var| self.number(*var)).collect()
    }

    fn contains(&self, index: &Point, extents: &[i128]) -> bool {
        self.numbers(index.vars()).iter().zip(extents).all(|(at, extent)| (0..*extent).contains(at))
    }

    fn block(&mut self, block: &Block) -> Run {
        block.iter().try_for_each(|statement| self.action(&statement.action))
    }

    fn action(&mut self, action: &Action) -> Run {
        match action {
            Action::Let { var, value } => {
                let value = self.expression(*var, value)?;
                self.values.insert(*var, value);
                self.depths.insert(*var, self.depth);
            }
            Action::Assign { place, value } => {
                let value = self.values[value].clone();
                let position = self.part(place, Some(Write::Plain))?;
                let whole = self.values.get_mut(&place.var).unwrap();
                match position {
                    Some(position) => whole[position] = value[0],
                    None => *whole = value,
                }
            }
            Action::Store { memory, index, value, how, .. } => {
                *self.element(*memory, index, Some(*how))? = self.number(*value);
            }
            Action::CheckIndex { index, extents, subject, safety, .. } => {
                if !self.contains(index, &self.numbers(extents.vars())) {
                    claim(*safety != Safety::Proved, || format!("an index is inside `{subject}`"))?;
                    return Err(Stop::Fault);
                }
            }
            Action::Fail { problem: Problem::Assertion, .. } => return Err(Stop::Fault),
            Action::Fail { problem: Problem::Race, .. } => return Err(Stop::Refusal),
            Action::Assume { low, gap, high } => {
                claim(self.number(*low) + gap <= self.number(*high), || "an assumption".into())?;
            }
            Action::If { condition, then, otherwise } => {
                self.block(if self.number(*condition) == 1 { then } else { otherwise })?;
            }
            Action::Labelled { label: Label(label), body } => match self.block(body) {
                Err(Stop::Jump(to)) if to == *label => {}
                other => other?,
            },
            Action::Break(Label(label)) => return Err(Stop::Jump(*label)),
            Action::Loop(body) => loop {
                self.burn()?;
                self.block(body)?;
            },
            Action::For { axis, body } => self.each(&[*axis], &mut |it| it.block(body))?,
            Action::Par { domain: Domain::Axes(axes), body, .. } => {
                self.par(axes, &[body], None)?
            }
            // No loop in the grammar uses what a scan or a reduction gives.
            Action::Scan(scan) => {
                self.par(&[scan.axis], &[&scan.elements.body, &scan.body], Some(scan.total))?
            }
            Action::Reduce(reduce) => {
                let Domain::Axes(axes) = &reduce.domain else { unreachable!("no rank is generic") };
                self.par(axes, &[&reduce.elements.body], Some(reduce.result))?;
            }
            Action::Ascribe { .. } | Action::Witness(_) | Action::SameType { .. } => {}
            _ => unreachable!("the grammar has no such statement"),
        }
        Ok(())
    }

    fn burn(&mut self) -> Run {
        self.fuel = self.fuel.checked_sub(1).ok_or(Stop::OutOfFuel)?;
        Ok(())
    }

    fn each(&mut self, axes: &[Axis], body: &mut dyn FnMut(&mut Self) -> Run) -> Run {
        let Some((axis, inner)) = axes.split_first() else { return body(self) };
        (self.number(axis.start)..self.number(axis.end)).try_for_each(|counter| {
            self.burn()?;
            self.values.insert(axis.counter, vec![counter]);
            self.each(inner, body)
        })
    }

    /// A fault ends only its own iteration, since the others may be running already.
    fn par(&mut self, axes: &[Axis], blocks: &[&Block], unused: Option<Var>) -> Run {
        self.values.extend(unused.map(|var| (var, vec![0])));
        let mut outcome = Ok(());
        self.detector.begin_watch();
        self.depth += 1;
        self.each(axes, &mut |it| {
            it.detector.watch_next_iteration();
            match blocks.iter().try_for_each(|block| it.block(block)) {
                failure @ Err(Stop::Fault | Stop::Refusal) => outcome = failure,
                other => other?,
            }
            Ok(())
        })?;
        self.depth -= 1;
        self.detector.end_watch();
        outcome
    }

    /// Tells the detector of an access to what the innermost `loops` share.
    fn watch(&mut self, key: (usize, Value), how: Option<Write>, loops: usize) -> Run<&mut i128> {
        static SITE: Site = Site { file: "", line: 0, subject: "" };
        let fresh = (self.elements.len() + 1, key.1.iter().sum::<i128>() * 5 % 7);
        let (address, value) = self.elements.entry(key).or_insert(fresh);
        let how = how
            .map(|how| if how == Write::Add { runtime::Write::Add } else { runtime::Write::Plain });
        let pointer = std::ptr::without_provenance::<u8>(*address);
        self.detector.watch(pointer, how, loops, &[], &SITE).map(|()| value).ok_or(Stop::Race)
    }

    fn element(&mut self, memory: MemoryId, index: &Point, how: Option<Write>) -> Run<&mut i128> {
        claim(self.contains(index, &self.shapes[memory.0]), || "an access is in bounds".into())?;
        self.watch((memory.0, self.numbers(index.vars())), how, usize::MAX)
    }

    /// The position that `place` names in its variable, unless it is all of it.
    fn part(&mut self, place: &Place, how: Option<Write>) -> Run<Option<usize>> {
        let [Step::Index(index)] = place.path[..] else { return Ok(None) };
        let (position, len) = (self.number(index), self.values[&place.var].len());
        claim(position < len as i128, || "an array's index is in bounds".into())?;
        let loops = self.depth - self.depths[&place.var];
        self.watch((self.shapes.len() + place.var.0, vec![position]), how, loops)?;
        Ok(Some(position as usize))
    }

    fn expression(&mut self, var: Var, value: &Expr) -> Run<Value> {
        let number = match value {
            Expr::Constant(tokens) => {
                let literal = self.function.variables[var].literal;
                let digits = text(tokens).trim_end_matches("usize").parse().ok();
                literal.or(digits).unwrap_or_else(|| (text(tokens) == "true").into())
            }
            Expr::Blank | Expr::Identity(_) | Expr::Tuple(_) => 0,
            Expr::Read(place) => match self.part(place, None)? {
                Some(position) => self.values[&place.var][position],
                None => return Ok(self.values[&place.var].clone()),
            },
            Expr::Array(elements) => return Ok(self.numbers(elements)),
            Expr::Repeat { value, len } => {
                return Ok(vec![self.number(*value); text(len).parse().unwrap()]);
            }
            Expr::Len(place) => self.values[&place.var].len() as i128,
            Expr::Extent { memory, axis: Some(axis) } => self.shapes[memory.0][*axis],
            Expr::Contains { index, extents, safety } => {
                let inside = self.contains(index, &self.numbers(extents.vars()));
                claim(inside || *safety != Safety::Proved, || "a mask is always on".into())?;
                inside.into()
            }
            Expr::Load { memory, index, .. } => *self.element(*memory, index, None)?,
            Expr::Op { op, operands, safety, .. } => {
                let (kind, operands) = (self.function.variables[var].kind, self.numbers(operands));
                let exact = apply(*op, kind, &operands);
                if exact.is_none_or(|exact| wrapped(exact, kind) != exact) {
                    if *safety != Safety::Proved {
                        return Err(Stop::Fault);
                    }
                    claim(!self.analysed.contains(&var), || {
                        format!("`{}` takes {operands:?}", op.name())
                    })?;
                }
                wrapped(exact.unwrap_or(0), kind)
            }
            _ => unreachable!("the grammar has no such value"),
        };
        Ok(vec![number])
    }
}

/// The result, which faults if it is missing or does not fit in `kind`.
fn apply(op: Op, kind: Kind, operands: &[i128]) -> Option<i128> {
    let (a, b) = (operands[0], operands[operands.len() - 1]);
    let wrap = |value| wrapped(value, kind);
    let saturate = |value: i128| value.clamp(0, u64::MAX.into());
    Some(match op {
        Op::Add => a + b,
        Op::Sub => a - b,
        Op::Mul => a.checked_mul(b)?,
        Op::Div => a.checked_div(b)?,
        Op::Rem => a.checked_rem(b)?,
        Op::DivEuclid => a.checked_div_euclid(b)?,
        Op::RemEuclid => a.checked_rem_euclid(b)?,
        Op::DivCeil => (a + b - 1).checked_div(b)?,
        Op::WrappingAdd | Op::Advance => wrap(a + b),
        Op::WrappingSub | Op::Retreat => wrap(a - b),
        Op::WrappingMul => wrap(a.wrapping_mul(b)),
        Op::SaturatingAdd => saturate(a + b),
        Op::SaturatingSub => saturate(a - b),
        Op::SaturatingMul => saturate(a.saturating_mul(b)),
        Op::Span => saturate(b - a),
        Op::SpanInclusive => saturate(b - a + 1),
        Op::AbsDiff => (a - b).abs(),
        Op::UnsignedAbs => a.abs(),
        Op::Min => a.min(b),
        Op::Max | Op::NanMax => a.max(b),
        Op::Shl => wrap(a << (b & 63)),
        Op::Shr => a >> (b & 63),
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::IsMultipleOf => (a.checked_rem(b).unwrap_or(a) == 0).into(),
        Op::Not => 1 - a,
        Op::Eq => (a == b).into(),
        Op::Ne => (a != b).into(),
        Op::Lt => (a < b).into(),
        Op::Le => (a <= b).into(),
        Op::Gt => (a > b).into(),
        Op::Ge => (a >= b).into(),
        Op::Cast if kind == Kind::Wrapping => (a as u8).into(),
        Op::Cast | Op::Signed => wrap(a),
        other => unreachable!("the grammar has no `{other:?}`"),
    })
}
