//! A value put together from several places, which remembers where each part was written.

use serde_json::{Map, Value};

use super::capability::{Declaration, Role};
use super::problems::{FORBIDDEN, INVALID, Place, REQUIRED, WRONG_TYPE, Weight};
use super::target::Target;
use super::{Resolver, own_kinds};
use crate::machinery::decode::stored_json;
use crate::machinery::json_schema::{Exhausted, Finding, Flaw, JsonSchema, Step};
use crate::machinery::kinds::ServedKind;
use crate::machinery::metadata::set_field;
use crate::oam::{GROUP, field_path};

pub struct Assembly {
    pub value: Value,
    place: Place,
    origins: Vec<Origin>,
    /// Not demanded, because something fills them in later.
    supplied: Vec<Vec<Step>>,
    /// What stands there now is not what will be used.
    placeholders: Vec<Vec<Step>>,
    /// Made only to hold placeholders.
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
    fn supply_with_parent(&mut self, at: Vec<Step>) {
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
    pub fn reserve(&mut self, at: Vec<Step>, place: &Place, context: &str) -> Result<(), String> {
        let (_, existing) = field_path::make(&mut self.value, &at)?;
        if let Some(created) = at.get(..=existing) {
            let place = place.within(context).down(created);
            self.origins.push(Origin { at: created.to_vec(), place, name: None, is_text: false });
            self.scaffolding.push(created.to_vec());
        }
        self.supplied.push(at.clone());
        self.placeholders.push(at);
        Ok(())
    }

    pub fn set(&mut self, at: Vec<Step>, value: Value, place: &Place, context: &str) -> Result<(), String> {
        *field_path::make(&mut self.value, &at)?.0 = value;
        self.scaffolding.retain(|created| !at.starts_with(created));
        let place = place.within(context).down(&at);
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
            Some(origin) => origin.place.down(at.get(origin.at.len()..).unwrap_or_default()),
            None => self.place.down(at),
        }
    }

    pub fn place_of_name(&self, at: &[Step]) -> Place {
        let written = self.origins.iter().filter(|origin| origin.at == at).find_map(|origin| origin.name.clone());
        written.unwrap_or_else(|| match at.split_last() {
            Some((name, parent)) if self.origin(at).is_some_and(|origin| origin.is_text) => {
                self.place_of(parent).down(std::slice::from_ref(name))
            }
            _ => self.place_of(at),
        })
    }

    /// Replaces a string of the wrong type with the value that it spells.
    fn respell(&mut self, finding: &Finding, all_is_text: bool) -> bool {
        let is_text = all_is_text || self.origin(&finding.at).is_some_and(|origin| origin.is_text);
        let Some(given) = field_path::get_mut(&mut self.value, &finding.at) else { return false };
        let spelled = given.as_str().filter(|_| is_text && finding.flaw == Flaw::WrongType);
        let spelled = spelled.and_then(|text| stored_json(text.as_bytes()).ok());
        spelled.filter(|value| !value.is_string() && !value.is_null()).map(|value| *given = value).is_some()
    }

    fn is_excused(&self, Finding { at, flaw, .. }: &Finding) -> bool {
        let is_related = |other: &Vec<Step>| at.starts_with(other) || other.starts_with(at);
        match flaw {
            Flaw::Missing => self.supplied.iter().chain(&self.placeholders).any(is_related),
            // A rule about a whole list or map may hold once its parts are in.
            Flaw::Invalid => self.placeholders.iter().any(is_related),
            Flaw::WrongType => self.placeholders.iter().any(|placeholder| at.starts_with(placeholder)),
            Flaw::Undeclared => self.placeholders.iter().any(|held| at.len() > held.len() && at.starts_with(held)),
        }
    }

    pub fn finish(mut self) -> Value {
        for at in self.scaffolding.iter().rev() {
            field_path::remove(&mut self.value, at);
        }
        self.value
    }
}

