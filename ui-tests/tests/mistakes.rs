//! Pins the message for each mistake. `TRYBUILD=overwrite` rewrites the `.stderr` files.
//!
//! `//~` marks each line that has a mistake.

use std::fs;
use std::path::Path;

#[test]
fn each_mistake_is_one_plain_error_on_its_own_line() {
    trybuild::TestCases::new().compile_fail("tests/mistakes/*.rs");

    let mut mistakes = 0;
    for entry in fs::read_dir("tests/mistakes").unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|extension| extension == "rs") {
            mistakes += check_messages(&path);
        }
    }
    assert!(mistakes >= 50, "only {mistakes} mistakes were found");
}

/// Gives the number of errors.
fn check_messages(path: &Path) -> usize {
    let source = fs::read_to_string(path).unwrap();
    let messages = fs::read_to_string(path.with_extension("stderr")).unwrap();
    let marked = (1..).zip(source.lines());
    let marked: Vec<usize> =
        marked.flat_map(|(number, line)| line.matches("//~").map(move |_| number)).collect();

    // The line after a heading reads ` --> file:line:column`.
    let headings = messages.lines().zip(messages.lines().skip(1));
    let mut reported: Vec<usize> = headings
        .filter(|(heading, _)| heading.starts_with("error") || heading.starts_with("warning"))
        .map(|(_, place)| place.rsplit(':').nth(1).and_then(|it| it.parse().ok()).unwrap_or(0))
        .collect();
    reported.sort_unstable();
    assert_eq!(reported, marked, "the lines with errors in {}", path.display());

    // A line with a bar quotes source code, which may be the library's.
    for line in
        messages.lines().filter(|line| !line.trim_start().starts_with("| ") || line.contains('`'))
    {
        let is_generated =
            ["__", "ShapeOf", "value_v", "memory_0"].iter().any(|it| line.contains(it));
        assert!(!is_generated, "{} shows a generated name: {line}", path.display());
    }
    marked.len()
}
