//! What each generation of NVIDIA's cards can do.

use crate::element::ElementType::{Bf16, F16, F32, F64};
use crate::gpu_compiler::capabilities::{Capabilities, TensorCore};
use crate::switch::is_set;

/// Their pointers and offsets leave a quarter of the 4 KiB that a kernel's arguments may take.
const MOST_BUFFERS: usize = 256;

/// The figures in which the cards of one architecture differ.
pub struct Size {
    pub multiprocessors: u32,
    pub shared_bytes: usize,
    pub memory_bytes: usize,
}

/// `architecture` is 90 for sm_90.
pub fn capabilities(architecture: i32, size: Size) -> Capabilities {
    let cores = [(70, F16, 16), (80, Bf16, 16), (80, F32, 8)];
    let cores = cores.into_iter().filter(|&(since, ..)| architecture >= since);
    Capabilities {
        cube_size: 256,
        plane_size: Some(32),
        max_cubes: i32::MAX as u32,
        busy_cubes: 4 * size.multiprocessors,
        shared_bytes: size.shared_bytes,
        max_nesting: usize::MAX,
        always_wide: false,
        max_bindings: MOST_BUFFERS,
        max_buffer_bytes: size.memory_bytes,
        int64: true,
        float64: true,
        rounds_float64: true,
        fuses: true,
        dots_bytes: architecture >= 61,
        small_types: true,
        atomic_int64: true,
        atomic_floats: vec![F32, F64],
        tensor_cores: cores
            .map(|(_, operands, k)| TensorCore { operands, shape: [16, 16, k] })
            .collect(),
        copies_tiles: architecture >= 90 && !is_set("TENSOR_NO_TMA"),
    }
}

/// An H100.
pub fn hopper() -> Capabilities {
    capabilities(90, Size { multiprocessors: 132, shared_bytes: 227 << 10, memory_bytes: 80 << 30 })
}
