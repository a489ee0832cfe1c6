//! Reports several mistakes at once.

/// Fails with every error of a phase, if it found any.
pub fn all(errors: Vec<syn::Error>) -> syn::Result<()> {
    let combined = errors.into_iter().reduce(|mut first, next| {
        first.combine(next);
        first
    });
    combined.map_or(Ok(()), Err)
}
