//! Cell distributions and joint draws, against data whose conditionals are known in closed form.

use evia_stats::conditional::{Column, Conditionals, Members, Sample, Support};
use evia_stats::random::{Generator, Key};
use evia_stats::{Split, average, classifier_auc, moments};
use rand::RngExt;
use rand_distr::StandardNormal;
use statrs::distribution::{Continuous, ContinuousCDF, Normal};

const ANY: Support = Support::Between([-30.0, 30.0]);
const GAP: f64 = f64::NAN;

fn normal(generator: &mut Generator) -> f64 {
    generator.sample(StandardNormal)
}

fn sample(count: usize, supports: &[Support], mut row: impl FnMut(&mut Generator) -> Vec<f64>) -> Sample {
    let generator = &mut Key::new(1).generator();
    let rows = Vec::from_iter((0..count).map(|_| row(generator)));
    let column = |(group, support): (usize, &Support)| Column {
        support: support.clone(),
        codes: Vec::new(),
        values: rows.iter().map(|row| row[group]).collect(),
        censored: Vec::new(),
        scaler: None,
        group,
        determinants: Vec::new(),
    };
    let split = Split::random(count, 8, 0.0, 0);
    Sample {
        columns: supports.iter().enumerate().map(column).collect(),
        weights: split.weights.chunks(count).map(|own| own.iter().map(|&it| f32::from(it) / 2.0).collect()).collect(),
        centres: (0..8).map(|member| rows.iter().skip(20 * member).take(64).cloned().collect()).collect(),
    }
}

/// Given x, both y and z are normal about it with a variance of 1, and their covariance is 0.64.
fn gaussian() -> Conditionals {
    let row = |generator: &mut Generator| {
        let [x, shared, a, b] = [0; 4].map(|_| normal(generator));
        let row = [x, x + 0.8 * shared + 0.6 * a, x + 0.8 * shared + 0.6 * b];
        row.map(|value| if generator.random_bool(0.2) { GAP } else { value }).to_vec()
    };
    Conditionals::fit(sample(4000, &[ANY; 3], row), 32, Key::new(0))
}

#[test]
fn a_cell_has_the_gaussian_conditional() {
    let (model, exact) = (gaussian(), Normal::new(1.0, 1.0).unwrap());
    let mut query = model.query(Members::Among(0));
    query.condition(vec![1.0, GAP, GAP], false);
    let mut found = query.predict(1, None);
    assert!((found.estimate() - 1.0).abs() < 0.1 && (found.spread() - 1.0).abs() < 0.1);
    for level in [0.05, 0.3, 0.5, 0.95] {
        let value = exact.inverse_cdf(level);
        assert!((found.quantile(level) - value).abs() < 0.2, "{level}");
        assert!((found.log_density(value) - exact.ln_pdf(value)).abs() < 0.4, "{level}");
    }
    let integral: f64 = (-8000..8000).map(|step| 1e-3 * found.log_density(1e-3 * f64::from(step)).exp()).sum();
    assert!((integral - 1.0).abs() < 0.01, "{integral}");

    // The mean of a normal distribution below a limit follows from Mills' ratio.
    found.truncate([f64::MIN, 0.5]);
    assert!((found.estimate() - (1.0 - exact.pdf(0.5) / exact.cdf(0.5))).abs() < 0.1);
    assert!(found.quantile(0.999) <= 0.5);

    query.observe(2, 2.0);
    let found = query.predict(1, None);
    assert!((found.estimate() - 1.64).abs() < 0.12 && (found.spread() - (1.0 - 0.64f64.powi(2)).sqrt()).abs() < 0.1);
}

#[test]
fn the_draws_of_a_row_are_joint() {
    let (model, generator) = (gaussian(), &mut Key::new(2).generator());
    let product = |number: usize| {
        let (mut query, x) = (model.query(Members::Draw(number)), normal(generator));
        query.condition(vec![x, GAP, GAP], false);
        let y = query.predict(1, None).quantile(generator.random());
        query.observe(1, y);
        (y - x) * (query.predict(2, None).quantile(generator.random()) - x)
    };
    let covariance = average((0..8000).map(product));
    assert!((covariance - 0.64).abs() < 0.07, "{covariance}");
}

