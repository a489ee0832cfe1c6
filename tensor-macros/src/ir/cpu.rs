//! The statements that only the CPU form has: loops for threads and for lanes.

use super::{Axis, Block, Combiner, MemoryId, Var};

/// Cuts a box of iterations into smaller boxes, and runs `body` on each, on any thread.
#[derive(Clone)]
pub struct Spread {
    pub cuts: Vec<Cut>,
    /// Roughly the instructions that one iteration takes.
    pub work: Var,
    /// Whether the last axis goes to lanes, and so is cut only between vectors.
    pub ends_in_lanes: bool,
    pub grain: Grain,
    /// The view of which a thread may keep its own copy.
    pub private: Option<MemoryId>,
    /// The views whose blocks are copied if they are not dense, and whether even a slow copy pays.
    pub relaid: Vec<Relaid>,
    pub is_heavy: bool,
    pub body: Block,
    /// Combines the value that each box leaves, in order, into the last variable.
    pub merge: Option<(Combiner, Var, Var)>,
}

#[derive(Clone)]
pub struct Relaid {
    pub view: MemoryId,
    /// The cut that gives each leading coordinate. If the rank is generic, the first counts all the rows.
    pub cuts: Option<Vec<usize>>,
    pub is_written: bool,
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

/// Two ways to run the same iterations. A launch takes the first if all that it needs holds.
#[derive(Clone)]
pub struct Versions {
    pub needs: Needs,
    pub then: Block,
    pub otherwise: Block,
}

#[derive(Clone, Default)]
pub struct Needs {
    /// An instruction set for which lane loops are compiled.
    pub lanes: bool,
    pub condition: Option<Var>,
    /// Views whose last axes, one more than those with these constant extents, must have no gaps.
    pub packed: Vec<(MemoryId, Vec<Var>)>,
}

impl Needs {
    pub fn lanes(condition: Option<Var>, dense: Vec<MemoryId>) -> Self {
        Self {
            lanes: true,
            condition,
            packed: dense.into_iter().map(|it| (it, Vec::new())).collect(),
        }
    }
}

/// A loop whose iterations run in vector lanes. It holds no parallel construct.
#[derive(Clone)]
pub struct LaneLoop {
    pub axis: Axis,
    pub body: Block,
    pub flow: Flow,
    /// 1, 2 or 4 independent vectors.
    pub in_flight: usize,
    /// Whether it has instead as many as make sixteen lanes, which is all of it.
    pub is_one_group: bool,
    /// How many parts of a long interior take turns.
    pub streams: usize,
    /// Whether the iterations outside the interior have as many.
    pub has_wide_edges: bool,
    /// The iterations for which all of these hold are the interior.
    pub interior: Vec<Requirement>,
}

/// What passes from one iteration of a lane loop to the next.
#[derive(Clone)]
pub enum Flow {
    Nothing,
    /// Defines each result as the combination, in any order, of each iteration's value. There are up
    /// to four of those, or as many vectors in flight.
    Fold {
        combiner: Combiner,
        values: Vec<Var>,
        results: Vec<Var>,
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

impl Flow {
    pub fn results(&self) -> &[Var] {
        match self {
            Self::Nothing => &[],
            Self::Fold { results, .. } => results,
            Self::Prefix { result, .. } => std::slice::from_ref(result),
        }
    }
}

/// `slope * counter + plus - minus >= 0`. `plus` and `minus` are sums that saturate.
#[derive(Clone)]
pub struct Requirement {
    pub slope: i64,
    pub plus: Var,
    pub minus: Var,
}
