//! Each namespace's definitions, read once and kept until they are written again.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use machinery::encoded::Encoded;
use oam::resolve::{Capability, Definitions};
use parking_lot::Mutex;

use super::snapshot::Edition;

/// Past this weight, what is kept of tenants' namespaces is dropped and read again as it is needed.
const MAX_TENANT_WEIGHT: usize = 8 << 20;
/// What a definition with patterns weighs beside its JSON, since they are kept compiled.
const PATTERNS_WEIGHT: usize = 256 << 10;
/// Most namespaces have no definitions, and that is kept too.
const EMPTY_WEIGHT: usize = 512;

#[derive(Default)]
pub struct Shelves {
    platform: Mutex<Kept>,
    tenants: Mutex<Kept>,
}

#[derive(Default)]
struct Kept {
    by_namespace: HashMap<String, Arc<Shelf>>,
    weight: usize,
}

struct Shelf {
    edition: Edition,
    read: Vec<Read>,
    definitions: Arc<Definitions>,
    weight: usize,
}

#[derive(Clone)]
struct Read {
    source: Arc<Encoded>,
    capability: Arc<Capability>,
    weight: usize,
}

impl Read {
    fn of(source: Arc<Encoded>) -> Option<Self> {
        let has_patterns = str::from_utf8(source.json()).is_ok_and(|json| json.contains("pattern"));
        let weight = source.json().len() + if has_patterns { PATTERNS_WEIGHT } else { 0 };
        Some(Read { capability: Arc::new(Capability::read(&source.decode().ok()?)?), source, weight })
    }
}

impl Shelves {
    pub fn definitions(
        &self,
        namespace: &str,
        is_platform: bool,
        edition: &[u64],
        stored: impl FnOnce() -> Vec<Arc<Encoded>>,
    ) -> Arc<Definitions> {
        let kept = if is_platform { &self.platform } else { &self.tenants };
        let earlier = kept.lock().by_namespace.get(namespace).cloned();
        if let Some(current) = earlier.as_ref().filter(|shelf| shelf.edition == edition) {
            return current.definitions.clone();
        }
        let mut unseen: HashMap<_, _> =
            earlier.iter().flat_map(|shelf| &shelf.read).map(|read| (Arc::as_ptr(&read.source), read)).collect();
        let mut new = Vec::new();
        let reread = |source: Arc<Encoded>| match unseen.remove(&Arc::as_ptr(&source)) {
            Some(known) => Some(known.clone()),
            None => Read::of(source).inspect(|read| new.push(read.capability.clone())),
        };
        let read: Vec<Read> = stored().into_iter().filter_map(reread).collect();
        let gone: HashSet<_> = unseen.values().map(|read| Arc::as_ptr(&read.capability)).collect();
        let before = earlier.as_ref().map(|shelf| shelf.definitions.clone()).unwrap_or_default();
        let definitions = Arc::new(before.changed(|each| gone.contains(&Arc::as_ptr(each)), new));

        let weight = read.iter().map(|read| read.weight).sum::<usize>() + EMPTY_WEIGHT;
        let mut kept = kept.lock();
        kept.weight -= kept.by_namespace.remove(namespace).map_or(0, |replaced| replaced.weight);
        if !is_platform && kept.weight + weight > MAX_TENANT_WEIGHT {
            *kept = Kept::default();
        }
        kept.weight += weight;
        kept.by_namespace.insert(
            namespace.to_owned(),
            Arc::new(Shelf { edition: edition.to_vec(), read, definitions: definitions.clone(), weight }),
        );
        definitions
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn stored(name: &str) -> Arc<Encoded> {
        let object = json!({"apiVersion": "v", "kind": "Trait", "metadata": {"name": name}, "spec": {"properties": "{\"pattern\": \"a\"}"}});
        Arc::new(Encoded::from_value(name.into(), 1, object).unwrap())
    }

    #[test]
    fn a_change_to_one_definition_leaves_the_others_as_they_were_read() {
        let (shelves, unchanged) = (Shelves::default(), stored("a"));
        let before = shelves.definitions("ns", true, &[1], || vec![unchanged.clone(), stored("b")]);
        assert!(Arc::ptr_eq(&before, &shelves.definitions("ns", true, &[1], || panic!("listed again"))));
        let after = shelves.definitions("ns", true, &[2], || vec![unchanged.clone(), stored("b")]);
        assert_eq!([0, 1].map(|index| Arc::ptr_eq(&before.all()[index], &after.all()[index])), [true, false]);
        assert_eq!(after.all().len(), 2);
    }

    #[test]
    fn what_is_kept_of_tenants_is_bounded() {
        let shelves = Shelves::default();
        for tenant in 0..100 {
            assert_eq!(shelves.definitions(&tenant.to_string(), false, &[1], || vec![stored("a")]).all().len(), 1);
            assert!(shelves.tenants.lock().by_namespace.len() <= MAX_TENANT_WEIGHT / PATTERNS_WEIGHT);
        }
    }
}
