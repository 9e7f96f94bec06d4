//! `crds`: prints the kinds as CustomResourceDefinitions.

use std::io::Write;

use apiserver::offline::{custom_resource_definition, to_yaml};
use machinery::schema::SchemaError;

use super::flag_values::group;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Resources(#[from] &'static SchemaError),
    #[error("a definition is too large")]
    TooLarge,
    #[error(transparent)]
    Write(#[from] std::io::Error),
}

#[derive(clap::Args)]
pub struct CrdsFlags {
    /// The API group to define them in, so that they can stand beside the server's own.
    #[arg(long, value_parser = group)]
    group: Option<String>,

    /// Print the kinds of packages.oam.dev instead of those of core.oam.dev.
    #[arg(long)]
    packages: bool,
}

pub fn run(flags: &CrdsFlags) -> Result<(), Error> {
    let mut out = std::io::stdout().lock();
    for resource in if flags.packages { packages::resource::resources()? } else { oam::resources()? } {
        let definition = custom_resource_definition(resource, flags.group.as_deref().unwrap_or(resource.group));
        write!(out, "---\n{}", to_yaml(&definition).ok_or(Error::TooLarge)?)?;
    }
    Ok(())
}
