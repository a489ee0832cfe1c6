//! `wmma`: matrices whose elements are spread over a warp.
//!
//! Which lane holds which element is unspecified, so here it is scrambled on purpose. A factor's
//! fragment follows the order in memory, so a product that names the wrong layout is wrong.

use super::rounding::{Rounding, half_to_single, round};
use crate::error::{Result, require};
use crate::lower::Decoder;
use crate::machine::memory::{Address, Request};
use crate::machine::program::End;
use crate::machine::races::Access;
use crate::machine::registers::{Mask, Registers, Row, each_lane};
use crate::machine::{Machine, Warp};
use crate::ptx::Type::{self, Bf16, F16, F32, Tf32, U32};

/// The bits of a matrix's elements. None has more than this many.
type Elements = [u32; 512];

struct Fragment {
    registers: Vec<Row>,
    ty: Type,
    rows: usize,
    columns: usize,
}

impl Fragment {
    fn new(registers: Vec<Row>, ty: Type, (rows, columns): (usize, usize)) -> Result<Self> {
        require!(matches!(ty, F16 | Bf16 | Tf32 | F32), INVALID_PTX, "is not emulated");
        let fits = registers.len() * 128 >= rows * columns * ty.bytes() as usize;
        require!(fits, INVALID_PTX, "has too few registers");
        Ok(Self { registers, ty, rows, columns })
    }

    /// The element in a lane's `slot`th place. Spare places hold copies.
    #[inline(always)]
    fn element(&self, slot: usize, lane: usize) -> usize {
        (((slot * 32 + lane) * 37 + 11) & (self.rows * self.columns - 1)) % 512
    }

    fn gather(&self, file: &Registers) -> Elements {
        let (mut elements, per_register) = ([0; 512], 4 / self.ty.bytes() as usize);
        for slot in 0..self.rows * self.columns / 32 {
            let (register, shift) =
                (file.get::<u32>(self.registers[slot / per_register]), slot % per_register * 16);
            for (lane, bits) in register.iter().enumerate() {
                elements[self.element(slot, lane)] = bits >> shift;
            }
        }
        elements
    }

    fn scatter(&self, file: &mut Registers, elements: &Elements) {
        for (index, &row) in self.registers.iter().enumerate() {
            let at = |slot, lane| elements[self.element(slot, lane)];
            *file.get_mut(row) = match self.ty.bytes() {
                4 => each_lane(|lane| at(index, lane)),
                _ => each_lane(|lane| at(2 * index, lane) & 0xffff | at(2 * index + 1, lane) << 16),
            };
        }
    }

    /// The values, row by row.
    fn values(&self, file: &Registers, is_by_column: bool) -> [f32; 512] {
        let mut elements = self.gather(file);
        if is_by_column {
            elements = transposed(&elements, self.columns, self.rows);
        }
        match self.ty {
            F16 => elements.map(|it| half_to_single(it as u16)),
            Bf16 => elements.map(|it| f32::from_bits(it << 16)),
            Tf32 => elements.map(|it| f32::from_bits(it & !0x1fff)),
            _ => elements.map(f32::from_bits),
        }
    }
}

fn transposed(elements: &Elements, rows: usize, columns: usize) -> Elements {
    let mut result = [0; 512];
    for (row, line) in elements.chunks(columns).take(rows).enumerate() {
        line.iter().enumerate().for_each(|(column, &bits)| result[column * rows + row] = bits);
    }
    result
}

fn shape(name: &str) -> Option<[usize; 3]> {
    Some(match name {
        "m16n16k16" => [16, 16, 16],
        "m32n8k16" => [32, 8, 16],
        "m8n32k16" => [8, 32, 16],
        "m16n16k8" => [16, 16, 8],
        _ => return None,
    })
}

fn is_by_column(decoder: &mut Decoder) -> Result<bool> {
    Ok(decoder.require_one_of(&["row", "col"])? == "col")
}

pub fn decode(decoder: &mut Decoder) -> Result {
    decoder.require_one_of(&["sync"])?;
    decoder.require_one_of(&["aligned"])?;
    let shape = decoder.take(shape).ok_or_else(|| decoder.unknown())?;
    decoder.charge(16);
    match decoder.require_one_of(&["load", "store", "mma"])? {
        "mma" => multiply(decoder, shape),
        name => transfer(decoder, shape, name == "store"),
    }
}

fn whole_warp(
    decoder: &mut Decoder,
    action: impl Fn(&mut Machine, &mut Warp) -> Result + Send + Sync + 'static,
) {
    decoder.end = Some(End::Collective {
        members: decoder.constant(Mask::MAX.into(), U32),
        action: Box::new(move |machine, warp, mask| {
            require!(
                mask == Mask::MAX,
                ILLEGAL_INSTRUCTION,
                "wmma runs in a warp of {} threads",
                mask.count_ones()
            );
            action(machine, warp)
        }),
    });
}

