//! The status of a HealthScope, summed up from its members.

use machinery::json::items;
use machinery::metadata;
use oam::health_scope::{NO_PROBES, probe_settings};
use oam::render::health::{self, Health};
use oam::render::names::{self, INSTANCE_LABEL};
use oam::render::{HEALTH_RULE, Reference};
use oam::resolve::HEALTH_SCOPE;
use serde::Deserialize;
use serde_json::{Value, json};

use super::SETTINGS_IN_EFFECT;
use super::api::{Failure, Kind};
use super::workers::Turn;

const HEALTHY: &str = "HEALTHY";
const UNHEALTHY: &str = "UNHEALTHY";
const UNKNOWN: &str = "UNKNOWN";

/// What a v1alpha1 Health scope asks for. By default, every member.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Rule {
    percentage: Option<f64>,
    required: Vec<String>,
}

/// The scope's conditions, with one that names its probe settings if it has any.
fn conditions(scope: &Value) -> Vec<Value> {
    let held = items(scope, "/status/conditions").iter();
    let mut conditions: Vec<Value> =
        held.filter(|condition| condition["type"] != SETTINGS_IN_EFFECT).cloned().collect();
    let settings: Vec<String> = probe_settings(scope).map(|name| format!("spec.{name}")).collect();
    if !settings.is_empty() {
        let message = format!("{}: has no effect: {NO_PROBES}", settings.join(", "));
        conditions
            .push(json!({"type": SETTINGS_IN_EFFECT, "status": "False", "reason": "NoEffect", "message": message}));
    }
    conditions
}

pub async fn reconcile(turn: &mut Turn<'_>, scope: &Value) -> Result<(), Failure> {
    // One with applications is KubeVela's to judge.
    if metadata::is_deleting(scope) || !items(scope, "/spec/appReferences").is_empty() {
        return Ok(());
    }
    let (mut members, mut healthy_instances) = (Vec::new(), Vec::new());
    for member in items(scope, "/spec/workloadRefs").iter().filter_map(|member| Reference::deserialize(member).ok()) {
        let live = turn.reader.object(metadata::text(scope, "namespace"), &member);
        let (verdict, diagnosis) = match live.as_deref().map(health::of) {
            None => (UNKNOWN, Some("no configuration has this object".to_owned())),
            Some(Health::Healthy) => (HEALTHY, None),
            // What another kind says of itself may not be for this scope's readers.
            Some(Health::Progressing(why) | Health::Failed(why)) => {
                (UNHEALTHY, Kind::is_always_followed(&member).then_some(why))
            }
        };
        let instance = live.as_deref().and_then(|live| metadata::get(live, "labels")?.get(INSTANCE_LABEL).cloned());
        healthy_instances.extend(instance.filter(|_| verdict == HEALTHY));
        members.push(oam::render::compact(
            json!({"targetWorkload": member, "healthStatus": verdict, "diagnosis": diagnosis}),
        ));
    }

    let rule =
        metadata::get(scope, "annotations").and_then(|all| serde_json::from_str(all.get(HEALTH_RULE)?.as_str()?).ok());
    let Rule { percentage, required } = rule.unwrap_or_default();
    let [healthy, unhealthy, unknown] = [HEALTHY, UNHEALTHY, UNKNOWN]
        .map(|verdict| members.iter().filter(|member| member["healthStatus"] == verdict).count());
    let is_enough = 100.0 * healthy as f64 >= percentage.unwrap_or(100.0) * members.len() as f64;
    let has_required = required.iter().all(|name| healthy_instances.contains(&names::safe(name).into()));
    let verdict = match () {
        () if members.is_empty() => UNKNOWN,
        () if is_enough && has_required => HEALTHY,
        () if unhealthy == 0 && unknown > 0 => UNKNOWN,
        () => UNHEALTHY,
    };
    let whole = json!({
        "healthStatus": verdict,
        "total": members.len(),
        "healthyWorkloads": healthy,
        "unhealthyWorkloads": unhealthy,
        "unknownWorkloads": unknown,
    });
    let conditions = conditions(scope);
    if scope.pointer("/status/scopeHealthCondition") != Some(&whole)
        || items(scope, "/status/conditions") != conditions
        || items(scope, "/status/healthConditions") != members
    {
        let kind = Kind::own(HEALTH_SCOPE);
        let conditions = Some(conditions).filter(|conditions| !conditions.is_empty());
        let status = json!({"scopeHealthCondition": whole, "healthConditions": members, "conditions": conditions});
        let written = turn.runtime.api.merge(&kind, scope, "/status", json!({"status": status})).await?;
        turn.wrote(&kind, &written);
    }
    Ok(())
}
