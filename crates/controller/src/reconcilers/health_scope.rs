//! The status of a HealthScope, summed up from its members.

use std::collections::HashMap;
use std::sync::Arc;

use machinery::json::items;
use machinery::metadata;
use oam::OamKind;
use oam::configuration_status::Status as ConfigurationStatus;
use oam::health_scope::{HealthStatus, NO_PROBES, ScopeHealth, Status, Verdict, WorkloadHealth, probe_settings};
use oam::render::health::{self, Health};
use oam::render::names::{self, INSTANCE_LABEL};
use oam::render::{HEALTH_RULE, Reference, judged_by, label};
use oam::status::{Condition, ConditionStatus, State, merge_patch, non_empty};
use serde::Deserialize;
use serde_json::Value;

use super::scope_editor::ScopeEditor;
use super::{NO_EFFECT, SETTINGS_IN_EFFECT};
use crate::client::{Kind, RequestError, Target};
use crate::engine::cache::{Entry, IndexId, Key, Reader};
use crate::engine::{ReconcileContext, Reconciler};
use crate::indexes::Index;

pub struct HealthScopeReconciler {
    pub scope_editor: Arc<ScopeEditor>,
}

/// What a v1alpha1 Health scope asks for. By default, every member must be healthy.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Rule {
    percentage: Option<f64>,
    required: Vec<String>,
}

impl Rule {
    fn of(scope: &Value) -> Self {
        let annotation = metadata::get(scope, "annotations").and_then(|all| all.get(HEALTH_RULE)?.as_str());
        annotation.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }
}

/// A member, judged by one version of its workload.
#[derive(Clone)]
pub struct Member {
    workload: Option<Arc<Entry>>,
    health: HealthStatus,
    diagnosis: Option<String>,
    instance_label: Option<String>,
    /// Whether the verdict is from a configuration's status, which can change while the workload does not.
    is_judged_by_configuration: bool,
}

/// Returns a workload's health as its configuration has judged it, by the `healthPolicy` of its definition.
fn health_in_status(configuration: Option<&ConfigurationStatus>, workload: &Reference) -> Health {
    let unjudged = || Health::Progressing("its configuration has not judged it".to_owned());
    let Some(status) = configuration else { return unjudged() };
    match status.objects().find(|entry| entry.reference() == *workload) {
        Some(entry) if entry.status == State::Ready => Health::Healthy,
        Some(entry) => Health::Progressing(entry.message.clone().unwrap_or_default()),
        // A status that is too large leaves out the ready objects first.
        None if status.base.omitted_entries.is_some() => Health::Healthy,
        None => unjudged(),
    }
}

/// The statuses of the configurations that judge members, each decoded once.
struct Judges<'a> {
    reader: &'a Reader,
    namespace: &'a str,
    statuses: HashMap<String, Option<ConfigurationStatus>>,
}

impl Judges<'_> {
    fn health_of(&mut self, workload: &Value) -> Health {
        let Some(name) = judged_by(workload) else { return health::of(workload) };
        let status = self.statuses.entry(name.to_owned()).or_insert_with(|| {
            let entry = self.reader.list(Index::StatusOfConfiguration { namespace: self.namespace, name }).pop()?;
            Some(ConfigurationStatus::of(&entry.decode()?))
        });
        health_in_status(status.as_ref(), &Reference::to(workload))
    }
}

impl Member {
    fn judge(reference: &Reference, workload: Option<Arc<Entry>>, judges: &mut Judges<'_>) -> Self {
        let live = workload.as_deref().and_then(Entry::decode);
        let (health, diagnosis) = match live.as_ref().map(|live| judges.health_of(live)) {
            None => (HealthStatus::Unknown, Some("no configuration has this object".to_owned())),
            Some(Health::Healthy) => (HealthStatus::Healthy, None),
            // What an object of another kind says of itself may not be for this scope's readers.
            Some(Health::Progressing(why) | Health::Failed(why)) => {
                (HealthStatus::Unhealthy, Kind::is_always_watched(reference).then_some(why))
            }
        };
        let instance_label = live.as_ref().and_then(|live| label(live, INSTANCE_LABEL)).map(str::to_owned);
        let is_judged_by_configuration = live.as_ref().and_then(judged_by).is_some();
        Member { workload, health, diagnosis, instance_label, is_judged_by_configuration }
    }

    fn was_judged_by(&self, workload: Option<&Arc<Entry>>) -> bool {
        !self.is_judged_by_configuration && self.workload.as_ref().map(Arc::as_ptr) == workload.map(Arc::as_ptr)
    }
}

