//! Chooses a copy of NVRTC that suits a card and its driver, and keeps what it compiles on disk.

use super::nvrtc::Nvrtc;
use super::search;
use crate::gpu_driver::disk::Entry;
use crate::{Error, ErrorKind};

/// The major versions of CUDA that we know, the newest first.
const MAJORS: [i32; 2] = [13, 12];
/// Earlier cards cannot take a kernel's parameters as `__grid_constant__`.
const OLDEST: i32 = 70;

pub struct Compiler {
    nvrtc: Nvrtc,
    model: String,
    /// What the code is written for: the card's, or an earlier one if NVRTC predates the card.
    pub architecture: i32,
    /// A cubin loads on any driver of NVRTC's major version or later. PTX is the last resort,
    /// since it needs a driver as new as NVRTC.
    makes_cubins: bool,
}

impl Compiler {
    /// `driver` is the driver's major version.
    pub fn find(model: &str, card: i32, driver: i32) -> Result<Self, Error> {
        let refuse = |why: String| Err(Error::new(ErrorKind::Device, why));
        if card < OLDEST {
            return refuse(format!(
                "it is an sm_{card} card, and CUDA needs sm_{OLDEST} or later; use the wgpu back end"
            ));
        }
        let (mut last_resort, mut passed_over) = (None, String::new());
        let copies = search::folders()
            .flat_map(|folder| MAJORS.into_iter().filter_map(move |it| Nvrtc::load(&folder, it)));
        for nvrtc in copies {
            let ([major, minor], path) = (nvrtc.version, nvrtc.path.display());
            let known = nvrtc.architectures.iter().copied();
            let flaw = match known.filter(|it| (OLDEST..=card).contains(it)).max() {
                _ if major > driver => {
                    format!("is newer than the driver, which is for CUDA {driver}")
                }
                None => format!("no longer compiles for sm_{card}"),
                Some(architecture) => {
                    let makes_cubins = architecture / 10 == card / 10;
                    let compiler = Self { nvrtc, model: model.into(), architecture, makes_cubins };
                    if makes_cubins {
                        return Ok(compiler);
                    }
                    last_resort.get_or_insert(compiler);
                    continue;
                }
            };
            passed_over = format!("NVRTC {major}.{minor} at {path} {flaw}, and no other");
        }
        if let Some(compiler) = last_resort {
            return Ok(compiler);
        }
        let missing = if passed_over.is_empty() { "no" } else { &passed_over };
        // CUDA 13 has dropped the cards before sm_75.
        let (major, wheel) = match driver >= 13 && card >= 75 {
            true => (13, "'nvidia-cuda-nvrtc==13.*'"),
            false => (12, "nvidia-cuda-nvrtc-cu12"),
        };
        refuse(format!(
            "{missing} copy of NVRTC, CUDA's run-time compiler, was found; run `pip install \
             {wheel}`, activate a Python environment that has PyTorch for CUDA {major}, or set \
             CUDA_PATH to a CUDA {major} toolkit"
        ))
    }

    /// Gives `load` the compiled form of `text`, from the disk if that has one which loads.
    pub fn with_image<T>(
        &self,
        text: &str,
        load: impl Fn(&[u8]) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let (kind, output) = if self.makes_cubins { ("sm", "CUBIN") } else { ("compute", "PTX") };
        let target = format!("--gpu-architecture={kind}_{}", self.architecture);
        // Shaders say where they want a fused multiply-add, and our maths relies on each rounding.
        let options = [&target, "--fmad=false", "--disable-warnings"];
        let version = format!("{:?}", self.nvrtc.version);
        let entry = Entry::new("cuda", &[text, &options.join(" "), &version, &self.model]);
        if let Some(loaded) = entry.read().and_then(|image| load(&image).ok()) {
            return Ok(loaded);
        }
        let image = self.nvrtc.compile(text, &options, output);
        let image = image.map_err(|why| Error::new(ErrorKind::Device, why))?;
        entry.write(&image);
        load(&image)
    }
}
