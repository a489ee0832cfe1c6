//! The primitives of [`Active`] at one level, as function pointers.

use std::any::type_name;
use std::cell::Cell;
use std::sync::LazyLock;

use super::blob::{Blob, MaskBlob};
use super::form::Form;
use crate::cpu::lanes::arch::portable::Portable;
use crate::cpu::lanes::{Active, Lanes, Mask, Twice, Wide};
use crate::fault::Problem;
use crate::ops::Machine;
use crate::{Element, ElementType, bf16, f16};

/// The methods of [`Machine`] that take only values.
#[derive(Clone, Copy, Debug)]
#[allow(non_camel_case_types)]
#[rustfmt::skip]
pub enum Primitive {
    constant, select, eq, lt, le, add, sub, mul, div, neg, min, max, checked_add, checked_sub,
    checked_mul, and, or, xor, not, rem, shl, shr, count_ones, leading_zeros, mul_add, sqrt, abs,
    floor, ceil, trunc, round_ties_even, is_nan, to_i32_in_range, min_keeping_nan, quick_mul_add,
    cast, bit_cast,
}

const PRIMITIVES: usize = Primitive::bit_cast as usize + 1;
const TYPES: usize = ElementType::Bool as usize + 1;

/// An [`Active`] of the table's level.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub table: &'a Table,
    pub mask: MaskBlob,
    pub problem: &'a Cell<Option<Problem>>,
}

impl<'a> Context<'a> {
    fn active<L: Lanes>(&self) -> Active<'a, L> {
        let mask: Mask<L> = self.mask.get();
        Active { lanes: mask.lanes(), mask, problem: self.problem }
    }
}

/// The longest state that an operation repeats on.
pub type State = [Blob; 3];
type Entry = fn(&Context, &[&Blob]) -> Blob;
type When = fn(&Context, &Blob, &Blob, &mut dyn FnMut(MaskBlob) -> Blob) -> Blob;
type Go<'a> = &'a dyn Fn(MaskBlob, State) -> Blob;
type Step<'a> = &'a dyn Fn(MaskBlob, State) -> State;
type Repeat = fn(&Context, State, Go, Step) -> State;

pub struct Table {
    pub name: String,
    pub width: usize,
    pub fused: bool,
    /// By primitive, then by the operands' type, then by the type that a cast gives.
    entries: Vec<Option<Entry>>,
    pub when: [Option<When>; TYPES],
    pub repeat: [Option<Repeat>; TYPES],
    pub function: fn(&Context, &mut dyn FnMut(MaskBlob)),
    pub fail_if: fn(&Context, &Blob, Problem),
    pub scale: fn(&Context, &Blob, &Blob) -> Option<Blob>,
    elements: [Option<Form>; TYPES],
    compounds: Vec<Form>,
    all: MaskBlob,
    narrow: fn(&Blob) -> MaskBlob,
    linear: fn(&MaskBlob, u64, u64) -> [Blob; 2],
}

/// Adds primitives to `$table`, for each type and with the operands at the listed positions.
macro_rules! enter {
    ($table:ident, [$($type:ty)*] $primitives:tt) => {
        $(enter!(@type $table, $type, $primitives);)*
    };
    (@type $table:ident, $type:ty, { $($($name:ident)+: $operands:tt;)* }) => {
        $($(enter!(@one $table, $name::<$type>, $type, $type, $operands);)+)*
    };
    (@one $table:ident, $name:ident $(::<$($generic:ty),*>)?, $from:ty, $to:ty, [$($at:tt)*]) => {
        $table.set(Primitive::$name, <$from>::TYPE, <$to>::TYPE, |m, operands| {
            Blob::new(m.active::<L>().$name$(::<$($generic),*>)?($(operands[$at].get()),*))
        })
    };
}

/// Adds a conversion from each type of the first list to each of the second.
macro_rules! conversions {
    ($table:ident, $name:ident [$($from:ty)*] $to:tt) => {
        $(conversions!(@from $table, $name, $from, $to);)*
    };
    (@from $table:ident, $name:ident, $from:ty, [$($to:ty)*]) => {
        $(enter!(@one $table, $name::<$from, $to>, $from, $to, [0]);)*
    };
}

