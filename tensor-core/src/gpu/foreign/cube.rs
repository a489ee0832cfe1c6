//! Hand-written CubeCL kernels.

use std::any::Any;

use cubecl::Runtime;
use cubecl::prelude::TensorArg;

use crate::gpu::{Binding, Gpu};
use crate::gpu_driver::backend::client::{Client, handle};
use crate::{Error, ErrorKind};

impl Gpu {
    /// `None` if `R` is not its runtime.
    pub fn cube_client<R: Runtime>(self) -> Result<Option<&'static Client<R>>, Error> {
        let driver: &dyn Any = &*self.context()?.driver;
        Ok(driver.downcast_ref())
    }
}

impl Binding<'_> {
    /// `client` is that of its device.
    pub fn lend_cube<R: Runtime>(&self, client: &Client<R>) -> Result<TensorArg<R>, Error> {
        let Binding { buffer, offset, shape, strides } = *self;
        let (start, alignment) =
            ((offset * buffer.ty.size()) as u64, client.client.properties().memory.alignment);
        let is_reversed =
            shape.iter().zip(strides).any(|(&extent, &stride)| extent > 1 && stride < 0);
        if is_reversed || start % alignment != 0 {
            let message = format!(
                "a `#[cube]` kernel cannot take a view with strides {strides:?} that starts at \
                 byte {start}: it needs no negative stride and a multiple of {alignment}; copy it \
                 first"
            );
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        self.taint().check(buffer.gpu().context()?)?;
        let strides: Vec<usize> = strides.iter().map(|stride| stride.unsigned_abs()).collect();
        let memory = handle(&buffer.allocation).clone().offset_start(start);
        // SAFETY: by view invariant 2, every index in bounds reaches an element of the allocation.
        Ok(unsafe { TensorArg::from_raw_parts(memory, strides.into(), shape.to_vec().into()) })
    }
}
