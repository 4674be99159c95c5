//! The program as a user runs it.

mod images;
mod refusals;
mod runs;
mod support;
