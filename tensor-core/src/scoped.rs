//! A thread's settings, which change for the length of a call.

use std::cell::Cell;
use std::thread::LocalKey;

/// Runs `body` with `setting` at `value`, and puts the old value back even after a panic.
pub fn with_setting<T: Copy, R>(
    setting: &'static LocalKey<Cell<T>>,
    value: T,
    body: impl FnOnce() -> R,
) -> R {
    struct Restore<T: Copy + 'static>(&'static LocalKey<Cell<T>>, T);

    impl<T: Copy> Drop for Restore<T> {
        fn drop(&mut self) {
            self.0.set(self.1);
        }
    }

    let _restore = Restore(setting, setting.replace(value));
    body()
}

thread_local! {
    static IN_REFERENCE: Cell<bool> = const { Cell::new(false) };
}

/// Runs the kernels that `calls` launches from this thread in their reference form: in order, on
/// one thread, with `println!` and with race detection in `par_unchecked`.
///
/// Their arguments must be on the host.
pub fn reference<R>(calls: impl FnOnce() -> R) -> R {
    with_setting(&IN_REFERENCE, true, calls)
}

#[inline(always)]
pub fn is_in_reference() -> bool {
    IN_REFERENCE.get()
}
