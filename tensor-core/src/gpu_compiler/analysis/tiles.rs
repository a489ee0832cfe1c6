//! How the tiles that a team multiplies lie in shared memory, and what multiplies them.

use std::collections::BTreeMap;

use crate::element::ElementType::{self, F32};
use crate::gpu_compiler::capabilities::{Capabilities, TensorCore};
use crate::gpu_compiler::plan::walk::{self, Product};
use crate::gpu_compiler::shader::stored_type;
use crate::program::{Array, Matrix, Statement};

/// Rows that start this much further round the banks each time can be read side by side.
const PAD_BYTES: usize = 16;
/// Half of the registers that a unit can have.
const ACCUMULATOR_BYTES: usize = 512;

/// Each run of `row` elements of an array starts `pitch` after the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Padding {
    pub row: usize,
    pub pitch: usize,
}

impl Padding {
    pub const NONE: Self = Self { row: 1, pitch: 1 };

    pub fn len(self, elements: usize) -> usize {
        elements.div_ceil(self.row) * self.pitch
    }

    /// The strides of a matrix among the padded elements, if it still has any.
    pub fn strides(self, matrix: Matrix, shape: [usize; 2]) -> Option<[usize; 2]> {
        match matrix.strides {
            strides if self.row == self.pitch => Some(strides),
            [row, 1] if row == self.row && shape[1] <= row => Some([self.pitch, 1]),
            [1, row] if row == self.row && shape[0] <= row => Some([1, self.pitch]),
            _ => None,
        }
    }
}

/// What a stage would like for one of its tiles.
#[derive(Clone, Copy)]
pub struct Wish {
    pub stored: ElementType,
    pub padding: Padding,
    pub is_operand: bool,
}

/// The tensor core that suits a product's types and shapes. `arrays` has the type of each array.
pub fn tensor_core(
    device: &Capabilities,
    arrays: &[ElementType],
    product: Product,
) -> Option<TensorCore> {
    let Product { accumulator, left, m, n, k, tf32, .. } = product;
    let operands = arrays[left.array.0];
    let is_dense = |(matrix, [rows, columns]): (Matrix, [usize; 2])| {
        matrix.strides == [columns, 1] || matrix.strides == [1, rows]
    };
    let allowed = arrays[accumulator.array.0] == F32
        && (tf32 || operands != F32)
        && product.matrices().into_iter().all(is_dense);
    device.tensor_cores.iter().copied().find(|core| {
        let divides = [m, n, k].into_iter().zip(core.shape).all(|(all, each)| all % each == 0);
        allowed && core.operands == operands && divides
    })
}

/// The products that a whole team computes.
pub fn products(body: &[Statement]) -> Vec<Product> {
    let mut products = Vec::new();
    walk::visit_serial(body, &mut |statement| products.extend(Product::of(statement)));
    products
}

pub fn wishes(
    device: &Capabilities,
    arrays: &[ElementType],
    products: &[Product],
) -> BTreeMap<Array, Wish> {
    let mut wishes = BTreeMap::new();
    for &product in products {
        let is_native = tensor_core(device, arrays, product).is_some();
        for (position, (matrix, _)) in product.matrices().into_iter().enumerate() {
            let (ty, is_operand) = (arrays[matrix.array.0], position > 0);
            let stored = if is_native { ty } else { stored_type(ty) };
            let (row, pad) = (matrix.strides[0].max(matrix.strides[1]), PAD_BYTES / stored.size());
            // An odd number of such steps already spreads the rows.
            let is_even = row > 0 && row % (2 * pad) == 0;
            let padding = if is_even { Padding { row, pitch: row + pad } } else { Padding::NONE };
            let wish = Wish { stored, padding, is_operand };
            wishes.entry(matrix.array).or_insert(wish).is_operand |= is_operand;
        }
    }
    wishes
}

/// Says why, if a cube cannot hold one of the tiles in a stage's `body`.
pub fn refusal(
    device: &Capabilities,
    arrays: &[ElementType],
    body: &[Statement],
) -> Option<String> {
    let available = device.shared_bytes.max(device.cube_size as usize * ACCUMULATOR_BYTES);
    let mut loaded = None;
    walk::visit(body, &mut |statement| {
        if let Statement::LoadTile { to, shape, .. } = *statement {
            let ty = arrays[to.0];
            loaded =
                loaded.take().or_else(|| excess(shape, [ty; 2], (available, "a cube's memory")));
        }
    });
    products(body).into_iter().find_map(|it| product_refusal(device, arrays, it)).or(loaded)
}

/// An operand must fit shared memory, and an accumulator the registers of a cube.
fn product_refusal(
    device: &Capabilities,
    arrays: &[ElementType],
    product: Product,
) -> Option<String> {
    let is_native = tensor_core(device, arrays, product).is_some();
    let registers = (device.cube_size as usize * ACCUMULATOR_BYTES, "registers");
    let shared = (device.shared_bytes, "shared memory");
    let mut needs = product.matrices().into_iter().zip([registers, shared, shared]);
    needs.find_map(|((matrix, shape), room)| {
        let ty = arrays[matrix.array.0];
        excess(shape, [ty, if is_native { ty } else { stored_type(ty) }], room)
    })
}

fn excess(
    [rows, columns]: [usize; 2],
    [ty, stored]: [ElementType; 2],
    (available, place): (usize, &str),
) -> Option<String> {
    let needed = rows * columns * stored.size();
    (needed > available).then(|| {
        format!(
            "has a {rows} x {columns} tile of `{ty}`, which needs {needed} bytes of {place} where \
             the device has {available}; use smaller tiles"
        )
    })
}
