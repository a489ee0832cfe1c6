//! A whole backward: its ends, and the search for the memories whose earlier states it needs.

use std::collections::{BTreeMap, HashMap, HashSet};

use syn::Result;

use super::accumulate::Accumulator;
use super::activity::Activity;
use super::draft::{Draft, Writes};
use super::forms::Definitions;
use super::order::{Access, Order, Updates};
use super::ports::Ports;
use super::prepare::Source;
use super::prune::prune;
use super::reverse::{Memories, Reverser, Scope, Trouble};
use super::{Task, Written, refusals, rules, written};
use crate::ir::{Action, Block, MemoryId, Point, Var, Write, defined_variables};
use crate::signature::Role;
use crate::signature::derived::Port;

/// The loads whose values are needed after they are overwritten, each with the refusal of that.
type Lost = Vec<(Var, syn::Error)>;

pub fn write(
    d: &mut Draft<'_>,
    task: Task<'_>,
    (source, activity): (&Source, &Activity),
    body: &Block,
) -> Result<std::result::Result<Written, Lost>> {
    let variables = d.b.variables.clone();
    let order = Order::of(&variables, &source.definitions, &source.body);
    let updates = Updates::of(&variables, &source.definitions, &source.body);
    let (mut memories, before) = (lifetimes(d, task, activity, &order), d.memories.clone());
    let passed_over = rules::passed_over(&source.body, source.is_helper);
    let access = |value: Var, is_load: bool| {
        order
            .accesses
            .iter()
            .find(|it| it.value == value && it.how.is_none() == is_load)
            .expect("a trouble names an access")
    };
    loop {
        d.memories.clone_from(&before);
        let (ports, helpers) = (Ports::new(d, task, source), task.function.helpers.len());
        let (scope, twins, twin_types, troubles, pending) =
            (Scope::default(), HashMap::new(), HashMap::new(), Vec::new(), BTreeMap::new());
        let mut reverser = Reverser {
            d,
            source,
            activity,
            updates: &updates,
            memories: &memories,
            passed_over: &passed_over,
            helpers,
            scope,
            twins,
            twin_types,
            troubles,
            pending,
        };
        let (own, result) = reverser.inner(|it| it.whole(task, (&ports, &order), body));
        let Reverser { scope, twin_types, troubles, .. } = reverser;
        ports.rename_extents(d, &scope.names);
        let own = prune(d.b.variables, &own, ports.roots(d, result));

        let (defined, known, mut early) =
            (defined_variables(&own), memories.changing.len(), HashSet::new());
        let troubles: Vec<_> = troubles
            .into_iter()
            .filter(|(var, _)| defined.contains(var))
            .map(|(_, it)| it)
            .collect();
        memories.changing.extend(troubles.iter().filter_map(|it| match it {
            Trouble::Overwritten(load) => Some(access(*load, true).memory),
            _ => None,
        }));
        if memories.changing.len() > known {
            continue;
        }
        let mut lost = BTreeMap::new();
        for trouble in troubles {
            let (value, refuse): (_, fn(&_, &_) -> _) = match trouble {
                Trouble::Overwritten(load) => {
                    let own = access(load, true);
                    lost.insert(
                        load,
                        refusals::overwritten(&own.statement, &d.memories[own.memory.0]),
                    );
                    continue;
                }
                Trouble::InClosure(load) => (load, refusals::added_in_closure),
                Trouble::Fetched(store) => {
                    return Err(refusals::fetched(&access(store, false).statement));
                }
                Trouble::HeldBefore(load)
                    if may_be_written(&order, &updates, access(load, true)) =>
                {
                    early.insert(load);
                    continue;
                }
                Trouble::HeldBefore(load) => (load, refusals::held_before),
            };
            let load = access(value, true);
            return Err(refuse(&load.statement, &d.memories[load.memory.0]));
        }
        if !lost.is_empty() {
            d.memories = before;
            return Ok(Err(lost.into_iter().collect()));
        }
        let checks =
            written::require(d, (source, &ports), (&memories.outputs, &before), &early, body);
        let own = [checks, own].concat();
        let own = ports.replace_outputs(d, task.function, own, result)?;

        let (definitions, known) = (
            Definitions::of(d.b.variables, &own),
            if source.is_helper { &[][..] } else { &ports.inputs },
        );
        let (is_helper, is_cautious) = (source.is_helper, task.is_cautious);
        let mut accumulator = Accumulator {
            d,
            definitions,
            twin_types,
            known,
            is_helper,
            is_cautious,
            changing: HashSet::new(),
            loops: 0,
        };
        let body = accumulator.block(own);
        let body = if is_cautious { body } else { accumulator.merge(body) };
        return Ok(Ok(Written { body, result, ports }));
    }
}

fn lifetimes(
    d: &Draft<'_>,
    Task { signature, .. }: Task<'_>,
    activity: &Activity,
    order: &Order<'_>,
) -> Memories {
    let outputs = signature.views().zip((0..).map(MemoryId)).filter(|((_, view), _)| view.writable);
    let mut memories =
        Memories { outputs: outputs.map(|(_, memory)| memory).collect(), ..Memories::default() };
    for access in &order.accesses {
        let (is_output, extents) =
            (memories.outputs.contains(&access.memory), &d.memories[access.memory.0].extents);
        let stores = || order.of_memory(access.memory).filter(|it| it.how.is_some());
        if access.how.is_some() {
            let ends =
                |earlier: &Access| activity.has(earlier.value) && order.may_follow(earlier, access);
            if (is_output && signature.is_helper) || stores().any(ends) {
                memories.overwrites.insert(access.value);
            }
            continue;
        }
        if stores().any(|store| order.may_follow(access, store)) {
            memories.fleeting.insert(access.value);
        }
        if is_output && !stores().any(|store| order.covers(store, access, extents)) {
            memories.early.insert(access.value);
        }
    }
    memories
}

