//! The products of bytes on AVX2 and on AVX-512, with VNNI and without.
//!
//! VNNI is no level of its own, since every kernel would be compiled once more for it.

/// Implements `has_dot_instruction` and `byte_dots`. `$present` is an `AtomicBool`.
macro_rules! byte_dots {
    (
        #[$features:meta] $present:ident, $instruction:literal in $class:ident:
        $splat:ident $splat16:ident $and:ident $add16:ident $add:ident $pairs:ident $dot16:ident
    ) => {
        #[inline(always)]
        fn has_dot_instruction() -> bool {
            $present.load(std::sync::atomic::Ordering::Relaxed)
        }

        #[cfg_attr(not(debug_assertions), inline(always))]
        unsafe fn byte_dots(self, by_instruction: bool, total: F32, a: &[F32], b: &[F32]) -> F32 {
            #[$features]
            #[inline]
            unsafe fn add_dot(mut total: Int, a: Int, b: Int) -> Int {
                // SAFETY: the caller's promise. As it is not `pure`, it never runs ahead of the test.
                unsafe {
                    std::arch::asm!(
                        $instruction,
                        inout($class) total,
                        in($class) a,
                        in($class) b,
                        options(nomem, nostack, preserves_flags),
                    );
                }
                total
            }

            // SAFETY: `self` proves the features, the caller the instruction, and any bits are a register.
            unsafe {
                use std::mem::transmute;
                let int = |it: F32| transmute::<F32, Int>(it);
                let mut total = int(total);
                if by_instruction {
                    for (&a, &b) in a.iter().zip(b) {
                        total = add_dot(total, int(a), int(b));
                    }
                    return transmute::<Int, F32>(total);
                }
                // Products of whole bytes would saturate. Sixteen of nibbles fit 16 bits, and where
                // the high nibbles are seen to be zero, LLVM drops their half.
                let (nibbles, mut low, mut high) = ($splat(0x0f0f_0f0f), $splat(0), $splat(0));
                for (&a, &b) in a.iter().zip(b) {
                    let upper = self.u32_shr(a, self.splat32(4));
                    low = $add16(low, $pairs($and(int(a), nibbles), int(b)));
                    high = $add16(high, $pairs($and(int(upper), nibbles), int(b)));
                }
                let both = $add($dot16(low, $splat16(1)), $dot16(high, $splat16(16)));
                transmute::<Int, F32>($add(total, both))
            }
        }
    };
}
pub(super) use byte_dots;
