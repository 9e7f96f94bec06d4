//! Which requests are forwarded to the cluster.
//!
//! A path and its query are decoded, judged and encoded anew, so the cluster cannot read them otherwise than we have.

use cluster::json_client::escaped;
use http::{Method, StatusCode};
use machinery::names::{dns_subdomain, path_segment};
use machinery::status::ApiError;

use super::requests::{Query, segments};

const OAM_GROUPS: [&str; 3] = [oam::GROUP, "catalog.oam.dev", packages::resource::GROUP];
/// Kubernetes reads these as verbs where a plural is expected.
const LEGACY_VERBS: [&str; 2] = ["watch", "proxy"];
const METADATA_PARAMETERS: [&str; 5] = ["labelSelector", "fieldSelector", "limit", "continue", "resourceVersion"];

/// What is passed on of the cluster's answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    Whole,
    /// All of an answer that goes on until it is ended: a watch, or a log that is followed.
    Stream,
    /// Only the trimmed metadata of one object.
    Metadata,
    /// Only the trimmed metadata of a list's items.
    MetadataList,
}

#[derive(Debug)]
pub struct Allowed {
    /// The path in the cluster's API, with the query.
    pub path: String,
    pub answer: Answer,
}

pub fn is_oam_group(group: &str) -> bool {
    OAM_GROUPS.contains(&group)
}

/// Judges a request for a path of the cluster's API, which is given without its first slash.
pub fn check(method: &Method, path: &str, mut query: Query) -> Result<Allowed, ApiError> {
    let segments = segments(path)?;
    let segments = Vec::from_iter(segments.iter().map(String::as_str));
    let Some(answer) = answer_for(method, &segments, &query) else {
        let message = format!("the console does not forward this request: {method} /{path}");
        return Err(ApiError::new(StatusCode::FORBIDDEN, "Forbidden", message));
    };
    if matches!(answer, Answer::Metadata | Answer::MetadataList) {
        query.retain(&METADATA_PARAMETERS);
    }
    let path = Vec::from_iter(segments.into_iter().map(escaped)).join("/");
    Ok(Allowed { path: format!("/{path}{query}"), answer })
}

