//! Checks of properties and embedded objects against their schemas.

use machinery::budget::Exhausted;
use machinery::decode::Extent;
use machinery::field::{Reason, Step};
use machinery::json_schema::{Finding, FindingKind, JsonSchema};
use machinery::kinds::ServedKind;
use machinery::metadata::set_field;
use serde_json::Value;

use super::capability::Declaration;
use super::problems::Severity;
use super::role::Role;
use super::target::Target;
use super::traced_value::{TracedValue, field};
use super::{Resolver, own_kinds};
use crate::{GROUP, field_path};

/// Checking one value against one schema may take this many steps, and more for each byte of the value.
const SCHEMA_STEPS: u64 = 1_000_000;
const SCHEMA_STEPS_PER_BYTE: u64 = 50;

/// Returns the most work that checking this value against one schema may take.
pub fn schema_steps(value: &Value) -> u64 {
    SCHEMA_STEPS + SCHEMA_STEPS_PER_BYTE * Extent::of(value).bytes as u64
}

impl Resolver<'_> {
    /// Checks a capability's properties, and returns them with the defaults that it declares. A template's defaults
    /// are left to the template, where a patch can still replace them.
    pub(super) fn check_properties(&mut self, mut given: TracedValue, target: &Target) -> Result<Value, Exhausted> {
        let Some(capability) = &target.capability else { return Ok(given.finish()) };
        match &capability.declaration {
            Declaration::Open => {}
            declared @ Declaration::Template(template) => {
                let translated = self.translated(template)?;
                let why_not = match translated.as_ref().map(|translated| &translated.parameter) {
                    Some(Ok(parameter)) => {
                        if let Some(schema) = &parameter.schema {
                            self.check_against(&mut given, schema, declared, target)?;
                        }
                        return Ok(given.finish());
                    }
                    Some(Err(error)) => format!("has a template that cannot be translated: {error}"),
                    None if template.text().is_empty() => "takes them through a template".to_owned(),
                    None => "comes after too many large templates in this object".to_owned(),
                };
                let role = target.role;
                let name = target.name();
                self.problems.warn(&given.place, format_args!("not checked, because {role} {name:?} {why_not}"));
            }
            Declaration::Resource => {
                let mut object = given.into_spec();
                let has_no_spec = target.served.as_ref().is_ok_and(|served| served.schema.property("spec").is_none());
                if !has_no_spec {
                    self.check_object(&mut object, target)?;
                }
                return Ok(object.finish().get_mut("spec").map(Value::take).unwrap_or_default());
            }
            declared @ (Declaration::Schema(schema) | Declaration::Parameters(schema)) => {
                self.check_against(&mut given, schema, declared, target)?;
                self.add_defaults(&mut given.value, schema)?;
            }
        }
        self.check_properties_are_read(&given, target)?;
        Ok(given.finish())
    }

    fn check_against(
        &mut self,
        given: &mut TracedValue,
        schema: &JsonSchema,
        declared: &Declaration,
        target: &Target,
    ) -> Result<(), Exhausted> {
        let findings = self.findings(given, schema, declared)?;
        self.mendable_if(self.is_defined_in_set(target), |resolver| resolver.report(given, findings))
    }

    pub(super) fn add_defaults(&mut self, properties: &mut Value, schema: &JsonSchema) -> Result<(), Exhausted> {
        for (name, declared) in schema.value().get("properties").and_then(Value::as_object).into_iter().flatten() {
            self.budget.spend(1)?;
            if properties.get(name).is_none()
                && let Some(default) = declared.get("default")
            {
                self.charge_for_text(name)?;
                set_field(properties, name, Some(self.copy(default)?));
            }
        }
        Ok(())
    }

    /// Checks a workload, trait or scope against the schema of its kind.
    pub(super) fn check_object(&mut self, object: &mut TracedValue, target: &Target) -> Result<(), Exhausted> {
        let served = match &target.served {
            Ok(served) => served,
            Err(why) => {
                self.problems.warn_of_missing_kind(&object.place, format_args!("its fields are not checked: {why}"));
                return Ok(());
            }
        };
        let reference_path = target.capability.as_ref().and_then(|capability| capability.reference_path.as_deref());
        self.budget.spend(reference_path.map_or(0, str::len) as u64)?;
        let has_usual_reference =
            || served.schema.property("spec").is_some_and(|spec| spec.property("workloadRef").is_some());
        let usual = (target.role == Role::Trait && has_usual_reference()).then_some("spec.workloadRef");
        for at in reference_path.into_iter().chain(usual).filter_map(|path| field_path::parse(path).ok()) {
            object.supply_with_parent(at);
        }
        for at in [&["apiVersion"][..], &["kind"], &["metadata", "name"]] {
            object.supply(at.iter().copied().map(field).collect());
        }
        // Most kinds ignore a status here, and generated manifests are full of empty ones.
        object.mark_placeholder(vec![field("status")]);
        let has_own_rules = self.checks_schemas && served.group() == GROUP;
        if has_own_rules {
            self.charge_for(&object.value)?;
            if own_kinds::passes_strict_validation(served, &object.value) {
                return Ok(());
            }
        }
        let mut findings = self.findings(object, &served.schema, &Declaration::Resource)?;
        if has_own_rules {
            self.add_own_rules(object, served, &mut findings)?;
        }
        self.report(object, findings)
    }

    fn add_own_rules(
        &mut self,
        object: &TracedValue,
        served: &ServedKind,
        findings: &mut Vec<Finding>,
    ) -> Result<(), Exhausted> {
        self.charge_for(&object.value)?;
        let mut more = own_kinds::rule_violations(served, &object.value);
        self.charge_for_tracing(object, more.len())?;
        more.retain(|new| {
            !object.is_placeholder(&new.at) && findings.iter().all(|found| !new.at.starts_with(&found.at))
        });
        findings.extend(more);
        Ok(())
    }

    fn findings(
        &mut self,
        given: &mut TracedValue,
        schema: &JsonSchema,
        declared: &Declaration,
    ) -> Result<Vec<Finding>, Exhausted> {
        let all_is_text = matches!(declared, Declaration::Parameters(_));
        if !self.checks_schemas {
            return Ok(Vec::new());
        }
        loop {
            let Some(findings) = self.evaluate(schema, &given.value, &given.supplied)? else {
                let why = "cannot be checked: the schema for this takes too much work, or refers to itself without end";
                match declared {
                    // The schema is our translation, so its cost is not the user's mistake.
                    Declaration::Template(_) => self.problems.warn(&given.place, why),
                    _ => self.problems.mismatch(Reason::Forbidden, &given.place, why),
                }
                return Ok(Vec::new());
            };
            self.charge_for_tracing(given, findings.len())?;
            let mut has_parsed_text = false;
            for finding in &findings {
                has_parsed_text |= given.parse_text(finding, all_is_text);
            }
            if !has_parsed_text {
                return Ok(findings);
            }
        }
    }

    /// Checks a value. Returns `None` if the schema takes far more work than a value of this size should.
    pub(super) fn evaluate(
        &mut self,
        schema: &JsonSchema,
        value: &Value,
        supplied: &[Vec<Step>],
    ) -> Result<Option<Vec<Finding>>, Exhausted> {
        self.budget.capped(schema_steps(value), |budget| schema.check(value, supplied, budget))
    }

    /// Charges for tracing a number of paths to the fields in which they were written.
    pub(super) fn charge_for_tracing(&mut self, given: &TracedValue, paths: usize) -> Result<(), Exhausted> {
        self.budget.spend((paths * (given.paths() / 4 + 1)) as u64)
    }

    fn report(&mut self, given: &TracedValue, findings: Vec<Finding>) -> Result<(), Exhausted> {
        self.charge_for_tracing(given, findings.len())?;
        for Finding { at, flaw, message } in findings.into_iter().filter(|finding| !given.is_ignored(finding)) {
            match flaw {
                FindingKind::Missing => self.problems.mismatch(Reason::Required, &given.place_of(&at), message),
                FindingKind::WrongType => self.problems.mismatch(Reason::TypeInvalid, &given.place_of(&at), message),
                FindingKind::Invalid => self.problems.mismatch(Reason::Invalid, &given.place_of(&at), message),
                FindingKind::Undeclared => {
                    self.problems.add(Severity::Undeclared, Reason::Forbidden, &given.place_of_name(&at), message)
                }
                FindingKind::Misspelt => {
                    self.problems.add(Severity::Misspelt, Reason::Forbidden, &given.place_of_name(&at), message)
                }
            }
        }
        Ok(())
    }
}
