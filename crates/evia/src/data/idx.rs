//! The IDX format of MNIST: two zero bytes, a type, a rank, the lengths, then big-endian values.

use std::io::Read;

use super::read::damaged;
use super::{Array, Values};

pub fn is_idx(start: &[u8]) -> bool {
    matches!(start, [0, 0, 0x08 | 0x09 | 0x0B..=0x0E, 1..=8, ..])
}

pub fn read(mut reader: impl Read) -> Result<Array, String> {
    let mut word = || {
        let mut bytes = [0; 4];
        reader.read_exact(&mut bytes).map(|()| bytes).map_err(damaged)
    };
    let [_, _, code, rank] = word()?;
    let shape = (0..rank).map(|_| Ok(u32::from_be_bytes(word()?) as usize)).collect::<Result<Vec<_>, String>>()?;
    let len = Array::checked_len(&shape)?;
    let values = match code {
        0x08 => body(reader, len, u8::from_be_bytes),
        0x09 => body(reader, len, i8::from_be_bytes),
        0x0B => body(reader, len, i16::from_be_bytes),
        0x0C => body(reader, len, i32::from_be_bytes),
        0x0D => body(reader, len, f32::from_be_bytes),
        _ => body(reader, len, f64::from_be_bytes),
    }?;
    Ok(Array { shape, values })
}

fn body<T, const SIZE: usize>(reader: impl Read, len: usize, decode: fn([u8; SIZE]) -> T) -> Result<Values, String>
where
    Values: From<Vec<T>>,
{
    // Memory grows with what is really there. Asking for one byte more makes gzip verify its checksum.
    let (mut bytes, promised) = (Vec::new(), len * SIZE);
    reader.take(promised as u64 + 1).read_to_end(&mut bytes).map_err(damaged)?;
    if bytes.len() < promised {
        let found = bytes.len();
        return Err(format!(
            "it is truncated, with {found} of its {promised} bytes of data. Copy or download it again"
        ));
    }
    if bytes.len() > promised {
        return Err(format!("it holds more than the {promised} bytes of data that its header gives. Save it again"));
    }
    Ok(bytes.as_chunks().0.iter().map(|&chunk| decode(chunk)).collect::<Vec<T>>().into())
}
