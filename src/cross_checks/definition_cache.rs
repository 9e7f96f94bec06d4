//! A cache of each namespace's parsed definitions. A definition is parsed again only after it has been written.

use std::collections::HashMap;
use std::sync::Arc;

use machinery::encoded::Encoded;
use oam::resolve::{Definitions, ParsedDefinitions};
use parking_lot::Mutex;

use super::snapshot::DefinitionsVersion;

/// Above this weight, the cache drops all tenants' namespaces and parses them again as they are needed.
const MAX_TENANT_WEIGHT: usize = 8 << 20;
/// Each entry weighs at least this much, so that the many namespaces without definitions count too.
const EMPTY_WEIGHT: usize = 512;

#[derive(Default)]
pub struct DefinitionCache {
    platform: Mutex<Partition>,
    tenants: Mutex<Partition>,
}

#[derive(Default)]
struct Partition {
    by_namespace: HashMap<String, Arc<CachedNamespace>>,
    weight: usize,
}

#[derive(Default)]
struct CachedNamespace {
    version: DefinitionsVersion,
    parsed: ParsedDefinitions<Encoded>,
    weight: usize,
}

impl DefinitionCache {
    /// Returns a namespace's definitions. `stored` lists them, and is called only if the cached entry has another
    /// version.
    pub fn definitions(
        &self,
        namespace: &str,
        is_platform: bool,
        version: &[u64],
        stored: impl FnOnce() -> Vec<Arc<Encoded>>,
    ) -> Arc<Definitions> {
        let partition = if is_platform { &self.platform } else { &self.tenants };
        let earlier = partition.lock().by_namespace.get(namespace).cloned();
        if let Some(current) = &earlier
            && current.version == version
        {
            return current.parsed.definitions();
        }
        let sources = stored();
        let weight = sources.iter().map(|source| source.json().len()).sum::<usize>() + EMPTY_WEIGHT;
        let parsed = earlier.unwrap_or_default().parsed.updated(sources, |source| source.decode().ok());
        let definitions = parsed.definitions();

        let mut partition = partition.lock();
        partition.weight -= partition.by_namespace.remove(namespace).map_or(0, |replaced| replaced.weight);
        if !is_platform && partition.weight + weight > MAX_TENANT_WEIGHT {
            *partition = Partition::default();
        }
        partition.weight += weight;
        partition
            .by_namespace
            .insert(namespace.to_owned(), Arc::new(CachedNamespace { version: version.to_vec(), parsed, weight }));
        definitions
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const DEFINITION_BYTES: usize = 256 << 10;

    fn stored(name: &str) -> Arc<Encoded> {
        let object = json!({"apiVersion": "v", "kind": "Trait", "metadata": {"name": name}, "spec": {"padding": "a".repeat(DEFINITION_BYTES)}});
        Arc::new(Encoded::from_value(name.into(), 1, object).unwrap())
    }

    #[test]
    fn a_change_to_one_definition_leaves_the_others_as_they_were_read() {
        let cache = DefinitionCache::default();
        let unchanged = stored("a");
        let before = cache.definitions("ns", true, &[1], || vec![unchanged.clone(), stored("b")]);
        assert!(Arc::ptr_eq(&before, &cache.definitions("ns", true, &[1], || panic!("listed again"))));
        let after = cache.definitions("ns", true, &[2], || vec![unchanged.clone(), stored("b")]);
        assert_eq!([0, 1].map(|index| Arc::ptr_eq(&before.all()[index], &after.all()[index])), [true, false]);
        assert_eq!(after.all().len(), 2);
    }

    #[test]
    fn what_is_kept_of_tenants_is_bounded() {
        let cache = DefinitionCache::default();
        for tenant in 0..100 {
            assert_eq!(cache.definitions(&tenant.to_string(), false, &[1], || vec![stored("a")]).all().len(), 1);
            assert!(cache.tenants.lock().by_namespace.len() <= MAX_TENANT_WEIGHT / DEFINITION_BYTES);
        }
    }
}
