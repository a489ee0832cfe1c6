//! A thin client of the two libraries.

use std::ffi::{CStr, CString, c_void};
use std::path::Path;
use std::process::Command;

/// Calls an entry point and gives its status. Each argument is an integer or a pointer.
macro_rules! call {
    ($name:ident($($argument:expr),*)) => {{
        let arguments: &[u64] = &[$($crate::support::Word::word($argument)),*];
        $crate::support::invoke(stringify!($name), arguments) as i32
    }};
}

/// Calls an entry point that must succeed.
macro_rules! ok {
    ($($call:tt)*) => {
        assert_eq!(call!($($call)*), 0, "{}", stringify!($($call)*))
    };
}

/// Calls an entry point that must succeed, and gives the result that is its first argument.
macro_rules! get {
    ($name:ident($($argument:expr),*)) => {{
        let mut result = 0u64;
        ok!($name(&raw mut result $(, $argument)*));
        result
    }};
}

pub trait Word {
    fn word(self) -> u64;
}

macro_rules! words {
    ($([$($generic:ident)?] $ty:ty),*) => {$(
        impl<$($generic)?> Word for $ty {
            fn word(self) -> u64 {
                self as _
            }
        }
    )*};
}

words!([] i32, [] u32, [] u64, [] usize, [T] *const T, [T] *mut T);

pub fn invoke(name: &str, arguments: &[u64]) -> u64 {
    type W = u64;
    let library = if name.starts_with("nvrtc") { c"libnvrtc.so.13" } else { c"libcuda.so.1" };
    let name = CString::new(name).unwrap();
    let [a, b, c, d, e, f, g, h, i, j, k, l] =
        std::array::from_fn(|at| *arguments.get(at).unwrap_or(&0));
    // SAFETY: on 64-bit Linux each integer or pointer argument takes one word, and spare ones are
    // ignored. The tests pass pointers that are valid as NVIDIA documents.
    unsafe {
        let symbol = libc::dlsym(libc::dlopen(library.as_ptr(), libc::RTLD_NOW), name.as_ptr());
        assert!(!symbol.is_null(), "{name:?} is missing");
        type Entry = unsafe extern "C" fn(W, W, W, W, W, W, W, W, W, W, W, W) -> W;
        std::mem::transmute::<*mut c_void, Entry>(symbol)(a, b, c, d, e, f, g, h, i, j, k, l)
    }
}

/// Runs the calling test again in a process of its own, since faults stick and settings are read once.
pub fn isolated(settings: &[(&str, &str)], test: impl FnOnce()) {
    assert!(
        std::env::var_os("CUDA_EMULATOR").is_some(),
        "run this under scripts/with-cuda-emulator"
    );
    if std::env::var_os("EMULATOR_TEST_IS_ISOLATED").is_some() {
        return test();
    }
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", std::thread::current().name().unwrap(), "--nocapture"])
        .env("EMULATOR_TEST_IS_ISOLATED", "1")
        .env_remove("CUDA_EMULATOR_ARCH")
        .envs(settings.iter().copied())
        .output()
        .unwrap();
    let has_passed = String::from_utf8_lossy(&output.stdout).contains(" 1 passed");
    assert!(has_passed, "{}", String::from_utf8_lossy(&output.stderr));
}

pub fn use_device(ordinal: i32) {
    ok!(cuInit(0));
    ok!(cuCtxSetCurrent(get!(cuDevicePrimaryCtxRetain(ordinal))));
}

pub fn on_device(test: impl FnOnce()) {
    isolated(&[], || {
        use_device(0);
        test();
    });
}

