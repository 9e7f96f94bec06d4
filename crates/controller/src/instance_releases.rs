//! The releases of a ServiceInstance. Each is kept in a Secret, because its objects hold passwords, and the instance's
//! status has the Secret's checksum. Only the controller writes that status, so whoever edits the Secret gains nothing.

use std::collections::BTreeSet;
use std::io::{Read, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use machinery::json::items;
use machinery::user::User;
use oam::render::{Reference, names};
use packages::LogItem;
use packages::instance::Release;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) const SECRET_TYPE: &str = "packages.oam.dev/release.v1";
pub(crate) const SECRET_KEY: &str = "release";
/// Kubernetes' limit on the data of a Secret.
const MAX_PACKED_BYTES: usize = 1 << 20;
const MAX_UNPACKED_BYTES: u64 = 32 << 20;

/// All that is needed to apply and repair one release, without its package.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Rendering {
    /// A random value, which keeps the checksum from confirming a guess of a password.
    pub(crate) salt: String,
    /// A digest of all that the rendering was made from.
    pub(crate) inputs: String,
    /// The instance's spec.
    pub spec: Value,
    /// The annotation that lists values to generate anew. It acts only in the first release that has it.
    pub(crate) regenerate: Option<String>,
    /// Each of these users has had a say in the objects, and must be allowed to write them.
    pub(crate) writers: Vec<User>,
    /// The objects and the hooks, in the order of their installation.
    pub objects: Vec<Value>,
    /// The PodMonitors, which are applied only while the cluster serves their kind.
    pub monitors: Vec<Value>,
    /// The log files of the pods that an operator makes.
    pub(crate) pod_logs: Vec<LogItem>,
    /// Whether the PodMonitors are the platform's choice, so that the writers need no right to them.
    pub(crate) is_public: bool,
    /// Whether the only object is an operator's service entity.
    pub(crate) is_operator: bool,
    /// The ServiceInstances that have to be ready first.
    pub(crate) dependencies: Vec<Value>,
    /// Whether the only object is the service entity of a public operator, whose kind the platform thereby offers.
    pub(crate) is_public_entity: bool,
    /// The names of the Secrets that have a generated value.
    pub(crate) generated_secrets: BTreeSet<String>,
    /// The objects that hold a generated string, which may be a password.
    pub(crate) generated_objects: BTreeSet<Reference>,
    pub(crate) operations: Vec<String>,
    /// The kinds that the package brings, and the command by which an administrator installs them.
    pub(crate) own_kinds: Vec<Reference>,
    pub(crate) install_command: String,
    /// A sentence for each thing that the package or the instance asks for, and that is not done.
    pub notes: Vec<String>,
}

/// A rendering as its Secret holds it: compressed JSON in base64.
#[derive(Clone)]
pub struct Packed(pub(crate) String);

impl Rendering {
    /// Whether an object may hold a password. A template can put a value from a Secret anywhere, and in any form.
    pub fn may_hold_password(&self, object: &Reference) -> bool {
        !items(&self.spec, "/valuesFrom").is_empty()
            || self.generated_objects.iter().any(|it| it.identity() == object.identity())
    }

    /// Returns `None` if the rendering is too large for a Secret.
    pub(crate) fn pack(&self) -> Option<Packed> {
        let json = serde_json::to_vec(self).ok().filter(|json| json.len() as u64 <= MAX_UNPACKED_BYTES)?;
        let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
        encoder.write_all(&json).ok()?;
        let compressed = encoder.finish().ok()?;
        (compressed.len() <= MAX_PACKED_BYTES).then(|| Packed(STANDARD.encode(compressed)))
    }
}

impl Packed {
    /// Reads a release from its Secret. Returns `None` if the Secret is not what the controller wrote.
    pub fn of(secret: &Value, release: &Release) -> Option<Self> {
        let packed = Packed(secret.get("data")?.get(SECRET_KEY)?.as_str()?.to_owned());
        (packed.checksum() == release.checksum).then_some(packed)
    }

    pub(crate) fn checksum(&self) -> String {
        names::hash(&self.0)
    }

    pub fn unpack(&self) -> Option<Rendering> {
        let compressed = STANDARD.decode(&self.0).ok()?;
        let mut json = Vec::new();
        GzDecoder::new(compressed.as_slice()).take(MAX_UNPACKED_BYTES).read_to_end(&mut json).ok()?;
        serde_json::from_slice(&json).ok()
    }
}

/// Returns the digest by which an instance's status names a list of cluster-scoped objects.
pub fn cluster_objects_digest<'a>(objects: impl IntoIterator<Item = &'a Value>) -> String {
    names::hash(&Value::from_iter(objects.into_iter().cloned()).to_string())
}
