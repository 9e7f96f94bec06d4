//! The Kubernetes API over HTTP: verbs, content negotiation, tables, discovery and OpenAPI.

mod body;
mod computed;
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
mod request_guard;
mod subject;
mod table;
mod verbs;
mod view_reads;
pub(crate) mod views;
mod watch;

use std::collections::HashMap;
use std::sync::Arc;

use http::HeaderMap;
use http::header::ACCEPT;
use hyper::body::Incoming;
use machinery::status::ApiError;
use prometheus::{IntCounterVec, Opts};
use tokio_util::sync::CancellationToken;

use crate::fairness::{Account, RequestQuota};
use crate::product::Product;
use crate::registry::Endpoint;
use crate::server::authz::Authorized;
pub use computed::{ComputedSubresource, SubresourceRequest, Upload};
use documents::Description;
use reply::Response;
use request::{RequestInfo, Target, Verb, method_not_allowed};
pub use request_guard::RequestGuard;
use subject::Identity;
use view_reads::ViewReader;
use views::{View, Views};

/// An authorized request, and the user's share of the server that pays for it.
pub(crate) struct Caller<'a> {
    pub request: &'a Authorized<'a>,
    pub account: &'a Arc<Account>,
    pub quota: &'a RequestQuota,
}

/// The handler of each resource's computed subresources, by the resource's group and plural.
pub(crate) type SubresourceHandlers = HashMap<(&'static str, &'static str), Box<dyn ComputedSubresource>>;

pub(crate) struct Api {
    endpoints: Vec<Arc<Endpoint>>,
    subresources: SubresourceHandlers,
    views: Arc<Views>,
    view_reader: ViewReader,
    watch_events: IntCounterVec,
    /// Open watches end when this token is cancelled.
    draining: CancellationToken,
}

/// Whether a request is answered by copying stored bytes, with little other work.
pub(crate) fn is_light(info: &RequestInfo, headers: &HeaderMap) -> bool {
    let mentions_yaml = |accepted: &http::HeaderValue| accepted.to_str().is_ok_and(|text| text.contains("yaml"));
    let is_stored = |target: &Target| {
        matches!(target.verb, Verb::Get | Verb::Watch) && matches!(&*target.subresource, "" | "status")
    };
    info.target.as_ref().is_some_and(is_stored) && !headers.get_all(ACCEPT).iter().any(mentions_yaml)
}

impl Api {
    pub fn new(
        product: Product,
        endpoints: Vec<Arc<Endpoint>>,
        subresources: SubresourceHandlers,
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
        let views = Arc::new(Views::new(product, stored.collect(), permanent_views));
        Ok(Api { endpoints, subresources, views, view_reader: ViewReader::new(), watch_events, draining })
    }

    pub fn views(&self) -> Arc<Views> {
        self.views.clone()
    }

    /// Returns the group, version, resource and subresource labels of a request's metrics, if the target is served.
    pub fn metric_names(&self, target: &Target) -> Option<[&'static str; 4]> {
        if let Some(view) = self.views.route(target) {
            let view = view.ok()?;
            return Some([view.description.identity.group, view.description.identity.version, view.metric_name, ""]);
        }
        let endpoint = self.route(target).ok()?;
        let subresource = match endpoint.resource.computed_subresource(&target.subresource) {
            Some(computed) => computed.name,
            None if target.subresource == "status" => "status",
            None => "",
        };
        Some([endpoint.resource.group, endpoint.version.name, endpoint.resource.plural, subresource])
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
            name if endpoint.resource.computed_subresource(name).is_some() => Ok(endpoint),
            _ => Err(ApiError::not_found(endpoint.resource.qualified_plural(), &target.name)),
        }
    }

    pub async fn handle(&self, caller: Caller<'_>, headers: &HeaderMap, body: Incoming) -> Result<Response, ApiError> {
        let info = caller.request.info();
        // Discovery and OpenAPI never read storage. If they failed whenever storage did, the cluster could
        // not delete any namespace.
        let Some(target) = &info.target else { return self.views.documents(&info.path).reply(info, headers) };
        let result = self.serve(caller, target, headers, body).await;
        Ok(result.unwrap_or_else(|error| reply::error_in(&error, negotiate::error_syntax(headers))))
    }

    async fn serve(
        &self,
        caller: Caller<'_>,
        target: &Target,
        headers: &HeaderMap,
        body: Incoming,
    ) -> Result<Response, ApiError> {
        let query = &caller.request.info().query;
        if let Some(view) = self.views.route(target) {
            return Box::pin(self.view_reader.serve(caller.account, view?, target, query, headers)).await;
        }
        let endpoint = self.route(target)?;
        let computed = endpoint.resource.computed_subresource(&target.subresource);
        let max_upload_bytes = computed.and_then(|computed| computed.max_upload_bytes);
        let is_allowed = match target.verb {
            Verb::Get => true,
            Verb::Update => computed.is_none() || max_upload_bytes.is_some(),
            Verb::Patch => computed.is_none(),
            Verb::List | Verb::Watch | Verb::Delete => target.subresource.is_empty(),
            // If the URL could hold a name, the right to create that name would cover any name in the body.
            Verb::Create | Verb::DeleteCollection => target.name.is_empty(),
        };
        if !is_allowed {
            return Err(method_not_allowed().about(endpoint.resource.qualified_plural(), ""));
        }
        let body = match max_upload_bytes {
            _ if target.verb.is_read() => bytes::Bytes::new(),
            Some(max_bytes) => body::read_bytes(body, max_bytes, caller.quota).await?,
            None => body::read(body, caller.quota).await?,
        };
        verbs::Call { endpoint, target, query, headers, body, caller }.run(self).await
    }
}
