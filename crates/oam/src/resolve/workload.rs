//! A component's workload: on its own when the component is written, or with an instance's values.

use std::rc::Rc;

use machinery::budget::Exhausted;
use machinery::field::{Node, Place, Reason, quote};
use machinery::json::kind_of;
use machinery::metadata::set_field;
use serde_json::{Map, Value};

use super::Resolver;
use super::assignments::AssignedValue;
use super::capability::Declaration;
use super::container::Container;
use super::library::SCHEMATIC;
use super::resolved::{Content, Workload};
use super::role::Role;
use super::target::Target;
use super::traced_value::{TracedValue, field};
use super::values::Parameters;
use crate::check;
use crate::v1alpha1::component_schematic;

/// One use of a component.
#[derive(Clone, Copy)]
pub struct ComponentUse<'a> {
    pub instance: Node<'a>,
    pub given: &'a TracedValue,
    pub parameters: &'a Parameters,
}

impl Resolver<'_> {
    /// Resolves a component's workload, or returns `None` if its type does not resolve. `place` stands for the whole
    /// component, and `used` is `None` when the component is checked on its own.
    pub(super) fn workload(
        &mut self,
        component: &Value,
        place: &Place,
        used: Option<ComponentUse<'_>>,
    ) -> Result<Option<Workload>, Exhausted> {
        let root = Node::root(component);
        let spec = root.field("spec");
        if kind_of(component) == SCHEMATIC {
            let type_name = spec.field("workloadType");
            let target =
                self.target_of_type(Role::Workload, type_name.as_str().unwrap_or_default(), &place.at(type_name.path));
            let Some(target) = target else { return Ok(None) };
            let written = spec.field("workloadSettings");
            let is_core = target.capability.as_ref().is_some_and(|capability| capability.is_core_workload());
            if is_core && (written.items().next().is_some() || written.entries().next().is_some()) {
                self.problems.no_effect(&place.at(written.path), "a core workload type has no settings");
            }
            let settings = self.settings(written, place, used)?;
            let content = Content::Properties(self.check_properties(settings, &target)?);
            let template = if is_core { None } else { self.runnable(&target)? };
            return Ok(Some(Workload { content, template, target }));
        }

        let written = spec.field("workload");
        let is_short_form = !check::has_type_meta(written);
        let target = match written.field("type").as_str().filter(|_| is_short_form) {
            Some(name) => self.target_named(Role::Workload, name, &place.at(written.field("type").path)),
            None => self.target_of_kind(Role::Workload, written, &place.at(written.path)),
        };
        self.check_embedded_metadata(written.value, &place.at(written.path));
        let mut object = TracedValue::new(self.copy(written.value)?, place.at(written.path));
        if is_short_form {
            set_field(&mut object.value, "type", None);
        }
        self.set_parameters(&mut object, spec.field("parameters"), place, used)?;
        if let Some(used) = used {
            self.reserve_inputs(&mut object, used.instance, Container::Workload)?;
        }
        let Some(target) = target else { return Ok(None) };
        let content = Content::Object(self.check_embedded(object, &target, is_short_form)?);
        let template = if is_short_form { self.runnable(&target)? } else { None };
        Ok(Some(Workload { content, template, target }))
    }

    /// Checks a workload or trait that is written as an object.
    pub(super) fn check_embedded(
        &mut self,
        mut object: TracedValue,
        target: &Target,
        is_short_form: bool,
    ) -> Result<Value, Exhausted> {
        let takes_properties = match target.capability.as_ref().map(|capability| &capability.declaration) {
            Some(Declaration::Template(_)) => is_short_form,
            // A v1alpha1 definition describes the spec, of a kind that the cluster need not serve.
            Some(Declaration::Open | Declaration::Schema(_) | Declaration::Parameters(_)) => {
                is_short_form || target.served.is_err()
            }
            Some(Declaration::Resource) | None => false,
        };
        if takes_properties {
            let (mut object, spec) = object.take_spec();
            set_field(&mut object, "spec", Some(self.check_properties(spec, target)?));
            return Ok(object);
        }
        self.check_object(&mut object, target)?;
        Ok(object.finish())
    }

    fn settings(
        &mut self,
        written: Node<'_>,
        place: &Place,
        used: Option<ComponentUse<'_>>,
    ) -> Result<TracedValue, Exhausted> {
        let mut settings = TracedValue::new(Map::new().into(), place.at(written.path));
        for (name, setting) in written.entries() {
            let source = setting.as_str().and_then(component_schematic::parameter_in);
            let literal = if source.is_some() { &Value::Null } else { setting.value };
            self.set_setting(&mut settings, name, source, literal, used)?;
        }
        for setting in written.items() {
            let Some(name) = setting.value.get("name").and_then(Value::as_str) else { continue };
            let literal = setting.field("value");
            let source = setting.field("fromParam");
            settings.trace(vec![field(name)], place.at(literal.path), Some(place.at(setting.field("name").path)));
            self.set_setting(&mut settings, name, source.as_str(), literal.value, used)?;
            let is_demanded = setting.field("required").value == true && settings.value.get(name).is_none();
            if is_demanded
                && let Some(used) = used
                && let Some(source) = source.as_str()
            {
                let message =
                    format_args!("the setting {} requires a value for the parameter {source:?}", quote(&name.into()));
                self.mendable_if(self.is_component_in_set, |resolver| {
                    resolver.problems.mismatch(Reason::Required, &used.given.place_of(&[]), message);
                });
                settings.supply(vec![field(name)]);
            }
        }
        Ok(settings)
    }

    fn set_setting(
        &mut self,
        settings: &mut TracedValue,
        name: &str,
        source: Option<&str>,
        literal: &Value,
        used: Option<ComponentUse<'_>>,
    ) -> Result<(), Exhausted> {
        self.budget.spend(16)?;
        self.charge_for_text(name)?;
        self.charge_for_text(source.unwrap_or_default())?;
        let mut value = literal;
        if let Some(source) = source {
            let Some(used) = used.filter(|used| !used.parameters.pending.contains(source)) else {
                settings.reserve_name(name);
                return Ok(());
            };
            self.charge_for_tracing(used.given, 1)?;
            let given = if used.given.value.get(source).is_some() { vec![field(source)] } else { Vec::new() };
            let place = used.given.place_of(&given).within(Container::Setting { name, parameter: source });
            let borrowed = used.parameters.known.get(source);
            if borrowed.is_some() || literal.is_null() {
                settings.trace(vec![field(name)], place, None);
            }
            value = borrowed.unwrap_or(literal);
        }
        if !value.is_null() {
            set_field(&mut settings.value, name, Some(self.copy(value)?));
        }
        Ok(())
    }

    fn set_parameters(
        &mut self,
        object: &mut TracedValue,
        declared: Node<'_>,
        place: &Place,
        used: Option<ComponentUse<'_>>,
    ) -> Result<(), Exhausted> {
        let mut assignments = Vec::new();
        for parameter in declared.items() {
            let name = parameter.value.get("name").and_then(Value::as_str).unwrap_or_default();
            let assigned = match used.map(|used| (used, used.parameters.known.get(name))) {
                None if parameter.field("required").value == true => AssignedValue::Later,
                None => AssignedValue::Optional,
                Some((used, Some(value))) => {
                    self.charge_for_tracing(used.given, 1)?;
                    AssignedValue::Now(value, Rc::new(used.given.place_of(&[field(name)])))
                }
                Some((used, None)) if used.parameters.pending.contains(name) => AssignedValue::Later,
                Some(_) => continue,
            };
            self.add_assignments(&mut assignments, parameter.field("fieldPaths"), place, &assigned)?;
        }
        self.apply_assignments(object, assignments, Container::Workload)
    }
}
