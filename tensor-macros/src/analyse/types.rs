//! Classes of values that Rust gives one type, and what is known of each.

use std::mem;

use crate::ir::Kind;

/// A position among the nodes.
pub type Type = usize;

/// A way from a value to a part of it.
#[derive(Clone, PartialEq, Eq)]
pub enum Part {
    Field(syn::Member),
    Element,
    /// The payload of the struct or the variant whose name has this hash.
    Variant(u64),
}

/// How sure it is that a value is not a number.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    None,
    /// Its type has a name of the user's, which may yet be an alias.
    Named,
    /// It has parts, or an operator has made it from something that has.
    Structured,
}

#[derive(Clone)]
pub struct Class {
    parent: Type,
    pub kind: Kind,
    /// Whether it is a number or a `bool`.
    pub is_number: bool,
    pub doubt: Doubt,
    pub parts: Vec<(Part, Type)>,
}

#[derive(Clone, Default)]
pub struct Types(Vec<Class>);

impl Types {
    pub fn add(&mut self, kind: Kind) -> Type {
        let (parent, is_number) = (self.0.len(), kind != Kind::Unknown);
        self.0.push(Class { parent, kind, is_number, doubt: Doubt::None, parts: Vec::new() });
        parent
    }

    pub fn root(&mut self, mut ty: Type) -> Type {
        while self.0[ty].parent != ty {
            let grandparent = self.0[self.0[ty].parent].parent;
            self.0[ty].parent = grandparent;
            ty = grandparent;
        }
        ty
    }

    pub fn class(&mut self, ty: Type) -> &mut Class {
        let root = self.root(ty);
        &mut self.0[root]
    }

    /// Says that it is a number, of at least this kind.
    pub fn claim(&mut self, ty: Type, kind: Kind) {
        let class = self.class(ty);
        (class.kind, class.is_number) = (kind.max(class.kind), true);
    }

    pub fn doubt(&mut self, ty: Type) -> Doubt {
        match self.class(ty) {
            Class { is_number: true, .. } => Doubt::None,
            class if class.parts.is_empty() => class.doubt,
            _ => Doubt::Structured,
        }
    }

    pub fn has(&mut self, ty: Type, is_such: impl Fn(&Part) -> bool) -> bool {
        self.class(ty).parts.iter().any(|(part, _)| is_such(part))
    }

    pub fn part(&mut self, ty: Type, wanted: Part) -> Type {
        let known =
            self.class(ty).parts.iter().find(|(part, _)| *part == wanted).map(|(_, it)| *it);
        known.unwrap_or_else(|| {
            let part = self.add(Kind::Unknown);
            self.class(ty).parts.push((wanted, part));
            part
        })
    }

    pub fn unify(&mut self, a: Type, b: Type) {
        let mut pending = vec![(a, b)];
        while let Some((a, b)) = pending.pop() {
            let (kept, merged) = (self.root(a), self.root(b));
            if kept == merged {
                continue;
            }
            self.0[merged].parent = kept;
            let parts = mem::take(&mut self.0[merged].parts);
            let (Class { kind, is_number, doubt, .. }, class) =
                (self.0[merged].clone(), &mut self.0[kept]);
            (class.kind, class.doubt) = (class.kind.max(kind), class.doubt.max(doubt));
            class.is_number |= is_number;
            // It adds no node, so it ends even on a mistake such as `a = [a]`.
            for (way, part) in parts {
                match class.parts.iter().find(|(known, _)| *known == way) {
                    Some((_, known)) => pending.push((*known, part)),
                    None => class.parts.push((way, part)),
                }
            }
        }
    }
}
