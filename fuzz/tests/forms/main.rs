//! Runs random kernels in each form, and as ordinary Rust, and compares all that they write.

#[allow(dead_code, reason = "a batch may not use every kind of argument")]
mod arguments;
#[allow(dead_code, unused_imports, reason = "a batch may not use every helper")]
mod library;
mod outcome;
mod shapes;
#[allow(dead_code, reason = "a batch may not use it all")]
mod types;

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;

use arguments::Input;
use outcome::Outcome;
use tensor_core::__private::lanes::Level;
use tensor_core::__private::{Hardware, Optimisation};
use tensor_core::prelude::*;
use tensor_fuzz::{Nest, setting};

struct Case {
    seed: u64,
    /// How many times the seeds before it have gone through the aimed stages.
    round: usize,
    /// How many rules of the grammar are in each nest of loops.
    nests: &'static [(Nest, usize)],
    thresholds: &'static [[usize; 2]],
    run: fn(&mut Input) -> Outcome,
}

#[allow(warnings, unconditional_panic, arithmetic_overflow, clippy::all, clippy::restriction)]
mod batch {
    use super::Case;

    include!(concat!(env!("OUT_DIR"), "/batch.rs"));
}

struct Fuzzer {
    /// Is told of each call before it starts.
    watchdog: Sender<String>,
    findings: Vec<String>,
    inputs: usize,
    faults: usize,
    launches: usize,
    gpu_launches: usize,
}

impl Fuzzer {
    fn call(&mut self, case: &Case, mut input: Input, what: &str) -> Outcome {
        self.watchdog.send(what.into()).unwrap();
        self.launches += usize::from(!input.is_plain);
        self.gpu_launches += usize::from(input.device.is_gpu());
        catch_unwind(AssertUnwindSafe(|| (case.run)(&mut input)))
            .unwrap_or_else(|_| Outcome::Failure("it panicked".into()))
    }

    fn compare(&mut self, case: &Case, input: &Input, gpus: &[Device]) {
        let subject = format!("seed {}, shape {:?}, p = {}", case.seed, input.shape, input.p);
        let expected =
            reference(|| self.call(case, input.clone(), &format!("{subject}, the reference form")));
        let mut check = |target: &dyn std::fmt::Display, device: &Device, is_plain| {
            let (what, mut input) = (format!("{subject}, {target}"), input.clone());
            (input.device, input.is_plain) = (device.clone(), is_plain);
            let difference = self.call(case, input, &what).difference(&expected, device.is_gpu());
            self.findings.extend(difference.map(|difference| format!("{what}: {difference}")));
        };
        let faults = matches!(expected, Outcome::Fault);
        // Ordinary Rust is built to wrap here, so it would not notice that an index overflows.
        if !faults {
            check(&"ordinary Rust", &input.device, true);
        }
        for level in Level::available() {
            level.force(|| check(&level, &input.device, false));
        }
        gpus.iter().for_each(|gpu| check(gpu, gpu, false));
        self.inputs += 1;
        self.faults += usize::from(faults);
    }
}

/// At once, since a later call may end the process, and past the test harness, which would swallow it.
fn report(finding: &str) {
    drop(writeln!(std::io::stderr(), "{finding}"));
}

/// Ends the process if no call starts for a minute, since nothing can stop the one that hangs.
fn watchdog() -> Sender<String> {
    let (sender, calls) = mpsc::channel();
    std::thread::spawn(move || {
        let mut last = String::new();
        loop {
            match calls.recv_timeout(Duration::from_secs(setting("FUZZ_PATIENCE", 60))) {
                Ok(call) => last = call,
                Err(RecvTimeoutError::Disconnected) => return,
                Err(RecvTimeoutError::Timeout) => break,
            }
        }
        report(&format!("{last}: it hangs"));
        std::process::exit(1);
    });
    sender
}

#[test]
fn every_form_agrees_with_the_reference() {
    let gpus: Vec<_> = Device::all().into_iter().filter(Device::is_gpu).collect();
    let needs_gpu = std::env::var_os("TENSOR_REQUIRE_GPU").is_some();
    assert!(!(needs_gpu && gpus.is_empty()), "there is no GPU to test on");
    Optimisation::start_counting();
    let mut fuzzer = Fuzzer {
        watchdog: watchdog(),
        findings: Vec::new(),
        inputs: 0,
        faults: 0,
        launches: 0,
        gpu_launches: 0,
    };
    let mut kernels_with = vec![0; Optimisation::ALL.len()];
    // Whatever the machine, so that loops are shared.
    let threads = rayon_core::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    for case in batch::CASES {
        // In case it ends the process.
        println!("seed {}", case.seed);
        let before: Vec<_> = Optimisation::ALL.iter().map(|it| it.count()).collect();
        let earlier = fuzzer.findings.len();
        threads.install(|| {
            for (position, input) in shapes::inputs(case).iter().enumerate() {
                fuzzer.compare(case, input, if position <= shapes::ALIKE { &gpus } else { &[] });
            }
        });
        fuzzer.findings[earlier..].iter().take(3).for_each(|finding| report(finding));
        for ((kernels, optimisation), before) in
            kernels_with.iter_mut().zip(Optimisation::ALL).zip(before)
        {
            *kernels += usize::from(optimisation.count() > before);
        }
    }

    let Fuzzer { findings, inputs, faults, launches, gpu_launches, .. } = fuzzer;
    let totals = [
        ("kernels", batch::CASES.len()),
        ("inputs", inputs),
        ("inputs that fault", faults),
        ("launches", launches),
        ("launches on a GPU", gpu_launches),
    ];
    totals.iter().for_each(|(name, count)| println!("total\t{count}\t{name}"));
    batch::COUNTS.iter().for_each(|(name, count)| println!("construct\t{count}\t{name}"));
    let is_possible = |(optimisation, _): &(&Optimisation, usize)| match optimisation.needs() {
        Hardware::Cpu => true,
        Hardware::Gpu => !gpus.is_empty(),
        Hardware::Cuda => gpus.iter().any(|gpu| gpu.backend() == "cuda"),
    };
    let applied: Vec<_> = Optimisation::ALL.iter().zip(kernels_with).filter(is_possible).collect();
    applied.iter().for_each(|(name, kernels)| println!("optimisation\t{kernels}\t{name:?}"));

    assert!(findings.is_empty(), "forms differ, for the kernels in {}/batch.rs", env!("OUT_DIR"));
    // `scripts/fuzz` judges its batches together.
    if option_env!("FUZZ_COUNT").is_none() {
        let missed: Vec<_> =
            applied.iter().filter(|(_, kernels)| *kernels == 0).map(|(it, _)| it).collect();
        assert!(missed.is_empty(), "no kernel has {missed:?}");
        assert!(faults <= inputs / 4, "too many inputs end in a fault to compare their outputs");
    }
}
