//! The instruction sets. Each defines the register types that its table of primitives names.

use super::level::Level;

/// Implements `base`, `sixteen`, `enter` and `enter_with`.
macro_rules! entries {
    ($(#[$features:meta])? |$one:ident| -> $sixteen:ty { $doubled:expr }) => {
        type Base = Self;
        type Sixteen = $sixteen;

        #[inline(always)]
        fn sixteen(self) -> $sixteen {
            let $one = self;
            $doubled
        }

        #[inline(always)]
        fn base(self) -> Self {
            self
        }

        #[inline(always)]
        fn enter<R>(self, body: impl FnOnce() -> R) -> R {
            // Without `inline`, rustc gives each instruction set a unit of its own, and builds them at once.
            $(#[$features])?
            unsafe fn entered<R>(body: impl FnOnce() -> R) -> R {
                body()
            }
            // SAFETY: `self` proves that the CPU has the features.
            unsafe { entered(body) }
        }

        #[inline(always)]
        fn enter_with<A, R>(self, argument: A, body: impl FnOnce(A) -> R) -> R {
            $(#[$features])?
            #[inline]
            unsafe fn entered<A, R>(argument: A, body: impl FnOnce(A) -> R) -> R {
                body(argument)
            }
            // SAFETY: `self` proves that the CPU has the features.
            unsafe { entered(argument, body) }
        }
    };
}

/// The type that a primitive has in [`Lanes`](super::Lanes), for the one that its body sees.
macro_rules! carrier {
    ($lanes:ty, bool) => {
        bool
    };
    ($lanes:ty, u32) => {
        u32
    };
    ($lanes:ty, u64) => {
        u64
    };
    ($lanes:ty, usize) => {
        usize
    };
    ($lanes:ty, $register:ident) => {
        register!($lanes, $register)
    };
}

/// Implements primitives from a table of signatures, each with its names and their bodies.
///
/// Each body is a function with the target features, so LLVM optimises it once and not at every
/// use. It sees its parameters as the types that the table gives, and may return any register of
/// the right size.
macro_rules! primitives {
    (
        #[$features:meta] $lanes:ty;
        $(fn $parameters:tt -> $out:ident { $($name:ident => $body:expr,)* })*
    ) => {
        $($(primitives!(@one #[$features] $lanes, $name $parameters -> $out, $body);)*)*
    };
    (
        @one #[$features:meta] $lanes:ty,
        $name:ident ($($parameter:ident: $type:ident),*) -> $out:ident, $body:expr
    ) => {
        #[inline(always)]
        #[allow(clippy::useless_transmute, clippy::missing_transmute_annotations)]
        fn $name(self, $($parameter: carrier!($lanes, $type)),*) -> carrier!($lanes, $out) {
            #[$features]
            #[inline]
            unsafe fn $name($($parameter: $type),*) -> carrier!($lanes, $out) {
                let result = $body;
                // SAFETY: any bits are a valid register, and a scalar keeps its type.
                unsafe { std::mem::transmute(result) }
            }
            // SAFETY: `self` proves that the CPU has the features. The types change as above.
            unsafe { $name($(std::mem::transmute($parameter)),*) }
        }
    };
}

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(target_arch = "aarch64")]
mod neon;
#[cfg(any(test, not(any(target_arch = "x86_64", target_arch = "aarch64"))))]
pub(super) mod portable;
#[cfg(target_arch = "x86_64")]
mod sse;
#[cfg(target_arch = "x86_64")]
mod vnni;

/// A [`Level`] with its proof, for [`__with_lanes`](crate::__with_lanes) to match on.
#[derive(Clone, Copy, Debug)]
pub enum Detected {
    #[cfg(target_arch = "x86_64")]
    Avx512(avx512::Avx512),
    #[cfg(target_arch = "x86_64")]
    Avx2(avx2::Avx2),
    #[cfg(target_arch = "x86_64")]
    Sse(sse::Sse),
    #[cfg(target_arch = "aarch64")]
    Neon(neon::Neon),
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    Portable(portable::Portable),
}

impl Detected {
    /// `None` if the host lacks `level`.
    pub(super) fn new(level: Level) -> Option<Self> {
        match level {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => avx512::Avx512::detect().map(Self::Avx512),
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => avx2::Avx2::detect().map(Self::Avx2),
            #[cfg(target_arch = "x86_64")]
            Level::Sse => Some(Self::Sse(sse::Sse)),
            #[cfg(target_arch = "aarch64")]
            Level::Neon => Some(Self::Neon(neon::Neon)),
            #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
            Level::Portable => Some(Self::Portable(portable::Portable)),
            _ => None,
        }
    }

    #[inline]
    pub(super) fn level(self) -> Level {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => Level::Avx512,
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => Level::Avx2,
            #[cfg(target_arch = "x86_64")]
            Self::Sse(_) => Level::Sse,
            #[cfg(target_arch = "aarch64")]
            Self::Neon(_) => Level::Neon,
            #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
            Self::Portable(_) => Level::Portable,
        }
    }
}

/// Evaluates `$body` with `$l` bound to the `Lanes` of `Level::current()`. It does not `enter`.
#[cfg(target_arch = "x86_64")]
#[doc(hidden)]
#[macro_export]
macro_rules! __with_lanes {
    ($l:ident => $body:expr) => {
        match $crate::__private::lanes::Detected::current() {
            $crate::__private::lanes::Detected::Avx512($l) => $body,
            $crate::__private::lanes::Detected::Avx2($l) => $body,
            $crate::__private::lanes::Detected::Sse($l) => $body,
        }
    };
}

#[cfg(target_arch = "aarch64")]
#[doc(hidden)]
#[macro_export]
macro_rules! __with_lanes {
    ($l:ident => $body:expr) => {
        match $crate::__private::lanes::Detected::current() {
            $crate::__private::lanes::Detected::Neon($l) => $body,
        }
    };
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
#[doc(hidden)]
#[macro_export]
macro_rules! __with_lanes {
    ($l:ident => $body:expr) => {
        match $crate::__private::lanes::Detected::current() {
            $crate::__private::lanes::Detected::Portable($l) => $body,
        }
    };
}
