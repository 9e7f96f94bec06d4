use serde_json::json;

use super::*;
use crate::client::Verb;
use crate::client::fake::{FakeCluster, Fault, refusal};
use crate::engine::testing::{database_kind, engine_on, settle};

fn key(kind: Kind, name: &str) -> Key {
    Key { kind, namespace: FakeCluster::NAMESPACE.into(), name: name.into() }
}

/// Stores a deleted configuration that our finalizer holds.
fn put_deleted(cluster: &FakeCluster, status: Value) -> Value {
    let metadata = json!({
        "deletionTimestamp": "2020-01-01T00:00:00Z",
        "finalizers": ["runtime.oam.dev/scopes"],
    });
    cluster.put(&CONFIGURATION, "shop", json!({"metadata": metadata, "status": status}))
}

fn status_listing(object: Reference) -> Value {
    json!({"objects": [object_entry(object, &ObjectStatus::ready())]})
}

/// Reconciles the configuration once, and returns whether its finalizer is gone.
async fn finalize(cluster: &FakeCluster, engine: &Engine, scope_editor: Arc<ScopeEditor>) -> bool {
    let reconciler = ConfigurationReconciler::new(Vec::new(), 10, JobResults::default(), scope_editor);
    let context = ReconcileContext::new(engine);
    reconciler.reconcile(&context, &key(CONFIGURATION, "shop"), &mut WorkerCache::default()).await.unwrap();
    metadata::finalizers(&cluster.get(&CONFIGURATION, "shop").unwrap()).next().is_none()
}

#[tokio::test(start_paused = true)]
async fn a_deleted_configuration_detaches_an_object_whose_kind_was_not_watched() {
    let cluster = FakeCluster::new();
    let configuration = put_deleted(&cluster, status_listing(database_kind().reference("db")));
    let metadata = json!({
        "labels": {CONFIGURATION_LABEL: "shop", oam::render::RETAINED_LABEL: "true"},
        "ownerReferences": Owner::of(&configuration, &OWNER_KIND).references(),
    });
    cluster.put(&database_kind(), "db", json!({"metadata": metadata}));
    assert!(finalize(&cluster, &*engine_on(&cluster).await, Arc::default()).await);
    assert_eq!(metadata::get(&cluster.get(&database_kind(), "db").unwrap(), "ownerReferences"), None);
}

#[tokio::test(start_paused = true)]
async fn a_deletion_waits_only_for_a_list_that_may_yet_succeed() {
    let unserved = Kind::discovered("example.com/v1", "Queue", "queues");
    for (kind, code, is_let_go) in [(database_kind(), 503, false), (database_kind(), 403, true), (unserved, 503, true)]
    {
        let cluster = FakeCluster::new();
        put_deleted(&cluster, status_listing(kind.reference("db")));
        cluster.inject(move |request| {
            matches!(request.verb, Verb::FindLabelled { .. }).then(|| Fault::Refuse(refusal(code)))
        });
        assert_eq!(finalize(&cluster, &*engine_on(&cluster).await, Arc::default()).await, is_let_go, "{code}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_join_that_is_still_being_written_is_undone_by_the_leave() {
    let cluster = FakeCluster::new();
    let scope = Kind::Oam(OamKind::HealthScope);
    let workload = Kind::JOB.reference("task").to_value();
    let membership = json!({
        "instanceName": "task",
        "scopeRef": scope.reference("health").to_value(),
        "workloadRefsPath": oam::render::HEALTH_MEMBERS,
        "workloadRef": workload,
    });
    cluster.put(&scope, "health", json!({"spec": {"workloadRefs": []}}));
    put_deleted(&cluster, json!({"memberships": [membership]}));
    let engine = engine_on(&cluster).await;
    let editor = Arc::<ScopeEditor>::default();
    let lock = editor.lock(&key(scope.clone(), "health")).await.unwrap();
    let late_join = async {
        settle().await;
        cluster.put(&scope, "health", json!({"spec": {"workloadRefs": [workload]}}));
        settle().await;
        drop(lock);
    };
    let (is_let_go, ()) = tokio::join!(finalize(&cluster, &engine, editor.clone()), late_join);
    assert!(is_let_go);
    assert_eq!(cluster.get(&scope, "health").unwrap()["spec"]["workloadRefs"], json!([]));
}

const REVISION: Kind = Kind::Oam(OamKind::ComponentRevision);

/// Stores a configuration that pins the revision db-v1 of a Job, with that revision and the definitions.
fn put_pinning(cluster: &FakeCluster) -> Value {
    for definition in oam::built_in::definitions(FakeCluster::NAMESPACE).unwrap() {
        let kind = OamKind::from_name(definition["kind"].as_str().unwrap()).unwrap();
        cluster.put(&kind.into(), metadata::text(&definition, "name"), definition.clone());
    }
    let content = json!({"workloadType": "core.oam.dev/v1alpha1.Task", "containers": [{"name": "db", "image": "db"}]});
    let spec = json!({"componentName": "db", "componentKind": "ComponentSchematic", "revision": 1, "content": content});
    cluster.put(&REVISION, "db-v1", json!({"spec": spec}));
    cluster.put(&CONFIGURATION, "shop", json!({"spec": {"components": [{"revisionName": "db-v1"}]}}))
}

async fn reconcile(engine: &Engine) -> Result<(), RequestError> {
    let platform = vec![FakeCluster::NAMESPACE.to_owned()];
    let reconciler = ConfigurationReconciler::new(platform, 10, JobResults::default(), Arc::default());
    reconciler.reconcile(&ReconcileContext::new(engine), &key(CONFIGURATION, "shop"), &mut WorkerCache::default()).await
}

// Rendering leaves the async thread, which a paused clock's single thread does not allow.
#[tokio::test(flavor = "multi_thread")]
async fn a_claim_is_retained_although_the_pinned_revision_cannot_be_read() {
    let cluster = FakeCluster::new();
    let owners = Owner::of(&put_pinning(&cluster), &OWNER_KIND).references();
    let metadata = json!({"labels": {CONFIGURATION_LABEL: "shop"}, "ownerReferences": owners});
    cluster.put(&Kind::CLAIM, "db-data", json!({"metadata": metadata}));
    cluster.inject(|request| (*request.kind == REVISION).then(|| Fault::Refuse(refusal(503))));
    assert!(reconcile(&*engine_on(&cluster).await).await.is_err());
    assert_eq!(metadata::get(&cluster.get(&Kind::CLAIM, "db-data").unwrap(), "ownerReferences"), None);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pin_is_applied_only_once_the_status_has_it() {
    for can_write_status in [true, false] {
        let cluster = FakeCluster::new();
        put_pinning(&cluster);
        cluster.inject(move |request| {
            let is_refused =
                !can_write_status && *request.kind == CONFIGURATION && !matches!(request.verb, Verb::Get { .. });
            is_refused.then(|| Fault::Refuse(refusal(409)))
        });
        assert_eq!(reconcile(&*engine_on(&cluster).await).await.is_ok(), can_write_status);
        assert_eq!(cluster.get(&Kind::JOB, "db").is_some(), can_write_status);
    }
}
