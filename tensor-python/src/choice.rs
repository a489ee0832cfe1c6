//! Picks the instance of a generic kernel that takes the given arrays, or says why none does.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

use crate::description::{Function, Instance, Type};
use crate::dtype;
use crate::errors::{Subject, alternatives};

/// An array's type and shape.
pub type Seen<'a> = (&'a str, &'a [usize]);

type Test = fn(&Type, Seen<'_>) -> bool;

const HAS_DTYPE: Test = |ty, (dtype, _)| dtype::name(ty.elements[0]) == dtype;
const HAS_RANK: Test = |ty, (_, shape)| ty.rank == shape.len();
const HAS_EXTENTS: Test = |ty, (_, shape)| ty.fixed.iter().all(|(at, n)| shape.get(*at) == Some(n));

impl Function {
    pub(crate) fn subject(&self, parameter: usize) -> Subject {
        Subject { function: self.name, name: self.parameters[parameter].name }
    }

    /// `seen` gives the array at a position, if there is one.
    pub(crate) fn choose<'a>(
        &self,
        seen: impl Fn(usize) -> Option<Seen<'a>>,
    ) -> PyResult<&Instance> {
        let fits = |(at, ty): (usize, &Type)| {
            seen(at).is_none_or(|it| HAS_DTYPE(ty, it) && HAS_RANK(ty, it) && HAS_EXTENTS(ty, it))
        };
        let found = self.instances.iter().find(|it| it.types.iter().enumerate().all(fits));
        found.ok_or_else(|| self.mismatch(&seen))
    }

    /// Blames the first argument that leaves no instance.
    #[cold]
    fn mismatch<'a>(&self, seen: &dyn Fn(usize) -> Option<Seen<'a>>) -> PyErr {
        let (mut left, mut deciders): (Vec<_>, _) = (self.instances.iter().collect(), [None; 3]);
        for (at, array) in (0..self.parameters.len()).filter_map(|at| Some((at, seen(at)?))) {
            for (step, test) in [HAS_DTYPE, HAS_RANK, HAS_EXTENTS].into_iter().enumerate() {
                let fits = |instance: &&Instance| test(&instance.types[at], array);
                if !left.iter().any(fits) {
                    let decider =
                        deciders[step].filter(|_| self.instances.iter().any(|it| fits(&it)));
                    let types = left.iter().map(|it| &it.types[at]);
                    return refusal(self.subject(at), step, types, array, decider);
                }
                if !left.iter().all(fits) {
                    deciders[step].get_or_insert(self.parameters[at].name);
                }
                left.retain(fits);
            }
        }
        unreachable!("some argument fits no instance")
    }
}

fn refusal<'a>(
    subject: Subject,
    step: usize,
    types: impl Iterator<Item = &'a Type>,
    (dtype, shape): Seen<'_>,
    decider: Option<&str>,
) -> PyErr {
    let reason = decider.map(|name| format!(" to go with `{name}`")).unwrap_or_default();
    if step == 0 {
        let expected = alternatives(types.map(|it| dtype::name(it.elements[0])));
        return subject
            .error::<PyTypeError>(format_args!("must be {expected}{reason}, but is {dtype}"));
    }
    let problem = if step == 1 {
        let expected = alternatives(types.map(|it| it.rank));
        format!("must have rank {expected}{reason}, but has rank {}", shape.len())
    } else {
        let expected = alternatives(types.map(|ty| {
            let extent = |axis| ty.fixed.iter().find(|it| it.0 == axis).map(|it| it.1.to_string());
            let extents: Vec<_> = (0..ty.rank).map(|it| extent(it).unwrap_or("_".into())).collect();
            format!("[{}]", extents.join(", "))
        }));
        format!("must have shape {expected}{reason}, but has {shape:?}")
    };
    subject.error::<PyValueError>(problem)
}
