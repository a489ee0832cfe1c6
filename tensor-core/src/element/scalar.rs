//! One element whose type is known only at run time.

use super::{Element, ElementType};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scalar {
    pub ty: ElementType,
    /// The element's bit pattern, zero-extended.
    pub raw: u64,
}

impl Scalar {
    pub fn new<T: Element>(value: T) -> Self {
        Self { ty: T::TYPE, raw: value.__to_raw() }
    }

    pub fn get<T: Element>(self) -> T {
        debug_assert_eq!(self.ty, T::TYPE);
        T::__from_raw(self.raw)
    }
}
