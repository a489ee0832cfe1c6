//! The optimisations that the compiler and the run time may apply, and how often each has been.
//!
//! `TENSOR_EXPLAIN` describes those of the CPU form, and the fuzzer fails if it never meets one.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

macro_rules! optimisations {
    ($($place:ident { $($name:ident: $effect:literal,)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Optimisation {
            $($(#[doc = $effect] $name,)*)*
        }

        impl Optimisation {
            pub const ALL: &[Self] = &[$($(Self::$name,)*)*];

            pub fn effect(self) -> &'static str {
                match self { $($(Self::$name => $effect,)*)* }
            }

            pub fn needs(self) -> Hardware {
                match self { $($(Self::$name => Hardware::$place,)*)* }
            }
        }
    };
}

/// The least that an optimisation can be applied on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hardware {
    Cpu,
    Gpu,
    Cuda,
}

optimisations! {
    Cpu {
        Interior: "checks are left out in the iterations where they are sure to pass",
        HoistedLoads: "loads that do not change are moved out of a serial loop",
        CollapsedLoops: "two loops that nest run as one with the axes of both",
        SplitBorders: "the ends of the last axis run apart, so that no index wraps or is clamped between them",
        SingleValues: "this loop runs without lanes, since they would be slower",
        DelayedStores: "a short loop makes all its loads before its stores",
        ShortLoops: "a loop that is too short for its setup runs in order",
        ConstantStrides: "it has a version for views that have no gaps",
        TiledProduct: "a sum of products goes through tiles, if it is large and its type has 32 bits or more",
        DividedLines: "threads share the inner loops, if those are long and this one has few iterations",
        SwappedAxes: "lanes run across the rows instead, if the views are transposed",
        SharedLoads: "four iterations run together, so that their reductions overlap and share loads",
        StagedTranspose: "an input is transposed block by block, so that no lane gathers it",
        SweptRows: "a reduction down the columns takes a few rows at a time",
        KeptValues: "a costly value is kept for a later loop, if the row is short enough",
        OperandInPlace: "the left operand is read in place, if it is a view whose type and strides allow",
        OperandInStrips: "the left operand is loaded strip by strip, as the product uses it",
        TwoPassScan: "threads share this scan in two passes, if it is long",
        FusedProducts: "a product rounds once with the addition that takes it",
        ByteProducts: "products of bytes are added four at a time, if the factors turn out to be bytes",
        PrefetchedRows: "the busiest loop over a row asks for the memory of the others",
        Threads: "several threads share a loop",
        RelaidViews: "a view that is not dense is copied block by block",
        PrivateSums: "a thread adds to its own copy of a small view",
        FusedAxes: "the axes of an elementwise loop are merged or reordered",
    }
    Gpu {
        SplitReduction: "a reduction or a scan at the top level is cut into chunks",
        DistributedRows: "a whole cube works on the rows of a tile",
        DividedRows: "the inner loops of a few long rows are cut into chunks",
        PeeledAxis: "the last points of an axis run apart, so that the rest move as vectors",
        SharedTranspose: "an input is read through tiles in shared memory",
        SharedBins: "atomic updates are gathered in shared memory",
        Teams: "a plane or a cube shares each iteration",
        Vectors: "a unit takes several iterations at once",
        FlatViews: "a view is addressed without coordinates",
        FetchedAhead: "a loop fetches each turn's tiles during the turn before",
    }
    Cuda {
        TensorCores: "a product runs on tensor cores",
        CopyEngine: "the copy engine loads tiles",
    }
}

static IS_COUNTING: AtomicBool = AtomicBool::new(false);
static COUNTS: [AtomicUsize; Optimisation::ALL.len()] = [const { AtomicUsize::new(0) }; _];

impl Optimisation {
    /// From now on, each launch on a CPU and each plan or shader for a GPU counts those that it has.
    pub fn start_counting() {
        IS_COUNTING.store(true, Relaxed);
    }

    #[inline(always)]
    pub(crate) fn is_counting() -> bool {
        IS_COUNTING.load(Relaxed)
    }

    pub fn count(self) -> usize {
        COUNTS[self as usize].load(Relaxed)
    }

    #[inline]
    pub(crate) fn note(self) {
        if Self::is_counting() {
            COUNTS[self as usize].fetch_add(1, Relaxed);
        }
    }
}
