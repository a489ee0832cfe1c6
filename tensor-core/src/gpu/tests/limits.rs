//! Limits that real kernels cannot be made to reach on every device.

use std::sync::Arc;

use super::harness::{Argument, Subject, contents, gpus, real_gpus, sizes};
use super::nesting::{OUT, X, over_rows};
use super::writer::{Writer, at, constant, upto};
use crate::ErrorKind;
use crate::element::ElementType::{F64, U8, U32};
use crate::gpu::Gpu;
use crate::gpu::simulator::{self, Simulator, hopper};
use crate::gpu_compiler::capabilities::Capabilities;
use crate::gpu_compiler::shader::{Builder, Memory, Shader, word};
use crate::gpu_driver::interface::{Arguments, Kernel};

#[track_caller]
fn assert_works(gpu: Gpu) {
    let subject = over_rows(|w, rows, cols| {
        w.par([upto(rows), upto(cols)], |p| w.store(OUT, &p, w.load(X, &p)));
        Vec::new()
    });
    let arguments = [Argument::mixed(U32, &[3, 5]), Argument::zeros(U32, &[3, 5])];
    assert_eq!(subject.agrees_on(&[gpu], &sizes(&[3, 5]), &arguments), None);
}

fn simulated(capabilities: Capabilities, memory: usize) -> Gpu {
    Gpu::new(simulator::adapter("limits", move || Simulator::new(capabilities.clone(), memory)))
}

#[test]
fn too_many_bindings_are_refused_with_the_limit() {
    let limit = |gpu: &Gpu| gpu.context().unwrap().capabilities.max_bindings;
    let few = simulated(Capabilities { max_bindings: 8, ..hopper() }, 1 << 20);
    for gpu in real_gpus().into_iter().chain([few]).filter(|gpu| limit(gpu) <= 1024) {
        let subject = |views: usize| {
            Subject::new(Writer::program(|w| {
                let views: Vec<usize> = (0..views).map(|_| w.view(U32, &[at(2)], true)).collect();
                w.par([upto(at(2))], |p| {
                    views.iter().for_each(|&it| w.store(it, &p, constant(7u32)))
                });
                Vec::new()
            }))
        };
        let arguments = vec![Argument::zeros(U32, &[2]); limit(&gpu) + 1];
        let error = subject(arguments.len()).run(gpu, &[], &arguments).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Limit);
        assert!(error.to_string().ends_with(&format!("is {}", limit(&gpu))), "{error}");
        let most = limit(&gpu).min(100);
        assert_eq!(subject(most).agrees_on(&[gpu], &[], &arguments[..most]), None);
    }
}

#[test]
fn a_buffer_over_the_limit_is_refused_with_the_limit() {
    for gpu in gpus() {
        let limit = gpu.context().unwrap().capabilities.max_buffer_bytes;
        for (ty, len) in [(U8, limit + 1), (U32, usize::MAX)] {
            let error = gpu.zeros(ty, len).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Limit);
            assert!(error.to_string().contains(&format!("is {limit} bytes")), "{error}");
        }
        assert_works(gpu);
    }
}

/// Lavapipe crashes when the host's memory runs out, so this asks for what no pool can give.
#[test]
fn an_allocation_that_the_driver_refuses_is_an_error_and_spoils_nothing() {
    for gpu in gpus() {
        let earlier = Argument::mixed(U32, &[9]);
        let buffer = earlier.upload(gpu);
        let error = gpu.context().unwrap().driver.allocate(1 << 50).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Limit);
        assert!(error.to_string().starts_with("cannot allocate 1125899906842624 bytes"), "{error}");
        assert_eq!(contents(&buffer).unwrap(), earlier.data);
        assert_works(gpu);
    }
}

#[test]
fn scratch_that_does_not_fit_is_an_error_and_spoils_nothing() {
    let gpu = simulated(hopper(), 1 << 16);
    let subject = Subject::new(Writer::program(|w| {
        let scratch = w.array(U32, at(1 << 16));
        w.par([upto(scratch.1)], |[i]| w.set(scratch, i, constant(1u32)));
        vec![w.get(scratch, at(9))]
    }));
    let error = subject.run(gpu, &[], &[]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Limit);
    assert!(error.to_string().contains("cannot allocate 262144 bytes"), "{error}");
    assert_works(gpu);
}

#[test]
fn a_missing_type_is_refused_by_name() {
    let gpu = simulated(Capabilities { float64: false, ..hopper() }, 1 << 20);
    let subject =
        over_rows(|w, rows, _| vec![w.cast(w.sum(F64, upto(rows), |i| w.cast(i, F64)), U32)]);
    let error =
        subject.run(gpu, &sizes(&[1, 1]), &vec![Argument::zeros(U32, &[1, 1]); 2]).unwrap_err();
    for error in [error, gpu.zeros(F64, 1).unwrap_err()] {
        assert_eq!(error.kind(), ErrorKind::Unsupported);
        assert!(error.to_string().contains("`f64`"), "{error}");
    }
}

#[test]
fn a_shader_that_fails_to_compile_is_an_error_and_spoils_nothing() {
    // No device has this much shared memory, and translating a store to a missing array panics.
    for shared in [vec![(U32, 1 << 24)], Vec::new()] {
        let code = Builder::default();
        code.store(Memory::Shared(0), word(0), word(1));
        let shader = Shader {
            name: "broken",
            units: 1,
            teams: 1,
            shared,
            body: code.finish(),
            ..Shader::default()
        };
        for gpu in real_gpus() {
            let earlier = Argument::mixed(U32, &[9]);
            let (buffer, kernel) =
                (earlier.upload(gpu), Arc::new(Kernel::new(shader.clone(), None)));
            let arguments = Arguments {
                cubes: 1,
                buffers: Vec::new(),
                parameters: Vec::new(),
                tile_sources: Vec::new(),
            };
            // SAFETY: the shader never runs.
            let error =
                unsafe { gpu.context().unwrap().driver.launch(&kernel, &arguments) }.unwrap_err();
            assert!(error.to_string().starts_with("kernel `broken` failed to compile"), "{error}");
            assert_eq!(contents(&buffer).unwrap(), earlier.data);
            assert_works(gpu);
        }
    }
}

#[test]
fn rows_may_overlap_or_only_look_dense() {
    let subject = over_rows(|w, rows, cols| {
        w.par([upto(rows), upto(cols)], |p| w.store(OUT, &p, w.load(X, &p)));
        Vec::new()
    });
    for (shape, strides) in [([9, 4], [1, 1]), ([1, 9], [72, 8])] {
        let x = Argument {
            shape: shape.into(),
            strides: strides.into(),
            ..Argument::mixed(U32, &[72])
        };
        assert_eq!(
            subject.agrees_on(&gpus(), &sizes(&shape), &[x, Argument::zeros(U32, &shape)]),
            None
        );
    }
}
