//! Evaluates a component's template around its one call of `helm.#Render`.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use cue::{CallPath, Dialect, Evaluator, Failure, Program};
use machinery::budget::Budget;
use machinery::metadata::set_field;
use oam::render::application::EVALUATION_BUDGET;
use oam::resolve::{Template, TemplateUse};
use serde_json::{Value, json};

use super::{Stop, invalid};

const CALL: &str = "helm.#Render";
const GIVEN_FIELDS: [&str; 2] = ["parameter", "context"];
const MAX_BYTES: usize = 64 << 20;

/// Takes the place of the definition's template once the objects are known, so that traits can patch them as usual.
static OF_RENDERED: LazyLock<Option<Template>> = LazyLock::new(|| {
    let text = "parameter: {...}\noutput: parameter.renderedOutput\noutputs: parameter.renderedOutputs\n";
    Template::in_spec(&json!({"schematic": {"cue": {"template": text}}}))
});

pub struct ChartTemplate {
    program: Arc<Program>,
    parameter: Arc<Value>,
    context: Arc<Value>,
}

fn exported(value: cue::Value<'_>, field: &str) -> Result<Option<Value>, Failure> {
    Ok(value.field(field)?.map(cue::Value::export).transpose()?.map(|exported| exported.value))
}

impl ChartTemplate {
    /// Evaluating can be slow, so call the methods of this type off the async threads.
    pub fn new(text: &str, parameter: Arc<Value>, context: Value) -> Result<Self, Stop> {
        let program = cue::Template::parse(text).and_then(|template| template.compile_with_calls(&GIVEN_FIELDS));
        let program = program.map_err(|error| invalid(format!("the component's CUE cannot be read: {error}")))?;
        if let Some(other) = program.calls().iter().find(|name| *name != CALL) {
            return Err(invalid(format!("the component calls {other}, which this controller runs only in steps")));
        }
        Ok(ChartTemplate { program: Arc::new(program), parameter, context: Arc::new(context) })
    }

    fn evaluate<T>(
        &self,
        work: impl for<'a> FnOnce(&'a Evaluator<'a>, cue::Value<'a>) -> Result<T, Failure>,
    ) -> Result<T, Stop> {
        let mut budget = Budget::new(EVALUATION_BUDGET).with_bytes(MAX_BYTES);
        let result = cue::evaluate(Dialect::KubeVela, &mut budget, |evaluator| {
            let given = [
                ("parameter", evaluator.json(self.parameter.clone(), None)?),
                ("context", evaluator.json(self.context.clone(), None)?),
            ];
            work(evaluator, evaluator.run(self.program.clone(), &given)?)
        });
        result.map_err(|failure| invalid(format!("the component's template: {failure}")))
    }

    /// Returns the place and the parameters of the call, unless these properties lead to none.
    pub fn call(&self) -> Result<Option<(CallPath, Value)>, Stop> {
        self.evaluate(|_, template| {
            template.field("parameter")?.map_or(Ok(()), cue::Value::check)?;
            let Some(call) = template.next_call(&HashSet::new(), &GIVEN_FIELDS)? else { return Ok(None) };
            Ok(Some((call.path, exported(call.value, "$params")?.unwrap_or_default())))
        })
    }

    /// Answers the call, and makes `workload` give what the template then does.
    pub fn fill(&self, path: &CallPath, objects: &[Value], workload: &mut TemplateUse) -> Result<(), Stop> {
        let answer = Arc::new(json!({"$returns": {"resources": objects}}));
        let results = self.evaluate(|evaluator, template| {
            let answer = evaluator.all(&[])?.with_answer(path, evaluator.json(answer, None)?)?;
            let template = evaluator.all(&[template, answer])?;
            if template.next_call(&HashSet::from([path.clone()]), &GIVEN_FIELDS)?.is_some() {
                return Ok(None);
            }
            // KubeVela's definition leaves `outputs` open if the chart has no objects.
            let outputs = match exported(template, "outputs") {
                Err(_) if objects.is_empty() => None,
                outputs => outputs?,
            };
            Ok(Some((exported(template, "output")?, outputs)))
        })?;
        let (output, outputs) = results.ok_or_else(|| invalid(format!("a component may call {CALL} only once")))?;
        // The rules for health and the traits still read the properties as they were written.
        let mut properties = Value::clone(&self.parameter);
        let output = output.ok_or_else(|| invalid("the component's template has no output"))?;
        set_field(&mut properties, "renderedOutput", Some(output));
        set_field(&mut properties, "renderedOutputs", Some(outputs.unwrap_or_else(|| json!({}))));
        workload.properties.value = Some(Arc::new(properties));
        workload.translated = OF_RENDERED.as_ref().and_then(Template::translation);
        Ok(())
    }
}
