//! The Kubernetes API over HTTP: verbs, content negotiation, tables, discovery and OpenAPI.

mod body;
mod derived;
mod discovery;
mod documents;
mod list;
mod namespace_protobuf;
mod negotiate;
mod openapi;
mod options;
mod paging;
mod present;
pub mod reply;
pub mod request;
mod safeguard;
mod subject;
mod table;
mod verbs;
mod view_reads;
pub mod views;
mod watch;

use std::sync::Arc;

use http::HeaderMap;
use http::header::ACCEPT;
use hyper::body::Incoming;
use machinery::status::ApiError;
use machinery::user::User;
use prometheus::{IntCounterVec, Opts};
use tokio_util::sync::CancellationToken;

use crate::fairness::{Account, RequestQuota};
use crate::registry::{Endpoint, Rights};
pub use derived::Derived;
use documents::Description;
use reply::Response;
use request::{RequestInfo, Target, Verb, method_not_allowed};
pub use safeguard::Safeguard;
use subject::Identity;
use view_reads::ViewReader;
use views::{View, Views};

/// A user whom authorization has allowed to make the request.
pub struct Caller<'a> {
    pub user: &'a Arc<User>,
    pub rights: &'a dyn Rights,
    pub account: &'a Arc<Account>,
    pub allowance: &'a RequestQuota,
}

pub struct Api {
    endpoints: Vec<Arc<Endpoint>>,
    derived: Box<dyn Derived>,
    views: Arc<Views>,
    view_reader: ViewReader,
    watch_events: IntCounterVec,
    /// Ends the watches.
    draining: CancellationToken,
}

/// Whether a request is answered by copying stored bytes, with little other work.
pub fn is_light(info: &RequestInfo, headers: &HeaderMap) -> bool {
    let mentions_yaml = |accepted: &http::HeaderValue| accepted.to_str().is_ok_and(|text| text.contains("yaml"));
    let is_stored = |target: &Target| {
        matches!(target.verb, Verb::Get | Verb::Watch) && matches!(&*target.subresource, "" | "status")
    };
    info.target.as_ref().is_some_and(is_stored) && !headers.get_all(ACCEPT).iter().any(mentions_yaml)
}

impl Api {
    pub fn new(
        endpoints: Vec<Arc<Endpoint>>,
        derived: Box<dyn Derived>,
        permanent_views: Vec<Arc<View>>,
        metrics: &prometheus::Registry,
        draining: CancellationToken,
    ) -> Result<Self, prometheus::Error> {
        let watch_events = IntCounterVec::new(
            Opts::new("apiserver_watch_events_total", "Events sent to watchers."),
            &["group", "version", "resource"],
        )?;
        metrics.register(Box::new(watch_events.clone()))?;
        let stored = endpoints.iter().map(|endpoint| {
            Description::new(Identity::of(endpoint.resource, endpoint.version), &endpoint.version.schema, true)
        });
        let views = Arc::new(Views::new(stored.collect(), permanent_views));
        Ok(Api { endpoints, derived, views, view_reader: ViewReader::new(), watch_events, draining })
    }

    pub fn views(&self) -> Arc<Views> {
        self.views.clone()
    }

    /// The group, version, resource and subresource that metrics know a target by, if we serve it.
    pub fn metric_names(&self, target: &Target) -> Option<[&'static str; 4]> {
        if let Some(view) = self.views.route(target) {
            let view = view.ok()?;
            return Some([view.description.identity.group, view.description.identity.version, view.metric_name, ""]);
        }
        let endpoint = self.route(target).ok()?;
        let subresource =
            ["status"].into_iter().chain(endpoint.resource.derived).find(|name| *name == target.subresource);
        Some([
            endpoint.resource.group,
            endpoint.version.name,
            endpoint.resource.plural,
            subresource.unwrap_or_default(),
        ])
    }

    fn route(&self, target: &Target) -> Result<&Arc<Endpoint>, ApiError> {
        let endpoint = self.endpoints.iter().find(|endpoint| {
            endpoint.resource.plural == target.resource
                && endpoint.version.name == target.version
                && endpoint.resource.group == target.group
        });
        let endpoint = endpoint.ok_or_else(ApiError::no_such_path)?;
        let scope_fits = if endpoint.resource.namespaced {
            matches!(target.verb, Verb::List | Verb::Watch) || !target.namespace.is_empty()
        } else {
            target.namespace.is_empty() || (target.resource == "namespaces" && target.namespace == target.name)
        };
        match target.subresource.as_str() {
            _ if !scope_fits => Err(ApiError::no_such_path()),
            "" => Ok(endpoint),
            "status" if endpoint.version.has_status => Ok(endpoint),
            name if endpoint.resource.derived == Some(name) => Ok(endpoint),
            _ => Err(ApiError::not_found(endpoint.resource.qualified_plural(), &target.name)),
        }
    }

    pub async fn handle(
        &self,
        caller: Caller<'_>,
        info: &RequestInfo,
        headers: &HeaderMap,
        body: Incoming,
    ) -> Result<Response, ApiError> {
        // Discovery and OpenAPI come from ready bytes. If they failed with storage, the cluster could
        // delete no namespace.
        let Some(target) = &info.target else { return self.views.documents(&info.path).reply(info, headers) };
        let result = self.serve(caller, target, info, headers, body).await;
        Ok(result.unwrap_or_else(|error| reply::error_in(&error, negotiate::error_syntax(headers))))
    }

    async fn serve(
        &self,
        caller: Caller<'_>,
        target: &Target,
        info: &RequestInfo,
        headers: &HeaderMap,
        body: Incoming,
    ) -> Result<Response, ApiError> {
        if let Some(view) = self.views.route(target) {
            return Box::pin(self.view_reader.serve(caller.account, view?, target, &info.query, headers)).await;
        }
        let endpoint = self.route(target)?;
        let is_allowed = match target.verb {
            Verb::Get => true,
            Verb::Update | Verb::Patch => endpoint.resource.derived != Some(&target.subresource),
            Verb::List | Verb::Watch | Verb::Delete => target.subresource.is_empty(),
            // With a name, a right to create that one name would cover whatever name the body holds.
            Verb::Create | Verb::DeleteCollection => target.name.is_empty(),
        };
        if !is_allowed {
            return Err(method_not_allowed().about(endpoint.resource.qualified_plural(), ""));
        }
        let body = if target.verb.is_read() { bytes::Bytes::new() } else { body::read(body, caller.allowance).await? };
        verbs::Call { endpoint, target, query: &info.query, headers, body, caller }.run(self).await
    }
}
