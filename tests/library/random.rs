use tensor_core::prelude::*;
use tensor_kernels::{Philox, philox};

use crate::support::{assert_each, everywhere, poisoned, vector};

/// Each counter and key with its result, from the known-answer tests of the Random123 library.
const PUBLISHED: [([u32; 4], [u32; 2], [u32; 4]); 3] = [
    ([0; 4], [0; 2], [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]),
    ([u32::MAX; 4], [u32::MAX; 2], [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd]),
    (
        [0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344],
        [0xa4093822, 0x299f31d0],
        [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1],
    ),
];

#[test]
fn philox_gives_the_published_vectors() {
    #[kernel]
    fn blocks(
        #[shape(n)] inputs: Slice<([u32; 4], [u32; 2]), 1>,
        #[shape(n)] mut out: SliceMut<[u32; 4], 1>,
    ) {
        for i in par(n) {
            out[[i]] = philox(inputs[[i]].0, inputs[[i]].1);
        }
    }

    everywhere(|device| {
        let inputs = (0..40).map(|i| (PUBLISHED[i % 3].0, PUBLISHED[i % 3].1));
        let mut out = Tensor::zeros([40], device)?;
        blocks(&vector(inputs, device)?, &mut out)?;
        assert_each(&out, |[i]| PUBLISHED[i % 3].2);
        Ok(())
    });
}

#[test]
fn a_stream_gives_the_words_of_its_blocks_in_order() {
    #[kernel]
    fn later_words(seed: u64, #[shape(n)] mut out: SliceMut<u32, 1>) {
        for i in par(n) {
            let mut random = Philox::new(seed, (i as u64) << 32 | 9);
            for _ in 0..i % 11 {
                random.bits();
            }
            out[[i]] = random.bits();
        }
    }

    everywhere(|device| {
        let mut out = poisoned([70], device)?;
        later_words(5 << 32 | 6, &mut out)?;
        assert_each(&out, |[i]| philox([i as u32 % 11 / 4, 0, 9, i as u32], [6, 5])[i % 11 % 4]);
        Ok(())
    });
}

#[test]
fn uniform_and_normal_values_have_their_distributions() {
    #[kernel]
    fn draw(#[shape(n)] mut uniform: SliceMut<f32, 1>, #[shape(n)] mut normal: SliceMut<f32, 1>) {
        for i in par(n) {
            let mut random = Philox::new(1, i as u64);
            (uniform[[i]], normal[[i]]) = (random.uniform(), random.normal());
        }
    }

    const N: usize = 20_000;
    // The shares of the standard normal distribution below these points.
    let normal_shares = [(-2.0, 0.0228), (-1.0, 0.1587), (0.0, 0.5), (0.5, 0.6915), (3.0, 0.9987)];
    let has_share = |values: &[f32], below: f32, share: f32| {
        let seen = values.iter().filter(|&&it| it < below).count() as f32 / N as f32;
        (seen - share).abs() <= 4.0 * (share * (1.0 - share) / N as f32).sqrt()
    };
    everywhere(|device| {
        let (mut uniform, mut normal) = (poisoned([N], device)?, poisoned([N], device)?);
        draw(&mut uniform, &mut normal)?;
        assert_each(&uniform, |[i]| Philox::new(1, i as u64).uniform());
        let (uniform, normal) = (uniform.to_vec()?, normal.to_vec()?);
        assert!([0.0, 0.01, 0.3, 0.5, 0.9, 1.0].iter().all(|&at| has_share(&uniform, at, at)));
        assert!(normal_shares.iter().all(|&(at, share)| has_share(&normal, at, share)));
        Ok(())
    });
}
