//! Resolves names, inlines calls and lays out memory.
//!
//! The result is one list of lines, in which only branches have a guard.

use crate::error::{Result, error, require};
use crate::machine::program::{Layout, Special};
use crate::ptx::{
    Function, Instruction, Literal, Module, Operand, Space, Statement, Type, Variable,
};
use std::collections::HashMap;

#[derive(Clone)]
pub enum Value {
    Register(usize),
    Negated(usize),
    Literal(Literal),
    Special(Special),
    /// An address within a state space.
    Symbol(Space, u64),
    /// The number of the basic block that it starts. Block 0 is the entry.
    Label(usize),
    List(Vec<Value>),
    Address {
        base: Box<Value>,
        offset: u64,
        coordinates: Vec<Value>,
    },
    /// `_`, a result that is not wanted.
    Sink,
}

pub struct Operation<'a> {
    pub line: u32,
    pub opcode: &'a str,
    pub operands: Vec<Value>,
}

pub enum Line<'a> {
    Label(usize),
    Branch { guard: Option<Value>, label: usize },
    Operation(Operation<'a>),
}

#[derive(Default)]
pub struct Flat<'a> {
    pub lines: Vec<Line<'a>>,
    pub registers: Vec<Type>,
    pub labels: usize,
    pub layout: Layout,
}

#[derive(Default)]
struct Scope<'a> {
    names: HashMap<&'a str, Value>,
    /// The stem, count and type of each numbered family of registers.
    families: Vec<(&'a str, u64, Type)>,
}

struct Flattener<'a> {
    module: &'a Module<'a>,
    globals: &'a HashMap<String, u64>,
    flat: Flat<'a>,
    scopes: Vec<Scope<'a>>,
    /// Shared variables keep one place, however often their function is inlined.
    shared: HashMap<&'a str, u64>,
    /// The functions being inlined, each with the label that `ret` goes to.
    calls: Vec<(&'a str, usize)>,
    local_top: u64,
}

pub fn flatten<'a>(
    module: &'a Module,
    kernel: &'a Function,
    globals: &'a HashMap<String, u64>,
) -> Result<Flat<'a>> {
    let (flat, scopes, shared, calls) = Default::default();
    let mut flattener = Flattener { module, globals, flat, scopes, shared, calls, local_top: 0 };
    let mut scope = Scope::default();
    for parameter in &kernel.parameters {
        let offset = flattener.flat.layout.add_parameter(parameter.bytes, parameter.align);
        scope.names.insert(parameter.name, Value::Symbol(Space::Param, offset));
    }
    let dynamic = module.variables.iter().filter(|it| it.space == Space::Shared && it.bytes == 0);
    flattener.flat.layout.place_dynamic_shared(dynamic.map(|it| it.align).max().unwrap_or(1));
    flattener.scope(scope, &kernel.body)?;
    Ok(flattener.flat)
}

impl<'a> Flattener<'a> {
    fn label(&mut self) -> usize {
        self.flat.labels += 1;
        self.flat.labels
    }

    fn register(&mut self, ty: Type) -> Value {
        self.flat.registers.push(ty);
        Value::Register(self.flat.registers.len() - 1)
    }

    fn scope(&mut self, mut scope: Scope<'a>, body: &'a [Statement]) -> Result {
        let (depth, local_top) = (self.scopes.len(), self.local_top);
        for statement in body {
            let (name, value) = match *statement {
                Statement::Label(name) => (name, Value::Label(self.label())),
                Statement::Registers { name, count: None, ty } => (name, self.register(ty)),
                Statement::Variable(ref variable) => (variable.name, self.place(variable)?),
                Statement::Registers { name, count: Some(count), ty } => {
                    scope.families.push((name, count, ty));
                    continue;
                }
                _ => continue,
            };
            scope.names.insert(name, value);
        }
        self.scopes.push(scope);
        for statement in body {
            match statement {
                Statement::Scope(inner) => self.scope(Scope::default(), inner)?,
                Statement::Label(name) => {
                    if let Value::Label(label) = self.scopes[depth].names[name] {
                        self.flat.lines.push(Line::Label(label));
                    }
                }
                Statement::BranchTargets(name, targets) => {
                    let targets = Value::List(self.values(targets)?);
                    self.scopes[depth].names.insert(name, targets);
                }
                Statement::Instruction(instruction) => {
                    self.instruction(instruction).map_err(|it| {
                        error!(INVALID_PTX, "PTX line {}: {}", instruction.line, it.reason)
                    })?
                }
                Statement::Registers { .. } | Statement::Variable(_) => {}
            }
        }
        self.scopes.pop();
        self.local_top = local_top;
        Ok(())
    }

    fn place(&mut self, variable: &Variable<'a>) -> Result<Value> {
        let layout = &mut self.flat.layout;
        match variable.space {
            Space::Shared => {
                let place = || layout.add_shared(variable.bytes, variable.align);
                Ok(Value::Symbol(
                    Space::Shared,
                    *self.shared.entry(variable.name).or_insert_with(place),
                ))
            }
            // The arguments of a call live in local memory.
            Space::Local | Space::Param => {
                let offset = self.local_top.next_multiple_of(variable.align);
                self.local_top = offset + variable.bytes;
                layout.local_bytes = layout.local_bytes.max(self.local_top);
                Ok(Value::Symbol(Space::Local, offset))
            }
            space => match self.globals.get(variable.name) {
                Some(&address) => Ok(Value::Symbol(space, address)),
                None => Err(error!(
                    INVALID_PTX,
                    "`{}` must be declared outside functions", variable.name
                )),
            },
        }
    }

