//! Warnings for a definition or component that hides another, is hidden, or cannot be used.

use machinery::budget::Exhausted;
use machinery::field::Place;
use machinery::json::kind_of;
use machinery::metadata;
use serde_json::{Value, json};

use super::Resolver;
use super::capability::{Capability, Declaration};
use super::library::{COMPONENT_KINDS, CONFIGURATION};
use super::mentions::{possible_configurations, reach};
use super::role::Role;
use super::template::{StatusRules, Template};

impl Resolver<'_> {
    /// Warns if the namespace has an object of the same name in the other generation's kind.
    pub(super) fn check_shadowing(&mut self, object: &Value) {
        let kind = kind_of(object);
        let name = metadata::text(object, "name");
        let mut kind_pairs = [Role::Workload, Role::Trait]
            .into_iter()
            .filter_map(|role| Some([role.newer_kind().name(), role.older_kind()?.name()]))
            .chain([COMPONENT_KINDS]);
        if let Some([newer, older]) = kind_pairs.find(|pair| pair.contains(&kind))
            && self.library.get(if kind == newer { older } else { newer }, self.namespace, name).is_some()
        {
            let message = format_args!("in this namespace the {newer} {name:?} hides the {older} of the same name");
            self.problems.warn(&Place::of("metadata.name"), message);
        }
    }

    /// Checks a definition that is being written. `own` is what was read from `object`.
    pub(super) fn check_definition(&mut self, object: &Value, own: &Capability) -> Result<(), Exhausted> {
        self.check_vela_definition(object, own)?;
        if let Declaration::Schema(schema) = &own.declaration
            && self.evaluate(schema, &json!({}), &[])?.is_none()
        {
            let why = "the schema takes too much work, or refers to itself without end; its uses will be refused";
            self.problems.warn(&Place::of("spec"), why);
        }
        self.check_status_rules(own)?;
        self.check_duplicate_type(own);
        self.check_settings_reach_users(own);
        Ok(())
    }

    /// Warns of a `healthPolicy` or `customStatus` that does not compile or gives no result. The objects are applied all the same.
    fn check_status_rules(&mut self, own: &Capability) -> Result<(), Exhausted> {
        for rule in own.status_rules.all() {
            let translated = self.translated(rule)?;
            let failure = translated.as_ref().and_then(|translated| translated.program.as_ref().err());
            if let Some(why) = failure.filter(|why| why.is_certain()) {
                self.problems.warn(&Place::of(rule.field()), format_args!("is not valid CUE: {why}"));
            }
        }
        let StatusRules { health_policy, custom_status } = &own.status_rules;
        for (rule, result) in [(health_policy, "isHealth"), (custom_status, "message")] {
            let lacks_result = |rule: &&Template| {
                !rule.text().split(|letter: char| !letter.is_alphanumeric()).any(|word| word == result)
            };
            if let Some(rule) = rule.as_ref().filter(lacks_result) {
                self.problems
                    .warn(&Place::of(rule.field()), format_args!("has no effect, because it never sets {result}"));
            }
        }
        Ok(())
    }

    /// Warns of the settings that the controller does not act on. KubeVela's controller does act on them, so there is a
    /// warning only if a configuration uses the definition.
    fn check_settings_reach_users(&mut self, own: &Capability) {
        if own.unimplemented.is_empty() {
            return;
        }
        let within = reach(self.namespace, self.library);
        if possible_configurations(own, within, self.library, self.kinds).next().is_none() {
            return;
        }
        for setting in &own.unimplemented {
            let message = format_args!(
                "{setting} has no effect on the {CONFIGURATION}s that use this definition: the controller does not implement it"
            );
            self.problems.warn(&Place::of("spec"), message);
        }
    }

    fn check_duplicate_type(&mut self, own: &Capability) {
        if own.role == Role::Trait || !own.is_for_configurations() {
            return;
        }
        let Some(type_name) = &own.type_name else { return };
        let kind = own.kind;
        let name = own.name.as_str();
        let in_namespace = self.library.definitions(self.namespace);
        let mut same_stem = own.stems().into_iter().flat_map(|stem| in_namespace.with_stem(own.role, &stem));
        let duplicate = same_stem
            .find(|other| other.name != name && other.type_name.as_ref().is_some_and(|its| its.overlaps(type_name)));
        if let Some(duplicate) = duplicate {
            let duplicate = &duplicate.name;
            let winner = name.min(duplicate);
            let message = format_args!(
                "the {kind} {duplicate:?} also defines {type_name}; {winner:?} is used, as the first by name"
            );
            self.problems.warn(&Place::of("spec"), message);
        }
    }
}
