//! The IDX format of MNIST: two zero bytes, a type, a rank, the lengths, then big-endian values.

use std::fs::File;
use std::io::{BufReader, Read};

use super::encoding::Encoding;
use super::read::damaged;
use crate::{Array, Mapped, Problem};

pub fn is_idx(start: &[u8]) -> bool {
    matches!(start, [0, 0, 0x08 | 0x09 | 0x0B..=0x0E, 1..=8, ..])
}

fn header(reader: &mut impl Read) -> Problem<(Vec<usize>, Encoding)> {
    let mut word = || {
        let mut bytes = [0; 4];
        reader.read_exact(&mut bytes).map(|()| bytes).map_err(damaged)
    };
    let [_, _, code, rank] = word()?;
    let shape = (0..rank).map(|_| Ok(u32::from_be_bytes(word()?) as usize)).collect::<Problem<_>>()?;
    let name = match code {
        0x08 => ">u1",
        0x09 => ">i1",
        0x0B => ">i2",
        0x0C => ">i4",
        0x0D => ">f4",
        _ => ">f8",
    };
    Ok((shape, Encoding::named(name).expect("a type of NumPy's")))
}

pub fn read(mut reader: impl Read) -> Problem<Array> {
    let (shape, encoding) = header(&mut reader)?;
    let values = encoding.read(&mut reader, Array::checked_len(&shape)?)?;
    // Asking for one byte more also makes gzip verify its checksum.
    if reader.read(&mut [0]).map_err(damaged)? > 0 {
        return Err(format!("it holds more than the shape {shape:?} that its header gives. Save it again"));
    }
    Ok(Array { shape, values })
}

/// Memory-maps the file, if it ends where its header says.
pub fn map(reader: &mut BufReader<File>) -> Problem<Option<Array>> {
    let (shape, encoding) = header(reader)?;
    Mapped::array(reader.get_ref(), 4 + 4 * shape.len() as u64, shape, encoding)
}
