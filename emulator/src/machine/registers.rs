//! A warp's registers, with the 32 lanes of each side by side.

use crate::ptx::Type;

/// One bit for each lane.
pub type Mask = u32;

/// Fills new memory and undefined results. It is a NaN in every floating-point type.
pub const POISON: u64 = 0xfff5_fff5_fff5_fff5;

pub fn lanes(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| first_lane(mask));
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// Of a mask that is not empty.
pub fn first_lane(mask: Mask) -> usize {
    mask.trailing_zeros() as usize % 32
}

/// Like `array::from_fn`, but always inlined, which vectorising needs.
#[inline(always)]
pub fn each_lane<R: Raw>(f: impl Fn(usize) -> R) -> [R; 32] {
    let mut values = [R::default(); 32];
    for (lane, value) in values.iter_mut().enumerate() {
        *value = f(lane);
    }
    values
}

/// The lanes that pass a test.
#[inline(always)]
pub fn mask_where(test: impl Fn(usize) -> bool) -> Mask {
    (0..32).fold(0, |mask, lane| mask | Mask::from(test(lane)) << lane)
}

/// The place of a register. A wide one has 64 bits and takes two rows, and all others have 32.
#[derive(Clone, Copy, Default)]
pub struct Row {
    pub index: u32,
    pub wide: bool,
}

/// What a row is read as.
///
/// # Safety
/// The type has 4 or 8 bytes, and any bits are a value of it.
pub unsafe trait Raw: Copy + Default {}
// SAFETY: a plain integer of 4 bytes.
unsafe impl Raw for u32 {}
// SAFETY: a plain integer of 8 bytes.
unsafe impl Raw for u64 {}

/// A type that instructions compute in.
pub trait Lane: Copy {
    type Raw: Raw;
    const TYPE: Type;
    fn from_raw(raw: Self::Raw) -> Self;
    fn into_raw(self) -> Self::Raw;
}

macro_rules! lane {
    ($($lane:ty, $ty:ident, $raw:ty, $from:expr, $into:expr;)*) => {$(
        impl Lane for $lane {
            type Raw = $raw;
            const TYPE: Type = Type::$ty;
            #[inline(always)]
            fn from_raw(raw: $raw) -> Self {
                $from(raw)
            }
            #[inline(always)]
            fn into_raw(self) -> $raw {
                $into(self)
            }
        }
    )*};
}

lane! {
    bool, Pred, u32, |it| it != 0, |it| u32::from(it).wrapping_neg();
    u8, U8, u32, |it| it as u8, u32::from;
    i8, S8, u32, |it| it as i8, |it| it as u32;
    u16, U16, u32, |it| it as u16, u32::from;
    i16, S16, u32, |it| it as i16, |it| it as u32;
    u32, U32, u32, u32::from, u32::from;
    i32, S32, u32, u32::cast_signed, i32::cast_unsigned;
    u64, U64, u64, u64::from, u64::from;
    i64, S64, u64, u64::cast_signed, i64::cast_unsigned;
    // A card's single-precision arithmetic gives one NaN only.
    f32, F32, u32, f32::from_bits, |it: f32| if it.is_nan() { 0x7fff_ffff } else { it.to_bits() };
    f64, F64, u64, f64::from_bits, f64::to_bits;
}

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Storage([u32; 32]);

pub struct Registers(Vec<Storage>);

impl Registers {
    pub fn new(rows: u32) -> Self {
        Self(vec![Storage([POISON as u32; 32]); rows as usize])
    }

    #[inline(always)]
    pub fn get<R: Raw>(&self, row: Row) -> &[R; 32] {
        let rows = &self.0[row.index as usize..row.index as usize + size_of::<R>() / 4];
        // SAFETY: by the contract of `Raw`, the slice has the array's size and holds valid values.
        unsafe { &*rows.as_ptr().cast() }
    }

    #[inline(always)]
    pub fn get_mut<R: Raw>(&mut self, row: Row) -> &mut [R; 32] {
        let rows = &mut self.0[row.index as usize..row.index as usize + size_of::<R>() / 4];
        // SAFETY: as in `get`.
        unsafe { &mut *rows.as_mut_ptr().cast() }
    }

    #[inline(always)]
    pub fn put<R: Raw>(&mut self, row: Row, mask: Mask, values: [R; 32]) {
        let row = self.get_mut(row);
        if mask == Mask::MAX {
            *row = values;
        } else {
            *row = each_lane(|i| {
                std::hint::select_unpredictable(mask & (1 << i) != 0, values[i], row[i])
            });
        }
    }

    #[inline]
    pub fn lane(&self, row: Row, lane: usize) -> u64 {
        if row.wide { self.get::<u64>(row)[lane] } else { self.get::<u32>(row)[lane].into() }
    }

    #[inline]
    pub fn set_lane(&mut self, row: Row, lane: usize, bits: u64) {
        if row.wide {
            self.get_mut(row)[lane] = bits
        } else {
            self.get_mut(row)[lane] = bits as u32
        }
    }

    pub fn fill(&mut self, row: Row, mask: Mask, bits: u64) {
        if row.wide {
            self.put(row, mask, [bits; 32])
        } else {
            self.put(row, mask, [bits as u32; 32])
        }
    }

    /// The lanes in which a predicate holds. A predicate is all ones or all zeroes.
    #[inline(always)]
    pub fn holds(&self, row: Row) -> Mask {
        self.get::<u32>(row)
            .iter()
            .enumerate()
            .fold(0, |mask, (lane, value)| mask | value & (1 << lane))
    }
}
