//! Copies and fills, which wait for as little as the documents promise.

use super::allocations::FIRST_DEVICE_ADDRESS;
use super::queue::Work;
use super::stream::LEGACY;
use super::{Driver, Handle, call};
use crate::error::{Code, Result, error, require};
use std::sync::Arc;

#[derive(Clone)]
pub enum Place {
    Device(u64),
    Pinned(u64),
    /// The caller's contract makes it valid until the call returns, or in a graph, at each launch.
    Pageable(u64),
    /// What pageable memory held when the call was made.
    Staged(Arc<Vec<u8>>),
}

/// Where an entry point says that a pointer is.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    Host,
    /// On the current device.
    Device,
    /// On any device, or in pinned memory.
    Known,
    Any,
}

impl Driver {
    fn place(&self, address: u64, bytes: u64, side: Side) -> Result<Place> {
        let may_be_pageable =
            matches!(side, Side::Host | Side::Any) && (1..FIRST_DEVICE_ADDRESS).contains(&address);
        if may_be_pageable && self.allocations.around(address).is_none() {
            return Ok(Place::Pageable(address));
        }
        let stray = |why| {
            error!(INVALID_VALUE, "the range of {bytes} bytes at {address:#x} is invalid, {why}")
        };
        let (_, allocation) = self.allocations.holding(address, bytes).map_err(stray)?;
        require!(
            self.allocations.known(address).is_some(),
            INVALID_VALUE,
            "{address:#x} has been freed"
        );
        if allocation.is_on_host() {
            return Ok(Place::Pinned(address));
        }
        require!(side != Side::Host, INVALID_VALUE, "{address:#x} is not a host pointer");
        let is_near = side != Side::Device || allocation.device == self.current()?;
        require!(
            is_near,
            INVALID_VALUE,
            "{address:#x} is on device {}, which is not current",
            allocation.device
        );
        Ok(Place::Device(address))
    }

    /// A copy with no stream is a synchronous one.
    fn copy(
        &mut self,
        to: (u64, Side),
        from: (u64, Side),
        bytes: u64,
        handle: Option<Handle>,
    ) -> Result {
        self.current()?;
        // A copy between devices concerns two contexts, so either may be current.
        let find = if to.1 == Side::Known { Self::any_stream } else { Self::stream };
        let (stream, device) = find(self, handle.unwrap_or(LEGACY))?;
        self.check_health(device)?;
        self.check_can_submit(stream)?;
        if bytes == 0 {
            return Ok(());
        }
        require!(
            to.0.abs_diff(from.0) >= bytes,
            INVALID_VALUE,
            "the source and the destination overlap"
        );
        let (to, from) = (self.place(to.0, bytes, to.1)?, self.place(from.0, bytes, from.1)?);
        if self.capture_of(stream).is_some() {
            return self.submit(stream, Work::Copy { to, from, bytes });
        }
        let (from, waits) = match (&to, from) {
            (Place::Device(_), Place::Pageable(address)) => {
                if handle.is_none() {
                    self.synchronize(LEGACY)?;
                }
                // SAFETY: the caller's contract, as `Place::Pageable` states.
                let data =
                    unsafe { std::slice::from_raw_parts(address as *const u8, bytes as usize) };
                (Place::Staged(Arc::new(data.to_vec())), false)
            }
            (Place::Device(_), from @ Place::Device(_)) => (from, false),
            (Place::Device(_), from) | (Place::Pinned(_), from @ Place::Device(_)) => {
                (from, handle.is_none())
            }
            (_, from) => (from, true),
        };
        if waits {
            self.check_safe_during_capture()?;
        }
        self.submit(stream, Work::Copy { to, from, bytes })?;
        if waits { self.synchronize(stream) } else { Ok(()) }
    }

