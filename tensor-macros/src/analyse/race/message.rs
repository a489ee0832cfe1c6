//! How races are worded.

use super::access::Access;
use crate::ir::Write;

const UNCHECKED: &str = "if they never meet, say so with `unsafe { par_unchecked(..) }`";
const REDUCTION: &str = "a reduction such as `par(n).map(|i| ..).sum()`";

fn error(at: &Access, message: String) -> syn::Error {
    syn::Error::new_spanned(&at.source, message)
}

/// What an access does, as in "one iteration writes `x[[i]]`".
fn deed(access: &Access) -> String {
    let text = access.text();
    match access.how {
        None => format!("reads `{text}`"),
        Some(Write::Plain) => format!("writes `{text}`"),
        Some(Write::Forwarded) => format!("lets a helper write all of `{text}`"),
        Some(_) => format!("calls `{text}`"),
    }
}

fn both(write: &Access, other: &Access) -> String {
    if std::ptr::eq(write, other) {
        format!("one iteration {} and another does too", deed(write))
    } else {
        format!("one iteration {} and another {}", deed(write), deed(other))
    }
}

pub fn race(write: &Access, other: &Access, mixes_atomics: bool) -> syn::Error {
    if mixes_atomics {
        let message = format!(
            "data race: this loop {} and {}, which may be the same element; an element that is \
             updated atomically admits only that operation, so move one of them to a loop of its \
             own or to a second buffer; {UNCHECKED}",
            deed(write),
            deed(other)
        );
        return error(other, message);
    }
    let ways_out = if write.is_lent {
        "pass only this iteration's part, as in `out.at_mut(i)`, or make any atomic updates in the kernel itself".into()
    } else {
        format!("write to a second buffer, or use an atomic such as `atomic_add` or {REDUCTION}")
    };
    let message = format!(
        "data race: {}, which may be the same element; {ways_out}; {UNCHECKED}",
        both(write, other)
    );
    error(write, message)
}

pub fn outer_variable(write: &Access) -> syn::Error {
    let text = write.text();
    let message = if write.is_lent {
        format!(
            "data race: each iteration lets a helper write all of `{text}`, which comes from \
             outside the loop; pass only this iteration's part, or declare it inside the loop"
        )
    } else {
        format!(
            "data race: each iteration assigns `{text}`, which comes from outside the loop; \
             compute it with {REDUCTION}, or declare it inside the loop"
        )
    };
    error(write, message)
}

pub fn too_involved(write: &Access) -> syn::Error {
    let message = format!(
        "this kernel has too many accesses to prove that `{}` is free of data races; split the \
         kernel, or, {UNCHECKED}",
        write.text()
    );
    error(write, message)
}

pub fn failed_check(write: &Access, other: &Access) -> String {
    format!("data race: {}, which with these values may be the same element", both(write, other))
}
