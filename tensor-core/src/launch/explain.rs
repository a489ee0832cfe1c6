//! What `TENSOR_EXPLAIN` says about a kernel on the CPU.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::sync::{LazyLock, Mutex, PoisonError};

use super::{Argument, Launch};
use crate::Device;
use crate::optimisations::Optimisation;
use crate::switch::is_set;

static IS_ON: LazyLock<bool> = LazyLock::new(|| is_set("TENSOR_EXPLAIN"));

/// What the compiler decided, a line at a time.
#[derive(Default)]
pub struct Explanation {
    lines: Vec<String>,
    helper: Option<&'static str>,
}

impl Explanation {
    pub fn add(&mut self, decision: &str) {
        let place = self.helper.map(|name| format!("`{name}`, ")).unwrap_or_default();
        let line = format!("  {place}{decision}\n");
        if !self.lines.contains(&line) {
            self.lines.push(line);
        }
    }

    pub fn applied(&mut self, line: usize, optimisation: Optimisation) {
        optimisation.note();
        self.add(&format!("line {line}: {}", optimisation.effect()));
    }

    pub fn inside(&mut self, helper: &'static str, explain: fn(&mut Self)) {
        let outer = self.helper.replace(helper);
        explain(self);
        self.helper = outer;
    }
}

#[cold]
fn count(plan: fn(&mut Explanation)) {
    plan(&mut Explanation::default());
}

impl Launch {
    #[inline(always)]
    pub fn explain(self, plan: fn(&mut Explanation), views: &[Argument<'_>]) {
        if *IS_ON {
            self.print_once(plan, views);
        } else if Optimisation::is_counting() {
            count(plan);
        }
    }

    #[cold]
    fn print_once(self, plan: fn(&mut Explanation), views: &[Argument<'_>]) {
        static PRINTED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
        let mut decisions = Explanation::default();
        plan(&mut decisions);
        let mut text =
            format!("kernel `{}`, on {}\n{}", self.0, Device::cpu(), decisions.lines.concat());
        for view in views {
            let access = match view.strides.last() {
                None | Some(1) => continue,
                Some(0) => "repeats one element",
                Some(-1) => "runs backwards",
                Some(_) => "is strided",
            };
            let _ = writeln!(
                text,
                "  the last axis of `{}` {access}; a loop along it copies blocks, swaps axes or goes without lanes",
                view.name
            );
        }
        if PRINTED.lock().unwrap_or_else(PoisonError::into_inner).insert(text.clone()) {
            eprint!("{text}");
        }
    }
}
