//! The `package` subcommands.

mod convert;
mod install;
mod publish;
mod report;
mod schema;
mod validate;

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Subcommand;

use crate::manifests::report::printable;

/// The exit code of a command that could give no verdict. That of an invalid package is 1.
const NO_VERDICT: u8 = 2;

#[derive(Subcommand)]
pub enum Command {
    /// Make a package of a Helm chart or an OLM bundle.
    Convert(convert::ConvertFlags),
    /// Check a package against the specification, without a cluster.
    Validate(validate::ValidateFlags),
    /// Publish a package in a cluster.
    Publish(publish::PublishFlags),
    /// Install or upgrade the cluster-wide parts of a published package: its CRDs, and an operator with its roles.
    Install(install::InstallFlags),
    /// Remove what `install` has made, except CRDs, claims and the namespace.
    Uninstall(install::UninstallFlags),
    /// Print the JSON Schema that checks the values of a package's instances.
    Schema(schema::SchemaFlags),
}

/// What keeps a command from giving a verdict. A fault in a package is a finding, and not one of these.
#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Read(#[from] crate::service_packages::files::ReadError),
    #[error("cannot write {}: {error}", path.display())]
    Write { path: PathBuf, error: io::Error },
    #[error("{} is the input, and would be overwritten", .0.display())]
    OverwritesInput(PathBuf),
    #[error("the package has no serviceEntity, so it has no values")]
    NoValues,
    #[error("cannot write the result: {0}")]
    Print(#[from] io::Error),
    #[error(transparent)]
    Connect(#[from] cluster::ConnectError),
    #[error(transparent)]
    Request(#[from] cluster::json_client::RequestError),
    #[error(transparent)]
    Install(#[from] crate::package_install::Error),
}

pub fn run(command: &Command) -> ExitCode {
    let is_valid = match command {
        Command::Convert(flags) => convert::run(flags),
        Command::Validate(flags) => validate::run(flags),
        Command::Publish(flags) => publish::run(flags),
        Command::Install(flags) => install::install(flags),
        Command::Uninstall(flags) => install::uninstall(flags),
        Command::Schema(flags) => schema::run(flags),
    };
    match is_valid {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {}", printable(&error.to_string()));
            ExitCode::from(NO_VERDICT)
        }
    }
}
