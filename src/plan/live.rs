//! Asks the cluster about one object: what it is now, and what a write would make of it.

use cluster::json_client::{APPLY_PATCH, JSON, MERGE_PATCH, Reply, RequestError, collection_path, escaped};
use http::Method;
use machinery::json::kind_of;
use machinery::kinds::{Kinds, Unavailable};
use machinery::metadata;
use serde_json::{Value, json};

use super::{Error, KINDS_AGE, Planner, Verdict};
use crate::manifests::recognize::api_version_of;
use crate::preview::{Preview, Writes};

/// Where an object is in the cluster's API.
pub struct Address {
    collection: String,
    name: String,
    pub is_namespaced: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum NoAddress {
    #[error("the cluster serves no {kind} in {api_version}")]
    NotServed { kind: String, api_version: String },
    #[error(transparent)]
    Unavailable(#[from] Unavailable),
}

pub enum Live {
    Absent,
    Present(Value),
    /// The caller may not read the object.
    Hidden,
}

/// The ways in which an object is written.
pub enum Write<'a> {
    Create,
    Replace,
    Apply { manager: &'a str },
    MergePatch,
}

impl Planner {
    /// Returns the address of an object.
    pub(super) async fn address_of(&self, object: &Value, namespace: &str) -> Result<Address, NoAddress> {
        let api_version = api_version_of(object);
        let kind = kind_of(object);
        let served = self.kinds.with(KINDS_AGE, |kinds: &dyn Kinds| kinds.kinds(api_version)).await?;
        let Some(served) = served.iter().find(|served| served.kind == kind) else {
            return Err(NoAddress::NotServed { kind: kind.to_owned(), api_version: api_version.to_owned() });
        };
        let namespace = if served.is_namespaced { namespace } else { "" };
        Ok(Address {
            collection: collection_path(api_version, namespace, &served.plural),
            name: metadata::text(object, "name").to_owned(),
            is_namespaced: served.is_namespaced,
        })
    }

    pub(super) async fn live(&self, address: &Address) -> Result<Live, Error> {
        if address.name.is_empty() {
            return Ok(Live::Absent);
        }
        // A shared console, which has no Helm, must not hold the content of Secrets.
        let is_secret = address.collection.starts_with("/api/v1/") && address.collection.ends_with("/secrets");
        let found = if self.is_for_console && self.helm.is_none() && is_secret {
            let as_secret =
                |partial: Value| json!({"apiVersion": "v1", "kind": "Secret", "metadata": partial.get("metadata")});
            self.api.get_metadata(&address.path()).await.map(as_secret)
        } else {
            self.api.get(&address.path()).await
        };
        match found {
            Ok(object) => Ok(Live::Present(object)),
            Err(error) if error.code() == Some(404) => Ok(Live::Absent),
            Err(error) if error.code() == Some(403) => Ok(Live::Hidden),
            Err(error) => Err(error.into()),
        }
    }

    pub(super) async fn ask_for_preview(&self, address: &Address, writes: &Writes) -> Result<Preview, String> {
        let path = format!("{}/{}", address.path(), oam::PREVIEW.name);
        let reply = self.api.dry_run((Method::PUT, JSON), &path, "", &json!(writes)).await;
        let preview = reply.and_then(|reply| reply.json()).map_err(|error| error.to_string())?;
        serde_json::from_value(preview).map_err(|error| error.to_string())
    }

    /// Sends a write as a dry run. `field_validation` is what its real writer asks for.
    pub(super) async fn try_write(
        &self,
        write: Write<'_>,
        address: &Address,
        field_validation: &str,
        body: &Value,
    ) -> Result<Reply, RequestError> {
        let mut options = format!("fieldValidation={field_validation}");
        let (request, path) = match write {
            Write::Create => ((Method::POST, JSON), address.collection.clone()),
            Write::Replace => ((Method::PUT, JSON), address.path()),
            Write::MergePatch => ((Method::PATCH, MERGE_PATCH), address.path()),
            Write::Apply { manager } => {
                options += &format!("&force=true&fieldManager={}", escaped(manager));
                ((Method::PATCH, APPLY_PATCH), address.path())
            }
        };
        self.api.dry_run(request, &path, &options, body).await
    }
}

impl Address {
    fn path(&self) -> String {
        format!("{}/{}", self.collection, escaped(&self.name))
    }
}

/// Whether RBAC has refused a request, as opposed to admission.
pub fn lacks_right(error: &RequestError) -> bool {
    matches!(error, RequestError::Refused { code: 403, message, .. } if message.contains(" cannot ") && message.contains(" resource "))
}

/// Returns the verdict in a failed dry run.
pub fn verdict_of(error: &RequestError) -> Verdict {
    match error.code() {
        Some(400 | 403 | 413 | 422) => Verdict::Refused(error.to_string()),
        // A 500 is how server-side apply refuses a value that does not fit the schema.
        Some(500) if error.to_string().contains("failed to create typed patch") => Verdict::Refused(error.to_string()),
        _ => Verdict::NotChecked(error.to_string()),
    }
}
