//! The primitives on single values, for the host's share of a kernel and for constant folding.

use half::{bf16, f16};

use crate::element::{Element, ElementType, Scalar, convert};
use crate::program::Primitive;

pub fn bit_width(ty: ElementType) -> u32 {
    if ty == ElementType::Bool { 1 } else { ty.size() as u32 * 8 }
}

/// The least and the greatest value of an integer type or `bool`.
pub fn limits(ty: ElementType) -> (i128, i128) {
    let values = 1i128 << bit_width(ty);
    if ty.is_signed_integer() { (-values / 2, values / 2 - 1) } else { (0, values - 1) }
}

pub fn to_integer(value: Scalar) -> i128 {
    let unused = 64 - bit_width(value.ty);
    if value.ty.is_signed_integer() {
        i128::from((value.raw << unused).cast_signed() >> unused)
    } else {
        i128::from(value.raw)
    }
}

/// The low bits of `value` as a `ty`.
pub fn wrapped(ty: ElementType, value: i128) -> Scalar {
    Scalar { ty, raw: value as u64 & (u64::MAX >> (64 - bit_width(ty))) }
}

pub fn to_float(value: Scalar) -> f64 {
    match value.ty {
        ElementType::F16 => value.get::<f16>().into(),
        ElementType::Bf16 => value.get::<bf16>().into(),
        ElementType::F32 => value.get::<f32>().into(),
        _ => value.get(),
    }
}

/// The nearest value of a float type.
pub fn rounded<T: Element>(ty: ElementType, value: T) -> Scalar {
    match ty {
        ElementType::F16 => Scalar::new::<f16>(convert(value)),
        ElementType::Bf16 => Scalar::new::<bf16>(convert(value)),
        ElementType::F32 => Scalar::new::<f32>(convert(value)),
        _ => Scalar::new::<f64>(convert(value)),
    }
}

/// The result, of type `ty`, or `None` if a checked primitive overflows.
pub fn evaluate(op: Primitive, ty: ElementType, inputs: &[Scalar]) -> Option<Scalar> {
    match op {
        Primitive::Copy | Primitive::BitCast => Some(Scalar { ty, raw: inputs[0].raw }),
        Primitive::Select => Some(inputs[if inputs[0].raw != 0 { 1 } else { 2 }]),
        Primitive::Cast | Primitive::ToI32InRange => Some(cast(inputs[0], ty)),
        _ if inputs[0].ty.is_float() => Some(on_floats(op, ty, inputs)),
        _ => on_integers(op, ty, inputs),
    }
}

/// As [`evaluate`], on a device whose `MulAdd` rounds once only if it `fuses`.
pub fn evaluate_on(
    fuses: bool,
    op: Primitive,
    ty: ElementType,
    inputs: &[Scalar],
) -> Option<Scalar> {
    match *inputs {
        [a, b, c] if op == Primitive::MulAdd && !fuses && ty.size() > 2 => {
            evaluate(Primitive::Add, ty, &[evaluate(Primitive::Mul, ty, &[a, b])?, c])
        }
        _ => evaluate(op, ty, inputs),
    }
}

/// As [`evaluate`], but `None` too if the result depends on the device.
pub fn fold(op: Primitive, ty: ElementType, inputs: &[Scalar]) -> Option<Scalar> {
    evaluate(op, ty, inputs).filter(|&fused| evaluate_on(false, op, ty, inputs) == Some(fused))
}

fn cast(value: Scalar, to: ElementType) -> Scalar {
    match (value.ty.is_float(), to.is_float()) {
        _ if value.ty == to => value,
        (true, true) => rounded(to, to_float(value)),
        (true, false) => {
            let (least, greatest) = limits(to);
            wrapped(to, (to_float(value) as i128).clamp(least, greatest))
        }
        (false, true) if value.ty.is_signed_integer() => rounded(to, to_integer(value) as i64),
        (false, true) => rounded(to, value.raw),
        (false, false) => wrapped(to, to_integer(value)),
    }
}

