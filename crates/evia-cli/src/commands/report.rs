use std::path::PathBuf;

use clap::Args;
use evia::run::RunFile;
use evia::task::{self, Run, Watcher};
use evia::{Error, Result, data};
use serde_json::json;

use crate::console::Console;
use crate::options::{Global, Inference};

#[derive(Args)]
pub struct Report {
    /// Recompute the report on this data [default: use the summary that training saved in the run folder]
    #[arg(long)]
    data: Option<PathBuf>,
    /// The HTML file to write [default: report.html in the run folder]
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Allow overwriting a read-only file
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    inference: Inference,
}

impl Report {
    pub fn run(self, global: &Global, console: &mut Console) -> Result<()> {
        let model = &self.inference.model;
        let mut run = Run::load(model)?;
        let Some(out) = self.out.or_else(|| model.is_dir().then(|| RunFile::Report.within(model))) else {
            return Err(Error::Setting("a model file has no folder for its report. Name the page with --out".into()));
        };
        let output = global.outputs(self.force).reading(&self.data).using(Some(model)).claim(&out, &["html", "htm"])?;
        if let Some(path) = &self.data {
            let data;
            (run.fitted, data) = self.inference.load(path, console)?;
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            run.summary = Some(task::summarise(&run.fitted, Some((&name, &data)), console)?);
        } else if !self.inference.set.is_empty() {
            return Err(Error::Setting("other settings need rows to try them on. Add --data".into()));
        }
        let page = run.report(console)?;
        data::write_file(output.path(), page.as_bytes())?;
        console.note(&format!("wrote {}", out.display()));
        console.result(json!({"report": out.to_string_lossy()}), "");
        Ok(())
    }
}
