//! One worker's view of the store. All that it reads, it is woken for.

use std::sync::Arc;

use serde_json::Value;
use tokio::sync::Notify;

use super::{Key, Store, Term};
use crate::oam::render::Reference;
use crate::oam::resolve::{CONFIGURATION, Capability, Definitions, Library};
use crate::runtime::api::Kind;

pub struct Reader {
    store: Arc<Store>,
    alarm: Arc<Notify>,
}

impl Reader {
    pub fn new(store: Arc<Store>) -> Self {
        Reader { store, alarm: Arc::default() }
    }

    /// Resolves once something may have changed since it was read.
    pub async fn changed(&self) {
        self.alarm.notified().await;
    }

    pub fn entries(&self, term: Term) -> Vec<(Key, Arc<Value>)> {
        let mut state = self.store.state.lock();
        let found = state.under(&term);
        state.interested.entry(term).or_default().insert(Arc::as_ptr(&self.alarm).addr(), Arc::downgrade(&self.alarm));
        found
    }

    pub fn all(&self, term: Term) -> Vec<Arc<Value>> {
        self.entries(term).into_iter().map(|(_, object)| object).collect()
    }

    pub fn object(&self, namespace: &str, object: &Reference) -> Option<Arc<Value>> {
        self.all(Term::named(&object.api_version, &object.kind, namespace, &object.name)).pop()
    }
}

impl Library for Reader {
    fn platform_namespaces(&self) -> &[String] {
        &self.store.platform_namespaces
    }

    fn definitions(&self, namespace: &str) -> Arc<Definitions> {
        let sources = self.all(Term::Definitions(namespace.to_owned()));
        let is_current = |held: &[Arc<Value>]| held.iter().map(Arc::as_ptr).eq(sources.iter().map(Arc::as_ptr));
        if let Some((_, definitions)) =
            self.store.definitions.lock().get(namespace).filter(|(held, _)| is_current(held))
        {
            return definitions.clone();
        }
        let definitions: Arc<Definitions> =
            Arc::new(sources.iter().filter_map(|source| Capability::read(source)).map(Arc::new).collect());
        match sources.is_empty() {
            true => self.store.definitions.lock().remove(namespace),
            false => self.store.definitions.lock().insert(namespace.to_owned(), (sources, definitions.clone())),
        };
        definitions
    }

    fn get(&self, kind: &str, namespace: &str, name: &str) -> Option<Value> {
        self.all(Term::named(&Kind::own(kind).api_version, kind, namespace, name)).pop().map(Arc::unwrap_or_clone)
    }

    /// They are only for hints, which would change a status whenever a neighbour comes or goes.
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
        let term = namespace
            .filter(|_| kind == CONFIGURATION)
            .map(|namespace| Term::Mentioning(namespace.to_owned(), mention.to_owned()));
        Box::new(term.into_iter().flat_map(|term| self.all(term)).map(Arc::unwrap_or_clone))
    }
}
