//! Looking at one ServiceInstance: its status, its releases, and the objects that an administrator has to install.

use std::fmt::{self, Display, Formatter};

use cluster::json_client::{RequestError, object_path};
use controller::instance_releases::{Packed, cluster_objects_digest};
use machinery::metadata;
use oam::render::Reference;
use oam::status::{Condition, ConditionStatus, OpenEnum};
use packages::instance::{CLUSTER_OBJECTS_ANNOTATION, Object, PLURAL, Release, Spec, Status};
use packages::resource::API_VERSION;
use serde::Serialize;
use serde_json::{Value, json};

use super::Subject;
use crate::manifests::report::printable;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct InstanceStatus {
    name: String,
    package: String,
    version: String,
    /// Whether the controller has seen the latest change.
    is_current: bool,
    #[serde(flatten)]
    status: Status,
}

#[derive(Serialize)]
pub struct InstanceHistory {
    /// The number of the release that was applied last.
    current: Option<i64>,
    releases: Vec<Release>,
}

/// The cluster-scoped objects of an instance's latest release.
pub struct ClusterObjects {
    pub objects: Vec<Value>,
    digest: String,
    uid: String,
}

impl Subject {
    fn instance_path(&self) -> String {
        object_path(API_VERSION, &self.namespace, PLURAL, &self.name)
    }

    pub async fn instance_status(&self) -> Result<InstanceStatus, RequestError> {
        let instance = self.get_named(&self.instance_path()).await?;
        let Spec { package, version, .. } = Spec::of(&instance);
        let status = Status::of(&instance);
        let is_current = status.observed_generation == metadata::get(&instance, "generation").and_then(Value::as_i64);
        Ok(InstanceStatus { name: self.name.clone(), package, version, is_current, status })
    }

    pub async fn instance_history(&self) -> Result<InstanceHistory, RequestError> {
        let status = self.instance_status().await?.status;
        let current = status.applied_release().map(|release| release.number);
        Ok(InstanceHistory { current, releases: status.releases.unwrap_or_default() })
    }

    /// Returns `None` unless the controller has rendered the instance, and its status describes that rendering.
    pub async fn cluster_objects(&self) -> Result<Option<ClusterObjects>, RequestError> {
        let instance = self.get_named(&self.instance_path()).await?;
        let status = Status::of(&instance);
        let Some(release) = status.latest_release() else { return Ok(None) };
        let secret = self.get(&object_path("v1", &self.namespace, "secrets", &release.secret_name)).await?;
        let Some(rendering) = Packed::of(&secret, release).and_then(|packed| packed.unpack()) else { return Ok(None) };
        let listed: Vec<Reference> = status.cluster_objects.iter().flatten().map(Object::reference).collect();
        let objects: Vec<Value> =
            rendering.objects.into_iter().filter(|each| listed.contains(&Reference::to(each))).collect();
        let digest = cluster_objects_digest(&objects);
        let is_current = Some(&rendering.spec) == instance.get("spec")
            && status.observed_generation == metadata::get(&instance, "generation").and_then(Value::as_i64)
            && status.cluster_objects_digest.is_none_or(|recorded| recorded == digest);
        Ok(is_current.then(|| ClusterObjects { objects, digest, uid: metadata::text(&instance, "uid").to_owned() }))
    }

    /// Tells the controller that these objects are installed, so that it goes on with the release.
    pub async fn confirm_installed(&self, installed: &ClusterObjects) -> Result<(), RequestError> {
        self.patch_instance(
            json!({"uid": installed.uid, "annotations": {CLUSTER_OBJECTS_ANNOTATION: installed.digest}}),
        )
        .await
    }

    /// Withdraws that confirmation, if the instance still exists.
    pub async fn confirm_uninstalled(&self) -> Result<(), RequestError> {
        match self.patch_instance(json!({"annotations": {CLUSTER_OBJECTS_ANNOTATION: null}})).await {
            Err(error) if error.is_not_found() => Ok(()),
            patched => patched,
        }
    }

    async fn patch_instance(&self, metadata: Value) -> Result<(), RequestError> {
        let patch = json!({"metadata": metadata});
        let path = format!("{}?fieldManager=oam-package-install", self.instance_path());
        self.send(http::Method::PATCH, &path, cluster::json_client::MERGE_PATCH, Some(&patch)).await.map(drop)
    }
}

fn write_object(out: &mut Formatter<'_>, object: &Object) -> fmt::Result {
    let state = match &object.status {
        OpenEnum::Known(state) => state.word(),
        OpenEnum::Other(word) => word.clone(),
    };
    let why = object.message.as_ref().map(|message| format!(": {message}")).unwrap_or_default();
    writeln!(out, "    {}", printable(&format!("{}  {state}{why}", object.reference())))
}

impl Display for InstanceStatus {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let InstanceStatus { name, package, version, is_current, status } = self;
        writeln!(out, "{}", printable(&format!("ServiceInstance {name} of {package} {version}")))?;
        if !is_current {
            writeln!(out, "The controller has not seen its latest change.")?;
        }
        for Condition { r#type, status, message, .. } in status.conditions.iter().flatten() {
            let why = message.as_deref().unwrap_or_default();
            let line = if *status == ConditionStatus::True { r#type.clone() } else { format!("Not {type}: {why}") };
            writeln!(out, "{}", printable(&line))?;
        }
        for object in status.objects.iter().chain(&status.cluster_objects).flatten() {
            write_object(out, object)?;
        }
        match &status.operations {
            Some(operations) => writeln!(out, "Operations: {}", printable(&operations.join(", "))),
            None => Ok(()),
        }
    }
}

impl Display for InstanceHistory {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        if self.releases.is_empty() {
            return writeln!(out, "There is no release yet.");
        }
        for Release { number, version, created, writer, action, phase, .. } in &self.releases {
            let outcome = if *phase == packages::instance::Phase::Ready { "was Ready" } else { "never Ready" };
            let current = if Some(*number) == self.current { ", current" } else { "" };
            let line = format!("release {number} ({outcome}{current})  {created}  {action} of {version}  by {writer}");
            writeln!(out, "{}", printable(&line))?;
        }
        Ok(())
    }
}
