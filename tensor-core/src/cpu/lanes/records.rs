//! Loads and stores consecutive structs and arrays as whole vectors, and sorts their units into lanes.

use super::element::kind::{DOUBLE, INDEX, LONG};
use super::element::kind_of;
use super::memory::ShortUnit;
use super::primitives::Lanes;
use super::register::{lane_numbers, lanes32, lanes32_mut};
use super::wide::{Leaves, Wide, Widen};
use crate::Element;

/// With more, the shuffles cost as much as a lane at a time.
const MOST_UNITS: usize = 16;

/// One register for each unit of a record.
type Units<L> = [<L as Lanes>::Word; MOST_UNITS];

const fn unit_size<T: Widen>() -> usize {
    if T::__PACKING.unit().size() < 4 { T::__PACKING.unit().size() } else { 4 }
}

const fn count<T: Widen>() -> usize {
    T::__PACKING.bytes / unit_size::<T>()
}

/// Whether every byte of a `T` is part of a number, and the numbers are few.
pub const fn is_plain<T: Widen>() -> bool {
    let is_few = 0 < count::<T>() && count::<T>() <= MOST_UNITS;
    T::__PACKING.is_verbatim && is_few && align_of::<T>() >= unit_size::<T>()
}

/// # Safety
///
/// `T` [is plain](is_plain), and `WIDTH` consecutive values may be read.
#[cfg_attr(not(debug_assertions), inline(always))]
pub unsafe fn load<T: Widen, L: Lanes>(l: L, from: *const T) -> Wide<T, L> {
    let mut units = [l.splat32(0); MOST_UNITS];
    let used = &mut units[..count::<T>()];
    // SAFETY: the caller's promise, and a plain value is this many initialised units.
    unsafe {
        match const { unit_size::<T>() } {
            1 => l.load_sorted(from.cast::<u8>(), used),
            2 => l.load_sorted(from.cast::<u16>(), used),
            _ => l.load_sorted(from.cast::<u32>(), used),
        }
    }
    let mut loaded = T::__splat(l, T::__zero());
    let (same, size) = (loaded, unit_size::<T>());
    T::__zip(&mut loaded, &same, &mut Joining(Cursor { l, units, size, next: 0 }));
    loaded
}

/// # Safety
///
/// `T` [is plain](is_plain), and `WIDTH` consecutive values may be written.
#[cfg_attr(not(debug_assertions), inline(always))]
pub unsafe fn store<T: Widen, L: Lanes>(l: L, to: *mut T, value: Wide<T, L>) {
    let (units, size) = ([l.splat32(0); MOST_UNITS], unit_size::<T>());
    let mut parting = Parting(Cursor { l, units, size, next: 0 });
    T::__zip(&mut { value }, &value, &mut parting);
    let used = &parting.0.units[..count::<T>()];
    // SAFETY: the caller's promise, and any units are a valid plain value.
    unsafe {
        match const { unit_size::<T>() } {
            1 => l.store_sorted(to.cast::<u8>(), used),
            2 => l.store_sorted(to.cast::<u16>(), used),
            _ => l.store_sorted(to.cast::<u32>(), used),
        }
    }
}

struct Cursor<L: Lanes> {
    l: L,
    units: Units<L>,
    size: usize,
    next: usize,
}

struct Joining<L: Lanes>(Cursor<L>);
struct Parting<L: Lanes>(Cursor<L>);

impl<L: Lanes> Cursor<L> {
    /// The next `bytes`, of at most four, with the first lowest.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn take(&mut self, bytes: usize) -> L::Word {
        let (l, mut word) = (self.l, self.l.splat32(0));
        for part in 0..bytes / self.size {
            let shift = l.splat32((8 * part * self.size) as u32);
            word = l.or(word, l.i32_shl(self.units[self.next + part], shift));
        }
        self.next += bytes / self.size;
        word
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn put(&mut self, bytes: usize, word: L::Word) {
        let (l, mask) = (self.l, self.l.splat32(u32::MAX >> (32 - 8 * self.size)));
        for part in 0..bytes / self.size {
            let shift = l.splat32((8 * part * self.size) as u32);
            self.units[self.next + part] = l.and(l.u32_shr(word, shift), mask);
        }
        self.next += bytes / self.size;
    }
}

impl<L: Lanes> Leaves<L> for Joining<L> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn leaf<T: Element>(&mut self, ours: &mut Wide<T, L>, _: &Wide<T, L>) {
        let Self(cursor) = self;
        *ours = match const { kind_of::<T>() } {
            DOUBLE | LONG | INDEX => {
                Wide::from_long(cursor.l.join_halves(cursor.take(4), cursor.take(4)))
            }
            _ => Wide::decode(cursor.l, cursor.take(size_of::<T>())),
        };
    }
}

