//! Rewrites a shader in CubeCL's IR, instruction by instruction.

use std::collections::HashMap;

use cubecl::ir::{
    self, AddressType, Arithmetic, AtomicOp, BinaryOperator, Bitwise, Builtin, Comparison,
    ConstantValue, ElemType, FloatKind, IntKind, ManagedVariable, Operation, Operator, Scope,
    StorageType, Synchronization, Type, UIntKind, UnaryOperator, Variable,
};
use cubecl::prelude::{CubeDim, KernelBuilder, KernelDefinition, KernelSettings};

use super::floats::StrictFloats;
use super::planes;
use super::target::{Dialect, Target};
use super::tiles::Tiles;
use crate::element::{ElementType, Scalar};
use crate::gpu_compiler::analysis::SHARED_ALIGNMENT;
use crate::gpu_compiler::plan::evaluate::{to_float, to_integer};
use crate::gpu_compiler::shader::{
    Cell, Input, Instruction, Memory, Register, Shader, Update, Value, contains,
};
use crate::program::Primitive;

pub fn element(ty: ElementType) -> ElemType {
    match ty {
        ElementType::F16 => ElemType::Float(FloatKind::F16),
        ElementType::Bf16 => ElemType::Float(FloatKind::BF16),
        ElementType::F32 => ElemType::Float(FloatKind::F32),
        ElementType::F64 => ElemType::Float(FloatKind::F64),
        ElementType::I8 => ElemType::Int(IntKind::I8),
        ElementType::I16 => ElemType::Int(IntKind::I16),
        ElementType::I32 => ElemType::Int(IntKind::I32),
        ElementType::I64 | ElementType::Isize => ElemType::Int(IntKind::I64),
        ElementType::U8 => ElemType::UInt(UIntKind::U8),
        ElementType::U16 => ElemType::UInt(UIntKind::U16),
        ElementType::U32 => ElemType::UInt(UIntKind::U32),
        ElementType::U64 | ElementType::Usize => ElemType::UInt(UIntKind::U64),
        ElementType::Bool => ElemType::Bool,
        stored => unreachable!("a program has only the units of `{stored}`"),
    }
}

pub fn scalar_type(ty: ElementType) -> Type {
    Type::scalar(element(ty))
}

pub fn address_type(shader: &Shader) -> AddressType {
    if shader.wide_addresses { AddressType::U64 } else { AddressType::U32 }
}

/// CubeCL's code for AMD's tensor cores takes a unit's `x` for its place in a plane of 32.
pub fn cube_dim(shader: &Shader, dialect: Dialect) -> CubeDim {
    if dialect == Dialect::Hip && !shader.fragments.is_empty() {
        CubeDim::new_2d(32, shader.units / 32)
    } else {
        CubeDim::new_1d(shader.units)
    }
}

pub fn translate(shader: &Shader, target: impl Into<Target>) -> KernelDefinition {
    let Target { dialect, least_plane, has_fast_maths, .. } = target.into();
    let mut builder = KernelBuilder::new();
    address_type(shader).register(&mut builder.scope);
    let tiles = Tiles::declare(&mut builder, shader);
    let mut memory = HashMap::new();
    for (position, buffer) in shader.buffers.iter().enumerate() {
        let storage = if buffer.atomic { StorageType::Atomic } else { StorageType::Scalar };
        let scalar = Type::new(storage(element(buffer.ty)));
        let ty = if buffer.lanes > 1 { scalar.with_vector_size(buffer.lanes) } else { scalar };
        let array = if buffer.written { builder.output_array(ty) } else { builder.input_array(ty) };
        memory.insert(Memory::Buffer(position), *array);
    }
    for (position, &(ty, len)) in shader.shared.iter().enumerate() {
        let alignment = dialect.is_cpp().then_some(SHARED_ALIGNMENT);
        let this = Memory::Shared(position);
        let is_update = |it: &_| matches!(*it, Instruction::Atomic { to, .. } if to == this);
        let storage = if contains(&shader.body, &is_update) {
            StorageType::Atomic
        } else {
            StorageType::Scalar
        };
        let array =
            builder.scope.create_shared_array(Type::new(storage(element(ty))), len, alignment);
        memory.insert(this, *array);
    }
    for (position, &(ty, len)) in shader.private.iter().enumerate() {
        let array = builder.scope.create_local_array(scalar_type(ty), len);
        memory.insert(Memory::Private(position), *array);
    }
    let word = element(ElementType::U32).into();
    let parameters = shader.parameters.iter().map(|_| *builder.scalar(word)).collect();
    let mut translator = Translator {
        dialect,
        least_plane,
        strict_floats: dialect
            .hides_floats()
            .then(|| StrictFloats::new(shader, *builder.scalar(word), has_fast_maths)),
        memory,
        parameters,
        tiles,
        running: Vec::new(),
        variables: HashMap::new(),
        mutables: Vec::new(),
    };
    translator.whole(&mut builder.scope, &shader.body);

    // The prefix keeps the name clear of every target's keywords.
    let name: String =
        shader.name.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '_').collect();
    let settings = KernelSettings::default().kernel_name(format!("kernel_{name}"));
    builder.build(settings.cube_dim(cube_dim(shader, dialect)).address_type(address_type(shader)))
}

