use tensor_core::layout::Strided;
use tensor_core::prelude::*;

#[kernel]
fn inner_sides_differ(a: Slice<f32, 2>, mut out: SliceMut<f32, 2>) {
    let mut total = Tile::<f32, 4, 4>::zeros();
    total.mma(&a.tile::<4, 8>([0, 0]), &a.tile::<5, 4>([0, 0])); //~
    out.store_tile([0, 0], &total);
}

#[kernel]
fn operand_types_differ(a: Slice<f32, 2>, b: Slice<f64, 2>, mut out: SliceMut<f32, 2>) {
    let mut total = Tile::<f32, 4, 4>::zeros();
    total.mma(&a.tile::<4, 4>([0, 0]), &b.tile::<4, 4>([0, 0])); //~
    out.store_tile([0, 0], &total);
}

#[kernel]
fn no_shape(a: Slice<f32, 2>, mut out: SliceMut<f32, 2>) {
    out.store_tile([0, 0], &a.tile([0, 0])); //~
}

#[kernel]
fn one_axis(a: Slice<f32, 1>) -> f32 {
    a.tile::<4, 4>([0])[[0, 0]] //~
}

#[kernel]
fn shared_total(#[shape(m, _)] a: Slice<f32, 2>, mut out: SliceMut<f32, 2>) {
    let mut total = Tile::<f32, 4, 4>::zeros();
    for i in par(m).step_by(4) {
        total.mma(&a.tile::<4, 4>([i, 0]), &a.tile::<4, 4>([i, 0])); //~
    }
    out.store_tile([0, 0], &total);
}

#[kernel]
fn one_element_of_a_tile(#[shape(n)] a: Slice<f32, 1>) -> f32 {
    let mut tile = Tile::<f32, 4, 4>::zeros();
    for i in par(n) {
        tile[[0, 0]] += a[[i]]; //~
    }
    tile[[0, 0]]
}

#[kernel]
fn layout_that_may_overlap(layout: Strided<2>, mut out: SliceMut<f32, 1>) {
    let mut laid = out.through_mut(layout); //~
    laid[[0, 0]] = 1.0;
}

#[kernel]
fn another_layout_in_each_iteration(#[shape(n, _)] mut out: SliceMut<f32, 2>) {
    for i in par(n) {
        let mut laid = out.through_mut(tensor_core::layout::Swizzled { mask: i });
        laid[[1, i]] = 1.0; //~
    }
}

#[kernel]
fn reassigned_reference(mut out: SliceMut<f32, 2>) {
    let (mut a, mut b) = (Tile::<f32, 4, 4>::zeros(), Tile::<f32, 4, 4>::zeros());
    let mut current = &mut a;
    current = &mut b; //~
    out.store_tile([0, 0], current);
}

fn main() {}
