//! Turns an operator's package into the objects that run it.

mod certificate;
mod checks;
mod deployments;
mod placement;
mod roles;
mod webhooks;

use std::collections::{BTreeMap, BTreeSet};

use cluster::json_client::collection_path;
use machinery::json::{kind_of, text};
use machinery::metadata;
use packages::{Install, Package};
use serde_json::json;

use super::object::{ADMISSION_GROUP, group_of};
use super::record::{Details, OperatorDetails};
use super::{Api, Error, Installation, Record, Refusal, Result, Wanted};
use certificate::Certificate;
use placement::Placement;

/// What the administrator has chosen for an operator. What is left out stays as it was installed.
pub struct Choices {
    pub namespace: Option<String>,
    /// The namespaces to watch. An empty list stands for all.
    pub watched: Option<Vec<String>>,
    pub ignore_requirements: bool,
}

/// An operator's package, and where it is to run.
struct Operator<'a> {
    name: &'a str,
    package: &'a Package,
    install: &'a Install,
    placement: Placement,
}

pub async fn installation(
    api: &Api,
    package: &Package,
    install: &Install,
    record: &Record,
    choices: &Choices,
    details: Details,
) -> Result<Installation> {
    let name = package.metadata.name.as_str();
    let operator = Operator { name, package, install, placement: Placement::choose(name, install, record, choices) };
    let mut refusals = Vec::from_iter(checks::kubernetes_version(api, install).await?);
    if !choices.ignore_requirements {
        refusals.extend(checks::requirements(api, package, install).await?);
    }
    refusals.extend(checks::upgrade(api, record, &details.release).await?);
    refusals.extend(operator.placement.check(api, name, install).await?);
    let intercepts = |one: &&serde_json::Value| {
        [ADMISSION_GROUP, "apiregistration.k8s.io"].contains(&group_of(text(one, "/apiVersion")))
    };
    let admission = install.manifests.iter().filter(intercepts);
    refusals.extend(
        admission.map(|one| Refusal::AdmissionManifest(format!("{} {}", kind_of(one), metadata::text(one, "name")))),
    );
    Error::refuse_for(refusals)?;

    let mut certificates = BTreeMap::new();
    for deployment in install.webhooks.iter().map(|webhook| webhook.deployment.as_str()).collect::<BTreeSet<_>>() {
        certificates.insert(deployment, Certificate::find_or_issue(api, &operator, deployment).await?);
    }
    let objects = operator.objects(&certificates);
    let Placement { namespace, watched, .. } = operator.placement;
    let scope = if watched.is_empty() { "all namespaces".to_owned() } else { watched.join(", ") };
    let mut notes = vec![format!("the operator runs in {namespace}, and watches {scope}")];
    notes.extend(certificates.values().map(Certificate::note));
    let operator = OperatorDetails {
        namespace: namespace.clone(),
        watched,
        crds: package.services.iter().map(|service| service.crd.name.clone()).collect(),
        entities: package.entity().map(|entity| collection_path(&entity.api_version(), "", &entity.crd.plural)),
    };
    Ok(Installation { objects, namespace, notes, details: Some(Details { operator: Some(operator), ..details }) })
}

/// The certificate of each deployment that serves webhooks, by the deployment's name.
type Certificates<'a> = BTreeMap<&'a str, Certificate>;

impl Operator<'_> {
    fn objects(&self, certificates: &Certificates<'_>) -> Vec<Wanted> {
        let namespace =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.placement.namespace}});
        let mut objects = vec![Wanted { only_if_absent: true, ..namespace.into() }];
        // The package's own manifest of an account replaces the bare one, because it may name pull secrets.
        objects.extend(roles::accounts(self).into_iter().map(Wanted::from));
        objects.extend(self.install.manifests.iter().cloned().map(|mut manifest| {
            metadata::set(&mut manifest, "namespace", None);
            // Bundles bring objects for monitoring and for OpenShift's console, which the operator can run without.
            Wanted { is_optional: true, ..manifest.into() }
        }));
        let generated = [
            webhooks::crds(self, certificates),
            roles::for_operator(self),
            roles::for_users(self),
            certificates.values().map(Certificate::secret).collect(),
            webhooks::services(self, certificates),
            deployments::all(self, certificates),
            webhooks::configurations(self, certificates),
        ];
        objects.extend(generated.into_iter().flatten().map(Wanted::from));
        objects
    }
}
