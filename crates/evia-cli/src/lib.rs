//! The command line of evia: arguments, progress and exit codes around the library's tasks.

mod commands;
mod console;
mod fitting;
mod options;
mod outcome;
#[cfg(feature = "mpi")]
mod ranks;
mod reading;
mod wording;

use std::ffi::OsString;

use clap::Parser;

use crate::commands::Command;
use crate::console::Console;
use crate::options::Global;
pub use crate::wording::flag;

/// Imputation, inpainting, anomaly detection and more, by autoencoders that give a posterior distribution.
#[derive(Parser)]
#[command(name = "evia", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

/// Runs a command line, whose first word is the program's name.
///
/// Returns the exit code: 0 for success, 1 for bad input, 2 for bad usage, and 130 for training that was stopped.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let arguments = Vec::from_iter(arguments);
    let Cli { command, global } = match Cli::try_parse_from(&arguments) {
        Ok(cli) => cli,
        Err(error) => {
            let _ = error.print();
            return error.exit_code() as u8;
        }
    };
    let mut console = Console::new(&global);
    let job = || {
        global.choose_device()?;
        global.thread_pool()?.install(|| command.run(&global, &mut console).and_then(|()| console.finish()))
    };
    #[cfg(feature = "mpi")]
    let job = || ranks::with_mpi(&arguments, job);
    match job() {
        Ok(()) if console.was_stopped() => 130,
        Ok(()) => 0,
        Err(error) => {
            console.fail(&error);
            if matches!(error, evia::Error::Setting(_)) { 2 } else { 1 }
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn the_help_of_every_command_has_examples_that_parse() {
        for command in Cli::command().get_subcommands() {
            let help = command.get_after_help().expect("an example").to_string();
            for example in help.split_once(": ").unwrap().1.split("; ") {
                let words: Vec<&str> = example.split_whitespace().take_while(|&word| word != ">").collect();
                assert_eq!(words[..2], ["evia", command.get_name()]);
                assert!(Cli::try_parse_from(words).is_ok(), "{example}");
            }
        }
    }
}
