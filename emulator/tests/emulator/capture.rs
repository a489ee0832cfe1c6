//! Stream capture and graphs.

use crate::support::*;

const GLOBAL: u32 = 0;
const RELAXED: u32 = 2;

fn begin(flags: u32, mode: u32) -> u64 {
    let stream = get!(cuStreamCreate(flags));
    ok!(cuStreamBeginCapture_v2(stream, mode));
    stream
}

fn end(stream: u64) -> Result<u64, i32> {
    let mut graph = 0u64;
    match call!(cuStreamEndCapture(stream, &raw mut graph)) {
        0 => Ok(graph),
        code => Err(code),
    }
}

#[test]
fn captured_work_runs_at_each_launch_and_not_before() {
    on_device(|| {
        let (kernel, count) =
            (Kernel::new("KERNEL k(int* out, int* in) { *out = *in + 1; }", 1), upload(&[0]));
        let stream = begin(1, GLOBAL);
        let scratch = get!(cuMemAllocAsync(4, stream));
        assert_eq!(kernel.on(stream).launch(&[scratch, count]), 0);
        assert_eq!(kernel.on(stream).launch(&[count, scratch]), 0);
        ok!(cuMemFreeAsync(scratch, stream));
        let graph = get!(cuGraphInstantiateWithFlags(end(stream).unwrap(), 0));
        for expected in [0, 2, 4] {
            ok!(cuCtxSynchronize());
            assert_eq!(download::<i32>(count, 1), [expected]);
            ok!(cuGraphLaunch(graph, stream));
        }
    });
}

#[test]
fn waiting_or_allocating_spoils_a_capture() {
    on_device(|| {
        let mut address = 0u64;
        let stream = begin(1, RELAXED);
        ok!(cuMemAlloc_v2(&raw mut address, 4));
        assert_refused(call!(cuStreamSynchronize(stream)), 900, "being captured");
        assert_eq!(call!(cuMemsetD8Async(address, 0, 4, stream)), 901);
        assert_eq!(end(stream), Err(901));

        let stream = begin(1, GLOBAL);
        assert_refused(call!(cuMemAlloc_v2(&raw mut address, 4)), 900, "during a capture");
        assert_eq!(end(stream), Err(901));

        let (stream, mut mode) = (begin(0, GLOBAL), RELAXED);
        ok!(cuThreadExchangeStreamCaptureMode(&raw mut mode));
        ok!(cuMemAlloc_v2(&raw mut address, 4));
        assert_eq!(call!(cuMemsetD8_v2(address, 0, 4)), 906);
        assert_eq!(end(stream), Err(901));
    });
}

#[test]
fn a_capture_frees_only_what_a_graph_allocated() {
    on_device(|| {
        let outside = get!(cuMemAllocAsync(4, 0));
        let stream = begin(1, GLOBAL);
        assert_refused(call!(cuMemFreeAsync(outside, stream)), 1, "only what a graph allocated");
        let kept = get!(cuMemAllocAsync(4, stream));
        let graph = get!(cuGraphInstantiateWithFlags(end(stream).unwrap(), 0));
        ok!(cuGraphLaunch(graph, stream));
        assert_refused(call!(cuGraphLaunch(graph, stream)), 1, "has not been freed");
        ok!(cuMemFreeAsync(kept, stream));
        ok!(cuGraphLaunch(graph, stream));
        ok!(cuStreamSynchronize(stream));
    });
}

#[test]
fn a_forked_stream_must_join_and_outside_events_must_stay_out() {
    on_device(|| {
        let (side, event, memory) = (non_blocking_stream(), get!(cuEventCreate(2)), allocate(4));
        for joins in [true, false] {
            let stream = begin(1, GLOBAL);
            ok!(cuEventRecord(event, stream));
            ok!(cuStreamWaitEvent(side, event, 0));
            ok!(cuMemsetD8Async(memory, 0, 4, side));
            if joins {
                ok!(cuEventRecord(event, side));
                ok!(cuStreamWaitEvent(stream, event, 0));
            }
            assert_eq!(end(stream).err(), (!joins).then_some(904));
        }
        ok!(cuEventRecord(event, side));
        assert_refused(
            call!(cuStreamWaitEvent(begin(1, GLOBAL), event, 0)),
            905,
            "outside the capture",
        );
    });
}
