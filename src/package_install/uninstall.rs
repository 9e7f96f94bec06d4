//! Removes what an owner has installed, except what holds users' data.

use std::collections::BTreeSet;

use cluster::json_client::{collection_path, object_path};
use machinery::json::{items, text};
use serde_json::Value;

use super::object::display_name;
use super::plan::Plan;
use super::{Api, Consent, Error, Outcome, Record, Refusal, Result, execute, question, show};

/// A refusal names this many objects of each kind.
const MAX_EXAMPLES: usize = 3;

/// Shows what removing an owner's objects takes, asks, and does it. The record goes last, so a run can be repeated.
pub async fn uninstall(api: &Api, owner: &str, consent: Consent) -> Result<Outcome> {
    let record = Record::read(api, owner).await?;
    if !record.exists() {
        return Err(Refusal::NotInstalled(owner.to_owned()).into());
    }
    check_unused(api, &record).await?;
    let plan = Plan::removing_all(api, &record).await?;
    show::print(&plan)?;
    if let Some(outcome) = question::ask(consent)? {
        return Ok(outcome);
    }
    if consent == Consent::Ask {
        // The answer may have taken minutes.
        check_unused(api, &record).await?;
    }
    execute::run(api, &plan).await?;
    record.delete(api).await?;
    Ok(Outcome::Done)
}

/// Refuses while an operator's kinds have objects, because nothing else would remove their finalizers.
async fn check_unused(api: &Api, record: &Record) -> Result<()> {
    let operators = record.versions().filter_map(|details| details.operator.as_ref());
    let mut refusals = Vec::new();
    for name in operators.flat_map(|operator| &operator.crds).collect::<BTreeSet<_>>() {
        let crd = api.find(&object_path("apiextensions.k8s.io/v1", "", "customresourcedefinitions", name)).await?;
        let Some(path) = crd.as_ref().and_then(objects_path) else { continue };
        let page = api.find(&format!("{path}?limit={MAX_EXAMPLES}")).await?.unwrap_or_default();
        let mut examples = Vec::from_iter(items(&page, "/items").iter().map(display_name));
        if !text(&page, "/metadata/continue").is_empty() {
            examples.push("and more".to_owned());
        }
        if !examples.is_empty() {
            refusals.push(Refusal::InUse { crd: name.clone(), examples: examples.join(", ") });
        }
    }
    Error::refuse_for(refusals)
}

/// Prefers the storage version, which can be listed while the operator's conversion webhook is down.
fn objects_path(crd: &Value) -> Option<String> {
    let is = |version: &Value, field| version.get(field) == Some(&Value::Bool(true));
    let served = items(crd, "/spec/versions").iter().filter(|version| is(version, "served"));
    let version = text(served.max_by_key(|version| is(version, "storage"))?, "/name");
    Some(collection_path(&format!("{}/{version}", text(crd, "/spec/group")), "", text(crd, "/spec/names/plural")))
}
