//! Launches one stage: finds or makes a shader for its arguments, and binds them.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use super::Binding;
use super::buffer::Kind;
use super::faults::Ticket;
use super::host::Call;
use crate::element::Scalar;
use crate::gpu_compiler::analysis::{
    Argument, Launch, Mapping, Place, Placement, Ranges, nested_strides,
};
use crate::gpu_compiler::capabilities::Capabilities;
use crate::gpu_compiler::explain::{explanation, note_optimisations};
use crate::gpu_compiler::lower::{Specialisation, lower};
use crate::gpu_compiler::plan::{Plan, Rewrite, Stage, known};
use crate::gpu_compiler::shader::{Parameter, Source, TileCopy, stored_type};
use crate::gpu_driver::interface::{Allocation, Arguments, Kernel, TileSource};
use crate::gpu_driver::sync::lock;
use crate::program::Array;
use crate::switch::is_set;
use crate::{Error, ErrorKind};

/// Fewer teams are launched if their copies of an array would take more than this.
const SCRATCH_BYTES: u64 = 64 << 20;
/// A stage forgets the arguments that it has seen, though not its shaders, when they are this many.
const MOST_REMEMBERED: usize = 256;

/// What one device has compiled, by stage.
#[derive(Default)]
pub struct Cache(Mutex<HashMap<usize, Compiled>>);

#[cfg(test)]
impl Cache {
    pub fn shaders_of(&self, stage: &Stage) -> usize {
        lock(&self.0)[&stage.id].variants.len()
    }
}

#[derive(Default)]
struct Compiled {
    variants: Vec<Arc<Variant>>,
    /// Spares a launch the analysis if its arguments have been seen.
    routes: HashMap<Vec<u64>, Arc<Route>>,
    rewritten: HashMap<Rewrite, Arc<Plan>>,
}

struct Variant {
    special: Specialisation,
    kernel: Arc<Kernel>,
    first_check: usize,
}

impl Variant {
    fn serves(&self, wanted: &Specialisation) -> bool {
        self.special.mapping == wanted.mapping
            && self.special.placement == wanted.placement
            && (self.special.heeds_faults || !wanted.heeds_faults)
            && wanted.facts.imply(&self.special.facts)
    }
}

enum Route {
    Direct(Choice),
    /// A plan that stands in for the stage, and its arguments after the stage's own.
    Rewritten(Arc<Plan>, Vec<usize>),
}

struct Choice {
    variant: Arc<Variant>,
    /// As [`Parameter`] describes them.
    counts: Vec<u64>,
    teams: u64,
    /// The length and the number of copies of each array that is kept in a buffer.
    scratch: BTreeMap<Array, (u64, u64)>,
}

