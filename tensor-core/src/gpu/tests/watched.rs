//! Lets a test see, or spoil, the shaders that a call launches.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::harness::{Argument, Subject};
use crate::Error;
use crate::element::Scalar;
use crate::gpu::Gpu;
use crate::gpu::simulator::{self, Simulator};
use crate::gpu_compiler::capabilities::Capabilities;
use crate::gpu_compiler::shader::Shader;
use crate::gpu_driver::interface::{Allocation, Arguments, Driver, Kernel};

impl Subject {
    /// Asserts that every device agrees with the oracle, and gives what an H100 would launch.
    #[track_caller]
    pub fn shaders(&self, scalars: &[Scalar], arguments: &[Argument]) -> Vec<Shader> {
        let shaders = Arc::new(Mutex::new(Vec::new()));
        let seen = shaders.clone();
        let hopper = watched(simulator::hopper(), move |it| seen.lock().unwrap().push(it.clone()));
        let mut gpus = super::harness::gpus();
        gpus.retain(|&gpu| gpu != Gpu::simulated()[0]);
        gpus.push(hopper);
        assert_eq!(self.agrees_on(&gpus, scalars, arguments), None);
        std::mem::take(&mut shaders.lock().unwrap())
    }
}

/// A simulator that passes each shader through a function before it runs.
struct Watched {
    simulator: Simulator,
    watch: Arc<dyn Fn(&mut Shader) + Send + Sync>,
}

pub fn watched(
    capabilities: Capabilities,
    watch: impl Fn(&mut Shader) + Send + Sync + 'static,
) -> Gpu {
    let watch: Arc<dyn Fn(&mut Shader) + Send + Sync> = Arc::new(watch);
    Gpu::new(simulator::adapter("a watcher", move || Watched {
        simulator: Simulator::new(capabilities.clone(), 1 << 30),
        watch: watch.clone(),
    }))
}

impl Driver for Watched {
    fn capabilities(&self) -> Capabilities {
        self.simulator.capabilities()
    }

    fn allocate(&self, bytes: usize) -> Result<Allocation, Error> {
        self.simulator.allocate(bytes)
    }

    fn upload(&self, bytes: &[u8]) -> Result<Allocation, Error> {
        self.simulator.upload(bytes)
    }

    fn read(
        &self,
        from: &Allocation,
        range: Range<usize>,
        take: &mut dyn FnMut(&[u8]),
    ) -> Result<(), Error> {
        self.simulator.read(from, range, take)
    }

    unsafe fn launch(&self, kernel: &Arc<Kernel>, arguments: &Arguments<'_>) -> Result<(), Error> {
        let mut shader = kernel.shader.clone();
        (self.watch)(&mut shader);
        // SAFETY: the simulator checks every access itself.
        unsafe { self.simulator.launch(&Arc::new(Kernel::new(shader, None)), arguments) }
    }

    fn sync(&self) -> Result<(), Error> {
        self.simulator.sync()
    }
}
