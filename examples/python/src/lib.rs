/// Two layers of a transformer.
#[tensor_python::module]
mod my_ops {
    use tensor_core::prelude::*;

    /// Divides each line along the last axis by its root mean square, and scales it by `weight`.
    #[kernel(grad(x, weight))]
    #[export(T = [f32, f64], R = 1..=3)]
    pub fn rms_norm<T: Float, const R: usize>(
        #[shape(..batch, n)] x: Slice<T, R>,
        #[shape(n)] weight: Slice<T, 1>,
        eps: T,
        #[shape(..batch, n)] mut out: SliceMut<T, R>,
    ) {
        for b in par(batch) {
            let (line, mut normed) = (x.last_axes::<1>(b), out.last_axes_mut::<1>(b));
            let squares = par(n).map(|j| line[[j]] * line[[j]]).sum();
            let scale = (squares / n.cast() + eps.widen()).rsqrt().cast::<T>();
            for j in par(n) {
                normed[[j]] = line[[j]] * scale * weight[[j]];
            }
        }
    }

    /// `silu(gate) * up`, element by element.
    #[kernel(grad(gate, up))]
    #[export(T = [f32, f64], R = 1..=3)]
    pub fn swiglu<T: Float, const R: usize>(
        #[shape(..dims)] gate: Slice<T, R>,
        #[shape(..dims)] up: Slice<T, R>,
        #[shape(..dims)] mut out: SliceMut<T, R>,
    ) {
        for at in par(dims) {
            out[at] = gate[at] / (T::ONE + (-gate[at]).exp()) * up[at];
        }
    }
}
