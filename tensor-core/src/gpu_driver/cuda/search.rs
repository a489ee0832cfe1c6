//! Where NVRTC may be: on the loader's path, in a toolkit, or in the wheels that PyTorch installs.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

/// The likeliest first. The first is empty, for the loader's path. Python is asked only if reached.
pub fn folders() -> impl Iterator<Item = PathBuf> {
    static PACKAGES: LazyLock<Vec<PathBuf>> = LazyLock::new(python_packages);
    let named = ["CUDA_PATH", "CUDA_HOME", "CONDA_PREFIX"].into_iter().filter_map(std::env::var_os);
    let toolkits = named.map(PathBuf::from).filter(|it| it.is_absolute());
    let toolkits = toolkits.chain(["/usr/local/cuda", "/opt/cuda"].map(PathBuf::from));
    let wheels = std::iter::once_with(|| &*PACKAGES).flatten().flat_map(|packages| {
        ["nvidia/cu13", "nvidia/cuda_nvrtc", "torch"].map(|package| packages.join(package))
    });
    let libraries = toolkits.chain(wheels).flat_map(|root| {
        ["lib64", "lib", "bin", "bin/x64", "bin/x86_64"].map(|folder| root.join(folder))
    });
    std::iter::once(PathBuf::new()).chain(libraries.filter(|it| it.is_dir()))
}

/// The folders from which the `python` on the path imports.
fn python_packages() -> Vec<PathBuf> {
    let ask = |python| {
        let mut command = Command::new(python);
        command.args(["-X", "utf8", "-c", "import sys; print(*sys.path, sep='\\n')"]);
        let output = command.stdin(Stdio::null()).output().ok()?;
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
    };
    let listed = ["python3", "python"].into_iter().find_map(ask).unwrap_or_default();
    // The working folder is listed as an empty line, and is no place to load code from.
    listed.lines().map(Path::new).filter(|it| it.is_absolute()).map(Path::to_owned).collect()
}
