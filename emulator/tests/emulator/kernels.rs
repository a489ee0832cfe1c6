//! Ordinary CUDA C gives the host's results. NVIDIA's headers and maths library do the translating.

use crate::support::*;

#[test]
fn barriers_shuffles_and_atomics_make_a_sum() {
    on_device(|| {
        let source = "KERNEL k(const int* in, int* sum, float* single, double* wide, unsigned long long* most) {
            __shared__ int partial[8];
            __shared__ unsigned count;
            if (threadIdx.x == 0) count = 0;
            __syncthreads();
            int x = in[blockIdx.x * 256 + threadIdx.x];
            atomicAdd(single, (float)x);
            atomicAdd(wide, x * 0.5);
            unsigned long long seen = *most, assumed;
            do { assumed = seen; seen = atomicCAS(most, assumed, assumed + (1ull << 33)); } while (seen != assumed);
            for (int step = 16; step; step /= 2) x += __shfl_down_sync(~0u, x, step);
            if (threadIdx.x % 32 == 0) partial[atomicAdd(&count, 1)] = x;
            int odd = __syncthreads_count(threadIdx.x % 2);
            if (threadIdx.x < 8) atomicAdd(sum, partial[threadIdx.x] + odd);
        }";
        let values: Vec<i32> = (0..1024).map(|it| it % 37 - 11).collect();
        let [sum, single, wide, most] = [(); 4].map(|()| upload(&[0u64]));
        let kernel = Kernel { blocks: 4, ..Kernel::new(source, 256) };
        assert_eq!(kernel.run(&[upload(&values), sum, single, wide, most]), 0);
        let total: i32 = values.iter().sum();
        assert_eq!(download::<i32>(sum, 1), [total + 32 * 128]);
        assert_eq!(download::<f32>(single, 1), [total as f32]);
        assert_eq!(download::<f64>(wide, 1), [f64::from(total) / 2.0]);
        assert_eq!(download::<u64>(most, 1), [1024 << 33]);
    });
}

#[test]
fn lanes_meet_again_after_a_loop_and_exchange_within_segments() {
    on_device(|| {
        let source = "KERNEL k(unsigned* out) {
            unsigned t = threadIdx.x, x = t + 1, steps = 0;
            while (x != 1) { x = x % 2 ? 3 * x + 1 : x / 2; steps++; }
            out += 8 * t;
            out[0] = steps;
            out[1] = __activemask();
            out[2] = __shfl_up_sync(~0u, t, 3, 8);
            out[3] = __shfl_sync(~0u, t, 5, 16);
            out[4] = __shfl_xor_sync(t < 16 ? 0xffff : 0xffff0000, t, 6);
            out[5] = __ballot_sync(~0u, t % 4 == 0);
            out[6] = __all_sync(~0u, t < 31) + 2 * __any_sync(~0u, t == 7);
            out[7] = __reduce_add_sync(~0u, t);
        }";
        let out = allocate(1024);
        assert_eq!(Kernel::new(source, 32).run(&[out]), 0);
        for (t, got) in (0u32..).zip(download::<u32>(out, 256).chunks(8)) {
            let next = |&x: &u32| (x != 1).then(|| if x % 2 == 1 { 3 * x + 1 } else { x / 2 });
            let steps = std::iter::successors(Some(t + 1), next).count() as u32 - 1;
            assert_eq!(
                got,
                [
                    steps,
                    !0,
                    if t % 8 < 3 { t } else { t - 3 },
                    t / 16 * 16 + 5,
                    t ^ 6,
                    0x1111_1111,
                    2,
                    496
                ]
            );
        }
    });
}

#[test]
fn a_lane_that_spins_lets_the_others_run() {
    on_device(|| {
        let source = "KERNEL k(int* lock, volatile int* count) {
            while (atomicCAS(lock, 0, 1)) {}
            *count = *count + 1;
            __threadfence();
            atomicExch(lock, 0);
        }";
        let count = upload(&[0]);
        assert_eq!(Kernel::new(source, 40).run(&[upload(&[0]), count]), 0);
        assert_eq!(download::<i32>(count, 1), [40]);
    });
}

