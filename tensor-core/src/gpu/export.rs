//! Writes the CUDA source that an H100 would be given for the stages that any GPU launches.

use std::path::PathBuf;

use super::host::Call;
use crate::element::Scalar;
use crate::gpu_compiler::analysis::Ranges;
use crate::gpu_compiler::explain::explanation;
use crate::gpu_compiler::lower::lower;
use crate::gpu_driver::backend::CudaSource;
use crate::gpu_driver::cuda::hopper;
use crate::gpu_driver::interface::Kernel;
use crate::{Error, ErrorKind};

impl Call<'_> {
    /// Does nothing unless `TENSOR_CUDA_DIR` names a directory.
    pub fn export(
        &self,
        position: usize,
        numbers: (&[Scalar], &[u64]),
        ranges: &Ranges,
    ) -> Result<(), Error> {
        let Some(directory) = std::env::var_os("TENSOR_CUDA_DIR").filter(|it| !it.is_empty())
        else {
            return Ok(());
        };
        let (plan, stage, device) = (self.plan, &self.plan.stages[position], hopper());
        let special = self.specialise(stage, &device, numbers, ranges)?;
        let Kernel { shader, fingerprint, .. } =
            Kernel::new(lower((plan, stage), &device, &special)?, None);
        let name = plan.name.replace("::", "-");
        let path = PathBuf::from(directory).join(format!("{name}-{:016x}.cu", fingerprint[0]));
        if shader.is_idle() || path.exists() {
            return Ok(());
        }
        let failed = |why: String| {
            Error::new(ErrorKind::Io, format!("cannot write {}: {why}", path.display()))
        };
        let source = CudaSource::of(&shader).map_err(failed)?;
        let (source, shared) = (source.text(), source.shared_bytes);
        let about = explanation(&"an H100", plan, position, &special, &shader);
        let text = format!("/*\n{about}  {shared} bytes of shared memory\n*/\n{source}");
        std::fs::write(&path, text).map_err(|why| failed(why.to_string()))
    }
}