/// Gives the cubin, or the PTX for a virtual architecture, or the compiler's log.
pub fn compile(source: &str, target: &str) -> Result<Vec<u8>, String> {
    let toolkit =
        Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("../scripts/gpu/toolkit"))
            .output()
            .unwrap();
    let include =
        format!("--include-path={}/include", String::from_utf8(toolkit.stdout).unwrap().trim());
    let options = [format!("--gpu-architecture={target}"), format!("{include}/cccl"), include];
    let options = options.map(|it| CString::new(it).unwrap());
    let pointers = options.each_ref().map(|it| it.as_ptr());
    let source = CString::new(source.replace("KERNEL", "extern \"C\" __global__ void")).unwrap();
    let mut program = get!(nvrtcCreateProgram(source.as_ptr(), 0, 0, 0, 0));
    let status = call!(nvrtcCompileProgram(program, pointers.len(), pointers.as_ptr()));
    let wanted = if status != 0 {
        "ProgramLog"
    } else if target.starts_with("sm_") {
        "CUBIN"
    } else {
        "PTX"
    };
    let mut size = 0usize;
    invoke(&format!("nvrtcGet{wanted}Size"), &[program, (&raw mut size).word()]);
    let mut bytes = vec![0u8; size];
    invoke(&format!("nvrtcGet{wanted}"), &[program, bytes.as_mut_ptr().word()]);
    ok!(nvrtcDestroyProgram(&raw mut program));
    if status == 0 { Ok(bytes) } else { Err(String::from_utf8_lossy(&bytes).into_owned()) }
}

pub fn try_load(image: &[u8]) -> i32 {
    let mut module = 0u64;
    call!(cuModuleLoadData(&raw mut module, image.as_ptr()))
}

#[derive(Clone, Copy)]
pub struct Kernel {
    pub function: u64,
    pub blocks: u32,
    pub threads: u32,
    pub shared: u32,
    pub stream: u64,
}

impl Kernel {
    /// Loads the source's kernel `k`, to run as one block on the legacy stream.
    pub fn new(source: &str, threads: u32) -> Self {
        let image = compile(source, "sm_90a").unwrap_or_else(|log| panic!("{log}"));
        let function =
            get!(cuModuleGetFunction(get!(cuModuleLoadData(image.as_ptr())), c"k".as_ptr()));
        Self { function, blocks: 1, threads, shared: 0, stream: 0 }
    }

    pub fn on(self, stream: u64) -> Self {
        Self { stream, ..self }
    }

    pub fn launch_with(self, arguments: &[*const u64]) -> i32 {
        let Self { function, blocks, threads, shared, stream } = self;
        call!(cuLaunchKernel(
            function,
            blocks,
            1,
            1,
            threads,
            1,
            1,
            shared,
            stream,
            arguments.as_ptr(),
            0
        ))
    }

    pub fn launch(self, arguments: &[u64]) -> i32 {
        self.launch_with(&arguments.iter().map(std::ptr::from_ref).collect::<Vec<_>>())
    }

    /// Launches, and gives the status of waiting.
    pub fn run(self, arguments: &[u64]) -> i32 {
        assert_eq!(self.launch(arguments), 0);
        call!(cuStreamSynchronize(self.stream))
    }
}

pub const POISON: u32 = 0xfff5_fff5;

pub fn allocate(bytes: usize) -> u64 {
    get!(cuMemAlloc_v2(bytes))
}

pub fn upload<T: Copy>(values: &[T]) -> u64 {
    let address = allocate(size_of_val(values));
    ok!(cuMemcpyHtoD_v2(address, values.as_ptr(), size_of_val(values)));
    ok!(cuStreamSynchronize(0));
    address
}

/// Reads on the legacy stream. `T` is a number.
pub fn download<T: Copy + Default>(address: u64, count: usize) -> Vec<T> {
    let mut values = vec![T::default(); count];
    ok!(cuMemcpyDtoH_v2(values.as_mut_ptr(), address, count * size_of::<T>()));
    values
}

pub fn non_blocking_stream() -> u64 {
    get!(cuStreamCreate(1))
}

/// Checks a status, and the line that the emulator printed for it.
#[track_caller]
pub fn assert_refused(status: i32, code: i32, words: &str) {
    let mut report = [0u8; 512];
    ok!(cudaEmulatorLastReport(report.as_mut_ptr(), report.len()));
    let report = CStr::from_bytes_until_nul(&report).unwrap().to_string_lossy();
    assert!(status == code && report.contains(words), "status {status}, report `{report}`");
}
