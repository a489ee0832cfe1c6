//! Binds the parameters.

use std::collections::VecDeque;
use std::rc::Rc;

use super::location::Location;
use super::value::{Group, Val};
use super::view::View;
use super::{Parsed, Parser};
use crate::ir::{Kind, Memory, MemoryId, Op, Origin, Point, Var};
use crate::signature::{Parameter, Role, groups};
use crate::source::{elided, text};

impl Parser<'_> {
    /// Gives the variables that hold the value parameters.
    pub(super) fn prologue(&mut self) -> Parsed<Vec<Var>> {
        let (mut inputs, mut live_parts, mut fields) = (Vec::new(), VecDeque::new(), Vec::new());
        for parameter in &self.signature.parameters {
            self.b.span = parameter.name.span();
            let value = match &parameter.role {
                Role::View(view) => {
                    if view.tile.is_some() {
                        let live = self.b.fresh(Kind::Unknown);
                        inputs.push(live);
                        live_parts.push_back(live);
                    }
                    continue;
                }
                Role::Device => Val::Device,
                Role::Closure { inputs, .. } => Val::Callback(parameter.name.clone(), inputs.len()),
                Role::Value(ty) | Role::Mutable(ty) => {
                    let var = self.b.fresh(Kind::Unknown);
                    self.note_type(var, ty);
                    inputs.push(var);
                    if matches!(parameter.role, Role::Mutable(_)) {
                        self.b.variables[var].mutable = true;
                        Val::Reference(Location::local(var, &parameter.name))
                    } else {
                        self.fixed_at_launch.insert(var);
                        Val::Data(var)
                    }
                }
            };
            self.bind_parameter(parameter, value, &mut fields)?;
        }
        let (mut optional, mut views) = (Vec::new(), Vec::new());
        for (parameter, ty) in self.signature.views() {
            self.b.span = parameter.name.span();
            let memory = MemoryId(self.memories.len());
            let layout = ty.layout.as_ref().map(|_| [(); 2].map(|()| self.b.fresh(Kind::Unknown)));
            inputs.extend(layout.iter().flatten());
            self.fixed_at_launch.extend(layout.iter().flatten());
            self.bind_names_ahead(memory);
            let extents = match layout {
                Some(_) => Point::Whole(self.extent(memory, None)),
                None if ty.is_optional => self.own_extents(memory, ty),
                None => self.bind_extents(memory, parameter, ty)?,
            };
            let origin = if self.signature.is_helper { Origin::Passed } else { Origin::Argument };
            let batch_and_last = self.batch_and_last(ty, &extents);
            self.memories.push(Memory {
                batch_and_last,
                element: self.signature.kind_of(&ty.element),
                is_narrow: ["i8", "u8", "i16", "u16"].contains(&&*text(&ty.element)),
                written_type: Some(ty.element.clone()),
                extents: extents.clone(),
                ..Memory::local(parameter.name.clone(), origin, Vec::new())
            });
            let mut view = View::of_memory(memory, &parameter.name, extents, ty.writable);
            view.name = parameter.shown();
            if let Some([layout, shape]) = layout {
                let laid = self.lay(Rc::new(view), layout, false);
                self.laid_shapes.insert(memory, shape);
                view = laid.into_view(
                    parameter.name.to_string(),
                    self.bind_extents(memory, parameter, ty)?,
                );
            }
            if let Some(sizes) = &ty.tile {
                let passed = live_parts.pop_front().expect("each tile has one");
                let mut live = view.rows_and_columns();
                for (axis, count) in live.iter_mut().enumerate().filter(|_| !ty.writable) {
                    let axis = self.b.index(axis);
                    let passed = self.b.coordinate(passed, axis);
                    *count = self.b.op(Op::Min, &[*count, passed]);
                }
                view = view.into_tile(sizes.clone(), live);
            }
            let view = Rc::new(view);
            if ty.is_optional {
                optional.push((parameter, ty, view));
                continue;
            }
            // A name that is swapped takes the number of a memory, which the later views need first.
            let swaps = std::mem::take(&mut self.swaps);
            self.bind_parameter(parameter, Val::View(view.clone()), &mut fields)?;
            self.swaps = swaps;
            views.extend(
                (parameter.field.is_none() && ty.tile.is_none()).then_some((parameter, view)),
            );
        }
        for (parameter, view) in views {
            self.bind_pattern(&parameter.pattern, Val::View(view))?;
        }
        for (parameter, ty, view) in optional {
            let is_given = self.b.fresh(Kind::Unknown);
            inputs.push(is_given);
            let is_some = self.fits_if_given(is_given, &view, ty)?;
            self.bind_pattern(
                &parameter.pattern,
                Val::Optional(is_some, Box::new(Val::View(view))),
            )?;
        }
        Ok(inputs)
    }

    /// A struct of views is bound once `fields` has all of its own.
    fn bind_parameter(
        &mut self,
        parameter: &Parameter,
        value: Val,
        fields: &mut Vec<(usize, syn::Member, Val)>,
    ) -> Parsed<()> {
        let Some(field) = &parameter.field else {
            return self.bind_pattern(&parameter.pattern, value);
        };
        fields.push((field.position, field.member.clone(), value));
        let own: Vec<_> = fields
            .iter()
            .filter(|it| it.0 == field.position)
            .map(|it| (it.1.clone(), it.2.clone()))
            .collect();
        if own.len() < self.signature.declared().nth(field.position).map_or(0, <[_]>::len) {
            return Ok(());
        }
        let group = Group { ty: elided(groups::referent(&field.ty)), fields: groups::sorted(own) };
        self.bind_pattern(&field.pattern, Val::Group(Rc::new(group)))
    }
}
