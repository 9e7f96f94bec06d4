//! The service entity of an instance, which is the one object that its operator looks after.

use cluster::json_client::{RequestError, object_path};
use controller::package_objects::private;
use machinery::json::{items, text};
use machinery::kinds::split_api_version;
use machinery::metadata::{self, set_field};
use machinery::names::{dns_label, dns_subdomain};
use oam::render::label;
use packages::instance::{self, NAME_LABEL, Spec, Status};
use serde_json::Value;

use super::{Kind, Subject};

const SHOWN_METADATA: [&str; 6] = ["name", "namespace", "uid", "labels", "creationTimestamp", "deletionTimestamp"];

/// Whether an API version can be that of a package's CRD. Kubernetes' own kinds, such as Secret, never are.
pub(super) fn is_custom(api_version: &str) -> bool {
    let (group, version) = split_api_version(api_version);
    let is_valid = dns_subdomain(group).is_none() && dns_label(version).is_none();
    is_valid && group.contains('.') && !group.ends_with(".k8s.io")
}

/// Returns an object with only its spec, its status and the metadata that identifies it.
pub(super) fn shown(object: &Value) -> Value {
    let own = |field: &&'static str| Some((*field, object.get(field)?.clone()));
    let mut shown = Value::from_iter(["apiVersion", "kind", "spec", "status"].iter().filter_map(own));
    let identity = SHOWN_METADATA.iter().filter_map(|field| Some((*field, metadata::get(object, field)?.clone())));
    set_field(&mut shown, "metadata", Some(identity.collect()));
    shown
}

impl Subject {
    /// Returns the discovery entries of an API version's resources, without their subresources.
    pub(super) async fn resources_in(&self, api_version: &str) -> Result<Vec<Value>, RequestError> {
        let discovery = self.get_if_readable(&format!("/apis/{api_version}")).await?.unwrap_or_default();
        Ok(items(&discovery, "/resources").iter().filter(|it| !text(it, "/name").contains('/')).cloned().collect())
    }

    /// Returns `None` if the instance has no entity. The entity comes without its spec if that may hold a Secret's value.
    pub async fn entity(&self) -> Result<Option<Value>, RequestError> {
        let stored = self.get_as(Kind::Instance).await?;
        let mut own = Status::of(&stored).objects.unwrap_or_default();
        own.retain(|object| ![instance::KIND, "PodMonitor"].contains(&object.kind.as_str()));
        let [entity] = own.as_slice() else { return Ok(None) };
        if entity.name != self.name || !is_custom(&entity.api_version) {
            return Ok(None);
        }
        let resources = self.resources_in(&entity.api_version).await?;
        let Some(resource) = resources.iter().find(|it| text(it, "/kind") == entity.kind) else { return Ok(None) };
        let path = object_path(&entity.api_version, &self.namespace, text(resource, "/name"), &entity.name);
        let live = self.get(&path).await?;
        let mut entity = shown(&live);
        if private::is_marked(&live) || !Spec::of(&stored).values_from().is_empty() {
            set_field(&mut entity, "spec", None);
        }
        Ok((label(&live, NAME_LABEL) == Some(&self.name)).then_some(entity))
    }
}
