//! A copy of one argument, whose floats a check of derivatives can change one by one.

use std::cell::{RefCell, RefMut};

use crate::element::{Scalar, convert};
use crate::launch::Bound;
use crate::{Device, ElementType, Error, Slice, Tensor, Value, bf16, f16};

pub struct Sample<T, const R: usize> {
    name: &'static str,
    shape: [usize; R],
    device: Device,
    /// Each number of each element.
    numbers: RefCell<Vec<Scalar>>,
    /// The same for its direction or its cotangent.
    given: RefCell<Vec<Scalar>>,
    /// What the last call wrote.
    produced: RefCell<Option<Tensor<T, R>>>,
}

/// A sample of any type.
pub trait Numbers {
    fn own(&self) -> RefMut<'_, Vec<Scalar>>;
    fn given_numbers(&self) -> RefMut<'_, Vec<Scalar>>;
    fn produced(&self) -> Result<Vec<Scalar>, Error>;
    /// The number at this position, as a kernel would name it.
    fn describe(&self, position: usize) -> String;
}

pub fn device_of<T: Value, const R: usize>(view: &Bound<'_, T, R>) -> Device {
    view.argument().device()
}

/// `None` unless it is a float.
pub fn float(number: Scalar) -> Option<f64> {
    match number.ty {
        ElementType::F16 => Some(convert(number.get::<f16>())),
        ElementType::Bf16 => Some(convert(number.get::<bf16>())),
        ElementType::F32 => Some(convert(number.get::<f32>())),
        ElementType::F64 => Some(number.get()),
        _ => None,
    }
}

/// `value` in the type of `number`, or else `number` if that is no float.
pub fn like(number: Scalar, value: f64) -> Scalar {
    match number.ty {
        ElementType::F16 => Scalar::new::<f16>(convert(value)),
        ElementType::Bf16 => Scalar::new::<bf16>(convert(value)),
        ElementType::F32 => Scalar::new::<f32>(convert(value)),
        ElementType::F64 => Scalar::new(value),
        _ => number,
    }
}

fn flattened<T: Value>(values: &[T]) -> Vec<Scalar> {
    let mut numbers = Vec::new();
    values.iter().for_each(|value| T::__flatten(value, &mut numbers));
    numbers
}

impl<T: Value> Sample<T, 0> {
    pub fn of_value(name: &'static str, value: T, device: &Device) -> Self {
        Self::new(name, &[value], [], device.clone())
    }

    pub fn value(&self) -> T {
        self.values(&self.numbers.borrow())[0]
    }

    pub fn given_value(&self) -> T {
        self.values(&self.given.borrow())[0]
    }

    pub fn set(&self, value: T) {
        self.produced.replace(Tensor::from_vec(vec![value], []).ok());
    }
}

impl<T: Value, const R: usize> Sample<T, R> {
    pub fn of(name: &'static str, view: Slice<'_, T, R>) -> Result<Self, Error> {
        Ok(Self::new(name, &view.to_vec()?, view.shape(), view.device()))
    }

    fn new(name: &'static str, values: &[T], shape: [usize; R], device: Device) -> Self {
        let numbers = RefCell::new(flattened(values));
        Self { name, shape, device, given: numbers.clone(), numbers, produced: RefCell::new(None) }
    }

    fn values(&self, numbers: &[Scalar]) -> Vec<T> {
        let mut numbers = Vec::from(numbers).into_iter();
        (0..self.shape.iter().product()).map(|_: usize| T::__unflatten(&mut numbers)).collect()
    }

    fn on_device(&self, numbers: &[Scalar]) -> Result<Tensor<T, R>, Error> {
        Tensor::from_vec(self.values(numbers), self.shape)?.to(&self.device)
    }

    pub fn tensor(&self) -> Result<Tensor<T, R>, Error> {
        self.on_device(&self.numbers.borrow())
    }

    pub fn given(&self) -> Result<Tensor<T, R>, Error> {
        self.on_device(&self.given.borrow())
    }

    /// Where the kernel writes.
    pub fn output(&self) -> Result<RefMut<'_, Tensor<T, R>>, Error> {
        Ok(self.hold(self.tensor()?))
    }

    /// Where a derivative is written, or added.
    pub fn answer(&self) -> Result<RefMut<'_, Tensor<T, R>>, Error> {
        let zeros: Vec<_> = self.numbers.borrow().iter().map(|it| like(*it, 0.0)).collect();
        Ok(self.hold(self.on_device(&zeros)?))
    }

    fn hold(&self, tensor: Tensor<T, R>) -> RefMut<'_, Tensor<T, R>> {
        RefMut::map(self.produced.borrow_mut(), |it| it.insert(tensor))
    }
}

impl<T: Value, const R: usize> Numbers for Sample<T, R> {
    fn own(&self) -> RefMut<'_, Vec<Scalar>> {
        self.numbers.borrow_mut()
    }

    fn given_numbers(&self) -> RefMut<'_, Vec<Scalar>> {
        self.given.borrow_mut()
    }

    fn produced(&self) -> Result<Vec<Scalar>, Error> {
        Ok(flattened(&self.produced.take().expect("each call writes it").to_vec()?))
    }

    fn describe(&self, position: usize) -> String {
        let each = self.numbers.borrow().len() / self.shape.iter().product::<usize>();
        let (mut index, mut rest) = ([0; R], position / each);
        for (at, extent) in index.iter_mut().zip(self.shape).rev() {
            (*at, rest) = (rest % extent, rest / extent);
        }
        let element =
            if R == 0 { format!("`{}`", self.name) } else { format!("`{}[{index:?}]`", self.name) };
        if each == 1 { element } else { format!("number {} of {element}", position % each) }
    }
}
