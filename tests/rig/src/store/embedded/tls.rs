//! A certificate authority and a server certificate, made for one server.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use rcgen::{
    BasicConstraints, Certificate, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair,
};
use rustls::ServerConfig;
use rustls::pki_types::PrivateKeyDer;
use tokio_rustls::TlsAcceptor;

use crate::folders::{scratch, write_readable};

pub(super) struct Identity {
    pub acceptor: TlsAcceptor,
    pub ca_file: PathBuf,
}

impl Identity {
    pub fn new(names: &[&str]) -> Result<Self> {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority
            .distinguished_name
            .push(DnType::CommonName, "bucket_rig authority");
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
        let key = KeyPair::generate()?;
        let names: Vec<_> = names.iter().map(|name| name.to_string()).collect();
        let certificate = CertificateParams::new(names)?.signed_by(&key, &authority)?;
        Self::serving(&certificate, &key, &authority.pem())
    }

    pub fn self_signed(name: &str, last_year: i32) -> Result<Self> {
        let (mut parameters, key) = (
            CertificateParams::new([name.to_owned()])?,
            KeyPair::generate()?,
        );
        parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        parameters.not_after = rcgen::date_time_ymd(last_year, 12, 31);
        let certificate = parameters.self_signed(&key)?;
        Self::serving(&certificate, &key, &certificate.pem())
    }

    fn serving(certificate: &Certificate, key: &KeyPair, trusted: &str) -> Result<Self> {
        let ca_file = scratch("authority")?.join("ca.pem");
        write_readable(&ca_file, trusted)?;
        #[expect(deprecated, reason = "loopback needs no post-quantum key exchange")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(
                vec![certificate.der().clone()],
                PrivateKeyDer::Pkcs8(key.serialize_der().into()),
            )?;
        Ok(Self {
            acceptor: Arc::new(config).into(),
            ca_file,
        })
    }
}