#[test]
fn integer_operations_match_the_host() {
    on_device(|| {
        let source = "
            __constant__ short table[4] = {-7, 300, 5};
            struct Pair { long long a; signed char b; };
            __device__ __noinline__ Pair split(long long x, int* calls) { ++*calls; return {x / 7, (signed char)x}; }
            KERNEL k(const long long* in, long long* out) {
                long long a = in[threadIdx.x], b = in[63 - threadIdx.x];
                int x = a, y = b, calls = 0, local[16];
                for (int i = 0; i < 16; i++) local[(i * 5 + x) & 15] = i;
                Pair pair = split(a, &calls);
                long long results[] = {
                    pair.a, pair.b, calls, local[(15 + x) & 15], table[x & 3], __mul64hi(a, b), __umulhi(x, y),
                    a % (b | 1), x >> (y & 31), __clzll(a), __popc(x), __brev(x), __byte_perm(x, y, 0x7250),
                    __funnelshift_l(x, y, 11), (long long)x * y, (short)(x >> 5), min(a, b),
                    (unsigned)x / 10, __mul24(x, y), __ffs(x), __dp4a(x, y, 5), __dp2a_lo(x, y, 0),
                    __dp2a_hi((unsigned)x, (unsigned)y, 0u)};
                for (int i = 0; i < 23; i++) out[23 * threadIdx.x + i] = results[i];
            }";
        let values: Vec<i64> =
            (1..=64).map(|it: i64| it.wrapping_mul(0x1e37_79b9_7f4a_7c15) >> (it % 40)).collect();
        let out = allocate(64 * 23 * 8);
        assert_eq!(Kernel::new(source, 64).run(&[upload(&values), out]), 0);
        for (at, got) in download::<i64>(out, 64 * 23).chunks(23).enumerate() {
            let (a, b) = (values[at], values[63 - at]);
            let (x, y, ux, uy) = (a as i32, b as i32, a as u32, b as u32);
            let (xs, ys) = (x.to_le_bytes(), y.to_le_bytes());
            let signed = |byte: u8| i64::from(byte.cast_signed());
            let expected = [
                a / 7,
                (a as i8).into(),
                1,
                3,
                [-7, 300, 5, 0][ux as usize % 4],
                ((i128::from(a) * i128::from(b)) >> 64) as i64,
                ((u64::from(ux) * u64::from(uy)) >> 32) as i64,
                a % (b | 1),
                (x >> (y & 31)).into(),
                a.leading_zeros().into(),
                x.count_ones().into(),
                ux.reverse_bits().into(),
                u32::from_le_bytes([xs[0], ys[1], xs[2], ys[3]]).into(),
                (uy << 11 | ux >> 21).into(),
                i64::from(x) * i64::from(y),
                ((x >> 5) as i16).into(),
                a.min(b),
                (ux / 10).into(),
                (x << 8 >> 8).wrapping_mul(y << 8 >> 8).into(),
                (x.trailing_zeros() + 1).into(),
                5 + (0..4).map(|at| signed(xs[at]) * signed(ys[at])).sum::<i64>(),
                i64::from(x as i16) * signed(ys[0]) + i64::from(x >> 16) * signed(ys[1]),
                (ux % 65536 * u32::from(ys[2]) + ux / 65536 * u32::from(ys[3])).into(),
            ];
            assert_eq!(got, expected, "{a} {b}");
        }
    });
}

#[test]
fn the_maths_library_is_as_exact_as_it_claims() {
    on_device(|| {
        let source = "KERNEL k(const double* in, double* out) {
            double x = in[threadIdx.x];
            float f = x;
            double results[] = {sin(x * 1e12), exp(x), log(fabs(x)), pow(fabs(x), 1.7), atan(x), cbrt(x), fmod(x, 0.3),
                cosf(f * 1e7f), expf(f), logf(fabsf(f)), powf(fabsf(f), 1.7f), tanhf(f), rsqrtf(fabsf(f)), roundf(f)};
            for (int i = 0; i < 14; i++) out[14 * threadIdx.x + i] = results[i];
        }";
        let values: Vec<f64> = (0..100).map(|it| f64::from(it) * 0.37 - 18.1).collect();
        let out = allocate(100 * 14 * 8);
        assert_eq!(Kernel::new(source, 100).run(&[upload(&values), out]), 0);
        for (&x, got) in values.iter().zip(download::<f64>(out, 1400).chunks(14)) {
            let (f, large) = (f64::from(x as f32), f64::from(x as f32 * 1e7));
            let wide = [
                (x * 1e12).sin(),
                x.exp(),
                x.abs().ln(),
                x.abs().powf(1.7),
                x.atan(),
                x.cbrt(),
                x % 0.3,
            ];
            let single = [
                large.cos(),
                f.exp(),
                f.abs().ln(),
                f.abs().powf(1.7f32.into()),
                f.tanh(),
                f.abs().powf(-0.5),
                f.round(),
            ];
            let expected =
                wide.map(|it| (it, 1e-15)).into_iter().chain(single.map(|it| (it, 4e-7)));
            for (at, (got, (expected, tolerance))) in got.iter().zip(expected).enumerate() {
                assert!(
                    (got - expected).abs() <= tolerance * expected.abs(),
                    "{at} of {x}: {got}, not {expected}"
                );
            }
        }
    });
}

