use oam::OamKind;
use serde_json::{Value, json};

use super::*;
use crate::client::fake::{FakeCluster, refusal};
use crate::client::{Kind, Target};
use crate::engine::testing::{engine_on, settle};

const KIND: Kind = Kind::Oam(OamKind::ManualScalerTrait);

/// A reconciler that does what the spec of its object says, and logs when it starts.
#[derive(Clone)]
struct Scripted {
    began: Instant,
    log: Arc<Mutex<Vec<(String, u128)>>>,
}

impl Scripted {
    fn starts_of(&self, prefix: &str) -> Vec<u128> {
        self.log.lock().iter().filter(|(name, _)| name.starts_with(prefix)).map(|(_, millis)| *millis).collect()
    }
}

impl Reconciler for Scripted {
    type WorkerCache = u32;
    const TRIGGERS: &[Kind] = &[Kind::Oam(OamKind::ManualScalerTrait)];

    async fn reconcile(&self, context: &ReconcileContext<'_>, key: &Key, runs: &mut u32) -> Result<(), RequestError> {
        let Some(object) = context.reader().object_at(key.id()) else { return Ok(()) };
        let spec = &object["spec"];
        *runs += 1;
        self.log.lock().push((key.name.to_string(), self.began.elapsed().as_millis()));
        if let Some(name) = spec["reads"].as_str() {
            context.reader().object(&key.namespace, &Kind::Oam(OamKind::Component).reference(name));
        }
        if let Some(seconds) = spec["requeues"].as_u64() {
            context.requeue_after(Duration::from_secs(seconds));
        }
        if spec["writes"] == true {
            context.merge(&KIND, (&*object).into(), Target::Object, json!({"spec": {"runs": runs}})).await?;
        }
        if spec["failures"].as_u64().is_some_and(|failures| u64::from(*runs) <= failures) {
            return Err(refusal(500));
        }
        sleep(Duration::from_secs(spec["takes"].as_u64().unwrap_or(0))).await;
        Ok(())
    }

    fn finish(&self, _: &ReconcileContext<'_>, runs: u32) {
        self.log.lock().push(("finished".to_owned(), runs.into()));
    }
}

async fn start() -> (Arc<FakeCluster>, Scripted) {
    let cluster = FakeCluster::new();
    let reconciler = Scripted { began: Instant::now(), log: Arc::default() };
    Scheduler::new(engine_on(&cluster).await, CancellationToken::new()).start(reconciler.clone());
    (cluster, reconciler)
}

fn put_many(cluster: &FakeCluster, namespace: &str, count: usize, spec: &Value) {
    for index in 0..count {
        cluster.put(
            &KIND,
            &format!("{namespace}-{index}"),
            json!({"metadata": {"namespace": namespace}, "spec": spec}),
        );
    }
}

fn count_at(starts: &[u128], millis: u128) -> usize {
    starts.iter().filter(|start| **start == millis).count()
}

#[tokio::test(start_paused = true)]
async fn a_worker_runs_again_only_for_what_it_has_read() {
    let (cluster, reconciler) = start().await;
    let runs_after = async |kind: Kind, name: &str, changes: Value| {
        cluster.put(&kind, name, changes);
        settle().await;
        reconciler.starts_of("a").len()
    };
    assert_eq!(runs_after(KIND, "a", json!({"spec": {"reads": "web"}})).await, 1);
    assert_eq!(runs_after(OamKind::Component.into(), "other", json!({})).await, 1);
    assert_eq!(runs_after(OamKind::Component.into(), "web", json!({})).await, 2);
    assert_eq!(runs_after(KIND, "a", json!({"status": {"ours": true}})).await, 2);
    assert_eq!(runs_after(KIND, "a", json!({"spec": {"reads": null}})).await, 3);
    assert_eq!(runs_after(OamKind::Component.into(), "web", json!({"spec": {"new": true}})).await, 3);
}

#[tokio::test(start_paused = true)]
async fn a_worker_ends_with_its_object_and_a_new_object_gets_a_new_one() {
    let (cluster, reconciler) = start().await;
    for _ in 0..2 {
        cluster.put(&KIND, "a", json!({}));
        settle().await;
        cluster.remove(&KIND, "a");
        settle().await;
    }
    assert_eq!(reconciler.starts_of("finished"), [1, 1]);
}