fn answer_for(method: &Method, segments: &[&str], query: &Query) -> Option<Answer> {
    let is_watch = query.get("watch").is_some();
    let is_read = method == Method::GET && !is_watch;
    let (group, rest) = match *segments {
        ["openapi", "v3", ..] | ["api"] | ["api", "v1"] | ["apis"] | ["apis", _] | ["apis", _, _] => {
            return is_read.then_some(Answer::Whole);
        }
        ["api", "v1", ref rest @ ..] => ("", rest),
        ["apis", group, _, ref rest @ ..] => (group, rest),
        _ => return None,
    };
    let (plural, within) = match *rest {
        ["namespaces", _, plural, ref within @ ..] | [plural, ref within @ ..] => (plural, within),
        [] => return None,
    };
    let are_names = dns_subdomain(plural).is_none() && within.iter().all(|name| path_segment(name).is_none());
    if !are_names || LEGACY_VERBS.contains(&plural) {
        return None;
    }
    // A tracker holds a copy of each object of an Application, its Secrets included.
    if is_oam_group(group) && plural != "resourcetrackers" {
        return match (method.as_str(), within) {
            ("GET", [] | [_]) if is_watch => Some(Answer::Stream),
            _ if is_watch => None,
            ("GET" | "POST", []) | ("GET" | "PUT" | "PATCH", [_] | [_, _]) | ("DELETE", [_]) => Some(Answer::Whole),
            _ => None,
        };
    }
    match (group, plural, within) {
        ("authorization.k8s.io", "selfsubjectaccessreviews", []) if method == Method::POST => Some(Answer::Whole),
        _ if !is_read => None,
        ("", "pods", [_, "log"]) if query.get("follow").is_some() => Some(Answer::Stream),
        ("", "pods", [_, "log"]) => Some(Answer::Whole),
        ("", "namespaces" | "events" | "pods", [] | [_]) | ("events.k8s.io", "events", [] | [_]) => Some(Answer::Whole),
        (_, _, []) => Some(Answer::MetadataList),
        (_, _, [_]) => Some(Answer::Metadata),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judge(request: &str) -> Option<Allowed> {
        let (method, target) = request.split_once(" /").unwrap();
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        check(&method.parse().unwrap(), path, Query::parse(query)).ok()
    }

    fn assert_answers(expected: Option<Answer>, requests: &[&str]) {
        for request in requests {
            assert_eq!(judge(request).map(|allowed| allowed.answer), expected, "{request}");
        }
    }

    #[test]
    fn what_the_pages_need_is_forwarded() {
        let whole = [
            "GET /apis",
            "GET /apis/apps/v1",
            "GET /openapi/v3/apis/apps/v1?hash=1",
            "GET /apis/catalog.oam.dev/v1alpha1/capabilities",
            "POST /apis/core.oam.dev/v1beta1/namespaces/a/applications?dryRun=All",
            "PATCH /apis/core.oam.dev/v1beta1/namespaces/a/applications/b/status",
            "DELETE /apis/packages.oam.dev/v1alpha1/namespaces/a/serviceinstances/b",
            "POST /apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
            "GET /api/v1/namespaces/a",
            "GET /api/v1/namespaces/a/events",
            "GET /api/v1/namespaces/a/pods/b/log?tailLines=5",
        ];
        assert_answers(Some(Answer::Whole), &whole);
        let streams =
            ["GET /apis/core.oam.dev/v1beta1/applications?watch=1", "GET /api/v1/namespaces/a/pods/b/log?follow=true"];
        assert_answers(Some(Answer::Stream), &streams);
    }

    #[test]
    fn other_kinds_give_only_metadata() {
        let lists = [
            "GET /api/v1/secrets",
            "GET /api/v1/namespaces/pods/%73ecrets",
            "GET /apis/example.com/v1/pods",
            "GET /apis/core.oam.dev.example.com/v1/applications",
            "GET /apis/core.oam.dev/v1beta1/resourcetrackers",
        ];
        assert_answers(Some(Answer::MetadataList), &lists);
        assert_answers(Some(Answer::Metadata), &["GET /api/v1/namespaces/a/secrets/pods"]);
    }

    #[test]
    fn everything_else_is_refused() {
        let refused = [
            "GET /",
            "GET /metrics",
            "GET /logs/syslog",
            "POST /apis",
            "POST /api/v1/namespaces/a/pods",
            "PATCH /api/v1/namespaces/a/secrets/b",
            "DELETE /api/v1/namespaces/a",
            "DELETE /apis/core.oam.dev/v1beta1/namespaces/a/applications",
            "CONNECT /apis/core.oam.dev/v1beta1/namespaces/a/applications/b",
            "POST /apis/authorization.k8s.io/v1/subjectaccessreviews",
            "GET /api/v1/namespaces/a/pods/b/exec",
            "GET /api/v1/namespaces/a/pods/b/proxy/log",
            "GET /api/v1/namespaces/a/pods/b/log/more",
            "GET /api/v1/nodes/a/proxy",
            "GET /api/v1/secrets?watch=true",
            "GET /api/v1/secrets?w%61tch=",
            "GET /api/v1/watch/secrets",
            "GET /api/v1/proxy/nodes",
            "GET /apis/core.oam.dev/v1beta1/watch/resourcetrackers",
        ];
        assert_answers(None, &refused);
    }

    #[test]
    fn a_path_cannot_mean_something_else_to_the_cluster() {
        let refused = [
            "GET /openapi/v3/../../api/v1/secrets",
            "GET /openapi/v3/%2e%2E/%2e%2e/api/v1/secrets",
            "GET /openapi/v3/%252e%252e/api/v1/secrets",
            "GET /openapi/v3/..\\..\\api",
            "GET /apis/apps%2Fv1%2Fdeployments",
            "GET /api/v1/namespaces/a%2Fsecrets",
            "GET /api/v1/namespaces/a/pods/b%2fexec",
            "GET /api/v1/namespaces//secrets",
            "GET /api/v1/pods/",
            "GET //api/v1/pods",
            "GET /api/v1/pods/%00",
            "GET /api/v1/pods/%FF",
        ];
        assert_answers(None, &refused);
    }

    #[test]
    fn the_cluster_gets_what_was_judged() {
        let path = |request| judge(request).unwrap().path;
        assert_eq!(path("GET /api/v1/pods/a%3Fwatch?b=1;watch=1"), "/api/v1/pods/a%3Fwatch?b=1%3Bwatch%3D1");
        assert_eq!(path("GET /api/v1/secrets?includeObject=Object&limit=5"), "/api/v1/secrets?limit=5");
    }
}
