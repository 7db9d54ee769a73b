//! The servers that the tests of one binary share, started on first use.

use std::sync::{Arc, LazyLock};

use bucket_rig::process::wait_for;
use bucket_rig::store::Seaweed;
use bucket_rig::{Cluster, ClusterOptions, Extension, Installation, Minio, PgConfig, Store};

/// A private copy of PostgreSQL with the extension, which is built first.
pub fn installation() -> &'static Installation {
    static INSTALLED: LazyLock<Result<Installation, String>> = LazyLock::new(|| {
        let installed = PgConfig::find().and_then(|pg_config| {
            Installation::with_extension(&pg_config, &Extension::build(&pg_config, "dev")?)
        });
        installed.map_err(|error| format!("{error:#}"))
    });
    INSTALLED.as_ref().unwrap()
}

/// A cluster of a test's own, for other settings or another environment: see [`crate::Setup`].
pub fn start_cluster(options: ClusterOptions) -> Arc<Cluster> {
    Arc::new(Cluster::start(installation(), options.overlay("test.conf")).unwrap())
}

pub(crate) fn shared_cluster() -> Arc<Cluster> {
    static CLUSTER: LazyLock<Arc<Cluster>> =
        LazyLock::new(|| start_cluster(ClusterOptions::default()));
    CLUSTER.clone()
}

/// The server of another program, if `BUCKET_STORE` asks for one.
pub(crate) fn shared_store() -> Option<Arc<dyn Store>> {
    static STORE: LazyLock<Option<Arc<dyn Store>>> =
        LazyLock::new(|| match std::env::var("BUCKET_STORE").as_deref() {
            Ok("minio") => Some(Arc::new(Minio::start().unwrap())),
            Ok("seaweedfs") => Some(Arc::new(Seaweed::start().unwrap())),
            Ok("embedded") | Err(_) => None,
            Ok(other) => panic!("BUCKET_STORE is {other:?}, not embedded, minio or seaweedfs"),
        });
    STORE.clone()
}

/// Polls until `condition` holds, for long enough that a loaded machine does not fail the test.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || Ok(condition().then_some(()))).unwrap();
}
