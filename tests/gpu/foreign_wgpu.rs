//! Kernels on a wgpu device that the caller owns, and the buffers that they lend it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tensor_core::cube::cubecl::future::block_on;
use tensor_core::cube::cubecl::wgpu::WgpuRuntime;
use tensor_core::prelude::*;
use tensor_core::wgpu::{self, Features, Limits};
use tensor_core::{ErrorKind, WgpuBuffer};
use tensor_workspace::examples::{axpy, softmax};

use crate::support::{Outcome, counting, gather, gpus, total};

struct Renderer {
    instance: wgpu::Instance,
    adapter: wgpu::Adapter,
    device: wgpu::Device,
    queue: wgpu::Queue,
}

impl Renderer {
    /// It has those of `features` that the adapter has.
    fn new(features: Features, required_limits: Limits) -> Option<Self> {
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
            backends: wgpu::Backends::PRIMARY,
            ..wgpu::InstanceDescriptor::new_without_display_handle()
        });
        let Ok(adapter) = block_on(instance.request_adapter(&Default::default())) else {
            assert!(gpus().iter().all(|gpu| gpu.backend() != "wgpu"));
            let note = b"no wgpu adapter: a test ran on none\n";
            let _ = std::io::Write::write_all(&mut std::io::stderr(), note);
            return None;
        };
        let required_features = features & adapter.features();
        let wanted =
            wgpu::DeviceDescriptor { required_features, required_limits, ..Default::default() };
        let (device, queue) = block_on(adapter.request_device(&wanted)).unwrap();
        Some(Self { instance, adapter, device, queue })
    }

    fn plain() -> Option<Self> {
        Self::new(Features::empty(), Limits::default())
    }

    fn gpu(&self) -> Result<Device, Error> {
        Device::from_wgpu(&self.instance, &self.adapter, &self.device, &self.queue)
    }

    /// Reads through wgpu alone.
    fn words(&self, lent: &WgpuBuffer) -> Vec<u32> {
        let part = lent.buffer().slice(lent.offset()..lent.offset() + lent.size());
        let (sender, receiver) = std::sync::mpsc::channel();
        wgpu::util::DownloadBuffer::read_buffer(&self.device, &self.queue, &part, move |bytes| {
            sender.send(bytes.unwrap().to_vec()).unwrap();
        });
        self.device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
        receiver.recv().unwrap().as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
    }
}

#[test]
fn one_wgpu_device_gives_one_device() -> Outcome {
    let [Some(first), Some(second)] = [Renderer::plain(), Renderer::plain()] else { return Ok(()) };
    assert_eq!(first.gpu()?, first.gpu()?);
    assert_ne!(first.gpu()?, second.gpu()?);
    assert_eq!(first.gpu()?.backend(), "wgpu");
    assert!(!Device::all().contains(&first.gpu()?));
    assert_eq!(total(&counting(100, &first.gpu()?)?.to(&second.gpu()?)?)?, 4950);
    Ok(())
}

#[test]
fn the_owner_and_kernels_see_each_others_writes() -> Outcome {
    let Some(renderer) = Renderer::plain() else { return Ok(()) };
    let gpu = renderer.gpu()?;
    let (x, mut y) = (counting(12, &gpu)?, counting(12, &gpu)?);
    // The second launch needs no compiling, so it is only queued.
    (0..2).try_for_each(|_| axpy(1, &x, &mut y))?;
    assert_eq!(renderer.words(&y.wgpu_buffer()?), (0..12).map(|i| 3 * i).collect::<Vec<_>>());
    let block = y.view().reshape([3, 4])?.narrow(0, 1..3)?.narrow(1, 1..3)?;
    assert_eq!(renderer.words(&block.wgpu_buffer()?), [15, 18, 21, 24, 27, 30]);

    let lent = x.wgpu_buffer()?;
    renderer.queue.write_buffer(lent.buffer(), lent.offset(), &1000u32.to_le_bytes());
    assert_eq!(total(&x)?, 1066);
    Ok(())
}

