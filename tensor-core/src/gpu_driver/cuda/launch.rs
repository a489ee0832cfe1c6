//! Passes a shader its arguments, in the order that `CudaSource` states, and starts it.

use std::ffi::c_void;
use std::ptr::null_mut;

use cudarc::driver::sys::{self, CUtensorMap, CUtensorMapDataType::*};

use super::call::{check, output};
use super::memory::Memory;
use super::stream::Stream;
use crate::gpu_compiler::shader::TileCopy;
use crate::gpu_driver::interface::{Arguments, Kernel, TileSource};
use crate::{Error, ErrorKind};

/// All that a kernel's arguments may take before CUDA 12.1.
const ARGUMENT_BYTES: usize = 4096;

impl Stream {
    /// # Safety
    /// The context must be current, and every access of the shader in bounds.
    pub(super) unsafe fn start(&self, kernel: &Kernel, given: &Arguments<'_>) -> Result<(), Error> {
        let (shader, copies) = (&kernel.shader, given.tile_sources.len());
        let mut words = given.parameters.clone();
        words.resize(words.len().next_multiple_of(2), 0);
        let buffers = given.buffers.iter().map(|buffer| Memory::of(buffer).address);
        let pointers: Vec<u64> = std::iter::repeat_n(0, copies).chain(buffers).collect();
        let bytes = copies * size_of::<CUtensorMap>() + 8 * pointers.len() + 4 * words.len();
        if bytes > ARGUMENT_BYTES {
            let message = format!(
                "kernel `{}` takes {bytes} bytes of values, shapes and strides in one stage, and \
                 CUDA's limit is {ARGUMENT_BYTES}; pass large arrays as views",
                shader.name
            );
            return Err(Error::new(ErrorKind::Limit, message));
        }
        let sources = given.tile_sources.iter().map(|source| &source.allocation);
        given.buffers.iter().chain(sources).try_for_each(|it| self.check_exists(Memory::of(it)))?;
        let function = self.card.function(kernel)?;
        let maps = given.tile_sources.iter().zip(&shader.tile_copies).map(tensor_map);
        let maps = maps.collect::<Result<Vec<_>, _>>()?;
        let mut arguments: Vec<*mut c_void> = (maps.iter().map(place))
            .chain(pointers.iter().map(place))
            .chain((!words.is_empty()).then(|| words.as_mut_ptr().cast()))
            .collect();
        // SAFETY: the arguments are those of the kernel, and the driver copies them before it
        // returns. The caller promises that every access is in bounds.
        let status = unsafe {
            sys::cuLaunchKernel(
                function.handle.0,
                given.cubes,
                1,
                1,
                shader.units,
                1,
                1,
                function.shared_bytes,
                self.handle.0,
                arguments.as_mut_ptr(),
                null_mut(),
            )
        };
        check(status, format_args!("launch kernel `{}`", shader.name))
    }
}

/// The driver only reads through it.
fn place<T>(argument: &T) -> *mut c_void {
    std::ptr::from_ref(argument).cast_mut().cast()
}

/// CUDA lists axes from the densest, and leaves out that one's stride.
fn tensor_map((source, copy): (&TileSource<'_>, &TileCopy)) -> Result<CUtensorMap, Error> {
    let (size, rank) = (copy.ty.size(), source.shape.len());
    let ty = match size {
        1 => CU_TENSOR_MAP_DATA_TYPE_UINT8,
        2 => CU_TENSOR_MAP_DATA_TYPE_UINT16,
        4 => CU_TENSOR_MAP_DATA_TYPE_UINT32,
        _ => CU_TENSOR_MAP_DATA_TYPE_UINT64,
    };
    let (mut extents, mut strides) = ([1; 5], [0; 5]);
    for (axis, (&extent, &stride)) in source.shape.iter().zip(&source.strides).rev().enumerate() {
        (extents[axis], strides[axis]) = (extent as u64, (stride * size) as u64);
    }
    let (tile, steps) = ([copy.shape[1] as u32, copy.shape[0] as u32, 1, 1, 1], [1; 5]);
    let origin = Memory::of(source.allocation).address as usize + source.offset * size;
    // SAFETY: each list has an entry for each of at most five axes, and the call fills in the map.
    unsafe {
        output("describe a view to the copy engine", |to| {
            sys::cuTensorMapEncodeTiled(
                to,
                ty,
                rank as u32,
                std::ptr::without_provenance_mut(origin),
                extents.as_ptr(),
                strides[1..].as_ptr(),
                tile.as_ptr(),
                steps.as_ptr(),
                sys::CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
                sys::CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_NONE,
                sys::CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                sys::CUtensorMapFloatOOBfill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
            )
        })
    }
}
