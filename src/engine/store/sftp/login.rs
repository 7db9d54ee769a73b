//! SSH: knowing the host by its key, logging in, and starting the SFTP subsystem.

use std::sync::Arc;

use russh::client::{self, AuthResult, Handle, KeyboardInteractiveAuthResponse as Dialogue, Msg};
use russh::keys::{
    Algorithm, HashAlg, PrivateKey, PrivateKeyWithHashAlg, PublicKeyOrCertificate,
    decode_secret_key,
};
use russh::{Channel, ChannelMsg, MethodKind, Preferred, cipher, kex};
use tokio::io::BufReader;

use super::socket::{Plug, Pulse, Socket};
use crate::definition::{Credentials, HostKey};
use crate::store::tree::Fault;
use crate::{Error, SqlState};

/// More than all the reads that are under way.
const WINDOW_BYTES: u32 = 16 << 20;
const SOCKET_BUFFER_BYTES: usize = 256 << 10;
const MAX_PROMPTS: usize = 4;

/// All that decides whom a connection leads to, and as whom.
#[derive(Clone, Debug, PartialEq)]
pub struct Login {
    pub host: String,
    pub port: u16,
    pub host_keys: Vec<HostKey>,
    pub credentials: Credentials,
}

/// Dropping it closes the connection.
pub struct Link {
    _ssh: Handle<Doorman>,
    _plug: Plug,
}

/// Checks the host's key before anything secret is sent.
struct Doorman {
    address: String,
    host_keys: Vec<HostKey>,
}

impl From<russh::Error> for Fault {
    fn from(error: russh::Error) -> Self {
        use russh::Error::*;
        match error {
            IO(error) => error.into(),
            Disconnect | HUP | SendError | RecvError => {
                Self::Broken("the server closed the connection".to_owned())
            }
            error => Self::Failed(SqlState::CONNECTION_FAILURE, format!("SSH failed: {error}")),
        }
    }
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        Self::Broken(error.to_string())
    }
}

impl client::Handler for Doorman {
    type Error = Fault;

    async fn check_server_key(&mut self, shown: &PublicKeyOrCertificate) -> Result<bool, Fault> {
        let PublicKeyOrCertificate::PublicKey { key, .. } = shown else {
            return Ok(false);
        };
        let fingerprint = key.fingerprint(HashAlg::Sha256).to_string();
        if self
            .host_keys
            .iter()
            .any(|known| known.fingerprint == fingerprint)
        {
            return Ok(true);
        }
        let message = format!(
            "the key of host \"{}\" is not the server's host_key",
            self.address
        );
        Err(Error::new(SqlState::INVALID_AUTHORIZATION, message)
            .with_detail(format!("It showed the {} key {fingerprint}.", key.algorithm()))
            .with_hint("Another machine may be posing as the host. Change host_key only if the host's owner confirms this key.")
            .into())
    }
}

impl Login {
    fn address(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }

    pub async fn open(&self, pulse: &Pulse) -> Result<(Link, Channel<Msg>), Fault> {
        let key = self.private_key().await?;
        let (socket, plug) = Socket::connect(&self.host, self.port, pulse).await?;
        let doorman = Doorman {
            address: self.address(),
            host_keys: self.host_keys.clone(),
        };
        let socket = BufReader::with_capacity(SOCKET_BUFFER_BYTES, socket);
        let mut ssh = client::connect_stream(Arc::new(self.config()), socket, doorman).await?;
        if !self.authenticate(&mut ssh, key).await? {
            if ssh.is_closed() {
                return Err(russh::Error::Disconnect.into());
            }
            let message = format!("host \"{}\" refused the login", self.address());
            return Err(Error::new(SqlState::INVALID_AUTHORIZATION, message)
                .with_hint("Check user, and password or private_key.")
                .into());
        }
        let mut channel = ssh.channel_open_session().await?;
        channel.request_subsystem(true, "sftp").await?;
        loop {
            match channel.wait().await.ok_or(russh::Error::Disconnect)? {
                ChannelMsg::Success => {
                    return Ok((
                        Link {
                            _ssh: ssh,
                            _plug: plug,
                        },
                        channel,
                    ));
                }
                ChannelMsg::Failure => {
                    return Err(Fault::Failed(
                        SqlState::FEATURE_NOT_SUPPORTED,
                        "the host offers no SFTP".to_owned(),
                    ));
                }
                _ => {}
            }
        }
    }

