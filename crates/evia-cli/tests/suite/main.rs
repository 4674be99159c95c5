//! The program as a user runs it.

mod compare;
mod images;
mod impute;
mod inpaint;
mod public;
mod refusals;
mod regress;
mod reproduce;
mod runs;
mod score;
mod support;
