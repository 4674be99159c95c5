//! The program as a user runs it.

mod images;
mod impute;
mod inpaint;
mod public;
mod refusals;
mod runs;
mod support;