fn multiply(decoder: &mut Decoder, [m, n, k]: [usize; 3]) -> Result {
    let (a_by_column, b_by_column) = (is_by_column(decoder)?, is_by_column(decoder)?);
    let (d_type, second) = (decoder.ty()?, decoder.ty()?);
    // With `f16` factors, only the accumulators' types are written.
    let (factor, c_type) =
        if matches!(second, F16 | F32) { (F16, second) } else { (decoder.ty()?, decoder.ty()?) };
    let d = Fragment::new(decoder.results(U32)?, d_type, (m, n))?;
    let a = Fragment::new(decoder.sources(1, U32)?, factor, (m, k))?;
    let b = Fragment::new(decoder.sources(2, U32)?, factor, (k, n))?;
    let c = Fragment::new(decoder.sources(3, U32)?, c_type, (m, n))?;
    whole_warp(decoder, move |_, Warp { registers: file, .. }| {
        let (a, b, mut sums) =
            (a.values(file, a_by_column), b.values(file, b_by_column), c.values(file, false));
        for (sums, a) in sums.chunks_exact_mut(n).zip(a.chunks_exact(k)).take(m) {
            for (part, sums) in sums.as_chunks_mut::<8>().0.iter_mut().enumerate() {
                for (a, b) in a.iter().zip(b.as_chunks::<8>().0[part..].iter().step_by(n / 8)) {
                    *sums = std::array::from_fn(|at| a.mul_add(b[at], sums[at]));
                }
            }
        }
        let narrow = |sum: f32| round(F16, f64::from(sum).into(), Rounding::Nearest) as u32;
        d.scatter(file, &if d_type == F16 { sums.map(narrow) } else { sums.map(f32::to_bits) });
        Ok(())
    });
    Ok(())
}

/// Where a matrix lies in memory: in `count` lines of `bytes` each.
struct Lines {
    address: Address,
    stride: Row,
    element_bytes: u64,
    count: usize,
    request: Request,
}

impl Lines {
    /// Checks each line, and lets `visit` see it. Accesses count as those of the warp's first thread.
    fn visit(
        &self,
        machine: &mut Machine,
        warp: &Warp,
        mut visit: impl FnMut(usize, &mut [u8]) -> Access,
    ) -> Result {
        let (starts, strides) =
            (self.address.all(&warp.registers), warp.registers.get::<u32>(self.stride));
        let agree = starts == [starts[0]; 32] && *strides == [strides[0]; 32];
        require!(
            agree,
            ILLEGAL_INSTRUCTION,
            "the lanes of a warp give wmma different addresses or strides"
        );
        let stride = u64::from(strides[0]) * self.element_bytes;
        require!(
            stride.is_multiple_of(16),
            MISALIGNED_ADDRESS,
            "a wmma stride of {stride} bytes is no multiple of 16"
        );
        for line in 0..self.count {
            let (address, align) =
                (starts[0].wrapping_add(line as u64 * stride), if line == 0 { 32 } else { 16 });
            let (pointer, watched) =
                machine.memory.span(address, self.request, align, warp.first_thread)?;
            // SAFETY: checked access.
            let access = visit(line, unsafe {
                std::slice::from_raw_parts_mut(pointer, self.request.bytes as usize)
            });
            if watched {
                machine.races.record(access, warp.first_thread, address, self.request.bytes)?;
            }
        }
        Ok(())
    }
}

fn transfer(decoder: &mut Decoder, [m, n, k]: [usize; 3], writes: bool) -> Result {
    let role = decoder.require_one_of(&["a", "b", "c", "d"])?;
    let (rows, columns) = match role {
        "a" => (m, k),
        "b" => (k, n),
        _ => (m, n),
    };
    let (by_column, space, ty) = (is_by_column(decoder)?, decoder.space(), decoder.ty()?);
    let (count, length) = if by_column { (columns, rows) } else { (rows, columns) };
    let transposes = by_column && matches!(role, "c" | "d");
    let registers = if writes { decoder.sources(1, U32)? } else { decoder.results(U32)? };
    let fragment = Fragment::new(registers, ty, (rows, columns))?;
    let address = decoder.address(usize::from(!writes), space)?;
    let stride = if decoder.operands.len() > 2 {
        decoder.source(2, U32)?
    } else {
        decoder.constant(length as u64, U32)
    };
    let request = Request { space: address.space, bytes: length as u64 * ty.bytes(), writes };
    let lines = Lines { address, stride, element_bytes: ty.bytes(), count, request };
    if writes {
        decoder.footprint.note_store(address.space, 16);
        whole_warp(decoder, move |machine, warp| {
            let elements = fragment.gather(&warp.registers);
            let elements = if transposes { transposed(&elements, rows, columns) } else { elements };
            lines.visit(machine, warp, |line, bytes| {
                let mut changed = false;
                for (place, bits) in
                    bytes.chunks_mut(ty.bytes() as usize).zip(&elements[line * length..])
                {
                    let new = &bits.to_le_bytes()[..place.len()];
                    changed |= place != new;
                    place.copy_from_slice(new);
                }
                if changed { Access::Write } else { Access::Rewrite }
            })
        });
        return Ok(());
    }
    whole_warp(decoder, move |machine, warp| {
        let mut elements = [0; 512];
        lines.visit(machine, warp, |line, bytes| {
            let places = elements[line * length..].iter_mut();
            match ty.bytes() {
                4 => places
                    .zip(bytes.as_chunks().0)
                    .for_each(|(to, it)| *to = u32::from_le_bytes(*it)),
                _ => places
                    .zip(bytes.as_chunks().0)
                    .for_each(|(to, it)| *to = u16::from_le_bytes(*it).into()),
            }
            Access::Read
        })?;
        fragment.scatter(
            &mut warp.registers,
            &if transposes { transposed(&elements, columns, rows) } else { elements },
        );
        Ok(())
    });
    Ok(())
}
