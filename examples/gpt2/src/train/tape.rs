//! Remembers the calls of a forward pass, so that their `backward`s can run in the opposite order.

use std::cell::{Ref, RefCell, RefMut};
use std::rc::Rc;

use tensor_core::prelude::*;

/// A matrix, with its gradient once anything has added to that.
#[derive(Clone)]
pub struct Node(Rc<[RefCell<Option<Tensor<f32, 2>>>; 2]>);

impl Node {
    pub fn new(value: Tensor<f32, 2>) -> Self {
        Self(Rc::new([Some(value), None].map(RefCell::new)))
    }

    pub fn value(&self) -> Ref<'_, Tensor<f32, 2>> {
        Ref::map(self.0[0].borrow(), |it| it.as_ref().expect("it is made with one"))
    }

    pub fn value_mut(&self) -> RefMut<'_, Tensor<f32, 2>> {
        RefMut::map(self.0[0].borrow_mut(), |it| it.as_mut().expect("it is made with one"))
    }

    pub fn gradient(&self) -> Result<RefMut<'_, Tensor<f32, 2>>, Error> {
        let mut held = self.0[1].borrow_mut();
        let own = held
            .take()
            .map_or_else(|| Tensor::zeros(self.value().shape(), &self.value().device()), Ok)?;
        Ok(RefMut::map(held, |it| it.insert(own)))
    }
}

/// An input with its gradient, as a `backward` takes it.
pub type Pair<'a> = (Slice<'a, f32, 2>, SliceMut<'a, f32, 2>);

#[derive(Default)]
pub struct Tape(Vec<Box<dyn FnOnce() -> Result<(), Error>>>);

impl Tape {
    /// Runs `forward` into a new matrix of this shape. No two inputs are one node.
    pub fn call<const N: usize>(
        &mut self,
        inputs: [&Node; N],
        shape: [usize; 2],
        forward: impl FnOnce([Slice<'_, f32, 2>; N], SliceMut<'_, f32, 2>) -> Result<(), Error>,
        backward: impl FnOnce([Pair<'_>; N], Slice<'_, f32, 2>) -> Result<(), Error> + 'static,
    ) -> Result<Node, Error> {
        let values = inputs.map(Node::value);
        let mut out = Tensor::zeros(shape, &values[0].device())?;
        forward(values.each_ref().map(|it| it.view()), out.view_mut())?;
        let (inputs, out) = (inputs.map(Node::clone), Node::new(out));
        let result = out.clone();
        self.0.push(Box::new(move || {
            let values = inputs.each_ref().map(Node::value);
            let mut gradients = inputs.iter().map(Node::gradient).collect::<Result<Vec<_>, _>>()?;
            let mut gradients = gradients.iter_mut().map(|it| it.view_mut());
            let pairs =
                values.each_ref().map(|it| (it.view(), gradients.next().expect("each has one")));
            backward(pairs, out.gradient()?.view())
        }));
        Ok(result)
    }

    /// Each matrix is freed once the call that made it has run backwards.
    pub fn run_backwards(self) -> Result<(), Error> {
        self.0.into_iter().rev().try_for_each(|call| call())
    }
}
