//! Drives the emulator through its C interface. Run it under `scripts/with-cuda-emulator`.

#[macro_use]
mod support;

mod capture;
mod faults;
mod kernels;
mod posing;
mod streams;
mod tiles;
