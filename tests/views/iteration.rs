//! Iterators over elements and over sub-views.

use tensor_core::prelude::*;

use crate::support::iota;

#[test]
fn tensors_and_views_are_iterated_by_reference() -> Result<(), Error> {
    let mut table = iota([2, 2]);
    for element in &mut table {
        *element += 1;
    }
    let mut turned = table.view_mut().transpose(0, 1)?;
    for element in &mut turned {
        *element *= 10;
    }
    assert!([10, 30, 20, 40].iter().eq(&turned));
    assert!([10, 30, 20, 40].iter().eq(&turned.view()));
    assert!([10, 20, 30, 40].iter().eq(&table));
    Ok(())
}

#[test]
fn an_iterator_stays_finished() -> Result<(), Error> {
    let table = iota([2, 2]);
    for view in [table.view(), table.view().flip(1)?] {
        let mut elements = view.iter();
        assert_eq!(elements.by_ref().count(), 4);
        assert_eq!((elements.next(), elements.next(), elements.len()), (None, None, 0));
    }
    assert!(iota([]).iter().eq(&[0]));
    Ok(())
}

#[test]
fn indices_are_those_of_the_view() -> Result<(), Error> {
    let mut table = iota([2, 3]);
    for ([i, j], element) in table.view_mut().transpose(0, 1)?.indexed_iter_mut() {
        *element = (10 * i + j) as i32;
    }
    assert_eq!(table.to_vec()?, [0, 10, 20, 1, 11, 21]);
    Ok(())
}

#[test]
fn the_views_along_an_axis_are_disjoint() -> Result<(), Error> {
    for device in Device::all() {
        let mut table = iota([2, 3]).to(&device)?;
        let last = table.view().axis_iter(0)?.next_back().unwrap();
        assert_eq!(last.to_vec()?, [3, 4, 5]);
        let columns = table.view_mut().axis_iter(1)?;
        std::thread::scope(|scope| {
            for (mut column, value) in columns.zip(7..) {
                scope.spawn(move || column.fill(value).unwrap());
            }
        });
        assert_eq!(table.to_vec()?, [7, 8, 9, 7, 8, 9], "{device}");
    }
    Ok(())
}

#[test]
fn the_two_ends_meet_and_share_no_element() -> Result<(), Error> {
    let table = iota([3, 4]);
    for view in [table.view(), table.view().flip(1)?, table.view().transpose(0, 1)?] {
        let all = view.to_vec()?;
        for [front, back] in par([13, 13]) {
            let (mut ours, mut plain) = (view.iter(), all.iter());
            assert!(ours.by_ref().take(front).eq(plain.by_ref().take(front)));
            assert!(ours.by_ref().rev().take(back).eq(plain.by_ref().rev().take(back)));
            assert_eq!(ours.len(), plain.len());
            assert_eq!(ours.clone().sum::<i32>(), plain.clone().sum::<i32>());
            assert!(ours.eq(plain));
        }
    }
    Ok(())
}
