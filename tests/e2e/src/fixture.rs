//! What one test gets: a database with the extension and the server `lake`, and a bucket.

use std::ops::Deref;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bucket_rig::postgres::SUPERUSER;
use bucket_rig::{ACCESS_KEY, Cluster, Embedded, SECRET_KEY, Store};

use crate::Session;
use crate::data::succeed;
use crate::servers::{shared_cluster, shared_store};
use crate::session::Placeholders;
use crate::watchdog::Watchdog;

/// How a fixture differs from [`Fixture::new`]: `Setup::default().encoding("LATIN1").start()`.
#[derive(Default)]
pub struct Setup {
    cluster: Option<Arc<Cluster>>,
    embedded: Option<Embedded>,
    same_bucket: Option<(Arc<dyn Store>, String)>,
    encoding: Option<String>,
    contents: Contents,
}

#[derive(Default, PartialEq)]
enum Contents {
    Nothing,
    Extension,
    #[default]
    Server,
}

impl Setup {
    /// On a cluster from [`crate::start_cluster`], not the shared one.
    pub fn cluster(self, cluster: Arc<Cluster>) -> Self {
        Self {
            cluster: Some(cluster),
            ..self
        }
    }

    /// On an embedded S3 server of its own, whatever `BUCKET_STORE` says.
    pub fn embedded(self) -> Self {
        self.store(Embedded::start().unwrap())
    }

    /// On this S3 server, such as one that speaks HTTPS.
    pub fn store(self, server: Embedded) -> Self {
        Self {
            embedded: Some(server),
            ..self
        }
    }

    /// With the S3 server and bucket of another fixture.
    pub fn bucket_of(self, other: &Fixture) -> Self {
        let same_bucket = Some((other.store.clone(), other.bucket.clone()));
        Self {
            embedded: other.embedded.clone(),
            same_bucket,
            ..self
        }
    }

    /// The database's encoding. Sessions speak UTF-8 all the same.
    pub fn encoding(self, name: &str) -> Self {
        Self {
            encoding: Some(name.to_owned()),
            ..self
        }
    }

    /// With the extension, but no server or mapping.
    pub fn without_server(self) -> Self {
        Self {
            contents: Contents::Extension,
            ..self
        }
    }

    /// With an empty database, as for a restore.
    pub fn without_extension(self) -> Self {
        Self {
            contents: Contents::Nothing,
            ..self
        }
    }

    pub fn start(self) -> Fixture {
        static NEXT: AtomicUsize = AtomicUsize::new(1);
        let number = NEXT.fetch_add(1, Ordering::Relaxed);
        let (store, bucket) = self.same_bucket.unwrap_or_else(|| {
            let store: Arc<dyn Store> = match self.embedded.clone() {
                Some(embedded) => Arc::new(embedded),
                None => match shared_store() {
                    Some(minio) => minio,
                    None => Arc::new(Embedded::start().unwrap()),
                },
            };
            let bucket = format!("bucket-{number}");
            store.create_bucket(&bucket).unwrap();
            (store, bucket)
        });
        let placeholders = Placeholders::from([
            ("$BUCKET", bucket.clone()),
            ("$ENDPOINT", store.endpoint()),
            ("$ACCESS_KEY", ACCESS_KEY.to_owned()),
            ("$SECRET_KEY", SECRET_KEY.to_owned()),
        ]);

        let cluster = self.cluster.unwrap_or_else(shared_cluster);
        let open = |database| {
            Session::open(
                cluster.client_config(database, SUPERUSER),
                placeholders.clone(),
            )
        };
        let database = format!("test_{number}");
        let encoding = self.encoding.as_deref().unwrap_or("UTF8");
        open("postgres").run(&format!(
            "CREATE DATABASE {database} TEMPLATE template0 ENCODING '{encoding}' STRATEGY file_copy"
        ));
        let session = open(&database);
        let log_start = cluster.log_position();
        let embedded = self.embedded;
        let fixture = Fixture {
            session,
            placeholders,
            database,
            log_start,
            cluster,
            store,
            embedded,
            bucket,
            _watchdog: Watchdog::start(),
        };

        if self.contents != Contents::Nothing {
            fixture.run("CREATE EXTENSION bucket_fdw");
        }
        if self.contents == Contents::Server {
            fixture.run(
                "CREATE SERVER lake FOREIGN DATA WRAPPER bucket_fdw OPTIONS (endpoint '$ENDPOINT')",
            );
            fixture.map_user(SUPERUSER);
        }
        fixture.notices();
        fixture
    }
}

