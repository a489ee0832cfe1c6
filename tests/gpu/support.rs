//! Finds the GPUs, and gives a test a process of its own.

use std::cell::Cell;
use std::process::Command;

use tensor_core::prelude::*;

pub type Outcome = Result<(), Error>;

pub fn gpus() -> Vec<Device> {
    let gpus: Vec<_> = Device::all().into_iter().filter(Device::is_gpu).collect();
    if gpus.is_empty() {
        assert!(std::env::var_os("TENSOR_REQUIRE_GPU").is_none(), "there is no GPU to test on");
        // Not `eprintln!`, which the test harness would swallow.
        let _ = std::io::Write::write_all(&mut std::io::stderr(), b"no GPU: a test ran on none\n");
    }
    gpus
}

pub fn on_each_gpu(test: impl Fn(&Device) -> Outcome) {
    for gpu in gpus() {
        test(&gpu).unwrap_or_else(|error| panic!("on {gpu}: {error}"));
    }
}

/// Runs `test` in a new process with these variables set, and gives what that wrote to stderr. The
/// new process runs the calling test again. There each call gives `None`, and only this one runs.
pub fn alone(variables: &[(&str, &str)], test: impl FnOnce()) -> Option<String> {
    const MARK: &str = "TENSOR_TEST_IS_ALONE";
    thread_local!(static CALLS: Cell<u32> = const { Cell::new(0) });
    let call = CALLS.replace(CALLS.get() + 1).to_string();
    if let Ok(wanted) = std::env::var(MARK) {
        if wanted == call {
            test();
        }
        return None;
    }
    let name = std::thread::current().name().expect("a test's thread has its name").to_owned();
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", &name, "--nocapture"]).env(MARK, call).envs(variables.iter().copied());
    let output = command.output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(output.status.success(), "{}: {stderr}", output.status);
    assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "`{name}` did not run");
    Some(stderr)
}

pub fn counting(len: u32, device: &Device) -> Result<Tensor<u32, 1>, Error> {
    Tensor::from_fn([len as usize], |[i]| i as u32)?.to(device)
}

#[kernel]
pub fn gather(
    x: Slice<u32, 1>,
    #[shape(n)] at: Slice<u32, 1>,
    #[shape(n)] mut out: SliceMut<u32, 1>,
) {
    for i in par(n) {
        out[[i]] = x[[at[[i]] as usize]];
    }
}

#[kernel]
pub fn total(#[shape(n)] x: Slice<u32, 1>) -> u32 {
    par(n).map(|i| x[[i]]).sum()
}
