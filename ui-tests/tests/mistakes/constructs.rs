//! Rust that the kernel language does not have.

use tensor_core::prelude::*;

fn square(x: f32) -> f32 {
    x * x
}

#[kernel]
fn calls_a_plain_function(x: f32) -> f32 {
    square(x) + square(2.0) //~
}

#[kernel]
fn calls_a_kernel(x: Slice<f32, 1>) {
    allocates(x); //~
}

#[kernel(inline)]
fn recursion(n: u32) -> u32 {
    if n == 0 { 1 } else { n * recursion(n - 1) } //~
}

#[kernel(inline)]
fn closure_that_changes_state(mut next: impl FnMut() -> u32) -> u32 { //~
    next()
}

#[kernel(inline)]
fn halve(x: f32) -> f32 {
    x / 2.0
}

#[kernel]
fn helper_with_an_extra_argument(x: f32) -> f32 {
    halve(x, 3.0) //~
}

#[kernel(inline)]
fn helper_with_a_wrong_type(x: f32) -> f32 {
    x + 1 //~
}

// A helper that is refused still exists, so this adds no error.
#[kernel]
fn caller(x: f32) -> f32 {
    helper_with_a_wrong_type(x) + recursion(3) as f32 + closure_that_changes_state(|| 1) as f32
}

#[derive(Clone, Copy, Value)]
struct Vector(f32, f32);

impl Vector {
    fn new(x: f32) -> Self {
        Self(x, x)
    }

    fn norm(self) -> f32 {
        self.0.hypot(self.1)
    }
}

#[kernel]
fn calls_a_method(v: Vector) -> f32 {
    v.norm() //~
}

#[kernel]
fn calls_a_constructor(x: f32) -> Vector {
    Vector::new(x) //~
}

#[kernel]
fn allocates(x: Slice<f32, 1>) {
    let copy = vec![x[[0]]]; //~
    assert!(copy[0] > 0.0);
}

#[kernel]
fn text() {
    let _name = "kernel"; //~
}

#[kernel]
fn too_wide_an_integer(x: u64) -> u64 {
    (x as u128 * 3 / 2) as u64 //~
}

#[kernel]
fn unknown_macro(x: f32) -> f32 {
    dbg!(x) //~
}

#[kernel]
fn function_inside(x: f32) -> f32 {
    fn twice(x: f32) -> f32 {
        x + x
    }
    twice(x) //~
}

#[kernel]
fn view_chosen_at_run_time(first: bool, a: Slice<f32, 1>, b: Slice<f32, 1>) -> f32 {
    let chosen = if first { a } else { b }; //~
    chosen[[0]]
}

#[kernel]
fn reference_chosen_at_run_time(first: bool, mut a: u32, mut b: u32) -> u32 {
    let mut chosen = &mut a;
    if !first {
        chosen = &mut b; //~
    }
    *chosen += 1;
    a + b
}

fn main() {}
