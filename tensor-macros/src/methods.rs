//! The number methods that a kernel may call. Each is an operation of that name in `tensor-core`.

/// How many operands the method takes, its receiver included.
pub fn arity(name: &str) -> Option<usize> {
    let position = [UNARY, BINARY, TERNARY]
        .iter()
        .position(|names| names.split_whitespace().any(|known| known == name))?;
    Some(position + 1)
}

const UNARY: &str = "
    widen abs signum floor ceil round round_ties_even trunc fract recip sqrt rsqrt cbrt
    exp exp2 exp_m1 ln ln_1p log2 log10 sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh
    erf erfc to_degrees to_radians to_bits
    is_nan is_infinite is_finite is_normal is_subnormal is_sign_positive is_sign_negative
    unsigned_abs wrapping_neg wrapping_abs count_ones count_zeros leading_zeros trailing_zeros
    reverse_bits swap_bytes is_power_of_two next_power_of_two ilog2 isqrt is_positive is_negative
    cast_signed cast_unsigned";

const BINARY: &str = "
    min max div_euclid rem_euclid midpoint copysign hypot powi powf log atan2
    pow abs_diff wrapping_add wrapping_sub wrapping_mul wrapping_shl wrapping_shr
    saturating_add saturating_sub saturating_mul div_ceil next_multiple_of is_multiple_of
    rotate_left rotate_right";

const TERNARY: &str = "clamp mul_add";
