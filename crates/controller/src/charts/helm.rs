//! Runs `helm template` on an untrusted chart. Helm gets a private folder, no credentials, and limits on its time, its
//! memory and its output.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use packages::Files;
use rustix::process::{Pid, Resource, Rlimit, prlimit};
use serde_json::Value;
use tokio::sync::{Mutex, OwnedMutexGuard, OwnedSemaphorePermit, Semaphore};

use crate::engine::SharedByKey;

const MAX_CONCURRENT: usize = 2;
const MAX_MEMORY_BYTES: u64 = 768 << 20;
/// Go collects garbage more often from this size on, so that only a chart's live data reaches the limit above.
const SOFT_MEMORY_LIMIT: &str = "512MiB";
const MAX_OUTPUT_BYTES: u64 = 8 << 20;
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// The default names no program, for a caller that renders no chart.
#[derive(Clone, Default)]
pub struct HelmOptions {
    /// A name without a slash is looked for in `PATH`.
    pub program: PathBuf,
    /// How long one run may take.
    pub timeout: Duration,
}

/// The release that a chart is rendered for, and what its templates may know of the cluster.
pub struct Target {
    pub release: String,
    pub namespace: String,
    pub kube_version: String,
    /// Each is GROUP/VERSION or GROUP/VERSION/KIND.
    pub api_versions: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum HelmError {
    #[error("there is no program {} to render the chart; see the flag --helm", .0.display())]
    NotInstalled(PathBuf),
    #[error("cannot run Helm: {0}")]
    Io(#[from] io::Error),
    #[error("the chart's templates did not end within {0:?}")]
    Timeout(Duration),
    #[error("the chart's templates need more than {} MiB of memory", MAX_MEMORY_BYTES >> 20)]
    OutOfMemory,
    #[error("the chart's objects take more than {} MiB", MAX_OUTPUT_BYTES >> 20)]
    TooMuchOutput,
    #[error("Helm cannot render the chart: {0}")]
    Refused(String),
}

pub struct Helm {
    options: HelmOptions,
    permits: Arc<Semaphore>,
    /// A namespace renders one chart at a time, so that its slow charts leave a permit to the others.
    namespaces: SharedByKey<String, Mutex<()>>,
}

impl Helm {
    pub fn new(options: HelmOptions) -> Self {
        Helm { options, permits: Arc::new(Semaphore::new(MAX_CONCURRENT)), namespaces: SharedByKey::default() }
    }

    /// Waits for a namespace's turn. It should cover all that takes much memory, from fetching the archive on.
    pub async fn turn(&self, namespace: &str) -> Turn {
        let of_namespace = self.namespaces.get(namespace.to_owned()).lock_owned().await;
        let permit = self.permits.clone().acquire_owned().await.ok();
        Turn { options: self.options.clone(), _of_namespace: of_namespace, _permit: permit }
    }
}

/// The right to run Helm, until this is dropped.
pub struct Turn {
    options: HelmOptions,
    _of_namespace: OwnedMutexGuard<()>,
    _permit: Option<OwnedSemaphorePermit>,
}

impl Turn {
    /// Runs `work` off the async threads.
    pub async fn run<T: Send + 'static>(
        self,
        work: impl FnOnce(&HelmOptions) -> T + Send + 'static,
    ) -> Result<T, HelmError> {
        let options = self.options.clone();
        Ok(tokio::task::spawn_blocking(move || work(&options)).await.map_err(io::Error::other)?)
    }
}

impl HelmOptions {
    /// Returns the YAML of a chart's objects and hooks. This blocks until Helm has ended.
    pub fn template(&self, chart: &Files, target: &Target, values: &Value) -> Result<String, HelmError> {
        let folder =
            tempfile::Builder::new().prefix("oam-helm-").permissions(Permissions::from_mode(0o700)).tempdir()?;
        let folder = folder.path();
        for (path, content) in chart.iter() {
            let path = folder.join("chart").join(path);
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            fs::write(path, content)?;
        }
        let status = self.run(self.command(folder, target)?, values)?;
        let output = fs::read(folder.join("output"))?;
        if output.len() as u64 >= MAX_OUTPUT_BYTES {
            return Err(HelmError::TooMuchOutput);
        }
        if !status.success() {
            return Err(refusal(&String::from_utf8_lossy(&fs::read(folder.join("errors"))?), status));
        }
        String::from_utf8(output).map_err(|_| HelmError::Refused("its output is not UTF-8".to_owned()))
    }

