//! The statements that only the CPU form has: loops for threads and for lanes.

use super::{Axis, Block, Combiner, Var};

/// Cuts a box of iterations into smaller boxes, and runs `body` on each, on any thread.
#[derive(Clone)]
pub struct Spread {
    pub cuts: Vec<Cut>,
    /// Roughly the instructions that one iteration takes.
    pub work: Var,
    /// Whether the last axis goes to lanes, and so is cut only between vectors.
    pub ends_in_lanes: bool,
    pub grain: Grain,
    pub body: Block,
    /// Combines the value that each box leaves, in order, into the last variable.
    pub merge: Option<(Combiner, Var, Var)>,
}

#[derive(Clone, Copy, Default)]
pub struct Grain {
    /// The length of the last axis below which a box is less efficient.
    pub preferred_len: usize,
    /// The iterations of a `Spread` inside, which the threads may share instead.
    pub inner_parts: Option<Var>,
}

/// A range, and the names that one part of it has.
#[derive(Clone, Copy)]
pub struct Cut {
    pub start: Var,
    pub end: Var,
    pub part_start: Var,
    pub part_end: Var,
}

/// A loop whose iterations run in vector lanes. It holds no parallel construct.
#[derive(Clone)]
pub struct LaneLoop {
    pub axis: Axis,
    pub body: Block,
    pub flow: Flow,
    /// 1, 2 or 4 independent vectors.
    pub in_flight: usize,
    /// Whether the iterations outside the interior have as many.
    pub has_wide_edges: bool,
    /// The iterations for which all of these hold are the interior.
    pub interior: Vec<Requirement>,
}

/// What passes from one iteration of a lane loop to the next.
#[derive(Clone)]
pub enum Flow {
    Nothing,
    /// Defines `result` as the combination, in any order, of each iteration's `value`.
    Fold {
        combiner: Combiner,
        value: Var,
        result: Var,
    },
    /// Runs `rest` with the prefix as `total`, and defines `result` as the last prefix.
    Prefix {
        combiner: Combiner,
        value: Var,
        initial: Var,
        total: Var,
        rest: Block,
        result: Var,
    },
}

/// `slope * counter + plus - minus >= 0`. `plus` and `minus` are sums that saturate.
#[derive(Clone)]
pub struct Requirement {
    pub slope: i64,
    pub plus: Var,
    pub minus: Var,
}