impl Call<'_> {
    pub fn dispatch(&mut self, position: usize) -> Result<(), Error> {
        let stage = &self.plan.stages[position];
        let inputs: Vec<Scalar> = stage.inputs.iter().map(|var| self.values[var.0]).collect();
        let signature = self.signature(stage, &inputs);
        let cache = &self.context.cache.0;
        let seen = lock(cache).get(&stage.id).and_then(|it| it.routes.get(&signature).cloned());
        let route = match seen {
            Some(route) => route,
            None => {
                let Some(counts) = self.counts(stage, &inputs)? else { return Ok(()) };
                let route = Arc::new(self.route(position, &inputs, counts)?);
                let mut cache = lock(cache);
                let routes = &mut cache.entry(stage.id).or_default().routes;
                if routes.len() == MOST_REMEMBERED {
                    routes.clear();
                }
                routes.entry(signature).or_insert(route).clone()
            }
        };
        match &*route {
            Route::Direct(choice) => {
                self.launch(choice, &inputs)?;
                self.has_written |= !stage.effects.views_written.is_empty();
                Ok(())
            }
            Route::Rewritten(plan, numbers) => {
                let numbers = numbers.iter().map(|&number| Scalar::new(number));
                self.run_in_place(plan, &inputs.into_iter().chain(numbers).collect::<Vec<_>>())
            }
        }
    }

    fn has_ticket(&self) -> bool {
        self.ticket.is_some() || self.rehearsed_ticket == Some(true)
    }

    /// All that [`Self::route`] looks at.
    fn signature(&self, stage: &Stage, inputs: &[Scalar]) -> Vec<u64> {
        let mut signature = vec![u64::from(self.has_ticket())];
        signature.extend(inputs.iter().filter(|input| !input.ty.is_float()).map(|input| input.raw));
        for view in stage.views().map(|view| self.views[view].as_argument()) {
            let owner = view.buffer.and_then(|own| {
                stage.views().position(|it| self.views[it].shared_buffer() == Some(own))
            });
            let layout =
                [owner.unwrap_or(usize::MAX), view.offset % 16, view.needs_wide_addresses.into()];
            signature.extend(layout.map(|it| it as u64));
            signature.extend(view.shape.iter().map(|&extent| extent as u64));
            signature.extend(view.strides.iter().map(|&stride| stride as u64));
        }
        signature
    }

    /// The iterations along each axis, unless there are none.
    fn counts(&self, stage: &Stage, inputs: &[Scalar]) -> Result<Option<Vec<u64>>, Error> {
        let number = |operand| known(operand, inputs).expect("the host knows a stage's bounds");
        let counts: Vec<u64> = (stage.axes.iter())
            .map(|axis| {
                // A rehearsal may come here past the check that refuses a step of zero.
                number(axis.end)
                    .saturating_sub(number(axis.start))
                    .div_ceil(number(axis.step).max(1))
            })
            .collect();
        if counts.contains(&0) {
            return Ok(None);
        }
        match counts.iter().try_fold(1u64, |all, &count| all.checked_mul(count)) {
            Some(_) => Ok(Some(counts)),
            None => Err(self
                .over_limit(format!("has a loop over {counts:?}, which is 2^64 points or more"))),
        }
    }

    pub fn over_limit(&self, what: String) -> Error {
        Error::new(ErrorKind::Limit, format!("kernel `{}` {what}", self.plan.name))
    }

    fn arguments(&self) -> Vec<Argument<'_>> {
        self.views.iter().map(Binding::as_argument).collect()
    }

    /// What a stage would be specialised to on `device`.
    pub fn specialise(
        &self,
        stage: &Stage,
        device: &Capabilities,
        (inputs, counts): (&[Scalar], &[u64]),
        ranges: &Ranges,
    ) -> Result<Specialisation, Error> {
        let mapping = Mapping::choose(stage, device, (&self.arguments(), inputs), ranges, counts);
        let placement = Placement::choose((self.plan, stage), device, mapping.team, ranges)
            .map_err(|why| self.over_limit(why))?;
        let heeds_faults = ranges.may_fault || self.has_ticket();
        Ok(Specialisation { facts: ranges.facts.clone(), mapping, placement, heeds_faults })
    }

    fn route(&self, position: usize, inputs: &[Scalar], counts: Vec<u64>) -> Result<Route, Error> {
        let (plan, device) = (self.plan, &self.context.capabilities);
        let stage = &plan.stages[position];
        let ranges = &Ranges::of(stage, inputs);
        let wanted = self.specialise(stage, device, (inputs, &counts), ranges)?;
        let launch = Launch {
            stage,
            device,
            views: &self.arguments(),
            inputs,
            mapping: &wanted.mapping,
            ranges,
            counts: &counts,
        };
        if !plan.is_rewritten
            && let Some((rewrite, numbers)) = launch.remedy()
        {
            let mut cache = lock(&self.context.cache.0);
            let entry = cache.entry(stage.id).or_default().rewritten.entry(rewrite);
            let rewritten =
                entry.or_insert_with_key(|it| Arc::new(it.apply(plan, stage, numbers.len())));
            return Ok(Route::Rewritten(rewritten.clone(), numbers));
        }
        #[cfg(feature = "cuda")]
        self.export(position, (inputs, &counts), ranges)?;
        let variant = self.variant(position, wanted)?;
        Ok(Route::Direct(self.choose(stage, variant, ranges, counts)))
    }

    fn choose(
        &self,
        stage: &Stage,
        variant: Arc<Variant>,
        ranges: &Ranges,
        mut counts: Vec<u64>,
    ) -> Choice {
        let (plan, device, mapping) =
            (self.plan, &self.context.capabilities, &variant.special.mapping);
        if let Some(&last) = mapping.arrange(&stage.axes).last() {
            counts[last] /= mapping.vectors.width_along(stage.axes[last].counter) as u64;
        }
        let shader = &variant.kernel.shader;
        let mut teams = device.most_teams(shader.units, shader.teams).min(counts.iter().product());
        let mut scratch = BTreeMap::new();
        for (&array, &place) in &variant.special.placement.arrays {
            let Place::Scratch { per_unit } = place else { continue };
            let len = ranges.array_lens.get(&array).copied().unwrap_or(0).max(1);
            let per_team = if per_unit { u64::from(shader.units / shader.teams) } else { 1 };
            let bytes =
                len.saturating_mul(per_team * stored_type(plan.arrays[array.0]).size() as u64);
            teams = teams.min(SCRATCH_BYTES.min(device.max_buffer_bytes as u64) / bytes).max(1);
            scratch.insert(array, (len, per_team));
        }
        scratch.values_mut().for_each(|(_, copies)| *copies *= teams);
        Choice { variant, counts, teams, scratch }
    }

    fn variant(&self, position: usize, wanted: Specialisation) -> Result<Arc<Variant>, Error> {
        let (plan, context) = (self.plan, self.context);
        let stage = &plan.stages[position];
        let mut cache = lock(&context.cache.0);
        let variants = &mut cache.entry(stage.id).or_default().variants;
        if let Some(variant) = variants.iter().find(|variant| variant.serves(&wanted)) {
            return Ok(variant.clone());
        }
        let shader = lower((plan, stage), &context.capabilities, &wanted)?;
        let (needed, limit) = (shader.buffers.len(), context.capabilities.max_bindings);
        if needed > limit {
            let what =
                format!("binds {needed} buffers at once, and the limit of {} is {limit}", self.gpu);
            return Err(self.over_limit(what));
        }
        note_optimisations(&wanted, &shader);
        let explanation = is_set("TENSOR_EXPLAIN")
            .then(|| explanation(&self.gpu, plan, position, &wanted, &shader));
        let first_check = context.log.register(&shader);
        let kernel = Arc::new(Kernel::new(shader, explanation));
        variants.push(Arc::new(Variant { special: wanted, kernel, first_check }));
        Ok(variants[variants.len() - 1].clone())
    }

    fn launch(&mut self, choice: &Choice, inputs: &[Scalar]) -> Result<(), Error> {
        let Variant { special, kernel, first_check } = &*choice.variant;
        let context = self.context;
        if let Some(has_ticket) = &mut self.rehearsed_ticket {
            *has_ticket |= special.heeds_faults;
            return choice.scratch.iter().try_for_each(|(&array, &(len, copies))| {
                self.scratch_bytes(array, len.saturating_mul(copies)).map(drop)
            });
        }
        if kernel.shader.is_idle() {
            return Ok(());
        }
        let mut scratch = BTreeMap::new();
        for (&array, &(len, copies)) in &choice.scratch {
            scratch.insert(array, self.scratch(array, len.saturating_mul(copies))?);
        }
        let log = special.heeds_faults.then(|| context.log.open(context, &mut self.ticket));
        let log = log.transpose()?;
        self.parity = !self.parity;

        let value = |parameter| match parameter {
            Parameter::Input(position) => inputs[position].raw,
            Parameter::Offset { view } => {
                (self.views[view].offset - self.views[view].bound().start) as u64
            }
            Parameter::Stride { view, axis } => self.views[view].strides[axis] as u64,
            Parameter::Count { axis } => choice.counts[axis],
            Parameter::Iterations => choice.counts.iter().product(),
            Parameter::Teams => choice.teams,
            Parameter::ScratchLen(array) => choice.scratch[&array].0,
            Parameter::Record => self.ticket.as_ref().map_or(0, |ticket| ticket.record() as u64),
            Parameter::Parity => self.parity.into(),
            Parameter::FirstCheck => *first_check as u64,
        };
        let parameters: Vec<u32> = (kernel.shader.parameters.iter())
            .map(|&(parameter, high)| (value(parameter) >> if high { 32 } else { 0 }) as u32)
            .collect();
        let log_buffers = match &self.ticket {
            Some(Ticket::Captured(record)) => Some([record; 2]),
            _ => log.as_ref().and_then(|log| log.buffers.as_ref()).map(<[_; 2]>::each_ref),
        };
        // Foreign memory is bound from near each view's start, so that 32 bits reach its elements.
        let foreign = self.views.iter().enumerate().filter(|(_, it)| it.buffer.kind != Kind::Owned);
        let windows: BTreeMap<usize, Allocation> = foreign
            .filter_map(|(position, view)| {
                Some((position, context.driver.window(view.bound().start * view.buffer.ty.size())?))
            })
            .collect();
        let bound = |source| match source {
            Source::View(view) => windows.get(&view).or(Some(&self.views[view].buffer.allocation)),
            Source::Array(array) => self.arrays.get(&array),
            Source::Scratch(array) => scratch.get(&array),
            Source::Slots => self.slots.as_ref(),
            Source::Claims => log_buffers.map(|[claims, _]| claims),
            Source::Records => log_buffers.map(|[_, records]| records),
        };
        let buffers: Vec<&Allocation> = (kernel.shader.buffers.iter())
            .map(|buffer| bound(buffer.source).expect("a call has what its stages use"))
            .collect();
        let cubes = choice.teams.div_ceil(kernel.shader.teams.into()) as u32;
        let tile_source = |copy: &TileCopy| TileSource {
            allocation: &self.views[copy.view].buffer.allocation,
            offset: self.views[copy.view].offset,
            shape: copy
                .ends
                .iter()
                .filter_map(|&end| known(end, inputs))
                .map(|it| it as usize)
                .collect(),
            strides: nested_strides(self.views[copy.view].as_argument())
                .expect("the mapping found these"),
        };
        let tile_sources = kernel.shader.tile_copies.iter().map(tile_source).collect();
        let arguments = Arguments { cubes, buffers, parameters, tile_sources };
        // SAFETY: a program's addresses are in bounds wherever they are reached, and a `Binding`
        // keeps those inside its buffer. The shader leaves out only the checks that the facts of
        // these very arguments make needless, and does nothing after an earlier stage's fault.
        unsafe { context.driver.launch(kernel, &arguments) }
    }
}
