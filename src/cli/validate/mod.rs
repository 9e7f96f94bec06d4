//! The `validate` command, which checks manifests as the server would but without a cluster, and `render`, which builds
//! on it. `docs/validate.md` is the manual.

mod check;
mod error;
mod instances;
mod inventory;
mod printer;
mod render;
mod save_platform;
mod schemas;

use std::collections::HashMap;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use apiserver::FieldValidation;
use apiserver::offline::Rules;
use oam::render::application::ClusterVersion;
use oam::resolve::{Strictness, VELA_NAMESPACE};

use self::check::Cluster;
pub use self::error::Error;
use self::inventory::{Inventory, MemoryLimitExceeded, Provenance};
pub use self::render::{RenderFlags, run as render};
use super::cluster_flags::ClusterFlags;
use super::flag_values::namespace;
use super::platform_flags::PlatformFlags;
use super::tasks;
use crate::manifests::report::{self, Report};
use crate::manifests::{self, Reader, Source};
use crate::service_packages::GivenPackages;

/// The exit code when the input could not be checked, which is the same as for a mistake in the flags.
const EXIT_NOT_CHECKED: u8 = 2;

#[derive(clap::Args)]
#[command(after_help = "Exits with 0 if all is valid, 1 if there are faults, and 2 if a flag or a path is wrong.")]
pub struct ValidateFlags {
    #[command(flatten)]
    input: InputFlags,

    /// Exit with 1 if there are warnings.
    #[arg(long)]
    warnings_as_errors: bool,

    /// How to print the result.
    #[arg(long, short, value_enum, value_name = "FORMAT", default_value = "text")]
    output: Output,

    /// Check nothing, but save a cluster's definitions, schemas and version in this folder, for --definitions.
    #[arg(long, value_name = "DIR", conflicts_with_all = ["paths", "definitions", "warnings_as_errors", "output", "references", "field_validation", "kube_version"])]
    save_platform: Option<PathBuf>,

    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(clap::Args)]
struct InputFlags {
    /// A file, a folder to search for .yaml, .yml and .json files, or - for standard input.
    #[arg(required = true, value_name = "FILE|DIR|-")]
    paths: Vec<PathBuf>,

    /// What to take as installed: definitions, components, CRDs, packages and saved OpenAPI v3 documents. May be repeated.
    #[arg(long, value_name = "FILE|DIR")]
    definitions: Vec<PathBuf>,

    /// The namespace of objects that name none. Left out, it is "default".
    #[arg(long, short, value_parser = namespace)]
    namespace: Option<String>,

    /// What a name that does not resolve counts as, in namespaces whose Namespace is not among the files.
    #[arg(long, value_enum, value_name = "MODE", default_value = "usual")]
    references: References,

    /// What an unknown or repeated field counts as.
    #[arg(long, value_enum, value_name = "MODE", default_value = "strict", ignore_case = true)]
    field_validation: Fields,

    /// The version of Kubernetes that templates see. Left out, it is that of a saved platform, or else 1.34.
    #[arg(long, value_name = "VERSION")]
    kube_version: Option<ClusterVersion>,

