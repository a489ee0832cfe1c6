//! Times one workload: `peer-gradients NAME FOLDER`.
//!
//! It reads the inputs `0.npy`, `1.npy` and so on, saves `result_0.npy` and so on, and prints
//! milliseconds as JSON.

mod gradbench;
mod layers;
mod operations;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use tensor_core::prelude::*;

type Outcome = Result<(), Error>;

struct Files(PathBuf);

impl Files {
    fn input<T: Element, const R: usize>(&self, position: usize) -> Result<Tensor<T, R>, Error> {
        DynTensor::load_npy(self.0.join(format!("{position}.npy")))?.into_tensor()
    }

    fn save<T: Element, const R: usize>(
        &self,
        position: usize,
        gradient: &Tensor<T, R>,
    ) -> Outcome {
        gradient.save_npy(self.0.join(format!("result_{position}.npy")))
    }
}

fn zeros<T: Element, const R: usize>(shape: [usize; R]) -> Result<Tensor<T, R>, Error> {
    Tensor::zeros(shape, &Device::cpu())
}

#[kernel]
fn clear<T: Float, const R: usize>(#[shape(..dims)] mut gradient: SliceMut<T, R>) {
    for at in par(dims) {
        gradient[at] = T::ZERO;
    }
}

/// Prints the median time of `call`, after a warm-up.
fn time(name: &str, mut call: impl FnMut() -> Outcome) -> Outcome {
    let mut times = Vec::new();
    for period in [100, 400].map(Duration::from_millis) {
        times.clear();
        let start = Instant::now();
        while times.len() < 3 || start.elapsed() < period {
            let before = Instant::now();
            call()?;
            times.push(before.elapsed());
        }
    }
    times.sort_unstable();
    println!("{{\"{name}\": {}}}", times[times.len() / 2].as_secs_f64() * 1e3);
    Ok(())
}

/// Times a kernel and its backward, and saves the gradients. `gradient` and `both` include clearing those.
macro_rules! compare {
    ($files:ident, [$($gradient:ident),*], $forward:expr, $backward:expr) => {{
        $crate::time("forward", || $forward.map(drop))?;
        $crate::time("backward", || $backward)?;
        $crate::time("both", || {
            $forward?;
            $($crate::clear(&mut $gradient)?;)*
            $backward
        })?;
        $crate::time("gradient", || {
            $($crate::clear(&mut $gradient)?;)*
            $backward
        })?;
        let mut positions = 0..;
        $($files.save(positions.next().expect("they do not run out"), &$gradient)?;)*
        Ok(())
    }};
}
use compare;

fn main() -> Outcome {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [name, folder] = &arguments[..] else { panic!("usage: peer-gradients NAME FOLDER") };
    let files = &Files(folder.into());
    layers::run(name, files)
        .or_else(|| gradbench::run(name, files))
        .or_else(|| operations::run(name, files))
        .expect("there is no such workload")
}
