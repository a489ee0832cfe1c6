//! Views of memory that cudarc owns, on its stream.

use cudarc::driver::{result, sys};
use tensor_core::prelude::*;
use tensor_workspace::examples::axpy;

use super::{Outcome, Owner, assert_says, card, dense, emulated};
use crate::support::{counting, gather, total};

#[test]
fn a_base_may_be_aligned_to_one_element_only() {
    fn check<T: Number + cudarc::driver::DeviceRepr>(owner: &Owner) -> Outcome {
        let values: Vec<T> = (0..80usize).map(|i| (i % 50).cast()).collect();
        let x = owner.stream.clone_htod(&values)?;
        for (from, to) in [(0, 0), (1, 0), (0, 3), (2, 2), (16, 16)] {
            let mut y = owner.stream.clone_htod(&values)?;
            let input = owner.view(&x, from, dense(64))?;
            assert_eq!(input.is_aligned(16), (from * size_of::<T>()).is_multiple_of(16));
            assert_eq!(input.to_vec()?, values[from..from + 64]);
            axpy(T::ONE, input, owner.view_mut(&mut y, to, dense(64))?)?;
            let mut expected = values.clone();
            (0..64).for_each(|i| expected[to + i] += values[from + i]);
            assert_eq!(owner.read(&y)?, expected);
        }
        Ok(())
    }
    Owner::test(|owner| check::<u8>(owner).and(check::<f32>(owner)).and(check::<f64>(owner)));
}

#[test]
fn tiles_are_loaded_from_any_base_and_from_inputs_that_overlap() {
    Owner::test(|owner| {
        let values: Vec<f32> = (0..4200).map(|i| (i % 7) as f32).collect();
        let (memory, square) = (owner.stream.clone_htod(&values)?, ([64, 64], [64, 1]));
        for [a, b] in [[0, 0], [4, 8], [1, 4], [0, 3]] {
            let mut c = owner.stream.alloc_zeros::<f32>(4097)?;
            let (left, right) = (owner.view(&memory, a, square)?, owner.view(&memory, b, square)?);
            assert!(left.region().overlaps(&right.region()));
            tensor_workspace::examples::matmul(left, right, owner.view_mut(&mut c, 1, square)?)?;
            let product = |at: usize| {
                (0..64).map(|p| values[a + at / 64 * 64 + p] * values[b + p * 64 + at % 64]).sum()
            };
            assert_eq!(owner.read(&c)?[1..], (0..4096).map(product).collect::<Vec<f32>>());
        }
        Ok(())
    });
}

#[test]
fn an_input_and_an_output_may_interleave_and_run_backwards() {
    Owner::test(|owner| {
        let memory = owner.stream.clone_htod(&[1u16, 10, 2, 20, 3, 30])?;
        let (origin, device) = (owner.pointer(&memory), &owner.device);
        // SAFETY: these are the even and the odd elements, and all work is on one stream.
        let (even, odd) = unsafe {
            (
                Slice::<u16, 1>::from_cuda_ptr(device, origin + 8, [3], [-2])?,
                SliceMut::from_cuda_ptr(device, origin + 2, [3], [2])?,
            )
        };
        assert_eq!((even.to_vec()?, even.flip(0)?.cuda_ptr()), (vec![3, 2, 1], Some(origin)));
        axpy(1, even, odd)?;
        assert_eq!(owner.read(&memory)?, [1, 13, 2, 22, 3, 31]);
        Ok(())
    });
}

#[test]
fn a_view_may_span_more_than_32_bits() {
    Owner::test(|owner| {
        const FAR: usize = 5 << 30;
        // SAFETY: only the elements that are filled are read.
        let mut memory = unsafe { owner.stream.alloc::<u8>(FAR + 1) }?;
        owner.view_mut(&mut memory, 0, ([2], [FAR as isize]))?.fill(7)?;
        owner.view_mut(&mut memory, FAR, dense(1))?.fill(9)?;
        assert_eq!(owner.view(&memory, 0, ([2], [FAR as isize]))?.to_vec()?, [7, 9]);
        Ok(())
    });
}

