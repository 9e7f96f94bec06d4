//! Get and list on a view.

use std::sync::Arc;
use std::time::Duration;

use http::{HeaderMap, StatusCode};
use machinery::encoded::{self, Encoded, Revision};
use machinery::selector::Filter;
use machinery::status::ApiError;
use moka::future::Cache;

use super::negotiate::{self, Reading};
use super::present::Presenter;
use super::reply::{self, Response};
use super::request::{Query, Target, Verb, method_not_allowed};
use super::views::{Rows, View};
use super::{list, options};
use crate::fairness::Account;
use crate::storage::{Freshness, ListAt, PageRequest};

const MAX_PAGED_BYTES: u64 = 128 << 20;
const PAGED_LIFETIME: Duration = Duration::from_secs(60);
/// What an object costs in memory beside its JSON.
const OBJECT_BYTES: usize = 512;

/// A view's plural, the namespace if only one was read, and the revision.
type PagedKey = (String, Option<String>, Revision);

pub struct ViewReader {
    /// Lists that have a next page. Without them, each page would work out the whole list again.
    paged: Cache<PagedKey, Rows>,
}

impl ViewReader {
    pub fn new() -> Self {
        let weigh = |_: &PagedKey, rows: &Rows| u32::try_from(weight(&rows.objects)).unwrap_or(u32::MAX);
        let paged = Cache::builder().max_capacity(MAX_PAGED_BYTES).weigher(weigh).time_to_idle(PAGED_LIFETIME);
        ViewReader { paged: paged.eviction_policy(moka::policy::EvictionPolicy::lru()).build() }
    }

    pub async fn serve(
        &self,
        account: &Arc<Account>,
        view: Arc<View>,
        target: &Target,
        query: &Query,
        headers: &HeaderMap,
    ) -> Result<Response, ApiError> {
        let scope_fits = match view.description.identity.namespaced {
            true => target.verb != Verb::Get || !target.namespace.is_empty(),
            false => target.namespace.is_empty(),
        };
        let is_subresource = view.source.subresources().iter().any(|each| each.name == target.subresource);
        if !scope_fits || !(is_subresource || target.subresource.is_empty()) {
            return Err(ApiError::no_such_path());
        }
        let reading = match target.verb {
            Verb::Get => Reading::Object,
            Verb::List => Reading::List,
            _ => return Err(method_not_allowed().about(view.qualified_plural(), "")),
        };
        let (syntax, shape) = negotiate::representation(headers, query, reading)?;
        let presenter = Presenter { subject: view.clone(), shape };
        let _lead = account.lock_for_list().await?;
        if is_subresource {
            let key = encoded::key(&target.namespace, &target.name);
            let found = view.source.subresource(&target.subresource, &key, options::freshness(query)?).await?;
            let found = found.ok_or_else(|| ApiError::not_found(view.qualified_plural(), &target.name))?;
            return reply::document(StatusCode::OK, syntax, found.to_string().into());
        }
        if reading == Reading::Object {
            let namespace = Some(target.namespace.as_str()).filter(|namespace| !namespace.is_empty());
            let rows = view.source.rows(namespace, options::freshness(query)?).await?;
            let key = encoded::key(&target.namespace, &target.name);
            let object = rows.objects.iter().find(|object| *object.key() == key);
            let object = object.ok_or_else(|| ApiError::not_found(view.qualified_plural(), &target.name))?;
            return reply::document(StatusCode::OK, syntax, presenter.object(object)?);
        }

        let filter = options::filter(query, &target.namespace, &target.name)?;
        let (at, page) = options::list(query, false)?;
        let rows = self.rows(&view, &filter, at, &page).await?;
        let start = rows.objects.partition_point(|object| page.after.as_ref().is_some_and(|key| object.key() <= key));
        let rest = rows.objects.get(start..).unwrap_or_default();
        let mut matches = rest.iter().filter(|object| filter.matches(object));
        let items: Vec<_> = matches.by_ref().take(page.limit.unwrap_or(usize::MAX)).cloned().collect();
        let next_after = matches.next().and(items.last()).map(|last| last.key().clone());
        let remaining = (!filter.has_selectors()).then(|| (rest.len() - items.len()) as u64);
        if next_after.is_some() {
            self.paged.entry(paged_key(&view, &filter, rows.revision)).or_insert(rows.clone()).await;
        }
        let metadata = list::metadata(shape, rows.revision, next_after, remaining);
        let items = list::charged(account, weight(&items), items.into_iter());
        list::reply(presenter, syntax, negotiate::accepts_gzip(headers), items, metadata)
    }

    /// A view has no history. A later page whose list is not kept here goes on from a newer state.
    async fn rows(&self, view: &View, filter: &Filter, at: ListAt, page: &PageRequest) -> Result<Rows, ApiError> {
        let revision = match at {
            ListAt::Fresh(freshness) => return view.source.rows(filter.only_namespace(), freshness).await,
            ListAt::Exactly(revision) => revision,
        };
        if let Some(rows) = self.paged.get(&paged_key(view, filter, revision)).await {
            return Ok(rows);
        }
        let rows = view.source.rows(filter.only_namespace(), Freshness::AtLeast(revision)).await?;
        if rows.revision != revision && page.after.is_none() {
            return Err(ApiError::expired(format!("too old resource version: {revision} ({})", rows.revision)));
        }
        Ok(rows)
    }
}

fn weight(objects: &[Arc<Encoded>]) -> usize {
    objects.iter().map(|object| object.json().len() + OBJECT_BYTES).sum()
}

fn paged_key(view: &View, filter: &Filter, revision: Revision) -> PagedKey {
    (view.description.identity.plural.clone(), filter.only_namespace().map(str::to_owned), revision)
}
