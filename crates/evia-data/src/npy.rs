//! NumPy's npy and npz files.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};

use npyz::{AutoSerialize, DType, NpyHeader, Order, WriterBuilder};
use zip::ZipArchive;

use super::encoding::Encoding;
use super::read::damaged;
use crate::{Array, Mapped, Problem, Values};

/// NumPy refuses a longer header too.
const MAX_HEADER_BYTES: u64 = 10_000;

/// Checks the header before parsing it: the parser trusts its length, and takes time exponential in its nesting.
fn header(reader: &mut impl Read) -> Problem<NpyHeader> {
    let mut bytes = vec![0; 12];
    reader.read_exact(&mut bytes).map_err(damaged)?;
    let rest = match bytes[6] {
        1 => u64::from(u16::from_le_bytes([bytes[8], bytes[9]])).saturating_sub(2),
        _ => u32::from_le_bytes([bytes[8], bytes[9], bytes[10], bytes[11]]).into(),
    };
    reader.take(rest.min(MAX_HEADER_BYTES)).read_to_end(&mut bytes).map_err(damaged)?;
    if rest > MAX_HEADER_BYTES || bytes[10..].iter().filter(|byte| b"([{".contains(byte)).count() > 4 {
        return Err("its header is not that of plain numbers. Save it after .astype(\"float64\")".into());
    }
    NpyHeader::from_reader(&bytes[..]).map_err(damaged)
}

fn shape_and_encoding(header: &NpyHeader) -> Problem<(Vec<usize>, Encoding)> {
    let dtype = header.dtype();
    let encoding = if let DType::Plain(plain) = &dtype { Encoding::named(&plain.to_string()) } else { None };
    let unknown = || format!("its type {} is not plain numbers. Save it after .astype(\"float64\")", dtype.descr());
    Ok((header.shape().iter().map(|&axis| axis as usize).collect(), encoding.ok_or_else(unknown)?))
}

pub fn read(mut reader: impl Read) -> Problem<Array> {
    let header = header(&mut reader)?;
    let (shape, encoding) = shape_and_encoding(&header)?;
    let len = Array::checked_len(&shape)?;
    let mut values = encoding.read(&mut reader, len)?;
    if header.order() == Order::Fortran {
        let place = |mut index: usize| {
            shape.iter().zip(header.strides()).rev().fold(0, |place, (&len, &stride)| {
                let along = index % len;
                index /= len;
                place + along * stride as usize
            })
        };
        values = values.pick((0..len).map(place));
    }
    Ok(Array { shape, values })
}

/// Memory-maps the array, if it is in row-major order.
pub fn map(reader: &mut BufReader<File>) -> Problem<Option<Array>> {
    let header = header(reader)?;
    let (shape, encoding) = shape_and_encoding(&header)?;
    let start = reader.stream_position().map_err(damaged)?;
    if header.order() == Order::C { Mapped::array(reader.get_ref(), start, shape, encoding) } else { Ok(None) }
}

/// Reads the array called `name`, or else the only one, or else the only one with two or more axes.
pub fn read_archive(reader: impl Read + Seek, name: Option<&str>) -> Problem<Array> {
    let mut archive = ZipArchive::new(reader).map_err(|error| damaged(error.into()))?;
    let mut arrays = Vec::new();
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index).map_err(|error| damaged(error.into()))?;
        if let Some(name) = String::from_utf8_lossy(entry.name_raw()).strip_suffix(".npy").map(str::to_owned) {
            arrays.push((name, index, header(&mut entry).map_or(0, |it| it.shape().len())));
        }
    }
    let suits = |(own, _, rank): &&(String, usize, usize)| name.map_or(arrays.len() == 1 || *rank > 1, |it| it == own);
    let names = arrays.iter().map(|(name, ..)| name.as_str()).collect::<Vec<_>>().join(", ");
    match arrays.iter().filter(suits).collect::<Vec<_>>()[..] {
        [&(_, index, _)] => {
            let mut entry = BufReader::new(archive.by_index(index).map_err(|error| damaged(error.into()))?);
            let array = read(&mut entry)?;
            // The checksum is verified at the end of the entry.
            io::copy(&mut entry, &mut io::sink()).map_err(damaged)?;
            Ok(array)
        }
        _ if arrays.is_empty() => Err("it is a zip archive with no NumPy array in it. Unpack it first".into()),
        _ => Err(format!("it holds the arrays {names}. Name one after a colon, as in FILE.npz:{}", arrays[0].0)),
    }
}

pub fn write(array: &Array, writer: impl Write) -> io::Result<()> {
    fn typed<T: AutoSerialize + Copy>(values: &[T], shape: &[usize], writer: impl Write) -> io::Result<()> {
        let shape: Vec<u64> = shape.iter().map(|&axis| axis as u64).collect();
        let mut file = npyz::WriteOptions::new().default_dtype().shape(&shape).writer(writer).begin_nd()?;
        file.extend(values.iter().copied())?;
        file.finish()
    }
    macro_rules! each {
        ($($variant:ident)*) => {
            match &array.values {
                $(Values::$variant(values) => typed(values, &array.shape, writer),)*
                Values::Mapped(file) => write(&Array { shape: array.shape.clone(), values: file.load_all() }, writer),
            }
        };
    }
    each!(U8 I8 U16 I16 U32 I32 U64 I64 F32 F64)
}

/// Writes an archive of one array, under the name that `numpy.savez` would give it.
pub fn write_archive(array: &Array, writer: impl Write + Seek) -> io::Result<()> {
    let mut archive = zip::ZipWriter::new(writer);
    archive.start_file("arr_0.npy", zip::write::SimpleFileOptions::default().large_file(true))?;
    let mut entry = io::BufWriter::new(&mut archive);
    write(array, &mut entry)?;
    entry.flush()?;
    drop(entry);
    archive.finish()?;
    Ok(())
}
