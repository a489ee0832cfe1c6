//! Mistakes in the call of a kernel.

use tensor_core::prelude::*;

#[kernel]
fn scale(by: f32, #[shape(m, n)] x: Slice<f32, 2>, #[shape(m, n)] mut out: SliceMut<f32, 2>) {
    for p in par([m, n]) {
        out[p] = by * x[p];
    }
}

#[kernel]
fn product(#[shape(m, k)] a: Slice<f32, 2>, #[shape(k, n)] b: Slice<f32, 2>) -> f32 {
    par([m, n, k]).map(|[i, j, p]| a[[i, p]] * b[[p, j]]).sum()
}

#[kernel]
fn brightest(#[shape(n, 3)] pixels: Slice<f32, 2>) -> f32 {
    par([n, 3]).map(|p| pixels[p]).max()
}

#[kernel]
fn first<T: Float, const R: usize>(#[shape(..dims)] a: Slice<T, R>, #[shape(..dims)] b: Slice<T, R>) -> T {
    par(dims).map(|p| a[p] - b[p]).max()
}

type Matrix = Tensor<f32, 2>;

fn wrong_rank(x: &Tensor<f32, 1>, out: &mut Matrix) -> Result<(), Error> {
    scale(2.0, x, out) //~
}

fn wrong_element_type(x: &Tensor<f64, 2>, out: &mut Matrix) -> Result<(), Error> {
    scale(2.0, x, out) //~
}

fn output_that_is_not_mutable(x: &Matrix, out: &Matrix) -> Result<(), Error> {
    scale(2.0, x, out) //~
}

fn output_that_is_also_an_input(mut x: Matrix) -> Result<(), Error> {
    scale(2.0, &x, &mut x) //~
}

fn tensor_by_value(x: Matrix) -> Result<f32, Error> {
    brightest(x) //~
}

fn vec_for_a_view(x: &Vec<f32>) -> Result<f32, Error> {
    brightest(x) //~
}

fn wrong_scalar_type(x: &Matrix, out: &mut Matrix) -> Result<(), Error> {
    scale(2, x, out) //~
}

fn inner_extents_disagree(a: Slice<f32, 2, shape![4, 8]>, b: Slice<f32, 2, shape![5, 4]>) {
    product(a, b).unwrap(); //~
}

fn extent_against_a_literal(pixels: Slice<f32, 2, shape![_, 4]>) {
    brightest(pixels).unwrap(); //~
}

fn whole_shapes_disagree(a: Slice<f32, 1, shape![4]>, b: Slice<f32, 1, shape![5]>) {
    first(a, b).unwrap(); //~
}

fn integers_for_floats(a: Slice<i32, 1>) {
    first(a, a).unwrap(); //~
}

fn main() {}
