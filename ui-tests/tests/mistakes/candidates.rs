use tensor_core::prelude::*;

#[kernel(cpu(B = [8, 16]), gpu(B = 8))] //~
fn candidates_for_the_cpu<const B: usize>() {}

#[kernel(cpu(B = 8), gpu(B = []))] //~
fn no_candidate<const B: usize>() {}

#[kernel(cpu(A = 1, B = 1), gpu(A = [1, 2, 3, 4, 5, 6], B = [1, 2, 3, 4, 5, 6]))] //~
fn too_many_combinations<const A: usize, const B: usize>() {}

#[kernel(cpu(B = 8), gpu(B = 8, B = 16))] //~
fn set_twice<const B: usize>() {}

#[kernel(cpu(B = 8), gpu(B = [8, 1.5]))] //~
fn candidate_of_another_type<const B: usize>() {}

fn main() {}
