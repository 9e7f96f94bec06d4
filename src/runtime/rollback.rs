//! Returning a configuration to an earlier release. It is the user's own write, with the user's rights.

use kube::api::{ApiResource, DynamicObject, ListParams, PostParams};
use kube::core::GroupVersionKind;
use kube::{Api, ResourceExt};
use serde_json::Value;

use super::api::{Failure, Kind};
use crate::machinery::kinds::split_api_version;
use crate::machinery::metadata::set_field;
use crate::oam::columns::items;
use crate::oam::history::{RELEASE, release_number as number};
use crate::oam::render::names::{self, CONFIGURATION_LABEL};
use crate::oam::resolve::CONFIGURATION;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Cluster(#[from] Failure),
    #[error("there is no {wanted}; the releases that are kept are {kept:?}")]
    NoSuchRelease { wanted: String, kept: Vec<i64> },
}

pub struct Outcome {
    pub release: i64,
    /// The revisions that are now pinned, because their components have changed since.
    pub pinned: Vec<String>,
}

fn api(client: &kube::Client, namespace: &str, kind: &str) -> Api<DynamicObject> {
    let Kind { api_version, plural, .. } = Kind::own(kind);
    let (group, version) = split_api_version(&api_version);
    Api::namespaced_with(
        client.clone(),
        namespace,
        &ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(group, version, kind), &plural),
    )
}

/// Each instance with the revision that it ran.
fn instances(release: &Value) -> impl Iterator<Item = (&Value, &str)> {
    items(release, "/spec/content/components")
        .iter()
        .zip(items(release, "/spec/revisions").iter().filter_map(Value::as_str))
}

/// Components are shared, so they are left alone and their old revisions pinned.
fn spec_of(release: &Value, latest: &Value) -> (Value, Vec<String>) {
    let is_current = |revision: &str| {
        instances(latest).any(|(instance, ran)| ran == revision && instance.get("revisionName").is_none())
    };
    let (mut spec, mut pinned) = (release.pointer("/spec/content").cloned().unwrap_or_default(), Vec::new());
    let written = spec.get_mut("components").and_then(Value::as_array_mut).into_iter().flatten();
    for (instance, (_, revision)) in written.zip(instances(release)) {
        if revision.is_empty() || instance.get("revisionName").is_some() || is_current(revision) {
            continue;
        }
        // Or it would be named after the revision, and its objects replaced.
        let name = ["instanceName", "componentName", "name"].into_iter().find_map(|field| instance.get(field)).cloned();
        for (field, value) in
            [("instanceName", name), ("componentName", None), ("name", None), ("revisionName", Some(revision.into()))]
        {
            set_field(instance, field, value);
        }
        pinned.push(revision.to_owned());
    }
    (spec, pinned)
}

/// Without a number, to the release before the latest.
pub async fn roll_back(client: &kube::Client, namespace: &str, name: &str, to: Option<i64>) -> Result<Outcome, Error> {
    let configurations = api(client, namespace, CONFIGURATION);
    let mut configuration = configurations.get(name).await.map_err(Failure::from)?;
    let selector = ListParams::default().labels(&format!("{CONFIGURATION_LABEL}={}", names::safe(name)));
    let listed = api(client, namespace, RELEASE).list(&selector).await.map_err(Failure::from)?;
    let is_its = |release: &DynamicObject| {
        release.owner_references().iter().any(|owner| Some(&owner.uid) == configuration.metadata.uid.as_ref())
    };
    let mut releases: Vec<Value> = listed.into_iter().filter(is_its).map(|release| release.data).collect();
    releases.sort_by_key(number);
    let chosen = match to {
        Some(wanted) => releases.iter().find(|release| number(release) == wanted),
        None => releases.iter().nth_back(1),
    };
    let Some((chosen, latest)) = chosen.zip(releases.last()) else {
        let wanted = to.map_or("earlier release".to_owned(), |wanted| format!("release {wanted}"));
        return Err(Error::NoSuchRelease { wanted, kept: releases.iter().map(number).collect() });
    };
    let (spec, pinned) = spec_of(chosen, latest);
    set_field(&mut configuration.data, "spec", Some(spec));
    let options = PostParams { field_manager: Some("oam-rollback".to_owned()), ..PostParams::default() };
    configurations.replace(name, &options, &configuration).await.map_err(Failure::from)?;
    Ok(Outcome { release: number(chosen), pinned })
}
