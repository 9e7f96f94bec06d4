//! What a program can add to a server besides its resources, and what the server gives to those additions.

use std::collections::HashMap;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use machinery::encoded::Encoded;
use machinery::json::kind_of;
use machinery::status::ApiError;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::admission::Namespaces;
use crate::registry::{CrossObjectValidator, Endpoint, StatusPreparer};
use crate::rest::views::{View, Views};
use crate::rest::{ComputedSubresource, RequestGuard, SubresourceHandlers};
use crate::server::authz::Authorizer;
use crate::storage::Store;

pub(super) type PostStartHook = Box<dyn FnOnce(PostStartContext) -> BoxFuture<'static, ()> + Send>;

/// The parts of a starting server from which extensions are built.
#[non_exhaustive]
pub struct Context {
    /// The stored objects. The store's cache may still be loading.
    pub store: Store,
    /// A client of the cluster. It is `None` for a standalone server.
    pub cluster: Option<kube::Client>,
    /// The cluster's namespaces, or a standalone server's own.
    pub namespaces: Arc<dyn Namespaces>,
    /// The authorizer, for checks of rights that a request's own authorization does not cover.
    pub authorizer: Arc<Authorizer>,
    /// This token is cancelled at the last stage of shutdown, when background tasks must end.
    pub stopped: CancellationToken,
}

impl Context {
    /// Runs a background task, and drops it at the last stage of shutdown.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.stopped.clone().run_until_cancelled_owned(task));
    }
}

/// The optional parts of a server. Calling a method again replaces what the earlier call set, unless it says otherwise.
#[derive(Default)]
#[must_use]
pub struct Extensions {
    pub(super) validator: Option<Arc<dyn CrossObjectValidator>>,
    pub(super) group_validators: HashMap<&'static str, Arc<dyn CrossObjectValidator>>,
    pub(super) status_preparer: Option<Arc<dyn StatusPreparer>>,
    pub(super) subresources: SubresourceHandlers,
    pub(super) views: Vec<Arc<View>>,
    pub(super) request_guard: Option<Arc<dyn RequestGuard>>,
    pub(super) post_start_hook: Option<PostStartHook>,
    pub(super) after_drain: Option<BoxFuture<'static, ()>>,
}

impl Extensions {
    /// Sets the rules that look at more than one object. The validator is asked about writes to every resource.
    pub fn validator(mut self, validator: impl CrossObjectValidator + 'static) -> Self {
        self.validator = Some(Arc::new(validator));
        self
    }

    /// Sets a validator that takes the place of [`Self::validator`] for the resources of one group.
    pub fn group_validator(mut self, group: &'static str, validator: impl CrossObjectValidator + 'static) -> Self {
        self.group_validators.insert(group, Arc::new(validator));
        self
    }

    /// Sets what decides the status with which a new generation of an object is stored, for every resource.
    pub fn status_preparer(mut self, preparer: impl StatusPreparer + 'static) -> Self {
        self.status_preparer = Some(Arc::new(preparer));
        self
    }

    /// Sets the handler of one resource's computed subresources. Call it for each resource that declares any.
    pub fn subresources(
        mut self,
        group: &'static str,
        plural: &'static str,
        handler: impl ComputedSubresource + 'static,
    ) -> Self {
        self.subresources.insert((group, plural), Box::new(handler));
        self
    }

    /// Sets the views that are always served. They must all be in one group and version, which has no stored resource.
    /// A post-start hook can [publish](Views::publish) more views there.
    pub fn views(mut self, permanent: Vec<Arc<View>>) -> Self {
        self.views = permanent;
        self
    }

    /// Sets a check that may refuse any request for objects, after authorization and before routing.
    pub fn request_guard(mut self, guard: impl RequestGuard + 'static) -> Self {
        self.request_guard = Some(Arc::new(guard));
        self
    }

    /// Sets work that must end before the server is ready. The hook starts once storage has loaded.
    ///
    /// Until the hook ends, `/readyz` fails and a standalone server accepts no connection. If the server has views,
    /// the hook is expected to call [`Views::publish`].
    pub fn post_start_hook<F>(mut self, hook: impl FnOnce(PostStartContext) -> F + Send + 'static) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        self.post_start_hook = Some(Box::new(|context| hook(context).boxed()));
        self
    }

    /// Sets work for a clean shutdown. It runs after the last request has ended, while storage is still open.
    pub fn after_drain(mut self, work: impl Future<Output = ()> + Send + 'static) -> Self {
        self.after_drain = Some(work.boxed());
        self
    }
}

/// The running server, as a post-start hook and the tasks that it spawns can use it.
#[derive(Clone)]
pub struct PostStartContext {
    pub(super) endpoints: Vec<Arc<Endpoint>>,
    pub(super) views: Arc<Views>,
    pub(super) draining: CancellationToken,
    pub(super) stopped: CancellationToken,
}

impl PostStartContext {
    /// Stores an object that comes with the program, unless its name is taken.
    ///
    /// The object must be valid and in its resource's storage version. It gets its defaults, but passes neither
    /// validation nor admission, because a webhook that is down must not keep the server from starting.
    pub async fn create_if_missing(&self, object: Value) -> Result<(), ApiError> {
        self.endpoint_that_stores(&object)?.create_if_missing(object).await
    }

    /// Replaces the status of a stored object, or removes it. Returns false if the object has been written since it
    /// was read.
    ///
    /// The status must be valid and in the storage version. It passes neither validation nor admission, and no field
    /// manager comes to own it.
    pub async fn replace_status(&self, stored: &Arc<Encoded>, status: Option<Value>) -> Result<bool, ApiError> {
        let object = stored.decode()?;
        self.endpoint_that_stores(&object)?.replace_status(stored, object, status).await
    }

    fn endpoint_that_stores(&self, object: &Value) -> Result<&Arc<Endpoint>, ApiError> {
        let api_version = object.get("apiVersion").and_then(Value::as_str).unwrap_or_default();
        let kind = kind_of(object);
        let stores_it = |endpoint: &&Arc<Endpoint>| {
            endpoint.api_version == api_version
                && endpoint.resource.kind == kind
                && endpoint.version.name == endpoint.resource.storage_version
        };
        let found = self.endpoints.iter().find(stores_it);
        found.ok_or_else(|| ApiError::bad_request(format!("no resource is stored as {kind:?} in {api_version:?}")))
    }

    /// Returns the server's views, through which more can be published.
    pub fn views(&self) -> Arc<Views> {
        self.views.clone()
    }

    /// Runs a background task, and drops it at the last stage of shutdown.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.stopped.clone().run_until_cancelled_owned(task));
    }

    /// Runs a background task, and drops it when the server stops taking requests. Use this for a task that writes.
    pub fn spawn_until_draining(&self, task: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.draining.clone().run_until_cancelled_owned(task));
    }
}