/// Runs C expressions of `one`, which the compiler cannot fold, and compares their bits.
fn assert_bits(cases: &[(&str, u64)]) {
    let stores: String = cases
        .iter()
        .enumerate()
        .map(|(at, case)| format!("out[{at}] = bits({});\n", case.0))
        .collect();
    let source = format!(
        "#include <cuda_fp16.h>
        #include <cuda_bf16.h>
        template <class T> __device__ unsigned long long bits(T x) {{
            unsigned long long all = 0; memcpy(&all, &x, sizeof x); return all;
        }}
        KERNEL k(const float* in, unsigned long long* out) {{
            float one = in[0], nan = in[1], zero = in[2];
            double wide = one;
            half h = one;
            __nv_bfloat16 b = one;
            {stores}
        }}"
    );
    let out = allocate(8 * cases.len());
    assert_eq!(Kernel::new(&source, 1).run(&[upload(&[1.0, f32::NAN, 0.0]), out]), 0);
    for (got, (expression, expected)) in download::<u64>(out, cases.len()).into_iter().zip(cases) {
        assert!(got == *expected, "{expression} is {got:#x}, not {expected:#x}");
    }
}

#[test]
fn rounding_modes_and_special_values_follow_the_isa() {
    on_device(|| {
        assert_bits(&[
            ("__fadd_ru(one, 1e-30f)", 0x3f80_0001),
            ("__fadd_rz(one, -1e-30f)", 0x3f7f_ffff),
            ("__fadd_rd(one, -one)", 0x8000_0000),
            ("__fmul_rz(one * 3e38f, 2)", 0x7f7f_ffff),
            ("__fdiv_rd(one, 3)", 0x3eaa_aaaa),
            ("__fsqrt_ru(one * 2)", 0x3fb5_04f4),
            ("__dadd_ru(wide, 1e-300)", 0x3ff0_0000_0000_0001),
            ("__ddiv_ru(wide, 3)", 0x3fd5_5555_5555_5556),
            ("__fma_rz(wide / 3, 3, 0)", 0x3fef_ffff_ffff_ffff),
            ("__ll2float_ru((1ll << 60) + (long long)one)", 0x5d80_0001),
            ("__double2float_rd(wide * 0.1)", 0x3dcc_cccc),
            ("__float2int_rn(one * 2.5f)", 2),
            ("__float2int_rd(one * -0.5f)", 0xffff_ffff),
            ("__float2uint_rz(-one)", 0),
            ("__float2int_rz(one * 1e20f)", 0x7fff_ffff),
            ("__float2int_rz(nan)", 0),
            ("__float2ll_rz(nan)", 1 << 63),
            ("__saturatef(nan)", 0),
            ("fminf(nan, one)", 0x3f80_0000),
            ("fmaxf(one, nan)", 0x3f80_0000),
            ("fminf(zero, -zero)", 0x8000_0000),
            ("fmaxf(-zero, zero)", 0),
            ("zero / zero", 0x7fff_ffff),
        ]);
    });
}

#[test]
fn half_and_bfloat16_round_once() {
    on_device(|| {
        assert_bits(&[
            ("half(one * 65519)", 0x7bff),
            ("half(one * 65520)", 0x7c00),
            ("half(one * 1e-7f)", 2),
            ("float(half(one * 1e-7f))", 0x3400_0000),
            ("__float2half_ru(one * 1.0001f)", 0x3c01),
            ("h + half(0.00048828125f)", 0x3c00),
            ("h / half(3)", 0x3555),
            ("hexp(h)", 0x4170),
            ("hsqrt(h + h)", 0x3da8),
            ("__hfma2(half2(h, -h), half2(2, 3), half2(h, h))", 0xc000_4200),
            ("__hlt2(half2(h, h), half2(2, 0))", 0x3c00),
            ("__hmax(h, half(nan))", 0x3c00),
            ("__hmax_nan(h, half(nan))", 0x7fff),
            ("__half2int_rz(h * half(-7.5f))", 0xffff_fff9),
            ("__nv_bfloat16(one * 1.00390625f)", 0x3f80),
            ("__nv_bfloat16(one * 1.01171875f)", 0x3f82),
            ("b / __nv_bfloat16(3)", 0x3eab),
            ("b + b * b", 0x4000),
            ("__floats2bfloat162_rn(one, -2 * one)", 0xc000_3f80),
            ("int(-b < b)", 1),
        ]);
    });
}
