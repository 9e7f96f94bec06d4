//! Has the cluster judge rendered objects, by sending each as a dry-run create. `docs/dry-runs.md` has the rules.

mod grant;
mod verdict;

use std::sync::Arc;
use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};
use cluster::json_client::{JSON, JsonClient, Request, RequestError, collection_path};
use futures::StreamExt;
use http::Method;
use machinery::kinds::split_api_version;
use machinery::metadata;
use moka::future::Cache;
use oam::review::{Answer, DryRun, Verdict};
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};

pub use self::grant::{Grant, GrantState};

/// All the requests for one write must end within this time.
const TIME_LIMIT: Duration = Duration::from_secs(5);
const CONCURRENT_FOR_ONE_WRITE: usize = 8;
const CONCURRENT_FOR_ALL_WRITES: usize = 48;
/// A verdict depends on the cluster's policies and quotas too, so it is not kept for long.
const VERDICT_LIFETIME: Duration = Duration::from_secs(30);
const MAX_VERDICT_BYTES: u64 = 4 << 20;
/// A right that was lost shows in the dry run itself. One that was added shows only by asking again.
const ALLOWED_LIFETIME: Duration = Duration::from_secs(60);
const FORBIDDEN_LIFETIME: Duration = Duration::from_secs(2);
const MAX_RESOURCES: u64 = 1024;

/// The API group and the plural of a resource.
type Resource = (String, String);

/// Why the cluster gave no verdict.
#[derive(Clone, Debug, thiserror::Error)]
enum Unanswered {
    #[error(transparent)]
    Request(#[from] RequestError),
    #[error("no answer came within {TIME_LIMIT:?}")]
    Timeout,
    #[error("the server has no right to make dry runs; its log says why")]
    NotGranted,
}

pub struct DryRunner {
    client: JsonClient,
    /// Only a server has a grant. A command acts with its caller's rights.
    grant: Option<GrantState>,
    verdicts: Cache<Box<[u8]>, Verdict>,
    allowed: Cache<Resource, ()>,
    forbidden: Cache<Resource, ()>,
    permits: Semaphore,
}

impl DryRunner {
    pub fn new(client: kube::Client, grant: Option<GrantState>) -> Self {
        let resources = |lifetime| Cache::builder().max_capacity(MAX_RESOURCES).time_to_live(lifetime).build();
        let verdicts = Cache::builder().max_capacity(MAX_VERDICT_BYTES).weigher(|_, kept| verdict::bytes_of(kept));
        DryRunner {
            client: JsonClient::new(client, TIME_LIMIT),
            grant,
            verdicts: verdicts.time_to_live(VERDICT_LIFETIME).build(),
            allowed: resources(ALLOWED_LIFETIME),
            forbidden: resources(FORBIDDEN_LIFETIME),
            permits: Semaphore::new(CONCURRENT_FOR_ALL_WRITES),
        }
    }

    /// Returns the answer to each dry run, in order. A cluster that is slow or down gives [`Verdict::Unanswered`].
    pub async fn answer_all(&self, dry_runs: &[DryRun]) -> Vec<Answer> {
        let deadline = Instant::now() + TIME_LIMIT;
        let answers: Vec<_> = dry_runs.iter().map(|dry_run| self.answer(dry_run, deadline)).collect();
        futures::stream::iter(answers).buffered(CONCURRENT_FOR_ONE_WRITE).collect().await
    }

    async fn answer(&self, dry_run: &DryRun, deadline: Instant) -> Answer {
        if !dry_run.is_changed {
            let known = self.verdicts.get(&key_of(dry_run.object())).await;
            return Answer { verdict: known.unwrap_or_default(), ..Answer::default() };
        }
        let verdict = self.verdict(dry_run.object(), &dry_run.plural, deadline).await;
        let earlier = match dry_run.earlier_object().filter(|_| verdict.is_refusal()) {
            Some(earlier) => self.verdict(earlier, &dry_run.plural, deadline).await,
            None => Verdict::NotAsked,
        };
        Answer { verdict, earlier, ..Answer::default() }
    }

    async fn verdict(&self, object: &Value, plural: &str, deadline: Instant) -> Verdict {
        let key = key_of(object);
        if let Some(known) = self.verdicts.get(&key).await {
            return known;
        }
        // A timeout polls its future once even if the deadline has passed, and that would send the request.
        let asked = match Instant::now() < deadline {
            true => timeout_at(deadline, self.ask(object, plural, key)).await.ok(),
            false => None,
        };
        asked.unwrap_or(Err(Unanswered::Timeout)).unwrap_or_else(|why| Verdict::Unanswered(why.to_string()))
    }

    async fn ask(&self, object: &Value, plural: &str, key: Box<[u8]>) -> Result<Verdict, Unanswered> {
        let api_version = object.get("apiVersion").and_then(Value::as_str).unwrap_or_default();
        let resource = (split_api_version(api_version).0.to_owned(), plural.to_owned());
        if !self.may_create(&resource).await? {
            let is_granted = self.grant.as_ref().is_none_or(GrantState::is_live);
            return if is_granted { Ok(Verdict::NotAsked) } else { Err(Unanswered::NotGranted) };
        }
        let collection = collection_path(api_version, metadata::text(object, "namespace"), plural);
        // The schema check has reported unknown fields already.
        let path = format!("{collection}?dryRun=All&fieldValidation=Ignore");
        let create = async {
            let _permit = self.permits.acquire().await;
            verdict::of_reply(self.post(&path, object).await)
        };
        let outcome = self.verdicts.try_get_with(key, create).await.map_err(Arc::unwrap_or_clone);
        if outcome.as_ref().is_err_and(|error| error.code() == Some(403)) {
            self.allowed.invalidate(&resource).await;
        }
        Ok(outcome?)
    }

    /// Whether a role lets us create the resource in all namespaces. An object of another resource is never sent, so that
    /// it reaches no audit log.
    async fn may_create(&self, resource: &Resource) -> Result<bool, RequestError> {
        if self.forbidden.contains_key(resource) {
            return Ok(false);
        }
        let ask = async {
            let (group, plural) = resource;
            let review =
                json!({"spec": {"resourceAttributes": {"verb": "create", "group": group, "resource": plural}}});
            let reply = self.post("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", &review).await;
            let answer = reply.and_then(|reply| reply.json()).map_err(Some)?;
            if answer.pointer("/status/allowed") == Some(&Value::Bool(true)) { Ok(()) } else { Err(None) }
        };
        match self.allowed.try_get_with_by_ref(resource, ask).await.map_err(Arc::unwrap_or_clone) {
            Ok(()) => Ok(true),
            Err(Some(failure)) => Err(failure),
            Err(None) => {
                self.forbidden.insert(resource.clone(), ()).await;
                Ok(false)
            }
        }
    }

    async fn post(&self, path: &str, body: &Value) -> Result<cluster::json_client::Reply, RequestError> {
        let request = Request { method: Method::POST, path, media_type: JSON, body: Some(body), impersonated: None };
        self.client.send(request).await
    }
}

fn key_of(object: &Value) -> Box<[u8]> {
    digest(&SHA256, object.to_string().as_bytes()).as_ref().into()
}
