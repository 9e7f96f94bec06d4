//! The subresource `preview`, which renders an application as it would be after some writes, and stores nothing.

use std::sync::Arc;

use apiserver::offline::Rules;
use apiserver::storage::Freshness;
use apiserver::{RequestQuota, Write};
use machinery::decode;
use machinery::json::kind_of;
use machinery::kinds::Kinds;
use machinery::metadata::{self, set_field};
use machinery::status::ApiError;
use oam::resolve::impact::ChangedLibrary;
use oam::resolve::{DEFINITION_REVISION, DefinitionKind, Library};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::task::block_in_place;

use super::{Preview, next_revision};
use crate::cross_checks::{ResolverInputs, USUAL_KINDS_AGE, cluster_version};
use crate::manifests::recognize::{Classification, recognize};

const MAX_OBJECTS: usize = 200;

/// The body of a request.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Writes {
    /// Manifests that would be created or replaced in the request's namespace. The application may be among them.
    pub objects: Vec<Value>,
}

impl Writes {
    pub fn decode(body: &[u8]) -> Result<Self, ApiError> {
        let decoded = decode::json(body).map_err(ApiError::bad_request)?;
        let writes: Writes = serde_json::from_value(decoded.value).map_err(ApiError::bad_request)?;
        if writes.objects.len() > MAX_OBJECTS {
            return Err(ApiError::too_large(format_args!("a preview may have {MAX_OBJECTS} objects")));
        }
        Ok(writes)
    }
}

pub struct Previews {
    pub inputs: Arc<ResolverInputs>,
    pub served: Vec<Rules>,
}

/// Does some work on a library that also has these objects.
fn with_objects<T>(library: &dyn Library, objects: &[Value], work: &dyn Fn(&dyn Library) -> T) -> T {
    match objects.split_first() {
        Some((first, rest)) => with_objects(&ChangedLibrary::new(library, (None, Some(first))), rest, work),
        None => work(library),
    }
}

impl Previews {
    /// Returns a manifest as it would be stored. The renderer's bounds hold only for objects that are valid by themselves.
    fn as_stored(&self, manifest: Value, namespace: &str, library: &dyn Library) -> Result<Value, String> {
        let Classification::Served(rules) = recognize(&manifest, &self.served) else {
            return Err(format!("it is of no kind in {}", oam::GROUP));
        };
        let is_definition =
            DefinitionKind::from_name(kind_of(&manifest)).is_some() || kind_of(&manifest) == DEFINITION_REVISION;
        if is_definition || !crate::installed::is_read(rules.resource) {
            return Err(format!("a preview takes no {}", kind_of(&manifest)));
        } else if !["", namespace].contains(&metadata::text(&manifest, "namespace")) {
            return Err("it is in another namespace than the request".to_owned());
        }
        let write = Write { namespace: namespace.to_owned(), ..Write::for_manager(machinery::program::NAME) };
        let create = rules.create_offline(write, manifest.into());
        let mut object = create.stored();
        if let Some(fault) = create.validate(|_, _| {}).faults.first() {
            return Err(fault.to_string());
        }
        if let Some(stored) = library.get(kind_of(&object), namespace, metadata::text(&object, "name")) {
            for field in ["uid", "creationTimestamp", "generation"] {
                metadata::set(&mut object, field, metadata::get(&stored, field).cloned());
            }
            set_field(&mut object, "status", stored.get("status").cloned());
        }
        Ok(object)
    }

    pub async fn answer(
        &self,
        [kind, namespace, name]: [&str; 3],
        writes: Writes,
        quota: &RequestQuota,
    ) -> Result<Value, ApiError> {
        let snapshot = self.inputs.snapshot(Freshness::Latest).await?;
        let version = cluster_version(&self.inputs.kinds).await;
        quota.acquire_cpu_permit().await;
        let as_stored = |(position, manifest)| {
            let object = self.as_stored(manifest, namespace, &snapshot);
            object.map_err(|why| ApiError::bad_request(format_args!("objects[{position}]: {why}")))
        };
        let mut objects: Vec<Value> =
            block_in_place(|| writes.objects.into_iter().enumerate().map(as_stored).collect::<Result<_, _>>())?;
        let stored_form = |object: &Value| snapshot.get(kind_of(object), namespace, metadata::text(object, "name"));
        let revisions = objects.iter().filter_map(|object| next_revision(stored_form(object).as_ref(), object));
        let revisions = Vec::from_iter(revisions.filter(|revision| stored_form(revision).is_none()));
        objects.extend(revisions);
        let stored = snapshot.get(kind, namespace, name);
        let written = objects.iter().rfind(|it| kind_of(it) == kind && metadata::text(it, "name") == name);
        let work = |kinds: &dyn Kinds| {
            let preview =
                |after: &dyn Library| Preview::of((stored.as_ref(), written), [&snapshot, after], kinds, &version);
            block_in_place(|| with_objects(&snapshot, &objects, &preview))
        };
        let preview = self.inputs.kinds.with(USUAL_KINDS_AGE, work).await;
        let neither = || ApiError::bad_request(format_args!("the {kind} is neither stored nor among the objects"));
        let mut response = json!(preview.ok_or_else(neither)?);
        set_field(&mut response, "apiVersion", Some(oam::PREVIEW.api_version.into()));
        set_field(&mut response, "kind", Some(oam::PREVIEW.kind.into()));
        Ok(response)
    }
}
