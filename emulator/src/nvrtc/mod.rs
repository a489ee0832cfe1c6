//! The stand-in for NVRTC. The real one compiles, and its PTX is wrapped as the cubin.

mod api;
mod cache;
mod real;

use crate::error::{Code, Error, Result};
use crate::image::{Cubin, parse_version, ptx_version};
use crate::settings::variable;
use std::ffi::{CStr, CString};

const INTERNAL_ERROR: Code = 11;

#[derive(Clone, Hash)]
struct Request {
    source: CString,
    name: CString,
    headers: Vec<CString>,
    header_names: Vec<CString>,
}

#[derive(Default)]
struct Output {
    status: Code,
    log: String,
    ptx: String,
}

fn failure(reason: &str) -> Error {
    Error { code: INTERNAL_ERROR, reason: reason.to_owned() }
}

fn own_file_is_version_12() -> bool {
    // SAFETY: zeroes are a valid `Dl_info`, and on success its name is a string that lives as long as
    // this library.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(own_file_is_version_12 as *const _, &mut info) != 0
            && CStr::from_ptr(info.dli_fname).to_bytes().ends_with(b".so.12")
    }
}

/// The version to report and to stamp on code.
fn version() -> Result<(u32, u32)> {
    let version = match variable::<String>("CUDA_EMULATOR_NVRTC")? {
        Some(text) => {
            parse_version(&text).ok_or_else(|| failure("CUDA_EMULATOR_NVRTC is not like 12.4"))?
        }
        None => real::builtins().map_or((13, 0), |(_, version)| version),
    };
    Ok(if version.0 != 12 && own_file_is_version_12() { (12, 4) } else { version })
}

/// Gives the compiler's output and the cubin, which is empty for a virtual architecture.
fn compile(request: &Request, options: &[String]) -> Result<(Output, Vec<u8>)> {
    let target = options.iter().rev().find_map(|option| {
        let value = option.strip_prefix("--gpu-architecture=").or(option.strip_prefix("-arch="));
        Some(value.unwrap_or(option)).filter(|it| it.starts_with("sm_"))
    });
    let wants_verbose = options.iter().any(|it| it.contains("ptxas") && it.contains("-v"));
    let mut forwarded = options.to_vec();
    if let Some(target) = target {
        if variable::<u8>("CUDA_EMULATOR_PTXAS")? == Some(0) {
            let only_ptx = target.replace("sm_", "compute_");
            forwarded.iter_mut().for_each(|it| *it = it.replace(target, &only_ptx));
        } else if !wants_verbose {
            forwarded.push("--ptxas-options=--verbose".into());
        }
    }
    // Newer compilers would start the driver, which is this library, to use its cache.
    if real::builtins().is_some_and(|(_, version)| version >= (12, 9))
        && !options.iter().any(|it| it.ends_with("-no-cache"))
    {
        forwarded.push("--no-cache".into());
    }
    let mut output = compile_or_recall(request, forwarded)?;
    let registers = register_counts(&output.log);
    if !wants_verbose {
        let is_ours =
            |line: &str| line.starts_with("ptxas info") || line.contains("bytes stack frame");
        output.log = output.log.split_inclusive('\n').filter(|line| !is_ours(line)).collect();
    }
    let compiler = version()?;
    if let Some(line) = output.ptx.lines().find(|line| line.starts_with(".version")) {
        let (major, minor) = ptx_version(compiler);
        output.ptx = output.ptx.replacen(line, &format!(".version {major}.{minor}"), 1);
    }
    let cubin = target
        .filter(|_| output.status == 0)
        .map(|target| Cubin { target, compiler, registers: &registers, ptx: &output.ptx }.encode());
    Ok((output, cubin.unwrap_or_default()))
}

fn compile_or_recall(request: &Request, options: Vec<String>) -> Result<Output> {
    let options: Vec<_> = options.into_iter().flat_map(CString::new).collect();
    let entry = cache::Entry::of(request, &options);
    if let Some(output) = entry.as_ref().and_then(cache::Entry::read) {
        return Ok(output);
    }
    let output = real::Compiler::get()?.compile(request, &options);
    if let Some(entry) = entry.filter(|_| output.status == 0) {
        // A cache that cannot be written costs only time.
        let _ = entry.write(&output);
    }
    Ok(output)
}

/// Reads the assembler's log, in the form of [`Cubin::registers`].
fn register_counts(log: &str) -> String {
    let counts = log.split("Compiling entry function '").skip(1).filter_map(|part| {
        let count = part.split_once("Used ")?.1.split_once(' ')?.0;
        Some(format!("{}={count}", part.split_once('\'')?.0))
    });
    counts.collect::<Vec<_>>().join(",")
}
