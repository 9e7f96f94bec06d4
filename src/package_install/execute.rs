//! Carries out a plan.

use cluster::json_client::object_path;
use machinery::json::{items, text};
use serde_json::Value;

use super::object::Stage;
use super::plan::{Action, Plan, Removal, Step};
use super::{Api, Result};
use crate::manifests::report::printable;

pub async fn run(api: &Api, plan: &Plan) -> Result<()> {
    // An old webhook goes first, while its server still runs. The rest goes last, once its successor is there.
    let (webhooks, others): (Vec<&Removal>, Vec<&Removal>) =
        plan.removals.iter().partition(|removal| removal.reference.stage() == Stage::Admission);
    remove(api, &webhooks).await?;
    for stage in plan.steps.chunk_by(|one, other| one.reference.stage() == other.reference.stage()) {
        // The steps that do not wait come first, so that a Deployment that never starts holds back only the others.
        let (at_once, waiting): (Vec<&Step>, Vec<&Step>) = stage.iter().partition(|step| step.waits_for.is_none());
        for step in at_once.into_iter().chain(waiting).filter(|step| !matches!(step.action, Action::Leave)) {
            wait_for_deployment(api, step).await?;
            api.apply(&step.reference.path(), &step.object, false).await?;
        }
        for step in stage.iter().filter(|step| step.reference.stage() == Stage::Crds) {
            api.wait(&step.reference.path(), |crd| why_not_established(&step.reference.name, crd)).await?;
        }
    }
    remove(api, &others).await
}

async fn remove(api: &Api, removals: &[&Removal]) -> Result<()> {
    for removal in removals {
        api.delete(&removal.reference.path(), &removal.uid).await?;
    }
    Ok(())
}

fn condition<'a>(object: &'a Value, name: &str) -> &'a Value {
    let found = items(object, "/status/conditions").iter().find(|condition| text(condition, "/type") == name);
    found.unwrap_or(&Value::Null)
}

fn why_not_established(name: &str, crd: &Value) -> Option<String> {
    let names = condition(crd, "NamesAccepted");
    match (text(condition(crd, "Established"), "/status"), text(names, "/status")) {
        ("True", _) => None,
        (_, "False") => Some(format!("the CRD {name} is not established ({})", text(names, "/message"))),
        _ => Some(format!("the CRD {name} is not established")),
    }
}

async fn wait_for_deployment(api: &Api, step: &Step) -> Result<()> {
    let Some((namespace, name)) = step.waits_for.as_ref().and_then(|name| name.split_once('/')) else { return Ok(()) };
    eprintln!("{}", printable(&format!("waiting until the Deployment {namespace}/{name} is available")));
    let unmet = |deployment: &Value| {
        let number = |pointer| deployment.pointer(pointer).and_then(Value::as_i64).unwrap_or_default();
        // The pods of an earlier version do not count, because they may not serve the webhook.
        let is_available = number("/status/observedGeneration") >= number("/metadata/generation")
            && number("/status/updatedReplicas") == number("/status/replicas")
            && number("/status/availableReplicas") > 0;
        let held_back = &step.reference;
        (!is_available).then(|| format!("{held_back} is held back: the Deployment {namespace}/{name} is not available"))
    };
    api.wait(&object_path("apps/v1", namespace, "deployments", name), unmet).await
}
