//! Adding workloads to the lists in scope objects, and taking them out again.
//!
//! The members of one scope belong to many workers, whose writes would conflict with each other. So the writes to
//! a scope take a lock, and whoever holds it also makes the edits of those who are waiting for it.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Duration;

use machinery::user::User;
use oam::field_path;
use oam::render::Reference;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::OwnedMutexGuard;
use tokio::time::timeout;

use crate::client::RequestError;
use crate::engine::cache::{Key, resource_version};
use crate::engine::{ReconcileContext, SharedByKey};

/// A write that conflicts with another client's is tried this many times.
const MAX_TRIES: usize = 5;
/// A scope whose writes hang must not hold up each of its members for as long as all their writes together.
const LOCK_TIMEOUT: Duration = Duration::from_secs(35);

#[derive(Debug, thiserror::Error)]
pub enum EditError {
    #[error(transparent)]
    BadPath(#[from] field_path::SetError),
    #[error("its workloadRefsPath does not lead to a list")]
    NotAList,
    #[error("earlier writes to it have had no answer within {LOCK_TIMEOUT:?}")]
    Busy,
    #[error(transparent)]
    Request(#[from] RequestError),
}

/// A workload that is to be in a list of a scope, or not.
pub struct Edit {
    pub path: String,
    pub workload: Reference,
    pub is_member: bool,
}

impl Edit {
    /// Makes the edit, and returns whether that has changed the scope.
    pub fn apply_to(&self, scope: &mut Value) -> Result<bool, EditError> {
        let path = field_path::parse_content(&self.path)?;
        let is_the_workload = |entry: &Value| Reference::deserialize(entry).is_ok_and(|entry| entry == self.workload);
        let mut members = match field_path::get(scope, &path) {
            None | Some(Value::Null) => Vec::new(),
            Some(Value::Array(members)) => members.clone(),
            Some(_) => return Err(EditError::NotAList),
        };
        if members.iter().any(is_the_workload) == self.is_member {
            return Ok(false);
        }
        if self.is_member {
            members.push(self.workload.to_value());
        } else {
            members.retain(|entry| !is_the_workload(entry));
        }
        let (list, _) = field_path::make(scope, &path)?;
        *list = members.into();
        Ok(true)
    }
}

struct QueuedEdit {
    edit: Edit,
    /// Edits are written together only if they have the same user and list. `None` stands for the controller.
    user: Option<User>,
    is_done: AtomicBool,
}

#[derive(Default)]
struct Queue {
    edits: Mutex<Vec<Weak<QueuedEdit>>>,
    lock: Arc<tokio::sync::Mutex<()>>,
}

/// The controller makes no other write to a scope while this is held.
pub struct ScopeLock {
    _guard: OwnedMutexGuard<()>,
    queue: Arc<Queue>,
}

#[derive(Default)]
pub struct ScopeEditor {
    queues: SharedByKey<Key, Queue>,
}

impl ScopeEditor {
    /// Waits for the lock of a scope. By then the cache has seen the edits so far, unless its watch lags.
    pub async fn lock(&self, scope: &Key) -> Result<ScopeLock, EditError> {
        let queue = self.queues.get(scope.clone());
        let guard = timeout(LOCK_TIMEOUT, queue.lock.clone().lock_owned()).await.map_err(|_| EditError::Busy)?;
        Ok(ScopeLock { _guard: guard, queue })
    }

    /// Makes an edit as `user`, or else as the controller.
    pub async fn edit(
        &self,
        context: &ReconcileContext<'_>,
        scope: &Key,
        edit: Edit,
        user: Option<User>,
    ) -> Result<(), EditError> {
        let own = Arc::new(QueuedEdit { edit, user, is_done: AtomicBool::new(false) });
        let queue = self.queues.get(scope.clone());
        queue.edits.lock().push(Arc::downgrade(&own));
        let lock = self.lock(scope).await?;
        if own.is_done.load(Relaxed) {
            return Ok(());
        }
        let others = lock.queue.edits_to_write_with(&own);
        match write(context, scope, &own, &others).await {
            // The cluster may have refused another member's edit, which must not count against this one.
            Err(EditError::Request(error)) if !others.is_empty() && !error.is_transient() => {
                write(context, scope, &own, &[]).await
            }
            written => written,
        }
    }
}

impl Queue {
    fn edits_to_write_with(&self, own: &Arc<QueuedEdit>) -> Vec<Arc<QueuedEdit>> {
        let mut edits = self.edits.lock();
        edits.retain(|edit| edit.upgrade().is_some_and(|edit| !edit.is_done.load(Relaxed)));
        let waiting = edits.iter().filter_map(Weak::upgrade);
        let is_alike = |other: &QueuedEdit| other.user == own.user && other.edit.path == own.edit.path;
        waiting.filter(|other| !Arc::ptr_eq(other, own) && is_alike(other)).collect()
    }
}

/// Reads the scope and writes it with these edits. One of `others` that cannot be made is left to its own worker.
async fn write(
    context: &ReconcileContext<'_>,
    key: &Key,
    own: &QueuedEdit,
    others: &[Arc<QueuedEdit>],
) -> Result<(), EditError> {
    let api = own.user.as_ref().map_or_else(|| context.api().clone(), |user| context.api().acting_as(user));
    let mut tries = 0;
    loop {
        tries += 1;
        let mut scope = api.get(&key.kind, &key.namespace, &key.name).await?;
        let mut has_changed = own.edit.apply_to(&mut scope)?;
        let mut included = vec![own];
        for other in others {
            if let Ok(is_change) = other.edit.apply_to(&mut scope) {
                has_changed |= is_change;
                included.push(other);
            }
        }
        if has_changed {
            match api.replace(&key.kind, &scope).await {
                Err(error) if error.is_conflict() && tries < MAX_TRIES => continue,
                Err(error) => return Err(error.into()),
                // The cache will never see the write to a scope that it does not hold.
                Ok(written) if context.reader().cache().peek(key.id()).is_some() => {
                    context.record_write(&key.kind, &written);
                    // Other members wait for the lock, so a lagging watch of another kind must not count here.
                    context.reader().cache().wait_for_version(&key.kind, resource_version(&written)).await;
                }
                Ok(_) => {}
            }
        }
        for edit in included {
            edit.is_done.store(true, Relaxed);
        }
        return Ok(());
    }
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;
    use machinery::json::items;
    use oam::OamKind;
    use oam::render::HEALTH_MEMBERS;
    use serde_json::json;

    use super::*;
    use crate::client::fake::{FakeCluster, Fault, refusal};
    use crate::client::{Kind, Verb};
    use crate::engine::testing::engine_on;

    const SCOPE: Kind = Kind::Oam(OamKind::HealthScope);

    /// Has the workloads of these names join at once, each as the user after its `@`. Returns which have succeeded.
    async fn join_at_once(cluster: &Arc<FakeCluster>, names: &[String]) -> Vec<bool> {
        cluster.put(&SCOPE, "health", json!({}));
        let engine = engine_on(cluster).await;
        let editor = ScopeEditor::default();
        let key = Key { kind: SCOPE, namespace: FakeCluster::NAMESPACE.into(), name: "health".into() };
        let join = async |name: &String| {
            let edit = Edit { path: HEALTH_MEMBERS.to_owned(), workload: Kind::JOB.reference(name), is_member: true };
            let user = name.split_once('@').map(|(_, user)| User { name: user.to_owned(), ..User::default() });
            editor.edit(&ReconcileContext::new(&engine), &key, edit, user).await.is_ok()
        };
        join_all(names.iter().map(join)).await
    }

    fn members(cluster: &FakeCluster) -> Vec<String> {
        let scope = cluster.get(&SCOPE, "health").unwrap();
        items(&scope, "/spec/workloadRefs").iter().map(|member| member["name"].as_str().unwrap().to_owned()).collect()
    }

    #[tokio::test(start_paused = true)]
    async fn members_that_wait_for_the_lock_are_written_together() {
        let cluster = FakeCluster::new();
        let names: Vec<String> = (0..300).map(|number| format!("member-{number}")).collect();
        assert_eq!(join_at_once(&cluster, &names).await, [true; 300]);
        assert_eq!(members(&cluster), names);
        assert_eq!(cluster.take_requests(), ["GET healthscopes/health", "PUT healthscopes/health"].repeat(2));
    }

    #[tokio::test(start_paused = true)]
    async fn an_edit_does_not_wait_for_the_watch_of_another_kind() {
        let cluster = FakeCluster::new();
        cluster.put(&SCOPE, "health", json!({}));
        let engine = engine_on(&cluster).await;
        let context = ReconcileContext::new(&engine);
        context.record_write(&Kind::JOB, &json!({"metadata": {"resourceVersion": "1000"}}));
        let key = Key { kind: SCOPE, namespace: FakeCluster::NAMESPACE.into(), name: "health".into() };
        let edit = Edit { path: HEALTH_MEMBERS.to_owned(), workload: Kind::JOB.reference("a"), is_member: true };
        let began = tokio::time::Instant::now();
        ScopeEditor::default().edit(&context, &key, edit, None).await.unwrap();
        assert_eq!(began.elapsed(), Duration::ZERO);
    }

    #[tokio::test(start_paused = true)]
    async fn an_edit_neither_fails_for_another_nor_borrows_its_rights() {
        let cluster = FakeCluster::new();
        cluster.inject(|request| {
            let has_bad_member = matches!(request.verb, Verb::Replace(scope) if scope.to_string().contains("bad"));
            (has_bad_member || request.options.impersonated.is_some()).then(|| Fault::Refuse(refusal(403)))
        });
        let names = ["a", "b", "bad", "c", "d@mallory"].map(str::to_owned);
        assert_eq!(join_at_once(&cluster, &names).await, [true, true, false, true, false]);
        assert_eq!(members(&cluster), ["a", "b", "c"]);
    }
}
