//! Which instruction set kernels use.

use std::cell::Cell;
use std::fmt::{self, Display};
use std::sync::OnceLock;

use super::arch::Detected;

/// A SIMD instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Level {
    /// AVX-512 F, VL, BW and DQ.
    Avx512,
    /// AVX2, FMA and F16C.
    Avx2,
    /// SSE2, which every x86-64 CPU has.
    Sse,
    /// The vectors that every AArch64 CPU has.
    Neon,
    /// Plain arrays, on other architectures.
    Portable,
}

thread_local! {
    /// What this thread is forced to, or else its copy of the default once it has asked.
    static CURRENT: Cell<Option<Detected>> = const { Cell::new(None) };
}

impl Level {
    const BEST_FIRST: [Self; 5] = [Self::Avx512, Self::Avx2, Self::Sse, Self::Neon, Self::Portable];

    /// The levels that this host has, best first.
    #[must_use]
    pub fn available() -> Vec<Self> {
        Self::BEST_FIRST.into_iter().filter(|&level| Detected::new(level).is_some()).collect()
    }

    /// The level that kernels called on this thread use.
    ///
    /// Unless it is [forced](Self::force), that is the best one that the host has, and no better
    /// than the environment variable `TENSOR_SIMD` (`avx512`, `avx2`, `sse` or `neon`), which is
    /// read once. Any other value, or a level of another architecture, is ignored.
    #[inline]
    #[must_use]
    pub fn current() -> Self {
        Detected::current().level()
    }

    /// Runs `body` with this as the calling thread's [current](Self::current) level.
    ///
    /// # Panics
    ///
    /// If the host lacks this level.
    #[track_caller]
    pub fn force<R>(self, body: impl FnOnce() -> R) -> R {
        let Some(forced) = Detected::new(self) else {
            panic!("the {self} SIMD level is not available on this CPU")
        };
        crate::scoped::with_setting(&CURRENT, Some(forced), body)
    }
}

impl Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Avx512 => "AVX-512",
            Self::Avx2 => "AVX2",
            Self::Sse => "SSE2",
            Self::Neon => "NEON",
            Self::Portable => "portable",
        })
    }
}

impl Detected {
    #[inline]
    #[must_use]
    pub fn current() -> Self {
        CURRENT.get().unwrap_or_else(Self::adopt_default)
    }

    #[cold]
    fn adopt_default() -> Self {
        static DEFAULT: OnceLock<Detected> = OnceLock::new();
        let default = *DEFAULT
            .get_or_init(|| Self::best_up_to(&std::env::var("TENSOR_SIMD").unwrap_or_default()));
        CURRENT.set(Some(default));
        default
    }

    pub(super) fn best_up_to(cap: &str) -> Self {
        let cap = match cap.to_ascii_lowercase().as_str() {
            "avx2" => Level::Avx2,
            "sse" | "sse2" => Level::Sse,
            // Nothing is better than AVX-512 or NEON on their architectures.
            "" | "avx512" | "neon" => Level::Avx512,
            _ => {
                eprintln!(
                    "warning: ignoring TENSOR_SIMD: {cap:?} is not avx512, avx2, sse or neon"
                );
                Level::Avx512
            }
        };
        let mut allowed = Level::BEST_FIRST.into_iter().skip_while(|&level| level != cap);
        allowed.find_map(Self::new).expect("every architecture has a level that needs no detection")
    }
}
