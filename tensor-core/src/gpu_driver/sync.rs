//! Locking, and starting something once where a lack of memory may pass.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use crate::{Error, ErrorKind};

pub struct Once<T> {
    outcome: OnceLock<Result<T, Error>>,
    turn: Mutex<()>,
}

impl<T> Default for Once<T> {
    fn default() -> Self {
        Self { outcome: OnceLock::new(), turn: Mutex::default() }
    }
}

impl<T> Once<T> {
    /// Keeps the first outcome that is not a `Limit`.
    pub fn get(&self, start: impl FnOnce() -> Result<T, Error>) -> Result<&T, Error> {
        let _turn = self.outcome.get().is_none().then(|| lock(&self.turn));
        let outcome = match self.outcome.get() {
            Some(outcome) => outcome,
            None => match start() {
                Err(error) if error.kind() == ErrorKind::Limit => return Err(error),
                outcome => self.outcome.get_or_init(|| outcome),
            },
        };
        outcome.as_ref().map_err(Error::clone)
    }
}

/// What these locks guard is valid after a panic, so one thread's does not spread to the others.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
