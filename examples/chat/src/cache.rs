//! The keys and the values of the tokens so far.

use tensor_core::prelude::*;

use crate::Config;

/// The fewest positions that it grows by.
const STEP: usize = 64;

pub struct Cache {
    /// For each layer, `[2, shared heads, positions, depth]`.
    pub layers: Vec<Tensor<f32, 4>>,
}

impl Cache {
    pub fn new(config: &Config, device: &Device) -> Result<Self, Error> {
        let empty = |_| Tensor::zeros([2, config.shared_heads, 0, config.depth], device);
        Ok(Self { layers: (0..config.layers).map(empty).collect::<Result<_, _>>()? })
    }

    /// Makes room for `needed` positions, and keeps the first `used`.
    pub fn reserve(&mut self, used: usize, needed: usize, context: usize) -> Result<(), Error> {
        // A layer at a time, so that the whole is never held twice.
        for layer in self.layers.iter_mut().filter(|it| it.dim(2) < needed) {
            let [_, heads, room, depth] = layer.shape();
            let room = needed.max(room + room / 4).next_multiple_of(STEP).min(context);
            let mut larger = Tensor::zeros([2, heads, room, depth], &layer.device())?;
            if used > 0 {
                larger
                    .view_mut()
                    .narrow(2, 0..used)?
                    .copy_from(layer.view().narrow(2, 0..used)?)?;
            }
            *layer = larger;
        }
        Ok(())
    }

    pub fn bytes(&self) -> usize {
        self.layers.iter().map(|it| it.len() * size_of::<f32>()).sum()
    }
}
