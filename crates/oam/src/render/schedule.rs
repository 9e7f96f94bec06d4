//! The trait `schedule`, which runs a task's Job from a CronJob.
//!
//! It is no template, because a patch cannot change a workload's kind, and it has to come after every patch.

use machinery::metadata::set_field;
use serde_json::{Value, json};

use super::object::compact;
use super::pods::text;
use super::{Part, Reference};

/// Returns the fields of the CronJob's spec that the trait's properties give.
pub fn spec_of(properties: &Value) -> Value {
    compact(json!({
        "schedule": text(properties, "cron"),
        "timeZone": text(properties, "timeZone"),
        "suspend": properties.get("suspend"),
        // A run that is due while the earlier one lasts is left out, as a singleton requires.
        "concurrencyPolicy": "Forbid",
    }))
}

/// Turns the workload's Job into a CronJob that has `spec`, and that runs that Job.
pub fn wrap_job(workload: &mut Part, mut spec: Value) {
    let Some(main) = workload.objects.first_mut() else { return };
    let job = Reference::to(main);
    let job_spec = main.get_mut("spec").map(Value::take);
    set_field(&mut spec, "jobTemplate", Some(json!({"spec": job_spec})));
    set_field(main, "spec", Some(spec));
    set_field(main, "kind", Some("CronJob".into()));
    let cron_job = Reference::to(main);
    if let Some(is_granted) = workload.grants.remove(&job) {
        workload.grants.insert(cron_job.clone(), is_granted);
    }
    // The schema check then covers the schedule too.
    workload.patched.insert(cron_job);
}