    fn resolve(&mut self, name: &'a str) -> Result<Value> {
        for depth in (0..self.scopes.len()).rev() {
            let scope = &self.scopes[depth];
            if let Some(value) = scope.names.get(name) {
                return Ok(value.clone());
            }
            let family = scope.families.iter().find(|(stem, count, _)| {
                name.strip_prefix(stem)
                    .and_then(|it| it.parse::<u64>().ok())
                    .is_some_and(|it| it < *count)
            });
            if let Some(&(_, _, ty)) = family {
                let register = self.register(ty);
                self.scopes[depth].names.insert(name, register.clone());
                return Ok(register);
            }
        }
        if let Some(special) = Special::named(name) {
            return Ok(Value::Special(special));
        }
        match (name, self.module.variables.iter().find(|it| it.name == name)) {
            (_, Some(variable)) => self.place(variable),
            ("_", _) => Ok(Value::Sink),
            ("WARP_SZ", _) => Ok(Value::Literal(Literal::Integer(32))),
            _ => Err(error!(INVALID_PTX, "unknown name `{name}`")),
        }
    }

    fn values(&mut self, operands: &[Operand<'a>]) -> Result<Vec<Value>> {
        operands.iter().map(|it| self.value(it)).collect()
    }

    fn value(&mut self, operand: &Operand<'a>) -> Result<Value> {
        Ok(match *operand {
            Operand::Literal(literal) => Value::Literal(literal),
            Operand::List(ref items) => Value::List(self.values(items)?),
            Operand::Name(name, offset) => match self.resolve(name)? {
                Value::Symbol(space, address) => Value::Symbol(space, address.wrapping_add(offset)),
                value if offset == 0 => value,
                _ => return Err(error!(INVALID_PTX, "`{name}` cannot have an offset")),
            },
            Operand::Negated(name) => match self.resolve(name)? {
                Value::Register(register) => Value::Negated(register),
                _ => return Err(error!(INVALID_PTX, "`{name}` cannot be negated")),
            },
            Operand::Address(ref parts) => {
                let (base, offset) = match parts.first() {
                    Some(&Operand::Name(name, offset)) => (self.resolve(name)?, offset),
                    Some(other) => (self.value(other)?, 0),
                    None => return Err(error!(INVALID_PTX, "an address is empty")),
                };
                let coordinates = match parts.get(1) {
                    Some(Operand::List(items)) => self.values(items)?,
                    _ => Vec::new(),
                };
                Value::Address { base: Box::new(base), offset, coordinates }
            }
        })
    }

    fn instruction(&mut self, instruction: &'a Instruction) -> Result {
        let &Instruction { line, opcode, ref operands, .. } = instruction;
        let guard = instruction.guard.as_ref().map(|it| self.value(it)).transpose()?;
        if matches!(opcode, "bra" | "bra.uni") {
            let [Value::Label(label)] = self.values(operands)?[..] else {
                return Err(error!(INVALID_PTX, "`bra` needs a label"));
            };
            self.flat.lines.push(Line::Branch { guard, label });
            return Ok(());
        }
        let skip = guard.map(|guard| {
            let opposite = match guard {
                Value::Register(register) => Value::Negated(register),
                Value::Negated(register) => Value::Register(register),
                other => other,
            };
            let label = self.label();
            self.flat.lines.push(Line::Branch { guard: Some(opposite), label });
            label
        });
        match (opcode, self.calls.last()) {
            ("call" | "call.uni", _) => self.call(line, operands)?,
            ("ret" | "ret.uni", Some(&(_, label))) => {
                self.flat.lines.push(Line::Branch { guard: None, label })
            }
            _ => {
                let operands = self.values(operands)?;
                self.flat.lines.push(Line::Operation(Operation { line, opcode, operands }));
            }
        }
        self.flat.lines.extend(skip.map(Line::Label));
        Ok(())
    }

    fn call(&mut self, line: u32, operands: &'a [Operand]) -> Result {
        let (results, rest) = match operands {
            [Operand::List(results), rest @ ..] => (&results[..], rest),
            _ => (&[][..], operands),
        };
        let (name, arguments) = match *rest {
            [Operand::Name(name, 0)] => (name, &[][..]),
            [Operand::Name(name, 0), Operand::List(ref arguments)] => (name, &arguments[..]),
            _ => return Err(error!(INVALID_PTX, "an indirect `call` is not emulated")),
        };
        if name == "__assertfail" {
            self.flat.lines.push(Line::Operation(Operation {
                line,
                opcode: name,
                operands: Vec::new(),
            }));
            return Ok(());
        }
        let callee = self.module.functions.iter().find(|it| it.name == name);
        let callee =
            callee.ok_or_else(|| error!(INVALID_PTX, "`{name}` is called but not defined"))?;
        require!(
            self.calls.iter().all(|it| it.0 != name),
            INVALID_PTX,
            "the recursion of `{name}` is not emulated"
        );
        let mut scope = Scope::default();
        for (formal, actual) in
            callee.results.iter().zip(results).chain(callee.parameters.iter().zip(arguments))
        {
            scope.names.insert(formal.name, self.value(actual)?);
        }
        let end = self.label();
        self.calls.push((name, end));
        let callers = std::mem::take(&mut self.scopes);
        self.scope(scope, &callee.body)?;
        self.scopes = callers;
        self.calls.pop();
        self.flat.lines.push(Line::Label(end));
        Ok(())
    }
}
