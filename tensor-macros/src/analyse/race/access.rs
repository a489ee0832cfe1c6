//! Records the reads and writes inside parallel loops.

use proc_macro2::{Span, TokenStream};

use crate::analyse::atoms::fits;
use crate::analyse::polynomial::{Level, Poly};
use crate::analyse::prover::Fact;
use crate::analyse::walk::{Counter, Walker};
use crate::ir::{Action, Expr, Kind, MemoryId, Origin, Place, Point, Statement, Step, Var, Write};
use crate::source::text;

/// What an access counts against.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Root {
    Memory(MemoryId),
    Local(Var),
}

/// One step from a root towards an element. A short path reaches all that lies beyond it.
enum Part {
    Field(syn::Member),
    Coordinate(Poly),
}

/// The index of an access in a view through an injective layout.
#[derive(Clone)]
pub struct Injection {
    view: Var,
    made_at: Level,
    index: Vec<Poly>,
}

pub struct Access {
    pub root: Root,
    pub declared_at: Level,
    path: Vec<Part>,
    injections: Vec<Injection>,
    /// `None` for a read.
    pub how: Option<Write>,
    /// The level of the innermost parallel loop around it.
    parallel_level: Level,
    /// All that holds when it happens.
    pub facts: Vec<Fact>,
    pub counters: Vec<Counter>,
    /// Whether it is the work of a helper that was lent the root, or a part of it.
    pub is_lent: bool,
    pub source: TokenStream,
    pub is_reported: bool,
}

impl Access {
    pub fn text(&self) -> String {
        text(&self.source)
    }

    /// Whether it reaches a local variable, or a field of one, rather than an element.
    pub fn is_variable(&self) -> bool {
        matches!(self.root, Root::Local(_))
            && self.path.iter().all(|it| matches!(it, Part::Field(_)))
    }

    pub fn is_atomic(&self) -> bool {
        !matches!(self.how, None | Some(Write::Plain | Write::Forwarded))
    }

    pub fn is_atomic_in(&self, level: Level) -> bool {
        self.is_atomic() && self.parallel_level == level
    }

    /// Whether the two are atomic updates that may meet at one element.
    pub fn commutes_with(&self, other: &Self) -> bool {
        self.is_atomic() && self.how.map(Write::effect) == other.how.map(Write::effect)
    }

    /// What is zero if this meets `other` in another iteration, unless they are different fields.
    pub fn equations(&self, other: &Self, level: Level) -> Option<Vec<Poly>> {
        let mut equations = Vec::new();
        for pair in self.path.iter().zip(&other.path) {
            match pair {
                (Part::Coordinate(a), Part::Coordinate(b)) => equations.push(a - &b.twin(level)),
                (Part::Field(a), Part::Field(b)) if a != b => return None,
                _ => {}
            }
        }
        // A view that is made inside the loop may have another layout in each iteration.
        for own in self.injections.iter().filter(|it| it.made_at < level) {
            for same in other.injections.iter().filter(|it| it.view == own.view) {
                equations
                    .extend(own.index.iter().zip(&same.index).map(|(a, b)| a - &b.twin(level)));
            }
        }
        Some(equations)
    }
}