macro_rules! numbers {
    ($table:ident, [$($float:ty)*] [$($integer:ty)*]) => {
        $($table.add_element::<$float, L>();)*
        $($table.add_element::<$integer, L>();)*
        enter!($table, [$($float)* $($integer)*] {
            neg: [0];
            lt le add sub mul div min max: [0 1];
        });
        enter!($table, [$($integer)*] { not: [0]; and or xor rem shl shr: [0 1]; });
        enter!($table, [$($float)*] {
            sqrt abs floor ceil trunc round_ties_even is_nan to_i32_in_range: [0];
            min_keeping_nan: [0 1];
            mul_add quick_mul_add: [0 1 2];
        });
    };
}

impl Table {
    /// A table of `bool`, the indices and the 32-bit types, whose operations need no others.
    fn basic<L: Lanes>(l: L) -> Self {
        let mut table = Self {
            name: type_name::<L>().replace("tensor_core::cpu::lanes::", ""),
            width: L::WIDTH,
            fused: L::FUSED,
            entries: vec![None; PRIMITIVES * TYPES * TYPES],
            when: [None; TYPES],
            repeat: [None; TYPES],
            function: |m, body| m.active::<L>().function(|m| body(Blob::new(m.mask))),
            fail_if: |m, on, problem| m.active::<L>().fail_if(on.get(), problem),
            scale: |m, a, n| m.active::<L>().scale_by_power_of_two(a.get(), n.get()).map(Blob::new),
            elements: [const { None }; TYPES],
            compounds: Vec::new(),
            all: Blob::new(Mask::all(l)),
            narrow: |mask| Blob::new(mask.get::<Mask<L>>()),
            linear: |all, base, step| {
                let l = all.get::<Mask<L>>().lanes();
                let line = Wide::linear(l, base as usize, step as usize);
                [Blob::new(line), Blob::new(Wide::<isize, L>(line.0))]
            },
        };
        table.add_element::<bool, L>();
        numbers!(table, [f32] [i32 u32 isize usize]);
        enter!(table, [bool] { not: [0]; and or xor: [0 1]; });
        enter!(table, [isize usize] { checked_add checked_sub checked_mul: [0 1]; });
        enter!(@one table, count_ones, u32, u32, [0]);
        enter!(@one table, leading_zeros, u32, u32, [0]);
        conversions!(table, cast [bool f32 i32 u32 isize usize] [f32 i32 u32 isize usize]);
        conversions!(table, bit_cast [f32 i32 u32] [f32 i32 u32]);
        conversions!(table, bit_cast [isize usize] [isize usize]);
        table.add_control::<f32, L>();
        table.add_control::<i32, L>();
        table.add_control::<u32, L>();
        table.add_control::<isize, L>();
        table.add_control::<usize, L>();
        table
    }

    fn full<L: Lanes>(l: L) -> Self {
        let mut table = Self::basic(l);
        numbers!(table, [f16 bf16 f64] [i8 u8 i16 u16 i64 u64]);
        conversions!(table, cast [bool f32 i32 u32 isize usize]
            [f16 bf16 f64 i8 u8 i16 u16 i64 u64]);
        conversions!(table, cast [f16 bf16 f64 i8 u8 i16 u16 i64 u64]
            [f16 bf16 f32 f64 i8 u8 i16 u16 i32 u32 i64 u64 isize usize]);
        conversions!(table, bit_cast [i8 u8] [i8 u8]);
        conversions!(table, bit_cast [f16 bf16 i16 u16] [f16 bf16 i16 u16]);
        conversions!(table, bit_cast [f64 i64 u64] [f64 i64 u64 isize usize]);
        conversions!(table, bit_cast [isize usize] [f64 i64 u64]);
        table.add_control::<f64, L>();
        table.add_control::<i64, L>();
        table.add_control::<u64, L>();
        let tuple = (-1i16, [u8::MAX], true, f32::from_bits(u32::MAX));
        // SAFETY: the fields fill both types, and only the `bool` has bits that must stay clear.
        table.compounds = unsafe { vec![Form::new(l, tuple), Form::new(l, [usize::MAX; 2])] };
        const { assert!(size_of::<(i16, [u8; 1], bool, f32)>() == 8) };
        table
    }

