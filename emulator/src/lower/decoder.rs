//! Reads one instruction's modifiers and operands, and appends its steps to a block.

use super::flatten::{Operation, Value};
use super::rows::Rows;
use crate::error::{Error, Result, error, require};
use crate::machine::memory::Address;
use crate::machine::program::{BasicBlock, End, Footprint, Preset, Step};
use crate::machine::registers::{Lane, Mask, Registers, Row, each_lane, lanes};
use crate::machine::{Machine, Warp};
use crate::ptx::{Space, Type};

pub struct Decoder<'a> {
    pub name: &'a str,
    pub operands: &'a [Value],
    pub rows: &'a mut Rows,
    pub footprint: &'a mut Footprint,
    /// Set by an instruction that ends its block.
    pub end: Option<End>,
    /// Those not yet understood. Any that remain make the instruction an error.
    modifiers: Vec<&'a str>,
    line: u32,
    target: u32,
    block: &'a mut BasicBlock,
    temporaries: usize,
    /// Narrow results that must be extended into wide registers afterwards.
    extensions: Vec<(Row, Row, Type)>,
}

impl<'a> Decoder<'a> {
    pub(super) fn new(
        operation: &'a Operation,
        target: u32,
        rows: &'a mut Rows,
        footprint: &'a mut Footprint,
        block: &'a mut BasicBlock,
    ) -> Self {
        let mut parts = operation.opcode.split('.');
        Self {
            name: parts.next().unwrap_or_default(),
            modifiers: parts.collect(),
            operands: &operation.operands,
            line: operation.line,
            end: None,
            temporaries: 0,
            extensions: Vec::new(),
            target,
            rows,
            footprint,
            block,
        }
    }

    pub(super) fn decode(mut self) -> Result<Option<End>> {
        self.block.cost += 1;
        crate::isa::decode(&mut self)?;
        require!(
            self.modifiers.is_empty(),
            INVALID_PTX,
            "is not emulated with .{}",
            self.modifiers[0]
        );
        for (wide, narrow, ty) in std::mem::take(&mut self.extensions) {
            if ty.is_signed() {
                self.map(wide, narrow, |it: i32| i64::from(it));
            } else {
                self.map(wide, narrow, |it: u32| u64::from(it));
            }
        }
        Ok(self.end)
    }

    pub fn unknown(&self) -> Error {
        error!(INVALID_PTX, "is not emulated")
    }

    pub fn needs(&self, architecture: u32) -> Result {
        require!(
            self.target >= architecture,
            INVALID_PTX,
            "needs sm_{architecture}, not sm_{}",
            self.target
        );
        Ok(())
    }

    /// Adds to the modelled time, in units of a plain instruction.
    pub fn charge(&mut self, cost: u64) {
        self.block.cost += cost;
    }

    /// Removes the first modifier that `read` understands.
    pub fn take<T>(&mut self, read: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let (at, value) =
            self.modifiers.iter().enumerate().find_map(|(at, it)| Some((at, read(it)?)))?;
        self.modifiers.remove(at);
        Some(value)
    }

    pub fn flag(&mut self, name: &str) -> bool {
        self.one_of(&[name]).is_some()
    }