fn on_floats(op: Primitive, ty: ElementType, inputs: &[Scalar]) -> Scalar {
    let input = |position: usize| to_float(inputs[position]);
    let a = input(0);
    let result = match op {
        Primitive::Eq => return Scalar::new(a == input(1)),
        Primitive::Lt => return Scalar::new(a < input(1)),
        Primitive::Le => return Scalar::new(a <= input(1)),
        Primitive::IsNan => return Scalar::new(a.is_nan()),
        Primitive::Add => a + input(1),
        Primitive::Sub => a - input(1),
        Primitive::Mul => a * input(1),
        Primitive::Div => a / input(1),
        Primitive::Neg => -a,
        Primitive::Min => a.min(input(1)),
        Primitive::Max => a.max(input(1)),
        Primitive::MulAdd if ty == ElementType::F64 => a.mul_add(input(1), input(2)),
        // Unlike the others, this would round twice in `f64`.
        Primitive::MulAdd => (a as f32).mul_add(input(1) as f32, input(2) as f32).into(),
        Primitive::Sqrt => a.sqrt(),
        Primitive::Abs => a.abs(),
        Primitive::Floor => a.floor(),
        Primitive::Ceil => a.ceil(),
        Primitive::Trunc => a.trunc(),
        Primitive::RoundTiesEven => a.round_ties_even(),
        _ => unreachable!("{op:?} takes no floats"),
    };
    if ty == ElementType::F64 { Scalar::new(result) } else { rounded(ty, result as f32) }
}

fn on_integers(op: Primitive, ty: ElementType, inputs: &[Scalar]) -> Option<Scalar> {
    let a = to_integer(inputs[0]);
    let b = inputs.get(1).copied().map_or(0, to_integer);
    let in_range = |exact: &i128| (limits(ty).0..=limits(ty).1).contains(exact);
    let shift = b as u32 % bit_width(ty);
    let result = match op {
        Primitive::Eq => (a == b).into(),
        Primitive::Lt => (a < b).into(),
        Primitive::Le => (a <= b).into(),
        Primitive::Add => a + b,
        Primitive::Sub => a - b,
        Primitive::Mul => a.wrapping_mul(b),
        Primitive::Div => a.checked_div(b).unwrap_or(0),
        Primitive::Rem => a.checked_rem(b).unwrap_or(0),
        Primitive::Neg => -a,
        Primitive::Min => a.min(b),
        Primitive::Max => a.max(b),
        Primitive::CheckedAdd => Some(a + b).filter(in_range)?,
        Primitive::CheckedSub => Some(a - b).filter(in_range)?,
        Primitive::CheckedMul => a.checked_mul(b).filter(in_range)?,
        Primitive::And => a & b,
        Primitive::Or => a | b,
        Primitive::Xor => a ^ b,
        Primitive::Not => !a,
        Primitive::Shl => a << shift,
        Primitive::Shr => a >> shift,
        Primitive::CountOnes => (a as u32).count_ones().into(),
        Primitive::LeadingZeros => (a as u32).leading_zeros().into(),
        Primitive::AddDot { signed } => {
            let byte = |of: i128, side: usize, at: i128| match (of >> (8 * at)) as u8 {
                byte if signed[side] => i128::from(byte.cast_signed()),
                byte => i128::from(byte),
            };
            to_integer(inputs[2]) + (0..4).map(|at| byte(a, 0, at) * byte(b, 1, at)).sum::<i128>()
        }
        _ => unreachable!("{op:?} takes no integers"),
    };
    Some(wrapped(ty, result))
}

/// The input that an operation on integers or `bool`s gives back whatever the other one is.
/// `constants` holds the inputs that are known.
pub fn unchanged_input(op: Primitive, constants: &[Option<Scalar>]) -> Option<usize> {
    use Primitive::{
        Add, And, CheckedAdd, CheckedMul, CheckedSub, Div, Mul, Or, Select, Shl, Shr, Sub, Xor,
    };
    let (side, known) =
        constants.iter().enumerate().find_map(|(at, known)| Some((at, (*known)?)))?;
    if known.ty.is_float() {
        return None;
    }
    let all_ones = known == wrapped(known.ty, -1);
    match (op, side, known.raw) {
        (Select, 0, on) => Some(if on != 0 { 1 } else { 2 }),
        (Add | CheckedAdd | Or | Xor, _, 0) | (Mul | CheckedMul, _, 1) => Some(1 - side),
        (Sub | CheckedSub | Shl | Shr, 1, 0) | (Div, 1, 1) => Some(0),
        (Mul | CheckedMul | And, _, 0) => Some(side),
        (And, ..) if all_ones => Some(1 - side),
        (Or, ..) if all_ones => Some(side),
        _ => None,
    }
}
