//! Holds the workspace's tests, benchmarks and examples, and runs the manual's code as doctests.

#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../docs/conversions.md")]
    struct Conversions;
    #[doc = include_str!("../docs/derivatives.md")]
    struct Derivatives;
    #[doc = include_str!("../docs/devices.md")]
    struct Devices;
    #[doc = include_str!("../docs/language.md")]
    struct Language;
    #[doc = include_str!("../docs/numbers.md")]
    struct Numbers;
    #[doc = include_str!("../docs/porting.md")]
    struct Porting;
    #[doc = include_str!("../README.md")]
    struct Readme;
    #[cfg(all(feature = "cuda", feature = "wgpu"))]
    #[doc = include_str!("../docs/sharing.md")]
    struct Sharing;
    #[doc = include_str!("../docs/tutorial.md")]
    struct Tutorial;
    #[doc = include_str!("../docs/types.md")]
    struct Types;
    #[doc = include_str!("../docs/views.md")]
    struct Views;
}
pub mod examples;
pub mod helpers;
