//! The faults of an [`OfflineCreate`] as text, for `migrate`.

use machinery::decode::Decoded;
use machinery::field::{Diagnostic, Faults};
use serde_json::Value;

use super::{OfflineCreate, Rules, Write};

/// A fault as text.
#[derive(Debug)]
pub struct Remark {
    /// The field is empty for the object as a whole.
    pub field: String,
    /// What is wrong with the field.
    pub message: String,
}

pub struct Remarks {
    pub faults: Vec<Remark>,
}

impl From<Diagnostic> for Remark {
    fn from(fault: Diagnostic) -> Self {
        Remark { field: fault.field().to_string(), message: fault.message }
    }
}

impl Rules {
    /// Does the same as [`Rules::create_offline`].
    pub fn rehearse(&self, write: Write, body: Decoded) -> OfflineCreate<'_> {
        self.create_offline(write, body)
    }
}

impl OfflineCreate<'_> {
    /// Validates the object, and returns its faults as text.
    pub fn finish(self, check_cross_object: impl FnOnce(&Value, &mut Faults)) -> Remarks {
        Remarks { faults: self.validate(check_cross_object).faults.into_iter().map(Remark::from).collect() }
    }
}
