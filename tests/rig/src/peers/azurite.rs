//! Azurite, Microsoft's emulator of Azure's Blob Storage, with curl as a client that is not ours.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::folders::scratch;
use crate::process::{Daemon, isolate, on_free_port, output, wait_for};
use crate::store::encode;
use crate::tools;

pub struct Azurite {
    pub port: u16,
    /// It allows everything in the account.
    pub sas_token: String,
    _server: Daemon,
}

impl Azurite {
    pub const ACCOUNT: &str = "rig";
    pub const KEY: &str = "cmlnLWFjY291bnQta2V5LTAxMjM0NTY3ODk=";

    pub fn start() -> Result<Self> {
        let (node, script) = (tools::node()?, tools::azurite()?);
        let sas_token = Self::sas_token()?;
        on_free_port(|port| {
            let folder = scratch("azurite")?;
            let mut command = Daemon::command(&node, "KILL");
            command
                .arg(&script)
                .args(["--disableTelemetry", "--silent", "--inMemoryPersistence"]);
            command.args(["--blobHost", "127.0.0.1", "--blobPort", &port.to_string()]);
            command.env(
                "AZURITE_ACCOUNTS",
                format!("{}:{}", Self::ACCOUNT, Self::KEY),
            );
            let log = folder.join("log");
            let mut server = Daemon::start(command.env("HOME", &folder), &log)?;
            wait_for("Azurite to start", || {
                let has_exited = server.has_exited();
                let printed = fs::read_to_string(&log)?;
                ensure!(!has_exited, "Azurite did not start:\n{printed}");
                Ok(printed.contains("successfully listens").then_some(()))
            })?;
            Ok(Self {
                port,
                sas_token: sas_token.clone(),
                _server: server,
            })
        })
    }

    fn sas_token() -> Result<String> {
        const SIGN: &str = "const [, key, text] = process.argv;
            console.log(crypto.createHmac('sha256', Buffer.from(key, 'base64')).update(text).digest('base64'))";
        let (rights, until, version) = ("rwdlac", "2999-01-01T00:00:00Z", "2019-12-12");
        let text = format!(
            "{}\n{rights}\nb\nsco\n\n{until}\n\n\n{version}\n",
            Self::ACCOUNT
        );
        let script = format!("const crypto = require('node:crypto'); {SIGN}");
        let signature =
            output(Command::new(tools::node()?).args(["-e", &script, Self::KEY, &text]))?;
        Ok(format!(
            "sv={version}&ss=b&srt=sco&sp={rights}&se={}&sig={}",
            encode(until),
            encode(signature.trim())
        ))
    }

    /// `path` is a container, or a container and a key. `query` is empty or ends in `&`.
    fn call(&self, method: &str, path: &str, query: &str, body: &[u8]) -> Result<Vec<u8>> {
        let folder = scratch("curl")?;
        let (sent, received) = (folder.join("sent"), folder.join("received"));
        fs::write(&sent, body)?;
        fs::write(&received, "")?;
        let path = encode(path).replace("%2F", "/");
        let mut curl = Command::new("curl");
        isolate(&mut curl).args(["--silent", "--show-error", "--fail", "--request", method]);
        if method == "PUT" {
            curl.args([
                "--header",
                "x-ms-blob-type: BlockBlob",
                "--header",
                "content-type: text/csv",
            ]);
            curl.args(["--data-binary", &format!("@{}", sent.display())]);
        }
        let url = format!(
            "http://127.0.0.1:{}/{}/{path}?{query}{}",
            self.port,
            Self::ACCOUNT,
            self.sas_token
        );
        output(curl.arg("--output").arg(&received).arg(url))?;
        let reply = fs::read(received)?;
        fs::remove_dir_all(folder)?;
        Ok(reply)
    }

    pub fn create_container(&self, container: &str) -> Result<()> {
        self.call("PUT", container, "restype=container&", b"")
            .map(drop)
    }

    pub fn put(&self, container: &str, key: &str, content: &[u8]) -> Result<()> {
        self.call("PUT", &format!("{container}/{key}"), "", content)
            .map(drop)
    }

    pub fn get(&self, container: &str, key: &str) -> Result<Vec<u8>> {
        self.call("GET", &format!("{container}/{key}"), "", b"")
    }

    /// The first 5,000, as XML spells them.
    pub fn keys(&self, container: &str) -> Result<Vec<String>> {
        let page =
            String::from_utf8(self.call("GET", container, "restype=container&comp=list&", b"")?)?;
        let names = page
            .split("<Name>")
            .skip(1)
            .filter_map(|rest| rest.split('<').next());
        Ok(names.map(str::to_owned).collect())
    }
}
