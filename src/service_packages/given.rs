//! The packages among the files of `validate`, `render` and `plan`. They count as published for all namespaces.

use std::sync::Arc;

use apiserver::storage::Attachments;
use async_trait::async_trait;
use futures::FutureExt;
use machinery::field::{Faults, shorten};
use machinery::hint::nearest;
use machinery::metadata;
use machinery::status::ApiError;
use packages::versions::rank;
use packages::{Finding, Package, instance, resource};
use serde_json::Value;

use super::files;
use super::instance_checks::{self, Packages};
use super::runnable::Runnable;
use super::stored::{Published, spec_field};
use crate::manifests::report::Report;
use crate::manifests::{self, Source};

const MAX_KEPT_BYTES: usize = 256 << 20;
/// No namespace has this name.
const EVERYWHERE: &str = "*";

struct Given {
    spec: resource::Spec,
    runnable: Arc<Runnable>,
    archive: Vec<u8>,
}

pub struct GivenPackages {
    all: Vec<Given>,
    platform_namespaces: [String; 1],
}

impl Default for GivenPackages {
    fn default() -> Self {
        GivenPackages { all: Vec::new(), platform_namespaces: [EVERYWHERE.to_owned()] }
    }
}

impl GivenPackages {
    /// Adds the package of a source, if it has one. Its errors go to `report`.
    pub fn add(&mut self, source: &Source, report: &mut Report) -> Result<(), manifests::Error> {
        let Some(path) = source.package() else { return Ok(()) };
        let findings = match files::archive(path)? {
            Ok(archive) => self.add_archive(archive),
            Err(refusal) => vec![refusal],
        };
        for finding in findings.iter().filter(|finding| finding.is_error()) {
            report.add_error(None, format!("{}: {finding}", source.name()));
        }
        if self.all.iter().map(|given| given.archive.len() + given.runnable.bytes).sum::<usize>() > MAX_KEPT_BYTES {
            return Err(manifests::Error::TooMuch(source.name(), MAX_KEPT_BYTES >> 20, "MiB of packages"));
        }
        Ok(())
    }

    fn add_archive(&mut self, archive: Vec<u8>) -> Vec<Finding> {
        let (package, findings) = Package::read(&archive);
        if let Some(package) = package {
            let (spec, _) = resource::Spec::of(&package, Attachments::digest(&archive));
            let spec = resource::Spec { schema: None, descriptors: None, ..spec };
            self.all.push(Given { spec, runnable: Arc::new(Runnable::of(package)), archive });
        }
        findings
    }

    pub fn archive(&self, package: &str, version: &str) -> Option<&[u8]> {
        let is_it = |given: &&Given| given.spec.package == package && given.spec.version.to_string() == version;
        self.all.iter().find(is_it).map(|given| given.archive.as_slice())
    }

    pub fn latest_version(&self, package: &str) -> Option<String> {
        let versions = self.versions(EVERYWHERE, package).into_iter().map(|each| each.spec.version);
        versions.max_by_key(rank).map(|version| version.to_string())
    }

    /// Checks an instance as the server would, if its package is given.
    pub fn check(&self, instance: &Value, warns_of_undeclared: bool, faults: &mut Faults) {
        let package = instance::Spec::of(instance).package;
        let names = self.names(EVERYWHERE);
        if !names.contains(&package) && nearest(&package, &Vec::from_iter(names.iter().map(String::as_str))).is_none() {
            let advice = "pass its archive to --definitions";
            return faults
                .warn(spec_field("package"), format_args!("{:?} is not checked; {advice}", shorten(&package)));
        }
        let namespace = metadata::text(instance, "namespace");
        let check = instance_checks::check(self, namespace, None, instance, warns_of_undeclared, faults);
        // Nothing of this type waits, so the check ends at its first poll.
        if let Some(Err(error)) = check.now_or_never() {
            faults.forbidden(spec_field("package"), error.message);
        }
    }
}

#[async_trait]
impl Packages for GivenPackages {
    fn platform_namespaces(&self) -> &[String] {
        &self.platform_namespaces
    }

    fn versions(&self, namespace: &str, package: &str) -> Vec<Published> {
        let of_package = self.all.iter().filter(|given| namespace == EVERYWHERE && given.spec.package == package);
        of_package.map(|given| Published { namespace: namespace.to_owned(), spec: given.spec.clone() }).collect()
    }

    fn names(&self, namespace: &str) -> Vec<String> {
        self.all.iter().filter(|_| namespace == EVERYWHERE).map(|given| given.spec.package.clone()).collect()
    }

    async fn runnable(&self, package: &Published) -> Result<Arc<Runnable>, ApiError> {
        let given = self.all.iter().find(|given| given.spec.digest == package.spec.digest);
        given.map(|given| given.runnable.clone()).ok_or_else(|| ApiError::internal("the package is not given"))
    }
}
