//! Takes tuples, structs and arrays apart into the scalars that a program has.

use super::packed::Spot;
use super::{NOWHERE, Recorder, index_constant};
use crate::element::{ElementType, Scalar, Structure};
use crate::fault::Site;
use crate::program::{Address, Array, Operand, Primitive, Statement, Var};

/// An array up to this long is copied and indexed element by element, which keeps it in registers.
const SHORT_ARRAY: usize = 8;

#[derive(Clone)]
pub enum Node {
    Operand(Operand),
    Variable(Var),
    Stored(Array, Operand),
    Fields(Vec<Node>),
    List(Vec<Node>),
    Repeat(Box<Node>, usize),
    /// An array in storage, with one [`Array`] for each scalar of an element. The indices inside
    /// count whole arrays of this length.
    Rows(Box<Node>, usize),
    /// A scalar in an element of a view.
    Packed(Spot, ElementType),
    /// An array in one, with the structure of each of its elements.
    PackedRows(Spot, Structure, usize),
}

impl Node {
    pub fn zeros(structure: &Structure) -> Self {
        match structure {
            Structure::Scalar(ty) => Self::Operand(Operand::Constant(Scalar { ty: *ty, raw: 0 })),
            Structure::Fields(fields) => Self::Fields(fields.iter().map(Self::zeros).collect()),
            Structure::Array(element, len) => Self::Repeat(Box::new(Self::zeros(element)), *len),
        }
    }

    pub fn of_scalars(structure: &Structure, scalars: Vec<Scalar>) -> Self {
        let mut scalars = scalars.into_iter();
        Self::build(structure, &mut |_| {
            Operand::Constant(scalars.next().expect("one for each leaf"))
        })
    }

    pub fn build(structure: &Structure, leaf: &mut dyn FnMut(ElementType) -> Operand) -> Self {
        match structure {
            Structure::Scalar(ty) => Self::Operand(leaf(*ty)),
            Structure::Fields(fields) => {
                Self::Fields(fields.iter().map(|it| Self::build(it, leaf)).collect())
            }
            Structure::Array(element, len) => {
                Self::List((0..*len).map(|_| Self::build(element, leaf)).collect())
            }
        }
    }

    pub fn into_fields(self) -> Vec<Self> {
        match self {
            Self::Fields(fields) => fields,
            _ => unreachable!("only a tuple or a struct has fields"),
        }
    }

    pub fn field_mut(&mut self, position: usize) -> &mut Self {
        match self {
            Self::Fields(fields) => &mut fields[position],
            _ => unreachable!("only a tuple or a struct has fields"),
        }
    }

    /// Replaces the index of everything stored.
    pub(super) fn reindexed(&self, change: &mut dyn FnMut(Operand) -> Operand) -> Self {
        match self {
            Self::Stored(array, index) => Self::Stored(*array, change(*index)),
            Self::Fields(fields) => {
                Self::Fields(fields.iter().map(|it| it.reindexed(change)).collect())
            }
            Self::Rows(element, len) => Self::Rows(Box::new(element.reindexed(change)), *len),
            _ => unreachable!("an array's storage holds only stored scalars"),
        }
    }
}

fn known(operand: Operand) -> Option<usize> {
    match operand {
        Operand::Constant(scalar) => Some(scalar.get()),
        Operand::Var(_) => None,
    }
}

impl Recorder {
    /// A value made of new variables, which the caller defines.
    pub(super) fn fresh(&self, structure: &Structure) -> (Vec<Var>, Node) {
        let mut vars = Vec::new();
        let node = Node::build(structure, &mut |ty| {
            let var = self.variable(ty);
            vars.push(var);
            Operand::Var(var)
        });
        (vars, node)
    }

    pub(super) fn scalar(&self, node: &Node) -> Operand {
        match node {
            Node::Operand(operand) => *operand,
            Node::Variable(var) => {
                let ty = self.program.borrow().variables[var.0];
                self.primitive(Primitive::Copy, ty, &[Operand::Var(*var)])
            }
            Node::Stored(array, index) => {
                let ty = self.program.borrow().arrays[array.0];
                let to = self.variable(ty);
                self.push(Statement::Load {
                    to,
                    from: Address::Array { array: *array, index: *index },
                });
                Operand::Var(to)
            }
            Node::Packed(spot, ty) => self.load_packed(spot, *ty),
            _ => unreachable!("the type of a scalar has no parts"),
        }
    }

    pub(super) fn flatten(&self, node: &Node) -> Vec<Operand> {
        match node {
            Node::Fields(parts) | Node::List(parts) => {
                parts.iter().flat_map(|it| self.flatten(it)).collect()
            }
            Node::Repeat(element, len) => self.flatten(element).repeat(*len),
            Node::Rows(element, len) => (0..*len)
                .flat_map(|at| self.flatten(&self.row(element, *len, index_constant(at))))
                .collect(),
            Node::PackedRows(first, element, len) => (0..*len)
                .flat_map(|at| {
                    self.flatten(&self.packed_element(first, element, index_constant(at)))
                })
                .collect(),
            _ => vec![self.scalar(node)],
        }
    }

    /// `row * len + at`, which cannot overflow.
    pub(super) fn position(&self, row: Operand, len: Operand, at: Operand) -> Operand {
        match (known(row), known(len), known(at)) {
            (Some(0), ..) => at,
            (Some(row), Some(len), Some(at)) => {
                index_constant(row.wrapping_mul(len).wrapping_add(at))
            }
            _ => {
                let start = self.primitive(Primitive::Mul, ElementType::Usize, &[row, len]);
                self.primitive(Primitive::Add, ElementType::Usize, &[start, at])
            }
        }
    }

