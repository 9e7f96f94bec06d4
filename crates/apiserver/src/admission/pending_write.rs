//! A write in the forms that webhooks and policies ask for. Each is made when first needed, and once.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use cel::Inputs;
use k8s_openapi::api::authorization::v1::{ResourceAttributes, SubjectAccessReviewSpec};
use parking_lot::Mutex;
use serde_json::{Map, Value, json};

use super::{Attributes, Operation, Services};

pub struct PendingWrite<'a> {
    pub write: &'a Attributes<'a>,
    /// A delete has no object.
    pub object: Option<&'a Value>,
    pub(super) services: &'a Services,
    views: Mutex<Vec<Arc<VersionedAttributes<'a>>>>,
}

/// The write as if it had been made in one version.
pub struct VersionedAttributes<'a> {
    write: &'a Attributes<'a>,
    version: &'a str,
    pub object: Option<Cow<'a, Value>>,
    pub old: Option<Cow<'a, Value>>,
    inputs: OnceLock<Inputs>,
}

impl Operation {
    pub(super) fn as_str(self) -> &'static str {
        match self {
            Operation::Create => "CREATE",
            Operation::Update => "UPDATE",
            Operation::Delete => "DELETE",
        }
    }
}

impl<'a> PendingWrite<'a> {
    pub(super) fn new(write: &'a Attributes<'a>, object: Option<&'a Value>, services: &'a Services) -> Self {
        PendingWrite { write, object, services, views: Mutex::default() }
    }

    pub fn view(&self, version: &'a str) -> Arc<VersionedAttributes<'a>> {
        let mut views = self.views.lock();
        if let Some(view) = views.iter().find(|view| view.version == version) {
            return view.clone();
        }
        let write = self.write;
        let convert = |object: &'a Value| match version == write.version {
            true => Cow::Borrowed(object),
            false => Cow::Owned(write.versions.convert(object.clone(), version)),
        };
        let object = self.object.map(convert);
        let old = write.old.map(convert);
        let view = Arc::new(VersionedAttributes { write, version, object, old, inputs: OnceLock::new() });
        views.push(view.clone());
        view
    }
}

impl VersionedAttributes<'_> {
    /// Builds an AdmissionRequest without its uid and objects.
    pub fn request(&self) -> Map<String, Value> {
        let Attributes { resource, kind, user, subresource, .. } = self.write;
        let kind_in = |version| json!({"group": resource.group, "version": version, "kind": kind});
        let resource_in = |version| json!({"group": resource.group, "version": version, "resource": resource.name});
        let user = without_empty([
            ("username", json!(user.name)),
            ("uid", json!(user.uid)),
            ("groups", json!(user.groups)),
            ("extra", json!(user.extra)),
        ]);
        without_empty([
            ("kind", kind_in(self.version)),
            ("resource", resource_in(self.version)),
            ("subResource", json!(subresource)),
            ("requestKind", kind_in(self.write.version)),
            ("requestResource", resource_in(self.write.version)),
            ("requestSubResource", json!(subresource)),
            ("name", json!(self.write.name)),
            ("namespace", json!(self.write.namespace)),
            ("operation", json!(self.write.operation.as_str())),
            ("userInfo", Value::Object(user)),
            ("dryRun", json!(self.write.dry_run)),
            ("options", (self.write.options)()),
        ])
    }

    /// Returns CEL's inputs without params, variables or the namespace, which only some expressions are given.
    pub fn inputs(&self) -> &Inputs {
        self.inputs.get_or_init(|| Inputs {
            object: self.object.as_deref().map(cel::Value::from_json).unwrap_or_default(),
            old_object: self.old.as_deref().map(cel::Value::from_json).unwrap_or_default(),
            request: cel::Value::from_json(&Value::Object(self.request())),
            requester: Arc::new(requester(self.write)),
            ..Inputs::default()
        })
    }
}

/// Go leaves empty fields out, and `has()` can tell.
fn without_empty<const N: usize>(fields: [(&str, Value); N]) -> Map<String, Value> {
    let is_empty = |value: &Value| [json!(""), json!([]), json!({})].contains(value);
    fields.into_iter().filter(|(_, value)| !is_empty(value)).map(|(name, value)| (name.to_owned(), value)).collect()
}

fn requester(write: &Attributes<'_>) -> SubjectAccessReviewSpec {
    let given = |text: &str| Some(text.to_owned());
    SubjectAccessReviewSpec {
        user: given(&write.user.name),
        uid: given(&write.user.uid),
        groups: Some(write.user.groups.clone()),
        extra: Some(write.user.extra.clone()),
        resource_attributes: Some(ResourceAttributes {
            group: given(write.resource.group),
            version: given("*"),
            resource: given(write.resource.name),
            subresource: given(write.subresource),
            namespace: given(write.namespace),
            name: given(write.name),
            ..ResourceAttributes::default()
        }),
        non_resource_attributes: None,
    }
}
