//! Chooses which lanes run next, and holds them at barriers and collectives.

use super::program::{End, Kernel, Step};
use super::registers::{Mask, Row, first_lane, lanes, mask_where};
use super::{Machine, Warp};
use crate::error::{Error, Result, error, require};

/// After this many basic blocks, lanes give way, in case they spin on something that others must do.
const TURN: u32 = 1 << 16;

/// Lanes that are at the same place.
#[derive(Clone, Copy)]
struct Group {
    block: usize,
    mask: Mask,
}

#[derive(Default)]
pub struct Paths {
    /// At the start of their blocks, by falling rank.
    ready: Vec<Group>,
    /// Ready, but they have had their turn.
    resting: Vec<Group>,
    /// Held at the end of their blocks.
    held: Vec<Group>,
}

impl Paths {
    #[inline(always)]
    fn go_to(&mut self, kernel: &Kernel, block: usize, mask: Mask) {
        if mask != 0 && self.ready.is_empty() {
            self.ready.push(Group { block, mask });
        } else if mask != 0 {
            self.join_others(kernel, block, mask);
        }
    }

    fn join_others(&mut self, kernel: &Kernel, block: usize, mask: Mask) {
        let rank = kernel.blocks[block].rank;
        match self.ready.iter().rposition(|it| kernel.blocks[it.block].rank >= rank) {
            Some(at) if self.ready[at].block == block => self.ready[at].mask |= mask,
            at => self.ready.insert(at.map_or(0, |at| at + 1), Group { block, mask }),
        }
    }

    fn hold(&mut self, group: Group) {
        match self.held.iter_mut().find(|it| it.block == group.block) {
            Some(held) => held.mask |= group.mask,
            None => self.held.push(group),
        }
    }

    fn release(&mut self, kernel: &Kernel, mask: Mask) {
        for at in 0..self.held.len() {
            let group = self.held[at];
            self.go_to(kernel, kernel.blocks[group.block].next, group.mask & mask);
            self.held[at].mask &= !mask;
        }
        self.held.retain(|it| it.mask != 0);
    }

    fn held_where(&self, kernel: &Kernel, test: impl Fn(&End) -> bool) -> Mask {
        self.held
            .iter()
            .filter(|it| test(&kernel.blocks[it.block].end))
            .fold(0, |mask, it| mask | it.mask)
    }
}

fn at_line(line: u32) -> impl Fn(Error) -> Error {
    move |it| Error { reason: format!("{} (PTX line {line})", it.reason), ..it }
}

pub fn run_block(
    kernel: &Kernel,
    machine: &mut Machine,
    warps: &mut [Warp],
    patience: u64,
) -> Result {
    for warp in warps.iter_mut() {
        warp.paths.go_to(kernel, 0, warp.present);
    }
    loop {
        let mut progressed = false;
        for warp in warps.iter_mut() {
            progressed |= run_warp(kernel, machine, warp)?;
        }
        if warps.iter().all(|it| it.paths.held.is_empty() && it.paths.resting.is_empty()) {
            return Ok(());
        }
        require!(
            machine.clock <= patience,
            LAUNCH_TIMEOUT,
            "still running after {patience} instructions"
        );
        let is_barrier = |end: &End| matches!(end, End::Barrier { .. });
        if warps.iter().all(|it| it.paths.held_where(kernel, is_barrier) == it.present) {
            pass_barrier(kernel, machine, warps)?;
        } else if !progressed {
            return Err(deadlock(kernel, warps));
        }
    }
}

/// Runs until no lane can go on, or all have had their turn. Says whether any ran.
fn run_warp(kernel: &Kernel, machine: &mut Machine, warp: &mut Warp) -> Result<bool> {
    while let Some(group) = warp.paths.resting.pop() {
        warp.paths.go_to(kernel, group.block, group.mask);
    }
    let (mut progressed, mut turn) = (false, 0);
    loop {
        let Some(group) = warp.paths.ready.pop() else {
            if release_held(kernel, machine, warp)? {
                continue;
            }
            return Ok(progressed);
        };
        progressed = true;
        turn += 1;
        if turn == TURN {
            // An empty loop costs nothing else, and must still run out of time.
            (turn, machine.clock) = (0, machine.clock + u64::from(TURN));
            warp.paths.resting.push(group);
            continue;
        }
        let (block, mask) = (&kernel.blocks[group.block], group.mask);
        machine.clock += block.cost;
        for step in &block.steps {
            match step {
                Step::Compute(step) => step(&mut warp.registers, mask),
                Step::Effect(step, line) => step(machine, warp, mask).map_err(at_line(*line))?,
            }
        }
        match block.end {
            End::Exit => {}
            End::Jump(target) => warp.paths.go_to(kernel, target, mask),
            End::Branch { condition, negated, target } => {
                let holds = warp.registers.holds(condition);
                let taken = mask & if negated { !holds } else { holds };
                warp.paths.go_to(kernel, target, taken);
                warp.paths.go_to(kernel, block.next, mask & !taken);
            }
            End::Table { index, ref targets } => {
                for lane in lanes(mask) {
                    let target = targets.get(warp.registers.lane(index, lane) as usize);
                    let target = target
                        .ok_or_else(|| error!(LAUNCH_FAILED, "a branch is past its table"))?;
                    warp.paths.go_to(kernel, *target, 1 << lane);
                }
            }
            End::Barrier { .. } => warp.paths.hold(group),
            End::WarpBarrier { .. } | End::Collective { .. } | End::Wait(_) => {
                warp.paths.hold(group);
                release_held(kernel, machine, warp)?;
            }
        }
    }
}

