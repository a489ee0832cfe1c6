//! Convolution and pooling.

use tensor_core::prelude::*;
use tensor_kernels::{self as k, Conv2d, Pool2d};

use crate::support::{assert_close, everywhere, poisoned};
use crate::{Sample, assert_refused};

/// The element of a padded picture, if it is not padding.
fn padded(x: &Sample<f32, 4>, [b, c, i, j]: [usize; 4], padding: [usize; 2]) -> Option<f64> {
    let point = [b, c, i.checked_sub(padding[0])?, j.checked_sub(padding[1])?];
    x.values.is_in_bounds(point).then(|| x.at(point))
}

#[test]
fn conv2d_with_every_option() {
    let cases = [
        ([0, 1, 3, 3], [1, 1, 1, 1], [1, 1], [0, 0], [1, 1], 1),
        ([2, 3, 4, 67], [5, 3, 3, 3], [1, 1], [1, 1], [1, 1], 1),
        ([1, 4, 9, 11], [6, 2, 2, 3], [2, 3], [0, 2], [3, 2], 2),
        ([1, 23, 3, 3], [2, 23, 3, 3], [1, 1], [0, 0], [1, 1], 1),
        ([1, 2, 5, 3], [2, 1, 2, 3], [1, 1], [3, 4], [2, 4], 2),
        ([2, 1, 3, 1], [1, 1, 3, 3], [1, 1], [0, 1], [1, 1], 1),
        ([1, 2, 3, 39], [3, 2, 3, 3], [2, 2], [1, 1], [1, 1], 1),
        ([1, 2, 4, 5], [3, 2, 3, 3], [1, 1], [1, 1], [1, 1], 1),
        ([1, 1, 2, 3], [133, 1, 1, 2], [1, 1], [0, 0], [1, 1], 1),
        ([0, 1, 1, 1], [1, 1, 1, 1], [1, 1], [0, 1 << 40], [1, 1], 1),
    ];
    everywhere(|device| {
        for (
            case,
            (pictures, filters @ [count, depth, kh, kw], stride, padding, dilation, groups),
        ) in cases.into_iter().enumerate()
        {
            let x = Sample::<f32, 4>::new(pictures, 1, case % 5 == 2, device);
            let filter = Sample::<f32, 4>::new(filters, 2, case % 5 == 2, device);
            let options =
                Conv2d::default().stride(stride).padding(padding).dilation(dilation).groups(groups);
            let mut out = poisoned(options.output_shape(pictures, filters)?, device)?;
            k::conv2d(x.view(), filter.view(), options, &mut out)?;
            assert_close(&out, 1e-5, |[b, f, i, j]| {
                let term = |[c, di, dj]: [usize; 3]| {
                    let point = [
                        b,
                        f / (count / groups) * depth + c,
                        i * stride[0] + di * dilation[0],
                        j * stride[1] + dj * dilation[1],
                    ];
                    padded(&x, point, padding).unwrap_or(0.0) * filter.at([f, c, di, dj])
                };
                par([depth, kh, kw]).into_iter().map(term).sum()
            });
        }
        Ok(())
    });
}

#[test]
fn conv2d_names_its_bad_arguments() {
    let shape = |options: Conv2d| options.output_shape([1, 4, 9, 11], [6, 2, 2, 3]);
    let grouped = Conv2d::default().groups(2);
    assert_eq!(
        shape(grouped.stride([2, 3]).padding([0, 2]).dilation([3, 2])).unwrap(),
        [1, 6, 3, 4]
    );
    assert_refused(shape(grouped.groups(3)).map(drop), &["`groups` is 3", "4 channels"]);
    assert_refused(shape(grouped.groups(0)).map(drop), &["`groups` is 0"]);
    assert_refused(shape(grouped.groups(1)).map(drop), &["`filter`", "[6, 4, 2, 3]"]);
    assert_refused(shape(grouped.stride([1, 0])).map(drop), &["`stride`", "zero"]);
    assert_refused(shape(grouped.dilation([9, 1])).map(drop), &["does not fit"]);
}

#[test]
fn pooling_matches() {
    everywhere(|device| {
        for (shape, window, stride, padding) in [
            ([1, 1, 1, 1], [1, 1], [1, 1], [0, 0]),
            ([2, 2, 7, 41], [3, 2], [2, 1], [1, 1]),
            ([1, 3, 5, 37], [2, 2], [2, 2], [0, 0]),
        ] {
            let (x, options) = (
                Sample::<f32, 4>::new(shape, 1, stride[1] == 2, device),
                Pool2d::new(window).stride(stride).padding(padding),
            );
            let taps = |[b, c, i, j]: [usize; 4]| {
                let taps = par(window).into_iter().filter_map(|[di, dj]| {
                    padded(&x, [b, c, i * stride[0] + di, j * stride[1] + dj], padding)
                });
                taps.collect::<Vec<_>>().into_iter()
            };
            let [mut peaks, mut means] =
                [(); 2].map(|()| poisoned(options.output_shape(shape).unwrap(), device).unwrap());
            k::max_pool2d(x.view(), options, &mut peaks)?;
            k::avg_pool2d(x.view(), options, &mut means)?;
            assert_close(&peaks, 0.0, |p| taps(p).fold(f64::MIN, f64::max));
            assert_close(&means, 1e-6, |p| taps(p).sum::<f64>() / (window[0] * window[1]) as f64);
            assert_refused(
                k::max_pool2d(x.view(), options.padding([2, 0]), &mut peaks),
                &["`padding`"],
            );
        }
        Ok(())
    });
}

#[test]
fn infinities_and_huge_steps_are_ordinary() {
    everywhere(|device| {
        let picture = |values: [f32; 2]| Tensor::from_vec(values.into(), [1, 1, 1, 2])?.to(device);
        let mut out = picture([0.0; 2])?;
        let mode = k::Interpolation::Bilinear { align_corners: false };
        k::resize(&picture([1.0, f32::INFINITY])?, mode, &mut out)?;
        assert_eq!(out.to_vec()?, [1.0, f32::INFINITY]);

        let (x, ones) = (picture([f32::NEG_INFINITY; 2])?, picture([1.0; 2])?);
        let (mut gradient, one) = (picture([0.0; 2])?, ones.view().narrow(3, 0..1)?);
        k::max_pool2d::backward((&x, &mut gradient), Pool2d::new([1, 2]), one)?;
        assert_eq!(gradient.to_vec()?, [1.0, 0.0]);

        let far = usize::MAX - 2;
        let options = Conv2d::default().stride([1, far]).uneven_padding([0, far], [0; 2]);
        let mut out = poisoned([1, 1, 1, 5], device)?;
        k::conv_transpose2d(&picture([1.0, 2.0])?, &picture([3.0, 4.0])?, options, &mut out)?;
        assert_eq!(out.to_vec()?, [6.0, 8.0, 0.0, 0.0, 0.0]);
        Ok(())
    });
}
