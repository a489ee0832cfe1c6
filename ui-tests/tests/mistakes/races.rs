//! Loops whose iterations may meet.

use tensor_core::prelude::*;

#[kernel]
fn running_total(#[shape(n)] x: Slice<f32, 1>) -> f32 {
    let mut total = 0.0;
    for i in par(n) {
        total += x[[i]]; //~
    }
    total
}

#[kernel]
fn reads_its_neighbour(#[shape(n)] mut x: SliceMut<f32, 1>) {
    for i in par(1..n) {
        x[[i]] += x[[i - 1]]; //~
    }
}

#[kernel]
fn one_element_for_all(#[shape(n)] x: Slice<f32, 1>, mut out: SliceMut<f32, 1>) {
    for i in par(n) {
        out[[0]] = x[[i]]; //~
    }
}

#[kernel]
fn index_from_memory(#[shape(n)] keys: Slice<u32, 1>, mut bins: SliceMut<u32, 1>) {
    for i in par(n) {
        bins[[keys[[i]] as usize]] += 1; //~
    }
}

#[kernel]
fn an_axis_left_out(#[shape(h, w)] x: Slice<f32, 2>, #[shape(h)] mut out: SliceMut<f32, 1>) {
    for [i, j] in par([h, w]) {
        out[[i]] += x[[i, j]]; //~
    }
}

#[kernel]
fn transposed_in_place(#[shape(n, n)] mut x: SliceMut<f32, 2>) {
    for [i, j] in par([n, n]) {
        x[[i, j]] = x[[j, i]]; //~
    }
}

#[kernel]
fn store_wider_than_the_step(#[shape(n)] mut out: SliceMut<f32, 1>) {
    for i in par(n).step_by(2) {
        out.store::<4>([i], [0.0; 4]); //~
    }
}

#[kernel]
fn reads_what_it_updates_atomically(#[shape(n)] mut bins: SliceMut<u32, 1>) {
    for i in par(n) {
        let seen = bins[[i]]; //~
        bins.atomic_add([0], seen);
    }
}

#[kernel]
fn hidden_by_a_view(#[shape(_, w)] mut x: SliceMut<f32, 2>) {
    for i in par(w) {
        let mut row = x.at_mut(0);
        row[[i / 2]] = 1.0; //~
    }
}

#[kernel]
fn hidden_in_a_closure(#[shape(n)] mut out: SliceMut<f32, 1>) {
    let mut clear = |at: usize| out[[at]] = 0.0; //~
    for i in par(n) {
        clear(i);
        clear(0);
    }
}

#[kernel(inline)]
fn clear(#[shape(n)] out: &mut SliceMut<f32, 1>) {
    for i in par(n) {
        out[[i]] = 0.0;
    }
}

#[kernel]
fn hidden_in_a_helper(mut out: SliceMut<f32, 1>) {
    for _ in par(4) {
        clear(&mut out); //~
    }
}

#[kernel]
fn shared_array(#[shape(n)] keys: Slice<u32, 1>) -> [u32; 4] {
    let mut counts = [0; 4];
    for i in par(n) {
        counts[keys[[i]] as usize] += 1; //~
    }
    counts
}

#[kernel]
fn unchecked_outside_unsafe(#[shape(n)] mut out: SliceMut<f32, 1>) {
    for i in par_unchecked(n) { //~
        out[[i ^ 1]] = 0.0;
    }
}

#[kernel]
fn break_out_of_par(#[shape(n)] mut x: SliceMut<f32, 1>) {
    for i in par(n) {
        if x[[i]] < 0.0 {
            break; //~
        }
        x[[i]] = 0.0;
    }
}

#[kernel]
fn return_out_of_par(#[shape(n)] x: Slice<f32, 1>) -> usize {
    for i in par(n) {
        if x[[i]] < 0.0 {
            return i; //~
        }
    }
    n
}

fn main() {}
