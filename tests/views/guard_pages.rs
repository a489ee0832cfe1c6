//! Kernels on data that touches a page which may not be read, so that a stray vector crashes.

use region::Protection;
use tensor_core::__private::lanes::Level;
use tensor_core::prelude::*;
use tensor_workspace::examples::{axpy, matmul, softmax};

/// Runs `test` on `len` ones at the start of a page, and on as many at its end.
fn at_both_ends(len: usize, mut test: impl FnMut(&mut [f32])) {
    let page = region::page::size();
    let mut pages = region::alloc(3 * page, Protection::NONE).unwrap();
    // SAFETY: the middle page belongs to this allocation, which nothing else refers to.
    let middle = unsafe {
        let start = pages.as_mut_ptr::<f32>().byte_add(page);
        region::protect(start, page, Protection::READ_WRITE).unwrap();
        std::slice::from_raw_parts_mut(start, page / size_of::<f32>())
    };
    for start in [0, middle.len() - len] {
        middle.fill(1.0);
        test(&mut middle[start..][..len]);
    }
}

#[test]
fn vector_tails_stay_inside_their_views() {
    for (level, n) in
        Level::available().into_iter().flat_map(|level| [1, 3, 17, 67].map(|n| (level, n)))
    {
        let check = |x: &mut [f32], out: &mut [f32]| -> Result<(), Error> {
            let (x, mut out) = (Slice::new(x, [1, n])?, SliceMut::new(out, [1, n])?);
            axpy(2.0, x.flip(1)?, out.reborrow().flip(1)?)?;
            assert_eq!(out.to_vec()?, vec![3.0; n]);
            axpy(2.0, x.slice(s![.., ..;2])?, out.reborrow().narrow(1, 0..n.div_ceil(2))?)?;
            assert_eq!(out[[0, n / 2]], 5.0);
            softmax(x, &mut out)?;
            assert_eq!(out.to_vec()?, vec![1.0 / n as f32; n]);
            Ok(())
        };
        level.force(|| at_both_ends(n, |x| at_both_ends(n, |out| check(x, out).unwrap())));
    }
}

#[test]
fn tiles_and_transposed_blocks_stay_inside_their_views() {
    let [m, n] = [17, 35];
    let check = |x: &mut [f32], out: &mut [f32]| -> Result<(), Error> {
        let x = Slice::new(x, [m, n])?;
        tensor_kernels::transpose(x, 0, 1, SliceMut::new(out, [n, m])?)?;
        for b in [x.transpose(0, 1)?, x.reshape([n, m])?] {
            let square = &mut out[m * (n - m)..];
            matmul(x, b, SliceMut::new(square, [m, m])?)?;
            assert_eq!(square, vec![n as f32; m * m]);
        }
        Ok(())
    };
    for level in Level::available() {
        level.force(|| at_both_ends(m * n, |x| at_both_ends(m * n, |out| check(x, out).unwrap())));
    }
}
