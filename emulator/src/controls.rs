//! The gate that every entry point passes, and the functions by which tests watch and upset it.

use crate::error::{self, Code, Result};
use crate::ffi::{Out, Text};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};

#[derive(Default)]
struct Record {
    calls: u64,
    /// How many more calls succeed, and the code of the one after them.
    failure: Option<(u64, Code)>,
}

static RECORDS: Mutex<BTreeMap<String, Record>> = Mutex::new(BTreeMap::new());

thread_local! {
    static LAST_REPORT: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Locks a mutex, even after a panic that was reported as an error code.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The versions of an entry point share a record.
fn with_record<T>(name: &str, action: impl FnOnce(&mut Record) -> T) -> T {
    let name = name.split_once("_v").map_or(name, |(stem, _)| stem);
    action(lock(&RECORDS).entry(name.to_owned()).or_default())
}

/// Counts a call and runs it, unless a test has asked for it to fail. A panic gives `internal`.
pub fn enter(name: &str, internal: Code, body: impl FnOnce() -> Result) -> Code {
    match injected_failure(name) {
        Some(code) => code,
        None => {
            catch_unwind(AssertUnwindSafe(body)).map_or(internal, |outcome| leave(name, outcome))
        }
    }
}

fn injected_failure(name: &str) -> Option<Code> {
    with_record(name, |record| {
        record.calls += 1;
        record.failure.take_if(|(skip, _)| *skip == 0).map(|(_, code)| code)
    })
}

fn leave(name: &str, outcome: Result) -> Code {
    if let Err(error) = outcome {
        if !error.reason.is_empty() {
            report(format!("{name}: {}", error.reason));
        }
        return error.code;
    }
    with_record(name, |record| {
        if let Some((skip, _)) = &mut record.failure {
            *skip = skip.saturating_sub(1);
        }
    });
    0
}

/// Prints one line.
pub fn report(line: String) {
    // A closed stderr and a thread that is ending must not hide the error code.
    let _ = std::io::stderr().write_all(format!("cuda emulator: {line}\n").as_bytes());
    let _ = LAST_REPORT.try_with(|last| last.replace(line));
}

#[unsafe(no_mangle)]
extern "C" fn cudaEmulatorCalls(name: Text) -> u64 {
    name.text().map_or(0, |name| with_record(&name.to_string_lossy(), |record| record.calls))
}

#[unsafe(no_mangle)]
extern "C" fn cudaEmulatorFail(name: Text, skip: u64, code: Code) {
    if let Ok(name) = name.text() {
        with_record(&name.to_string_lossy(), |record| record.failure = Some((skip, code)));
    }
}

#[unsafe(no_mangle)]
extern "C" fn cudaEmulatorLastReport(buffer: Out<u8>, capacity: usize) -> Code {
    enter("cudaEmulatorLastReport", error::UNKNOWN, || {
        LAST_REPORT.with_borrow(|last| buffer.set_text(capacity, last))
    })
}
