//! NVRTC's entry points.

use super::{INTERNAL_ERROR, Output, Request};
use crate::controls::{enter, lock};
use crate::error::{Code, Error, Result};
use crate::ffi::{In, Out, Text};
use std::collections::BTreeMap;
use std::ffi::{CString, c_char};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

const INVALID_INPUT: Code = 3;
const INVALID_PROGRAM: Code = 4;
const ARCHITECTURES: [i32; 5] = [75, 80, 86, 89, 90];

struct Program {
    request: Request,
    output: Output,
    cubin: Vec<u8>,
}

static PROGRAMS: Mutex<BTreeMap<usize, Program>> = Mutex::new(BTreeMap::new());
static NEXT_HANDLE: AtomicUsize = AtomicUsize::new(1);

/// The pointer types report a null with the driver's code, which NVRTC numbers differently.
fn call(name: &str, body: impl FnOnce() -> Result) -> Code {
    enter(name, INTERNAL_ERROR, || {
        body().map_err(|error| match error.code {
            crate::error::INVALID_VALUE => Error { code: INVALID_INPUT, ..error },
            _ => error,
        })
    })
}

fn with_program<T>(handle: usize, action: impl FnOnce(&mut Program) -> T) -> Result<T> {
    Ok(action(lock(&PROGRAMS).get_mut(&handle).ok_or(INVALID_PROGRAM)?))
}

fn texts(list: In<Text>, count: i32) -> Result<Vec<CString>> {
    let count = usize::try_from(count).map_err(|_| INVALID_INPUT)?;
    list.first(count)?.iter().map(|it| Ok(it.text()?.to_owned())).collect()
}

#[unsafe(no_mangle)]
extern "C" fn nvrtcVersion(major: Out<u32>, minor: Out<u32>) -> Code {
    call("nvrtcVersion", || {
        let version = super::version()?;
        major.set(version.0)?;
        minor.set(version.1)
    })
}

#[unsafe(no_mangle)]
extern "C" fn nvrtcGetNumSupportedArchs(count: Out<i32>) -> Code {
    call("nvrtcGetNumSupportedArchs", || count.set(ARCHITECTURES.len() as i32))
}

#[unsafe(no_mangle)]
extern "C" fn nvrtcGetSupportedArchs(list: Out<i32>) -> Code {
    call("nvrtcGetSupportedArchs", || list.set_all(&ARCHITECTURES))
}

#[unsafe(no_mangle)]
extern "C" fn nvrtcGetErrorString(code: Code) -> *const c_char {
    let name = match code {
        0 => c"NVRTC_SUCCESS",
        1 => c"NVRTC_ERROR_OUT_OF_MEMORY",
        2 => c"NVRTC_ERROR_PROGRAM_CREATION_FAILURE",
        INVALID_INPUT => c"NVRTC_ERROR_INVALID_INPUT",
        INVALID_PROGRAM => c"NVRTC_ERROR_INVALID_PROGRAM",
        5 => c"NVRTC_ERROR_INVALID_OPTION",
        6 => c"NVRTC_ERROR_COMPILATION",
        7 => c"NVRTC_ERROR_BUILTIN_OPERATION_FAILURE",
        INTERNAL_ERROR => c"NVRTC_ERROR_INTERNAL_ERROR",
        _ => c"NVRTC_ERROR unknown",
    };
    name.as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn nvrtcCreateProgram(
    program: Out<usize>,
    source: Text,
    name: Text,
    header_count: i32,
    headers: In<Text>,
    header_names: In<Text>,
) -> Code {
    call("nvrtcCreateProgram", || {
        let request = Request {
            source: source.text()?.to_owned(),
            name: name.text().unwrap_or(c"default_program").to_owned(),
            headers: texts(headers, header_count)?,
            header_names: texts(header_names, header_count)?,
        };
        let handle = NEXT_HANDLE.fetch_add(1, Ordering::Relaxed);
        program.set(handle)?;
        lock(&PROGRAMS)
            .insert(handle, Program { request, output: Output::default(), cubin: Vec::new() });
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn nvrtcDestroyProgram(program: Out<usize>) -> Code {
    call("nvrtcDestroyProgram", || {
        lock(&PROGRAMS).remove(&program.get()?).ok_or(INVALID_PROGRAM)?;
        program.set(0)
    })
}

#[unsafe(no_mangle)]
extern "C" fn nvrtcCompileProgram(program: usize, option_count: i32, options: In<Text>) -> Code {
    call("nvrtcCompileProgram", || {
        let options = texts(options, option_count)?;
        let options: Vec<_> = options.iter().map(|it| it.to_string_lossy().into_owned()).collect();
        // The lock is not held meanwhile, so that threads compile side by side.
        let (output, cubin) =
            super::compile(&with_program(program, |it| it.request.clone())?, &options)?;
        let status = output.status;
        with_program(program, |it| (it.output, it.cubin) = (output, cubin))?;
        if status == 0 { Ok(()) } else { Err(status.into()) }
    })
}

/// Defines the pair of entry points that give the size and the bytes of one output.
macro_rules! output {
    ($size:ident, $fetch:ident, $bytes:expr) => {
        #[unsafe(no_mangle)]
        extern "C" fn $size(program: usize, size: Out<usize>) -> Code {
            call(stringify!($size), || size.set(with_program(program, $bytes)?.len()))
        }

        #[unsafe(no_mangle)]
        extern "C" fn $fetch(program: usize, buffer: Out<u8>) -> Code {
            call(stringify!($fetch), || buffer.set_all(&with_program(program, $bytes)?))
        }
    };
}

output!(nvrtcGetPTXSize, nvrtcGetPTX, |it| [it.output.ptx.as_bytes(), &[0]].concat());
output!(nvrtcGetProgramLogSize, nvrtcGetProgramLog, |it| [it.output.log.as_bytes(), &[0]].concat());
output!(nvrtcGetCUBINSize, nvrtcGetCUBIN, |it| it.cubin.clone());
