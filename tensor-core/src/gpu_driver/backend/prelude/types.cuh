// What CubeCL's text takes from cuda_runtime.h, cuda_fp16.h and cuda_bf16.h. Shaders compute in
// `float`, so the narrow types only convert.

struct __align__(8) uint32_2 { unsigned int i_0, i_1; };
struct __align__(16) uint32_4 { unsigned int i_0, i_1, i_2, i_3; };

struct __half {
    unsigned short bits;
    __half() = default;
    __device__ explicit __half(float value) {
        asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    }
    __device__ explicit operator float() const {
        float value;
        asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
        return value;
    }
};

// Only tensor cores take this type, and they come with sm_80, as the conversion does.
#if __CUDA_ARCH__ >= 800
struct __nv_bfloat16 {
    unsigned short bits;
    __nv_bfloat16() = default;
    __device__ explicit __nv_bfloat16(float value) {
        asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    }
    __device__ explicit operator float() const { return __uint_as_float((unsigned int)bits << 16); }
};
#endif

// CUDA has an atomic addition for `double`, but no exchange.
__device__ inline double atomicExch(double* at, double value) {
    unsigned long long old = atomicExch((unsigned long long*)at, __double_as_longlong(value));
    return __longlong_as_double(old);
}

__device__ inline unsigned int shared_address(const void* at) {
    return (unsigned int)__cvta_generic_to_shared(at);
}

// `AddDot` comes as `fma`, with the signs of its bytes in the types of its words.
#if __CUDA_ARCH__ >= 610
#define ADD_DOT(A, B, signs) \
    __device__ inline unsigned int fma(A a, B b, unsigned int total) { \
        asm("dp4a." signs " %0, %1, %2, %0;" : "+r"(total) : "r"(a), "r"(b)); \
        return total; \
    }
ADD_DOT(int, int, "s32.s32")
ADD_DOT(int, unsigned int, "s32.u32")
ADD_DOT(unsigned int, int, "u32.s32")
ADD_DOT(unsigned int, unsigned int, "u32.u32")
#endif
