//! An element type and a shape, as a value.

use std::fmt;

use crate::geometry::{MAX_RANK, count};
use crate::{ElementType, Error, ErrorKind};

/// The element type and shape of a tensor, with no memory behind them. It prints as `f32[2, 3]`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Spec {
    element_type: ElementType,
    rank: usize,
    /// Padded with ones, which change neither the elements nor their order.
    pub(crate) padded: [usize; MAX_RANK],
}

impl Spec {
    /// Describes a tensor.
    ///
    /// # Errors
    /// If there are more than 8 axes, or the number of elements overflows an `isize`.
    #[inline]
    pub fn new(element_type: ElementType, shape: &[usize]) -> Result<Self, Error> {
        let rank = shape.len();
        if rank > MAX_RANK {
            let message = format!("shape {shape:?} has {rank} axes, and the most is {MAX_RANK}");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        count(shape)?;
        let mut padded = [1; MAX_RANK];
        padded[..rank].copy_from_slice(shape);
        Ok(Self { element_type, rank, padded })
    }

    /// The type of each element.
    #[must_use]
    pub fn element_type(&self) -> ElementType {
        self.element_type
    }

    /// The extent of each axis.
    #[must_use]
    pub fn shape(&self) -> &[usize] {
        &self.padded[..self.rank]
    }

    /// The number of axes.
    #[must_use]
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The number of elements.
    #[must_use]
    pub fn len(&self) -> usize {
        self.padded.iter().product()
    }

    /// Whether an extent is 0.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl fmt::Display for Spec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?}", self.element_type, self.shape())
    }
}

impl fmt::Debug for Spec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
