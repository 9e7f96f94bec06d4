//! The `render` command, which prints the objects that the controller would apply, from files that `validate` accepts.

use std::collections::HashMap;
use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use machinery::field::Reason;
use machinery::metadata;
use oam::render::{self, EmptyLiveState, Reference};
use serde_json::Value;

use super::printer::{Output, Printer};
use super::report::printable;
use super::{InputFlags, exit_not_checked, read_and_check};
use crate::cli::Failure;

#[derive(clap::Args)]
#[command(after_help = "Exits with 0 if all is rendered, 1 if something is not, and 2 if a flag or a path is wrong.")]
pub struct RenderFlags {
    #[command(flatten)]
    input: InputFlags,

    /// How to print the objects.
    #[arg(long, short, value_enum, value_name = "FORMAT", default_value = "yaml")]
    output: Output,
}

/// The configuration that first rendered each object. Configurations come in the order of their namespaces, so
/// this holds only the objects of one namespace.
#[derive(Default)]
struct Owners {
    namespace: String,
    by_object: HashMap<[String; 3], String>,
}

impl Owners {
    /// Returns the name of the object's owner, which is `configuration` unless another came first.
    fn claim(&mut self, object: &Reference, configuration: &Value) -> &str {
        let namespace = metadata::text(configuration, "namespace");
        if self.namespace != namespace {
            *self = Owners { namespace: namespace.to_owned(), by_object: HashMap::new() };
        }
        self.by_object.entry(object.identity()).or_insert_with(|| metadata::text(configuration, "name").to_owned())
    }
}

/// Runs `render`.
pub fn run(flags: &RenderFlags) -> ExitCode {
    render_all(flags).unwrap_or_else(exit_not_checked)
}

fn render_all(flags: &RenderFlags) -> Result<ExitCode, Failure> {
    let (report, cluster) = read_and_check(&flags.input)?;
    let mut errors = io::stderr().lock();
    if report.summary.errors > 0 {
        report.write_text(false, &mut errors)?;
        return Ok(ExitCode::FAILURE);
    }
    if cluster.configurations().len() == 0 {
        return Err("the input holds no ApplicationConfiguration".into());
    }
    let mut printer = Printer::new(io::stdout().lock(), flags.output);
    let mut owners = Owners::default();
    let mut is_all_rendered = true;
    for configuration in cluster.configurations() {
        let configuration = &configuration?;
        let name = metadata::text(configuration, "name");
        let rendering = render::render(configuration, &cluster.library, &cluster.kinds, &EmptyLiveState);
        for diagnostic in rendering.diagnostics() {
            let is_failure = diagnostic.reason != Reason::Warning;
            let severity = if is_failure { "error" } else { "warning" };
            writeln!(errors, "{severity}: {name}: {}", printable(&diagnostic.message))?;
            is_all_rendered &= !is_failure;
        }
        for object in rendering.objects() {
            let reference = Reference::to(object);
            let owner = owners.claim(&reference, configuration);
            if owner == name {
                printer.print(object);
                continue;
            }
            let fault = format!("the {reference} belongs to the ApplicationConfiguration {owner} already");
            writeln!(errors, "error: {name}: {}; choose another instanceName or metadata.name", printable(&fault))?;
            is_all_rendered = false;
        }
    }
    match printer.finish() {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(format!("cannot write the result: {error}").into()),
        _ => Ok(if is_all_rendered { ExitCode::SUCCESS } else { ExitCode::FAILURE }),
    }
}
