//! Tensors in host, pinned and device memory.

use tensor_core::ErrorKind::{Limit, Shape};
use tensor_core::prelude::*;
use tensor_core::{Location, Order};

use crate::support::{assert_panics, assert_refused, iota};

#[test]
fn zeros_live_where_they_were_asked_for() -> Result<(), Error> {
    for device in Device::all() {
        let tensor = Tensor::<f32, 2>::zeros_with_order([2, 3], Order::ColumnMajor, &device)?;
        let location = if device.is_gpu() { Location::Device } else { Location::Host };
        assert_eq!((tensor.device(), tensor.location()), (device.clone(), location));
        assert_eq!((tensor.strides(), tensor.to_vec()?), ([1, 2], vec![0.0; 6]));
        assert_eq!(tensor.as_ptr().is_none(), device.is_gpu());
    }
    Ok(())
}

#[test]
fn strided_storage_covers_its_whole_span() -> Result<(), Error> {
    for device in Device::all() {
        let mut tensor = Tensor::zeros_with_strides([2, 3], [-10, 2], &device)?;
        assert_eq!((tensor.offset(), tensor.element_span()), (10, 15));
        tensor.copy_from(&iota([2, 3]))?;
        assert_eq!(tensor, iota([2, 3]));
        if let Some(origin) = tensor.as_ptr() {
            // SAFETY: the tensor owns its span, and has zeroed the gaps.
            let span = unsafe { std::slice::from_raw_parts(origin.sub(10), 15) };
            assert_eq!(span, [3, 0, 4, 0, 5, 0, 0, 0, 0, 0, 0, 0, 1, 0, 2]);
        }
    }
    Ok(())
}

#[test]
fn every_element_type_travels_to_a_device_and_back() -> Result<(), Error> {
    fn travel<T: Element>(low: T, high: T) -> Result<(), Error> {
        for device in Device::all().iter().filter(|device| device.supports::<T>()) {
            let mut tensor = Slice::from(&[low, low, high]).to(device)?;
            tensor.view_mut().narrow(0, 1..2)?.fill(high)?;
            assert_eq!(tensor.view().flip(0)?.to_vec()?, [high, high, low], "{device}");
        }
        Ok(())
    }
    macro_rules! numbers {
        ($($T:ty),*) => {$(travel(<$T>::MIN, <$T>::MAX)?;)*};
    }
    numbers!(f16, bf16, f32, f64, i8, i16, i32, i64, isize, u8, u16, u32, u64, usize);
    travel(false, true)
}

#[test]
fn copies_cross_between_any_two_devices() -> Result<(), Error> {
    for from in Device::all() {
        for to in Device::all() {
            let source = iota([2, 3]).to(&from)?;
            let mut target = Tensor::zeros([3, 2], &to)?;
            target.view_mut().flip(0)?.copy_from(source.view().transpose(0, 1)?)?;
            assert_eq!(target.to_vec()?, [2, 5, 1, 4, 0, 3], "{from} to {to}");
            assert_refused(target.copy_from(&source), Shape, &["[2, 3]", "[3, 2]"]);
        }
    }
    Ok(())
}

#[test]
fn an_empty_fill_leaves_the_device_usable() -> Result<(), Error> {
    for device in Device::all() {
        let mut empty = Tensor::zeros([0, 0], &device)?;
        empty.fill(1)?;
        let mut pair = Tensor::zeros([2], &device)?;
        pair.fill(2)?;
        assert_eq!((empty.to_vec()?, pair.to_vec()?), (vec![], vec![2, 2]));
        device.sync()?;
    }
    Ok(())
}

#[test]
fn host_access_to_device_memory_names_the_way_out() -> Result<(), Error> {
    for device in Device::all().iter().filter(|device| device.is_gpu()) {
        let mut tensor = iota([2]).to(device)?;
        assert_panics(|| tensor[[0]], "to(&Device::cpu())");
        assert_panics(|| tensor.iter().count(), "to(&Device::cpu())");
        assert_panics(|| tensor.write_checked([0], 1), "to(&Device::cpu())");
        assert_eq!(tensor.as_slice(), None);
    }
    Ok(())
}

#[test]
fn an_allocation_that_cannot_be_met_is_an_error() {
    let (len, parts) = (1 << 58, ["1152921504606846976 bytes"]);
    for device in Device::all() {
        // Whether a device counts bytes or elements, the number is the same.
        assert_refused(Tensor::<u8, 1>::zeros([1 << 60], &device), Limit, &["1152921504606846976"]);
        assert_refused(Tensor::<f64, 1>::zeros([1 << 62], &device), Limit, &["8 bytes"]);
    }
    let one = iota([1]);
    let huge = one.view().broadcast_to([len]).unwrap();
    assert_refused(huge.to_vec(), Limit, &parts);
    assert_refused(huge.to_contiguous(), Limit, &parts);
    assert_refused(huge.to_pinned(), Limit, &parts);
    assert_refused(Tensor::from_fn([len], |_| 0), Limit, &parts);
}

#[test]
fn from_vec_keeps_the_allocation() -> Result<(), Error> {
    let data = vec![1, 2, 3];
    let address = data.as_ptr();
    assert_eq!(Tensor::from_vec(data, [3])?.as_ptr(), Some(address));
    Ok(())
}

#[test]
fn pinned_memory_is_host_memory() -> Result<(), Error> {
    for device in Device::all() {
        let mut pinned = iota([2, 3]).to(&device)?.to_pinned()?;
        pinned[[1, 0]] = 9;
        let row = pinned.view().at(1);
        assert_eq!((row.location(), row.device()), (Location::Pinned, Device::cpu()));
        assert_eq!(row.to(&device)?.to_vec()?, [9, 4, 5]);
        assert_eq!(DynTensor::from(pinned).location(), Location::Pinned);
    }
    assert_eq!(Tensor::<u8, 1>::zeros_pinned_with_strides([0], [1])?.location(), Location::Pinned);
    Ok(())
}

#[cfg(target_os = "linux")]
#[test]
fn pinned_pages_stay_locked_when_a_neighbour_is_dropped() -> Result<(), Error> {
    let is_locked = |address: usize| {
        let maps = std::fs::read_to_string("/proc/self/smaps").unwrap();
        let holds_address = |line: &str| {
            let (start, end) = line.split_once(' ')?.0.split_once('-')?;
            let [start, end] = [start, end].map(|hex| usize::from_str_radix(hex, 16).ok());
            Some((start?..end?).contains(&address))
        };
        let mut mapping = maps.lines().skip_while(|line| holds_address(line) != Some(true));
        mapping.find(|line| line.starts_with("VmFlags:")).unwrap().contains(" lo")
    };
    let [first, second] = [iota([3]).to_pinned()?, iota([3]).to_pinned()?];
    drop(first);
    assert!(is_locked(second.as_ptr().unwrap().addr()));
    assert!(!is_locked(iota([3]).as_ptr().unwrap().addr()));
    Ok(())
}

#[test]
fn the_cpu_comes_first_and_names_its_simd_level() {
    use tensor_core::__private::lanes::Level;

    assert_eq!(Device::all()[0], Device::cpu());
    for level in Level::available() {
        let name = level.force(|| Device::cpu().to_string());
        assert!(name.starts_with("CPU (") && name.ends_with(&format!(", {level})")), "{name}");
    }
}
