//! Random numbers for kernels, from the counter-based generator Philox4x32-10.
//!
//! It is that of Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3" (2011).

use tensor_core::prelude::*;

const MULTIPLIERS: [u32; 2] = [0xd251_1f53, 0xcd9e_8d57];
/// What each round adds to the key.
const KEY_STEPS: [u32; 2] = [0x9e37_79b9, 0xbb67_ae85];
const ROUNDS: usize = 10;

/// The 128 random bits that Philox4x32-10 gives for a counter and a key. It is not cryptographic.
#[kernel(inline, grad)]
#[must_use]
pub fn philox(counter: [u32; 4], key: [u32; 2]) -> [u32; 4] {
    let (mut words, mut key) = (counter, key);
    for _ in 0..ROUNDS {
        let (low_0, high_0) = words[0].carrying_mul(MULTIPLIERS[0], 0);
        let (low_2, high_2) = words[2].carrying_mul(MULTIPLIERS[1], 0);
        words = [high_2 ^ words[1] ^ key[0], low_2, high_0 ^ words[3] ^ key[1], low_0];
        key = [key[0].wrapping_add(KEY_STEPS[0]), key[1].wrapping_add(KEY_STEPS[1])];
    }
    words
}

/// A stream of random numbers, for kernels and for ordinary Rust.
///
/// Give each iteration a stream of its own. Results then depend on neither the device nor the threads.
///
/// ```
/// use tensor_core::prelude::*;
/// use tensor_kernels::Philox;
///
/// #[kernel]
/// fn estimate_pi(seed: u64, darts: usize) -> f32 {
///     let hits = par(darts).filter(|&i| {
///         let mut random = Philox::new(seed, i as u64);
///         random.uniform().hypot(random.uniform()) < 1.0
///     });
///     4.0 * hits.count() as f32 / darts as f32
/// }
///
/// assert!((estimate_pi(&Device::best(), 7, 10_000)? - 3.14).abs() < 0.05);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Value)]
pub struct Philox {
    key: [u32; 2],
    /// Of the next block. The first two words count blocks, and the others name the stream.
    counter: [u32; 4],
    /// The words of the last block that are not yet used, at the front.
    spare: [u32; 4],
    spare_count: u32,
}

#[kernel(inline, grad)]
impl Philox {
    /// Starts one of the 2^64 independent streams that a seed has.
    #[must_use]
    pub fn new(seed: u64, stream: u64) -> Self {
        let (key, counter) =
            ([seed as u32, (seed >> 32) as u32], [0, 0, stream as u32, (stream >> 32) as u32]);
        Self { key, counter, spare: [0; 4], spare_count: 0 }
    }

    /// The next 32 random bits.
    pub fn bits(&mut self) -> u32 {
        if self.spare_count == 0 {
            (self.spare, self.spare_count) = (philox(self.counter, self.key), 4);
            self.counter[0] = self.counter[0].wrapping_add(1);
            self.counter[1] = self.counter[1].wrapping_add(u32::from(self.counter[0] == 0));
        }
        let [word, a, b, c] = self.spare;
        (self.spare, self.spare_count) = ([a, b, c, 0], self.spare_count - 1);
        word
    }

    /// A multiple of 2^-24 in `0.0..1.0`, each as likely as any other. It uses one word.
    pub fn uniform(&mut self) -> f32 {
        (self.bits() >> 8) as i32 as f32 / (1 << 24) as f32
    }

    /// A normal value of mean 0 and variance 1, by the Box-Muller transform. It uses two words, and
    /// lies within 6.8 of zero. Devices may round it differently.
    pub fn normal(&mut self) -> f32 {
        let above_zero = (self.bits() as f32 + 0.5) / (1u64 << 32) as f32;
        let angle = (self.uniform() - 0.5) * std::f32::consts::TAU;
        (-2.0 * above_zero.ln()).max(0.0).sqrt() * angle.cos()
    }
}
