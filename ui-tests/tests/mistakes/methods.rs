use std::ops::{Add, Index};

use tensor_core::prelude::*;

#[derive(Clone, Copy, Value)]
struct Counter(u32);

impl Counter {
    #[kernel(inline)]
    fn attribute_on_a_method(self) -> u32 { //~
        self.0
    }

    fn size(self) -> u32 {
        self.0
    }
}

#[kernel]
impl Counter {} //~

#[kernel(inline)]
impl Counter {
    fn next(&mut self) -> u32 {
        self.0 += 1;
        self.0
    }
}

#[kernel(inline)]
impl Counter {
    fn recurses(self) -> u32 {
        if self.0 == 0 { 0 } else { self.recurses() } //~
    }
}

#[kernel(inline)]
impl Index<usize> for Counter { //~
    type Output = u32;

    fn index(&self, _: usize) -> &u32 {
        &self.0
    }
}

#[kernel(inline)]
trait Sized2 {
    fn size(self) -> u32;
}

#[kernel(inline)]
impl Sized2 for Counter {
    fn size(self) -> u32 { //~
        self.0 + 1
    }
}

impl Sized2 for u8 { //~
    fn size(self) -> u32 {
        8
    }
}

#[kernel]
fn a_shared_generator(mut counter: Counter, #[shape(n)] mut out: SliceMut<u32, 1>) {
    for i in par(n) {
        out[[i]] = counter.next(); //~
    }
}

#[kernel(inline)]
impl Add<Counter> for usize {
    type Output = usize;

    fn add(self, _: Counter) -> usize {
        0
    }
}

#[kernel]
fn an_overloaded_sum_as_an_index(by: Counter, #[shape(n)] mut out: SliceMut<u32, 1>) {
    for i in par(n) {
        out[[i + by]] = 1; //~
    }
}

#[kernel(inline)]
fn offset() -> Counter {
    Counter(1)
}

#[kernel]
fn an_overloaded_sum_of_a_type_that_is_not_named(#[shape(n)] mut out: SliceMut<u32, 1>) {
    let by = offset();
    for i in par(n) {
        out[[i + by]] = 1; //~
    }
}

trait Unmarked: Value {
    fn get(self) -> u32;
}

#[kernel]
fn generic_over_a_trait_that_is_not_marked<T: Unmarked>(x: T) -> u32 {
    x.get() //~
}

#[kernel]
fn a_method_of_std_that_is_not_built_in(mut x: [u32; 3]) -> u32 {
    x.sort_unstable(); //~
    x[0]
}

#[kernel]
fn a_function_of_std_that_is_not_built_in(x: u32) -> u32 {
    std::hint::black_box(x) //~
}

#[kernel]
fn a_method_of_a_view_that_only_the_host_has(x: Slice<f32, 1>) {
    let _ = x.to_vec(); //~
}

#[kernel]
fn a_field_of_a_view_that_is_not_mutable(#[shape(n)] counters: Slice<Counter, 1>) {
    for i in par(n) {
        counters[[i]].0 += 1; //~
    }
}

#[kernel]
fn two_fields_of_one_element(#[shape(n)] mut pairs: SliceMut<(u32, u32), 1>) {
    for i in par(1..n) {
        pairs[[i]].0 = pairs[[i - 1]].0; //~
    }
}

#[kernel]
fn a_result(x: u32) -> u32 {
    let checked: Result<u32, u32> = if x > 0 { Ok(x) } else { Err(0) }; //~
    checked.unwrap_or(1)
}

#[kernel]
fn a_collected_iterator(n: u32) -> usize {
    (0..n).collect::<Vec<_>>().len() //~
}

#[kernel]
fn a_resumed_iterator(n: u32) -> u32 {
    let mut rest = 0..n;
    rest.next().unwrap() //~
}

#[kernel]
fn a_sum_of_structs(n: u32) -> Total {
    (0..n).map(Total).sum() //~
}

#[derive(Clone, Copy, Value)]
struct Total(u32);

impl std::iter::Sum for Total {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        Self(all.map(|it| it.0).sum())
    }
}

#[kernel]
fn a_formula_with_no_such_name(#[shape(ni + 1)] _x: Slice<f32, 1>, #[shape(n)] _y: Slice<f32, 1>) {} //~

#[kernel]
fn a_read_of_a_diagonal_neighbour(colour: usize, #[shape(m, n)] mut u: SliceMut<f32, 2>) {
    for [i, j] in par([1..m, 1..n]) {
        if (i + j) % 2 == colour {
            u[[i, j]] = u[[i - 1, j - 1]]; //~
        }
    }
}

#[derive(Value)]
struct Both<'a> {
    out: SliceMut<'a, u32, 1>,
    counter: Counter,
}

#[kernel]
fn a_method_changes_a_value_beside_views(mut both: Both<'_>) {
    both.out[[0]] = both.counter.next(); //~
}

#[kernel]
fn an_assignment_to_a_value_beside_views(mut both: Both<'_>) {
    both.counter.0 += both.out[[0]]; //~
}

#[kernel]
fn a_move_closure_with_state(mut counter: Counter) -> u32 {
    let mut next = move || counter.next(); //~
    next() + next()
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Value)]
struct Corner(u32, u32);

impl Corner {
    #[allow(non_upper_case_globals)]
    const Origin: Self = Self(0, 0);

    fn max(self, other: Self) -> Self {
        Self(self.0.max(other.0), self.1.max(other.1))
    }
}

#[kernel]
fn an_unmarked_method_with_the_name_of_a_derived_one(a: Corner, b: Corner) -> Corner {
    a.max(b) //~
}

#[kernel]
fn a_constant_that_is_spelled_as_a_variant(corner: Corner) -> bool {
    matches!(corner, Corner::Origin) //~
}

#[derive(Clone, Copy)]
struct NoValue(u32);

#[kernel(inline)]
impl NoValue {
    fn next(&mut self) -> u32 { //~
        self.0 += 1;
        self.0
    }
}

#[kernel(inline)]
impl Corner {
    fn first(&self) -> &u32 {
        &self.0
    }
}

#[kernel]
fn a_method_that_gives_a_reference(corner: Corner) -> u32 {
    *corner.first() //~
}

impl Index<usize> for Corner {
    type Output = u32;

    fn index(&self, _: usize) -> &u32 {
        &self.0
    }
}

#[kernel]
fn an_overloaded_index(corner: Corner) -> u32 {
    corner[1] //~
}

#[kernel]
fn a_method_of_std_that_takes_a_closure(mut x: [u32; 3]) {
    x.sort_by_key(|it| *it % 2); //~
}

fn main() {}
