//! Captured graphs, and their launches.

use super::queue::Work;
use super::{Driver, Handle, call};
use crate::error::{self, Code, Result, error, require};
use crate::ffi::Out;
use std::collections::BTreeMap;
use std::sync::Arc;

const AUTO_FREE_ON_LAUNCH: u64 = 1;
const USE_NODE_PRIORITY: u64 = 8;

#[derive(Clone)]
pub struct Graph {
    pub device: usize,
    pub nodes: Arc<[Work]>,
}

pub struct Executable {
    graph: Graph,
    frees_on_launch: bool,
    /// The end of its last launch, which the next one waits for.
    last_launch: Option<super::queue::Point>,
}

impl Graph {
    fn has_memory_nodes(&self) -> bool {
        self.nodes.iter().any(|it| matches!(it, Work::Allocate(_) | Work::Free(_)))
    }
}

impl Driver {
    /// Checks that a launch's allocations fit and its frees are valid, and notes which it leaves.
    fn plan_memory(&mut self, graph: &Graph, frees_on_launch: bool) -> Result {
        let (mut owned, mut taken, free) = (BTreeMap::new(), 0i64, self.free_bytes(graph.device));
        for node in graph.nodes.iter() {
            let (Work::Allocate(address) | Work::Free(address)) = *node else { continue };
            let allocation = self.allocations.entries.get(&address);
            let allocation =
                allocation.ok_or_else(|| error!(INVALID_VALUE, "the graph's context was reset"))?;
            let allocates = matches!(node, Work::Allocate(_));
            let was_owned = owned.insert(address, allocates).unwrap_or(allocation.is_owned);
            require!(
                was_owned || allocates,
                INVALID_VALUE,
                "the graph frees {address:#x}, which is not allocated"
            );
            let would_leak = was_owned && allocates && !frees_on_launch;
            require!(
                !would_leak,
                INVALID_VALUE,
                "{address:#x} from the graph's last launch has not been freed"
            );
            taken += (i64::from(allocates) - i64::from(was_owned)) * allocation.bytes as i64;
            if taken > free as i64 {
                return Err(error::OUT_OF_MEMORY.into());
            }
        }
        for (address, is_owned) in owned {
            self.allocations.entries.entry(address).and_modify(|it| it.is_owned = is_owned);
        }
        Ok(())
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphInstantiateWithFlags(
    executable: Out<Handle>,
    graph: Handle,
    flags: u64,
) -> Code {
    call("cuGraphInstantiateWithFlags", |driver| {
        driver.current()?;
        let is_known = flags & !(AUTO_FREE_ON_LAUNCH | USE_NODE_PRIORITY) == 0;
        require!(
            is_known,
            INVALID_VALUE,
            "the flags {flags:#x} need another entry point, or are unknown"
        );
        let graph = driver.graphs.get(graph)?.clone();
        let is_first =
            driver.executables.handles(|it| Arc::ptr_eq(&it.graph.nodes, &graph.nodes)).is_empty();
        require!(
            is_first || !graph.has_memory_nodes(),
            NOT_SUPPORTED,
            "a graph that allocates has one instance at most"
        );
        let frees_on_launch = flags & AUTO_FREE_ON_LAUNCH != 0;
        executable.set(driver.executables.add(Executable {
            graph,
            frees_on_launch,
            last_launch: None,
        }))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphUpload(executable: Handle, stream: Handle) -> Code {
    call("cuGraphUpload", |driver| {
        driver.stream(stream).and(driver.executables.get(executable)).map(drop)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphLaunch(handle: Handle, stream: Handle) -> Code {
    call("cuGraphLaunch", |driver| {
        let (stream, device) = driver.stream(stream)?;
        driver.check_can_submit(stream)?;
        if let Some(capture) = driver.capture_of(stream) {
            return Err(driver.invalidate(
                capture,
                error!(STREAM_CAPTURE_UNSUPPORTED, "a graph launch cannot be captured"),
            ));
        }
        let &mut Executable { ref graph, frees_on_launch, last_launch } =
            driver.executables.get(handle)?;
        let graph = graph.clone();
        require!(graph.device == device, INVALID_VALUE, "the graph is of another context");
        driver.plan_memory(&graph, frees_on_launch)?;
        for work in last_launch.map(Work::Wait).into_iter().chain(graph.nodes.iter().cloned()) {
            driver.submit(stream, work)?;
        }
        driver.executables.get(handle)?.last_launch = Some(driver.end_of(stream));
        Ok(())
    })
}

/// Only the count is emulated.
#[unsafe(no_mangle)]
extern "C" fn cuGraphGetNodes(graph: Handle, nodes: usize, count: Out<usize>) -> Code {
    call("cuGraphGetNodes", |driver| {
        require!(nodes == 0, NOT_SUPPORTED, "the handles of nodes are not emulated");
        count.set(driver.graphs.get(graph)?.nodes.len())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphDestroy(graph: Handle) -> Code {
    call("cuGraphDestroy", |driver| driver.graphs.remove(graph).map(drop))
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphExecDestroy(executable: Handle) -> Code {
    call("cuGraphExecDestroy", |driver| driver.executables.remove(executable).map(drop))
}