    pub fn one_of(&mut self, names: &[&str]) -> Option<&'a str> {
        self.take(|it| names.contains(&it).then_some(it))
    }

    pub fn require_one_of(&mut self, names: &[&str]) -> Result<&'a str> {
        self.one_of(names).ok_or_else(|| self.unknown())
    }

    pub fn ty(&mut self) -> Result<Type> {
        let ty = self.take(Type::named).ok_or_else(|| self.unknown())?;
        if matches!(ty.element(), Type::Bf16 | Type::Tf32) {
            self.needs(80)?;
        }
        Ok(ty)
    }

    pub fn space(&mut self) -> Space {
        self.take(Space::named).unwrap_or(Space::Generic)
    }

    pub fn operand(&self, index: usize) -> Result<&'a Value> {
        self.operands.get(index).ok_or_else(|| error!(INVALID_PTX, "has too few operands"))
    }

    /// The items of a list, or a lone operand.
    pub fn items(&self, index: usize) -> Result<&'a [Value]> {
        Ok(match self.operand(index)? {
            Value::List(items) if !items.is_empty() => items,
            other => std::slice::from_ref(other),
        })
    }

    pub fn temporary(&mut self, wide: bool) -> Row {
        self.temporaries += 1;
        self.rows.temporary(self.temporaries, wide)
    }

    pub fn constant(&mut self, bits: u64, ty: Type) -> Row {
        self.rows.preset(Preset::Constant(bits), ty.is_wide())
    }

    /// A row of the type's width that holds the value.
    pub fn read(&mut self, value: &Value, ty: Type) -> Result<Row> {
        Ok(match *value {
            Value::Literal(literal) => self.constant(literal.bits(ty), ty),
            Value::Symbol(_, address) => self.constant(address, ty),
            Value::Special(special) => self.rows.preset(Preset::Special(special), ty.is_wide()),
            Value::Negated(register) => {
                let row = self.temporary(false);
                self.map(row, self.rows.of_register[register], |it: u32| !it);
                row
            }
            Value::Register(register) => {
                let row = self.rows.of_register[register];
                if row.wide == ty.is_wide() {
                    return Ok(row);
                }
                require!(row.wide, INVALID_PTX, "reads a register that is too narrow");
                let narrow = self.temporary(false);
                self.map(narrow, row, |it: u64| it as u32);
                narrow
            }
            _ => return Err(error!(INVALID_PTX, "has an operand of the wrong kind")),
        })
    }

    /// A row of the type's width, from which a result reaches the register.
    pub fn write(&mut self, value: &Value, ty: Type) -> Result<Row> {
        let row = match *value {
            Value::Register(register) => self.rows.of_register[register],
            Value::Sink => self.temporary(ty.is_wide()),
            _ => return Err(error!(INVALID_PTX, "writes to something that is not a register")),
        };
        if row.wide == ty.is_wide() {
            return Ok(row);
        }
        require!(row.wide, INVALID_PTX, "writes a register that is too narrow");
        let narrow = self.temporary(false);
        self.extensions.push((row, narrow, ty));
        Ok(narrow)
    }

    pub fn source(&mut self, index: usize, ty: Type) -> Result<Row> {
        self.read(self.operand(index)?, ty)
    }

    pub fn sources(&mut self, index: usize, ty: Type) -> Result<Vec<Row>> {
        self.items(index)?.iter().map(|it| self.read(it, ty)).collect()
    }

    pub fn result(&mut self, ty: Type) -> Result<Row> {
        self.write(self.operand(0)?, ty)
    }

    pub fn results(&mut self, ty: Type) -> Result<Vec<Row>> {
        self.items(0)?.iter().map(|it| self.write(it, ty)).collect()
    }

    pub fn address(&mut self, index: usize, space: Space) -> Result<Address> {
        let Value::Address { ref base, offset, .. } = *self.operand(index)? else {
            return Err(error!(INVALID_PTX, "needs an address"));
        };
        let (base, space) = match **base {
            Value::Register(register) => (self.rows.of_register[register], space),
            Value::Symbol(home, address) => (self.constant(address, Type::U64), home),
            ref other => (self.read(other, Type::U64)?, space),
        };
        Ok(Address { base, offset, space })
    }

    /// Appends a step that touches only registers.
    pub fn compute(&mut self, step: impl Fn(&mut Registers, Mask) + Send + Sync + 'static) {
        self.block.steps.push(Step::Compute(Box::new(step)));
    }

    /// Appends a step that touches memory, or can fault.
    pub fn effect(
        &mut self,
        step: impl Fn(&mut Machine, &mut Warp, Mask) -> Result + Send + Sync + 'static,
    ) {
        self.block.steps.push(Step::Effect(Box::new(step), self.line));
    }

    pub fn map<A: Lane, D: Lane>(
        &mut self,
        d: Row,
        a: Row,
        f: impl Fn(A) -> D + Send + Sync + 'static,
    ) {
        self.compute(move |file, mask| {
            let a = file.get::<A::Raw>(a);
            file.put(d, mask, each_lane(|i| f(A::from_raw(a[i])).into_raw()));
        });
    }

    /// This and the next two compute all 32 lanes, active or not, in a loop that vectorises. So `f`
    /// must be cheap, and must not panic on any value.
    pub fn unary<A: Lane, D: Lane>(
        &mut self,
        f: impl Fn(A) -> D + Send + Sync + 'static,
    ) -> Result {
        let (d, a) = (self.result(D::TYPE)?, self.source(1, A::TYPE)?);
        self.map(d, a, f);
        Ok(())
    }

    pub fn binary<A: Lane, B: Lane, D: Lane>(
        &mut self,
        f: impl Fn(A, B) -> D + Send + Sync + 'static,
    ) -> Result {
        let (d, a, b) = (self.result(D::TYPE)?, self.source(1, A::TYPE)?, self.source(2, B::TYPE)?);
        self.compute(move |file, mask| {
            let (a, b) = (file.get::<A::Raw>(a), file.get::<B::Raw>(b));
            file.put(d, mask, each_lane(|i| f(A::from_raw(a[i]), B::from_raw(b[i])).into_raw()));
        });
        Ok(())
    }

    pub fn ternary<A: Lane, C: Lane, D: Lane>(
        &mut self,
        f: impl Fn(A, A, C) -> D + Send + Sync + 'static,
    ) -> Result {
        let (d, a) = (self.result(D::TYPE)?, self.source(1, A::TYPE)?);
        let (b, c) = (self.source(2, A::TYPE)?, self.source(3, C::TYPE)?);
        self.compute(move |file, mask| {
            let (a, b, c) = (file.get::<A::Raw>(a), file.get::<A::Raw>(b), file.get::<C::Raw>(c));
            let out = each_lane(|i| {
                f(A::from_raw(a[i]), A::from_raw(b[i]), C::from_raw(c[i])).into_raw()
            });
            file.put(d, mask, out);
        });
        Ok(())
    }

    /// Computes the active lanes one by one, on the bits of sources extended as their types ask.
    pub fn by_lane<const N: usize>(
        &mut self,
        result: Type,
        types: [Type; N],
        f: impl Fn([u64; N]) -> u64 + Send + Sync + 'static,
    ) -> Result {
        require!(self.operands.len() == N + 1, INVALID_PTX, "is not emulated with these operands");
        let d = self.result(result)?;
        let mut rows = [Row::default(); N];
        for (index, row) in rows.iter_mut().enumerate() {
            *row = self.source(index + 1, types[index])?;
        }
        self.compute(move |file, mask| {
            for lane in lanes(mask) {
                let bits = f(std::array::from_fn(|at| types[at].extend(file.lane(rows[at], lane))));
                file.set_lane(d, lane, result.extend(bits));
            }
        });
        Ok(())
    }
}
