//! The `render` command, which prints the objects that an application runs as, from files that `validate` accepts.

use std::collections::HashMap;
use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use machinery::field::{Diagnostic, FieldPath, Reason};
use machinery::json::kind_of;
use machinery::metadata;
use oam::render::{self, EmptyLiveState, Reference};
use oam::resolve::APPLICATION;
use packages::instance::is_instance;
use serde_json::Value;

use super::check::Cluster;
use super::error::Error;
use super::printer::{Output, Printer};
use super::{InputFlags, exit_not_checked, instances, read_and_check};
use crate::cli::helm_flags::HelmFlags;
use crate::manifests::report::printable;

#[derive(clap::Args)]
#[command(after_help = "Exits with 0 if all is rendered, 1 if something is not, and 2 if a flag or a path is wrong.")]
pub struct RenderFlags {
    #[command(flatten)]
    input: InputFlags,

    /// How to print the objects.
    #[arg(long, short, value_enum, value_name = "FORMAT", default_value = "yaml")]
    output: Output,

    #[command(flatten)]
    helm: HelmFlags,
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

fn render_all(flags: &RenderFlags) -> Result<ExitCode, Error> {
    let (report, cluster) = read_and_check(&flags.input)?;
    let mut errors = io::stderr().lock();
    if report.summary.errors > 0 {
        report.write_text(false, &mut errors).map_err(Error::WriteDiagnostics)?;
        return Ok(ExitCode::FAILURE);
    }
    if cluster.applications().len() == 0 {
        return Err(Error::NothingToRender);
    }
    let mut printer = Printer::new(io::stdout().lock(), flags.output);
    let mut owners = Owners::default();
    let mut is_all_rendered = true;
    for application in cluster.applications() {
        let application = &application?;
        let diagnostics = if kind_of(application) == APPLICATION {
            print_application(application, &cluster, &mut printer)
        } else if is_instance(application) {
            print_instance(application, &cluster, &flags.helm, &mut printer)
        } else {
            print_configuration(application, &cluster, &mut owners, &mut printer)
        };
        for diagnostic in diagnostics {
            let is_failure = diagnostic.reason != Reason::Warning;
            let severity = if is_failure { "error" } else { "warning" };
            let name = metadata::text(application, "name");
            let message = printable(&diagnostic.message);
            writeln!(errors, "{severity}: {name}: {message}").map_err(Error::WriteDiagnostics)?;
            is_all_rendered &= !is_failure;
        }
    }
    match printer.finish() {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Error::WriteResult(error)),
        _ => Ok(if is_all_rendered { ExitCode::SUCCESS } else { ExitCode::FAILURE }),
    }
}

/// Prints the objects of a KubeVela Application. Each message in the result names its own subject.
fn print_application(application: &Value, cluster: &Cluster, printer: &mut Printer<impl Write>) -> Vec<Diagnostic> {
    let rendering = render::application::render(application, &cluster.library, &cluster.kinds, &cluster.version);
    rendering.objects.iter().for_each(|object| printer.print(object));
    let with_field = |diagnostic: Diagnostic| Diagnostic { message: diagnostic.to_string(), ..diagnostic };
    rendering.diagnostics.into_iter().map(with_field).collect()
}

fn print_instance(
    instance: &Value,
    cluster: &Cluster,
    helm: &HelmFlags,
    printer: &mut Printer<impl Write>,
) -> Vec<Diagnostic> {
    match instances::render(instance, cluster, &helm.options()) {
        Ok((objects, notes)) => {
            objects.iter().for_each(|object| printer.print(object));
            notes
        }
        Err(why) => vec![Diagnostic::new(Reason::Invalid, FieldPath::ROOT, why)],
    }
}

/// Prints the objects of a configuration, except those that belong to an earlier one.
fn print_configuration(
    configuration: &Value,
    cluster: &Cluster,
    owners: &mut Owners,
    printer: &mut Printer<impl Write>,
) -> Vec<Diagnostic> {
    let rendering = render::render(configuration, &cluster.library, &cluster.kinds, &EmptyLiveState);
    let mut diagnostics = rendering.diagnostics();
    for object in rendering.objects() {
        let reference = Reference::to(object);
        let owner = owners.claim(&reference, configuration);
        if owner == metadata::text(configuration, "name") {
            printer.print(object);
            continue;
        }
        let fault = format_args!(
            "the {reference} belongs to the ApplicationConfiguration {owner} already; choose another instanceName or metadata.name"
        );
        diagnostics.push(Diagnostic::new(Reason::Duplicate, FieldPath::ROOT, fault));
    }
    diagnostics
}
