//! The translation of a definition's CUE template into a schema for its properties and a program, and the cache of
//! translations.

use std::sync::{Arc, LazyLock, OnceLock};

use aws_lc_rs::digest::{SHA256, digest};
use cue::{Program, UntranslatedField};
use machinery::budget::Exhausted;
use machinery::field::FieldPath;
use machinery::json_schema::JsonSchema;
use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use serde_json::Value;

use super::capability::Capability;
use super::target::Target;
use super::{Resolver, SLOW_WORK_STEPS};
use crate::templates::GIVEN_FIELDS;

const CUE_SOURCES: [&str; 2] = ["/schematic/cue/template", "/extension/template"];
const MAX_CACHE_BYTES: u64 = 32 << 20;
const BYTES_PER_STEP: u64 = 4;
/// A translation counts this much memory for its gaps or its error.
const FIXED_BYTES: u64 = 4 << 10;
/// The work for all the templates that one object uses. The largest of KubeVela's own templates takes 0.5% of it.
pub(super) const TRANSLATIONS_BUDGET: u64 = 20_000_000;

/// The SHA-256 digest of a template's text.
pub(super) type Fingerprint = Box<[u8]>;

/// Translations are cached by their text, so that a definition, its revisions and its copies share one.
static TRANSLATION_CACHE: LazyLock<Cache<Fingerprint, Arc<Translated>>> = LazyLock::new(|| {
    let weigh = |_: &Fingerprint, kept: &Arc<Translated>| u32::try_from(kept.bytes).unwrap_or(u32::MAX);
    Cache::builder().max_capacity(MAX_CACHE_BYTES).weigher(weigh).eviction_policy(EvictionPolicy::lru()).build()
});

/// The template of a definition.
#[derive(Debug)]
pub struct Template {
    /// The JSON pointer to the template in the spec, and its text. It is `None` if the template is not CUE.
    source: Option<(&'static str, String)>,
    fingerprint: OnceLock<Fingerprint>,
    /// A translation that is never evicted. Only the catalog sets it, for the platform's definitions.
    pinned: OnceLock<Arc<Translated>>,
}

/// A definition's rules for judging its live objects.
#[derive(Debug)]
pub struct StatusRules {
    pub health_policy: Option<Template>,
    pub custom_status: Option<Template>,
}

/// The CUE template that makes the objects of a workload or a trait.
#[derive(Debug)]
pub struct Runnable {
    pub definition: Arc<Capability>,
    /// This is `None` if the configuration has used too many templates already.
    pub translated: Option<Arc<Translated>>,
}

impl StatusRules {
    pub(super) fn in_spec(spec: &Value) -> Self {
        let rule = |at: &'static str| {
            let text = spec.pointer(at)?.as_str().filter(|text| !text.trim().is_empty())?;
            Some(Template::new(Some((at, text.to_owned()))))
        };
        StatusRules { health_policy: rule("/status/healthPolicy"), custom_status: rule("/status/customStatus") }
    }

    pub fn is_empty(&self) -> bool {
        self.all().next().is_none()
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Template> {
        self.health_policy.iter().chain(&self.custom_status)
    }
}

impl Runnable {
    /// Returns the CUE source.
    pub fn text(&self) -> &str {
        self.definition.template().map_or("", Template::text)
    }
}

/// The result of translating a template, with its cost in steps and memory.
#[derive(Debug)]
pub struct Translated {
    pub parameter: Result<Parameter, cue::Error>,
    pub program: Result<Arc<Program>, cue::Error>,
    /// Whether the template's `enabled` is anything but a plain boolean, which a policy's may not be.
    pub has_computed_enabled: bool,
    steps: u64,
    bytes: u64,
}

/// What a template's `parameter` declares.
#[derive(Debug)]
pub struct Parameter {
    /// There is no schema if the template declares no `parameter`, and any properties are then accepted.
    pub schema: Option<JsonSchema>,
    /// The parameters that the schema does not check, each with the reason.
    pub gaps: Vec<UntranslatedField>,
}

impl Translated {
    fn of(text: &str) -> Self {
        let parsed = cue::Template::parse(text);
        let parsed = parsed.as_ref().map_err(Clone::clone);
        let translation = parsed.clone().and_then(cue::Template::translate);
        let program = parsed.clone().and_then(|template| template.compile(&GIVEN_FIELDS));
        let program_bytes = program.as_ref().map_or(0, Program::footprint) as u64;
        let (steps, schema_bytes) = match &translation {
            Ok(done) => (done.steps, done.steps * BYTES_PER_STEP),
            Err(cue::Error::TooLarge { .. }) => (cue::MAX_STEPS, 0),
            Err(_) => (0, 0),
        };
        Translated {
            parameter: translation
                .map(|done| Parameter { schema: done.schema.map(JsonSchema::draft7), gaps: done.gaps }),
            program: program.map(Arc::new),
            has_computed_enabled: parsed.is_ok_and(|template| template.has_other_than_boolean("enabled")),
            steps: steps + text.len() as u64 + program_bytes / BYTES_PER_STEP,
            bytes: FIXED_BYTES + schema_bytes + program_bytes,
        }
    }

    /// Returns the schema of the properties, if the translation gave one.
    pub fn schema(&self) -> Option<&JsonSchema> {
        self.parameter.as_ref().ok()?.schema.as_ref()
    }
}

impl Template {
    /// Returns the template in a definition's spec, if it has one.
    pub fn in_spec(spec: &Value) -> Option<Self> {
        if spec.get("schematic").is_none() && spec.pointer("/extension/template").is_none() {
            return None;
        }
        let source = CUE_SOURCES.into_iter().find_map(|at| Some((at, spec.pointer(at)?.as_str()?.to_owned())));
        Some(Template::new(source))
    }

