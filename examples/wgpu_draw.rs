//! A kernel computes a picture on a renderer's own wgpu device, and a render pass draws it with no
//! copy. There is no window: the pixels are read back and printed.

use std::error::Error;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use tensor_core::prelude::*;
use tensor_core::wgpu;

/// A row of 64 pixels has the 256 bytes that a copy from a texture needs.
const SIDE: u32 = 64;

const SHADER: &str = "
    @group(0) @binding(0) var<storage> shades: array<array<f32, 64>>;

    @vertex fn cover(@builtin(vertex_index) i: u32) -> @builtin(position) vec4f {
        return vec4f(f32(i & 1) * 4 - 1, f32(i >> 1) * 4 - 1, 0, 1);
    }

    @fragment fn shade(@builtin(position) at: vec4f) -> @location(0) vec4f {
        return vec4f(vec3f(shades[u32(at.y)][u32(at.x)]), 1);
    }";

#[kernel]
fn ripples(#[shape(rows, cols)] mut shades: SliceMut<f32, 2>) {
    for [i, j] in par([rows, cols]) {
        let distance = (i as f32 - 24.0).hypot(j as f32 - 32.0);
        shades[[i, j]] = 0.5 + 0.5 * (distance * 0.4).cos();
    }
}

/// Outside a browser, wgpu's requests are answered at once.
fn ready<T>(request: impl Future<Output = T>) -> T {
    match pin!(request).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(answer) => answer,
        Poll::Pending => unreachable!("a native request does not wait"),
    }
}

/// Draws `shades` to a texture, and gives each pixel's red.
fn draw(
    device: &wgpu::Device,
    queue: &wgpu::Queue,
    shades: &Tensor<f32, 2>,
) -> Result<Vec<u8>, Box<dyn Error>> {
    let format = wgpu::TextureFormat::Rgba8Unorm;
    let source = wgpu::ShaderSource::Wgsl(SHADER.into());
    let module = &device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
    let pipeline = device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
        label: None,
        layout: None,
        vertex: wgpu::VertexState {
            module,
            entry_point: None,
            compilation_options: Default::default(),
            buffers: &[],
        },
        fragment: Some(wgpu::FragmentState {
            module,
            entry_point: None,
            compilation_options: Default::default(),
            targets: &[Some(format.into())],
        }),
        primitive: Default::default(),
        depth_stencil: None,
        multisample: Default::default(),
        multiview_mask: None,
        cache: None,
    });
    let texture = device.create_texture(&wgpu::TextureDescriptor {
        label: None,
        size: wgpu::Extent3d { width: SIDE, height: SIDE, depth_or_array_layers: 1 },
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format,
        usage: wgpu::TextureUsages::RENDER_ATTACHMENT | wgpu::TextureUsages::COPY_SRC,
        view_formats: &[],
    });

    let lent = shades.wgpu_buffer()?;
    let group = device.create_bind_group(&wgpu::BindGroupDescriptor {
        label: None,
        layout: &pipeline.get_bind_group_layout(0),
        entries: &[wgpu::BindGroupEntry { binding: 0, resource: lent.binding() }],
    });
    let mut encoder = device.create_command_encoder(&Default::default());
    let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
        color_attachments: &[Some(wgpu::RenderPassColorAttachment {
            view: &texture.create_view(&Default::default()),
            depth_slice: None,
            resolve_target: None,
            ops: Default::default(),
        })],
        ..Default::default()
    });
    pass.set_pipeline(&pipeline);
    pass.set_bind_group(0, &group, &[]);
    pass.draw(0..3, 0..1);
    drop(pass);
    queue.submit([encoder.finish()]);
    read_reds(device, queue, &texture)
}

fn read_reds(
    device: &wgpu::Device,
    queue: &wgpu::Queue,
    texture: &wgpu::Texture,
) -> Result<Vec<u8>, Box<dyn Error>> {
    let buffer = &device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: (4 * SIDE * SIDE).into(),
        usage: wgpu::BufferUsages::COPY_DST | wgpu::BufferUsages::MAP_READ,
        mapped_at_creation: false,
    });
    let layout =
        wgpu::TexelCopyBufferLayout { bytes_per_row: Some(4 * SIDE), ..Default::default() };
    let mut encoder = device.create_command_encoder(&Default::default());
    let to = wgpu::TexelCopyBufferInfo { buffer, layout };
    encoder.copy_texture_to_buffer(texture.as_image_copy(), to, texture.size());
    queue.submit([encoder.finish()]);
    let (sender, mapped) = std::sync::mpsc::channel();
    buffer.map_async(wgpu::MapMode::Read, .., move |outcome| _ = sender.send(outcome));
    device.poll(wgpu::PollType::wait_indefinitely())?;
    mapped.recv()??;
    Ok(buffer.get_mapped_range(..).iter().copied().step_by(4).collect())
}

fn render() -> Result<Vec<u8>, Box<dyn Error>> {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
        backends: wgpu::Backends::PRIMARY,
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    });
    let adapter = ready(instance.request_adapter(&Default::default()))?;
    let (device, queue) = ready(adapter.request_device(&Default::default()))?;

    let gpu = Device::from_wgpu(&instance, &adapter, &device, &queue)?;
    let mut shades = Tensor::zeros([SIDE as usize; 2], &gpu)?;
    ripples(&mut shades)?;
    draw(&device, &queue, &shades)
}

fn main() -> Result<(), Box<dyn Error>> {
    for row in render()?.chunks(SIDE as usize).step_by(2) {
        let ink = |&red: &u8| [' ', '.', '+', '#'][usize::from(red / 64)];
        println!("{}", row.iter().map(ink).collect::<String>());
    }
    Ok(())
}

#[test]
fn the_pixels_are_what_the_cpu_computes() -> Result<(), Box<dyn Error>> {
    let reds = match render() {
        Err(error) if error.is::<wgpu::RequestAdapterError>() => {
            assert!(std::env::var_os("TENSOR_REQUIRE_GPU").is_none(), "{error}");
            let note = b"no GPU: a test ran on none\n";
            return Ok(std::io::Write::write_all(&mut std::io::stderr(), note)?);
        }
        outcome => outcome?,
    };
    let mut shades = Tensor::zeros([SIDE as usize; 2], &Device::cpu())?;
    ripples(&mut shades)?;
    assert_eq!(reds.len(), shades.len());
    for (red, shade) in reds.into_iter().zip(shades.to_vec()?) {
        assert!((f32::from(red) - 255.0 * shade).abs() <= 1.0, "{red} for {shade}");
    }
    Ok(())
}
