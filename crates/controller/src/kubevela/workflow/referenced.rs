//! The component type `ref-objects`, whose objects are copies of existing ones.

use std::sync::Arc;

use machinery::decode::{self, footprint};
use machinery::json::{items, kind_of, text};
use machinery::metadata::{self, set_field};
use oam::render::Reference;
use oam::resolve::Component;
use oam::vela::merge;
use oam::workflow::Reason;
use serde_json::{Value, json};
use tokio::task::block_in_place;

use super::outside::{Request, Url};
use super::{Run, Stop};
use crate::kubevela::objects::ObjectError;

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
    let has_address = kind_of(&object) == "Service" && text(&object, "/spec/clusterIP") != "None";
    if let Some(spec) = object.get_mut("spec").filter(|_| has_address) {
        set_field(spec, "clusterIP", None);
        set_field(spec, "clusterIPs", None);
    }
    object
}

impl Run<'_, '_> {
    /// Replaces the selectors of a `ref-objects` component with their objects, and returns how many there are.
    /// Returns `None` for another type.
    pub(super) async fn fill_referenced(&self, component: &mut Component) -> Result<Option<usize>, Stop> {
        if oam::resolve::without_revision(&component.workload.type_name) != "ref-objects" {
            return Ok(None);
        }
        let properties = component.workload.properties.value.clone().unwrap_or_default();
        let mut objects = Vec::new();
        for selector in items(&properties, "/objects") {
            objects.extend(self.select(selector, &component.name).await?.into_iter().map(as_copy));
        }
        let urls = items(&properties, "/urls");
        if urls.len() > MAX_URLS {
            return Err(Stop::Fail(Reason::Rendering, format!("a component may have {MAX_URLS} urls")));
        }
        for url in urls {
            objects.extend(Box::pin(self.objects_at(text(url, ""))).await?.into_iter().map(as_copy));
        }
        let count = objects.len();
        component.workload.properties.value = Some(Arc::new(json!({"objects": objects})));
        Ok(Some(count))
    }

    async fn objects_at(&self, url: &str) -> Result<Vec<Value>, Stop> {
        let request = Request { max_bytes: MAX_FILE_BYTES, ..Request::get(Url::parse(url)?) };
        let endpoint = request.url.endpoint.clone();
        let outside = &self.objects.rights.runtime.outside;
        let file = outside.download(&self.objects.owner.namespace, request, "the objects").await?;
        block_in_place(|| objects_in(&String::from_utf8_lossy(&file)))
            .map_err(|why| Stop::Fail(Reason::Rendering, format!("the file from {endpoint} {why}")))
    }

    async fn select(&self, selector: &Value, component: &str) -> Result<Vec<Value>, Stop> {
        let cluster = text(selector, "/cluster");
        self.objects.rights.require_cluster(cluster).await.map_err(ObjectError::from)?;
        let labels = selector.get("labelSelector").filter(|labels| labels.is_object());
        let name = Some(text(selector, "/name")).filter(|name| !name.is_empty()).unwrap_or(component);
        let mut reference =
            Reference { name: if labels.is_some() { "" } else { name }.to_owned(), ..Reference::to(selector) };
        if reference.kind.is_empty() {
            let engine =
                self.objects.rights.runtime.clusters.get(cluster).await.map_err(ObjectError::from)?.engine.clone();
            let kind = engine.discovery.kind_of_resource(text(selector, "/group"), text(selector, "/resource")).await;
            reference = kind.map_err(ObjectError::from)?.reference(&reference.name);
        }
        let address = self.objects.address(cluster, &reference, text(selector, "/namespace")).await?;
        match labels {
            Some(labels) => Ok(self.objects.list(&address, labels).await?),
            None => Ok(vec![
                self.objects.read(&address).await?.ok_or_else(|| Stop::Error(format!("there is no {address}")))?,
            ]),
        }
    }
}
