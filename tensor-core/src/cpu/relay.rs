//! Runs a box of iterations block by block, on dense copies of the views that have other strides.
//!
//! A kernel's lanes are compiled only for dense views. This code is compiled once for all kernels.

use std::ptr;

use super::scratch::Scratch;
use super::threads::Ranges;
use super::{Context, HostView};
use crate::geometry::MAX_RANK;
use crate::optimisations::Optimisation;
use crate::{Element, Value};

/// The elements of a block, which stays in the second-level cache.
const BLOCK: usize = 1 << 15;
/// A block of a transposed view is at least as high as a cache line is long, and better higher.
const LOWEST: usize = 16;
pub const HIGHEST: usize = 128;
/// Shorter rows would not fill a vector, and longer ones would take too much memory.
const SHORTEST_ROW: usize = 8;
const LONGEST_ROW: usize = 1 << 18;
/// An iteration with less work for each element of its row reads only a part of it.
const WORK_PER_COPY: usize = 2;

/// A view of any type and rank, and how a loop goes through it.
#[derive(Clone, Copy)]
pub struct Relaid {
    /// The first element, and the strides, in units of `size`.
    place: (*mut u8, [isize; MAX_RANK]),
    size: usize,
    rank: usize,
    shape: [usize; MAX_RANK],
    /// The axis of the loop that gives each leading coordinate, unless its first counts all the rows.
    cuts: Option<&'static [usize]>,
    is_written: bool,
}

impl<T: Value, const R: usize> HostView<T, R> {
    #[inline]
    pub fn relaid(self, cuts: Option<&'static [usize]>, is_written: bool) -> Relaid {
        let (mut shape, mut strides) = ([1; MAX_RANK], [0; MAX_RANK]);
        shape[..R].copy_from_slice(&self.shape);
        strides[..R].copy_from_slice(&self.strides);
        Relaid {
            place: (self.origin.cast(), strides),
            size: size_of::<T>(),
            rank: R,
            shape,
            cuts,
            is_written,
        }
    }
}

/// The blocks of a box. With dense views, the box is the only one.
pub struct Blocks<'a, const N: usize> {
    whole: Option<Ranges<N>>,
    copies: Option<Box<Copies<'a>>>,
}

impl<const N: usize> Blocks<'_, N> {
    /// Writes back the last block, and copies the next.
    ///
    /// # Safety
    /// The loop reaches each view only as it was described, and no other thread writes what it reads.
    #[inline(always)]
    pub unsafe fn next_block(&mut self) -> Option<Ranges<N>> {
        let Some(copies) = &mut self.copies else { return self.whole.take() };
        // SAFETY: the caller's promise.
        unsafe { copies.advance() }.then(|| std::array::from_fn(|axis| copies.block[axis]))
    }

    /// What stands for the view at `position` in this block.
    #[inline(always)]
    pub fn view<T: Value, const R: usize>(
        &self,
        position: usize,
        view: HostView<T, R>,
    ) -> HostView<T, R> {
        let Some(copies) = &self.copies else { return view };
        let (origin, strides) = &copies.views[position].place;
        HostView {
            origin: origin.cast(),
            strides: std::array::from_fn(|axis| strides[axis]),
            ..view
        }
    }
}

impl Context {
    /// `views` describes those of the loop over `whole`, if any is not dense. `is_heavy` says that its
    /// lanes are worth even a copy that goes one element at a time. One iteration takes about `work`.
    #[inline(always)]
    pub fn blocks<const N: usize>(
        &self,
        [whole, part]: [Ranges<N>; 2],
        [ends_in_lanes, is_heavy]: [bool; 2],
        work: usize,
        views: Option<&[Relaid]>,
    ) -> Blocks<'_, N> {
        let copies = views.and_then(|views| {
            Copies::new(self, [&whole, &part], [ends_in_lanes, is_heavy], work, views)
        });
        Blocks { whole: Some(part), copies }
    }
}

struct Copies<'a> {
    context: &'a Context,
    views: Vec<Copied>,
    part: Vec<(usize, usize)>,
    block: Vec<(usize, usize)>,
    sizes: Vec<usize>,
    /// The axes of the loop that give a block's rows and its columns.
    axes: [Option<usize>; 2],
    has_begun: bool,
}

struct Copied {
    source: Relaid,
    /// With the distance between its rows, unless the view is dense.
    buffer: Option<(Scratch<u64, 1>, usize)>,
    place: (*mut u8, [isize; MAX_RANK]),
    /// What the buffer now holds.
    window: Option<HostView<u8, 2>>,
}

impl Relaid {
    fn is_dense(&self) -> bool {
        self.rank == 0 || self.place.1[self.rank - 1] == 1 || self.shape[self.rank - 1] <= 1
    }

