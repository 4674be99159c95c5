//! Trains on a table in memory, and fills its gaps.

use evia::data::table::{DataFrame, Series};
use evia::data::{Data, Reading};
use evia::task::{self, Purpose, TrainRequest};

fn main() -> evia::Result<()> {
    let celsius: Vec<f64> = (0..300).map(|day| 12.0 + 15.0 * f64::from(day).sin()).collect();
    let fahrenheit = |day: usize| 32.0 + 1.8 * celsius[day];
    let logged = (0..300).map(|day| if day % 50 == 7 { f64::NAN } else { fahrenheit(day) }).collect();
    let frame = DataFrame {
        names: Some(vec!["celsius".into(), "fahrenheit".into()]),
        columns: [celsius.clone(), logged].map(|values| Series { values, texts: None, kind: None }).into(),
    };

    // `evia::data::read` gives the same from a file. The `()` is a watcher that hears nothing of the progress.
    let data = Data::from_frame(frame, &Reading::default(), None)?;
    let fitted = task::train_in_memory(&TrainRequest::default(), &data, Purpose::Keep, &mut ())?.fitted;
    let Data::Table(table) = &data else { unreachable!("a frame is a table") };
    let (fills, _) = task::impute(&fitted, table, 0, &mut ())?;

    for (day, fill) in fills.0[1].iter().enumerate().filter(|(_, fill)| !fill.is_nan()) {
        println!("day {day}: filled with {fill:.1}, and was {:.1}", fahrenheit(day));
        assert!((fill - fahrenheit(day)).abs() < 2.0);
    }
    Ok(())
}
