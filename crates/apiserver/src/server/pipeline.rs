//! The steps that every request goes through, in order.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;

use futures::future::{AbortHandle, AbortRegistration};
use http::header::{CACHE_CONTROL, X_CONTENT_TYPE_OPTIONS};
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use hyper::body::Incoming;
use machinery::status::ApiError;
use machinery::uid::random_uuid;
use serde_json::json;

use super::authn::{Authenticator, Peer};
use super::authz::{Authorized, Authorizer};
use super::delivery::Delivery;
use super::health::Health;
use super::limits::{self, Limits};
use super::log;
use super::observe::{Record, RequestMetrics};
use crate::fairness::{Account, RequestQuota};
use crate::product::Product;
use crate::rest::reply::{self, Response};
use crate::rest::request::{RequestInfo, Verb};
use crate::rest::{self, Api, Caller, RequestGuard};

const AUDIT_ID: HeaderName = HeaderName::from_static("audit-id");
const MAX_AUDIT_ID_BYTES: usize = 128;
/// The Kubernetes 1.x release whose API conventions we follow. Clients compare it with their own.
const KUBERNETES_MINOR: &str = "34";

pub struct Pipeline {
    pub product: Product,
    pub authenticator: Authenticator,
    pub authorizer: Arc<Authorizer>,
    pub limits: Limits,
    pub health: Health,
    pub guard: Option<Arc<dyn RequestGuard>>,
    pub api: Api,
    pub metrics_registry: prometheus::Registry,
    pub metrics: Arc<RequestMetrics>,
}

/// A request whose URL has been read.
pub(super) struct Arrival {
    request: Parts,
    body: Incoming,
    info: Result<RequestInfo, ApiError>,
    peer: Arc<Peer>,
    activity: Arc<()>,
    hang_up: Option<AbortHandle>,
}

impl Arrival {
    pub fn new(request: http::Request<Incoming>, peer: Arc<Peer>, activity: Arc<()>) -> Self {
        let (request, body) = request.into_parts();
        Arrival {
            info: RequestInfo::parse(&request.method, &request.uri),
            request,
            body,
            peer,
            activity,
            hang_up: None,
        }
    }

    /// Lets a list or a watch be aborted if its client stops reading. Only dropping the stream frees its unsent bytes.
    pub fn hang_up_on_stall(&mut self) -> Option<AbortRegistration> {
        let is_streamed = self.info.as_ref().is_ok_and(|info| matches!(info.verb(), Some(Verb::List | Verb::Watch)));
        let (hang_up, registration) = is_streamed.then(AbortHandle::new_pair).unzip();
        self.hang_up = hang_up;
        registration
    }

    /// Whether answering takes little more than copying bytes.
    pub fn is_light(&self) -> bool {
        self.info.as_ref().is_ok_and(|info| rest::is_light(info, &self.request.headers))
    }
}

impl Pipeline {
    pub(super) async fn handle(self: Arc<Self>, arrival: Arrival) -> http::Response<Delivery> {
        let is_light = arrival.is_light();
        let Arrival { request, body, info, peer, activity, hang_up } = arrival;
        let audit_id = audit_id(&request.headers);
        let mut echoed = HeaderValue::try_from(&*audit_id).ok();
        // An audit ID never repeats, so it is marked as sensitive to keep it out of HTTP/2's table of headers.
        echoed.iter_mut().for_each(|id| id.set_sensitive(true));
        let mut record = Record::new(self.metrics.clone(), &request, audit_id.clone(), activity);
        let result = match info {
            Ok(info) => {
                let answer = self.within_deadline(&peer, &info, &request.headers, body, &mut record);
                log::AUDIT_ID.scope(audit_id, answer).await
            }
            Err(error) => Err(error),
        };

        let mut response = result.unwrap_or_else(|error| reply::error(&error));
        let headers = response.headers_mut();
        headers.extend(echoed.map(|id| (AUDIT_ID, id)));
        headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-cache, private"));
        headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
        record.note_status(response.status());
        let account = record.account.take();
        response.map(|body| Delivery::new(body, record, account, is_light, hang_up))
    }

