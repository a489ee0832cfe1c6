//! Planted mistakes, each after its corrected twin. An argument of the kernel turns the mistake on.

use crate::support::*;

/// Runs a kernel of 64 threads over 256 words: first rightly, and then with `wrong` set.
fn assert_caught(body: &str, code: i32, words: &str) {
    isolated(&[("CUDA_EMULATOR_PATIENCE", "1000000")], || {
        use_device(0);
        let source = format!(
            "KERNEL k(int* data, int wrong) {{ __shared__ int shared[64]; int t = threadIdx.x; {body} }}"
        );
        let (kernel, data) = (Kernel::new(&source, 64), upload(&(0..256).collect::<Vec<i32>>()));
        assert_eq!(kernel.run(&[data, 0]), 0);
        assert_refused(kernel.run(&[data, 1]), code, words);
        assert_eq!(kernel.launch(&[data, 0]), code, "the fault sticks");
    });
}

#[test]
fn a_stray_write() {
    assert_caught("data[192 + t + wrong] = t;", 700, "offset 1024 of an allocation of 1024 bytes");
}

#[test]
fn a_read_before_the_start() {
    assert_caught("data[128 + t] = data[t - wrong];", 700, "offset -4 of an allocation");
}

#[test]
fn a_misaligned_vector_load() {
    let body = "int4 v = ((int4*)(data + wrong))[t % 8]; data[128 + t] = v.x + v.y + v.z + v.w;";
    assert_caught(body, 716, "not aligned to 16");
}

#[test]
fn a_missing_barrier() {
    assert_caught(
        "shared[t] = t; if (!wrong) __syncthreads(); data[t] = shared[63 - t];",
        719,
        "race",
    );
}

#[test]
fn a_missing_barrier_before_reuse() {
    let body =
        "shared[t] = t; __syncthreads(); data[t] = shared[t ^ 2]; if (!wrong) __syncthreads();
        shared[t] = -1; __syncthreads(); data[t] += shared[t ^ 1];";
    assert_caught(body, 719, "read with no barrier between");
}

#[test]
fn a_missing_warp_barrier() {
    assert_caught("shared[t] = t; if (!wrong) __syncwarp(); data[t] = shared[t ^ 1];", 719, "race");
}

#[test]
fn a_warp_barrier_in_place_of_the_blocks() {
    assert_caught(
        "shared[t] = t; __syncwarp(); data[t] = shared[t ^ (wrong ? 32 : 1)];",
        719,
        "race",
    );
}

#[test]
fn a_race_in_global_memory() {
    assert_caught("int x = data[t + 1]; if (!wrong) __syncthreads(); data[t] = x;", 719, "race");
}

#[test]
fn different_values_written_to_one_place() {
    assert_caught("data[0] = 7 + wrong * t;", 719, "race");
}

#[test]
fn a_write_past_shared_memory() {
    assert_caught(
        "shared[t + wrong] = t; __syncthreads(); data[t] = shared[t];",
        700,
        "shared memory",
    );
}

#[test]
fn a_read_past_a_local_array() {
    let body = "int own[8]; for (int i = 0; i < 8; i++) own[i] = data[i]; data[64 + t] = own[t % 8 + wrong];";
    assert_caught(body, 700, "local memory");
}

#[test]
fn a_barrier_that_some_threads_skip() {
    assert_caught(
        "if (wrong && t > 40) return; __syncthreads(); data[t] = 1;",
        719,
        "only some threads",
    );
}

#[test]
fn a_shuffle_that_some_lanes_skip() {
    assert_caught(
        "if (t % 32 < 32 - wrong) data[t] = __shfl_xor_sync(~0u, t, 1);",
        719,
        "some of its lanes",
    );
}

#[test]
fn an_endless_loop() {
    assert_caught("while (((volatile int*)data)[0] == wrong - 1) {}", 702, "still running");
}

#[test]
fn new_memory_is_poison_and_freed_memory_is_gone() {
    on_device(|| {
        let source = "KERNEL k(int* out, const int* in) {
            extern __shared__ int shared[]; out[0] = shared[0]; out[1] = in[0];
        }";
        let (kernel, out, fresh) =
            (Kernel { shared: 4, ..Kernel::new(source, 1) }, upload(&[0, 0]), allocate(4));
        assert_eq!(kernel.run(&[out, fresh]), 0);
        assert_eq!(download::<u32>(out, 2), [POISON; 2]);
        ok!(cuMemFree_v2(fresh));
        assert_refused(kernel.run(&[out, fresh]), 700, "may have been freed");
    });
}

#[test]
fn devices_keep_their_memory_functions_and_faults_apart() {
    on_device(|| {
        let source = "KERNEL k(int* out) { *out = 1; }";
        let (first_kernel, first_memory) = (Kernel::new(source, 1), allocate(4));
        std::thread::spawn(|| {
            assert_refused(call!(cuStreamSynchronize(0)), 201, "no current context")
        })
        .join()
        .unwrap();
        use_device(1);
        assert_refused(first_kernel.launch(&[allocate(4)]), 400, "another context");
        assert_refused(Kernel::new(source, 1).run(&[first_memory]), 700, "belongs to device 0");
        use_device(0);
        assert_eq!(first_kernel.run(&[first_memory]), 0);
    });
}

#[test]
fn launches_keep_to_the_limits() {
    on_device(|| {
        let kernel = Kernel::new("KERNEL __launch_bounds__(128) k() {}", 128);
        assert_refused(Kernel { threads: 129, ..kernel }.launch(&[]), 1, "more than 128 threads");
        assert_refused(Kernel { blocks: 0, ..kernel }.launch(&[]), 1, "grid");
        let large = Kernel { shared: 49153, ..kernel };
        assert_refused(large.launch(&[]), 1, "dynamic shared memory");
        ok!(cuFuncSetAttribute(kernel.function, 8, 227 << 10));
        assert_eq!(large.run(&[]), 0);
        assert_refused(call!(cuFuncSetAttribute(kernel.function, 8, 228 << 10)), 1, "the device's");
    });
}
