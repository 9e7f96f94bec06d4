//! Random writes, with every list, page and watch checked against a plain map.

use std::collections::BTreeMap;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::*;

on_every_backend!(lists_pages_and_watches_agree_with_a_model);

const SEED: u64 = 1;
const WRITES: usize = 300;
/// The keys of these namespaces sort on either side of `a/`.
const NAMESPACES: [&str; 3] = ["a", "a-b", "a0"];
const NAMES: [&str; 5] = ["m", "m-n", "mn", "o", "p"];
const LABELS: [&str; 6] = ["", "x=1", "x=2", "x=1,y=1", "x=3,y=2", "y=1"];
const LABEL_SELECTORS: [&str; 9] = ["", "", "x=1", "x in (1,3)", "x!=1", "y", "!x", "x=1,y=1", "x>1"];
const FIELD_SELECTORS: [&str; 6] = ["", "", "", "metadata.name=m", "metadata.namespace=a", "metadata.name!=m"];

type Model = BTreeMap<String, Encoded>;
type Summary = Vec<(String, Revision)>;

fn random_filter(random: &mut StdRng) -> Filter {
    let namespace = NAMESPACES.choose(random).copied().filter(|_| random.random_bool(0.4));
    filter(namespace, LABEL_SELECTORS.choose(random).unwrap(), FIELD_SELECTORS.choose(random).unwrap())
}

fn matches(model: &Model, filter: &Filter) -> Summary {
    let matching = model.iter().filter(|(_, object)| filter.matches(object));
    matching.map(|(key, object)| (key.clone(), object.revision())).collect()
}

/// Builds a copy of the matching objects from a watch, as a controller's informer does.
struct Informer {
    filter: Filter,
    watch: Watch,
    stored: BTreeMap<String, Revision>,
    /// No event may have this revision or an earlier one. It is `None` during the initial events.
    seen: Option<Revision>,
}

impl Informer {
    fn take(&mut self, at_most: usize) {
        for item in std::iter::from_fn(|| self.watch.try_next()).take(at_most) {
            let (kind, object) = match item {
                WatchItem::Event(kind, object) => (kind, object),
                WatchItem::InitialEventsEnd(revision) => {
                    assert_eq!(self.seen.replace(revision), None);
                    continue;
                }
            };
            if let Some(seen) = &mut self.seen {
                assert!(std::mem::replace(seen, object.revision()) < object.revision());
            }
            assert!(self.filter.matches(&object));
            let before = match kind {
                EventKind::Deleted => self.stored.remove(&**object.key()),
                EventKind::Added | EventKind::Modified => {
                    self.stored.insert(object.key().to_string(), object.revision())
                }
            };
            assert_eq!(before.is_none(), kind == EventKind::Added);
        }
    }

    async fn reconnect(&mut self, replica: &Replica) {
        if let Some(bookmark) = self.watch.bookmark() {
            assert!(self.seen.replace(bookmark).unwrap() <= bookmark);
            self.watch = replica.things.watch(self.filter.clone(), WatchStart::After(bookmark)).await.unwrap();
        }
    }
}

async fn write(replica: &Replica, model: &mut Model, random: &mut StdRng) -> Revision {
    let key = format!("{}/{}", NAMESPACES.choose(random).unwrap(), NAMES.choose(random).unwrap());
    let labels = LABELS.choose(random).unwrap();
    let revision = match model.remove(&key) {
        Some(old) if random.random_bool(0.3) => return replica.delete(&key, old.revision()).await,
        Some(old) => replica.update(&key, old.revision(), labels).await,
        None => replica.create(&key, labels).await,
    };
    model.insert(key.clone(), Encoded::from_stored(key.into(), revision, &object(labels)).unwrap());
    revision
}

async fn check_pages(replica: &Replica, filter: &Filter, revision: Revision, limit: usize, expected: &Summary) {
    let mut after = None;
    let mut rest = &expected[..];
    loop {
        let request = PageRequest { after, limit: Some(limit) };
        let listing = replica.things.list(filter, ListAt::Exactly(revision), request).await.unwrap();
        let page;
        (page, rest) = rest.split_at(limit.min(rest.len()));
        assert_eq!(summary(listing.items), page, "{filter:?} at {revision}");
        assert_eq!(listing.next_after.is_some(), !rest.is_empty());
        assert_eq!(listing.remaining, Some(rest.len() as u64).filter(|count| *count > 0 && !filter.has_selectors()));
        after = listing.next_after;
        if after.is_none() {
            return;
        }
    }
}

async fn lists_pages_and_watches_agree_with_a_model(storage: TestStorage) {
    let replica = storage.replica().await;
    let mut random = StdRng::seed_from_u64(SEED);
    let mut model = Model::new();
    let mut informers = Vec::new();
    let mut past = Vec::new();
    for _ in 0..WRITES {
        let revision = write(&replica, &mut model, &mut random).await;
        let filter = random_filter(&mut random);
        past.push((revision, filter.clone(), matches(&model, &filter)));
        if random.random_bool(0.2) {
            let watch = replica.things.watch(filter.clone(), WatchStart::Snapshot(Freshness::Cached)).await.unwrap();
            informers.push(Informer { filter, watch, stored: BTreeMap::new(), seen: None });
        }
        for informer in &mut informers {
            match random.random_range(0..10) {
                0 => informer.reconnect(&replica).await,
                1..4 => informer.take(random.random_range(0..6)),
                _ => {}
            }
        }
    }

    for mut informer in informers {
        let fresh = summary(replica.things.list(&informer.filter, LATEST, PageRequest::default()).await.unwrap().items);
        assert_eq!(fresh, matches(&model, &informer.filter));
        informer.take(usize::MAX);
        assert_eq!(informer.stored.into_iter().collect::<Summary>(), fresh, "{:?}", informer.filter);
    }
    for (revision, filter, expected) in past {
        check_pages(&replica, &filter, revision, random.random_range(1..6), &expected).await;
    }
}
