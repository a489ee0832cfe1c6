//! The settings and the controls, and code that a device must refuse.

use crate::support::*;

const EMPTY: &str = "KERNEL k() {}";

#[test]
fn code_for_another_architecture_is_refused() {
    isolated(&[("CUDA_EMULATOR_ARCH", "80")], || {
        use_device(0);
        let load = |target| try_load(&compile(EMPTY, target).unwrap());
        assert_eq!([load("sm_80"), load("compute_75")], [0, 0]);
        assert_refused(load("sm_75"), 209, "does not run on sm_80");
        assert_refused(load("sm_90a"), 209, "does not run on sm_80");
        assert_refused(load("compute_90"), 218, "does not run on sm_80");
        assert_eq!(get!(cuDeviceGetAttribute(97, 0)), 163 << 10);
    });
}

#[test]
fn a_new_or_unknown_instruction_is_refused_by_name() {
    on_device(|| {
        let source = |instruction| format!("KERNEL k() {{ asm volatile(\"{instruction};\"); }}");
        assert!(compile(&source("fence.proxy.async"), "sm_80").unwrap_err().contains("sm_90"));
        let too_new = ".version 8.0 .target sm_80\n.entry k() { fence.proxy.async; }\0";
        assert_refused(try_load(too_new.as_bytes()), 218, "needs sm_90");
        assert_refused(
            try_load(&compile(&source("pmevent 1"), "sm_90").unwrap()),
            218,
            "`pmevent` is not emulated",
        );
    });
}

#[test]
fn a_damaged_cubin_is_refused() {
    on_device(|| {
        let mut cubin = compile(EMPTY, "sm_90").unwrap();
        cubin[100] ^= 1;
        assert_refused(try_load(&cubin), 200, "whole emulated cubin");
    });
}

#[test]
fn an_old_driver_refuses_a_new_compilers_cubin() {
    isolated(&[("CUDA_EMULATOR_DRIVER", "12020"), ("CUDA_EMULATOR_NVRTC", "13.0")], || {
        use_device(0);
        assert_eq!(get!(cuDriverGetVersion()), 12020);
        assert_refused(try_load(&compile(EMPTY, "sm_90").unwrap()), 200, "too new");
    });
}

#[test]
fn a_newer_minor_version_loads_as_a_cubin_but_not_as_ptx() {
    isolated(&[("CUDA_EMULATOR_DRIVER", "12020"), ("CUDA_EMULATOR_NVRTC", "12.4")], || {
        use_device(0);
        assert_eq!(try_load(&compile(EMPTY, "sm_90").unwrap()), 0);
        assert_refused(try_load(&compile(EMPTY, "compute_90").unwrap()), 222, "too new");
    });
}

#[test]
fn hidden_devices_are_absent() {
    isolated(&[("CUDA_VISIBLE_DEVICES", "")], || assert_eq!(call!(cuInit(0)), 100));
}

#[test]
fn a_device_can_be_small_and_lack_pools() {
    isolated(
        &[
            ("CUDA_VISIBLE_DEVICES", "1"),
            ("CUDA_EMULATOR_POOLS", "0"),
            ("CUDA_EMULATOR_MEMORY", "4096"),
        ],
        || {
            use_device(0);
            assert_eq!(get!(cuDeviceGetCount()), 1);
            let mut address = 0u64;
            assert_refused(call!(cuMemAllocAsync(&raw mut address, 4, 0)), 801, "no memory pools");
            assert_eq!(
                [4096, 1].map(|bytes| call!(cuMemAlloc_v2(&raw mut address, bytes))),
                [0, 2]
            );
        },
    );
}

#[test]
fn calls_are_counted_and_fail_on_request() {
    on_device(|| {
        let mut address = 0u64;
        let _ = call!(cudaEmulatorFail(c"cuMemAlloc".as_ptr(), 1, 2));
        assert_eq!([(); 3].map(|()| call!(cuMemAlloc_v2(&raw mut address, 4))), [0, 2, 0]);
        assert_eq!(call!(cudaEmulatorCalls(c"cuMemAlloc_v2".as_ptr())), 3);
        compile(EMPTY, "sm_90").unwrap();
        assert_eq!(call!(cudaEmulatorCalls(c"nvrtcCompileProgram".as_ptr())), 1);
    });
}
