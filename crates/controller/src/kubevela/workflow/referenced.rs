//! The component type `ref-objects`, whose objects are copies of existing ones.

use std::sync::Arc;

use machinery::decode::{self, footprint};
use machinery::json::{items, kind_of, text};
use machinery::metadata::{self, set_field};
use oam::render::Reference;
use oam::resolve::Component;
use oam::vela::{REF_OBJECTS, merge, remove_cluster_ip};
use oam::workflow::Reason;
use serde_json::{Value, json};
use tokio::task::block_in_place;

use super::outside::{Request, Url};
use super::{Run, Stop};
use crate::kubevela::objects::{ObjectError, Objects};

const MAX_URLS: usize = 16;
const MAX_FILE_BYTES: usize = 4 << 20;

/// Reads the objects in a file of YAML documents.
fn objects_in(file: &str) -> Result<Vec<Value>, String> {
    let mut objects = Vec::new();
    let mut decoded_bytes = 0;
    let is_marker = |line: &str| line.strip_prefix("---").is_some_and(|rest| rest.starts_with(char::is_whitespace));
    for lines in Vec::from_iter(file.split_inclusive('\n')).chunk_by(|_, next| !is_marker(next)) {
        let decoded =
            decode::yaml(lines.concat().as_bytes()).map_err(|error| format!("is not YAML: {}", error.what))?;
        decoded_bytes += footprint::of(&decoded.value);
        match decoded.value {
            _ if decoded_bytes > footprint::MAX => return Err("takes too much memory".to_owned()),
            Value::Null => {}
            list if kind_of(&list) == "List" => objects.extend_from_slice(items(&list, "/items")),
            object if !kind_of(&object).is_empty() => objects.push(object),
            _ => return Err("has a document that is no Kubernetes object".to_owned()),
        }
    }
    Ok(objects)
}

/// Removes what belongs to the original alone.
fn as_copy(mut object: Value) -> Value {
    merge::normalize(&mut object);
    for field in ["ownerReferences", "finalizers", "deletionTimestamp"] {
        metadata::set(&mut object, field, None);
    }
    if let Some(annotations) = object.pointer_mut("/metadata/annotations") {
        for key in [merge::LAST_APPLIED, metadata::LAST_APPLIED, "deployment.kubernetes.io/revision"] {
            set_field(annotations, key, None);
        }
    }
    remove_cluster_ip(&mut object);
    object
}

/// Returns the objects in the files at these URLs, each with its URL.
pub async fn objects_at<'u>(objects: &Objects<'_>, urls: &'u [Value]) -> Result<Vec<(&'u str, Value)>, Stop> {
    if urls.len() > MAX_URLS {
        return Err(Stop::Fail(Reason::Rendering, format!("a component may have {MAX_URLS} urls")));
    }
    let mut all = Vec::new();
    for url in urls.iter().map(|url| text(url, "")) {
        let request = Request { max_bytes: MAX_FILE_BYTES, ..Request::get(Url::parse(url)?) };
        let endpoint = request.url.endpoint.clone();
        let file = objects.rights.runtime.outside.download(&objects.owner.namespace, request, "the objects").await?;
        let found = block_in_place(|| objects_in(&String::from_utf8_lossy(&file)))
            .map_err(|why| Stop::Fail(Reason::Rendering, format!("the file from {endpoint} {why}")))?;
        all.extend(found.into_iter().map(|object| (url, object)));
    }
    Ok(all)
}

/// Returns the live objects that an entry of a component's `objects` selects.
pub async fn select_objects(
    objects: &Objects<'_>,
    selector: &Value,
    component: &str,
) -> Result<Vec<Value>, ObjectError> {
    let cluster = text(selector, "/cluster");
    objects.rights.require_cluster(cluster).await?;
    let labels = selector.get("labelSelector").filter(|labels| labels.is_object());
    let name = Some(text(selector, "/name")).filter(|name| !name.is_empty()).unwrap_or(component);
    let mut reference =
        Reference { name: if labels.is_some() { "" } else { name }.to_owned(), ..Reference::to(selector) };
    if reference.kind.is_empty() {
        let engine = objects.rights.runtime.clusters.get(cluster).await?.engine.clone();
        let kind = engine.discovery.kind_of_resource(text(selector, "/group"), text(selector, "/resource")).await?;
        reference = kind.reference(&reference.name);
    }
    let address = objects.address(cluster, &reference, text(selector, "/namespace")).await?;
    match labels {
        Some(labels) => objects.list(&address, labels).await,
        None => Ok(vec![objects.read(&address).await?.ok_or_else(|| ObjectError::Missing(address.to_string()))?]),
    }
}

impl Run<'_, '_> {
    /// Replaces the selectors of a `ref-objects` component with their objects, and returns how many there are.
    /// Returns `None` for another type.
    pub(super) async fn fill_referenced(&self, component: &mut Component) -> Result<Option<usize>, Stop> {
        if oam::resolve::without_revision(&component.workload.type_name) != REF_OBJECTS {
            return Ok(None);
        }
        let properties = component.workload.properties.value.clone().unwrap_or_default();
        let mut objects = Vec::new();
        for selector in items(&properties, "/objects") {
            objects.extend(select_objects(self.objects, selector, &component.name).await?.into_iter().map(as_copy));
        }
        let downloaded = Box::pin(objects_at(self.objects, items(&properties, "/urls"))).await?;
        objects.extend(downloaded.into_iter().map(|(_, object)| as_copy(object)));
        let count = objects.len();
        component.workload.properties.value = Some(Arc::new(json!({"objects": objects})));
        Ok(Some(count))
    }
}
