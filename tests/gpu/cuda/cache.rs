//! Cubins on disk.

use std::path::Path;

use tensor_core::prelude::*;
use tensor_workspace::examples::{matmul, softmax};

use super::{Outcome, calls, emulated};
use crate::support::{counting, total};

/// Runs kernels with shared memory, vectors, tensor cores and TMA, and checks what NVRTC did.
fn run(cache: &Path, variables: &[(&str, &str)], compiles: bool) {
    let variables = [&[("TENSOR_CACHE_DIR", cache.to_str().unwrap())], variables].concat();
    let work = |device: &Device| -> Outcome {
        assert_eq!(total(&counting(100, device)?)?, 4950);
        let ones = Tensor::from_fn([64, 512], |_| 1.0f32)?.to(device)?;
        let mut out = Tensor::zeros([64, 512], device)?;
        softmax(&ones, &mut out)?;
        assert_eq!(out.to_vec()?[77], 1.0 / 512.0);
        let ones = Tensor::from_fn([64, 64], |_| f16::ONE)?.to(device)?;
        let mut out = Tensor::zeros([64, 64], device)?;
        matmul(&ones, &ones, &mut out)?;
        assert_eq!(out.to_vec()?[77], f16::from_f32(64.0));
        Ok(())
    };
    emulated(&variables, || {
        work(&"cuda:0".parse()?)?;
        assert_eq!(calls(c"nvrtcCreateProgram") > 0, compiles);
        Ok(())
    });
}

#[test]
fn a_second_run_compiles_nothing_unless_the_compiler_or_the_card_differs() {
    let cache = tempfile::tempdir().unwrap();
    run(cache.path(), &[], true);
    run(cache.path(), &[], false);
    run(cache.path(), &[("CUDA_EMULATOR_NVRTC", "12.6")], true);
    run(cache.path(), &[("CUDA_EMULATOR_ARCH", "75")], true);
    run(cache.path(), &[], false);
}

#[test]
fn a_damaged_cache_is_rebuilt_and_one_that_cannot_be_written_is_done_without() {
    let cache = tempfile::tempdir().unwrap();
    run(cache.path(), &[], true);
    let files = std::fs::read_dir(cache.path().join("cuda")).into_iter().flatten();
    let mut before = Vec::new();
    for (position, file) in files.map(|it| it.unwrap().path()).enumerate() {
        let mut bytes = std::fs::read(&file).unwrap();
        let (other, middle) = (std::mem::replace(&mut before, bytes.clone()), bytes.len() / 2);
        match position % 4 {
            0 => bytes.clear(),
            1 => bytes = other,
            2 => bytes.truncate(middle),
            _ => bytes[middle] ^= 1,
        }
        std::fs::write(file, bytes).unwrap();
    }
    run(cache.path(), &[], true);
    run(cache.path(), &[], false);

    // Permissions would not stop root.
    let file = tempfile::NamedTempFile::new().unwrap();
    run(&file.path().join("cache"), &[], true);
}

#[test]
fn processes_may_fill_one_cache_together() {
    let cache = tempfile::tempdir().unwrap();
    let variables = [("TENSOR_CACHE_DIR", cache.path().to_str().unwrap())];
    let work = || -> Outcome {
        assert_eq!(total(&counting(100, &"cuda".parse()?)?)?, 4950);
        Ok(())
    };
    let name = std::thread::current().name().unwrap().to_owned();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            let thread = std::thread::Builder::new().name(name.clone());
            thread.spawn_scoped(scope, || emulated(&variables, work)).unwrap();
        }
    });
}
