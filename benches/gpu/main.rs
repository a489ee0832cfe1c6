//! Our kernels beside hand-written `#[cube]` ones, on the first GPU.
//!
//! On a software adapter the ratios show what our lowering adds. The times say nothing of a GPU.

mod by_hand;

use std::time::Instant;

use by_hand::{BLOCK, UNITS};
use tensor_core::cube::cubecl::prelude::{CubeCount, CubeDim, Runtime};
use tensor_core::cube::{self, cubecl, input, output};
use tensor_core::prelude::*;
use tensor_workspace::examples;

const ROUNDS: usize = 15;
const SUMMING_CUBES: usize = 1024;

type Outcome = Result<(), Error>;
type Matrix = Tensor<f32, 2>;

#[kernel]
fn sum(#[shape(n)] x: Slice<f32, 1>, mut out: SliceMut<f32, 2>) {
    out[[0, 0]] = par(n).map(|i| x[[i]]).sum();
}

fn random(shape: [usize; 2], device: &Device) -> Result<Matrix, Error> {
    let mut generator = fastrand::Rng::with_seed(1);
    Tensor::from_fn(shape, |_| generator.f32())?.to(device)
}

/// The two take turns, so that other load on the machine falls on both, and each keeps its best.
fn compare(
    name: &str,
    like: &Matrix,
    ours: impl Fn(&mut Matrix) -> Outcome,
    by_hand: impl Fn(&mut Matrix) -> Outcome,
) -> Outcome {
    let device = like.device();
    let mut outputs =
        [Tensor::zeros(like.shape(), &device)?, Tensor::zeros(like.shape(), &device)?];
    let mut best = [f64::INFINITY; 2];
    for side in [0, 1].repeat(ROUNDS) {
        let start = Instant::now();
        if side == 0 { ours(&mut outputs[0]) } else { by_hand(&mut outputs[1]) }?;
        device.sync()?;
        best[side] = best[side].min(start.elapsed().as_secs_f64() * 1e3);
    }
    let agrees = |(a, b): (f32, f32)| (a - b).abs() <= 1e-4 * b.abs();
    assert!(
        outputs[0].to_vec()?.into_iter().zip(outputs[1].to_vec()?).all(agrees),
        "{name} differs"
    );
    println!("{name:<8} {:>9.3} {:>12.3} {:>6.2}", best[0], best[1], best[0] / best[1]);
    Ok(())
}

fn run<R: Runtime>(device: &Device) -> Outcome {
    let is_software = device.to_string().contains("llvmpipe");
    let (rows, side) = if is_software { (1024, 256) } else { (8192, 2048) };
    let (x, square) = (random([rows, 4096], device)?, random([side, side], device)?);
    let (units, cubes) = (CubeDim::new_1d(UNITS), |count: usize| CubeCount::new_1d(count as u32));
    println!("{device}");
    if is_software {
        println!("This adapter runs on the CPU: the ratios measure only what our lowering adds.");
    }
    println!("kernel   ours (ms) by hand (ms)  ratio");

    let by_hand = |y: &mut Matrix| {
        let (count, x, y) =
            (cubes(x.len() / 4 / UNITS as usize), input(x.view())?, output(y.view_mut())?);
        // SAFETY: the kernel checks its index, and the tensors have one shape.
        cube::launch::<R>(device, |it| unsafe {
            by_hand::axpy::launch_unchecked(it, count, units, 4, 0.5, x, y)
        })
    };
    compare("axpy", &x, |y| examples::axpy(0.5, &x, y), by_hand)?;

    let by_hand = |out: &mut Matrix| {
        let (x, out) = (input(x.view())?, output(out.view_mut())?);
        // SAFETY: there is a cube for each row, and the tensors have one shape.
        cube::launch::<R>(device, |it| unsafe {
            by_hand::softmax::launch_unchecked(it, cubes(rows), units, 4, x, out)
        })
    };
    compare("softmax", &x, |out| examples::softmax(&x, out), by_hand)?;

    let partials = std::cell::RefCell::new(Tensor::<f32, 1>::zeros([SUMMING_CUBES], device)?);
    let by_hand = |out: &mut Matrix| {
        let mut partials = partials.borrow_mut();
        let first = (SUMMING_CUBES, input(x.view())?, output(partials.view_mut())?);
        let passes = [first, (1, input(partials.view())?, output(out.view_mut())?)];
        cube::launch::<R>(device, |client| {
            for (count, x, out) in passes {
                // SAFETY: the shares lie inside `x`, and `out` has an element for each cube.
                unsafe { by_hand::sum::launch_unchecked(client, cubes(count), units, 4, x, out) };
            }
        })
    };
    compare(
        "sum",
        &random([1, 1], device)?,
        |out| sum(x.view().reshape([x.len()])?, out),
        by_hand,
    )?;

    let by_hand = |c: &mut Matrix| {
        let (a, b, c) = (input(square.view())?, input(square.view())?, output(c.view_mut())?);
        let count = CubeCount::new_2d((side / BLOCK) as u32, (side / BLOCK) as u32);
        // SAFETY: the matrices are square, and whole blocks cover them.
        cube::launch::<R>(device, |it| unsafe {
            by_hand::matmul::launch_unchecked(it, count, units, a, b, c)
        })
    };
    compare("matmul", &square, |c| examples::matmul(&square, &square, c), by_hand)
}

fn main() -> Outcome {
    // CubeCL does not run our CUDA devices.
    match Device::all().iter().find(|it| matches!(it.backend(), "hip" | "wgpu")) {
        #[cfg(feature = "hip")]
        Some(device) if device.backend() == "hip" => run::<cubecl::hip::HipRuntime>(device),
        Some(device) => run::<cubecl::wgpu::WgpuRuntime>(device),
        None => {
            println!("There is no GPU to measure.");
            Ok(())
        }
    }
}
