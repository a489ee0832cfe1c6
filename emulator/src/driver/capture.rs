//! Stream capture, and the calls that it forbids.

use super::graph::Graph;
use super::queue::{Role, Stream, Work};
use super::{Driver, Handle, call};
use crate::error::{self, Code, Error, Result, error, require};
use crate::ffi::Out;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::thread::{self, ThreadId};

const GLOBAL: u32 = 0;
const RELAXED: u32 = 2;

thread_local! {
    static THREAD_MODE: Cell<u32> = const { Cell::new(GLOBAL) };
}

/// For each stream, the number of its last node that something comes after.
pub type Ancestors = BTreeMap<Handle, usize>;

pub struct Capture {
    pub device: usize,
    pub origin: Handle,
    /// In the order of the calls, which is one that their dependencies allow.
    pub nodes: Vec<Work>,
    /// The streams that take part, and what their next nodes will come after.
    pub members: BTreeMap<Handle, Ancestors>,
    thread: ThreadId,
    mode: u32,
    is_invalid: bool,
}

impl Capture {
    pub fn add(&mut self, stream: Handle, work: Work) {
        self.nodes.push(work);
        self.members.entry(stream).or_default().insert(stream, self.nodes.len());
    }

    fn is_joined(&self) -> bool {
        let origin = &self.members[&self.origin];
        self.members.iter().all(|(stream, ancestors)| ancestors.get(stream) == origin.get(stream))
    }
}

impl Driver {
    pub fn capture_of(&self, stream: Handle) -> Option<Handle> {
        self.captures.handles(|it| it.members.contains_key(&stream)).pop()
    }

    /// Spoils a capture, if it is still going on, and passes the error through.
    pub fn invalidate(&mut self, capture: Handle, error: Error) -> Error {
        self.captures.entries.entry(capture).and_modify(|it| it.is_invalid = true);
        error
    }

    fn refuse_if_any(&mut self, captures: Vec<Handle>, code: Code, reason: &str) -> Result {
        let refusals = captures
            .into_iter()
            .map(|it| self.invalidate(it, Error { code, reason: reason.into() }));
        refusals.reduce(|first, _| first).map_or(Ok(()), Err)
    }

    fn captures_with(&self, test: impl Fn(&Stream) -> bool) -> Vec<Handle> {
        self.captures.handles(|it| {
            it.members.keys().filter_map(|it| self.streams.entries.get(it)).any(&test)
        })
    }

    /// Refuses a call that would wait for some streams, if any of them is being captured.
    pub fn forbid_captures(&mut self, code: Code, test: impl Fn(&Stream) -> bool) -> Result {
        self.refuse_if_any(
            self.captures_with(test),
            code,
            "the call would wait for a stream that is being captured",
        )
    }

    /// Refuses what the documents call a potentially unsafe call, if the modes forbid it now.
    pub fn check_safe_during_capture(&mut self) -> Result {
        let own_mode = THREAD_MODE.get();
        let offended = self.captures.handles(|it| {
            let is_own = it.thread == thread::current().id() && it.mode != RELAXED;
            own_mode != RELAXED && is_own || own_mode == GLOBAL && it.mode == GLOBAL
        });
        self.refuse_if_any(
            offended,
            error::STREAM_CAPTURE_UNSUPPORTED,
            "the call is not allowed during a capture",
        )
    }

    pub fn check_can_submit(&mut self, handle: Handle) -> Result {
        let &mut Stream { device, role, .. } = self.streams.get(handle)?;
        match self.capture_of(handle) {
            Some(capture) if self.captures.get(capture)?.is_invalid => {
                Err(error::STREAM_CAPTURE_INVALIDATED.into())
            }
            None if role == Role::Legacy => self
                .forbid_captures(error::STREAM_CAPTURE_IMPLICIT, |it| {
                    it.device == device && it.role != Role::NonBlocking
                }),
            _ => Ok(()),
        }
    }

    /// Makes a stream wait for a captured event.
    pub fn join_capture(
        &mut self,
        stream: Handle,
        capture: Handle,
        ancestors: Ancestors,
    ) -> Result {
        require!(
            self.captures.get(capture).is_ok(),
            CAPTURED_EVENT,
            "the event was recorded in a capture that has ended"
        );
        if let Some(own) = self.capture_of(stream).filter(|&it| it != capture) {
            return self.refuse_if_any(
                vec![own, capture],
                error::STREAM_CAPTURE_MERGE,
                "two captures would merge",
            );
        } else if self.streams.get(stream)?.role == Role::Legacy {
            return self.refuse_if_any(
                vec![capture],
                error::STREAM_CAPTURE_IMPLICIT,
                "the legacy stream cannot join a capture",
            );
        }
        let own = self.captures.get(capture)?.members.entry(stream).or_default();
        for (stream, node) in ancestors {
            own.entry(stream).and_modify(|it| *it = node.max(*it)).or_insert(node);
        }
        Ok(())
    }

