//! NVIDIA's run-time compiler. cudarc's binding would load one copy, by a name of its own choice.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::ffi::{CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};

use libloading::{Library, Symbol};

type Program = *mut c_void;
type Strings = *const *const c_char;

pub struct Nvrtc {
    library: Library,
    /// NVRTC looks for this by name, so outside the loader's path it must be loaded already.
    _built_ins: Option<Library>,
    pub path: PathBuf,
    pub version: [c_int; 2],
    /// As 90 for sm_90.
    pub architectures: Vec<c_int>,
}

impl Nvrtc {
    /// An empty `folder` stands for the loader's own path.
    pub fn load(folder: &Path, major: c_int) -> Option<Self> {
        let path = folder.join(match cfg!(windows) {
            true => format!("nvrtc64_{major}0_0.dll"),
            false => format!("{DLL_PREFIX}nvrtc{DLL_SUFFIX}.{major}"),
        });
        // SAFETY: this is NVIDIA's own library, whose initialisers ask nothing of the caller.
        let library = unsafe { Library::new(&path) }.ok()?;
        let mut nvrtc =
            Self { library, _built_ins: None, path, version: [0; 2], architectures: Vec::new() };
        nvrtc.describe().ok()?;
        let [major, minor] = nvrtc.version;
        let built_ins = folder.join(match cfg!(windows) {
            true => format!("nvrtc-builtins64_{major}{minor}.dll"),
            false => format!("{DLL_PREFIX}nvrtc-builtins{DLL_SUFFIX}.{major}.{minor}"),
        });
        // SAFETY: as above.
        nvrtc._built_ins = unsafe { Library::new(built_ins) }.ok();
        Some(nvrtc)
    }

    fn describe(&mut self) -> Result<(), String> {
        type One = unsafe extern "C" fn(*mut c_int) -> c_int;
        type Two = unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int;
        let (mut major, mut minor, mut count) = (0, 0, 0);
        // SAFETY: the types are those of nvrtc.h, and the list has the length that NVRTC gave.
        let architectures = unsafe {
            status(self.get::<Two>("nvrtcVersion")?(&raw mut major, &raw mut minor))?;
            status(self.get::<One>("nvrtcGetNumSupportedArchs")?(&raw mut count))?;
            let mut all = vec![0; count as usize];
            status(self.get::<One>("nvrtcGetSupportedArchs")?(all.as_mut_ptr()))?;
            all
        };
        (self.version, self.architectures) = ([major, minor], architectures);
        Ok(())
    }

    /// Gives the output named `"CUBIN"` or `"PTX"`, or the compiler's log.
    pub fn compile(&self, text: &str, options: &[&str], output: &str) -> Result<Vec<u8>, String> {
        type Create = unsafe extern "C" fn(
            *mut Program,
            *const c_char,
            *const c_char,
            c_int,
            Strings,
            Strings,
        ) -> c_int;
        type Compile = unsafe extern "C" fn(Program, c_int, Strings) -> c_int;
        type Destroy = unsafe extern "C" fn(*mut Program) -> c_int;
        let terminated = |text: &str| CString::new(text).map_err(|why| why.to_string());
        let text = terminated(text)?;
        let options = options.iter().map(|it| terminated(it)).collect::<Result<Vec<_>, _>>()?;
        let options: Vec<_> = options.iter().map(|it| it.as_ptr()).collect();
        // SAFETY: the types are those of nvrtc.h, and the strings outlive the program.
        unsafe {
            let create = self.get::<Create>("nvrtcCreateProgram")?;
            let compile = self.get::<Compile>("nvrtcCompileProgram")?;
            let destroy = self.get::<Destroy>("nvrtcDestroyProgram")?;
            let mut program = null_mut();
            status(create(&raw mut program, text.as_ptr(), null(), 0, null(), null()))?;
            let outcome = match status(compile(program, options.len() as c_int, options.as_ptr())) {
                Ok(()) => self.output(program, output),
                Err(why) => {
                    let log = self.output(program, "ProgramLog").unwrap_or_default();
                    let log = String::from_utf8_lossy(&log).replace('\0', " ");
                    let words: Vec<_> = log.split_whitespace().take(120).collect();
                    Err(format!("{why}: {}", words.join(" ")))
                }
            };
            destroy(&raw mut program);
            outcome
        }
    }

    /// # Safety
    /// `program` must be live.
    unsafe fn output(&self, program: Program, name: &str) -> Result<Vec<u8>, String> {
        type Size = unsafe extern "C" fn(Program, *mut usize) -> c_int;
        type Get = unsafe extern "C" fn(Program, *mut u8) -> c_int;
        let mut size = 0;
        // SAFETY: every output has these two calls, and gets the room that the first asks for.
        unsafe {
            status(self.get::<Size>(&format!("nvrtcGet{name}Size"))?(program, &raw mut size))?;
            let mut bytes = vec![0; size];
            status(self.get::<Get>(&format!("nvrtcGet{name}"))?(program, bytes.as_mut_ptr()))?;
            Ok(bytes)
        }
    }

    /// # Safety
    /// `F` must be the function's type.
    unsafe fn get<F>(&self, name: &str) -> Result<Symbol<'_, F>, String> {
        // SAFETY: the caller promises the type.
        unsafe { self.library.get(name) }.map_err(|_| format!("NVRTC has no `{name}`"))
    }
}

fn status(code: c_int) -> Result<(), String> {
    if code == 0 { Ok(()) } else { Err(format!("NVRTC gave error {code}")) }
}
