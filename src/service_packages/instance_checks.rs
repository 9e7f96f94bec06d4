//! The checks of a ServiceInstance: its package exists, its values fit, its upgrade is allowed, and its dependencies
//! can be met. The server never renders a chart, so the controller checks the writer's rights to the objects.

use std::sync::Arc;

use async_trait::async_trait;
use machinery::budget::Budget;
use machinery::field::{Diagnostic, Faults, FieldPath, Reason, Step, shorten};
use machinery::hint::hint;
use machinery::json_schema::{Finding, FindingKind};
use machinery::metadata;
use machinery::status::ApiError;
use packages::instance::{MAX_NAME_CHARS, Phase, Spec, Status, dependency_name};
use packages::versions;
use packages::{Checked, Dependency, Values, Version};
use serde_json::Value;
use tokio::task::block_in_place;

use super::runnable::Runnable;
use super::stored::{Published, spec_field};

/// The work that checking one set of values may take.
const VALUES_BUDGET: u64 = 20_000_000;
/// One instance may need this many others, directly or not.
const MAX_DEPENDENCIES: usize = 16;
const MAX_LISTED_VERSIONS: usize = 10;
const TOO_MUCH_WORK: &str = "checking them against the package's schema takes too much work";

/// The packages that an instance is checked against.
#[async_trait]
pub trait Packages: Sync {
    fn platform_namespaces(&self) -> &[String];
    fn versions(&self, namespace: &str, package: &str) -> Vec<Published>;
    /// Returns the names of a namespace's packages, for a hint.
    fn names(&self, namespace: &str) -> Vec<String>;
    async fn runnable(&self, package: &Published) -> Result<Arc<Runnable>, ApiError>;
    /// Is called before values are checked, which can take long.
    async fn wait_for_cpu(&self) {}
}

/// The check of one instance.
struct Check<'a> {
    packages: &'a dyn Packages,
    namespace: &'a str,
    warns_of_undeclared: bool,
    spec: Spec,
    /// The versions of the package that the instance can see, in the order of their namespaces.
    versions: Vec<Published>,
}

/// Adds the faults of an instance in `namespace`, which replaces `old`.
pub async fn check(
    packages: &dyn Packages,
    namespace: &str,
    old: Option<&Value>,
    instance: &Value,
    warns_of_undeclared: bool,
    faults: &mut Faults,
) -> Result<(), ApiError> {
    let spec = Spec::of(instance);
    if old.is_some_and(|old| Spec::of(old).package != spec.package) {
        faults.forbidden(spec_field("package"), "cannot be changed; create another instance");
        return Ok(());
    }
    let own = spec.dependency_of.is_none().then_some(namespace);
    let namespaces = own.into_iter().chain(packages.platform_namespaces().iter().map(String::as_str));
    let versions = namespaces.flat_map(|namespace| packages.versions(namespace, &spec.package)).collect();
    let check = Check { packages, namespace, warns_of_undeclared, spec, versions };
    check.run(old, metadata::text(instance, "name"), faults).await
}