pub struct Translator {
    pub dialect: Dialect,
    least_plane: Option<u32>,
    strict_floats: Option<StrictFloats>,
    pub memory: HashMap<Memory, Variable>,
    parameters: Vec<Variable>,
    pub tiles: Tiles,
    /// In SPIR-V, a `u32` for the shader and for each open loop, which is 1 until that is left.
    pub running: Vec<Variable>,
    /// By the id of a register or a cell.
    variables: HashMap<usize, Variable>,
    /// CubeCL reuses a mutable variable once its handle is dropped.
    mutables: Vec<ManagedVariable>,
}

pub fn compute(scope: &mut Scope, ty: Type, operation: impl Into<Operation>) -> Variable {
    let out = *scope.create_local(ty);
    scope.register(ir::Instruction::new(operation, out));
    out
}

pub fn apply(scope: &mut Scope, op: Primitive, ty: ElementType, inputs: &[Variable]) -> Variable {
    compute(scope, scalar_type(ty), operation(op, inputs))
}

fn index(list: Variable, index: Variable) -> Operator {
    Operator::UncheckedIndex(ir::IndexOperator { list, index, vector_size: 0, unroll_factor: 1 })
}

impl Translator {
    pub fn mutable(&mut self, scope: &mut Scope, ty: ElementType) -> Variable {
        self.mutables.push(scope.create_local_mut(scalar_type(ty)));
        *self.mutables[self.mutables.len() - 1]
    }

    fn cell(&mut self, scope: &mut Scope, cell: Cell) -> Variable {
        let variable = self.variables.get(&cell.id).copied();
        let variable = variable.unwrap_or_else(|| self.mutable(scope, cell.ty));
        *self.variables.entry(cell.id).or_insert(variable)
    }

    fn define(&mut self, scope: &mut Scope, to: Register, operation: impl Into<Operation>) {
        self.variables.insert(to.id, compute(scope, scalar_type(to.ty), operation));
    }

    pub fn value(&mut self, scope: &mut Scope, value: Value) -> Variable {
        let constant = match value {
            Value::Register(register) => return self.variables[&register.id],
            Value::Constant(constant) => constant,
        };
        let Scalar { ty, raw } = constant;
        let fast_maths = self.strict_floats.as_ref().and_then(|floats| floats.fast_maths);
        if let Some(fast_maths) = fast_maths.filter(|_| ty == ElementType::F32) {
            return fast_maths.constant(scope, raw as u32);
        }
        let literal = if ty == ElementType::Bool {
            ConstantValue::Bool(raw != 0)
        } else if ty.is_signed_integer() {
            ConstantValue::Int(to_integer(constant) as i64)
        } else if !ty.is_float() {
            ConstantValue::UInt(raw)
        } else if ty.size() == 2 {
            let input = self.value(scope, Value::Constant(Scalar::new(to_float(constant) as f32)));
            return compute(scope, scalar_type(ty), Operator::Cast(UnaryOperator { input }));
        } else if raw == 0 || (1e-30..1e30).contains(&to_float(constant).abs()) {
            ConstantValue::Float(to_float(constant))
        } else {
            // No target has literals for all of these, and only a variable can be reinterpreted.
            let bits_type = if ty.size() == 8 { ElementType::U64 } else { ElementType::U32 };
            let input = self.mutable(scope, bits_type);
            let bits = Variable::constant(ConstantValue::UInt(raw), scalar_type(bits_type));
            scope.register(ir::Instruction::new(Operation::Copy(bits), input));
            return compute(scope, scalar_type(ty), Operator::Reinterpret(UnaryOperator { input }));
        };
        Variable::constant(literal, scalar_type(ty))
    }

    fn values(&mut self, scope: &mut Scope, values: &[Value]) -> Vec<Variable> {
        values.iter().map(|&value| self.value(scope, value)).collect()
    }

