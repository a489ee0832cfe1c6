//! Seeded chains of view operations, with ndarray as the oracle.
//!
//! This file needs only `fastrand` and `ndarray`, so another test binary can include it by `#[path]`.
//! Make a row-major tensor of [`Chain::start`] on any device, pass its view to [`Chain::follow`],
//! and the result holds the elements that [`Chain::places`] numbers.

use std::array::from_fn;

use fastrand::Rng;
use ndarray::{ArrayD, ArrayViewD, Axis, Dimension};
use tensor_core::prelude::*;

/// One operation. Those that change the rank come in pairs, so a chain stays at rank `R`.
#[derive(Clone, Copy, Debug)]
pub enum Step<const R: usize> {
    Transpose(usize, usize),
    Permute([usize; R]),
    Flip(usize),
    Narrow {
        axis: usize,
        start: usize,
        end: usize,
    },
    Slice([(isize, isize, isize); R]),
    SplitAt {
        axis: usize,
        index: usize,
        high: bool,
    },
    IndexAndInsert {
        axis: usize,
        index: usize,
        new_axis: usize,
    },
    Window {
        position: [usize; R],
        size: [usize; R],
    },
    Reshape([usize; R]),
    /// No strides give this shape, so the view must refuse it, and stays as it is.
    RefusedReshape([usize; R]),
    Broadcast([usize; R]),
}

/// Operations on a view of rank 1 to 4.
#[derive(Clone, Debug)]
pub struct Chain<const R: usize> {
    /// The shape of the view that it starts from.
    pub start: [usize; R],
    steps: Vec<Step<R>>,
    /// For each index of the result, the row-major position of its element in the starting view.
    pub places: ArrayD<usize>,
}

impl<const R: usize> Chain<R> {
    /// A chain for a `Slice`, with starting extents of at most `longest`.
    pub fn shared(seed: u64, longest: usize) -> Self {
        Self::random(seed, longest, true)
    }

    /// A chain with no broadcast, which a `SliceMut` can follow too.
    pub fn exclusive(seed: u64, longest: usize) -> Self {
        Self::random(seed, longest, false)
    }

    pub fn follow<V: Follow<R>>(&self, view: V) -> V {
        let fail = |error| panic!("{error} in {self:?}");
        self.steps.iter().try_fold(view, |view, &step| view.take(step)).unwrap_or_else(fail)
    }

    fn random(seed: u64, longest: usize, may_broadcast: bool) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let start = from_fn(|_| if rng.u8(..60) == 0 { 0 } else { rng.usize(1..=longest) });
        let positions = (0..start.iter().product()).collect();
        let mut places = ArrayD::from_shape_vec(&start[..], positions).unwrap();
        let mut steps = Vec::new();
        for _ in 0..rng.usize(1..=6) {
            let step = Step::random(rng, &places, may_broadcast);
            places = step.on_oracle(places);
            steps.push(step);
        }
        Self { start, steps, places }
    }
}

impl<const R: usize> Step<R> {
    fn random(rng: &mut Rng, places: &ArrayD<usize>, may_broadcast: bool) -> Self {
        let shape: [usize; R] = places.shape().try_into().unwrap();
        let axis = rng.usize(..R);
        let extent = shape[axis];
        match rng.u8(..11) {
            0 => Self::Transpose(axis, rng.usize(..R)),
            1 => {
                let mut axes = from_fn(|axis| axis);
                rng.shuffle(&mut axes);
                Self::Permute(axes)
            }
            2 => {
                let (start, end) = range(rng, extent);
                Self::Narrow { axis, start, end }
            }
            3 => Self::Slice(shape.map(|extent| {
                let (start, end) = range(rng, extent);
                let mut spell = |position: usize| {
                    let from_end = position < extent && rng.bool();
                    position.cast_signed() - if from_end { extent.cast_signed() } else { 0 }
                };
                (spell(start), spell(end), rng.choice([-3, -2, -1, 1, 1, 2, 3]).unwrap())
            })),
            4 => {
                let ((start, end), high) = (range(rng, extent), rng.bool());
                Self::SplitAt { axis, index: if high { start } else { end }, high }
            }
            5 if extent > 0 => {
                Self::IndexAndInsert { axis, index: rng.usize(..extent), new_axis: rng.usize(..R) }
            }
            6 => Self::Window {
                position: shape.map(|extent| range(rng, extent + 1).0),
                size: shape.map(|extent| rng.usize(1..=extent + 2)),
            },
            7 | 8 => {
                let shape = factors(rng, places.len());
                let fits = has_strides(&reshaped(places, &shape));
                if fits { Self::Reshape(shape) } else { Self::RefusedReshape(shape) }
            }
            9 if may_broadcast => {
                Self::Broadcast(shape.map(|n| if n == 1 { rng.usize(1..=4) } else { n }))
            }
            _ => Self::Flip(axis),
        }
    }

