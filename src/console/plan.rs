//! `/plan`, which shows what saving some OAM objects would do.

use std::sync::Arc;

use cluster::json_client::JSON;
use machinery::json::text;
use machinery::names::{dns_label, path_segment};
use machinery::status::ApiError;
use serde::Deserialize;
use serde_json::Value;

use super::Console;
use super::allowlist::is_oam_group;
use super::callers::Caller;
use super::limits::IfAbandoned;
use super::replies::{self, Response};
use super::requests::{self, Query, Request};
use crate::plan::{self, Settings};

const MAX_OBJECTS: usize = 200;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Manifests {
    objects: Vec<Value>,
}

/// A plan compares each object with the stored one, so one of another kind would be a way to read that.
fn check(object: &Value) -> Result<(), ApiError> {
    let (group, version) = text(object, "/apiVersion").split_once('/').unwrap_or_default();
    let is_list = object.get("items").is_some();
    if !is_oam_group(group) || dns_label(version).is_some() || is_list || text(object, "/kind") == "ResourceTracker" {
        return Err(ApiError::bad_request("the console plans only single objects of the OAM groups"));
    }
    match ["/metadata/name", "/metadata/namespace"].into_iter().find_map(|name| path_segment(text(object, name))) {
        Some(rule) => Err(ApiError::bad_request(format_args!("a name or a namespace {rule}"))),
        None => Ok(()),
    }
}

pub fn failure(error: plan::Error) -> ApiError {
    match &error {
        plan::Error::Cluster(cause) => replies::failure(cause.code(), &error),
        plan::Error::Files(_) | plan::Error::Definitions { .. } => ApiError::bad_request(error),
        plan::Error::Resources(_) | plan::Error::Declaration(_) => ApiError::internal(error),
    }
}

impl Console {
    pub(super) fn plan_settings<'a>(&self, namespace: String, objects: &'a [Value]) -> Settings<'a> {
        Settings {
            paths: &[],
            objects,
            definitions: &[],
            namespace,
            platform_namespaces: self.platform_namespaces.clone(),
            built_ins: self.built_ins.clone(),
            helm: self.mode.helm(),
            is_for_console: true,
        }
    }

    pub(super) async fn plan(self: Arc<Self>, caller: Caller, request: Request) -> Result<Response, ApiError> {
        let namespace = Query::of(&request).namespace()?;
        let slot = self.limits.plans.take(&caller.name)?;
        let body = requests::body(request).await?;
        let work = async move || {
            let Manifests { objects } = requests::decode(&body)?;
            if objects.len() > MAX_OBJECTS {
                return Err(ApiError::too_large(format_args!("a plan may have {MAX_OBJECTS} objects")));
            }
            objects.iter().try_for_each(check)?;
            let plan = plan::make(caller.client, self.plan_settings(namespace, &objects)).await.map_err(failure)?;
            let mut json = Vec::new();
            plan.write_json(&mut json).map_err(ApiError::internal)?;
            Ok(replies::bytes(JSON, json))
        };
        slot.run(IfAbandoned::Stop, work).await
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_oam_objects_are_planned() {
        let secret = json!({"apiVersion": "v1", "kind": "Secret"});
        let refused = [
            json!([secret]),
            json!({"apiVersion": "core.oam.dev/v1beta1", "kind": "List", "items": [secret]}),
            json!({"apiVersion": "core.oam.dev/../../api/v1", "kind": "Secret"}),
            json!({"apiVersion": "core.oam.dev/v1beta1", "kind": "Application", "metadata": {"name": "a/b"}}),
            secret,
        ];
        assert!(refused.iter().all(|object| check(object).is_err()));
        assert!(check(&json!({"apiVersion": "core.oam.dev/v1beta1", "kind": "Application"})).is_ok());
    }
}
