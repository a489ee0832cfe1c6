//! Differentiates random kernels. In each form, `<u, J v>` from `tangent` must equal `<J^T u, v>` from
//! `backward`, and `J v` must match central differences.

#[allow(dead_code, reason = "a batch may not use every helper")]
mod library;

use fastrand::Rng;
use tensor_core::__private::lanes::Level;
use tensor_core::prelude::*;

/// Each kernel gets this, on the GPUs too, and one of the others, which are slow in a debug build.
const SMALL: [usize; 2] = [3, 5];
const OTHERS: [[usize; 2]; 5] = [[1, 1], [2, 37], [37, 2], [9, 18], [70, 3]];
/// A kink may lie within one step, and is unlikely to lie within the next.
const STEPS: [f64; 3] = [1e-6, 3e-8, 1e-9];
/// No step can follow a steeper slope than this, which a long recurrence may have.
const CHAOTIC: f64 = 1e5;

/// `a`, `b` and `s`, or the four outputs and the result, each as its numbers.
type Numbers = Vec<Vec<f64>>;

#[derive(Clone)]
struct Call {
    device: Device,
    shape: [usize; 2],
    picks: Vec<u32>,
    inputs: Numbers,
    outputs: Numbers,
}

struct Case {
    seed: u64,
    plain: fn(&Call) -> Result<Numbers, Error>,
    tangent: fn(&Call, &Numbers) -> Result<[Numbers; 2], Error>,
    backward: fn(&Call, &Numbers) -> Result<Numbers, Error>,
}

type Outputs = (Tensor<f64, 2>, Tensor<f64, 2>, Tensor<f64, 1>, Tensor<f64, 1>);

impl Call {
    fn new([h, w]: [usize; 2], random: &mut Rng) -> Self {
        let mut numbers = |len: usize| (0..len).map(|_| random.f64() * 2.0 - 1.0).collect();
        let (inputs, outputs) =
            ([h * w, w, 1].map(&mut numbers).into(), [h * w, h * h, h, w, 1].map(numbers).into());
        let picks = (0..h * w).map(|_| random.u32(..40)).collect();
        Self { device: Device::cpu(), shape: [h, w], picks, inputs, outputs }
    }

    fn tensor<T: Element, const R: usize>(
        &self,
        values: &[T],
        shape: [usize; R],
    ) -> Result<Tensor<T, R>, Error> {
        Slice::new(values, shape)?.to(&self.device)
    }

    fn as_inputs(&self, it: &Numbers) -> Result<(Tensor<f64, 2>, Tensor<f64, 1>, f64), Error> {
        Ok((self.tensor(&it[0], self.shape)?, self.tensor(&it[1], [self.shape[1]])?, it[2][0]))
    }

    fn as_outputs(&self, it: &Numbers) -> Result<Outputs, Error> {
        let [h, w] = self.shape;
        Ok((
            self.tensor(&it[0], [h, w])?,
            self.tensor(&it[1], [h, h])?,
            self.tensor(&it[2], [h])?,
            self.tensor(&it[3], [w])?,
        ))
    }
}

fn numbers((grid, square, rows, cols): &Outputs, result: f64) -> Result<Numbers, Error> {
    Ok(vec![grid.to_vec()?, square.to_vec()?, rows.to_vec()?, cols.to_vec()?, vec![result]])
}

/// `a + by * b`.
fn moved(a: &Numbers, by: f64, b: &Numbers) -> Numbers {
    a.iter().zip(b).map(|(a, b)| a.iter().zip(b).map(|(a, b)| a + by * b).collect()).collect()
}

macro_rules! case {
    ($seed:literal, $kernel:ident) => {
        Case {
            seed: $seed,
            plain: |call| {
                let ((a, b, s), mut out) =
                    (call.as_inputs(&call.inputs)?, call.as_outputs(&call.outputs)?);
                let picks = call.tensor(&call.picks, call.shape)?;
                let result =
                    $kernel(&a, &b, s, &picks, &mut out.0, &mut out.1, &mut out.2, &mut out.3)?;
                numbers(&out, result)
            },
            tangent: |call, along| {
                let ((a, b, s), mut out) =
                    (call.as_inputs(&call.inputs)?, call.as_outputs(&call.outputs)?);
                let (v, picks) = (call.as_inputs(along)?, call.tensor(&call.picks, call.shape)?);
                let mut d = call.as_outputs(&moved(&call.outputs, -1.0, &call.outputs))?;
                let (result, change) = $kernel::tangent(
                    (&a, &v.0),
                    (&b, &v.1),
                    (s, v.2),
                    &picks,
                    (&mut out.0, &mut d.0),
                    (&mut out.1, &mut d.1),
                    (&mut out.2, &mut d.2),
                    (&mut out.3, &mut d.3),
                )?;
                Ok([numbers(&out, result)?, numbers(&d, change)?])
            },
            // The gradients start from the inputs, since they are added to.
            backward: |call, by| {
                let ((a, b, s), mut d) =
                    (call.as_inputs(&call.inputs)?, call.as_inputs(&call.inputs)?);
                let (u, picks, mut ds) = (
                    call.as_outputs(by)?,
                    call.tensor(&call.picks, call.shape)?,
                    call.tensor(&[s], [])?,
                );
                $kernel::backward(
                    (&a, &mut d.0),
                    (&b, &mut d.1),
                    (s, &mut ds),
                    &picks,
                    &u.0,
                    &u.1,
                    &u.2,
                    &u.3,
                    by[4][0],
                )?;
                Ok(moved(&vec![d.0.to_vec()?, d.1.to_vec()?, ds.to_vec()?], -1.0, &call.inputs))
            },
        }
    };
}

