use tensor_core::prelude::*;

#[kernel(grad)] //~
fn unnamed(x: Slice<f32, 1>) -> f32 {
    x[[0]]
}

#[kernel(grad(weight))] //~
fn misnamed(x: Slice<f32, 1>) -> f32 {
    x[[0]]
}

#[kernel(grad(counts))] //~
fn of_integers(counts: Slice<u32, 1>) -> f32 {
    counts[[0]] as f32
}

#[kernel(grad(x))] //~
fn to_integers(x: Slice<f32, 1>) -> u32 {
    x[[0]] as u32
}

#[kernel(grad(x))] //~
fn in_place(#[shape(n)] mut x: SliceMut<f32, 1>) {
    for i in par(n) {
        x[[i]] *= x[[i]];
    }
}

#[kernel(grad(x))]
fn scales_its_output(#[shape(n)] x: Slice<f32, 1>, #[shape(n)] mut out: SliceMut<f32, 1>) {
    for i in par(n) {
        out[[i]] = out[[i]] * x[[i]]; //~
    }
}

#[kernel(grad(x))]
fn unbounded(x: f32) -> f32 {
    let mut v = x;
    while v < 100.0 { //~
        v *= v;
    }
    v
}

#[kernel(grad(x))]
fn overwrites(#[shape(n)] x: Slice<f32, 1>, #[shape(n)] turns: Slice<u32, 1>, #[shape(n)] mut out: SliceMut<f32, 1>) {
    for i in par(n) {
        out[[i]] = x[[i]];
        for _ in 0..turns[[i]] {
            out[[i]] = out[[i]].sin(); //~
        }
    }
}

#[kernel(grad(x))]
fn through_bits(x: Slice<f32, 1>) -> f32 {
    f32::from_bits(x[[0]].to_bits() >> 1) //~
}

#[kernel(grad(x))]
fn scattered(#[shape(n)] x: Slice<f32, 1>, #[shape(n)] to: Slice<u32, 1>, mut out: SliceMut<f32, 1>) {
    for i in par(n) {
        out.scatter([to[[i]] as usize], x[[i]]); //~
    }
}

#[kernel(grad(x))]
fn atomic_peak(#[shape(n)] x: Slice<f32, 1>, mut out: SliceMut<f32, 1>) {
    for i in par(n) {
        out.atomic_max([0], x[[i]]); //~
    }
}

#[kernel(grad(x))]
fn loses_a_shape(x: Slice<f32, 1>, #[shape(k)] mut marks: SliceMut<u32, 1>) -> f32 { //~
    for i in par(k) {
        marks[[i]] = 1;
    }
    x[[0]] * k as f32
}

#[kernel(inline)]
fn plain(v: f32) -> f32 {
    v * v
}

#[kernel(grad(x))]
fn calls_a_plain_helper(x: Slice<f32, 1>) -> f32 {
    plain(x[[0]]) //~
}

#[kernel(inline, grad(v))] //~
fn names_a_parameter(v: f32) -> f32 {
    v
}

#[kernel(grad(x, backward = plain))] //~
fn kernel_by_hand(x: Slice<f32, 1>) -> f32 {
    x[[0]]
}

#[kernel(inline, grad(backward = plain))] //~
fn view_by_hand(x: Slice<f32, 1>) -> f32 {
    x[[0]]
}

#[kernel(inline, grad(reverse = plain))] //~
fn unknown_derivative(v: f32) -> f32 {
    v
}

#[kernel(grad(x))] //~
fn optional(x: Option<Slice<f32, 1>>) -> f32 {
    if let Some(x) = x { x[[0]] } else { 0.0 }
}

#[kernel]
fn bounds_a_for(n: usize) -> usize {
    let mut count = 0;
    #[max_iters(4)] //~
    for _ in 0..n {
        count += 1;
    }
    count
}

#[kernel(grad(x))]
fn optional_output(x: Slice<f32, 1>, copy: Option<SliceMut<f32, 1>>) -> f32 { //~
    x[[0]]
}

#[kernel(grad(x))]
fn endless(x: f32) -> f32 {
    let mut v = x;
    for turn in 0.. { //~
        v = v.sin();
        if turn > 3 {
            break;
        }
    }
    v
}

#[derive(Clone, Copy, Value)]
struct Length(f32);

#[kernel(inline)]
impl Length {
    fn square(self) -> f32 {
        self.0 * self.0
    }
}

#[kernel(grad(x))]
fn calls_a_plain_method(x: f32) -> f32 {
    Length(x).square() //~
}

#[kernel(inline, grad)]
impl Length {
    fn of_five(self, a: Slice<f32, 1>, b: Slice<f32, 1>, c: Slice<f32, 1>, d: Slice<f32, 1>, e: Slice<f32, 1>) -> f32 {
        self.0 * (a[[0]] + b[[0]] + c[[0]] + d[[0]] + e[[0]])
    }
}

#[kernel(grad(x))]
fn passes_a_method_too_many_views(x: Slice<f32, 1>) -> f32 {
    Length(1.0).of_five(x, x, x, x, x) //~
}

fn main() {}
