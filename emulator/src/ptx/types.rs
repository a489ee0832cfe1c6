//! PTX's types and state spaces.

/// The untyped `.bN` behave as the unsigned types do, and are read as them.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Type {
    Pred,
    U8,
    U16,
    U32,
    U64,
    S8,
    S16,
    S32,
    S64,
    F16,
    Bf16,
    F16x2,
    Bf16x2,
    Tf32,
    F32,
    F64,
}

impl Type {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "pred" => Self::Pred,
            "b8" | "u8" => Self::U8,
            "b16" | "u16" => Self::U16,
            "b32" | "u32" => Self::U32,
            "b64" | "u64" => Self::U64,
            "s8" => Self::S8,
            "s16" => Self::S16,
            "s32" => Self::S32,
            "s64" => Self::S64,
            "f16" => Self::F16,
            "bf16" => Self::Bf16,
            "f16x2" => Self::F16x2,
            "bf16x2" => Self::Bf16x2,
            "tf32" => Self::Tf32,
            "f32" => Self::F32,
            "f64" => Self::F64,
            _ => return None,
        })
    }

    pub fn bytes(self) -> u64 {
        match self {
            Self::U8 | Self::S8 => 1,
            Self::U16 | Self::S16 | Self::F16 | Self::Bf16 => 2,
            Self::U64 | Self::S64 | Self::F64 => 8,
            _ => 4,
        }
    }

    pub fn bits(self) -> u32 {
        self.bytes() as u32 * 8
    }

    pub fn is_wide(self) -> bool {
        self.bytes() == 8
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::S8 | Self::S16 | Self::S32 | Self::S64)
    }

    pub fn is_float(self) -> bool {
        matches!(self.element(), Self::F16 | Self::Bf16 | Self::Tf32 | Self::F32 | Self::F64)
    }

    /// The type of each half of a packed pair, or else the type itself.
    pub fn element(self) -> Self {
        match self {
            Self::F16x2 => Self::F16,
            Self::Bf16x2 => Self::Bf16,
            _ => self,
        }
    }

    /// Extends the low bits that the type covers, by its sign if it has one.
    pub fn extend(self, bits: u64) -> u64 {
        let spare = 64 - self.bits();
        if self.is_signed() {
            ((bits << spare) as i64 >> spare) as u64
        } else {
            bits << spare >> spare
        }
    }

    pub fn integer(self, bits: u64) -> i128 {
        if self.is_signed() { (self.extend(bits) as i64).into() } else { self.extend(bits).into() }
    }

    /// The nearest value that an integer type holds.
    pub fn clamp(self, value: i128) -> u64 {
        let span = 1i128 << self.bits();
        let least = if self.is_signed() { -span / 2 } else { 0 };
        value.clamp(least, least + span - 1) as u64
    }
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Space {
    Generic,
    Global,
    Const,
    Shared,
    Local,
    Param,
}

impl Space {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "global" => Self::Global,
            "const" => Self::Const,
            "shared" | "shared::cta" | "shared::cluster" => Self::Shared,
            "local" => Self::Local,
            "param" | "param::entry" | "param::func" => Self::Param,
            _ => return None,
        })
    }
}
