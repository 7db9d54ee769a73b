//! How long a failing request is kept at, and the pauses between its attempts.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// Counted from the first failure, so that a request that stalled for as long is still repeated.
const PATIENCE: Duration = Duration::from_secs(60);
/// What a request gets when others have already spent the patience.
const LEAST_RETRIES: u32 = 2;

/// One request's failures since its last progress.
#[derive(Default)]
pub(super) struct Backoff {
    failures: u32,
    since: Option<Instant>,
}

/// The first and the last of a statement's failures since the store last answered. Sharing it keeps
/// the clean-up after a failure from waiting another minute for each of its requests.
#[derive(Debug, Default)]
pub(super) struct Outage(Mutex<Option<(Instant, Instant)>>);

impl Outage {
    pub fn end(&self) {
        *self.0.lock() = None;
    }

    /// Counts a failure, and gives how long the outage has lasted.
    fn extend(&self, now: Instant) -> Duration {
        let mut span = self.0.lock();
        let current = span.filter(|(_, last)| now - *last < PATIENCE);
        let first = current.map_or(now, |(first, _)| first);
        *span = Some((first, now));
        now - first
    }
}

impl Backoff {
    /// Counts a failure, and gives the pause before the next attempt if there is to be one.
    pub fn pause(
        &mut self,
        now: Instant,
        max_retries: Option<u32>,
        outage: &Outage,
        retry_after: Option<Duration>,
    ) -> Option<Duration> {
        let (own, shared) = (now - *self.since.get_or_insert(now), outage.extend(now));
        let is_spent = match max_retries {
            Some(most) => self.failures >= most,
            None => own >= PATIENCE || (shared >= PATIENCE && self.failures >= LEAST_RETRIES),
        };
        if is_spent {
            return None;
        }
        let doubled = FIRST_PAUSE * (1 << self.failures.min(16));
        self.failures += 1;
        let asked = retry_after.unwrap_or_default().min(PATIENCE);
        let jitter = rand::random_range(0.75..1.25);
        Some(asked + doubled.min(LONGEST_PAUSE).mul_f64(jitter))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The pauses of a request that always fails, each attempt taking `attempt`.
    fn pauses(
        now: &mut Instant,
        outage: &Outage,
        max_retries: Option<u32>,
        attempt: Duration,
    ) -> Vec<Duration> {
        let mut backoff = Backoff::default();
        std::iter::from_fn(|| {
            *now += attempt;
            let pause = backoff.pause(*now, max_retries, outage, None)?;
            *now += pause;
            Some(pause)
        })
        .collect()
    }

    #[test]
    fn a_failing_store_gets_about_a_minute_for_all_requests_together() {
        let (mut now, outage) = (Instant::now(), Outage::default());
        let first = pauses(&mut now, &outage, None, Duration::ZERO);
        let waited = first.iter().sum::<Duration>().as_secs();
        assert!((60..73).contains(&waited), "{waited}");
        assert_eq!(pauses(&mut now, &outage, None, Duration::ZERO).len(), 2);

        outage.end();
        let second = pauses(&mut now, &outage, None, Duration::ZERO);
        assert!(second.len() > 9 && second != first);
    }

    #[test]
    fn a_stall_is_repeated_and_max_retries_counts_whatever_the_time() {
        let retries = |most| pauses(&mut Instant::now(), &Outage::default(), most, PATIENCE).len();
        assert_eq!([None, Some(0), Some(7)].map(retries), [1, 0, 7]);
    }

    #[test]
    fn retry_after_is_waited_for_up_to_a_minute() {
        let pause = |seconds| {
            let asked = Some(Duration::from_secs(seconds));
            let pause = Backoff::default().pause(Instant::now(), None, &Outage::default(), asked);
            pause.unwrap().as_secs()
        };
        assert_eq!([pause(7), pause(u64::MAX)], [7, 60]);
    }
}
