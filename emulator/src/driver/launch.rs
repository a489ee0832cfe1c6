//! Launches, and the attributes and limits of functions.

use super::device::{MAX_BLOCK, MAX_GRID, MAX_THREADS};
use super::module::Function;
use super::queue::Work;
use super::{Handle, call};
use crate::error::{Code, Result, error, require};
use crate::ffi::{In, Out};
use crate::machine::Launch;

fn check_limits(function: &Function, launch: &Launch) -> Result {
    let &Launch { grid, block, dynamic_shared, .. } = launch;
    let within = |extents: [u32; 3], limits: [u32; 3]| {
        extents.iter().zip(limits).all(|(it, limit)| (1..=limit).contains(it))
    };
    require!(within(grid, MAX_GRID), INVALID_VALUE, "the grid {grid:?} is empty or too large");
    require!(within(block, MAX_BLOCK), INVALID_VALUE, "the block {block:?} is empty or too large");
    let (threads, bound) = (block.iter().product::<u32>(), function.launch_bound);
    require!(threads <= bound, INVALID_VALUE, "the block {block:?} has more than {bound} threads");
    let is_as_required = function.required_block.is_none_or(|it| it == block);
    require!(
        is_as_required,
        INVALID_VALUE,
        "the block {block:?} is not the one that the kernel requires"
    );
    let (registers, allowed) = (function.registers, function.max_dynamic_shared);
    let registers_fit = threads <= function.threads_that_fit();
    require!(
        registers_fit,
        LAUNCH_OUT_OF_RESOURCES,
        "{threads} threads cannot each have {registers} registers"
    );
    require!(
        dynamic_shared <= allowed,
        INVALID_VALUE,
        "{dynamic_shared} bytes of dynamic shared memory exceed the function's {allowed}"
    );
    Ok(())
}

/// The arguments come one by one, or packed in a buffer that `extra` names.
fn pack_parameters(
    function: &Function,
    arguments: In<In<u8>>,
    extra: In<usize>,
) -> Result<Vec<u8>> {
    const BUFFER_POINTER: usize = 1;
    const BUFFER_SIZE: usize = 2;
    let layout = &function.kernel.layout;
    let mut packed = vec![0; layout.parameter_bytes() as usize];
    if extra.is_null() {
        for (index, range) in layout.parameters.iter().enumerate() {
            let place = &mut packed[range.start as usize..range.end as usize];
            place.copy_from_slice(&arguments.at(index)?.first(place.len())?);
        }
        return Ok(packed);
    }
    require!(arguments.is_null(), INVALID_VALUE, "the arguments are given in both ways");
    let (mut buffer, mut size, mut at) = (None, 0, 0);
    loop {
        match extra.at(at)? {
            0 => break,
            BUFFER_POINTER => buffer = Some(extra.cast::<In<u8>>().at(at + 1)?),
            BUFFER_SIZE => size = extra.cast::<In<usize>>().at(at + 1)?.get()?,
            other => return Err(error!(INVALID_VALUE, "there is no launch option {other}")),
        }
        at += 2;
    }
    require!(
        size == packed.len(),
        INVALID_VALUE,
        "the arguments take {} bytes, not {size}",
        packed.len()
    );
    buffer.ok_or_else(|| error!(INVALID_VALUE, "no buffer is given"))?.first(size)
}

#[unsafe(no_mangle)]
extern "C" fn cuLaunchKernel(
    function: Handle,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    dynamic_shared: u32,
    stream: Handle,
    arguments: In<In<u8>>,
    extra: In<usize>,
) -> Code {
    call("cuLaunchKernel", |driver| {
        let (stream, device) = driver.stream(stream)?;
        let function = driver.functions.get(function)?;
        require!(function.device == device, INVALID_HANDLE, "the function is of another context");
        let parameters = pack_parameters(function, arguments, extra)?;
        let launch = Launch {
            grid: [grid_x, grid_y, grid_z],
            block: [block_x, block_y, block_z],
            dynamic_shared,
            parameters,
        };
        check_limits(function, &launch)?;
        let work =
            Work::Kernel { kernel: function.kernel.clone(), module: function.module, launch };
        driver.submit(stream, work)
    })
}

/// Numbered as `CUfunction_attribute` is.
#[unsafe(no_mangle)]
extern "C" fn cuFuncGetAttribute(value: Out<u32>, attribute: u32, function: Handle) -> Code {
    call("cuFuncGetAttribute", |driver| {
        driver.current()?;
        let function = driver.functions.get(function)?;
        value.set(match attribute {
            0 => function.max_threads(),
            1 => function.static_shared(),
            // The PTX's local memory says nothing of what the assembler leaves, so that reads as none.
            2 | 3 | 7 | 10..=15 => 0,
            4 => function.registers,
            5 | 6 => function.target,
            8 => function.max_dynamic_shared,
            9 => function.carveout as u32,
            _ => return Err(error!(INVALID_VALUE, "there is no function attribute {attribute}")),
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuFuncSetAttribute(function: Handle, attribute: u32, value: i32) -> Code {
    call("cuFuncSetAttribute", |driver| {
        driver.current()?;
        let function = driver.functions.get(function)?;
        let room = driver.settings.shared_limit() - function.static_shared();
        match attribute {
            8 if value as u32 <= room => function.max_dynamic_shared = value as u32,
            8 => {
                return Err(error!(
                    INVALID_VALUE,
                    "{value} bytes of dynamic shared memory exceed the device's {room}"
                ));
            }
            9 if (-1..=100).contains(&value) => function.carveout = value,
            _ => {
                return Err(error!(
                    INVALID_VALUE,
                    "function attribute {attribute} cannot be set to {value}"
                ));
            }
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
    blocks: Out<u32>,
    function: Handle,
    threads: u32,
    dynamic_shared: usize,
) -> Code {
    call("cuOccupancyMaxActiveBlocksPerMultiprocessor", |driver| {
        driver.current()?;
        require!(
            (1..=MAX_THREADS).contains(&threads),
            INVALID_VALUE,
            "a block cannot have {threads} threads"
        );
        let (function, settings) = (driver.functions.get(function)?, &driver.settings);
        if dynamic_shared > function.max_dynamic_shared as usize {
            return blocks.set(0);
        }
        let shared = function.static_shared() + dynamic_shared as u32 + settings.reserved_shared();
        let by_shared = (settings.shared_limit() + settings.reserved_shared()) / shared.max(1);
        let by_threads = settings.threads_per_multiprocessor().min(function.threads_that_fit())
            / threads.next_multiple_of(32);
        blocks.set(by_shared.min(by_threads).min(settings.blocks_per_multiprocessor()))
    })
}
