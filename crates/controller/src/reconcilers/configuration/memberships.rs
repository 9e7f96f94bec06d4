//! The memberships of a configuration's workloads in scopes that list their members.
//!
//! The scope objects are not ours, so each entry is recorded in the status before it is made, and a
//! finalizer holds the configuration until the last entry is removed.

use std::collections::BTreeSet;
use std::time::Duration;

use machinery::kinds::split_api_version;
use machinery::metadata;
use machinery::user::User;
use oam::render::{HEALTH_MEMBERS, PartId, Reference, Rendering};
use oam::resolve::{Capability, Role};
use oam::status::non_empty;
use oam::{OamKind, configuration_status, history};
use serde_json::json;

use super::Reconcile;
use super::status::{JoinId, Report};
use crate::applier::{EventType, ObjectStatus, UnknownWriter};
use crate::client::{Kind, RequestError, Target};
use crate::engine::KindError;
use crate::engine::cache::{IndexId, Key};
use crate::indexes::Index;
use crate::reconcilers::scope_editor::{Edit, EditError};

const FINALIZER: &str = "runtime.oam.dev/scopes";
const HEALTH_SCOPE: Kind = Kind::Oam(OamKind::HealthScope);
/// A scope that the cache does not hold is read again after this long.
const UNCACHED_SCOPE_POLL_PERIOD: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
enum ScopeError {
    #[error("a {0} cannot be a scope")]
    NotAScope(String),
    #[error(transparent)]
    Kind(#[from] KindError),
    #[error(transparent)]
    Edit(#[from] EditError),
    #[error(transparent)]
    UnknownWriter(#[from] UnknownWriter),
    #[error("no platform namespace grants its kind, and {writer} may not change it: {error}")]
    WriterRefused { writer: String, error: RequestError },
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Membership {
    instance_name: String,
    scope: Reference,
    path: String,
    workload: Reference,
}

impl Membership {
    fn from_status(entry: &configuration_status::Membership) -> Option<Self> {
        if entry.workload_refs_path.is_empty() {
            return None;
        }
        Some(Membership {
            instance_name: entry.instance_name.clone(),
            scope: entry.scope_ref.complete()?,
            path: entry.workload_refs_path.clone(),
            workload: entry.workload_ref.complete()?,
        })
    }

    fn to_status(&self) -> configuration_status::Membership {
        configuration_status::Membership {
            instance_name: self.instance_name.clone(),
            scope_ref: self.scope.clone().into(),
            workload_refs_path: self.path.clone(),
            workload_ref: self.workload.clone().into(),
        }
    }

    fn edit(&self, is_member: bool) -> Edit {
        Edit { path: self.path.clone(), workload: self.workload.clone(), is_member }
    }

    /// Whether the entry is in the usual list of a HealthScope.
    fn is_in_health_scope(&self) -> bool {
        HEALTH_SCOPE.is_kind_of(&self.scope) && self.path == HEALTH_MEMBERS
    }

    /// The controller would become the recorded writer of such a scope, and lend it its rights.
    fn scope_carries_writer_identity(&self) -> bool {
        oam::carries_writer_identity(split_api_version(&self.scope.api_version).0, &self.scope.kind)
    }
}

/// A membership that the rendering asks for.
struct Join {
    id: JoinId,
    membership: Membership,
    /// The user to join as. `None` stands for the controller.
    user: Result<Option<User>, ScopeError>,
}

impl Reconcile<'_> {
    pub(super) async fn join_and_leave_scopes(
        &mut self,
        rendering: &Rendering,
        report: &mut Report,
    ) -> Result<(), RequestError> {
        let recorded = self.recorded_memberships();
        let mut joins = Vec::new();
        let mut unapplied_instances = BTreeSet::new();
        for (index, instance) in rendering.instances.iter().enumerate() {
            let workload_report = report.parts.get(&PartId { instance: index, attached: None });
            let is_applied = workload_report.is_some_and(|part| part.status.is_applied());
            let Some(workload) = instance.workload.reference().filter(|_| is_applied) else {
                unapplied_instances.insert(&instance.name);
                continue;
            };
            for (position, join) in instance.joins.iter().enumerate() {
                let Some(path) = join.path.clone() else { continue };
                let instance_name = instance.name.clone();
                let membership =
                    Membership { instance_name, scope: join.scope.clone(), path, workload: workload.clone() };
                let user = if join.is_granted {
                    Ok(None)
                } else {
                    self.writer_to_join_as(rendering, index, &membership, !recorded.contains(&membership)).await
                };
                joins.push(Join { id: JoinId { instance: index, position }, membership, user });
            }
        }

        let mut kept = BTreeSet::new();
        for old in recorded {
            let is_stale = !rendering.is_unresolved()
                && !unapplied_instances.contains(&old.instance_name)
                && joins.iter().all(|join| join.membership != old);
            if !is_stale {
                kept.insert(old);
            } else if let Err(error) = self.leave(&old).await {
                self.context.retry();
                report.failures.push(format!("cannot leave the {}: {error}", old.scope));
                kept.insert(old);
            }
        }
        kept.extend(joins.iter().filter(|join| join.user.is_ok()).map(|join| join.membership.clone()));
        self.record_memberships(&kept).await?;

        for Join { id, membership, user } in joins {
            let joined = match user {
                Ok(user) => self.join(&membership, user).await,
                Err(error) => Err(error),
            };
            if joined.is_err() {
                self.context.retry();
            }
            report.joins.insert(id, joined.map_or_else(ObjectStatus::failed, |()| ObjectStatus::ready()));
        }
        Ok(())
    }

    pub(super) async fn leave_all_scopes(&mut self) -> Result<(), RequestError> {
        let mut remaining = BTreeSet::new();
        for membership in self.recorded_memberships() {
            if let Err(error) = self.leave(&membership).await {
                tracing::warn!(namespace = self.namespace(), scope = %membership.scope, %error, "cannot leave a scope");
                self.context.retry();
                remaining.insert(membership);
            }
        }
        self.record_memberships(&remaining).await
    }

    fn recorded_memberships(&self) -> BTreeSet<Membership> {
        self.status.base.memberships.iter().flatten().filter_map(Membership::from_status).collect()
    }

    /// Writes the memberships to the status, and holds the finalizer for as long as there are any.
    async fn record_memberships(&mut self, memberships: &BTreeSet<Membership>) -> Result<(), RequestError> {
        let mut finalizers: Vec<String> = metadata::finalizers(&self.configuration).map(str::to_owned).collect();
        let has_finalizer = finalizers.iter().any(|name| name == FINALIZER);
        if !memberships.is_empty() && !has_finalizer && !metadata::is_deleting(&self.configuration) {
            finalizers.push(FINALIZER.to_owned());
            self.patch_configuration(Target::Object, json!({"metadata": {"finalizers": finalizers}})).await?;
        }
        if *memberships != self.recorded_memberships() {
            let mut status = self.status.clone();
            status.base.memberships = non_empty(memberships.iter().map(Membership::to_status).collect());
            self.update_status(status).await?;
        }
        if memberships.is_empty() && has_finalizer {
            finalizers.retain(|name| name != FINALIZER);
            self.patch_configuration(Target::Object, json!({"metadata": {"finalizers": finalizers}})).await?;
        }
        Ok(())
    }

    async fn key_of_scope(&self, scope: &Reference) -> Result<Key, KindError> {
        let kind = self.context.discovery().kind_of(scope).await?;
        Ok(Key { kind, namespace: self.namespace().into(), name: scope.name.as_str().into() })
    }

    /// Whether the cached scope lists the workload. Returns `None` if the cache cannot say.
    fn is_listed_in_cache(&self, membership: &Membership) -> Option<bool> {
        let reader = self.context.reader();
        let namespace = self.namespace();
        let name = &membership.scope.name;
        let scope = reader.entry(IndexId::of_reference(namespace, &membership.scope))?;
        if membership.is_in_health_scope() {
            let listing = Index::HealthScopeListing { namespace, name, workload: &membership.workload };
            return Some(!reader.list(listing).is_empty());
        }
        if scope.key().kind == HEALTH_SCOPE {
            // Another spelling of the path may lead to the members too.
            reader.list(Index::WholeHealthScope { namespace, name });
        }
        let is_missing = membership.edit(true).apply_to(&mut scope.decode()?).ok()?;
        Some(!is_missing)
    }

    async fn join(&self, membership: &Membership, user: Option<User>) -> Result<(), ScopeError> {
        if membership.scope_carries_writer_identity() {
            return Err(ScopeError::NotAScope(membership.scope.kind.clone()));
        }
        match self.is_listed_in_cache(membership) {
            Some(true) => return Ok(()),
            Some(false) => {}
            None => self.context.requeue_after(UNCACHED_SCOPE_POLL_PERIOD),
        }
        let scope = self.key_of_scope(&membership.scope).await?;
        Ok(self.shared.scope_editor.edit(self.context, &scope, membership.edit(true), user).await?)
    }

    /// Returns the writer as whom to join a scope whose kind is not granted. A new membership is first tried as each
    /// writer of the instance.
    async fn writer_to_join_as(
        &self,
        rendering: &Rendering,
        instance: usize,
        membership: &Membership,
        is_new: bool,
    ) -> Result<Option<User>, ScopeError> {
        let writers = self.writers(rendering, &BTreeSet::from([instance]))?;
        if is_new {
            let key = self.key_of_scope(&membership.scope).await?;
            // A dry run conflicts with another member's write just as a real write does.
            let _lock = self.shared.scope_editor.lock(&key).await?;
            for writer in &writers {
                let dry_run = self.context.api().acting_as(writer).dry_run();
                let refused = |error| ScopeError::WriterRefused { writer: writer.name.clone(), error };
                let mut scope = dry_run.get(&key.kind, &key.namespace, &key.name).await.map_err(refused)?;
                membership.edit(true).apply_to(&mut scope)?;
                dry_run.replace(&key.kind, &scope).await.map_err(refused)?;
            }
        }
        Ok(writers.into_iter().next())
    }

    /// Takes a workload out of its scope. A scope that is gone or closed to us counts as left, because it must not
    /// keep the configuration from being deleted.
    async fn leave(&self, membership: &Membership) -> Result<(), ScopeError> {
        if membership.scope_carries_writer_identity() {
            return Ok(());
        }
        let scope = match self.key_of_scope(&membership.scope).await {
            Err(error) if error.rules_out_objects() => return Ok(()),
            scope => scope?,
        };
        if self.is_listed_in_cache(membership) == Some(false) {
            // Whoever holds the lock may still be writing a join for which this worker has stopped waiting.
            let _lock = self.shared.scope_editor.lock(&scope).await?;
            if self.is_listed_in_cache(membership) == Some(false) {
                return Ok(());
            }
        }
        // The status is no proof of a grant, so that is looked up again. Without one, the configuration's writer leaves.
        let mut user = None;
        if !self.is_granted(&scope.kind, membership) {
            user = history::writers(&self.configuration).and_then(|mut writers| writers.pop());
            if user.is_none() {
                let why = "no platform namespace grants its kind, and the configuration has no recorded writer";
                self.record_abandoned(membership, why).await;
                return Ok(());
            }
        }
        match self.shared.scope_editor.edit(self.context, &scope, membership.edit(false), user).await {
            Err(EditError::Request(error)) if error.is_not_found() => Ok(()),
            Err(EditError::Request(error)) if error.code() == Some(403) => {
                self.record_abandoned(membership, &error.to_string()).await;
                Ok(())
            }
            left => Ok(left?),
        }
    }

    /// Warns of an entry that stays in its scope, and that the controller will not try to remove again.
    async fn record_abandoned(&self, Membership { scope, workload, .. }: &Membership, why: &str) {
        let message = format!("cannot remove the {workload} from the {scope}; remove it by hand: {why}");
        tracing::warn!(namespace = self.namespace(), %scope, error = why, "cannot leave a scope");
        let occasion =
            format!("{} {} {message}", self.owner.uid, metadata::text(&self.configuration, "resourceVersion"));
        self.applier.events().record_once(EventType::Warning, "ScopeNotLeft", &message, &occasion).await;
    }

    /// Whether a platform namespace offers this list of this kind as a scope.
    fn is_granted(&self, kind: &Kind, membership: &Membership) -> bool {
        let resource = oam::resolve::resource_of(kind.plural(), kind.group());
        let grants = |definition: &Capability| {
            definition.role == Role::Scope
                && definition.resource.as_deref() == Some(resource.trim_end_matches('.'))
                && definition.reference_path.as_ref() == Some(&membership.path)
        };
        let has_grant = |namespace: &String| {
            self.shared.definitions.get(self.context.reader(), namespace).all().iter().any(|each| grants(each))
        };
        membership.is_in_health_scope() || self.shared.platform_namespaces.iter().any(has_grant)
    }
}
