//! Read-only resources whose objects are worked out on request, and whose set changes at run time.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::documents::{Description, Documents};
use super::request::Target;
use super::subject::{Identity, Subject, Verbs};
use crate::machinery::encoded::{Encoded, Revision};
use crate::machinery::schema::Schema;
use crate::machinery::status::{ApiError, Qualified};
use crate::registry::resource::Column;
use crate::storage::Freshness;

/// A view's objects as of one revision, in key order.
#[derive(Clone)]
pub struct Rows {
    pub(super) revision: Revision,
    pub(super) objects: Arc<[Arc<Encoded>]>,
}

impl Rows {
    pub fn new(revision: Revision, mut objects: Vec<Arc<Encoded>>) -> Self {
        objects.sort_by(|left, right| left.key().cmp(right.key()));
        Rows { revision, objects: objects.into() }
    }
}

#[async_trait::async_trait]
pub trait RowSource: Send + Sync {
    async fn rows(&self, namespace: Option<&str>, freshness: Freshness) -> Result<Rows, ApiError>;
}

/// The one group and version that all views are in.
#[derive(Clone, Copy)]
pub struct ViewGroup {
    pub name: &'static str,
    pub version: &'static str,
}

pub struct ViewDeclaration<'a> {
    pub group: ViewGroup,
    pub plural: &'a str,
    pub singular: &'a str,
    pub kind: &'a str,
    pub namespaced: bool,
    /// Whether it is among those that are served from the start.
    pub is_permanent: bool,
    pub schema: &'a Schema,
    pub columns: &'static [Column],
    /// Stands for the plural in metrics, so that views that come and go leave no series behind.
    pub metric_name: &'static str,
}

pub struct View {
    pub(super) description: Description,
    pub(super) metric_name: &'static str,
    pub(super) source: Box<dyn RowSource>,
    api_version: String,
    columns: &'static [Column],
}

impl View {
    /// Encodes the schema, so a large one belongs off the async threads.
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
            derived: None,
        };
        Arc::new(View {
            api_version: identity.api_version(),
            description: Description::new(identity, declared.schema, declared.is_permanent),
            metric_name: declared.metric_name,
            source: Box::new(source),
            columns: declared.columns,
        })
    }

    pub(super) fn qualified_plural(&self) -> Qualified<'_> {
        Qualified { name: &self.description.identity.plural, group: self.description.identity.group }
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
    /// Served from the start, so that their group is in discovery before storage answers.
    permanent: Vec<Arc<View>>,
    current: Mutex<Current>,
}

struct Current {
    by_plural: HashMap<String, Arc<View>>,
    documents: Arc<Documents>,
    is_complete: bool,
    was_polled: bool,
}

/// What [`Views::publish`] did.
pub struct Publication {
    /// Of the views' OpenAPI. It is equal on replicas that serve the same views.
    pub hash: String,
    /// Whether a client such as the aggregator has taken a copy of documents that are now out of date.
    pub outdates_a_copy: bool,
}

impl Views {
    pub(super) fn new(stored: Vec<Description>, permanent: Vec<Arc<View>>) -> Self {
        let current = Mutex::new(Current::new(&stored, permanent.iter(), false));
        Views { stored, permanent, current }
    }

    /// Replaces all but the permanent views at once. It goes through all of them, so it belongs off
    /// the async threads.
    pub fn publish(&self, views: &[Arc<View>]) -> Publication {
        let mut next = Current::new(&self.stored, self.permanent.iter().chain(views), true);
        let hash = next.documents.openapi.hash_of_views().to_owned();
        let mut current = self.current.lock();
        let is_changed = current.documents.openapi.hash_of_views() != hash;
        next.was_polled = current.was_polled && !is_changed;
        let previous = std::mem::replace(&mut *current, next);
        drop(current);
        Publication { hash, outdates_a_copy: is_changed && previous.was_polled }
    }

    /// The documents, for a request for `path`.
    pub(super) fn documents(&self, path: &str) -> Arc<Documents> {
        let mut current = self.current.lock();
        // The aggregator keeps copies of these two. It proxies the rest.
        current.was_polled |= matches!(path, "/apis" | "/openapi/v2");
        current.documents.clone()
    }

    /// `None` if the target is outside the views' group and version.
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
    fn new<'a>(stored: &[Description], views: impl Iterator<Item = &'a Arc<View>>, is_complete: bool) -> Self {
        let by_plural: HashMap<_, _> =
            views.map(|view| (view.description.identity.plural.clone(), view.clone())).collect();
        let documents = Documents::new(stored.iter().chain(by_plural.values().map(|view| &view.description)));
        Current { by_plural, documents: Arc::new(documents), is_complete, was_polled: false }
    }
}
