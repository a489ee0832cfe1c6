//! Tensor cores and the copy engine, with the rules that CUDA sets for them.

use super::cube::Cube;
use super::memory::{Flaw, Kind, decode};
use crate::element::Scalar;
use crate::gpu_compiler::plan::evaluate::{to_float, to_integer};
use crate::gpu_compiler::shader::{Memory, Role, Value};

/// The state of the copies to one array.
#[derive(Default)]
pub struct Signal {
    pub in_flight: Option<Vec<Scalar>>,
    finished: u64,
}

impl Cube<'_> {
    pub fn move_fragment(
        &mut self,
        plane: &[usize],
        fragment: usize,
        (memory, index, pitch): (Memory, Value, u32),
        stores: bool,
    ) -> Result<(), Flaw> {
        let (kind, first) = (self.shader.fragments[fragment], self.value(index, plane[0]).raw);
        let size =
            if kind.role == Role::Accumulator { 4 } else { kind.core.operands.size() as u64 };
        if plane.iter().any(|&unit| self.value(index, unit).raw != first) {
            return Err("the units of a plane disagree about where a fragment lies".into());
        }
        if first * size % 32 != 0 || u64::from(pitch) * size % 16 != 0 {
            return Err(format!("a fragment at {first} with a pitch of {pitch} is not aligned"));
        }
        let [rows, columns] = kind.shape();
        let mut held = self
            .fragments
            .remove(&(fragment, plane[0]))
            .unwrap_or_else(|| vec![f32::NAN; rows * columns]);
        for (position, element) in held.iter_mut().enumerate() {
            let [row, column] = [position / columns, position % columns].map(|it| it as u64);
            let [line, along] = if kind.by_columns { [column, row] } else { [row, column] };
            let (place, unit) =
                ((memory, first + line * u64::from(pitch) + along), plane[position % plane.len()]);
            if stores {
                self.access(place, (Kind::Write, unit), |_| Scalar::new(*element))?;
            } else {
                *element = to_float(self.access(place, (Kind::Read, unit), |old| old)?) as f32;
            }
        }
        self.fragments.insert((fragment, plane[0]), held);
        Ok(())
    }

    pub fn multiply(&mut self, plane: &[usize], fragments: [usize; 3]) {
        let [_, n, k] = self.shader.fragments[fragments[0]].core.shape;
        let [mut sums, left, right] = fragments.map(|it| self.fragments[&(it, plane[0])].clone());
        for (position, sum) in sums.iter_mut().enumerate() {
            for step in 0..k {
                *sum += left[position / n * k + step] * right[step * n + position % n];
            }
        }
        self.fragments.insert((fragments[0], plane[0]), sums);
    }

    pub fn start_copy(
        &mut self,
        active: &[usize],
        copy: usize,
        to: Memory,
        origin: &[Value],
    ) -> Result<(), Flaw> {
        let &[unit] = active else { return Err("several units start one copy".into()) };
        let (source, bytes) = (&self.arguments.tile_sources[copy], &self.sources[copy]);
        let (ty, [rows, columns]) =
            (self.shader.tile_copies[copy].ty, self.shader.tile_copies[copy].shape);
        let origin: Vec<usize> =
            origin.iter().map(|&at| to_integer(self.value(at, unit)) as usize).collect();
        let last = origin.len() - 1;
        let mut aligned = [source.offset, columns, origin[last]]
            .into_iter()
            .chain(source.strides[..last].iter().copied());
        if aligned.any(|elements| elements * ty.size() % 16 != 0) {
            return Err("a copy is not aligned".into());
        }
        let mut tile = Vec::new();
        for position in 0..rows * columns {
            let mut index = origin.clone();
            index[last - 1] += position / columns;
            index[last] += position % columns;
            let start = source.offset
                + index.iter().zip(&source.strides).map(|(at, stride)| at * stride).sum::<usize>();
            let is_inside = index.iter().zip(&source.shape).all(|(at, end)| at < end);
            tile.push(if is_inside {
                decode(ty, &bytes[start * ty.size()..])
            } else {
                Scalar { ty, raw: 0 }
            });
            // The engine may write from now on, so every earlier use must lie behind a barrier.
            self.access((to, position as u64), (Kind::Write, usize::from(u16::MAX)), |old| old)?;
        }
        self.signals.entry(to).or_default().in_flight = Some(tile);
        Ok(())
    }

    pub fn await_copy(&mut self, active: &[usize], to: Memory, parity: Value) -> Result<(), Flaw> {
        self.require_all(active)?;
        let parity = self.value(parity, 0).raw;
        let signal = self.signals.entry(to).or_default();
        let tile = signal.in_flight.take().filter(|_| parity == signal.finished % 2);
        let tile = tile.ok_or("the cube waits for a copy that nobody started")?;
        signal.finished += 1;
        self.arrive(to, &tile);
        Ok(())
    }
}
