//! Our tensors as the arguments of a hand-written `#[cube]` kernel.

use tensor_core::cube::cubecl::prelude::*;
use tensor_core::cube::{self, cubecl};
use tensor_core::{Device, ErrorKind};
use tensor_workspace::examples::axpy;

use crate::support::{Outcome, counting, gather, on_each_gpu};

#[cube(launch)]
fn copy_plus_one(from: &Tensor<u32>, to: &mut Tensor<u32>) {
    let (row, column) = (CUBE_POS_X as usize, UNIT_POS_X as usize);
    let value = from[row * from.stride(0) + column * from.stride(1)];
    to[row * to.stride(0) + column * to.stride(1)] = value + 1;
}

#[cube(launch)]
fn greedy(to: &mut Tensor<u32>) {
    let mut shared = SharedMemory::<u32>::new(1usize << 24);
    shared[0] = to[0];
    sync_cube();
    to[1] = shared[0];
}

pub fn check<R: Runtime>(device: &Device) -> Outcome {
    let (x, mut y) = (counting(1024, device)?, counting(6, device)?);
    let (cubes, units) = (CubeCount::new_1d(3), CubeDim::new_1d(2));
    let from = x.view().narrow(0, 512..518)?.reshape([2, 3])?.transpose(0, 1)?;
    let (from, to) =
        (cube::input::<R, _, _, _>(from)?, cube::output(y.view_mut().reshape([3, 2])?)?);
    cube::launch(device, |client| copy_plus_one::launch(client, cubes.clone(), units, from, to))?;
    axpy(1000, x.view().narrow(0, 0..6)?, &mut y)?;
    assert_eq!(y.to_vec()?, [513, 1516, 2514, 3517, 4515, 5518]);

    let to = cube::output::<R, _, _, _>(y.view_mut())?;
    let error =
        cube::launch(device, |client| greedy::launch(client, cubes, units, to)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Device, "{error}");
    assert_eq!(y.to_vec()?[1], 1516);

    let refusal = |view| cube::input::<R, u32, 1, tensor_core::Dyn>(view).err().map(|it| it.kind());
    assert_eq!(refusal(x.view().flip(0)?), Some(ErrorKind::Unsupported));
    assert_eq!(refusal(x.view().narrow(0, 1..9)?), Some(ErrorKind::Unsupported));
    let on_host = counting(4, &Device::cpu())?;
    assert_eq!(refusal(on_host.view()), Some(ErrorKind::Device));
    let mut spoiled = counting(6, device)?;
    gather(&x, &y, &mut spoiled)?;
    assert_eq!(refusal(spoiled.view()), Some(ErrorKind::OutOfBounds));
    Ok(())
}

#[test]
fn a_cube_kernel_takes_views_in_turn_with_ours() {
    on_each_gpu(|device| match device.backend() {
        #[cfg(feature = "wgpu")]
        "wgpu" => check::<cubecl::wgpu::WgpuRuntime>(device),
        #[cfg(feature = "hip")]
        "hip" => check::<cubecl::hip::HipRuntime>(device),
        _ => Ok(()),
    });
}