    fn config(&self) -> client::Config {
        let mut preferred = Preferred::default();
        // A host has several keys, and shows the first kind that is asked for.
        let is_known = |algorithm: &Algorithm| {
            let kind = if algorithm.clone().is_rsa() {
                "ssh-rsa"
            } else {
                algorithm.as_str()
            };
            self.host_keys
                .iter()
                .any(|known| known.kind.as_deref() == Some(kind))
        };
        preferred
            .key
            .to_mut()
            .sort_by_key(|algorithm| !is_known(algorithm));
        // Processors do these themselves.
        (preferred.cipher.to_mut()).splice(..0, [cipher::AES_128_GCM, cipher::AES_256_GCM]);
        // Many appliances have no other.
        (preferred.kex.to_mut()).extend([
            kex::ECDH_SHA2_NISTP256,
            kex::ECDH_SHA2_NISTP384,
            kex::ECDH_SHA2_NISTP521,
            kex::DH_G16_SHA512,
        ]);
        let mut config = client::Config::default();
        (config.preferred, config.window_size) = (preferred, WINDOW_BYTES);
        config
    }

    /// An encrypted key takes the password, and a while.
    async fn private_key(&self) -> Result<Option<PrivateKey>, Fault> {
        let Some(text) = self.credentials.get("private_key") else {
            return Ok(None);
        };
        let (text, password) = (
            text.trim().to_owned(),
            self.credentials.get("password").map(str::to_owned),
        );
        let decode = move || {
            decode_secret_key(&text, None)
                .or_else(|_| decode_secret_key(&text, password.as_deref()))
                .ok()
        };
        let key = tokio::task::spawn_blocking(decode).await.ok().flatten().ok_or_else(|| {
            Error::new(SqlState::INVALID_AUTHORIZATION, "could not read the private_key")
                .with_hint("It must be an Ed25519, ECDSA or RSA key, with its line breaks. If it is encrypted, password is its passphrase.")
        })?;
        Ok(Some(key))
    }

    /// A server may want both the key and the password.
    async fn authenticate(
        &self,
        ssh: &mut Handle<Doorman>,
        key: Option<PrivateKey>,
    ) -> Result<bool, russh::Error> {
        let user = self.credentials.get("user").unwrap_or_default();
        let has_key = key.is_some();
        let first = match key {
            Some(key) => {
                let hash = match key.algorithm().is_rsa() {
                    true => ssh.best_supported_rsa_hash().await?.flatten(),
                    false => None,
                };
                ssh.authenticate_publickey(user, PrivateKeyWithHashAlg::new(Arc::new(key), hash))
                    .await?
            }
            None => ssh.authenticate_none(user).await?,
        };
        let AuthResult::Failure {
            remaining_methods,
            partial_success,
        } = first
        else {
            return Ok(true);
        };
        // After a key that is refused, the password may be only its passphrase.
        let Some(password) = self
            .credentials
            .get("password")
            .filter(|_| !has_key || partial_success)
        else {
            return Ok(false);
        };
        if remaining_methods.contains(&MethodKind::Password) {
            return Ok(ssh.authenticate_password(user, password).await?.success());
        }
        let mut dialogue = ssh
            .authenticate_keyboard_interactive_start(user, None)
            .await?;
        let mut unsent = Some(password.to_owned());
        for _ in 0..MAX_PROMPTS {
            let answers = match &dialogue {
                Dialogue::InfoRequest { prompts, .. } if prompts.is_empty() => Vec::new(),
                Dialogue::InfoRequest { prompts, .. } if prompts.len() == 1 && unsent.is_some() => {
                    Vec::from_iter(unsent.take())
                }
                _ => break,
            };
            dialogue = ssh
                .authenticate_keyboard_interactive_respond(answers)
                .await?;
        }
        Ok(matches!(dialogue, Dialogue::Success))
    }
}
