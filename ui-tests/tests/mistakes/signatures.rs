//! Mistakes in a kernel's attributes, parameters and contracts.

use tensor_core::prelude::*;

#[kernel(fast)] //~
fn unknown_option(_x: Slice<f32, 1>) {}

#[kernel(cpu(B = 8))] //~
fn constant_for_one_device<const B: usize>(_x: Slice<f32, 1>) {}

#[kernel(cpu(B = 8), gpu(B = 4))] //~
fn constant_that_is_not_declared(_x: Slice<f32, 1>) {}

#[kernel(cpu(B = 8), gpu(B = 4))]
fn shape_that_depends_on_the_device<const B: usize>(#[shape(B)] _x: Slice<f32, 1>) {} //~

#[kernel]
async fn asynchronous(_x: Slice<f32, 1>) {} //~

#[kernel]
struct NotAFunction; //~

#[kernel]
fn plain_slice(_x: &[f32]) {} //~

#[kernel]
fn tensor_parameter(_x: &Tensor<f32, 1>) {} //~

#[kernel]
fn reference_to_a_view(_x: &mut SliceMut<f32, 1>) {} //~

#[kernel]
fn mutable_scalar(_total: &mut f32) {} //~

#[kernel]
fn closure_parameter(_f: impl Fn(f32) -> f32) {} //~

#[kernel]
fn view_with_no_rank(_x: Slice<f32>) {} //~

#[kernel]
fn element_type_with_no_bound<T>(#[shape(n)] x: Slice<T, 1>, mut out: SliceMut<T, 1>) { //~
    for i in par(n) {
        out[[i]] = x[[i]];
    }
}

#[kernel]
fn returns_a_vec(_x: Slice<f32, 1>) -> Vec<f32> { //~
    Vec::new()
}

#[kernel]
fn returns_a_result(_x: Slice<f32, 1>) -> Result<(), Error> { //~
    Ok(())
}

#[kernel]
fn too_few_extents(#[shape(n)] _x: Slice<f32, 2>) {} //~

#[kernel]
fn extents_for_a_generic_rank<const R: usize>(#[shape(n)] _x: Slice<f32, R>) {} //~

#[kernel]
fn shape_on_a_scalar(#[shape(n)] _x: f32) {} //~

#[kernel]
fn extent_from_a_float(n: f32, #[shape(n)] _x: Slice<f32, 1>) {} //~

#[derive(Clone, Copy)]
struct Plain(f32);

#[kernel]
fn struct_that_is_not_a_value(_settings: Plain) {} //~

#[derive(Clone, Copy, Value)]
struct FieldThatIsNotAValue {
    initial: char, //~
}

#[derive(Value)]
struct NotCopy(f32); //~

// A kernel that is refused still exists, so these add no errors.
mod callers {
    use super::{Error, Tensor, tensor_parameter, too_few_extents};

    fn call(x: &Tensor<f32, 1>, matrix: &Tensor<f32, 2>) -> Result<(), Error> {
        too_few_extents(matrix)?;
        tensor_parameter(x)
    }
}

fn main() {}
