use clap::{Args, CommandFactory};
use clap_complete::Shell;
use evia::Result;
use serde_json::json;

use crate::Cli;
use crate::console::Console;

#[derive(Args)]
pub struct Completions {
    /// The shell to print a completion script for
    shell: Shell,
}

impl Completions {
    pub fn run(self, console: &mut Console) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "evia", &mut script);
        let script = String::from_utf8_lossy(&script);
        console.result(json!({"script": script}), &script);
        Ok(())
    }
}
