//! The table of the places in a kernel's source that can fault, or that `TENSOR_EXPLAIN` names.

use proc_macro2::{Span, TokenStream};

use super::names::code;

#[derive(Default)]
pub struct Sites {
    faults: Vec<(String, usize, String)>,
    decisions: Vec<String>,
}

impl Sites {
    pub fn at(&mut self, span: Span, subject: &str) -> TokenStream {
        let site = (span.file(), span.start().line, subject.to_owned());
        let position = self.faults.iter().position(|known| *known == site).unwrap_or_else(|| {
            self.faults.push(site);
            self.faults.len() - 1
        });
        code!(&__SITES[#position])
    }

    pub fn explain(&mut self, span: Span, decision: &str) {
        let line = format!("  line {}: {decision}\n", span.start().line);
        if !self.decisions.contains(&line) {
            self.decisions.push(line);
        }
    }

    pub fn explanation(&self) -> String {
        self.decisions.concat()
    }

    pub fn table(&self) -> TokenStream {
        let len = self.faults.len();
        let sites = self.faults.iter().map(|(file, line, subject)| {
            let line = u32::try_from(*line).unwrap_or(u32::MAX);
            code!(__rt::Site { file: #file, line: #line, subject: #subject })
        });
        code!(static __SITES: [__rt::Site; #len] = [#(#sites),*];)
    }
}
