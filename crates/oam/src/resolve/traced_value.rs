//! A value that is put together from several fields, and that remembers where each piece was written.

use machinery::decode::stored_json;
use machinery::field::{Place, Step};
use machinery::json_schema::{Finding, FindingKind};
use machinery::metadata::set_field;
use serde_json::{Map, Value};

use super::container::Container;
use crate::field_path::{self, SetError};

/// A value under construction. A finding at any path in it can be traced to the field that the user has to change.
pub struct TracedValue {
    pub value: Value,
    /// Where the value as a whole was written.
    pub place: Place,
    origins: Vec<ValueOrigin>,
    /// These paths are not required, because something fills them in later.
    pub supplied: Vec<Vec<Step>>,
    /// The values that stand at these paths now are not the ones that will be used.
    placeholders: Vec<Vec<Step>>,
    /// The values at these paths were made only to hold placeholders.
    placeholder_parents: Vec<Vec<Step>>,
}

struct ValueOrigin {
    at: Vec<Step>,
    place: Place,
    /// Where the name of the value was written, if that is another field.
    name: Option<Place>,
    /// Whether a string from this origin may be parsed as JSON, to give a value of another type.
    is_text: bool,
}

/// Returns the step to the field `name`.
pub fn field(name: &str) -> Step {
    Step::Field(name.to_owned())
}

impl TracedValue {
    /// Starts from a value that was written at `place`.
    pub fn new(value: Value, place: Place) -> Self {
        TracedValue {
            value,
            place,
            origins: vec![],
            supplied: vec![],
            placeholders: vec![],
            placeholder_parents: vec![],
        }
    }

    /// Records that the value at `at` was written at `place`, in a field that may hold only text.
    pub fn trace(&mut self, at: Vec<Step>, place: Place, name: Option<Place>) {
        self.origins.push(ValueOrigin { at, place, name, is_text: true });
    }

    /// Records that something fills in the field at `at` later, so that it is not required.
    pub fn supply(&mut self, at: Vec<Step>) {
        self.supplied.push(at);
    }

    /// Records that the controller creates the field, and therefore its parent. The parent's other fields are then
    /// required.
    pub fn supply_with_parent(&mut self, at: Vec<Step>) {
        let parent = at.split_last().map_or(&[][..], |(_, parent)| parent);
        if let Ok((absent @ Value::Null, existing)) = field_path::make(&mut self.value, parent) {
            *absent = Map::new().into();
            self.placeholder_parents.extend(parent.get(..=existing).map(<[Step]>::to_vec));
        }
        self.supplied.push(at);
    }

    /// Whether a value is written at `at`. An empty string does not count, because users often write one as a
    /// placeholder.
    pub fn has_value_at(&mut self, at: &[Step]) -> bool {
        field_path::get_mut(&mut self.value, at).is_some_and(|value| !value.is_null() && *value != "")
    }

    /// Records that the value at `at` will not be used, so that findings in it are ignored.
    pub fn mark_placeholder(&mut self, at: Vec<Step>) {
        self.placeholders.push(at);
    }

    /// Whether the named value will be known only once the application runs.
    pub fn is_pending(&self, name: &str) -> bool {
        self.placeholders.iter().any(|at| matches!(at.as_slice(), [Step::Field(only)] if only == name))
    }

    /// Creates the path of a value that arrives later, so that the path is checked now.
    pub fn reserve(&mut self, at: Vec<Step>, place: &Place, container: Container<'_>) -> Result<(), SetError> {
        let (_, existing) = field_path::make(&mut self.value, &at)?;
        if let Some(created) = at.get(..=existing) {
            let place = place.within(container).at(created);
            self.origins.push(ValueOrigin { at: created.to_vec(), place, name: None, is_text: false });
            self.placeholder_parents.push(created.to_vec());
        }
        self.supplied.push(at.clone());
        self.placeholders.push(at);
        Ok(())
    }

    /// Sets the field at `at` to a value that was written at `place`.
    pub fn set(
        &mut self,
        at: Vec<Step>,
        value: Value,
        place: &Place,
        container: Container<'_>,
    ) -> Result<(), SetError> {
        *field_path::make(&mut self.value, &at)?.0 = value;
        self.placeholder_parents.retain(|created| !at.starts_with(created));
        let place = place.within(container).at(at.as_slice());
        self.trace(at, place, None);
        Ok(())
    }

    /// Adds a top-level field whose value arrives later.
    pub fn reserve_name(&mut self, name: &str) {
        set_field(&mut self.value, name, Some(Value::Null));
        for paths in [&mut self.supplied, &mut self.placeholders, &mut self.placeholder_parents] {
            paths.push(vec![field(name)]);
        }
    }

