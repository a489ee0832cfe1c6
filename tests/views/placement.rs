//! Contiguity, spans, regions and alignment.

use tensor_core::Order;
use tensor_core::prelude::*;

use crate::support::iota;

#[test]
fn axes_of_extent_1_neither_make_nor_break_contiguity() -> Result<(), Error> {
    let data = [0; 72];
    let spaced = Slice::with_strides(&data, [1, 1, 1, 9], [72, 1, 72, 8], 0)?;
    assert!(!spaced.is_contiguous() && !spaced.is_contiguous_in(Order::ColumnMajor));
    assert_eq!(spaced.as_slice(), None);
    assert!(Slice::with_strides(&data, [1, 9, 1], [5, 1, -7], 0)?.is_contiguous());
    assert!(Slice::with_strides(&data, [3, 0], [5, 7], 0)?.is_contiguous());
    Ok(())
}

#[test]
fn regions_overlap_when_they_share_a_byte() -> Result<(), Error> {
    for device in Device::all() {
        let (table, other) = (iota([4, 4]).to(&device)?, iota([4, 4]).to(&device)?);
        let overlap = |a: Slice<i32, 2>, b: Slice<i32, 2>| a.region().overlaps(&b.region());
        let (top, bottom) = table.view().split_at(0, 2)?;
        let (left, right) = table.view().split_at(1, 2)?;
        assert_eq!(bottom.flip(0)?.region().bytes(), 32..64);
        assert!(!overlap(top, bottom) && overlap(top, right) && overlap(left, right));
        assert!(!overlap(table.view(), other.view()));
        assert!(!overlap(table.view(), bottom.narrow(1, 0..0)?));
    }
    Ok(())
}

#[test]
fn separate_views_of_one_buffer_overlap() {
    let data = [0; 8];
    let [low, middle, high] = [&data[..4], &data[3..5], &data[4..]].map(Slice::from);
    assert!(low.region().overlaps(&middle.region()));
    assert!(!low.region().overlaps(&high.region()));
}

#[test]
fn the_vector_size_is_the_widest_that_every_row_allows() -> Result<(), Error> {
    for device in Device::all() {
        let table = Tensor::<f32, 2>::zeros([4, 24], &device)?;
        let view = table.view();
        assert!(view.is_aligned(128) && !view.narrow(1, 1..5)?.is_aligned(8));
        assert_eq!(view.reshape([96])?.vector_size(), 32);
        assert_eq!(view.narrow(1, 0..16)?.vector_size(), 8);
        assert_eq!(view.narrow(1, 0..12)?.vector_size(), 4);
        assert_eq!(view.narrow(1, 2..18)?.vector_size(), 2);
        assert_eq!(view.flip(1)?.vector_size(), 1);
    }
    Ok(())
}

#[test]
fn an_offset_may_pass_31_bits() -> Result<(), Error> {
    // Only the pages that are written take up memory.
    let mut wide = Tensor::<u8, 2>::zeros_with_strides([320, 2], [7_864_320, 1], &Device::cpu())?;
    wide[[319, 1]] = 7;
    let row = wide.view().at(319);
    assert_eq!((row.offset(), row.to_vec()?), (2_508_718_080, vec![0, 7]));
    assert_eq!(wide.view().flip(0)?.iter().nth(1), Some(&7));
    Ok(())
}
