//! What a model remembers of its data's form.

use serde::{Deserialize, Serialize};

use super::table::Fields;
use crate::images::Pixels;
use crate::{Data, Error, Result};

/// The map between a file's values and the model's units.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Schema {
    /// The shape and the value range of images.
    Images(Pixels),
    /// The columns of a table.
    Table(Fields),
}

impl Schema {
    /// The schema of images, if it is one.
    pub fn pixels(&self) -> Option<&Pixels> {
        if let Self::Images(pixels) = self { Some(pixels) } else { None }
    }

    /// The schema of a table, if it is one.
    pub fn fields(&self) -> Option<&Fields> {
        if let Self::Table(fields) = self { Some(fields) } else { None }
    }

    /// Refuses a table for a model of images, and images for a model of a table.
    pub fn require_kind(&self, data: &Data) -> Result<()> {
        let problem = match (self, data) {
            (Self::Images(_), Data::Table(_)) => {
                "the data is a table, but the model was trained on images. Give it [N, H, W] or a folder"
            }
            (Self::Table(_), Data::Images(_)) => {
                "the data holds images, but the model was trained on a table. Give it one"
            }
            _ => return Ok(()),
        };
        Err(Error::Data(problem.into()))
    }

    /// The [`Data::fingerprint`] that `data` would have with its columns in the order of training.
    pub fn fingerprint(&self, data: &Data) -> u64 {
        let (Self::Table(fields), Data::Table(table)) = (self, data) else { return data.fingerprint() };
        fields.places(table).map_or_else(|_| data.fingerprint(), |places| table.fingerprint_of(places.into_iter()))
    }
}
