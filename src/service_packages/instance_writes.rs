//! Checks the write of a ServiceInstance against the stored packages, and the rights of its writer.

use std::sync::Arc;

use apiserver::authorization::{Access, Authorizer, ObjectAccess};
use apiserver::storage::Snapshot;
use apiserver::{FieldValidation, Write};
use async_trait::async_trait;
use machinery::encoded;
use machinery::field::{Diagnostic, Faults};
use machinery::metadata;
use machinery::status::ApiError;
use oam::review::{Answer, Cause, Verdict};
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

impl AsStored<'_> {
    fn warns_of_undeclared(&self) -> bool {
        self.write.field_validation != FieldValidation::Ignore
    }

    async fn check(&self, namespace: &str, old: Option<&Value>, instance: &Value) -> Result<Faults, ApiError> {
        let mut faults = Faults::default();
        instance_checks::check(self, namespace, old, instance, self.warns_of_undeclared(), &mut faults).await?;
        Ok(faults)
    }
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
        // A hint must not tell the writer of a platform's component what else a tenant has.
        let is_visible =
            namespace == self.write.namespace || self.platform_namespaces().iter().any(|it| it == namespace);
        if is_visible { self.shared.stored.package_names(&self.snapshot, namespace) } else { Vec::new() }
    }

    async fn runnable(&self, package: &Published) -> Result<Arc<Runnable>, ApiError> {
        self.shared.runnables.get(self.write, &self.snapshot, package).await
    }

    async fn wait_for_cpu(&self) {
        self.write.quota.acquire_cpu_permit().await;
    }
}

/// Returns the answer about a rendered instance that has these faults and warnings.
pub fn answer_of(mut faults: Faults) -> Answer {
    let causes = |all: Vec<Diagnostic>| {
        Vec::from_iter(all.into_iter().map(|each| Cause { field: each.field_text(), message: each.message }))
    };
    let warnings = causes(faults.drain_warnings());
    let verdict = match faults.is_empty() {
        true => Verdict::Accepted { pod_security: None },
        false => Verdict::Invalid(causes(faults.into_vec())),
    };
    Answer { verdict, warnings, ..Answer::default() }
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
        let warns_of_undeclared = packages.warns_of_undeclared();
        instance_checks::check(&packages, &write.namespace, old, instance, warns_of_undeclared, faults).await?;
        if faults.is_empty() {
            self.require_secrets(write, &spec).await?;
        }
        Ok(())
    }

    /// Checks an instance that a configuration renders, as its write by the controller would be checked.
    pub async fn check_rendered(&self, write: &Write, instance: &Value) -> Result<Faults, ApiError> {
        let snapshot = self.stored.snapshot().await?;
        let [namespace, name] = ["namespace", "name"].map(|field| metadata::text(instance, field));
        let old =
            snapshot.get(&self.stored.instances, &encoded::key(namespace, name)).and_then(|old| old.decode().ok());
        AsStored { shared: self, write, snapshot }.check(namespace, old.as_ref(), instance).await
    }

    /// Checks an instance that stands for no stored one.
    pub async fn check_as_new(&self, write: &Write, instance: &Value) -> Result<Faults, ApiError> {
        let snapshot = self.stored.snapshot().await?;
        AsStored { shared: self, write, snapshot }.check(&write.namespace, None, instance).await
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
