//! A value put together from several places, which remembers where each part was written.

use machinery::decode::stored_json;
use machinery::field::{Place, Step};
use machinery::json_schema::{Finding, Flaw};
use machinery::metadata::set_field;
use serde_json::{Map, Value};

use super::container::Container;
use crate::field_path::{self, SetError};

pub struct Assembly {
    pub value: Value,
    pub place: Place,
    origins: Vec<Origin>,
    /// These paths are not demanded, because something fills them in later.
    pub supplied: Vec<Vec<Step>>,
    /// The values that stand at these paths now are not the ones that will be used.
    placeholders: Vec<Vec<Step>>,
    /// The values at these paths were made only to hold placeholders.
    scaffolding: Vec<Vec<Step>>,
}

struct Origin {
    at: Vec<Step>,
    place: Place,
    /// Where its name was written, if that is another field.
    name: Option<Place>,
    /// Whether a string from there may spell a value of another type.
    is_text: bool,
}

pub fn field(name: &str) -> Step {
    Step::Field(name.to_owned())
}

impl Assembly {
    pub fn new(value: Value, place: Place) -> Self {
        Assembly { value, place, origins: vec![], supplied: vec![], placeholders: vec![], scaffolding: vec![] }
    }

    /// Notes that the value at `at` comes from a source that may hold only text.
    pub fn trace(&mut self, at: Vec<Step>, place: Place, name: Option<Place>) {
        self.origins.push(Origin { at, place, name, is_text: true });
    }

    pub fn supply(&mut self, at: Vec<Step>) {
        self.supplied.push(at);
    }

    /// The runtime makes the field, and so its parent, whose other fields are then demanded.
    pub fn supply_with_parent(&mut self, at: Vec<Step>) {
        let parent = at.split_last().map_or(&[][..], |(_, parent)| parent);
        if let Ok((absent @ Value::Null, existing)) = field_path::make(&mut self.value, parent) {
            *absent = Map::new().into();
            self.scaffolding.extend(parent.get(..=existing).map(<[Step]>::to_vec));
        }
        self.supplied.push(at);
    }

    /// An empty string does not count: it is how a blank to fill in is often written.
    pub fn holds(&mut self, at: &[Step]) -> bool {
        field_path::get_mut(&mut self.value, at).is_some_and(|value| !value.is_null() && *value != "")
    }

    pub fn disregard(&mut self, at: Vec<Step>) {
        self.placeholders.push(at);
    }

    /// Whether the named value will be known only once the application runs.
    pub fn is_pending(&self, name: &str) -> bool {
        self.placeholders.iter().any(|at| matches!(at.as_slice(), [Step::Field(only)] if only == name))
    }

    /// Makes room for a value that arrives later, so that its path is checked now.
    pub fn reserve(&mut self, at: Vec<Step>, place: &Place, container: Container<'_>) -> Result<(), SetError> {
        let (_, existing) = field_path::make(&mut self.value, &at)?;
        if let Some(created) = at.get(..=existing) {
            let place = place.within(container).at(created);
            self.origins.push(Origin { at: created.to_vec(), place, name: None, is_text: false });
            self.scaffolding.push(created.to_vec());
        }
        self.supplied.push(at.clone());
        self.placeholders.push(at);
        Ok(())
    }

    pub fn set(
        &mut self,
        at: Vec<Step>,
        value: Value,
        place: &Place,
        container: Container<'_>,
    ) -> Result<(), SetError> {
        *field_path::make(&mut self.value, &at)?.0 = value;
        self.scaffolding.retain(|created| !at.starts_with(created));
        let place = place.within(container).at(at.as_slice());
        self.trace(at, place, None);
        Ok(())
    }

    pub fn reserve_name(&mut self, name: &str) {
        set_field(&mut self.value, name, Some(Value::Null));
        for paths in [&mut self.supplied, &mut self.placeholders, &mut self.scaffolding] {
            paths.push(vec![field(name)]);
        }
    }

