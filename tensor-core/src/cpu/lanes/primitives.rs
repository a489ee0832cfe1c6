//! What each instruction set provides.

use super::memory::{ShortUnit, by_lane};

/// Eight bytes for each lane, in the order of memory: the lower lanes fill the first register.
pub type Long<L> = [<L as Lanes>::Word; 2];

/// The Rust type of a register that a table of primitives names by what it holds.
macro_rules! register {
    ($lanes:ty, Flags) => {
        <$lanes as $crate::cpu::lanes::Lanes>::Flags
    };
    ($lanes:ty, Long) => {
        [<$lanes as $crate::cpu::lanes::Lanes>::Word; 2]
    };
    ($lanes:ty, F64Pair) => {
        register!($lanes, Long)
    };
    ($lanes:ty, I64Pair) => {
        register!($lanes, Long)
    };
    ($lanes:ty, $word:ident) => {
        <$lanes as $crate::cpu::lanes::Lanes>::Word
    };
}

/// Calls `$each!(name (parameters) -> result)` for every primitive that keeps its lanes apart.
///
/// - 64-bit arithmetic works on one `Word`, so it takes a [`Twice`](super::Twice) to cover a `Long`.
/// - Shift counts are as wide as the values, and give any result unless they are below that width.
/// - Conversions to `i32` truncate. Below its range they give `i32::MIN`, and above it anything.
/// - An `f16` is the low bits of a lane whose other bits are zero.
/// - `min` and `max` give either operand if one is NaN.
/// - `i16_dot` adds the two products of a lane's signed halves, and wraps.
macro_rules! lanewise_primitives {
    ($each:ident) => {
        lanewise_primitives! { $each:
            [flags_and flags_or flags_xor] (a: Flags, b: Flags) -> Flags;
            [select] (on: Flags, yes: Word, no: Word) -> Word;
            [select_long] (on: Flags, yes: Long, no: Long) -> Long;
            [and or xor] (a: Word, b: Word) -> Word;
            [i32_add i32_sub i32_mul i32_shl i32_shr u32_shr] (a: Word, b: Word) -> Word;
            [i16_dot] (a: Word, b: Word) -> Word;
            [i64_add i64_sub i64_mul i64_shl u64_shr] (a: Word, b: Word) -> Word;
            [f32_add f32_sub f32_mul f32_div f32_min f32_max] (a: Word, b: Word) -> Word;
            [f64_add f64_sub f64_mul f64_div f64_min f64_max] (a: Word, b: Word) -> Word;
            [f32_mul_add f64_mul_add] (a: Word, b: Word, c: Word) -> Word;
            [f32_sqrt f32_floor f32_ceil f32_trunc f32_round_ties_even] (a: Word) -> Word;
            [f64_sqrt f64_floor f64_ceil f64_trunc f64_round_ties_even] (a: Word) -> Word;
            [i32_eq i32_lt f32_eq f32_lt f32_le] (a: Word, b: Word) -> Flags;
            [i64_eq i64_lt f64_eq f64_lt f64_le] (a: Long, b: Long) -> Flags;
            [i32_to_f32 u32_to_f32 f32_to_i32 f16_to_f32 f32_to_f16] (a: Word) -> Word;
            [i32_to_f64 f32_to_f64] (a: Word) -> Long;
            [f64_to_i32 f64_to_f32 low_halves high_halves] (a: Long) -> Word;
            [join_halves] (low: Word, high: Word) -> Long;
        }
    };
    ($each:ident: $([$($name:ident)*] $parameters:tt -> $out:ident;)*) => {
        $($($each!($name $parameters -> $out);)*)*
    };
}

macro_rules! declare {
    ($name:ident ($($parameter:ident: $type:ident),*) -> $out:ident) => {
        fn $name(self, $($parameter: register!(Self, $type)),*) -> register!(Self, $out);
    };
}

pub(super) use {lanewise_primitives, register};

/// Unsafe code relies on what [`Lanes`] says about layout, so only this module's types may have it.
pub trait Sealed {}

