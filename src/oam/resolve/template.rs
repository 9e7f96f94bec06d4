//! What a definition's template says of its properties.

use std::sync::OnceLock;

use serde_json::Value;

use crate::machinery::json_schema::JsonSchema;
use crate::oam::cue::{self, Gap};

const CUE_SOURCES: [&str; 2] = ["/schematic/cue/template", "/extension/template"];

#[derive(Debug)]
pub struct Template {
    /// Its place in the spec, and its text. `None` if it is not CUE.
    source: Option<(&'static str, String)>,
    /// Made at the first use, since most readers of a definition need only its names.
    translated: OnceLock<Result<Parameter, cue::Error>>,
}

#[derive(Debug)]
pub struct Parameter {
    /// `None` if the template declares none, so that any properties are accepted.
    pub schema: Option<JsonSchema>,
    pub gaps: Vec<Gap>,
}

impl Template {
    pub fn in_spec(spec: &Value) -> Option<Self> {
        let source = CUE_SOURCES.into_iter().find_map(|at| Some((at, spec.pointer(at)?.as_str()?.to_owned())));
        spec.get("schematic").or(spec.pointer("/extension/template"))?;
        Some(Template { source, translated: OnceLock::new() })
    }

    pub fn field(&self) -> String {
        format!("spec{}", self.source.as_ref().map_or("/schematic", |(at, _)| at).replace('/', "."))
    }

    pub fn text(&self) -> &str {
        self.source.as_ref().map_or("", |(_, text)| text)
    }

    /// `None` if it is not CUE.
    pub fn parameter(&self) -> Option<Result<&Parameter, &cue::Error>> {
        let (_, text) = self.source.as_ref()?;
        let translate = || {
            let cue::Translation { schema, gaps } = cue::translate(text)?;
            Ok(Parameter { schema: schema.map(JsonSchema::draft7), gaps })
        };
        Some(self.translated.get_or_init(translate).as_ref())
    }

    pub fn schema(&self) -> Option<&JsonSchema> {
        self.parameter()?.ok()?.schema.as_ref()
    }
}
