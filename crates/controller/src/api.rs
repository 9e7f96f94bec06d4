//! Requests about objects of any kind, as the controller or as someone whose rights are in question.

use std::time::Duration;

use http::header::CONTENT_TYPE;
use http::{Method, Request};
use machinery::cause::root_cause;
use machinery::decode::stored_json;
use machinery::field::shorten;
use machinery::metadata;
use machinery::user::User;
use oam::render::Reference;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use prometheus::IntCounterVec;
use serde_json::{Value, json};

pub const FIELD_MANAGER: &str = "oam-controller";
/// An admission webhook may take almost as long.
const TIMEOUT: Duration = Duration::from_secs(35);
/// What rendering makes by itself.
const BUILT_INS: [[&str; 3]; 9] = [
    ["apps/v1", "Deployment", "deployments"],
    ["apps/v1", "StatefulSet", "statefulsets"],
    ["autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers"],
    ["batch/v1", "Job", "jobs"],
    ["networking.k8s.io/v1", "Ingress", "ingresses"],
    ["networking.k8s.io/v1", "NetworkPolicy", "networkpolicies"],
    ["v1", "ConfigMap", "configmaps"],
    ["v1", "PersistentVolumeClaim", "persistentvolumeclaims"],
    ["v1", "Service", "services"],
];

/// A namespaced kind.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Kind {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
}

impl Kind {
    pub fn new(api_version: &str, kind: &str, plural: &str) -> Self {
        Kind { api_version: api_version.to_owned(), kind: kind.to_owned(), plural: plural.to_owned() }
    }

    pub fn of_built_ins() -> impl Iterator<Item = Kind> {
        BUILT_INS.into_iter().map(|[api_version, kind, plural]| Kind::new(api_version, kind, plural))
    }

    /// Each in its storage version. KubeVela's own are not our business, and may not be served.
    pub fn of_oam() -> impl Iterator<Item = Kind> {
        let resources = oam::resources().unwrap_or_default().iter().filter(|resource| !oam::is_kubevelas(resource));
        resources
            .map(|resource| Kind::new(&resource.api_version(resource.storage_version), resource.kind, resource.plural))
    }

    pub fn own(kind: &str) -> Kind {
        let resource = oam::resources().unwrap_or_default().iter().find(|resource| resource.kind == kind);
        let (api_version, plural) =
            resource.map(|each| (each.api_version(each.storage_version), each.plural)).unwrap_or_default();
        Kind::new(&api_version, kind, plural)
    }

    pub fn is_always_followed(object: &Reference) -> bool {
        Kind::of_built_ins()
            .chain(Kind::of_oam())
            .any(|kind| kind.api_version == object.api_version && kind.kind == object.kind)
    }

    fn collection(&self, namespace: &str) -> String {
        let root = if self.api_version.contains('/') { "apis" } else { "api" };
        format!("/{root}/{}/namespaces/{}/{}", self.api_version, escaped(namespace), self.plural)
    }

    fn item(&self, namespace: &str, name: &str) -> String {
        format!("{}/{}", self.collection(namespace), escaped(name))
    }

    pub fn url_of(&self, object: &Value) -> String {
        self.item(metadata::text(object, "namespace"), metadata::text(object, "name"))
    }
}

fn escaped(text: &str) -> String {
    const UNSAFE: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-');
    utf8_percent_encode(text, UNSAFE).to_string()
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    /// 0 if there was no answer.
    pub code: u16,
    pub message: String,
    /// Whether all that is wrong is that fields cannot be changed.
    is_immutable: bool,
    /// Those that it is about.
    fields: Vec<String>,
}

impl Failure {
    pub fn unanswered(message: String) -> Self {
        Failure { code: 0, message, is_immutable: false, fields: Vec::new() }
    }

    pub fn is_conflict(&self) -> bool {
        self.code == 409
    }

    /// Whether the same request may well succeed in a moment, or there is no object left to report on.
    pub fn is_transient(&self) -> bool {
        matches!(self.code, 0 | 404 | 409 | 429 | 502..=504)
    }

    /// A Job cannot be changed, only run anew.
    pub fn needs_new_job(&self, kind: &Kind) -> bool {
        self.is_immutable && kind.api_version.starts_with("batch/") && kind.kind == "Job"
    }

    /// For readers who may not see the values that the message may quote.
    pub fn without_values(&self) -> String {
        let about = self.fields.first().map(|field| format!(" about {}", shorten(field))).unwrap_or_default();
        format!("the cluster answered {}{about}; its words are withheld, as they may quote a passed value", self.code)
    }

    pub fn is_not_found(&self) -> bool {
        self.code == 404
    }
}

impl From<kube::Error> for Failure {
    fn from(error: kube::Error) -> Self {
        let kube::Error::Api(status) = error else { return Failure::unanswered(root_cause(&error)) };
        let causes = status.details.as_ref().map_or(&[][..], |details| &details.causes);
        let is_immutable =
            !causes.is_empty() && causes.iter().all(|cause| cause.message.ends_with("field is immutable"));
        let fields = causes.iter().map(|cause| cause.field.clone()).filter(|field| !field.is_empty()).collect();
        Failure { code: status.code, message: status.message.clone(), is_immutable, fields }
    }
}

/// What happens to the dependents of a deleted object.
#[derive(Clone, Copy, serde::Serialize)]
pub enum Propagation {
    /// The object goes at once, and its dependents after it.
    Background,
    /// The object stays until its dependents are gone.
    Foreground,
}

#[derive(Clone)]
pub struct Api {
    client: kube::Client,
    writes: IntCounterVec,
    user: Option<User>,
    is_dry_run: bool,
}

impl Api {
    pub fn new(client: kube::Client, writes: IntCounterVec) -> Self {
        Api { client, writes, user: None, is_dry_run: false }
    }

