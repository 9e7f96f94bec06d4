//! A package's LogConfig, as annotations of pods. `docs/services.md` has a collector's configuration that reads them.

use std::collections::BTreeSet;
use std::path::Path;

use machinery::field::shorten;
use machinery::json::{items, text};
use machinery::metadata::annotation;
use oam::render::mark;
use packages::LogItem;
use serde_json::{Value, json};

use super::{has_labels, pod_template_pointer};

/// The package's paths, as a JSON list.
const PATHS: &str = "packages.oam.dev/log-paths";
/// The emptyDir volumes that hold those paths, separated by commas. Only such a volume can be found from the node.
const VOLUMES: &str = "packages.oam.dev/log-volumes";

/// The log files of one pod.
pub struct PodLogs<'a> {
    paths: BTreeSet<String>,
    volumes: BTreeSet<String>,
    /// The paths that are on none of its emptyDir volumes.
    pub unreachable: Vec<&'a str>,
}

impl PodLogs<'_> {
    fn annotations(self) -> Vec<(&'static str, String)> {
        let mut annotations = vec![(PATHS, json!(self.paths).to_string())];
        if !self.volumes.is_empty() {
            annotations.push((VOLUMES, Vec::from_iter(self.volumes).join(",")));
        }
        annotations
    }

    /// Returns the annotations to set on a running pod. They keep what it lists already, because a package's selector
    /// also matches the pods of its other instances, whose versions may have other paths.
    pub fn additions_to(mut self, pod: &Value) -> Vec<(&'static str, String)> {
        let listed = annotation(pod, PATHS).and_then(|list| serde_json::from_str::<Vec<String>>(list).ok());
        self.paths.extend(listed.unwrap_or_default());
        self.volumes.extend(annotation(pod, VOLUMES).into_iter().flat_map(|list| list.split(',')).map(str::to_owned));
        self.annotations().into_iter().filter(|(key, value)| annotation(pod, key) != Some(value)).collect()
    }
}

/// Returns `None` if no item selects the pod.
pub fn of_pod<'a>(logs: &'a [LogItem], pod: &Value) -> Option<PodLogs<'a>> {
    let selecting = logs.iter().filter(|item| has_labels(pod, &item.label_selector));
    let paths: BTreeSet<&str> = selecting.flat_map(|item| &item.log_paths).map(String::as_str).collect();
    paths.first()?;
    let mut volumes = BTreeSet::new();
    let mut unreachable = Vec::new();
    for path in &paths {
        let holding = empty_dirs_holding(path, pod);
        if holding.is_empty() {
            unreachable.push(*path);
        }
        volumes.extend(holding.into_iter().map(str::to_owned));
    }
    Some(PodLogs { paths: paths.into_iter().map(str::to_owned).collect(), volumes, unreachable })
}

fn empty_dirs_holding<'a>(path: &str, pod: &'a Value) -> Vec<&'a str> {
    let volume_in = |container: &'a Value| {
        let mounts = items(container, "/volumeMounts").iter();
        let above = mounts.filter(|mount| Path::new(path).starts_with(text(mount, "/mountPath")));
        Some(text(above.max_by_key(|mount| text(mount, "/mountPath").len())?, "/name"))
    };
    let is_empty_dir = |name: &&str| {
        items(pod, "/spec/volumes").iter().any(|volume| volume["name"] == *name && volume.get("emptyDir").is_some())
    };
    items(pod, "/spec/containers").iter().filter_map(volume_in).filter(is_empty_dir).collect()
}

pub fn unreachable_note(path: &str) -> String {
    format!("the log path {} is on no emptyDir volume, so a collector on the node cannot find it", shorten(path))
}

/// Annotates the pod templates among a chart's objects.
pub fn annotate_workloads(logs: &[LogItem], objects: &mut [Value], notes: &mut Vec<String>) {
    let mut unused: BTreeSet<usize> = (0..logs.len()).collect();
    let mut unreachable = BTreeSet::new();
    for object in objects {
        let Some(pod) = pod_template_pointer(object).and_then(|pointer| object.pointer_mut(pointer)) else { continue };
        let Some(found) = of_pod(logs, pod) else { continue };
        unused.retain(|index| logs.get(*index).is_some_and(|item| !has_labels(pod, &item.label_selector)));
        unreachable.extend(found.unreachable.iter().copied());
        for (key, value) in found.annotations() {
            mark(pod, "annotations", key, &value);
        }
    }
    notes.extend(
        unused.iter().map(|index| format!("item {index} of the package's LogConfig selects none of the chart's pods")),
    );
    notes.extend(unreachable.into_iter().map(unreachable_note));
}

/// Returns the items that can tell an operator's pods from the others in the namespace.
pub fn with_selector(logs: &[LogItem], notes: &mut Vec<String>) -> Vec<LogItem> {
    if logs.iter().any(|item| item.label_selector.is_empty()) {
        notes.push("an item of the package's LogConfig would select all pods, and is left out".to_owned());
    }
    logs.iter().filter(|item| !item.label_selector.is_empty()).cloned().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pod_names_the_empty_dirs_that_hold_its_logs() {
        let mounts = json!([{"name": "logs", "mountPath": "/var/log"}, {"name": "data", "mountPath": "/var/log/db"}]);
        let volumes = json!([{"name": "logs", "emptyDir": {}}, {"name": "data", "persistentVolumeClaim": {}}]);
        let mut objects =
            [json!({"spec": {"template": {"spec": {"containers": [{"volumeMounts": mounts}], "volumes": volumes}}}})];
        let log_paths = ["/var/log/app", "/var/log/db/slow.log", "/var/logs"].map(str::to_owned).to_vec();
        let mut notes = Vec::new();
        annotate_workloads(&[LogItem { label_selector: Default::default(), log_paths }], &mut objects, &mut notes);
        assert_eq!(objects[0]["spec"]["template"]["metadata"]["annotations"][VOLUMES], "logs");
        assert_eq!(notes, ["/var/log/db/slow.log", "/var/logs"].map(unreachable_note));
    }

    #[test]
    fn two_instances_add_to_the_annotations_of_one_pod_and_then_rest() {
        let mounts = json!([{"name": "a", "mountPath": "/a"}, {"name": "b", "mountPath": "/b"}]);
        let volumes = json!([{"name": "a", "emptyDir": {}}, {"name": "b", "emptyDir": {}}]);
        let mut pod = json!({"metadata": {}, "spec": {"containers": [{"volumeMounts": mounts}], "volumes": volumes}});
        let writes = ["/b", "/a", "/b", "/a"].map(|path| {
            let logs = [LogItem { label_selector: Default::default(), log_paths: vec![path.to_owned()] }];
            let additions = of_pod(&logs, &pod).unwrap().additions_to(&pod);
            additions.iter().for_each(|(key, value)| mark(&mut pod, "annotations", key, value));
            additions.len()
        });
        assert_eq!(writes, [2, 2, 0, 0]);
        assert_eq!(pod["metadata"]["annotations"], json!({PATHS: r#"["/a","/b"]"#, VOLUMES: "a,b"}));
    }
}
