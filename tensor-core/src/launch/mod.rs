//! What a kernel's launcher does: checks the arguments, then runs the form for their device.

mod argument;
#[allow(missing_docs, reason = "only generated code uses it")]
mod explain;
#[allow(missing_docs, reason = "only generated code uses it")]
mod gate;
mod plain_call;
#[allow(missing_docs, reason = "only generated code uses it")]
mod static_shape;

use std::fmt::Display;

pub use argument::{Argument, Bound, Input, Output, Sealed, bind_optional};
pub use explain::Explanation;
pub use gate::{
    Array, FieldOf, Gated, Helper, NotAHelper, Operand, TileType, Total, any, array, binary,
    built_in, check_helper, check_value, operand, tile, total, unary, updated, value,
};
pub use plain_call::accessors;
pub use static_shape::{AxisOf, SameDim, SameShape, StaticShape};

use crate::element::Scalar;
use crate::gpu::{self, Candidate, Gpu};
use crate::scoped::is_in_reference;
use crate::{Device, Error, ErrorKind, Value};

/// The compiler relies on this bound to prove that small sums of indices cannot overflow.
pub const MAX_EXTENT: usize = 1 << 56;

#[allow(missing_docs, reason = "only generated code uses it")]
pub enum Form {
    Reference,
    Cpu,
    Gpu(Gpu),
}

