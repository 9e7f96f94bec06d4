//! Takes each request through the guards to its handler.

use std::sync::Arc;

use http::{Method, StatusCode};
use machinery::status::ApiError;
use tokio::time::timeout;

use super::callers::Caller;
use super::limits::REQUEST_TIMEOUT;
use super::peers::Peer;
use super::replies::{self, Response};
use super::requests::Request;
use super::{Console, guards};

/// The first segments of the paths that need a token. Any other path is that of a page.
const PROTECTED: [&str; 7] = ["cluster", "commands", "packages", "plan", "schema", "session", "watch"];

impl Console {
    pub(super) async fn answer(self: Arc<Self>, request: Request, peer: &Peer) -> Response {
        let response = self.guard(request, peer).await.unwrap_or_else(|error| replies::refusal(&error));
        replies::with_security_headers(response)
    }

    async fn guard(self: Arc<Self>, request: Request, peer: &Peer) -> Result<Response, ApiError> {
        let is_shared = self.mode.is_shared();
        if !is_shared {
            guards::check_loopback_host(&request)?;
        }
        guards::check_no_upgrade(request.headers())?;
        let method = request.method().clone();
        let path = request.uri().path().strip_prefix('/').unwrap_or_default().to_owned();
        if path == "healthz" {
            return Ok(replies::bytes(replies::TEXT, "ok"));
        } else if !path.split('/').next().is_some_and(|first| PROTECTED.contains(&first)) {
            return self.pages.serve(&request, &path);
        }

        guards::check_origin(&request, is_shared)?;
        let caller = self.mode.authenticate(request.headers(), &self.limits, peer.address).await?;
        peer.mark_authenticated();
        let user = caller.name.clone();
        let result = timeout(REQUEST_TIMEOUT, self.route(caller, request, &path)).await;
        let result =
            result.unwrap_or_else(|_| Err(ApiError::timeout("no answer has come in time; a write may yet be made")));
        let code = result.as_ref().map_or_else(|error| error.code, Response::status);
        if method != Method::GET {
            tracing::info!(user, %method, path, code = code.as_u16(), "request");
        }
        // The pages would take a 401 to mean that the link is out of date.
        if code == StatusCode::UNAUTHORIZED && !is_shared {
            return Err(replies::failure(
                None,
                "the cluster does not accept the credentials in the console's kubeconfig",
            ));
        }
        result
    }

    async fn route(self: Arc<Self>, caller: Caller, request: Request, path: &str) -> Result<Response, ApiError> {
        if let Some(path) = path.strip_prefix("cluster/") {
            return self.forward(caller, request, path).await;
        } else if let Some(path) = path.strip_prefix("commands/") {
            return self.command(caller, request, path).await;
        }
        match (request.method().as_str(), path) {
            ("GET", "session") => self.session(caller).await,
            ("POST", "watch") => self.watch(caller, request).await,
            ("POST", "plan") => self.plan(caller, request).await,
            ("POST", "schema") => self.schema(caller, request).await,
            ("POST", "packages") => self.publish(caller, request).await,
            _ => Err(ApiError::no_such_path()),
        }
    }
}
