//! Kernels as a new user would write them, beside plain Rust, their other spellings and the library.
//!
//! Words on the command line keep the tables and the cases whose names contain one of them.

mod measure;
mod npbench;
mod plain;
mod products;
mod scattered;
mod short;
mod spellings;
mod strided;
mod types;

/// A name, and a function that makes its own data, checks the results and gives the times.
type Case<T> = (&'static str, fn() -> T);

/// Prints the heading if any case is wanted, and runs each as the iterator reaches it.
fn run<T: Send + 'static>(
    table: &str,
    heading: &str,
    cases: &[Case<T>],
) -> impl Iterator<Item = (&'static str, T)> {
    let words: Vec<_> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    let wanted = |name: &str| words.is_empty() || words.iter().any(|word| name.contains(word));
    let cases: Vec<_> = cases.iter().filter(|case| wanted(table) || wanted(case.0)).collect();
    if !cases.is_empty() {
        println!("\n{table:<20}{heading}");
    }
    cases.into_iter().map(|&(name, case)| {
        // A thread of its own names the case in a panic, and its seed makes the data ignore filters.
        let thread = std::thread::Builder::new().name(name.into()).spawn(move || {
            fastrand::seed(1);
            case()
        });
        (name, thread.unwrap().join().unwrap_or_else(|_| panic!("`{name}` failed")))
    })
}

fn main() {
    plain::table();
    spellings::table();
    products::table();
    types::table();
}
