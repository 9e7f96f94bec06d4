//! ValidatingAdmissionPolicy, MutatingAdmissionPolicy and their bindings.

mod mutating;
mod params;
mod rules;
mod selection;
mod validating;

use machinery::status::ApiError;
use tokio_util::sync::CancellationToken;

use self::mutating::{MutatingPolicies, PolicyRounds};
use self::params::Params;
use self::rules::Rules;
use self::selection::PolicySource;
use super::pending_write::PendingWrite;
use super::{Attributes, Services};

const MAX_ANNOTATION_BYTES: usize = 10 << 10;

pub struct Policies {
    validating: PolicySource<Rules>,
    mutating: MutatingPolicies,
    params: Params,
}

impl Policies {
    pub fn start(client: &kube::Client, stop: &CancellationToken) -> Self {
        Policies {
            validating: validating::follow(client, stop),
            mutating: MutatingPolicies::start(client.clone(), stop),
            params: Params::start(client.clone(), stop.clone()),
        }
    }

    pub fn is_loaded(&self) -> bool {
        self.validating.is_loaded() && self.mutating.is_loaded()
    }

    pub(super) fn mutating<'a>(&'a self, write: &'a Attributes<'a>, services: &'a Services) -> PolicyRounds<'a> {
        PolicyRounds::new(self.mutating.source(), &self.params, write, services)
    }

    pub async fn validate(&self, pending: &PendingWrite<'_>, warnings: &mut Vec<String>) -> Result<(), ApiError> {
        validating::validate(&self.validating, &self.params, pending, warnings).await
    }
}

/// We keep no audit log, so an audit annotation is a log line.
pub fn log_annotation(source: &str, key: &str, value: &str) {
    let value = value.split_at(value.floor_char_boundary(MAX_ANNOTATION_BYTES)).0;
    tracing::info!(key = format!("{source}/{key}"), value, "audit annotation");
}