    /// Turns properties into the object that has them as its spec.
    pub fn into_spec(mut self) -> Self {
        let origins = self.origins.iter_mut().map(|origin| &mut origin.at);
        let paths = [&mut self.supplied, &mut self.placeholders, &mut self.placeholder_parents].into_iter().flatten();
        origins.chain(paths).for_each(|at| at.insert(0, field("spec")));
        let whole = ValueOrigin { at: vec![field("spec")], place: self.place.clone(), name: None, is_text: false };
        self.origins.insert(0, whole);
        self.value = Map::from_iter([("spec".to_owned(), self.value)]).into();
        self
    }

    /// Splits an object in two: the object without its spec, and the spec as properties.
    pub fn take_spec(mut self) -> (Value, Self) {
        let spec = [field("spec")];
        self.place = self.place_of(&spec);
        let enter = |at: &mut Vec<Step>| {
            let is_in_spec = at.starts_with(&spec);
            if is_in_spec {
                at.remove(0);
            }
            is_in_spec
        };
        self.origins.retain_mut(|origin| enter(&mut origin.at));
        for paths in [&mut self.supplied, &mut self.placeholders, &mut self.placeholder_parents] {
            paths.retain_mut(enter);
        }
        let properties =
            self.value.as_object_mut().and_then(|fields| fields.remove("spec")).filter(|spec| !spec.is_null());
        let rest = std::mem::replace(&mut self.value, properties.unwrap_or_else(|| Map::new().into()));
        (rest, self)
    }

    fn origin(&self, at: &[Step]) -> Option<&ValueOrigin> {
        self.origins.iter().filter(|origin| at.starts_with(&origin.at)).max_by_key(|origin| origin.at.len())
    }

    /// Returns where the value at `at` was written.
    pub fn place_of(&self, at: &[Step]) -> Place {
        match self.origin(at) {
            Some(origin) => origin.place.at(at.get(origin.at.len()..).unwrap_or_default()),
            None => self.place.at(at),
        }
    }

    /// Returns where the name of the field at `at` was written.
    pub fn place_of_name(&self, at: &[Step]) -> Place {
        let written = self.origins.iter().filter(|origin| origin.at == at).find_map(|origin| origin.name.clone());
        written.unwrap_or_else(|| match at.split_last() {
            Some((name, parent)) if self.origin(at).is_some_and(|origin| origin.is_text) => {
                self.place_of(parent).at(std::slice::from_ref(name)).key()
            }
            _ => self.place_of(at).key(),
        })
    }

    /// Replaces a string of the wrong type with the value that it holds as JSON. Returns whether it did.
    pub fn parse_text(&mut self, finding: &Finding, all_is_text: bool) -> bool {
        let is_text = all_is_text || self.origin(&finding.at).is_some_and(|origin| origin.is_text);
        if !is_text || finding.flaw != FindingKind::WrongType {
            return false;
        }
        let Some(given) = field_path::get_mut(&mut self.value, &finding.at) else { return false };
        let Some(text) = given.as_str() else { return false };
        match stored_json(text.as_bytes()) {
            Ok(Value::String(_) | Value::Null) | Err(_) => false,
            Ok(parsed) => {
                *given = parsed;
                true
            }
        }
    }

    /// Whether a finding is about a value that arrives later, and so is not reported.
    pub fn is_ignored(&self, Finding { at, flaw, .. }: &Finding) -> bool {
        let is_related = |other: &Vec<Step>| at.starts_with(other) || other.starts_with(at);
        match flaw {
            FindingKind::Missing => self.supplied.iter().chain(&self.placeholders).any(is_related),
            // A field that is only reserved has no value yet, so the finding is about its name.
            FindingKind::Invalid if self.placeholder_parents.contains(at) => false,
            FindingKind::Invalid | FindingKind::WrongType => self.is_placeholder(at),
            FindingKind::Undeclared | FindingKind::Misspelt => {
                at.split_last().is_some_and(|(_, parent)| self.is_placeholder(parent))
            }
        }
    }

    /// Whether the value at `at` is a placeholder, or is inside one.
    pub fn is_placeholder(&self, at: &[Step]) -> bool {
        self.placeholders.iter().any(|placeholder| at.starts_with(placeholder))
    }

    /// Returns the number of recorded paths. The cost of tracing one path to its origin grows with it.
    pub fn paths(&self) -> usize {
        self.origins.len() + self.supplied.len() + self.placeholders.len() + self.placeholder_parents.len()
    }

    /// Returns the value, without the fields that were created only to hold placeholders.
    pub fn finish(mut self) -> Value {
        for at in self.placeholder_parents.iter().rev() {
            field_path::remove(&mut self.value, at);
        }
        self.value
    }
}
