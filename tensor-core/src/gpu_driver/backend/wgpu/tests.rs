//! Failures and platforms that no public call can bring about here.

use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use cubecl::MemoryConfiguration;
use cubecl::future::block_on;
use cubecl::wgpu::{WgpuRuntime, WgpuSetup};
use wgpu::util::DeviceExt;
use wgpu::{AdapterInfo, Backend, BufferUsages, DeviceType, Limits};

use super::{choose, enumerate, foreign, platform};
use crate::element::ElementType::U32;
use crate::gpu_compiler::shader::{BufferLayout, Builder, Memory, Shader, Source, word};
use crate::gpu_driver::backend::client::Client;
use crate::gpu_driver::backend::swaps::strengthen;
use crate::gpu_driver::backend::target::Dialect;
use crate::gpu_driver::interface::{Allocation, Arguments, Driver, Kernel};
use crate::{Error, ErrorKind};

/// A device of its own for a test to ruin. Its owner's handler ignores every error.
fn setup(limits: Limits) -> Option<WgpuSetup> {
    let (instance, all) = enumerate();
    let Some(adapter) = all.into_iter().next() else {
        assert!(std::env::var_os("TENSOR_REQUIRE_GPU").is_none(), "no GPU was found");
        eprintln!("no GPU was found, so this test ran on none");
        return None;
    };
    let descriptor = wgpu::DeviceDescriptor { required_limits: limits, ..Default::default() };
    let (device, queue) = block_on(adapter.request_device(&descriptor)).unwrap();
    device.on_uncaptured_error(Arc::new(drop));
    Some(WgpuSetup { instance, backend: adapter.get_info().backend, adapter, device, queue })
}

fn start(setup: WgpuSetup) -> Client<WgpuRuntime> {
    platform::start(setup, Dialect::Wgsl, MemoryConfiguration::default()).unwrap()
}

/// Writes 7 to the first word of each of its buffers.
fn writer(buffers: usize) -> Shader {
    let code = Builder::default();
    (0..buffers).for_each(|at| code.store(Memory::Buffer(at), word(0), word(7)));
    let layout =
        BufferLayout { source: Source::Slots, ty: U32, lanes: 1, atomic: false, written: true };
    let (buffers, body) = (vec![layout; buffers], code.finish());
    Shader { name: "writer", units: 1, teams: 1, buffers, body, ..Shader::default() }
}

fn launch(
    client: &impl Driver,
    kernel: &Arc<Kernel>,
    buffers: &[&Allocation],
) -> Result<(), Error> {
    let (buffers, parameters, tile_sources) = (buffers.to_vec(), Vec::new(), Vec::new());
    // SAFETY: these kernels reach only the first word of a buffer.
    unsafe { client.launch(kernel, &Arguments { cubes: 1, buffers, parameters, tile_sources }) }
}

fn first_byte(client: &impl Driver, of: &Allocation) -> Result<u8, Error> {
    let mut byte = 0;
    client.read(of, 0..4, &mut |bytes| byte = bytes[0]).map(|()| byte)
}

/// Clients on which no allocation over 256 KiB succeeds. On the first CubeCL panics and leaves a
/// handle to nothing, as on HIP. On the second wgpu gives it an invalid buffer, as when memory runs out.
fn cramped() -> Vec<Client<WgpuRuntime>> {
    let limits = Limits { max_buffer_size: 256 << 10, ..Limits::default() };
    let pools = [foreign::pools(&limits), MemoryConfiguration::ExclusivePages];
    let start =
        |pools| Some(platform::start(setup(limits.clone())?, Dialect::Wgsl, pools).unwrap());
    pools.into_iter().filter_map(start).collect()
}

#[test]
fn a_small_allocation_that_fails_gives_no_stale_data() {
    for client in cramped() {
        let kernel = Arc::new(Kernel::new(writer(2), None));
        let [out, a, b] = [(); 3].map(|()| client.upload(&[1; 16]).unwrap());
        launch(&client, &kernel, &[&a, &b]).unwrap();
        assert_eq!(first_byte(&client, &a), Ok(7));

        let missing = client.allocate(512 << 10).unwrap();
        launch(&client, &kernel, &[&out, &missing]).unwrap();
        assert_eq!(first_byte(&client, &out).unwrap_err().kind(), ErrorKind::Device);
        assert_eq!(client.sync().unwrap_err().kind(), ErrorKind::Device);
    }
}

#[test]
fn an_upload_or_a_large_allocation_that_fails_spoils_nothing() {
    for client in cramped() {
        let earlier = client.upload(&[1; 5]).unwrap();
        for failure in [client.upload(&vec![2; 512 << 10]), client.allocate(4 << 20)] {
            assert_eq!(failure.unwrap_err().kind(), ErrorKind::Limit);
        }
        let later = client.upload(&[3; 16]).unwrap();
        assert_eq!([&earlier, &later].map(|it| first_byte(&client, it)), [Ok(1), Ok(3)]);
    }
}

