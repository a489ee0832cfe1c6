//! Everyday Rust in kernels. Each comment names one thing that a first draft was refused.

use tensor_core::prelude::*;

#[kernel]
fn stencil(#[shape(ni + 4)] x: Slice<f32, 1>, #[shape(ni)] mut y: SliceMut<f32, 1>) {
    // Above: a formula before the argument that binds its name.
    let squares = par(ni + 4).map(|i| x[[i]] * x[[i]]).collect();
    for i in par(ni) {
        const TAPS: [f32; 3] = [1.0, -2.0, 1.0]; // an item in an inner block
        let near: [f32; 3] = std::array::from_fn(|k| squares[[i + 2 * k]]); // `from_fn`; indexing a collection
        y[[i]] = near.iter().zip(TAPS).map(|(v, tap)| v * tap).sum(); // a chain over arrays
    }
}

#[kernel]
fn spmv(
    starts: Slice<usize, 1>,
    columns: Slice<usize, 1>,
    x: Slice<f32, 1>,
    mut y: SliceMut<f32, 1>,
) -> f32 {
    y.fill(1.0).unwrap(); // `fill`
    for i in par(y.len()) {
        y[[i]] += (starts[[i]]..starts[[i + 1]]).map(|e| x[[columns[[e]]]]).sum::<f32>(); // a chain over a range
    }
    par(y.len()).map(|i| y[[i]]).sum::<f32>() // a turbofish on `sum`
}

#[kernel]
fn top_three(#[shape(n)] x: Slice<i32, 1>) -> [(i32, usize); 3] {
    let mut best = [(i32::MIN, 0); 3];
    for i in 0..n {
        best[2] = best[2].max((x[[i]], i)); // the order of tuples
        for s in (1..3).rev() {
            if best[s] > best[s - 1] {
                best.swap(s, s - 1); // `swap` on an array
            }
        }
    }
    best
}

#[kernel]
fn gaps(#[shape(n, 2)] bytes: Slice<u8, 2>, #[shape(n)] mut out: SliceMut<u16, 1>) {
    for i in par(n) {
        let before = i.wrapping_add_signed(-1).min(n - 1); // a signed offset
        let mut low = u16::from_le_bytes(bytes.load::<2>([before, 0])); // `from_le_bytes`
        let mut high = u16::from_le_bytes(bytes.load::<2>([i, 0]));
        if low > high {
            std::mem::swap(&mut low, &mut high); // `mem::swap`
        }
        out[[i]] = high - low;
    }
}

#[test]
fn matches_plain_rust() -> Result<(), Error> {
    let x: Vec<f32> = (0..41).map(|i| (i * i % 11) as f32).collect();
    let starts: Vec<usize> = (0..=37).map(|i| i * 5 / 2).collect();
    let columns: Vec<usize> = (0..starts[37]).map(|e| e * 7 % 41).collect();
    let keys: Vec<i32> = (0..41).map(|i| i * 17 % 23 - 9).collect();
    let bytes: Vec<u8> = (0..74).map(|i| (i * 59) as u8).collect();

    let curve: Vec<f32> =
        x.windows(5).map(|w| w[0] * w[0] - 2.0 * w[2] * w[2] + w[4] * w[4]).collect();
    let row = |ends: &[usize]| 1.0 + columns[ends[0]..ends[1]].iter().map(|&c| x[c]).sum::<f32>();
    let product: Vec<f32> = starts.windows(2).map(row).collect();
    let mut ranked: Vec<(i32, usize)> = keys.iter().copied().zip(0..).collect();
    ranked.sort_by(|a, b| b.cmp(a));
    let word = |i: usize| bytes[2 * i] as u16 + 256 * bytes[2 * i + 1] as u16;
    let distances: Vec<u16> = (0..37).map(|i| word(i).abs_diff(word((i + 36) % 37))).collect();

    for device in Device::all() {
        let (x, mut y) = (Slice::from(&x).to(&device)?, Tensor::zeros([37], &device)?);
        stencil(&x, &mut y)?;
        assert_eq!(y.to_vec()?, curve);
        let (starts, columns) =
            (Slice::from(&starts).to(&device)?, Slice::from(&columns).to(&device)?);
        assert_eq!(spmv(&starts, &columns, &x, &mut y)?, product.iter().sum::<f32>());
        assert_eq!(y.to_vec()?, product);
        assert_eq!(top_three(&Slice::from(&keys).to(&device)?)?, ranked[..3]);
        let mut out = Tensor::zeros([37], &device)?;
        gaps(&Slice::new(&bytes, [37, 2])?.to(&device)?, &mut out)?;
        assert_eq!(out.to_vec()?, distances);
    }
    Ok(())
}
