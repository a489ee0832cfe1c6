//! A CubeCL client, with its silent failures turned into errors.
//!
//! CubeCL works on a thread of its own. It swallows panics there, and keeps errors until somebody
//! flushes. So whatever is likely to fail runs as one exclusive task that ends with a flush.

use std::cmp::Reverse;
use std::fmt::Display;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};

use cubecl::features::{AtomicUsage, Plane, Tma};
use cubecl::future::block_on;
use cubecl::ir::{AddressType, StorageType, Type};
use cubecl::prelude::{
    CompiledKernel, ComputeClient, CubeCount, CubeDim, CubeKernel, ExecutionMode, KernelDefinition,
    KernelId, KernelMetadata, KernelTask, TensorArg, TensorMapArg, Tiled, TiledArgs,
};
use cubecl::server::{Handle, KernelArguments, TensorMapBinding};
use cubecl::stream_id::StreamId;
use cubecl::zspace::{Shape, Strides};
use cubecl::{CompilationError, Compiler, CubeTask, InfoBuilder, Runtime};

use super::tiles::operand_type;
use super::translate::{self, address_type, element};
use crate::element::ElementType::{self, Bf16, F16, F32, F64, U32, U64};
use crate::gpu::capabilities::{Capabilities, TensorCore};
use crate::gpu::driver::{Allocation, Arguments, Driver, Kernel, TileSource};
use crate::gpu::shader::TileCopy;
use crate::switch::is_set;
use crate::{Error, ErrorKind};

/// More units than this in a cube gain nothing, and leave each one fewer registers.
const CUBE_SIZE: u32 = 256;
/// Smaller allocations are not worth a round trip to CubeCL's thread to learn that they succeeded.
const CHECKED_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// CUDA or HIP.
    Cpp,
    #[cfg_attr(not(feature = "wgpu"), expect(dead_code))]
    Wgsl,
    SpirV,
}

pub struct Client<R: Runtime> {
    pub client: ComputeClient<R>,
    dialect: Dialect,
    plane_size: Option<u32>,
    /// An error that no call was waiting for. Any data may be stale after it.
    broken: OnceLock<Error>,
}

impl<R: Runtime> Client<R> {
    /// `plane_size` is for a device with planes that CubeCL does not advertise.
    pub fn start(
        device: &R::Device,
        dialect: Dialect,
        plane_size: Option<u32>,
    ) -> Result<Box<dyn Driver>, Error> {
        let mut client = catch_unwind(AssertUnwindSafe(|| R::client(device)))
            .map_err(|_| Error::new(ErrorKind::Device, format!("{device:?} failed to start")))?;
        // SAFETY: with every thread on one stream, all work is ordered and no memory is shared
        // between streams, which is the hazard.
        unsafe { client.set_stream(StreamId { value: 0 }) };
        Ok(Box::new(Self { client, dialect, plane_size, broken: OnceLock::new() }))
    }

    /// Runs something whose failure cannot be laid on one call.
    fn or_broken<T, E: Display>(&self, work: impl FnOnce() -> Result<T, E>) -> Result<T, Error> {
        let why = match catch_unwind(AssertUnwindSafe(work)) {
            Ok(Ok(value)) => return self.broken.get().map_or(Ok(value), |it| Err(it.clone())),
            Ok(Err(error)) => one_line(&error),
            Err(_) => "its driver panicked".into(),
        };
        let error = || Error::new(ErrorKind::Device, format!("the device has failed: {why}"));
        Err(self.broken.get_or_init(error).clone())
    }

    /// Runs `work` to the point at which it would fail. The inner error says why it did.
    pub fn checked<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send,
    ) -> Result<Result<T, String>, Error> {
        let outcome = self.client.exclusive(|| {
            self.or_broken(|| self.client.flush())?;
            let value = work();
            Ok(self.client.flush().map(|()| value).map_err(|error| one_line(&error)))
        });
        outcome.unwrap_or_else(|_| Ok(Err("the driver panicked".into())))
    }

    fn create(&self, bytes: usize, work: impl Fn() -> Handle + Sync) -> Result<Allocation, Error> {
        if bytes < CHECKED_BYTES {
            return Ok(Box::new(work()));
        }
        let out_of_memory = |why| {
            let message = format!("cannot allocate {bytes} bytes of device memory: {why}");
            Error::new(ErrorKind::Limit, message)
        };
        if let Ok(handle) = self.checked(&work)? {
            return Ok(Box::new(handle));
        }
        // CubeCL keeps freed pages for allocations of their own size.
        self.client.memory_cleanup();
        Ok(Box::new(self.checked(&work)?.map_err(out_of_memory)?))
    }
}

