//! Gives a view another shape, through a copy only where its strides rule that shape out.

use tensor_core::prelude::*;

/// A view in another shape, and the copy that it is a view of, if it took one.
pub struct Reshaped<'a, T, const Q: usize>(Result<Slice<'a, T, Q>, Tensor<T, Q>>);

impl<'a, T: Element, const Q: usize> Reshaped<'a, T, Q> {
    pub fn new<const R: usize>(view: Slice<'a, T, R>, shape: [usize; Q]) -> Result<Self, Error> {
        if let Ok(view) = view.reshape(shape) {
            return Ok(Self(Ok(view)));
        }
        let mut copy = Tensor::zeros(shape, &view.device())?;
        crate::copy(view, copy.view_mut().reshape(view.shape())?)?;
        Ok(Self(Err(copy)))
    }

    pub fn view(&self) -> Slice<'_, T, Q> {
        self.0.as_ref().map_or_else(Tensor::view, Slice::view)
    }
}

/// Lets `write` fill an output, as a view of `shape`.
pub fn write_through<T: Element, const R: usize, const Q: usize>(
    mut out: SliceMut<'_, T, R>,
    shape: [usize; Q],
    write: impl FnOnce(SliceMut<'_, T, Q>) -> Result<(), Error>,
) -> Result<(), Error> {
    if let Ok(own) = out.reborrow().reshape(shape) {
        return write(own);
    }
    let mut dense = Tensor::zeros(shape, &out.device())?;
    write(dense.view_mut())?;
    crate::copy(dense.view().reshape(out.shape())?, out)
}
