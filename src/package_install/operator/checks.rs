//! What must hold in the cluster before an operator is installed or upgraded.

use machinery::json::text;
use packages::versions::{Range, Release, check_operator_move};
use packages::{Install, Package, Requirement};
use serde_json::Value;

use crate::package_install::object::display_name;
use crate::package_install::{Api, Record, Refusal, Result};

pub async fn kubernetes_version(api: &Api, install: &Install) -> Result<Option<Refusal>> {
    let needed = &install.min_kube_version;
    if needed.is_empty() {
        return Ok(None);
    }
    let found = text(&api.get("/version").await?, "/gitVersion").to_owned();
    Ok((numbers(&found) < numbers(needed)).then(|| Refusal::OldKubernetes { needed: needed.clone(), found }))
}

/// Returns the three numbers of a version. A vendor's suffix, as in `v1.30.2-gke.1`, does not make it a pre-release.
fn numbers(version: &str) -> [u64; 3] {
    let mut parts = version.trim().trim_start_matches('v').split(['.', '-', '+']);
    std::array::from_fn(|_| parts.next().and_then(|part| part.parse().ok()).unwrap_or_default())
}

pub async fn requirements(api: &Api, package: &Package, install: &Install) -> Result<Vec<Refusal>> {
    let mut refusals = Vec::new();
    for requirement in &install.requires {
        refusals.extend(match requirement {
            Requirement::Package { name, versions } => required_package(api, name, versions).await?,
            Requirement::Kind { api_version, kind } => {
                let mut own = package.services.iter().map(|service| &service.crd);
                let is_own = own.any(|crd| crd.kind == *kind && api_version.starts_with(&format!("{}/", crd.group)));
                let is_missing = !is_own && api.served(api_version, kind).await?.is_none();
                is_missing.then(|| Refusal::MissingKind { api_version: api_version.clone(), kind: kind.clone() })
            }
        });
    }
    Ok(refusals)
}

async fn required_package(api: &Api, name: &str, versions: &str) -> Result<Option<Refusal>> {
    let record = Record::read(api, name).await?;
    let Some(installed) = record.installed().map(|details| details.release.version.clone()) else {
        return Ok(Some(Refusal::MissingPackage(format!("{name} {versions}").trim_end().to_owned())));
    };
    let fits = versions.is_empty() || versions.parse::<Range>().is_ok_and(|range| range.contains(&installed));
    Ok((!fits).then(|| Refusal::WrongVersion { name: name.to_owned(), versions: versions.to_owned(), installed }))
}

/// Checks the move to `to`. After an interrupted upgrade, it may start from either of the two versions, so that an
/// administrator can finish the upgrade, take it back, or go on to a version that mends it.
pub async fn upgrade(api: &Api, record: &Record, to: &Release) -> Result<Vec<Refusal>> {
    if record.versions().any(|from| from.release.version == to.version) {
        return Ok(Vec::new());
    }
    let mut errors = Vec::new();
    for from in record.versions() {
        // A list may need the operator's conversion webhook, so there is none unless the versions of entities matter.
        let path = from.operator.as_ref().and_then(|operator| operator.entities.as_ref());
        let entities = match path.filter(|_| to.version_definition.is_some()) {
            Some(path) => api.list(path, name_and_spec).await?,
            None => Vec::new(),
        };
        errors = check_operator_move(&from.release, to, entities.iter().map(|(name, spec)| (name.as_str(), spec)));
        if errors.is_empty() {
            break;
        }
    }
    Ok(errors.into_iter().map(Refusal::Move).collect())
}

fn name_and_spec(entity: &Value) -> Option<(String, Value)> {
    Some((display_name(entity), entity.get("spec").cloned().unwrap_or_default()))
}
