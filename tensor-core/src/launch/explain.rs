//! What `TENSOR_EXPLAIN` says about a kernel on the CPU.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::sync::{LazyLock, Mutex, PoisonError};

use super::{Argument, Launch};
use crate::Device;
use crate::switch::is_set;

static IS_ON: LazyLock<bool> = LazyLock::new(|| is_set("TENSOR_EXPLAIN"));

impl Launch {
    /// `plan` is what the compiler decided, a line at a time.
    #[inline(always)]
    pub fn explain(self, plan: &str, views: &[Argument<'_>]) {
        if *IS_ON {
            self.print_once(plan, views);
        }
    }

    #[cold]
    fn print_once(self, plan: &str, views: &[Argument<'_>]) {
        static PRINTED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
        let mut text = format!("kernel `{}`, on {}\n{plan}", self.0, Device::cpu());
        for view in views {
            let access = match view.strides.last() {
                None | Some(1) => continue,
                Some(0) => "repeats one element",
                Some(-1) => "runs backwards",
                Some(_) => "is strided, which takes gathers",
            };
            let _ = writeln!(
                text,
                "  the last axis of `{}` {access}; lanes along it go one vector at a time",
                view.name
            );
        }
        if PRINTED.lock().unwrap_or_else(PoisonError::into_inner).insert(text.clone()) {
            eprint!("{text}");
        }
    }
}
