//! Naming workloads in the objects of their scopes, and taking them out again.
//!
//! Those objects are not ours, so each entry is recorded in the status before it is made, and a
//! finalizer holds the configuration until the last is undone.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use machinery::json::items;
use machinery::kinds::split_api_version;
use machinery::metadata;
use machinery::user::User;
use oam::render::{HEALTH_MEMBERS, PartId, Reference, Rendering};
use oam::resolve::{Capability, HEALTH_SCOPE, Library, Role};
use oam::{field_path, history};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Reconciler;
use super::standing::Standing;
use super::status::Report;
use crate::api::{Api, Failure, Kind};

const FINALIZER: &str = "runtime.oam.dev/scopes";
/// A scope of another kind than ours is not watched.
const FOREIGN_SCOPE_POLL: Duration = Duration::from_secs(60);
const TRIES: usize = 5;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Membership {
    instance_name: String,
    scope_ref: Reference,
    workload_refs_path: String,
    workload_ref: Reference,
}

impl Membership {
    /// The scope with the workload in it or not, if that is a change.
    fn edited(&self, scope: &Value, is_member: bool) -> Result<Option<Value>, String> {
        let at = field_path::parse_content(&self.workload_refs_path)?;
        let is_it = |entry: &Value| Reference::deserialize(entry).is_ok_and(|entry| entry == self.workload_ref);
        let mut members = match field_path::get(scope, &at) {
            None | Some(Value::Null) => Vec::new(),
            Some(Value::Array(members)) => members.clone(),
            Some(_) => return Err("its workloadRefsPath does not lead to a list".to_owned()),
        };
        if members.iter().any(is_it) == is_member {
            return Ok(None);
        }
        members.retain(|entry| !is_it(entry));
        members.extend(is_member.then(|| self.workload_ref.to_value()));
        let mut scope = scope.clone();
        *field_path::make(&mut scope, &at)?.0 = members.into();
        Ok(Some(scope))
    }
}

impl Reconciler<'_, '_> {
    fn recorded(&self) -> BTreeSet<Membership> {
        items(&self.configuration, "/status/memberships")
            .iter()
            .filter_map(|each| Membership::deserialize(each).ok())
            .collect()
    }

    async fn record(&mut self, memberships: &BTreeSet<Membership>) -> Result<(), Failure> {
        let held: Vec<String> = metadata::finalizers(&self.configuration).map(str::to_owned).collect();
        let has_finalizer = held.iter().any(|name| name == FINALIZER);
        if !memberships.is_empty() && !has_finalizer && !metadata::is_deleting(&self.configuration) {
            self.amend("", json!({"metadata": {"finalizers": ([held.clone(), vec![FINALIZER.to_owned()]].concat())}}))
                .await?;
        }
        if *memberships != self.recorded() {
            self.amend("/status", json!({"status": {"memberships": Some(memberships).filter(|all| !all.is_empty())}}))
                .await?;
        }
        if memberships.is_empty() && has_finalizer {
            let others: Vec<&String> = held.iter().filter(|name| *name != FINALIZER).collect();
            self.amend("", json!({"metadata": {"finalizers": others}})).await?;
        }
        Ok(())
    }

    async fn edit(&mut self, api: &Api, membership: &Membership, is_member: bool) -> Result<(), String> {
        let scope = &membership.scope_ref;
        if oam::carries_writer_identity(split_api_version(&scope.api_version).0, &scope.kind) {
            return if is_member { Err(format!("a {} cannot be a scope", scope.kind)) } else { Ok(()) };
        }
        let watched = self.turn.reader.object(self.namespace(), scope);
        if watched.as_ref().is_some_and(|watched| membership.edited(watched, is_member) == Ok(None)) {
            return Ok(());
        }
        self.turn.look_again_in =
            self.turn.look_again_in.or((is_member && watched.is_none()).then_some(FOREIGN_SCOPE_POLL));
        let kind = self.turn.runtime.kind_of(scope).await?;
        let mut tries_left = TRIES;
        loop {
            tries_left -= 1;
            let written = match api.get(&kind, self.namespace(), &scope.name).await {
                Ok(read) => match membership.edited(&read, is_member)? {
                    Some(edited) => api.replace(&kind, &edited).await,
                    None => return Ok(()),
                },
                Err(failure) => Err(failure),
            };
            match written {
                Ok(written) => {
                    watched.into_iter().for_each(|_| self.turn.wrote(&kind, &written));
                    return Ok(());
                }
                Err(failure) if failure.is_conflict() && tries_left > 0 => {}
                // A scope that is gone, or closed to us, must not keep the configuration from being deleted.
                Err(failure) if !is_member && matches!(failure.code, 403 | 404) => return Ok(()),
                Err(failure) => return Err(failure.message),
            }
        }
    }

