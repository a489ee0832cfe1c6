//! Grey pictures from and to files, with brightness in `0..=1`.

use std::path::Path;

use image::{DynamicImage, GrayImage, ImageDecoder, ImageFormat, ImageReader, ImageResult, Luma};
use tensor_core::prelude::*;

use crate::{Failure, rare_tiff};

/// What is transparent shows white behind a dark drawing, and black behind a light one.
pub fn load(path: &Path) -> Result<Tensor<f32, 2>, Failure> {
    let picture = match decode(path) {
        Err(error) => rare_tiff::decode(path).unwrap_or_else(|| Err(error.into())),
        Ok(picture) => Ok(picture),
    };
    let picture = picture.map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    let pixels = picture.to_luma_alpha32f();
    let lightness: f64 = pixels.pixels().map(|it| f64::from((it[0] - 0.5) * it[1])).sum();
    let ground = if lightness > 0.0 { 0.0 } else { 1.0 };
    let shape = [pixels.height() as usize, pixels.width() as usize];
    Ok(Tensor::from_fn(shape, |[i, j]| {
        let [grey, alpha] = pixels[(j as u32, i as u32)].0;
        grey * alpha + ground * (1.0 - alpha)
    })?)
}

fn decode(path: &Path) -> ImageResult<DynamicImage> {
    let mut decoder = ImageReader::open(path)?.with_guessed_format()?.into_decoder()?;
    let orientation = decoder.orientation()?;
    image::Limits::default().reserve(decoder.total_bytes())?;
    let mut picture = DynamicImage::from_decoder(decoder)?;
    picture.apply_orientation(orientation);
    Ok(picture)
}

/// Rings on a chequerboard.
pub fn draw() -> Result<Tensor<f32, 2>, Failure> {
    Ok(Tensor::from_fn([1080, 1920], |[i, j]| {
        let radius = (i as f32 - 540.0).hypot(j as f32 - 960.0) as usize;
        let shade = if radius < 420 { 2 + radius / 60 % 2 * 2 } else { (i / 120 + j / 120) % 2 };
        shade as f32 / 4.0
    })?)
}

pub fn save(picture: &Tensor<f32, 2>, path: &Path) -> Result<(), Failure> {
    let [h, w] = picture.shape();
    let byte = |x, y| Luma([(picture[[y as usize, x as usize]] * 255.0).round() as u8]);
    let grey = DynamicImage::from(GrayImage::from_fn(w as u32, h as u32, byte));
    // The GIF encoder takes only colours.
    let is_gif = matches!(ImageFormat::from_path(path), Ok(ImageFormat::Gif));
    let saved = if is_gif { grey.to_rgb8().save(path) } else { grey.save(path) };
    Ok(saved.map_err(|error| format!("cannot write {}: {error}", path.display()))?)
}
