//! Times workloads on the best device, for `scripts/gpu-report` and `scripts/check-cuda`.
//!
//! It takes `--small`, `--once`, and the names of workloads if not all are wanted. It prints the
//! device, and then for each workload its name, seconds, bytes moved, operations and extents.

use std::time::{Duration, Instant};

use tensor_core::prelude::*;
use tensor_workspace::examples;

/// Launches are queued for about this long before each wait.
const BATCH: Duration = Duration::from_millis(50);
const BATCHES: usize = 5;

type Outcome = Result<(), Error>;

struct Bench {
    device: Device,
    is_small: bool,
    runs_once: bool,
    /// Of the workload that is running.
    name: &'static str,
}

impl Bench {
    /// Enough rows to leave any cache far behind, or just enough to be laid out the same way.
    fn matrix(&self) -> [usize; 2] {
        [if self.is_small { 256 } else { 16_384 }, 4096]
    }

    fn random<T: Number, const R: usize>(&self, shape: [usize; R]) -> Result<Tensor<T, R>, Error> {
        let mut generator = fastrand::Rng::with_seed(1);
        Tensor::from_fn(shape, |_| (generator.f32() * 2.0 - 1.0).cast())?.to(&self.device)
    }

    fn zeros<T: Number, const R: usize>(&self, shape: [usize; R]) -> Result<Tensor<T, R>, Error> {
        Tensor::zeros(shape, &self.device)
    }

    /// The seconds for each of `times` launches: until all are queued, and until all are done.
    fn batch(&self, times: u32, launch: &mut impl FnMut() -> Outcome) -> Result<[f64; 2], Error> {
        let start = Instant::now();
        (0..times).try_for_each(|_| launch())?;
        let queued = start.elapsed();
        self.device.sync()?;
        Ok([queued, start.elapsed()].map(|it| it.as_secs_f64() / f64::from(times)))
    }

    fn median(&self, mut launch: impl FnMut() -> Outcome, clock: usize) -> Result<f64, Error> {
        let first = self.batch(1, &mut launch)?;
        if self.runs_once {
            return Ok(first[clock]);
        }
        let times = (BATCH.as_secs_f64() / self.batch(1, &mut launch)?[1]).clamp(1.0, 500.0) as u32;
        let all: Result<Vec<_>, _> = (0..BATCHES).map(|_| self.batch(times, &mut launch)).collect();
        let mut all: Vec<f64> = all?.iter().map(|it| it[clock]).collect();
        all.sort_by(f64::total_cmp);
        Ok(all[BATCHES / 2])
    }

    /// `work` is the bytes that must move and the floating-point operations.
    fn time(
        &self,
        extents: &[usize],
        work: [usize; 2],
        launch: impl FnMut() -> Outcome,
    ) -> Outcome {
        self.print(self.median(launch, 1)?, extents, work);
        Ok(())
    }

    fn print(&self, seconds: f64, extents: &[usize], [bytes, operations]: [usize; 2]) {
        let extents: Vec<String> = extents.iter().map(usize::to_string).collect();
        println!("{} {seconds:e} {bytes} {operations} {}", self.name, extents.join(" "));
    }

    fn matmul<T: Float>(&self) -> Outcome {
        let side = if self.is_small { 256 } else { 4096 };
        let (a, b, mut c) =
            (self.random::<T, 2>([side; 2])?, self.random([side; 2])?, self.zeros([side; 2])?);
        self.time(&[side], [0, 2 * side.pow(3)], || tensor_kernels::matmul(&a, &b, &mut c))
    }

    fn attention(&self, launch: fn(Slice<f16, 4>, SliceMut<f16, 4>) -> Outcome) -> Outcome {
        let shape @ [_, heads, len, depth] =
            if self.is_small { [1, 2, 128, 64] } else { [1, 32, 4096, 64] };
        let (x, mut out) = (self.random(shape)?, self.zeros(shape)?);
        // Two products, of which the mask leaves half.
        self.time(&shape[1..], [0, 2 * heads * len * len * depth], || {
            launch(x.view(), out.view_mut())
        })
    }

