//! The descriptor of a tiled tensor, and the reading of a tile through it.

use super::memory::{Memory, Request};
use crate::error::{Result, require};
use crate::ptx::Space;

/// It fits in the 128 opaque bytes of a `CUtensorMap`, and any bits are a value of it.
#[derive(Clone, Copy, Default, Hash)]
#[repr(C)]
pub struct TensorMap {
    /// Tells an encoded map from other bytes.
    pub seal: u64,
    pub address: u64,
    pub extents: [u64; 5],
    /// In bytes, from the second axis on.
    pub strides: [u64; 4],
    pub tile: [u16; 5],
    pub steps: [u8; 5],
    pub rank: u8,
    pub element_bytes: u8,
    /// The span within which 16-byte chunks are shuffled, or zero.
    pub swizzle_bytes: u8,
    pub fills_with_nan: u8,
    pub rounds_to_tf32: u8,
    pub reserved: [u8; 20],
}

const _: () = assert!(size_of::<TensorMap>() == 128);

impl TensorMap {
    pub fn sealed(self) -> Self {
        Self { seal: crate::image::checksum(Self { seal: 0, ..self }), ..self }
    }

    /// The bytes of the tile at `corner`, as they will lie in shared memory from `destination` on.
    pub fn read_tile(
        &self,
        corner: &[i64],
        destination: u64,
        memory: &mut Memory,
        thread: usize,
    ) -> Result<Vec<u8>> {
        require!(
            self.seal == self.sealed().seal,
            ILLEGAL_INSTRUCTION,
            "a tensor map is not an encoded one"
        );
        let (rank, element) = (corner.len(), i64::from(self.element_bytes));
        require!(
            rank == self.rank.into(),
            ILLEGAL_INSTRUCTION,
            "a {rank}d copy has a map of rank {}",
            self.rank
        );
        require!(
            corner[0] * element % 16 == 0,
            ILLEGAL_INSTRUCTION,
            "a tile starts at element {} of a row, which is not a multiple of 16 bytes",
            corner[0]
        );
        let count = |axis: usize| usize::from(self.tile[axis].div_ceil(self.steps[axis].into()));
        let row_bytes = usize::from(self.tile[0]) * element as usize;
        let fill = if self.fills_with_nan == 0 { [0; 2] } else { 0x7ff7u16.to_le_bytes() };
        let mut tile = fill.repeat((1..rank).map(count).product::<usize>() * row_bytes / 2);
        let (first, end) =
            (corner[0].max(0), (corner[0] + i64::from(self.tile[0])).min(self.extents[0] as i64));
        for (mut index, row) in tile.chunks_mut(row_bytes).enumerate() {
            let (mut address, mut inside) = (self.address + (first * element) as u64, first < end);
            for (axis, start) in corner.iter().enumerate().skip(1) {
                let at =
                    (start + (index % count(axis)) as i64 * i64::from(self.steps[axis])) as u64;
                index /= count(axis);
                inside &= at < self.extents[axis];
                address = address.wrapping_add(at.wrapping_mul(self.strides[axis - 1]));
            }
            if inside {
                let part = &mut row[((first - corner[0]) * element) as usize
                    ..((end - corner[0]) * element) as usize];
                let request =
                    Request { space: Space::Global, bytes: part.len() as u64, writes: false };
                let (source, _) = memory.span(address, request, 1, thread)?;
                // SAFETY: checked access for the length of `part`.
                unsafe { source.copy_to(part.as_mut_ptr(), part.len()) };
            }
        }
        if self.rounds_to_tf32 != 0 {
            for word in tile.as_chunks_mut().0 {
                *word = crate::isa::round_to_tf32(u32::from_le_bytes(*word), false).to_le_bytes();
            }
        }
        self.swizzle(tile, destination, row_bytes)
    }

    fn swizzle(&self, tile: Vec<u8>, destination: u64, row_bytes: usize) -> Result<Vec<u8>> {
        let span = usize::from(self.swizzle_bytes);
        if span == 0 {
            return Ok(tile);
        }
        require!(
            row_bytes == span,
            NOT_SUPPORTED,
            "rows shorter than their swizzle are not emulated"
        );
        let mut shuffled = vec![0; tile.len()];
        for (index, chunk) in tile.chunks(16).enumerate() {
            let line = destination as usize / 128 + index / 8;
            shuffled[(index ^ (line % (span / 16))) * 16..][..16].copy_from_slice(chunk);
        }
        Ok(shuffled)
    }
}
