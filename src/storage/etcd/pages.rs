//! Reading a range of keys page by page, at one revision.

use std::sync::Arc;

use bytes::Bytes;
use futures::stream::FuturesUnordered;
use futures::{StreamExt, TryStreamExt, stream};

use super::client::{Call, Client};
use super::proto::{self, RangeRequest, RangeResponse};
use crate::storage::backend::{BackendError, Batches, Order, Record, Scan};

/// For all pages in flight. etcd limits a page by count alone, so each count is worked out from the page before.
const TARGET_BYTES: u64 = 8 << 20;
const MAX_PAGE_BYTES: u64 = 4 << 20;
const FIRST_PAGE_KEYS: u64 = 64;
const MAX_PAGE_GROWTH: u64 = 8;
const MAX_PAGE_KEYS: u64 = 10_000;
/// Within one request, etcd waits for its disk once for each value that is not in memory.
const MAX_LANES: usize = 4;

pub fn read(client: Arc<Client>, scan: Scan, revision: u64) -> Batches<Record> {
    let lanes = if scan.order == Order::Any { MAX_LANES } else { 1 };
    let page_bytes = MAX_PAGE_BYTES.min(TARGET_BYTES / lanes as u64);
    let fetch = move |request: RangeRequest| {
        let client = client.clone();
        async move {
            let page: RangeResponse = client.call(Call::Page, proto::RANGE, request.clone()).await?;
            Ok::<_, BackendError>((request, page))
        }
    };
    let first = (!scan.keys.is_empty()).then_some(RangeRequest {
        key: scan.keys.start,
        range_end: scan.keys.end,
        limit: FIRST_PAGE_KEYS,
        revision,
        keys_only: scan.keys_only,
    });
    let in_flight = FuturesUnordered::from_iter(first.map(&fetch));
    let pages = stream::try_unfold((in_flight, fetch), move |(mut in_flight, fetch)| async move {
        let Some((request, page)) = in_flight.try_next().await? else { return Ok(None) };
        in_flight.extend(rest(request, &page, page_bytes, lanes - in_flight.len()).into_iter().map(&fetch));
        Ok(Some((page.kvs.into_iter().map(Record::from).collect(), (in_flight, fetch))))
    });
    pages.boxed()
}

/// At most `parts` requests, which together cover what `request` asked for beyond `page`.
fn rest(request: RangeRequest, page: &RangeResponse, page_bytes: u64, parts: usize) -> Vec<RangeRequest> {
    let Some((first, last)) = page.kvs.first().zip(page.kvs.last()).filter(|_| page.more) else { return Vec::new() };
    let bytes: usize = page.kvs.iter().map(|held| held.key.len() + held.value.len()).sum();
    let fitting = page_bytes * request.limit / (bytes as u64).max(1);
    let limit = fitting.clamp(1, MAX_PAGE_KEYS.min(request.limit * MAX_PAGE_GROWTH));

    let cuts = likely_page_ends(&first.key, &last.key).take(parts - 1).take_while(|cut| *cut < request.range_end);
    let mut key = Bytes::from([&*last.key, b"\0"].concat());
    let part = |range_end: Bytes| {
        let key = std::mem::replace(&mut key, range_end.clone());
        RangeRequest { key, range_end, limit, ..request }
    };
    cuts.chain([request.range_end.clone()]).map(part).collect()
}

/// Rising keys beyond `last`, as far apart as it is from `first`. A wrong guess costs only a small request.
fn likely_page_ends<'a>(first: &[u8], last: &'a [u8]) -> impl Iterator<Item = Bytes> + use<'a> {
    let parting = first.iter().zip(last).enumerate().find(|(_, (from, to))| from < to);
    let parting = parting.and_then(|(at, (from, to))| Some((last.get(..at)?, usize::from(to - from), *to)));
    parting.into_iter().flat_map(|(common, stride, to)| {
        (to..=u8::MAX).skip(1 + stride).step_by(stride).map(move |byte| [common, &[byte]].concat().into())
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::super::proto::KeyValue;
    use super::*;

    fn page(keys: impl IntoIterator<Item = impl Into<Bytes>>, value_bytes: usize) -> RangeResponse {
        let value = Bytes::from(vec![0; value_bytes]);
        let kvs = keys.into_iter().map(|key| KeyValue { key: key.into(), value: value.clone(), ..Default::default() });
        RangeResponse { kvs: kvs.collect(), more: true, ..Default::default() }
    }

    #[test]
    fn pages_grow_with_small_values_and_shrink_with_large() {
        let request = || RangeRequest { limit: 64, ..Default::default() };
        let limit_after = |size| rest(request(), &page(["k"; 64], size), MAX_PAGE_BYTES, 1)[0].limit;
        assert_eq!([10, 1 << 20, 8 << 20].map(limit_after), [512, 3, 1]);
    }

    #[test]
    fn the_rest_is_cut_where_the_next_pages_are_likely_to_end() {
        let request = RangeRequest { limit: 2, range_end: "z".into(), ..Default::default() };
        let parts = rest(request, &page(["app-1200", "app-3400"], 1), MAX_PAGE_BYTES, 3);
        assert_eq!(Vec::from_iter(parts.iter().map(|part| &part.range_end)), ["app-6", "app-8", "z"]);
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn every_key_is_read_once(
            keys in prop::collection::btree_set(prop::collection::vec(prop::sample::select(&[0, 1, 2, 5, 254, 255][..]), 1..5), 0..200),
            parts in 1..=MAX_LANES,
        ) {
            let keys: BTreeSet<Bytes> = keys.into_iter().map(Bytes::from).collect();
            let whole = RangeRequest { range_end: vec![255, 2].into(), limit: 2, ..Default::default() };
            let (mut asked, mut read) = (vec![whole.clone()], Vec::new());
            while let Some(request) = asked.pop() {
                prop_assert!(request.key <= request.range_end);
                let mut within = keys.range(request.key.clone()..request.range_end.clone()).cloned();
                let mut answer = page(within.by_ref().take(request.limit as usize), 0);
                answer.more = within.next().is_some();
                let next = rest(request, &answer, 12, parts);
                prop_assert!(next.len() <= parts);
                asked.extend(next);
                read.extend(answer.kvs.into_iter().map(|held| held.key));
            }
            read.sort();
            prop_assert_eq!(read, Vec::from_iter(keys.range(..whole.range_end).cloned()));
        }
    }
}
