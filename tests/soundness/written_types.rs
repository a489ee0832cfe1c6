//! A type that the source gives decides its literals' types, wherever it is written.

use tensor_core::prelude::*;

use crate::support::{as_in_rust, everywhere, iota};

type Wide = u64;
type Single = Tile<f32, 1, 1>;

#[derive(Clone, Copy, Value)]
struct Pair<T: Value> {
    a: T,
    b: T,
}

as_in_rust! {
    #[allow(clippy::needless_late_init, reason = "that is the test")]
    fn in_a_declaration_of_several_names(v: u32) -> u32 {
        let (a, [b, c]): (u8, [u8; 2]);
        a = 200;
        b = 130;
        c = 1;
        (a << c) as u32 + (b << c) as u32 + v
    }

    fn in_a_structs_pattern(v: u32) -> u32 {
        let Pair::<u8> { a, b } = Pair { a: 200, b: 1 };
        (a << b) as u32 + v
    }

    fn in_a_structs_update(v: u32) -> u32 {
        let base = Pair { a: 200, b: 0 };
        let pair = Pair::<u8> { b: 1, ..base };
        (pair.a << pair.b) as u32 + v
    }

    fn in_a_cast_to_an_alias(v: u32) -> u64 {
        0xFFFF_FFFF as Wide + v as Wide
    }

    fn in_the_arguments_of_a_comparison(v: u32) -> u32 {
        (std::cmp::max::<u8>(200, 1) << 1) as u32 + v
    }
}

#[test]
fn in_a_tiles_type() {
    #[kernel]
    fn tenths(x: Slice<f32, 2>) -> [f64; 3] {
        let tile = x.tile::<1, 1>([0, 0]);
        let named: Tile<f32, 1, 1> = tile.map(|_| 0.1);
        let aliased: Single = tile.map(|_| 0.1);
        let given = tile.map::<f32>(|_| 0.1);
        [named[[0, 0]] as f64, aliased[[0, 0]] as f64, given[[0, 0]] as f64]
    }

    everywhere(|device| {
        assert_eq!(tenths(&iota([1, 1], device)?)?, [f64::from(0.1f32); 3]);
        Ok(())
    });
}
