//! NumPy's npy and npz files.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};

use npyz::{AutoSerialize, DType, NpyFile, NpyHeader, Order, TypeChar, WriterBuilder};
use zip::ZipArchive;

use super::mapped::Encoding;
use super::read::damaged;
use super::{Array, Mapped, Values};

pub fn read(reader: impl Read) -> Result<Array, String> {
    let file = NpyFile::new(reader).map_err(damaged)?;
    let shape: Vec<usize> = file.shape().iter().map(|&axis| axis as usize).collect();
    Array::checked_len(&shape)?;
    let dtype = file.dtype();
    let kind = if let DType::Plain(plain) = &dtype { Some((plain.type_char(), plain.size_field())) } else { None };
    let values = match kind {
        Some((TypeChar::Bool, _)) => body(file, &shape, |flag: bool| u8::from(flag)),
        Some((TypeChar::Uint, 1)) => body(file, &shape, |value: u8| value),
        Some((TypeChar::Uint, 2)) => body(file, &shape, |value: u16| value),
        Some((TypeChar::Uint, 4)) => body(file, &shape, |value: u32| value),
        Some((TypeChar::Uint, 8)) => body(file, &shape, |value: u64| value),
        Some((TypeChar::Int, 1)) => body(file, &shape, |value: i8| value),
        Some((TypeChar::Int, 2)) => body(file, &shape, |value: i16| value),
        Some((TypeChar::Int, 4)) => body(file, &shape, |value: i32| value),
        Some((TypeChar::Int, 8)) => body(file, &shape, |value: i64| value),
        Some((TypeChar::Float, 2)) => body(file, &shape, half::f16::to_f32),
        Some((TypeChar::Float, 4)) => body(file, &shape, |value: f32| value),
        Some((TypeChar::Float, 8)) => body(file, &shape, |value: f64| value),
        _ => Err(format!("its type {} is not plain numbers. Save it after .astype(\"float64\")", dtype.descr())),
    }?;
    Ok(Array { shape, values })
}

/// The array in a file that can be mapped, which takes plain numbers in row-major order.
pub fn map(reader: &mut BufReader<File>) -> Result<Option<Array>, String> {
    let header = NpyHeader::from_reader(&mut *reader).map_err(damaged)?;
    let encoding = if let DType::Plain(plain) = header.dtype() { Encoding::named(&plain.to_string()) } else { None };
    let Some(encoding) = encoding.filter(|_| header.order() == Order::C) else { return Ok(None) };
    let (start, shape) = (reader.stream_position().map_err(damaged)?, header.shape().iter().map(|&axis| axis as usize));
    Mapped::array(reader.get_ref(), start, shape.collect(), encoding)
}

fn body<S: npyz::Deserialize, T: Copy>(
    file: NpyFile<impl Read>,
    shape: &[usize],
    convert: impl Fn(S) -> T,
) -> Result<Values, String>
where
    Values: From<Vec<T>>,
{
    let (order, strides) = (file.order(), file.strides().to_vec());
    // Pushing one by one, memory grows with what is really there and not with what the header claims.
    let mut stored = Vec::new();
    for value in file.data::<S>().map_err(|error| error.to_string())? {
        stored.push(convert(value.map_err(damaged)?));
    }
    if order == Order::C {
        return Ok(stored.into());
    }
    let place = |mut index: usize| {
        shape.iter().zip(&strides).rev().fold(0, |place, (&len, &stride)| {
            let along = index % len;
            index /= len;
            place + along * stride as usize
        })
    };
    Ok((0..stored.len()).map(|index| stored[place(index)]).collect::<Vec<T>>().into())
}

/// Reads the array called `name`, or else the only one, or else the only one with two or more axes.
pub fn read_archive(reader: impl Read + Seek, name: Option<&str>) -> Result<Array, String> {
    let mut archive = ZipArchive::new(reader).map_err(|error| damaged(error.into()))?;
    let mut arrays = Vec::new();
    for index in 0..archive.len() {
        let entry = archive.by_index(index).map_err(|error| damaged(error.into()))?;
        if let Some(name) = String::from_utf8_lossy(entry.name_raw()).strip_suffix(".npy").map(str::to_owned) {
            arrays.push((name, index, NpyFile::new(entry).map_or(0, |file| file.shape().len())));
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