    /// Turns properties into the object that has them as its spec.
    pub fn into_spec(mut self) -> Self {
        let origins = self.origins.iter_mut().map(|origin| &mut origin.at);
        let paths = [&mut self.supplied, &mut self.placeholders, &mut self.scaffolding].into_iter().flatten();
        origins.chain(paths).for_each(|at| at.insert(0, field("spec")));
        let whole = Origin { at: vec![field("spec")], place: self.place.clone(), name: None, is_text: false };
        self.origins.insert(0, whole);
        self.value = Map::from_iter([("spec".to_owned(), self.value)]).into();
        self
    }

    /// Parts an object into what is left of it and its spec, as properties.
    pub fn take_spec(mut self) -> (Value, Self) {
        let spec = [field("spec")];
        self.place = self.place_of(&spec);
        let enter = |at: &mut Vec<Step>| at.starts_with(&spec) && at.drain(..1).count() == 1;
        self.origins.retain_mut(|origin| enter(&mut origin.at));
        for paths in [&mut self.supplied, &mut self.placeholders, &mut self.scaffolding] {
            paths.retain_mut(enter);
        }
        let properties =
            self.value.as_object_mut().and_then(|fields| fields.remove("spec")).filter(|spec| !spec.is_null());
        (std::mem::replace(&mut self.value, properties.unwrap_or_else(|| Map::new().into())), self)
    }

    fn origin(&self, at: &[Step]) -> Option<&Origin> {
        self.origins.iter().filter(|origin| at.starts_with(&origin.at)).max_by_key(|origin| origin.at.len())
    }

    pub fn place_of(&self, at: &[Step]) -> Place {
        match self.origin(at) {
            Some(origin) => origin.place.at(at.get(origin.at.len()..).unwrap_or_default()),
            None => self.place.at(at),
        }
    }

    pub fn place_of_name(&self, at: &[Step]) -> Place {
        let written = self.origins.iter().filter(|origin| origin.at == at).find_map(|origin| origin.name.clone());
        written.unwrap_or_else(|| match at.split_last() {
            Some((name, parent)) if self.origin(at).is_some_and(|origin| origin.is_text) => {
                self.place_of(parent).at(std::slice::from_ref(name))
            }
            _ => self.place_of(at),
        })
    }

    /// Replaces a string of the wrong type with the value that it spells.
    pub fn parse_text(&mut self, finding: &Finding, all_is_text: bool) -> bool {
        let is_text = all_is_text || self.origin(&finding.at).is_some_and(|origin| origin.is_text);
        let Some(given) = field_path::get_mut(&mut self.value, &finding.at) else { return false };
        let spelled = given.as_str().filter(|_| is_text && finding.flaw == Flaw::WrongType);
        let spelled = spelled.and_then(|text| stored_json(text.as_bytes()).ok());
        spelled.filter(|value| !value.is_string() && !value.is_null()).map(|value| *given = value).is_some()
    }

    pub fn is_excused(&self, Finding { at, flaw, .. }: &Finding) -> bool {
        let is_related = |other: &Vec<Step>| at.starts_with(other) || other.starts_with(at);
        match flaw {
            Flaw::Missing => self.supplied.iter().chain(&self.placeholders).any(is_related),
            // Of a field that is only reserved, all that can be wrong is its name.
            Flaw::Invalid if self.scaffolding.contains(at) => false,
            Flaw::Invalid | Flaw::WrongType => self.is_placeholder(at),
            Flaw::Undeclared => at.split_last().is_some_and(|(_, parent)| self.is_placeholder(parent)),
        }
    }

    pub fn is_placeholder(&self, at: &[Step]) -> bool {
        self.placeholders.iter().any(|placeholder| at.starts_with(placeholder))
    }

    /// What tracing one path to its origin costs grows with this.
    pub fn paths(&self) -> usize {
        self.origins.len() + self.supplied.len() + self.placeholders.len() + self.scaffolding.len()
    }

    pub fn finish(mut self) -> Value {
        for at in self.scaffolding.iter().rev() {
            field_path::remove(&mut self.value, at);
        }
        self.value
    }
}
