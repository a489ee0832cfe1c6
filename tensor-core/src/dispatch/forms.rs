//! The forms of the methods that no macro has written a holder for.

use super::method::{Applied, Checked, Method, Named, Operation, Reads, Unmarked, WithFirst};
use crate::Value;
use crate::cpu::lanes::{Lanes, Wide};
use crate::cpu::{Context, Vector};
use crate::fault::Site;
use crate::record::{Recorder, Symbol};

/// Gives a type the forms of a method that takes only values.
macro_rules! forms {
    (
        impl[$($generics:tt)*] $holder:ty, fn[$($own:tt)*]($in:ty) -> $out:ty where [$($bounds:tt)*]
        |$self:ident, $machine:ident, $values:ident, $site:ident| $single:expr, $varying:expr, $record:expr
    ) => {
        impl<$($generics)*> $holder {
            #[inline(always)]
            pub fn __reference<$($own)*>($self, $machine: &Context, $values: &mut $in, $site: &'static Site) -> Option<$out>
            where $($bounds)* {
                $single
            }

            #[inline(always)]
            pub fn __uniform<L, $($own)*>($self, $machine: &Context, _: L, $values: &mut $in, $site: &'static Site) -> Option<$out>
            where $($bounds)* {
                $single
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            pub fn __varying<L: Lanes, $($own)*>(
                $self,
                $machine: Vector<'_, L>,
                $values: &mut Wide<$in, L>,
                $site: &'static Site,
            ) -> Option<Wide<$out, L>>
            where $($bounds)* {
                $varying
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            pub fn __sharing<L: Lanes, First: Value, Rest: WithFirst<First, Whole = $in>, $($own)*>(
                $self,
                on: Vector<'_, L>,
                first: First,
                rest: &mut Wide<Rest, L>,
                site: &'static Site,
            ) -> Option<Wide<$out, L>>
            where $($bounds)* {
                let mut whole = Rest::join(on.splat(first), rest);
                let result = $self.__varying(on, &mut whole, site);
                Rest::take_back(rest, &whole);
                result
            }

            pub fn __record<$($own)*>($self, $machine: &Recorder, $values: &mut Symbol<$in>, $site: &'static Site) -> Symbol<$out>
            where $($bounds)* {
                $record
            }
        }
    };
}
pub(super) use forms;

forms! {
    impl[T, const NAME: u64] Unmarked<T, NAME>,
    fn[Tag, In: Value, Out: Value](In) -> Out where [T: Method<Tag, Named<NAME>, In, Out>]
    |self, m, values, site|
    T::__single(m, values, site), T::__varying(m, values, site), T::__record(m, values, site)
}

forms! {
    impl[Op] Applied<Op>, fn[In: Value](In) -> Op::Out where [Op: Operation<In>]
    |self, m, values, site|
    self.0.single(m, *values, site), self.0.varying(m, *values, site), self.0.record(m, *values, site)
}

/// `Default::default`, which takes nothing from the device, and so runs as it is on the host.
#[derive(Clone, Copy)]
pub struct DefaultOf<T>(pub fn() -> T);

// SAFETY: it takes no view.
unsafe impl<T: Copy> Checked for DefaultOf<T> {
    type Receiver = Reads;
}

forms! {
    impl[T: Value] DefaultOf<T>, fn[](()) -> T where []
    |self, _m, _values, _site|
    Some(self.0()), Some(_m.splat(self.0())), _m.constant(self.0())
}
