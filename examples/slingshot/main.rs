//! Aims probes past three planets, so that they arrive in the shape of a heart, and draws their paths:
//! `cargo run --release -p slingshot -- [OUTPUT]`.

mod flight;

use std::f32::consts::TAU;
use std::path::Path;
use std::process::ExitCode;

use image::{Rgb, RgbImage};
use tensor_core::prelude::*;

use flight::{PLANETS, Point, STEPS, descend, miss, trace};

const PROBES: usize = 96;
const ROUNDS: usize = 600;
/// The picture's size, and its pixels for each unit of length.
const SIZE: [u32; 2] = [1000, 560];
const ZOOM: f32 = 125.0;

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let output = arguments.first().map_or("slingshot.png".as_ref(), Path::new);
    let outcome = if arguments.len() <= 1 && output.extension().is_some() {
        run(output)
    } else {
        Err("usage: slingshot [OUTPUT.png]".into())
    };
    outcome.map_or_else(
        |error| {
            eprintln!("slingshot: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run(output: &Path) -> Result<(), Box<dyn std::error::Error>> {
    let device = Device::best();
    let (launches, [before, after]) = fit(PROBES, ROUNDS, &device)?;
    println!(
        "in {ROUNDS} rounds on {device}, the typical miss fell from {before:.3} to {after:.5}"
    );
    let mut paths = Tensor::zeros([PROBES, STEPS], &device)?;
    trace(&launches, &mut paths)?;
    draw(&paths.to_vec()?)
        .save(output)
        .map_err(|error| format!("{}: {error}", output.display()))?;
    println!("saved to {}", output.display());
    Ok(())
}

fn heart(probe: usize, probes: usize) -> Point {
    let angle = TAU * probe as f32 / probes as f32;
    let wave = |times: f32| (times * angle).cos();
    let up = 13.0 * wave(1.0) - 5.0 * wave(2.0) - 2.0 * wave(3.0) - wave(4.0);
    Point(2.3 + 1.2 * angle.sin().powi(3), 0.2 + 0.075 * up)
}

/// The velocities at launch, and the root of the mean squared miss before and after.
fn fit(
    probes: usize,
    rounds: usize,
    device: &Device,
) -> Result<(Tensor<Point, 1>, [f32; 2]), Error> {
    let targets = Tensor::from_fn([probes], |[probe]| heart(probe, probes))?;
    // Each starts by heading straight for its target, as if there were no planets.
    let mut launches =
        Tensor::from_fn([probes], |at| flight::straight_to(targets[at]))?.to(device)?;
    let (targets, mut gradient) = (targets.to(device)?, Tensor::zeros([probes], device)?);
    let mut momentum = Tensor::zeros([probes], device)?;
    let before = miss(&launches, &targets)?;
    for round in 0..rounds {
        miss::backward((&launches, &mut gradient), &targets, 1.0)?;
        let reach = 0.02 * (1.0 - round as f32 / rounds as f32).powi(3);
        descend(reach, &mut gradient, &mut momentum, &mut launches)?;
    }
    let after = miss(&launches, &targets)?;
    Ok((launches, [before, after].map(|it| (it / probes as f32).sqrt())))
}

fn draw(paths: &[Point]) -> RgbImage {
    let mut picture = RgbImage::from_pixel(SIZE[0], SIZE[1], Rgb([12, 14, 28]));
    let mut disc = |Point(x, y): Point, radius: f32, colour: [u8; 3], strength: f32| {
        let centre = [SIZE[0] as f32 / 2.0 + ZOOM * x, SIZE[1] as f32 / 2.0 - ZOOM * y];
        let [across, down] =
            centre.map(|it| (it - radius - 1.0) as u32..(it + radius + 2.0) as u32);
        for (column, row) in across.flat_map(|column| down.clone().map(move |row| (column, row))) {
            let distance = (column as f32 - centre[0]).hypot(row as f32 - centre[1]);
            let cover = strength * (radius + 0.5 - distance).clamp(0.0, 1.0);
            for (own, new) in picture
                .get_pixel_mut_checked(column, row)
                .iter_mut()
                .flat_map(|it| &mut it.0)
                .zip(colour)
            {
                *own = (f32::from(*own) * (1.0 - cover) + f32::from(new) * cover).round() as u8;
            }
        }
    };
    for pair in paths.chunks(STEPS).flat_map(|path| path.windows(2)) {
        for part in 0..6 {
            disc(pair[0] + (pair[1] - pair[0]) * (part as f32 / 6.0), 0.6, [110, 170, 255], 0.3);
        }
    }
    PLANETS
        .into_iter()
        .for_each(|(place, mass)| disc(place, 40.0 * mass.cbrt(), [240, 190, 90], 0.9));
    paths.chunks(STEPS).for_each(|path| disc(path[STEPS - 1], 3.5, [255, 80, 110], 1.0));
    picture
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_probes_arrive_on_each_device() -> Result<(), Error> {
        for device in Device::all() {
            let (launches, [before, after]) = fit(5, 150, &device)?;
            assert!(before > 0.3 && after < 0.03, "from {before} to {after} on {device}");
            let mut paths = Tensor::zeros([5, STEPS], &device)?;
            trace(&launches, &mut paths)?;
            let Point(x, y) = paths.to_vec()?[STEPS - 1] - heart(0, 5);
            assert!(x.hypot(y) < 0.07, "on {device}");
        }
        Ok(())
    }
}
