//! What `TENSOR_EXPLAIN` says about a shader, and the optimisations that it has.

use std::fmt::{Display, Write};

use super::analysis::{Place, Stride, Team};
use super::lower::Specialisation;
use super::plan::Plan;
use super::shader::Shader;
use crate::optimisations::Optimisation;
use crate::program::View;

pub fn note_optimisations(Specialisation { mapping, .. }: &Specialisation, shader: &Shader) {
    let all = [
        (Optimisation::Teams, mapping.team != Team::Unit),
        (Optimisation::Vectors, mapping.vectors.width > 1),
        (Optimisation::FlatViews, !mapping.flat.is_empty()),
        (Optimisation::TensorCores, !shader.fragments.is_empty()),
        (Optimisation::CopyEngine, !shader.tile_copies.is_empty()),
    ];
    all.into_iter().filter(|(_, applies)| *applies).for_each(|(it, _)| it.note());
}

pub fn explanation(
    gpu: &dyn Display,
    plan: &Plan,
    position: usize,
    special: &Specialisation,
    shader: &Shader,
) -> String {
    let (stage, mapping) = (&plan.stages[position], &special.mapping);
    let (name, stages) = (plan.name, plan.stages.len());
    let part = if plan.is_rewritten { "a rewritten stage, part" } else { "stage" };
    let mut text = format!("kernel `{name}`, {part} {} of {stages}, on {gpu}\n", position + 1);
    let mut line = |line: String| _ = writeln!(text, "  {line}");

    let size = shader.units / shader.teams;
    line(match (mapping.team, mapping.vectors.width) {
        (Team::Unit, 1) => "one unit for each iteration".into(),
        (Team::Unit, width) => format!("one unit for each {width} iterations"),
        _ if shader.teams > 1 => format!("a plane of {size} units for each iteration"),
        _ => format!("a cube of {size} units for each iteration"),
    });
    if let [_, .., last] = mapping.arrange(&stage.axes)[..] {
        line(format!("neighbouring iterations differ in axis {last} of the loop"));
    }
    for view in stage.views() {
        let symbol = |stride: &Stride| match stride {
            Stride::Zero => "0",
            Stride::One => "1",
            Stride::Other => "_",
        };
        let strides: Vec<&str> = mapping.strides[view].iter().map(symbol).collect();
        let moved = match mapping.vectors.views[view] {
            1 => String::new(),
            width => format!(", moved as vectors of {width}"),
        };
        let View { name, element, .. } = plan.views[view];
        line(format!("`{name}` of `{element}` has strides [{}]{moved}", strides.join(", ")));
    }
    for (array, place) in &special.placement.arrays {
        let ty = plan.arrays[array.0];
        line(match place {
            Place::Private(len) => format!("each unit has an array of {len} `{ty}`"),
            Place::Shared { len, doubled, .. } => {
                let twice = if *doubled { " twice" } else { "" };
                format!("an array of {len} `{ty}` is in shared memory{twice}")
            }
            Place::Scratch { .. } => format!("an array of `{ty}` is in device memory"),
        });
    }
    if let Some(fragment) = shader.fragments.first() {
        line(format!("`mma` runs on tensor cores of shape {:?}", fragment.core.shape));
    }
    for copy in &shader.tile_copies {
        line(format!("the copy engine loads the tiles of `{}`", plan.views[copy.view].name));
    }
    let bits = if shader.wide_addresses { 64 } else { 32 };
    line(format!("{bits}-bit addresses; checks left on the device: {}", shader.checks.len()));
    text
}