/// It is also the superuser's [`Session`]. Dropping it fails the test if a server process crashed.
pub struct Fixture {
    session: Session,
    placeholders: Placeholders,
    database: String,
    log_start: u64,
    cluster: Arc<Cluster>,
    store: Arc<dyn Store>,
    embedded: Option<Embedded>,
    bucket: String,
    _watchdog: Watchdog,
}

impl Fixture {
    /// On the store that `BUCKET_STORE` names.
    #[expect(clippy::new_without_default, reason = "it starts servers")]
    pub fn new() -> Self {
        Setup::default().start()
    }

    /// For tests that need [`Self::s3`], or keys that MinIO cannot hold.
    pub fn embedded() -> Self {
        Setup::default().embedded().start()
    }

    /// `CREATE FOREIGN TABLE name (columns) SERVER lake OPTIONS (location '…/prefix', options)`
    pub fn table_sql(&self, name: &str, columns: &str, prefix: &str, options: &str) -> String {
        let location = self.url(prefix).replace('\'', "''");
        let comma = if options.is_empty() { "" } else { ", " };
        format!(
            "CREATE FOREIGN TABLE {name} ({columns}) SERVER lake OPTIONS (location '{location}'{comma}{options})"
        )
    }

    /// Runs [`Self::table_sql`].
    #[track_caller]
    pub fn table(&self, name: &str, columns: &str, prefix: &str, options: &str) {
        self.run(&self.table_sql(name, columns, prefix, options));
    }

    pub fn bucket(&self) -> &str {
        &self.bucket
    }

    /// `s3://BUCKET/key`
    pub fn url(&self, key: &str) -> String {
        format!("s3://{}/{key}", self.bucket)
    }

    /// The S3 server, for its endpoint and for other buckets.
    pub fn store(&self) -> &dyn Store {
        self.store.as_ref()
    }

    /// The request log and faults of this test's own S3 server.
    #[track_caller]
    pub fn s3(&self) -> &Embedded {
        self.embedded
            .as_ref()
            .expect("faults and the request log need Fixture::embedded()")
    }

    #[track_caller]
    pub fn put(&self, key: &str, content: impl AsRef<[u8]>) {
        self.store
            .put(&self.bucket, key, content.as_ref().to_vec().into())
            .unwrap();
    }

    #[track_caller]
    pub fn get(&self, key: &str) -> Vec<u8> {
        match self.store.get(&self.bucket, key).unwrap() {
            Some(content) => content.into(),
            None => panic!("no object {key:?} among {:?}", self.keys("")),
        }
    }

    #[track_caller]
    pub fn get_text(&self, key: &str) -> String {
        String::from_utf8(self.get(key)).unwrap()
    }

    /// The keys that start with `prefix`, in order.
    pub fn keys(&self, prefix: &str) -> Vec<String> {
        self.store.list(&self.bucket, prefix).unwrap()
    }

    pub fn delete(&self, key: &str) {
        self.store.delete(&self.bucket, key).unwrap();
    }

    /// The keys of multipart uploads that were neither completed nor aborted.
    pub fn open_uploads(&self) -> Vec<String> {
        self.store.open_uploads(&self.bucket).unwrap()
    }

    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    pub fn database(&self) -> &str {
        &self.database
    }

    /// The server's major version.
    pub fn major(&self) -> u32 {
        self.cluster.pg_config().major
    }

