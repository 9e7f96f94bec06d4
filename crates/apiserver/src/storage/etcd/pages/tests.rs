use futures::{FutureExt, TryStreamExt, future};
use parking_lot::Mutex;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use tokio_util::sync::CancellationToken;

use super::super::Etcd;
use super::super::proto::{KeyValue, RequestOp, TxnRequest, TxnResponse};
use super::*;
use crate::storage::backend::Backend;
use crate::storage::tests::{EtcdRelease, EtcdServer};

const SMALL: usize = 500;
const LARGE: usize = 400_000;
const ORDERS: [Order; 2] = [Order::ByKey, Order::Any];

/// What a scan has cost etcd.
#[derive(Clone, Debug, Default)]
struct Cost {
    requests: usize,
    counted_keys: usize,
    loaded_bytes: usize,
}

fn scan_of_all(order: Order) -> Scan {
    Scan { keys: Bytes::from_static(&[0])..Bytes::from_static(&[255, 2]), at: None, keys_only: false, order }
}

/// Scans a model of etcd that holds values of these sizes, and checks the pages.
fn scan_model(sizes: &BTreeMap<Bytes, usize>, order: Order) -> Cost {
    let zeros = Bytes::from(vec![0; sizes.values().copied().max().unwrap_or(0)]);
    let stored =
        |(key, size): (&Bytes, &usize)| KeyValue { key: key.clone(), value: zeros.slice(..size), ..Default::default() };
    let stored: Vec<KeyValue> = sizes.iter().map(stored).collect();
    let cost = Arc::new(Mutex::new(Cost::default()));
    let shared_cost = cost.clone();
    let fetch = move |request: RangeRequest, max_bytes: usize| {
        let index_of = |key: &Bytes| stored.partition_point(|stored| stored.key < key);
        let in_range = &stored[index_of(&request.key)..index_of(&request.range_end)];
        let kvs = Vec::from_iter(in_range.iter().take(request.limit as usize).cloned());
        let bytes: usize = kvs.iter().map(|stored| stored.value.len()).sum();
        let mut cost = shared_cost.lock();
        cost.requests += 1;
        cost.counted_keys += in_range.len();
        cost.loaded_bytes += bytes;
        let page = RangeResponse { more: kvs.len() < in_range.len(), kvs, ..Default::default() };
        future::ready(if bytes > max_bytes { Err(BackendError::TooLarge) } else { Ok(page) })
    };
    let pages = read_with(fetch, scan_of_all(order), 1).try_collect().now_or_never().unwrap().unwrap();
    check_pages(pages, sizes, order);
    cost.lock().clone()
}

fn check_pages(pages: Vec<Vec<Record>>, sizes: &BTreeMap<Bytes, usize>, order: Order) {
    let bound = if order == Order::Any { 4 << 20 } else { 8 << 20 };
    for page in &pages {
        let bytes: usize = page.iter().map(|record| record.value.len()).sum();
        assert!(page.len() == 1 || bytes <= bound, "a page of {bytes} bytes");
    }
    let mut read = Vec::from_iter(pages.into_iter().flatten().map(|record| (record.key, record.value.len())));
    if order == Order::Any {
        read.sort();
    }
    let in_scan = sizes.range(scan_of_all(order).keys).map(|(key, size)| (key.clone(), *size));
    assert!(read.into_iter().eq(in_scan), "each key must be read once, and in order if that is asked for");
}

fn numbered(count: usize, size: impl Fn(usize) -> usize) -> BTreeMap<Bytes, usize> {
    (0..count).map(|index| (format!("/oam/components/default/app-{index:05}").into(), size(index))).collect()
}

#[test]
fn large_values_in_any_order_are_loaded_only_a_few_times() {
    let layouts = [
        numbered(21_500, |index| if index < 20_000 { SMALL } else { LARGE }),
        numbered(21_500, |index| if index < 1500 { LARGE } else { SMALL }),
        numbered(10_000, |index| if index % 500 < 400 { SMALL } else { LARGE }),
        numbered(10_000, |index| if index % 10 == 0 { LARGE } else { SMALL }),
    ];
    for sizes in &layouts {
        let stored_bytes: usize = sizes.values().sum();
        for order in ORDERS {
            let cost = scan_model(sizes, order);
            assert!(cost.loaded_bytes <= 4 * stored_bytes, "{cost:?} for {stored_bytes} bytes");
        }
    }
}

#[test]
fn small_values_take_few_requests_and_little_counting() {
    const COUNT: usize = 100_000;
    let scrambled = |number: usize| (number as u32).wrapping_mul(2_654_435_761);
    let namings: [&dyn Fn(usize) -> String; 5] = [
        &|index| format!("default/app-{index}"),
        &|index| format!("default/{:08x}", scrambled(index)),
        &|index| format!("team-{:03}/app-{}", index / 200, index % 200),
        &|index| format!("team-{:08x}/app-{}", scrambled(index / 200), index % 200),
        &|index| format!("team-{:08x}/app-{}", scrambled(index / 10), index % 10),
    ];
    for name in namings {
        let sizes = (0..COUNT).map(|index| (format!("/oam/components/{}", name(index)).into(), SMALL)).collect();
        for order in ORDERS {
            let cost = scan_model(&sizes, order);
            println!("{} {cost:?}", name(1));
            // Pages of one undivided range would have etcd count each key 390 times.
            assert!(cost.counted_keys <= 60 * COUNT, "{cost:?} for names like {}", name(1));
            assert!(cost.requests <= COUNT / 50, "{cost:?} for names like {}", name(1));
        }
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_key_is_read_once(
        sizes in prop::collection::btree_map(
            prop::collection::vec(prop::sample::select(&[0, 1, 2, 5, 254, 255][..]), 1..5).prop_map(Bytes::from),
            prop::sample::select(&[0, SMALL, LARGE, LARGE, 9 << 20][..]),
            0..200,
        ),
        order in prop::sample::select(&ORDERS[..]),
    ) {
        scan_model(&sizes, order);
    }
}

#[tokio::test]
async fn large_values_after_small_ones_come_in_small_pages_from_etcd() {
    let sizes = numbered(1060, |index| if index < 1000 { SMALL } else { LARGE });
    for release in [EtcdRelease::Old, EtcdRelease::Current] {
        let server = EtcdServer::start(release, &[]).await;
        let etcd = Etcd::open(&server.config(), &CancellationToken::new()).unwrap();
        let entries = Vec::from_iter(&sizes);
        let (small, large) = entries.split_at(1000);
        for batch in small.chunks(100).chain(large.chunks(3)) {
            let puts = batch.iter().map(|&(key, &size)| RequestOp::put(key.clone(), vec![0; size].into()));
            let request = TxnRequest { success: puts.collect(), ..Default::default() };
            let _: TxnResponse = etcd.client.call(CallKind::Write, proto::TXN, request).await.unwrap();
        }
        for order in ORDERS {
            let pages = etcd.scan(scan_of_all(order)).await.unwrap().pages;
            check_pages(pages.try_collect().await.unwrap(), &sizes, order);
        }
    }
}
