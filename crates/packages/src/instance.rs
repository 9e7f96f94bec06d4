//! ServiceInstance, the kind that runs one version of a package with a user's values.

use machinery::field::{Faults, Node, Step};
use machinery::metadata::annotation;
use machinery::names;
use machinery::resource::{Cell, Column, Resource, Strategy, Version};
use machinery::schema::declare::{AnyObject, Time};
use machinery::schema::{Schema, SchemaError};
use oam::columns::{SYNCED, text, wide};
use oam::render::Reference;
use oam::status::{Condition, JobRun, OpenEnum, State};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::field_path;
use crate::resource::{GROUP, VERSION};

pub const KIND: &str = "ServiceInstance";
pub const PLURAL: &str = "serviceinstances";
/// The label that names the instance of an object.
pub const NAME_LABEL: &str = "packages.oam.dev/instance";
/// A new value of this annotation makes a new release, although the spec is the same.
pub const RERUN_ANNOTATION: &str = "packages.oam.dev/rerun";
/// A new value of this annotation makes a release that keeps none of the generated values that it lists as SECRET/KEY.
pub const REGENERATE_ANNOTATION: &str = "packages.oam.dev/regenerate";
/// Whoever sets one of these has a say in the release that it makes, as if they had changed the spec.
pub const RELEASE_ANNOTATIONS: [&str; 2] = [RERUN_ANNOTATION, REGENERATE_ANNOTATION];
/// `package install` sets this annotation to the `status.clusterObjectsDigest` of the objects that it has installed.
pub const CLUSTER_OBJECTS_ANNOTATION: &str = "packages.oam.dev/cluster-objects";
/// Helm's limit on the name of a release is 53, and the controller's labels hold one less unchanged.
pub const MAX_NAME_CHARS: usize = 52;
const MAX_VALUES_FROM: usize = 32;

/// A ServiceInstance runs one version of a ServicePackage in its namespace: a release of a Helm chart, or an object
/// that an operator looks after. `kubectl explain service-NAME.spec` shows the values of a public package.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "it exists only for its schema")]
struct ServiceInstance {
    /// The package to run, and its values.
    spec: Spec,
    /// What the controller has made of the instance.
    status: Option<Status>,
}

#[derive(Clone, Debug, Default, PartialEq, JsonSchema, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    /// The name of the package. It is looked for in the instance's namespace, and then in the platform namespaces. It
    /// cannot be changed.
    pub package: String,
    /// The version of the package, such as 1.2.3. The package says which upgrades are allowed.
    pub version: String,
    /// The values that differ from the package's defaults. A null removes a default. Everyone who can read the
    /// instance sees them, so take passwords from `valuesFrom`.
    #[schemars(with = "Option<AnyObject>")]
    pub values: Option<Value>,
    /// Values that come from Secrets. They take precedence over `values`. There may be 32.
    pub values_from: Option<Vec<ValueFrom>>,
    /// The instance that needs this one, and has created it. The server lets anyone set this, but the controller makes no
    /// release unless the status of that instance lists this one, with exactly this spec and its annotations rerun and
    /// regenerate.
    pub dependency_of: Option<String>,
    /// For an instance that a configuration embeds, the users whose rights it runs with. Only the controller sets this.
    pub written_for: Option<WrittenFor>,
}

#[derive(Clone, Debug, Default, PartialEq, JsonSchema, Serialize, Deserialize)]
pub struct WrittenFor {
    /// The writers of the configuration and of its component, each as JSON.
    pub users: Vec<String>,
    /// A digest of the rest of the spec, and of the annotations that make a release, as they have written them.
    pub digest: String,
}

#[derive(Clone, Debug, Default, PartialEq, JsonSchema, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Connection {
    /// The DNS name of the instance's main Service.
    pub host: Option<String>,
    /// The first port of that Service.
    pub port: Option<i64>,
    /// The two together, as HOST:PORT.
    pub address: Option<String>,
    /// The name of the instance's main Secret.
    pub secret_name: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, JsonSchema, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ValueFrom {
    /// The value to set, such as `auth.password` or `users[0].token`. It is set to a string.
    pub path: String,
    /// The Secret in the instance's namespace. Whoever writes the instance must be allowed to get it.
    pub secret_key_ref: SecretKeyRef,
}

