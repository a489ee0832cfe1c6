//! The verifier must refuse each kind of broken IR.

use expect_test::expect;

use super::checked;
use crate::ir::{Action, Block, Function, Label, listing, verify};

const KERNEL: &str =
    "fn double(#[shape(n)] mut x: SliceMut<f32, 1>) { for i in par(n) { x[[i]] *= 2.0; } }";

fn loop_body(function: &mut Function) -> &mut Block {
    let mut blocks = function.body.iter_mut().flat_map(|it| it.action.blocks_mut());
    blocks.next().expect("it has a loop")
}

fn problem_after(damage: impl FnOnce(&mut Function)) -> String {
    let mut function = checked(KERNEL);
    damage(&mut function);
    verify(&function).unwrap_err().replace(|it: char| it.is_ascii_digit(), "")
}

fn append(function: &mut Function, action: Action) {
    let mut statement = function.body[0].clone();
    statement.action = action;
    function.body.push(statement);
}

#[test]
fn a_copy_that_keeps_its_names_is_refused() {
    assert_eq!(problem_after(|it| it.body.extend(it.body.clone())), "v is defined twice");
}

#[test]
fn a_use_outside_its_scope_is_refused() {
    let too_early = problem_after(|it| loop_body(it).reverse());
    let too_late = problem_after(|it| {
        let store = loop_body(it).pop();
        it.body.extend(store);
    });
    assert_eq!([too_early, too_late], ["v is not in scope"; 2]);
}

#[test]
fn an_assignment_to_a_fixed_value_is_refused() {
    let problem = problem_after(|it| {
        append(it, Action::Assign { place: it.result.into(), value: it.result })
    });
    assert_eq!(problem, "v is assigned, and is not mutable");
}

#[test]
fn a_break_to_nowhere_is_refused() {
    assert_eq!(problem_after(|it| append(it, Action::Break(Label(99)))), "' cannot be reached");
}

#[test]
fn the_listing_shows_each_statement() {
    expect![[r#"
        extent Some(0) of x.m0 -> n.v0
        constant 72057594037927936usize -> v1
        assume a gap of 0 n.v0 v1
        constant 0usize -> v2
        par v2 n.v0 -> i.v3
          constant 2.0 -> v4
          check `x` (proved) i.v3 n.v0
          load x.m0 i.v3 -> v5
          mul v5 v4 -> v6
          store Plain x.m0 i.v3 v6
        gather -> v7
        return v7
    "#]]
    .assert_eq(&listing(&checked(KERNEL)));
}
