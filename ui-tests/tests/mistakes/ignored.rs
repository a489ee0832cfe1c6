//! What the macro would otherwise read in another way than Rust does.

use tensor_core::prelude::*;

#[kernel]
fn cfg_on_an_arm(x: u32) -> u32 {
    match x {
        #[cfg(any())] //~
        0 => 100,
        _ => 1,
    }
}

#[kernel]
fn cfg_on_an_element(x: u32) -> usize {
    [x, #[cfg_attr(all(), cfg(any()))] x].len() //~
}

#[kernel]
fn cfg_on_a_parameter(#[cfg(any())] x: u32) {} //~

#[kernel]
fn cfg_on_a_statement(mut x: u32) -> u32 {
    #[cfg(any())] //~
    {
        x += 1;
    }
    x
}

trait Flip: Sized {
    fn flip(&self, axis: usize) -> Result<Self, Error>;
}

impl<const M: usize, const N: usize> Flip for Tile<f32, M, N> {
    fn flip(&self, _: usize) -> Result<Self, Error> {
        Ok(self.map(|v| -v))
    }
}

#[kernel]
fn own_method_of_a_tile(a: Slice<f32, 2>) {
    let mut total = Tile::<f32, 2, 2>::zeros();
    total.mma(&a.tile::<2, 64>([0, 0]).flip(0).unwrap(), &a.tile::<64, 2>([0, 0])); //~
}

#[kernel]
fn own_trait(x: f32) -> f32 {
    <f32 as Magnitude>::abs(x) //~
}

#[kernel]
fn own_macro(x: u32) {
    checks::assert!(x > 0); //~
}

#[kernel]
fn formula_reads_a_view(
    offsets: Slice<u32, 1>,
    #[shape(offsets[[0]] as usize)] values: Slice<u32, 1>, //~
) {
}

#[kernel]
fn stale_scan(#[shape(n)] mut x: SliceMut<u32, 1>) {
    let totals = par(n).map(|i| x[[i]]).scan(0, |a, b| a + b); //~
    x[[0]] = 5;
    for (i, total) in totals {
        x[[i]] = total;
    }
}

#[kernel]
fn scan_in_a_later_turn(#[shape(n)] mut x: SliceMut<u32, 1>) {
    let totals = par(n).map(|i| x[[i]]).scan(0, |a, b| a + b); //~
    for turn in 0..2 {
        if turn == 1 {
            for (i, total) in totals {
                x[[i]] = total;
            }
            break;
        }
        x[[0]] = 5;
    }
}

#[kernel]
fn resumed_range(n: u32) {
    let mut range = 0..n;
    for _ in &mut range {} //~
}

#[kernel]
fn type_of_a_map(n: usize) -> f32 {
    par(n).map::<f32, _>(|_| 0.1).sum() //~
}

#[kernel]
fn fold_as_reduce(#[shape(n)] x: Slice<f32, 1>) -> f32 {
    par(n).map(|i| x[[i]]).reduce(0.0, |total, v| total + v * v) //~
}

#[kernel]
fn computed_message(x: Slice<u32, 1>, mut calls: u32) -> u32 {
    x.flip(0).expect({ calls += 1; "one axis" })[[0]] + calls //~
}

fn main() {}
