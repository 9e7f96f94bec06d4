//! The cache as the resolver's [`Library`].

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use oam::OamKind;
use oam::resolve::{Definitions, Library, ParsedDefinitions};
use parking_lot::Mutex;
use serde_json::Value;

use super::inputs::Inputs;
use crate::engine::cache::{Entry, Key, Reader};
use crate::indexes::{HealthScopeSettings, Index, RevisionSummary};

/// The parsed definitions of each namespace.
#[derive(Default)]
pub struct DefinitionCache(Mutex<HashMap<String, Arc<ParsedDefinitions<Entry>>>>);

impl DefinitionCache {
    /// Returns the definitions of a namespace. Only those that have changed since the last call are parsed.
    pub fn get(&self, reader: &Reader, namespace: &str) -> Arc<Definitions> {
        let sources = reader.list(Index::Definitions { namespace });
        let before = self.0.lock().get(namespace).cloned().unwrap_or_default();
        if before.is_current(&sources) {
            return before.definitions();
        }
        if sources.is_empty() {
            self.0.lock().remove(namespace);
            return Arc::default();
        }
        let parsed = Arc::new(before.updated(sources, Entry::decode));
        self.0.lock().insert(namespace.to_owned(), parsed.clone());
        parsed.definitions()
    }
}

/// What one rendering has looked up.
#[derive(Default)]
pub struct Lookups {
    pub inputs: Inputs,
    /// The revisions that exist but whose content has not been fetched. They have looked missing, so a rendering
    /// that has met one must be thrown away.
    pub unfetched_revisions: BTreeMap<Key, Arc<Entry>>,
}

/// A library for one rendering, which records what is looked up in it.
pub struct RecordingLibrary<'a> {
    pub reader: &'a Reader,
    pub platform_namespaces: &'a [String],
    pub definitions: &'a DefinitionCache,
    pub lookups: RefCell<Lookups>,
}

impl RecordingLibrary<'_> {
    fn content_of(&self, entry: Arc<Entry>) -> Option<Value> {
        if let Some(HealthScopeSettings(settings)) = entry.summary() {
            return Some(settings.clone());
        }
        let Some(revision) = entry.summary::<RevisionSummary>() else { return entry.decode() };
        let whole = revision.whole();
        if whole.is_none() {
            self.lookups.borrow_mut().unfetched_revisions.insert(entry.key().clone(), entry);
        }
        whole
    }
}

impl Library for RecordingLibrary<'_> {
    fn platform_namespaces(&self) -> &[String] {
        self.platform_namespaces
    }

    fn definitions(&self, namespace: &str) -> Arc<Definitions> {
        self.definitions.get(self.reader, namespace)
    }

    fn get(&self, kind: &str, namespace: &str, name: &str) -> Option<Value> {
        let kind = OamKind::from_name(kind)?;
        let key = Key { kind: kind.into(), namespace: namespace.into(), name: name.into() };
        let found = self.reader.entry(key.id()).and_then(|entry| self.content_of(entry));
        if kind == OamKind::ComponentRevision || OamKind::COMPONENTS.contains(&kind) {
            self.lookups.borrow_mut().inputs.record(key, found.as_ref());
        }
        found
    }

    /// Names are only for hints, and a hint would change a status whenever an unrelated object comes or goes.
    fn names(&self, _: &str, _: &str, _: usize) -> Vec<String> {
        Vec::new()
    }

    /// Rendering asks only for the configurations of its own namespace.
    fn mentioning<'a>(
        &'a self,
        kind: &str,
        namespace: Option<&str>,
        mention: &str,
    ) -> Box<dyn Iterator<Item = Value> + 'a> {
        let entries = match (OamKind::from_name(kind), namespace) {
            (Some(OamKind::ApplicationConfiguration), Some(namespace)) => {
                self.reader.list(Index::Mentioning { namespace, mention })
            }
            _ => Vec::new(),
        };
        Box::new(entries.into_iter().filter_map(|entry| entry.decode()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::client::Kind;
    use crate::client::fake::FakeCluster;
    use crate::engine::testing::{engine_on, settle};

    #[tokio::test(start_paused = true)]
    async fn only_a_definition_that_has_changed_is_parsed_again() {
        let cluster = FakeCluster::new();
        let reader = Reader::new(engine_on(&cluster).await.cache.clone());
        let cache = DefinitionCache::default();
        let kind = Kind::Oam(OamKind::Trait);
        let set = async |name: &str, applies_to: Option<&str>| {
            match applies_to {
                Some(workload) => drop(cluster.put(&kind, name, json!({"spec": {"appliesTo": [workload]}}))),
                None => cluster.remove(&kind, name),
            }
            settle().await;
            cache.get(&reader, FakeCluster::NAMESPACE).all().to_vec()
        };
        let bystander = set("a", Some("kept")).await.remove(0);
        for (applies_to, expected) in [(Some("x"), &["kept", "x"][..]), (Some("y"), &["kept", "y"]), (None, &["kept"])]
        {
            let all = set("b", applies_to).await;
            assert_eq!(Vec::from_iter(all.iter().map(|each| &each.applies_to[0])), expected);
            assert!(Arc::ptr_eq(&all[0], &bystander));
        }
    }
}
