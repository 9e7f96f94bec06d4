//! Checks the write of a ServiceInstance against the stored packages, and the rights of its writer.

use std::sync::Arc;

use apiserver::authorization::{Access, Authorizer, ObjectAccess};
use apiserver::storage::Snapshot;
use apiserver::{FieldValidation, Write};
use async_trait::async_trait;
use machinery::encoded;
use machinery::field::Faults;
use machinery::metadata;
use machinery::status::ApiError;
use oam::review::{Cause, Verdict};
use packages::instance::{PLURAL, Spec};
use packages::resource::GROUP;
use serde_json::Value;

use super::instance_checks::{self, Packages};
use super::runnable::{Runnable, Runnables};
use super::stored::{Published, StoredPackages, spec_field};

pub struct InstanceChecks {
    pub(super) stored: StoredPackages,
    pub(super) runnables: Runnables,
    pub(super) authorizer: Arc<Authorizer>,
    pub(super) platform_namespaces: Vec<String>,
}

/// The stored packages, as one write sees them.
struct AsStored<'a> {
    shared: &'a InstanceChecks,
    write: &'a Write,
    snapshot: Snapshot,
}

#[async_trait]
impl Packages for AsStored<'_> {
    fn platform_namespaces(&self) -> &[String] {
        &self.shared.platform_namespaces
    }

    fn versions(&self, namespace: &str, package: &str) -> Vec<Published> {
        self.shared.stored.published(&self.snapshot, namespace, package)
    }

    fn names(&self, namespace: &str) -> Vec<String> {
        self.shared.stored.package_names(&self.snapshot, namespace)
    }

    async fn runnable(&self, package: &Published) -> Result<Arc<Runnable>, ApiError> {
        self.shared.runnables.get(self.write, &self.snapshot, package).await
    }

    async fn wait_for_cpu(&self) {
        self.write.quota.acquire_cpu_permit().await;
    }
}

/// Returns the verdict on a rendered instance that has these faults.
pub fn verdict_of(faults: Faults) -> Verdict {
    if faults.is_empty() {
        return Verdict::Accepted { pod_security: None };
    }
    let faults = faults.into_vec().into_iter();
    Verdict::Invalid(faults.map(|fault| Cause { field: fault.field_text(), message: fault.message }).collect())
}

impl InstanceChecks {
    pub async fn check(
        &self,
        write: &Write,
        old: Option<&Value>,
        instance: &Value,
        faults: &mut Faults,
    ) -> Result<(), ApiError> {
        let spec = Spec::of(instance);
        let is_newly_named =
            spec.written_for.is_some() && old.is_none_or(|old| Spec::of(old).written_for != spec.written_for);
        if is_newly_named && !self.may_write_status(write).await? {
            faults.forbidden(spec_field("writtenFor"), "only the controller may set this");
        }
        if !faults.is_empty() {
            return Ok(());
        }
        let packages = AsStored { shared: self, write, snapshot: self.stored.snapshot().await? };
        let warns_of_undeclared = write.field_validation != FieldValidation::Ignore;
        instance_checks::check(&packages, &write.namespace, old, instance, warns_of_undeclared, faults).await?;
        if faults.is_empty() {
            self.require_secrets(write, &spec).await?;
        }
        Ok(())
    }

    /// Judges an instance that a configuration renders, as its write by the controller would be judged.
    pub async fn verdict(&self, write: &Write, instance: &Value) -> Verdict {
        let mut faults = Faults::default();
        let checked = async {
            let packages = AsStored { shared: self, write, snapshot: self.stored.snapshot().await? };
            let key = encoded::key(&write.namespace, metadata::text(instance, "name"));
            let old = packages.snapshot.get(&self.stored.instances, &key).and_then(|old| old.decode().ok());
            instance_checks::check(&packages, &write.namespace, old.as_ref(), instance, false, &mut faults).await
        };
        if let Err(error) = checked.await {
            return Verdict::Unanswered(error.message);
        }
        verdict_of(faults)
    }

    /// Whoever may write an instance's status decides what the controller applies anyway.
    async fn may_write_status(&self, write: &Write) -> Result<bool, ApiError> {
        let status = ObjectAccess {
            verb: "patch",
            group: GROUP,
            resource: PLURAL,
            subresource: "status",
            namespace: &write.namespace,
            ..ObjectAccess::default()
        };
        match self.authorizer.authorize(&write.user, &Access::Objects(status)).await {
            Err(error) if error.code == http::StatusCode::FORBIDDEN => Ok(false),
            answer => answer.map(|_| true),
        }
    }

    /// A chart can put a value anywhere, so its writer could read any Secret that it takes one from.
    async fn require_secrets(&self, write: &Write, spec: &Spec) -> Result<(), ApiError> {
        for from in spec.values_from().iter().filter(|_| self.authorizer.has_cluster()) {
            let (namespace, name) = (write.namespace.as_str(), from.secret_key_ref.name.as_str());
            let secret = ObjectAccess { verb: "get", resource: "secrets", namespace, name, ..ObjectAccess::default() };
            self.authorizer.authorize(&write.user, &Access::Objects(secret)).await?;
        }
        Ok(())
    }
}
