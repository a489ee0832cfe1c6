//! Finding the driver and NVRTC, and saying what is missing.

#![cfg(target_os = "linux")]

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use tensor_core::prelude::*;

use super::{Outcome, assert_says, emulated, fail};
use crate::support::{counting, total};

fn assert_unused(part: &str) -> Outcome {
    let backends = Device::backends();
    assert!(
        backends[1].devices().is_empty() && Device::all().iter().all(|it| it.backend() != "cuda")
    );
    assert_eq!("cuda".parse::<Device>().as_ref(), Err(&backends[1].problems()[0]));
    assert_says("cuda".parse::<Device>(), part);
    Ok(())
}

#[test]
fn each_reason_for_having_no_device_comes_with_its_fix() {
    emulated(&[("CUDA_VISIBLE_DEVICES", "-1")], || {
        assert_unused("CUDA_VISIBLE_DEVICES=\"-1\"; unset")
    });
    emulated(&[("CUDA_EMULATOR_DRIVER", "11080")], || assert_unused("CUDA 11.8; update"));
    emulated(&[], || {
        fail(c"cuInit", 0, 803);
        assert_unused("nvidia-smi")
    });
}

#[test]
fn a_card_that_is_too_full_to_start_is_listed_only_once_it_has_room() {
    emulated(&[], || {
        fail(c"cuDevicePrimaryCtxRetain", 0, 2);
        let backend = &Device::backends()[1];
        assert_eq!((backend.devices(), backend.problems().len()), (&["cuda:1".parse()?][..], 1));
        assert!(backend.problems()[0].to_string().contains("CUDA_ERROR_OUT_OF_MEMORY"));
        assert_eq!(total(&counting(100, &"cuda:0".parse()?)?)?, 4950);
        assert_says("cuda:2".parse::<Device>(), "cuda has 2");
        Ok(())
    });
}

/// Runs `test` on a machine that has the driver, and a Python with NVRTC at this place if any.
fn with_wheel(place: Option<&str>, driver: &str, test: impl FnOnce() -> Outcome) {
    let (root, emulator) = (tempfile::tempdir().unwrap(), std::env::var("CUDA_EMULATOR"));
    let (root, emulator) = (root.path(), emulator.unwrap_or_default());
    let link = |name: &str, to: &Path| {
        std::fs::create_dir_all(to.parent().unwrap()).unwrap();
        symlink(Path::new(&emulator).join(name), to).unwrap();
    };
    link("libcuda.so.1", &root.join("libcuda.so.1"));
    if let Some(place) = place {
        link("libnvrtc.so.13", &root.join("packages").join(place));
    }
    let (python, root) = (root.join("python3"), root.to_str().unwrap());
    std::fs::write(&python, format!("#!/bin/sh\necho\necho '{root}/packages'\n")).unwrap();
    std::fs::set_permissions(&python, PermissionsExt::from_mode(0o755)).unwrap();
    let nvrtc = if place.is_some_and(|it| it.ends_with(".12")) { "12.8" } else { "13.0" };
    let variables = [
        ("LD_LIBRARY_PATH", root),
        ("PATH", root),
        ("CUDA_PATH", ""),
        ("CUDA_HOME", ""),
        ("CONDA_PREFIX", ""),
        ("CUDA_EMULATOR_DRIVER", driver),
        ("CUDA_EMULATOR_NVRTC", nvrtc),
    ];
    emulated(&variables, test);
}

#[test]
fn a_driver_and_the_wheels_of_pytorch_are_enough() {
    let (newer, older) = ("nvidia/cu13/lib/libnvrtc.so.13", "nvidia/cuda_nvrtc/lib/libnvrtc.so.12");
    for (place, driver) in [(newer, "13000"), (older, "13000"), (older, "12020")] {
        with_wheel(Some(place), driver, || {
            assert_eq!(total(&counting(100, &"cuda".parse()?)?)?, 4950);
            Ok(())
        });
    }
    // A toolkit in its usual place would be found.
    if !["/usr/local/cuda", "/opt/cuda"].iter().any(|it| Path::new(it).exists()) {
        with_wheel(None, "13000", || assert_unused("pip install 'nvidia-cuda-nvrtc==13.*'"));
        with_wheel(Some(newer), "12020", || assert_unused("newer than the driver"));
    }
}
