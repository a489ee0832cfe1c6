//! What the emitter spares code in lanes.

fn expanded(arguments: &str, source: &str) -> String {
    crate::expand(arguments.parse().unwrap(), source.parse().unwrap()).unwrap().to_string()
}

/// The text of one of a helper's forms.
fn form(helper: &str, name: &str) -> String {
    let all = expanded("inline", helper);
    let own = all.split("pub fn ").find(|it| it.starts_with(name));
    own.expect("the helper has that form").into()
}

#[test]
fn a_first_value_that_lanes_share_is_held_once() {
    let kernel = |first| {
        let body = format!("for i in par(n) {{ out[[i]] = look_up({first}, i); }}");
        expanded(
            "",
            &format!("fn k(t: [f32; 9], #[shape(n)] mut out: SliceMut<f32, 1>) {{ {body} }}"),
        )
    };
    assert!(kernel("t").contains("__sharing"));
    assert!(!kernel("[i as f32; 9]").contains("__sharing"));

    let helper = "fn look_up(t: [f32; 9], i: usize) -> f32 { t[i % 9] }";
    assert!(form(helper, "__sharing").contains("addresses"), "it gathers from the one array");
    assert!(!form(helper, "__varying").contains("addresses"));
}

#[test]
fn only_the_first_assignment_of_an_outcome_needs_no_mask() {
    let masks = |body| {
        let helper = format!("fn f(x: f32) -> f32 {{ {body} }}");
        form(&helper, "__varying").matches("on . assign").count()
    };
    assert_eq!(masks("if x > 0.0 { x } else { -x }"), 1);
    assert_eq!(masks("for k in 0..9 { if x > k as f32 { return k as f32; } } x"), 2);
}
