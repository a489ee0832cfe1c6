//! Views of structs and arrays, and structs of views.

use bytemuck::{Pod, Zeroable};
use tensor_core::ErrorKind;
use tensor_core::prelude::*;

use crate::support::{
    AWKWARD, assert_each, assert_fails, assert_mentions, everywhere, iota, poisoned, vector,
};

/// It has padding, and Rust reorders its fields.
#[derive(Clone, Copy, Debug, PartialEq, Value)]
struct Body {
    is_alive: bool,
    position: [f32; 3],
    steps: u16,
    id: u64,
    charge: (i8, f16),
}

fn body(i: usize) -> Body {
    let (position, charge) = ([i as f32, 0.5, -(i as f32)], (i as i8, f16::from_f32(i as f32)));
    Body { is_alive: i % 3 != 0, position, steps: i as u16, id: (i as u64) << 33 | 5, charge }
}

#[test]
fn a_field_is_read_and_written_alone() {
    #[kernel]
    fn step(#[shape(n)] mut bodies: SliceMut<Body, 1>) -> u64 {
        for i in par(n) {
            if bodies[[i]].is_alive {
                bodies[[i]].steps += 1;
                bodies[[i]].position[i % 3] += bodies[[i]].charge.1.to_f32();
            } else {
                bodies[[i]].charge.0 = -1;
            }
        }
        par(n).map(|i| bodies[[i]].id).sum()
    }

    everywhere(|device| {
        for n in AWKWARD {
            let mut bodies = vector((0..n).map(body), device)?;
            assert_eq!(step(&mut bodies)?, (0..n).map(|i| body(i).id).sum::<u64>());
            assert_each(&bodies, |[i]| {
                let mut body = body(i);
                if body.is_alive {
                    body.steps += 1;
                    body.position[i % 3] += i as f32;
                } else {
                    body.charge.0 = -1;
                }
                body
            });
        }
        Ok(())
    });
}

#[kernel]
fn copy<T: Value>(#[shape(m, n)] x: Slice<T, 2>, #[shape(m, n)] mut out: SliceMut<T, 2>) {
    for p in par([m, n]) {
        out[p] = x[p];
    }
}

fn copies_at_any_strides<T: Value + PartialEq + std::fmt::Debug>(make: fn(usize) -> T) {
    everywhere(|device| {
        let x = Tensor::from_fn([37, 70], |[i, j]| make(70 * i + j))?.to(device)?;
        let (mut same, mut turned) =
            (Tensor::zeros([37, 70], device)?, Tensor::zeros([35, 36], device)?);
        copy(&x, &mut same)?;
        assert_each(&same, |[i, j]| make(70 * i + j));
        let part = x.view().slice(s![1.., ..;2])?.transpose(0, 1)?;
        copy(part, turned.view_mut().flip(1)?)?;
        assert_each(&turned, |[j, i]| make(70 * (36 - i) + 2 * j));
        assert_eq!(part.to_vec()?[..2], [make(70), make(140)]);
        Ok(())
    });
}

#[test]
fn values_of_each_layout_are_copied_at_any_strides() {
    copies_at_any_strides(body);
    copies_at_any_strides(|i| [i as f32, 1.0]);
    copies_at_any_strides(|i| [i as f32, 1.0, -(i as f32)]);
    copies_at_any_strides(|i| (i as u32, i as f32, -(i as i32), 7u32));
    copies_at_any_strides(|i| [i as u8, (i >> 8) as u8, 9]);
    copies_at_any_strides(|i| [i as u64, !(i as u64)]);
    copies_at_any_strides(|i| (i % 3 > 0).then_some((i as u16, i % 2 == 0)));
    copies_at_any_strides(|i| [[i as i16; 3]; 11]);
}

#[test]
fn elements_with_parts_are_gathered_masked_and_scattered() {
    #[kernel]
    fn shuffle(#[shape(n)] x: Slice<[u32; 3], 1>, #[shape(n)] mut out: SliceMut<[u32; 3], 1>) {
        for i in par(n) {
            let [a, ..] = x[[i * 7 % n]];
            out[[n - 1 - i]] = [a, x.read_masked([i + 30], [9; 3])[1], x.read_checked([2 * i])[2]];
        }
    }

    everywhere(|device| {
        let mut out = Tensor::zeros([50], device)?;
        shuffle(&vector((0..50).map(|i| [i, 100 + i, 200 + i]), device)?, &mut out)?;
        assert_each(&out, |[at]| {
            let i = 49 - at as u32;
            [i * 7 % 50, if i < 20 { 130 + i } else { 9 }, if i < 25 { 200 + 2 * i } else { 0 }]
        });
        Ok(())
    });
}

