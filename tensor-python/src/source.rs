//! The Python half, which each module carries as text, so that its wheel needs no other package.

use std::ffi::CString;

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

static ARRAYS: PyOnceLock<Py<PyModule>> = PyOnceLock::new();

/// Runs each of these files in turn, and gives the last.
macro_rules! load {
    ($py:expr, $parent:expr, $first:literal $(, $name:literal)*) => {
        $crate::source::run($py, $parent, $first, include_str!(concat!("../python/", $first, ".py")))
            $(.and_then(|_| load!($py, $parent, $name)))*
    };
}
pub(crate) use load;

/// It becomes a module below `parent`, where the other files and torch.compile can import it.
pub fn run<'py>(
    py: Python<'py>,
    parent: &str,
    name: &str,
    text: &str,
) -> PyResult<Bound<'py, PyModule>> {
    let (file, module) =
        (format!("<tensor-python/{name}.py>"), format!("{parent}._support.{name}"));
    PyModule::from_code(py, &CString::new(text)?, &CString::new(file)?, &CString::new(module)?)
}

pub fn load_arrays(py: Python<'_>, parent: &str) -> PyResult<()> {
    ARRAYS.get_or_try_init(py, || load!(py, parent, "arrays").map(Bound::unbind)).map(drop)
}

pub fn arrays(py: Python<'_>) -> &Bound<'_, PyModule> {
    ARRAYS.get(py).expect("the module has loaded it").bind(py)
}
