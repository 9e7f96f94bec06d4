//! Namespaces, stored like any other kind, and the cleanup that a cluster's controller would do.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use http::StatusCode;
use machinery::encoded::Encoded;
use machinery::patch::Patch;
use machinery::resource::{Cell, Column, Resource, Strategy, Version};
use machinery::schema::{Schema, SchemaError};
use machinery::selector::Filter;
use machinery::status::ApiError;
use machinery::{metadata, names};
use schemars::JsonSchema;
use serde_json::{Value, json};

use crate::admission::{NamespaceState, Namespaces, PERMANENT_NAMESPACES};
use crate::registry::{DeleteOptions, Edit, Endpoint, Write};
use crate::storage::{Collection, Freshness, ListAt, PageRequest, Store};

const PLURAL: &str = "namespaces";
const FINALIZER: &str = "oam.dev/namespace-contents";
/// Also the least that a namespace stays Terminating, so that creates already admitted can land first.
const CLEANUP_INTERVAL: Duration = Duration::from_millis(500);

/// A named group of objects. Deleting a namespace deletes everything in it.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only the schema is used")]
struct Namespace {
    /// Accepted for compatibility with a cluster's namespaces.
    spec: Option<NamespaceSpec>,
    /// Set by the server.
    status: Option<NamespaceStatus>,
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "only the schema is used")]
struct NamespaceSpec {
    /// Has no effect on a standalone server, which uses `metadata.finalizers`.
    finalizers: Option<Vec<String>>,
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "only the schema is used")]
struct NamespaceStatus {
    /// `Active`, or `Terminating` while its objects are being deleted.
    phase: Option<String>,
}

pub fn resource() -> Result<Resource, SchemaError> {
    const COLUMNS: &[Column] = &[Column {
        name: "Status",
        cell_type: "string",
        description: "Whether the namespace is in use or being deleted.",
        wide: false,
        cell: Cell::At("/status/phase"),
    }];
    let strategy = Strategy { prepare, ..Strategy::SCHEMA_ONLY };
    Ok(Resource {
        group: "",
        plural: PLURAL,
        kind: "Namespace",
        short_names: &["ns"],
        categories: &[],
        namespaced: false,
        name_rule: names::dns_label,
        storage_version: "v1",
        versions: vec![Version::new("v1", Schema::of_kind::<Namespace>()?, COLUMNS, strategy)],
        conversion: None,
        writer_annotation: None,
        derived: None,
    })
}

fn prepare(object: &mut Value) {
    let is_deleting = metadata::is_deleting(object);
    if !is_deleting && metadata::finalizers(object).all(|held| held != FINALIZER) {
        let finalizers = metadata::finalizers(object).chain([FINALIZER]).map(str::to_owned).collect();
        metadata::set_finalizers(object, finalizers);
    }
    metadata::set_field(object, "status", Some(json!({"phase": if is_deleting { "Terminating" } else { "Active" }})));
}

pub struct StoredNamespaces(Collection);

impl StoredNamespaces {
    pub fn new(store: &Store) -> Self {
        StoredNamespaces(store.collection("", PLURAL))
    }
}

#[async_trait]
impl Namespaces for StoredNamespaces {
    async fn state(&self, name: &str) -> Result<NamespaceState, ApiError> {
        Ok(match self.0.get(name, Freshness::Latest).await? {
            None => NamespaceState::Missing,
            Some(found) if metadata::is_deleting(&found.decode()?) => NamespaceState::Terminating,
            Some(_) => NamespaceState::Active,
        })
    }

    async fn label(&self, name: &str, key: &str) -> Result<Option<String>, ApiError> {
        let found = self.0.get(name, Freshness::Latest).await?;
        Ok(found.and_then(|found| found.labels().get(key).map(str::to_owned)))
    }

    fn is_loaded(&self) -> bool {
        true
    }
}

pub struct Keeper {
    namespaces: Arc<Endpoint>,
    contents: Vec<Arc<Endpoint>>,
}

impl Keeper {
    /// `None` if namespaces are not among the endpoints.
    pub fn new(endpoints: &[Arc<Endpoint>]) -> Option<Self> {
        let holds_objects =
            |each: &&Arc<Endpoint>| each.resource.namespaced && each.version.name == each.resource.storage_version;
        Some(Keeper {
            namespaces: endpoints
                .iter()
                .find(|each| each.resource.group.is_empty() && each.resource.plural == PLURAL)?
                .clone(),
            contents: endpoints.iter().filter(holds_objects).cloned().collect(),
        })
    }

    pub async fn create_permanent(&self) -> Result<(), ApiError> {
        for name in PERMANENT_NAMESPACES {
            let object = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
            match self.namespaces.create(&Write::own(), object.into(), &mut Vec::new()).await {
                Err(error) if error.code != StatusCode::CONFLICT => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    /// Empties and releases deleted namespaces, for as long as it is polled.
    pub async fn clean_up(self) {
        loop {
            let all = objects_in(&self.namespaces, None, Freshness::Cached).await.unwrap_or_default();
            let mut deleted: Vec<Value> = all.iter().filter_map(|namespace| namespace.decode().ok()).collect();
            deleted
                .retain(|each| metadata::is_deleting(each) && metadata::finalizers(each).any(|held| held == FINALIZER));
            tokio::time::sleep(CLEANUP_INTERVAL).await;
            for namespace in &deleted {
                if let Err(error) = self.empty(namespace).await {
                    let namespace = metadata::text(namespace, "name");
                    tracing::warn!(namespace, code = error.code.as_u16(), "cannot empty a deleted namespace yet");
                }
            }
        }
    }

    async fn empty(&self, namespace: &Value) -> Result<(), ApiError> {
        let name = metadata::text(namespace, "name");
        // The namespace may have been released and made anew since it was listed.
        let current = self.namespaces.objects.get(name, Freshness::Latest).await?;
        if current.map(|current| current.decode()).transpose()?.as_ref() != Some(namespace) {
            return Ok(());
        }
        let mut is_empty = true;
        for endpoint in &self.contents {
            let objects = objects_in(endpoint, Some(name), Freshness::Latest).await?;
            is_empty &= objects.is_empty();
            endpoint.delete_each(&Write::own(), &objects, &DeleteOptions::default()).await?;
        }
        if is_empty {
            let others: Vec<&str> = metadata::finalizers(namespace).filter(|held| *held != FINALIZER).collect();
            let version = metadata::text(namespace, "resourceVersion");
            let release = json!({"metadata": {"finalizers": others, "resourceVersion": version}});
            let edit = Edit::Patch(Patch::merge(release.to_string().as_bytes())?);
            self.namespaces.update(&Write::own(), name, edit, &mut Vec::new()).await?;
        }
        Ok(())
    }
}

async fn objects_in(
    endpoint: &Endpoint,
    namespace: Option<&str>,
    freshness: Freshness,
) -> Result<Vec<Arc<Encoded>>, ApiError> {
    let filter = Filter { namespace: namespace.map(str::to_owned), ..Filter::default() };
    let page = PageRequest { after: None, limit: None };
    Ok(endpoint.objects.list(&filter, ListAt::Fresh(freshness), page).await?.items.collect())
}
