//! Finds the edges in a picture: `cargo run --release -p edges --example edges -- in.png out.png`.

mod kernels;
mod picture;
mod rare_tiff;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use tensor_core::prelude::*;

type Failure = Box<dyn std::error::Error>;

fn main() -> ExitCode {
    let paths: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let outcome = match &paths[..] {
        [] => run(None, Path::new("edges.png")),
        [input] if !input.to_string_lossy().starts_with('-') => {
            run(Some(input), Path::new("edges.png"))
        }
        [input, output] => run(Some(input), output),
        _ => Err("usage: edges [INPUT [OUTPUT]]".into()),
    };
    outcome.map_or_else(
        |error| {
            eprintln!("edges: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run(input: Option<&Path>, output: &Path) -> Result<(), Failure> {
    let picture = input.map_or_else(picture::draw, picture::load)?;
    let device = Device::best();
    let (edges, time) = timed(&picture, &device)?;
    let (expected, reference_time) = reference(|| timed(&picture, &Device::cpu()))?;
    if let Some((found, expected)) =
        edges.view().iter().zip(expected.view().iter()).find(|(a, b)| !(**a - **b).abs().le(&1e-3))
    {
        return Err(
            format!("{device} gave {found} where the reference form gave {expected}").into()
        );
    }
    picture::save(&edges, output)?;

    let [h, w] = picture.shape();
    println!("{w} x {h} pixels, saved to {}", output.display());
    println!("{time:>9.2?} on {device}");
    println!("{reference_time:>9.2?} in the reference form, which agrees");
    if device.is_gpu() {
        println!("the host is {}", Device::cpu());
    }
    Ok(())
}

/// Times the second run, since the first compiles GPU kernels and touches new memory.
fn timed(picture: &Tensor<f32, 2>, device: &Device) -> Result<(Tensor<f32, 2>, Duration), Error> {
    let picture = picture.to(device)?;
    let mut blurred = Tensor::zeros(picture.shape(), device)?;
    let mut edges = Tensor::zeros(picture.shape(), device)?;
    let mut time = Duration::ZERO;
    for _ in 0..2 {
        let start = Instant::now();
        kernels::blur(&picture, &mut blurred)?;
        kernels::sobel(&blurred, &mut edges)?;
        kernels::normalise(&mut edges)?;
        device.sync()?;
        time = start.elapsed();
    }
    Ok((edges.to(&Device::cpu())?, time))
}

#[cfg(test)]
mod tests {
    use image::{DynamicImage, GrayImage, Luma};

    use super::*;

    #[test]
    fn every_kind_of_picture_has_its_edge_in_the_same_place() -> Result<(), Failure> {
        let folder = tempfile::tempdir()?;
        let grey = DynamicImage::from(GrayImage::from_fn(48, 16, |x, _| {
            Luma([if x < 24 { 30 } else { 220 }])
        }));
        let pictures = [
            ("grey.png", grey.clone()),
            ("colour.jpg", grey.to_rgb8().into()),
            ("alpha.png", grey.to_rgba8().into()),
            ("deep.png", grey.to_rgb16().into()),
        ];
        for (name, picture) in pictures {
            let (input, output) = (folder.path().join(name), folder.path().join("out.png"));
            picture.save(&input)?;
            run(Some(&input), &output)?;
            let edges = image::open(output)?.into_luma8();
            assert!(edges[(24, 8)].0[0] > 200 && edges[(8, 8)].0[0] < 5, "{name}");
        }
        Ok(())
    }

    #[test]
    fn rarer_pictures_do_too() -> Result<(), Failure> {
        let folder = tempfile::tempdir()?;
        let output = folder.path().join("out.gif");
        for entry in std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("pictures"))? {
            let input = entry?.path();
            run(Some(&input), &output)?;
            let edges = image::open(&output)?.into_luma8();
            assert!(edges[(24, 8)].0[0] > 200 && edges[(8, 8)].0[0] < 5, "{}", input.display());
        }
        assert!(output.exists(), "there are no pictures");
        Ok(())
    }

    #[test]
    fn a_missing_or_broken_file_gets_one_line_with_its_name() -> Result<(), Failure> {
        let folder = tempfile::tempdir()?;
        std::fs::write(folder.path().join("broken.png"), b"\x89PNG\r\n\x1a\n..")?;
        for name in ["broken.png", "missing.png"] {
            let message = run(Some(&folder.path().join(name)), &folder.path().join("out.png"))
                .unwrap_err()
                .to_string();
            assert!(message.contains(name) && !message.contains('\n'), "{message}");
        }
        Ok(())
    }
}
