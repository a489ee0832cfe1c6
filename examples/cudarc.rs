//! Runs a kernel on memory and a stream that cudarc owns, and then replays it in cudarc's graph.

use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use cudarc::driver::{CudaContext, DevicePtr, DevicePtrMut};
use tensor_core::prelude::*;

#[kernel]
fn add_to_rows(#[shape(cols)] row: Slice<f32, 1>, #[shape(rows, cols)] mut x: SliceMut<f32, 2>) {
    for [i, j] in par([rows, cols]) {
        x[[i, j]] += row[[j]];
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // This says what is missing, where cudarc would panic.
    println!("on {}", "cuda".parse::<Device>()?);

    let context = CudaContext::new(0)?;
    // SAFETY: all the work is on one stream, which orders it.
    unsafe { context.disable_event_tracking() };
    let stream = context.new_stream()?;
    let row = stream.clone_htod(&[1.0f32, 2.0, 3.0])?;
    let mut matrix = stream.alloc_zeros::<f32>(6)?;
    let (from, to) = (row.device_ptr(&stream).0, matrix.device_ptr_mut(&stream).0);

    // SAFETY: the stream and both allocations outlive the launches and the replays, which are all
    // on that stream, and the shapes fit.
    let (device, input, mut output) = unsafe {
        let device = Device::from_cuda_stream(0, stream.cu_stream().cast())?;
        let input = Slice::from_cuda_ptr(&device, from, [3], [1])?;
        let output = SliceMut::from_cuda_ptr(&device, to, [2, 3], [3, 1])?;
        (device, input, output)
    };
    add_to_rows(input, &mut output)?;

    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL)?;
    add_to_rows(input, &mut output)?;
    let flags = CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    let graph = stream.end_capture(flags)?.ok_or("nothing was captured")?;
    (0..9).try_for_each(|_| graph.launch())?;

    // This is how a kernel's fault would reach the owner of the memory.
    device.sync()?;
    let sums = stream.clone_dtoh(&matrix)?;
    stream.synchronize()?;
    println!("{sums:?}");
    assert_eq!(sums, [10.0, 20.0, 30.0, 10.0, 20.0, 30.0]);
    Ok(())
}

#[test]
fn the_sums_are_right() -> Result<(), Box<dyn std::error::Error>> {
    if "cuda".parse::<Device>().is_err() && std::env::var_os("TENSOR_REQUIRE_CUDA").is_none() {
        // Not `eprintln!`, which the test harness would swallow.
        return Ok(std::io::Write::write_all(
            &mut std::io::stderr(),
            b"no CUDA device: not run\n",
        )?);
    }
    main()
}