#[tokio::test(start_paused = true)]
async fn a_worker_whose_object_goes_while_it_is_queued_ends_without_a_resync() {
    let (cluster, reconciler) = start().await;
    put_many(&cluster, FakeCluster::NAMESPACE, MAX_CONCURRENT_PER_NAMESPACE, &json!({"takes": 1}));
    settle().await;
    cluster.put(&KIND, "queued", json!({}));
    settle().await;
    cluster.remove(&KIND, "queued");
    sleep(Duration::from_secs(2)).await;
    assert_eq!(reconciler.starts_of("finished"), [0]);
}

#[tokio::test(start_paused = true)]
async fn a_failure_is_retried_with_backoff_and_a_success_waits_for_the_resync() {
    let (cluster, reconciler) = start().await;
    cluster.put(&KIND, "failing", json!({"spec": {"failures": 3}}));
    cluster.put(&KIND, "polling", json!({"spec": {"requeues": 400}}));
    sleep(Duration::from_secs(800)).await;
    let gaps = |name| Vec::from_iter(reconciler.starts_of(name).windows(2).map(|pair| pair[1] - pair[0]));
    let is_about = |gap: u128, expected: u128| (expected * 3 / 4..=expected * 5 / 4 + 1).contains(&gap);
    assert_eq!(gaps("failing").len(), 4);
    for (gap, expected) in gaps("failing").into_iter().zip([100, 200, 400, 600_000]) {
        assert!(is_about(gap, expected), "{gap} for {expected}");
    }
    assert!(is_about(gaps("polling")[0], 400_000));
}

#[tokio::test(start_paused = true)]
async fn a_worker_that_keeps_waking_itself_is_slowed_down() {
    let (cluster, reconciler) = start().await;
    cluster.put(&KIND, "a", json!({"spec": {"writes": true}}));
    sleep(Duration::from_secs(60)).await;
    let starts = reconciler.starts_of("a");
    assert_eq!(count_at(&starts, 0), 10);
    assert_eq!(starts[starts.len() - 1] - starts[starts.len() - 2], 5000);
}

#[tokio::test(start_paused = true)]
async fn one_namespace_cannot_take_all_permits() {
    let (cluster, reconciler) = start().await;
    put_many(&cluster, "crowded", 100, &json!({"takes": 1}));
    put_many(&cluster, "quiet", 1, &json!({}));
    settle().await;
    assert_eq!(reconciler.starts_of("crowded").len(), MAX_CONCURRENT_PER_NAMESPACE);
    assert_eq!(reconciler.starts_of("quiet"), [0]);

    for namespace in ["a", "b", "c", "d"] {
        put_many(&cluster, &format!("more-{namespace}"), 16, &json!({"takes": 1}));
    }
    settle().await;
    assert_eq!(reconciler.starts_of("more").len(), MAX_CONCURRENT - MAX_CONCURRENT_PER_NAMESPACE);
}

#[tokio::test(start_paused = true)]
async fn slow_reconciles_make_way_up_to_a_limit() {
    let (cluster, reconciler) = start().await;
    put_many(&cluster, "hanging", 300, &json!({"takes": 1000}));
    sleep(Duration::from_secs(100)).await;
    let starts = reconciler.starts_of("hanging");
    assert_eq!(count_at(&starts, SLOW_AFTER.as_millis()), MAX_CONCURRENT_PER_NAMESPACE);
    assert_eq!(starts.len(), MAX_SLOW + MAX_CONCURRENT_PER_NAMESPACE);
}

#[tokio::test(start_paused = true)]
async fn objects_that_keep_failing_delay_no_healthy_one() {
    let (cluster, reconciler) = start().await;
    put_many(&cluster, FakeCluster::NAMESPACE, 40, &json!({"failures": 2, "takes": 1000}));
    sleep(Duration::from_secs(1)).await;
    assert_eq!(reconciler.starts_of(FakeCluster::NAMESPACE).len(), 2 * 40 + MAX_CONCURRENT_RETRIES);
    cluster.put(&KIND, "healthy", json!({}));
    settle().await;
    assert_eq!(reconciler.starts_of("healthy"), [1000]);
}