    fn add_element<T: Element, L: Lanes>(&mut self) {
        let l = self.all.get::<Mask<L>>().lanes();
        // SAFETY: an element has no padding, and this sets only the low bit of a `bool`.
        self.elements[T::TYPE as usize] = Some(unsafe { Form::new(l, T::__from_raw(u64::MAX)) });
        enter!(self, [T] { constant: [0]; eq: [0 1]; select: [0 1 2]; });
    }

    fn add_control<T: Element, L: Lanes>(&mut self) {
        fn typed<W: Copy + 'static>([a, b, c]: State) -> [W; 3] {
            [a.get(), b.get(), c.get()]
        }
        fn erased<W: Copy + Send + Sync + 'static>([a, b, c]: [W; 3]) -> State {
            [Blob::new(a), Blob::new(b), Blob::new(c)]
        }
        self.when[T::TYPE as usize] = Some(|m, on, otherwise, then| {
            let m = m.active::<L>();
            Blob::new(m.when::<T>(on.get(), otherwise.get(), |m| then(Blob::new(m.mask)).get()))
        });
        self.repeat[T::TYPE as usize] = Some(|m, state, go, step| {
            erased(m.active::<L>().repeat::<T, 3>(
                typed(state),
                |m, state| go(Blob::new(m.mask), erased(state)).get(),
                |m, state| typed(step(Blob::new(m.mask), erased(state))),
            ))
        });
    }

    fn set(&mut self, primitive: Primitive, from: ElementType, to: ElementType, entry: Entry) {
        self.entries[position(primitive, from, to)] = Some(entry);
    }

    pub fn entry(&self, primitive: Primitive, from: ElementType, to: ElementType) -> Entry {
        let Some(entry) = self.entries[position(primitive, from, to)] else {
            panic!("{} has no {primitive:?} from {from} to {to}", self.name)
        };
        entry
    }

    pub fn has(&self, ty: ElementType) -> bool {
        self.elements[ty as usize].is_some()
    }

    pub fn form(&self, ty: ElementType) -> &Form {
        self.elements[ty as usize].as_ref().expect("a type that the table has")
    }

    /// The elements, then a tuple and an array.
    pub fn forms(&self) -> impl Iterator<Item = &Form> {
        self.elements.iter().flatten().chain(&self.compounds)
    }

    /// A bit for each lane.
    pub fn every_lane(&self) -> u64 {
        u64::MAX >> (64 - self.width)
    }

    pub fn mask(&self, bits: u64) -> Blob {
        let lanes: Vec<_> = (0..self.width).map(|lane| u128::from(bits >> lane)).collect();
        self.form(ElementType::Bool).pack(&lanes)
    }

    pub fn context<'a>(&'a self, active: u64, problem: &'a Cell<Option<Problem>>) -> Context<'a> {
        let is_full = active == self.every_lane();
        let mask = if is_full { self.all } else { (self.narrow)(&self.mask(active)) };
        Context { table: self, mask, problem }
    }

    /// A `usize` or an `isize` that knows that it lies on a line.
    pub fn linear(&self, ty: ElementType, base: u64, step: u64) -> Blob {
        (self.linear)(&self.all, base, step)[usize::from(ty == ElementType::Isize)]
    }
}

fn position(primitive: Primitive, from: ElementType, to: ElementType) -> usize {
    (primitive as usize * TYPES + from as usize) * TYPES + to as usize
}

/// Every level, plain and with two registers in flight, and the widest and the narrowest with four.
pub static TABLES: LazyLock<Vec<Table>> = LazyLock::new(|| {
    let mut tables = vec![Table::basic(Twice(Twice(Portable)))];
    super::at_every_level!(l => tables.extend([Table::full(l), Table::full(Twice(l))]));
    #[cfg(target_arch = "x86_64")]
    if let crate::cpu::lanes::Detected::Avx512(l) =
        crate::cpu::lanes::Detected::best_up_to("avx512")
    {
        tables.push(Table::basic(Twice(Twice(l))));
    }
    tables
});
