use std::convert::Infallible;
use std::task::{Context, Poll};

use futures::FutureExt;
use futures::future::BoxFuture;
use http::{Request, Response};
use kube::client::Body;
use machinery::json_schema::JsonSchema;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::cache::{FAILURE_TTL, UNHASHED_TTL};
use super::*;

const MINUTE: Duration = Duration::from_secs(60);
const INDEX: &str = "/openapi/v3";
const APPS: &str = "/openapi/v3/apis/apps/v1?hash=1";

#[derive(Clone, Default)]
struct Reply {
    status: u16,
    body: Vec<u8>,
    delay: Duration,
}

#[derive(Default)]
struct Script {
    paths: serde_json::Map<String, Value>,
    replies: HashMap<String, Reply>,
    requests: Vec<String>,
}

#[derive(Clone, Default)]
struct Cluster(Arc<Mutex<Script>>);

impl tower_service::Service<Request<Body>> for Cluster {
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response<Body>, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        let (mut script, url) = (self.0.lock(), request.uri().to_string());
        let reply = script.replies.get(&url).cloned().unwrap_or(Reply { status: 404, ..Reply::default() });
        script.requests.push(url);
        sleep(reply.delay)
            .map(move |()| Ok(Response::builder().status(reply.status).body(reply.body.into()).unwrap()))
            .boxed()
    }
}

impl Cluster {
    fn start() -> (Cluster, Arc<ClusterKinds>) {
        let cluster = Cluster::default();
        cluster.serve("apps/v1", APPS, "Deployment");
        let mut own = KnownKinds::default();
        let schema = JsonSchema::kubernetes(json!({}));
        own.add(ServedKind {
            api_version: "own.io/v1".into(),
            kind: "Own".into(),
            plural: "owns".into(),
            is_namespaced: true,
            schema,
        });
        (cluster.clone(), Arc::new(ClusterKinds::new(Some(kube::Client::new(cluster, "default")), own)))
    }

    fn serve(&self, api_version: &str, url: &str, kind: &str) {
        let (group, version) = split_api_version(api_version);
        let path = format!("{}/{api_version}", if group.is_empty() { "api" } else { "apis" });
        let operation = json!({"x-kubernetes-group-version-kind": {"group": group, "version": version, "kind": kind}});
        let document = json!({"paths": {format!("/{path}/things"): {"get": operation}}});
        let mut script = self.0.lock();
        script.paths.insert(path, json!({"serverRelativeURL": url}));
        for (url, body) in [(url, document), (INDEX, json!({"paths": script.paths}))] {
            script.replies.insert(url.into(), Reply { status: 200, body: body.to_string().into(), ..Reply::default() });
        }
    }

    fn change(&self, url: &str, change: impl FnOnce(&mut Reply)) {
        change(self.0.lock().replies.get_mut(url).unwrap());
    }

    fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().requests)
    }
}

fn names(kinds: &dyn Kinds, api_version: &str) -> String {
    match kinds.kinds(api_version) {
        Ok(kinds) => kinds.iter().map(|kind| kind.kind.as_str()).collect(),
        Err(why) => why.to_string(),
    }
}

/// The answer, and the whole seconds that it took on the paused clock.
async fn ask(kinds: &ClusterKinds, max_age: Duration, api_version: &str) -> (String, u64) {
    let start = Instant::now();
    (kinds.with(max_age, |kinds| names(kinds, api_version)).await, start.elapsed().as_secs())
}

fn after(seconds: u64, answer: &str) -> (String, u64) {
    (answer.to_owned(), seconds)
}

#[tokio::test(start_paused = true)]
async fn own_groups_need_no_request_and_no_wait() {
    let (cluster, kinds) = Cluster::start();
    let answer = kinds.with(Duration::ZERO, |kinds| (names(kinds, "own.io/v1"), names(kinds, "own.io/v2")));
    assert_eq!(answer.now_or_never(), Some(("Own".to_owned(), String::new())));
    assert_eq!(cluster.take_requests(), [""; 0]);
    let standalone = ClusterKinds::new(None, KnownKinds::default());
    assert_eq!(ask(&standalone, MINUTE, "v1").await, after(0, "there is no cluster to ask"));
}

#[tokio::test(start_paused = true)]
async fn concurrent_callers_share_fetches_and_only_the_index_ages() {
    let (cluster, kinds) = Cluster::start();
    cluster.change(APPS, |reply| reply.delay = Duration::from_secs(1));
    let callers =
        (0..10).map(|_| kinds.clone()).map(|kinds| tokio::spawn(async move { ask(&kinds, MINUTE, "apps/v1").await }));
    for answer in join_all(callers).await {
        assert_eq!(answer.unwrap(), after(1, "Deployment"));
    }
    assert_eq!(ask(&kinds, MINUTE, "apps/v1").await, after(0, "Deployment"));
    assert_eq!(cluster.take_requests(), [INDEX, APPS]);
    assert_eq!(ask(&kinds, Duration::ZERO, "apps/v1").await, after(0, "Deployment"));
    assert_eq!(cluster.take_requests(), [INDEX]);
}

#[tokio::test(start_paused = true)]
async fn a_question_may_depend_on_an_answer() {
    let (cluster, kinds) = Cluster::start();
    for version in ["v1alpha1", "v1", "v2beta1", "v10", "v2"] {
        cluster.serve(version, &format!("/openapi/v3/api/{version}?hash=1"), &format!("Pod-{version}"));
    }
    let answer = kinds.with(MINUTE, |kinds| kinds.versions("").ok().map(|all| (names(kinds, &all[0]), all.join(" "))));
    assert_eq!(answer.await.unwrap(), ("Pod-v10".to_owned(), "v10 v2 v1 v2beta1 v1alpha1".to_owned()));
}

