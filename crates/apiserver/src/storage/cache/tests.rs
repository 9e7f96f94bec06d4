//! The cache's bounds and indexes, at sizes that would be slow to reach through a backend.

use std::time::Duration;

use bytes::Bytes;

use super::*;
use crate::storage::Freshness;
use crate::storage::backend::{Event, Record};
use crate::storage::layout::Layout;
use crate::storage::metrics::Metrics;
use crate::storage::tests::{filter, object};

const COLLECTION: &str = "g/p";
const NOW: WatchStart = WatchStart::Now(Freshness::Cached);

struct Fixture {
    cache: Arc<Cache>,
    layout: Layout,
    metrics: CollectionMetrics,
}

impl Fixture {
    fn new() -> Self {
        let cache = Arc::new(Cache::default());
        let layout = Layout::new("/t").unwrap();
        let metrics = Metrics::register(&prometheus::Registry::new(), "oam").unwrap().collection("g", "p");
        cache.set_metrics(&COLLECTION.into(), metrics.clone());
        cache.install(InitialState::new(1));
        Fixture { cache, layout, metrics }
    }

    /// Puts all the keys at the next revision.
    fn put(&self, keys: &[&str], value: &Bytes) -> Revision {
        let revision = self.cache.progress().revision + 1;
        let record =
            |key| Record { key: self.layout.object_key(COLLECTION, key), value: value.clone(), revision, version: 1 };
        let events: Vec<_> = keys.iter().copied().map(record).map(Event::Put).collect();
        assert!(self.cache.apply(RevisionChanges::decode_all(&self.layout, &events)));
        revision
    }

    fn put_repeatedly(&self, times: usize, value: &Bytes) -> Revision {
        (0..times).map(|_| self.put(&["ns/a"], value)).max().unwrap()
    }

    fn watch(&self, start: WatchStart) -> Result<Watch, Error> {
        self.cache.watch(&COLLECTION.into(), Filter::default(), start)
    }

    fn caught_up_watch(&self) -> Watch {
        let mut watch = self.watch(NOW).unwrap();
        assert!(watch.try_next().is_none());
        watch
    }
}

fn drain(watch: &mut Watch) -> Vec<Revision> {
    let revision = |item| match item {
        WatchItem::Event(_, object) => object.revision(),
        WatchItem::InitialEventsEnd(revision) => revision,
    };
    std::iter::from_fn(|| watch.try_next()).map(revision).collect()
}

/// An object of a mebibyte.
fn large() -> Bytes {
    [&object("")[..], &[b' '; 1 << 20]].concat().into()
}

#[tokio::test]
async fn a_slow_watcher_gets_whole_revisions_without_a_gap_and_is_ended() {
    let fixture = Fixture::new();
    let mut slow = fixture.caught_up_watch();
    let mut quick = fixture.caught_up_watch();
    let filled = fixture.put_repeatedly(4_999, &object(""));
    drain(&mut quick);
    let double = fixture.put(&["ns/a", "ns/b"], &object(""));
    let last = fixture.put_repeatedly(2, &object(""));
    assert_eq!(drain(&mut slow), (2..=filled).chain([double, double]).collect::<Vec<_>>());
    let later = fixture.put_repeatedly(1, &object(""));
    assert_eq!(slow.bookmark(), None);
    assert_eq!(slow.next().await.unwrap_err(), WatchEnd::TooSlow);
    assert_eq!(drain(&mut quick), [double, double, last - 1, last, later]);
    assert_eq!(fixture.metrics.terminated_watchers.get(), 1);
}

#[tokio::test]
async fn queues_and_history_are_bounded_in_bytes() {
    let fixture = Fixture::new();
    let mut watch = fixture.caught_up_watch();
    let last = fixture.put_repeatedly(70, &large());
    assert_eq!(drain(&mut watch).len(), 17);
    assert_eq!(watch.next().await.unwrap_err(), WatchEnd::TooSlow);
    assert_eq!(fixture.watch(WatchStart::After(1)).err(), Some(Error::Expired { requested: 1, oldest: last - 63 }));
}

