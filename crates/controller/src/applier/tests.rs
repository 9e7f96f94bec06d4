use machinery::patch;
use machinery::user::User;
use oam::render::RETAINED_LABEL;
use oam::render::names::CONFIGURATION_LABEL;
use oam::status::{JobRun, State};
use serde_json::json;

use super::*;
use crate::client::fake::{FakeCluster, Fault, refusal};
use crate::client::{FIELD_MANAGER, Verb};
use crate::engine::Engine;
use crate::engine::testing::{database_kind, engine_on, settle};
use crate::indexes::JobResults;

const SET: Kind = Kind::STATEFUL_SET;
const PART_LABEL: &str = "example.com/part";
const FLEET: OwnerKind = OwnerKind {
    noun: "fleet",
    part_noun: "ship",
    name_label: CONFIGURATION_LABEL,
    part_labels: &[PART_LABEL],
    can_adopt: true,
};
const NO_REQUESTS: [&str; 0] = [];

/// An owner of a kind that no reconciler knows, and what its worker remembers.
struct Fixture {
    cluster: Arc<FakeCluster>,
    engine: Arc<Engine>,
    owner: Owner,
    applied: AppliedObjects,
    job_runs: Vec<JobRun>,
}

impl Fixture {
    async fn new() -> Self {
        let cluster = FakeCluster::new();
        let metadata = json!({"namespace": FakeCluster::NAMESPACE, "name": "shop", "uid": "owner"});
        let owner = Owner::of(&json!({"apiVersion": "example.com/v1", "kind": "Fleet", "metadata": metadata}), &FLEET);
        let engine = engine_on(&cluster).await;
        Fixture { cluster, engine, owner, applied: AppliedObjects::default(), job_runs: Vec::new() }
    }

    /// Runs one reconcile, once the cache has all that the watches have sent.
    async fn reconcile<T>(&mut self, work: impl AsyncFnOnce(&mut Applier<'_>) -> T) -> T {
        settle().await;
        self.cluster.take_requests();
        let context = ReconcileContext::new(&self.engine);
        let results = JobResults::default();
        let mut applier = Applier::new(&context, &self.owner, &mut self.applied, Jobs::new(&self.job_runs, &results));
        let output = work(&mut applier).await;
        self.job_runs = applier.jobs.runs();
        output
    }

    async fn apply(&mut self, desired: Desired<'_>) -> ObjectStatus {
        self.reconcile(async |applier| applier.apply(&desired).await.status).await
    }

    async fn prune_all(&mut self) -> Vec<Pruned> {
        self.reconcile(async |applier| {
            let mut outcomes = Vec::new();
            for old in applier.owned_objects() {
                outcomes.push(applier.prune(&old, None).await.unwrap());
            }
            outcomes
        })
        .await
    }
}

fn object(kind: &Kind, name: &str, more: Value) -> Value {
    let labels = json!({CONFIGURATION_LABEL: "shop", PART_LABEL: "a"});
    let metadata = json!({"namespace": FakeCluster::NAMESPACE, "name": name, "labels": labels});
    let mut object = json!({"apiVersion": kind.api_version(), "kind": kind.name(), "metadata": metadata});
    patch::merge(&mut object, &more);
    object
}

fn granted(object: &Value) -> Desired<'_> {
    Desired {
        object,
        overlay: None,
        authority: &Authority::Granted,
        adoption: None,
        gate: None,
        recorded_digest: None,
        predecessors: &[],
        is_autoscaled: false,
        has_private_values: false,
    }
}

fn written_by(names: &[&str]) -> Authority {
    Authority::Writers(Ok(names.iter().map(|name| User { name: (*name).to_owned(), ..User::default() }).collect()))
}

#[track_caller]
fn assert_status(status: &ObjectStatus, state: State, message: &str) {
    assert_eq!(status.state, state, "{:?}", status.message);
    assert!(status.message.as_deref().unwrap_or_default().contains(message), "{:?}", status.message);
}

#[tokio::test(start_paused = true)]
async fn an_object_is_written_only_when_it_is_new_or_has_drifted() {
    let mut fixture = Fixture::new().await;
    let web = object(&SET, "web", json!({"spec": {"replicas": 2}}));
    fixture.apply(granted(&web)).await;
    assert!(fixture.owner.owns(&fixture.cluster.get(&SET, "web").unwrap()));

    fixture.cluster.put(&SET, "web", json!({"status": {"replicas": 1}, "spec": {"theirs": true}}));
    fixture.apply(granted(&web)).await;
    assert_eq!(fixture.cluster.take_requests(), NO_REQUESTS);

    fixture.cluster.put(&SET, "web", json!({"spec": {"replicas": 9}}));
    fixture.apply(granted(&web)).await;
    assert_eq!(fixture.cluster.get(&SET, "web").unwrap()["spec"]["replicas"], 2);
}

