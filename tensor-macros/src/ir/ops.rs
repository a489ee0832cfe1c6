//! What the compiler knows of the operations that the run time defines.

use super::Kind;

/// A unit struct of `tensor_core::__private::op`, with its target type if it is a conversion.
#[derive(Clone)]
pub struct Op {
    pub name: String,
    pub target: Option<Box<syn::Type>>,
}

impl From<&str> for Op {
    fn from(name: &str) -> Self {
        Self { name: name.into(), target: None }
    }
}

impl Op {
    pub fn conversion(name: &str, target: syn::Type) -> Self {
        Self { name: name.into(), target: Some(Box::new(target)) }
    }

    pub fn is(&self, name: &str) -> bool {
        self.name == name
    }

    fn among(&self, names: &str) -> bool {
        names.split_ascii_whitespace().any(|name| self.is(name))
    }

    pub fn is_comparison(&self) -> bool {
        self.among("eq ne lt le gt ge")
    }

    /// Whether all its operands and its result have one type.
    pub fn keeps_type(&self) -> bool {
        self.among(
            "add sub mul div rem neg not and or xor min max clamp abs signum nan_max nan_min
             wrapping_add wrapping_sub wrapping_mul saturating_add saturating_sub saturating_mul
             div_ceil next_multiple_of div_euclid rem_euclid product_plus product_minus
             minus_product",
        )
    }

    /// Whether its result has the type of its first operand.
    pub fn keeps_first_type(&self) -> bool {
        self.keeps_type() || self.among("shl shr pow advance retreat")
    }

    pub fn gives_float(&self) -> bool {
        self.is_costly() || self.among("floor ceil round trunc fract recip copysign mul_add")
    }

    /// Whether it is a float function of many instructions.
    pub fn is_costly(&self) -> bool {
        self.among(
            "sqrt rsqrt cbrt hypot powi powf exp exp2 exp_m1 ln ln_1p log log2 log10 sin cos tan
             asin acos atan atan2 sinh cosh tanh asinh acosh atanh erf erfc",
        )
    }

    /// Whether it may fault, given the kind of its first operand. An unknown operation may.
    pub fn can_fault(&self, kind: Kind) -> bool {
        if self.among("add sub mul neg abs pow product_plus product_minus minus_product") {
            return !matches!(kind, Kind::Float | Kind::Wrapping);
        }
        if self.among("div rem div_euclid rem_euclid add_product") {
            return kind != Kind::Float;
        }
        let total = self.among(
            "not and or xor shl shr min max nan_max nan_min widen term signed span span_inclusive
             advance retreat accumulate wrapping_add wrapping_sub wrapping_mul saturating_add saturating_sub
             saturating_mul is_nan is_finite is_infinite to_bits abs_diff count_ones leading_zeros
             trailing_zeros rotate_left rotate_right",
        );
        !(total || self.is_comparison() || self.gives_float() || self.target.is_some())
    }
}
