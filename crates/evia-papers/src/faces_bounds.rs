//! Section K.3's comparison of convergence, on any folder of photographs.

use evia::data::{self, Array, Data, Reading, Values};
use evia::{Error, Result};

use super::Lab;
use super::trial::{BOUNDS, Corpus, convergence, tabulate};

const NARROWED: &str =
    "channels=8,16,32,64,128 hidden=128 latent=32 batch_size=16 steps=1200 checkpoint_every=250 learning_rate=0.002";

pub fn run(lab: &mut Lab) -> Result<()> {
    let corpus = Corpus::new(lab, || split(lab))?;
    let settings = format!("preset:paper-faces {}", lab.scale(NARROWED, "steps=100000"));
    let trials = corpus.trials(lab, &settings, &BOUNDS, lab.scale(34, 2000))?;
    tabulate(lab, "bounds", "Five draws, on the network of Table SM 1.", &trials.iter().collect::<Vec<_>>())?;
    convergence(lab, "convergence", &trials)?;
    trials.iter().filter(|it| it.name == "glbo").try_for_each(|trial| corpus.pictures(lab, trial))
}

/// The photographs at 64 by 64, with every twentieth set aside for testing.
pub fn split(lab: &Lab) -> Result<[Array; 2]> {
    let (path, reading) = (lab.data()?, Reading { size: Some([64; 2]), crop: true, ..Reading::default() });
    let array = match data::read(path, &reading, None)? {
        Data::Images(images) if images.array.rows() >= 40 => images.array,
        _ => return Err(Error::File { path: path.into(), problem: "give a folder of at least 40 photographs".into() }),
    };
    Ok([false, true].map(|is_test| {
        let (rows, mut values) =
            ((0..array.rows()).filter(|row| (row % 20 == 0) == is_test), Values::empty(array.values.dtype()));
        rows.clone().for_each(|row| array.each_in_row(row, |value| values.extend(std::iter::once(value))));
        Array { shape: [&[rows.count()], &array.shape[1..]].concat(), values }
    }))
}
