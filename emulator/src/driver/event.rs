//! Events, which order streams and tell the modelled time.

use super::capture::Ancestors;
use super::queue::{Point, Work};
use super::{Driver, Handle, call};
use crate::error::{self, Code, Result, error, require};
use crate::ffi::Out;
use std::sync::{Arc, OnceLock};

const DISABLE_TIMING: u32 = 2;

pub struct Event {
    pub device: usize,
    is_timed: bool,
    record: Record,
}

#[derive(Clone)]
enum Record {
    Never,
    Queued(Point, Arc<OnceLock<u64>>),
    Captured(Handle, Ancestors),
}

impl Driver {
    /// The point that the host would wait for, if it may. An event never recorded has none.
    fn awaited_point(&mut self, handle: Handle) -> Result<(Option<Point>, usize)> {
        let event = self.events.get(handle)?;
        let (device, record) = (event.device, event.record.clone());
        let point = match record {
            Record::Never => None,
            Record::Queued(point, _) => Some(point),
            Record::Captured(capture, _) => {
                return Err(self.invalidate(
                    capture,
                    error!(CAPTURED_EVENT, "the event was recorded in a capture"),
                ));
            }
        };
        self.check_safe_during_capture().map(|()| (point, device))
    }

    fn time_of(&mut self, handle: Handle) -> Result<(u64, usize)> {
        let device = self.events.get(handle)?.device;
        self.check_health(device)?;
        let event = self.events.get(handle)?;
        require!(event.is_timed, INVALID_HANDLE, "the event was made without timing");
        match &event.record {
            Record::Never => Err(error!(INVALID_HANDLE, "the event was never recorded")),
            Record::Captured(..) => {
                Err(error!(CAPTURED_EVENT, "the event was recorded in a capture"))
            }
            Record::Queued(_, time) => Ok((*time.get().ok_or(error::NOT_READY)?, device)),
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuEventCreate(event: Out<Handle>, flags: u32) -> Code {
    call("cuEventCreate", |driver| {
        let device = driver.current()?;
        require!(flags < 8, INVALID_VALUE, "{flags:#x} has unknown flags");
        event.set(driver.events.add(Event {
            device,
            is_timed: flags & DISABLE_TIMING == 0,
            record: Record::Never,
        }))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventDestroy_v2(event: Handle) -> Code {
    call("cuEventDestroy", |driver| {
        driver.events.remove(event).and_then(|it| driver.check_health(it.device))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventRecord(event: Handle, stream: Handle) -> Code {
    call("cuEventRecord", |driver| {
        let (stream, device) = driver.stream(stream)?;
        require!(
            driver.events.get(event)?.device == device,
            INVALID_HANDLE,
            "the event is of another context"
        );
        driver.check_can_submit(stream)?;
        driver.events.get(event)?.record = match driver.capture_of(stream) {
            Some(capture) => {
                Record::Captured(capture, driver.captures.get(capture)?.members[&stream].clone())
            }
            None => {
                let time = Arc::default();
                driver.submit(stream, Work::Mark(Arc::clone(&time)))?;
                Record::Queued(driver.end_of(stream), time)
            }
        };
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamWaitEvent(stream: Handle, event: Handle, flags: u32) -> Code {
    call("cuStreamWaitEvent", |driver| {
        let (stream, _) = driver.stream(stream)?;
        require!(flags == 0, NOT_SUPPORTED, "external waits are not emulated");
        driver.check_can_submit(stream)?;
        match (driver.events.get(event)?.record.clone(), driver.capture_of(stream)) {
            (Record::Never, _) => Ok(()),
            (Record::Queued(point, _), None) => driver.submit(stream, Work::Wait(point)),
            (Record::Queued(..), Some(capture)) => Err(driver.invalidate(
                capture,
                error!(STREAM_CAPTURE_ISOLATION, "the event is from outside the capture"),
            )),
            (Record::Captured(capture, ancestors), _) => {
                driver.join_capture(stream, capture, ancestors)
            }
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventSynchronize(event: Handle) -> Code {
    call("cuEventSynchronize", |driver| {
        let (point, device) = driver.awaited_point(event)?;
        point.into_iter().for_each(|it| driver.run_to(it));
        driver.finish_waiting(device)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventQuery(event: Handle) -> Code {
    call("cuEventQuery", |driver| {
        let (point, device) = driver.awaited_point(event)?;
        let is_done = point.is_none_or(|it| driver.poll(it));
        driver.check_health(device)?;
        if is_done { Ok(()) } else { Err(error::NOT_READY.into()) }
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventElapsedTime_v2(milliseconds: Out<f32>, start: Handle, end: Handle) -> Code {
    call("cuEventElapsedTime", |driver| {
        let ((start, first_device), (end, second_device)) =
            (driver.time_of(start)?, driver.time_of(end)?);
        require!(
            first_device == second_device,
            INVALID_HANDLE,
            "the events are of different contexts"
        );
        milliseconds.set(((end as f64 - start as f64) / 1e6) as f32)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventElapsedTime(milliseconds: Out<f32>, start: Handle, end: Handle) -> Code {
    cuEventElapsedTime_v2(milliseconds, start, end)
}