#[tokio::test(start_paused = true)]
async fn an_object_of_someone_else_is_never_changed_even_if_the_cache_does_not_show_it() {
    let mut fixture = Fixture::new().await;
    let web = object(&SET, "web", json!({"spec": {"replicas": 2}}));
    let unlabelled = fixture.cluster.put(&SET, "web", json!({}));
    assert_status(&fixture.apply(granted(&web)).await, State::Failed, "this fleet does not own it");
    assert_eq!(fixture.cluster.get(&SET, "web"), Some(unlabelled));

    fixture.cluster.remove(&SET, "web");
    fixture.apply(granted(&web)).await;
    settle().await;
    fixture.cluster.freeze_watches();
    fixture.cluster.remove(&SET, "web");
    let namesake = fixture.cluster.put(&SET, "web", json!({}));
    let changed = object(&SET, "web", json!({"spec": {"replicas": 3}}));
    assert_status(&fixture.apply(granted(&changed)).await, State::Failed, "this fleet does not own it");
    assert_eq!(fixture.cluster.get(&SET, "web"), Some(namesake));
}

#[tokio::test(start_paused = true)]
async fn a_gate_holds_up_a_change_but_not_a_repair() {
    let mut fixture = Fixture::new().await;
    let first = object(&SET, "web", json!({"spec": {"replicas": 1}}));
    let digest = fixture.reconcile(async |applier| applier.apply(&granted(&first)).await.digest).await;
    let gate = Gate { reason: "waits for db".to_owned(), allows_repair: true };
    let gated = |object| Desired { gate: Some(&gate), recorded_digest: Some(&digest), ..granted(object) };
    fixture.cluster.remove(&SET, "web");

    let second = object(&SET, "web", json!({"spec": {"replicas": 2}}));
    assert_status(&fixture.apply(gated(&second)).await, State::Waiting, "waits for db");
    assert_eq!(fixture.cluster.take_requests(), NO_REQUESTS);
    assert!(fixture.apply(gated(&first)).await.is_applied());
}

#[tokio::test(start_paused = true)]
async fn a_kind_that_is_not_granted_is_neither_written_nor_watched_until_all_writers_may_write_it() {
    let mut fixture = Fixture::new().await;
    let database = object(&database_kind(), "db", json!({}));
    fixture.cluster.inject(|request| {
        let is_mallory = request.options.impersonated.as_ref().is_some_and(|user| user.name == "mallory");
        is_mallory.then(|| Fault::Refuse(refusal(403)))
    });
    let unknown = Authority::Writers(Err(UnknownWriter { kind: "Fleet".to_owned(), name: "shop".to_owned() }));
    for (authority, message) in
        [(written_by(&["alice", "mallory"]), "mallory may not write it"), (unknown, "has no recorded writer")]
    {
        let status = fixture.apply(Desired { authority: &authority, ..granted(&database) }).await;
        assert_status(&status, State::Failed, message);
        assert_eq!(fixture.cluster.get(&database_kind(), "db"), None);
        assert!(!fixture.cluster.is_watched(&database_kind()));
    }

    assert!(fixture.apply(Desired { authority: &written_by(&["alice"]), ..granted(&database) }).await.is_ready());
    let requests = ["GET databases/", "POST databases/db dry-run as alice", "PATCH databases/db"];
    assert_eq!(fixture.cluster.take_requests(), requests);
    assert!(fixture.cluster.is_watched(&database_kind()));
}

#[tokio::test(start_paused = true)]
async fn a_refusal_that_may_quote_a_private_value_is_withheld() {
    let mut fixture = Fixture::new().await;
    fixture.cluster.inject(|_| Some(Fault::Refuse(refusal(422))));
    let web = object(&SET, "web", json!({}));
    for authority in [Authority::Granted, written_by(&["alice"])] {
        let status = fixture.apply(Desired { authority: &authority, has_private_values: true, ..granted(&web) }).await;
        assert_status(&status, State::Failed, "the cluster answered 422; its words are withheld");
        assert!(!status.message.unwrap().contains("refused with"));
    }
}

#[tokio::test(start_paused = true)]
async fn pruning_spares_an_object_that_has_changed_since_it_was_cached() {
    let mut fixture = Fixture::new().await;
    fixture.apply(granted(&object(&SET, "db", json!({})))).await;
    settle().await;
    fixture.cluster.freeze_watches();
    fixture.cluster.put(&SET, "db", json!({"metadata": {"annotations": {"oam.dev/retention": "keep"}}}));
    fixture.prune_all().await;
    assert!(fixture.cluster.get(&SET, "db").is_some());

    fixture.cluster.relist();
    assert_eq!(fixture.prune_all().await, [Pruned::Kept("it is retained".to_owned())]);
    assert_eq!(fixture.cluster.all(&Kind::EVENT).len(), 0);
}

