//! `package schema`.

use std::io::{self, Write};
use std::path::PathBuf;

use clap::Args;

use super::{Error, report};
use crate::service_packages::files;

#[derive(Args)]
pub struct SchemaFlags {
    /// A package as a zip file, a tgz file or a folder.
    file: PathBuf,
    /// Print the default values instead, with those of the enabled subcharts.
    #[arg(long)]
    defaults: bool,
}

/// Returns whether the package is valid.
pub fn run(flags: &SchemaFlags) -> Result<bool, Error> {
    let (package, findings) = files::package(&flags.file)?;
    let Some(package) = package else {
        report::write_findings(&mut io::stderr(), &flags.file, &findings)?;
        return Ok(false);
    };
    let values = package.values.ok_or(Error::NoValues)?;
    match flags.defaults {
        true => writeln!(io::stdout(), "{}", values.defaults())?,
        false => writeln!(io::stdout(), "{}", values.schema.json)?,
    }
    Ok(true)
}
