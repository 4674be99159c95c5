//! The types of ONNX values.

use half::{bf16, f16};

use super::{Problem, ensure};

/// Doubles hold every whole number below this exactly.
pub const MAX_EXACT: f64 = (1u64 << 53) as f64;

/// A tensor's element type. Constants of all types are held as doubles, and booleans as 0 and 1.
#[derive(Clone, Copy, PartialEq)]
pub enum Element {
    Boolean,
    Integer { bytes: usize, is_signed: bool },
    Float16,
    BFloat16,
    Float32,
    Float64,
}

impl Element {
    pub const INT64: Self = Self::Integer { bytes: 8, is_signed: true };

    /// The type that has this number in `TensorProto.DataType`.
    pub fn numbered(number: i64) -> Problem<Self> {
        let integer = |bytes| Self::Integer { bytes, is_signed: matches!(number, 3 | 5 | 6 | 7) };
        Ok(match number {
            1 => Self::Float32,
            2 | 3 => integer(1),
            4 | 5 => integer(2),
            6 | 12 => integer(4),
            7 | 13 => integer(8),
            9 => Self::Boolean,
            10 => Self::Float16,
            11 => Self::Float64,
            16 => Self::BFloat16,
            _ => return Err("it has text, complex or quantised values. Export a network of float32".into()),
        })
    }

    pub fn is_float(self) -> bool {
        !matches!(self, Self::Boolean | Self::Integer { .. })
    }

    /// Whether single precision can stand in for it, in values that depend on the latents.
    pub fn is_wide_float(self) -> bool {
        matches!(self, Self::Float32 | Self::Float64)
    }

    pub fn bytes(self) -> usize {
        match self {
            Self::Boolean => 1,
            Self::Integer { bytes, .. } => bytes,
            Self::Float16 | Self::BFloat16 => 2,
            Self::Float32 => 4,
            Self::Float64 => 8,
        }
    }

    /// The value that is stored in the low bytes of `bits`.
    pub fn decode(self, bits: u64) -> f64 {
        let spare = 64 - 8 * self.bytes();
        match self {
            Self::Boolean => f64::from(bits != 0),
            Self::Integer { is_signed: true, .. } => ((bits << spare) as i64 >> spare) as f64,
            Self::Integer { .. } => (bits << spare >> spare) as f64,
            Self::Float16 => f16::from_bits(bits as u16).to_f64(),
            Self::BFloat16 => bf16::from_bits(bits as u16).to_f64(),
            Self::Float32 => f32::from_bits(bits as u32).into(),
            Self::Float64 => f64::from_bits(bits),
        }
    }

    /// A number as this type holds it. Runtimes differ on a whole number that does not fit, so that is refused.
    pub fn convert(self, value: f64) -> Problem<f64> {
        Ok(match self {
            Self::Boolean => f64::from(value != 0.0),
            Self::Integer { bytes, is_signed } => {
                let span = 256f64.powi(bytes as i32);
                let low = if is_signed { -span / 2.0 } else { 0.0 };
                let fits = (low..=low + span - 1.0).contains(&value.trunc());
                ensure(fits, "a result does not fit its integer type. Use floats for it")?;
                // Integers have no negative zero.
                value.trunc() + 0.0
            }
            Self::Float16 => f16::from_f64(value).to_f64(),
            Self::BFloat16 => bf16::from_f64(value).to_f64(),
            Self::Float32 => (value as f32).into(),
            Self::Float64 => value,
        })
    }
}