#[test]
fn a_view_that_cannot_be_lent_says_why() -> Outcome {
    let Some(renderer) = Renderer::plain() else { return Ok(()) };
    let gpu = renderer.gpu()?;
    let (x, mut spoiled) = (counting(8, &gpu)?, counting(8, &gpu)?);
    gather(x.view().narrow(0, 0..4)?, &x, &mut spoiled)?;
    let refusal = |view: Slice<u32, 1>| view.wgpu_buffer().unwrap_err().kind();
    assert_eq!(refusal(spoiled.view()), ErrorKind::OutOfBounds);
    assert_eq!(refusal(x.view().flip(0)?), ErrorKind::Unsupported);
    assert_eq!(refusal(x.view().narrow(0, 3..3)?), ErrorKind::Unsupported);
    for other in Device::all() {
        assert_eq!(refusal(counting(8, &other)?.view()), ErrorKind::Device);
    }
    Ok(())
}

#[test]
fn kernels_keep_to_the_features_that_were_requested() -> Outcome {
    for features in [Features::empty(), Features::SHADER_INT64 | Features::SUBGROUP] {
        let Some(renderer) = Renderer::new(features, Limits::default()) else { return Ok(()) };
        let gpu = renderer.gpu()?;
        let has_int64 = renderer.device.features().contains(Features::SHADER_INT64);
        assert_eq!((gpu.supports::<u64>(), gpu.supports::<f64>()), (has_int64, false));
        let mut out = Tensor::<f32, 2>::zeros([3, 512], &gpu)?;
        softmax(&Tensor::zeros([3, 512], &gpu)?, &mut out)?;
        assert_eq!(out.to_vec()?, [1.0 / 512.0; 3 * 512]);
    }
    Ok(())
}

#[test]
fn kernels_keep_to_the_limits_that_were_requested() -> Outcome {
    let limits = Limits {
        max_buffer_size: 6 << 20,
        max_compute_invocations_per_workgroup: 48,
        max_compute_workgroups_per_dimension: 5,
        ..Limits::default()
    };
    let Some(renderer) = Renderer::new(Features::empty(), limits) else { return Ok(()) };
    let gpu = renderer.gpu()?;
    let (x, mut y) = (counting(10_000, &gpu)?, counting(10_000, &gpu)?);
    axpy(1, &x, &mut y)?;
    assert_eq!(total(&y)?, 9_999 * 10_000);
    let zeros = |bytes: usize| Tensor::<u32, 1>::zeros([bytes / 4], &gpu);
    assert_eq!(zeros(6 << 20)?.to_vec()?.last(), Some(&0));
    assert_eq!(zeros(7 << 20).unwrap_err().kind(), ErrorKind::Limit);

    let no_compute = Renderer::new(Features::empty(), Limits::downlevel_webgl2_defaults()).unwrap();
    assert_eq!(no_compute.gpu().unwrap_err().kind(), ErrorKind::Unsupported);
    Ok(())
}

#[test]
fn a_lost_device_gives_errors_and_its_owner_is_still_told() -> Outcome {
    type Call = fn(&Tensor<u32, 1>) -> Outcome;
    let calls: [Call; 5] = [
        |x| x.to_vec().map(drop),
        |x| x.device().sync(),
        |x| total(x).map(drop),
        |x| x.wgpu_buffer().map(drop),
        |x| counting(4, &x.device()).map(drop),
    ];
    for call in calls {
        let Some(renderer) = Renderer::plain() else { return Ok(()) };
        let is_told = Arc::new(AtomicBool::new(false));
        let flag = is_told.clone();
        renderer.device.set_device_lost_callback(move |_, _| flag.store(true, Ordering::SeqCst));
        let x = counting(100, &renderer.gpu()?)?;
        call(&x)?;
        renderer.device.destroy();
        let error = call(&x).unwrap_err();
        assert!(error.kind() == ErrorKind::Device && error.to_string().contains("lost"), "{error}");
        renderer.device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
        assert!(is_told.load(Ordering::SeqCst));
    }
    let Some(renderer) = Renderer::plain() else { return Ok(()) };
    renderer.device.destroy();
    assert!(renderer.gpu().unwrap_err().to_string().contains("lost"));
    Ok(())
}

#[test]
fn a_cube_kernel_runs_on_the_callers_device() -> Outcome {
    Renderer::plain().map_or(Ok(()), |it| crate::interop::check::<WgpuRuntime>(&it.gpu()?))
}
