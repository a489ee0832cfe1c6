//! faer, on the workloads that are linear algebra.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use tensor_core::prelude::*;

use crate::workloads;

workloads! {
    "transpose" => |x: (f32, 2); out: (f32, 2)| {
        writable(&mut out).copy_from(matrix(x).transpose());
        Ok(())
    },
    "gemv" => |a: (f32, 2), x: (f32, 1); y: (f32, 1)| multiply(a, x.insert_axis(1)?, y.insert_axis(1)?),
    "matmul" => |a: (f32, 2), b: (f32, 2); c: (f32, 2)| multiply(a, b, c),
}

fn multiply(
    a: Slice<'_, f32, 2>,
    b: Slice<'_, f32, 2>,
    mut c: SliceMut<'_, f32, 2>,
) -> Result<(), Error> {
    // As transposes, since faer is tuned for columns.
    matmul(
        writable(&mut c).transpose_mut(),
        Accum::Replace,
        matrix(b).transpose(),
        matrix(a).transpose(),
        1.0,
        Par::rayon(0),
    );
    Ok(())
}

fn matrix(view: Slice<'_, f32, 2>) -> MatRef<'_, f32> {
    MatRef::from_row_major_slice(
        view.as_slice().expect("it is contiguous"),
        view.dim(0),
        view.dim(1),
    )
}

fn writable<'a>(view: &'a mut SliceMut<'_, f32, 2>) -> MatMut<'a, f32> {
    let [rows, cols] = view.shape();
    MatMut::from_row_major_slice_mut(view.as_mut_slice().expect("it is contiguous"), rows, cols)
}