    pub fn instruction(&mut self, scope: &mut Scope, instruction: &Instruction) {
        if let Some(floats) = &mut self.strict_floats {
            floats.follow(instruction);
        }
        match *instruction {
            Instruction::Input { to, from } => {
                let builtin = |which| Variable::builtin(which, element(ElementType::U32).into());
                let input = match from {
                    Input::Unit if self.dialect == Dialect::Hip => builtin(Builtin::UnitPos),
                    Input::Unit => builtin(Builtin::UnitPosX),
                    Input::Cube => builtin(Builtin::CubePosX),
                    Input::Parameter(position) => self.parameters[position],
                };
                self.define(scope, to, Operation::Copy(input));
            }
            Instruction::Compute { to, op, ref inputs } => {
                let mut variables = self.values(scope, inputs);
                if let Primitive::AddDot { signed } = op {
                    for (word, signed) in variables.iter_mut().zip(signed) {
                        let ty = if signed { ElementType::I32 } else { ElementType::U32 };
                        *word = apply(scope, Primitive::Cast, ty, &[*word]);
                    }
                }
                let is_term =
                    op == Primitive::MulAdd && inputs[1].constant().map(to_float) == Some(1.0);
                let result = match &self.strict_floats {
                    // The addition of a sum. As a product, it would cost NVIDIA's compiler registers.
                    None if is_term => {
                        apply(scope, Primitive::Add, to.ty, &[variables[0], variables[2]])
                    }
                    Some(floats) if inputs[0].ty().is_float() => {
                        floats.apply(scope, (op, to.ty), inputs, variables)
                    }
                    _ => apply(scope, op, to.ty, &variables),
                };
                self.variables.insert(to.id, result);
            }
            Instruction::Get { to, from } => {
                let cell = self.cell(scope, from);
                self.define(scope, to, Operation::Copy(cell));
            }
            Instruction::Set { to, value } => {
                let (cell, value) = (self.cell(scope, to), self.value(scope, value));
                scope.register(ir::Instruction::new(Operation::Copy(value), cell));
            }
            Instruction::Load { ref to, from, index: at } => self.load(scope, to, from, at),
            Instruction::Store { to, index, ref values } => {
                let (list, index) = (self.memory[&to], self.value(scope, index));
                let value = match self.values(scope, values) {
                    inputs if inputs.len() == 1 => inputs[0],
                    inputs => compute(
                        scope,
                        list.ty,
                        Operator::InitVector(ir::VectorInitOperator { inputs }),
                    ),
                };
                let store =
                    ir::IndexAssignOperator { index, value, vector_size: 0, unroll_factor: 1 };
                scope.register(ir::Instruction::new(Operator::UncheckedIndexAssign(store), list));
            }
            Instruction::Atomic { old, to, index: at, update } => {
                let (list, at) = (self.memory[&to], self.value(scope, at));
                let pointer = compute(scope, list.ty, index(list, at));
                // CubeCL's optimiser takes a pointer that is only compared and swapped for unused.
                if self.dialect == Dialect::SpirV && matches!(update, Update::CompareAndSwap { .. })
                {
                    compute(
                        scope,
                        scalar_type(old.ty),
                        AtomicOp::Load(UnaryOperator { input: pointer }),
                    );
                }
                let update = self.update(scope, pointer, update);
                self.define(scope, old, update);
            }
            Instruction::Shuffle { to, value, lane } => {
                let (value, lane) = (self.value(scope, value), self.value(scope, lane));
                self.variables.insert(to.id, planes::shuffle(scope, self.least_plane, value, lane));
            }
            Instruction::Any { to, value } => {
                let value = self.value(scope, value);
                self.variables.insert(to.id, planes::any(scope, self.least_plane, value));
            }
            Instruction::MoveFragment { .. }
            | Instruction::MultiplyFragments(_)
            | Instruction::StartCopy { .. }
            | Instruction::AwaitCopy { .. } => self.on_tiles(scope, instruction),
            Instruction::Barrier { buffers } => {
                scope.register(Synchronization::SyncCube);
                // In CUDA and HIP the one barrier orders all memory.
                if buffers && !self.dialect.is_cpp() {
                    scope.register(Synchronization::SyncStorage);
                }
            }
            Instruction::Apart { ref body, .. } => self.block(scope, body),
            Instruction::If { .. }
            | Instruction::Loop { .. }
            | Instruction::Break
            | Instruction::Return => {
                self.control(scope, instruction);
            }
        }
    }

