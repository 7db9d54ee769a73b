//! Logical replication between the databases of two fixtures, on clusters of their own.

use bucket_e2e::*;

/// A fixture on a cluster that can publish.
pub fn on_logical_cluster() -> Setup {
    let options = ClusterOptions::default()
        .setting("wal_level", "logical")
        .setting("wal_retrieve_retry_interval", "50ms");
    Setup::default().cluster(start_cluster(options))
}

pub struct Pair<'a> {
    publisher: &'a Fixture,
    subscriber: &'a Fixture,
}

impl<'a> Pair<'a> {
    /// Publishes `tables`, as `CREATE PUBLICATION … FOR` names them, and subscribes with `options`.
    pub fn new(
        publisher: &'a Fixture,
        subscriber: &'a Fixture,
        tables: &str,
        options: &str,
    ) -> Self {
        publisher.run(&format!("CREATE PUBLICATION feed FOR {tables}"));
        subscriber.run(&format!(
            "CREATE SUBSCRIPTION feed CONNECTION 'host=127.0.0.1 port={} dbname={} user=postgres'
             PUBLICATION feed WITH (disable_on_error, {options})",
            publisher.cluster().port(),
            publisher.database()
        ));
        let pair = Self {
            publisher,
            subscriber,
        };
        pair.wait_until(
            subscriber,
            "SELECT bool_and(srsubstate IN ('s', 'r')) FROM pg_subscription_rel",
        );
        pair
    }

    pub fn catch_up(&self) {
        let end = self.publisher.value("SELECT pg_current_wal_lsn()");
        let sql = format!(
            "SELECT bool_or(replay_lsn >= '{end}') FROM pg_stat_replication WHERE application_name = 'feed'"
        );
        self.wait_until(self.publisher, &sql);
    }

    /// Leaves the subscriber with everything, and on its own.
    pub fn switch_over(self) {
        self.catch_up();
        self.subscriber.run("DROP SUBSCRIPTION feed");
    }

    fn wait_until(&self, side: &Fixture, sql: &str) {
        wait_until(sql, || {
            let is_running = self
                .subscriber
                .value("SELECT subenabled FROM pg_subscription")
                == "t";
            assert!(is_running, "{}", self.subscriber.log());
            side.value(sql) == "t"
        });
    }
}
