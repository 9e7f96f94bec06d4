//! `render`: the objects that the controller would apply, from files that `validate` accepts.

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use super::printer::{Output, Printer};
use super::report::printable;
use super::{InputFlags, examine, no_verdict};
use crate::cli::Failure;
use crate::machinery::metadata;
use crate::oam::render::{self, EmptyWorld};

#[derive(clap::Args)]
#[command(after_help = "Exits with 0 if all is rendered, 1 if something is not, and 2 if a flag or a path is wrong.")]
pub struct RenderFlags {
    #[command(flatten)]
    input: InputFlags,

    /// How to print the objects.
    #[arg(long, short, value_enum, value_name = "FORMAT", default_value = "yaml")]
    output: Output,
}

pub fn run(flags: &RenderFlags) -> ExitCode {
    render_all(flags).unwrap_or_else(no_verdict)
}

fn render_all(flags: &RenderFlags) -> Result<ExitCode, Failure> {
    let (report, cluster) = examine(&flags.input)?;
    let mut errors = io::stderr().lock();
    if report.summary.errors > 0 {
        report.write_text(false, &mut errors)?;
        return Ok(ExitCode::FAILURE);
    }
    if cluster.configurations().len() == 0 {
        return Err("the input holds no ApplicationConfiguration".into());
    }
    let mut printer = Printer::new(io::stdout().lock(), flags.output);
    let mut is_whole = true;
    for configuration in cluster.configurations() {
        let configuration = &configuration?;
        let rendering = render::render(configuration, &cluster.library, &cluster.kinds, &EmptyWorld);
        for remark in rendering.remarks() {
            let severity = if remark.is_failure { "error" } else { "warning" };
            writeln!(errors, "{severity}: {}: {}", metadata::text(configuration, "name"), printable(&remark.message))?;
            is_whole &= !remark.is_failure;
        }
        rendering.objects().for_each(|object| printer.print(object));
    }
    match printer.finish() {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(format!("cannot write the result: {error}").into()),
        _ => Ok(if is_whole { ExitCode::SUCCESS } else { ExitCode::FAILURE }),
    }
}
