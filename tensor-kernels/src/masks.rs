//! The options of attention: which keys a query sees, and what becomes of their scores.

use tensor_core::prelude::*;

use crate::arguments::Call;

/// Which keys each query of [`attention()`](crate::attention()) sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mask {
    /// All of them.
    None,
    /// Query `i` sees the keys up to `i`, as with `is_causal` in PyTorch.
    Causal,
    /// The queries are the last positions, and each sees the keys up to its own. This is the mask
    /// for a key-value cache, and PyTorch's `causal_lower_right`.
    CausalFromEnd,
}

/// The options of [`attention()`](crate::attention()). A [`Mask`] alone serves as these too.
///
/// ```
/// use tensor_kernels::{Attention, Mask};
///
/// let options = Attention::<f32>::new(Mask::CausalFromEnd).window(4096).soft_cap(50.0);
/// ```
#[derive(Clone, Copy)]
pub struct Attention<'a, T> {
    mask: Mask,
    scale: Option<f64>,
    soft_cap: Option<f64>,
    window: usize,
    bias: Option<Slice<'a, T, 4>>,
    visible: Option<Slice<'a, bool, 4>>,
    lengths: Option<Slice<'a, u32, 1>>,
}

impl<T: Float> From<Mask> for Attention<'_, T> {
    fn from(mask: Mask) -> Self {
        Self::new(mask)
    }
}

impl<'a, T: Float> Attention<'a, T> {
    /// Plain attention under this mask.
    #[must_use]
    pub fn new(mask: Mask) -> Self {
        Self {
            mask,
            scale: None,
            soft_cap: None,
            window: usize::MAX,
            bias: None,
            visible: None,
            lengths: None,
        }
    }

    /// What multiplies each product of a query and a key. The default is `1 / sqrt(depth)`.
    #[must_use]
    pub fn scale(self, scale: f64) -> Self {
        Self { scale: Some(scale), ..self }
    }

    /// Replaces each scaled score `s` by `cap * tanh(s / cap)`, before the bias is added.
    #[must_use]
    pub fn soft_cap(self, cap: f64) -> Self {
        Self { soft_cap: Some(cap), ..self }
    }

    /// Hides the keys that are `window` positions or more from the query, on either side.
    #[must_use]
    pub fn window(self, window: usize) -> Self {
        Self { window, ..self }
    }

    /// Is added to the scores, and broadcast to `[batch, heads, queries, keys]`, as a float `attn_mask` is in
    /// PyTorch. Minus infinity hides a key.
    #[must_use]
    pub fn bias<const R: usize>(self, bias: Slice<'a, T, R>) -> Self {
        Self { bias: Some(with_four_axes(bias)), ..self }
    }

    /// Hides the keys where this is false. It is broadcast as [`bias`](Self::bias) is.
    #[must_use]
    pub fn visible<const R: usize>(self, visible: Slice<'a, bool, R>) -> Self {
        Self { visible: Some(with_four_axes(visible)), ..self }
    }

    /// How many keys each sequence of the batch has, which [`Mask::CausalFromEnd`] then counts from. More
    /// than `k` holds is a fault.
    #[must_use]
    pub fn lengths(self, lengths: Slice<'a, u32, 1>) -> Self {
        Self { lengths: Some(lengths), ..self }
    }

    /// For scores of this shape, of queries that are `depth` deep.
    pub(crate) fn checked(
        self,
        call: Call,
        shape @ [batch, _, queries, keys]: [usize; 4],
        depth: usize,
    ) -> Result<Checked<'a, T>, Error> {
        let is_from_end = self.mask == Mask::CausalFromEnd;
        call.require(
            !is_from_end || queries <= keys,
            format_args!("`mask` puts {queries} queries at the end of only {keys} keys"),
        )?;
        call.positive("window", [self.window])?;
        let cap = self.soft_cap.map(T::Acc::of);
        call.require(
            cap.is_none_or(|it| it > T::Acc::ZERO && it.is_finite()),
            "`soft_cap` must be above zero, and finite",
        )?;
        self.lengths.map_or(Ok(()), |it| call.shape("lengths", it.shape(), [batch]))?;
        let bias = self.bias.map(|it| call.broadcast("bias", it, shape)).transpose()?;
        let visible = self.visible.map(|it| call.broadcast("visible", it, shape)).transpose()?;
        let scale = T::Acc::of(self.scale.unwrap_or((depth.max(1) as f64).sqrt().recip()));
        let behind = (self.window - 1).min(queries.max(keys));
        let reach = Reach {
            queries,
            is_from_end,
            behind,
            ahead: if self.mask == Mask::None { behind } else { 0 },
        };
        let only_scales =
            bias.is_none() && visible.is_none() && cap.is_none() && scale > T::Acc::ZERO;
        let scoring = Scoring { scale, cap: cap.unwrap_or(T::Acc::ZERO), only_scales };
        Ok(Checked { reach, scoring, bias, visible, lengths: self.lengths })
    }
}

fn with_four_axes<T: Element, const R: usize>(view: Slice<'_, T, R>) -> Slice<'_, T, 4> {
    const { assert!(R <= 4, "a mask has at most four axes") };
    let shape =
        std::array::from_fn(|axis| (axis + R).checked_sub(4).map_or(1, |own| view.dim(own)));
    view.broadcast_to(shape).expect("it only gains axes of one")
}

pub struct Checked<'a, T: Float> {
    pub reach: Reach,
    pub scoring: Scoring<T::Acc>,
    pub bias: Option<Slice<'a, T, 4>>,
    pub visible: Option<Slice<'a, bool, 4>>,
    pub lengths: Option<Slice<'a, u32, 1>>,
}

/// How far a query sees from its own position.
#[derive(Clone, Copy, Value)]
pub struct Reach {
    queries: usize,
    is_from_end: bool,
    behind: usize,
    ahead: usize,
}

#[kernel(inline)]
impl Reach {
    /// The first key that `query` sees among `length`, and the end of those. Neither falls as `query` rises.
    pub fn keys(self, query: usize, length: usize) -> [usize; 2] {
        // It is `queries` too far, so that it cannot be negative.
        let position = query + if self.is_from_end { length } else { self.queries };
        let end = (position + self.ahead + 1).saturating_sub(self.queries).min(length);
        [position.saturating_sub(self.queries + self.behind).min(end), end]
    }
}

#[derive(Clone, Copy, Value)]
pub struct Scoring<A> {
    pub scale: A,
    /// Zero for none.
    pub cap: A,
    /// Whether the scores keep their order.
    pub only_scales: bool,
}

/// What the softmax takes, for a product of a query and a key.
#[kernel(inline, grad)]
pub fn logit<A: Float>(product: A, scale: A, cap: A, bias: A) -> A {
    let scaled = product * scale;
    let capped = if cap == A::ZERO { scaled } else { cap * (scaled / cap).tanh() };
    if bias == A::NEG_INFINITY { bias } else { capped + bias }
}

/// Both masks as one bias, from the element of each that is given.
#[kernel(inline)]
pub fn bias_of<T: Float>(bias: Option<T>, is_visible: Option<bool>) -> T::Acc {
    if is_visible.unwrap_or(true) { bias.unwrap_or(T::ZERO).widen() } else { T::Acc::NEG_INFINITY }
}

#[kernel(inline)]
pub fn length_of(length: Option<u32>, keys: usize) -> usize {
    let length = length.map_or(keys, |it| it as usize);
    assert!(length <= keys, "one of `lengths` is more than the number of keys");
    length.min(keys)
}