    /// What the server has logged since this fixture began, for other tests too.
    pub fn log(&self) -> String {
        self.cluster.log_since(self.log_start)
    }

    /// Another session of the superuser.
    pub fn connect(&self) -> Session {
        self.connect_as(SUPERUSER)
    }

    pub fn connect_as(&self, role: &str) -> Session {
        Session::open(
            self.cluster.client_config(&self.database, role),
            self.placeholders.clone(),
        )
    }

    /// A session of a new role that may do nothing but create objects in `public`. As roles
    /// are cluster-wide, its name, [`Session::user`], is `name` with a suffix.
    pub fn role(&self, name: &str) -> Session {
        let role = format!("{name}_{}", self.database);
        self.run(&format!(
            "CREATE ROLE {role} LOGIN; GRANT CREATE ON SCHEMA public TO {role}"
        ));
        self.connect_as(&role)
    }

    /// Like [`Self::role`], with the use of `lake` and a mapping.
    pub fn lake_user(&self, name: &str) -> Session {
        let session = self.role(name);
        self.run(&format!(
            "GRANT USAGE ON FOREIGN SERVER lake TO {}",
            session.user()
        ));
        self.map_user(session.user());
        session
    }

    fn map_user(&self, role: &str) {
        self.run(&format!(
            "CREATE USER MAPPING FOR {role} SERVER lake
             OPTIONS (access_key '$ACCESS_KEY', secret_access_key '$SECRET_KEY')"
        ));
    }

    /// This database and bucket on a new hot standby. It copies the whole cluster, so use it on
    /// one from [`crate::start_cluster`].
    pub fn standby(&self) -> Self {
        let cluster = Arc::new(self.cluster.standby().unwrap());
        let config = cluster.client_config(&self.database, SUPERUSER);
        Self {
            session: Session::open(config, self.placeholders.clone()),
            placeholders: self.placeholders.clone(),
            database: self.database.clone(),
            log_start: 0,
            cluster,
            store: self.store.clone(),
            embedded: self.embedded.clone(),
            bucket: self.bucket.clone(),
            _watchdog: Watchdog::start(),
        }
    }

    /// `psql`, `pg_dump`, `pg_restore` or the like, set to connect to this database.
    pub fn tool(&self, name: &str) -> Command {
        self.cluster.tool(name, &self.database)
    }

    /// What psql prints for a script, which must run without an error.
    #[track_caller]
    pub fn psql(&self, script: impl AsRef<[u8]>) -> String {
        let script = self.expand(&String::from_utf8_lossy(script.as_ref()));
        let mut psql = self.tool("psql");
        psql.args(["--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1"])
            .env("PGCLIENTENCODING", "UTF8");
        String::from_utf8_lossy(&succeed(&mut psql, script.as_bytes())).into_owned()
    }

    /// The output of `pg_dump` with these arguments. Give a plain one to another fixture's `psql`.
    #[track_caller]
    pub fn pg_dump(&self, arguments: &[&str]) -> Vec<u8> {
        succeed(self.tool("pg_dump").args(arguments), b"")
    }

    /// Restores a dump of `--format=custom` into this database.
    #[track_caller]
    pub fn pg_restore(&self, arguments: &[&str], dump: &[u8]) {
        let mut restore = self.tool("pg_restore");
        succeed(
            restore
                .args(["--exit-on-error", "--dbname", &self.database])
                .args(arguments),
            dump,
        );
    }
}

impl Deref for Fixture {
    type Target = Session;

    fn deref(&self) -> &Session {
        &self.session
    }
}

impl Drop for Fixture {
    fn drop(&mut self) {
        if std::thread::panicking() {
            // The postmaster logs a crash a moment after the client sees it.
            std::thread::sleep(std::time::Duration::from_millis(200));
        }
        if let Some(log) = self.cluster.crash_since(self.log_start) {
            eprintln!("a server process crashed during this test:\n{log}");
            assert!(std::thread::panicking(), "a server process crashed");
        }
    }
}
