//! A CubeCL client, with its silent failures turned into errors.
//!
//! CubeCL works on a thread of its own. It swallows panics there, and keeps errors until somebody
//! flushes. So whatever is likely to fail runs as one exclusive task that ends with a flush. Any
//! other failure breaks the client, since it may have left stale data.

use std::cmp::Reverse;
use std::fmt::Display;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

use cubecl::features::{AtomicUsage, Plane};
use cubecl::ir::{StorageType, Type};
use cubecl::prelude::{ComputeClient, CubeCount};
use cubecl::server::{Handle, KernelArguments};
use cubecl::stream_id::StreamId;
use cubecl::{InfoBuilder, Runtime};

use super::target::Target;
use super::task::Task;
use super::tiles::operand_type;
use super::translate::{address_type, element};
use crate::element::ElementType::{self, Bf16, F16, F32, F64, U32, U64};
use crate::gpu_compiler::capabilities::{Capabilities, TensorCore};
use crate::gpu_driver::interface::{Allocation, Arguments, Driver, Kernel};
use crate::{Error, ErrorKind};

/// More units than this in a cube gain nothing, and leave each one fewer registers.
const CUBE_SIZE: u32 = 256;
/// Smaller allocations are not worth a round trip to CubeCL's thread to learn that they succeeded.
const CHECKED_BYTES: usize = 1 << 20;
/// How often a waiting thread asks whether the device is still there.
const PATIENCE: Duration = Duration::from_millis(100);

/// What a client needs of the API beneath CubeCL.
pub trait Platform<R: Runtime>: Send + Sync {
    /// Puts right what CubeCL says of the device.
    fn correct(&self, capabilities: &mut Capabilities);

    /// Fills the start of new memory. CubeCL's own upload would first copy `bytes` twice.
    /// It runs on CubeCL's thread, after a flush.
    fn write(&self, client: &ComputeClient<R>, to: &Handle, bytes: &[u8]) -> Result<(), String>;

    /// An error since the last call that CubeCL has not seen. It runs on CubeCL's thread.
    fn take_error(&self) -> Option<String> {
        None
    }

    /// For an API on which a lost device does nothing, and says nothing.
    fn is_lost(&self) -> bool {
        false
    }
}

/// Holds an error that no call was waiting for. Any data may be stale after it.
#[derive(Clone, Default)]
pub struct Breakage(Arc<OnceLock<Error>>);

impl Breakage {
    /// Gives the first error, which may be an earlier one.
    pub fn record(&self, why: &str) -> Error {
        let error = || Error::new(ErrorKind::Device, format!("the device has failed: {why}"));
        self.0.get_or_init(error).clone()
    }

    fn check(&self) -> Result<(), Error> {
        self.0.get().map_or(Ok(()), |error| Err(error.clone()))
    }
}

pub struct Client<R: Runtime> {
    pub client: ComputeClient<R>,
    target: Target,
    platform: Box<dyn Platform<R>>,
    breakage: Breakage,
}

impl<R: Runtime> Client<R> {
    pub fn new(
        mut client: ComputeClient<R>,
        target: Target,
        platform: impl Platform<R> + 'static,
    ) -> Self {
        // SAFETY: with every thread on one stream, all work is ordered and no memory is shared
        // between streams, which is the hazard.
        unsafe { client.set_stream(StreamId { value: 0 }) };
        Self { client, target, platform: Box::new(platform), breakage: Breakage::default() }
    }

    /// Runs `work` on CubeCL's thread, with no other thread's work in between.
    fn exclusively<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, Error> + Send,
    ) -> Result<T, Error> {
        let outcome = self.client.exclusive(work);
        outcome.unwrap_or_else(|_| Err(self.breakage.record("its driver panicked")))
    }

    fn check_health(&self) -> Result<(), Error> {
        if self.platform.is_lost() {
            self.breakage.record("it was lost or destroyed");
        }
        self.breakage.check()
    }

    /// Hands all work to the device, from CubeCL's thread. The inner error is why some of it failed.
    fn flush(&self) -> Result<Result<(), String>, Error> {
        let flushed = caught(|| self.client.flush()).and_then(|it| it.map_err(|it| one_line(&it)));
        let unseen = self.platform.take_error();
        self.check_health()?;
        Ok(unseen.map_or(flushed, |why| Err(one_line(&why))))
    }

    /// As [`Self::flush`], for work whose failure cannot be laid on one call.
    fn flush_or_break(&self) -> Result<(), Error> {
        self.flush()?.map_err(|why| self.breakage.record(&why))
    }

    /// Runs `work` to the point at which it would fail. The inner error says why it did.
    pub fn checked<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send,
    ) -> Result<Result<T, String>, Error> {
        self.exclusively(|| {
            self.flush_or_break()?;
            let outcome = caught(work);
            Ok(self.flush()?.and(outcome))
        })
    }

    /// Starts something once all earlier work is known to have been accepted, and waits for it.
    pub fn wait<T, E: Display, F: Future<Output = Result<T, E>> + Send>(
        &self,
        start: impl FnOnce() -> F + Send,
    ) -> Result<T, Error> {
        let mut started = None;
        self.exclusively(|| {
            self.flush_or_break()?;
            started = Some(start());
            self.flush_or_break()
        })?;
        let mut future = pin!(started.expect("the task has run"));
        let waker = Waker::from(Arc::new(Sleeper(thread::current())));
        // On a lost device CubeCL's polling thread dies, and then nothing would wake this one.
        loop {
            let progress = caught(|| future.as_mut().poll(&mut Context::from_waker(&waker)));
            self.check_health()?;
            match progress.map_err(|why| self.breakage.record(&why))? {
                Poll::Ready(outcome) => {
                    return outcome.map_err(|error| self.breakage.record(&one_line(&error)));
                }
                Poll::Pending => thread::park_timeout(PATIENCE),
            }
        }
    }

    /// Memory that is known to exist, and that starts with `contents`.
    fn create(&self, bytes: usize, contents: &[u8]) -> Result<Allocation, Error> {
        let attempt = || {
            let outcome = self.checked(|| {
                let handle = self.client.empty(bytes);
                if !contents.is_empty() {
                    self.platform.write(&self.client, &handle, contents)?;
                }
                Ok(handle)
            });
            // CubeCL keeps freed pages for allocations of their own size, and on wgpu even a page
            // that it failed to get.
            outcome.map(|it| it.flatten().inspect_err(|_| self.client.memory_cleanup()))
        };
        let outcome = self.exclusively(|| match attempt()? {
            Ok(handle) => Ok(Ok(handle)),
            Err(_) => attempt(),
        })?;
        let handle: Handle = outcome.map_err(|why| {
            let message = format!("cannot allocate {bytes} bytes of device memory: {why}");
            Error::new(ErrorKind::Limit, message)
        })?;
        Ok(Box::new(handle))
    }
}

