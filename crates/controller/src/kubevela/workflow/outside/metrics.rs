//! `metrics.#PromCheck`, which asks Prometheus whether a value has met a condition for long enough.

use std::time::Duration;

use jiff::Timestamp;
use machinery::decode;
use machinery::field::shorten;
use machinery::json::{items, text};
use oam::workflow::{Call, Reason, evaluate_expression};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::task::block_in_place;

use super::calls::parameters_of;
use super::{Request, Url};
use crate::kubevela::time_until;
use crate::kubevela::workflow::calls::record_key;
use crate::kubevela::workflow::step::Current;
use crate::kubevela::workflow::{Run, Stop};

/// Where KubeVela's addon installs Prometheus.
const DEFAULT_ENDPOINT: &str = "http://prometheus-server.o11y-system.svc:9090";
const POLL_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Parameters {
    query: String,
    condition: String,
    metric_endpoint: Option<String>,
    duration: Option<String>,
    fail_duration: Option<String>,
}

/// Returns the one number in Prometheus' answer.
fn value_in(answer: &Value) -> Result<f64, String> {
    let value = match (text(answer, "/data/resultType"), items(answer, "/data/result")) {
        ("scalar", _) => text(answer, "/data/result/1"),
        ("vector", [only]) => text(only, "/value/1"),
        ("vector", all) => return Err(format!("the query gives {} series, and must give one", all.len())),
        ("", _) => return Err(format!("Prometheus gives no result: {}", shorten(text(answer, "/error")))),
        (other, _) => return Err(format!("the query gives a {}, and must give one number", shorten(other))),
    };
    let number = value.parse::<f64>().ok().filter(|number| number.is_finite());
    number.ok_or_else(|| format!("the query gives {:?}, which cannot be compared", shorten(value)))
}

fn duration_in(field: &str, written: &str) -> Result<Duration, Stop> {
    machinery::duration::parse(written)
        .map_err(|error| Stop::Fail(Reason::Rendering, format!("the parameter {field}: {error}")))
}

impl Run<'_, '_> {
    async fn query(&self, parameters: &Parameters) -> Result<f64, Stop> {
        let query = form_urlencoded::Serializer::new(String::new()).append_pair("query", &parameters.query).finish();
        let base = Url::parse(parameters.metric_endpoint.as_deref().unwrap_or(DEFAULT_ENDPOINT))?;
        let request = Request::get(base.child(&format!("api/v1/query?{query}")));
        let response = self.objects.rights.runtime.outside.send(&self.objects.owner.namespace, request).await?;
        let Ok(answer) = decode::json(&response.body) else {
            return Err(Stop::Error(format!("{} has answered {} without JSON", base.endpoint, response.status)));
        };
        value_in(&answer.value).map_err(Stop::Error)
    }

    pub(in crate::kubevela::workflow) async fn metrics_call(
        &mut self,
        current: &Current<'_>,
        call: &Call,
    ) -> Result<Value, Stop> {
        let parameters: Parameters = parameters_of(call)?;
        let to_pass = duration_in("duration", parameters.duration.as_deref().unwrap_or("5m"))?;
        let to_fail = duration_in("failDuration", parameters.fail_duration.as_deref().unwrap_or("2m"))?;
        let value = self.query(&parameters).await?;
        let comparison = format!("{value} {}", parameters.condition);
        let Ok(Value::Bool(holds)) = block_in_place(|| evaluate_expression(&comparison, &json!({}))) else {
            let why = format!("the condition {:?} is not one such as >=0.95", shorten(&parameters.condition));
            return Err(Stop::Fail(Reason::Rendering, why));
        };
        let [passing, failing] = ["passing", "failing"].map(|what| record_key(current, &call.path.to_string(), what));
        let (key, other, needed) = if holds { (passing, failing, to_pass) } else { (failing, passing, to_fail) };
        let since = self.memory.record(&key).and_then(|time| time.parse().ok()).unwrap_or_else(Timestamp::now);
        self.memory.remove_record(&other);
        self.memory.set_record(key, since.to_string())?;
        let left = time_until(since.checked_add(needed).unwrap_or(Timestamp::MAX)).filter(|left| !left.is_zero());
        left.into_iter().for_each(|left| self.requeue_after(left.min(POLL_INTERVAL)));
        let message = match (holds, left) {
            (true, None) => format!("{comparison} holds, as the condition has for {needed:?}"),
            (true, Some(_)) => format!("{comparison} holds, and the condition has to for {needed:?}"),
            (false, None) => format!("{comparison} does not hold, and the condition has not for {needed:?}"),
            (false, Some(_)) => format!("{comparison} does not hold, and the check fails after {needed:?} of that"),
        };
        Ok(json!({"result": holds && left.is_none(), "failed": !holds && left.is_none(), "message": message}))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_query_must_give_one_finite_number() {
        let value = |kind: &str, result: Value| value_in(&json!({"data": {"resultType": kind, "result": result}})).ok();
        assert_eq!(value("scalar", json!([1, "0.5"])), Some(0.5));
        assert_eq!(value("vector", json!([{"value": [1, "1e3"]}])), Some(1000.0));
        assert_eq!(value("vector", json!([])), None);
        assert_eq!(value("scalar", json!([1, "NaN"])), None);
        assert_eq!(value("matrix", json!([{"value": [1, "1"]}])), None);
    }
}
