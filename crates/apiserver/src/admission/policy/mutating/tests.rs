//! Tests of upgrades, which a real cluster of one release cannot show. e2e/suites/admission compares the rest with
//! kube-apiserver.

use std::convert::Infallible;
use std::task::{Context, Poll};
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, pending, ready};
use http::{Request, Response};
use kube::client::Body;
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::*;

const GROUP: &str = "admissionregistration.k8s.io";

/// A cluster that has the kinds in the given versions. Each version lists one policy, which is named after it.
#[derive(Clone)]
struct Cluster(Arc<Mutex<Vec<&'static str>>>);

impl Cluster {
    fn answer(&self, path: &str) -> Value {
        let versions = self.0.lock();
        let segments: Vec<&str> = path.split('/').skip(1).collect();
        match segments.as_slice() {
            ["apis"] => {
                let listed = ["v1alpha1", "v1beta1", "v1"]
                    .map(|version| json!({"groupVersion": format!("{GROUP}/{version}"), "version": version}));
                json!({"groups": [{"name": GROUP, "versions": listed}]})
            }
            ["apis", GROUP, version] => {
                let kind = if versions.contains(version) { "MutatingAdmissionPolicy" } else { "Other" };
                let resource = json!({"kind": kind, "name": "", "singularName": "", "namespaced": false, "verbs": []});
                json!({"groupVersion": format!("{GROUP}/{version}"), "resources": [resource]})
            }
            ["apis", GROUP, version, "mutatingadmissionpolicies"] => {
                let mutations = json!([
                    {"patchType": "JSONPatch", "jsonPatch": {"expression": "[]"}},
                    {"patchType": "Later", "later": {}},
                ]);
                let policy = json!({"metadata": {"name": version}, "spec": {"mutations": mutations}});
                json!({"metadata": {"resourceVersion": "1"}, "items": [policy]})
            }
            _ => json!({"metadata": {"resourceVersion": "1"}, "items": []}),
        }
    }
}

impl tower_service::Service<Request<Body>> for Cluster {
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response<Body>, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        if request.uri().query().is_some_and(|query| query.contains("watch=true")) {
            return pending().boxed();
        }
        let body = self.answer(request.uri().path()).to_string().into_bytes();
        ready(Ok(Response::new(body.into()))).boxed()
    }
}

#[tokio::test(start_paused = true)]
async fn the_most_stable_served_version_is_followed_through_upgrades() {
    let cluster = Cluster(Arc::default());
    let policies = MutatingPolicies::start(kube::Client::new(cluster.clone(), "default"), &CancellationToken::new());
    sleep(Duration::from_secs(1)).await;
    assert!(policies.is_loaded());
    assert!(policies.source().is_none());

    for version in ["v1alpha1", "v1beta1", "v1"] {
        cluster.0.lock().push(version);
        sleep(Duration::from_secs(31)).await;
        let policy = policies.source().unwrap().policies.get(version).unwrap();
        let [known, unknown] = policy.body.steps.as_slice() else { panic!("a mutation was dropped") };
        assert!(matches!(**known, Mutation::JsonPatch(_)));
        assert!(matches!(&**unknown, Mutation::Unknown(name) if name == "Later"));
    }
}
