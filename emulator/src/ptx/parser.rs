//! Builds the syntax tree.

use super::lexer::{Token, tokens};
use super::{Function, Instruction, Literal, Module, Operand, Space, Statement, Type, Variable};
use crate::error::{Error, Result, error};
use crate::image::parse_version;

pub fn parse(text: &str) -> Result<Module<'_>> {
    let mut parser = Parser { tokens: tokens(text), at: 0 };
    let mut module = Module::default();
    while !parser.peek().is_empty() {
        match parser.next() {
            ".version" => module.version = parser.word(parse_version)?,
            ".target" => {
                module.target = parser.next();
                parser.skip_line();
            }
            ".address_size" => parser.expect("64")?,
            ".file" => parser.skip_line(),
            ".section" => parser.skip_past("}"),
            ".pragma" => parser.skip_past(";"),
            ".visible" | ".extern" | ".weak" | ".common" => {}
            kind @ (".entry" | ".func") => {
                module.functions.extend(parser.function(kind == ".entry")?)
            }
            _ => {
                parser.at -= 1;
                module.variables.push(parser.variable()?);
                parser.expect(";")?;
            }
        }
    }
    Ok(module)
}

struct Parser<'a> {
    tokens: Vec<Token<'a>>,
    at: usize,
}

impl<'a> Parser<'a> {
    /// Empty at the end of the text.
    fn peek(&self) -> &'a str {
        self.tokens.get(self.at).map_or("", |it| it.text)
    }

    fn next(&mut self) -> &'a str {
        let text = self.peek();
        self.at += 1;
        text
    }

    fn accept(&mut self, text: &str) -> bool {
        let found = self.peek() == text;
        self.at += usize::from(found);
        found
    }

    fn line(&self) -> u32 {
        self.tokens.get(self.at).or(self.tokens.last()).map_or(0, |it| it.line)
    }

    fn unexpected(&self) -> Error {
        error!(INVALID_PTX, "PTX line {}: unexpected `{}`", self.line(), self.peek())
    }

    fn expect(&mut self, text: &str) -> Result {
        if self.accept(text) { Ok(()) } else { Err(self.unexpected()) }
    }

    fn word<T>(&mut self, read: impl FnOnce(&'a str) -> Option<T>) -> Result<T> {
        let value = read(self.peek()).ok_or_else(|| self.unexpected())?;
        self.at += 1;
        Ok(value)
    }

    fn name(&mut self) -> Result<&'a str> {
        self.word(|it| {
            it.starts_with(|c: char| c.is_alphabetic() || "_$%".contains(c)).then_some(it)
        })
    }

    fn ty(&mut self) -> Result<Type> {
        self.word(|it| Type::named(it.strip_prefix('.')?))
    }

    fn integer(&mut self) -> Result<u64> {
        let negative = self.accept("-");
        self.word(integer).map(|it| if negative { it.wrapping_neg() } else { it })
    }

    fn skip_line(&mut self) {
        let line = self.tokens.get(self.at - 1).map(|it| it.line);
        while self.tokens.get(self.at).is_some_and(|it| Some(it.line) == line) {
            self.at += 1;
        }
    }

    fn skip_past(&mut self, end: &str) {
        while ![end, ""].contains(&self.next()) {}
    }

    fn list<T>(&mut self, end: &str, item: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.accept(end) {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn variable(&mut self) -> Result<Variable<'a>> {
        let space = self.word(|it| Space::named(it.strip_prefix('.')?))?;
        let align = if self.accept(".align") { self.integer()? } else { 1 };
        let element = self.ty()?;
        if self.accept(".ptr") {
            // These describe what the parameter points to.
            while self.peek().starts_with('.') {
                if self.next() == ".align" {
                    self.integer()?;
                }
            }
        }
        let name = self.name()?;
        let mut bytes = element.bytes();
        while self.accept("[") {
            bytes *= if self.peek() == "]" { 0 } else { self.integer()? };
            self.expect("]")?;
        }
        let initial = match self.accept("=").then(|| self.operand()).transpose()? {
            Some(Operand::List(items)) => items,
            single => single.into_iter().collect(),
        };
        let bytes = bytes.max(initial.len() as u64 * element.bytes());
        Ok(Variable { name, space, element, align: align.max(element.bytes()), bytes, initial })
    }

    fn parameters(&mut self) -> Result<Vec<Variable<'a>>> {
        if self.accept("(") { self.list(")", Self::variable) } else { Ok(Vec::new()) }
    }

    fn extents(&mut self) -> Result<[u32; 3]> {
        let mut extents = [1; 3];
        for extent in &mut extents {
            *extent = self.integer()? as u32;
            if !self.accept(",") {
                break;
            }
        }
        Ok(extents)
    }

    /// Gives nothing for a prototype.
    fn function(&mut self, is_kernel: bool) -> Result<Option<Function<'a>>> {
        let (results, name, parameters) = (self.parameters()?, self.name()?, self.parameters()?);
        let mut function = Function { name, is_kernel, results, parameters, ..Function::default() };
        loop {
            if self.accept(".maxntid") {
                function.max_threads = Some(self.extents()?.iter().product());
            } else if self.accept(".reqntid") {
                function.required_block = Some(self.extents()?);
            } else if self.accept(".minnctapersm") || self.accept(".maxnreg") {
                self.integer()?;
            } else if self.accept(";") {
                return Ok(None);
            } else if !self.accept(".noreturn") {
                self.expect("{")?;
                function.body = self.scope()?;
                return Ok(Some(function));
            }
        }
    }

    fn scope(&mut self) -> Result<Vec<Statement<'a>>> {
        let mut body = Vec::new();
        while !self.accept("}") {
            if self.accept("{") {
                body.push(Statement::Scope(self.scope()?));
            } else if self.accept(".reg") {
                let ty = self.ty()?;
                let names = self.list(";", Self::register_range)?;
                body.extend(names.into_iter().map(|(name, count)| Statement::Registers {
                    name,
                    count,
                    ty,
                }));
            } else if self.accept(".loc") {
                self.skip_line();
            } else if self.accept(".pragma") {
                self.skip_past(";");
            } else if self.peek().starts_with('.') {
                body.push(Statement::Variable(self.variable()?));
                self.expect(";")?;
            } else if !self.accept(";") {
                body.push(self.label_or_instruction()?);
            }
        }
        Ok(body)
    }

    fn register_range(&mut self) -> Result<(&'a str, Option<u64>)> {
        let name = self.name()?;
        if !self.accept("<") {
            return Ok((name, None));
        }
        let count = self.integer()?;
        self.expect(">")?;
        Ok((name, Some(count)))
    }

    fn label_or_instruction(&mut self) -> Result<Statement<'a>> {
        let line = self.line();
        let guard = self.accept("@").then(|| self.operand()).transpose()?;
        let opcode = self.name()?;
        Ok(if !self.accept(":") {
            let operands = self.list(";", Self::operand)?;
            Statement::Instruction(Instruction { line, guard, opcode, operands })
        } else if self.accept(".branchtargets") {
            Statement::BranchTargets(opcode, self.list(";", Self::operand)?)
        } else {
            Statement::Label(opcode)
        })
    }

    fn operand(&mut self) -> Result<Operand<'a>> {
        if self.accept("{") {
            return self.list("}", Self::operand).map(Operand::List);
        } else if self.accept("(") {
            return self.list(")", Self::operand).map(Operand::List);
        } else if self.accept("[") {
            return self.list("]", Self::operand).map(Operand::Address);
        } else if self.accept("!") {
            return self.name().map(Operand::Negated);
        } else if self.peek().starts_with(|it: char| it.is_ascii_digit() || it == '-') {
            let negative = self.accept("-");
            return self.word(|it| literal(it, negative)).map(Operand::Literal);
        }
        let mut name = self.name()?;
        if name == "generic" && self.accept("(") {
            name = self.name()?;
            self.expect(")")?;
        }
        let offset = if self.accept("+") || self.peek() == "-" { self.integer()? } else { 0 };
        let first = Operand::Name(name, offset);
        Ok(if self.accept("|") { Operand::List(vec![first, self.operand()?]) } else { first })
    }
}

fn integer(text: &str) -> Option<u64> {
    let text = text.trim_end_matches('U');
    let (digits, radix) = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&text[2..], 16),
        [b'0', b'b' | b'B', ..] => (&text[2..], 2),
        [b'0', ..] => (text, 8),
        _ => (text, 10),
    };
    u64::from_str_radix(digits, radix).ok()
}

fn literal(text: &str, negative: bool) -> Option<Literal> {
    let sign = u64::from(negative) << 63;
    Some(match text.as_bytes() {
        [b'0', b'f' | b'F', ..] => {
            Literal::Single(u32::from_str_radix(&text[2..], 16).ok()? ^ (sign >> 32) as u32)
        }
        [b'0', b'd' | b'D', ..] => {
            Literal::Double(u64::from_str_radix(&text[2..], 16).ok()? ^ sign)
        }
        _ if text.contains('.') => Literal::Double(text.parse::<f64>().ok()?.to_bits() ^ sign),
        _ if negative => Literal::Integer(integer(text)?.wrapping_neg()),
        _ => Literal::Integer(integer(text)?),
    })
}