    fn load(&mut self, scope: &mut Scope, to: &[Register], from: Memory, at: Value) {
        let (list, at) = (self.memory[&from], self.value(scope, at));
        if let [only] = *to {
            return self.define(scope, only, index(list, at));
        }
        let vector = compute(scope, list.ty, index(list, at));
        for (lane, &register) in (0..).zip(to) {
            self.define(scope, register, index(vector, word(lane)));
        }
    }

    fn update(&mut self, scope: &mut Scope, pointer: Variable, update: Update) -> AtomicOp {
        let mut with = |value| BinaryOperator { lhs: pointer, rhs: self.value(scope, value) };
        match update {
            Update::Load => AtomicOp::Load(UnaryOperator { input: pointer }),
            Update::Swap(value) => AtomicOp::Swap(with(value)),
            Update::With(Primitive::Add, value) => AtomicOp::Add(with(value)),
            Update::With(Primitive::Min, value) => AtomicOp::Min(with(value)),
            Update::With(Primitive::Max, value) => AtomicOp::Max(with(value)),
            Update::With(Primitive::And, value) => AtomicOp::And(with(value)),
            Update::With(Primitive::Or, value) => AtomicOp::Or(with(value)),
            Update::With(op, _) => unreachable!("no shader has an atomic {op:?}"),
            Update::CompareAndSwap { expected, new } => {
                let (cmp, val) = (with(expected).rhs, with(new).rhs);
                AtomicOp::CompareAndSwap(ir::CompareAndSwapOperator { input: pointer, cmp, val })
            }
        }
    }
}

fn operation(op: Primitive, inputs: &[Variable]) -> Operation {
    use Primitive as P;
    let one = UnaryOperator { input: inputs[0] };
    let two = || BinaryOperator { lhs: inputs[0], rhs: inputs[1] };
    let is_bool = inputs[0].ty.is_bool();
    match op {
        P::Copy => Operation::Copy(inputs[0]),
        P::Select => {
            Operator::Select(ir::Select { cond: inputs[0], then: inputs[1], or_else: inputs[2] })
                .into()
        }
        P::Cast | P::ToI32InRange => Operator::Cast(one).into(),
        P::BitCast => Operator::Reinterpret(one).into(),
        P::Eq => Comparison::Equal(two()).into(),
        P::Lt => Comparison::Lower(two()).into(),
        P::Le => Comparison::LowerEqual(two()).into(),
        P::Add => Arithmetic::Add(two()).into(),
        P::Sub => Arithmetic::Sub(two()).into(),
        P::Mul => Arithmetic::Mul(two()).into(),
        P::Div => Arithmetic::Div(two()).into(),
        P::Rem => Arithmetic::Modulo(two()).into(),
        P::Neg => Arithmetic::Neg(one).into(),
        P::Min => Arithmetic::Min(two()).into(),
        P::Max => Arithmetic::Max(two()).into(),
        P::And if is_bool => Operator::And(two()).into(),
        P::Or if is_bool => Operator::Or(two()).into(),
        P::Xor if is_bool => Comparison::NotEqual(two()).into(),
        P::Not if is_bool => Operator::Not(one).into(),
        P::And => Bitwise::BitwiseAnd(two()).into(),
        P::Or => Bitwise::BitwiseOr(two()).into(),
        P::Xor => Bitwise::BitwiseXor(two()).into(),
        P::Not => Bitwise::BitwiseNot(one).into(),
        P::Shl => Bitwise::ShiftLeft(two()).into(),
        P::Shr => Bitwise::ShiftRight(two()).into(),
        P::CountOnes => Bitwise::CountOnes(one).into(),
        P::LeadingZeros => Bitwise::LeadingZeros(one).into(),
        // CubeCL has no such operation, so CUDA's prelude gives `fma` of integers that meaning.
        P::MulAdd | P::AddDot { .. } => {
            Arithmetic::Fma(ir::FmaOperator { a: inputs[0], b: inputs[1], c: inputs[2] }).into()
        }
        P::Sqrt => Arithmetic::Sqrt(one).into(),
        P::Abs => Arithmetic::Abs(one).into(),
        P::Floor => Arithmetic::Floor(one).into(),
        P::Ceil => Arithmetic::Ceil(one).into(),
        P::Trunc => Arithmetic::Trunc(one).into(),
        P::RoundTiesEven => Arithmetic::Round(one).into(),
        P::CheckedAdd | P::CheckedSub | P::CheckedMul | P::IsNan => {
            unreachable!("a shader spells out {op:?}")
        }
    }
}

pub fn word(value: usize) -> Variable {
    Variable::constant(ConstantValue::UInt(value as u64), scalar_type(ElementType::U32))
}
