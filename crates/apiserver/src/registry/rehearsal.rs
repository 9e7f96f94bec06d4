//! The faults of an [`OfflineCreate`] as text, for `migrate`.

use machinery::decode::Decoded;
use machinery::field::{Diagnostic, Faults};
use serde_json::Value;

use super::{OfflineCreate, Rules, Write};

#[derive(Debug)]
pub struct Remark {
    /// The field is empty for the object as a whole.
    pub field: String,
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
    pub fn rehearse(&self, write: Write, body: Decoded) -> OfflineCreate<'_> {
        self.create_offline(write, body)
    }
}

impl OfflineCreate<'_> {
    pub fn finish(self, check_relations: impl FnOnce(&Value, &mut Faults)) -> Remarks {
        Remarks { faults: self.validate(check_relations).faults.into_iter().map(Remark::from).collect() }
    }
}
