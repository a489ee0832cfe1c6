//! Loading code.

use super::allocations::Kind;
use super::backing::Backing;
use super::device::{DEFAULT_SHARED, MAX_THREADS, REGISTERS};
use super::{Driver, Handle, call};
use crate::error::{self, Code, Result, error, require};
use crate::ffi::{Out, Text};
use crate::image::{Cubin, architecture, ptx_runs_on, ptx_version};
use crate::machine::program::Kernel;
use crate::ptx::{self, Operand, Space};
use std::collections::HashMap;
use std::sync::Arc;

/// For code that no assembler has counted.
const ASSUMED_REGISTERS: u32 = 32;

pub struct Module {
    pub device: usize,
    globals: HashMap<String, u64>,
}

pub struct Function {
    pub device: usize,
    pub module: Handle,
    pub kernel: Arc<Kernel>,
    pub target: u32,
    pub registers: u32,
    pub launch_bound: u32,
    pub required_block: Option<[u32; 3]>,
    pub max_dynamic_shared: u32,
    pub carveout: i32,
}

impl Function {
    /// Registers go to threads in eights, and to a block in fours of warps.
    pub fn threads_that_fit(&self) -> u32 {
        REGISTERS / self.registers.max(1).next_multiple_of(8) / 128 * 128
    }

    pub fn max_threads(&self) -> u32 {
        self.launch_bound.min(self.threads_that_fit())
    }

    pub fn static_shared(&self) -> u32 {
        self.kernel.layout.static_shared_bytes as u32
    }
}

impl Driver {
    fn load(&mut self, image: &[u8]) -> Result<Handle> {
        let (device, arch, version) = (self.current()?, self.settings.arch, self.version);
        let image = String::from_utf8_lossy(image);
        let cubin = Cubin::decode(&image);
        let is_ptx = !image.starts_with('\x7f') && image.contains(".version");
        require!(
            cubin.is_some() || is_ptx,
            INVALID_IMAGE,
            "the image is neither PTX nor a whole emulated cubin"
        );
        cubin.as_ref().map(|it| it.check(arch, version)).transpose()?;
        let code = ptx::parse(cubin.as_ref().map_or(&image, |it| it.ptx))?;
        let is_readable =
            cubin.is_some() || code.version <= ptx_version((version / 1000, version % 1000 / 10));
        require!(is_readable, UNSUPPORTED_PTX_VERSION, "the PTX is too new for driver {version}");
        require!(
            ptx_runs_on(code.target, arch)?,
            INVALID_PTX,
            "PTX for {} does not run on sm_{arch}",
            code.target
        );
        let module = self.modules.add(Module { device, globals: HashMap::new() });
        let filled = self.add_variables(module, device, &code);
        let filled =
            filled.and_then(|()| self.add_functions(module, device, &code, cubin.as_ref()));
        if filled.is_err() {
            self.unload(module)?;
        }
        filled.map(|()| module)
    }

    fn add_variables(&mut self, module: Handle, device: usize, code: &ptx::Module) -> Result {
        let globals = &mut self.modules.get(module)?.globals;
        for variable in
            code.variables.iter().filter(|it| matches!(it.space, Space::Global | Space::Const))
        {
            let mut backing = Backing::poisoned(variable.bytes as usize)?;
            backing.fill(0, variable.bytes as usize, &[0])?;
            let width = variable.element.bytes() as usize;
            for (index, value) in variable.initial.iter().enumerate() {
                let bits = match *value {
                    Operand::Literal(literal) => Some(literal.bits(variable.element)),
                    Operand::Name(name, offset) => {
                        globals.get(name).map(|it| it.wrapping_add(offset))
                    }
                    _ => None,
                };
                let bits = bits.ok_or_else(|| {
                    error!(INVALID_PTX, "the value of `{}` is not emulated", variable.name)
                })?;
                backing.fill(index * width, width, &bits.to_le_bytes()[..width])?;
            }
            let address = self.allocations.add(
                device,
                Kind::Variable(variable.space),
                variable.bytes,
                Some(backing),
            );
            globals.insert(variable.name.to_owned(), address);
        }
        Ok(())
    }

    fn add_functions(
        &mut self,
        module: Handle,
        device: usize,
        code: &ptx::Module,
        cubin: Option<&Cubin>,
    ) -> Result {
        for function in code.functions.iter().filter(|it| it.is_kernel) {
            let kernel = crate::lower::lower(code, function, &self.modules.get(module)?.globals)?;
            let spare = u64::from(DEFAULT_SHARED).checked_sub(kernel.layout.static_shared_bytes);
            let spare = spare.ok_or_else(|| {
                error!(INVALID_PTX, "`{}` has too much static shared memory", kernel.name)
            })?;
            self.functions.add(Function {
                device,
                module,
                kernel: Arc::new(kernel),
                target: architecture(code.target)?,
                registers: cubin
                    .and_then(|it| it.registers_of(function.name))
                    .unwrap_or(ASSUMED_REGISTERS),
                launch_bound: function.max_threads.unwrap_or(MAX_THREADS).min(MAX_THREADS),
                required_block: function.required_block,
                max_dynamic_shared: spare as u32,
                carveout: -1,
            });
        }
        Ok(())
    }

    fn unload(&mut self, module: Handle) -> Result {
        self.modules.remove(module)?.globals.into_values().for_each(|it| self.release(it));
        self.functions.entries.retain(|_, it| it.module != module);
        Ok(())
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuModuleLoadData(module: Out<Handle>, image: Text) -> Code {
    call("cuModuleLoadData", |driver| module.set(driver.load(image.text()?.to_bytes())?))
}

#[unsafe(no_mangle)]
extern "C" fn cuModuleLoad(module: Out<Handle>, path: Text) -> Code {
    call("cuModuleLoad", |driver| {
        let image =
            std::fs::read(&*path.text()?.to_string_lossy()).map_err(|_| error::FILE_NOT_FOUND)?;
        module.set(driver.load(image.strip_suffix(&[0]).unwrap_or(&image))?)
    })
}

/// It waits for the device, which may be running the code.
#[unsafe(no_mangle)]
extern "C" fn cuModuleUnload(module: Handle) -> Code {
    call("cuModuleUnload", |driver| {
        let device = driver.current()?;
        require!(
            driver.modules.get(module)?.device == device,
            INVALID_CONTEXT,
            "the module is of another context"
        );
        driver.drain(device);
        driver.unload(module)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuModuleGetFunction(function: Out<Handle>, module: Handle, name: Text) -> Code {
    call("cuModuleGetFunction", |driver| {
        driver.current()?;
        driver.modules.get(module)?;
        let name = name.text()?.to_string_lossy();
        let found =
            driver.functions.handles(|it| it.module == module && it.kernel.name == name).pop();
        function.set(found.ok_or_else(|| error!(NOT_FOUND, "the module has no kernel `{name}`"))?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuModuleGetGlobal_v2(
    address: Out<u64>,
    bytes: Out<u64>,
    module: Handle,
    name: Text,
) -> Code {
    call("cuModuleGetGlobal", |driver| {
        driver.current()?;
        let start = driver
            .modules
            .get(module)?
            .globals
            .get(&*name.text()?.to_string_lossy())
            .ok_or(error::NOT_FOUND)?;
        address.set_if_wanted(*start)?;
        bytes.set_if_wanted(driver.allocations.entries[start].bytes)
    })
}
