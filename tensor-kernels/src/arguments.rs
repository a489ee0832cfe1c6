//! Checks the arguments of one operation, and words what is wrong with them.

use std::array::from_fn;
use std::fmt::Display;

use tensor_core::ErrorKind;
use tensor_core::prelude::*;

/// A call of the operation with this name.
#[derive(Clone, Copy)]
pub struct Call(pub &'static str);

impl Call {
    pub fn refuse(self, message: impl Display) -> Error {
        Error::new(ErrorKind::Shape, format!("`{}`: {message}", self.0))
    }

    pub fn require(self, holds: bool, message: impl Display) -> Result<(), Error> {
        if holds { Ok(()) } else { Err(self.refuse(message)) }
    }

    pub fn axis(self, axis: usize, rank: usize) -> Result<(), Error> {
        self.require(axis < rank, format_args!("`axis` is {axis}, but `x` has rank {rank}"))
    }

    pub fn positive<const D: usize>(self, name: &str, values: [usize; D]) -> Result<(), Error> {
        self.require(
            !values.contains(&0),
            format_args!("`{name}` is {values:?}, and may not be zero"),
        )
    }

    pub fn shape<const R: usize>(
        self,
        name: &str,
        actual: [usize; R],
        expected: [usize; R],
    ) -> Result<(), Error> {
        self.require(
            actual == expected,
            format_args!("`{name}` has shape {actual:?}, but must have {expected:?}"),
        )
    }

    /// By NumPy's rules.
    pub fn broadcast<'a, T: Element, const R: usize, const Q: usize>(
        self,
        name: &str,
        view: Slice<'a, T, R>,
        shape: [usize; Q],
    ) -> Result<Slice<'a, T, Q>, Error> {
        let refusal = |_| {
            self.refuse(format_args!(
                "`{name}` has shape {:?}, which does not broadcast to {shape:?}",
                view.shape()
            ))
        };
        view.broadcast_to(shape).map_err(refusal)
    }

    /// How many places a window has along each axis of a picture, with this `padding` before it and after.
    pub fn windows<const D: usize>(
        self,
        picture: [usize; D],
        span: [usize; D],
        padding: [[usize; D]; 2],
        stride: [usize; D],
    ) -> Result<[usize; D], Error> {
        self.positive("stride", stride)?;
        let count = |axis: usize| {
            let padded =
                picture[axis].checked_add(padding[0][axis])?.checked_add(padding[1][axis])?;
            (padded.checked_sub(span[axis])? / stride[axis]).checked_add(1)
        };
        let counts: [_; D] = from_fn(count);
        let [before, after] = padding;
        self.require(
            !counts.contains(&None),
            format_args!("a window of {span:?} does not fit a picture of {picture:?} with `padding` {before:?} before it and {after:?} after"),
        )?;
        Ok(counts.map(Option::unwrap_or_default))
    }

    /// How far a window of `taps` reaches.
    pub fn span<const D: usize>(
        self,
        taps: [usize; D],
        dilation: [usize; D],
    ) -> Result<[usize; D], Error> {
        self.positive("dilation", dilation)?;
        Ok(from_fn(|axis| dilation[axis].saturating_mul(taps[axis] - 1).saturating_add(1)))
    }
}