    /// The status is no proof of a grant, so that is looked up again. Without one, the writer leaves.
    async fn leaver(&self, membership: &Membership) -> Result<Option<Api>, String> {
        let (runtime, reader, path) = (self.turn.runtime, self.turn.reader, &membership.workload_refs_path);
        let kind = runtime.kind_of(&membership.scope_ref).await?;
        let resource = format!("{}.{}", kind.plural, split_api_version(&kind.api_version).0);
        let grants = |defined: &Arc<Capability>| {
            defined.role == Role::Scope
                && defined.resource.as_deref() == Some(resource.trim_end_matches('.'))
                && defined.reference_path.as_ref() == Some(path)
        };
        let is_granted = (kind == Kind::own(HEALTH_SCOPE) && path == HEALTH_MEMBERS)
            || reader.platform_namespaces().iter().any(|each| reader.definitions(each).all().iter().any(grants));
        let writer = history::writers(&self.configuration).and_then(|mut writers| writers.pop());
        Ok(if is_granted { Some(runtime.api.clone()) } else { writer.map(|writer| runtime.api.acting_as(&writer)) })
    }

    /// Returns those that could not be left.
    async fn leave(&mut self, memberships: impl Iterator<Item = Membership>) -> Vec<(Membership, String)> {
        let mut stuck = Vec::new();
        for membership in memberships {
            if self.turn.runtime.is_served(&membership.scope_ref).await == Some(false) {
                continue;
            }
            let left = match self.leaver(&membership).await {
                Ok(Some(api)) => self.edit(&api, &membership, false).await,
                nobody => nobody.map(drop),
            };
            if let Err(why) = left {
                stuck.push((membership, why));
            }
        }
        self.turn.wants_retry |= !stuck.is_empty();
        stuck
    }

    pub(super) async fn leave_all(&mut self) -> Result<(), Failure> {
        let stuck = self.leave(self.recorded().into_iter()).await;
        for (membership, why) in &stuck {
            tracing::warn!(namespace = self.namespace(), scope = %membership.scope_ref, error = why, "cannot leave a scope");
        }
        self.record(&stuck.into_iter().map(|(membership, _)| membership).collect()).await
    }

    /// The writer as whom to join, if the platform has not granted the scope's kind.
    async fn joiner(
        &mut self,
        rendering: &Rendering,
        index: usize,
        membership: &Membership,
        is_new: bool,
    ) -> Result<Option<User>, String> {
        let writers = self.writers(rendering, &BTreeSet::from([index]))?;
        for writer in writers.iter().filter(|_| is_new) {
            let kind: Kind = self.turn.runtime.kind_of(&membership.scope_ref).await?;
            let trial = self.turn.runtime.api.acting_as(writer).dry_run();
            let refused = |failure| {
                format!("no platform namespace defines its kind, and {} may not change it: {failure}", writer.name)
            };
            let scope = trial.get(&kind, self.namespace(), &membership.scope_ref.name).await.map_err(refused)?;
            trial.replace(&kind, &membership.edited(&scope, true)?.unwrap_or(scope)).await.map_err(refused)?;
        }
        Ok(writers.into_iter().next())
    }

    pub(super) async fn join_and_leave(&mut self, rendering: &Rendering, report: &mut Report) -> Result<(), Failure> {
        let recorded = self.recorded();
        let (mut wanted, mut unsettled) = (Vec::new(), BTreeSet::new());
        for (index, instance) in rendering.instances.iter().enumerate() {
            let is_applied = report
                .parts
                .get(&PartId { instance: index, attached: None })
                .is_some_and(|part| part.standing.is_applied());
            let Some(workload) = instance.workload.reference().filter(|_| is_applied) else {
                unsettled.insert(&instance.name);
                continue;
            };
            for (position, join) in instance.joins.iter().enumerate() {
                let Some(path) = join.path.clone() else { continue };
                let (instance_name, scope_ref) = (instance.name.clone(), join.scope.clone());
                let membership =
                    Membership { instance_name, scope_ref, workload_refs_path: path, workload_ref: workload.clone() };
                let joiner = match join.is_granted {
                    true => Ok(None),
                    false => self.joiner(rendering, index, &membership, !recorded.contains(&membership)).await,
                };
                wanted.push(((index, position), membership, joiner));
            }
        }

        let is_stale = |old: &Membership| {
            !rendering.is_unresolved()
                && !unsettled.contains(&old.instance_name)
                && wanted.iter().all(|(_, each, _)| each != old)
        };
        let (stale, mut kept): (BTreeSet<_>, BTreeSet<_>) = recorded.into_iter().partition(is_stale);
        for (membership, why) in self.leave(stale.into_iter()).await {
            report.failures.push(format!("cannot leave the {}: {why}", membership.scope_ref));
            kept.insert(membership);
        }
        kept.extend(wanted.iter().filter(|(.., joiner)| joiner.is_ok()).map(|(_, membership, _)| membership.clone()));
        self.record(&kept).await?;

        for (place, membership, joiner) in wanted {
            let own = &self.turn.runtime.api;
            let joined = match joiner {
                Ok(joiner) => {
                    self.edit(&joiner.map_or_else(|| own.clone(), |writer| own.acting_as(&writer)), &membership, true)
                        .await
                }
                Err(why) => Err(why),
            };
            self.turn.wants_retry |= joined.is_err();
            report.joins.insert(place, joined.map_or_else(Standing::failed, |()| Standing::ready()));
        }
        Ok(())
    }
}
