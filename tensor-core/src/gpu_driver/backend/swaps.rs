//! Makes WGSL's compare-and-exchange strong.
//!
//! On Metal it may fail although it found the value that it expected. CubeCL keeps only that value,
//! so a shader would take the failure for success and lose an update. The IR cannot reach the rest
//! of the result, and a WGSL function cannot take a pointer to a buffer, so the text is rewritten.

use std::fmt::Write;

const EXCHANGE: &str = "atomicCompareExchangeWeak";

/// Repeats each exchange until it succeeds or finds another value.
pub fn strengthen(source: &str) -> String {
    let mut strong = String::new();
    for (number, line) in source.lines().enumerate() {
        let Some((before, call)) = line.split_once(EXCHANGE) else {
            _ = writeln!(strong, "{line}");
            continue;
        };
        // Some of CubeCL's statements end with no line break.
        let (earlier, assignment) = before.split_at(before.rfind(';').map_or(0, |at| at + 1));
        let arguments = call.strip_suffix(".old_value;").expect("CubeCL keeps the old value");
        let expected = arguments.split(", ").nth(1).expect("an exchange has three arguments");
        let (swap, call) = (format!("swap_{number}"), format!("{EXCHANGE}{arguments}"));
        _ = writeln!(
            strong,
            "{earlier}var {swap} = {call};\n\
             while !{swap}.exchanged && {swap}.old_value == {expected} {{ {swap} = {call}; }}\n\
             {assignment}{swap}.old_value;"
        );
    }
    strong
}
