//! A kernel for each kind of parameter, shape and fault.

#[cfg(feature = "mistakes")]
mod mistakes;

/// Says """nothing""" \ that could end its docstring.
#[tensor_python::module]
mod kernels {
    use tensor_core::prelude::*;

    /// Quotes """ and \N{escapes} and {braces} stay text.
    ///
    ///     So does this é, indented. "
    #[kernel(grad(x, r#in))]
    pub fn scale(
        #[shape(m, n)] x: Slice<f64, 2>,
        r#in: f64,
        #[shape(n)] lambda: Option<Slice<f64, 1>>,
        #[shape(m, n)] mut out: SliceMut<f64, 2>,
    ) {
        for [i, j] in par([m, n]) {
            let shift = if let Some(lambda) = lambda { lambda[[j]] } else { 0.0 };
            out[[i, j]] = x[[i, j]] * r#in + shift;
        }
    }

    #[kernel]
    #[export(T = [f32, i32])]
    pub fn axpy<T: Number>(a: T, #[shape(n)] x: Slice<T, 1>, #[shape(n)] mut y: SliceMut<T, 1>) {
        for i in par(n) {
            y[[i]] += a * x[[i]];
        }
    }

    #[kernel]
    #[export(T = [f32, f16, bf16, u8, bool], R = [0, 2])]
    pub fn copy<T: Element, const R: usize>(
        #[shape(..dims)] x: Slice<T, R>,
        #[shape(..dims)] mut out: SliceMut<T, R>,
    ) {
        for at in par(dims) {
            out[at] = x[at];
        }
    }

    #[kernel]
    pub fn positive(#[shape(n)] x: Slice<f32, 1>, #[shape(n)] mut out: SliceMut<f32, 1>) {
        for i in par(n) {
            if x[[i]] > 0.0 {
                out[[i]] = x[[i]];
            }
        }
    }

    #[kernel(grad(x))]
    pub fn laplace(#[shape(n + 2)] x: Slice<f64, 1>, #[shape(n)] mut out: SliceMut<f64, 1>) {
        for i in par(n) {
            out[[i]] = x[[i]] - 2.0 * x[[i + 1]] + x[[i + 2]];
        }
    }

    #[kernel]
    pub fn every(
        #[shape(n)] x: Slice<f32, 1>,
        step: usize,
        #[shape(n.div_ceil(step))] mut out: SliceMut<f32, 1>,
    ) {
        for i in par(out.len()) {
            out[[i]] = x[[i * step]];
        }
    }

    #[kernel(inline)]
    pub fn pairs(n: usize) -> usize {
        n * (n + 1) / 2
    }

    #[kernel]
    pub fn triangle(#[shape(n)] x: Slice<f32, 1>, #[shape(pairs(n))] mut out: SliceMut<u8, 1>) {
        out.fill(1).unwrap();
    }

    #[kernel]
    pub fn ramp(
        size: [usize; 2],
        line: (f32, i8),
        cap: Option<f32>,
        #[shape(..size)] mut out: SliceMut<f32, 2>,
    ) {
        for [i, j] in par(size) {
            out[[i, j]] =
                (line.0 * (i + j) as f32 + f32::from(line.1)).min(cap.unwrap_or(f32::MAX));
        }
    }

    /// Nothing else says how long `out` is.
    #[kernel(grad(x))]
    pub fn repeat(#[shape(n)] x: Slice<f64, 1>, #[shape(m)] mut out: SliceMut<f64, 1>) {
        for i in par(m) {
            out[[i]] = x[[i % n]] * x[[i % n]];
        }
    }

    #[kernel(grad(x))]
    pub fn add_at(
        #[shape(n)] x: Slice<f64, 1>,
        #[shape(n)] at: Slice<i64, 1>,
        mut sums: SliceMut<f64, 1>,
    ) {
        for i in par(n) {
            sums.atomic_add([at[[i]] as usize], x[[i]]);
        }
    }

    #[kernel(grad(x))]
    pub fn parts(
        #[shape(n)] x: Slice<f64, 1>,
        #[shape(n)] mut sines: SliceMut<f64, 1>,
        #[shape(n)] mut cubes: SliceMut<f64, 1>,
        #[shape(n)] mut signs: SliceMut<i32, 1>,
    ) -> f64 {
        for i in par(n) {
            sines[[i]] = x[[i]].sin();
            signs[[i]] = if x[[i]] < 0.0 { -1 } else { 1 };
            cubes[[i]] = x[[i]] * x[[i]] * x[[i]];
        }
        par(n).map(|i| x[[i]] * x[[i]]).sum()
    }

    #[kernel]
    pub fn peak(
        #[shape(n)] x: impl View<f32, 1>,
        mut seen: Option<SliceMut<f32, 1>>,
    ) -> (f32, usize) {
        let at = par(n).map(|i| x.read([i])).argmax();
        if let Some(seen) = &mut seen {
            seen[[0]] = x.read([at]);
        }
        (x.read([at]), at)
    }

    #[kernel(cpu(B = 4), gpu(B = 2))]
    #[export(D = [2, 3], SIGN = { -1 })]
    pub fn lengths<const D: usize, const SIGN: i32, const B: usize>(
        #[shape(n, D)] x: Slice<f32, 2>,
        #[shape(n)] mut out: SliceMut<f32, 1, shape![4]>,
    ) {
        for i in par(n) {
            out[[i]] = SIGN as f32 * (0..D).map(|j| x[[i, j]] * x[[i, j]]).sum::<f32>().sqrt();
        }
    }

    #[kernel]
    pub fn gather(
        x: Slice<f32, 1>,
        #[shape(n)] at: Slice<i64, 1>,
        #[shape(n)] mut out: SliceMut<f32, 1>,
    ) {
        for i in par(n) {
            out[[i]] = x[[at[[i]] as usize]];
        }
    }

    #[kernel]
    pub fn divide(a: i32, b: i32, is_exact: bool) -> i32 {
        assert!(!is_exact || a % b == 0, "it leaves a remainder");
        a / b
    }

    /// Takes as long as `turns` says, on the fewest elements.
    #[kernel]
    pub fn churn(turns: usize, #[shape(n)] mut state: SliceMut<u32, 1>) {
        for i in par(n) {
            let mut value = state[[i]];
            for _ in 0..turns {
                value = (value ^ (value >> 7)) * 31 + 1;
            }
            state[[i]] = value;
        }
    }

    #[kernel(grad(x))]
    pub fn rest(
        #[shape(10 - n)] x: Slice<f32, 1>,
        line: [f32; 2],
        is_on: bool,
        #[shape(n)] mut out: SliceMut<f64, 1>,
    ) {
        for i in par(n) {
            out[[i]] = if is_on { f64::from(x[[0]] * line[0] + line[1]) } else { 0.0 };
        }
    }

    #[kernel]
    fn private(value: f32) -> f32 {
        value
    }

    #[cfg(false)]
    #[kernel]
    pub fn left_out(value: f32) -> f32 {
        value
    }
}