/// One call of the kernel with this name.
#[derive(Clone, Copy)]
pub struct Launch(pub &'static str);

impl Launch {
    #[cold]
    #[inline(never)]
    fn error(self, kind: ErrorKind, message: impl Display) -> Error {
        Error::new(kind, format!("kernel `{}`: {message}", self.0))
    }

    /// Where the kernel runs. `named` is its `&Device` parameter, if it has one.
    #[inline(always)]
    pub fn form(self, named: Option<&Device>, views: &[Argument<'_>]) -> Result<Form, Error> {
        let given = || views.iter().filter(|view| view.is_given);
        let gpu = named.map_or_else(|| given().next().and_then(Argument::gpu), Device::gpu);
        for view in given() {
            if view.gpu() != gpu {
                return Err(self.on_two_devices(named, given().next().unwrap_or(view), view));
            }
            if view.shape.iter().any(|extent| *extent > MAX_EXTENT) {
                return Err(self.too_long(view));
            }
        }
        match (gpu, is_in_reference()) {
            (None, false) => Ok(Form::Cpu),
            (None, true) => Ok(Form::Reference),
            (Some(gpu), false) => Ok(Form::Gpu(gpu)),
            (Some(gpu), true) => Err(self.not_on_host(gpu)),
        }
    }

    #[cold]
    fn on_two_devices(
        self,
        named: Option<&Device>,
        first: &Argument<'_>,
        other: &Argument<'_>,
    ) -> Error {
        let expected = match named {
            Some(device) => format!("it was asked to run on {device}"),
            None => format!("`{}` is on {}", first.name, first.device()),
        };
        let (name, device) = (other.name, other.device());
        self.error(
            ErrorKind::Device,
            format_args!("{expected}, but `{name}` is on {device}; move one with `to`"),
        )
    }

    #[cold]
    fn too_long(self, Argument { name, shape, .. }: &Argument<'_>) -> Error {
        self.error(
            ErrorKind::Limit,
            format_args!(
                "`{name}` has shape {shape:?}, and an axis may be at most {MAX_EXTENT} long"
            ),
        )
    }

    #[cold]
    fn not_on_host(self, gpu: Gpu) -> Error {
        let message = format_args!(
            "the reference form runs on the host, and the arguments are on {gpu}; move them with `to`"
        );
        self.error(ErrorKind::Device, message)
    }

    /// Checks an axis against the one that gave `name` its value.
    #[inline(always)]
    pub fn same_extent(
        self,
        name: &str,
        first: (Argument<'_>, usize),
        other: (Argument<'_>, usize),
    ) -> Result<(), Error> {
        if first.0.shape[first.1] == other.0.shape[other.1] {
            return Ok(());
        }
        Err(self.extents_differ(name, first, other))
    }

    #[cold]
    fn extents_differ(
        self,
        name: &str,
        first: (Argument<'_>, usize),
        other: (Argument<'_>, usize),
    ) -> Error {
        let [first, other] = [first, other].map(|(Argument { name, shape, .. }, axis)| {
            format!("{} in `{name}` (axis {axis} of {shape:?})", shape[axis])
        });
        self.error(ErrorKind::Shape, format_args!("`{name}` is {first}, but {other}"))
    }

    /// Checks a shape against the one that gave `name` its value.
    #[inline(always)]
    pub fn same_shape(
        self,
        name: &str,
        first: Argument<'_>,
        other: Argument<'_>,
    ) -> Result<(), Error> {
        if first.shape == other.shape {
            return Ok(());
        }
        let [first, other] = [first, other].map(|it| format!("{:?} in `{}`", it.shape, it.name));
        Err(self.error(ErrorKind::Shape, format_args!("`{name}` is {first}, but {other}")))
    }

    /// Checks an axis against the value of what the contract has `written` for it.
    #[inline(always)]
    pub fn extent_is(
        self,
        written: &str,
        value: usize,
        (view, axis): (Argument<'_>, usize),
    ) -> Result<(), Error> {
        if view.shape[axis] == value {
            return Ok(());
        }
        Err(self.wrong_shape(view, format_args!("axis {axis}"), written, &value))
    }

    /// Checks a shape against an array parameter.
    #[inline(always)]
    pub fn shape_is(self, name: &str, value: &[usize], view: Argument<'_>) -> Result<(), Error> {
        if view.shape == value {
            return Ok(());
        }
        Err(self.wrong_shape(view, "it", name, &value))
    }

    /// For a contract that the kernel's own code has checked, which knows no extents to tell.
    #[cold]
    #[must_use]
    pub fn with_shapes(self, error: Error, views: &[Argument<'_>]) -> Error {
        let given = views.iter().filter(|view| view.is_given);
        let shapes: Vec<_> =
            given.map(|view| format!("`{}` is {:?}", view.name, view.shape)).collect();
        Error::new(error.kind(), format!("{error}; {}", shapes.join(", ")))
    }

    #[cold]
    fn wrong_shape(
        self,
        view: Argument<'_>,
        part: impl Display,
        written: &str,
        value: &dyn std::fmt::Debug,
    ) -> Error {
        let (Argument { name, shape, .. }, value) = (view, format!("{value:?}"));
        let expected =
            if written == value { value } else { format!("`{written}`, which is {value}") };
        self.error(
            ErrorKind::Shape,
            format_args!("`{name}` has shape {shape:?}, but {part} must be {expected}"),
        )
    }

    /// There is a candidate for each choice of the kernel's constants.
    pub fn on_gpu<V: Value, R: Value, const N: usize>(
        self,
        gpu: Gpu,
        candidates: impl FnOnce() -> [Candidate; N],
        values: V,
        views: &[Argument<'_>],
    ) -> Result<R, Error> {
        // A build with no back end then compiles no kernel's GPU form.
        if const { cfg!(feature = "_gpu") } {
            let mut scalars = Vec::new();
            V::__flatten(&values, &mut scalars);
            let results = self.run(gpu, &candidates(), scalars, views)?;
            Ok(R::__unflatten(&mut results.into_iter()))
        } else {
            unreachable!("there is no GPU without a back end")
        }
    }

    fn run(
        self,
        gpu: Gpu,
        candidates: &[Candidate],
        mut scalars: Vec<Scalar>,
        views: &[Argument<'_>],
    ) -> Result<Vec<Scalar>, Error> {
        scalars.extend(views.iter().flat_map(|view| view.shape).map(|extent| Scalar::new(*extent)));
        // A shader binds something for a view that is not given.
        let absent = views
            .iter()
            .filter(|view| !view.is_given)
            .map(|view| gpu.upload(view.packing.unit(), &[]));
        let empty = absent.collect::<Result<Vec<_>, _>>()?;
        let mut empty = empty.iter();
        let units: Vec<_> = views.iter().filter_map(|view| view.units(|| empty.next())).collect();
        let bindings: Vec<_> = units.iter().map(gpu::Units::binding).collect();
        gpu::launch(gpu, self.0, candidates, &scalars, &bindings)
    }
}
