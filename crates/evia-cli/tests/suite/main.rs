//! The program as a user runs it.

mod columns;
mod compare;
#[cfg(unix)]
mod completions;
mod damage;
mod devices;
mod faults;
mod formats;
mod hardship;
mod image_files;
mod images;
mod impute;
mod inpaint;
mod mapping;
mod masks;
mod meaning;
mod options;
#[cfg(target_os = "linux")]
mod outputs;
mod privacy;
mod public;
#[cfg(feature = "mpi")]
mod ranks;
mod refusals;
mod regress;
mod report;
mod reproduce;
mod runs;
mod score;
mod solve;
mod support;
mod warnings;
