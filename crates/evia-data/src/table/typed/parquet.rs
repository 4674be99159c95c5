//! Parquet files.

use parquet::file::properties::EnabledStatistics;
use std::fs::File;
use std::io::Write;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::SchemaRef;
use bytes::Bytes;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowColumnWriter, compute_leaves};
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;
use rayon::prelude::*;

use super::dictionary::{Categorical, has_labels};
use super::{Outcome, check_size, load};

const ROWS_PER_GROUP: usize = 1 << 20;

pub fn read(file: File) -> Outcome<RecordBatch> {
    let metadata = ArrowReaderMetadata::load(&file, Default::default())?;
    let (schema, groups) = (Arc::clone(metadata.schema()), metadata.metadata().row_groups());
    check_size(groups.iter().map(|group| group.num_rows() as u64).fold(0, u64::saturating_add), schema.fields().len())?;
    // A batch that spanned two row groups would lose the order of their dictionaries.
    let reader = |group: usize| -> Outcome<_> {
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file.try_clone()?, metadata.clone());
        Ok(builder.with_row_groups(vec![group]).with_batch_size(ROWS_PER_GROUP).build()?)
    };
    let batches = (0..groups.len()).flat_map(|group| -> Box<dyn Iterator<Item = Outcome<RecordBatch>>> {
        match reader(group) {
            Ok(reader) => Box::new(reader.map(|batch| Ok(batch?))),
            Err(error) => Box::new(std::iter::once(Err(error))),
        }
    });
    load::join(schema, batches)
}

/// One column of a row group, encoded.
enum Chunk {
    Usual(ArrowColumnChunk),
    Labels(Bytes, ColumnCloseResult),
}

pub fn write(
    schema: SchemaRef,
    batches: impl Iterator<Item = Outcome<RecordBatch>>,
    out: impl Write + Send,
) -> Outcome {
    // The library wants a page index for every column or for none, and labels have none.
    let properties = WriterProperties::builder().set_statistics_enabled(EnabledStatistics::Chunk);
    let properties = properties.set_offset_index_disabled(true).set_compression(Compression::SNAPPY).build();
    let (mut file, factory) =
        ArrowWriter::try_new(out, Arc::clone(&schema), Some(properties))?.into_serialized_writer()?;
    let descriptors = file.schema_descr().clone();
    for batch in batches {
        let batch = batch?;
        for start in (0..batch.num_rows()).step_by(ROWS_PER_GROUP) {
            let part = batch.slice(start, ROWS_PER_GROUP.min(batch.num_rows() - start));
            let mut leaves = Vec::new();
            for (field, array) in schema.fields().iter().zip(part.columns()) {
                let labels = has_labels(field.data_type()).then_some(array);
                leaves.extend(compute_leaves(field, array)?.into_iter().map(|leaf| (leaf, labels)));
            }
            let writers = factory.create_column_writers(file.flushed_row_groups().len())?;
            let encode = |(place, ((leaf, labels), mut writer)): (usize, (_, ArrowColumnWriter))| match labels {
                Some(array) => encode_labels(array, descriptors.column(place)),
                None => Ok(Chunk::Usual(writer.write(&leaf).and_then(|()| writer.close())?)),
            };
            let chunks: Vec<Chunk> =
                leaves.into_par_iter().zip(writers).enumerate().map(encode).collect::<Outcome<_>>()?;
            let mut group = file.next_row_group()?;
            for chunk in chunks {
                match chunk {
                    Chunk::Usual(chunk) => chunk.append_to_row_group(&mut group)?,
                    Chunk::Labels(bytes, summary) => group.append_column(&bytes, summary)?,
                }
            }
            group.close()?;
        }
    }
    Ok(file.close().map(drop)?)
}

/// Values of `width` bits, as one bit-packed run of the format's hybrid of run-length encoding and bit-packing.
fn bit_packed(values: impl ExactSizeIterator<Item = u32>, width: usize) -> Vec<u8> {
    let (groups, mut bytes) = (values.len().div_ceil(8), Vec::new());
    prost::encode_length_delimiter(groups << 1 | 1, &mut bytes).expect("a vector grows");
    let start = bytes.len();
    bytes.resize(start + groups * width, 0);
    for (index, value) in values.enumerate() {
        let shifted = (u64::from(value) << (index * width % 8)).to_le_bytes();
        bytes[start + index * width / 8..].iter_mut().zip(shifted).for_each(|(byte, bits)| *byte |= bits);
    }
    bytes
}

/// A column of labels, with all its levels in their order. The library would list those that occur, as they occur,
/// and pandas and R would take that for the order of an ordered factor.
fn encode_labels(array: &ArrayRef, descriptor: ColumnDescPtr) -> Outcome<Chunk> {
    let Categorical { keys, levels, .. } = Categorical::of(std::slice::from_ref(array))?;
    let plain = levels.iter().flat_map(|level| [&(level.len() as u32).to_le_bytes(), level.as_bytes()].concat());
    let (buf, num_values) = (Bytes::from_iter(plain), levels.len() as u32);
    let dictionary = Page::DictionaryPage { buf, num_values, encoding: Encoding::PLAIN, is_sorted: false };

    let mut data = Vec::new();
    if descriptor.max_def_level() > 0 {
        let is_present = bit_packed(keys.iter().map(|key| key.is_some().into()), 1);
        data.extend((is_present.len() as u32).to_le_bytes().into_iter().chain(is_present));
    }
    let width = levels.len().max(2).next_power_of_two().ilog2() as usize;
    data.push(width as u8);
    data.extend(bit_packed(Vec::from_iter(keys.iter().flatten().map(|&key| key as u32)).into_iter(), width));
    let data = Page::DataPage {
        buf: data.into(),
        num_values: keys.len() as u32,
        encoding: Encoding::RLE_DICTIONARY,
        def_level_encoding: Encoding::RLE,
        rep_level_encoding: Encoding::RLE,
        statistics: None,
    };

    let mut sink = TrackedWrite::new(Vec::new());
    let mut pages = SerializedPageWriter::new(&mut sink);
    let mut write = |page: Page| pages.write_page(CompressedPage::new(page.clone(), page.buffer().len()));
    let (_, data) = (write(dictionary)?, write(data)?);
    let bytes = sink.into_inner()?;
    let metadata = ColumnChunkMetaData::builder(descriptor)
        .set_encodings(vec![Encoding::PLAIN, Encoding::RLE, Encoding::RLE_DICTIONARY])
        .set_total_compressed_size(bytes.len() as i64)
        .set_total_uncompressed_size(bytes.len() as i64)
        .set_num_values(keys.len() as i64)
        .set_dictionary_page_offset(Some(0))
        .set_data_page_offset(data.offset as i64)
        .build()?;
    let summary = ColumnCloseResult {
        bytes_written: bytes.len() as u64,
        rows_written: keys.len() as u64,
        metadata,
        bloom_filter: None,
        column_index: None,
        offset_index: None,
    };
    Ok(Chunk::Labels(bytes.into(), summary))
}
