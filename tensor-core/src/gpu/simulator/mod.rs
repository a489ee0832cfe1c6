//! A device that interprets shaders, to show what a software driver hides.
//!
//! Lavapipe overlooks a missing barrier, and the CUDA emulator sees only shaders for planes of 32.
//! This one also has planes of 64, or none, and limits that a test chooses. Here a launch fails if two units of a team use one word with no barrier
//! between, if a barrier or a plane operation is reached by only some of its units, or if any
//! access is out of bounds.

mod cube;
mod memory;
mod tiles;

use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex, Weak};

use self::cube::Cube;
use self::memory::Region;
use super::Gpu;
use crate::element::ElementType::{Bf16, F16, F32, F64};
use crate::gpu_compiler::capabilities::{Capabilities, TensorCore};
use crate::gpu_driver::interface::{Adapter, Allocation, Arguments, Driver, Kernel};
use crate::gpu_driver::sync::lock;
use crate::{Error, ErrorKind};

/// What new memory is filled with, so that nothing can rely on zeros.
const RUBBISH: u8 = 0xa5;

/// Like an H100.
pub fn hopper() -> Capabilities {
    let core = |operands, k| TensorCore { operands, shape: [16, 16, k] };
    Capabilities {
        cube_size: 256,
        plane_size: Some(32),
        max_cubes: i32::MAX as u32,
        busy_cubes: 4 * 132,
        shared_bytes: 227 << 10,
        max_nesting: usize::MAX,
        always_wide: false,
        max_bindings: 1024,
        max_buffer_bytes: 20 << 30,
        int64: true,
        float64: true,
        rounds_float64: true,
        fuses: true,
        small_types: true,
        atomic_int64: true,
        atomic_floats: vec![F32, F64],
        tensor_cores: vec![core(F16, 16), core(Bf16, 16), core(F32, 8)],
        copies_tiles: true,
        dots_bytes: true,
    }
}

impl Gpu {
    /// Interpreters of three kinds of GPU.
    pub fn simulated() -> [Self; 3] {
        static SIMULATED: LazyLock<[Gpu; 3]> = LazyLock::new(|| adapters().map(Gpu::new));
        *SIMULATED
    }
}

fn adapters() -> [Adapter; 3] {
    let hopper = Capabilities { max_buffer_bytes: 1 << 30, ..hopper() };
    let wide = Capabilities {
        always_wide: true,
        plane_size: Some(64),
        max_cubes: 65_535,
        shared_bytes: 64 << 10,
        small_types: false,
        atomic_floats: Vec::new(),
        tensor_cores: hopper.tensor_cores[..1].to_vec(),
        copies_tiles: false,
        dots_bytes: false,
        ..hopper.clone()
    };
    // Few cubes make each team take several iterations.
    let plain = Capabilities {
        cube_size: 64,
        plane_size: None,
        max_cubes: 3,
        shared_bytes: 32 << 10,
        tensor_cores: Vec::new(),
        ..wide.clone()
    };
    [("planes of 32", hopper), ("planes of 64", wide), ("no planes", plain)].map(
        |(name, capabilities)| adapter(name, move || Simulator::new(capabilities.clone(), 4 << 30)),
    )
}

pub fn adapter<D: Driver + 'static>(
    name: &str,
    start: impl Fn() -> D + Send + Sync + 'static,
) -> Adapter {
    Adapter {
        backend: "simulator",
        name: format!("simulated GPU with {name}"),
        is_software: true,
        start: Box::new(move || Ok(Box::new(start()))),
    }
}

type Bytes = Mutex<Vec<u8>>;

pub struct Simulator {
    capabilities: Capabilities,
    memory: usize,
    /// Every allocation, with its size. A launch holds this lock, so launches take turns.
    allocations: Mutex<Vec<(Weak<Bytes>, usize)>>,
}

impl Simulator {
    /// It has `memory` bytes in all.
    pub fn new(capabilities: Capabilities, memory: usize) -> Self {
        Self { capabilities, memory, allocations: Mutex::default() }
    }
}

fn bytes_of(allocation: &Allocation) -> &Arc<Bytes> {
    allocation.downcast_ref().expect("memory stays on its device")
}

impl Driver for Simulator {
    fn capabilities(&self) -> Capabilities {
        self.capabilities.clone()
    }

    fn allocate(&self, size: usize) -> Result<Allocation, Error> {
        let mut allocations = lock(&self.allocations);
        allocations.retain(|(bytes, _)| bytes.strong_count() > 0);
        let free = self.memory - allocations.iter().map(|(_, size)| size).sum::<usize>();
        if size > free {
            let message = format!("cannot allocate {size} bytes of device memory: {free} are free");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        let bytes: Arc<Bytes> = Arc::new(Mutex::new(vec![RUBBISH; size]));
        allocations.push((Arc::downgrade(&bytes), size));
        Ok(Box::new(bytes))
    }

    fn upload(&self, bytes: &[u8]) -> Result<Allocation, Error> {
        let allocation = self.allocate(bytes.len().next_multiple_of(4))?;
        lock(bytes_of(&allocation))[..bytes.len()].copy_from_slice(bytes);
        Ok(allocation)
    }

    fn read(
        &self,
        from: &Allocation,
        range: Range<usize>,
        take: &mut dyn FnMut(&[u8]),
    ) -> Result<(), Error> {
        let _turn = lock(&self.allocations);
        take(&lock(bytes_of(from))[range]);
        Ok(())
    }

    unsafe fn launch(&self, kernel: &Arc<Kernel>, arguments: &Arguments<'_>) -> Result<(), Error> {
        let (_turn, shader) = (lock(&self.allocations), &kernel.shader);
        let buffer =
            |(&allocation, &layout)| Region::buffer(lock(bytes_of(allocation)).clone(), layout);
        let mut buffers: Vec<Region> =
            arguments.buffers.iter().zip(&shader.buffers).map(buffer).collect();
        let sources: Vec<Vec<u8>> =
            arguments.tile_sources.iter().map(|it| lock(bytes_of(it.allocation)).clone()).collect();
        let outcome = (0..arguments.cubes).try_for_each(|position| {
            Cube::new(&self.capabilities, (shader, arguments), (&mut buffers, &sources), position)
                .run()
        });
        for ((allocation, layout), buffer) in
            arguments.buffers.iter().zip(&shader.buffers).zip(buffers)
        {
            if layout.written {
                *lock(bytes_of(allocation)) = buffer.bytes;
            }
        }
        outcome.map_err(|flaw| {
            Error::new(
                ErrorKind::Device,
                format!("kernel `{}` was lowered wrongly: {flaw}", shader.name),
            )
        })
    }

    fn sync(&self) -> Result<(), Error> {
        Ok(())
    }
}
