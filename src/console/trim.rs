//! Reduces an object or a list to the metadata that may leave the console.
//!
//! Annotations are left out, because `kubectl apply` and KubeVela copy the whole object into one.

use std::collections::BTreeMap;

use machinery::status::ApiError;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::replies::unanswered;

#[derive(Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    uid: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resource_version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    creation_timestamp: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    deletion_timestamp: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    labels: Option<BTreeMap<String, String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    owner_references: Option<Vec<Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    r#continue: Option<String>,
}

#[derive(Deserialize, Serialize)]
struct Item {
    #[serde(default)]
    metadata: Metadata,
}

#[derive(Deserialize, Serialize)]
pub struct Trimmed {
    #[serde(default)]
    metadata: Metadata,
    #[serde(skip_serializing_if = "Option::is_none")]
    items: Option<Vec<Item>>,
}

impl Trimmed {
    /// Kubernetes gives the items of an empty list of metadata as null.
    pub fn into_list(self) -> Self {
        Trimmed { items: Some(self.items.unwrap_or_default()), ..self }
    }
}

/// The answer is trimmed here even though only metadata was asked for, since a server may send whole objects anyway.
pub fn metadata_of(answer: &[u8]) -> Result<Trimmed, ApiError> {
    // The parser's own message may quote the answer.
    serde_json::from_slice(answer).map_err(|_| unanswered("it is neither an object nor a list"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn trimmed(answer: Value) -> Trimmed {
        metadata_of(answer.to_string().as_bytes()).unwrap()
    }

    #[test]
    fn nothing_of_a_secret_is_left_but_its_identity() {
        let metadata = json!({"name": "db", "annotations": {"copy": "hunter2"}, "managedFields": [{}]});
        let secret = json!({"kind": "Secret", "metadata": metadata, "data": {"password": "hunter2"}});
        let left = json!({"metadata": {"name": "db"}});
        assert_eq!(json!(trimmed(secret.clone())), left);
        let list = json!({"metadata": {"continue": "next"}, "items": [secret]});
        assert_eq!(json!(trimmed(list)), json!({"metadata": {"continue": "next"}, "items": [left]}));
    }

    #[test]
    fn an_empty_list_has_items() {
        assert_eq!(json!(trimmed(json!({"items": null})).into_list()), json!({"metadata": {}, "items": []}));
    }
}
