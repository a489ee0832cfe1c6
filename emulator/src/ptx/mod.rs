//! PTX as it is written: a syntax tree that borrows from the text.

mod lexer;
mod parser;
mod types;

pub use parser::parse;
pub use types::{Space, Type};

#[derive(Default)]
pub struct Module<'a> {
    pub version: (u32, u32),
    pub target: &'a str,
    pub variables: Vec<Variable<'a>>,
    pub functions: Vec<Function<'a>>,
}

pub struct Variable<'a> {
    pub name: &'a str,
    pub space: Space,
    pub element: Type,
    pub align: u64,
    /// Zero for an array of unstated length.
    pub bytes: u64,
    pub initial: Vec<Operand<'a>>,
}

#[derive(Default)]
pub struct Function<'a> {
    pub name: &'a str,
    pub is_kernel: bool,
    pub results: Vec<Variable<'a>>,
    pub parameters: Vec<Variable<'a>>,
    pub max_threads: Option<u32>,
    pub required_block: Option<[u32; 3]>,
    pub body: Vec<Statement<'a>>,
}

pub enum Statement<'a> {
    Scope(Vec<Statement<'a>>),
    /// With a count, this declares the registers `name0`, `name1` and so on.
    Registers {
        name: &'a str,
        count: Option<u64>,
        ty: Type,
    },
    Variable(Variable<'a>),
    Label(&'a str),
    BranchTargets(&'a str, Vec<Operand<'a>>),
    Instruction(Instruction<'a>),
}

pub struct Instruction<'a> {
    pub line: u32,
    pub guard: Option<Operand<'a>>,
    /// The name and modifiers, with dots between.
    pub opcode: &'a str,
    pub operands: Vec<Operand<'a>>,
}

pub enum Operand<'a> {
    /// A name, plus an offset.
    Name(&'a str, u64),
    Negated(&'a str),
    Literal(Literal),
    /// `{a, b}`, `(a, b)` or `a|b`.
    List(Vec<Operand<'a>>),
    /// `[a]`, or `[map, {x, y}]`.
    Address(Vec<Operand<'a>>),
}

#[derive(Clone, Copy)]
pub enum Literal {
    Integer(u64),
    Single(u32),
    Double(u64),
}

impl Literal {
    pub fn bits(self, ty: Type) -> u64 {
        match (self, ty) {
            (Self::Integer(1..), Type::Pred) => u64::MAX,
            (Self::Single(bits), Type::F64) => f64::from(f32::from_bits(bits)).to_bits(),
            (Self::Double(bits), Type::F32) => (f64::from_bits(bits) as f32).to_bits().into(),
            (Self::Single(bits), _) => bits.into(),
            (Self::Integer(bits) | Self::Double(bits), _) => bits,
        }
    }
}
