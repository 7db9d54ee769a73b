//! A fixture whose server `site` reaches a store of any kind, and that store's objects.

use std::fs::{self, Permissions};
use std::ops::Deref;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use bucket_e2e::*;
use bucket_rig::folders::files_below;
use bucket_rig::peers::{Azurite, Google, KeyPair, Relay, SftpServer};
use bucket_rig::store::encode;

pub static AZURITE: LazyLock<Azurite> = LazyLock::new(|| Azurite::start().unwrap());
pub static KEY: LazyLock<KeyPair> = LazyLock::new(|| KeyPair::new("ed25519", "", &[]).unwrap());
pub static SSHD: LazyLock<SftpServer> = LazyLock::new(|| SftpServer::openssh(&[&KEY]).unwrap());

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    S3,
    Azure,
    Gcs,
    Sftp,
    File,
    /// Azurite's blobs, by signed URLs.
    Http,
}

enum Objects {
    Bucket,
    Container,
    Google(Google),
    Folder(PathBuf),
}

pub struct Site {
    pub kind: Kind,
    fixture: Fixture,
    objects: Objects,
    relay: Option<Relay>,
    /// What stands before a key in a URL.
    pub root: String,
    /// Some of the text of the credentials.
    pub secret: String,
}

/// A folder that the servers may write in.
pub fn open_folder(folder: &Path) {
    if !folder.exists() {
        open_folder(folder.parent().unwrap());
        fs::create_dir(folder).unwrap();
        set_mode(folder, 0o777);
    }
}

pub fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

impl Site {
    pub fn new(kind: Kind) -> Self {
        Self::on(kind, Fixture::new())
    }

    pub fn on(kind: Kind, fixture: Fixture) -> Self {
        let bucket = fixture.bucket();
        let objects = match kind {
            Kind::S3 => Objects::Bucket,
            Kind::Azure | Kind::Http => AZURITE
                .create_container(bucket)
                .map(|()| Objects::Container)
                .unwrap(),
            Kind::Gcs => Objects::Google(Google::start().unwrap()),
            Kind::Sftp | Kind::File => Objects::Folder(
                scratch("site")
                    .unwrap()
                    .canonicalize()
                    .unwrap()
                    .join("root"),
            ),
        };
        let (port, path) = match &objects {
            Objects::Bucket => (
                fixture
                    .store()
                    .endpoint()
                    .rsplit(':')
                    .next()
                    .unwrap()
                    .parse()
                    .ok(),
                String::new(),
            ),
            Objects::Container => (Some(AZURITE.port), format!("/{}", Azurite::ACCOUNT)),
            Objects::Google(google) => (Some(google.web.port), String::new()),
            Objects::Folder(folder) => {
                open_folder(folder);
                (
                    (kind == Kind::Sftp).then(|| SSHD.port),
                    folder.display().to_string(),
                )
            }
        };
        let relay = port.map(|port| Relay::to(port).unwrap());
        let host = format!("127.0.0.1:{}", relay.as_ref().map_or(0, |relay| relay.port));
        let endpoint = format!("endpoint 'http://{host}{path}'");
        let keys = format!("access_key '{ACCESS_KEY}', secret_access_key '{SECRET_KEY}'");
        let (root, server, mapping, secret) = match kind {
            Kind::S3 => (format!("s3://{bucket}/"), endpoint, keys, SECRET_KEY),
            Kind::Gcs => (
                format!("gs://{}/", Google::BUCKET),
                endpoint,
                keys,
                SECRET_KEY,
            ),
            Kind::Azure => (
                format!("az://{bucket}/"),
                format!("{endpoint}, account '{}'", Azurite::ACCOUNT),
                format!("account_key '{}'", Azurite::KEY),
                Azurite::KEY,
            ),
            Kind::Sftp => (
                format!("sftp://{host}{path}/"),
                format!(
                    "allowed_hosts '{host}', host_key '{}'",
                    SSHD.host_keys[0].public
                ),
                format!("user '{}', private_key '{}'", SftpServer::USER, KEY.private),
                KEY.private.lines().nth(3).unwrap(),
            ),
            Kind::File => (
                format!("file://{path}/"),
                "max_retries '0'".to_owned(),
                String::new(),
                "",
            ),
            Kind::Http => (
                format!("http://{host}{path}/{bucket}/"),
                format!("allowed_hosts '{host}'"),
                String::new(),
                AZURITE.sas_token.split_once("sig=").unwrap().1,
            ),
        };
        fixture.run(&format!(
            "CREATE SERVER site FOREIGN DATA WRAPPER bucket_fdw OPTIONS ({server})"
        ));
        let site = Self {
            kind,
            fixture,
            objects,
            relay,
            root,
            secret: secret.to_owned(),
        };
        if !mapping.is_empty() {
            site.map(&mapping);
        }
        site
    }

