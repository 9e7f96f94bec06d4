//! What an Application's templates find in `context`.

use std::borrow::Cow;
use std::str::FromStr;

use machinery::metadata;
use serde_json::{Value, json};

use crate::resolve::Component;
use crate::v1beta1::annotation;
use crate::v1beta1::application::PUBLISH_VERSION;

/// The version of Kubernetes that templates see as `context.clusterVersion`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClusterVersion {
    pub major: u32,
    pub minor: u32,
    pub git_version: Cow<'static, str>,
    pub platform: String,
}

#[derive(Debug, thiserror::Error)]
#[error("must be a version of Kubernetes, such as 1.34 or v1.34.3")]
pub struct InvalidVersion;

/// What stands in for the values that only KubeVela's controller has, such as the name of the revision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunTimeValues {
    /// They are empty, as in `vela dry-run`.
    Empty,
    /// They are unknown, so that nothing that depends on them counts as a fault.
    Unknown,
}

/// The values that only the controller has.
#[derive(Default)]
pub struct RunningValues {
    pub app_revision: String,
    pub app_revision_number: i64,
    /// The hash of the component.
    pub revision: String,
    /// The status of each live object of the component, by its key in `outputs`, for the traits that come after them.
    pub statuses: Vec<(Option<String>, Value)>,
}

impl RunningValues {
    pub(super) fn fields(&self) -> [(&'static str, Value); 3] {
        [
            ("appRevision", self.app_revision.as_str().into()),
            ("appRevisionNum", self.app_revision_number.into()),
            ("revision", self.revision.as_str().into()),
        ]
    }
}

/// The version that is assumed when there is no cluster to ask.
impl Default for ClusterVersion {
    fn default() -> Self {
        ClusterVersion { major: 1, minor: 34, git_version: Cow::Borrowed("v1.34.0"), platform: String::new() }
    }
}

impl FromStr for ClusterVersion {
    type Err = InvalidVersion;

    fn from_str(text: &str) -> Result<Self, InvalidVersion> {
        let mut parts = text.strip_prefix('v').unwrap_or(text).splitn(3, '.');
        let mut number = || parts.next().and_then(|part| part.parse().ok()).ok_or(InvalidVersion);
        let major = number()?;
        let minor = number()?;
        let git_version = format!("v{major}.{minor}.{}", parts.next().unwrap_or("0")).into();
        Ok(ClusterVersion { major, minor, git_version, platform: String::new() })
    }
}

/// Returns the fields that are the same for every component.
pub fn shared_fields(application: &Value, version: &ClusterVersion) -> Value {
    let map =
        |field| metadata::get(application, field).filter(|map| map.is_object()).cloned().unwrap_or_else(|| json!({}));
    let mut annotations = map("annotations");
    metadata::set_field(&mut annotations, crate::WRITER_ANNOTATION, None);
    json!({
        "appName": metadata::text(application, "name"),
        "appLabels": map("labels"),
        "appAnnotations": annotations,
        "components": application.pointer("/spec/components"),
        "workflowName": annotation(application, "app.oam.dev/workflowName").unwrap_or_default(),
        "publishVersion": annotation(application, PUBLISH_VERSION).unwrap_or_default(),
        "clusterVersion": {
            "major": version.major.to_string(),
            "minor": version.minor,
            "gitVersion": version.git_version,
            "platform": version.platform,
        },
    })
}

/// Returns the fields of one component in one place. A `cluster` of `None` is not named.
pub fn own_fields(
    component: &Component,
    namespace: &str,
    cluster: Option<&str>,
    run_time: RunTimeValues,
) -> Vec<(&'static str, Option<Value>)> {
    let at_run_time = |empty: Value| Some(empty).filter(|_| run_time == RunTimeValues::Empty);
    vec![
        ("namespace", Some(namespace.into())),
        ("replicaKey", Some(component.replica_key.as_str().into())),
        ("cluster", cluster.map(Value::from).or(at_run_time("".into()))),
        ("appRevision", at_run_time("".into())),
        ("appRevisionNum", at_run_time(0.into())),
        ("revision", at_run_time("".into())),
    ]
}
