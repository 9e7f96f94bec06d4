//! Namespaces, stored like any other kind, and the cleanup that a cluster's controller would do.

use std::sync::{Arc, OnceLock};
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

use crate::admission::{NamespaceState, Namespaces};
use crate::product::Product;
use crate::registry::{DeleteOptions, Edit, Endpoint};
use crate::storage::{Collection, Freshness, ListAt, PageRequest, Store};

const PLURAL: &str = "namespaces";
/// The finalizer that keeps a namespace until it is empty. It is a static because a strategy is a plain function,
/// which cannot capture the server's configuration.
static FINALIZER: OnceLock<String> = OnceLock::new();
/// The time between cleanups. A namespace stays Terminating at least this long, so that creates which were already
/// admitted are stored before it is emptied.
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

/// Declares the Namespace resource.
pub fn resource() -> Result<Resource, SchemaError> {
    const COLUMNS: &[Column] = &[Column {
        name: "Status",
        cell_type: "string",
        description: "Whether the namespace is in use or being deleted.",
        wide: false,
        cell: Cell::At("/status/phase"),
    }];
    let strategy = Strategy { prepare, ..Strategy::SCHEMA_ONLY };
    let version = Version::new("v1", Schema::of_kind::<Namespace>()?, COLUMNS, strategy);
    Ok(Resource {
        short_names: &["ns"],
        namespaced: false,
        name_rule: names::dns_label,
        ..Resource::new("", "Namespace", PLURAL, version)
    })
}

/// Sets the name of the finalizer, and returns false if another server of this process has set a different one.
pub fn set_finalizer(product: Product) -> bool {
    let wanted = format!("{}/namespace-contents", product.domain);
    *FINALIZER.get_or_init(|| wanted.clone()) == wanted
}

fn finalizer() -> &'static str {
    FINALIZER.get().map_or("", String::as_str)
}

fn has_finalizer(namespace: &Value) -> bool {
    metadata::finalizers(namespace).any(|held| held == finalizer())
}

fn prepare(object: &mut Value) {
    let is_deleting = metadata::is_deleting(object);
    if !is_deleting && !has_finalizer(object) {
        let finalizers = metadata::finalizers(object).chain([finalizer()]).map(str::to_owned).collect();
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

    async fn cached_label(&self, name: &str, key: &str) -> Result<Option<String>, ApiError> {
        // The store is in this process, so the current value costs no request either.
        self.label(name, key).await
    }

    fn is_loaded(&self) -> bool {
        true
    }
}

/// Creates the first namespaces and empties deleted ones, as kube-controller-manager does in a cluster.
pub struct NamespaceController {
    namespaces: Arc<Endpoint>,
    contents: Vec<Arc<Endpoint>>,
}

impl NamespaceController {
    /// Returns `None` if namespaces are not among the endpoints.
    pub fn new(endpoints: &[Arc<Endpoint>]) -> Option<Self> {
        let holds_objects =
            |each: &&Arc<Endpoint>| each.resource.namespaced && each.version.name == each.resource.storage_version;
        Some(NamespaceController {
            namespaces: endpoints
                .iter()
                .find(|each| each.resource.group.is_empty() && each.resource.plural == PLURAL)?
                .clone(),
            contents: endpoints.iter().filter(holds_objects).cloned().collect(),
        })
    }

    /// Creates the given namespaces, unless they exist.
    pub async fn create_initial(&self, names: &[String]) -> Result<(), ApiError> {
        for name in names {
            let object = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
            match self.namespaces.create(&self.namespaces.own_write(), object.into(), &mut Vec::new()).await {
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
            deleted.retain(|each| metadata::is_deleting(each) && has_finalizer(each));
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
            endpoint.delete_each(&self.namespaces.own_write(), &objects, &DeleteOptions::default()).await?;
        }
        if is_empty {
            let others: Vec<&str> = metadata::finalizers(namespace).filter(|held| *held != finalizer()).collect();
            let version = metadata::text(namespace, "resourceVersion");
            let release = json!({"metadata": {"finalizers": others, "resourceVersion": version}});
            let edit = Edit::Patch(Patch::merge(release.to_string().as_bytes())?);
            self.namespaces.update(&self.namespaces.own_write(), name, edit, &mut Vec::new()).await?;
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
