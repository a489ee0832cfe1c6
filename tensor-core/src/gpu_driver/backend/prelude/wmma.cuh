// What CubeCL's text takes from mma.h: 16 x 16 products into `float`, as the PTX ISA gives them
// under "Warp-level Matrix Multiply-Accumulate Instructions".

namespace nvcuda { namespace wmma {

struct matrix_a; struct matrix_b; struct accumulator; struct row_major; struct col_major;
namespace precision { struct tf32; }
enum layout_t { mem_row_major, mem_col_major };

// Types other than `__half` use the first four words.
template <class Role, int M, int N, int K, class T, class Layout = void>
struct fragment { unsigned int x[8]; };

template <int K>
struct fragment<accumulator, 16, 16, K, float, void> { float x[8]; };

#define FOUR(as, f) as(f.x[0]), as(f.x[1]), as(f.x[2]), as(f.x[3])
#define EIGHT(as, f) FOUR(as, f), as(f.x[4]), as(f.x[5]), as(f.x[6]), as(f.x[7])
#define FOUR_LOADED "{%0,%1,%2,%3}, [%4], %5;"
#define EIGHT_LOADED "{%0,%1,%2,%3,%4,%5,%6,%7}, [%8], %9;"
#define EIGHT_STORED "[%8], {%0,%1,%2,%3,%4,%5,%6,%7}, %9;"
#define SUMS "{%0,%1,%2,%3,%4,%5,%6,%7}"
#define FOUR_FACTORS SUMS ", {%8,%9,%10,%11}, {%12,%13,%14,%15}, " SUMS ";"
#define EIGHT_FACTORS SUMS ", {%8,%9,%10,%11,%12,%13,%14,%15}, {%16,%17,%18,%19,%20,%21,%22,%23}, " SUMS ";"

// The compiler knows which memory a tile is in, so one branch is left.
#define LOAD(words, as, what, type) \
    if (__isShared(at)) \
        asm volatile("wmma.load." what ".shared." type " " words##_LOADED \
            : words(as, f) : "r"(shared_address(at)), "r"(pitch) : "memory"); \
    else \
        asm volatile("wmma.load." what "." type " " words##_LOADED \
            : words(as, f) : "l"(at), "r"(pitch) : "memory");

#define STORE(what) \
    if (__isShared(at)) \
        asm volatile("wmma.store.d.sync.aligned." what ".shared.f32 " EIGHT_STORED \
            :: EIGHT("f", f), "r"(shared_address(at)), "r"(pitch) : "memory"); \
    else \
        asm volatile("wmma.store.d.sync.aligned." what ".f32 " EIGHT_STORED \
            :: EIGHT("f", f), "l"(at), "r"(pitch) : "memory");

#define ACCUMULATOR(K) \
    __device__ inline void load_matrix_sync( \
        fragment<accumulator, 16, 16, K, float>& f, const float* at, unsigned int pitch, layout_t layout) { \
        if (layout == mem_row_major) { LOAD(EIGHT, "=f", "c.sync.aligned.row.m16n16k" #K, "f32") } \
        else { LOAD(EIGHT, "=f", "c.sync.aligned.col.m16n16k" #K, "f32") } \
    } \
    __device__ inline void store_matrix_sync( \
        float* at, const fragment<accumulator, 16, 16, K, float>& f, unsigned int pitch, layout_t layout) { \
        if (layout == mem_row_major) { STORE("row.m16n16k" #K) } else { STORE("col.m16n16k" #K) } \
    }

#define OPERAND(role, layout, T, K, words, type) \
    __device__ inline void load_matrix_sync( \
        fragment<matrix_##role, 16, 16, K, T, layout##_major>& f, const void* at, unsigned int pitch) { \
        LOAD(words, "=r", #role ".sync.aligned." #layout ".m16n16k" #K, type) \
    }

#define PRODUCT(left, right, T, K, words, types) \
    __device__ inline void mma_sync( \
        fragment<accumulator, 16, 16, K, float>& d, \
        const fragment<matrix_a, 16, 16, K, T, left##_major>& a, \
        const fragment<matrix_b, 16, 16, K, T, right##_major>& b, \
        const fragment<accumulator, 16, 16, K, float>& c) { \
        d = c; \
        asm volatile("wmma.mma.sync.aligned." #left "." #right ".m16n16k" #K "." types " " words##_FACTORS \
            : EIGHT("+f", d) : words("r", a), words("r", b)); \
    }

#define CORE(T, K, words, type, types) \
    OPERAND(a, row, T, K, words, type) OPERAND(a, col, T, K, words, type) \
    OPERAND(b, row, T, K, words, type) OPERAND(b, col, T, K, words, type) \
    PRODUCT(row, row, T, K, words, types) PRODUCT(row, col, T, K, words, types) \
    PRODUCT(col, row, T, K, words, types) PRODUCT(col, col, T, K, words, types)

ACCUMULATOR(16)
CORE(__half, 16, EIGHT, "f16", "f32.f32")
#if __CUDA_ARCH__ >= 800
ACCUMULATOR(8)
CORE(__nv_bfloat16, 16, FOUR, "bf16", "f32.bf16.bf16.f32")
CORE(precision::tf32, 8, FOUR, "tf32", "f32.tf32.tf32.f32")
#endif

}}