    /// As a `CUstreamCaptureStatus`, with the capture's number.
    fn capture_status(&mut self, stream: Handle) -> Result<(u32, u64)> {
        let (stream, _) = self.any_stream(stream)?;
        let own = &self.streams.entries[&stream];
        if own.role == Role::Legacy && !self.captures_with(|it| it.is_tied_to(own)).is_empty() {
            return Err(error::STREAM_CAPTURE_IMPLICIT.into());
        }
        let Some(capture) = self.capture_of(stream) else { return Ok((0, 0)) };
        Ok((1 + u32::from(self.captures.get(capture)?.is_invalid), capture))
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamBeginCapture_v2(stream: Handle, mode: u32) -> Code {
    call("cuStreamBeginCapture", |driver| {
        let (origin, device) = driver.stream(stream)?;
        require!(mode <= RELAXED, INVALID_VALUE, "there is no capture mode {mode}");
        let is_legacy = driver.streams.get(origin)?.role == Role::Legacy;
        require!(!is_legacy, STREAM_CAPTURE_UNSUPPORTED, "the legacy stream cannot be captured");
        require!(
            driver.capture_of(origin).is_none(),
            ILLEGAL_STATE,
            "the stream is already being captured"
        );
        let (members, thread) = ([(origin, Ancestors::new())].into(), thread::current().id());
        driver.captures.add(Capture {
            device,
            origin,
            nodes: Vec::new(),
            members,
            thread,
            mode,
            is_invalid: false,
        });
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamEndCapture(stream: Handle, graph: Out<Handle>) -> Code {
    call("cuStreamEndCapture", |driver| {
        let (stream, device) = driver.stream(stream)?;
        graph.set_if_wanted(0)?;
        let handle = driver
            .capture_of(stream)
            .ok_or_else(|| error!(ILLEGAL_STATE, "the stream is not being captured"))?;
        if driver.captures.get(handle)?.origin != stream {
            return Err(driver.invalidate(
                handle,
                error!(STREAM_CAPTURE_UNMATCHED, "the capture began on another stream"),
            ));
        }
        let capture = driver.captures.remove(handle)?;
        let may_end = capture.mode == RELAXED || capture.thread == thread::current().id();
        require!(may_end, STREAM_CAPTURE_WRONG_THREAD, "the capture began on another thread");
        require!(
            !capture.is_invalid,
            STREAM_CAPTURE_INVALIDATED,
            "an earlier call spoiled the capture"
        );
        require!(
            capture.is_joined(),
            STREAM_CAPTURE_UNJOINED,
            "a stream that joined the capture was not waited for"
        );
        graph.set(driver.graphs.add(Graph { device, nodes: capture.nodes.into() }))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamIsCapturing(stream: Handle, status: Out<u32>) -> Code {
    call("cuStreamIsCapturing", |driver| status.set(driver.capture_status(stream)?.0))
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamGetCaptureInfo_v2(
    stream: Handle,
    status: Out<u32>,
    id: Out<u64>,
    graph: usize,
    dependencies: usize,
    dependency_count: usize,
) -> Code {
    call("cuStreamGetCaptureInfo", |driver| {
        let (state, number) = driver.capture_status(stream)?;
        let wants_nodes = state == 1 && (graph, dependencies, dependency_count) != (0, 0, 0);
        require!(
            !wants_nodes,
            NOT_SUPPORTED,
            "the graph and nodes of an unfinished capture are not emulated"
        );
        status.set(state)?;
        id.set_if_wanted(number)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamGetCaptureInfo_v3(
    stream: Handle,
    status: Out<u32>,
    id: Out<u64>,
    graph: usize,
    dependencies: usize,
    edges: usize,
    dependency_count: usize,
) -> Code {
    cuStreamGetCaptureInfo_v2(stream, status, id, graph, dependencies | edges, dependency_count)
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamGetCaptureInfo(stream: Handle, status: Out<u32>, id: Out<u64>) -> Code {
    cuStreamGetCaptureInfo_v2(stream, status, id, 0, 0, 0)
}

#[unsafe(no_mangle)]
extern "C" fn cuThreadExchangeStreamCaptureMode(mode: Out<u32>) -> Code {
    call("cuThreadExchangeStreamCaptureMode", |_| {
        let new = mode.get()?;
        require!(new <= RELAXED, INVALID_VALUE, "there is no capture mode {new}");
        mode.set(THREAD_MODE.replace(new))
    })
}