    /// The cluster itself then judges, with RBAC's escalation check and admission.
    pub fn acting_as(&self, user: &User) -> Api {
        Api { user: Some(user.clone()), ..self.clone() }
    }

    pub fn dry_run(&self) -> Api {
        Api { is_dry_run: true, ..self.clone() }
    }

    pub async fn get(&self, kind: &Kind, namespace: &str, name: &str) -> Result<Value, Failure> {
        self.send(Method::GET, kind.item(namespace, name), "", None).await
    }

    pub async fn create(&self, kind: &Kind, object: &Value) -> Result<Value, Failure> {
        self.write(
            Method::POST,
            kind,
            kind.collection(metadata::text(object, "namespace")) + "?",
            "application/json",
            object,
        )
        .await
    }

    pub async fn replace(&self, kind: &Kind, object: &Value) -> Result<Value, Failure> {
        self.write(Method::PUT, kind, kind.url_of(object) + "?", "application/json", object).await
    }

    pub async fn apply(&self, kind: &Kind, object: &Value) -> Result<Value, Failure> {
        self.write(Method::PATCH, kind, kind.url_of(object) + "?force=true&", "application/apply-patch+yaml", object)
            .await
    }

    /// Merges `changes` into the object, or its `subresource`, unless that has been written since it was read.
    pub async fn merge(
        &self,
        kind: &Kind,
        read: &Value,
        subresource: &str,
        mut changes: Value,
    ) -> Result<Value, Failure> {
        metadata::set(&mut changes, "resourceVersion", metadata::get(read, "resourceVersion").cloned());
        let url = format!("{}{subresource}?", kind.url_of(read));
        self.write(Method::PATCH, kind, url, "application/merge-patch+json", &changes).await
    }

    /// Succeeds without effect if the object is gone already, or has changed since it was read.
    pub async fn delete(&self, kind: &Kind, object: &Value) -> Result<(), Failure> {
        self.delete_with(kind, object, Propagation::Background).await.map(drop)
    }

    /// Also says whether the object was deleted.
    pub async fn delete_with(&self, kind: &Kind, object: &Value, propagation: Propagation) -> Result<bool, Failure> {
        let options = json!({
            "propagationPolicy": propagation,
            "preconditions": {"uid": metadata::get(object, "uid"), "resourceVersion": metadata::get(object, "resourceVersion")},
            "dryRun": self.is_dry_run.then_some(["All"]),
        });
        self.writes.with_label_values(&["DELETE", &kind.kind]).inc_by((!self.is_dry_run).into());
        match self.send(Method::DELETE, kind.url_of(object), "application/json", Some(&options)).await {
            Ok(_) => Ok(true),
            Err(failure) if failure.is_not_found() || failure.is_conflict() => Ok(false),
            Err(failure) => Err(failure),
        }
    }

    async fn write(
        &self,
        method: Method,
        kind: &Kind,
        url: String,
        media_type: &str,
        body: &Value,
    ) -> Result<Value, Failure> {
        self.writes.with_label_values(&[method.as_str(), &kind.kind]).inc_by((!self.is_dry_run).into());
        let dry_run = if self.is_dry_run { "&dryRun=All" } else { "" };
        self.send(method, format!("{url}fieldManager={FIELD_MANAGER}{dry_run}"), media_type, Some(body)).await
    }

    async fn send(
        &self,
        method: Method,
        url: String,
        media_type: &str,
        body: Option<&Value>,
    ) -> Result<Value, Failure> {
        let mut request = Request::builder().method(method).uri(url);
        if body.is_some() {
            request = request.header(CONTENT_TYPE, media_type);
        }
        for (name, value) in self.user.iter().flat_map(impersonation) {
            request = request.header(name, value.as_bytes());
        }
        let request = request.body(body.map(|body| body.to_string().into_bytes()).unwrap_or_default());
        let request = request.map_err(|error| Failure::unanswered(format!("cannot make the request: {error}")))?;
        let answer = tokio::time::timeout(TIMEOUT, self.client.request_text(request)).await;
        let text = answer.map_err(|_| Failure::unanswered(format!("no answer came within {TIMEOUT:?}")))??;
        stored_json(text.as_bytes()).map_err(|error| Failure::unanswered(format!("the answer is not JSON: {error}")))
    }
}

fn impersonation(user: &User) -> Vec<(String, &str)> {
    let uid = Some(("Impersonate-Uid".to_owned(), user.uid.as_str())).filter(|_| !user.uid.is_empty());
    let groups = user.groups.iter().map(|group| ("Impersonate-Group".to_owned(), group.as_str()));
    let extra = user.extra.iter().flat_map(|(key, values)| {
        values.iter().map(move |value| (format!("Impersonate-Extra-{}", escaped(key)), value.as_str()))
    });
    [("Impersonate-User".to_owned(), user.name.as_str())].into_iter().chain(uid).chain(groups).chain(extra).collect()
}

pub fn owner_reference(owner: &Value) -> Value {
    let mut reference = Reference::to(owner).to_value();
    for (field, value) in
        [("uid", metadata::text(owner, "uid").into()), ("controller", true.into()), ("blockOwnerDeletion", true.into())]
    {
        metadata::set_field(&mut reference, field, Some(value));
    }
    json!([reference])
}

/// The uid of the object's controller.
pub fn owner_of(object: &Value) -> Option<&str> {
    let owners = metadata::get(object, "ownerReferences")?.as_array()?;
    owners.iter().find(|owner| owner["controller"] == true)?["uid"].as_str()
}

pub fn is_owned_by(object: &Value, owner: &Value) -> bool {
    owner_of(object) == Some(metadata::text(owner, "uid"))
}