#[tokio::test(start_paused = true)]
async fn nothing_is_deleted_while_pruning_is_suspended() {
    let mut fixture = Fixture::new().await;
    fixture.apply(granted(&object(&SET, "old", json!({})))).await;
    let new = object(&SET, "new", json!({}));
    fixture
        .reconcile(async |applier| {
            applier.suspend_pruning("a name is misspelt");
            let old = applier.owned_objects();
            assert_eq!(applier.prune(&old[0], None).await.unwrap(), Pruned::Kept("a name is misspelt".to_owned()));
            let status = applier.apply(&Desired { predecessors: &old, ..granted(&new) }).await.status;
            assert_status(&status, State::Waiting, "to stop, and a name is misspelt");
        })
        .await;
    assert_eq!(fixture.cluster.take_requests(), ["PATCH statefulsets/new dry-run"]);

    assert_eq!(fixture.prune_all().await, [Pruned::Deleted]);
    assert_eq!(fixture.cluster.all(&SET).len(), 0);
    assert_eq!(
        fixture.cluster.all(&Kind::EVENT)[0]["message"],
        "deleted the StatefulSet old: the fleet no longer has it"
    );
}

#[tokio::test(start_paused = true)]
async fn a_predecessor_stops_only_for_a_successor_that_the_cluster_accepts() {
    let mut fixture = Fixture::new().await;
    fixture.apply(granted(&object(&SET, "old", json!({})))).await;
    let old = fixture.reconcile(async |applier| applier.owned_objects()).await;
    let new = object(&SET, "new", json!({}));
    fixture.cluster.inject(|request| matches!(request.verb, Verb::Apply(_)).then(|| Fault::Refuse(refusal(422))));
    assert_status(&fixture.apply(Desired { predecessors: &old, ..granted(&new) }).await, State::Failed, "422");
    assert!(fixture.cluster.get(&SET, "old").is_some());

    fixture.cluster.inject(|_| None);
    assert_status(&fixture.apply(Desired { predecessors: &old, ..granted(&new) }).await, State::Waiting, "old to stop");
    assert_eq!(fixture.cluster.take_requests(), ["PATCH statefulsets/new dry-run", "DELETE statefulsets/old"]);
}

#[tokio::test(start_paused = true)]
async fn a_retained_object_loses_its_owner_and_only_its_own_part_adopts_it() {
    let mut fixture = Fixture::new().await;
    let database = object(&SET, "db", json!({}));
    fixture.apply(granted(&database)).await;
    assert!(fixture.reconcile(async |applier| applier.detach_retained(|_| None, |_| true).await).await.is_empty());
    let live = fixture.cluster.get(&SET, "db").unwrap();
    assert_eq!(live["metadata"]["ownerReferences"], Value::Null);
    assert_eq!(live["metadata"]["labels"][RETAINED_LABEL], "true");
    assert_eq!(fixture.prune_all().await, []);

    let of_other_part = object(&SET, "db", json!({"metadata": {"labels": {PART_LABEL: "b"}}}));
    assert_status(&fixture.apply(granted(&of_other_part)).await, State::Failed, "retained for another fleet or ship");
    assert!(fixture.apply(granted(&database)).await.is_applied());
    assert_eq!(fixture.reconcile(async |applier| applier.retained_objects().len()).await, 1);
}

#[tokio::test(start_paused = true)]
async fn a_job_runs_once_for_each_change() {
    let mut fixture = Fixture::new().await;
    let job = |image: &str| object(&Kind::JOB, "task", json!({"spec": {"image": image}}));
    fixture.apply(granted(&job("one"))).await;
    assert_status(&fixture.apply(granted(&job("two"))).await, State::Waiting, "the earlier Job");
    assert_status(&fixture.apply(granted(&job("two"))).await, State::Progressing, "not finished");

    fixture.cluster.put(
        &Kind::JOB,
        "task",
        json!({"status": {"conditions": [{"type": "Complete", "status": "True"}]}}),
    );
    fixture.apply(granted(&job("two"))).await;
    fixture.cluster.remove(&Kind::JOB, "task");
    assert!(fixture.apply(granted(&job("two"))).await.is_ready());
    assert_eq!(fixture.cluster.take_requests(), NO_REQUESTS);
}

#[tokio::test(start_paused = true)]
async fn the_replica_count_is_held_until_the_autoscaler_has_taken_it_over() {
    let mut fixture = Fixture::new().await;
    fixture.apply(granted(&object(&SET, "web", json!({"spec": {"replicas": 4}})))).await;
    let sent = Arc::new(parking_lot::Mutex::new(Vec::new()));
    let recorder = sent.clone();
    fixture.cluster.inject(move |request| {
        if let Verb::Apply(body) = request.verb {
            recorder.lock().push(body["spec"]["replicas"].as_i64());
        }
        None
    });
    for manager in [FIELD_MANAGER, "autoscaler"] {
        let managers = json!([{"manager": manager, "operation": "Apply", "fieldsV1": {"f:spec": {"f:replicas": {}}}}]);
        fixture.cluster.put(&SET, "web", json!({"metadata": {"managedFields": managers}}));
        let changed = object(&SET, "web", json!({"spec": {"image": manager}}));
        fixture.apply(Desired { is_autoscaled: true, ..granted(&changed) }).await;
    }
    assert_eq!(*sent.lock(), [Some(4), None]);
}
