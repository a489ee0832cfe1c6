//! What each instruction means, as the PTX ISA states it.

/// Evaluates the body with the name bound to the Rust type of an integer type.
macro_rules! with_integer {
    ($decoder:ident, $ty:expr, $name:ident => $body:expr) => {
        with_integer!($decoder, $ty, $name => $body; U16 u16, S16 i16, U32 u32, S32 i32, U64 u64, S64 i64)
    };
    ($decoder:ident, $ty:expr, $name:ident => $body:expr; $($variant:ident $rust:ty),*) => {
        match $ty {
            $(Type::$variant => {
                type $name = $rust;
                $body
            })*
            _ => Err($decoder.unknown()),
        }
    };
}

mod atomic;
mod bits;
mod bulk;
mod collective;
mod compare;
mod convert;
mod float;
mod integer;
mod matrix;
mod memory;
mod moves;
mod rounding;

pub use convert::round_to_tf32;

use crate::error::{Result, error};
use crate::lower::{Decoder, Value};
use crate::machine::program::End;
use crate::ptx::Type;

pub fn decode(decoder: &mut Decoder) -> Result {
    match decoder.name {
        "add" | "sub" | "mul" | "mad" | "fma" | "div" | "rem" | "min" | "max" | "abs" | "neg"
        | "addc" | "subc" | "madc" | "mul24" | "mad24" | "sad" | "rcp" | "sqrt" | "rsqrt"
        | "sin" | "cos" | "ex2" | "lg2" | "tanh" | "copysign" | "testp" => match decoder.ty()? {
            ty if ty.is_float() => float::decode(decoder, ty),
            ty => integer::decode(decoder, ty),
        },
        "and" | "or" | "xor" | "not" | "cnot" | "shl" | "shr" | "shf" | "lop3" | "prmt" | "bfe"
        | "bfi" | "bfind" | "brev" | "clz" | "popc" => bits::decode(decoder),
        "dp2a" | "dp4a" => integer::dot(decoder),
        "setp" | "set" => compare::compare(decoder),
        "selp" => compare::select(decoder),
        "cvt" => convert::decode(decoder),
        "mov" => moves::copy(decoder),
        "cvta" => moves::convert_address(decoder),
        "isspacep" => moves::test_space(decoder),
        "ld" | "ldu" => memory::load(decoder),
        "st" => memory::store(decoder),
        "atom" | "red" => atomic::decode(decoder),
        "fence" | "membar" => atomic::fence(decoder),
        "bar" | "barrier" => collective::barrier(decoder),
        "shfl" => collective::shuffle(decoder),
        "vote" => collective::vote(decoder),
        "redux" => collective::reduce(decoder),
        "elect" => collective::elect(decoder),
        "activemask" => collective::active_mask(decoder),
        "wmma" => matrix::decode(decoder),
        "mbarrier" => bulk::mbarrier(decoder),
        "cp" => bulk::copy(decoder),
        _ => control(decoder),
    }
}

fn control(decoder: &mut Decoder) -> Result {
    decoder.flag("uni");
    match decoder.name {
        "ret" | "exit" => decoder.end = Some(End::Exit),
        "brx" => {
            decoder.require_one_of(&["idx"])?;
            let targets = decoder.items(1)?.iter().map(|it| match *it {
                Value::Label(label) => Ok(label),
                _ => Err(decoder.unknown()),
            });
            let targets = targets.collect::<Result<_>>()?;
            decoder.end = Some(End::Table { index: decoder.source(0, Type::U32)?, targets });
        }
        "trap" => decoder.effect(|_, _, _| Err(error!(LAUNCH_FAILED, "a thread traps"))),
        "__assertfail" => decoder.effect(|_, _, _| Err(error!(ASSERT, "an assertion fails"))),
        // A sleep may last for no time at all.
        "nanosleep" => drop(decoder.ty()?),
        _ => return Err(decoder.unknown()),
    }
    Ok(())
}
