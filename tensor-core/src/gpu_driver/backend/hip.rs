//! Finds AMD GPUs, and does on them what CubeCL does badly.

use std::ffi::CStr;
use std::process::Command;

use cubecl::Runtime;
use cubecl::future::block_on;
use cubecl::hip::{AmdDevice, HipRuntime};
use cubecl::prelude::ComputeClient;
use cubecl::server::Handle;
use cubecl_hip_sys::{self as sys, HIP_SUCCESS, hipError_t};

use super::client::{Client, Platform, caught};
use super::target::Dialect;
use crate::gpu_compiler::capabilities::Capabilities;
use crate::gpu_driver::interface::Adapter;
use crate::{Error, ErrorKind};

/// How the names of the architectures that CubeCL knows begin. It panics at any other.
const ARCHITECTURES: [&str; 6] = ["gfx10", "gfx11", "gfx12", "gfx908", "gfx90a", "gfx94"];

/// The error says why there is no device, and what to do about it.
pub fn adapters() -> Result<Vec<Adapter>, String> {
    if !sys::is_available() {
        return Err("ROCm's libraries `amdhip64` and `hiprtc` were not found; install ROCm, or \
                    set ROCM_PATH to its folder"
            .into());
    }
    let mut count = 0;
    // SAFETY: the library is loaded, and the call writes one integer.
    let counted = outcome(unsafe { sys::hipGetDeviceCount(&mut count) });
    if counted.is_err() || count == 0 {
        let why = counted.err().map(|why| format!(" ({why})")).unwrap_or_default();
        return Err(format!(
            "ROCm found no GPU{why}; check that the `amdgpu` driver is loaded, that you may open \
             /dev/kfd, and that HIP_VISIBLE_DEVICES hides nothing"
        ));
    }
    // CubeCL runs this at each compilation, and panics if it is missing or complains.
    let headers = Command::new(sys::HIPCONFIG).arg("-p").output();
    if !headers.is_ok_and(|output| output.stderr.is_empty()) {
        return Err("`hipconfig`, which finds ROCm's headers, does not run cleanly; install \
                    ROCm's development files and put its `bin` folder on the PATH"
            .into());
    }
    let cards = (0..count).map(Card::describe).collect::<Result<Vec<_>, _>>()?;
    let (known, unknown): (Vec<_>, Vec<_>) = cards.into_iter().partition(Card::is_known);
    if let ([], [Card { model, architecture, .. }, ..]) = (&known[..], &unknown[..]) {
        return Err(format!(
            "{model} is a {architecture}, which CubeCL cannot compile for; use the wgpu back end"
        ));
    }
    Ok(known.into_iter().enumerate().map(|(position, card)| card.adapter(position)).collect())
}

#[derive(Clone)]
struct Card {
    index: usize,
    model: String,
    architecture: String,
}

impl Card {
    fn describe(index: i32) -> Result<Self, String> {
        // SAFETY: it is a C structure of numbers, for which zeros are valid.
        let mut properties: sys::hipDeviceProp_tR0600 = unsafe { std::mem::zeroed() };
        // SAFETY: the library is loaded, and the call writes one such structure.
        outcome(unsafe { sys::hipGetDevicePropertiesR0600(&mut properties, index) })
            .map_err(|why| format!("ROCm cannot describe GPU {index} ({why}); reinstall it"))?;
        let [model, architecture] = [properties.name, properties.gcnArchName].map(|text| {
            text.iter()
                .take_while(|&&it| it != 0)
                .map(|it| char::from(it.to_ne_bytes()[0]))
                .collect()
        });
        Ok(Self { index: index as usize, model, architecture })
    }

    fn is_known(&self) -> bool {
        ARCHITECTURES.iter().any(|start| self.architecture.starts_with(start))
    }

    fn adapter(self, position: usize) -> Adapter {
        Adapter {
            backend: "hip",
            name: format!("{} (hip:{position})", self.model),
            is_software: false,
            start: Box::new(move || {
                let client = caught(|| HipRuntime::client(&AmdDevice { index: self.index }));
                let client = client.map_err(|why| {
                    Error::new(ErrorKind::Device, format!("{} failed to start: {why}", self.model))
                })?;
                Ok(Box::new(Client::new(client, Dialect::Hip.into(), self.clone())))
            }),
        }
    }
}

impl Platform<HipRuntime> for Card {
    fn correct(&self, capabilities: &mut Capabilities) {
        // CubeCL writes RDNA 3's instructions for RDNA 1, 2 and 4 too, which lack them.
        if !self.architecture.starts_with("gfx11") {
            capabilities.tensor_cores.clear();
        }
    }

    fn write(
        &self,
        client: &ComputeClient<HipRuntime>,
        to: &Handle,
        bytes: &[u8],
    ) -> Result<(), String> {
        // The copy is not on CubeCL's stream, where work may still use the memory's last contents.
        block_on(client.sync()).map_err(|error| error.to_string())?;
        let memory = client.get_resource(to.clone()).map_err(|error| error.to_string())?;
        let (to, from) = (memory.resource().ptr, bytes.as_ptr().cast_mut().cast());
        // SAFETY: the memory has room for `bytes`, which are only read, and nothing else uses it.
        outcome(unsafe { sys::hipMemcpyHtoD(to, from, bytes.len()) })?;
        // SAFETY: CubeCL has made the device current on its thread.
        outcome(unsafe { sys::hipDeviceSynchronize() })
    }
}

fn outcome(status: hipError_t) -> Result<(), String> {
    if status == HIP_SUCCESS {
        return Ok(());
    }
    // SAFETY: HIP gives a static C string for every status.
    Err(unsafe { CStr::from_ptr(sys::hipGetErrorString(status)) }.to_string_lossy().into_owned())
}

#[cfg(test)]
mod tests {
    use cubecl::Compiler;
    use cubecl::hip::runtime::HipCompiler;
    use cubecl::prelude::{CubeDim, ExecutionMode};

    use super::Dialect;
    use crate::element::ElementType::{F16, F32};
    use crate::gpu_compiler::capabilities::TensorCore;
    use crate::gpu_compiler::shader::{
        Builder, Fragment, Input, Instruction, Memory, Role, Shader,
    };
    use crate::gpu_driver::backend::translate::{address_type, translate};

    #[test]
    fn a_cube_with_tensor_cores_is_one_plane_wide() {
        let code = Builder::default();
        let (memory, index) = (Memory::Shared(0), code.input(Input::Unit));
        code.emit(Instruction::MoveFragment {
            fragment: 0,
            memory,
            index,
            pitch: 16,
            stores: true,
        });
        let core = TensorCore { operands: F16, shape: [16; 3] };
        let shader = Shader {
            units: 256,
            shared: vec![(F32, 512)],
            fragments: vec![Fragment { core, role: Role::Accumulator, by_columns: false }],
            body: code.finish(),
            ..Shader::default()
        };
        let definition = translate(&shader, Dialect::Hip);
        assert_eq!(definition.cube_dim, CubeDim::new_2d(32, 8));
        let (mode, addresses) = (ExecutionMode::Unchecked, address_type(&shader).unsigned_type());
        let compiled =
            HipCompiler::default().compile(definition, &Default::default(), mode, addresses);
        let source = compiled.unwrap().to_string();
        // CubeCL's row of a fragment, and our position in the cube.
        for part in ["threadIdx.x / uint(16)", "threadIdx.y * blockDim.x"] {
            assert!(source.contains(part), "`{part}` is missing from: {source}");
        }
    }
}