    fn command(&self, folder: &Path, target: &Target) -> io::Result<Command> {
        let mut command = Command::new(&self.program);
        command.args(["template", &target.release]).arg(folder.join("chart"));
        command.args(["--namespace", &target.namespace, "--kube-version", &target.kube_version]);
        // Helm's own check would fetch whatever a `$ref` in the schema names. The server has checked the values.
        command.args(["--skip-schema-validation", "--skip-tests", "--values", "-"]);
        command.args(target.api_versions.iter().map(|version| format!("--api-versions={version}")));
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.env("HOME", folder.join("home")).env("KUBECONFIG", folder.join("no-kubeconfig"));
        command.env("GOMEMLIMIT", SOFT_MEMORY_LIMIT).env("GOMAXPROCS", "1");
        command.stdin(Stdio::piped());
        command.stdout(File::create(folder.join("output"))?).stderr(File::create(folder.join("errors"))?);
        Ok(command)
    }

    fn run(&self, mut command: Command, values: &Value) -> Result<ExitStatus, HelmError> {
        let mut child = command.spawn().map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => HelmError::NotInstalled(self.program.clone()),
            _ => error.into(),
        })?;
        let input = child.stdin.take();
        std::thread::scope(|scope| {
            // Helm runs no template before it has read its values, so the limits are in force by then.
            let result = self.limit(&child).map_err(HelmError::from).and_then(|()| {
                // If Helm ends without reading them, its exit status says why.
                scope.spawn(move || input.map(|mut input| input.write_all(values.to_string().as_bytes())));
                self.wait(&mut child)
            });
            // A template that loops ignores SIGTERM. This sends SIGKILL, unless Helm has ended.
            let _ = child.kill();
            let _ = child.wait();
            result
        })
    }

    fn limit(&self, child: &Child) -> io::Result<()> {
        // The limit on CPU time ends a Helm that outlives the controller.
        let cpu_seconds = 2 * self.timeout.as_secs() + 1;
        let limits = [
            (Resource::Data, MAX_MEMORY_BYTES),
            (Resource::Fsize, MAX_OUTPUT_BYTES),
            (Resource::Cpu, cpu_seconds),
            (Resource::Core, 0),
        ];
        for (resource, limit) in limits {
            prlimit(Some(Pid::from_child(child)), resource, Rlimit { current: Some(limit), maximum: Some(limit) })?;
        }
        Ok(())
    }

    fn wait(&self, child: &mut Child) -> Result<ExitStatus, HelmError> {
        let started = Instant::now();
        while started.elapsed() < self.timeout {
            if let Some(status) = child.try_wait()? {
                return Ok(status);
            }
            // The kernel's limit lets one allocation of any size through, because Go has reserved its addresses before.
            if resident_bytes(child).is_some_and(|bytes| bytes > MAX_MEMORY_BYTES) {
                return Err(HelmError::OutOfMemory);
            }
            std::thread::sleep(POLL_INTERVAL);
        }
        Err(HelmError::Timeout(self.timeout))
    }
}

fn resident_bytes(child: &Child) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{}/status", child.id())).ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?.split_whitespace().next()?;
    Some(kibibytes.parse::<u64>().ok()? << 10)
}

fn refusal(errors: &str, status: ExitStatus) -> HelmError {
    let Some((_, message)) = errors.split_once("Error: ") else {
        let is_out_of_memory = ["out of memory", "cannot allocate memory"].iter().any(|words| errors.contains(words));
        return if is_out_of_memory {
            HelmError::OutOfMemory
        } else {
            HelmError::Refused(format!("it ended with {status}"))
        };
    };
    let message = message.split("\nUse --debug flag").next().unwrap_or_default();
    HelmError::Refused(message.trim().to_owned())
}
