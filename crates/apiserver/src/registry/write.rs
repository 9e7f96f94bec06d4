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
    Ignore,
    #[default]
    Warn,
    Strict,
}

/// The part of an object that a write may change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Part {
    /// Everything but the status.
    #[default]
    Main,
    Status,
}

impl Part {
    pub fn subresource(self) -> &'static str {
        if self == Part::Main { "" } else { "status" }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Write {
    pub user: Arc<User>,
    pub allowance: RequestQuota,
    pub namespace: String,
    pub part: Part,
    pub dry_run: bool,
    pub field_validation: FieldValidation,
    /// Who will own the fields that change.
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

/// What a write has to tell its client, whether it succeeds or not.
pub type Warnings = Vec<String>;

impl Write {
    /// A write that the server makes for itself.
    pub fn own() -> Self {
        Write { manager: machinery::program::NAME.to_owned(), ..Write::default() }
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
