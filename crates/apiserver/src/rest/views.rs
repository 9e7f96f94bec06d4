//! Read-only resources whose objects are computed on request. Views can be added and removed while the server runs.
//!
//! A view answers get and list. All of a server's views are in one group and version, which has no stored resource.

use std::collections::HashSet;
use std::sync::Arc;

use imbl::OrdMap;
use machinery::encoded::{Encoded, Key, Revision};
use machinery::resource::{Column, Subresource};
use machinery::schema::Schema;
use machinery::status::{ApiError, Qualified};
use parking_lot::Mutex;
use serde_json::Value;

use super::documents::{Description, Documents};
use super::request::Target;
use super::subject::{Identity, Subject, Verbs};
use crate::product::Product;
use crate::storage::Freshness;

/// A view's objects as of one revision, in key order.
#[derive(Clone)]
pub struct Rows {
    pub(super) revision: Revision,
    pub(super) objects: Arc<[Arc<Encoded>]>,
}

impl Rows {
    /// Sorts the objects by namespace and name.
    pub fn new(revision: Revision, mut objects: Vec<Arc<Encoded>>) -> Self {
        objects.sort_by(|left, right| left.key().cmp(right.key()));
        Rows { revision, objects: objects.into() }
    }
}

/// Computes the objects of one view.
#[async_trait::async_trait]
pub trait RowSource: Send + Sync {
    /// Returns the objects in one namespace, or in all of them for `None`. The server applies selectors and paging.
    async fn rows(&self, namespace: Option<&str>, freshness: Freshness) -> Result<Rows, ApiError>;

    /// The subresources of the view's objects, which can only be read.
    fn subresources(&self) -> &'static [Subresource] {
        &[]
    }

    /// Returns one of [`Self::subresources`] for the object with this key, or `None` if there is no such object.
    async fn subresource(&self, _name: &str, _key: &Key, _freshness: Freshness) -> Result<Option<Value>, ApiError> {
        Ok(None)
    }
}

/// The one group and version that all views are in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ViewGroup {
    /// The API group, such as `reports.example.com`.
    pub name: &'static str,
    /// The API version, such as `v1`.
    pub version: &'static str,
}

/// The names, schema and columns of a view.
pub struct ViewDeclaration<'a> {
    /// The group and version, which must be the same for all views.
    pub group: ViewGroup,
    /// The resource's name in URLs.
    pub plural: &'a str,
    /// The singular name that discovery lists.
    pub singular: &'a str,
    /// The kind of the view's objects.
    pub kind: &'a str,
    /// Whether the view's objects are in namespaces.
    pub namespaced: bool,
    /// Whether the view is given to [`Extensions::views`](crate::Extensions::views), and not to [`Views::publish`].
    pub is_permanent: bool,
    /// The schema of a whole object, for OpenAPI.
    pub schema: &'a Schema,
    /// The columns that `kubectl get` shows after the name.
    pub columns: &'static [Column],
    /// The `resource` label in metrics. Views that come and go should share one, so that they leave no series behind.
    pub metric_name: &'static str,
}

/// One read-only resource.
pub struct View {
    pub(super) description: Description,
    pub(super) metric_name: &'static str,
    pub(super) source: Box<dyn RowSource>,
    api_version: String,
    columns: &'static [Column],
}

impl View {
    /// Creates a view. This encodes the schema, so call it on a blocking thread if the schema is large.
    pub fn new(declared: ViewDeclaration<'_>, source: impl RowSource + 'static) -> Arc<Self> {
        let identity = Identity {
            group: declared.group.name,
            version: declared.group.version,
            plural: declared.plural.to_owned(),
            singular: declared.singular.to_owned(),
            kind: declared.kind.to_owned(),
            short_names: &[],
            categories: &[],
            namespaced: declared.namespaced,
            verbs: Verbs::GetAndList,
            computed_subresources: source.subresources(),
        };
        Arc::new(View {
            api_version: identity.api_version(),
            description: Description::new(identity, declared.schema, declared.is_permanent),
            metric_name: declared.metric_name,
            source: Box::new(source),
            columns: declared.columns,
        })
    }

    pub(crate) fn group(&self) -> ViewGroup {
        ViewGroup { name: self.description.identity.group, version: self.description.identity.version }
    }

    fn plural(&self) -> &str {
        &self.description.identity.plural
    }

    pub(super) fn qualified_plural(&self) -> Qualified<'_> {
        Qualified { name: self.plural(), group: self.description.identity.group }
    }
}

impl Subject for View {
    fn api_version(&self) -> &str {
        &self.api_version
    }

    fn kind(&self) -> &str {
        &self.description.identity.kind
    }

    fn columns(&self) -> &'static [Column] {
        self.columns
    }

    fn show(&self, object: &Arc<Encoded>) -> Result<Arc<Encoded>, ApiError> {
        Ok(object.clone())
    }
}

/// The current views, and the documents that describe them together with the stored resources.
pub struct Views {
    stored: Vec<Description>,
    /// These views are served from the start, so that their group is in discovery before storage answers.
    permanent: Vec<Arc<View>>,
    current: Mutex<Current>,
}

#[derive(Clone)]
struct Current {
    by_plural: OrdMap<String, Arc<View>>,
    documents: Arc<Documents>,
    is_complete: bool,
    was_polled: bool,
}

/// What [`Views::publish`] did.
pub struct Publication {
    /// The hash of the views' OpenAPI document. It is equal on replicas that serve the same views.
    pub hash: String,
    /// Whether a client such as the aggregator has taken a copy of documents that are now out of date.
    pub outdates_a_copy: bool,
}

