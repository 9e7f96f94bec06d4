//! One use of a template in a configuration, and the checks that make its results into objects.

use std::sync::Arc;

use cue::Program;
use machinery::field::shorten;
use machinery::json::kind_of;
use machinery::kinds::ServedKind;
use machinery::metadata;
use serde_json::{Value, json};

use super::error::{TemplateError, TemplateFault};
use super::object::mark;
use super::{Part, Reference, RenderError, Renderer, names};
use crate::pod_template::pod_template_in;
use crate::resolve::{self, DROPPED_METADATA, RESERVED_PREFIX, Runnable};
use crate::templates::{Call, Output, make_whole_numbers_integers};

const MARK_FIELDS: [&str; 2] = ["labels", "annotations"];

/// A workload or a trait whose definition is a template, with its values filled in.
pub struct TemplateUse<'r> {
    pub template: &'r Runnable,
    /// The position of the trait, or `None` for the workload.
    pub attached: Option<usize>,
    /// The name of the workload. An unnamed output is called after it.
    pub name: String,
    pub properties: Arc<Value>,
    /// The metadata that the user wrote, whose labels and annotations each object gets.
    metadata: Value,
    pub has_metadata: bool,
}

impl TemplateUse<'_> {
    pub fn error(&self, fault: TemplateFault) -> RenderError {
        let definition = self.template.definition.name.clone();
        RenderError::Template(Box::new(TemplateError { definition, attached: self.attached, property: None, fault }))
    }

    /// Returns the call that runs the template.
    pub fn call(&self) -> Result<Call<'static>, RenderError> {
        let properties = Some(self.properties.clone());
        Ok(Call { program: Some(self.program()?), properties, unknown: &[], sees_status: false })
    }

    pub fn program(&self) -> Result<Arc<Program>, RenderError> {
        let not_evaluated = |why: &str| self.error(TemplateFault::NotEvaluated(why.to_owned()));
        match self.template.translated.as_ref().map(|translated| &translated.program) {
            Some(Ok(program)) => Ok(program.clone()),
            Some(Err(why)) if why.is_certain() => Err(self.error(TemplateFault::Fails(why.to_string()))),
            Some(Err(why)) => Err(not_evaluated(&why.to_string())),
            None => Err(not_evaluated("it comes after too many large templates in this configuration")),
        }
    }

    /// Gives an output its default name, and the labels and annotations that the user wrote.
    pub fn complete(&self, object: &mut Value, key: Option<&str>) {
        if metadata::text(object, "name").is_empty() {
            let with_key = |key: &str| names::safe(&format!("{}-{}", self.name, key.to_ascii_lowercase()));
            metadata::set(object, "name", Some(key.map_or_else(|| self.name.clone(), with_key).into()));
        }
        for field in MARK_FIELDS {
            let marks = self.metadata.get(field).and_then(Value::as_object).into_iter().flatten();
            for (key, value) in marks.filter_map(|(key, value)| Some((key, value.as_str()?))) {
                mark(object, field, key, value);
            }
        }
    }

    /// Returns the JSON of an output, which must be a whole object.
    pub fn object_of(&self, Output { name, exported, .. }: Output) -> Result<Value, RenderError> {
        if !exported.unknown.is_empty() {
            return Err(self.error(TemplateFault::NeedsOutsideValue));
        }
        let mut object = exported.value;
        for field in ["apiVersion", "kind"] {
            if object.get(field).and_then(Value::as_str).is_none_or(str::is_empty) {
                return Err(self.error(TemplateFault::Untyped { key: name, field }));
            }
        }
        make_whole_numbers_integers(&mut object);
        Ok(object)
    }
}

