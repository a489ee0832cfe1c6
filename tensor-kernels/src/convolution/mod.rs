//! Convolutions along one, two or three axes, and their transposes. Each runs as one along three.

mod derivative;
mod direct;
mod options;
mod transposed;

use tensor_core::prelude::*;
use tensor_core::{Input, Output};

use crate::arguments::Call;
use crate::gradient::{backward, pair};
use options::padded;
pub use options::{Conv, ConvWithBias};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Forwards,
    Transposed,
}

/// Gives each shape with its channels in their groups, and three axes after them. That of the filter has the
/// order of the filter's own axes.
fn grouped<const D: usize, const R: usize>(
    (call, direction): (Call, Direction),
    options: Conv<D>,
    [x, filter, out]: [[usize; R]; 3],
    bias: Option<usize>,
) -> Result<[[usize; 6]; 3], Error> {
    if direction == Direction::Forwards {
        call.shape("out", out, options.checked_shape(call, x, filter)?)?;
    } else {
        let [least, most] = options.transposed_shapes(call, x, filter)?;
        call.require(
            (0..R).all(|axis| (least[axis]..=most[axis]).contains(&out[axis])),
            format_args!("`out` has shape {out:?}, but must have from {least:?} to {most:?}"),
        )?;
    }
    bias.map_or(Ok(()), |len| call.shape("bias", [len], [out[1]]))?;
    let groups = options.groups;
    let with_rest = |[a, b, c]: [usize; 3], shape: [usize; R]| {
        let [deep, down, across] = padded(&shape[2..], 1);
        [a, b, c, deep, down, across]
    };
    let [x, out] = [x, out].map(|it| with_rest([it[0], groups, it[1] / groups], it));
    Ok([x, with_rest([groups, filter[0] / groups, filter[1]], filter), out])
}

fn run<T: Float, const D: usize, const R: usize>(
    how: (Call, Direction),
    [x, filter]: [Slice<'_, T, R>; 2],
    ConvWithBias { options, bias }: ConvWithBias<'_, T, D>,
    out: SliceMut<'_, T, R>,
) -> Result<(), Error> {
    let shapes =
        grouped(how, options, [x.shape(), filter.shape(), out.shape()], bias.map(|it| it.len()))?;
    if out.is_empty() {
        return Ok(());
    }
    let (x, filter, out) =
        (x.reshape(shapes[0])?, filter.reshape(shapes[1])?, out.reshape(shapes[2])?);
    let bias = bias.map(|it| it.reshape([out.dim(1), out.dim(2)])).transpose()?;
    let Conv { stride, padding: [before, _], dilation, .. } = options.in_three();
    let steps = direct::Steps { stride, before, dilation };
    match how.1 {
        Direction::Forwards => direct::correlate(x, filter, bias, steps, out),
        Direction::Transposed => {
            transposed::by_phases(x, filter.transpose(1, 2)?, bias, steps, out)
        }
    }
}

macro_rules! convolutions {
    ($($options:ident $forwards:ident $transposed:ident $axes:literal $rank:literal $sizes:literal;)*) => {$(
        #[doc = concat!("The options of [`", stringify!($forwards), "()`] and [`", stringify!($transposed), "()`].")]
        pub type $options = Conv<$axes>;

        impl $options {
            /// The output's shape for pictures and filters of these shapes.
            ///
            /// # Errors
            /// If an option is zero, the groups do not divide the channels, or the filter does not fit.
            pub fn output_shape(self, x: [usize; $rank], filter: [usize; $rank]) -> Result<[usize; $rank], Error> {
                self.checked_shape(Call(stringify!($forwards)), x, filter)
            }

            /// The same for a transposed convolution, with no `output_padding`.
            ///
            /// # Errors
            /// If an option or a size is zero, the groups do not divide the channels, or the padding leaves nothing.
            pub fn transposed_shape(self, x: [usize; $rank], filter: [usize; $rank]) -> Result<[usize; $rank], Error> {
                Ok(self.transposed_shapes(Call(stringify!($transposed)), x, filter)?[0])
            }
        }

        convolutions! {
            @one
            #[doc = concat!("Cross-correlates `[batch, channels, ", $sizes, "]` with filters `[filters, channels / groups, ..]`, as")]
            #[doc = concat!("`torch.nn.functional.", stringify!($forwards), "`.")]
            ///
            /// It copies the filters if they are not contiguous, and needs no other memory than its tiles and a few
            /// tables, with an entry for each weight of one filter or each pixel of one channel.
            ///
            /// # Errors
            /// As `output_shape` of its options, and if `out` or the bias has another shape.
            $forwards Forwards $options $axes $rank
        }

        convolutions! {
            @one
            #[doc = concat!("The transpose of [`", stringify!($forwards), "()`], with filters `[channels, filters / groups, ..]`, as")]
            #[doc = concat!("`torch.nn.functional.", stringify!($transposed), "`.")]
            ///
            /// In the place of `output_padding`, `out` may be longer along an axis by less than its stride or its dilation.
            ///
            /// # Errors
            /// As `transposed_shape` of its options, and if `out` or the bias has another shape.
            $transposed Transposed $options $axes $rank
        }
    )*};
    (@one $(#[$doc:meta])* $name:ident $direction:ident $options:ident $axes:literal $rank:literal) => {
        $(#[$doc])*
        pub fn $name<'a, T: Float>(
            x: impl Input<T, $rank>,
            filter: impl Input<T, $rank>,
            options: impl Into<ConvWithBias<'a, T, $axes>>,
            mut out: impl Output<T, $rank>,
        ) -> Result<(), Error> {
            let how = (Call(stringify!($name)), Direction::$direction);
            run(how, [x.as_view(), filter.as_view()], options.into(), out.as_view_mut())
        }

        backward!(
            /// `bias` may be empty. It takes two numbers of memory for each tap of a filter at each pixel of the output.
            fn $name<T: Float>(
                x: pair!(T, $rank),
                filter: pair!(T, $rank),
                bias: pair!(T, 1),
                options: $options,
                out: impl Input<T, $rank>,
            ) -> Result<(), Error> {
                let how = (Call(concat!(stringify!($name), "::backward")), Direction::$direction);
                derivative::run(how, (x, filter, bias), options, out.as_view())
            }
        );
    };
}

convolutions! {
    Conv1d conv1d conv_transpose1d 1 3 "length";
    Conv2d conv2d conv_transpose2d 2 4 "h, w";
    Conv3d conv3d conv_transpose3d 3 5 "d, h, w";
}
