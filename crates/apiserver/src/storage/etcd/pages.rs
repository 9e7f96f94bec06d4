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

use super::client::{Call, Client};
use super::proto::{self, RangeRequest, RangeResponse};
use crate::storage::backend::{BackendError, Batches, Order, Record, Scan};

/// The size to aim for, of all pages in flight together and of one.
const TOTAL_TARGET_BYTES: usize = 8 << 20;
const PAGE_TARGET_BYTES: usize = 4 << 20;
/// A page of several keys is dropped if it is this many times its target.
const MAX_OVERSHOOT: usize = 2;
const FIRST_PAGE_KEYS: u64 = 32;
const MAX_PAGE_GROWTH: u64 = 2;
/// Bounds the memory that a wrong guess costs etcd, which loads all values of a page, even if it only sends the keys.
const MAX_PAGE_KEYS: u64 = 128;
/// Within one request, etcd waits for its disk once for each value that is not in memory.
const MAX_PAGES_IN_FLIGHT: usize = 4;

pub fn read(client: Arc<Client>, scan: Scan, revision: u64) -> Batches<Record> {
    let fetch = move |request: RangeRequest, max_bytes: usize| {
        let client = client.clone();
        async move { client.call(Call::Page { max_bytes }, proto::RANGE, request).await }
    };
    read_with(fetch, scan, revision)
}

/// `fetch` gives [`BackendError::TooLarge`] for a reply of more than so many bytes.
fn read_with<F>(fetch: impl Fn(RangeRequest, usize) -> F + Send + 'static, scan: Scan, revision: u64) -> Batches<Record>
where
    F: Future<Output = Result<RangeResponse, BackendError>> + Send + 'static,
{
    let max_in_flight = if scan.order == Order::Any { MAX_PAGES_IN_FLIGHT } else { 1 };
    let target_bytes = PAGE_TARGET_BYTES.min(TOTAL_TARGET_BYTES / max_in_flight);
    let mut plan = Plan { target_bytes, unread: BTreeMap::new() };
    plan.add(RangeRequest {
        key: scan.keys.start,
        range_end: scan.keys.end,
        limit: FIRST_PAGE_KEYS,
        revision,
        keys_only: scan.keys_only,
    });

    let start = (plan, FuturesUnordered::new(), fetch);
    let pages = stream::try_unfold(start, move |(mut plan, mut in_flight, fetch)| async move {
        loop {
            while in_flight.len() < max_in_flight
                && let Some((_, request)) = plan.unread.pop_first()
            {
                let reply = fetch(request.clone(), plan.max_bytes(&request));
                in_flight.push(async { (request, reply.await) });
            }
            match in_flight.next().await {
                None => return Ok(None),
                Some((request, Err(BackendError::TooLarge))) if request.limit > 1 => plan.start_small(request),
                Some((request, reply)) => {
                    let page = reply?;
                    plan.add_rest(request, &page);
                    if !page.kvs.is_empty() {
                        let records = page.kvs.into_iter().map(Record::from).collect();
                        return Ok(Some((records, (plan, in_flight, fetch))));
                    }
                }
            }
        }
    });
    pages.boxed()
}

/// The requests that are still to be made.
struct Plan {
    target_bytes: usize,
    /// By their first key. Their ranges do not overlap.
    unread: BTreeMap<Bytes, RangeRequest>,
}

impl Plan {
    fn add(&mut self, request: RangeRequest) {
        if request.key < request.range_end {
            self.unread.insert(request.key.clone(), request);
        }
    }

    /// A single value has to be read whatever its size.
    fn max_bytes(&self, request: &RangeRequest) -> usize {
        if request.limit == 1 { usize::MAX } else { self.target_bytes * MAX_OVERSHOOT }
    }

    /// Takes back a request whose reply was too large. The limits of the others rest on the same wrong guess.
    fn start_small(&mut self, request: RangeRequest) {
        self.add(request);
        for request in self.unread.values_mut() {
            request.limit = 1;
        }
    }

    /// Adds what `request` asked for beyond `page`.
    fn add_rest(&mut self, request: RangeRequest, page: &RangeResponse) {
        let Some((first, last)) = page.kvs.first().zip(page.kvs.last()).filter(|_| page.more) else { return };
        let bytes: usize = page.kvs.iter().map(|held| held.key.len() + held.value.len()).sum();
        let fitting = self.target_bytes as u64 * request.limit / (bytes as u64).max(1);
        let limit = fitting.clamp(1, MAX_PAGE_KEYS.min(request.limit * MAX_PAGE_GROWTH));

        let mut key = Bytes::from([&*last.key, b"\0"].concat());
        let cuts = cuts(&request.key, &first.key, &last.key).take_while(|cut| *cut < request.range_end);
        for range_end in cuts.chain([request.range_end.clone()]) {
            self.add(RangeRequest { key, range_end: range_end.clone(), limit, ..request });
            key = range_end;
        }
    }
}

/// Where to divide the keys that follow a page, in rising order. The page was asked for from `start`, and goes from
/// `first` to `last`.
///
/// For each request etcd counts all keys of its range, so small pages of one long range would take quadratic time.
/// The cuts are where the keys end that begin as the page's keys do, and where those end that begin as `start` does.
/// After `app-1200` to `app-1327`, asked for from `app-12`, the cut is at `app-2`. A useless cut costs one empty reply.
fn cuts(start: &[u8], first: &[u8], last: &[u8]) -> impl Iterator<Item = Bytes> {
    let shared_with_last = |key: &[u8]| key.iter().zip(last).take_while(|(own, other)| own == other).count();
    let of_page = shared_with_last(first);
    // The last byte of `start` belongs to no key: it was raised for a cut, or added to pass the previous page.
    let of_start = shared_with_last(start).min(start.len().saturating_sub(1));
    let mut lengths = vec![of_page, of_page.min(of_start + 1), of_page.min(of_start)];
    lengths.dedup();
    let prefixes = lengths.into_iter().filter(|length| *length < last.len()).filter_map(|length| last.get(..length));
    prefixes.filter_map(end_of_prefix)
}

/// The first key past all that have this prefix, unless it ends in the highest byte.
fn end_of_prefix(prefix: &[u8]) -> Option<Bytes> {
    let (last_byte, others) = prefix.split_last()?;
    Some([others, &[last_byte.checked_add(1)?]].concat().into())
}

#[cfg(test)]
mod tests;