    /// Returns the template of a built-in trait.
    pub(crate) fn built_in(text: String) -> Self {
        Template::new(Some(("/properties", text)))
    }

    pub(super) fn new(source: Option<(&'static str, String)>) -> Self {
        Template { source, fingerprint: OnceLock::new(), pinned: OnceLock::new() }
    }

    /// Returns the compiled template. Compiling can be slow, so do not call this on an async thread.
    pub fn program(&self) -> Result<Arc<Program>, cue::Error> {
        TRANSLATION_CACHE.get(self.fingerprint()).unwrap_or_else(|| self.translate()).program.clone()
    }

    /// Returns the path of the template in its definition.
    pub fn field(&self) -> FieldPath {
        let pointer = self.source.as_ref().map_or("/schematic", |(at, _)| at);
        pointer.split('/').skip(1).fold(FieldPath::from("spec"), FieldPath::field)
    }

    /// Returns the CUE source, which is empty if the template is not CUE.
    pub fn text(&self) -> &str {
        self.source.as_ref().map_or("", |(_, text)| text)
    }

    /// Returns the translation, which then lives as long as this template. Returns `None` if the template is not CUE. A
    /// translation can be slow, so do not call this on an async thread.
    pub fn pin(&self) -> Option<&Translated> {
        self.source.as_ref()?;
        Some(self.pinned.get_or_init(|| self.translate()))
    }

    /// Does what [`Self::pin`] does, for a caller that keeps the result.
    pub fn translation(&self) -> Option<Arc<Translated>> {
        self.pin()?;
        self.pinned.get().cloned()
    }

    fn fingerprint(&self) -> &Fingerprint {
        self.fingerprint.get_or_init(|| digest(&SHA256, self.text().as_bytes()).as_ref().into())
    }

    fn translate(&self) -> Arc<Translated> {
        let translated =
            TRANSLATION_CACHE.get_with_by_ref(self.fingerprint(), || Arc::new(Translated::of(self.text())));
        // The cache would evict only after some dozens of entries.
        TRANSLATION_CACHE.run_pending_tasks();
        translated
    }
}

impl Resolver<'_> {
    /// Returns the template of a workload or a trait that gives properties, if its definition has one in CUE.
    pub(super) fn runnable(&mut self, target: &Target) -> Result<Option<Runnable>, Exhausted> {
        let Some(definition) = target.capability.clone() else { return Ok(None) };
        let translated = match definition.template() {
            Some(template) if template.source.is_some() => self.translated(template)?,
            _ => return Ok(None),
        };
        Ok(Some(Runnable { definition, translated }))
    }

    /// Returns the translation of a template. Returns `None` if the template is not CUE, or if this object has used too
    /// many templates already.
    pub(super) fn translated(&mut self, template: &Template) -> Result<Option<Arc<Translated>>, Exhausted> {
        if template.source.is_none() {
            return Ok(None);
        }
        let fingerprint = template.fingerprint();
        if let Some(known) = self.translations.get(fingerprint) {
            return Ok(Some(known.clone()));
        }
        if self.translations.values().map(|known| known.steps).sum::<u64>() > TRANSLATIONS_BUDGET {
            return Ok(None);
        }
        self.budget.spend(self.translations.len() as u64 / 8)?;
        let translated = match template.pinned.get().cloned().or_else(|| TRANSLATION_CACHE.get(fingerprint)) {
            Some(cached) => cached,
            None => {
                // The steps are required but not spent, since the result must not depend on what is cached.
                self.budget.demand(SLOW_WORK_STEPS)?;
                template.translate()
            }
        };
        self.translations.insert(fingerprint.clone(), translated.clone());
        Ok(Some(translated))
    }
}

#[cfg(test)]
mod tests {
    use machinery::budget::Budget;
    use machinery::kinds::KnownKinds;
    use serde_json::json;

    use super::*;
    use crate::resolve::FixedLibrary;

    /// Returns a short template whose schema takes megabytes.
    fn large(tag: &str) -> Template {
        let fields = |of: &str| String::from_iter((0..90).map(|index| format!("f{index}?: {of}, ")));
        let text = format!("#A: {{{}}}, parameter: {{{}}} // {tag}", fields("string"), fields("#A"));
        Template::in_spec(&json!({"extension": {"template": text}})).unwrap()
    }

    fn translated_under(steps: u64, templates: &[Template]) -> Result<Vec<bool>, Exhausted> {
        let library = FixedLibrary::new(Vec::new(), Vec::new());
        let kinds = KnownKinds::default();
        let mut budget = Budget::new(steps);
        let mut resolver = Resolver::new("team", &library, &kinds, &mut budget);
        templates.iter().map(|template| Ok(resolver.translated(template)?.is_some())).collect()
    }

    #[test]
    fn a_small_budget_takes_only_a_translation_that_is_at_hand() {
        let templates = [large("small budget")];
        assert!(translated_under(SLOW_WORK_STEPS - 1, &templates).is_err());
        assert!(templates[0].pin().unwrap().schema().is_some());
        assert_eq!(translated_under(1, &templates).unwrap(), [true]);
    }

    #[test]
    fn what_one_object_has_translated_and_what_is_kept_are_bounded() {
        let templates = Vec::from_iter((0..20).map(|index| large(&index.to_string())));
        let results = translated_under(crate::resolve::FULL_BUDGET, &templates).unwrap();
        assert_eq!((results[0], results[19]), (true, false));
        TRANSLATION_CACHE.run_pending_tasks();
        assert!(TRANSLATION_CACHE.weighted_size() <= MAX_CACHE_BYTES);
        assert!(!TRANSLATION_CACHE.contains_key(templates[0].fingerprint()));
    }
}
