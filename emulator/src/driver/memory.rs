//! Allocation outside streams, and questions about pointers.

use super::allocations::Kind;
use super::backing::Backing;
use super::context::handle_of;
use super::{Driver, call};
use crate::error::{self, Code, Result, error, require};
use crate::ffi::{In, Out};

impl Driver {
    pub fn free_bytes(&self, device: usize) -> u64 {
        let pools = self.pools.entries.values().filter(|it| it.device == device);
        self.settings
            .memory
            .saturating_sub(self.devices[device].used + pools.map(|it| it.reserved).sum::<u64>())
    }

    /// Takes an allocation from the caller, who must own it. Gives its kind and device.
    pub fn disown(
        &mut self,
        address: u64,
        accepts: impl Fn(Kind) -> bool,
    ) -> Result<(Kind, usize)> {
        let allocation =
            self.allocations.entries.get_mut(&address).filter(|it| it.is_owned && accepts(it.kind));
        let allocation = allocation.ok_or_else(|| {
            error!(INVALID_VALUE, "{address:#x} starts no live allocation of this kind")
        })?;
        allocation.is_owned = false;
        Ok((allocation.kind, allocation.device))
    }

    /// Gives an allocation's memory back, now.
    pub fn release(&mut self, address: u64) {
        let Some(allocation) = self.allocations.entries.get_mut(&address) else { return };
        let was_backed = allocation.backing.take().is_some();
        let (kind, bytes, device) = (allocation.kind, allocation.bytes, allocation.device);
        match kind {
            Kind::Pool(pool) => self.return_to_pool(pool, bytes),
            Kind::Plain | Kind::Graph if was_backed => self.devices[device].used -= bytes,
            _ => {}
        }
        // A graph makes its allocation at the same address each time.
        if kind != Kind::Graph {
            self.allocations.entries.remove(&address);
        }
    }

    fn free_on_host(&mut self, address: u64, kind: Kind) -> Result {
        self.current()?;
        self.check_safe_during_capture()?;
        self.disown(address, |it| it == kind)?;
        (0..self.devices.len()).for_each(|device| self.drain(device));
        self.release(address);
        Ok(())
    }

