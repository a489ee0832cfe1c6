//! One call from Python. These checks stand in for the borrow checker.

use std::panic::{self, AssertUnwindSafe};

use pyo3::exceptions::{PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use tensor_core::__private::{Team, with_team};
use tensor_core::{Device, ElementType};

use crate::arguments::{Arguments, Slot};
use crate::array::{Array, Owner};
use crate::description::{Function, Instance, Role};
use crate::errors::raised;
use crate::outputs::Allocator;
use crate::overlap::{may_overlap, may_overlap_itself};
use crate::place::Place;
use crate::values::{self, Form, Number};

type Objects<'py> = Vec<Bound<'py, PyAny>>;

impl Function {
    /// `given` has an argument for each parameter. Gives the outputs that are not optional, and then
    /// the result if there is one. New outputs are of the kind of `like`, or else of the first array.
    pub(crate) fn call<'py>(
        &self,
        given: &Bound<'py, PyTuple>,
        like: Option<Bound<'py, PyAny>>,
        team: Option<Team>,
    ) -> PyResult<Objects<'py>> {
        let (py, mut given, mut place) = (given.py(), self.one_each(given)?, Place::new());
        let mut slots = self.import(&given, &mut place)?;
        let instance = self.choose(|at| slots[at].array().map(|it| (it.dtype, it.shape())))?;
        self.read_values(instance, &given, &mut slots)?;
        self.check_outputs(&given, &slots)?;

        let device = place.device().map_err(|it| raised(&it))?;
        let first = || slots.iter().position(|it| it.array().is_some()).map(|at| given[at].clone());
        let like = like.or_else(first).unwrap_or_else(|| py.None().into_bound(py));
        let allocator = Allocator { like };
        for (at, (parameter, ty)) in self.parameters.iter().zip(&instance.types).enumerate() {
            if parameter.role == Role::Allocated && given[at].is_none() {
                // A fault in a graph's replay raises nothing, and would leave elements unwritten.
                let is_zeroed = !parameter.is_replaced
                    || ty.elements[0] == ElementType::Bool
                    || device.__is_capturing();
                let (array, made) =
                    allocator.allocate(self.subject(at), (ty, is_zeroed), &slots, &mut place)?;
                slots[at] = Slot::Array(array);
                given[at] = made.unwrap_or_else(|| py.None().into_bound(py));
            }
        }

        // SAFETY: `place` has admitted each array, the outputs are checked or new, and the caller
        // keeps other threads off them, as for any function of NumPy's that lets go of the lock.
        let numbers =
            py.detach(|| unsafe { self.run(instance, (&place, &device), &slots, team) })?;

        let mut results = Vec::new();
        for (at, ((parameter, slot), given)) in
            self.parameters.iter().zip(slots).zip(given).enumerate()
        {
            match slot {
                Slot::Array(Array { owner: Owner::Ours(tensor), .. }) => {
                    results.push(allocator.hand_over(self.subject(at), *tensor, place.memory)?);
                }
                _ if parameter.is_output() && !parameter.is_optional => results.push(given),
                _ => {}
            }
        }
        let numbers = numbers.iter().map(|it| it.to_python(py)).collect::<PyResult<Vec<_>>>()?;
        if instance.result.form == Form::Sequence && !numbers.is_empty() {
            results.push(PyTuple::new(py, numbers)?.into_any());
        } else {
            results.extend(numbers);
        }
        Ok(results)
    }

    pub(crate) fn one_each<'py>(&self, given: &Bound<'py, PyTuple>) -> PyResult<Objects<'py>> {
        let (name, count) = (self.name, self.parameters.len());
        if given.len() != count {
            return Err(PyTypeError::new_err(format!("{name}() takes {count} arguments")));
        }
        Ok(given.iter().collect())
    }

    fn import(&self, given: &Objects<'_>, place: &mut Place) -> PyResult<Vec<Slot>> {
        let mut slots = Vec::with_capacity(given.len());
        for (at, (parameter, given)) in self.parameters.iter().zip(given).enumerate() {
            slots.push(if !parameter.is_view() || (parameter.may_be_none() && given.is_none()) {
                Slot::Absent
            } else {
                Slot::Array(Array::import(self.subject(at), given, place)?)
            });
        }
        Ok(slots)
    }

    pub(crate) fn read_values(
        &self,
        instance: &Instance,
        given: &Objects<'_>,
        slots: &mut [Slot],
    ) -> PyResult<()> {
        for (at, (parameter, ty)) in self.parameters.iter().zip(&instance.types).enumerate() {
            let form = match parameter.role {
                Role::Value => ty.form,
                Role::Cotangents => Form::Sequence,
                _ => continue,
            };
            slots[at] = Slot::Value(values::read(self.subject(at), &given[at], ty, form)?);
        }
        Ok(())
    }

    /// Raises what a call would for the memory of its outputs.
    pub(crate) fn check_memory(&self, given: &Bound<'_, PyTuple>) -> PyResult<()> {
        let given = self.one_each(given)?;
        self.check_outputs(&given, &self.import(&given, &mut Place::new())?)
    }

    fn check_outputs(&self, given: &Objects<'_>, slots: &[Slot]) -> PyResult<()> {
        let arrays = || slots.iter().enumerate().filter_map(|(at, it)| Some((at, it.array()?)));
        for (at, output) in arrays().filter(|(at, _)| self.parameters[*at].is_output()) {
            let subject = self.subject(at);
            if !output.is_writable(&given[at])? {
                return Err(subject.error::<PyValueError>("must be writable, but is read-only"));
            }
            if may_overlap_itself(output) {
                return Err(subject.error::<PyValueError>(format_args!(
                    "is written, so it must not overlap itself, but has shape {:?} and strides {:?}",
                    output.shape(),
                    output.strides()
                )));
            }
            if let Some((other, _)) = arrays().find(|it| it.0 != at && may_overlap(output, it.1)) {
                return Err(subject.error::<PyValueError>(format_args!(
                    "is written, so it must have memory of its own, but it overlaps `{}`",
                    self.parameters[other].name
                )));
            }
        }
        Ok(())
    }

    /// # Safety
    /// As for `Arguments::new`.
    unsafe fn run(
        &self,
        instance: &Instance,
        (place, device): (&Place, &Device),
        slots: &[Slot],
        team: Option<Team>,
    ) -> PyResult<Vec<Number>> {
        // SAFETY: the caller makes the same promises.
        let mut arguments = unsafe { Arguments::new(self.name, device, &self.parameters, slots) };
        let mut launch = || (instance.run)(&mut arguments);
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
            let launched = match team {
                Some(team) => with_team(team, launch),
                None => launch(),
            };
            // Some stages may be under way even if a later one failed.
            let finished = place.finish(device);
            launched.and_then(|numbers| finished.map(|()| numbers))
        }));
        // pyo3's own exception for a panic would pass `except Exception`.
        let outcome = outcome.map_err(|payload| {
            let text = payload.downcast_ref::<String>().map(String::as_str);
            let text = text.or(payload.downcast_ref().copied()).unwrap_or("no message");
            PyRuntimeError::new_err(format!("{}() panicked: {text}", self.name))
        })?;
        outcome.map_err(|it| raised(&it))
    }
}
