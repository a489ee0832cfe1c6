//! The entry points for streams.

use super::context::handle_of;
use super::queue::{Role, Stream, Work};
use super::{Driver, Handle, call};
use crate::error::{self, Code, Result, error, require};
use crate::ffi::Out;

pub const LEGACY: Handle = 1;
const PER_THREAD: Handle = 2;

impl Driver {
    /// The stream that a caller's handle stands for, and its device, whatever context is current.
    pub fn any_stream(&mut self, handle: Handle) -> Result<(Handle, usize)> {
        let role = match handle {
            0 | LEGACY => Role::Legacy,
            PER_THREAD => Role::PerThread(std::thread::current().id()),
            _ => {
                let stream = self.streams.get(handle)?;
                require!(!stream.is_destroyed, INVALID_HANDLE, "{handle:#x} is no live stream");
                return Ok((handle, stream.device));
            }
        };
        let device = self.current()?;
        let existing = self.streams.handles(|it| it.device == device && it.role == role).pop();
        Ok((existing.unwrap_or_else(|| self.streams.add(Stream::new(device, role, 0))), device))
    }

    /// The same, for a stream that must be of the current context.
    pub fn stream(&mut self, handle: Handle) -> Result<(Handle, usize)> {
        let (current, (stream, device)) = (self.current()?, self.any_stream(handle)?);
        require!(
            device == current,
            INVALID_HANDLE,
            "the stream is of device {device}, but {current} is current"
        );
        Ok((stream, device))
    }

    /// The points that the host waits for, if it may wait for the stream.
    fn awaited_points(&mut self, stream: Handle) -> Result<Vec<super::queue::Point>> {
        self.check_can_submit(stream)?;
        if let Some(capture) = self.capture_of(stream) {
            return Err(self.invalidate(
                capture,
                error!(STREAM_CAPTURE_UNSUPPORTED, "the stream is being captured"),
            ));
        }
        self.check_safe_during_capture()?;
        let is_legacy = self.streams.get(stream)?.role == Role::Legacy;
        let mut points = if is_legacy { self.implicit_waits(stream) } else { Vec::new() };
        points.insert(0, self.end_of(stream));
        Ok(points)
    }

    pub fn synchronize(&mut self, handle: Handle) -> Result {
        let (stream, device) = self.stream(handle)?;
        self.awaited_points(stream)?.into_iter().for_each(|it| self.run_to(it));
        self.finish_waiting(device)
    }
}

fn create(name: &str, stream: Out<Handle>, flags: u32, priority: i32) -> Code {
    call(name, |driver| {
        let device = driver.current()?;
        require!(flags < 2, INVALID_VALUE, "{flags:#x} has unknown flags");
        let role = if flags == 0 { Role::Blocking } else { Role::NonBlocking };
        stream.set(driver.streams.add(Stream::new(device, role, priority.clamp(-5, 0))))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamCreate(stream: Out<Handle>, flags: u32) -> Code {
    create("cuStreamCreate", stream, flags, 0)
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamCreateWithPriority(stream: Out<Handle>, flags: u32, priority: i32) -> Code {
    create("cuStreamCreateWithPriority", stream, flags, priority)
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamDestroy_v2(handle: Handle) -> Code {
    call("cuStreamDestroy", |driver| {
        require!(handle > PER_THREAD, INVALID_HANDLE, "a default stream cannot be destroyed");
        let (stream, device) = driver.any_stream(handle)?;
        driver.streams.get(stream)?.is_destroyed = true;
        driver.captures.entries.retain(|_, it| it.origin != stream);
        driver.check_health(device)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamSynchronize(stream: Handle) -> Code {
    call("cuStreamSynchronize", |driver| driver.synchronize(stream))
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamQuery(stream: Handle) -> Code {
    call("cuStreamQuery", |driver| {
        let (stream, device) = driver.stream(stream)?;
        let unfinished =
            driver.awaited_points(stream)?.into_iter().filter(|&it| !driver.poll(it)).count();
        driver.check_health(device)?;
        if unfinished == 0 { Ok(()) } else { Err(error::NOT_READY.into()) }
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamGetCtx(stream: Handle, context: Out<Handle>) -> Code {
    call("cuStreamGetCtx", |driver| context.set(handle_of(driver.any_stream(stream)?.1)))
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamGetCtx_v2(
    stream: Handle,
    context: Out<Handle>,
    green_context: Out<Handle>,
) -> Code {
    call("cuStreamGetCtx", |driver| {
        context.set_if_wanted(handle_of(driver.any_stream(stream)?.1))?;
        green_context.set_if_wanted(0)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamGetFlags(stream: Handle, flags: Out<u32>) -> Code {
    call("cuStreamGetFlags", |driver| {
        let (stream, _) = driver.any_stream(stream)?;
        flags.set((driver.streams.get(stream)?.role == Role::NonBlocking).into())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamGetPriority(stream: Handle, priority: Out<i32>) -> Code {
    call("cuStreamGetPriority", |driver| {
        let (stream, _) = driver.any_stream(stream)?;
        priority.set(driver.streams.get(stream)?.priority)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamGetId(stream: Handle, id: Out<u64>) -> Code {
    call("cuStreamGetId", |driver| id.set(driver.any_stream(stream)?.0))
}

#[unsafe(no_mangle)]
extern "C" fn cuLaunchHostFunc(
    stream: Handle,
    function: Option<extern "C" fn(usize)>,
    data: usize,
) -> Code {
    call("cuLaunchHostFunc", |driver| {
        let (stream, _) = driver.stream(stream)?;
        let function = function.ok_or_else(|| error!(INVALID_VALUE, "the function is null"))?;
        driver.submit(stream, Work::Host { function, data })
    })
}
