//! Writes a file.

use std::collections::BTreeMap;
use std::path::Path;

use safetensors::tensor::TensorView;
use safetensors::{SafeTensorError, serialize_to_file};

use super::{SafeTensors, TYPES};
use crate::convert::decode::{format_error, io_error, naming, naming_tensor};
use crate::{Device, DynTensor, Error, ErrorKind};

impl SafeTensors {
    /// Writes tensors from any device and at any strides, with these entries of `__metadata__`. An old
    /// file is replaced only once the new one is whole. `usize` and `isize` are saved as `u64` and `i64`.
    ///
    /// # Errors
    /// If a name comes twice, a tensor cannot be read or is `Complex<f64>`, or writing fails.
    #[inline]
    pub fn save<'a>(
        path: impl AsRef<Path>,
        tensors: impl IntoIterator<Item = (impl AsRef<str>, &'a DynTensor)>,
        metadata: &[(&str, &str)],
    ) -> Result<(), Error> {
        let (path, mut dense) = (path.as_ref(), BTreeMap::new());
        for (name, tensor) in tensors {
            let (name, is_ready) =
                (name.as_ref(), tensor.is_contiguous() && tensor.as_ptr().is_some());
            let own = if is_ready { Ok(tensor.clone()) } else { tensor.to(&Device::cpu()) };
            let own = own.map_err(naming_tensor(path, name))?;
            if name == "__metadata__" || dense.insert(name.to_owned(), own).is_some() {
                return Err(naming_tensor(path, name)(format_error("its name is taken")));
            }
        }
        write(path, &dense, metadata)
    }
}

/// The tensors are contiguous, and on the host.
fn write(
    path: &Path,
    tensors: &BTreeMap<String, DynTensor>,
    metadata: &[(&str, &str)],
) -> Result<(), Error> {
    let views =
        tensors.iter().map(|(name, it)| Ok((name, view(it).map_err(naming_tensor(path, name))?)));
    let views = views.collect::<Result<Vec<_>, Error>>()?;
    let entries = metadata.iter().map(|&(key, value)| (key.into(), value.into()));
    let written = serialize_to_file(views, (!metadata.is_empty()).then(|| entries.collect()), path);
    written.map_err(|error| match error {
        SafeTensorError::IoError(error) => naming(path)(io_error(error)),
        other => naming(path)(format_error(other)),
    })
}

fn view(tensor: &DynTensor) -> Result<TensorView<'_>, Error> {
    let ty = tensor.element_type();
    let found = TYPES.into_iter().find(|(own, _)| *own == ty && cfg!(target_endian = "little"));
    let (_, dtype) = found.ok_or_else(|| {
        Error::new(ErrorKind::Unsupported, format!("safetensors has no type for `{ty}`"))
    })?;
    let bytes = match tensor.as_ptr().filter(|_| !tensor.is_empty()) {
        // SAFETY: a contiguous tensor's elements follow its first, and have no padding (invariants 2
        // and 3). Writing them needs the only handle exclusively, so this borrow gives invariant 4.
        Some(first) => unsafe { std::slice::from_raw_parts(first, tensor.len() * ty.size()) },
        None => &[],
    };
    TensorView::new(dtype, tensor.shape().into(), bytes).map_err(format_error)
}