impl Check<'_> {
    /// Returns the package that an instance with this status runs for a version. An instance that has run the version
    /// stays with that archive, even if another of the same name comes to hide it.
    fn find(&self, version: &str, status: &Status) -> Option<&Published> {
        let pinned = status.pinned_digest(version);
        let fits = |each: &&Published| {
            each.spec.version.to_string() == version && pinned.is_none_or(|digest| digest == each.spec.digest)
        };
        self.versions.iter().find(fits)
    }

    async fn run(&self, old: Option<&Value>, name: &str, faults: &mut Faults) -> Result<(), ApiError> {
        let status = old.map(Status::of).unwrap_or_default();
        let Some(package) = self.find(&self.spec.version, &status) else {
            self.report_missing_package(&status, faults);
            return Ok(());
        };
        let runnable = self.packages.runnable(package).await?;
        let values = match usable_values(&runnable) {
            Ok(values) => values,
            Err(why) => {
                faults.invalid(spec_field("package"), &self.spec.package.as_str().into(), why);
                return Ok(());
            }
        };
        if let Some(merged) = self.check_values(values, faults).await {
            self.check_change(old, &status, package, &merged, faults).await?;
        }
        if let Some(why) = self.unmet_dependency(name, &runnable.dependencies).await? {
            faults.invalid(spec_field("package"), &self.spec.package.as_str().into(), why);
        }
        Ok(())
    }

    fn report_missing_package(&self, status: &Status, faults: &mut Faults) {
        let Spec { package, version, .. } = &self.spec;
        let (field, message) = if status.pinned_digest(version).is_some() {
            let message = "the archive that the instance runs is no longer published; publish it again, or upgrade";
            ("version", message.to_owned())
        } else if self.versions.is_empty() {
            let namespaces =
                std::iter::once(self.namespace).chain(self.packages.platform_namespaces().iter().map(String::as_str));
            let known = namespaces.flat_map(|namespace| self.packages.names(namespace));
            let known: Vec<String> = known.collect();
            let known: Vec<&str> = known.iter().map(String::as_str).collect();
            ("package", format!("no package {:?} is published; {}", shorten(package), hint(package, &known)))
        } else {
            let mut known: Vec<&Version> = self.versions.iter().map(|each| &each.spec.version).collect();
            known.sort_by(|left, right| right.cmp(left));
            known.dedup();
            let listed: Vec<String> = known.iter().take(MAX_LISTED_VERSIONS).map(ToString::to_string).collect();
            ("version", format!("{package} has no version {}; its latest are {}", shorten(version), listed.join(", ")))
        };
        faults.push(Diagnostic::new(Reason::NotFound, spec_field(field), message));
    }

    async fn checked(&self, values: &Values, spec: &Spec) -> Option<Checked> {
        self.packages.wait_for_cpu().await;
        block_in_place(|| values.check(spec.values(), &spec.supplied_paths(), &mut Budget::new(VALUES_BUDGET)).ok())
    }

    /// Returns the values merged over the package's defaults, unless they cannot be checked.
    async fn check_values(&self, values: &Values, faults: &mut Faults) -> Option<Value> {
        let Some(Checked { merged, findings, advice }) = self.checked(values, &self.spec).await else {
            faults.forbidden(spec_field("values"), TOO_MUCH_WORK);
            return None;
        };
        let blanks = std::iter::repeat_with(String::new);
        if let Err(index) = self.spec.set_supplied(&mut values.overrides(self.spec.values()), blanks) {
            let path = spec_field("valuesFrom").index(index).field("path");
            faults.forbidden(path, "leads into a value that is not a map, or to a list item that spec.values lacks");
        }
        for Finding { at, flaw, message } in findings {
            let path = spec_field("values").join(at.as_slice());
            match flaw {
                FindingKind::Missing => faults.push(Diagnostic::new(Reason::Required, path, message)),
                FindingKind::WrongType => faults.push(Diagnostic::new(Reason::TypeInvalid, path, message)),
                FindingKind::Invalid => faults.push(Diagnostic::new(Reason::Invalid, path, message)),
                // The operator's CRD lacks the field, so the cluster would refuse the controller's apply.
                FindingKind::Undeclared | FindingKind::Misspelt => faults.forbidden(path, message),
            }
        }
        for Finding { at, message, .. } in advice.into_iter().filter(|_| self.warns_of_undeclared) {
            faults.warn(spec_field("values").join(at.as_slice()), message);
        }
        self.check_values_from(values, &merged, faults);
        Some(merged)
    }

    /// A chart that does not read a path falls back on its default, which for a password is often a generated one.
    fn check_values_from(&self, values: &Values, merged: &Value, faults: &mut Faults) {
        let check = || values.check_supplied(merged, &self.spec.supplied_paths(), &mut Budget::new(VALUES_BUDGET));
        let Ok((findings, advice)) = block_in_place(check) else {
            return faults.forbidden(spec_field("valuesFrom"), TOO_MUCH_WORK);
        };
        let entry =
            |at: &[Step]| spec_field("valuesFrom").index(self.spec.entry_supplying(at).unwrap_or(0)).field("path");
        for Finding { at, message, .. } in findings {
            faults.push(Diagnostic::new(Reason::Invalid, entry(&at), message));
        }
        for Finding { at, message, .. } in advice.into_iter().filter(|_| self.warns_of_undeclared) {
            faults.warn(entry(&at), message);
        }
    }

    /// Checks the move from the version that runs, and from the version of the software that the values select.
    async fn check_change(
        &self,
        old: Option<&Value>,
        status: &Status,
        package: &Published,
        merged: &Value,
        faults: &mut Faults,
    ) -> Result<(), ApiError> {
        let old_spec = old.map(Spec::of);
        let mut old_merged = None;
        if let Some(old_spec) = &old_spec {
            let from = Version::parse(status.applied_version.as_ref().unwrap_or(&old_spec.version));
            let has_run = |release: &&packages::instance::Release| release.phase >= Phase::Applying;
            let mut earlier = status.releases().iter().filter(has_run);
            let is_rollback = from.as_ref().is_ok_and(|from| package.spec.version < *from)
                && earlier.any(|release| release.version == self.spec.version);
            if is_rollback {
                return Ok(());
            }
            if let Ok(from) = &from
                && let Err(refusal) = versions::check_move(from, &package.spec.release())
            {
                faults.forbidden(spec_field("version"), refusal);
            }
            if let Some(old_package) = self.find(&old_spec.version, status) {
                let old_runnable = self.packages.runnable(old_package).await?;
                old_merged = old_runnable.values.as_ref().map(|values| values.merge(old_spec.values()));
            }
        }
        let Some(definition) = &package.spec.version_definition else { return Ok(()) };
        let path = spec_field("values").join(definition.steps().unwrap_or_default().as_slice());
        if let Err(refusal) = definition.check_change(old_merged.as_ref(), merged) {
            faults.forbidden(path, refusal);
        } else if old_spec.is_some_and(|old| old.version != self.spec.version)
            && let Err(refusal) =
                versions::check_managed("the instance", definition.tag_of(merged).as_deref(), &package.spec.release())
        {
            faults.forbidden(path, refusal);
        }
        Ok(())
    }

    /// Says why the instances that this one needs could not all be created.
    async fn unmet_dependency(&self, name: &str, direct: &[Dependency]) -> Result<Option<String>, ApiError> {
        let root = vec![self.spec.package.clone()];
        let mut pending: Vec<_> = direct.iter().map(|each| (name.to_owned(), root.clone(), each.clone())).collect();
        let mut count = 0;
        while let Some((dependant, mut chain, dependency)) = pending.pop() {
            let is_cycle = chain.contains(&dependency.package);
            chain.push(dependency.package.clone());
            let name = dependency_name(&dependant, &dependency.package);
            let unmet = |why: &str| Ok(Some(format!("{}, {why}", chain.join(" needs "))));
            count += 1;
            if is_cycle {
                return unmet("which is a cycle");
            } else if count > MAX_DEPENDENCIES {
                return unmet(&format!("and an instance may need at most {MAX_DEPENDENCIES} others"));
            } else if name.len() > MAX_NAME_CHARS {
                return unmet(&format!("whose instance {name} would have more than {MAX_NAME_CHARS} characters"));
            }
            let Some(package) = self.latest_public(&dependency.package) else { return unmet("which is not public") };
            let runnable = self.packages.runnable(&package).await?;
            let values = match usable_values(&runnable) {
                Ok(values) => values,
                Err(why) => return unmet(&format!("and {why}")),
            };
            let spec = Spec { values: Some(dependency.values.into()), ..Spec::default() };
            let findings = self.checked(values, &spec).await.map(|checked| checked.findings);
            if let Some(Finding { at, message, .. }) = findings.into_iter().flatten().next() {
                return unmet(&format!("whose value {} does not fit: {message}", FieldPath::from(at.as_slice())));
            }
            pending.extend(runnable.dependencies.iter().map(|each| (name.clone(), chain.clone(), each.clone())));
        }
        Ok(None)
    }

    fn latest_public(&self, package: &str) -> Option<Published> {
        self.packages.platform_namespaces().iter().find_map(|namespace| {
            let versions = self.packages.versions(namespace, package);
            versions.into_iter().max_by_key(|each| versions::rank(&each.spec.version))
        })
    }
}

/// Returns a package's values, or says why it can have no instance.
fn usable_values(runnable: &Runnable) -> Result<&Values, String> {
    if let Some(subchart) = runnable.missing_subcharts.first() {
        return Err(format!(
            "its chart lacks the subchart {:?}; publish it after `helm dependency build`",
            shorten(subchart)
        ));
    }
    runnable.values.as_ref().ok_or_else(|| "it has no serviceEntity, of which an instance could be made".to_owned())
}