    /// Numbered as `CUpointer_attribute` is. An unknown pointer has zero for each.
    fn pointer_attribute(&self, attribute: u32, out: Out<u64>, address: u64) -> Result {
        let found = self.allocations.known(address);
        let value = found.map_or(0, |(start, it)| match (attribute, it.kind) {
            // Memory from a pool belongs to a device, and to no context.
            (1, Kind::Pool(_) | Kind::Graph) => 0,
            (1, _) => handle_of(it.device),
            (2, _) => 2 - u64::from(it.is_on_host()),
            (3, _) | (4, Kind::Pinned | Kind::Registered) => address,
            (7 | 11, _) => start,
            (9, _) => it.device as u64,
            (12, _) => it.bytes,
            (13, _) => 1,
            (16, _) => 3,
            (17, Kind::Pool(pool)) => pool,
            _ => 0,
        });
        match attribute {
            1 | 3 | 4 | 7 | 11 | 12 | 17 => out.set(value),
            9 if found.is_none() => out.cast().set(-2),
            2 | 6 | 8 | 9 | 13 | 16 => out.cast().set(value as u32),
            _ => Err(error!(NOT_SUPPORTED, "pointer attribute {attribute} is not emulated")),
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuMemGetInfo_v2(free: Out<u64>, total: Out<u64>) -> Code {
    call("cuMemGetInfo", |driver| {
        free.set_if_wanted(driver.free_bytes(driver.current()?))?;
        total.set_if_wanted(driver.settings.memory)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemAlloc_v2(address: Out<u64>, bytes: u64) -> Code {
    call("cuMemAlloc", |driver| {
        let device = driver.current()?;
        driver.check_safe_during_capture()?;
        require!(bytes > 0, INVALID_VALUE, "the size is zero");
        if bytes > driver.free_bytes(device) {
            return Err(error::OUT_OF_MEMORY.into());
        }
        let backing = Backing::poisoned(bytes as usize)?;
        driver.devices[device].used += bytes;
        address.set(driver.allocations.add(device, Kind::Plain, bytes, Some(backing)))
    })
}

/// It waits for the device, except for stream-ordered memory, whose users the caller must wait for.
#[unsafe(no_mangle)]
extern "C" fn cuMemFree_v2(address: u64) -> Code {
    call("cuMemFree", |driver| {
        driver.current()?;
        driver.check_safe_during_capture()?;
        if address == 0 {
            return Ok(());
        }
        let (kind, device) =
            driver.disown(address, |it| matches!(it, Kind::Plain | Kind::Pool(_) | Kind::Graph))?;
        if kind == Kind::Plain {
            driver.drain(device);
        }
        driver.release(address);
        driver.check_health(device)
    })
}

fn allocate_on_host(name: &str, address: Out<u64>, bytes: u64, flags: u32) -> Code {
    call(name, |driver| {
        let device = driver.current()?;
        driver.check_safe_during_capture()?;
        require!(flags < 8, INVALID_VALUE, "{flags:#x} has unknown flags");
        if bytes == 0 {
            return address.set(0);
        }
        address.set(driver.allocations.add(
            device,
            Kind::Pinned,
            bytes,
            Some(Backing::poisoned(bytes as usize)?),
        ))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemHostAlloc(address: Out<u64>, bytes: u64, flags: u32) -> Code {
    allocate_on_host("cuMemHostAlloc", address, bytes, flags)
}

#[unsafe(no_mangle)]
extern "C" fn cuMemAllocHost_v2(address: Out<u64>, bytes: u64) -> Code {
    allocate_on_host("cuMemAllocHost", address, bytes, 0)
}

#[unsafe(no_mangle)]
extern "C" fn cuMemFreeHost(address: u64) -> Code {
    call("cuMemFreeHost", |driver| {
        if address == 0 { Ok(()) } else { driver.free_on_host(address, Kind::Pinned) }
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemHostRegister_v2(address: u64, bytes: u64, flags: u32) -> Code {
    call("cuMemHostRegister", |driver| {
        let device = driver.current()?;
        driver.check_safe_during_capture()?;
        require!(
            address != 0 && bytes > 0 && flags < 16,
            INVALID_VALUE,
            "the range is empty or a flag is unknown"
        );
        let last = driver.allocations.entries.range(..address.saturating_add(bytes)).next_back();
        let is_new = last.is_none_or(|(start, it)| start + it.bytes <= address);
        require!(is_new, HOST_MEMORY_ALREADY_REGISTERED, "the range overlaps a known one");
        // SAFETY: the caller must keep the range valid until it unregisters it, which drops this.
        let backing = unsafe { Backing::borrowed(address as usize, bytes as usize) };
        driver.allocations.add(device, Kind::Registered, bytes, Some(backing));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemHostUnregister(address: u64) -> Code {
    call("cuMemHostUnregister", |driver| {
        require!(
            driver.allocations.entries.contains_key(&address),
            HOST_MEMORY_NOT_REGISTERED,
            "{address:#x} is unknown"
        );
        driver.free_on_host(address, Kind::Registered)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemHostGetDevicePointer_v2(on_device: Out<u64>, address: u64, flags: u32) -> Code {
    call("cuMemHostGetDevicePointer", |driver| {
        driver.current()?;
        let is_pinned = driver.allocations.around(address).is_some_and(|(_, it)| it.is_on_host());
        require!(
            is_pinned && flags == 0,
            INVALID_VALUE,
            "{address:#x} is not pinned, or a flag is set"
        );
        on_device.set(address)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemGetAddressRange_v2(base: Out<u64>, bytes: Out<u64>, address: u64) -> Code {
    call("cuMemGetAddressRange", |driver| {
        driver.current()?;
        let found = driver.allocations.known(address);
        let (start, allocation) = found.ok_or(error::NOT_FOUND)?;
        base.set_if_wanted(start)?;
        bytes.set_if_wanted(allocation.bytes)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuPointerGetAttribute(out: Out<u64>, attribute: u32, address: u64) -> Code {
    call("cuPointerGetAttribute", |driver| {
        let found = driver.allocations.known(address);
        found.filter(|(_, it)| attribute != 4 || it.is_on_host()).ok_or(error::INVALID_VALUE)?;
        driver.pointer_attribute(attribute, out, address)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuPointerGetAttributes(
    count: u32,
    attributes: In<u32>,
    outs: In<Out<u64>>,
    address: u64,
) -> Code {
    call("cuPointerGetAttributes", |driver| {
        (0..count as usize)
            .try_for_each(|at| driver.pointer_attribute(attributes.at(at)?, outs.at(at)?, address))
    })
}

/// The bytes that the caller has allocated on a device, and has not yet asked to free.
#[unsafe(no_mangle)]
extern "C" fn cudaEmulatorLiveBytes(device: i32) -> u64 {
    let mut total = 0;
    call("cudaEmulatorLiveBytes", |driver| {
        let live = driver
            .allocations
            .entries
            .values()
            .filter(|it| it.is_owned && it.device == device as usize);
        total = live
            .filter(|it| matches!(it.kind, Kind::Plain | Kind::Pool(_) | Kind::Graph))
            .map(|it| it.bytes)
            .sum();
        Ok(())
    });
    total
}
