//! Branches and loops, in the few forms that CubeCL's optimiser can take.
//!
//! That optimiser runs for CUDA and SPIR-V, and panics at a block that cannot be reached, such as
//! the way back to the top of a loop that ends with a break. So every exit is put in a branch.
//!
//! For SPIR-V it also moves code in front of breaks and gives returns a wrong merge block, and
//! drivers refuse the result. So there an exit only clears a flag, which guards all that follows.

use cubecl::ir::{
    self, BinaryOperator, Branch, Comparison, ConstantValue, Operation, Scope, Variable,
};

use super::target::Dialect;
use super::translate::{Translator, compute, scalar_type, word};
use crate::element::ElementType::{Bool, U32};
use crate::gpu_compiler::shader::Instruction;

/// Marked code opens no scope, so its instructions join the block around it.
fn flatten<'a>(block: &'a [Instruction], flat: &mut Vec<&'a Instruction>) {
    for instruction in block {
        match instruction {
            Instruction::Apart { body, .. } => flatten(body, flat),
            _ => flat.push(instruction),
        }
    }
}

fn set(scope: &mut Scope, flag: Variable, value: usize) {
    scope.register(ir::Instruction::new(Operation::Copy(word(value)), flag));
}

fn leave_if(scope: &mut Scope, holds: bool, exit: Branch) {
    let (cond, mut then) =
        (Variable::constant(ConstantValue::Bool(holds), scalar_type(Bool)), scope.child());
    then.register(exit);
    scope.register(Branch::If(Box::new(ir::If { cond, scope: then })));
}

impl Translator {
    pub fn whole(&mut self, scope: &mut Scope, body: &[Instruction]) {
        if self.dialect == Dialect::SpirV {
            self.raise_flag(scope);
        }
        self.block(scope, body);
    }

    fn raise_flag(&mut self, scope: &mut Scope) -> Variable {
        let flag = self.mutable(scope, U32);
        set(scope, flag, 1);
        self.running.push(flag);
        flag
    }

    pub fn block(&mut self, scope: &mut Scope, block: &[Instruction]) {
        let mut flat = Vec::new();
        flatten(block, &mut flat);
        self.sequence(scope, &flat);
    }

    fn sequence(&mut self, scope: &mut Scope, mut rest: &[&Instruction]) {
        while let Some(&instruction) = rest.split_off_first() {
            self.instruction(scope, instruction);
            if let Some(&flag) =
                self.running.last().filter(|_| !rest.is_empty() && instruction.exits())
            {
                let is_raised = Comparison::NotEqual(BinaryOperator { lhs: flag, rhs: word(0) });
                let (cond, mut then) =
                    (compute(scope, scalar_type(Bool), is_raised), scope.child());
                self.sequence(&mut then, rest);
                return scope.register(Branch::If(Box::new(ir::If { cond, scope: then })));
            }
        }
    }

    fn child(&mut self, scope: &mut Scope, block: &[Instruction]) -> Scope {
        let mut child = scope.child();
        self.block(&mut child, block);
        child
    }

    pub fn control(&mut self, scope: &mut Scope, instruction: &Instruction) {
        match (instruction, &self.running[..]) {
            (Instruction::If { condition, then, otherwise }, _) => {
                let (cond, scope_if) = (self.value(scope, *condition), self.child(scope, then));
                let branch = if otherwise.is_empty() {
                    Branch::If(Box::new(ir::If { cond, scope: scope_if }))
                } else {
                    let scope_else = self.child(scope, otherwise);
                    Branch::IfElse(Box::new(ir::IfElse { cond, scope_if, scope_else }))
                };
                scope.register(branch);
            }
            (Instruction::Loop { body, .. }, []) => {
                let mut inside = self.child(scope, body);
                if !body.iter().any(Instruction::breaks) {
                    leave_if(&mut inside, false, Branch::Break);
                }
                scope.register(Branch::Loop(Box::new(ir::Loop { scope: inside })));
            }
            (Instruction::Loop { body, .. }, _) => self.flagged_loop(scope, body),
            (Instruction::Break, []) => leave_if(scope, true, Branch::Break),
            (Instruction::Break, &[.., flag]) => set(scope, flag, 0),
            (_, []) => leave_if(scope, true, Branch::Return),
            (_, flags) => flags.iter().for_each(|&flag| set(scope, flag, 0)),
        }
    }

    /// CubeCL reads the end of a range at each turn, so the flag can be that end.
    fn flagged_loop(&mut self, scope: &mut Scope, body: &[Instruction]) {
        let end = self.raise_flag(scope);
        if let Some(Instruction::Break | Instruction::Return) = body.last() {
            self.block(scope, body);
        } else {
            let (i, inside) = (self.mutable(scope, U32), self.child(scope, body));
            let (start, step) = (word(0), Some(word(0)));
            let range = ir::RangeLoop { i, start, end, step, inclusive: false, scope: inside };
            scope.register(Branch::RangeLoop(Box::new(range)));
        }
        self.running.pop();
    }
}
