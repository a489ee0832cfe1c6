//! How a device stores a value: its scalars in order, with nothing between them.
//!
//! A buffer has one element type, so a value is a run of units, each as large as its smallest scalar.

use super::ElementType;

#[derive(Clone, Copy)]
pub struct Packing {
    /// `None` if it has no scalars.
    unit: Option<ElementType>,
    pub bytes: usize,
    /// Whether the host's bytes are the same. Any bytes are then a valid value, unless it is a `bool`.
    pub is_verbatim: bool,
    pub is_scalar: bool,
}

impl Packing {
    pub const EMPTY: Self = Self { unit: None, bytes: 0, is_verbatim: true, is_scalar: false };

    #[must_use]
    pub const fn scalar(ty: ElementType) -> Self {
        Self { unit: Some(ty), bytes: ty.size(), is_verbatim: true, is_scalar: true }
    }

    /// With one more field, which the host has at `offset`.
    #[must_use]
    pub const fn then(self, field: Self, offset: usize) -> Self {
        let unit = match (self.unit, field.unit) {
            (Some(a), Some(b)) if a as u8 != b as u8 => Some(match (a.size(), b.size()) {
                (1, _) | (_, 1) => ElementType::U8,
                (2, _) | (_, 2) => ElementType::U16,
                _ => ElementType::U32,
            }),
            (Some(unit), _) | (_, Some(unit)) => Some(unit),
            (None, None) => None,
        };
        let is_verbatim = self.is_verbatim
            && field.is_verbatim
            && !matches!(field.unit, Some(ElementType::Bool))
            && (offset == self.bytes || field.bytes == 0);
        Self { unit, bytes: self.bytes + field.bytes, is_verbatim, is_scalar: false }
    }

    /// For a type that takes `size` bytes on the host.
    #[must_use]
    pub const fn sized(self, size: usize) -> Self {
        Self { is_verbatim: self.is_verbatim && self.bytes == size, ..self }
    }

    #[must_use]
    pub const fn repeated(self, len: usize) -> Self {
        Self { bytes: self.bytes * len, ..Self::EMPTY.then(self, 0) }
    }

    #[must_use]
    pub const fn unit(self) -> ElementType {
        match self.unit {
            Some(unit) => unit,
            None => ElementType::U32,
        }
    }

    #[must_use]
    pub const fn units(self) -> usize {
        self.bytes / self.unit().size()
    }

    /// `types` has a bit for each [`ElementType`].
    pub(crate) const fn is_among(self, types: u32) -> bool {
        self.is_scalar && types >> self.unit() as u32 & 1 == 1
    }

    pub(crate) const fn is_signed_byte(self) -> bool {
        matches!(self.unit(), ElementType::I8)
    }

    /// Whether both are the one scalar type.
    #[must_use]
    pub const fn is_same_scalar(self, other: Self) -> bool {
        self.is_scalar && other.is_scalar && self.unit() as u8 == other.unit() as u8
    }
}
