//! What a device says of itself.

use super::{Driver, call};
use crate::error::{self, Code, Result, require};
use crate::ffi::Out;
use crate::settings::MULTIPROCESSORS;

pub const MAX_THREADS: u32 = 1024;
pub const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
pub const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];
pub const REGISTERS: u32 = 65536;
/// The shared memory that a block may have without opting in.
pub const DEFAULT_SHARED: u32 = 48 << 10;

impl Driver {
    pub fn ordinal(&self, device: i32) -> Result<usize> {
        usize::try_from(device)
            .ok()
            .filter(|&it| it < self.devices.len())
            .ok_or(error::INVALID_DEVICE.into())
    }

    /// Numbered as `CUdevice_attribute` is. Features that are not emulated read as absent.
    fn attribute(&self, attribute: usize, device: usize) -> Result<u32> {
        require!(
            (1..=147).contains(&attribute),
            INVALID_VALUE,
            "there is no device attribute {attribute}"
        );
        let settings = &self.settings;
        Ok(match attribute {
            1 => MAX_THREADS,
            2..=4 => MAX_BLOCK[attribute - 2],
            5..=7 => MAX_GRID[attribute - 5],
            8 => DEFAULT_SHARED,
            9 => 64 << 10,         // Constant memory.
            10 => 32,              // Warp size.
            11 => i32::MAX as u32, // Pitch.
            12 | 82 => REGISTERS,
            13 | 36 => 1_000_000, // Clock rates.
            14 | 30 => 512,       // Texture and surface alignment.
            // Overlap, mapped and registered host memory, concurrency, unified addresses, priorities, caches.
            15 | 19 | 31 | 40 | 41 | 78..=80 | 91 | 99 => 1,
            16 => MULTIPROCESSORS as u32,
            33 => settings.visible[device] as u32 + 1, // PCI bus.
            37 => 256,                                 // Memory bus width.
            38 => 4 << 20,                             // L2 cache.
            39 => settings.threads_per_multiprocessor(),
            51 => 32, // Pitch alignment.
            75 => settings.arch / 10,
            76 => settings.arch % 10,
            81 => settings.shared_limit() + settings.reserved_shared(),
            97 => settings.shared_limit(),
            106 => settings.blocks_per_multiprocessor(),
            111 => settings.reserved_shared(),
            115 => settings.pools.into(),
            127 => (settings.arch >= 90).into(), // Tensor maps.
            _ => 0,
        })
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetCount(count: Out<i32>) -> Code {
    call("cuDeviceGetCount", |driver| count.set(driver.devices.len() as i32))
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGet(device: Out<i32>, ordinal: i32) -> Code {
    call("cuDeviceGet", |driver| device.set(driver.ordinal(ordinal)? as i32))
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetName(name: Out<u8>, capacity: i32, device: i32) -> Code {
    call("cuDeviceGetName", |driver| {
        driver.ordinal(device)?;
        name.set_text(capacity.max(0) as usize, &format!("emulated sm_{}", driver.settings.arch))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetUuid_v2(uuid: Out<[u8; 16]>, device: i32) -> Code {
    call("cuDeviceGetUuid", |driver| {
        let mut bytes = *b"emulated device ";
        bytes[14] = driver.settings.arch as u8;
        bytes[15] = driver.settings.visible[driver.ordinal(device)?] as u8;
        uuid.set(bytes)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetUuid(uuid: Out<[u8; 16]>, device: i32) -> Code {
    cuDeviceGetUuid_v2(uuid, device)
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceTotalMem_v2(bytes: Out<u64>, device: i32) -> Code {
    call("cuDeviceTotalMem", |driver| {
        driver.ordinal(device).and_then(|_| bytes.set(driver.settings.memory))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetAttribute(value: Out<u32>, attribute: u32, device: i32) -> Code {
    call("cuDeviceGetAttribute", |driver| {
        value.set(driver.attribute(attribute as usize, driver.ordinal(device)?)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceCanAccessPeer(can: Out<i32>, device: i32, peer: i32) -> Code {
    call("cuDeviceCanAccessPeer", |driver| {
        driver.ordinal(device).and(driver.ordinal(peer)).and_then(|_| can.set(0))
    })
}
