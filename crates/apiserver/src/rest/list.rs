//! List replies, streamed from a snapshot so that memory does not grow with their length.

use std::io::{self, Write};
use std::sync::Arc;

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use http::header::{CONTENT_ENCODING, VARY};
use http::{HeaderValue, StatusCode};
use machinery::decode::stored_json;
use machinery::encoded::{Encoded, Key, Revision};
use machinery::metadata::set_field;
use machinery::selector::{Field, Filter};
use machinery::status::ApiError;
use serde_json::{Value, json};

use super::negotiate::{Shape, Syntax};
use super::options;
use super::paging::{self, ContinueToken};
use super::present::Presenter;
use super::reply::{self, Response};
use super::request::Query;
use crate::fairness::{Account, Pool};
use crate::registry::Endpoint;
use crate::storage::{Error, ListAt};

/// A list shorter than this goes out whole and uncompressed; a longer one in chunks of this size.
const CHUNK_BYTES: usize = 128 << 10;
/// The first buffer of a list has room for one object of the usual size.
const FIRST_BYTES: usize = 4 << 10;

/// Returns the objects that a list or a deletecollection selects, and the list's metadata.
pub async fn select(
    account: &Arc<Account>,
    endpoint: &Endpoint,
    shape: Shape,
    query: &Query,
    filter: &Filter,
) -> Result<(impl Iterator<Item = Arc<Encoded>> + Send + use<>, Value), ApiError> {
    let is_in_one_scope = filter.namespace.is_some() || !endpoint.resource.namespaced;
    let (at, page) = options::list(query, is_in_one_scope && filter.fields.exact(Field::Name).is_some())?;
    let after = page.after.clone();
    // An older revision may have to be read from the backend, as a copy that only this request uses.
    let _lead = match at {
        ListAt::Exactly(_) => Some(account.lock_for_list().await?),
        ListAt::Fresh(_) => None,
    };
    let listing = endpoint.objects.list(filter, at, page).await.map_err(|error| match (error, after) {
        (Error::Expired { .. }, Some(after)) => paging::expired(&after),
        (error, _) => error.into(),
    })?;
    Ok((
        charged(account, listing.copied_bytes, listing.items),
        metadata(shape, listing.revision, listing.next_after, listing.remaining),
    ))
}

/// Counts objects that exist only for this list against its user, until the list is done.
pub fn charged<I: Iterator>(account: &Arc<Account>, bytes: usize, items: I) -> impl Iterator<Item = I::Item> + use<I> {
    let reservation = account.force_reserve(Pool::Rows, bytes);
    items.inspect(move |_| {
        let _held = &reservation;
    })
}

pub fn metadata(shape: Shape, revision: Revision, next_after: Option<Key>, remaining: Option<u64>) -> Value {
    let token = next_after.map(|after| ContinueToken { revision: Some(revision), after: after.to_string() });
    let mut metadata = json!({"resourceVersion": revision.to_string()});
    set_field(&mut metadata, "remainingItemCount", remaining.filter(|_| token.is_some()).map(Value::from));
    // Lists of custom resources always have the field; tables and metadata lists only when it is set.
    let token = token.map(ContinueToken::encode).or((shape == Shape::Whole).then(String::new));
    set_field(&mut metadata, "continue", token.map(Value::from));
    metadata
}

pub fn reply(
    presenter: Presenter,
    syntax: Syntax,
    accepts_gzip: bool,
    items: impl Iterator<Item = Arc<Encoded>> + Send + 'static,
    metadata: Value,
) -> Result<Response, ApiError> {
    let mut items = items.peekable();
    let mut header = presenter.list_header(metadata, true);
    if matches!(presenter.shape, Shape::Metadata { .. }) && items.peek().is_none() {
        // Only a list of whole objects has `[]` for no items.
        set_field(&mut header, presenter.items_field(), Some(Value::Null));
        return reply::document(StatusCode::OK, syntax, header.to_string().into());
    }
    let mut start = Vec::with_capacity(FIRST_BYTES);
    match syntax {
        Syntax::Json => presenter.open_list(&mut start, &header),
        Syntax::Yaml => {
            let empty = if items.peek().is_none() { " []" } else { "" };
            start = format!("{}{}:{empty}\n", reply::to_yaml(&header).unwrap_or_default(), presenter.items_field())
                .into_bytes();
        }
    }
    let mut chunks = Chunks { presenter, syntax, items, is_first: true, is_done: false, gzip: None };
    let first = chunks.fill(start)?;
    if chunks.is_done {
        return Ok(reply::bytes(StatusCode::OK, syntax.media_type(), first));
    }

    chunks.gzip = accepts_gzip.then(|| GzEncoder::new(Vec::new(), Compression::fast()));
    let first = chunks.encode(first).map_err(ApiError::internal)?;
    let rest = futures::stream::unfold(chunks, |mut chunks| async {
        // A fast reader would otherwise keep this thread for the whole list.
        tokio::task::yield_now().await;
        Some((chunks.next()?, chunks))
    });
    let mut response = reply::stream_after(syntax.media_type(), first, rest);
    if accepts_gzip {
        response.headers_mut().insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
        response.headers_mut().insert(VARY, HeaderValue::from_static("Accept-Encoding"));
    }
    Ok(response)
}

struct Chunks<I> {
    presenter: Presenter,
    syntax: Syntax,
    items: I,
    is_first: bool,
    is_done: bool,
    gzip: Option<GzEncoder<Vec<u8>>>,
}

impl<I: Iterator<Item = Arc<Encoded>>> Chunks<I> {
    fn fill(&mut self, mut out: Vec<u8>) -> Result<Vec<u8>, ApiError> {
        while out.len() < CHUNK_BYTES && !self.is_done {
            match (self.items.next(), self.syntax) {
                (Some(item), Syntax::Json) => {
                    out.extend((!std::mem::take(&mut self.is_first)).then_some(b','));
                    self.presenter.write_item(&mut out, &item)?;
                }
                (Some(item), Syntax::Yaml) => {
                    let mut json = Vec::new();
                    self.presenter.write_item(&mut json, &item)?;
                    let item = stored_json(&json).map_err(ApiError::internal)?;
                    match reply::to_yaml(&Value::Array(vec![item])) {
                        Some(yaml) => out.extend_from_slice(yaml.as_bytes()),
                        None => out.extend([b"- ", &*json, b"\n"].concat()),
                    }
                }
                (None, syntax) => {
                    out.extend_from_slice(if syntax == Syntax::Json { b"]}\n" } else { b"" });
                    self.is_done = true;
                }
            }
        }
        Ok(out)
    }

    fn encode(&mut self, plain: Vec<u8>) -> io::Result<Bytes> {
        let Some(gzip) = &mut self.gzip else { return Ok(plain.into()) };
        gzip.write_all(&plain)?;
        if self.is_done {
            gzip.try_finish()?;
        }
        Ok(std::mem::take(gzip.get_mut()).into())
    }
}

impl<I: Iterator<Item = Arc<Encoded>>> Iterator for Chunks<I> {
    type Item = io::Result<Bytes>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.is_done {
            return None;
        }
        let plain = self.fill(Vec::with_capacity(CHUNK_BYTES + CHUNK_BYTES / 8));
        Some(plain.map_err(io::Error::other).and_then(|plain| self.encode(plain)))
    }
}
