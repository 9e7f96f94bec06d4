//! The operations of an instance, such as its backups. Each is an object of a kind that the instance's package brings.

use std::sync::{Arc, LazyLock};

use cluster::json_client::{JSON, Request, RequestError, collection_path, escaped};
use http::Method;
use machinery::json::{at, items, kind_of, text};
use machinery::kinds::split_api_version;
use machinery::metadata;
use moka::sync::Cache;
use oam::render::{label, mark};
use packages::instance::{Spec, Status};
use packages::resource::object_name;
use packages::{Package, Role, Service};
use serde::Serialize;
use serde_json::Value;
use tokio::sync::Mutex;

use super::entity::{is_custom, shown};
use super::{Kind, Subject};
use crate::installed::Api;

/// The label that names the instance for which an operation was started. One without it may be for any instance.
const INSTANCE_LABEL: &str = "packages.oam.dev/operation-of";
const MAX_KINDS: usize = 32;
const MAX_OBJECTS_OF_KIND: usize = 200;
const MAX_CACHED_BYTES: u64 = 16 << 20;

/// The kinds in each archive, by its digest. Reading an archive can take seconds, and a page asks again and again.
static DESCRIBED: LazyLock<Cache<String, Arc<[OperationKind]>>> = LazyLock::new(|| {
    let weight = |_: &String, kinds: &Arc<[OperationKind]>| {
        let bytes = serde_json::to_vec(&**kinds).map_or(usize::MAX, |json| json.len().max(1 << 10));
        u32::try_from(bytes).unwrap_or(u32::MAX)
    };
    Cache::builder().max_capacity(MAX_CACHED_BYTES).weigher(weight).build()
});

/// Only one archive is unpacked at a time, which bounds the memory for that.
static READING: Mutex<()> = Mutex::const_new(());

#[derive(Default, Serialize)]
pub struct Operations {
    kinds: Vec<OperationKind>,
    objects: Vec<Value>,
    /// Why some kinds or objects are not listed.
    notes: Vec<String>,
}

#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct OperationKind {
    api_version: String,
    kind: String,
    plural: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    description: String,
    /// The schema of `spec`, as JSON text.
    schema: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    descriptors: Option<String>,
    /// A whole object of the kind.
    #[serde(skip_serializing_if = "Option::is_none")]
    sample: Option<Value>,
}

#[derive(Serialize)]
pub struct Started {
    #[serde(flatten)]
    object: Value,
    warnings: Vec<String>,
}

impl OperationKind {
    fn of(service: &Service) -> Self {
        let api_version = service.api_version();
        let mut samples = service.default_configuration.iter().chain(&service.samples);
        let has_descriptors = !service.descriptors.spec.is_empty() || !service.descriptors.status.is_empty();
        OperationKind {
            kind: service.crd.kind.clone(),
            plural: service.crd.plural.clone(),
            description: service.description.clone(),
            schema: service.spec_schema.json.to_string(),
            descriptors: serde_json::to_string(&service.descriptors).ok().filter(|_| has_descriptors),
            sample: samples.find(|sample| text(sample, "/apiVersion") == api_version).cloned(),
            api_version,
        }
    }

    /// Returns the name by which an instance's status lists the kind.
    fn crd_name(&self) -> String {
        format!("{}.{}", self.plural, split_api_version(&self.api_version).0)
    }
}

/// Returns the kinds as the instance's package describes them, or `None` if the caller cannot read the package.
async fn described_by_package(
    client: kube::Client,
    instance: &Value,
    platform_namespaces: &[String],
) -> Option<Arc<[OperationKind]>> {
    let (spec, status) = (Spec::of(instance), Status::of(instance));
    let version = status.applied_version.as_ref().unwrap_or(&spec.version);
    let name = object_name(&spec.package, &version.parse().ok()?);
    let namespace = metadata::text(instance, "namespace");
    let api = Api::new(client.clone());
    let found = api.find_package(namespace, platform_namespaces, &name, status.pinned_digest(version)).await;
    let (namespace, digest) = found.ok()??;
    if let Some(kinds) = DESCRIBED.get(&digest) {
        return Some(kinds);
    }
    let _turn = READING.lock().await;
    if let Some(kinds) = DESCRIBED.get(&digest) {
        return Some(kinds);
    }
    let archive = controller::Sources::new(client).archive(namespace, &name, &digest).await.ok()??;
    let package = tokio::task::block_in_place(|| Package::read(&archive)).0?;
    let services = package.services.iter().filter(|service| service.role == Some(Role::Operation));
    let kinds: Arc<[_]> = services.map(OperationKind::of).collect();
    DESCRIBED.insert(digest, kinds.clone());
    Some(kinds)
}

