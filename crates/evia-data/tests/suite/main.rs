//! The readers and writers, on files as people save them.

mod files;
mod layout;
mod notation;
mod rules;
mod tables;
mod workbooks;

/// Seeded and quick, with no file of regressions.
fn property_cases(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
