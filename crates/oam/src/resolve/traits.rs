//! An instance's traits: their properties, the workloads that they apply to, and their conflicts.

use machinery::budget::Exhausted;
use machinery::field::{Node, Place, Reason, shorten};
use machinery::selector::LabelSelector;
use serde_json::Value;

use super::Resolver;
use super::container::Container;
use super::problems::Severity;
use super::resolved::{Content, Trait};
use super::role::Role;
use super::target::Target;
use super::traced_value::TracedValue;
use super::values::Sources;
use crate::check;

const MAX_LISTED_RULES: usize = 8;
/// The steps for matching one rule against one workload or trait, beside reading the rule.
const RULE_STEPS: u64 = 16;

impl Resolver<'_> {
    /// Resolves the traits of an instance, and leaves out those that do not resolve. `workload` is `None` if the
    /// workload is not known.
    pub(super) fn traits(
        &mut self,
        instance: Node<'_>,
        workload: Option<&Target>,
        sources: Sources<'_>,
    ) -> Result<Vec<Trait>, Exhausted> {
        let mut traits = Vec::new();
        for entry in instance.field("traits").items() {
            let written = entry.field("trait");
            let is_object = check::has_type_meta(written);
            let place = Place::of(written.field(if is_object { "kind" } else { "name" }).path);
            let resolved =
                if is_object { self.embedded_trait(entry, sources)? } else { self.named_trait(entry, sources)? };
            let Some((target, content)) = resolved else { continue };
            if let Some(workload) = workload {
                self.check_applies(&target, workload, &place, Severity::Mismatch)?;
            }
            self.check_conflicts(&target, traits.iter().map(|each: &Trait| &each.target), &place)?;
            let instance_name = entry.field("instanceName").as_str().map(str::to_owned);
            let metadata = written.value.get("metadata").filter(|_| !is_object).cloned();
            let template = if is_object { None } else { self.runnable(&target)? };
            traits.push(Trait { target, instance_name, content, metadata, template });
        }
        Ok(traits)
    }

    fn named_trait(&mut self, entry: Node<'_>, sources: Sources<'_>) -> Result<Option<(Target, Content)>, Exhausted> {
        let written = entry.field("trait");
        let name = written.field("name");
        let target = self.target_named(Role::Trait, name.as_str().unwrap_or_default(), &Place::of(name.path));
        let mut object = self.properties(written, sources)?.into_spec();
        self.reserve_inputs(&mut object, entry, Container::Trait)?;
        let Some(target) = target else { return Ok(None) };
        let (_, properties) = object.take_spec();
        let content = Content::Properties(self.check_properties(properties, &target)?);
        Ok(Some((target, content)))
    }

    fn embedded_trait(
        &mut self,
        entry: Node<'_>,
        sources: Sources<'_>,
    ) -> Result<Option<(Target, Content)>, Exhausted> {
        let written = entry.field("trait");
        let place = Place::of(written.path);
        let target = self.target_of_kind(Role::Trait, written, &place);
        let mut object = TracedValue::new(Value::Null, place);
        object.value = self.expand(written, sources.variables, &mut Vec::new(), &mut object)?;
        self.reserve_inputs(&mut object, entry, Container::Trait)?;
        let Some(target) = target else { return Ok(None) };
        let content = Content::Object(self.check_embedded(object, &target, false)?);
        Ok(Some((target, content)))
    }

    /// Reports a trait whose definition does not apply to the workload.
    pub(super) fn check_applies(
        &mut self,
        attached: &Target,
        workload: &Target,
        place: &Place,
        severity: Severity,
    ) -> Result<(), Exhausted> {
        let rules = attached.capability.as_ref().map_or(&[][..], |capability| &capability.applies_to);
        self.charge_for_rules(rules)?;
        // A template may make any kind, so then only a rule that names another definition is sure to miss.
        let may_mean = |rule: &str| {
            workload.is_undetermined() && self.definitions.iter().all(|each| each.component(rule).is_none())
        };
        // A template patches the object that a core workload type is rendered as.
        let has_template = attached.capability.as_ref().is_some_and(|defined| defined.template().is_some());
        let patched = workload.resource_of_core_type().filter(|_| has_template);
        let applies = |rule: &String| self.rule_matches(rule, workload) || may_mean(rule) || patched == Some(rule);
        if rules.is_empty() || rules.iter().any(applies) {
            return Ok(());
        }
        let listed: Vec<_> = rules.iter().take(MAX_LISTED_RULES).map(|rule| shorten(rule)).collect();
        let more = if rules.len() > MAX_LISTED_RULES { ", ..." } else { "" };
        let is_mendable =
            self.is_component_in_set || self.is_defined_in_set(attached) || self.is_defined_in_set(workload);
        let name = attached.name();
        let workload = workload.name();
        let listed = listed.join(", ");
        let message = format_args!(
            "trait {name:?} does not apply to the workload type {workload:?}; it applies to {listed}{more}"
        );
        self.mendable_if(is_mendable, |resolver| resolver.problems.add(severity, Reason::Forbidden, place, message));
        Ok(())
    }

    /// Reports the first of the `earlier` traits that conflicts with `later`, by the rules of either.
    pub(super) fn check_conflicts<'t>(
        &mut self,
        later: &Target,
        earlier: impl IntoIterator<Item = &'t Target>,
        place: &Place,
    ) -> Result<(), Exhausted> {
        for earlier in earlier {
            for (objector, other) in [(later, earlier), (earlier, later)] {
                let rules = objector.capability.as_ref().map_or(&[][..], |capability| &capability.conflicts_with);
                self.charge_for_rules(rules)?;
                if let Some(rule) = rules.iter().find(|rule| self.excludes(rule, other)) {
                    let is_mendable = self.is_defined_in_set(objector);
                    let [later, earlier, objector] = [later, earlier, objector].map(Target::name);
                    let message = format_args!(
                        "trait {later:?} cannot be on the same component as {earlier:?}: {objector:?} conflicts with {:?}",
                        shorten(rule)
                    );
                    self.mendable_if(is_mendable, |resolver| {
                        resolver.problems.mismatch(Reason::Forbidden, place, message)
                    });
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    fn excludes(&self, rule: &str, other: &Target) -> bool {
        let Some(selector) = rule.strip_prefix("labelSelector:") else { return self.rule_matches(rule, other) };
        let selected = LabelSelector::parse(selector).ok().zip(other.capability.as_ref());
        selected.is_some_and(|(selector, capability)| selector.matches(&capability.labels))
    }

    fn charge_for_rules(&mut self, rules: &[String]) -> Result<(), Exhausted> {
        self.budget.spend(rules.iter().map(|rule| RULE_STEPS + rule.len() as u64 / 4).sum::<u64>() + 1)
    }
}
