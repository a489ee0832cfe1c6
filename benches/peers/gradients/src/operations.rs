//! The library's sorting and cross-entropy, in `f32`.

use tensor_core::prelude::*;
use tensor_kernels::{CrossEntropy, First, cross_entropy, topk};

use crate::{Files, Outcome, clear, time, zeros};

/// `sort` is the `topk` of a whole line. The second input has the outputs' shape.
fn order(files: &Files) -> Outcome {
    let (x, shape) = (files.input::<f32, 2>(0)?, files.input::<f32, 2>(1)?.shape());
    let (mut values, mut indices) = (zeros(shape)?, zeros(shape)?);
    time("call", || topk(&x, 1, First::Largest, &mut values, &mut indices))?;
    files.save(0, &values)
}

fn loss(files: &Files, has_gradient: bool) -> Outcome {
    let (logits, targets) = (files.input::<f32, 2>(0)?, files.input::<u32, 1>(1)?);
    let (mut loss, mut gradient) = (zeros([])?, zeros(logits.shape())?);
    let (options, one) = (CrossEntropy::default(), Tensor::from_fn([], |_| 1.0)?);
    time("call", || {
        cross_entropy(&logits, &targets, options, &mut loss)?;
        if !has_gradient {
            return Ok(());
        }
        clear(&mut gradient)?;
        cross_entropy::backward((&logits, &mut gradient), &targets, options, &one)
    })?;
    if has_gradient { files.save(0, &gradient) } else { files.save(0, &loss) }
}

pub fn run(name: &str, files: &Files) -> Option<Outcome> {
    match name {
        _ if name.starts_with("sort") || name.starts_with("topk") => Some(order(files)),
        "cross_entropy" => Some(loss(files, false)),
        "cross_entropy_both" => Some(loss(files, true)),
        _ => None,
    }
}
