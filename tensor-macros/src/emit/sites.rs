//! The table of the places in a kernel's source that can fault.

use proc_macro2::{Span, TokenStream};

use super::names::code;

#[derive(Default)]
pub struct Sites(Vec<(String, usize, String)>);

impl Sites {
    pub fn at(&mut self, span: Span, subject: &str) -> TokenStream {
        let site = (span.file(), span.start().line, subject.to_owned());
        let position = self.0.iter().position(|known| *known == site).unwrap_or_else(|| {
            self.0.push(site);
            self.0.len() - 1
        });
        code!(&__SITES[#position])
    }

    pub fn table(&self) -> TokenStream {
        let len = self.0.len();
        let sites = self.0.iter().map(|(file, line, subject)| {
            let line = u32::try_from(*line).unwrap_or(u32::MAX);
            code!(__rt::Site { file: #file, line: #line, subject: #subject })
        });
        code!(static __SITES: [__rt::Site; #len] = [#(#sites),*];)
    }
}
