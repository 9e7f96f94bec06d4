//! The flags that say where objects are stored.

use std::path::PathBuf;
use std::time::Duration;

use apiserver::{BackendConfig, EtcdConfig};

#[derive(clap::Args)]
pub struct StorageFlags {
    /// The etcd endpoints, separated by commas. Without them, objects go to the embedded store.
    #[arg(long, value_name = "URLS", value_delimiter = ',')]
    etcd_servers: Vec<String>,

    /// The start of every storage key.
    #[arg(long, value_name = "PREFIX", default_value = "/oam")]
    pub etcd_prefix: String,

    /// The CA that signed etcd's certificate.
    #[arg(long, value_name = "FILE", requires = "etcd_servers")]
    etcd_cafile: Option<PathBuf>,

    /// The client certificate to show to etcd.
    #[arg(long, value_name = "FILE", requires_all = ["etcd_servers", "etcd_keyfile"])]
    etcd_certfile: Option<PathBuf>,

    /// The private key of --etcd-certfile.
    #[arg(long, value_name = "FILE", requires = "etcd_certfile")]
    etcd_keyfile: Option<PathBuf>,

    /// The folder of the embedded store and of a standalone server's credentials.
    #[arg(long, value_name = "DIR", default_value = "oam-data")]
    pub data_dir: PathBuf,
}

impl StorageFlags {
    pub fn backend(&self, compaction_interval: Duration) -> BackendConfig {
        if self.etcd_servers.is_empty() {
            return BackendConfig::Embedded { data_dir: self.data_dir.clone() };
        }
        BackendConfig::Etcd(EtcdConfig {
            endpoints: self.etcd_servers.clone(),
            ca_file: self.etcd_cafile.clone(),
            cert_file: self.etcd_certfile.clone(),
            key_file: self.etcd_keyfile.clone(),
            compaction_interval,
        })
    }
}
