//! `package convert`.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use packages::{ConvertOptions, Converted};

use super::{Error, report};
use crate::service_packages::files;

#[derive(Args)]
pub struct ConvertFlags {
    /// A chart as a folder or a .tgz file, the folder of an OLM bundle, or an unpacked package to pack again.
    #[arg(short, long, value_name = "CHART|BUNDLE")]
    input: PathBuf,
    /// The zip file to write [default: NAME-VERSION.zip].
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The kind of a bundle that instances are made of. Its other kinds become operations [default: the likeliest].
    #[arg(long, value_name = "KIND")]
    entity: Option<String>,
}

/// Returns whether a package was written.
pub fn run(flags: &ConvertFlags) -> Result<bool, Error> {
    // An earlier result may lie in the input's folder, and must not become part of the next.
    let earlier = flags.output.as_ref().and_then(|output| fs::canonicalize(output).ok());
    let Converted { package, archive, input_findings, output_findings } =
        match files::files(&flags.input, earlier.as_deref())? {
            Ok(files) => packages::convert(files, &ConvertOptions { entity: flags.entity.clone() }),
            Err(refusal) => Converted { input_findings: vec![refusal], ..Converted::default() },
        };
    let named = package.as_ref().map(|package| PathBuf::from(package.metadata.file_stem() + ".zip"));
    let output = flags.output.clone().or(named).unwrap_or_else(|| "package.zip".into());
    let counts = report::counts(input_findings.iter().chain(&output_findings));
    report::write_findings(&mut io::stderr(), &flags.input, &input_findings)?;
    report::write_findings(&mut io::stderr(), &output, &output_findings)?;
    let Some(package) = package else {
        writeln!(io::stderr(), "not converted: {counts}")?;
        return Ok(false);
    };
    if is_same_file(&flags.input, &output) {
        return Err(Error::OverwritesInput(output));
    }
    fs::write(&output, archive).map_err(|error| Error::Write { path: output.clone(), error })?;
    let mut out = io::stdout();
    writeln!(out, "wrote {}: {}, {counts}", output.display(), report::title(&package))?;
    if let Some(entity) = package.entity().filter(|_| package.services.len() > 1 && flags.entity.is_none()) {
        writeln!(out, "An instance is an object of the kind {}. To choose another, use --entity.", entity.crd.kind)?;
    }
    Ok(true)
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    fs::canonicalize(one).is_ok_and(|one| fs::canonicalize(other).is_ok_and(|other| one == other))
}
