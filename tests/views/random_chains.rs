//! Random chains of view operations against ndarray, on every device.

use ndarray::{ArrayViewD, ArrayViewMutD, Dimension};
use tensor_core::prelude::*;
use tensor_workspace::examples::axpy;

use crate::chain::{Chain, Follow};
use crate::support::iota;

const LONGEST: usize = 6;

fn seeds(device: &Device) -> std::ops::Range<u64> {
    // A GPU may compile a copy kernel for each new layout.
    0..if device.is_gpu() { 25 } else { 400 }
}

fn values<const R: usize>(chain: &Chain<R>) -> Vec<i32> {
    chain.places.iter().map(|&place| place as i32).collect()
}

fn check_reads<const R: usize>()
where
    for<'a> Slice<'a, i32, R>: Follow<R>,
{
    for device in Device::all() {
        let mut strided = 0;
        for seed in seeds(&device) {
            let chain = Chain::<R>::shared(seed, LONGEST);
            let tensor = iota(chain.start).to(&device).unwrap();
            let view = chain.follow(tensor.view());
            assert_eq!(view.shape(), chain.places.shape(), "{chain:?}");
            assert_eq!(view.to_vec().unwrap(), values(&chain), "{device}: {chain:?}");
            assert_eq!(view.to_contiguous().unwrap().view(), view, "{device}: {chain:?}");
            let mut sums = Tensor::zeros(view.shape(), &device).unwrap();
            axpy(1, view, &mut sums).unwrap();
            assert_eq!(sums.to_vec().unwrap(), values(&chain), "{device}: {chain:?}");
            check_placement(view, &chain);
            if !device.is_gpu() {
                check_host_reads(view, &chain);
            }
            strided += u64::from(!view.is_contiguous());
        }
        assert!(strided * 10 >= seeds(&device).end, "the chains are too tame");
    }
}

fn check_placement<const R: usize>(view: Slice<i32, R>, chain: &Chain<R>) {
    let places = || chain.places.iter().copied();
    let in_sequence = places().zip(places().skip(1)).all(|(this, next)| this + 1 == next);
    assert_eq!(view.is_contiguous(), in_sequence, "{chain:?}");
    match places().min().zip(places().max()) {
        Some((lowest, highest)) => {
            assert_eq!(Some(view.offset()), places().next(), "{chain:?}");
            assert_eq!(view.element_span(), highest + 1 - lowest, "{chain:?}");
            assert_eq!(view.region().bytes(), 4 * lowest..4 * (highest + 1), "{chain:?}");
        }
        None => assert_eq!((view.element_span(), view.region().bytes().len()), (0, 0)),
    }
}

fn check_host_reads<const R: usize>(view: Slice<i32, R>, chain: &Chain<R>) {
    let expected = values(chain);
    assert_eq!(view.as_slice(), view.is_contiguous().then_some(&expected[..]));
    assert_eq!(view.indexed_iter().len(), expected.len());
    for ((index, &element), (wanted, &place)) in
        view.indexed_iter().zip(chain.places.indexed_iter())
    {
        assert_eq!(index, wanted.slice(), "{chain:?}");
        assert_eq!([element, view[index]], [place as i32; 2], "{chain:?}");
    }

    // `next` and `fold` are separate loops, and one must take up where the other stopped.
    let (mut rest, half) = (view.iter(), expected.len() / 2);
    let mut seen: Vec<i32> = (0..half).map(|_| *rest.next().unwrap()).collect();
    assert_eq!(rest.len(), expected.len() - half);
    rest.for_each(|&element| seen.push(element));
    assert_eq!(seen, expected, "{chain:?}");

    let array = ArrayViewD::try_from(view).unwrap();
    assert_eq!(array.shape(), view.shape());
    assert!(array.iter().eq(&expected), "{chain:?}");
    assert_eq!(Slice::<i32, R>::try_from(array).unwrap(), view);
}

/// Runs `write` on the end of a chain, and checks that it set the `n`th element of that view to
/// `value(n)` and touched nothing else.
fn check_write<const R: usize>(
    device: &Device,
    chain: &Chain<R>,
    value: impl Fn(i32) -> i32,
    write: impl FnOnce(SliceMut<i32, R>),
) where
    for<'a> SliceMut<'a, i32, R>: Follow<R>,
{
    let mut tensor = iota(chain.start).to(device).unwrap();
    let mut expected = tensor.to_vec().unwrap();
    (0..).zip(&chain.places).for_each(|(n, &place)| expected[place] = value(n));
    write(chain.follow(tensor.view_mut()));
    assert_eq!(tensor.to_vec().unwrap(), expected, "{device}: {chain:?}");
}

fn check_writes<const R: usize>()
where
    for<'a> SliceMut<'a, i32, R>: Follow<R>,
{
    for device in Device::all() {
        for seed in seeds(&device) {
            let chain = &Chain::<R>::exclusive(seed, LONGEST);
            check_write(&device, chain, |_| -1, |mut view| view.fill(-1).unwrap());
            let by_kernel = |mut view: SliceMut<i32, R>| {
                view.fill(0).unwrap();
                axpy(1, &iota(view.shape()).to(&device).unwrap(), view).unwrap();
            };
            check_write(&device, chain, |n| n, by_kernel);
            for source in [Device::cpu(), device.clone()] {
                let copy = |mut view: SliceMut<i32, R>| {
                    view.copy_from(&iota(view.shape()).to(&source).unwrap()).unwrap();
                };
                check_write(&device, chain, |n| n, copy);
            }
            if !device.is_gpu() {
                check_write(&device, chain, |n| n, |view| number(view.into_iter()));
                let through_ndarray = |view: SliceMut<i32, R>| {
                    number(ArrayViewMutD::try_from(view).unwrap().into_iter());
                };
                check_write(&device, chain, |n| n, through_ndarray);
            }
        }
    }
}

fn number<'a>(elements: impl Iterator<Item = &'a mut i32>) {
    elements.zip(0..).for_each(|(element, n)| *element = n);
}

#[test]
fn shared_views_read_what_ndarray_reads() {
    check_reads::<1>();
    check_reads::<2>();
    check_reads::<3>();
    check_reads::<4>();
}

#[test]
fn exclusive_views_write_only_their_own_elements() {
    check_writes::<1>();
    check_writes::<2>();
    check_writes::<3>();
    check_writes::<4>();
}

#[test]
fn random_strides_are_accepted_only_when_they_are_sound() {
    let mut rng = fastrand::Rng::with_seed(0);
    let (mut data, mut exclusive) = ([0_u8; 40], 0);
    for _ in 0..5000 {
        let shape: [usize; 3] = std::array::from_fn(|_| rng.usize(1..=3));
        let strides = shape.map(|_| rng.isize(-9..=9));
        let offset = rng.usize(..45);
        let place = |(i, j, k): (usize, usize, usize)| {
            let terms = [i, j, k].into_iter().zip(strides).map(|(n, by)| n.cast_signed() * by);
            offset.cast_signed() + terms.sum::<isize>()
        };
        let places: std::collections::BTreeSet<_> =
            ndarray::indices(shape).into_iter().map(place).collect();
        let inside = places.iter().all(|place| (0..40).contains(place));
        let case = format!("{shape:?} {strides:?} {offset}");
        assert_eq!(Slice::with_strides(&data, shape, strides, offset).is_ok(), inside, "{case}");
        if let Ok(view) = SliceMut::with_strides(&mut data, shape, strides, offset) {
            assert!(inside && places.len() == view.len(), "{case}");
            exclusive += 1;
        }
    }
    assert!(exclusive > 1000);
}
