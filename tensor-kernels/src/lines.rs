//! Runs one piece of kernel code on every line along an axis.

use tensor_core::prelude::*;

use crate::arguments::Call;
use crate::blocks::{densest_axis, in_blocks, order_ending_in};

use crate::reorder::in_output_order;

/// Defines the function `$name(call, x, axis, out, values..)`. In `$body`, `$x` and `$out` are one
/// line each, of lengths `$n` and `$len`.
///
/// Lanes run along a view's last axis and threads share the outermost `par`, so the body is
/// compiled three times: for rows, for columns, and for one line that has the whole device.
macro_rules! along_lines {
    (
        fn $name:ident<$($T:ident: $bound:ident),*>(
            #[shape($n:ident)] $x:ident: $input:ty, #[shape($len:tt)] $out:ident: $output:ty $(, $value:ident: $type:ty)*
        ) $body:block
    ) => {
        fn $name<$($T: $bound,)* const R: usize>(
            call: $crate::arguments::Call,
            x: Slice<'_, $input, R>,
            axis: usize,
            out: SliceMut<'_, $output, R>,
            $($value: $type),*
        ) -> Result<(), Error> {
            #[kernel]
            fn rows<$($T: $bound),*>(
                #[shape(p, q, $n)] x: Slice<$input, 3>,
                #[shape(p, q, $len)] mut out: SliceMut<$output, 3>,
                $($value: $type),*
            ) {
                for [i, j] in par([p, q]) {
                    let mut plane = out.at_mut(i);
                    let ($x, mut $out) = (x.at(i).at(j), plane.at_mut(j));
                    $body
                }
            }

            #[kernel]
            fn columns<$($T: $bound),*>(
                #[shape(p, $n, q)] x: Slice<$input, 3>,
                #[shape(p, $len, q)] mut out: SliceMut<$output, 3>,
                $($value: $type),*
            ) {
                for [i, j] in par([p, q]) {
                    let mut plane = out.at_mut(i).transpose(0, 1)?;
                    let ($x, mut $out) = (x.at(i).transpose(0, 1)?.at(j), plane.at_mut(j));
                    $body
                }
            }

            #[kernel]
            fn single<$($T: $bound),*>(
                #[shape($n)] $x: Slice<$input, 1>,
                #[shape($len)] mut $out: SliceMut<$output, 1>,
                $($value: $type),*
            ) $body

            let len = |#[allow(unused_variables)] $n| $len;
            $crate::lines::arrange(call, x, axis, out, len, &mut |lines| match lines {
                $crate::lines::Lines::Rows(x, out) => rows(x, out $(, $value)*),
                $crate::lines::Lines::Columns(x, out) => columns(x, out $(, $value)*),
                $crate::lines::Lines::Single(x, out) => single(x, out $(, $value)*),
            })
        }
    };
}
pub(crate) use along_lines;

/// A few lines this long are better run one after another, each on the whole device.
const LONG_LINE: usize = 1 << 18;
const FEW_LINES: usize = 16;

pub enum Lines<'a, T, U> {
    Rows(Slice<'a, T, 3>, SliceMut<'a, U, 3>),
    Columns(Slice<'a, T, 3>, SliceMut<'a, U, 3>),
    Single(Slice<'a, T, 1>, SliceMut<'a, U, 1>),
}

/// `len` gives the length of an output line from that of an input line.
pub fn arrange<T: Element, U: Element, const R: usize>(
    call: Call,
    x: Slice<'_, T, R>,
    axis: usize,
    out: SliceMut<'_, U, R>,
    len: fn(usize) -> usize,
    run: &mut impl FnMut(Lines<'_, T, U>) -> Result<(), Error>,
) -> Result<(), Error> {
    call.axis(axis, R)?;
    let mut expected = x.shape();
    expected[axis] = len(expected[axis]);
    call.shape("out", out.shape(), expected)?;
    if expected == x.shape() {
        in_output_order([x], Some(axis), out, &mut |[x], out| choose(x, axis, out, run))
    } else {
        choose(x, axis, out, run)
    }
}

fn choose<T: Element, U: Element, const R: usize>(
    x: Slice<'_, T, R>,
    axis: usize,
    out: SliceMut<'_, U, R>,
    run: &mut impl FnMut(Lines<'_, T, U>) -> Result<(), Error>,
) -> Result<(), Error> {
    let order = order_ending_in(x.strides(), &[axis]);
    in_blocks(
        [x.permute(order)?],
        out.permute(order)?,
        &mut |[x]: [Slice<'_, T, 3>; 1], mut out| {
            let [p, q, n] = x.shape();
            let is_across = densest_axis(x.shape(), x.strides()) == Some(1);
            if p * q <= FEW_LINES && n >= LONG_LINE {
                par([p, q]).into_iter().try_for_each(|[i, j]| {
                    run(Lines::Single(x.at(i).at(j), out.at_mut(i).at_mut(j)))
                })
            } else if (is_across && (q >= 4 || n < q)) || (n < 8 && q >= 16) {
                run(Lines::Columns(x.transpose(1, 2)?, out.transpose(1, 2)?))
            } else {
                run(Lines::Rows(x, out))
            }
        },
    )
}
