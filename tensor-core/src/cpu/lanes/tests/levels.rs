//! Choosing an instruction set.

use std::panic::catch_unwind;
use std::thread;

use crate::cpu::lanes::{Detected, Level};

#[test]
fn a_forced_level_lasts_for_one_call_on_one_thread() {
    let usual = Level::current();
    for level in Level::available() {
        level.force(|| {
            usual.force(|| assert_eq!(Level::current(), usual));
            assert_eq!(Level::current(), level);
            assert_eq!(thread::spawn(Level::current).join().unwrap(), usual);
        });
        assert!(catch_unwind(|| level.force(|| panic!("the body fails"))).is_err());
        assert_eq!(Level::current(), usual);
    }
}

#[test]
#[should_panic(expected = "SIMD level is not available on this CPU")]
fn a_level_that_the_host_lacks_cannot_be_forced() {
    if cfg!(target_arch = "x86_64") { Level::Neon } else { Level::Sse }.force(|| ());
}

#[test]
fn a_cap_only_ever_lowers_the_level() {
    let available = Level::available();
    for ignored in ["", "avx512", "neon", "mmx"] {
        assert_eq!(Detected::best_up_to(ignored).level(), available[0]);
    }
    for (cap, level) in [("AVX2", Level::Avx2), ("sse", Level::Sse), ("sse2", Level::Sse)] {
        let expected = if available.contains(&level) { level } else { available[0] };
        assert_eq!(Detected::best_up_to(cap).level(), expected);
    }
}
