//! The condition by which a component waits for the configurations of its set that follow it.
//!
//! Helm and Flux wait until kstatus reads each of their objects as current. A change to only a component leaves the
//! configurations as they were, Ready and at the same generation, so the component has to keep the tool waiting.

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashSet};

use machinery::json::{items, kind_of};
use machinery::metadata;
use oam::OamKind;
use oam::resolve::Sets;
use oam::status::{Condition, ConditionStatus, encode};
use serde_json::Value;

use super::{generation, now};
use crate::engine::cache::{Entry, IndexId, Key, Reader};
use crate::indexes::{Index, ReleaseSummary};

const RECONCILING: &str = "Reconciling";
const STALLED: &str = "Stalled";

/// How far a configuration has got with a revision. The order is from best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Progress {
    Ready,
    Pending,
    Stalled,
}

/// Returns the conditions that a component is to have, whose current revision has this name. They include those of
/// other controllers.
pub fn conditions(reader: &Reader, platform_namespaces: &[String], component: &Value, revision: &str) -> Vec<Value> {
    let is_ours = |condition: &&Value| condition["type"] == RECONCILING || condition["type"] == STALLED;
    let (ours, others): (Vec<_>, Vec<_>) = items(component, "/status/conditions").iter().partition(is_ours);
    // Once a generation has been rolled out, a pod that fails later is no longer the component's concern.
    let is_over = ours.is_empty() && is_observed(component);
    let slowest = if is_over { None } else { slowest_follower(reader, platform_namespaces, component, revision) };
    let wait = slowest.map(|(progress, follower)| condition(progress, &follower, component, revision, &ours));
    wait.into_iter().chain(others.into_iter().cloned()).collect()
}

fn is_observed(object: &Value) -> bool {
    object.pointer("/status/observedGeneration").and_then(Value::as_i64) == generation(object)
}

fn condition(progress: Progress, follower: &Key, component: &Value, revision: &str, earlier: &[&Value]) -> Value {
    // Those who may read a platform's component need not be allowed to see what other namespaces hold.
    let subject = if *follower.namespace == *metadata::text(component, "namespace") {
        format!("the configuration {}", follower.name)
    } else {
        "a configuration in another namespace".to_owned()
    };
    let (name, reason, message) = if progress == Progress::Stalled {
        (STALLED, "ConfigurationStalled", format!("{subject} has failed to roll out {revision}"))
    } else {
        (RECONCILING, "ConfigurationNotReady", format!("{subject} is not Ready with {revision} yet"))
    };
    let since = earlier.iter().find(|each| each["type"] == name).and_then(|each| each["lastTransitionTime"].as_str());
    encode(&Condition {
        r#type: name.to_owned(),
        status: ConditionStatus::True.into(),
        reason: Some(reason.to_owned()),
        message: Some(message),
        observed_generation: generation(component),
        last_transition_time: Some(since.map_or_else(now, str::to_owned)),
        last_update_time: None,
    })
}

/// Returns the follower that is furthest from running the revision, or `None` if all are Ready with it.
fn slowest_follower(
    reader: &Reader,
    platform_namespaces: &[String],
    component: &Value,
    revision: &str,
) -> Option<(Progress, Key)> {
    let name = metadata::text(component, "name");
    let sets = Sets::of(component);
    let members = sets.all().iter().flat_map(|set| reader.list(Index::FollowingInSet { set, component: name }));
    let candidates: BTreeMap<_, _> = members.map(|entry| (entry.key().clone(), entry)).collect();
    let holders = LazyCell::new(|| {
        HashSet::<IndexId>::from_iter(reader.list(Index::Pinning { revision }).iter().map(|holder| holder.key().id()))
    });
    let followers = candidates.into_iter().filter_map(|(key, entry)| {
        if !is_found_from(&key.namespace, reader, platform_namespaces, component) {
            return None;
        }
        let configuration = entry.decode().filter(|configuration| !metadata::is_deleting(configuration))?;
        Some((progress_of(reader, &configuration, revision, || &*holders), key))
    });
    // The last of equals is named. Followers tend to get ready in order, so the message seldom changes.
    followers.max().filter(|(progress, _)| *progress != Progress::Ready)
}

/// Whether the component's name means this component in a namespace, and not a namesake.
fn is_found_from(namespace: &str, reader: &Reader, platform_namespaces: &[String], component: &Value) -> bool {
    let name = metadata::text(component, "name");
    let namespaces = std::iter::once(namespace).chain(platform_namespaces.iter().map(String::as_str));
    let mut places = namespaces.flat_map(|namespace| OamKind::COMPONENTS.map(|kind| (kind, namespace)));
    let found =
        places.find(|(kind, namespace)| reader.entry(IndexId::of_name(&(*kind).into(), namespace, name)).is_some());
    found.is_some_and(|(kind, namespace)| {
        kind.name() == kind_of(component) && namespace == metadata::text(component, "namespace")
    })
}

