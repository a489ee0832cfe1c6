// What CubeCL's text takes from cuda/barrier and cooperative_groups.h, which cost NVRTC seconds to
// read: an `mbarrier`, and the tile loads that signal it.

namespace cooperative_groups {
struct thread_block {};
__device__ inline thread_block this_thread_block() { return {}; }
}

namespace cuda {

enum thread_scope { thread_scope_block };

template <thread_scope>
struct barrier {
    typedef unsigned long long arrival_token;
    unsigned long long state;

    friend __device__ void init(barrier* at, unsigned int arrivals) {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;"
            :: "r"(shared_address(at)), "r"(arrivals) : "memory");
    }

    __device__ void wait_parity(unsigned int parity) {
        unsigned int is_over;
        do {
            asm volatile(
                "{ .reg .pred over; mbarrier.try_wait.parity.shared::cta.b64 over, [%1], %2; selp.u32 %0, 1, 0, over; }"
                : "=r"(is_over) : "r"(shared_address(this)), "r"(parity) : "memory");
        } while (!is_over);
    }
};

namespace device {

typedef barrier<thread_scope_block> signal;

// Shaders arrive one unit at a time.
__device__ inline signal::arrival_token barrier_arrive_tx(signal& at, unsigned int, unsigned int bytes) {
    signal::arrival_token token;
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 %0, [%1], %2;"
        : "=l"(token) : "r"(shared_address(&at)), "r"(bytes) : "memory");
    return token;
}

namespace experimental {

__device__ inline void fence_proxy_async_shared_cta() {
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

#define COPY(rank, coordinates, ...) \
    asm volatile( \
        "cp.async.bulk.tensor." #rank "d.shared::cluster.global.tile.mbarrier::complete_tx::bytes " \
        "[%0], [%1, {" coordinates "}], [%2];" \
        :: "r"(shared_address(to)), "l"(map), "r"(shared_address(&done)), __VA_ARGS__ : "memory")

__device__ inline void cp_async_bulk_tensor_2d_global_to_shared(
    void* to, const void* map, int a, int b, signal& done) {
    COPY(2, "%3,%4", "r"(a), "r"(b));
}
__device__ inline void cp_async_bulk_tensor_3d_global_to_shared(
    void* to, const void* map, int a, int b, int c, signal& done) {
    COPY(3, "%3,%4,%5", "r"(a), "r"(b), "r"(c));
}
__device__ inline void cp_async_bulk_tensor_4d_global_to_shared(
    void* to, const void* map, int a, int b, int c, int d, signal& done) {
    COPY(4, "%3,%4,%5,%6", "r"(a), "r"(b), "r"(c), "r"(d));
}
__device__ inline void cp_async_bulk_tensor_5d_global_to_shared(
    void* to, const void* map, int a, int b, int c, int d, int e, signal& done) {
    COPY(5, "%3,%4,%5,%6,%7", "r"(a), "r"(b), "r"(c), "r"(d), "r"(e));
}

}}}