fn scope_health(rule: &Rule, members: &[(Reference, Member)]) -> ScopeHealth {
    let with = |health| members.iter().map(|(_, member)| member).filter(move |member| member.health == health);
    let healthy = with(HealthStatus::Healthy).count();
    let unhealthy = with(HealthStatus::Unhealthy).count();
    let unknown = with(HealthStatus::Unknown).count();
    let has_enough = 100.0 * healthy as f64 >= rule.percentage.unwrap_or(100.0) * members.len() as f64;
    let has_required = rule.required.iter().all(|name| {
        let wanted = Some(names::safe(name));
        with(HealthStatus::Healthy).any(|member| member.instance_label == wanted)
    });
    let health = if members.is_empty() {
        HealthStatus::Unknown
    } else if has_enough && has_required {
        HealthStatus::Healthy
    } else if unhealthy == 0 && unknown > 0 {
        HealthStatus::Unknown
    } else {
        HealthStatus::Unhealthy
    };
    ScopeHealth {
        health_status: health.into(),
        total: members.len().try_into().ok(),
        healthy_workloads: healthy.try_into().ok(),
        unhealthy_workloads: unhealthy.try_into().ok(),
        unknown_workloads: unknown.try_into().ok(),
    }
}

fn workload_health((reference, member): &(Reference, Member)) -> WorkloadHealth {
    let diagnosis = member.diagnosis.clone();
    let verdict = Verdict { health_status: member.health.into(), diagnosis, ..Verdict::default() };
    WorkloadHealth { verdict, target_workload: Some(reference.clone().into()), ..WorkloadHealth::default() }
}

/// Returns the condition that names the scope's probe settings, if it has any.
fn settings_condition(scope: &Value) -> Option<Condition> {
    let settings = non_empty(probe_settings(scope).map(|name| format!("spec.{name}")).collect())?;
    Some(Condition {
        r#type: SETTINGS_IN_EFFECT.to_owned(),
        status: ConditionStatus::False.into(),
        reason: Some(NO_EFFECT.to_owned()),
        message: Some(format!("{}: has no effect: {NO_PROBES}", settings.join(", "))),
        ..Condition::default()
    })
}

fn status_of(scope: &Value, members: &[(Reference, Member)]) -> Status {
    let mut status = Status::of(scope);
    let mut conditions = status.conditions.conditions.take().unwrap_or_default();
    conditions.retain(|condition| condition.r#type != SETTINGS_IN_EFFECT);
    conditions.extend(settings_condition(scope));
    status.conditions.conditions = non_empty(conditions);
    status.scope_health_condition = Some(scope_health(&Rule::of(scope), members));
    status.health_conditions = Some(members.iter().map(workload_health).collect());
    status
}

impl Reconciler for HealthScopeReconciler {
    /// The members are remembered so that a change to one of them does not decode all the others.
    type WorkerCache = HashMap<Reference, Member>;

    const TRIGGERS: &[Kind] = &[Kind::Oam(OamKind::HealthScope)];

    async fn reconcile(
        &self,
        context: &ReconcileContext<'_>,
        key: &Key,
        judged: &mut Self::WorkerCache,
    ) -> Result<(), RequestError> {
        // The lock keeps the write of the status from conflicting with those of the members.
        let Ok(_lock) = self.scope_editor.lock(key).await else {
            context.retry();
            return Ok(());
        };
        let reader = context.reader();
        let entry = reader.list(Index::WholeHealthScope { namespace: &key.namespace, name: &key.name }).pop();
        let Some(scope) = entry.and_then(|entry| entry.decode()) else { return Ok(()) };
        // A scope that lists Applications is KubeVela's to judge.
        if metadata::is_deleting(&scope) || !items(&scope, "/spec/appReferences").is_empty() {
            return Ok(());
        }
        let mut members = Vec::new();
        let mut judges = Judges { reader, namespace: &key.namespace, statuses: HashMap::new() };
        for listed in items(&scope, "/spec/workloadRefs") {
            let Ok(reference) = Reference::deserialize(listed) else { continue };
            let workload = reader.entry(IndexId::of_reference(&key.namespace, &reference));
            let unchanged = judged.remove(&reference).filter(|member| member.was_judged_by(workload.as_ref()));
            let member = unchanged.unwrap_or_else(|| Member::judge(&reference, workload, &mut judges));
            members.push((reference, member));
        }
        let status = status_of(&scope, &members);
        *judged = members.into_iter().collect();
        if let Some(patch) = merge_patch(&scope, &status) {
            context.merge(&key.kind, (&scope).into(), Target::Status, patch).await?;
        }
        Ok(())
    }
}
