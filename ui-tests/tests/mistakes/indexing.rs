//! Mistakes with views, indices and `par`.

use tensor_core::prelude::*;

#[kernel]
fn one_index_for_two_axes(x: Slice<f32, 2>) -> f32 {
    x[[0]] //~
}

#[kernel]
fn bare_index(#[shape(n)] x: Slice<f32, 1>) -> f32 {
    par(n).map(|i| x[i]).sum() //~
}

#[kernel]
fn nested_indices(#[shape(h, w)] mut x: SliceMut<f32, 2>) {
    for [i, j] in par([h, w]) {
        x[i][j] = 0.0; //~
    }
}

#[kernel]
fn tuple_index(x: Slice<f32, 2>) -> f32 {
    x[(0, 1)] //~
}

#[kernel]
fn index_of_the_wrong_type(keys: Slice<u32, 1>, x: Slice<f32, 1>) -> f32 {
    x[[keys[[0]]]] //~
}

#[kernel]
fn writes_a_read_only_view(#[shape(n)] x: Slice<f32, 1>) {
    for i in par(n) {
        x[[i]] = 0.0; //~
    }
}

#[kernel]
fn output_without_mut(#[shape(n)] out: SliceMut<f32, 1>) {
    for i in par(n) {
        out[[i]] = 0.0; //~
    }
}

#[kernel]
fn writes_through_at(mut x: SliceMut<f32, 2>) {
    x.at(0)[[0]] = 1.0; //~
}

#[kernel]
fn arithmetic_on_a_whole_view(x: Slice<f32, 1>) -> f32 {
    x * 2.0 //~
}

#[kernel]
fn no_such_axis(x: Slice<f32, 2>) -> f32 {
    x.flip(2).unwrap()[[0, 0]] //~
}

#[kernel]
fn forgets_to_unwrap(x: Slice<f32, 2>) -> f32 {
    let turned = x.transpose(0, 1);
    turned[[0, 0]] //~
}

#[kernel]
fn load_with_no_width(x: Slice<f32, 1>) -> [f32; 4] {
    x.load([0]) //~
}

#[kernel]
fn par_with_two_arguments(#[shape(h, w)] mut x: SliceMut<f32, 2>) {
    for [i, j] in par(h, w) { //~
        x[[i, j]] = 0.0;
    }
}

#[kernel]
fn par_over_a_tuple(#[shape(h, w)] mut x: SliceMut<f32, 2>) {
    for (i, j) in par((h, w)) { //~
        x[[i, j]] = 0.0;
    }
}

#[kernel]
fn tuple_pattern_for_a_point(#[shape(h, w)] mut x: SliceMut<f32, 2>) {
    for (i, j) in par([h, w]) { //~
        x[[i, j]] = 0.0;
    }
}

#[kernel]
fn pattern_with_too_many_axes(#[shape(h, w)] mut x: SliceMut<f32, 2>) {
    for [i, j, _] in par([h, w]) { //~
        x[[i, j]] = 0.0;
    }
}

#[kernel]
fn par_over_another_integer(count: u32, mut x: SliceMut<f32, 1>) {
    for i in par(count) { //~
        x[[i]] = 0.0;
    }
}

#[kernel]
fn one_parameter_for_each_axis(#[shape(h, w)] x: Slice<f32, 2>) -> f32 {
    par([h, w]).map(|i, j| x[[i, j]]).sum() //~
}

#[kernel]
fn indexes_a_computed_tensor(#[shape(n)] x: Slice<f32, 1>) -> f32 {
    let doubled = par(n).map(|i| 2.0 * x[[i]]);
    doubled[[0]] //~
}

#[kernel]
fn reduce_with_no_identity(#[shape(n)] x: Slice<f32, 1>) -> f32 {
    par(n).map(|i| x[[i]]).reduce(|a, b| a * b) //~
}

#[kernel]
fn scan_over_two_axes(#[shape(h, w)] x: Slice<f32, 2>, mut out: SliceMut<f32, 2>) {
    for (p, total) in par([h, w]).map(|p| x[p]).scan(0.0, |a, b| a + b) { //~
        out[p] = total;
    }
}

#[kernel]
fn collect_sized_by_memory(counts: Slice<u32, 1>) -> usize {
    par(counts[[0]] as usize).map(|i| i).collect().sum() //~
}

fn main() {}
