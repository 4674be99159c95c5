//! Reads Arrow's own files and streams, and joins the batches of any typed file into one.

use std::io::{Read, Seek};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch, RecordBatchReader, new_empty_array};
use arrow::compute::concat;
use arrow::datatypes::SchemaRef;
use arrow::ipc::reader::{FileReader, StreamReader};

use super::dictionary::{self, Categorical};
use super::{Outcome, check_size};

pub fn file(reader: impl Read + Seek) -> Outcome<RecordBatch> {
    all_of(FileReader::try_new(reader, None)?)
}

pub fn stream(reader: impl Read) -> Outcome<RecordBatch> {
    all_of(StreamReader::try_new(reader, None)?)
}

fn all_of(reader: impl RecordBatchReader) -> Outcome<RecordBatch> {
    join(reader.schema(), reader.map(|batch| Ok(batch?)))
}

/// One batch with the rows of all. Each column's pieces are freed as it is joined.
pub fn join(schema: SchemaRef, batches: impl Iterator<Item = Outcome<RecordBatch>>) -> Outcome<RecordBatch> {
    let (mut columns, mut rows) = (vec![Vec::<ArrayRef>::new(); schema.fields().len()], 0);
    for batch in batches {
        let batch = batch?;
        rows += batch.num_rows() as u64;
        check_size(rows, columns.len())?;
        columns.iter_mut().zip(batch.columns()).for_each(|(pieces, piece)| pieces.push(Arc::clone(piece)));
    }
    let join = |(pieces, field): (Vec<ArrayRef>, &Arc<arrow::datatypes::Field>)| -> Outcome<ArrayRef> {
        match &pieces[..] {
            [] => Ok(new_empty_array(field.data_type())),
            [only] => Ok(Arc::clone(only)),
            // The library's own merge would drop unused levels, and reorder the others.
            _ if dictionary::has_labels(field.data_type()) => Categorical::of(&pieces)?.into_array(field.data_type()),
            _ => Ok(concat(&Vec::from_iter(pieces.iter().map(|piece| piece as &dyn Array)))?),
        }
    };
    let columns = columns.into_iter().zip(schema.fields()).map(join).collect::<Outcome<_>>()?;
    Ok(RecordBatch::try_new(schema, columns)?)
}
