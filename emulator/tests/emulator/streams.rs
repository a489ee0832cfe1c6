//! Work runs only when something waits for it, and memory follows the order of streams.

use crate::support::*;

const INCREMENT: &str = "KERNEL k(unsigned* out, const unsigned* in) { *out = *in + 1; }";

#[test]
fn a_missing_wait_on_a_stream_reads_poison() {
    on_device(|| {
        let (kernel, producer, consumer) =
            (Kernel::new(INCREMENT, 1), non_blocking_stream(), non_blocking_stream());
        for (waits, expected) in [(true, 42), (false, POISON + 1)] {
            let (middle, out, event) = (allocate(4), allocate(4), get!(cuEventCreate(2)));
            assert_eq!(kernel.on(producer).launch(&[middle, upload(&[40])]), 0);
            ok!(cuEventRecord(event, producer));
            if waits {
                ok!(cuStreamWaitEvent(consumer, event, 0));
            }
            assert_eq!(kernel.on(consumer).launch(&[out, middle]), 0);
            ok!(cuCtxSynchronize());
            assert_eq!(download::<u32>(out, 1), [expected]);
        }
    });
}

#[test]
fn the_legacy_stream_waits_for_blocking_streams_only() {
    on_device(|| {
        for (stream, expected) in
            [(get!(cuStreamCreate(0)), 7), (2, 7), (non_blocking_stream(), POISON)]
        {
            let out = allocate(4);
            ok!(cuMemsetD32Async(out, 7, 1, stream));
            assert_eq!(download::<u32>(out, 1), [expected]);
        }
    });
}

#[test]
fn pageable_memory_is_read_at_once_and_pinned_memory_late() {
    on_device(|| {
        let (stream, out, mut host) = (non_blocking_stream(), allocate(8), [1u32, 1]);
        let host = host.as_mut_ptr();
        ok!(cuMemHostRegister_v2(host.wrapping_add(1), 4, 0));
        ok!(cuMemcpyHtoDAsync_v2(out, host, 4, stream));
        ok!(cuMemcpyHtoDAsync_v2(out + 4, host.wrapping_add(1), 4, stream));
        // SAFETY: the array is live, and no queued work runs during this write.
        unsafe { host.write_bytes(0, 2) };
        ok!(cuStreamSynchronize(stream));
        assert_eq!(download::<u32>(out, 2), [1, 0]);
    });
}

#[test]
fn memory_freed_on_another_stream_without_a_wait_faults() {
    on_device(|| {
        let (kernel, owner, user) =
            (Kernel::new(INCREMENT, 1), non_blocking_stream(), non_blocking_stream());
        let memory = get!(cuMemAllocAsync(4, owner));
        ok!(cuStreamSynchronize(owner));
        assert_eq!(kernel.on(user).launch(&[memory, memory]), 0);
        ok!(cuMemFreeAsync(memory, owner));
        assert_refused(call!(cuCtxSynchronize()), 700, "freed");
    });
}

#[test]
fn a_pool_reuses_queued_frees_and_keeps_what_its_threshold_allows() {
    on_device(|| {
        let (most, pool, threshold) = (15u64 << 30, get!(cuDeviceGetDefaultMemPool(0)), u64::MAX);
        ok!(cuMemPoolSetAttribute(pool, 4, &raw const threshold));
        ok!(cuMemFreeAsync(get!(cuMemAllocAsync(most, 0)), 0));
        let memory = get!(cuMemAllocAsync(most, 0));
        assert_eq!(invoke("cudaEmulatorLiveBytes", &[0]), most);
        ok!(cuMemsetD8Async(memory, 0, most - 8, 0));
        assert_eq!(Kernel::new(INCREMENT, 1).run(&[memory + most - 4, memory + (5 << 30)]), 0);
        assert_eq!(download::<u32>(memory + most - 12, 3), [0, POISON, 1]);
        ok!(cuMemFreeAsync(memory, 0));
        ok!(cuCtxSynchronize());
        let mut address = 0u64;
        assert_eq!(call!(cuMemAlloc_v2(&raw mut address, most)), 2);
        ok!(cuMemPoolTrimTo(pool, 0));
        ok!(cuMemAlloc_v2(&raw mut address, most));
    });
}

#[test]
fn polling_ends_and_a_longer_kernel_takes_longer() {
    on_device(|| {
        let source =
            "KERNEL k(float* x, int steps) { for (int i = 0; i < steps; i++) *x = *x * 0.5f + 1; }";
        let (kernel, x) = (Kernel::new(source, 1), upload(&[0f32]));
        let time = |steps| {
            let (start, end) = (get!(cuEventCreate(0)), get!(cuEventCreate(0)));
            ok!(cuEventRecord(start, 0));
            assert_eq!(kernel.launch(&[x, steps]), 0);
            ok!(cuEventRecord(end, 0));
            assert_eq!([call!(cuEventQuery(end)), call!(cuEventQuery(end))], [600, 0]);
            f32::from_bits(get!(cuEventElapsedTime_v2(start, end)) as u32)
        };
        assert_eq!(time(10), time(10));
        assert!(time(100_000) > 10.0 * time(10));
    });
}

#[test]
fn a_peer_copy_runs_on_its_stream_with_either_context_current() {
    on_device(|| {
        let (first, source) = (get!(cuCtxGetCurrent()), upload(&[5u32]));
        use_device(1);
        let (second, target, stream) =
            (get!(cuCtxGetCurrent()), allocate(4), get!(cuStreamCreate(0)));
        ok!(cuCtxPushCurrent_v2(first));
        ok!(cuMemcpyPeerAsync(target, second, source, first, 4, stream));
        ok!(cuCtxPopCurrent_v2(0));
        assert_eq!(download::<u32>(target, 1), [5]);
    });
}
