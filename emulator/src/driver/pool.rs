//! Stream-ordered allocation, and the pools that it draws on.

use super::allocations::Kind;
use super::queue::Work;
use super::{Driver, Handle, call};
use crate::error::{self, Code, Result, error, require};
use crate::ffi::{In, Out};

#[derive(Default)]
pub struct Pool {
    pub device: usize,
    /// The bytes that it holds of the device's, and those of them that are allocated.
    pub reserved: u64,
    used: u64,
    most_reserved: u64,
    most_used: u64,
    release_threshold: u64,
    /// Zero for none.
    limit: u64,
    forbids_reuse: [bool; 3],
    /// It lingers until its last allocation is freed.
    is_destroyed: bool,
}

/// The start of `CUmemPoolProps`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Properties {
    allocation_type: u32,
    handle_types: u32,
    location_type: u32,
    device: i32,
    security_attributes: usize,
    limit: u64,
}

impl Pool {
    pub fn new(device: usize) -> Self {
        Self { device, ..Self::default() }
    }

    pub fn forget_memory(&mut self) {
        (self.reserved, self.used) = (0, 0);
    }

    fn trim(&mut self, keep: u64) {
        self.reserved = self.reserved.min(keep.max(self.used));
    }

    /// What a pool does whenever the host waits for its device.
    pub fn trim_to_threshold(&mut self) {
        self.trim(self.release_threshold);
    }
}

impl Driver {
    fn check_pools(&self) -> Result {
        require!(self.settings.pools, NOT_SUPPORTED, "the device has no memory pools");
        Ok(())
    }

    fn pool(&mut self, handle: Handle) -> Result<&mut Pool> {
        let pool = self.pools.entries.get_mut(&handle).filter(|it| !it.is_destroyed);
        pool.ok_or_else(|| error!(INVALID_VALUE, "{handle:#x} is no live pool"))
    }

    pub fn return_to_pool(&mut self, handle: Handle, bytes: u64) {
        if let Ok(pool) = self.pools.get(handle) {
            pool.used -= bytes;
            if pool.is_destroyed {
                pool.trim(0);
            }
        }
    }

    fn take_from_pool(&mut self, handle: Handle, bytes: u64) -> Result<bool> {
        let device = self.pool(handle)?.device;
        let free = self.free_bytes(device);
        let pool = self.pool(handle)?;
        let used = pool.used.saturating_add(bytes);
        let fits = used <= pool.reserved + free && (pool.limit == 0 || used <= pool.limit);
        if fits {
            (pool.used, pool.reserved) = (used, pool.reserved.max(used));
            (pool.most_used, pool.most_reserved) =
                (pool.most_used.max(used), pool.most_reserved.max(pool.reserved));
        }
        Ok(fits)
    }

