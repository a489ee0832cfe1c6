//! Faults of calls that were captured in a graph, which its owner replays without telling us.
//!
//! Such a call cannot take a record in the log. It has one that the graph allocates and clears at
//! each replay, and ends by copying any fault in it to one lasting record of the device.

use std::sync::{Arc, LazyLock, Mutex};

use super::device::Context;
use crate::Error;
use crate::element::ElementType::U32;
use crate::gpu_compiler::shader::RECORD_WORDS;
use crate::gpu_compiler::shader::{BufferLayout, Builder, Memory, Shader, Source, word};
use crate::gpu_driver::interface::{Allocation, Arguments, Kernel};
use crate::gpu_driver::sync::lock;

/// A captured call's memory serves as both buffers of a log. The claim on this record lies in the
/// one before it, which is unused.
pub const CAPTURED_RECORD: usize = 1;
const RECORD_BYTES: usize = 4 * RECORD_WORDS;

const LASTING: Memory = Memory::Buffer(0);
const OWN: Memory = Memory::Buffer(1);

/// Holds the first fault that no `sync` has returned yet.
#[derive(Default)]
pub struct Replays(Mutex<Option<Allocation>>);

pub fn captured_record(context: &Context) -> Result<Allocation, Error> {
    context.driver.zeroed((CAPTURED_RECORD + 1) * RECORD_BYTES)
}

impl Replays {
    /// Ends a captured call.
    pub fn collect(&self, context: &Context, own: &Allocation) -> Result<(), Error> {
        static COLLECT: LazyLock<Arc<Kernel>> = LazyLock::new(|| {
            kernel("collect_fault", 2, |c| {
                let own = |at| c.load(U32, OWN, word((CAPTURED_RECORD * RECORD_WORDS) as u32 + at));
                c.when(
                    c.and(c.not(c.eq(own(0), 0)), c.eq(c.load(U32, LASTING, word(0)), 0)),
                    || {
                        (0..RECORD_WORDS as u32).for_each(|at| c.store(LASTING, word(at), own(at)));
                    },
                );
            })
        });
        let mut held = lock(&self.0);
        let lasting = match &mut *held {
            Some(lasting) => lasting,
            none => none.insert(context.driver.lasting_zeros(RECORD_BYTES)?),
        };
        launch(context, &COLLECT, vec![lasting, own])
    }

    /// Waits if any call has been captured. We cannot tell what a replay wrote, so its fault spoils all.
    pub fn check(&self, context: &Context) -> Result<(), Error> {
        let fault = lock(&self.0).as_ref().map_or(Ok(None), |lasting| read(context, lasting))?;
        fault.map_or(Ok(()), Err)
    }

    /// As `check`, but the fault is then forgotten.
    pub fn take_fault(&self, context: &Context) -> Result<(), Error> {
        static CLEAR: LazyLock<Arc<Kernel>> =
            LazyLock::new(|| kernel("clear_fault", 1, |c| c.store(LASTING, word(0), word(0))));
        let held = lock(&self.0);
        let Some(lasting) = &*held else { return Ok(()) };
        let Some(fault) = read(context, lasting)? else { return Ok(()) };
        launch(context, &CLEAR, vec![lasting])?;
        drop(held);
        // The next replay may be on another stream.
        context.driver.sync()?;
        Err(fault)
    }
}

fn read(context: &Context, lasting: &Allocation) -> Result<Option<Error>, Error> {
    let mut record = [0; RECORD_BYTES];
    context.driver.read_into(lasting, 0, &mut record)?;
    Ok(context.log.decode(&record))
}

fn kernel(name: &'static str, buffers: usize, body: impl FnOnce(&Builder)) -> Arc<Kernel> {
    let code = Builder::default();
    body(&code);
    let layout =
        BufferLayout { source: Source::Records, ty: U32, lanes: 1, atomic: false, written: true };
    let (buffers, body) = (vec![layout; buffers], code.finish());
    let shader = Shader { name, units: 1, teams: 1, buffers, body, ..Shader::default() };
    Arc::new(Kernel::new(shader, None))
}

fn launch(context: &Context, kernel: &Arc<Kernel>, buffers: Vec<&Allocation>) -> Result<(), Error> {
    let arguments =
        Arguments { cubes: 1, buffers, parameters: Vec::new(), tile_sources: Vec::new() };
    // SAFETY: both kernels stay within the records that this file allocates.
    unsafe { context.driver.launch(kernel, &arguments) }
}