#[test]
fn a_backlog_may_build_behind_initial_events() {
    let fixture = Fixture::new();
    let first = fixture.put_repeatedly(1, &object(""));
    let mut watch = fixture.watch(WatchStart::Snapshot(Freshness::Cached)).unwrap();
    let last = fixture.put_repeatedly(6_000, &object(""));
    assert_eq!(drain(&mut watch), [first].into_iter().chain(first..=last).collect::<Vec<_>>());
    assert_eq!(watch.bookmark(), Some(last));
}

#[tokio::test(start_paused = true)]
async fn history_lasts_75_seconds_and_then_keeps_only_its_end() {
    let fixture = Fixture::new();
    let last = fixture.put_repeatedly(150, &object(""));
    tokio::time::advance(Duration::from_secs(75)).await;
    fixture.cache.trim();
    assert_eq!(drain(&mut fixture.watch(WatchStart::After(1)).unwrap()).len(), 150);

    tokio::time::advance(Duration::from_secs(1)).await;
    fixture.cache.trim();
    let oldest = last - 100;
    assert_eq!(drain(&mut fixture.watch(WatchStart::After(oldest)).unwrap()).len(), 100);
    let expired = Some(Error::Expired { requested: oldest - 1, oldest });
    assert_eq!(fixture.watch(WatchStart::After(oldest - 1)).err(), expired);
    assert_eq!(fixture.cache.contents(COLLECTION, Some(oldest - 1)).err(), expired);
}

#[test]
fn a_long_list_is_a_snapshot_with_or_without_the_index() {
    let fixture = Fixture::new();
    let key = |index: usize| format!("ns{}/{index:04}", index % 2);
    for index in 0..2_048 {
        fixture.put(&[&key(index)], &object(&format!("third={},all=1", index % 3)));
    }
    let (_, contents) = fixture.cache.contents(COLLECTION, None).unwrap();
    for index in 0..100 {
        fixture.put(&[&key(index)], &object(""));
    }
    let check = |namespace, labels, wanted: fn(&usize) -> bool| {
        let mut expected: Vec<_> = (0..2_048).filter(wanted).map(key).collect();
        expected.sort();
        let items = Items::matching(contents.clone(), filter(namespace, labels, ""), None);
        assert_eq!(items.map(|object| object.key().to_string()).collect::<Vec<_>>(), expected, "{labels}");
    };
    check(None, "", |_| true);
    check(Some("ns0"), "all=1", |index| index % 2 == 0);
    check(None, "all=1,third in (0,2,9)", |index| index % 3 != 1);
    check(Some("ns1"), "third!=1", |index| index % 2 == 1 && index % 3 != 1);
}

#[test]
fn a_change_visits_only_watchers_that_may_match_and_are_still_there() {
    let fixture = Fixture::new();
    let watch = |filter| fixture.cache.watch(&COLLECTION.into(), filter, NOW).unwrap();
    let each = |index| {
        [
            watch(filter(Some(&format!("ns{index}")), "shared=1", "")),
            watch(filter(None, "", &format!("metadata.name=n{index}"))),
            watch(filter(None, &format!("shared=1,own={index}"), "")),
        ]
    };
    let watches: Vec<_> = (0..100).map(each).collect();
    let changed = Encoded::from_stored("ns0/n0".into(), 2, &object("shared=1,own=0")).unwrap();
    let change = CacheEvent::new(2, None, Some(Arc::new(changed))).unwrap();
    let visited = || fixture.cache.state.read().collections[COLLECTION].watchers.candidates(&change).count();
    assert_eq!(visited(), 3);
    drop(watches);
    assert_eq!(visited(), 0);
}

#[test]
fn a_watch_yields_while_its_selector_skips_many_objects() {
    let fixture = Fixture::new();
    let keys = Vec::from_iter((0..1000).map(|index| format!("ns/{index}")));
    let revision = fixture.put(&Vec::from_iter(keys.iter().map(String::as_str)), &object("a=1"));
    let start = WatchStart::Snapshot(Freshness::Cached);
    let mut watch = fixture.cache.watch(&COLLECTION.into(), filter(None, "!a", ""), start).unwrap();
    let mut poll = || watch.poll_next(&mut std::task::Context::from_waker(std::task::Waker::noop()));
    assert!((0..3).all(|_| poll().is_pending()));
    assert!(matches!(poll(), std::task::Poll::Ready(Ok(WatchItem::InitialEventsEnd(end))) if end == revision));
}