impl Walker<'_> {
    /// Records what `statement` itself reads and writes, before it takes effect.
    pub fn note_accesses(&mut self, statement: &Statement) {
        if self.races.as_ref().is_none_or(|races| races.open.is_empty()) {
            return;
        }
        match &statement.action {
            Action::Store { memory, index, path, how, .. } => {
                self.note_element(*memory, (index, path), Some(*how), statement);
            }
            Action::Let { value: Expr::Load { memory, index, path }, .. } => {
                self.note_element(*memory, (index, path), None, statement);
            }
            Action::Assign { place, .. } => self.note_place(place, Some(Write::Plain), statement),
            Action::Let { value: Expr::Read(place), .. } => self.note_place(place, None, statement),
            call @ Action::Let { value: Expr::Call { .. }, .. } => {
                for var in call.assigned() {
                    self.note_place(&var.into(), Some(Write::Forwarded), statement);
                }
            }
            _ => {}
        }
    }

    pub fn note_injection(&mut self, view: Var, index: &Point, of: Option<&Point>) {
        let injection =
            Injection { view, made_at: self.declared_at(view), index: self.coordinates(index) };
        if let Some(races) = self.races.as_mut().filter(|races| !races.open.is_empty()) {
            match of {
                Some(point) => races.lasting.push((point.clone(), injection)),
                None => races.injections.push(injection),
            }
        }
    }

    fn note_element(
        &mut self,
        id: MemoryId,
        (index, steps): (&Point, &[Step]),
        how: Option<Write>,
        at: &Statement,
    ) {
        // What fills a collection stores each element once. Only a `mut` one is written again.
        let memory = &self.memories[id.0];
        let is_proved = memory.origin == Origin::Scratch
            && (!memory.is_mutable || (how.is_some() && at.source.is_none()));
        if !self.is_steady[id.0] && !is_proved {
            let mut path: Vec<_> =
                self.coordinates(index).into_iter().map(|it| self.coordinate(it)).collect();
            path.extend(self.parts_of(steps));
            if let Some(races) = &mut self.races {
                let own = races.lasting.iter().filter(|(point, _)| point == index);
                races.injections.extend(own.map(|(_, injection)| injection.clone()));
            }
            self.note(Root::Memory(id), path, how, at);
        }
        if let Some(races) = &mut self.races {
            races.injections.clear();
        }
    }

    fn note_place(&mut self, place: &Place, how: Option<Write>, at: &Statement) {
        let innermost = self.races.as_ref().and_then(|it| it.open.last()).map_or(0, |it| it.level);
        if self.variables[place.var].mutable && self.declared_at(place.var) < innermost {
            let path = self.parts_of(&place.path);
            self.note(Root::Local(place.var), path, how, at);
        }
    }

    fn parts_of(&mut self, steps: &[Step]) -> Vec<Part> {
        let parts = steps.iter().map(|step| match step {
            Step::Field(member) => Part::Field(member.clone()),
            Step::Index(index) => {
                let index = self.number(*index, Kind::Usize);
                self.coordinate(index)
            }
        });
        parts.collect()
    }

    /// A test since the coordinate was computed may have shown that it did not wrap.
    fn coordinate(&mut self, value: Poly) -> Part {
        let exact = self.prover.atoms.unwrapped(&value);
        let is_exact = exact != value && self.prover.proves_all(&fits(&exact, Kind::Usize));
        Part::Coordinate(if is_exact { exact } else { value })
    }

    fn note(&mut self, root: Root, path: Vec<Part>, how: Option<Write>, at: &Statement) {
        let declared_at = match root {
            Root::Memory(memory) => self.memory_levels[memory.0],
            Root::Local(var) => self.declared_at(var),
        };
        let source = at.source.clone().unwrap_or_else(|| self.name_of(root, at.span));
        let Some(races) = &mut self.races else { return };
        races.accesses.push(Access {
            root,
            declared_at,
            path,
            injections: std::mem::take(&mut races.injections),
            how,
            parallel_level: races.open.last().map_or(0, |it| it.level),
            facts: self.prover.facts().to_vec(),
            counters: self.counters.clone(),
            is_lent: how == Some(Write::Forwarded),
            source,
            is_reported: false,
        });
    }

    fn name_of(&self, root: Root, span: Span) -> TokenStream {
        let name = match root {
            Root::Memory(memory) => Some(self.memories[memory.0].name.to_string()),
            Root::Local(var) => self.variables[var].name.clone(),
        };
        let name = name.and_then(|name| syn::parse_str::<syn::Ident>(&name).ok());
        let mut name = name.unwrap_or_else(|| syn::Ident::new("_", span));
        name.set_span(span);
        quote::quote!(#name)
    }
}
