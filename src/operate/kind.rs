//! The kinds that the commands take, and which of them a bare name stands for.

use cluster::json_client::{RequestError, object_path};
use machinery::kinds::split_api_version;
use serde_json::Value;

use super::{CONFIGURATION, Subject};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Configuration,
    Instance,
    Application,
    WorkflowRun,
}

impl Kind {
    pub fn singular(self) -> &'static str {
        match self {
            Kind::Configuration => "applicationconfiguration",
            Kind::Instance => "serviceinstance",
            Kind::Application => "application",
            Kind::WorkflowRun => "workflowrun",
        }
    }

    /// Whether kubectl knows the kind by this word, such as `app` or `applications.core.oam.dev`.
    pub fn is_called(self, word: &str) -> bool {
        let short_names: &[&str] = match self {
            Kind::Configuration => &["appconfig", "cfg"],
            Kind::Instance => &[],
            Kind::Application => &["app", "velaapp"],
            Kind::WorkflowRun => &["wr"],
        };
        let word = word.split('.').next().unwrap_or_default().trim_end_matches('s').to_ascii_lowercase();
        word == self.singular() || short_names.contains(&word.as_str())
    }

    /// Returns the API version and the plural.
    pub(super) fn resource(self) -> (&'static str, &'static str) {
        match self {
            Kind::Configuration => (CONFIGURATION.api_version(), CONFIGURATION.plural()),
            Kind::Instance => (packages::resource::API_VERSION, packages::instance::PLURAL),
            Kind::Application => ("core.oam.dev/v1beta1", "applications"),
            Kind::WorkflowRun => ("core.oam.dev/v1alpha1", "workflowruns"),
        }
    }

    /// Names an object as `kubectl get -o name` does.
    pub fn qualify(self, name: &str) -> String {
        format!("{}.{}/{name}", self.singular(), split_api_version(self.resource().0).0)
    }
}

impl Subject {
    pub(super) fn path_as(&self, kind: Kind) -> String {
        let (api_version, plural) = kind.resource();
        object_path(api_version, &self.namespace, plural, &self.name)
    }

    pub async fn get_as(&self, kind: Kind) -> Result<Value, RequestError> {
        self.get_named(&self.path_as(kind)).await
    }

    /// Returns the kinds that have an object of the subject's name. One that the caller may not read has none.
    pub async fn existing_kinds(&self, kinds: impl Iterator<Item = Kind>) -> Result<Vec<Kind>, RequestError> {
        let lookups = kinds.map(|kind| async move {
            match self.get_as(kind).await {
                Ok(_) => Ok(Some(kind)),
                Err(error) if matches!(error.code(), Some(403 | 404)) => Ok(None),
                Err(error) => Err(error),
            }
        });
        Ok(futures::future::try_join_all(lookups).await?.into_iter().flatten().collect())
    }
}
