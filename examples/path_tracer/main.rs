//! Renders spheres: `cargo run --release -p path-tracer -- [OUTPUT [SAMPLES]]`.

mod trace;
mod vector;

use std::process::ExitCode;
use std::time::Instant;

use tensor_core::prelude::*;
use tensor_kernels::Philox;

use trace::{Material, Scene, Sphere, render};
use vector::Vec3;

type Failure = Box<dyn std::error::Error>;

const SHAPE: [usize; 2] = [320, 800];
const USAGE: &str = "usage: path-tracer [OUTPUT.png [SAMPLES]], with at least one sample";

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let samples = arguments.get(1).map_or(Some(32), |it| it.to_str()?.parse().ok());
    let output = arguments.first().map_or("spheres.png".as_ref(), std::path::Path::new);
    let outcome = match samples {
        Some(samples @ 1..) if arguments.len() <= 2 && output.extension().is_some() => {
            run(output, samples)
        }
        _ => Err(USAGE.into()),
    };
    outcome.map_or_else(
        |error| {
            eprintln!("path-tracer: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run(output: &std::path::Path, samples: usize) -> Result<(), Failure> {
    let (scene, device, [h, w]) = (scene(), Device::best(), SHAPE);
    let mut image = Tensor::zeros(SHAPE, &device)?;
    // The first call compiles a GPU's kernel.
    render(scene, 1, &mut image)?;
    device.sync()?;

    let start = Instant::now();
    render(scene, samples, &mut image)?;
    let (pixels, time) = (image.to_vec()?, start.elapsed());
    image::save_buffer(output, pixels.as_flattened(), w as u32, h as u32, image::ColorType::Rgb8)
        .map_err(|error| format!("{}: {error}", output.display()))?;
    println!("{w} x {h} pixels of {samples} samples, saved to {}", output.display());
    println!("{time:>9.2?} on {device}");

    let start = Instant::now();
    let (plain, plain_time) = (in_plain_rust(&scene, SHAPE, samples), start.elapsed());
    let (ratio, apart) = (plain_time.div_duration_f64(time), mean_difference(&pixels, &plain));
    println!("{plain_time:>9.2?} in plain Rust on one thread, which is {ratio:.1} times as long");
    println!("the two pictures are {apart:.3} levels apart on average");
    Ok(())
}

fn in_plain_rust(scene: &Scene, [h, w]: [usize; 2], samples: usize) -> Vec<[u8; 3]> {
    (0..h * w).map(|at| scene.pixel([at / w, at % w], [h, w], samples)).collect()
}

/// Sines round differently in a kernel, so a few paths go another way.
fn mean_difference(a: &[[u8; 3]], b: &[[u8; 3]]) -> f64 {
    let pairs = a.as_flattened().iter().zip(b.as_flattened());
    pairs.map(|(a, b)| f64::from(a.abs_diff(*b))).sum::<f64>() / (3 * a.len()) as f64
}

/// The ground, three large spheres, and small ones in a ring round those.
fn scene() -> Scene {
    let mut random = Philox::new(4, 0);
    let spheres = std::array::from_fn(|at| {
        let [r, g, b] = [(); 3].map(|()| 0.1 + 0.85 * random.uniform());
        let (tint, (sin, cos)) =
            (Vec3(r, g, b), (at as f32 * std::f32::consts::TAU / 28.0).sin_cos());
        let (x, z, radius, material) = match at {
            0 => (0.0, 0.0, -GROUND, Material::Matte(Vec3(0.55, 0.55, 0.5))),
            1 => (-2.1, 0.4, 1.0, Material::Matte(Vec3(0.8, 0.2, 0.12))),
            2 => (0.0, 0.0, 1.0, Material::Glass { index: 1.5 }),
            3 => (2.1, 0.4, 1.0, Material::Metal { tint: Vec3(0.9, 0.8, 0.55), fuzz: 0.02 }),
            _ => {
                let material = match at % 7 {
                    0 => Material::Lamp(3.0 * tint),
                    2 | 5 => Material::Metal { tint, fuzz: 0.3 * r },
                    _ => Material::Matte(tint * tint),
                };
                (4.3 * cos, 3.0 * sin, 0.2 + 0.15 * b, material)
            }
        };
        // Each touches the ground, whose top is at the origin.
        let centre = ((GROUND + radius) * Vec3(x, GROUND, z).unit()) - Vec3(0.0, GROUND, 0.0);
        let centre = if at == 0 { Vec3(0.0, -GROUND, 0.0) } else { centre };
        Sphere { centre, radius: radius.abs(), material }
    });
    Scene { eye: Vec3(0.0, 1.9, -10.0), spheres }
}

/// The radius of the sphere that the others rest on.
const GROUND: f32 = 100.0;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_device_draws_what_plain_rust_draws() -> Result<(), Error> {
        let (scene, shape) = (scene(), [12, 30]);
        let expected = in_plain_rust(&scene, shape, 4);
        assert!(expected.iter().any(|[r, g, _]| *r > 100 && *g < 2 * (r / 3)), "no pixel is red");
        for device in Device::all() {
            let mut image = Tensor::zeros(shape, &device)?;
            render(scene, 4, &mut image)?;
            assert!(mean_difference(&image.to_vec()?, &expected) < 0.5, "on {device}");
        }
        Ok(())
    }
}