    /// Its axis along which the rows of a block lie.
    fn row_axis(&self, rows: Option<usize>) -> Option<usize> {
        self.cuts
            .map_or(self.rank.checked_sub(2), |cuts| cuts.iter().position(|it| Some(*it) == rows))
    }

    /// The first element that `block` reaches, and the rows and columns from there, if there are any.
    fn window(
        &self,
        block: &[(usize, usize)],
        [rows, columns]: [Option<usize>; 2],
    ) -> Option<([usize; MAX_RANK], [usize; 2])> {
        let (last, mut corner, mut rest) = (self.rank - 1, [0; MAX_RANK], block[0].0);
        for axis in (0..last).rev() {
            corner[axis] = self.cuts.map_or_else(
                || rest.checked_rem(self.shape[axis]),
                |cuts| Some(block[cuts[axis]].0),
            )?;
            rest = rest.checked_div(self.shape[axis])?;
        }
        let (start, end) = columns.map_or((0, usize::MAX), |axis| block[axis]);
        corner[last] = start;
        let room = |axis: usize| self.shape[axis].saturating_sub(corner[axis]);
        let height = self
            .row_axis(rows)
            .zip(rows)
            .map_or(1, |(axis, rows)| room(axis).min(block[rows].1 - block[rows].0));
        (0..=last)
            .all(|axis| room(axis) > 0)
            .then(|| (corner, [height, room(last).min(end - start)]))
    }
}

impl<'a> Copies<'a> {
    #[inline(never)]
    fn new(
        context: &'a Context,
        [whole, part]: [&[(usize, usize)]; 2],
        [ends_in_lanes, is_heavy]: [bool; 2],
        work: usize,
        views: &[Relaid],
    ) -> Option<Box<Self>> {
        let columns = ends_in_lanes.then(|| part.len() - 1);
        let rows = columns.unwrap_or(part.len()).checked_sub(1);
        let len =
            |ranges: &[(usize, usize)], axis: usize| ranges[axis].1.saturating_sub(ranges[axis].0);
        let gapped = || views.iter().filter(|view| !view.is_dense());
        let is_transposed =
            gapped().any(|it| it.row_axis(rows).is_some_and(|axis| it.place.1[axis] == 1));
        let width = columns
            .map_or(gapped().map(|it| it.shape[it.rank - 1]).max()?, |axis| len(whole, axis));
        // Writing a block back must touch nothing of another's, and a long row is not worth copying for a part of it.
        let is_own = |view: &Relaid| {
            let reaches =
                |axis| Some(axis) == columns || view.cuts.is_none_or(|cuts| cuts.contains(&axis));
            (!view.is_written && (columns.is_some() || width <= BLOCK))
                || (0..whole.len()).all(|axis| reaches(axis) || len(whole, axis) <= 1)
        };
        let is_worth = is_transposed || is_heavy || gapped().all(|it| it.place.1[it.rank - 1] == 0);
        if !is_worth
            || width < SHORTEST_ROW
            || (columns.is_none() && width > LONGEST_ROW.min(work / WORK_PER_COPY))
            || !gapped().all(is_own)
        {
            return None;
        }
        let width = if columns.is_none() {
            width
        } else {
            width.min(BLOCK / if is_transposed { HIGHEST } else { LOWEST })
        };
        let most = if is_transposed {
            (4 * BLOCK / width).clamp(LOWEST, HIGHEST)
        } else {
            (BLOCK / 8 / width).max(1)
        };
        let height = rows.map_or(1, |axis| most.min(len(part, axis)));
        let views = views.iter().map(|&source| {
            // An odd number of cache lines, so that a column spreads over the cache's sets.
            let pitch = ((width * source.size).div_ceil(64) | 1) * 64;
            let buffer = if source.is_dense() {
                None
            } else {
                Some((Scratch::try_new(height * pitch / 8)?, pitch / source.size))
            };
            Some(Copied { source, buffer, place: source.place, window: None })
        });
        let views = views.collect::<Option<_>>()?;
        Optimisation::RelaidViews.note();
        let size = |axis| {
            if Some(axis) == columns {
                width
            } else if Some(axis) == rows {
                height
            } else {
                1
            }
        };
        let (sizes, part) = ((0..part.len()).map(size).collect(), part.to_vec());
        Some(Box::new(Self {
            context,
            views,
            block: part.clone(),
            part,
            sizes,
            axes: [rows, columns],
            has_begun: false,
        }))
    }

