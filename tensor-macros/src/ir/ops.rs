//! The operations, and all that the compiler knows of each.
//!
//! Each is defined by the unit struct of the same name in `tensor_core::__private::op`.

use super::variables::Variable;
use super::{Dispatch, Kind, Var, Variables};
use crate::source::is_compound_assignment;

/// How the types of an operation's operands and its result are related.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Typing {
    /// They are all one type.
    Same,
    /// They are all one type of float.
    Floats,
    /// The result has the type of the first operand.
    First,
    /// The same, and that is a float.
    FirstFloat,
    /// The same, and the second operand is a `usize`.
    Step,
    /// The operands have one type.
    Alike,
    /// The operands have one type, and the result is a `usize`.
    Distance,
    /// The result is a `usize`.
    Index,
    /// The result is an integer that wraps.
    Bits,
    /// The operand is a float.
    OfFloat,
    /// The result has the operand's `Acc`.
    Widened,
    Unrelated,
}

/// The first operands on which an operation may fault.
#[derive(Clone, Copy)]
enum Faults {
    Never,
    /// `usize` and `isize`, which do not wrap.
    Indices,
    Integers,
    Any,
}

/// Each row is a typing, when it faults, the cost in simple instructions, and the operations that
/// share those. A number after a name makes it a method with that many operands.
macro_rules! table {
    ($($typing:ident $faults:ident $cost:literal { $($variant:ident $name:ident $($arity:literal)?),* $(,)? })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Op { $($($variant,)*)* }

        impl Op {
            const ALL: &[Self] = &[$($(Self::$variant,)*)*];

            pub fn name(self) -> &'static str {
                match self { $($(Self::$variant => stringify!($name),)*)* }
            }

            /// Its operands, the receiver included, if kernels call it by its name.
            pub fn arity(self) -> Option<usize> {
                match self { $($(Self::$variant => [$($arity)?].first().copied(),)*)* }
            }

            fn row(self) -> (Typing, Faults, usize) {
                match self { $($(Self::$variant)|* => (Typing::$typing, Faults::$faults, $cost),)* }
            }
        }
    };
}

table! {
    // Operators.
    Same Indices 1 { Add add, Sub sub, Mul mul, Neg neg }
    Same Integers 6 { Div div, Rem rem }
    Same Never 1 { Not not, And and, Or or, Xor xor }
    First Never 1 { Shl shl, Shr shr }
    Alike Never 1 { Eq eq, Ne ne, Lt lt, Le le, Gt gt, Ge ge }

    // Conversions, which have a target type, and changes of sign and width.
    Unrelated Never 1 { Cast cast, Of of, FromBits from_bits, Unsign unsign }
    Unrelated Never 0 { CastSigned cast_signed 1, CastUnsigned cast_unsigned 1 }
    Widened Never 0 { Widen widen 1 }

    // Methods of any number.
    Same Never 1 { Min min 2, Max max 2, Signum signum 1, Midpoint midpoint 2 }
    Same Indices 1 { Abs abs 1 }
    Same Any 2 { Clamp clamp 3 }
    Same Integers 8 { DivEuclid div_euclid 2, RemEuclid rem_euclid 2 }

    // Methods of integers.
    Same Never 1 {
        WrappingAdd wrapping_add 2, WrappingSub wrapping_sub 2, WrappingMul wrapping_mul 2,
        WrappingNeg wrapping_neg 1, WrappingAbs wrapping_abs 1,
    }
    Same Never 2 { SaturatingAdd saturating_add 2, SaturatingSub saturating_sub 2, SaturatingMul saturating_mul 2 }
    Same Any 8 { DivCeil div_ceil 2, NextMultipleOf next_multiple_of 2, Isqrt isqrt 1 }
    Same Indices 4 { NextPowerOfTwo next_power_of_two 1 }
    Same Never 4 { ReverseBits reverse_bits 1, SwapBytes swap_bytes 1 }
    First Indices 4 { Pow pow 2 }
    First Never 2 { WrappingShl wrapping_shl 2, WrappingShr wrapping_shr 2, RotateLeft rotate_left 2, RotateRight rotate_right 2 }
    Alike Never 2 { AbsDiff abs_diff 2 }
    Alike Never 8 { IsMultipleOf is_multiple_of 2 }
    Bits Never 4 { CountOnes count_ones 1, CountZeros count_zeros 1, LeadingZeros leading_zeros 1, TrailingZeros trailing_zeros 1 }
    Bits Any 4 { Ilog2 ilog2 1 }
    Unrelated Never 1 { UnsignedAbs unsigned_abs 1, IsPositive is_positive 1, IsNegative is_negative 1, IsPowerOfTwo is_power_of_two 1 }

    // What `checked_add` and the like are made of.
    Alike Never 2 { AddOverflows add_overflows, SubOverflows sub_overflows }
    Alike Never 8 { MulOverflows mul_overflows }
    Same Never 8 { MulHigh mul_high }
    Bits Never 0 { ZeroExtend zero_extend }

    // Methods of floats.
    Floats Never 1 {
        Floor floor 1, Ceil ceil 1, Round round 1, RoundTiesEven round_ties_even 1, Trunc trunc 1, Fract fract 1,
        Copysign copysign 2, MulAdd mul_add 3, ToDegrees to_degrees 1, ToRadians to_radians 1,
    }
    Floats Never 6 { Recip recip 1, Sqrt sqrt 1 }
    Floats Never 20 {
        Rsqrt rsqrt 1, Cbrt cbrt 1, Hypot hypot 2, Powf powf 2,
        Exp exp 1, Exp2 exp2 1, ExpM1 exp_m1 1, Ln ln 1, Ln1p ln_1p 1, Log log 2, Log2 log2 1, Log10 log10 1,
        Sin sin 1, Cos cos 1, Tan tan 1, Asin asin 1, Acos acos 1, Atan atan 1, Atan2 atan2 2,
        Sinh sinh 1, Cosh cosh 1, Tanh tanh 1, Asinh asinh 1, Acosh acosh 1, Atanh atanh 1, Erf erf 1, Erfc erfc 1,
    }
    FirstFloat Never 20 { Powi powi 2 }
    Bits Never 0 { ToBits to_bits 1 }
    OfFloat Never 1 {
        IsNan is_nan 1, IsInfinite is_infinite 1, IsFinite is_finite 1, IsNormal is_normal 1, IsSubnormal is_subnormal 1,
        IsSignPositive is_sign_positive 1, IsSignNegative is_sign_negative 1,
    }

    // What loops, reductions and products are made of.
    Distance Never 1 { Span span, SpanInclusive span_inclusive }
    Step Never 1 { Advance advance, Retreat retreat }
    Index Never 0 { Signed signed }
    Widened Never 0 { Term term }
    Same Never 2 { NanMax nan_max, NanMin nan_min }
    Same Indices 1 { ProductPlus product_plus, ProductMinus product_minus, MinusProduct minus_product }
    Unrelated Integers 1 { AddProduct add_product }
    Unrelated Never 1 { Accumulate accumulate }

    // What derivatives are made of.
    Unrelated Never 0 { Lift lift, Carry carry }
    Same Never 2 { Plus plus, Chain chain }
    Unrelated Never 6 { Slope slope }
    Unrelated Never 20 { CostlySlope costly_slope }
}