#[test]
fn a_wide_category_and_its_number_follow_bayes_rule() {
    // The number is normal about 3 times the level, so half way between two levels they are equally likely.
    let row = |generator: &mut Generator| {
        let level = f64::from(generator.random_range(0..7));
        let row = [level, 3.0 * level + normal(generator), normal(generator)];
        row.map(|value| if generator.random_bool(0.2) { GAP } else { value }).to_vec()
    };
    let model = Conditionals::fit(sample(4000, &[Support::Levels(7), ANY, ANY], row), 32, Key::new(0));
    let mut query = model.query(Members::Among(0));
    for (number, expected) in [(7.5, [0.5, 0.5]), (6.0, [0.978, 0.011])] {
        query.condition(vec![GAP, number, 0.0], false);
        let found = query.predict(0, None);
        assert!(found.probabilities()[2..4].iter().zip(expected).all(|(p, q)| (p - q).abs() < 0.15), "{found:?}");
    }
    query.condition(vec![GAP, GAP, 0.0], false);
    assert!((query.predict(1, None).spread() - 37f64.sqrt()).abs() < 0.6);
    query.observe(0, 5.0);
    assert!((query.predict(1, None).estimate() - 15.0).abs() < 0.3);
}

#[test]
fn a_shared_value_has_a_probability_of_its_own_at_either_end() {
    for side in [1.0, -1.0] {
        let row = |generator: &mut Generator| {
            let x = normal(generator);
            vec![x, side * (x + normal(generator) - 1.0).max(0.0)]
        };
        let model = Conditionals::fit(sample(4000, &[ANY; 2], row), 32, Key::new(0));
        let mut query = model.query(Members::Among(0));
        for x in [-1.0, 0.5, 1.5] {
            query.condition(vec![x, GAP], false);
            let found = query.predict(1, None).log_density(0.0).exp();
            assert!((found - Normal::standard().cdf(1.0 - x)).abs() < 0.1, "{found} at {x}");
        }
    }
}

#[test]
fn censored_values_are_learned_from() {
    let mut sample = sample(3000, &[ANY; 2], |generator| {
        let x = normal(generator);
        vec![x, x + 0.5 * normal(generator)]
    });
    let Column { values, censored, .. } = &mut sample.columns[1];
    for (row, value) in values.iter_mut().enumerate().filter(|(_, value)| **value < -0.5) {
        *value = GAP;
        censored.push((row, [f64::MIN, -0.5]));
    }
    let model = Conditionals::fit(sample, 32, Key::new(0));
    let mut query = model.query(Members::Among(0));
    query.condition(vec![-1.5, GAP], false);
    assert!((query.predict(1, None).estimate() + 1.5).abs() < 0.2);
}

#[test]
fn a_wide_table_is_divided_so_that_related_variables_stay_together() {
    let row = |generator: &mut Generator| {
        let first = Vec::from_iter((0..70).map(|_| normal(generator)));
        let second = Vec::from_iter(first.iter().map(|x| x + 0.1 * normal(generator)));
        [first, second].concat()
    };
    let model = Conditionals::fit(sample(300, &[ANY; 140], row), 0, Key::new(0));
    assert!(!model.is_joint() && model.is_valid(&[ANY; 140], 8) && !model.is_valid(&[ANY; 139], 8));
    let mut query = model.query(Members::Among(0));
    query.condition([[1.0; 70], [GAP; 70]].concat(), false);
    let [mean, _] =
        moments(Vec::from_iter((70..140).map(|variable| query.predict(variable, None).estimate())).into_iter());
    assert!((mean - 1.0).abs() < 0.15, "{mean}");
}

#[test]
fn the_two_sample_test_finds_the_auc_of_a_shift() {
    let generator = &mut Key::new(3).generator();
    let mut rows = |shift: f64| {
        Vec::from_iter((0..1500).map(|_| [shift, 0.0, 0.0].map(|mean| (mean + normal(generator)) as f32).to_vec()))
    };
    for shift in [0.0, 1.5] {
        let found = classifier_auc([&rows(0.0), &rows(shift)], Key::new(0));
        assert!((found - Normal::standard().cdf(shift / 2f64.sqrt())).abs() < 0.04, "{found}");
    }
}
