//! `package validate`.

use std::io::{self, Write};
use std::path::PathBuf;

use clap::Args;

use super::{Error, report};
use crate::service_packages::files;

#[derive(Args)]
pub struct ValidateFlags {
    /// A package as a zip file, a tgz file or a folder.
    file: PathBuf,
    /// Count the package as not valid if there is any warning.
    #[arg(long)]
    warnings_as_errors: bool,
}

/// Returns whether the package is valid.
pub fn run(flags: &ValidateFlags) -> Result<bool, Error> {
    let (package, mut findings) = files::package(&flags.file)?;
    if let Some((package, name)) = package.as_ref().zip(flags.file.file_name()).filter(|_| flags.file.is_file()) {
        findings.extend(package.metadata.check_file_name(&name.to_string_lossy()));
    }
    let is_valid = package.is_some() && !findings.iter().any(|finding| finding.is_error() || flags.warnings_as_errors);
    let mut out = io::stdout().lock();
    report::write_findings(&mut out, &flags.file, &findings)?;
    let title = package.map(|package| report::title(&package) + ", ").unwrap_or_default();
    writeln!(out, "{}: {title}{}", if is_valid { "valid" } else { "not valid" }, report::counts(&findings))?;
    Ok(is_valid)
}
