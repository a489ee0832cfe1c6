//! Each kernel as an object, from which the Python half makes its function and its operators.

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyCFunction, PyDict, PyTuple};
use tensor_core::ElementType;

use crate::arguments::Slot;
use crate::description::{Function, Instance, Kernel, Role, Type};
use crate::dtype::{self, Kind};
use crate::source::load;
use crate::values::Form;
use crate::{openmp, source};

/// Fills `module` with a function for each kernel. `name` is the namespace of its operators.
///
/// # Errors
/// If the Python half fails.
pub fn install(module: &Bound<'_, PyModule>, name: &str, kernels: Vec<Kernel>) -> PyResult<()> {
    let (py, parent) = (module.py(), module.name()?.to_string());
    source::load_arrays(py, &parent)?;
    let kernels = kernels.into_iter().map(|Kernel { doc, signature, forward, backward }| {
        (doc.join("\n"), signature, Native(forward), backward.map(Native))
    });
    let kernels: Vec<_> = kernels.collect();
    let (functions, name) = (load!(py, &parent, "importing", "functions")?, name.to_owned());
    let register = PyCFunction::new_closure(py, None, None, move |given, _| {
        register(&name, &parent, &given.get_item(0)?).map(Bound::unbind)
    })?;
    functions.call_method1("define_all", (module, kernels, register)).map(drop)
}

/// An operator can be defined once, though its module may be imported again.
fn register<'py>(
    name: &str,
    parent: &str,
    natives: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    static REGISTERED: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    let py = natives.py();
    let registered = REGISTERED.get_or_init(py, || PyDict::new(py).unbind()).bind(py);
    if let Some(operators) = registered.get_item(name)? {
        return Ok(operators);
    }
    let tensors = load!(py, parent, "parameters", "operators", "gradients", "tensors")?;
    if let Some((parallel, thread_num)) = tensors.call_method0("find_openmp")?.extract()? {
        // SAFETY: it finds those two functions, in a library that it never unloads.
        unsafe { openmp::adopt(parallel, thread_num) };
    }
    let operators = tensors.call_method1("register", (name, natives))?;
    registered.set_item(name, &operators).map(|()| operators)
}

#[pyclass(frozen)]
struct Native(Function);

/// A name, a role, a type in an operator's schema, and whether it may be `None`, varies and is replaced.
type Described = (&'static str, &'static str, String, bool, bool, bool);
/// A shape and a dtype.
type Inferred<'py> = (Vec<Bound<'py, PyAny>>, &'static str);

#[pymethods]
impl Native {
    #[getter]
    fn name(&self) -> &'static str {
        self.0.name
    }

    /// The function's own result: nothing, one thing, or a tuple.
    #[pyo3(signature = (*given))]
    fn __call__<'py>(&self, given: &Bound<'py, PyTuple>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let mut results = self.0.call(given, None, None)?;
        if results.len() < 2 {
            return Ok(results.pop());
        }
        Ok(Some(PyTuple::new(given.py(), results)?.into_any()))
    }

    fn call_for_torch<'py>(
        &self,
        given: &Bound<'py, PyTuple>,
        like: Option<Bound<'py, PyAny>>,
        threads: usize,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        self.0.call(given, like, openmp::team(threads))
    }

    fn parameters(&self) -> Vec<Described> {
        let each = self.0.parameters.iter().enumerate().map(|(at, it)| {
            let (role, ty) = match it.role {
                Role::Value if it.varies => ("value", "Tensor".into()),
                Role::Value => ("value", self.schema_of_value(at)),
                Role::Cotangents => ("cotangents", "Tensor[]".into()),
                Role::Input => ("input", "Tensor".into()),
                Role::Output => ("output", "Tensor".into()),
                Role::Allocated => ("allocated", "Tensor".into()),
            };
            (it.name, role, ty, it.may_be_none(), it.varies, it.is_replaced)
        });
        each.collect()
    }

    /// How many numbers it returns, and whether as a tuple.
    fn result(&self) -> (usize, bool) {
        let Type { elements, form, .. } = &self.0.instances[0].result;
        (elements.len(), *form == Form::Sequence)
    }

    /// For PyTorch's tensors, which may be fake: each output that is left out, and each number of the result.
    fn infer<'py>(&self, given: &Bound<'py, PyTuple>) -> PyResult<Vec<Inferred<'py>>> {
        let (instance, mut inferred) = (self.choose_for_torch(given)?, Vec::new());
        for ((parameter, ty), own) in self.0.parameters.iter().zip(&instance.types).zip(given) {
            if parameter.role == Role::Allocated && own.is_none() {
                let shape = ty.shape.iter().map(|it| it.symbolic(given));
                inferred.push((shape.collect::<PyResult<_>>()?, dtype::name(ty.elements[0])));
            }
        }
        // PyTorch indexes with signed integers.
        let signed = |ty| if ty == ElementType::Usize { ElementType::I64 } else { ty };
        inferred
            .extend(instance.result.elements.iter().map(|it| (vec![], dtype::name(signed(*it)))));
        Ok(inferred)
    }

    fn check_memory(&self, given: &Bound<'_, PyTuple>) -> PyResult<()> {
        self.0.check_memory(given)
    }

    /// Raises what a call on PyTorch's tensors would for a value that does not fit.
    fn check_values(&self, given: &Bound<'_, PyTuple>) -> PyResult<()> {
        let mut slots: Vec<_> = given.iter().map(|_| Slot::Absent).collect();
        self.0.read_values(self.choose_for_torch(given)?, &self.0.one_each(given)?, &mut slots)
    }
}

impl Native {
    fn choose_for_torch(&self, given: &Bound<'_, PyTuple>) -> PyResult<&Instance> {
        let mut seen = Vec::new();
        for (at, tensor) in self.0.one_each(given)?.into_iter().enumerate() {
            if !self.0.parameters[at].is_view() || tensor.is_none() {
                seen.push(None);
                continue;
            }
            let (dtype, symbols) = (tensor.getattr("dtype")?.to_string(), tensor.getattr("shape")?);
            // Reading a symbol pins it to its value, so only those that choose the instance are read.
            let mut shape = vec![0; symbols.len()?];
            for (axis, _) in self.0.instances.iter().flat_map(|it| &it.types[at].fixed) {
                if let Some(extent) = shape.get_mut(*axis) {
                    *extent = symbols.get_item(axis)?.extract()?;
                }
            }
            seen.push(Some((dtype, shape)));
        }
        self.0
            .choose(|at| seen[at].as_ref().map(|it| (it.0.trim_start_matches("torch."), &it.1[..])))
    }

    fn schema_of_value(&self, at: usize) -> String {
        let types = || self.0.instances.iter().map(|it| &it.types[at]);
        let mut names = types().flat_map(|it| &it.elements).map(|it| match dtype::kind(*it) {
            Kind::Bool => "bool",
            Kind::Float => "float",
            Kind::Integer { .. } => "SymInt",
        });
        let name = names.next().filter(|first| names.all(|it| it == *first)).unwrap_or("Scalar");
        name.to_owned() + if types().any(|it| it.form == Form::Sequence) { "[]" } else { "" }
    }
}
