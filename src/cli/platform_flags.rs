//! The flags that say what the platform offers, for every subcommand that resolves names.

use std::collections::HashSet;

use machinery::decode::SyntaxError;
use oam::built_in;
use serde_json::Value;

use super::flag_values::namespace;

#[derive(Clone, clap::Args)]
pub struct LookupFlags {
    /// Where a definition or component is looked up after the object's own namespace, in order.
    #[arg(long, value_name = "NAMES", value_delimiter = ',', default_value = "oam-system,vela-system", value_parser = namespace)]
    platform_namespaces: Vec<String>,
}

#[derive(Clone, clap::Args)]
pub struct PlatformFlags {
    #[command(flatten)]
    lookup: LookupFlags,

    /// Leave out the built-in workload types, traits and scopes.
    #[arg(long)]
    no_built_ins: bool,
}

impl LookupFlags {
    /// Returns the platform namespaces in lookup order, without duplicates.
    pub fn namespaces(&self) -> Vec<String> {
        let mut seen = HashSet::new();
        self.platform_namespaces.iter().filter(|name| seen.insert(*name)).cloned().collect()
    }
}

impl PlatformFlags {
    pub fn namespaces(&self) -> Vec<String> {
        self.lookup.namespaces()
    }

    pub fn first_namespace(&self) -> Option<&String> {
        self.lookup.platform_namespaces.first()
    }

    /// Returns the built-in definitions. They belong in `oam-system` if that is a platform namespace, and otherwise
    /// in the first platform namespace.
    pub fn built_ins(&self) -> Result<Vec<Value>, SyntaxError> {
        let usual = self.lookup.platform_namespaces.iter().find(|name| *name == built_in::NAMESPACE);
        match usual.or(self.first_namespace()).filter(|_| !self.no_built_ins) {
            Some(namespace) => built_in::definitions(namespace),
            None => Ok(Vec::new()),
        }
    }
}
