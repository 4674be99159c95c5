//! The rules that are found in a table, those that must not be, and those that a user states.

use evia_data::Reading;
use evia_data::table::{Enforcer, Fields};
use evia_stats::random::{Generator, Key};
use proptest::prelude::*;
use rand::RngExt;

use crate::property_cases;
use crate::tables::read_with;

fn text(header: &str, rows: usize, seed: u64, mut line: impl FnMut(&mut Generator) -> String) -> String {
    let generator = &mut Key::new(seed).generator();
    (0..rows).fold(header.to_owned(), |text, _| format!("{text}\n{}", line(generator))) + "\n"
}

fn fields(text: &str, rules: &[&str]) -> Result<Fields, String> {
    let reading = Reading { rules: rules.iter().map(|&rule| rule.into()).collect(), ..Reading::default() };
    Fields::of(&read_with(text, &reading)?, &reading).map_err(|error| error.to_string())
}

#[track_caller]
fn assert_found(text: &str, expected: &[&str]) {
    assert_eq!(fields(text, &[]).unwrap().describe_rules(), expected);
}

/// Roughly normal, about zero.
fn bell(generator: &mut Generator) -> f64 {
    (0..3).map(|_| generator.random_range(-1.0..1.0)).sum()
}

fn bodies(rows: usize) -> String {
    text("kg,cm,bmi,sex,births", rows, 0, |it| {
        let (kg, cm, is_male) = (75.0 + 12.0 * bell(it), 170.0 + 9.0 * bell(it), it.random_bool(0.5));
        let births = if is_male || it.random_bool(0.1) { String::new() } else { it.random_range(0..4).to_string() };
        format!("{kg:.1},{cm:.1},{:.1},{},{births}", 1e4 * kg / cm / cm, if is_male { "male" } else { "female" })
    })
}

#[test]
fn rounding_and_a_few_typing_errors_hide_no_rule() {
    let orders = text("net,tax,freight,total", 200, 0, |it| {
        let [net, tax, freight] = [200.0, 30.0, 20.0].map(|mean| mean * (1.0 + 0.3 * bell(it)));
        let slip = if it.random_bool(0.02) { 10.0 } else { 1.0 };
        format!("{net:.2},{tax:.2},{freight:.2},{:.2}", slip * (net + tax + freight))
    });
    assert_found(&orders, &["total = net + tax + freight"]);
    assert_found(&bodies(300), &["bmi = 10000 * kg / cm^2", "births does not apply where sex is \"male\""]);

    let places = text("city,country", 300, 0, |it| {
        let city = it.random_range(0..9);
        format!("town {city},land {}", if it.random_bool(0.01) { (city / 3 + 1) % 3 } else { city / 3 })
    });
    assert_found(&places, &["city determines country"]);
}

#[test]
fn a_bound_comes_from_a_pile_or_a_natural_limit_and_not_from_the_extreme() {
    let marks = text("capped,free,correlation", 400, 0, |it| {
        format!("{:.2},{:.2},{:.3}", (40.0 + 8.0 * bell(it)).min(47.5), 40.0 + 8.0 * bell(it), bell(it).tanh())
    });
    assert_found(&marks, &["capped <= 47.5", "-1 <= correlation <= 1"]);
}

proptest! {
    #![proptest_config(property_cases(150))]

    /// The columns are strongly related, and gaps depend on a group, but nothing is exact.
    #[test]
    fn chance_invents_no_rule(seed: u64, doublings in 0..7, keys in 2..40u32) {
        let table = text("a,b,c,item,other,key,group,flag,sparse", 6usize << doublings, seed, |it| {
            let [a, b] = [50.0, 20.0].map(|mean| mean + 5.0 * bell(it));
            let item = |it: &mut Generator| (3.0 + (a - 50.0) / 10.0 + bell(it)).round().clamp(1.0, 5.0);
            let (key, flag) = (it.random_range(0..keys), it.random_bool(0.3));
            let group = if it.random_bool(0.7) { key % 3 } else { it.random_range(0..3) };
            let is_gap = it.random_bool(if flag { 0.7 } else { 0.2 });
            let sparse = if is_gap { String::new() } else { format!("{:.2}", 9.0 + bell(it)) };
            let c = a + b + 0.5 * bell(it);
            format!("{a:.2},{b:.2},{c:.2},{},{},k{key},g{group},{},{sparse}", item(it), item(it), u8::from(flag))
        });
        let found = fields(&table, &[]).unwrap();
        prop_assert!(found.rules.is_empty(), "{:?}", found.describe_rules());
    }
}

#[test]
fn a_stated_rule_is_solved_for_any_of_its_cells() {
    let found = fields(&bodies(12), &["BMI = kg / (cm / 100)^2", "births if sex == \"Female\""]).unwrap();
    let rules = Enforcer::new(&found);
    for cell in 0..3 {
        let (whole, mut row) = ([81.0, 180.0, 25.0, f64::NAN, f64::NAN], [81.0, 180.0, 25.0, f64::NAN, f64::NAN]);
        row[cell] = f64::NAN;
        assert_eq!((rules.derive(&mut row), row[cell]), (vec![cell], whole[cell]));
    }
    let applies = [0.0, 1.0].map(|sex| rules.applies(&[81.0, 180.0, 25.0, sex, f64::NAN], 4));
    assert!(applies[0] != applies[1]);
}

#[test]
fn a_typing_error_does_not_spread_through_an_equation() {
    let found = fields(&bodies(300), &[]).unwrap();
    let mut row = [120.0, f64::NAN, 14.0, 0.0, 1.0];
    assert!(Enforcer::new(&found).derive(&mut row).is_empty());
}

#[test]
fn a_bad_rule_is_refused_with_its_cause() {
    let deep = format!("kg = {}cm{}", "(".repeat(100), ")".repeat(100));
    for (rule, words) in [
        ("kg = cm", "100 of the 100 rows"),
        ("kg > 80", "break it"),
        ("kg = weight", "`weight` is no modelled column"),
        ("kg = (cm", "`)` was expected"),
        ("kg", "was expected at its end"),
        ("kg = sex + 1", "has no arithmetic"),
        ("births if sex == \"other\"", "has no category `other`"),
        ("missing(kg) < cm", "a number"),
        ("9 < missing(kg) < 5", "leave no value"),
        ("1 < 2", "names no column"),
        (&deep, "limit"),
    ] {
        let message = fields(&bodies(100), &[rule]).unwrap_err();
        assert!(message.contains(words), "{rule}: {message}");
    }
}
