//! Runs a program on every device and compares it with the oracle.

use super::oracle;
use crate::element::{Element, ElementType, Scalar};
use crate::gpu::{Binding, Buffer, Gpu, host};
use crate::gpu_compiler::plan::Plan;
use crate::gpu_compiler::plan::evaluate::{rounded, to_float, wrapped};
use crate::program::Program;
use crate::{Error, ErrorKind};

/// The devices of this machine.
pub fn real_gpus() -> Vec<Gpu> {
    let gpus = Gpu::working().collect::<Vec<_>>();
    if gpus.is_empty() {
        assert!(std::env::var_os("TENSOR_REQUIRE_GPU").is_none(), "no GPU was found");
        eprintln!("no GPU was found, so this test ran on none");
    }
    gpus
}

pub fn gpus() -> Vec<Gpu> {
    let mut gpus = real_gpus();
    gpus.extend(Gpu::simulated());
    gpus
}

/// A view and the whole buffer behind it.
#[derive(Clone)]
pub struct Argument {
    pub ty: ElementType,
    pub data: Vec<Scalar>,
    pub offset: usize,
    pub shape: Vec<usize>,
    pub strides: Vec<isize>,
}

impl Argument {
    pub fn new(ty: ElementType, shape: &[usize], element: impl FnMut(usize) -> Scalar) -> Self {
        let after = |axis: usize| shape[axis..].iter().product::<usize>();
        let strides = (1..=shape.len()).map(|axis| after(axis) as isize).collect();
        Self {
            ty,
            data: (0..after(0)).map(element).collect(),
            offset: 0,
            shape: shape.to_vec(),
            strides,
        }
    }

    pub fn of<T: Element>(values: &[T]) -> Self {
        Self::new(T::TYPE, &[values.len()], |position| Scalar::new(values[position]))
    }

    pub fn zeros(ty: ElementType, shape: &[usize]) -> Self {
        Self::new(ty, shape, |_| Scalar { ty, raw: 0 })
    }

    /// Small whole numbers, whose sums are exact in any order.
    pub fn mixed(ty: ElementType, shape: &[usize]) -> Self {
        Self::new(ty, shape, |position| number(ty, (position * 7919 % 1009 % 13) as i128))
    }

    pub fn transposed(mut self) -> Self {
        self.shape.reverse();
        self.strides.reverse();
        self
    }

    pub fn flipped(mut self, axis: usize) -> Self {
        let reach = self.shape[axis].saturating_sub(1) as isize * self.strides[axis];
        self.offset = self.offset.wrapping_add_signed(reach);
        self.strides[axis] *= -1;
        self
    }

    pub fn position(&self, index: &[usize]) -> usize {
        let distance = index.iter().zip(&self.strides).map(|(&at, stride)| at as isize * stride);
        self.offset.wrapping_add_signed(distance.sum())
    }

    pub fn upload(&self, gpu: Gpu) -> Buffer {
        let bytes = |value: &Scalar| value.raw.to_le_bytes().into_iter().take(self.ty.size());
        gpu.upload(self.ty, &self.data.iter().flat_map(bytes).collect::<Vec<_>>()).unwrap()
    }

    pub fn binding<'a>(&'a self, buffer: &'a Buffer) -> Binding<'a> {
        Binding { buffer, offset: self.offset, shape: &self.shape, strides: &self.strides }
    }
}

pub fn number(ty: ElementType, value: i128) -> Scalar {
    if ty.is_float() { rounded(ty, value as f64) } else { wrapped(ty, value) }
}

pub fn sizes(values: &[usize]) -> Vec<Scalar> {
    values.iter().copied().map(Scalar::new).collect()
}

pub fn contents(buffer: &Buffer) -> Result<Vec<Scalar>, Error> {
    let mut bytes = vec![0; buffer.len * buffer.ty.size()];
    Binding { buffer, offset: 0, shape: &[buffer.len], strides: &[1] }.read(&mut bytes)?;
    let raw = |bytes: &[u8]| bytes.iter().rev().fold(0, |all, &byte| all << 8 | u64::from(byte));
    Ok(bytes.chunks(buffer.ty.size()).map(|it| Scalar { ty: buffer.ty, raw: raw(it) }).collect())
}

/// A program with its plan, so that its shaders are compiled once for all the calls of a test.
pub struct Subject {
    program: Program,
    pub plan: Plan,
}

impl Subject {
    pub fn new(program: Program) -> Self {
        Self { plan: Plan::new(&program), program }
    }

    /// The results, and then the contents of each buffer.
    pub fn run(
        &self,
        gpu: Gpu,
        scalars: &[Scalar],
        arguments: &[Argument],
    ) -> Result<Vec<Vec<Scalar>>, Error> {
        let buffers: Vec<Buffer> = arguments.iter().map(|argument| argument.upload(gpu)).collect();
        let views: Vec<_> =
            arguments.iter().zip(&buffers).map(|(it, buffer)| it.binding(buffer)).collect();
        let results = host::call(gpu, &self.plan, scalars, &views)?;
        gpu.sync()?;
        [Ok(results)].into_iter().chain(buffers.iter().map(contents)).collect()
    }

    /// Asserts that every device that has the types does as the oracle, and gives its error.
    #[track_caller]
    pub fn agrees_on(
        &self,
        gpus: &[Gpu],
        scalars: &[Scalar],
        arguments: &[Argument],
    ) -> Option<Error> {
        let mut after = arguments.to_vec();
        let expected = oracle::run(&self.program, scalars, &mut after).map(|results| {
            [results].into_iter().chain(after.into_iter().map(|it| it.data)).collect::<Vec<_>>()
        });
        let has_types =
            |gpu: &&Gpu| self.program.variables.iter().all(|&ty| ty.is_index() || gpu.supports(ty));
        for &gpu in gpus.iter().filter(has_types) {
            let found = self.run(gpu, scalars, arguments);
            let (Ok(found), Ok(expected)) = (&found, &expected) else {
                let (found, expected) = (found.err(), expected.as_ref().err());
                assert_eq!(found.as_ref(), expected, "on {gpu} with {scalars:?}");
                continue;
            };
            for (list, (found, expected)) in found.iter().zip(expected).enumerate() {
                assert_eq!(found.len(), expected.len());
                if let Some(at) = found.iter().zip(expected).position(|(&a, &b)| !is_same(a, b)) {
                    let (found, expected) = (found[at], expected[at]);
                    panic!(
                        "on {gpu} with {scalars:?}, list {list} has {found:x?} at {at}, not {expected:x?}"
                    );
                }
            }
        }
        expected.err()
    }

    #[track_caller]
    pub fn agrees(&self, scalars: &[Scalar], arguments: &[Argument]) {
        assert_eq!(self.agrees_on(&gpus(), scalars, arguments), None);
    }

    /// Exactly one iteration must be at fault, or all in the same words.
    #[track_caller]
    pub fn fails(&self, kind: ErrorKind, scalars: &[Scalar], arguments: &[Argument]) {
        assert_eq!(self.agrees_on(&gpus(), scalars, arguments).map(|it| it.kind()), Some(kind));
    }
}

fn is_same(a: Scalar, b: Scalar) -> bool {
    a == b || (a.ty == b.ty && a.ty.is_float() && to_float(a).is_nan() && to_float(b).is_nan())
}