impl<R: Runtime> Driver for Client<R> {
    fn capabilities(&self) -> Capabilities {
        let properties = self.client.properties();
        let hardware = &properties.hardware;
        let is_cpp = self.dialect == Dialect::Cpp;
        let adds_atomically = |ty: &ElementType| {
            let atomic = Type::new(StorageType::Atomic(element(*ty)));
            properties.atomic_type_usage(atomic).contains(AtomicUsage::Add)
        };
        let has_planes = properties.features.plane.contains(Plane::Ops)
            && hardware.plane_size_min == hardware.plane_size_max;
        let cube_size =
            1 << CUBE_SIZE.min(hardware.max_units_per_cube).min(hardware.max_cube_dim.0).ilog2();
        let plane_size = has_planes.then_some(hardware.plane_size_min).or(self.plane_size);
        let addressable = if is_cpp { u64::MAX } else { u32::MAX.into() };
        let mut tensor_cores = Vec::new();
        // SPIR-V's `bf16` gives wrong values.
        for operands in [F16, Bf16, F32].into_iter().filter(|&ty| is_cpp || ty == F16) {
            let types = [operand_type(operands), operand_type(operands), element(F32)]
                .map(StorageType::from);
            let offered = properties.features.matmul.cmma.iter();
            let suitable = offered.filter(|it| [it.a_type, it.b_type, it.cd_type] == types);
            tensor_cores.extend(suitable.map(|it| TensorCore {
                operands,
                shape: [it.m, it.n, it.k].map(|it| it as usize),
            }));
        }
        tensor_cores
            .sort_by_key(|&TensorCore { shape: [m, n, k], .. }| Reverse((m.min(n), m * n * k, m)));
        Capabilities {
            max_nesting: usize::MAX,
            rounds_float64: true,
            always_wide: false,
            cube_size,
            plane_size: plane_size
                .filter(|&size| size.is_power_of_two() && (2..=cube_size).contains(&size)),
            max_cubes: hardware.max_cube_count.0,
            busy_cubes: hardware.num_streaming_multiprocessors.map_or(256, |count| 4 * count),
            shared_bytes: hardware.max_shared_memory_size,
            max_bindings: hardware.max_bindings as usize,
            max_buffer_bytes: properties.memory.max_page_size.min(addressable) as usize / 512 * 512,
            int64: properties.supports_type(element(U64)),
            float64: is_cpp || properties.supports_type(element(F64)),
            small_types: is_cpp,
            atomic_int64: adds_atomically(&U64),
            atomic_floats: [F32, F64].into_iter().filter(adds_atomically).collect(),
            tensor_cores,
            copies_tiles: properties.features.tma.contains(Tma::Base) && !is_set("TENSOR_NO_TMA"),
        }
    }

    fn allocate(&self, bytes: usize) -> Result<Allocation, Error> {
        self.create(bytes, || self.client.empty(bytes))
    }

    fn upload(&self, bytes: &[u8]) -> Result<Allocation, Error> {
        self.create(bytes.len(), || self.client.create_from_slice(bytes))
    }

    fn read(
        &self,
        from: &Allocation,
        range: Range<usize>,
        take: &mut dyn FnMut(&[u8]),
    ) -> Result<(), Error> {
        let whole = handle(from).clone();
        let after = whole.size_in_used() - range.end as u64;
        let part = whole.offset_start(range.start as u64).offset_end(after);
        // A read alone would give stale data after a launch that failed.
        let bytes =
            self.or_broken(|| self.client.flush().and_then(|()| self.client.read_one(part)))?;
        take(&bytes);
        Ok(())
    }

