//! Checks the arguments of one operation, and words what is wrong with them.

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

    pub fn positive(self, name: &str, values: [usize; 2]) -> Result<(), Error> {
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

    /// How many places a window has along each axis of a padded picture.
    pub fn windows(
        self,
        picture: [usize; 2],
        span: [usize; 2],
        padding: [usize; 2],
        stride: [usize; 2],
    ) -> Result<[usize; 2], Error> {
        self.positive("stride", stride)?;
        let count = |axis: usize| {
            let room = padding[axis]
                .checked_mul(2)?
                .checked_add(picture[axis])?
                .checked_sub(span[axis])?;
            (room / stride[axis]).checked_add(1)
        };
        let counts = count(0).zip(count(1)).map(<[usize; 2]>::from);
        counts.ok_or_else(|| self.refuse(format_args!("a window of {span:?} does not fit a picture of {picture:?} with `padding` {padding:?}")))
    }
}
