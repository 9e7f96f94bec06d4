//! The checks of a ServicePackage: it describes a valid archive that has been uploaded, fits the package's other
//! versions, and never changes.

use std::sync::Arc;

use apiserver::storage::{self, Attachment, MarkerPrecondition, Snapshot};
use apiserver::{CommitCondition, PreconditionRefresher, Warnings, Write};
use async_trait::async_trait;
use machinery::encoded::{Encoded, Revision};
use machinery::field::{Faults, FieldPath};
use machinery::metadata;
use machinery::status::ApiError;
use packages::instance;
use packages::resource::ServicePackage;
use serde::Deserialize;
use serde_json::{Value, json};

use super::reader::ArchiveReader;
use super::stored::{StoredPackages, check_version_rules, spec_field};

pub struct PackageChecks {
    pub stored: StoredPackages,
    pub reader: Arc<ArchiveReader>,
}

impl PackageChecks {
    pub async fn check(
        &self,
        write: &Write,
        old: Option<&Value>,
        object: &Value,
        faults: &mut Faults,
    ) -> Result<Option<CommitCondition>, ApiError> {
        let Some(old_spec) = old.and_then(|old| old.get("spec")) else {
            return if faults.is_empty() { self.check_create(write, object, faults).await } else { Ok(None) };
        };
        for field in differing_fields(old_spec, object.get("spec").unwrap_or(&Value::Null)) {
            faults.forbidden(spec_field(field), "a published version never changes; publish a new version");
        }
        Ok(None)
    }

    /// Says how many instances use a package that is being deleted. It names none, since they may be of any namespace.
    pub async fn use_warning(&self, package: &Value, platform_namespaces: &[String]) -> Option<String> {
        let spec = ServicePackage::deserialize(package).ok()?.spec;
        let namespace = metadata::text(package, "namespace");
        let reach = Some(namespace).filter(|own| !platform_namespaces.iter().any(|platform| platform == own));
        let snapshot = self.stored.snapshot().await.ok()?;
        let version = spec.version.to_string();
        let uses_it = |instance: &Value| {
            instance::Spec::of(instance).version == version
                && instance::Status::of(instance).pinned_digest(&version).is_none_or(|digest| digest == spec.digest)
        };
        let count = self.stored.instances(&snapshot, reach, &spec.package).filter(uses_it).count();
        let users = crate::manifests::report::count(count, "instance");
        let effect = "which will keep running, but cannot be changed except by an upgrade";
        (count > 0).then(|| format!("this version is in use by {users}, {effect}"))
    }

    async fn check_create(
        &self,
        write: &Write,
        object: &Value,
        faults: &mut Faults,
    ) -> Result<Option<CommitCondition>, ApiError> {
        let digest = object.pointer("/spec/digest").and_then(Value::as_str).unwrap_or_default();
        let snapshot = self.stored.snapshot().await?;
        let archive = self.stored.archives.find(&snapshot, &write.namespace, digest);
        let contents = match &archive {
            Some(archive) => self.stored.archives.read(archive).await?,
            None => None,
        };
        let Some((archive, contents)) = archive.zip(contents) else {
            let why =
                "no archive with this digest has been uploaded to the namespace; use `oam-apiserver package publish`";
            faults.invalid(spec_field("digest"), &digest.into(), why);
            return Ok(None);
        };
        // The upload has given the archive's warnings.
        let Some(spec) = self.reader.describe(write, contents, faults, &mut Warnings::new()).await? else {
            return Ok(None);
        };
        let name = spec.object_name();
        if metadata::text(object, "name") != name {
            let given = metadata::text(object, "name").into();
            faults.invalid(FieldPath::ROOT.field("metadata").field("name"), &given, format_args!("must be {name:?}"));
        }
        for field in differing_fields(&json!(spec), object.get("spec").unwrap_or(&Value::Null)) {
            faults.forbidden(spec_field(field), "differs from what the archive holds");
        }
        let versions = self.stored.versions(&snapshot, &write.namespace, &spec.package);
        check_version_rules(&spec, &versions, faults);
        let read =
            ReadState { stored: self.stored.clone(), archive, package: spec.package, versions: revisions(&versions) };
        Ok(Some(CommitCondition { precondition: snapshot.precondition, refresher: Some(Box::new(read)) }))
    }
}

/// Returns the names of the fields that two objects do not have in common.
fn differing_fields<'a>(left: &'a Value, right: &'a Value) -> Vec<&'a str> {
    let names = [left, right].into_iter().filter_map(Value::as_object).flat_map(|fields| fields.keys());
    let mut names: Vec<&str> = names.map(String::as_str).filter(|name| left.get(name) != right.get(name)).collect();
    names.sort_unstable();
    names.dedup();
    names
}

fn revisions(objects: &[Arc<Encoded>]) -> Vec<Revision> {
    objects.iter().map(|object| object.revision()).collect()
}

/// What the check of a create has read: the archive's record, and the revisions of the package's other versions.
struct ReadState {
    stored: StoredPackages,
    archive: Attachment,
    package: String,
    versions: Vec<Revision>,
}

impl ReadState {
    fn is_unchanged_in(&self, snapshot: &Snapshot) -> bool {
        let Attachment { namespace, digest, .. } = &self.archive;
        self.stored.archives.find(snapshot, namespace, digest).as_ref() == Some(&self.archive)
            && revisions(&self.stored.versions(snapshot, namespace, &self.package)) == self.versions
    }
}

#[async_trait]
impl PreconditionRefresher for ReadState {
    async fn refresh(&self) -> Result<Option<MarkerPrecondition>, storage::Error> {
        let snapshot = self.stored.snapshot().await?;
        Ok(self.is_unchanged_in(&snapshot).then_some(snapshot.precondition))
    }
}