impl Views {
    pub(super) fn new(product: Product, stored: Vec<Description>, permanent: Vec<Arc<View>>) -> Self {
        let by_plural = permanent.iter().map(|view| (view.plural().to_owned(), view.clone())).collect();
        let documents =
            Arc::new(Documents::new(product, stored.iter().chain(permanent.iter().map(|view| &view.description))));
        let current = Mutex::new(Current { by_plural, documents, is_complete: false, was_polled: false });
        Views { stored, permanent, current }
    }

    /// Replaces all views but the permanent ones, in one step. Call it on a blocking thread if many are new.
    ///
    /// Until the first call, a request for an unknown resource in the views' group gets a 429 and not a 404.
    pub fn publish(&self, views: &[Arc<View>]) -> Publication {
        let earlier = self.current.lock().clone();
        let mut next = earlier.changed_to(&self.stored, &[&self.permanent, views].concat());
        let hash = next.documents.openapi.hash_of_views().to_owned();
        let mut current = self.current.lock();
        let is_changed = current.documents.openapi.hash_of_views() != hash;
        next.was_polled = current.was_polled && !is_changed;
        let previous = std::mem::replace(&mut *current, next);
        drop(current);
        Publication { hash, outdates_a_copy: is_changed && previous.was_polled }
    }

    /// Returns the documents that answer a request for `path`.
    pub(super) fn documents(&self, path: &str) -> Arc<Documents> {
        let mut current = self.current.lock();
        // The aggregator keeps copies of these two documents. It proxies requests for the others.
        current.was_polled |= matches!(path, "/apis" | "/openapi/v2");
        current.documents.clone()
    }

    /// Returns `None` if the target is outside the views' group and version.
    pub(super) fn route(&self, target: &Target) -> Option<Result<Arc<View>, ApiError>> {
        let identity = &self.permanent.first()?.description.identity;
        if identity.group != target.group || identity.version != target.version {
            return None;
        }
        let current = self.current.lock();
        Some(match current.by_plural.get(&target.resource) {
            Some(view) => Ok(view.clone()),
            None if current.is_complete => Err(ApiError::no_such_path()),
            None => Err(ApiError::too_many_requests("the server has not yet loaded this group's resources")),
        })
    }
}

impl Current {
    fn changed_to(&self, stored: &[Description], views: &[Arc<View>]) -> Self {
        let had: HashSet<_> = self.by_plural.values().map(Arc::as_ptr).collect();
        let has: HashSet<_> = views.iter().map(Arc::as_ptr).collect();
        let gone = self.by_plural.values().filter(|view| !has.contains(&Arc::as_ptr(view)));
        let new = views.iter().filter(|view| !had.contains(&Arc::as_ptr(view)));
        let gone = Vec::from_iter(gone);
        let new = Vec::from_iter(new);

        let mut by_plural = self.by_plural.clone();
        for view in &gone {
            by_plural.remove(view.plural());
        }
        by_plural.extend(new.iter().map(|&view| (view.plural().to_owned(), view.clone())));
        let [gone, new] = [gone, new].map(|views| views.into_iter().map(|view| &view.description));
        let all = stored.iter().chain(by_plural.values().map(|view| &view.description));
        let documents = Arc::new(self.documents.changed(gone, new, all));
        Current { by_plural, documents, is_complete: true, was_polled: false }
    }
}

#[cfg(test)]
mod tests {
    use http::header::ACCEPT;
    use http::{HeaderMap, Method};
    use http_body_util::BodyExt;
    use machinery::schema::Shape;

    use super::*;
    use crate::rest::request::RequestInfo;

    struct NoRows;

    #[async_trait::async_trait]
    impl RowSource for NoRows {
        async fn rows(&self, _: Option<&str>, _: Freshness) -> Result<Rows, ApiError> {
            Ok(Rows::new(1, Vec::new()))
        }
    }

    fn view(plural: &str, kind: &str, description: &str) -> Arc<View> {
        let declared = ViewDeclaration {
            group: ViewGroup { name: "g", version: "v1" },
            plural,
            singular: plural,
            kind,
            namespaced: true,
            is_permanent: plural == "permanent",
            schema: &Schema { description: description.to_owned(), default: None, shape: Shape::Any },
            columns: &[],
            metric_name: "",
        };
        View::new(declared, NoRows)
    }

    async fn documents(views: &Views) -> Vec<String> {
        let accepted = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json";
        let headers = HeaderMap::from_iter([(ACCEPT, accepted.parse().unwrap())]);
        let mut all = Vec::new();
        for path in ["/apis", "/apis/g/v1", "/openapi/v2", "/openapi/v3", "/openapi/v3/apis/g/v1"] {
            let info = RequestInfo::parse(&Method::GET, &path.parse().unwrap()).unwrap();
            let (head, body) = views.documents(path).reply(&info, &headers).unwrap().into_parts();
            all.push(format!("{:?} {:?}", head.headers, body.collect().await.unwrap().to_bytes()));
        }
        all
    }

    #[tokio::test]
    async fn the_documents_do_not_depend_on_what_was_published_before() {
        let product = Product { name: "test", version: "1", short_name: "test", domain: "example.com" };
        let empty = || Views::new(product, Vec::new(), vec![view("permanent", "P", "")]);
        let followed = empty();
        let kept = view("k", "K", "");
        let mut last = Vec::new();
        for mut views in [
            vec![view("a", "A", "first"), view("b", "B", "")],
            vec![view("a", "A", "second"), view("b", "B", "")],
            vec![view("a", "B", "second"), view("b", "A", "")],
            vec![view("c", "A", "")],
            vec![],
        ] {
            views.push(kept.clone());
            let fresh = empty();
            assert_eq!(followed.publish(&views).hash, fresh.publish(&views).hash);
            let now = documents(&followed).await;
            assert_eq!(now, documents(&fresh).await);
            assert_ne!(now, std::mem::replace(&mut last, now.clone()));
        }
    }
}