impl<R: Runtime> Driver for Client<R> {
    fn capabilities(&self) -> Capabilities {
        let properties = self.client.properties();
        let hardware = &properties.hardware;
        let is_cpp = self.target.dialect.is_cpp();
        let adds_atomically = |ty: &ElementType| {
            let atomic = Type::new(StorageType::Atomic(element(*ty)));
            properties.atomic_type_usage(atomic).contains(AtomicUsage::Add)
        };
        let has_planes = properties.features.plane.contains(Plane::Ops);
        let cube_size =
            1 << CUBE_SIZE.min(hardware.max_units_per_cube).min(hardware.max_cube_dim.0).ilog2();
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
        let mut capabilities = Capabilities {
            max_nesting: usize::MAX,
            rounds_float64: true,
            fuses: true,
            always_wide: false,
            cube_size,
            plane_size: has_planes.then_some(hardware.plane_size_min),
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
            copies_tiles: false,
            dots_bytes: false,
        };
        self.platform.correct(&mut capabilities);
        let sizes = 2..=capabilities.cube_size;
        capabilities.plane_size.take_if(|size| !size.is_power_of_two() || !sizes.contains(size));
        capabilities
    }

    fn allocate(&self, bytes: usize) -> Result<Allocation, Error> {
        if bytes < CHECKED_BYTES {
            // If this fails, so does the first launch or read that uses it.
            return Ok(Box::new(self.client.empty(bytes)));
        }
        self.create(bytes, &[])
    }

    fn upload(&self, bytes: &[u8]) -> Result<Allocation, Error> {
        self.create(bytes.len().next_multiple_of(16), bytes)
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
        take(&self.wait(|| self.client.read_async(vec![part]))?[0]);
        Ok(())
    }

    unsafe fn launch(&self, kernel: &Arc<Kernel>, given: &Arguments<'_>) -> Result<(), Error> {
        let address_type = address_type(&kernel.shader);
        let (mut info, mut arguments) = (InfoBuilder::default(), KernelArguments::new());
        let hidden_zero = self.target.dialect.hides_floats().then_some(&0);
        for word in given.parameters.iter().chain(hidden_zero) {
            info.scalars.push_raw(&word.to_le_bytes(), element(U32).into());
        }
        for (buffer, layout) in given.buffers.iter().zip(&kernel.shader.buffers) {
            let len = handle(buffer).size_in_used() / (layout.ty.size() * layout.lanes) as u64;
            info.metadata.register_array(len, len, address_type);
            arguments.buffers.push(handle(buffer).clone().binding());
        }
        arguments.info = info.finish(address_type);
        let is_compiled = kernel.is_compiled.load(Ordering::Acquire);
        let breakage = is_compiled.then(|| self.breakage.clone());
        let task = Box::new(Task { kernel: kernel.clone(), target: self.target, breakage });
        let count = CubeCount::Static(given.cubes, 1, 1);
        // SAFETY: the caller promises that every access is in bounds.
        let launch = || unsafe { self.client.launch_unchecked(task, count, arguments) };
        if is_compiled {
            self.breakage.check()?;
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
        self.wait(|| self.client.sync())
    }
}

pub fn handle(allocation: &Allocation) -> &Handle {
    allocation.downcast_ref().expect("memory stays on its device")
}

struct Sleeper(Thread);

impl Wake for Sleeper {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// CubeCL panics at most failures.
pub fn caught<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|_| "the driver panicked".into())
}

/// CubeCL's messages run over many lines, with a backtrace for each cause.
fn one_line(error: &impl Display) -> String {
    let text = error.to_string();
    let before_backtrace = text.split("Backtrace").next().unwrap_or_default();
    before_backtrace.split_whitespace().take(120).collect::<Vec<_>>().join(" ")
}