    /// A workload that reads one `f32` matrix and writes another, in `passes` over memory in all.
    fn on_matrices(
        &self,
        passes: usize,
        launch: impl Fn(Slice<f32, 2>, SliceMut<f32, 2>) -> Outcome,
    ) -> Outcome {
        let shape = self.matrix();
        let (x, mut out) = (self.random(shape)?, self.zeros(shape)?);
        self.time(&shape, [passes * 4 * x.len(), 0], || launch(x.view(), out.view_mut()))
    }
}

type Workload = (&'static str, fn(&Bench) -> Outcome);

const WORKLOADS: &[Workload] = &[
    ("copy", |b| b.on_matrices(2, |x, mut out| out.copy_from(x))),
    ("axpy", |b| b.on_matrices(3, |x, y| examples::axpy(0.5, x, y))),
    ("bias_gelu", |b| {
        let bias = b.random([b.matrix()[1]])?;
        b.on_matrices(2, |x, out| examples::bias_gelu(x, &bias, out))
    }),
    ("transpose", |b| {
        let [rows, cols] = b.matrix();
        b.on_matrices(2, |x, out| out.reshape([cols, rows])?.copy_from(x.transpose(0, 1)?))
    }),
    ("softmax", |b| b.on_matrices(2, |x, out| tensor_kernels::softmax(x, 1, out))),
    ("layer_norm", |b| {
        let weights = b.random([b.matrix()[1]])?;
        b.on_matrices(2, |x, out| tensor_kernels::layer_norm(x, &weights, &weights, 1e-5, out))
    }),
    ("cumsum", |b| b.on_matrices(2, |x, out| examples::cumsum(x, out))),
    ("column_sum", |b| b.on_matrices(1, |x, mut out| examples::column_sum(x, out.at_mut(0)))),
    ("argmax", |b| b.on_matrices(1, |x, _| examples::argmax(x.reshape([x.len()])?).map(drop))),
    ("histogram", |b| {
        let (len, mut generator) = (b.matrix().iter().product(), fastrand::Rng::with_seed(1));
        let values = Tensor::from_fn([len], |_| generator.u32(..256))?.to(&b.device)?;
        let mut bins = b.zeros([256])?;
        b.time(&[len], [4 * len, 0], || examples::histogram(&values, &mut bins))
    }),
    ("matmul_f16", Bench::matmul::<f16>),
    ("matmul_f32", Bench::matmul::<f32>),
    ("attention", |b| {
        b.attention(|x, out| tensor_kernels::attention(x, x, x, tensor_kernels::Mask::Causal, out))
    }),
    ("attention_example", |b| {
        b.attention(|x, mut out| {
            examples::attention::<f16, 64>(x.at(0), x.at(0), x.at(0), out.at_mut(0))
        })
    }),
    ("launch", |b| {
        let (x, mut y) = (b.zeros([64])?, b.zeros([64])?);
        b.print(b.median(|| examples::axpy(0.5f32, &x, &mut y), 0)?, &[64], [0, 0]);
        Ok(())
    }),
];

fn main() -> Outcome {
    let (flags, names): (Vec<_>, Vec<_>) =
        std::env::args().skip(1).partition(|it| it.starts_with("--"));
    let has = |flag: &str| flags.iter().any(|it| it == flag);
    let device = Device::best();
    println!("{device}");
    // `cargo test --benches` passes no `--bench`, and then only wants to see it work.
    let (is_small, runs_once) =
        (has("--small") || !has("--bench"), has("--once") || !has("--bench"));
    for &(name, run) in WORKLOADS {
        if names.is_empty() || names.iter().any(|it| it == name) {
            run(&Bench { device: device.clone(), is_small, runs_once, name })?;
        }
    }
    Ok(())
}
