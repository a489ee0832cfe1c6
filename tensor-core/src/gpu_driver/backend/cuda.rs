//! Writes a shader as CUDA source that needs no header, so that NVRTC alone can compile it.

use cubecl::Compiler;
use cubecl::prelude::ExecutionMode;
use cubecl_cpp::cuda::CudaDialect;
use cubecl_cpp::cuda::mma::CudaWmmaCompiler;
use cubecl_cpp::shared::{CompilationOptions, CppCompiler, Instruction, SharedMemory};

use super::COMPILER_STACK;
use super::target::Dialect;
use super::translate::{address_type, translate};
use crate::gpu_compiler::shader::Shader;

type Cuda = CudaDialect<CudaWmmaCompiler>;

/// The same shader always gives the same text, which the cache on disk relies on.
///
/// The kernel takes each tensor map, a pointer for each of those that it never uses, each buffer,
/// and then the shader's parameters as one structure, padded to 8 bytes, if it has any.
pub struct Source {
    /// Stands in for NVIDIA's headers.
    prelude: String,
    /// What CubeCL wrote.
    pub kernel: String,
    pub entry: String,
    pub shared_bytes: usize,
}

impl Source {
    pub fn of(shader: &Shader) -> Result<Self, String> {
        let write = || stacker::grow(COMPILER_STACK, || Self::write(shader));
        std::panic::catch_unwind(write).unwrap_or_else(|_| Err("CubeCL panicked".into()))
    }

    pub fn text(&self) -> String {
        format!("{}{}", self.prelude, self.kernel)
    }

    fn write(shader: &Shader) -> Result<Self, String> {
        let mut options = CompilationOptions::default();
        options.supports_features.grid_constants = true;
        let (definition, addresses) =
            (translate(shader, Dialect::Cuda), address_type(shader).unsigned_type());
        let mut kernel = CppCompiler::<Cuda>::default()
            .compile(definition, &options, ExecutionMode::Unchecked, addresses)
            .map_err(|why| why.to_string())?;

        // No shader asks for a length or a shape, so launches need not pass any.
        kernel.info.sized_meta = None;
        kernel.flags.has_dynamic_meta = false;
        kernel.flags.has_info = !shader.parameters.is_empty();
        // CubeCL has the vector types and the variables in the order of hash tables.
        kernel.items.clear();
        let declares = |it: &Instruction<Cuda>| matches!(it, Instruction::DeclareVariable { .. });
        for run in kernel.body.instructions.chunk_by_mut(|a, b| declares(a) && declares(b)) {
            run.sort_by_cached_key(Instruction::to_string);
        }
        lay_out(&mut kernel.body.shared_memories);

        let parts = [
            (true, include_str!("prelude/types.cuh")),
            (!shader.fragments.is_empty(), include_str!("prelude/wmma.cuh")),
            (!shader.tile_copies.is_empty(), include_str!("prelude/tma.cuh")),
        ];
        // In PTX two plain stores to one place are a data race, and two volatile ones are not.
        let text = shader.scattered.iter().fold(kernel.to_string(), |text, buffer| {
            let name = format!("* buffer_{},", shader.tile_copies.len() + buffer);
            text.replacen(&name, &format!(" volatile{name}"), 1)
        });
        Ok(Self {
            prelude: parts.into_iter().filter_map(|(is_used, it)| is_used.then_some(it)).collect(),
            kernel: text.split_inclusive('\n').filter(|it| !it.starts_with("#include")).collect(),
            shared_bytes: kernel.shared_memory_size(),
            entry: kernel.kernel_name,
        })
    }
}

/// Gives each array its own bytes. CubeCL's places differ from run to run, and it lets arrays in
/// separate branches overlap, for which our barriers do not allow.
fn lay_out(arrays: &mut [SharedMemory<Cuda>]) {
    arrays.sort_by_key(
        |(SharedMemory::Array { index, .. } | SharedMemory::Value { index, .. })| *index,
    );
    let mut end = 0usize;
    for array in arrays {
        let start = end.next_multiple_of(array.align());
        end = start + array.size();
        let (SharedMemory::Array { offset, .. } | SharedMemory::Value { offset, .. }) = array;
        *offset = start;
    }
}