#[derive(Clone, Debug, Default, PartialEq, JsonSchema, Serialize, Deserialize)]
pub struct SecretKeyRef {
    /// The name of the Secret.
    pub name: String,
    /// The key in its data.
    pub key: String,
}

#[derive(Clone, Debug, Default, PartialEq, JsonSchema, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// The `metadata.generation` that the status is about.
    pub observed_generation: Option<i64>,
    /// For a dependency, a digest of the spec and the annotations that the status is about. An annotation can make a
    /// release without a new generation.
    pub observed_digest: Option<String>,
    /// `Synced` says whether the spec has been applied, and `Ready` whether its objects are healthy. `Stalled` is true
    /// after a failure that waiting does not mend.
    pub conditions: Option<Vec<Condition>>,
    /// The version of the package whose objects were applied last.
    pub applied_version: Option<String>,
    /// True once the hooks that follow an installation have run.
    pub installed: Option<bool>,
    /// How clients reach the service. It is set when the instance first becomes ready.
    pub connection: Option<Connection>,
    /// The latest releases, oldest first. Each change of the version or the values makes one.
    pub releases: Option<Vec<Release>>,
    /// The objects of the instance, and those that it has left behind.
    pub objects: Option<Vec<Object>>,
    /// The objects that have no namespace. An administrator installs them with `oam-apiserver package install`.
    pub cluster_objects: Option<Vec<Object>>,
    /// A digest of those objects.
    pub cluster_objects_digest: Option<String>,
    /// The instances that this one has created because its package needs them.
    pub dependencies: Option<Vec<Dependency>>,
    /// The hooks of the latest release that have succeeded.
    pub completed_hooks: Option<Vec<String>>,
    /// The latest run of each Job.
    pub jobs: Option<Vec<JobRun>>,
    /// The resources whose objects act on this service, such as its backups, as PLURAL.GROUP.
    pub operations: Option<Vec<String>>,
}

#[derive(Clone, Debug, Default, PartialEq, JsonSchema, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Release {
    /// The number of the release, counted from 1.
    pub number: i64,
    /// The version of the package.
    pub version: String,
    /// The digest of the package's archive.
    pub digest: String,
    /// When the release was made.
    #[schemars(with = "Time")]
    pub created: String,
    /// The user who wrote the instance.
    pub writer: String,
    /// For an embedded instance, a digest of the `spec.writtenFor` that the release was made with.
    pub written_for: Option<String>,
    /// `install`, `upgrade` or `rollback`, which selects the hooks to run.
    pub action: String,
    /// How far the release has got: `Rendered`, `Authorized`, `Applying`, `Applied` or `Ready`.
    #[schemars(with = "String")]
    pub phase: Phase,
    /// The Secret that holds the release's objects.
    pub secret_name: String,
    /// A digest of what that Secret holds. A Secret that differs is never used.
    pub checksum: String,
}

/// The steps of a release, in their order. A release never goes back to an earlier one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Phase {
    #[default]
    Rendered,
    Authorized,
    Applying,
    Applied,
    Ready,
}

#[derive(Clone, Debug, Default, PartialEq, JsonSchema, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Object {
    /// The API version of the object.
    pub api_version: String,
    /// Its kind.
    pub kind: String,
    /// Its name.
    pub name: String,
    /// `Ready`, `Retained`, `Kept`, `Progressing`, `Unhealthy`, `Waiting` or `Failed`.
    #[schemars(with = "String")]
    pub status: OpenEnum<State>,
    /// The reason for that status.
    pub message: Option<String>,
    /// True if the object outlives the instance.
    pub retained: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, JsonSchema, Serialize, Deserialize)]
pub struct Dependency {
    /// The name of the ServiceInstance.
    pub name: String,
    /// A digest of the spec that it was given, and of the annotations that make a release.
    pub digest: String,
    /// The users whose rights it runs with, each as JSON.
    pub writers: Vec<String>,
}