    fn row(&self, element: &Node, len: usize, at: Operand) -> Node {
        element.reindexed(&mut |row| self.position(row, index_constant(len), at))
    }

    /// An index that is out of range is never reached, and gives any element.
    pub(super) fn element(&self, array: Node, structure: &Structure, at: Operand) -> Node {
        match (array, known(at), structure) {
            (Node::Repeat(element, _), ..) => *element,
            (Node::Rows(element, len), ..) => self.row(&element, len, at),
            (Node::PackedRows(first, ..), ..) => self.packed_element(&first, structure, at),
            (Node::List(elements), Some(at), _) => {
                elements.into_iter().nth(at).unwrap_or_else(|| Node::zeros(structure))
            }
            (Node::List(elements), None, Structure::Scalar(ty))
                if elements.len() <= SHORT_ARRAY =>
            {
                let mut chosen = self.scalar(elements.first().unwrap_or(&Node::zeros(structure)));
                for (position, element) in elements.iter().enumerate().skip(1) {
                    let here = self.primitive(
                        Primitive::Eq,
                        ElementType::Bool,
                        &[at, index_constant(position)],
                    );
                    chosen = self.primitive(
                        Primitive::Select,
                        *ty,
                        &[here, self.scalar(element), chosen],
                    );
                }
                Node::Operand(chosen)
            }
            (Node::List(elements), ..) => {
                let whole = Structure::Array(Box::new(structure.clone()), elements.len());
                self.element(self.declare_with(&whole, &Node::List(elements)), structure, at)
            }
            _ => unreachable!("only an array has elements"),
        }
    }

    /// Storage for `count` values, of which this is the first.
    pub(super) fn declare_stored(
        &self,
        structure: &Structure,
        count: Operand,
        site: &'static Site,
    ) -> Node {
        match structure {
            Structure::Scalar(ty) => {
                let array = Array(self.program.borrow().arrays.len());
                self.program.borrow_mut().arrays.push(*ty);
                self.push(Statement::DeclareArray { array, len: count, site });
                Node::Stored(array, index_constant(0))
            }
            Structure::Fields(fields) => {
                Node::Fields(fields.iter().map(|it| self.declare_stored(it, count, site)).collect())
            }
            Structure::Array(element, len) => {
                // No device has an empty array.
                let count = self.position(count, index_constant(*len.max(&1)), index_constant(0));
                Node::Rows(Box::new(self.declare_stored(element, count, site)), *len)
            }
        }
    }

    pub(super) fn declare_with(&self, structure: &Structure, initial: &Node) -> Node {
        match (structure, initial) {
            (Structure::Scalar(ty), _) => {
                let (var, initial) = (self.variable(*ty), self.scalar(initial));
                self.push(Statement::Declare { var, initial });
                Node::Variable(var)
            }
            (Structure::Fields(fields), Node::Fields(values)) => Node::Fields(
                fields.iter().zip(values).map(|(it, value)| self.declare_with(it, value)).collect(),
            ),
            _ => {
                let storage = self.declare_stored(structure, index_constant(1), &NOWHERE);
                self.write(&storage, initial, structure);
                storage
            }
        }
    }

    /// A copy that later assignments leave alone.
    pub(super) fn snapshot(&self, place: Node, structure: &Structure) -> Node {
        match (structure, place) {
            (Structure::Scalar(_), place) => Node::Operand(self.scalar(&place)),
            (Structure::Fields(fields), place) => {
                let parts = place.into_fields().into_iter().zip(fields);
                Node::Fields(parts.map(|(part, it)| self.snapshot(part, it)).collect())
            }
            // Nothing assigns it, and each use then loads only what it needs.
            (_, Node::PackedRows(first, element, len)) if self.is_read_only(&first) => {
                Node::PackedRows(first, element, len)
            }
            (Structure::Array(element, len), place) if *len <= SHORT_ARRAY => {
                let at = |at| self.element(place.clone(), element, index_constant(at));
                Node::List((0..*len).map(|it| self.snapshot(at(it), element)).collect())
            }
            (_, place) => self.declare_with(structure, &place),
        }
    }

    pub(super) fn write(&self, place: &Node, value: &Node, structure: &Structure) {
        match (place, value, structure) {
            (Node::Variable(var), ..) => {
                let value = self.scalar(value);
                self.push(Statement::Assign { var: *var, value });
            }
            (Node::Stored(array, index), ..) => {
                let value = self.scalar(value);
                self.push(Statement::Store {
                    to: Address::Array { array: *array, index: *index },
                    value,
                });
            }
            (Node::Packed(spot, ty), ..) => self.store_packed(spot, *ty, self.scalar(value)),
            (Node::Fields(places), Node::Fields(values), Structure::Fields(fields)) => {
                for ((place, value), field) in places.iter().zip(values).zip(fields) {
                    self.write(place, value, field);
                }
            }
            (_, Node::List(values), Structure::Array(element, _)) => {
                for (at, value) in values.iter().enumerate() {
                    self.write(
                        &self.element(place.clone(), element, index_constant(at)),
                        value,
                        element,
                    );
                }
            }
            (_, _, Structure::Array(element, len)) => {
                let copy = |at| {
                    let [to, from] = [place, value].map(|it| self.element(it.clone(), element, at));
                    self.write(&to, &from, element);
                };
                if *len <= SHORT_ARRAY {
                    return (0..*len).map(index_constant).for_each(copy);
                }
                let counter = self.variable(ElementType::Usize);
                let (body, ()) = self.nested(|| copy(Operand::Var(counter)));
                self.push(Statement::For {
                    counter,
                    start: index_constant(0),
                    end: index_constant(*len),
                    body,
                });
            }
            _ => unreachable!("only a variable is assigned, and only a value of its type"),
        }
    }
}