    pub fn copy_now(&mut self, to: &Place, from: &Place, bytes: u64) -> Result {
        let mut pointer = |place: &Place| match *place {
            Place::Pageable(address) => Ok(address as *mut u8),
            Place::Staged(ref data) => Ok(data.as_ptr().cast_mut()),
            Place::Device(address) | Place::Pinned(address) => self
                .allocations
                .backing(address, bytes)
                .map(|(backing, start)| backing.pointer().wrapping_add(start)),
        };
        let (to, from) = (pointer(to)?, pointer(from)?);
        // SAFETY: allocations are backed and were just checked, staged data has this length and is only
        // read, and pageable memory is valid as `Place::Pageable` states.
        unsafe { to.copy_from(from, bytes as usize) };
        Ok(())
    }

    fn copy_between_peers(
        &mut self,
        to: (u64, Handle),
        from: (u64, Handle),
        bytes: u64,
        stream: Option<Handle>,
    ) -> Result {
        for (address, context) in [to, from] {
            let device = self.device_of(context)?;
            let is_there =
                self.allocations.around(address).is_none_or(|(_, it)| it.device == device);
            require!(is_there, INVALID_VALUE, "{address:#x} is not of the context given with it");
            // The synchronous form comes after the work of both contexts.
            if stream.is_none() {
                self.drain(device);
            }
        }
        self.copy((to.0, Side::Known), (from.0, Side::Known), bytes, stream)?;
        if stream.is_none() { self.synchronize(LEGACY) } else { Ok(()) }
    }

    fn fill(&mut self, address: u64, pattern: &[u8], count: u64, handle: Option<Handle>) -> Result {
        let (stream, _) = self.stream(handle.unwrap_or(LEGACY))?;
        let width = pattern.len() as u64;
        let bytes = count.saturating_mul(width);
        if bytes == 0 {
            return Ok(());
        }
        require!(
            address.is_multiple_of(width),
            INVALID_VALUE,
            "{address:#x} is not aligned to {width}"
        );
        let is_pinned = matches!(self.place(address, bytes, Side::Device)?, Place::Pinned(_));
        self.submit(stream, Work::Fill { address, bytes, pattern: pattern.to_vec() })?;
        if is_pinned && handle.is_none() { self.synchronize(stream) } else { Ok(()) }
    }
}

macro_rules! copies {
    ($($now:ident, $later:ident: $from:ident => $to:ident;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $now(to: u64, from: u64, bytes: u64) -> Code {
            call(stringify!($now), |driver| driver.copy((to, Side::$to), (from, Side::$from), bytes, None))
        }

        #[unsafe(no_mangle)]
        extern "C" fn $later(to: u64, from: u64, bytes: u64, stream: Handle) -> Code {
            call(stringify!($later), |driver| driver.copy((to, Side::$to), (from, Side::$from), bytes, Some(stream)))
        }
    )*};
}

copies! {
    cuMemcpy, cuMemcpyAsync: Any => Any;
    cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2: Host => Device;
    cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2: Device => Host;
    cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2: Known => Known;
}

macro_rules! fills {
    ($($now:ident, $later:ident: $ty:ty;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $now(address: u64, value: $ty, count: u64) -> Code {
            call(stringify!($now), |driver| driver.fill(address, &value.to_le_bytes(), count, None))
        }

        #[unsafe(no_mangle)]
        extern "C" fn $later(address: u64, value: $ty, count: u64, stream: Handle) -> Code {
            call(stringify!($later), |driver| driver.fill(address, &value.to_le_bytes(), count, Some(stream)))
        }
    )*};
}

fills! {
    cuMemsetD8_v2, cuMemsetD8Async: u8;
    cuMemsetD16_v2, cuMemsetD16Async: u16;
    cuMemsetD32_v2, cuMemsetD32Async: u32;
}

#[unsafe(no_mangle)]
extern "C" fn cuMemcpyPeer(
    to: u64,
    to_context: Handle,
    from: u64,
    from_context: Handle,
    bytes: u64,
) -> Code {
    call("cuMemcpyPeer", |driver| {
        driver.copy_between_peers((to, to_context), (from, from_context), bytes, None)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemcpyPeerAsync(
    to: u64,
    to_context: Handle,
    from: u64,
    from_context: Handle,
    bytes: u64,
    stream: Handle,
) -> Code {
    call("cuMemcpyPeerAsync", |driver| {
        driver.copy_between_peers((to, to_context), (from, from_context), bytes, Some(stream))
    })
}
