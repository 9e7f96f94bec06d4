//! A real etcd on loopback, owned by one test.

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use super::*;

/// Which release of etcd to run.
#[derive(Clone, Copy)]
pub enum EtcdRelease {
    /// etcd 3.4.16, which has every defect that the cache works around.
    Old,
    Current,
}

/// An etcd process, which is killed on drop.
pub struct EtcdServer {
    release: EtcdRelease,
    folder: TempDir,
    flags: Vec<String>,
    config: EtcdConfig,
    process: Option<Child>,
}

fn tool(name: &str) -> PathBuf {
    let pinned = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../.tools/bin");
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut candidates = [pinned].into_iter().chain(std::env::split_paths(&path)).map(|folder| folder.join(name));
    candidates.find(|file| file.is_file()).unwrap_or_else(|| panic!("{name} is missing: run `make tools`"))
}

/// Returns a free loopback address. Tests run in parallel, and a port that the kernel picks may be picked again
/// before etcd binds it or while etcd is down. These ports are below the kernel's range, and each is handed out once.
pub fn free_address() -> String {
    static TAKEN: parking_lot::Mutex<Vec<u16>> = parking_lot::Mutex::new(Vec::new());
    let mut taken = TAKEN.lock();
    let mut ports = std::iter::repeat_with(|| rand::random_range(20_000..32_000));
    let port = ports.find(|port| !taken.contains(port) && TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap();
    taken.push(port);
    format!("127.0.0.1:{port}")
}

impl EtcdServer {
    /// Starts etcd on a free port, with extra `flags`.
    pub async fn start(release: EtcdRelease, flags: &[String]) -> Self {
        let config = EtcdConfig { endpoints: vec![format!("http://{}", free_address())], ..Default::default() };
        Self::start_for(release, config, flags).await
    }

    /// Starts etcd on the first endpoint of `config`.
    pub async fn start_for(release: EtcdRelease, config: EtcdConfig, flags: &[String]) -> Self {
        let clients = &config.endpoints[0];
        let peers = format!("http://{}", free_address());
        let mut all_flags = vec![
            format!("--listen-client-urls={clients}"),
            format!("--advertise-client-urls={clients}"),
            format!("--listen-peer-urls={peers}"),
            format!("--initial-advertise-peer-urls={peers}"),
            format!("--initial-cluster=default={peers}"),
            "--heartbeat-interval=10".to_owned(),
            "--election-timeout=100".to_owned(),
        ];
        all_flags.extend_from_slice(flags);
        let mut server =
            EtcdServer { release, folder: TempDir::new().unwrap(), flags: all_flags, config, process: None };
        server.resume().await;
        server
    }

    /// The settings with which a client connects to this server.
    pub fn config(&self) -> EtcdConfig {
        self.config.clone()
    }

    /// The directory that holds etcd's data.
    pub fn data_dir(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    /// Starts the process and waits until it serves.
    pub async fn resume(&mut self) {
        let program = tool(match self.release {
            EtcdRelease::Old => "etcd",
            EtcdRelease::Current => "etcd-current",
        });
        let log = self.folder.path().join("log");
        let mut command = Command::new(program);
        command.args(&self.flags).arg("--data-dir").arg(self.data_dir());
        command.stdout(Stdio::null()).stderr(std::fs::File::create(&log).unwrap());
        let process = self.process.insert(command.spawn().unwrap());
        let backend = Etcd::open(&self.config, &CancellationToken::new()).unwrap();
        eventually(async || {
            assert!(process.try_wait().unwrap().is_none(), "etcd exited: {}", std::fs::read_to_string(&log).unwrap());
            backend.get("any".into(), None).await.ok()
        })
        .await;
    }

    /// Kills the process with SIGKILL.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }

    /// Suspends the process, which leaves its connections open and unanswered.
    pub fn freeze(&self) {
        let signal = format!("kill -STOP {}", self.process.as_ref().unwrap().id());
        assert!(Command::new("sh").args(["-c", &signal]).status().unwrap().success());
    }

    /// Runs etcdctl, and returns what it printed.
    pub async fn ctl(&self, arguments: &[&str]) -> String {
        let mut command = Command::new(tool("etcdctl"));
        command.arg("--endpoints").arg(&self.config.endpoints[0]).args(arguments);
        let output = tokio::task::spawn_blocking(move || command.output()).await.unwrap().unwrap();
        assert!(output.status.success(), "etcdctl: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    /// Puts a key without the marker, as an operator or another user of etcd would.
    pub async fn put(&self, key: &str, value: &[u8]) -> Revision {
        let answer = self.ctl(&["put", "--write-out=json", key, str::from_utf8(value).unwrap()]).await;
        serde_json::from_str::<serde_json::Value>(&answer).unwrap()["header"]["revision"].as_u64().unwrap()
    }

    /// Discards the history before `revision`.
    pub async fn compact(&self, revision: Revision) {
        self.ctl(&["compact", "--physical", &revision.to_string()]).await;
    }
}

impl Drop for EtcdServer {
    fn drop(&mut self) {
        self.kill();
    }
}
