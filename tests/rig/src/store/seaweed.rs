//! A SeaweedFS server, which keeps objects in folders and lists them in those folders' order.

use std::net::TcpListener;

use anyhow::{Result, ensure};

use super::client::{Program, answers};
use super::{ACCESS_KEY, SECRET_KEY, Store};
use crate::folders::scratch;
use crate::process::{Daemon, on_free_port, wait_for};

/// The ports of its parts, besides S3's own.
const PORTS: [&str; 7] = [
    "master.port",
    "master.port.grpc",
    "volume.port",
    "volume.port.grpc",
    "filer.port",
    "filer.port.grpc",
    "s3.port.grpc",
];
const SETTINGS: [&str; 9] = [
    "-ip=127.0.0.1",
    "-ip.bind=127.0.0.1",
    "-master.peers=none",
    "-master.telemetry=false",
    "-s3",
    "-s3.port.iceberg=0",
    // Each bucket takes a volume of its own.
    "-volume.max=10000",
    "-volume.minFreeSpace=0",
    "-volume.preStopSeconds=0",
];

/// It leaves sockets in `/tmp`, under names that cannot be chosen.
const TIDILY: &str = r#"
    "$@" & server=$!
    trap 'kill -KILL $server' TERM
    wait $server
    rm -f $SOCKETS
"#;

pub struct Seaweed {
    port: u16,
    _server: Daemon,
}

impl Seaweed {
    pub fn start() -> Result<Self> {
        let program = crate::tools::seaweedfs()?;
        on_free_port(|port| {
            let folder = scratch("seaweedfs")?;
            let identities = serde_json::json!({"identities": [{
                "name": "rig",
                "credentials": [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}],
                "actions": ["Admin"],
            }]});
            std::fs::write(folder.join("s3.json"), identities.to_string())?;
            let mut command = Daemon::command("sh".as_ref(), "TERM");
            command.args(["-c", TIDILY, "sh"]).arg(&program);
            command.args(["-logtostderr=true", "server"]).args(SETTINGS);
            command.arg(format!("-s3.port={port}"));
            let held = PORTS.map(|_| TcpListener::bind("127.0.0.1:0"));
            let mut sockets = String::new();
            for (name, socket) in PORTS.iter().zip(held) {
                let port = socket?.local_addr()?.port();
                command.arg(format!("-{name}={port}"));
                if let Some(part) = name.strip_suffix(".port.grpc") {
                    sockets += &format!("/tmp/seaweedfs-{part}-grpc-{port}.sock ");
                }
            }
            for (name, file) in [
                ("dir", ""),
                ("s3.config", "s3.json"),
                ("s3.localSocket", "s3.sock"),
                ("filer.localSocket", "filer.sock"),
            ] {
                command.arg(format!("-{name}={}", folder.join(file).display()));
            }
            command.env("HOME", &folder).env("SOCKETS", sockets);
            command.env("WEED_MASTER_VOLUME_GROWTH_COPY_1", "1");
            let log = folder.join("log");
            let mut server = Daemon::start(&mut command, &log)?;
            wait_for("SeaweedFS to start", || {
                let has_exited = server.has_exited();
                let printed = std::fs::read_to_string(&log)?;
                ensure!(!has_exited, "SeaweedFS did not start:\n{printed}");
                Ok((printed.contains("Start Seaweed S3 API") && answers(port)).then_some(()))
            })?;
            let store = Self {
                port,
                _server: server,
            };
            // It answers before its volumes take bytes.
            store.create_bucket("ready")?;
            store.put("ready", "a", "a".into())?;
            Ok(store)
        })
    }
}

impl Program for Seaweed {
    fn port(&self) -> u16 {
        self.port
    }
}