    fn allocate_in_order(
        &mut self,
        bytes: u64,
        pool: Option<Handle>,
        stream: Handle,
    ) -> Result<u64> {
        self.check_pools()?;
        let (stream, own_device) = self.stream(stream)?;
        let pool = pool.unwrap_or(self.devices[own_device].current_pool);
        let device = self.pool(pool)?.device;
        self.check_can_submit(stream)?;
        if bytes == 0 {
            return Ok(0);
        }
        let is_captured = self.capture_of(stream).is_some();
        let fits = if is_captured {
            bytes <= self.settings.memory
        } else {
            self.check_safe_during_capture()?;
            self.take_from_pool(pool, bytes)? || {
                // A real pool would hand on the memory whose frees are still queued.
                self.run_queued_frees(device);
                self.take_from_pool(pool, bytes)?
            }
        };
        if !fits {
            return Err(error::OUT_OF_MEMORY.into());
        }
        let address = self.allocations.add(
            device,
            if is_captured { Kind::Graph } else { Kind::Pool(pool) },
            bytes,
            None,
        );
        self.submit(stream, Work::Allocate(address)).map(|()| address)
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuMemAllocAsync(address: Out<u64>, bytes: u64, stream: Handle) -> Code {
    call("cuMemAllocAsync", |driver| address.set(driver.allocate_in_order(bytes, None, stream)?))
}

#[unsafe(no_mangle)]
extern "C" fn cuMemAllocFromPoolAsync(
    address: Out<u64>,
    bytes: u64,
    pool: Handle,
    stream: Handle,
) -> Code {
    call("cuMemAllocFromPoolAsync", |driver| {
        address.set(driver.allocate_in_order(bytes, Some(pool), stream)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemFreeAsync(address: u64, stream: Handle) -> Code {
    call("cuMemFreeAsync", |driver| {
        driver.check_pools()?;
        let (stream, _) = driver.stream(stream)?;
        driver.check_can_submit(stream)?;
        if address == 0 {
            return Ok(());
        }
        if let Some(capture) = driver.capture_of(stream) {
            let is_graphs =
                driver.allocations.entries.get(&address).is_some_and(|it| it.kind == Kind::Graph);
            require!(
                is_graphs,
                INVALID_VALUE,
                "a capture may free only what a graph allocated, not {address:#x}"
            );
            let nodes = &driver.captures.get(capture)?.nodes;
            let is_freed =
                nodes.iter().any(|it| matches!(*it, Work::Free(freed) if freed == address));
            require!(!is_freed, INVALID_VALUE, "the capture has already freed {address:#x}");
        } else {
            driver.check_safe_during_capture()?;
            driver.disown(address, |it| matches!(it, Kind::Plain | Kind::Pool(_) | Kind::Graph))?;
        }
        driver.submit(stream, Work::Free(address))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetDefaultMemPool(pool: Out<Handle>, device: i32) -> Code {
    call("cuDeviceGetDefaultMemPool", |driver| {
        driver.check_pools()?;
        pool.set(driver.devices[driver.ordinal(device)?].default_pool)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetMemPool(pool: Out<Handle>, device: i32) -> Code {
    call("cuDeviceGetMemPool", |driver| {
        driver.check_pools()?;
        pool.set(driver.devices[driver.ordinal(device)?].current_pool)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceSetMemPool(device: i32, pool: Handle) -> Code {
    call("cuDeviceSetMemPool", |driver| {
        let device = driver.ordinal(device)?;
        require!(
            driver.pool(pool)?.device == device,
            INVALID_VALUE,
            "the pool is another device's"
        );
        driver.devices[device].current_pool = pool;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemPoolCreate(pool: Out<Handle>, properties: In<Properties>) -> Code {
    call("cuMemPoolCreate", |driver| {
        driver.check_pools()?;
        let Properties {
            allocation_type,
            handle_types,
            location_type,
            device,
            security_attributes,
            limit,
        } = properties.get()?;
        let is_plain =
            (allocation_type, handle_types, location_type, security_attributes) == (1, 0, 1, 0);
        require!(is_plain, INVALID_VALUE, "a pool must be pinned, on a device and not exportable");
        let device = driver.ordinal(device)?;
        pool.set(driver.pools.add(Pool { limit, ..Pool::new(device) }))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemPoolDestroy(handle: Handle) -> Code {
    call("cuMemPoolDestroy", |driver| {
        let device = driver.pool(handle)?.device;
        let device = &mut driver.devices[device];
        require!(
            handle != device.default_pool,
            INVALID_VALUE,
            "a default pool cannot be destroyed"
        );
        if device.current_pool == handle {
            device.current_pool = device.default_pool;
        }
        let pool = driver.pool(handle)?;
        (pool.is_destroyed, pool.reserved) = (true, pool.used);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemPoolTrimTo(pool: Handle, keep: u64) -> Code {
    call("cuMemPoolTrimTo", |driver| driver.pool(pool).map(|it| it.trim(keep)))
}

#[unsafe(no_mangle)]
extern "C" fn cuMemPoolGetAttribute(pool: Handle, attribute: u32, value: Out<u64>) -> Code {
    call("cuMemPoolGetAttribute", |driver| {
        let pool = driver.pool(pool)?;
        match attribute {
            1..=3 => value.cast().set(i32::from(!pool.forbids_reuse[attribute as usize - 1])),
            4 => value.set(pool.release_threshold),
            5 => value.set(pool.reserved),
            6 => value.set(pool.most_reserved),
            7 => value.set(pool.used),
            8 => value.set(pool.most_used),
            _ => Err(error!(INVALID_VALUE, "there is no pool attribute {attribute}")),
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemPoolSetAttribute(pool: Handle, attribute: u32, value: In<u64>) -> Code {
    call("cuMemPoolSetAttribute", |driver| {
        let pool = driver.pool(pool)?;
        match attribute {
            1..=3 => pool.forbids_reuse[attribute as usize - 1] = value.cast::<i32>().get()? == 0,
            4 => pool.release_threshold = value.get()?,
            6 if value.get()? == 0 => pool.most_reserved = pool.reserved,
            8 if value.get()? == 0 => pool.most_used = pool.used,
            _ => {
                return Err(error!(
                    INVALID_VALUE,
                    "pool attribute {attribute} cannot be set to that"
                ));
            }
        }
        Ok(())
    })
}