/// Returns a field or a key in an object's metadata that only the controller or the cluster sets. A template may repeat
/// the `own_labels`, which every object gets.
fn reserved_metadata(object: &Value, own_labels: &Value) -> Option<String> {
    let is_set = |value: &Value| !value.is_null() && *value != "" && *value != json!([]);
    let dropped = DROPPED_METADATA.into_iter().find(|field| metadata::get(object, field).is_some_and(is_set));
    let reserved_in = |marked: &Value, field: &str| {
        let is_own = |key: &str, value: &Value| field == "labels" && own_labels.get(key) == Some(value);
        let mut marks = metadata::get(marked, field)?.as_object()?.iter();
        let (key, _) = marks.find(|(key, value)| key.contains(RESERVED_PREFIX) && !is_own(key, value))?;
        Some(format!("{field}[{}]", shorten(key)))
    };
    let of_object = || MARK_FIELDS.into_iter().find_map(|field| reserved_in(object, field));
    dropped.map(str::to_owned).or_else(of_object).or_else(|| reserved_in(pod_template_in(object)?, "labels"))
}

impl Renderer<'_> {
    /// Reads a use of a template. `written` has the properties as its spec.
    pub(super) fn template_use<'r>(
        &self,
        template: &'r Runnable,
        attached: Option<usize>,
        mut written: Value,
        default_name: &str,
    ) -> Result<TemplateUse<'r>, RenderError> {
        let metadata = self.metadata_of(&written, default_name)?;
        let properties = written.get_mut("spec").map(Value::take).filter(|spec| !spec.is_null());
        let used = TemplateUse {
            template,
            attached,
            name: metadata.get("name").and_then(Value::as_str).unwrap_or_default().to_owned(),
            properties: Arc::new(properties.unwrap_or_else(|| json!({}))),
            has_metadata: metadata != json!({"name": default_name}),
            metadata,
        };
        let mut fields = written.as_object().into_iter().flat_map(|fields| fields.keys());
        match fields.find(|field| !["spec", "metadata"].contains(&field.as_str())) {
            Some(field) => Err(used.error(TemplateFault::OutsideSpec(field.clone()))),
            None => Ok(used),
        }
    }

    /// Returns the kind of an object, if the cluster serves it.
    pub(super) fn kind_of(&self, object: &Value) -> Option<Arc<ServedKind>> {
        let in_version = self.kinds.kinds(object.get("apiVersion")?.as_str()?).ok()?;
        in_version.into_iter().find(|served| served.kind == kind_of(object))
    }

    pub(super) fn is_kind_granted(&self, object: &Value) -> bool {
        self.kind_of(object).is_some_and(|served| resolve::is_granted(&served, self.library))
    }

    /// Holds an object that `used` has made or changed to the rules for an embedded one.
    pub(super) fn confine(
        &self,
        object: &mut Value,
        used: &TemplateUse<'_>,
        own_labels: &Value,
    ) -> Result<(), RenderError> {
        let [group, kind, _] = Reference::to(object).identity();
        if !crate::can_be_embedded(&group, &kind) {
            return Err(RenderError::KindWithWriter(kind));
        }
        if self.kind_of(object).is_some_and(|served| !served.is_namespaced) {
            return Err(RenderError::ClusterScopedKind(kind));
        }
        if let Some(field) = reserved_metadata(object, own_labels) {
            return Err(used.error(TemplateFault::ReservedMetadata { object: Reference::to(object), field }));
        }
        let chosen = self.metadata_of(object, "")?;
        metadata::set_field(object, "metadata", Some(chosen));
        Ok(())
    }

    /// Whether the template is one of the program's own, which passes nothing through and so needs no grant.
    pub(super) fn is_built_in(&self, used: &TemplateUse<'_>) -> bool {
        let definition = &used.template.definition;
        definition.is_older_kind() && self.is_platform_namespace(&definition.namespace)
    }
}

/// Adds an object that a template has made to a part.
pub fn add_output(part: &mut Part, key: Option<String>, object: Value, is_granted: bool) {
    let reference = Reference::to(&object);
    part.grants.insert(reference.clone(), is_granted);
    part.outputs.push((key, reference));
    part.objects.push(object);
}