#[tokio::test(start_paused = true)]
async fn a_fetch_that_began_before_the_call_is_not_fresh() {
    let (cluster, kinds) = Cluster::start();
    cluster.change(INDEX, |reply| reply.delay = Duration::from_secs(1));
    let second = async {
        sleep(Duration::from_millis(500)).await;
        cluster.serve("new.io/v1", "/openapi/v3/apis/new.io/v1?hash=1", "New");
        ask(&kinds, Duration::ZERO, "new.io/v1").await.0
    };
    assert_eq!(tokio::join!(ask(&kinds, Duration::ZERO, "new.io/v1"), second), (after(1, ""), "New".to_owned()));
}

#[tokio::test(start_paused = true)]
async fn a_changed_document_is_found_through_a_new_index() {
    let (cluster, kinds) = Cluster::start();
    assert_eq!(ask(&kinds, MINUTE, "other.io/v1").await, after(0, ""));
    sleep(Duration::from_secs(1)).await;
    cluster.change(APPS, |reply| reply.status = 301);
    cluster.serve("apps/v1", "/openapi/v3/apis/apps/v1?hash=2", "Changed");
    assert_eq!(ask(&kinds, MINUTE, "apps/v1").await, after(0, "Changed"));
}

#[tokio::test(start_paused = true)]
async fn a_document_without_a_hash_expires() {
    let (cluster, kinds) = Cluster::start();
    for kind in ["Old", "New"] {
        cluster.serve("plain.io/v1", "/openapi/v3/apis/plain.io/v1", kind);
        assert_eq!(ask(&kinds, MINUTE, "plain.io/v1").await, after(0, kind));
        sleep(UNHASHED_TTL).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_slow_document_delays_one_caller_and_still_fills_the_cache() {
    let (cluster, kinds) = Cluster::start();
    cluster.change(APPS, |reply| reply.delay = Duration::from_secs(20));
    assert_eq!(ask(&kinds, MINUTE, "apps/v1").await, after(5, "the cluster did not answer within 5s"));
    assert_eq!(ask(&kinds, MINUTE, "apps/v1").await, after(0, "the cluster did not answer within 5s"));
    sleep(Duration::from_secs(20)).await;
    assert_eq!(ask(&kinds, MINUTE, "apps/v1").await, after(0, "Deployment"));
    assert_eq!(cluster.take_requests(), [INDEX, APPS]);
}

#[tokio::test(start_paused = true)]
async fn the_last_good_index_serves_while_the_cluster_hangs() {
    let (cluster, kinds) = Cluster::start();
    for answer in ["the cluster did not answer within 2s", "Deployment"] {
        cluster.change(INDEX, |reply| reply.delay = 10 * MINUTE);
        assert_eq!(ask(&kinds, MINUTE, "apps/v1").await, after(2, answer));
        assert_eq!(ask(&kinds, MINUTE, "apps/v1").await, after(0, answer));
        cluster.change(INDEX, |reply| reply.delay = Duration::ZERO);
        sleep(download::TIMEOUT + FAILURE_TTL).await;
        assert_eq!(ask(&kinds, MINUTE, "apps/v1").await, after(0, "Deployment"));
        sleep(2 * MINUTE).await;
    }
}

#[tokio::test(start_paused = true)]
async fn failures_are_remembered_for_a_while() {
    let (cluster, kinds) = Cluster::start();
    let cases = [
        (503, Vec::new(), "the cluster answered 503 Service Unavailable"),
        (200, b"<html>".to_vec(), "the cluster's OpenAPI could not be read"),
        (200, vec![b' '; download::MAX_BODY_BYTES + 1], "the cluster's OpenAPI is over 16 MiB"),
    ];
    for (status, body, reason) in cases {
        cluster.change(APPS, |reply| (reply.status, reply.body) = (status, body));
        for _ in 0..2 {
            assert_eq!(ask(&kinds, MINUTE, "apps/v1").await, after(0, reason));
        }
        sleep(FAILURE_TTL).await;
    }
    assert_eq!(cluster.take_requests(), [INDEX, APPS, APPS, APPS]);
}

#[tokio::test(start_paused = true)]
async fn only_documents_under_the_index_are_fetched() {
    let (cluster, kinds) = Cluster::start();
    for url in ["/api/v1/secrets", "/openapi/v3/../../api", "/openapi/v3/%2e%2e/api", "/openapi/v3x"] {
        cluster.serve("odd.io/v1", url, "Odd");
        assert!(ask(&kinds, Duration::ZERO, "odd.io/v1").await.0.contains("outside /openapi/v3"), "{url}");
        assert_eq!(ask(&kinds, MINUTE, "apps/v1/../v1").await, after(0, ""));
        assert_eq!(cluster.take_requests(), [INDEX]);
        sleep(Duration::from_secs(1)).await;
    }
}

#[tokio::test(start_paused = true)]
async fn one_call_fetches_a_bounded_number_of_documents() {
    let (cluster, kinds) = Cluster::start();
    let api_versions: Vec<_> = (0..40).map(|number| format!("g{number}.io/v1")).collect();
    for api_version in &api_versions {
        cluster.serve(api_version, &format!("/openapi/v3/apis/{api_version}?hash=1"), "Thing");
    }
    let count = |kinds: &dyn Kinds| api_versions.iter().filter(|each| names(kinds, each) == "Thing").count();
    assert_eq!(kinds.with(MINUTE, count).await, MAX_FETCHES);
    assert_eq!(kinds.with(MINUTE, count).await, 40);
    assert_eq!(cluster.take_requests().len(), 41);
}
