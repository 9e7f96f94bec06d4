//! Runs admission for a write.

use machinery::resource::version_of;
use machinery::schema::Schema;
use machinery::status::ApiError;
use machinery::{metadata, ownership};
use serde_json::Value;

use super::{Endpoint, Warnings, Write};
use crate::admission::{Attributes, Operation, Versions};

/// The operation that admission is asked about, and the object that it applies to.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub operation: Operation,
    pub name: &'a str,
    /// The stored object in the request's version, or `None` for a create.
    pub old: Option<&'a Value>,
}

impl Endpoint {
    fn attributes<'a>(
        &'a self,
        write: &'a Write,
        subject: Subject<'a>,
        options: &'a (dyn Fn() -> Value + Sync),
    ) -> Attributes<'a> {
        Attributes {
            operation: subject.operation,
            resource: self.resource.qualified_plural(),
            version: self.version.name,
            kind: self.resource.kind,
            subresource: write.part.subresource(),
            namespace: &write.namespace,
            name: subject.name,
            user: &write.user,
            dry_run: write.dry_run,
            options,
            old: subject.old,
            versions: self,
        }
    }

    /// Runs mutating admission. If that changes the object, the object is checked, pruned and defaulted again.
    pub(super) async fn run_mutating_admission(
        &self,
        write: &Write,
        subject: Subject<'_>,
        object: &mut Value,
        warnings: &mut Warnings,
    ) -> Result<(), ApiError> {
        let options = || write.options(subject.operation);
        let attributes = self.attributes(write, subject, &options);
        let Some(before) = self.admission.mutate(&attributes, Some(object), warnings).await? else { return Ok(()) };
        self.check_identity(write, object)?;
        self.rules.take_writer(object);
        self.version.normalize(object);
        self.rules.set_namespace(write, object);
        if let Some(why) = ownership::malformed(object) {
            metadata::set(object, "managedFields", before.managed_fields);
            warnings.push(format!(
                ".metadata.managedFields was in an invalid state after admission, and was restored: {why}"
            ));
        }
        warnings.extend(metadata::dedupe_owners(object, metadata::Stage::Admitted));
        Ok(())
    }

    pub(super) async fn run_validating_admission(
        &self,
        write: &Write,
        subject: Subject<'_>,
        object: &Value,
        warnings: &mut Warnings,
    ) -> Result<(), ApiError> {
        let options = || write.options(subject.operation);
        self.admission.validate(&self.attributes(write, subject, &options), Some(object), warnings).await
    }

    pub(super) async fn run_delete_admission(
        &self,
        write: &Write,
        name: &str,
        old: &Value,
        warnings: &mut Warnings,
    ) -> Result<(), ApiError> {
        let options = || write.options(Operation::Delete);
        let subject = Subject { operation: Operation::Delete, name, old: Some(old) };
        let attributes = self.attributes(write, subject, &options);
        self.admission.mutate(&attributes, None, warnings).await?;
        self.admission.validate(&attributes, None, warnings).await
    }
}

impl Versions for Endpoint {
    fn names(&self) -> Vec<&'static str> {
        self.resource.versions.iter().map(|version| version.name).collect()
    }

    fn convert(&self, object: Value, version: &str) -> Value {
        self.resource.convert(object, version)
    }

    fn schema(&self, version: &str) -> Option<&Schema> {
        self.resource.versions.iter().find(|each| each.name == version).map(|found| &found.schema)
    }

    fn normalize(&self, object: &mut Value) {
        if let Some(version) = self.resource.versions.iter().find(|version| version.name == version_of(object)) {
            version.normalize(object);
        }
    }
}
