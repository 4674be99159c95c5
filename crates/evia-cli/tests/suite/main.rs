//! The program as a user runs it.

mod compare;
#[cfg(unix)]
mod completions;
mod formats;
mod images;
mod impute;
mod inpaint;
mod public;
mod refusals;
mod regress;
mod report;
mod reproduce;
mod runs;
mod score;
mod solve;
mod support;