impl Subject {
    pub async fn operations(&self, platform_namespaces: &[String]) -> Result<Operations, RequestError> {
        let instance = self.get_as(Kind::Instance).await?;
        let names = Status::of(&instance).operations.unwrap_or_default();
        let mut operations = Operations::default();
        if names.is_empty() {
            return Ok(operations);
        }
        let described = described_by_package(self.client.kube_client(), &instance, platform_namespaces).await;
        for name in names.iter().take(MAX_KINDS) {
            let kind = match described.iter().flat_map(|all| all.iter()).find(|kind| kind.crd_name() == *name) {
                Some(kind) => Some(kind.clone()),
                None => self.described_by_cluster(name).await?,
            };
            match kind.filter(|kind| is_custom(&kind.api_version)) {
                Some(kind) => self.add_kind(kind, &mut operations).await?,
                None => operations.notes.push(format!("the cluster does not serve {name}")),
            }
        }
        Ok(operations)
    }

    async fn add_kind(&self, kind: OperationKind, operations: &mut Operations) -> Result<(), RequestError> {
        let name = kind.crd_name();
        match self.list(&kind.api_version, &escaped(&kind.plural), "", MAX_OBJECTS_OF_KIND).await {
            Ok(page) => {
                let is_own = |object: &&Value| label(object, INSTANCE_LABEL).is_none_or(|it| it == self.name);
                operations.objects.extend(page.items.iter().filter(is_own).map(shown));
                if !page.is_complete {
                    operations.notes.push(format!("only the first {MAX_OBJECTS_OF_KIND} {name} are listed"));
                }
            }
            Err(error) if error.code() == Some(403) => operations.notes.push(format!("you may not list {name}")),
            Err(error) if error.is_not_found() => operations.notes.push(format!("the cluster does not serve {name}")),
            Err(error) => return Err(error),
        }
        operations.kinds.push(kind);
        Ok(())
    }

    /// Describes a kind by discovery and OpenAPI, which every user may read. Those have no descriptors and no sample.
    async fn described_by_cluster(&self, crd_name: &str) -> Result<Option<OperationKind>, RequestError> {
        let Some((plural, group)) = crd_name.split_once('.') else { return Ok(None) };
        let discovery = self.get_if_readable(&format!("/apis/{}", escaped(group))).await?.unwrap_or_default();
        for api_version in items(&discovery, "/versions").iter().map(|version| text(version, "/groupVersion")) {
            let resources = self.resources_in(api_version).await?;
            let Some(resource) = resources.iter().find(|it| text(it, "/name") == plural) else { continue };
            let kind = text(resource, "/kind");
            let document = self.get_if_readable(&format!("/openapi/v3/apis/{api_version}")).await?.unwrap_or_default();
            let mut schemas = at(&document, "/components/schemas").as_object().into_iter().flat_map(|all| all.values());
            let is_it = |schema: &&Value| text(schema, "/x-kubernetes-group-version-kind/0/kind") == kind;
            let schema = schemas.find(is_it).unwrap_or(&Value::Null);
            return Ok(Some(OperationKind {
                api_version: api_version.to_owned(),
                kind: kind.to_owned(),
                plural: plural.to_owned(),
                description: text(schema, "/description").to_owned(),
                schema: schema.pointer("/properties/spec").map_or(r#"{"type":"object"}"#.to_owned(), Value::to_string),
                ..OperationKind::default()
            }));
        }
        Ok(None)
    }

    /// Creates an object in the instance's namespace. Returns `None` if its kind is not one of the instance's operations.
    pub async fn start_operation(&self, mut object: Value, is_dry_run: bool) -> Result<Option<Started>, RequestError> {
        let names = Status::of(&self.get_as(Kind::Instance).await?).operations.unwrap_or_default();
        let api_version = text(&object, "/apiVersion").to_owned();
        if !is_custom(&api_version) {
            return Ok(None);
        }
        let resources = self.resources_in(&api_version).await?;
        let plural = resources.iter().find(|it| text(it, "/kind") == kind_of(&object)).map(|it| text(it, "/name"));
        let is_operation = |plural: &&str| names.contains(&format!("{plural}.{}", split_api_version(&api_version).0));
        let Some(plural) = plural.filter(is_operation) else { return Ok(None) };
        metadata::set(&mut object, "namespace", Some(self.namespace.as_str().into()));
        mark(&mut object, "labels", INSTANCE_LABEL, &self.name);
        let collection = collection_path(&api_version, &self.namespace, plural);
        let dry_run = if is_dry_run { "&dryRun=All" } else { "" };
        let path = &format!("{collection}?fieldManager=oam-console&fieldValidation=Strict{dry_run}");
        let request = Request { method: Method::POST, path, media_type: JSON, body: Some(&object), impersonated: None };
        let reply = self.client.send(request).await?;
        Ok(Some(Started { object: shown(&reply.json()?), warnings: reply.warnings }))
    }
}