impl<L: Lanes> Leaves<L> for Parting<L> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn leaf<T: Element>(&mut self, _: &mut Wide<T, L>, theirs: &Wide<T, L>) {
        let (l, Self(cursor)) = (self.0.l, self);
        match const { kind_of::<T>() } {
            DOUBLE | LONG | INDEX => {
                cursor.put(4, l.low_halves(theirs.long(l)));
                cursor.put(4, l.high_halves(theirs.long(l)));
            }
            _ => cursor.put(size_of::<T>(), theirs.encode(l)),
        }
    }
}

/// [`Lanes::load_sorted`] for one register. Even and odd units are parted while their number is
/// even. With an odd number, each lane has a given unit in just one of the registers.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) unsafe fn load_sorted<U: ShortUnit, L: Lanes>(
    l: L,
    from: *const U,
    into: &mut [L::Word],
) {
    let (count, mut words) = (into.len(), [l.splat32(0); MOST_UNITS]);
    let (groups, odd) = (1 << count.trailing_zeros(), count >> count.trailing_zeros());
    for (at, word) in words.iter_mut().enumerate().take(count) {
        // SAFETY: the caller's promise.
        *word = unsafe { l.load(from.add(at * L::WIDTH)) };
    }
    for _ in 0..count.trailing_zeros() {
        let before = words;
        for at in 0..count / 2 {
            let pair = [before[2 * at], before[2 * at + 1]];
            (words[at], words[count / 2 + at]) = (l.low_halves(pair), l.high_halves(pair));
        }
    }
    for (at, sorted) in into.iter_mut().enumerate() {
        let (group, unit) = (at % groups, at / groups);
        let mut blend = words[group * odd];
        for register in 1..odd {
            blend = l.select(holds(l, register, unit, odd), words[group * odd + register], blend);
        }
        for lane in 0..L::WIDTH {
            lanes32_mut::<L>(sorted)[lane] = lanes32::<L>(&blend)[(lane * odd + unit) % L::WIDTH];
        }
    }
}

/// The reverse of [`load_sorted`].
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) unsafe fn store_sorted<U: ShortUnit, L: Lanes>(l: L, to: *mut U, from: &[L::Word]) {
    let (count, mut words) = (from.len(), [l.splat32(0); MOST_UNITS]);
    let (groups, odd) = (1 << count.trailing_zeros(), count >> count.trailing_zeros());
    for (at, sorted) in from.iter().enumerate() {
        let (group, unit, mut blend) = (at % groups, at / groups, *sorted);
        for lane in 0..L::WIDTH {
            lanes32_mut::<L>(&mut blend)[(lane * odd + unit) % L::WIDTH] =
                lanes32::<L>(sorted)[lane];
        }
        for register in 0..odd {
            let word = &mut words[group * odd + register];
            *word = l.select(holds(l, register, unit, odd), blend, *word);
        }
    }
    for _ in 0..count.trailing_zeros() {
        let before = words;
        for at in 0..count / 2 {
            [words[2 * at], words[2 * at + 1]] = l.join_halves(before[at], before[count / 2 + at]);
        }
    }
    for (at, word) in words.iter().enumerate().take(count) {
        // SAFETY: the caller's promise.
        unsafe { l.store(to.add(at * L::WIDTH), *word) };
    }
}

/// The lanes of a register that have `unit`, where records of `odd` units follow one another.
#[cfg_attr(not(debug_assertions), inline(always))]
fn holds<L: Lanes>(l: L, register: usize, unit: usize, odd: usize) -> L::Flags {
    let mut units = lane_numbers::<L>();
    for lane in lanes32_mut::<L>(&mut units) {
        *lane = ((register * L::WIDTH + *lane as usize) % odd) as u32;
    }
    l.i32_eq(units, l.splat32(unit as u32))
}

/// [`Lanes::load_sorted`] for two registers.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) unsafe fn load_halves<U: ShortUnit, L: Lanes>(
    l: L,
    from: *const U,
    into: &mut [[L::Word; 2]],
) {
    let count = into.len();
    let [mut low, mut high]: [Units<L>; 2] = [[l.splat32(0); MOST_UNITS]; 2];
    // SAFETY: the caller's promise, for each half of the records.
    unsafe {
        l.load_sorted(from, &mut low[..count]);
        l.load_sorted(from.add(count * L::WIDTH), &mut high[..count]);
    }
    for (at, both) in into.iter_mut().enumerate() {
        *both = [low[at], high[at]];
    }
}

/// [`Lanes::store_sorted`] for two registers.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) unsafe fn store_halves<U: ShortUnit, L: Lanes>(l: L, to: *mut U, from: &[[L::Word; 2]]) {
    let count = from.len();
    let [mut low, mut high]: [Units<L>; 2] = [[l.splat32(0); MOST_UNITS]; 2];
    for (at, both) in from.iter().enumerate() {
        [low[at], high[at]] = *both;
    }
    // SAFETY: as in `load_halves`.
    unsafe {
        l.store_sorted(to, &low[..count]);
        l.store_sorted(to.add(count * L::WIDTH), &high[..count]);
    }
}
