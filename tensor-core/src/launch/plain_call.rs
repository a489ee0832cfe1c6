//! How a helper reaches its views when ordinary Rust has called it.

use crate::cpu::{Context, Write};
use crate::{SliceMut, Value, View};

pub trait Reader<T, const R: usize>: Fn(&Context, ([usize; R],)) -> Option<T> + Copy {}
impl<T, const R: usize, F: Fn(&Context, ([usize; R],)) -> Option<T> + Copy> Reader<T, R> for F {}

pub trait Writer<T, const R: usize>:
    Fn(&Context, (Write, [usize; R], T, T)) -> Option<T> + Copy
{
}
impl<T, const R: usize, F: Fn(&Context, (Write, [usize; R], T, T)) -> Option<T> + Copy> Writer<T, R>
    for F
{
}

/// For a view that the helper only reads.
#[inline]
pub fn accessors<T: Value, const R: usize>(
    view: &impl View<T, R>,
) -> (impl Reader<T, R>, impl Writer<T, R>) {
    (
        move |_: &Context, (index,)| Some(view.read(index)),
        |_: &Context, (_, _, value, _)| Some(value),
    )
}

impl<T: Value, const R: usize, S> SliceMut<'_, T, R, S> {
    #[doc(hidden)]
    #[inline]
    pub fn __accessors(&mut self) -> (impl Reader<T, R>, impl Writer<T, R>) {
        let raw = self.raw();
        // SAFETY: `element` checks the index, `self` is borrowed exclusively for as long as either
        // function lives, and neither can go to another thread.
        unsafe {
            (
                move |context: &Context, (index,)| Some(context.load(raw.element(index))),
                move |context: &Context, (how, index, value, expected)| {
                    Some(context.exchange(how, raw.element(index), value, expected))
                },
            )
        }
    }
}