/// `holders` returns the releases that have the revision, and subscribes to those that are still to arrive.
fn progress_of<'a>(
    reader: &Reader,
    configuration: &Value,
    revision: &str,
    holders: impl Fn() -> &'a HashSet<IndexId>,
) -> Progress {
    let is_true = |name: &str| {
        items(configuration, "/status/conditions").iter().any(|each| each["type"] == name && each["status"] == "True")
    };
    let verdict = match (is_true(STALLED), is_true("Ready")) {
        (true, _) => Progress::Stalled,
        (false, true) => Progress::Ready,
        (false, false) => return Progress::Pending,
    };
    // The conditions may still be about an earlier revision. Either record can be missing: a large status leaves
    // workloads out, and the cluster may refuse a release.
    let is_listed =
        items(configuration, "/status/workloads").iter().any(|each| each["componentRevisionName"] == revision);
    let is_released = || {
        let holders = holders();
        let number = configuration.pointer("/status/release").and_then(Value::as_i64);
        let owned = reader.cache().peek_index(Index::OwnedBy(metadata::text(configuration, "uid")));
        let is_described =
            |entry: &Entry| entry.summary::<ReleaseSummary>().is_some_and(|it| Some(it.number) == number);
        owned.iter().any(|entry| is_described(entry) && holders.contains(&entry.key().id()))
    };
    if is_observed(configuration) && (is_listed || is_released()) { verdict } else { Progress::Pending }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::json;

    use super::*;
    use crate::client::fake::FakeCluster;
    use crate::engine::testing::{engine_on, settle};

    fn in_set(set: &str) -> Value {
        json!({"labels": {"applyset.kubernetes.io/part-of": set}})
    }

    fn put_follower(cluster: &FakeCluster, set: &str, instance: Value, condition: &str, revision: &str) -> Value {
        let kind = OamKind::ApplicationConfiguration.into();
        let stored = cluster.put(&kind, "shop", json!({"metadata": in_set(set), "spec": {"components": [instance]}}));
        let status = json!({
            "observedGeneration": generation(&stored),
            "release": 7,
            "conditions": [{"type": condition, "status": "True"}],
            "workloads": [{"componentRevisionName": revision}],
        });
        cluster.put(&kind, "shop", json!({"status": status}))
    }

    async fn types(cluster: &Arc<FakeCluster>, component: &Value) -> Vec<Value> {
        let reader = Reader::new(engine_on(cluster).await.cache.clone());
        settle().await;
        conditions(&reader, &[], component, "web-v2").iter().map(|each| each["type"].clone()).collect()
    }

    fn changed_component(cluster: &FakeCluster, kind: OamKind) -> Value {
        cluster.put(&kind.into(), "web", json!({"metadata": in_set("a"), "status": {"observedGeneration": -1}}))
    }

    #[tokio::test(start_paused = true)]
    async fn only_a_followers_verdict_on_the_new_revision_ends_the_wait() {
        let follows = json!({"componentName": "web"});
        for (set, instance, condition, revision, expected) in [
            ("a", follows.clone(), "Ready", "web-v2", None),
            ("a", follows.clone(), "Ready", "web-v1", Some(RECONCILING)),
            ("a", follows.clone(), "Synced", "web-v2", Some(RECONCILING)),
            ("a", follows.clone(), STALLED, "web-v1", Some(RECONCILING)),
            ("a", follows.clone(), STALLED, "web-v2", Some(STALLED)),
            ("b", follows.clone(), "Ready", "web-v1", None),
            ("a", json!({"revisionName": "web-v1"}), "Ready", "web-v1", None),
        ] {
            let cluster = FakeCluster::new();
            let component = changed_component(&cluster, OamKind::Component);
            put_follower(&cluster, set, instance, condition, revision);
            assert_eq!(types(&cluster, &component).await, Vec::from_iter(expected), "{set} {condition} {revision}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_release_tells_what_a_rolled_back_status_does_not() {
        let cluster = FakeCluster::new();
        let component = changed_component(&cluster, OamKind::Component);
        let follower = put_follower(&cluster, "a", json!({"componentName": "web"}), STALLED, "web-v1");
        let owner = json!({"ownerReferences": [{"controller": true, "uid": follower["metadata"]["uid"]}]});
        for (number, expected) in [(8, RECONCILING), (7, STALLED)] {
            let release = json!({"metadata": owner, "spec": {"release": number, "revisions": ["web-v2"]}});
            cluster.put(&OamKind::ApplicationRelease.into(), "shop-r", release);
            assert_eq!(types(&cluster, &component).await, [expected]);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_wait_that_is_over_or_a_hidden_namesake_raises_nothing() {
        let cluster = FakeCluster::new();
        let mut component = changed_component(&cluster, OamKind::Component);
        let hidden = changed_component(&cluster, OamKind::ComponentSchematic);
        put_follower(&cluster, "a", json!({"componentName": "web"}), "Synced", "web-v2");
        assert!(types(&cluster, &hidden).await.is_empty());
        component["status"] = json!({"observedGeneration": generation(&component), "conditions": [{"type": "Other"}]});
        assert_eq!(types(&cluster, &component).await, ["Other"]);
    }
}
