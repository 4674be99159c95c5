//! Arrays in their file's own element type. Pixels stay integers until they are batched.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use crate::{Mapped, len_of};

macro_rules! element_types {
    ($($variant:ident $type:ident $name:literal),*) => {
        /// A type of element, under its NumPy name.
        #[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
        pub enum Dtype { $(#[doc = $name] #[serde(rename = $name)] $variant),* }

        /// Elements in row-major order.
        #[derive(Clone, Debug, PartialEq)]
        pub enum Values {
            $(#[doc = $name] $variant(Vec<$type>),)*
            /// The elements of a large, memory-mapped file. Changing any loads them all.
            Mapped(Mapped),
        }

        $(impl From<Vec<$type>> for Values {
            fn from(values: Vec<$type>) -> Self {
                Self::$variant(values)
            }
        })*

        impl Dtype {
            /// The NumPy name.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            /// The least and greatest values.
            pub fn limits(self) -> [f64; 2] {
                match self { $(Self::$variant => [$type::MIN as f64, $type::MAX as f64]),* }
            }
        }

        impl Values {
            /// An empty list of this type.
            pub fn empty(dtype: Dtype) -> Self {
                match dtype { $(Dtype::$variant => Self::$variant(Vec::new())),* }
            }

            /// The type of the elements.
            pub fn dtype(&self) -> Dtype {
                match self { $(Self::$variant(_) => Dtype::$variant,)* Self::Mapped(file) => file.load(0..0).dtype() }
            }

            /// Appends values. An integer type rounds them and saturates.
            pub fn extend(&mut self, values: impl Iterator<Item = f64>) {
                let whole = !self.dtype().is_float();
                let values = values.map(|value| if whole { value.round() } else { value });
                match self.loaded() {
                    $(Self::$variant(own) => own.extend(values.map(|value| value as $type)),)*
                    Self::Mapped(_) => unreachable!("it was loaded"),
                }
            }

            /// The value at `index`, as a float.
            #[inline]
            pub fn get(&self, index: usize) -> f64 {
                match self {
                    $(Self::$variant(own) => own[index] as f64,)*
                    Self::Mapped(file) => file.load(index..index + 1).get(0),
                }
            }

            /// Replaces one value. An integer type rounds it and saturates.
            pub fn set(&mut self, index: usize, value: f64) {
                let value = if self.dtype().is_float() { value } else { value.round() };
                match self.loaded() {
                    $(Self::$variant(own) => own[index] = value as $type,)*
                    Self::Mapped(_) => unreachable!("it was loaded"),
                }
            }

            /// Appends values of the same type, where `total` is the expected final length.
            pub(super) fn append(&mut self, more: Self, total: usize) {
                match (self, more) {
                    $((Self::$variant(own), Self::$variant(more)) => {
                        // Growing by copies would double the peak, but a header's claim alone must not allocate.
                        if own.len() + more.len() >= total / 16 {
                            own.reserve_exact(total - own.len());
                        }
                        own.extend(more);
                    })*
                    _ => unreachable!("one file has one type"),
                }
            }

            /// The values at these indices.
            pub(super) fn pick(&self, indices: impl Iterator<Item = usize>) -> Self {
                match self {
                    $(Self::$variant(own) => Self::$variant(indices.map(|index| own[index]).collect()),)*
                    Self::Mapped(file) => file.load_all().pick(indices),
                }
            }

            fn repeat_runs(&self, len: usize, copies: usize) -> Self {
                match self {
                    $(Self::$variant(own) => Vec::from_iter(own.chunks(len).flat_map(|it| it.repeat(copies))).into(),)*
                    Self::Mapped(file) => file.load_all().repeat_runs(len, copies),
                }
            }

            /// Calls `visit` with each value in a range.
            #[inline]
            pub fn each(&self, range: std::ops::Range<usize>, mut visit: impl FnMut(f64)) {
                let piece;
                let (values, range) = if let Self::Mapped(file) = self {
                    piece = file.load(range.clone());
                    (&piece, 0..range.len())
                } else {
                    (self, range)
                };
                match values {
                    $(Self::$variant(own) => own[range].iter().for_each(|&value| visit(value as f64)),)*
                    Self::Mapped(_) => unreachable!("it was loaded"),
                }
            }

            /// The values' bytes, in native order.
            pub fn bytes(&self) -> Cow<'_, [u8]> {
                match self {
                    $(Self::$variant(own) => bytemuck::cast_slice::<_, u8>(own).into(),)*
                    Self::Mapped(file) => file.load_all().bytes().into_owned().into(),
                }
            }
        }
    };
}

element_types!(
    U8 u8 "uint8", I8 i8 "int8", U16 u16 "uint16", I16 i16 "int16", U32 u32 "uint32", I32 i32 "int32",
    U64 u64 "uint64", I64 i64 "int64", F32 f32 "float32", F64 f64 "float64"
);

impl Values {
    fn loaded(&mut self) -> &mut Self {
        if let Self::Mapped(file) = self {
            *self = file.load_all();
        }
        self
    }

    /// One value with all its digits, if it is a 64-bit integer. [`Self::get`] would round it.
    pub fn integer(&self, index: usize) -> Option<i128> {
        match self {
            Self::I64(own) => Some(own[index].into()),
            Self::U64(own) => Some(own[index].into()),
            Self::Mapped(file) => file.load(index..index + 1).integer(0),
            _ => None,
        }
    }

    /// A hash of [`Self::bytes`], which never holds all of a file at once.
    pub(super) fn hash(&self, seed: u64) -> u64 {
        let mut hasher = Xxh3::with_seed(seed);
        match self {
            Self::Mapped(file) => file.pieces().for_each(|piece| hasher.update(&piece.bytes())),
            _ => hasher.update(&self.bytes()),
        }
        hasher.digest()
    }
}

impl Dtype {
    /// Whether this is a floating-point type.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }
}

/// An N-dimensional array, whose first axis indexes the rows or images.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// The elements, as many as the product of the shape.
    pub values: Values,
}

/// The most values in an array that is loaded.
const MAX_VALUES: usize = 1 << 32;

impl Array {
    /// The number of values in an array of the shape that a header claims, or why it is refused.
    pub(super) fn checked_len(shape: &[usize]) -> Result<usize, String> {
        match len_of(shape) {
            0 => Err(format!("its shape is {shape:?}, so it holds no values. Save it again with its data")),
            len @ ..=MAX_VALUES => Ok(len),
            _ => Err(format!(
                "its header claims the shape {shape:?}, past the limit of 2^32 values. Save it as plain npy, or use a \
                 part of it"
            )),
        }
    }

    /// The length of the first axis.
    pub fn rows(&self) -> usize {
        self.shape.first().copied().unwrap_or(1)
    }

    /// The number of values in each row.
    pub fn width(&self) -> usize {
        self.shape.iter().skip(1).product()
    }

    /// Calls `visit` with each value of a row.
    #[inline]
    pub fn each_in_row(&self, row: usize, visit: impl FnMut(f64)) {
        let width = self.width();
        self.values.each(row * width..(row + 1) * width, visit);
    }

    /// Each row `copies` times, along a new second axis.
    pub fn repeat_rows(&self, copies: usize) -> Self {
        let shape = [&[self.rows(), copies], &self.shape[1..]].concat();
        Self { shape, values: self.values.repeat_runs(self.width(), copies) }
    }

    /// The least and greatest values in some rows, NaN aside.
    pub fn extent(&self, rows: impl IntoIterator<Item = usize>) -> [f64; 2] {
        let mut extent = [f64::INFINITY, f64::NEG_INFINITY];
        for row in rows {
            self.each_in_row(row, |value| extent = [extent[0].min(value), extent[1].max(value)]);
        }
        extent
    }

    /// The row, and the index within it, of the first value that is `wanted`.
    pub fn find(&self, wanted: impl Fn(f64) -> bool) -> Option<(usize, usize)> {
        (0..self.rows()).find_map(|row| {
            let (mut index, mut found) = (0, None);
            self.each_in_row(row, |value| {
                found = found.or(wanted(value).then_some(index));
                index += 1;
            });
            Some((row, found?))
        })
    }
}
