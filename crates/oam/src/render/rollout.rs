//! The trait `rollout`: in which batches a workload moves to a new pod template. The controller carries that out.

use std::time::Duration;

use machinery::json::items;
use serde_json::Value;

use super::{Part, Reference};

const DEFAULT_DEADLINE: Duration = Duration::from_secs(600);

/// What the trait asks for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RolloutPlan {
    /// The pods that these leave form one more batch.
    pub batches: Vec<BatchSize>,
    /// How long a batch has to stay healthy before the next begins.
    pub pause: Duration,
    pub approval: Approval,
    /// How long a batch may take to become healthy.
    pub deadline: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BatchSize {
    Pods(u32),
    Percent(u32),
}

/// The batches after which the rollout waits for approval.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Approval {
    Never,
    First,
    Each,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RolloutError {
    #[error("batches must list one or more sizes, each a number of pods or a percentage such as \"25%\"")]
    InvalidBatches,
    #[error("the batches add up to {0}%; each entry is the size of one batch, not the total so far")]
    TooLarge(u64),
    #[error("{0} must be a duration such as 30s or 5m")]
    InvalidDuration(&'static str),
    #[error("deadline must be longer than 0s")]
    NoTime,
    #[error("approval must be never, first or each")]
    InvalidApproval,
    #[error("an instance can have only one rollout")]
    Repeated,
    #[error("only a Deployment or a StatefulSet can have a rollout, not the {0}")]
    UnsupportedKind(Reference),
    #[error("the {0} has an update strategy that cannot run in batches; use RollingUpdate, without a partition")]
    UnsupportedStrategy(Reference),
}

impl RolloutError {
    /// Returns the trait's property that is at fault, if one is.
    pub fn property(&self) -> Option<&'static str> {
        match self {
            RolloutError::InvalidBatches | RolloutError::TooLarge(_) => Some("batches"),
            RolloutError::InvalidDuration(property) => Some(property),
            RolloutError::NoTime => Some("deadline"),
            RolloutError::InvalidApproval => Some("approval"),
            RolloutError::Repeated | RolloutError::UnsupportedKind(_) | RolloutError::UnsupportedStrategy(_) => None,
        }
    }
}

impl BatchSize {
    /// A count may be a string, as a variable's value is.
    fn read(given: &Value) -> Option<Self> {
        let text = given.as_str().map_or_else(|| given.to_string(), str::to_owned);
        let positive = |digits: &str| digits.parse().ok().filter(|number| *number > 0);
        match text.strip_suffix('%') {
            Some(digits) => positive(digits).map(BatchSize::Percent),
            None => positive(&text).map(BatchSize::Pods),
        }
    }
}

/// Adds up the counts and the percentages.
fn sums(batches: &[BatchSize]) -> (u64, u64) {
    batches.iter().fold((0, 0), |(pods, percent), size| match *size {
        BatchSize::Pods(more) => (pods + u64::from(more), percent),
        BatchSize::Percent(more) => (pods, percent + u64::from(more)),
    })
}

fn duration(properties: &Value, name: &'static str) -> Result<Option<Duration>, RolloutError> {
    let parse = |given: &Value| machinery::duration::parse(given.as_str()?).ok();
    let given = properties.get(name).filter(|given| !given.is_null());
    given.map(|given| parse(given).ok_or(RolloutError::InvalidDuration(name))).transpose()
}