impl Spec {
    /// Reads the spec of an instance. A field that has the wrong type counts as absent.
    pub fn of(instance: &Value) -> Self {
        oam::status::read(instance.get("spec").unwrap_or(&Value::Null))
    }

    pub fn values(&self) -> &Value {
        self.values.as_ref().unwrap_or(&Value::Null)
    }

    pub fn values_from(&self) -> &[ValueFrom] {
        self.values_from.as_deref().unwrap_or_default()
    }

    /// Returns the paths of the values that come from Secrets.
    pub fn supplied_paths(&self) -> Vec<Vec<Step>> {
        self.values_from().iter().filter_map(|from| field_path::parse(&from.path)).collect()
    }

    /// Returns the index of the first entry of `valuesFrom` whose path leads to or through a value.
    pub fn entry_supplying(&self, at: &[Step]) -> Option<usize> {
        self.values_from()
            .iter()
            .position(|from| field_path::parse(&from.path).is_some_and(|path| path.starts_with(at)))
    }

    /// Sets one text for each entry of `valuesFrom`. Fails with the index of an entry whose path leads nowhere.
    pub fn set_supplied(&self, values: &mut Value, texts: impl IntoIterator<Item = String>) -> Result<(), usize> {
        for (index, (from, text)) in self.values_from().iter().zip(texts).enumerate() {
            field_path::parse(&from.path)
                .and_then(|steps| field_path::set(values, &steps, text.into()))
                .ok_or(index)?;
        }
        Ok(())
    }
}

impl WrittenFor {
    /// Returns the digest by which a release says that it was made for these users and this content.
    pub fn release_mark(&self) -> String {
        oam::render::names::hash(&json!([self.users, self.digest]).to_string())
    }
}

impl Status {
    pub fn of(instance: &Value) -> Self {
        oam::status::read(instance.get("status").unwrap_or(&Value::Null))
    }

    pub fn releases(&self) -> &[Release] {
        self.releases.as_deref().unwrap_or_default()
    }

    pub fn latest_release(&self) -> Option<&Release> {
        self.releases().last()
    }

    /// Returns the latest release whose objects have been written, at least in part.
    pub fn applied_release(&self) -> Option<&Release> {
        self.releases().iter().rfind(|release| release.phase >= Phase::Applying)
    }

    /// Whether the rights of these users have passed the check since the instance was last written for them.
    pub fn has_authorized(&self, written_for: &WrittenFor) -> bool {
        let mark = Some(written_for.release_mark());
        let mut theirs = self.releases().iter().rev().take_while(|release| release.written_for == mark);
        theirs.any(|release| release.phase >= Phase::Authorized)
    }

    /// Returns the digest of the archive with which the instance has run a version, if it has.
    pub fn pinned_digest(&self, version: &str) -> Option<&str> {
        let has_run = |release: &&Release| release.version == version && release.phase >= Phase::Applying;
        self.releases().iter().rfind(has_run).map(|release| release.digest.as_str())
    }
}

impl Object {
    pub fn reference(&self) -> Reference {
        Reference { api_version: self.api_version.clone(), kind: self.kind.clone(), name: self.name.clone() }
    }
}

pub fn is_instance(object: &Value) -> bool {
    Reference::to(object).identity()[..2] == [GROUP, KIND]
}

/// Returns a digest of all that a user writes to make a release. Storing the instance does not change it.
pub fn written_digest(instance: &Value) -> String {
    let spec = Spec::of(instance);
    let values = spec.values.as_ref().filter(|values| values.as_object().is_some_and(|all| !all.is_empty()));
    let annotations = RELEASE_ANNOTATIONS.map(|key| annotation(instance, key));
    let fields = json!([spec.package, spec.version, values, spec.values_from(), spec.dependency_of, annotations]);
    oam::render::names::hash(&fields.to_string())
}

/// Returns the name of the instance of `package` that another instance needs.
pub fn dependency_name(instance: &str, package: &str) -> String {
    format!("{instance}-{package}")
}