#[test]
fn a_count_stays_within_its_namespace_wherever_that_lies_in_the_tree() {
    let fixture = Fixture::new();
    let size = |namespace: usize| namespace % 3 * namespace;
    let keys = (0..100).flat_map(|namespace| (0..size(namespace)).map(move |name| format!("{namespace}/{name:03}")));
    fixture.put(&Vec::from_iter(Vec::from_iter(keys).iter().map(String::as_str)), &object(""));
    let (_, contents) = fixture.cache.contents(COLLECTION, None).unwrap();
    for namespace in 0..100 {
        let count = |after: &str| contents.count_after(Some(&namespace.to_string()), after) as usize;
        assert_eq!([count(""), count("z")], [size(namespace), 0]);
        for last in 0..size(namespace) {
            assert_eq!(count(&format!("{namespace}/{last:03}")), size(namespace) - last - 1);
        }
    }
}

fn large_value() -> Bytes {
    format!(r#"{{"apiVersion":"g/v1","metadata":{{}},"data":"{}"}}"#, "x".repeat(1 << 20)).into()
}

#[test]
fn the_largest_history_is_evicted_first() {
    let fixture = Fixture::new();
    let value = large_value();
    let stored = |collection: &str| fixture.cache.state.read().collections[collection].history.bytes();
    for (collection, times) in [("g/first", 60), ("g/quiet", 5), ("g/second", 60)] {
        for _ in 0..times {
            let key = fixture.layout.object_key(collection, "ns/a");
            let revision = fixture.cache.progress().revision + 1;
            let put = Event::Put(Record { key, value: value.clone(), revision, version: 1 });
            assert!(fixture.cache.apply(RevisionChanges::decode_all(&fixture.layout, &[put])));
        }
    }
    assert_eq!(["g/first", "g/quiet", "g/second"].map(|collection| stored(collection) >> 20).iter().sum::<usize>(), 95);
    assert_eq!(stored("g/quiet") >> 20, 4);
}

#[test]
fn the_longest_backlogs_are_terminated_without_a_gap_and_a_short_one_is_not() {
    let fixture = Fixture::new();
    let value = Bytes::from_static(br#"{"apiVersion":"g/v1","metadata":{}}"#);
    let last = fixture.put_repeatedly(8000, &value);
    let mut recent = fixture.watch(WatchStart::After(last - 10)).unwrap();
    let mut stalled = Vec::from_iter((0..300).map(|_| fixture.watch(WatchStart::After(1)).unwrap()));
    let terminated =
        stalled.iter_mut().map(drain).filter(|seen| seen.len() < 8000).inspect(|seen| assert_eq!(seen, &[2])).count();
    assert!((40..50).contains(&terminated), "{terminated}");
    assert_eq!(fixture.metrics.terminated_watchers.get(), terminated as u64);
    assert_eq!(drain(&mut recent).len(), 10);
}

#[test]
fn stalled_watches_do_not_retain_events_that_history_has_evicted() {
    let fixture = Fixture::new();
    let value = large_value();
    let mut stalled = [(); 2].map(|()| fixture.watch(NOW).unwrap());
    fixture.put_repeatedly(70, &value);
    fixture.cache.trim();
    assert_eq!(stalled.each_mut().map(|watch| drain(watch).len()), [1, 1]);
}

#[test]
fn a_list_keeps_the_index_only_if_it_reads_it() {
    let fixture = Fixture::new();
    fixture.put(&["ns/a"], &object("app=x"));
    let (_, contents) = fixture.cache.contents(COLLECTION, None).unwrap();
    let key = contents.get("ns/a").unwrap().unwrap().key().clone();
    let [whole, selected] =
        ["", "app=x"].map(|labels| Items::matching(contents.clone(), filter(None, labels, ""), None));
    drop(contents);
    fixture.put(&["ns/a"], &object("app=y"));

    // Each entry of an index holds the key.
    let holders = Arc::strong_count(&key);
    assert_eq!(selected.count(), 1);
    assert!(Arc::strong_count(&key) < holders);
    assert_eq!(Vec::from_iter(whole.map(|object| object.labels().get("app") == Some("x"))), [true]);
}
