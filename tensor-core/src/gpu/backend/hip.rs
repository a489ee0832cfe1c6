//! Finds AMD GPUs.

use cubecl::Runtime;
use cubecl::hip::{AmdDevice, HipRuntime};

use super::client::{Client, Dialect};
use crate::gpu::device::Adapter;

pub fn adapters() -> Vec<Adapter> {
    if !cubecl_hip_sys::is_available() {
        return Vec::new();
    }
    let adapter = |index| Adapter {
        backend: "hip",
        name: format!("AMD GPU (hip:{index})"),
        is_software: false,
        start: Box::new(move || {
            Client::<HipRuntime>::start(&AmdDevice { index }, Dialect::Cpp, None)
        }),
    };
    (0..HipRuntime::enumerate_all_devices(&()).len()).map(adapter).collect()
}
