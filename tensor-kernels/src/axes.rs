//! The axes along which a reduction runs.

use tensor_core::Error;

use crate::arguments::Call;

/// One axis, or an array or a slice of them in any order. An empty list means all of them, as in PyTorch.
///
/// A reduction copies its input if the strides do not let it read those axes as one.
pub trait Axes: Copy {
    /// The axes.
    fn listed(&self) -> &[usize];
}

impl Axes for usize {
    fn listed(&self) -> &[usize] {
        std::slice::from_ref(self)
    }
}

impl<const N: usize> Axes for [usize; N] {
    fn listed(&self) -> &[usize] {
        self
    }
}

impl Axes for &[usize] {
    fn listed(&self) -> &[usize] {
        self
    }
}

impl Call {
    /// Whether each axis of `x` is among `axes`.
    pub fn axes<const R: usize>(self, axes: impl Axes) -> Result<[bool; R], Error> {
        self.require(R > 0 || !axes.listed().is_empty(), "`x` has rank 0, and needs an axis")?;
        let mut chosen = [axes.listed().is_empty(); R];
        for &axis in axes.listed() {
            self.axis(axis, R)?;
            self.require(!chosen[axis], format_args!("`axes` has {axis} twice"))?;
            chosen[axis] = true;
        }
        Ok(chosen)
    }
}
