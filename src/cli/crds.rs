//! `crds`: prints the kinds as CustomResourceDefinitions.

use std::io::Write;

use apiserver::offline::{custom_resource_definition, to_yaml};
use machinery::names;

use super::Failure;

#[derive(clap::Args)]
pub struct CrdsFlags {
    /// The API group to define them in, so that they can stand beside the server's own.
    #[arg(long, value_parser = group)]
    group: Option<String>,
}

fn group(text: &str) -> Result<String, &'static str> {
    match names::dns_subdomain(text) {
        Some(why) => Err(why),
        None if !text.contains('.') => Err("a CRD's group must have a dot, as in example.com"),
        None => Ok(text.to_owned()),
    }
}

pub fn run(flags: &CrdsFlags) -> Result<(), Failure> {
    let mut out = std::io::stdout().lock();
    for resource in oam::resources()? {
        let definition = custom_resource_definition(resource, flags.group.as_deref().unwrap_or(resource.group));
        write!(out, "---\n{}", to_yaml(&definition).ok_or("a definition is too large")?)?;
    }
    Ok(())
}
