//! NVIDIA's own compiler, loaded on first use.

use super::{Output, Request, failure};
use crate::error::Result;
use crate::settings::variable;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::null_mut;
use std::sync::OnceLock;

type Program = *mut c_void;
type Texts = *const *const c_char;

pub struct Compiler {
    /// The handle of a library that is never unloaded.
    library: usize,
}

pub fn path() -> Result<PathBuf> {
    variable("CUDA_EMULATOR_REAL_NVRTC")?
        .ok_or_else(|| failure("CUDA_EMULATOR_REAL_NVRTC is not set"))
}

/// The built-ins beside the compiler, whose name ends in the compiler's version.
pub fn builtins() -> Option<(PathBuf, (u32, u32))> {
    path().ok()?.parent()?.read_dir().ok()?.flatten().find_map(|entry| {
        let name = entry.file_name();
        let version = name.to_str()?.strip_prefix("libnvrtc-builtins.so.")?;
        Some((entry.path(), crate::image::parse_version(version)?))
    })
}

fn open(path: &Path, flags: c_int) -> Option<usize> {
    let path = CString::new(path.as_os_str().as_bytes()).ok()?;
    // SAFETY: the path ends in a zero, and NVIDIA's libraries may be loaded at any time.
    let library = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | flags) };
    (!library.is_null()).then_some(library as usize)
}

impl Compiler {
    pub fn get() -> Result<&'static Self> {
        static COMPILER: OnceLock<Option<Compiler>> = OnceLock::new();
        let path = path()?;
        let compiler = COMPILER.get_or_init(|| {
            // The loader gives a name to the first library that answered to it. Claim the real one's
            // name before it arrives, or later callers would get it in place of the emulator.
            open(path.file_name()?.as_ref(), libc::RTLD_NOLOAD);
            // NVRTC looks for its built-ins by name, and finds them only if they are loaded.
            open(&builtins()?.0, libc::RTLD_GLOBAL)?;
            Some(Self { library: open(&path, libc::RTLD_LOCAL)? })
        });
        compiler.as_ref().ok_or_else(|| failure(&format!("{} does not load", path.display())))
    }

    /// # Safety
    /// `F` is the function pointer type that `nvrtc.h` declares for the name.
    unsafe fn function<F: Copy>(&self, name: &CStr) -> F {
        // SAFETY: the library stays loaded, and the caller vouches for the type.
        unsafe {
            let symbol = libc::dlsym(self.library as *mut c_void, name.as_ptr());
            assert!(!symbol.is_null(), "NVRTC lacks {name:?}");
            std::mem::transmute_copy(&symbol)
        }
    }

    pub fn compile(&self, request: &Request, options: &[CString]) -> Output {
        type Create = unsafe extern "C" fn(
            *mut Program,
            *const c_char,
            *const c_char,
            c_int,
            Texts,
            Texts,
        ) -> c_int;
        type Compile = unsafe extern "C" fn(Program, c_int, Texts) -> c_int;
        type Size = unsafe extern "C" fn(Program, *mut usize) -> c_int;
        type Fetch = unsafe extern "C" fn(Program, *mut u8) -> c_int;
        type Destroy = unsafe extern "C" fn(*mut Program) -> c_int;
        let pointers = |texts: &[CString]| texts.iter().map(|it| it.as_ptr()).collect::<Vec<_>>();
        let (headers, names) = (pointers(&request.headers), pointers(&request.header_names));
        let options = pointers(options);
        let mut program = null_mut();
        // SAFETY: the types are those of `nvrtc.h`, each array is passed with its length and outlives
        // the program, and each buffer has the size that NVRTC asked for.
        unsafe {
            let mut status = self.function::<Create>(c"nvrtcCreateProgram")(
                &mut program,
                request.source.as_ptr(),
                request.name.as_ptr(),
                headers.len() as c_int,
                headers.as_ptr(),
                names.as_ptr(),
            );
            if status != 0 {
                return Output { status, ..Output::default() };
            }
            let compile = self.function::<Compile>(c"nvrtcCompileProgram");
            status = compile(program, options.len() as c_int, options.as_ptr());
            let text = |size, fetch| {
                let mut length = 0;
                self.function::<Size>(size)(program, &mut length);
                let mut bytes = vec![0; length + 1];
                self.function::<Fetch>(fetch)(program, bytes.as_mut_ptr());
                String::from_utf8_lossy(&bytes).replace('\0', "")
            };
            let log = text(c"nvrtcGetProgramLogSize", c"nvrtcGetProgramLog");
            let ptx = text(c"nvrtcGetPTXSize", c"nvrtcGetPTX");
            self.function::<Destroy>(c"nvrtcDestroyProgram")(&mut program);
            Output { status, log, ptx }
        }
    }
}
