//! A real etcd on loopback, owned by one test.

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use super::*;

#[derive(Clone, Copy)]
pub enum Release {
    /// 3.4.16, which has every defect that the cache works around.
    Old,
    Current,
}

pub struct Server {
    release: Release,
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

/// Tests run side by side, and a port that the kernel picks may be picked again before etcd
/// binds it or while etcd is down. These are below its range, and each is handed out once.
pub fn free_address() -> String {
    static TAKEN: parking_lot::Mutex<Vec<u16>> = parking_lot::Mutex::new(Vec::new());
    let mut taken = TAKEN.lock();
    let mut ports = std::iter::repeat_with(|| rand::random_range(20_000..32_000));
    let port = ports.find(|port| !taken.contains(port) && TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap();
    taken.push(port);
    format!("127.0.0.1:{port}")
}

impl Server {
    pub async fn start(release: Release, flags: &[String]) -> Self {
        let config = EtcdConfig { endpoints: vec![format!("http://{}", free_address())], ..Default::default() };
        Self::start_for(release, config, flags).await
    }

    /// Listens where `config` says.
    pub async fn start_for(release: Release, config: EtcdConfig, flags: &[String]) -> Self {
        let (clients, peers) = (&config.endpoints[0], format!("http://{}", free_address()));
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
        let mut server = Server { release, folder: TempDir::new().unwrap(), flags: all_flags, config, process: None };
        server.resume().await;
        server
    }

    pub fn config(&self) -> EtcdConfig {
        self.config.clone()
    }

    pub fn data_dir(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    /// Starts the process and waits until it serves.
    pub async fn resume(&mut self) {
        let program = tool(match self.release {
            Release::Old => "etcd",
            Release::Current => "etcd-current",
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

    /// As `kill -9` does.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }

    /// Leaves its connections open and unanswered.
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

    /// Puts a key as a stranger would, without the marker.
    pub async fn put(&self, key: &str, value: &[u8]) -> Revision {
        let answer = self.ctl(&["put", "--write-out=json", key, str::from_utf8(value).unwrap()]).await;
        serde_json::from_str::<serde_json::Value>(&answer).unwrap()["header"]["revision"].as_u64().unwrap()
    }

    pub async fn compact(&self, revision: Revision) {
        self.ctl(&["compact", "--physical", &revision.to_string()]).await;
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}