#[allow(warnings, clippy::all, clippy::restriction)]
mod batch {
    use super::library::*;
    use super::{Case, moved, numbers};

    include!(concat!(env!("OUT_DIR"), "/gradients.rs"));
}

/// Also gives the sum of the terms' sizes.
fn dot(a: &Numbers, b: &Numbers) -> (f64, f64) {
    let terms = a.iter().flatten().zip(b.iter().flatten()).map(|(a, b)| a * b);
    terms.fold((0.0, 1.0), |(sum, size), term| (sum + term, size + term.abs()))
}

fn are_close(a: f64, b: f64, tolerance: f64) -> bool {
    (a - b).abs() <= tolerance * a.abs().max(1.0)
}

/// What is wrong in the form that `call` runs in, if anything is. `along` has a direction and a cotangent.
fn finding(case: &Case, call: &Call, along: &Call) -> Result<Option<String>, Error> {
    let ([values, changes], gradient) =
        ((case.tangent)(call, &along.inputs)?, (case.backward)(call, &along.outputs)?);
    let ((forwards, size), (backwards, more)) =
        (dot(&along.outputs, &changes), dot(&gradient, &along.inputs));
    if !are_close((forwards - backwards) / (size + more), 0.0, 1e-10) {
        return Ok(Some(format!("`tangent` gives {forwards}, and `backward` {backwards}")));
    }
    if !(case.plain)(call)?
        .concat()
        .iter()
        .zip(values.concat())
        .all(|(a, b)| are_close(*a, b, 1e-9))
    {
        return Ok(Some("`tangent` gives other values than the kernel".into()));
    }
    let mut wrong: Vec<_> = changes.concat().into_iter().enumerate().collect();
    wrong.retain(|(_, change)| !(CHAOTIC..f64::INFINITY).contains(&change.abs()));
    for step in STEPS {
        let [ahead, behind] = [step, -step].map(|by| {
            (case.plain)(&Call { inputs: moved(&call.inputs, by, &along.inputs), ..call.clone() })
        });
        let rise = moved(&ahead?, -1.0, &behind?).concat();
        wrong.retain(|(at, change)| {
            !are_close(*change, rise[*at] / (2.0 * step), 1e-12 / step + 1e-6)
        });
        if wrong.is_empty() {
            break;
        }
    }
    Ok(wrong
        .first()
        .map(|(at, change)| format!("differences do not give {change} for output {at}")))
}

#[test]
fn derivatives_agree_with_each_other_and_with_differences() {
    let gpus: Vec<_> = Device::all().into_iter().filter(Device::is_gpu).collect();
    let needs_gpu = std::env::var_os("TENSOR_REQUIRE_GPU").is_some();
    assert!(!(needs_gpu && gpus.is_empty()), "there is no GPU to test on");
    // Whatever the machine, so that loops are shared.
    let threads = rayon_core::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    let (mut findings, mut checks, mut refused) = (Vec::new(), 0, 0);
    for case in batch::CASES {
        println!("seed {}", case.seed);
        let random = &mut Rng::with_seed(case.seed);
        for shape in [SMALL, OTHERS[case.seed as usize % OTHERS.len()]] {
            let [call, along] = [(); 2].map(|()| Call::new(shape, random));
            let mut check = |form: String, found: Result<Option<String>, Error>| {
                let found = found.unwrap_or_else(|error| Some(error.to_string()));
                // Not every GPU can add to an `f64` atomically.
                if found.as_ref().is_some_and(|it| it.contains("no 64-bit atomics")) {
                    return refused += 1;
                }
                findings.extend(
                    found.map(|it| format!("seed {}, shape {shape:?}, {form}: {it}", case.seed)),
                );
                checks += 1;
            };
            check("the reference form".into(), reference(|| finding(case, &call, &along)));
            for level in Level::available() {
                check(
                    level.to_string(),
                    threads.install(|| level.force(|| finding(case, &call, &along))),
                );
            }
            for gpu in gpus.iter().filter(|_| shape == SMALL) {
                check(
                    gpu.to_string(),
                    finding(case, &Call { device: gpu.clone(), ..call.clone() }, &along),
                );
            }
        }
    }
    println!("total\t{}\tkernels\ntotal\t{checks}\tchecks", batch::CASES.len());
    println!("total\t{refused}\tlaunches that a GPU has no atomics for");
    batch::COUNTS.iter().for_each(|(name, count)| println!("construct\t{count}\t{name}"));
    assert!(findings.is_empty(), "in {}/gradients.rs:\n{}", env!("OUT_DIR"), findings.join("\n"));
}