#[test]
fn an_index_into_a_field_is_checked() {
    #[kernel]
    fn pick(
        axis: usize,
        #[shape(n)] bodies: Slice<Body, 1>,
        #[shape(n)] mut out: SliceMut<f32, 1>,
    ) {
        for i in par(n) {
            out[[i]] = bodies[[i]].position[axis];
        }
    }

    everywhere(|device| {
        let (bodies, mut out) = (vector((0..20).map(body), device)?, poisoned([20], device)?);
        pick(2, &bodies, &mut out)?;
        assert_each(&out, |[i]| -(i as f32));
        assert_fails(pick(3, &bodies, &mut out), device, ErrorKind::OutOfBounds, &["position"]);
        Ok(())
    });
}

#[derive(Clone, Copy, Value, Pod, Zeroable)]
#[repr(C)]
struct Block {
    scale: f16,
    values: [i8; 4],
}

#[test]
fn bytes_are_viewed_as_blocks() -> Result<(), Error> {
    #[kernel]
    fn total(#[shape(n)] blocks: Slice<Block, 1>) -> f32 {
        par([n, 4]).map(|[b, k]| blocks[[b]].scale.to_f32() * blocks[[b]].values[k] as f32).sum()
    }

    let mut words = [0x4000u16, 0x0201, 0xff03, 0x3800, 8, 0, 0];
    let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut words);
    SliceMut::<Block, 1>::from_bytes(&mut bytes[..12], [2])?[[1]].values[1] = 2;
    let blocks = Slice::<Block, 1>::from_bytes(&bytes[..12], [2])?;
    everywhere(|device| {
        assert_eq!(total(&blocks.to(device)?)?, 15.0);
        Ok(())
    });

    let refusal = |bytes, len| Slice::<Block, 1>::from_bytes(bytes, [len]).map(drop).unwrap_err();
    assert_mentions(&refusal(&bytes[1..13], 2), &["multiple of 2", "pod_collect_to_vec"]);
    assert_mentions(&refusal(&bytes[..11], 2), &["11 bytes", "Block", "6"]);
    assert_eq!(refusal(&bytes[..12], 3).kind(), ErrorKind::Shape);
    Ok(())
}

#[derive(Clone, Copy, Value)]
struct Csr<'a, T> {
    starts: Slice<'a, usize, 1>,
    columns: Slice<'a, u32, 1>,
    values: Slice<'a, T, 1>,
    scale: T,
}

#[kernel(inline)]
impl<'a, T: Number> Csr<'a, T> {
    fn new(
        starts: Slice<'a, usize, 1>,
        columns: Slice<'a, u32, 1>,
        values: Slice<'a, T, 1>,
    ) -> Self {
        Self { starts, columns, values, scale: T::ONE }
    }

    fn row_times(&self, i: usize, x: Slice<T, 1>) -> T {
        let entries = self.starts[[i]]..self.starts[[i + 1]];
        entries.fold(T::ZERO, |total, e| total + self.values[[e]] * x[[self.columns[[e]] as usize]])
    }
}

#[derive(Value)]
struct Outputs<'a> {
    scaled: SliceMut<'a, f32, 1>,
    counts: SliceMut<'a, usize, 1>,
}

#[test]
fn a_struct_of_views_is_a_parameter() {
    #[kernel]
    fn multiply(a: Csr<'_, f32>, x: Slice<f32, 1>, mut out: Outputs<'_>) {
        for i in par(a.starts.len() - 1) {
            let same = Csr { starts: a.starts, columns: a.columns, values: a.values, scale: 1.0 };
            out.scaled[[i]] = a.scale * same.row_times(i, x);
            out.counts[[i]] = a.starts[[i + 1]] - a.starts[[i]];
        }
    }

    everywhere(|device| {
        let (starts, columns) = (vector([0, 2, 2, 3], device)?, vector([1, 3, 2], device)?);
        let (values, x) = (vector([1.0, 2.0, 5.0], device)?, iota([4], device)?);
        let a = Csr {
            starts: starts.view(),
            columns: columns.view(),
            values: values.view(),
            scale: 0.5,
        };
        let (mut scaled, mut counts) = (poisoned([3], device)?, poisoned([3], device)?);
        multiply(a, &x, Outputs { scaled: scaled.view_mut(), counts: counts.view_mut() })?;
        assert_eq!((scaled.to_vec()?, counts.to_vec()?), (vec![3.5, 0.0, 5.0], vec![2, 0, 1]));

        let outputs =
            Outputs { scaled: scaled.view_mut(), counts: counts.view_mut().narrow(0, 0..2)? };
        assert_fails(multiply(a, &x, outputs), device, ErrorKind::OutOfBounds, &["out.counts"]);
        Ok(())
    });
    let (starts, columns, values) = (Slice::from(&[0, 1]), Slice::from(&[0]), Slice::from(&[4]));
    assert_eq!(Csr::new(starts, columns, values).row_times(0, Slice::from(&[3])), 12);
}
