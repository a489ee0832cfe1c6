//! Large local values run on any thread, or are refused. None overflows a stack.

use tensor_core::ErrorKind;
use tensor_core::prelude::*;

use crate::support::{Outcome, assert_fails, on_the_host, vector};

/// Runs a kernel that adds one to each element, from a thread with a small stack.
fn adds_one(len: u32, kernel: fn(&mut Tensor<u32, 1>) -> Outcome) {
    let test = move || {
        on_the_host(|device| {
            let mut x = vector((0..len).map(|i| i % 100), device)?;
            kernel(&mut x)?;
            assert_eq!(x.to_vec()?, Vec::from_iter((0..len).map(|i| i % 100 + 1)));
            Ok(())
        });
    };
    std::thread::Builder::new().stack_size(1 << 20).spawn(test).unwrap().join().unwrap();
}

/// Makes a test of each body, which must give `v + 1`.
macro_rules! add_one {
    ($($name:ident: |$v:ident| $body:expr;)*) => {$(
        #[test]
        fn $name() {
            #[kernel]
            fn each(#[shape(n)] mut x: SliceMut<u32, 1>) {
                for i in par(n) {
                    let $v = x[[i]];
                    x[[i]] = $body;
                }
            }

            adds_one(70, |x| each(x));
        }
    )*};
}

const SIDE: usize = 128;
#[allow(clippy::large_const_arrays, reason = "its copies are under test")]
const ONES: [u32; 1 << 20] = [1; 1 << 20];

#[derive(Clone, Copy, Value)]
struct Table {
    rows: [[u32; 256]; SIDE],
}

const TABLE: Table = Table { rows: [[1; 256]; SIDE] };

#[kernel(inline)]
fn by_table(k: u32) -> u32 {
    let mut table = [1u32; 32_768];
    table[k as usize] += k;
    table[k as usize]
}

#[kernel(inline)]
fn filled<const N: usize>(value: u32) -> [u32; N] {
    [value; N]
}

#[kernel(inline)]
fn add_at(table: &mut Table, k: u32) {
    table.rows[k as usize][7] += k;
}

#[kernel(inline)]
fn applied(k: u32, change: impl Fn(u32) -> u32) -> u32 {
    change(k)
}

add_one! {
    a_nested_array: |v| {
        let (k, mut table) = (v as usize, [[1u32; 256]; 128]);
        table[k][k] += v;
        table[k][k]
    };
    a_nested_array_of_constant_lengths: |v| {
        let (k, mut table) = (v as usize, [[1u32; SIDE]; SIDE]);
        table[k][k] += v;
        table[k][k]
    };
    an_array_that_is_larger_than_the_stack: |v| {
        let mut table = [1u32; 1 << 20];
        table[v as usize] += v;
        table[v as usize]
    };
    a_helpers_array: |v| by_table(v);
    a_helpers_result: |v| filled::<32_768>(v)[v as usize] + 1;
    a_constant: |v| ONES[v as usize] + v;
    a_copy_of_a_constant_that_is_lent: |v| {
        let mut table = TABLE;
        add_at(&mut table, v);
        table.rows[v as usize][7]
    };
    an_array_that_a_closure_captures: |v| {
        let table = TABLE;
        applied(v, |k| table.rows[k as usize][3] + k)
    };
}

#[kernel]
fn on_every_thread(#[shape(n)] mut x: SliceMut<u32, 1>) {
    let ones = ONES;
    for i in par(n) {
        x[[i]] += ones[i];
    }
}

#[test]
fn an_array_that_threads_share() {
    adds_one(1 << 19, |x| on_every_thread(x));
}

#[kernel]
fn tally(start: [u32; 32_768], #[shape(n)] x: Slice<u32, 1>) -> [u32; 32_768] {
    let each = par(n).map(|i| {
        let mut one = [0; 32_768];
        one[0] = x[[i]];
        one
    });
    let mut total = each.reduce([0; 32_768], |mut a, b| {
        a[0] += b[0];
        a
    });
    total[1] = start[1];
    total
}

#[test]
fn a_parameter_an_element_and_a_result() {
    on_the_host(|device| {
        assert_eq!(tally([7; 32_768], &vector(1..=40, device)?)?[..2], [820, 7]);
        Ok(())
    });
}

#[kernel]
fn vast(k: usize) -> u8 {
    let mut table = [[0u8; 1 << 14]; 1 << 14];
    table[k][k] = 1;
    table[1][1]
}

#[test]
fn an_array_that_no_stack_should_hold_is_refused() {
    on_the_host(|device| {
        assert_fails(vast(device, 1), device, ErrorKind::Limit, &["`vast`", "bytes of stack"]);
        Ok(())
    });
}
