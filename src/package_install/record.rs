//! The record of what an owner has installed.
//!
//! It is an annotation of a ClusterRole without rules. The record says what a later run deletes, so only an
//! administrator may write it, and a ConfigMap would not do: many operators may write those in every namespace.

use cluster::json_client::{JSON, collection_path, object_path};
use http::Method;
use machinery::metadata::{self, annotation};
use packages::versions::Release;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::object::{RBAC, Reference};
use super::{Api, Error, Result};

/// The name of each record's ClusterRole starts with this.
pub const NAME_PREFIX: &str = "oam:installed:";
const PLURAL: &str = "clusterroles";
/// The key of the annotation, and of a label by which all records can be listed.
const KEY: &str = "packages.oam.dev/installation";

/// One version of a package, and how it is installed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Details {
    /// The namespace of the ServicePackage.
    pub published_in: String,
    pub release: Release,
    pub operator: Option<OperatorDetails>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OperatorDetails {
    pub namespace: String,
    /// The namespaces that the operator watches. None stands for all.
    pub watched: Vec<String>,
    /// The names of its CRDs.
    pub crds: Vec<String>,
    /// The path that lists its service entities.
    pub entities: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Contents {
    /// What the last run that finished has installed.
    installed: Option<Details>,
    /// What a run has begun to install, and not finished.
    pending: Option<Details>,
    /// Every object that may exist.
    objects: Vec<Reference>,
}

pub struct Record {
    owner: String,
    contents: Contents,
    /// The ClusterRole, if it exists.
    stored: Option<Value>,
}

impl Record {
    /// Reads an owner's record, which is empty if it has installed nothing. A package's name is the owner of its own
    /// parts. Any other owner needs a name with a `:`, which no package has, and without `/` or `%`.
    pub async fn read(api: &Api, owner: &str) -> Result<Record> {
        let mut record = Record { owner: owner.to_owned(), contents: Contents::default(), stored: None };
        if let Some(role) = api.find(&record.path()).await? {
            let contents = serde_json::from_str(annotation(&role, KEY).unwrap_or_default());
            record.contents = contents.map_err(|error| Error::BadRecord { name: record.name(), error })?;
            record.stored = Some(role);
        }
        Ok(record)
    }

    fn name(&self) -> String {
        format!("{NAME_PREFIX}{}", self.owner)
    }

    fn path(&self) -> String {
        object_path(RBAC, "", PLURAL, &self.name())
    }

    pub(super) fn owner(&self) -> &str {
        &self.owner
    }

    pub(super) fn exists(&self) -> bool {
        self.stored.is_some()
    }

    pub(super) fn objects(&self) -> &[Reference] {
        &self.contents.objects
    }

    pub(super) fn installed(&self) -> Option<&Details> {
        self.contents.installed.as_ref()
    }

    /// Returns the versions whose objects may exist, the latest first. There are two after an interrupted upgrade.
    pub(super) fn versions(&self) -> impl Iterator<Item = &Details> {
        self.contents.pending.iter().chain(&self.contents.installed)
    }

    pub(super) fn latest(&self) -> Option<&Details> {
        self.versions().next()
    }

    /// Whether a run with these details and objects would leave the record as it is.
    pub(super) fn is_finished_with(&self, details: Option<&Details>, objects: &[Reference]) -> bool {
        self.contents.pending.is_none() && self.installed() == details && self.objects() == objects
    }

    /// Adds the objects of a run before any is applied, so that none is forgotten if the run is interrupted.
    pub(super) async fn begin(
        mut self,
        api: &Api,
        details: Option<Details>,
        objects: Vec<Reference>,
    ) -> Result<Record> {
        self.contents.objects.retain(|earlier| !objects.iter().any(|object| object.is_same(earlier)));
        self.contents.objects.extend(objects);
        self.contents.pending = details;
        self.write(api).await
    }

    pub(super) async fn finish(mut self, api: &Api, objects: Vec<Reference>) -> Result<()> {
        self.contents = Contents { installed: self.contents.pending.take(), pending: None, objects };
        self.write(api).await.map(drop)
    }

    pub(super) async fn delete(self, api: &Api) -> Result<()> {
        let Some(stored) = &self.stored else { return Ok(()) };
        api.delete(&self.path(), metadata::text(stored, "uid")).await
    }

    /// Fails if the record has changed since it was read, because the plan was made from it.
    async fn write(mut self, api: &Api) -> Result<Record> {
        let annotations = json!({KEY: json!(self.contents).to_string()});
        let fields = json!({"name": self.name(), "labels": {KEY: "true"}, "annotations": annotations});
        let mut role = json!({"apiVersion": RBAC, "kind": "ClusterRole", "metadata": fields});
        let (method, path) = match &self.stored {
            Some(stored) => {
                metadata::set(&mut role, "resourceVersion", metadata::get(stored, "resourceVersion").cloned());
                (Method::PUT, self.path())
            }
            None => (Method::POST, collection_path(RBAC, "", PLURAL)),
        };
        match api.send(method, &path, JSON, Some(&role)).await {
            Err(error) if error.code() == Some(409) => return Err(Error::RecordChanged(self.name())),
            written => self.stored = Some(written?),
        }
        Ok(self)
    }
}