/// Whether the function itself may have set the element before `load`, so that only a run can tell.
fn may_be_written(order: &Order<'_>, updates: &Updates, load: &Access) -> bool {
    let sets = |store: &&Access| {
        matches!(store.how, Some(Write::Plain | Write::Forwarded))
            && !updates.sums.contains(&store.value)
    };
    order.of_memory(load.memory).filter(sets).any(|store| order.may_follow(store, load))
}

impl Reverser<'_, '_> {
    /// Gives the result.
    fn whole(
        &mut self,
        task @ Task { signature, .. }: Task<'_>,
        (ports, order): (&Ports, &Order<'_>),
        body: &Block,
    ) -> Var {
        let values = signature.parameters.iter().zip(&self.source.inputs).enumerate();
        let values: Vec<_> = values
            .filter(|(_, (it, _))| !matches!(it.role, Role::View(_)))
            .filter_map(|(at, (_, input))| Some((at, (*input)?)))
            .collect();
        for &(at, var) in &values {
            let input = ports.value(Port::Own(at)).expect("each value is passed on");
            if input != var {
                self.d.b.alias(var, input);
            }
            self.declare(var);
        }
        self.source.callbacks.iter().for_each(|it| self.declare(it.captured));
        let last = ports.value(Port::Last);
        self.there_and_back(body, |it| {
            it.pair_views(task, ports, order);
            let Some(last) = last else { return };
            if !signature.is_helper {
                return it.add_raised(it.source.result, last);
            }
            let of_result = it.d.field(last, &[0]);
            it.add_raised(it.source.result, of_result);
            let after = it.d.field(last, &[1]);
            let changed =
                values.iter().enumerate().filter(|(_, (_, var))| it.d.b.variables[*var].mutable);
            for (slot, (_, var)) in changed.collect::<Vec<_>>() {
                let cotangent = it.d.field(after, &[slot]);
                it.add_raised(*var, cotangent);
            }
        });
        match last.filter(|_| signature.is_helper) {
            Some(last) => self.give_back(last, &values),
            None => self.store_values(ports, &values),
        }
    }

    fn pair_views(&mut self, Task { signature, .. }: Task<'_>, ports: &Ports, order: &Order<'_>) {
        let mut views: Vec<_> =
            ports.own.iter().filter_map(|(at, own)| Some((*own, *ports.twins.get(at)?))).collect();
        views.sort_unstable();
        for (own, given) in views {
            let changes_twin = |it: &Access| match it.how {
                _ if it.is_lent => true,
                None => self.activity.has(it.value) && !self.updates.reads.contains(&it.value),
                Some(_) => {
                    self.memories.overwrites.contains(&it.value)
                        && !self.updates.sums.contains(&it.value)
                }
            };
            if signature.is_helper
                || !self.memories.outputs.contains(&own)
                || !order.of_memory(own).any(changes_twin)
            {
                self.pair(own, given);
                continue;
            }
            // The caller's cotangent is only read.
            let copy = self.like_argument("cotangent", own);
            let (witness, extents) =
                (self.pair(own, copy), self.d.memories[copy.0].extents.clone());
            self.d.each_index(&extents, |d, index| {
                let value = d.load(given, index.clone());
                let value = d.carry_to(value, witness);
                d.b.push(Action::store(copy, index, value));
            });
        }
    }

    fn store_values(&mut self, ports: &Ports, values: &[(usize, Var)]) -> Var {
        for (at, var) in values {
            if let (Some(&memory), Some(value)) = (ports.twins.get(at), self.take(*var)) {
                let (index, path) = (Point::Axes(Vec::new()), Vec::new());
                self.d.b.push(Action::Store {
                    memory,
                    index,
                    path,
                    value,
                    how: Write::Pending,
                    expected: None,
                    old: None,
                });
            }
        }
        self.d.tuple(Vec::new())
    }

    /// What a helper does not change keeps the cotangent that it had after the call.
    fn give_back(&mut self, last: Var, values: &[(usize, Var)]) -> Var {
        let before = values.iter().enumerate().map(|(slot, &(_, var))| {
            let (own, after) = (self.take(var), self.d.field(last, &[1, slot]));
            match own {
                None => after,
                Some(_) if self.d.b.variables[var].mutable => self.d.packed(own, var),
                Some(own) => {
                    let after = self.d.raised(after, var);
                    let sum = self.d.plus(own, after);
                    self.d.packed(Some(sum), var)
                }
            }
        });
        let before = before.collect();
        let captured = self.source.callbacks.iter().map(|it| {
            let sum = self.take(it.captured);
            self.d.lowered(sum, it.captured)
        });
        let captured = captured.collect();
        let parts = vec![self.d.tuple(before), self.d.list(captured)];
        self.d.tuple(parts)
    }
}