    async fn within_deadline(
        &self,
        peer: &Peer,
        info: &RequestInfo,
        headers: &HeaderMap,
        body: Incoming,
        record: &mut Record,
    ) -> Result<Response, ApiError> {
        if let Some(names) = info.target.as_ref().and_then(|target| self.api.metric_names(target)) {
            record.label(info, names);
        }
        let answer = tokio::time::timeout(limits::deadline(info)?, self.answer(peer, info, headers, body, record));
        answer.await.map_err(|_| ApiError::timeout("request did not complete within the allotted timeout"))?
    }

    async fn answer(
        &self,
        peer: &Peer,
        info: &RequestInfo,
        headers: &HeaderMap,
        body: Incoming,
        record: &mut Record,
    ) -> Result<Response, ApiError> {
        let identified = self.authenticator.authenticate(peer, headers).await?;
        if info.target.is_none()
            && let Some(probe) = Box::pin(self.health.reply(info)).await
        {
            return probe;
        }
        let is_proxied = identified.as_ref().is_some_and(|identity| identity.is_proxied);
        let mut user = identified.map_or_else(|| self.authenticator.anonymous(), |identity| Ok(identity.user))?;
        record.user.clone_from(&user.name);
        let account = self.limits.accounts.of(&user.name);
        let permit = self.limits.acquire(&user, &account, info.verb())?;
        // A watch holds its ordinary permit only until its reply begins, and its watch permit until it ends.
        let _until_reply_begins;
        if info.verb() == Some(Verb::Watch) {
            record.permit = Some(limits::acquire_watch(&user, &account, &record.uri)?);
            _until_reply_begins = permit;
        } else {
            record.permit = Some(permit);
        }
        record.account = Some(account.clone());
        if let Some(other) = self.authorizer.impersonate(&user, headers).await? {
            record.impersonator = Some(std::mem::replace(&mut record.user, other.name.clone()));
            user = other;
        }
        let proxy_has_authorized = is_proxied && record.impersonator.is_none();
        let request = self.authorizer.authorize_request(user, info, proxy_has_authorized).await?;
        self.dispatch(&request, &account, headers, body).await
    }

    async fn dispatch(
        &self,
        request: &Authorized<'_>,
        account: &Arc<Account>,
        headers: &HeaderMap,
        body: Incoming,
    ) -> Result<Response, ApiError> {
        let info = request.info();
        if let Some(guard) = &self.guard
            && let Some(target) = &info.target
        {
            guard.check(target).await?;
        }
        match info.path.trim_end_matches('/') {
            "/version" => Ok(version(self.product)),
            "/metrics" => {
                let families = self.metrics_registry.gather();
                let text = prometheus::TextEncoder.encode_to_string(&families).map_err(ApiError::internal)?;
                Ok(reply::bytes(StatusCode::OK, prometheus::TEXT_FORMAT, text))
            }
            _ => {
                let quota = RequestQuota::new(account);
                let mut answer = pin!(self.api.handle(Caller { request, account, quota: &quota }, headers, body));
                // Reads that began together may fill the user's share of unsent replies, so a read is checked again
                // each time that it is polled. A write is not, because it may already be stored.
                let is_read = info.verb().is_none_or(Verb::is_read);
                let answer = poll_fn(|context| {
                    if is_read {
                        limits::check_unsent(request.user(), account)?;
                    }
                    answer.as_mut().poll(context)
                });
                if rest::is_light(info, headers) { answer.await } else { quota.throttle(account, answer).await }
            }
        }
    }
}

/// Returns the request's audit ID, or a new one. The aggregator forwards its own, which ties our log to the cluster's audit log.
fn audit_id(headers: &HeaderMap) -> Arc<str> {
    let given = headers.get(AUDIT_ID).and_then(|id| id.to_str().ok());
    given.filter(|id| (1..=MAX_AUDIT_ID_BYTES).contains(&id.len())).map_or_else(|| random_uuid().into(), Arc::from)
}

fn version(product: Product) -> Response {
    let version = json!({
        "major": "1",
        "minor": KUBERNETES_MINOR,
        "gitVersion": format!("v1.{KUBERNETES_MINOR}.0+{}.{}", product.name, product.version),
        "compiler": "rustc",
        "platform": format!("{}/{}", std::env::consts::OS, std::env::consts::ARCH),
    });
    reply::bytes(StatusCode::OK, "application/json", version.to_string())
}