/// Lets go of the lanes whose wait within the warp or on an mbarrier is over. Says whether any was.
fn release_held(kernel: &Kernel, machine: &mut Machine, warp: &mut Warp) -> Result<bool> {
    let (mut at, mut released) = (0, false);
    while let Some(&group) = warp.paths.held.get(at) {
        let passing = passing_lanes(kernel, machine, warp, group)
            .map_err(at_line(kernel.blocks[group.block].line))?;
        if passing == 0 {
            at += 1;
        } else {
            warp.paths.release(kernel, passing);
            (at, released) = (0, true);
        }
    }
    Ok(released)
}

fn passing_lanes(
    kernel: &Kernel,
    machine: &mut Machine,
    warp: &mut Warp,
    group: Group,
) -> Result<Mask> {
    match kernel.blocks[group.block].end {
        End::Wait(ref poll) => poll(machine, warp, group.mask),
        End::WarpBarrier { members } => {
            let arrived =
                warp.paths.held_where(kernel, |end| matches!(end, End::WarpBarrier { .. }));
            let team = complete_team(warp, members, group.mask, arrived)?;
            machine.races.order_lanes(warp.first_thread, team);
            Ok(team)
        }
        End::Collective { members, ref action } => {
            let team = complete_team(warp, members, group.mask, group.mask)?;
            if team != 0 {
                action(machine, warp, team)?;
            }
            Ok(team)
        }
        _ => Ok(0),
    }
}

/// A set of members, named by one of the lanes `here`, that have all arrived. It is empty if none has.
fn complete_team(warp: &Warp, members: Row, here: Mask, arrived: Mask) -> Result<Mask> {
    let members = warp.registers.get::<u32>(members);
    let mut unasked = here;
    while unasked != 0 {
        let named = members[first_lane(unasked)];
        let agreeing = mask_where(|lane| members[lane] == named) & here;
        require!(
            agreeing == named & here,
            ILLEGAL_INSTRUCTION,
            "lanes {agreeing:#010x} of warp {} give the member mask {named:#010x}",
            warp.first_thread / 32
        );
        if named & warp.present & !arrived == 0 {
            return Ok(named & warp.present);
        }
        unasked &= !agreeing;
    }
    Ok(0)
}

fn pass_barrier(kernel: &Kernel, machine: &mut Machine, warps: &mut [Warp]) -> Result {
    let place = warps[0].paths.held[0].block;
    let (mut in_favour, mut threads) = (0, 0);
    for warp in warps.iter() {
        for group in &warp.paths.held {
            let block = &kernel.blocks[group.block];
            let End::Barrier { aligned, ref vote } = block.end else { continue };
            require!(
                !aligned || group.block == place,
                LAUNCH_FAILED,
                "threads wait at different barriers (PTX lines {} and {})",
                kernel.blocks[place].line,
                block.line
            );
            threads += group.mask.count_ones();
            in_favour += vote
                .as_ref()
                .map_or(0, |it| (warp.registers.holds(it.predicate) & group.mask).count_ones());
        }
    }
    for warp in warps {
        for group in &warp.paths.held {
            if let End::Barrier { vote: Some(vote), .. } = &kernel.blocks[group.block].end {
                warp.registers.fill(
                    vote.result,
                    group.mask,
                    (vote.outcome)(in_favour, threads).into(),
                );
            }
        }
        warp.paths.release(kernel, Mask::MAX);
    }
    machine.races.order_all();
    Ok(())
}

fn deadlock(kernel: &Kernel, warps: &[Warp]) -> Error {
    let held = warps.iter().flat_map(|warp| {
        warp.paths
            .held
            .iter()
            .map(|it| (warp.first_thread + first_lane(it.mask), &kernel.blocks[it.block]))
    });
    // Threads at the block's barrier are more often the victims than the cause.
    let cause = held.min_by_key(|(_, block)| matches!(block.end, End::Barrier { .. }));
    let (thread, block) = cause.expect("a block that has not ended has a thread that waits");
    let what = match block.end {
        End::Barrier { .. } => "a barrier that only some threads reach",
        End::Wait(_) => "an mbarrier whose phase never completes",
        _ => "a warp operation that only some of its lanes reach",
    };
    error!(LAUNCH_FAILED, "deadlock: thread {thread} waits at {what} (PTX line {})", block.line)
}
