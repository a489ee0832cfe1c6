//! What each back end offers on this machine, and why it offers no more.

use std::fmt;

use super::Device;
use crate::gpu::{self, Gpu};
use crate::{Error, ErrorKind};

/// One back end, as [`Device::backends`] found it. `Display` gives a few lines for people.
#[derive(Clone, Debug)]
pub struct Backend {
    name: &'static str,
    devices: Vec<Device>,
    problems: Vec<Error>,
}

impl Backend {
    /// Starts and tries each of its devices.
    pub(crate) fn survey(name: &'static str) -> Self {
        let (mut devices, mut problems) = (Vec::new(), Vec::new());
        let tried =
            |gpus: &[Gpu]| gpus.iter().map(|gpu| gpu.tried().map(Device::from_gpu)).collect();
        let outcomes = match name {
            "cpu" => vec![Ok(Device::cpu())],
            _ => Gpu::found(name).map_or_else(|why| vec![Err(why)], tried),
        };
        for outcome in outcomes {
            match outcome {
                Ok(device) => devices.push(device),
                Err(problem) => problems.push(problem),
            }
        }
        Self { name, devices, problems }
    }

    /// `"cpu"`, `"cuda"`, `"hip"` or `"wgpu"`.
    #[must_use]
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Those that work.
    #[must_use]
    pub fn devices(&self) -> &[Device] {
        &self.devices
    }

    /// Why it found no device, or why each device that it found does not work, with the fix.
    /// There is at least one if there are no devices.
    #[must_use]
    pub fn problems(&self) -> &[Error] {
        &self.problems
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:", self.name)?;
        self.devices.iter().try_for_each(|device| write!(f, "\n  {device}"))?;
        self.problems.iter().try_for_each(|problem| write!(f, "\n  {problem}"))
    }
}

/// The device that `request` names, which is in lower case.
pub(crate) fn find(request: &str) -> Result<Device, Error> {
    let refuse = |message: String| Error::new(ErrorKind::Device, message);
    let (name, index) = request.split_once(':').unwrap_or((request, "0"));
    match (name, index.parse::<usize>()) {
        ("cpu", Ok(0)) => Ok(Device::cpu()),
        ("gpu", Ok(index)) => Gpu::working().nth(index).map(Device::from_gpu).ok_or_else(|| {
            let problems = gpu::BACKENDS.into_iter().flat_map(|it| Backend::survey(it).problems);
            let reasons: String = problems.map(|problem| format!(". {problem}")).collect();
            refuse(format!("{request:?} matches no device here{reasons}"))
        }),
        (_, Ok(index)) if gpu::BACKENDS.contains(&name) => {
            let found = Gpu::found(name)?;
            let gpu = found.get(index).ok_or_else(|| {
                refuse(format!("{request:?} matches no device here; {name} has {}", found.len()))
            })?;
            gpu.tried().map(Device::from_gpu)
        }
        _ => Err(refuse(format!(
            "{request:?} matches no device here; the names are cpu, gpu, cuda, hip and wgpu, with \
             an optional index as in cuda:1"
        ))),
    }
}