#[test]
fn a_launch_that_panics_unseen_gives_no_stale_data() {
    let Some(client) = setup(Limits::default()).map(start) else { return };
    // Translating a store to a missing buffer panics, and no call waits for a compiled kernel.
    let kernel = Kernel::new(Shader { body: writer(2).body, ..writer(1) }, None);
    kernel.is_compiled.store(true, Ordering::Release);
    let out = client.upload(&[1; 16]).unwrap();
    launch(&client, &Arc::new(kernel), &[&out]).unwrap();
    let error = first_byte(&client, &out).unwrap_err();
    assert!(error.to_string().contains("`writer` did not start"), "{error}");
}

#[test]
fn a_wait_that_nothing_will_end_returns_when_the_device_is_lost() {
    let Some(setup) = setup(Limits::default()) else { return };
    let (device, client) = (setup.device.clone(), start(setup));
    let outcome = client.wait(|| {
        std::thread::spawn(move || {
            std::thread::sleep(Duration::from_millis(300));
            device.destroy();
        });
        pending::<Result<(), String>>()
    });
    assert!(outcome.unwrap_err().to_string().contains("lost"));
}

#[test]
fn a_swap_that_fails_for_no_reason_is_repeated() {
    const WEAK: &str = "
        @group(0) @binding(0) var<storage, read_write> words: array<u32, 4>;
        struct Outcome { old_value: u32, exchanged: bool }
        var<private> tries: u32;
        fn flaky(at: u32, expected: u32, value: u32) -> Outcome {
            tries++;
            let outcome = Outcome(words[at], words[at] == expected && tries % 3 == 0);
            if outcome.exchanged { words[at] = value; }
            return outcome;
        }
        @compute @workgroup_size(1) fn main() {
            let a = atomicCompareExchangeWeak(0u, 5u, 6u).old_value;
            words[2] = a;let b = atomicCompareExchangeWeak(1u, 4u, 6u).old_value;
            words[3] = b;
        }";
    let Some(WgpuSetup { device, queue, .. }) = setup(Limits::default()) else { return };
    let run = |source: &str| {
        let source =
            wgpu::ShaderSource::Wgsl(source.replace("atomicCompareExchangeWeak", "flaky").into());
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &device
                .create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
            entry_point: None,
            compilation_options: Default::default(),
            cache: None,
        });
        let words = device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
            label: None,
            contents: [5u32, 5, 0, 0].map(u32::to_le_bytes).as_flattened(),
            usage: BufferUsages::STORAGE | BufferUsages::COPY_SRC,
        });
        let group = device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &pipeline.get_bind_group_layout(0),
            entries: &[wgpu::BindGroupEntry { binding: 0, resource: words.as_entire_binding() }],
        });
        let mut encoder = device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&pipeline);
        pass.set_bind_group(0, &group, &[]);
        pass.dispatch_workgroups(1, 1, 1);
        drop(pass);
        queue.submit([encoder.finish()]);
        let (sender, receiver) = std::sync::mpsc::channel();
        wgpu::util::DownloadBuffer::read_buffer(&device, &queue, &words.slice(..), move |bytes| {
            sender.send(bytes.unwrap().iter().copied().step_by(4).collect::<Vec<u8>>()).unwrap();
        });
        device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
        receiver.recv().unwrap()
    };
    assert_eq!(run(WEAK), [5, 5, 5, 5]);
    assert_eq!(run(&strengthen(WEAK)), [6, 5, 5, 5]);
}

#[test]
fn directx_serves_only_the_cards_that_vulkan_lacks() {
    use Backend::{Dx12, Vulkan};
    use DeviceType::{Cpu, DiscreteGpu, IntegratedGpu};
    let card = |(backend, device, device_type)| AdapterInfo {
        name: String::new(),
        vendor: 1,
        device,
        device_type,
        device_pci_bus_id: String::new(),
        driver: String::new(),
        driver_info: String::new(),
        backend,
        subgroup_min_size: 32,
        subgroup_max_size: 32,
        transient_saves_memory: false,
    };
    let all = [
        (Dx12, 9, Cpu),
        (Dx12, 1, DiscreteGpu),
        (Vulkan, 2, IntegratedGpu),
        (Vulkan, 1, DiscreteGpu),
        (Dx12, 2, IntegratedGpu),
        (Dx12, 1, DiscreteGpu),
        (Dx12, 3, DiscreteGpu),
    ];
    assert_eq!(choose(&all.map(card)), [3, 5, 6, 2, 0]);
}

#[cfg(target_os = "linux")]
#[test]
fn with_no_driver_the_reason_says_what_to_change() {
    const NOWHERE: &str = "/no/such/driver.json";
    if std::env::var("VK_DRIVER_FILES").is_ok_and(|it| it == NOWHERE) {
        let why = super::adapters().err().expect("there is no driver");
        return assert!(why.contains("VK_DRIVER_FILES") || why.contains("libvulkan.so.1"), "{why}");
    }
    // The loader reads the environment, so this takes a process of its own.
    let output = std::process::Command::new(std::env::current_exe().unwrap())
        .args(["--exact", std::thread::current().name().unwrap()])
        .envs([("VK_DRIVER_FILES", NOWHERE), ("VK_ICD_FILENAMES", NOWHERE)])
        .output();
    let report = String::from_utf8(output.unwrap().stdout).unwrap();
    assert!(report.contains("1 passed"), "{report}");
}
