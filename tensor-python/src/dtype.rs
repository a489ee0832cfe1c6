//! Element types, by the names that NumPy and PyTorch share.

use dlpark::ffi::{DLDataType, DLDataTypeCode};
use tensor_core::ElementType;

/// The type, its name, and DLPack's code for it. An index type follows its twin.
const TYPES: [(ElementType, &str, DLDataTypeCode); 15] = [
    (ElementType::F32, "float32", DLDataTypeCode::FLOAT),
    (ElementType::F64, "float64", DLDataTypeCode::FLOAT),
    (ElementType::F16, "float16", DLDataTypeCode::FLOAT),
    (ElementType::Bf16, "bfloat16", DLDataTypeCode::BFLOAT),
    (ElementType::I64, "int64", DLDataTypeCode::INT),
    (ElementType::Isize, "int64", DLDataTypeCode::INT),
    (ElementType::I32, "int32", DLDataTypeCode::INT),
    (ElementType::I16, "int16", DLDataTypeCode::INT),
    (ElementType::I8, "int8", DLDataTypeCode::INT),
    (ElementType::U64, "uint64", DLDataTypeCode::UINT),
    (ElementType::Usize, "uint64", DLDataTypeCode::UINT),
    (ElementType::U32, "uint32", DLDataTypeCode::UINT),
    (ElementType::U16, "uint16", DLDataTypeCode::UINT),
    (ElementType::U8, "uint8", DLDataTypeCode::UINT),
    (ElementType::Bool, "bool", DLDataTypeCode::BOOL),
];

fn row(ty: ElementType) -> (ElementType, &'static str, DLDataTypeCode) {
    *TYPES.iter().find(|it| it.0 == ty).expect("the table has every element type")
}

pub fn name(ty: ElementType) -> &'static str {
    row(ty).1
}

/// An array of a type that no kernel takes gets a name too, for the error.
pub fn of_dlpack(DLDataType { code, bits, lanes }: DLDataType) -> &'static str {
    let known = TYPES.iter().find(|it| it.2 == code && 8 * it.0.size() == usize::from(bits));
    match (known, code, bits) {
        (Some((_, name, _)), ..) if lanes == 1 => name,
        (_, DLDataTypeCode::COMPLEX, 64) => "complex64",
        (_, DLDataTypeCode::COMPLEX, 128) => "complex128",
        _ => "of a type that no kernel takes",
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Bool,
    Float,
    Integer { least: i128, most: i128 },
}

pub fn kind(ty: ElementType) -> Kind {
    let count = 1i128 << (8 * ty.size());
    match row(ty).2 {
        DLDataTypeCode::BOOL => Kind::Bool,
        DLDataTypeCode::INT => Kind::Integer { least: -count / 2, most: count / 2 - 1 },
        DLDataTypeCode::UINT => Kind::Integer { least: 0, most: count - 1 },
        _ => Kind::Float,
    }
}
