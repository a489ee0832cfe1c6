//! `Display` as NumPy's `print` lays arrays out, and `Debug`, which adds a heading.

mod words;

use std::fmt::{self, Debug, Display, Formatter};

use crate::element::Scalar;
use crate::geometry::indices;
use crate::{Device, ElementType, F8E4M3, F8E5M2, Slice, SliceMut, Spec, Stored, Tensor};

// NumPy's default print options.
const LINE_WIDTH: usize = 75;
const SUMMARISE_ABOVE: usize = 1000;
const EDGE_ITEMS: usize = 3;
const PRECISION: usize = 8;

pub(crate) fn heading(
    spec: Spec,
    strides: &[isize],
    device: &Device,
    f: &mut Formatter<'_>,
) -> fmt::Result {
    write!(f, "{spec} with strides {strides:?}")?;
    if device.is_gpu() { writeln!(f, " on {device}") } else { writeln!(f) }
}

/// Prints the first `rank` axes. Any others have extent 1.
pub(crate) fn values<T: Stored, const R: usize>(
    view: Slice<'_, T, R>,
    rank: usize,
    f: &mut Formatter<'_>,
) -> fmt::Result {
    let shape = view.shape();
    let axes = shape.map(|extent| Axis::new(extent, view.len()));
    let shown = crate::gpu::peeking(|| {
        view.on_host(|view| {
            let pick = |place: [usize; R]| view[std::array::from_fn(|a| axes[a].index(place[a]))];
            let mut scalars = Vec::new();
            indices(axes.map(Axis::shown))
                .for_each(|place| T::__flatten(&pick(place), &mut scalars));
            scalars
        })
    });
    match shown {
        Ok(shown) => f.write_str(&lay_out(T::STORED_TYPE, shown, &axes[..rank], f.precision())),
        Err(error) => write!(f, "<unreadable: {error}>"),
    }
}

#[derive(Clone, Copy)]
struct Axis {
    extent: usize,
    /// Whether its middle is left out.
    summarised: bool,
}

impl Axis {
    fn new(extent: usize, elements: usize) -> Self {
        Self { extent, summarised: elements > SUMMARISE_ABOVE && extent > 2 * EDGE_ITEMS }
    }

    fn shown(self) -> usize {
        if self.summarised { 2 * EDGE_ITEMS } else { self.extent }
    }

    fn index(self, place: usize) -> usize {
        if place < EDGE_ITEMS { place } else { self.extent - (self.shown() - place) }
    }
}

/// A complex number is two of `shown`.
fn lay_out(
    ty: ElementType,
    mut shown: Vec<Scalar>,
    axes: &[Axis],
    precision: Option<usize>,
) -> String {
    for scalar in &mut shown {
        match ty {
            ElementType::F8E4M3 => *scalar = Scalar::new(F8E4M3::from_bits(scalar.get()).to_f32()),
            ElementType::F8E5M2 => *scalar = Scalar::new(F8E5M2::from_bits(scalar.get()).to_f32()),
            _ => {}
        }
    }
    let digits = precision.unwrap_or(PRECISION);
    match (&shown[..], ty.units().1 == 2) {
        ([], _) => "[]".into(),
        (&[only], false) if axes.is_empty() => words::lone(only, precision),
        (_, false) => nest(&words::aligned(&shown, digits), axes, 1),
        (_, true) if axes.is_empty() => words::complex(&shown, digits).concat(),
        (_, true) => nest(&words::complex(&shown, digits), axes, 1),
    }
}

/// One block in its brackets, which are the `depth`th pair from the outside.
fn nest(words: &[String], axes: &[Axis], depth: usize) -> String {
    let (axis, inner) = axes.split_first().expect("a block has an axis");
    let mut items: Vec<String> = if inner.is_empty() {
        words.to_vec()
    } else {
        words.chunks(words.len() / axis.shown()).map(|part| nest(part, inner, depth + 1)).collect()
    };
    if axis.summarised {
        items.insert(EDGE_ITEMS, "...".into());
    }
    let indent = " ".repeat(depth);
    if !inner.is_empty() {
        return format!("[{}]", items.join(&("\n".repeat(inner.len()) + &indent)));
    }
    // The brackets take `depth` columns on either side.
    let room = LINE_WIDTH - 2 * depth;
    let mut lines: Vec<String> = Vec::new();
    for item in items {
        match lines.last_mut() {
            Some(line) if line.len() + 1 + item.len() <= room => *line += &format!(" {item}"),
            Some(line) => {
                line.truncate(line.trim_end().len());
                lines.push(item);
            }
            None => lines.push(item),
        }
    }
    format!("[{}]", lines.join(&format!("\n{indent}")))
}

macro_rules! printing {
    ($($Type:ty),*) => {$(
        /// Prints as NumPy does, with `{:.3}` as its `precision`. Device memory is copied first.
        impl<T: Stored, const R: usize, S> Display for $Type {
            fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
                values(self.view().without_shape(), R, f)
            }
        }

        impl<T: Stored, const R: usize, S> Debug for $Type {
            fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
                heading(self.spec(), &self.strides(), &self.device(), f)?;
                Display::fmt(self, f)
            }
        }
    )*};
}

printing!(Slice<'_, T, R, S>, SliceMut<'_, T, R, S>, Tensor<T, R, S>);