    #[command(flatten)]
    platform: PlatformFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum References {
    /// Warn of all.
    Lenient,
    /// Refuse an unknown capability, and warn of a missing component or scope.
    Usual,
    /// Refuse all.
    Strict,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Fields {
    Strict,
    Warn,
    Ignore,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    Text,
    Json,
}

impl InputFlags {
    fn strictness(&self) -> Strictness {
        match self.references {
            References::Lenient => Strictness::Lenient,
            References::Usual => Strictness::Usual,
            References::Strict => Strictness::Strict,
        }
    }

    fn field_validation(&self) -> FieldValidation {
        match self.field_validation {
            Fields::Strict => FieldValidation::Strict,
            Fields::Warn => FieldValidation::Warn,
            Fields::Ignore => FieldValidation::Ignore,
        }
    }

    fn default_namespace(&self, provenance: Provenance, is_kubevela_resource: bool) -> &str {
        let of_inputs = self.namespace.as_deref().unwrap_or("default");
        if provenance == Provenance::Input {
            return of_inputs;
        }
        match self.platform.first_namespace() {
            Some(_) if is_kubevela_resource && self.platform.namespaces().iter().any(|each| each == VELA_NAMESPACE) => {
                VELA_NAMESPACE
            }
            first => first.map_or(of_inputs, String::as_str),
        }
    }

    /// Returns the files to read. A file that both the inputs and `--definitions` reach belongs to the one that names
    /// it more closely, so that either may lie inside the other.
    fn sources(&self) -> Result<Vec<(Source, Provenance)>, manifests::Error> {
        let mut chosen: HashMap<PathBuf, (Source, Provenance)> = HashMap::new();
        for (paths, provenance) in [(&self.paths, Provenance::Input), (&self.definitions, Provenance::Installed)] {
            for source in manifests::sources(paths)? {
                if chosen.get(&source.canonical_path).is_none_or(|(earlier, _)| source.depth < earlier.depth) {
                    chosen.insert(source.canonical_path.clone(), (source, provenance));
                }
            }
        }
        let mut sources: Vec<_> = chosen.into_values().collect();
        sources.sort_by_cached_key(|(source, _)| source.name());
        Ok(sources)
    }
}

/// Runs `validate`.
pub fn run(flags: &ValidateFlags) -> ExitCode {
    validate(flags).unwrap_or_else(exit_not_checked)
}

fn exit_not_checked(error: Error) -> ExitCode {
    let _ = writeln!(io::stderr(), "error: {}", report::printable(&error.to_string()));
    ExitCode::from(EXIT_NOT_CHECKED)
}

fn validate(flags: &ValidateFlags) -> Result<ExitCode, Error> {
    if let Some(folder) = &flags.save_platform {
        return tasks::run_to_exit(save_platform::run(folder, flags)).map(|()| ExitCode::SUCCESS);
    }
    if flags.cluster.are_given() {
        return Err(Error::NeedsNoCluster);
    }
    let (report, _) = read_and_check(&flags.input)?;
    let is_valid = report.summary.errors == 0 && !(flags.warnings_as_errors && report.summary.warnings > 0);
    let mut out = BufWriter::new(io::stdout().lock());
    let written = match flags.output {
        Output::Text => report.write_text(is_valid, &mut out),
        Output::Json => report.write_json(is_valid, &mut out),
    };
    match written.and_then(|()| out.flush()) {
        // A closed pipe, as `head` leaves one, does not change the exit code.
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Error::WriteResult(error)),
        _ => Ok(if is_valid { ExitCode::SUCCESS } else { ExitCode::FAILURE }),
    }
}

/// Reads and checks files as `--definitions` does, for a command that has no other input.
pub fn read_definitions(definitions: &[PathBuf], platform: &PlatformFlags) -> Result<(Report, Cluster), Error> {
    read_and_check(&InputFlags {
        paths: Vec::new(),
        definitions: definitions.to_vec(),
        namespace: None,
        references: References::Lenient,
        field_validation: Fields::Warn,
        kube_version: None,
        platform: platform.clone(),
    })
}

fn read_and_check(flags: &InputFlags) -> Result<(Report, Cluster), Error> {
    let mut served = Vec::new();
    for resource in oam::resources()? {
        served.extend(Rules::of(resource)?);
    }
    for resource in packages::resource::resources()?.iter().filter(|resource| resource.kind == packages::instance::KIND)
    {
        served.extend(Rules::of(resource)?);
    }
    let mut packages = GivenPackages::default();
    let mut inventory = Inventory::new(flags, &served);
    let mut reader = Reader::default();
    let mut report = Report::default();
    for (source, provenance) in flags.sources()? {
        report.summary.files += usize::from(provenance == Provenance::Input);
        if source.package().is_some() {
            packages.add(&source, &mut report)?;
            continue;
        }
        reader.read_into(&source, &mut |entry| {
            inventory.add(entry, provenance, &mut report).map_err(|MemoryLimitExceeded| {
                manifests::Error::TooMuch(source.name(), inventory::MAX_KEPT_BYTES >> 20, "MiB of memory")
            })
        })?;
    }
    if !flags.paths.is_empty() && report.summary.objects + report.summary.errors == 0 {
        report.add_error(None, format!("the input holds no object of {}", oam::GROUP));
    }
    let cluster = check::check_all(inventory, packages, flags, &mut report)?;
    Ok((report, cluster))
}
