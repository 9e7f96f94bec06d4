//! A package's MonitorConfig, as PodMonitors of the Prometheus Operator.

use machinery::metadata;
use oam::render::{Reference, object};
use packages::MonitorItem;
use serde_json::{Value, json};

use super::{has_labels, pod_template_pointer};

/// Adds a PodMonitor for each item. `chart_objects` is `None` if an operator makes the pods.
pub fn add(
    items: &[MonitorItem],
    instance: &str,
    chart_objects: Option<&[Value]>,
    monitors: &mut Vec<Value>,
    notes: &mut Vec<String>,
) {
    for (index, item) in items.iter().enumerate() {
        let mut selector = item.label_selector.clone();
        if let Some(objects) = chart_objects {
            let pods = objects.iter().filter_map(|object| object.pointer(pod_template_pointer(object)?));
            let pods = Vec::from_iter(pods.filter(|pod| has_labels(pod, &item.label_selector)));
            let Some(first) = pods.first() else {
                notes.push(format!("item {index} of the package's MonitorConfig selects none of the chart's pods"));
                continue;
            };
            // The package's selector would also match the pods of its other instances in the namespace.
            for (key, value) in metadata::get(first, "labels").and_then(Value::as_object).into_iter().flatten() {
                if value == instance && pods.iter().all(|pod| oam::render::label(pod, key) == Some(instance)) {
                    selector.insert(key.clone(), instance.to_owned());
                }
            }
        }
        if selector.is_empty() {
            notes.push(format!("item {index} of the package's MonitorConfig would select all pods, and is left out"));
            continue;
        }
        // `targetPort` is the one field for a number that every version of the operator knows.
        let port_field = if item.exporter_port.is_string() { "port" } else { "targetPort" };
        let endpoint = json!({port_field: item.exporter_port, "path": "/metrics"});
        let spec = json!({"selector": {"matchLabels": selector}, "podMetricsEndpoints": [endpoint]});
        let name = format!("{instance}-metrics-{}", monitors.len());
        monitors.push(object("monitoring.coreos.com/v1", "PodMonitor", &name, spec));
    }
    if items.iter().any(|item| !item.display_options.is_null()) {
        notes.push("no dashboard is made from the displayOptions of the package's MonitorConfig".to_owned());
    }
}

/// Drops each PodMonitor that the chart has itself. The two would undo each other's writes without end.
pub fn drop_taken(chart_objects: &[Value], monitors: &mut Vec<Value>, notes: &mut Vec<String>) {
    monitors.retain(|monitor| {
        let monitor = Reference::to(monitor);
        let is_taken = chart_objects.iter().any(|object| Reference::to(object).identity() == monitor.identity());
        if is_taken {
            notes.push(format!(
                "the {monitor} of the package's MonitorConfig is left out, because the chart has one too"
            ));
        }
        !is_taken
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    fn monitored(selector: Value, objects: Option<&[Value]>) -> (Vec<Value>, Vec<String>) {
        let label_selector = serde_json::from_value(selector).unwrap();
        let item = MonitorItem { label_selector, exporter_port: 9187.into(), display_options: Value::Null };
        let mut result = (Vec::new(), Vec::new());
        add(&[item], "db", objects, &mut result.0, &mut result.1);
        result
    }

    #[test]
    fn a_monitor_selects_only_the_pods_of_its_instance() {
        let pod = json!({"metadata": {"labels": {"app": "postgres", "release": "db"}}, "spec": {"containers": []}});
        let chart = [json!({"spec": {"template": pod}})];
        let (monitors, notes) = monitored(json!({"app": "postgres"}), Some(&chart));
        assert_eq!(monitors[0]["spec"]["selector"]["matchLabels"], json!({"app": "postgres", "release": "db"}));
        assert_eq!(monitors[0]["spec"]["podMetricsEndpoints"], json!([{"targetPort": 9187, "path": "/metrics"}]));
        assert_eq!(notes.len(), 0);
        for (monitors, notes) in [monitored(json!({"app": "other"}), Some(&chart)), monitored(json!({}), None)] {
            assert_eq!((monitors.len(), notes.len()), (0, 1));
        }
    }

    #[test]
    fn a_monitor_gives_way_to_the_charts_own() {
        let monitor =
            |version, name| object(&format!("monitoring.coreos.com/{version}"), "PodMonitor", name, json!({}));
        let mut monitors = vec![monitor("v1", "db-metrics-0"), monitor("v1", "db-metrics-1")];
        let mut notes = Vec::new();
        drop_taken(&[monitor("v2", "db-metrics-0")], &mut monitors, &mut notes);
        assert_eq!((monitors, notes.len()), (vec![monitor("v1", "db-metrics-1")], 1));
    }
}
