//! The TIFFs that `image` refuses: those with a palette, and those with 32 bits of grey.

use std::io::Cursor;
use std::path::Path;

use image::metadata::Orientation;
use image::{DynamicImage, Rgb, Rgb32FImage};
use tiff::decoder::{Decoder, DecodingResult};
use tiff::tags::{ByteOrder, PhotometricInterpretation, Tag};

use crate::Failure;

/// `None` for any other file.
pub fn decode(path: &Path) -> Option<Result<DynamicImage, Failure>> {
    let file = std::fs::read(path).ok()?;
    let mut decoder = Decoder::new(Cursor::new(&file[..])).ok()?;
    let orientation =
        decoder.get_tag_unsigned(Tag::Orientation).ok().and_then(Orientation::from_exif);
    let kind: u16 = decoder.get_tag_unsigned(Tag::PhotometricInterpretation).ok()?;
    let picture = match decoder.colortype() {
        Ok(tiff::ColorType::Gray(32)) => deep_grey(&mut decoder),
        _ if kind == PhotometricInterpretation::RGBPalette.to_u16() => {
            with_palette(&file, &mut decoder)
        }
        _ => return None,
    };
    Some(picture.map(|picture| {
        let mut picture = DynamicImage::from(picture);
        picture.apply_orientation(orientation.unwrap_or(Orientation::NoTransforms));
        picture
    }))
}

/// Such numbers have no agreed range, so the least is black and the most is white.
fn deep_grey(decoder: &mut Decoder<Cursor<&[u8]>>) -> Result<Rgb32FImage, Failure> {
    let (width, height) = decoder.dimensions()?;
    let values: Vec<f64> = match decoder.read_image()? {
        DecodingResult::F32(all) => all.into_iter().map(f64::from).collect(),
        DecodingResult::I32(all) => all.into_iter().map(f64::from).collect(),
        DecodingResult::U32(all) => all.into_iter().map(f64::from).collect(),
        _ => return Err("its samples are neither integers nor floats".into()),
    };
    let finite = || values.iter().copied().filter(|it| it.is_finite());
    let (least, most) = (finite().fold(f64::MAX, f64::min), finite().fold(f64::MIN, f64::max));
    Ok(Rgb32FImage::from_fn(width, height, |x, y| {
        let share = (values[y as usize * width as usize + x as usize] - least) / (most - least);
        Rgb([if share.is_nan() { 0.0 } else { share.clamp(0.0, 1.0) as f32 }; 3])
    }))
}

/// `tiff` decodes no palette, so it reads the indices from a copy that calls them grey.
fn with_palette(file: &[u8], decoder: &mut Decoder<Cursor<&[u8]>>) -> Result<Rgb32FImage, Failure> {
    let (width, height) = decoder.dimensions()?;
    let (colours, bits) = (
        decoder.get_tag_u16_vec(Tag::ColorMap)?,
        decoder.get_tag_unsigned::<usize>(Tag::BitsPerSample)?,
    );
    if ![1, 2, 4, 8].contains(&bits) || colours.len() != 3 << bits {
        return Err(format!("its palette has {} colours for {bits} bits", colours.len() / 3).into());
    }
    let is_big_endian = decoder.byte_order() == ByteOrder::BigEndian;
    let short = |value: u16| if is_big_endian { value.to_be_bytes() } else { value.to_le_bytes() };
    // The sizes of the directory's count and of each entry, and where an entry has its value.
    let (count, entry, value) = if file[2..4] == short(43) { (8, 20, 12) } else { (2, 12, 8) };
    let (mut copy, directory) =
        (file.to_vec(), decoder.ifd_pointer().ok_or("it has no picture")?.0);
    let mut entries = copy[directory as usize + count..].chunks_exact_mut(entry);
    let own = entries
        .find(|it| it[..2] == short(Tag::PhotometricInterpretation.to_u16()))
        .ok_or("it has no picture")?;
    own[value..value + 2].copy_from_slice(&short(PhotometricInterpretation::BlackIsZero.to_u16()));

    let mut grey = Decoder::new(Cursor::new(copy))?;
    let (tiff::ColorType::Gray(_), DecodingResult::U8(rows)) =
        (grey.colortype()?, grey.read_image()?)
    else {
        return Err("it has more than an index for each pixel".into());
    };
    let row = (width as usize * bits).div_ceil(8);
    Ok(Rgb32FImage::from_fn(width, height, |x, y| {
        let start = x as usize * bits;
        let index = (rows[y as usize * row + start / 8] << (start % 8)) >> (8 - bits);
        Rgb([0, 1, 2]
            .map(|channel| f32::from(colours[(channel << bits) + usize::from(index)]) / 65535.0))
    }))
}
