//! Views through a layout, on the host.

use std::ops::{Index, IndexMut};

use super::forms;
use super::{Composed, Injective, Layout};
use crate::element::zeroed;
use crate::view::SealedView;
use crate::{Slice, SliceMut, Value, View};

/// A view of rank `R` through the layout `L`. Kernels and helpers take it as `impl View<T, R>`.
#[derive(Clone, Copy)]
pub struct Through<'a, T, const R: usize, L, const PARENT: usize> {
    pub(crate) parent: Slice<'a, T, PARENT>,
    pub(crate) layout: L,
    /// What an index that is not stored refers to.
    zero: T,
}

/// A writable view of rank `R` through the layout `L`.
pub struct ThroughMut<'a, T, const R: usize, L, const PARENT: usize> {
    parent: SliceMut<'a, T, PARENT>,
    layout: L,
    zero: T,
    /// Takes the writes to indices that are not stored.
    discarded: T,
}

impl<'a, T: Value, const PARENT: usize, S> Slice<'a, T, PARENT, S> {
    /// This view through a [`Layout`], with no copy.
    ///
    /// In a kernel, name the new rank, as in `through::<2, _>(layout)`, to take a `tile` of it.
    pub fn through<const R: usize, L: Layout<R, PARENT>>(
        self,
        layout: L,
    ) -> Through<'a, T, R, L, PARENT> {
        Through { parent: self.without_shape(), layout, zero: zeroed() }
    }
}

impl<T: Value, const PARENT: usize, S> SliceMut<'_, T, PARENT, S> {
    /// This view through a layout that may be written, with no copy.
    ///
    /// In a kernel, make it before the `par` that writes it. The race proof then goes by its indices.
    pub fn through_mut<const R: usize, L: Injective<R, PARENT>>(
        &mut self,
        layout: L,
    ) -> ThroughMut<'_, T, R, L, PARENT> {
        ThroughMut {
            parent: self.reborrow().without_shape(),
            layout,
            zero: zeroed(),
            discarded: zeroed(),
        }
    }
}

impl<'a, T: Value, const R: usize, L: Layout<R, PARENT>, const PARENT: usize>
    Through<'a, T, R, L, PARENT>
{
    /// This view through another layout.
    pub fn through<const Q: usize, Outer: Layout<Q, R>>(
        self,
        outer: Outer,
    ) -> Through<'a, T, Q, Composed<Outer, L, R>, PARENT> {
        self.parent.through(Composed { outer, inner: self.layout })
    }
}

impl<T: Value, const R: usize, L: Injective<R, PARENT>, const PARENT: usize>
    ThroughMut<'_, T, R, L, PARENT>
{
    /// This view through another layout that may be written.
    pub fn through_mut<const Q: usize, Outer: Injective<Q, R>>(
        &mut self,
        outer: Outer,
    ) -> ThroughMut<'_, T, Q, Composed<Outer, L, R>, PARENT> {
        self.parent.through_mut(Composed { outer, inner: self.layout })
    }
}

#[track_caller]
fn locate<L: Layout<R, PARENT>, const R: usize, const PARENT: usize>(
    layout: L,
    index: [usize; R],
    parent: [usize; PARENT],
) -> Option<[usize; PARENT]> {
    let shape = forms::shape_of(layout, parent);
    assert!(
        index.iter().zip(shape).all(|(at, extent)| *at < extent),
        "index {index:?} is out of bounds for shape {shape:?}"
    );
    forms::is_stored(layout, index, parent).then(|| forms::locate(layout, index, parent))
}

macro_rules! reads {
    ($($type:ident),*) => {$(
        impl<T, const R: usize, L, const PARENT: usize> SealedView for $type<'_, T, R, L, PARENT> {}

        #[diagnostic::do_not_recommend]
        impl<T: Value, const R: usize, L: Layout<R, PARENT>, const PARENT: usize> View<T, R>
            for $type<'_, T, R, L, PARENT>
        {
            fn shape(&self) -> [usize; R] {
                forms::shape_of(self.layout, self.parent.shape())
            }

            #[track_caller]
            fn read(&self, index: [usize; R]) -> T {
                self[index]
            }
        }

        impl<T: Value, const R: usize, L: Layout<R, PARENT>, const PARENT: usize> Index<[usize; R]>
            for $type<'_, T, R, L, PARENT>
        {
            type Output = T;

            #[track_caller]
            fn index(&self, index: [usize; R]) -> &T {
                match locate(self.layout, index, self.parent.shape()) {
                    Some(located) => &self.parent[located],
                    None => &self.zero,
                }
            }
        }
    )*};
}

reads!(Through, ThroughMut);

impl<T: Value, const R: usize, L: Injective<R, PARENT>, const PARENT: usize> IndexMut<[usize; R]>
    for ThroughMut<'_, T, R, L, PARENT>
{
    #[track_caller]
    fn index_mut(&mut self, index: [usize; R]) -> &mut T {
        self.discarded = self.zero;
        match locate(self.layout, index, self.parent.shape()) {
            Some(located) => &mut self.parent[located],
            None => &mut self.discarded,
        }
    }
}
