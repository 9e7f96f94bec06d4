//! Reading a range of keys page by page, at one revision.
//!
//! etcd limits a page by its number of keys alone, and does not tell the size of a value without reading it. So each
//! page's limit is worked out from the page before. When that guess is wrong, the reply is dropped unread and the keys
//! are asked for again in smaller pages.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use futures::stream::FuturesUnordered;
use futures::{StreamExt, stream};

use super::client::{CallKind, Client};
use super::proto::{self, RangeRequest, RangeResponse};
use crate::storage::backend::{BackendError, Batches, Order, Record, Scan};

/// The size to aim for in all pages that are in flight together.
const TOTAL_TARGET_BYTES: usize = 8 << 20;
/// The size to aim for in one page.
const PAGE_TARGET_BYTES: usize = 4 << 20;
/// A page of several keys is dropped if it exceeds its target size by this factor.
const MAX_OVERSHOOT: usize = 2;
const FIRST_PAGE_KEYS: u64 = 32;
const MAX_PAGE_GROWTH: u64 = 2;
/// This bounds the memory that a wrong guess costs etcd, which loads all values of a page even if it sends only the
/// keys.
const MAX_PAGE_KEYS: u64 = 128;
/// Several pages are read at once because, within one request, etcd waits for its disk once for each value that is
/// not in memory.
const MAX_PAGES_IN_FLIGHT: usize = 4;

/// Streams the records that `scan` selects, as of `revision`.
pub fn read(client: Arc<Client>, scan: Scan, revision: u64) -> Batches<Record> {
    let fetch = move |request: RangeRequest, max_bytes: usize| {
        let client = client.clone();
        async move { client.call(CallKind::Page { max_bytes }, proto::RANGE, request).await }
    };
    read_with(fetch, scan, revision)
}

/// Reads the pages with `fetch`, which must give [`BackendError::TooLarge`] for a response that exceeds the size in
/// its second argument.
fn read_with<F>(fetch: impl Fn(RangeRequest, usize) -> F + Send + 'static, scan: Scan, revision: u64) -> Batches<Record>
where
    F: Future<Output = Result<RangeResponse, BackendError>> + Send + 'static,
{
    let max_in_flight = if scan.order == Order::Any { MAX_PAGES_IN_FLIGHT } else { 1 };
    let target_bytes = PAGE_TARGET_BYTES.min(TOTAL_TARGET_BYTES / max_in_flight);
    let mut pending = PendingRanges { target_bytes, unread: BTreeMap::new() };
    pending.add(RangeRequest {
        key: scan.keys.start,
        range_end: scan.keys.end,
        limit: FIRST_PAGE_KEYS,
        revision,
        keys_only: scan.keys_only,
    });

    let start = (pending, FuturesUnordered::new(), fetch);
    let pages = stream::try_unfold(start, move |(mut pending, mut in_flight, fetch)| async move {
        loop {
            while in_flight.len() < max_in_flight
                && let Some((_, request)) = pending.unread.pop_first()
            {
                let reply = fetch(request.clone(), pending.max_bytes(&request));
                in_flight.push(async { (request, reply.await) });
            }
            match in_flight.next().await {
                None => return Ok(None),
                Some((request, Err(BackendError::TooLarge))) if request.limit > 1 => {
                    pending.retry_with_single_keys(request)
                }
                Some((request, reply)) => {
                    let page = reply?;
                    pending.add_rest(request, &page);
                    if !page.kvs.is_empty() {
                        let records = page.kvs.into_iter().map(Record::from).collect();
                        return Ok(Some((records, (pending, in_flight, fetch))));
                    }
                }
            }
        }
    });
    pages.boxed()
}

/// The requests that are still to be made.
struct PendingRanges {
    target_bytes: usize,
    /// The requests by their first key. Their ranges do not overlap.
    unread: BTreeMap<Bytes, RangeRequest>,
}

impl PendingRanges {
    fn add(&mut self, request: RangeRequest) {
        if request.key < request.range_end {
            self.unread.insert(request.key.clone(), request);
        }
    }

    /// The largest response to accept. A single value has to be read whatever its size.
    fn max_bytes(&self, request: &RangeRequest) -> usize {
        if request.limit == 1 { usize::MAX } else { self.target_bytes * MAX_OVERSHOOT }
    }

    /// Queues a request again whose response was too large. All pending requests restart with one key per page,
    /// because their limits rest on the same wrong guess.
    fn retry_with_single_keys(&mut self, request: RangeRequest) {
        self.add(request);
        for request in self.unread.values_mut() {
            request.limit = 1;
        }
    }

    /// Queues the part of the range of `request` that follows `page`.
    fn add_rest(&mut self, request: RangeRequest, page: &RangeResponse) {
        if !page.more {
            return;
        }
        let Some((first, last)) = page.kvs.first().zip(page.kvs.last()) else { return };
        let bytes: usize = page.kvs.iter().map(|stored| stored.key.len() + stored.value.len()).sum();
        let fitting = self.target_bytes as u64 * request.limit / (bytes as u64).max(1);
        let limit = fitting.clamp(1, MAX_PAGE_KEYS.min(request.limit * MAX_PAGE_GROWTH));

        let mut key = Bytes::from([&*last.key, b"\0"].concat());
        let split_points =
            split_points(&request.key, &first.key, &last.key).take_while(|split| *split < request.range_end);
        for range_end in split_points.chain([request.range_end.clone()]) {
            self.add(RangeRequest { key, range_end: range_end.clone(), limit, ..request });
            key = range_end;
        }
    }
}

/// Returns the keys at which to split the range that follows a page, in ascending order. The page was requested from
/// `start`, and its keys go from `first` to `last`.
///
/// For each request etcd counts all keys in its range, so reading one long range in small pages would take quadratic
/// time. The range is split at the end of the prefix that the page's keys share, and at the end of the prefix that
/// they share with `start`. For example, after a page from `app-1200` to `app-1327` that was requested from `app-12`,
/// the split is at `app-2`. A useless split costs one empty response.
fn split_points(start: &[u8], first: &[u8], last: &[u8]) -> impl Iterator<Item = Bytes> {
    let shared_with_last = |key: &[u8]| key.iter().zip(last).take_while(|(own, other)| own == other).count();
    let of_page = shared_with_last(first);
    // The last byte of `start` belongs to no key: it was incremented for a split, or appended to skip the previous
    // page.
    let of_start = shared_with_last(start).min(start.len().saturating_sub(1));
    let mut lengths = vec![of_page, of_page.min(of_start + 1), of_page.min(of_start)];
    lengths.dedup();
    let prefixes = lengths.into_iter().filter(|length| *length < last.len()).filter_map(|length| last.get(..length));
    prefixes.filter_map(end_of_prefix)
}

/// Returns the first key after all keys with this prefix, or `None` if the prefix is empty or ends in 0xff.
fn end_of_prefix(prefix: &[u8]) -> Option<Bytes> {
    let (last_byte, others) = prefix.split_last()?;
    Some([others, &[last_byte.checked_add(1)?]].concat().into())
}

#[cfg(test)]
mod tests;
