//! The namespace in which an operator runs, and those that it watches.

use cluster::json_client::object_path;
use machinery::names::dns_label;
use packages::{Install, InstallMode};

use super::Choices;
use crate::package_install::object::owner_of;
use crate::package_install::{Api, Record, Refusal, Result};

const MAX_NAMESPACE_CHARS: usize = 63;

pub struct Placement {
    pub namespace: String,
    /// None stands for all namespaces.
    pub watched: Vec<String>,
    /// Whether no administrator has chosen or accepted the namespace yet.
    is_default: bool,
}

impl Placement {
    pub fn choose(package: &str, install: &Install, record: &Record, choices: &Choices) -> Placement {
        let earlier = record.latest().and_then(|details| details.operator.as_ref());
        let chosen = choices.namespace.clone().or(earlier.map(|earlier| earlier.namespace.clone()));
        let mut watched =
            choices.watched.clone().or(earlier.map(|earlier| earlier.watched.clone())).unwrap_or_default();
        watched.sort();
        watched.dedup();
        let is_default = chosen.is_none();
        Placement { namespace: chosen.unwrap_or_else(|| default_namespace(package, install)), watched, is_default }
    }

    pub async fn check(&self, api: &Api, package: &str, install: &Install) -> Result<Vec<Refusal>> {
        let path = |name| object_path("v1", "", "namespaces", name);
        let mut refusals = Vec::from_iter(self.check_mode(&install.modes));
        if self.is_default && api.find(&path(&self.namespace)).await?.is_some_and(|it| owner_of(&it) != Some(package)) {
            refusals.push(Refusal::SharedNamespace(self.namespace.clone()));
        }
        for name in self.watched.iter().filter(|name| **name != self.namespace) {
            if api.find(&path(name)).await?.is_none() {
                refusals.push(Refusal::MissingNamespace(name.clone()));
            }
        }
        Ok(refusals)
    }

    fn check_mode(&self, supported: &[InstallMode]) -> Option<Refusal> {
        let (mode, asked) = match self.watched.as_slice() {
            [] => (InstallMode::AllNamespaces, "all namespaces"),
            [only] if *only == self.namespace => (InstallMode::OwnNamespace, "only its own namespace"),
            [_] => (InstallMode::SingleNamespace, "one other namespace"),
            _ => (InstallMode::MultiNamespace, "several namespaces"),
        };
        let flags = supported.iter().map(|mode| match mode {
            InstallMode::OwnNamespace => format!("--watch-namespace {} for its own namespace", self.namespace),
            InstallMode::SingleNamespace => "--watch-namespace NAME for one other namespace".to_owned(),
            InstallMode::MultiNamespace => "--watch-namespace A,B for several".to_owned(),
            InstallMode::AllNamespaces => "--watch-all-namespaces".to_owned(),
        });
        let advice = format!("pass {}", Vec::from_iter(flags).join(", or "));
        (!supported.contains(&mode)).then_some(Refusal::Mode { asked, advice })
    }
}

/// Returns a namespace for the operator alone. A package cannot choose one that holds the cluster's own parts.
fn default_namespace(package: &str, install: &Install) -> String {
    let is_usable = |name: &str| {
        dns_label(name).is_none()
            && !name.starts_with("kube-")
            && ![oam::built_in::NAMESPACE, "default"].contains(&name)
    };
    let own = if package.ends_with("-operator") { package.to_owned() } else { format!("{package}-operator") };
    let usable = [install.suggested_namespace.clone(), own].into_iter().find(|name| is_usable(name));
    usable.unwrap_or_else(|| {
        let prefixed: String = format!("operator-{package}").chars().take(MAX_NAMESPACE_CHARS).collect();
        prefixed.trim_end_matches('-').to_owned()
    })
}
