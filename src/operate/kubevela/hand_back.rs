//! `hand-back`, which gives an Application's status what KubeVela's controller needs so as not to run its workflow again.
//!
//! That is a hash of what its charts take from `valuesFrom`. Our controller does not write it, because whoever may read the
//! status could confirm a guess of a Secret with it.

use cluster::json_client::object_path;
use k8s_openapi::ByteString;
use machinery::decode;
use machinery::json::{at, items, text};
use machinery::metadata::annotation;
use oam::vela::{ChartValues, PUBLISH_VERSION, run_name_with_values};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Error;
use crate::operate::{Kind, Subject};

const RUN_NAME: &str = "/status/workflow/appRevision";

fn first_given<'a>(texts: impl IntoIterator<Item = &'a str>) -> &'a str {
    texts.into_iter().find(|text| !text.is_empty()).unwrap_or_default()
}

impl Subject {
    /// Returns whether the Application has needed the hash.
    pub async fn hand_back(&self) -> Result<bool, Error> {
        let application = self.get_as(Kind::Application).await?;
        let revision = text(&application, "/status/latestRevision/name");
        let has_run = !revision.is_empty() && text(&application, RUN_NAME) == revision;
        if !has_run || annotation(&application, PUBLISH_VERSION).is_some() {
            return Ok(false);
        }
        let mut sources = Vec::new();
        for chart in items(&application, "/spec/components").iter().filter(|it| text(it, "/type") == "helmchart") {
            for entry in items(chart, "/properties/valuesFrom") {
                sources.push(self.chart_values(chart, entry).await?);
            }
        }
        if sources.is_empty() {
            return Ok(false);
        }
        let patch = json!({"status": {"workflow": {"appRevision": run_name_with_values(revision, &sources)}}});
        let patch_for = |latest: &Value| {
            if text(latest, RUN_NAME) == revision { Ok(patch.clone()) } else { Err(Error::ChangedMeanwhile) }
        };
        self.patch_as_read(Kind::Application, "/status?fieldManager=oam-hand-back", &application, patch_for).await?;
        Ok(true)
    }

    async fn chart_values<'a>(&'a self, chart: &'a Value, entry: &'a Value) -> Result<ChartValues<'a>, Error> {
        let [kind, name] = ["/kind", "/name"].map(|field| text(entry, field));
        let key = first_given([text(entry, "/key"), "values.yaml"]);
        let namespace =
            first_given([text(entry, "/namespace"), text(chart, "/properties/release/namespace"), &self.namespace]);
        let is_secret = kind == "Secret";
        let plural = if is_secret { "secrets" } else { "configmaps" };
        let object = match self.get(&object_path("v1", namespace, plural, name)).await {
            Err(error) if error.is_not_found() => Value::Null,
            found => found?,
        };
        // The decoder's message could quote the Secret.
        let unreadable = || Error::NoChartValues(format!("{kind} {name}"));
        let values = match at(&object, "/data").get(key) {
            None if *at(entry, "/optional") == true => None,
            None => return Err(unreadable()),
            Some(content) => Some(values_in(content, is_secret).ok_or_else(unreadable)?),
        };
        Ok(ChartValues { kind, namespace, name, key, values })
    }
}

fn values_in(content: &Value, is_base64: bool) -> Option<Value> {
    let bytes = if is_base64 { ByteString::deserialize(content).ok()?.0 } else { content.as_str()?.into() };
    let values = decode::yaml(&bytes).ok()?.value;
    Some(if values.is_null() { json!({}) } else { values })
}