const COLUMNS: &[Column] = &[
    text("Package", "The name of the package.", Cell::At("/spec/package")),
    text("Version", "The version of the package.", Cell::At("/spec/version")),
    SYNCED,
    text("Ready", "Whether its objects are healthy.", Cell::Condition("Ready")),
    wide(text("Applied", "The version that was applied last.", Cell::At("/status/appliedVersion"))),
    wide(text("Dependency-Of", "The instance that needs this one.", Cell::At("/spec/dependencyOf"))),
];

pub(crate) fn resource() -> Result<Resource, SchemaError> {
    let strategy = Strategy { prepare, validate, ..Strategy::SCHEMA_ONLY };
    let version = Version::new(VERSION, Schema::of_kind::<ServiceInstance>()?, COLUMNS, strategy);
    Ok(Resource {
        name_rule,
        writer_annotation: Some(oam::WRITER_ANNOTATION),
        annotations_with_writer: &RELEASE_ANNOTATIONS,
        ..Resource::new(GROUP, KIND, PLURAL, version)
    })
}

/// Charts put the name of their release into the names of Services, which must start with a letter.
fn name_rule(name: &str) -> Option<&'static str> {
    let fits = name.len() <= MAX_NAME_CHARS && name.starts_with(|first: char| first.is_ascii_lowercase());
    names::dns_label(name).or((!fits).then_some("must start with a letter, and have at most 52 characters"))
}

/// A server-side apply of `values: {}` leaves a null where it has removed the last value.
fn prepare(instance: &mut Value) {
    if let Some(spec) = instance.get_mut("spec").filter(|spec| spec.get("values").is_some_and(Value::is_null)) {
        machinery::metadata::set_field(spec, "values", Some(Value::Object(Default::default())));
    }
}

fn validate(object: Node<'_>, faults: &mut Faults) {
    let spec = object.field("spec");
    let version = spec.field("version");
    if version.as_str().is_some_and(|text| semver::Version::parse(text).is_err()) {
        faults.invalid(version.path, version.value, "must be a version such as 1.2.3");
    }
    let values_from = spec.field("valuesFrom");
    if values_from.items().count() > MAX_VALUES_FROM {
        return faults.forbidden(values_from.path, format_args!("may have at most {MAX_VALUES_FROM} entries"));
    }
    let mut paths = Vec::new();
    for from in values_from.items() {
        let path = from.field("path");
        match path.as_str().map(field_path::parse) {
            Some(None) => {
                faults.invalid(path.path, path.value, "must be a path such as auth.password or users[0].token")
            }
            Some(Some(steps)) if paths.contains(&steps) => faults.duplicate(path.path, path.value),
            Some(Some(steps)) => paths.push(steps),
            None => {}
        }
        let secret = from.field("secretKeyRef");
        let name = secret.field("name");
        if let Some(rule) = name.as_str().and_then(names::dns_subdomain) {
            faults.invalid(name.path, name.value, rule);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_written_digest_covers_only_the_annotations_that_make_a_release() {
        let with = |key: &str| written_digest(&json!({"metadata": {"annotations": {key: "a"}}}));
        assert_eq!(with("other"), written_digest(&json!({})));
        assert_ne!(with(RERUN_ANNOTATION), with("other"));
        assert_ne!(with(REGENERATE_ANNOTATION), with("other"));
    }

    #[test]
    fn writers_stay_authorized_until_the_instance_is_written_for_others() {
        let [ours, theirs] = ["a", "b"].map(|user| WrittenFor { users: vec![user.into()], digest: "same".into() });
        let has_authorized = |releases: &[(&WrittenFor, Phase)]| {
            let release = |(users, phase): &(&WrittenFor, Phase)| Release {
                written_for: Some(users.release_mark()),
                phase: *phase,
                ..Release::default()
            };
            Status { releases: Some(releases.iter().map(release).collect()), ..Status::default() }.has_authorized(&ours)
        };
        assert!(has_authorized(&[(&ours, Phase::Authorized), (&ours, Phase::Rendered)]));
        assert!(!has_authorized(&[(&theirs, Phase::Ready)]));
        assert!(!has_authorized(&[(&ours, Phase::Ready), (&theirs, Phase::Ready), (&ours, Phase::Rendered)]));
    }
}
