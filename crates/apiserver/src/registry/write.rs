//! One write request: who makes it, where it goes, and how.

use std::sync::Arc;

use async_trait::async_trait;
use machinery::metadata::set_field;
use machinery::status::ApiError;
use machinery::user::User;
use serde_json::{Value, json};

use crate::admission::Operation;
use crate::fairness::RequestQuota;

/// What to do about unknown and duplicate fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FieldValidation {
    /// The fields are dropped silently.
    Ignore,
    /// The fields are dropped, with a warning for each.
    #[default]
    Warn,
    /// The write is refused.
    Strict,
}

/// The part of an object that a write may change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Part {
    /// The write may change everything but the status.
    #[default]
    Main,
    /// The write may change only the status.
    Status,
}

impl Part {
    pub(super) fn subresource(self) -> &'static str {
        if self == Part::Main { "" } else { "status" }
    }
}

/// A create, update, patch or delete request, without its object.
#[derive(Clone, Debug, Default)]
pub struct Write {
    /// The user whom the request acts as.
    pub user: Arc<User>,
    /// The request's share of CPU and memory. Acquire a CPU permit from it before a long computation.
    pub quota: RequestQuota,
    /// The namespace in the request's URL, which is empty for a cluster-scoped resource.
    pub namespace: String,
    /// The part of the object that the request may change.
    pub part: Part,
    /// Whether the request is only checked, and stores nothing.
    pub dry_run: bool,
    /// The request's `fieldValidation` parameter.
    pub field_validation: FieldValidation,
    /// The field manager, which will own the fields that change.
    pub manager: String,
    /// The options as the client gave them, for admission.
    pub given_options: serde_json::Map<String, Value>,
}

/// Authorizes a write that turns out to need more than the right that it was authorized with.
#[async_trait]
pub trait Rights: Sync {
    /// Refuses unless the user may also do this to the request's object.
    async fn require(&self, verb: &str) -> Result<(), ApiError>;
}

/// The warnings that a request sends to its client, whether it succeeds or not.
pub type Warnings = Vec<String>;

impl Write {
    /// Describes a write by this field manager, on behalf of no user and with no limits.
    pub fn for_manager(manager: &str) -> Self {
        Write { manager: manager.to_owned(), ..Write::default() }
    }

    pub(super) fn options(&self, operation: Operation) -> Value {
        let kind = match operation {
            Operation::Create => "CreateOptions",
            Operation::Update => "UpdateOptions",
            Operation::Delete => "DeleteOptions",
        };
        let mut options = Value::Object(self.given_options.clone());
        set_field(&mut options, "apiVersion", Some("meta.k8s.io/v1".into()));
        set_field(&mut options, "kind", Some(kind.into()));
        set_field(&mut options, "dryRun", self.dry_run.then(|| json!(["All"])));
        options
    }
}
