//! One launch of a shader, as CubeCL takes it.

use std::sync::Arc;

use cubecl::ir::StorageType;
use cubecl::prelude::{CompiledKernel, ExecutionMode, KernelId, KernelMetadata};
use cubecl::{CompilationError, Compiler, CubeTask};

use super::client::Breakage;
use super::target::{Dialect, Target};
use super::translate::{address_type, cube_dim, translate};
use super::{COMPILER_STACK, swaps};
use crate::gpu_driver::interface::Kernel;

pub struct Task {
    pub kernel: Arc<Kernel>,
    pub target: Target,
    /// Is told of a failure, if no call waits for this launch.
    pub breakage: Option<Breakage>,
}

/// On HIP a launch panics if it lacks memory, and this is the only trace that CubeCL leaves of it.
impl Drop for Task {
    fn drop(&mut self) {
        if let Some(breakage) = self.breakage.as_ref().filter(|_| std::thread::panicking()) {
            let name = self.kernel.shader.name;
            breakage.record(&format!("kernel `{name}` did not start, perhaps for lack of memory"));
        }
    }
}

impl KernelMetadata for Task {
    fn id(&self) -> KernelId {
        let shader = &self.kernel.shader;
        let id = KernelId::new::<Self>().info(self.kernel.fingerprint);
        id.cube_dim(cube_dim(shader, self.target.dialect)).address_type(address_type(shader))
    }

    fn address_type(&self) -> StorageType {
        address_type(&self.kernel.shader).unsigned_type()
    }
}

impl<C: Compiler> CubeTask<C> for Task {
    fn compile(
        &self,
        compiler: &mut C,
        options: &C::CompilationOptions,
        mode: ExecutionMode,
        address_type: StorageType,
    ) -> Result<CompiledKernel<C>, CompilationError> {
        let mut compiled = stacker::grow(COMPILER_STACK, || {
            let definition = translate(&self.kernel.shader, self.target);
            let (entrypoint_name, cube_dim) =
                (definition.options.kernel_name.clone(), definition.cube_dim);
            compiler.compile(definition, options, mode, address_type).map(|repr| CompiledKernel {
                entrypoint_name,
                debug_name: Some(self.kernel.shader.name),
                source: repr.to_string(),
                repr: Some(repr),
                cube_dim,
                debug_info: None,
            })
        })?;
        if self.target.dialect == Dialect::Hip {
            // CubeCL takes no options for the compiler, whose default fuses across statements.
            compiled.source.insert_str(0, "#pragma clang fp contract(off)\n");
        }
        if self.target.has_weak_swaps {
            compiled.source = swaps::strengthen(&compiled.source);
        }
        if let Some(explanation) = &self.kernel.explanation {
            eprintln!("{explanation}{}\n", compiled.source);
        }
        Ok(compiled)
    }
}