    fn on_oracle(self, mut array: ArrayD<usize>) -> ArrayD<usize> {
        match self {
            Self::Transpose(a, b) => array.swap_axes(a, b),
            Self::Permute(axes) => array = array.permuted_axes(&axes[..]),
            Self::Flip(axis) => array.invert_axis(Axis(axis)),
            Self::Narrow { axis, start, end } => {
                array.slice_axis_inplace(Axis(axis), (start..end).into());
            }
            Self::Slice(ranges) => array.slice_each_axis_inplace(|along| {
                let (start, end, step) = ranges[along.axis.0];
                ndarray::Slice::new(start, Some(end), step)
            }),
            Self::SplitAt { axis, index, high } => {
                let halves = array.view().split_at(Axis(axis), index);
                array = owned(if high { halves.1 } else { halves.0 });
            }
            Self::IndexAndInsert { axis, index, new_axis } => {
                array = array.index_axis_move(Axis(axis), index).insert_axis(Axis(new_axis));
            }
            Self::Window { position, size } => array.slice_each_axis_inplace(|along| {
                let (position, size) = (position[along.axis.0], size[along.axis.0]);
                (position.min(along.len)..(position + size).min(along.len)).into()
            }),
            Self::Reshape(shape) => array = reshaped(&array, &shape),
            Self::RefusedReshape(_) => {}
            Self::Broadcast(shape) => array = owned(array.broadcast(&shape[..]).unwrap()),
        }
        array
    }
}

/// Mostly a long range, so that few chains end up empty.
fn range(rng: &mut Rng, extent: usize) -> (usize, usize) {
    let most = if rng.u8(..12) == 0 { extent } else { extent / 3 };
    let start = rng.usize(..=most);
    (start, (extent - rng.usize(..=most)).max(start))
}

fn factors<const R: usize>(rng: &mut Rng, mut product: usize) -> [usize; R] {
    let mut shape = [1; R];
    for extent in &mut shape[1..] {
        let divisors: Vec<_> = (1..=product).filter(|&n| product.is_multiple_of(n)).collect();
        *extent = rng.choice(divisors).unwrap_or(2);
        product /= *extent;
    }
    shape[0] = product;
    rng.shuffle(&mut shape);
    shape
}

/// ndarray's `to_owned` trips its own debug assertion on some empty views.
fn owned(view: ArrayViewD<usize>) -> ArrayD<usize> {
    ArrayD::from_shape_vec(view.shape(), view.iter().copied().collect()).unwrap()
}

fn reshaped(array: &ArrayD<usize>, shape: &[usize]) -> ArrayD<usize> {
    owned(array.to_shape(shape).unwrap().view())
}

/// Whether neighbours along each axis are always the same distance apart.
fn has_strides(places: &ArrayD<usize>) -> bool {
    (0..places.ndim()).all(|axis| {
        let mut distances = places.indexed_iter().filter_map(|(mut index, &place)| {
            index.slice_mut()[axis] += 1;
            Some(places.get(index)?.wrapping_sub(place))
        });
        distances.next().is_none_or(|first| distances.all(|distance| distance == first))
    })
}

/// A view of a concrete rank, which `s![..]` needs.
pub trait Follow<const R: usize>: Sized {
    fn take(self, step: Step<R>) -> Result<Self, Error>;
}

macro_rules! follow {
    ($($rank:literal: $($axis:literal)*;)*) => {$(
        follow!(Slice view, $rank, $($axis)*, |view, step| match step {
            Step::Window { position, size } => Ok(view.window(position, size)),
            Step::Broadcast(shape) => view.broadcast_to(shape),
            _ => unreachable!(),
        });
        follow!(SliceMut reborrow, $rank, $($axis)*, |view, step| match step {
            // `window_mut` borrows, so the chain goes on from the same block cut by `narrow`.
            Step::Window { position, size } => {
                let window = view.window_mut(position, size);
                let (shape, offset) = (window.shape(), window.offset());
                for axis in 0..$rank {
                    let start = position[axis].min(view.dim(axis));
                    view = view.narrow(axis, start..start + shape[axis])?;
                }
                assert!(view.is_empty() || view.offset() == offset);
                Ok(view)
            }
            _ => panic!("a `SliceMut` needs `Chain::exclusive`"),
        });
    )*};
    ($View:ident $borrow:ident, $rank:literal, $($axis:literal)*, |$view:ident, $step:ident| $other:expr) => {
        impl<T: Element> Follow<$rank> for $View<'_, T, $rank> {
            #[allow(unused_mut)]
            fn take(self, $step: Step<$rank>) -> Result<Self, Error> {
                let mut $view = self;
                match $step {
                    Step::Transpose(a, b) => $view.transpose(a, b),
                    Step::Permute(axes) => $view.permute(axes),
                    Step::Flip(axis) => $view.flip(axis),
                    Step::Narrow { axis, start, end } => $view.narrow(axis, start..end),
                    Step::Slice(r) => $view.slice(s![$(r[$axis].0..r[$axis].1;r[$axis].2),*]),
                    Step::SplitAt { axis, index, high } => {
                        $view.split_at(axis, index).map(|both| if high { both.1 } else { both.0 })
                    }
                    Step::IndexAndInsert { axis, index, new_axis } => {
                        $view.index_axis(axis, index)?.insert_axis(new_axis)
                    }
                    Step::Reshape(shape) => $view.reshape(shape),
                    Step::RefusedReshape(shape) => {
                        let error = $view.$borrow().reshape(shape).unwrap_err();
                        assert!(error.to_string().contains("to_contiguous"), "{error}");
                        Ok($view)
                    }
                    Step::Window { .. } | Step::Broadcast(_) => $other,
                }
            }
        }
    };
}

follow! {
    1: 0;
    2: 0 1;
    3: 0 1 2;
    4: 0 1 2 3;
}