impl RolloutPlan {
    pub fn read(properties: &Value) -> Result<Self, RolloutError> {
        let batches: Option<Vec<_>> = items(properties, "/batches").iter().map(BatchSize::read).collect();
        let batches = batches.filter(|batches| !batches.is_empty()).ok_or(RolloutError::InvalidBatches)?;
        if let (_, percent @ 101..) = sums(&batches) {
            return Err(RolloutError::TooLarge(percent));
        }
        let approval = match properties.get("approval").filter(|given| !given.is_null()).map(Value::as_str) {
            None | Some(Some("never")) => Approval::Never,
            Some(Some("first")) => Approval::First,
            Some(Some("each")) => Approval::Each,
            Some(_) => return Err(RolloutError::InvalidApproval),
        };
        let pause = duration(properties, "pause")?.unwrap_or_default();
        let deadline = duration(properties, "deadline")?.unwrap_or(DEFAULT_DEADLINE);
        if deadline.is_zero() {
            return Err(RolloutError::NoTime);
        }
        Ok(RolloutPlan { batches, pause, approval, deadline })
    }

    /// Returns how many of `replicas` pods are new once the first `count` batches are done.
    pub fn pods_after(&self, count: usize, replicas: u64) -> u64 {
        let Some(done) = self.batches.get(..count) else { return replicas };
        let (pods, percent) = sums(done);
        (pods + (percent * replicas).div_ceil(100)).min(replicas)
    }

    /// Returns how many batches it takes to replace `replicas` pods.
    pub fn batch_count(&self, replicas: u64) -> usize {
        let with_rest = self.batches.len() + 1;
        (1..with_rest).find(|count| self.pods_after(*count, replicas) == replicas).unwrap_or(with_rest)
    }

    /// Whether the rollout waits for approval after this batch. The first is 1.
    pub fn needs_approval(&self, batch: usize) -> bool {
        self.approval == Approval::Each || (self.approval == Approval::First && batch == 1)
    }
}

/// Checks that a workload can run its rollout. Templates may have set its strategy, so this comes after them.
pub(super) fn check_workload(workload: &Part) -> Result<(), RolloutError> {
    let Some(main) = workload.objects.first().filter(|_| workload.rollout.is_some()) else { return Ok(()) };
    let reference = Reference::to(main);
    let strategy = match (reference.api_version.as_str(), reference.kind.as_str()) {
        ("apps/v1", "Deployment") => main.pointer("/spec/strategy"),
        ("apps/v1", "StatefulSet") => main.pointer("/spec/updateStrategy"),
        _ => return Err(RolloutError::UnsupportedKind(reference)),
    };
    let differs = |pointer: &str, usual: Value| {
        strategy.and_then(|strategy| strategy.pointer(pointer)).is_some_and(|given| *given != usual)
    };
    if differs("/type", "RollingUpdate".into()) || differs("/rollingUpdate/partition", 0.into()) {
        return Err(RolloutError::UnsupportedStrategy(reference));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::yaml;

    #[test]
    fn sizes_add_up_and_the_rest_is_one_more_batch() {
        for (batches, replicas, totals) in [
            ("[1, '25%']", 10, &[1, 4, 10][..]),
            ("['25%', '25%', '50%']", 4, &[1, 2, 4]),
            ("['33%', '33%', '34%']", 3, &[1, 2, 3]),
            ("[2, '5', 9]", 4, &[2, 4]),
            ("[1]", 1, &[1]),
            ("['10%']", 0, &[0]),
        ] {
            let plan = RolloutPlan::read(&yaml(&format!("{{batches: {batches}}}"))).unwrap();
            let found = Vec::from_iter((1..=plan.batch_count(replicas)).map(|count| plan.pods_after(count, replicas)));
            assert_eq!(found, totals, "{batches}");
        }
    }

    #[test]
    fn a_mistake_names_its_property() {
        for (properties, property) in [
            ("batches: []", "batches"),
            ("batches: [0]", "batches"),
            ("batches: [1.5]", "batches"),
            ("batches: ['50%', '100%']", "batches"),
            ("batches: [1], pause: 5", "pause"),
            ("batches: [1], deadline: 0s", "deadline"),
            ("batches: [1], approval: true", "approval"),
        ] {
            let error = RolloutPlan::read(&yaml(&format!("{{{properties}}}"))).unwrap_err();
            assert_eq!(error.property(), Some(property), "{properties}");
        }
    }
}
