//! Makes the calls of a step's template, and those that steer the workflow itself.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use machinery::json::{at, text};
use oam::render::names;
use oam::workflow::{Call, Operation, Phase, Reason, StepTemplate};
use serde_json::{Value, json};
use tokio::task::block_in_place;

use super::memory::RESULTS;
use super::step::Current;
use super::{Run, Stop};
use crate::kubevela::time_until;

/// Returns the key of one of a step's records. A ConfigMap's keys allow few characters.
pub(super) fn record_key(current: &Current<'_>, call: &str, what: &str) -> String {
    format!("{}.{}.{what}", current.id, names::hash(call).get(..12).unwrap_or_default())
}

impl Run<'_, '_> {
    /// Returns the call's results, or null if it has none.
    pub(super) async fn make_call(
        &mut self,
        current: &mut Current<'_>,
        template: &mut StepTemplate,
        call: &Call,
    ) -> Result<Value, Stop> {
        use Operation as O;
        let message = self.without_url(current, call.text("message"));
        match call.operation {
            O::Wait if *at(&call.parameters, "/continue") == true => Ok(Value::Null),
            O::Wait => Err(Stop::Wait(message)),
            O::Break => Err(Stop::Break(message)),
            O::Fail => Err(Stop::Fail(Reason::Action, message)),
            O::Suspend => self.suspend(current, &call.path.to_string(), &call.parameters).await.map(|()| Value::Null),
            O::Message => {
                current.message = message;
                Ok(Value::Null)
            }
            O::Variable if call.text("method") == "Put" => {
                self.memory.set_variable(call.text("path"), call.get("value")?.clone())?;
                Ok(Value::Null)
            }
            O::Variable => {
                let missing = || Stop::Error(format!("there is no variable {}", call.text("path")));
                Ok(json!({"value": self.memory.variable(call.text("path")).ok_or_else(missing)?}))
            }
            O::Log => {
                // The data may hold a Secret's values, so it is only for those who ask for it.
                tracing::debug!(step = current.step.name, data = %at(&call.parameters, "/data"), "a step logs");
                Ok(Value::Null)
            }
            O::ConvertString => {
                let bytes = STANDARD.decode(call.get("bt")?.as_str().unwrap_or_default()).ok();
                Ok(
                    json!({"str": bytes.and_then(|bytes| String::from_utf8(bytes).ok()).ok_or_else(|| call.needs("text in bt"))?}),
                )
            }
            O::PatchObject => {
                Ok(json!({"result": block_in_place(|| template.patched(call, &[], call.get("value")?.clone()))?}))
            }
            O::Apply | O::ApplyAll | O::Patch => self.write_call(template, call).await,
            O::Read => self.read_call(call).await,
            O::List => self.list_call(call).await,
            O::Delete => {
                if let Some(recorded) = self.begin_effect(current, call).await? {
                    return Ok(recorded);
                }
                self.delete_call(call).await?;
                self.end_effect(current, call, Value::Null).await
            }
            O::LoadComponents | O::LoadComponentsInOrder | O::LoadPolicies => self.load_call(call).await,
            O::RenderComponent | O::ApplyComponent => self.component_call(template, call).await,
            O::ApplyComponents | O::ApplyComponentsAtOnce => self.apply_all_call(call).await,
            O::Deploy => self.deploy_call(call).await,
            O::DeployEnvironment => self.environment_call(call).await,
            O::ListClusters | O::Placements => self.placements_call(call).await,
            O::Http(method) => Box::pin(self.http_call(current, call, method)).await,
            O::Chat(url_field) => Box::pin(self.chat_call(current, call, url_field)).await,
            O::Email => Box::pin(self.email_call(current, call)).await,
            O::CheckMetrics => Box::pin(self.metrics_call(current, call)).await,
            O::CollectEndpoints => self.endpoints_call(call).await,
            O::CreateConfig | O::ReadConfig | O::ListConfigs | O::DeleteConfig => self.config_call(current, call).await,
        }
    }

    /// Precedes a call that must not be repeated. Returns its results if it has been made already, and else stores the
    /// workflow's state, so that no earlier step can run again.
    pub(super) async fn begin_effect(&mut self, current: &Current<'_>, call: &Call) -> Result<Option<Value>, Stop> {
        if let Some(recorded) = self.memory.record(&record_key(current, &call.path.to_string(), RESULTS)) {
            return Ok(Some(serde_json::from_str(recorded).unwrap_or_default()));
        }
        self.save().await.map_err(Stop::Unsaved)?;
        Ok(None)
    }

    /// Records the results of such a call, and returns them.
    pub(super) async fn end_effect(
        &mut self,
        current: &Current<'_>,
        call: &Call,
        results: Value,
    ) -> Result<Value, Stop> {
        self.memory.set_record(record_key(current, &call.path.to_string(), RESULTS), results.to_string())?;
        self.save().await.map_err(Stop::Unsaved)?;
        Ok(results)
    }

    /// Stops the step until a user resumes the workflow, or until the `duration` in the parameters has passed.
    pub(super) async fn suspend(&mut self, current: &Current<'_>, field: &str, parameters: &Value) -> Result<(), Stop> {
        let passed = record_key(current, field, "resumed");
        let status = self.progress.step(&current.step.name).cloned().unwrap_or_default();
        let label = field.rsplit('.').next().unwrap_or(field);
        // KubeVela records only that the step has been suspended.
        let of_kubevela = self.memory.record(&format!("{}.{label}.suspendTimeStamp", current.id));
        if self.memory.record(&passed).is_some() || (of_kubevela.is_some() && status.phase == Phase::Running) {
            return Ok(());
        }
        let is_resumed = status.phase == Phase::Running && status.reason == Some(Reason::Suspend);
        let time_key = format!("{}.resumeTimeStamp", current.id);
        if !is_resumed && !self.is_time_to_resume(&time_key, text(parameters, "/duration"))? {
            let message = Some(text(parameters, "/message").to_owned()).filter(|it| !it.is_empty());
            return Err(Stop::Suspend(message.unwrap_or_else(|| format!("Suspended by field {label}"))));
        }
        if current.step.r#type == oam::workflow::SUSPEND {
            return Ok(());
        }
        // One write of the status both records the approval and uses it up, so that it counts for no later suspension.
        self.memory.set_record(passed, String::new())?;
        self.memory.remove_record(&time_key);
        self.set_status(current.step, current.group, (Phase::Running, Some(Reason::Wait), String::new()));
        let is_suspended =
            self.progress.all_steps().any(|step| step.phase == Phase::Suspending && step.sub_steps.is_empty());
        self.progress.suspend = is_suspended;
        self.save().await.map_err(Stop::Unsaved)
    }

    fn is_time_to_resume(&mut self, key: &str, duration: &str) -> Result<bool, Stop> {
        if duration.is_empty() {
            return Ok(false);
        }
        let recorded = self.memory.record(key).and_then(|time| time.parse().ok());
        let from_now = || Timestamp::now().checked_add(machinery::duration::parse(duration).ok()?).ok();
        let invalid = || Stop::Fail(Reason::Rendering, format!("{duration:?} is not a duration such as 30s"));
        let time: Timestamp = recorded.or_else(from_now).ok_or_else(invalid)?;
        self.memory.set_record(key.to_owned(), time.to_string())?;
        let left = time_until(time);
        left.into_iter().for_each(|left| self.requeue_after(left));
        Ok(left.is_none())
    }
}
