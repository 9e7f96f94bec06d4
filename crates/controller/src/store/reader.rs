//! One worker's view of the store. All that it reads, it is woken for.

use std::collections::HashSet;
use std::sync::Arc;

use machinery::json::kind_of;
use machinery::metadata;
use oam::render::Reference;
use oam::resolve::{CONFIGURATION, Capability, Definitions, Library};
use serde_json::Value;
use tokio::sync::Notify;

use super::{Key, Store, Term};
use crate::api::Kind;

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

fn only_in<'a>(these: &'a [Arc<Value>], others: &[Arc<Value>]) -> impl Iterator<Item = &'a Value> {
    let others: HashSet<_> = others.iter().map(Arc::as_ptr).collect();
    these.iter().filter(move |each| !others.contains(&Arc::as_ptr(each))).map(Arc::as_ref)
}

impl Library for Reader {
    fn platform_namespaces(&self) -> &[String] {
        &self.store.platform_namespaces
    }

    fn definitions(&self, namespace: &str) -> Arc<Definitions> {
        let sources = self.all(Term::Definitions(namespace.to_owned()));
        let (held, before) = self.store.definitions.lock().get(namespace).cloned().unwrap_or_default();
        if held.iter().map(Arc::as_ptr).eq(sources.iter().map(Arc::as_ptr)) {
            return before;
        }
        let gone = only_in(&held, &sources).map(|source| (kind_of(source), metadata::text(source, "name")));
        let gone: HashSet<_> = gone.collect();
        let new = only_in(&sources, &held).filter_map(Capability::read).map(Arc::new).collect();
        let definitions = Arc::new(before.changed(|each| gone.contains(&(each.kind, &*each.name)), new));
        match sources.is_empty() {
            true => self.store.definitions.lock().remove(namespace),
            false => self.store.definitions.lock().insert(namespace.to_owned(), (sources.into(), definitions.clone())),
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

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tokio_util::sync::CancellationToken;

    use super::*;

    #[tokio::test]
    async fn only_a_definition_that_has_changed_is_read_again() {
        let never_called = kube::Client::try_from(kube::Config::new("http://127.0.0.1:0".parse().unwrap())).unwrap();
        let (store, _arrivals) = Store::new(never_called, Vec::new(), CancellationToken::new());
        let reader = Reader::new(store.clone());
        let set = |name: &str, applies_to: Option<&str>| {
            let key = Key { kind: Arc::new(Kind::own("Trait")), namespace: "ns".into(), name: name.into() };
            let metadata = json!({"namespace": "ns", "name": name});
            store.set(
                key,
                applies_to.map(|to| json!({"kind": "Trait", "metadata": metadata, "spec": {"appliesTo": [to]}})),
            );
            reader.definitions("ns").all().to_vec()
        };
        let bystander = set("a", Some("kept")).remove(0);
        for (applies_to, expected) in [(Some("x"), &["kept", "x"][..]), (Some("y"), &["kept", "y"]), (None, &["kept"])]
        {
            let all = set("b", applies_to);
            assert_eq!(Vec::from_iter(all.iter().map(|each| &each.applies_to[0])), expected);
            assert!(Arc::ptr_eq(&all[0], &bystander));
        }
    }
}
