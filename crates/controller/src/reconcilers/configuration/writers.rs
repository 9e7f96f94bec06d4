//! The users who have had a say in the objects of an instance.

use std::collections::BTreeSet;

use machinery::json::kind_of;
use machinery::metadata;
use machinery::user::User;
use oam::configuration_status::{Object, Status};
use oam::history;
use oam::render::{Part, Reference, Rendering, names};
use oam::status::State;

use super::{CONFIGURATION, Reconcile};
use crate::applier::{Authority, UnknownWriter};

impl Reconcile<'_> {
    pub(super) fn authority_for(&self, rendering: &Rendering, part: &Part, object: &Reference) -> Authority {
        if part.grants(object) {
            Authority::Granted
        } else {
            Authority::Writers(self.writers(rendering, &part.authors))
        }
    }

    /// Returns a test of whether the configuration that has a given label may be using an object. Only its status can
    /// say that it is not.
    pub(super) fn use_by_others(&self) -> impl Fn(&str, &Reference) -> bool + Sync + use<> {
        let cache = self.context.reader().cache().clone();
        let namespace = self.namespace().to_owned();
        move |name_label, object| {
            let mut configurations = cache.all_of(&CONFIGURATION).into_iter();
            let other = configurations
                .find(|each| *each.key().namespace == namespace && names::safe(&each.key().name) == name_label);
            let Some(other) = other.and_then(|other| other.decode()) else { return false };
            let is_let_go =
                |entry: &Object| entry.reference().identity() == object.identity() && entry.status == State::Retained;
            !Status::of(&other).objects().any(is_let_go)
        }
    }

    /// Returns the writer of the configuration, and then those of these instances' components and own definitions.
    pub(super) fn writers(
        &self,
        rendering: &Rendering,
        instances: &BTreeSet<usize>,
    ) -> Result<Vec<User>, UnknownWriter> {
        let unknown = |kind: &str, name: &str| UnknownWriter { kind: kind.to_owned(), name: name.to_owned() };
        let instances = || instances.iter().filter_map(|index| rendering.instances.get(*index));
        let components = instances().filter_map(|instance| instance.component.as_ref());
        let mut writers = Vec::new();
        let mut add = |writer: User| {
            if !writers.contains(&writer) {
                writers.push(writer);
            }
        };
        for object in std::iter::once(&self.configuration).chain(components) {
            let recorded = history::writers(object);
            for writer in recorded.ok_or_else(|| unknown(kind_of(object), metadata::text(object, "name")))? {
                add(writer);
            }
        }
        for definition in instances().flat_map(|instance| &instance.own_definitions) {
            let recorded = definition.writer.as_deref().and_then(User::from_record);
            add(recorded.ok_or_else(|| unknown(definition.kind.name(), &definition.name))?);
        }
        Ok(writers)
    }
}