    unsafe fn launch(&self, kernel: &Arc<Kernel>, given: &Arguments<'_>) -> Result<(), Error> {
        let address_type = address_type(&kernel.shader);
        let (mut info, mut arguments) = (InfoBuilder::default(), KernelArguments::new());
        for word in &given.parameters {
            info.scalars.push_raw(&word.to_le_bytes(), element(U32).into());
        }
        for (source, copy) in given.tile_sources.iter().zip(&kernel.shader.tile_copies) {
            // No shader reads a shape from here, and giving one would cost an upload.
            info.metadata.register_tensor(0, 0, 0, Shape::new([]), Strides::new(&[]), address_type);
            arguments.tensor_maps.push(tensor_map::<R>(source, copy));
        }
        for (buffer, layout) in given.buffers.iter().zip(&kernel.shader.buffers) {
            let len = handle(buffer).size_in_used() / (layout.ty.size() * layout.lanes) as u64;
            info.metadata.register_array(len, len, address_type);
            arguments.buffers.push(handle(buffer).clone().binding());
        }
        arguments.info = info.finish(address_type);
        let task = Box::new(Task { kernel: kernel.clone(), dialect: self.dialect });
        let count = CubeCount::Static(given.cubes, 1, 1);
        // SAFETY: the caller promises that every access is in bounds.
        let launch = || unsafe { self.client.launch_unchecked(task, count, arguments) };
        if kernel.is_compiled.load(Ordering::Acquire) {
            launch();
            return Ok(());
        }
        self.checked(launch)?.map_err(|why| {
            let message = format!("kernel `{}` failed to compile: {why}", kernel.shader.name);
            Error::new(ErrorKind::Device, message)
        })?;
        kernel.is_compiled.store(true, Ordering::Release);
        Ok(())
    }

    fn sync(&self) -> Result<(), Error> {
        self.or_broken(|| block_on(self.client.sync()))
    }
}

pub fn handle(allocation: &Allocation) -> &Handle {
    allocation.downcast_ref().expect("memory stays on its device")
}

fn tensor_map<R: Runtime>(source: &TileSource<'_>, copy: &TileCopy) -> TensorMapBinding {
    let start =
        handle(source.allocation).clone().offset_start((source.offset * copy.ty.size()) as u64);
    let (shape, strides) =
        (Shape::from(source.shape.clone()), Strides::from(source.strides.clone()));
    let tile_size = Shape::from([vec![1; source.shape.len() - 2], copy.shape.to_vec()].concat());
    // SAFETY: the shape and the strides are those of a view of this allocation.
    let tensor = unsafe { TensorArg::<R>::from_raw_parts(start.clone(), strides, shape) };
    let ty = StorageType::from(element(copy.ty));
    let map = TensorMapArg::<R, Tiled>::new(TiledArgs { tile_size }, tensor, ty).metadata;
    TensorMapBinding { binding: start.binding(), map }
}

/// CubeCL's messages run over many lines, with a backtrace for each cause.
fn one_line(error: &impl Display) -> String {
    let text = error.to_string();
    let before_backtrace = text.split("Backtrace").next().unwrap_or_default();
    before_backtrace.split_whitespace().take(120).collect::<Vec<_>>().join(" ")
}

/// CubeCL's optimiser recurses from block to block, which a long `match` takes past a thread's stack.
pub const COMPILER_STACK: usize = 256 << 20;

#[derive(Clone)]
pub struct Task {
    pub kernel: Arc<Kernel>,
    pub dialect: Dialect,
}

impl KernelMetadata for Task {
    fn id(&self) -> KernelId {
        let shader = &self.kernel.shader;
        let id = KernelId::new::<Self>().info(self.kernel.fingerprint);
        id.cube_dim(CubeDim::new_1d(shader.units)).address_type(address_type(shader))
    }

    fn address_type(&self) -> StorageType {
        AddressType::unsigned_type(&address_type(&self.kernel.shader))
    }
}

impl CubeKernel for Task {
    fn define(&self) -> KernelDefinition {
        translate::translate(&self.kernel.shader, self.dialect)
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
        let task = KernelTask::new(self.clone());
        let compiled =
            stacker::grow(COMPILER_STACK, || task.compile(compiler, options, mode, address_type))?;
        if let Some(explanation) = &self.kernel.explanation {
            eprintln!("{explanation}{}\n", compiled.source);
        }
        Ok(compiled)
    }
}