#[test]
fn the_owner_can_use_a_tensor_of_ours() {
    Owner::test(|owner| {
        for device in [owner.device.clone(), "cuda".parse()?] {
            let (x, mut y) = (counting(8, &device)?, counting(8, &device)?);
            axpy(2, &x, &mut y)?;
            let (from, stream) = (y.view().narrow(0, 5..8)?.cuda_ptr(), device.cuda_stream());
            let (mut read, stream) = ([0u32; 3], stream.unwrap().cast());
            // SAFETY: the copy follows the launch on its stream, and is waited for.
            unsafe {
                result::memcpy_dtoh_async(&mut read, from.unwrap(), stream)?;
                result::stream::synchronize(stream)?;
                assert_eq!(Device::from_cuda_stream(0, stream.cast())?, device);
            }
            assert_eq!(read, [15, 18, 21]);
        }
        assert_eq!((Slice::from(&[0u8]).cuda_ptr(), Device::cpu().cuda_stream()), (None, None));
        Ok(())
    });
}

#[test]
fn a_fault_reaches_the_owner_once() {
    Owner::test(|owner| {
        let (device, mut memory) = (&owner.device, owner.stream.alloc_zeros::<u32>(8)?);
        let (x, bad) = (counting(4, device)?, Tensor::from_vec(vec![0, 9], [2])?.to(device)?);
        gather(&x, &bad, owner.view_mut(&mut memory, 0, dense(2))?)?;
        assert_says(device.sync(), "index [9]");
        device.sync()?;
        owner.view(&memory, 0, dense(2))?.to_vec()?;

        // No tensor remembers it, so any call that waits returns it.
        gather(&x, &bad, owner.view_mut(&mut memory, 0, dense(2))?)?;
        assert_says(total(&x), "index [9]");

        // Until then it follows the data.
        gather(&x, &bad, owner.view_mut(&mut memory, 0, dense(2))?)?;
        let copy = owner.view(&memory, 1, dense(2))?.to_contiguous()?;
        assert_eq!(total(owner.view(&memory, 2, dense(6))?)?, 0);
        assert_says(copy.to_vec(), "index [9]");
        device.sync()?;

        // Nothing would tell the owner of a fault that has been returned already.
        assert_says(axpy(1, &copy, owner.view_mut(&mut memory, 4, dense(2))?), "index [9]");
        Ok(())
    });
}

#[test]
fn bad_pointers_and_streams_are_refused() {
    Owner::test(|owner| {
        let (device, memory) = (&owner.device, owner.stream.alloc_zeros::<u32>(8)?);
        let (origin, host, cpu) = (owner.pointer(&memory), [0u32; 8], Device::cpu());
        // SAFETY: each is refused, or has no elements.
        unsafe {
            let view = |device, at, len| Slice::<u32, 1>::from_cuda_ptr(device, at, [len], [1]);
            assert_says(view(device, origin + 2, 4), "not aligned");
            assert_says(view(device, 0, 4), "null");
            assert_says(view(device, host.as_ptr().addr() as u64, 8), "not in memory that CUDA");
            assert_says(view(device, origin, 1 << 42), "not in memory that CUDA");
            assert_says(view(device, u64::MAX - 3, 2), "last address");
            assert_says(view(&cpu, origin, 4), "not a CUDA device");
            assert_eq!(total(view(device, 0, 0)?)?, 0);
            assert!(SliceMut::<u32, 1>::from_cuda_ptr(device, origin, [4], [0]).is_err());
            assert_says(Device::from_cuda_stream(99, std::ptr::null_mut()), "no cuda:99");
            let per_thread = std::ptr::without_provenance_mut(2);
            assert_says(Device::from_cuda_stream(0, per_thread), "per-thread");
        }
        let (ours, mut theirs) = (counting(4, &card().unwrap())?, counting(4, device)?);
        assert_says(axpy(1, &ours, &mut theirs), "stream 0x");
        Ok(())
    });
}

#[test]
fn two_cards_keep_apart_and_leave_the_thread_in_its_context() {
    emulated(&[], || {
        let owner = Owner::new()?;
        // SAFETY: the default stream is always there.
        let second = unsafe { Device::from_cuda_stream(1, std::ptr::null_mut()) }?;
        let x = counting(100, &owner.device)?.to(&"cuda:1".parse()?)?.to(&second)?;
        assert_eq!(total(&x)?, 4950);
        let current = result::ctx::get_current()?;
        assert_eq!(current, Some::<sys::CUcontext>(owner.stream.context().cu_ctx()));
        // SAFETY: both are refused.
        unsafe {
            let origin = x.cuda_ptr().unwrap();
            assert_says(
                Slice::<u32, 1>::from_cuda_ptr(&owner.device, origin, [4], [1]),
                "is on cuda:1",
            );
            assert_says(
                Device::from_cuda_stream(1, owner.stream.cu_stream().cast()),
                "primary context",
            );
        }
        Ok(())
    });
}
