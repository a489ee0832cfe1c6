//! Each item gives one error, which `mistakes.txt` has.

#[tensor_python::module(name = "other")]
mod with_options {}

#[tensor_python::module]
fn not_a_module() {}

#[tensor_python::module]
mod wrong {
    use tensor_core::prelude::*;

    #[derive(Clone, Copy, Value)]
    pub struct Line {
        slope: f32,
    }

    #[derive(Clone, Copy, Value)]
    pub struct Views<'a> {
        x: Slice<'a, f32, 1>,
    }

    #[kernel]
    pub fn unlisted<T: Float>(x: Slice<T, 1>) -> T {
        x[[0]]
    }

    #[kernel]
    #[export(T = f32, U = f32)]
    pub fn unknown<T: Float>(x: Slice<T, 1>) -> T {
        x[[0]]
    }

    #[kernel]
    #[export(T = [])]
    pub fn none<T: Float>(x: Slice<T, 1>) -> T {
        x[[0]]
    }

    #[kernel]
    #[export(T = [f32, f64])]
    pub fn ambiguous<T: Float>(x: T) -> T {
        x
    }

    #[kernel]
    #[export(T = i32)]
    pub fn out_of_bounds<T: Float>(x: Slice<T, 1>) -> T {
        x[[0]]
    }

    #[kernel]
    #[export(T = f32)]
    fn private<T: Float>(x: T) -> T {
        x
    }

    #[kernel]
    pub fn takes_struct(line: Line) -> f32 {
        line.slope
    }

    #[kernel]
    pub fn views_structs(lines: Slice<Line, 1>) -> f32 {
        lines[[0]].slope
    }

    #[kernel]
    pub fn takes_views(views: Views<'_>) -> f32 {
        views.x[[0]]
    }

    #[kernel]
    pub fn returns_option(x: f32) -> Option<f32> {
        Some(x)
    }

    #[kernel(grad(pair))]
    pub fn varies_array(pair: [f32; 2]) -> f32 {
        pair[0] * pair[1]
    }

    #[kernel]
    pub fn same_names(r#in: f32, in_: f32) -> f32 {
        r#in + in_
    }

    #[kernel]
    pub fn races(#[shape(n)] mut x: SliceMut<f32, 1>) {
        for i in par(n) {
            x[[0]] = i as f32;
        }
    }

    #[kernel]
    pub fn name() {}
}
