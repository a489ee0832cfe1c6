//! Safe code stays inside its arguments, and means what the same Rust means. Each rewrite has an
//! input here that it must leave alone.

mod empty_spaces;
mod fused_axes;
mod fusing;
mod gpu_order;
mod halves;
mod late_reads;
mod laws;
mod names;
mod padding;
mod same_bits;
mod stack;
#[path = "../behaviour/support.rs"]
#[allow(dead_code, unused_imports, unused_macros, reason = "the other suite uses the rest")]
mod support;
mod written_types;

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

/// Fails a test that would otherwise hang.
fn within_a_minute(test: impl FnOnce() + Send + 'static) {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        test();
        sender.send(())
    });
    receiver.recv_timeout(Duration::from_secs(60)).expect("the test should pass, and in time");
}
