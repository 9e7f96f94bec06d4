//! The validator of packages.oam.dev, which hands each write to the checks of its kind.

use std::sync::Arc;

use apiserver::{CheckResult, CommitCondition, CrossObjectValidator, Warnings, Write};
use async_trait::async_trait;
use machinery::field::Faults;
use machinery::json::kind_of;
use machinery::status::ApiError;
use packages::instance;
use serde_json::Value;

use super::archive::QUALIFIED_KIND;
use super::instance_writes::InstanceChecks;
use super::package_checks::PackageChecks;

pub struct Validator {
    pub packages: PackageChecks,
    pub instances: Arc<InstanceChecks>,
}

#[async_trait]
impl CrossObjectValidator for Validator {
    async fn check(
        &self,
        write: &Write,
        old: Option<&Value>,
        object: &Value,
        faults: &mut Faults,
    ) -> Result<CheckResult, ApiError> {
        let mut result = CheckResult::default();
        match kind_of(object) {
            instance::KIND => self.instances.check(write, old, object, faults).await?,
            _ => result.condition = self.packages.check(write, old, object, faults).await?,
        }
        Ok(result)
    }

    /// A package whose commit keeps failing its precondition is checked only here, so this repeats its whole check.
    async fn authorize(
        &self,
        write: &Write,
        old: Option<&Value>,
        new: Option<&Value>,
    ) -> Result<Option<CommitCondition>, ApiError> {
        let Some(package) = new.filter(|new| old.is_none() && kind_of(new) != instance::KIND) else { return Ok(None) };
        let mut faults = Faults::default();
        let condition = self.packages.check(write, None, package, &mut faults).await?;
        if !faults.is_empty() {
            return Err(ApiError::invalid(QUALIFIED_KIND, machinery::metadata::text(package, "name"), faults));
        }
        Ok(condition)
    }

    async fn delete_impact_warnings(&self, _: &Write, old: &Value, orphans: bool) -> Warnings {
        match kind_of(old) {
            instance::KIND if orphans => Warnings::new(),
            instance::KIND => retained_objects_warning(old).into_iter().chain(cluster_objects_warning(old)).collect(),
            _ => Vec::from_iter(self.packages.use_warning(old, &self.instances.platform_namespaces).await),
        }
    }
}

/// Names the objects that outlive an instance, so that nobody takes its data for deleted.
fn retained_objects_warning(instance: &Value) -> Option<String> {
    let objects = instance::Status::of(instance).objects.unwrap_or_default();
    let retained = objects.iter().filter(|object| object.retained == Some(true));
    let names: Vec<String> = retained.map(|object| object.reference().to_string()).collect();
    let first = names.first()?;
    let others = if names.len() > 1 { format!(" and {} more", names.len() - 1) } else { String::new() };
    let name = machinery::metadata::text(instance, "name");
    Some(format!("the {first}{others} will be kept, with the label {}={name}", instance::NAME_LABEL))
}

/// A role binding that stays would give its rights to whoever next creates a service account of the same name.
fn cluster_objects_warning(instance: &Value) -> Option<String> {
    instance::Status::of(instance).cluster_objects?;
    let [name, namespace] = ["name", "namespace"].map(|field| machinery::metadata::text(instance, field));
    let command = format!("oam-apiserver package uninstall --instance {name} -n {namespace}");
    Some(format!("its cluster-scoped objects stay until an administrator runs `{command}`"))
}
