//! Values of the wrong type, or of a type that a kernel cannot hold.

use tensor_core::prelude::*;

#[kernel]
fn stores_another_type(#[shape(n)] mut out: SliceMut<f32, 1>) {
    for i in par(n) {
        out[[i]] = i; //~
    }
}

#[kernel]
fn divides_by_an_extent(#[shape(n)] x: Slice<f32, 1>) -> f32 {
    par(n).map(|i| x[[i]]).sum() / n //~
}

#[kernel]
fn literal_in_generic_code<T: Float>(x: Slice<T, 1>) -> T {
    x[[0]] * 0.5 //~
}

#[kernel]
fn float_method_on_any_number<T: Number>(x: Slice<T, 1>) -> T {
    x[[0]].sqrt() //~
}

#[kernel]
fn sum_is_wider_than_its_terms(#[shape(n)] x: Slice<u8, 1>) -> u8 {
    par(n).map(|i| x[[i]]).sum() //~
}

#[kernel]
fn sum_of_booleans(#[shape(n)] x: Slice<f32, 1>) {
    par(n).map(|i| x[[i]] > 0.0).sum(); //~
}

#[kernel]
fn number_as_a_condition(x: Slice<u32, 1>) -> u32 {
    if x[[0]] { 1 } else { 0 } //~
}

#[kernel]
fn arms_that_miss_a_value(x: u32) -> u32 {
    match x { //~
        0 => 1,
        1 => 0,
    }
}

#[kernel]
fn read_before_it_is_assigned(x: u32) -> u32 {
    let y;
    if x > 0 {
        y = 1;
    }
    y //~
}

#[kernel]
fn assigns_an_immutable_variable(x: u32) -> u32 {
    let y = 0;
    y += x; //~
    y
}

#[kernel]
fn misspelt_variable(#[shape(rows)] x: Slice<f32, 1>) -> f32 {
    par(row).map(|i| x[[i]]).sum() //~
}

#[kernel]
fn writes_what_a_computed_tensor_reads(#[shape(n)] mut x: SliceMut<f32, 1>) {
    let doubled = par(n).map(|i| 2.0 * x[[i]]);
    for i in par(n) {
        x[[i]] = doubled.read(i); //~
    }
}

#[derive(Clone, Copy)]
struct Plain {
    value: f32,
}

#[kernel]
fn struct_with_no_derive(value: f32) -> f32 {
    let (a, b) = (Plain { value }, Plain { value: 1.0 }); //~
    a.value + b.value
}

const TAPS: &[f32] = &[0.25, 0.5, 0.25];

#[kernel]
fn constant_that_is_a_slice(at: usize) -> f32 {
    TAPS[at] + TAPS[0] //~
}

#[derive(Clone, Copy, PartialEq, Value)]
struct Metres(f32);

impl std::ops::Add for Metres {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

#[kernel]
fn overloaded_operator(a: Metres, b: Metres) -> Metres {
    a + b //~
}

#[kernel]
fn no_such_field(a: Metres) -> f32 {
    a.length //~
}

#[kernel]
fn array_that_holds_itself(x: f32) -> f32 {
    let mut pair = (x, x);
    pair = (pair, x); //~
    pair.1
}

fn main() {}
