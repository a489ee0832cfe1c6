//! Primary contexts, and each thread's stack of them. A context is known by its device's ordinal.

use super::{Driver, Handle, call};
use crate::error::{self, Code, Result, error, require};
use crate::ffi::Out;
use std::cell::RefCell;
use std::mem::ManuallyDrop;

const FIRST_CONTEXT: Handle = 0xc0_0000_0000;

pub struct Device {
    retains: u32,
    /// The first fault, which every later call gives until the context is reset.
    pub fault: Option<Code>,
    pub default_pool: Handle,
    pub current_pool: Handle,
    /// The bytes taken outside pools.
    pub used: u64,
}

thread_local! {
    // It has no destructor, so that the destructors of the caller's thread-locals can call the driver.
    static STACK: RefCell<ManuallyDrop<Vec<usize>>> = const { RefCell::new(ManuallyDrop::new(Vec::new())) };
}

pub fn handle_of(device: usize) -> Handle {
    FIRST_CONTEXT + 16 * device as Handle
}

fn top() -> Option<usize> {
    STACK.with_borrow(|stack| stack.last().copied())
}

impl Device {
    pub fn new(pool: Handle) -> Self {
        Self { retains: 0, fault: None, default_pool: pool, current_pool: pool, used: 0 }
    }
}

impl Driver {
    pub fn device_of(&self, context: Handle) -> Result<usize> {
        let device = (0..self.devices.len()).find(|&it| handle_of(it) == context);
        device.ok_or_else(|| error!(INVALID_CONTEXT, "{context:#x} is no context"))
    }

    pub fn check_health(&self, device: usize) -> Result {
        require!(
            self.devices[device].retains > 0,
            CONTEXT_IS_DESTROYED,
            "the context of device {device} is released"
        );
        self.devices[device].fault.map_or(Ok(()), |code| Err(code.into()))
    }

    /// The device of the current context, which is live and has not faulted.
    pub fn current(&self) -> Result<usize> {
        let device =
            top().ok_or_else(|| error!(INVALID_CONTEXT, "this thread has no current context"))?;
        self.check_health(device).map(|()| device)
    }

    fn reset(&mut self, device: usize) {
        self.drain(device);
        self.captures.entries.retain(|_, it| it.device != device);
        self.streams.entries.retain(|_, it| it.device != device);
        self.events.entries.retain(|_, it| it.device != device);
        self.modules.entries.retain(|_, it| it.device != device);
        self.functions.entries.retain(|_, it| it.device != device);
        self.allocations.entries.retain(|_, it| it.device != device);
        self.pools
            .entries
            .values_mut()
            .filter(|it| it.device == device)
            .for_each(|it| it.forget_memory());
        (self.devices[device].fault, self.devices[device].used) = (None, 0);
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxRetain(context: Out<Handle>, device: i32) -> Code {
    call("cuDevicePrimaryCtxRetain", |driver| {
        let device = driver.ordinal(device)?;
        context.set(handle_of(device))?;
        driver.devices[device].retains += 1;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxRelease_v2(device: i32) -> Code {
    call("cuDevicePrimaryCtxRelease", |driver| {
        let device = driver.ordinal(device)?;
        require!(
            driver.devices[device].retains > 0,
            INVALID_CONTEXT,
            "the context is not retained"
        );
        driver.devices[device].retains -= 1;
        if driver.devices[device].retains == 0 {
            driver.reset(device);
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxReset_v2(device: i32) -> Code {
    call("cuDevicePrimaryCtxReset", |driver| {
        driver.ordinal(device).map(|device| driver.reset(device))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxGetState(device: i32, flags: Out<u32>, active: Out<i32>) -> Code {
    call("cuDevicePrimaryCtxGetState", |driver| {
        active.set((driver.devices[driver.ordinal(device)?].retains > 0).into())?;
        flags.set(0)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxPushCurrent_v2(context: Handle) -> Code {
    call("cuCtxPushCurrent", |driver| {
        driver.device_of(context).map(|it| STACK.with_borrow_mut(|stack| stack.push(it)))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxPopCurrent_v2(context: Out<Handle>) -> Code {
    call("cuCtxPopCurrent", |_| {
        let device = STACK.with_borrow_mut(|stack| stack.pop());
        context.set_if_wanted(handle_of(
            device.ok_or_else(|| error!(INVALID_CONTEXT, "the stack is empty"))?,
        ))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSetCurrent(context: Handle) -> Code {
    call("cuCtxSetCurrent", |driver| {
        let device = (context != 0).then(|| driver.device_of(context)).transpose()?;
        STACK.with_borrow_mut(|stack| {
            stack.pop();
            stack.extend(device);
        });
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetCurrent(context: Out<Handle>) -> Code {
    call("cuCtxGetCurrent", |_| context.set(top().map_or(0, handle_of)))
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetDevice(device: Out<i32>) -> Code {
    call("cuCtxGetDevice", |_| device.set(top().ok_or(error::INVALID_CONTEXT)? as i32))
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSynchronize() -> Code {
    call("cuCtxSynchronize", |driver| {
        let device = driver.current()?;
        driver
            .forbid_captures(error::STREAM_CAPTURE_UNSUPPORTED, |stream| stream.device == device)?;
        driver.drain(device);
        driver.finish_waiting(device)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetStreamPriorityRange(least: Out<i32>, greatest: Out<i32>) -> Code {
    call("cuCtxGetStreamPriorityRange", |driver| {
        driver.current()?;
        least.set_if_wanted(0)?;
        greatest.set_if_wanted(-5)
    })
}