impl Op {
    /// The one that a number's method of this name stands for.
    pub fn method(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|op| op.name() == name && op.arity().is_some())
    }

    /// What any binary operator but `&&` and `||` does.
    pub fn of_operator(operator: syn::BinOp) -> Option<(Self, Dispatch)> {
        use syn::BinOp::*;

        let op = match operator {
            Add(_) | AddAssign(_) => Self::Add,
            Sub(_) | SubAssign(_) => Self::Sub,
            Mul(_) | MulAssign(_) => Self::Mul,
            Div(_) | DivAssign(_) => Self::Div,
            Rem(_) | RemAssign(_) => Self::Rem,
            BitXor(_) | BitXorAssign(_) => Self::Xor,
            BitAnd(_) | BitAndAssign(_) => Self::And,
            BitOr(_) | BitOrAssign(_) => Self::Or,
            Shl(_) | ShlAssign(_) => Self::Shl,
            Shr(_) | ShrAssign(_) => Self::Shr,
            Eq(_) => Self::Eq,
            Ne(_) => Self::Ne,
            Lt(_) => Self::Lt,
            Le(_) => Self::Le,
            Gt(_) => Self::Gt,
            Ge(_) => Self::Ge,
            _ => return None,
        };
        Some((
            op,
            if is_compound_assignment(operator) {
                Dispatch::Assignment
            } else {
                Dispatch::Operator
            },
        ))
    }

    pub fn typing(self) -> Typing {
        self.row().0
    }

    pub fn cost(self) -> usize {
        self.row().2
    }

    /// Whether it is a float function of many instructions.
    pub fn is_costly(self) -> bool {
        self.cost() >= 20
    }

    pub fn is_comparison(self) -> bool {
        matches!(self, Self::Eq | Self::Ne | Self::Lt | Self::Le | Self::Gt | Self::Ge)
    }

    pub fn is_division(self) -> bool {
        matches!(self, Self::Div | Self::Rem | Self::DivEuclid | Self::RemEuclid | Self::DivCeil)
    }

    /// Whether it is `/` or `%` by a constant that is known to be an integer.
    pub fn divides_by_constant(self, variables: &Variables, operands: &[Var]) -> bool {
        let is_such = |it: &Variable| {
            it.constant.is_some() && !it.mutable && (it.literal.is_some() || it.kind > Kind::Float)
        };
        matches!(self, Self::Div | Self::Rem) && is_such(&variables[operands[1]])
    }

    /// The same operation, for operands on which it does not wrap.
    pub fn unwrapped(self) -> Self {
        match self {
            Self::WrappingAdd => Self::Add,
            Self::WrappingSub => Self::Sub,
            Self::WrappingMul => Self::Mul,
            other => other,
        }
    }

    /// Whether it may fault, given the kind of its first operand.
    pub fn can_fault(self, kind: Kind) -> bool {
        match self.row().1 {
            Faults::Never => false,
            Faults::Indices => !matches!(kind, Kind::Float | Kind::Wrapping),
            Faults::Integers => kind != Kind::Float,
            Faults::Any => true,
        }
    }

    /// As much of its result's kind as follows from that of its first operand.
    pub fn kind(self, first: Kind) -> Kind {
        match self.typing() {
            Typing::Same | Typing::First | Typing::Step => first,
            Typing::Distance | Typing::Index => Kind::Usize,
            _ => Kind::Unknown,
        }
    }
}