/// A zero-sized proof that the CPU has an instruction set, and the way to its instructions.
///
/// The memory primitives move unsigned integers, and need only the alignment of one.
/// Their callers promise that each lane
/// that is on addresses one that may be read or written. Lanes that are off touch no memory and
/// load zero, and where two lanes store to one place the higher one wins.
#[expect(clippy::missing_safety_doc, reason = "the memory primitives share the contract above")]
pub trait Lanes: Sealed + Copy + Send + Sync + 'static {
    /// The 32-bit lanes in a register, times the registers in flight. At most 64.
    const WIDTH: usize;
    /// Whether `f32_mul_add` and `f64_mul_add` round once.
    const FUSED: bool;
    /// Whether a masked access costs no more than a whole one.
    const MASKS_ARE_FREE: bool = false;
    /// Whether kernels' lane loops are compiled for it. Without masks or a fused multiply-add they gain
    /// little over what LLVM makes of the scalar loops, and take longer to build than all the others.
    const RUNS_KERNELS: bool = Self::FUSED;

    /// Whether the left bytes of `byte_dots` are signed. The right ones always are.
    const DOTS_LEFT_SIGNED: bool = false;

    /// The same instruction set with one vector in flight.
    type Base: Lanes;
    fn base(self) -> Self::Base;

    /// The same with as many vectors in flight as make sixteen lanes.
    type Sixteen: Lanes<Base = Self::Base>;
    fn sixteen(self) -> Self::Sixteen;

    /// Exactly four bytes for each lane, in order, aligned to at least eight. Any bits are valid.
    type Word: Copy + Send + Sync + 'static;
    /// A truth value for each lane.
    type Flags: Copy + Send + Sync + 'static;

    /// Runs `body` with the target features on. Mark the closure `#[inline(always)]`.
    fn enter<R>(self, body: impl FnOnce() -> R) -> R;
    /// As `enter`. Unlike a captured one, a reference that `body` ignores is seen not to escape.
    fn enter_with<A, R>(self, argument: A, body: impl FnOnce(A) -> R) -> R;

    fn splat32(self, bits: u32) -> Self::Word;
    fn splat64(self, bits: u64) -> Self::Word;
    fn flags_splat(self, on: bool) -> Self::Flags;
    /// Lane 0 is bit 0.
    fn flags_bits(self, flags: Self::Flags) -> u64;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn flags_any(self, flags: Self::Flags) -> bool {
        self.flags_bits(flags) != 0
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn flags_all(self, flags: Self::Flags) -> bool {
        self.flags_bits(flags) == u64::MAX >> (64 - Self::WIDTH)
    }

    /// The same flags, hidden from LLVM where it would narrow them between blocks, at a cost.
    #[inline(always)]
    fn flags_opaque(self, flags: Self::Flags) -> Self::Flags {
        flags
    }

    /// In each `run` of lanes, those before `start` keep `fill`, and the rest repeat the `unit` lanes
    /// of `of` just before it. `run` is a power of two up to `WIDTH`, and `unit` is 1 or 2. `start` is
    /// half of `run`, or else it is zero, `run` is `WIDTH`, and the last lanes are repeated.
    fn hand_up(
        self,
        fill: Self::Word,
        of: Self::Word,
        run: usize,
        start: usize,
        unit: usize,
    ) -> Self::Word;
    fn reverse(self, a: Self::Word) -> Self::Word;
    /// Lane 0 of `a`, lane 0 of `b`, lane 1 of `a`, and so on.
    fn interleave(self, a: Self::Word, b: Self::Word) -> Long<Self>;

    /// `a * 2^n`, if there is an instruction for it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn f32_scale(self, _a: Self::Word, _n: Self::Word) -> Option<Self::Word> {
        None
    }

    lanewise_primitives!(declare);

    /// Whether this CPU has one instruction for four products of bytes and their sum.
    #[inline(always)]
    fn has_dot_instruction() -> bool {
        false
    }

    /// `total` plus, in each lane, the products of the four bytes in each of up to eight registers.
    ///
    /// # Safety
    ///
    /// `by_instruction` holds only if [the CPU has that](Self::has_dot_instruction).
    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn byte_dots(
        self,
        _by_instruction: bool,
        total: Self::Word,
        a: &[Self::Word],
        b: &[Self::Word],
    ) -> Self::Word {
        super::dots::through_halves(self, total, a, b)
    }

    /// Zero-extends.
    unsafe fn load<U: ShortUnit>(self, from: *const U) -> Self::Word;
    /// `f16_to_f32` of a `load`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn load_f16(self, from: *const u16) -> Self::Word {
        // SAFETY: the caller's promise.
        self.f16_to_f32(unsafe { self.load(from) })
    }
    /// Truncates.
    unsafe fn store<U: ShortUnit>(self, to: *mut U, value: Self::Word);

    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn load_masked<U: ShortUnit>(self, on: Self::Flags, from: *const U) -> Self::Word {
        // SAFETY: the caller's promise.
        unsafe { by_lane::load_masked(self, on, from) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn store_masked<U: ShortUnit>(self, on: Self::Flags, to: *mut U, value: Self::Word) {
        // SAFETY: the caller's promise.
        unsafe { by_lane::store_masked(self, on, to, value) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn load_long_masked(self, on: Self::Flags, from: *const u64) -> Long<Self> {
        // SAFETY: the caller's promise.
        unsafe { by_lane::load_masked(self, on, from) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn store_long_masked(self, on: Self::Flags, to: *mut u64, value: Long<Self>) {
        // SAFETY: the caller's promise.
        unsafe { by_lane::store_masked(self, on, to, value) }
    }

    /// `at` holds `i32` offsets, where the other gathers and scatters take `i64`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn gather_near(self, on: Self::Flags, base: *const u32, at: Self::Word) -> Self::Word {
        // SAFETY: the caller's promise.
        unsafe { self.gather(on, base, super::cast::sign_extend(self, at)) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn gather(self, on: Self::Flags, base: *const u32, at: Long<Self>) -> Self::Word {
        // SAFETY: the caller's promise.
        unsafe { by_lane::gather(self, on, base, at) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn gather_long(self, on: Self::Flags, base: *const u64, at: Long<Self>) -> Long<Self> {
        // SAFETY: the caller's promise.
        unsafe { by_lane::gather(self, on, base, at) }
    }

    /// Loads `WIDTH` consecutive records, and gives each of their units a register.
    ///
    /// # Safety
    ///
    /// That many records of `into.len()` units may be read.
    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn load_sorted<U: ShortUnit>(self, from: *const U, into: &mut [Self::Word]) {
        // SAFETY: the caller's promise.
        unsafe { super::records::load_sorted(self, from, into) }
    }

    /// The reverse of `load_sorted`.
    ///
    /// # Safety
    ///
    /// `WIDTH` records of `from.len()` units may be written.
    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn store_sorted<U: ShortUnit>(self, to: *mut U, from: &[Self::Word]) {
        // SAFETY: the caller's promise.
        unsafe { super::records::store_sorted(self, to, from) }
    }
}