impl Resolver<'_> {
    /// Checks a capability's properties, and returns them with the defaults that it declares.
    pub(super) fn check_properties(&mut self, mut given: Assembly, target: &Target) -> Result<Value, Exhausted> {
        let Some(capability) = &target.capability else { return Ok(given.finish()) };
        match &capability.declaration {
            Declaration::Open => {}
            Declaration::Template => self.warn_of_template(&given.place, target),
            Declaration::Resource => {
                let mut object = given.into_spec();
                let has_no_spec = target.served.as_ref().is_ok_and(|served| served.schema.property("spec").is_none());
                if !has_no_spec {
                    self.check_object(&mut object, target)?;
                }
                return Ok(object.finish().get_mut("spec").map(Value::take).unwrap_or_default());
            }
            declared @ (Declaration::Schema(schema) | Declaration::Parameters(schema)) => {
                let findings = self.findings(&mut given, schema, matches!(declared, Declaration::Parameters(_)))?;
                self.report(&given, findings)?;
                self.add_defaults(&mut given.value, schema)?;
            }
        }
        Ok(given.finish())
    }

    pub(super) fn warn_of_template(&mut self, place: &Place, target: &Target) {
        let message =
            format_args!("not checked, because {} {:?} takes them through a template", target.role, target.name());
        self.problems.warn(place, message);
    }

    fn add_defaults(&mut self, properties: &mut Value, schema: &JsonSchema) -> Result<(), Exhausted> {
        for (name, declared) in schema.value().get("properties").and_then(Value::as_object).into_iter().flatten() {
            self.budget.spend(1)?;
            if let Some(default) = declared.get("default").filter(|_| properties.get(name).is_none()) {
                set_field(properties, name, Some(self.copy(default)?));
            }
        }
        Ok(())
    }

    /// Checks a workload, trait or scope against the schema of its kind.
    pub(super) fn check_object(&mut self, object: &mut Assembly, target: &Target) -> Result<(), Exhausted> {
        let served = match &target.served {
            Ok(served) => served,
            Err(why) => {
                self.problems.warn(&object.place, format_args!("its fields are not checked: {why}"));
                return Ok(());
            }
        };
        let reference_path = target.capability.as_ref().and_then(|capability| capability.reference_path.as_deref());
        let has_usual_reference =
            || served.schema.property("spec").is_some_and(|spec| spec.property("workloadRef").is_some());
        let usual = (target.role == Role::Trait && has_usual_reference()).then_some("spec.workloadRef");
        for at in reference_path.into_iter().chain(usual).filter_map(|path| field_path::parse(path).ok()) {
            object.supply_with_parent(at);
        }
        for at in [&["apiVersion"][..], &["kind"], &["metadata", "name"]] {
            object.supply(at.iter().copied().map(field).collect());
        }
        // A status is never applied, and generated manifests are full of empty ones.
        object.disregard(vec![field("status")]);
        let mut findings = self.findings(object, &served.schema, false)?;
        self.add_own_rules(object, served, &mut findings)?;
        self.report(object, findings)
    }

    fn add_own_rules(
        &mut self,
        object: &Assembly,
        served: &ServedKind,
        findings: &mut Vec<Finding>,
    ) -> Result<(), Exhausted> {
        if self.checks_schemas && served.group() == GROUP {
            self.charge_for(&object.value)?;
            let mut more = own_kinds::broken_rules(served, &object.value);
            more.retain(|new| findings.iter().all(|found| !new.at.starts_with(&found.at)));
            findings.extend(more);
        }
        Ok(())
    }

    fn findings(
        &mut self,
        given: &mut Assembly,
        schema: &JsonSchema,
        all_is_text: bool,
    ) -> Result<Vec<Finding>, Exhausted> {
        if !self.checks_schemas {
            return Ok(Vec::new());
        }
        loop {
            let findings = schema.check(&given.value, &given.supplied, self.budget)?;
            self.charge_for_tracing(given, findings.len())?;
            if findings.iter().filter(|finding| given.respell(finding, all_is_text)).count() == 0 {
                return Ok(findings);
            }
        }
    }

    pub(super) fn charge_for_tracing(&mut self, given: &Assembly, paths: usize) -> Result<(), Exhausted> {
        let known = given.origins.len() + given.supplied.len() + given.placeholders.len();
        self.budget.spend((paths * (known / 4 + 1)) as u64)
    }

    fn report(&mut self, given: &Assembly, findings: Vec<Finding>) -> Result<(), Exhausted> {
        self.charge_for_tracing(given, findings.len())?;
        for Finding { at, flaw, message } in findings.into_iter().filter(|finding| !given.is_excused(finding)) {
            match flaw {
                Flaw::Missing => self.problems.fault(REQUIRED, &given.place_of(&at), message),
                Flaw::WrongType => self.problems.fault(WRONG_TYPE, &given.place_of(&at), message),
                Flaw::Invalid => self.problems.fault(INVALID, &given.place_of(&at), message),
                Flaw::Undeclared => {
                    self.problems.add(Weight::Undeclared, FORBIDDEN, &given.place_of_name(&at), message)
                }
            }
        }
        Ok(())
    }
}
