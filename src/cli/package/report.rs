//! Prints findings and what a package is.

use std::io::{self, Write};
use std::path::Path;

use packages::{Finding, Package};

use crate::manifests::report::{count, printable};

/// Writes one line for each finding. Its file is shown as a path below `source`, which is a folder or an archive.
pub fn write_findings(out: &mut impl Write, source: &Path, findings: &[Finding]) -> io::Result<()> {
    for finding in findings {
        let file = if finding.file.is_empty() { source.to_owned() } else { source.join(&finding.file) };
        let finding = Finding { file: file.display().to_string(), ..finding.clone() };
        writeln!(out, "{}", printable(&finding.to_string()))?;
    }
    Ok(())
}

/// Returns the numbers of errors and warnings, in words.
pub fn counts<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> String {
    let (errors, warnings): (Vec<&Finding>, Vec<&Finding>) = findings.into_iter().partition(|one| one.is_error());
    format!("{}, {}", count(errors.len(), "error"), count(warnings.len(), "warning"))
}

/// Returns the type, the name and the version of a package, such as `chart redis 1.0.0`.
pub fn title(Package { metadata, .. }: &Package) -> String {
    format!("{} {} {}", metadata.package_type.as_str(), metadata.name, metadata.version)
}