    /// Moves to the next block, if there is one.
    fn step(&mut self) -> bool {
        let moved = if std::mem::replace(&mut self.has_begun, true) {
            let Some(axis) =
                (0..self.part.len()).rfind(|&axis| self.block[axis].1 < self.part[axis].1)
            else {
                return false;
            };
            self.block[axis].0 = self.block[axis].1;
            self.block[axis + 1..].copy_from_slice(&self.part[axis + 1..]);
            axis
        } else {
            0
        };
        for axis in moved..self.part.len() {
            let (start, mut size) = (self.block[axis].0, self.sizes[axis]);
            // Rows that are counted through several axes lie evenly only along the last of them.
            if let (0, Relaid { cuts: None, rank: rank @ 2.., shape, .. }) =
                (axis, self.views[0].source)
            {
                size = size.min(shape[rank - 2] - start % shape[rank - 2]);
            }
            self.block[axis].1 = start.saturating_add(size).min(self.part[axis].1);
        }
        self.block.iter().all(|(start, end)| start < end)
    }

    #[inline(never)]
    unsafe fn advance(&mut self) -> bool {
        let context = self.context;
        for view in self.views.iter_mut().filter(|it| it.source.is_written) {
            if let Some((window, copy)) = view.window.zip(view.copy()) {
                // SAFETY: the block owned these elements, and the copy has them all.
                unsafe { copy_any(context, view.source.size, copy, window) };
            }
        }
        if !self.step() {
            return false;
        }
        for view in self.views.iter_mut().filter(|it| it.buffer.is_some()) {
            let Relaid { place: (origin, strides), size, rank, .. } = view.source;
            (view.place, view.window) = (view.source.place, None);
            let Some((corner, shape)) = view.source.window(&self.block, self.axes) else {
                continue;
            };
            let rows = view.source.row_axis(self.axes[0]);
            let offset = |strides: [isize; MAX_RANK]| {
                (0..rank).map(|axis| strides[axis] * corner[axis] as isize).sum::<isize>()
                    * size as isize
            };
            let window = HostView {
                origin: origin.wrapping_offset(offset(strides)),
                shape,
                strides: [rows.map_or(0, |it| strides[it]), strides[rank - 1]],
            };
            view.window = Some(window);
            let Some(copy) = view.copy() else { continue };
            // SAFETY: the window is inside the view, and no larger than the buffer.
            unsafe { copy_any(context, size, window, copy) };
            let mut strides = [0; MAX_RANK];
            rows.into_iter().for_each(|axis| strides[axis] = copy.strides[0]);
            strides[rank - 1] = 1;
            view.place = (copy.origin.wrapping_offset(-offset(strides)), strides);
        }
        true
    }
}

impl Copied {
    fn copy(&self) -> Option<HostView<u8, 2>> {
        let ((buffer, pitch), window) = self.buffer.as_ref().zip(self.window)?;
        Some(HostView {
            origin: buffer.view().origin.cast(),
            shape: window.shape,
            strides: [*pitch as isize, 1],
        })
    }
}

/// Copies elements of `size` bytes between two views of one shape, whose strides count elements.
unsafe fn copy_any(context: &Context, size: usize, from: HostView<u8, 2>, to: HostView<u8, 2>) {
    unsafe fn copy<T: Element>(context: &Context, views: [HostView<u8, 2>; 2]) {
        let [from, to] = views.map(|it| HostView {
            origin: it.origin.cast::<T>(),
            shape: it.shape,
            strides: it.strides,
        });
        let turned = |it: HostView<T, 2>| it.window([0; 2], [1, 0], [it.shape[1], it.shape[0]]);
        let [rows, columns] = from.shape;
        // SAFETY: the caller's promise. `fill_tile` is given a dense last axis to write.
        unsafe {
            match (from.strides, to.strides) {
                ([_, 0], [_, 1]) => (0..rows).for_each(|row| {
                    let value = from.pointer([row, 0]).read();
                    (0..columns).for_each(|column| {
                        to.with_unit_stride().pointer([row, column]).write(value)
                    });
                }),
                (_, [_, 1]) => crate::__with_lanes!(l => context.fill_tile(l, to, from)),
                (_, [1, _]) => {
                    crate::__with_lanes!(l => context.fill_tile(l, turned(to), turned(from)))
                }
                _ => crate::par([rows, columns])
                    .into_iter()
                    .for_each(|at| ptr::copy(from.pointer(at), to.pointer(at), 1)),
            }
        }
    }

    // SAFETY: the caller's promise, for integers of the elements' size and alignment.
    unsafe {
        match size {
            1 => copy::<u8>(context, [from, to]),
            2 => copy::<u16>(context, [from, to]),
            4 => copy::<u32>(context, [from, to]),
            _ => copy::<u64>(context, [from, to]),
        }
    }
}