    /// Gives the superuser's mapping these options, and no others.
    pub fn map(&self, options: &str) {
        self.run(&format!(
            "DROP USER MAPPING IF EXISTS FOR CURRENT_USER SERVER site;
             CREATE USER MAPPING FOR CURRENT_USER SERVER site OPTIONS ({options})"
        ));
        self.notices();
    }

    pub fn alter(&self, change: &str) {
        self.run(&format!("ALTER SERVER site OPTIONS ({change})"));
    }

    /// The location of a prefix, or on a web server those of all its objects.
    pub fn location(&self, prefix: &str) -> String {
        if self.kind != Kind::Http {
            return format!("{}{prefix}", self.root);
        }
        let mut keys = self.keys();
        keys.retain(|key| key.starts_with(prefix));
        Vec::from_iter(keys.iter().map(|key| self.signed_url(key))).join("|")
    }

    pub fn signed_url(&self, key: &str) -> String {
        format!(
            "{}{}?{}",
            self.root,
            encode(key).replace("%2F", "/"),
            AZURITE.sas_token
        )
    }

    pub fn table_sql(&self, name: &str, columns: &str, prefix: &str, options: &str) -> String {
        table_at(name, columns, &self.location(prefix), options)
    }

    #[track_caller]
    pub fn table(&self, name: &str, columns: &str, prefix: &str, options: &str) {
        self.run(&self.table_sql(name, columns, prefix, options));
    }

    pub fn relay(&self) -> &Relay {
        self.relay.as_ref().expect("a store on the network")
    }

    pub fn google(&self) -> &Google {
        let Objects::Google(google) = &self.objects else {
            panic!("not Google's store")
        };
        google
    }

    /// For a store that is a file system.
    pub fn path(&self, key: &str) -> PathBuf {
        let Objects::Folder(folder) = &self.objects else {
            panic!("not a file system")
        };
        folder.join(key)
    }

    pub fn put(&self, key: &str, content: impl AsRef<[u8]>) {
        let content = content.as_ref();
        match &self.objects {
            Objects::Bucket => self.fixture.put(key, content),
            Objects::Container => AZURITE.put(self.bucket(), key, content).unwrap(),
            Objects::Google(google) => google.put(key, content),
            Objects::Folder(_) => {
                let path = self.path(key);
                open_folder(path.parent().unwrap());
                // The older one may be the server's.
                let _ = fs::remove_file(&path);
                fs::write(&path, content).unwrap();
                set_mode(&path, 0o644);
            }
        }
    }

    pub fn get(&self, key: &str) -> Vec<u8> {
        match &self.objects {
            Objects::Bucket => self.fixture.get(key),
            Objects::Container => AZURITE.get(self.bucket(), key).unwrap(),
            Objects::Google(google) => google.get(key),
            Objects::Folder(_) => fs::read(self.path(key)).unwrap(),
        }
    }

    /// Of the objects, and of whatever unfinished ones the store can show.
    pub fn keys(&self) -> Vec<String> {
        match &self.objects {
            Objects::Bucket => [self.fixture.keys(""), self.open_uploads()].concat(),
            Objects::Container => AZURITE.keys(self.bucket()).unwrap(),
            Objects::Google(google) => google.keys(),
            Objects::Folder(folder) => Vec::from_iter(
                (files_below(folder).iter())
                    .map(|file| file.strip_prefix(folder).unwrap().display().to_string()),
            ),
        }
    }
}

/// On the server `site`, in CSV unless `options` names a format.
pub fn table_at(name: &str, columns: &str, location: &str, options: &str) -> String {
    let location = format!("location '{}'", location.replace('\'', "''"));
    let format = if options.contains("format ") {
        ""
    } else {
        "format 'csv'"
    };
    let options = Vec::from_iter(
        [&*location, format, options]
            .into_iter()
            .filter(|it| !it.is_empty()),
    );
    format!(
        "CREATE FOREIGN TABLE {name} ({columns}) SERVER site OPTIONS ({})",
        options.join(", ")
    )
}

/// Lines of about 100 bytes, for the columns `id int, pad text`.
pub fn wide_rows(count: usize) -> String {
    (1..=count).map(|id| format!("{id},{id:x>96}\n")).collect()
}

/// What `SELECT count(*), sum(id), sum(length(pad))` gives for them.
pub fn wide_sums(count: usize) -> [String; 1] {
    [format!(
        "{count}|{}|{}",
        count * (count + 1) / 2,
        count * 96
    )]
}

pub const WIDE: &str = "id int, pad text";
pub const SUMS: &str = "SELECT count(*), sum(id), sum(length(pad)) FROM t";

impl Deref for Site {
    type Target = Fixture;

    fn deref(&self) -> &Fixture {
        &self.fixture
    }
}

/// Runs each function on each of its kinds of store, as a test of its own.
macro_rules! on_stores {
    ($($test:ident: $($kind:ident)*;)*) => {$(
        #[allow(non_snake_case)]
        mod $test {$(
            #[test]
            fn $kind() {
                super::$test(&crate::site::Site::new(crate::site::Kind::$kind));
            }
        )*}
    )*};
}
pub(crate) use on_stores;
