//! `wmma` and TMA, through NVIDIA's headers.

use crate::support::*;

const PRODUCT: &str = "
    #include <mma.h>
    #include <cuda_bf16.h>
    using namespace nvcuda::wmma;
    KERNEL k(const float* a, const float* b, float* c, int offset) {
        __shared__ __align__(32) STORED left[M * K + 8], right[K * N];
        for (int i = threadIdx.x; i < M * K; i += 32) left[i] = a[i];
        for (int i = threadIdx.x; i < K * N; i += 32) right[i % N * K + i / N] = b[i];
        __syncwarp();
        fragment<matrix_a, M, N, K, FACTOR, row_major> x;
        fragment<matrix_b, M, N, K, FACTOR, col_major> y;
        fragment<accumulator, M, N, K, float> sum;
        load_matrix_sync(x, left + offset, K);
        load_matrix_sync(y, right, K);
        load_matrix_sync(sum, c, N, mem_row_major);
        mma_sync(sum, x, y, sum);
        for (int i = 0; i < sum.num_elements; i++) sum.x[i] *= 2;
        store_matrix_sync(c, sum, M, mem_col_major);
    }";

fn product_kernel(stored: &str, factor: &str, [m, n, k]: [usize; 3]) -> Kernel {
    let source = PRODUCT.replace("STORED", stored).replace("FACTOR", factor);
    let source = source.replace(
        "using namespace",
        &format!("constexpr int M = {m}, N = {n}, K = {k}; using namespace"),
    );
    Kernel::new(&source, 32)
}

#[test]
fn wmma_multiplies_in_each_type_and_shape() {
    on_device(|| {
        let halves = ["half", "__nv_bfloat16"]
            .map(|ty| [[16, 16, 16], [32, 8, 16], [8, 32, 16]].map(|it| (ty, ty, it)));
        for (stored, factor, [m, n, k]) in
            halves.into_iter().flatten().chain([("float", "precision::tf32", [16, 16, 8])])
        {
            let matrix = |count, step| {
                (0..count).map(|it| (it * step % 23) as f32 - 9.0).collect::<Vec<_>>()
            };
            let (a, b, c) = (matrix(m * k, 5), matrix(k * n, 7), matrix(m * n, 3));
            let out = upload(&c);
            assert_eq!(
                product_kernel(stored, factor, [m, n, k]).run(&[upload(&a), upload(&b), out, 0]),
                0
            );
            let element = |i: usize, j: usize| {
                c[i * n + j] + (0..k).map(|p| a[i * k + p] * b[p * n + j]).sum::<f32>()
            };
            let expected: Vec<_> = (0..m * n).map(|at| 2.0 * element(at % m, at / m)).collect();
            assert_eq!(download::<f32>(out, m * n), expected, "{factor} {m}x{n}x{k}");
        }
    });
}

#[test]
fn wmma_needs_32_byte_alignment() {
    on_device(|| {
        let [a, b, c] = [(); 3].map(|()| upload(&[1f32; 256]));
        assert_refused(
            product_kernel("half", "half", [16; 3]).run(&[a, b, c, 8]),
            716,
            "not aligned to 32",
        );
    });
}

/// Loads two tiles of 4 by 8 in turn into one buffer. The second hangs over two edges of the matrix.
const TWO_TILES: &str = "
    #include <cuda/barrier>
    using Barrier = cuda::barrier<cuda::thread_scope_block>;
    namespace bulk = cuda::device::experimental;
    struct alignas(64) Map { char bytes[128]; };
    KERNEL k(const __grid_constant__ Map map, int* out, int mistake) {
        __shared__ alignas(128) int tile[32];
        __shared__ alignas(8) char storage[sizeof(Barrier)];
        Barrier& barrier = *(Barrier*)storage;
        if (threadIdx.x == 0) { init(&barrier, blockDim.x); bulk::fence_proxy_async_shared_cta(); }
        __syncthreads();
        for (int turn = 0; turn < 2; turn++) {
            Barrier::arrival_token token;
            if (threadIdx.x == 0) {
                bulk::cp_async_bulk_tensor_2d_global_to_shared(tile, (const CUtensorMap*)&map, 8 * turn, 3 * turn, barrier);
                token = cuda::device::barrier_arrive_tx(barrier, 1, mistake == 3 ? 256 : 128);
            } else {
                token = barrier.arrive();
            }
            if (mistake == 1) __syncthreads(); else barrier.wait(cuda::std::move(token));
            if (threadIdx.x < 32) out[32 * turn + threadIdx.x] = tile[threadIdx.x];
            if (mistake != 2) __syncthreads();
        }
    }";

#[repr(align(64))]
struct Map([u64; 16]);

/// Describes a matrix of 5 rows and 10 columns.
fn encode(map: &mut Map, address: u64, row_bytes: u64) -> i32 {
    let (extents, tile, steps) = ([10u64, 5], [8u32, 4], [1u32, 1]);
    let (map, stride) = (map.0.as_mut_ptr(), &raw const row_bytes);
    call!(cuTensorMapEncodeTiled(
        map,
        3,
        2,
        address,
        extents.as_ptr(),
        stride,
        tile.as_ptr(),
        steps.as_ptr(),
        0,
        0,
        0,
        0
    ))
}

/// Checks the right kernel's tiles, and gives the status of the mistaken one.
fn load_tiles_with(mistake: u64) -> i32 {
    let (mut map, out) = (Map([0; 16]), allocate(256));
    assert_eq!(encode(&mut map, upload(&(1..=58).collect::<Vec<i32>>()), 48), 0);
    let kernel = Kernel::new(TWO_TILES, 64);
    assert_eq!(kernel.launch_with(&[map.0.as_ptr(), &out, &0]), 0);
    let expected = (0..64).map(|at| match (at / 32 * 3 + at % 32 / 8, at / 32 * 8 + at % 8) {
        (row @ ..5, column @ ..10) => row * 12 + column + 1,
        _ => 0,
    });
    assert_eq!(download::<i32>(out, 64), expected.collect::<Vec<_>>());
    assert_eq!(kernel.launch_with(&[map.0.as_ptr(), &out, &mistake]), 0);
    call!(cuCtxSynchronize())
}

#[test]
fn a_tile_read_before_the_wait_is_caught() {
    on_device(|| assert_refused(load_tiles_with(1), 719, "without waiting on its mbarrier"));
}

#[test]
fn a_copy_over_a_tile_in_use_is_caught() {
    on_device(|| assert_refused(load_tiles_with(2), 719, "starts a copy over"));
}

#[test]
fn a_wrong_byte_count_is_a_deadlock() {
    on_device(|| assert_refused(load_tiles_with(3), 719, "phase never completes"));
}

#[test]
fn a_map_needs_an_aligned_base_and_stride() {
    on_device(|| {
        let (mut map, matrix) = (Map([0; 16]), allocate(256));
        assert_refused(encode(&mut map, matrix + 4, 48), 1, "not aligned to 16");
        assert_refused(encode(&mut map, matrix, 40), 1, "no multiple of 16");
    });
}
