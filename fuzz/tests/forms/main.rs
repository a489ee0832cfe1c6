//! Runs random kernels in each form, and as ordinary Rust, and compares all that they write.

mod arguments;
mod library;

use std::panic::{AssertUnwindSafe, catch_unwind};

use arguments::Arguments;
use tensor_core::__private::lanes::Level;
use tensor_core::ErrorKind;
use tensor_core::prelude::*;

const INPUTS_PER_KERNEL: u64 = 3;

type Run = fn(&mut Arguments) -> Result<u32, Error>;

struct Case {
    seed: u64,
    /// No more loops than this run over a whole axis, so no more can nest.
    long_loops: usize,
    compiled: Run,
    plain: Run,
}

macro_rules! case {
    ($seed:literal, $module:ident) => {
        Case {
            seed: $seed,
            long_loops: $module::LONG_LOOPS,
            compiled: |it| case!(call $module::compiled, it),
            plain: |it| Ok(case!(call $module::plain::run, it)),
        }
    };
    (call $function:path, $it:ident) => {{
        let [rows, cols, bins] = $it.lines.each_mut().map(|line| line.view_mut());
        $function($it.p, $it.a.view(), $it.b.view(), $it.f.view(), $it.grid.view_mut(), rows, cols, bins)
    }};
}

#[allow(warnings, unconditional_panic, arithmetic_overflow, clippy::all, clippy::restriction)]
mod batch {
    use super::Case;

    include!(concat!(env!("OUT_DIR"), "/batch.rs"));
}

/// The outputs and then the result, or `None` after a fault. Any other failure is a finding.
fn outcome(
    run: Run,
    mut arguments: Arguments,
    device: &Device,
) -> Result<Option<Vec<u32>>, String> {
    let launch =
        catch_unwind(AssertUnwindSafe(|| run(&mut arguments))).map_err(|_| "it panicked")?;
    let synced = device.sync();
    match synced.and(launch).and_then(|result| Ok([arguments.outputs()?, vec![result]].concat())) {
        Ok(values) => Ok(Some(values)),
        Err(error) => match error.kind() {
            ErrorKind::OutOfBounds | ErrorKind::Arithmetic | ErrorKind::Assertion => Ok(None),
            _ => Err(error.to_string()),
        },
    }
}

/// Gives whether the kernel faults on this input, and notes each form that disagrees.
fn compare(case: &Case, input: u64, gpus: &[Device], findings: &mut Vec<String>) -> bool {
    let (cpu, seed) = (&Device::cpu(), case.seed * INPUTS_PER_KERNEL + input);
    let shape = arguments::shape(seed, if input == 0 { case.long_loops } else { usize::MAX });
    let outcome = |run, device| outcome(run, Arguments::new(seed, shape, device), device);
    let expected = reference(|| outcome(case.compiled, cpu));
    let mut outcomes = Vec::new();
    // Ordinary Rust is built to wrap here, so it would not notice that an index overflows.
    if expected != Ok(None) {
        outcomes.push(("ordinary Rust".into(), outcome(case.plain, cpu)));
    }
    for level in Level::available() {
        outcomes.push((level.to_string(), level.force(|| outcome(case.compiled, cpu))));
    }
    outcomes.extend(gpus.iter().map(|gpu| (gpu.to_string(), outcome(case.compiled, gpu))));
    for (target, actual) in outcomes {
        let difference = match (&expected, &actual) {
            (Err(error), _) => format!("the reference form failed: {error}"),
            (_, Err(error)) => error.clone(),
            _ if expected == actual => continue,
            (Ok(Some(expected)), Ok(Some(actual))) => {
                let at = expected.iter().zip(actual).take_while(|(a, b)| a == b).count();
                format!("value {at} of {} is {}, not {}", actual.len(), actual[at], expected[at])
            }
            (_, Ok(None)) => "it faults, and the reference form does not".into(),
            _ => "only the reference form faults".into(),
        };
        findings.push(format!("seed {}, shape {shape:?}, {target}: {difference}", case.seed));
    }
    expected == Ok(None)
}

#[test]
fn every_form_agrees_with_the_reference() {
    let gpus: Vec<_> = Device::all().into_iter().filter(Device::is_gpu).collect();
    let needs_gpu = std::env::var_os("TENSOR_REQUIRE_GPU").is_some();
    assert!(!(needs_gpu && gpus.is_empty()), "there is no GPU to test on");
    let (mut findings, mut faults) = (Vec::new(), 0);
    for case in batch::CASES {
        for input in 0..INPUTS_PER_KERNEL {
            faults += usize::from(compare(case, input, &gpus, &mut findings));
        }
    }
    let runs = batch::CASES.len() * INPUTS_PER_KERNEL as usize;
    for (name, count) in
        [("(input)", runs), ("(input that faults)", faults)].iter().chain(batch::COUNTS)
    {
        println!("used\t{count}\t{name}");
    }
    assert!(findings.is_empty(), "in {}/batch.rs:\n{}", env!("OUT_DIR"), findings.join("\n"));
    assert!(faults <= runs / 4 + 3, "too many runs end in a fault to compare their outputs");
}
