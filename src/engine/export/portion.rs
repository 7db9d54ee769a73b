//! Memory that exports keep until their statement or transaction ends. Each kind gets a fraction of
//! what the budget has left, so that batches and scans still find some.

use parking_lot::Mutex;

use crate::memory::Reservation;

/// Open writers, each with a batch and a part that it is filling.
pub static WRITERS: Portion = Portion::one_in(2);
/// Small objects that wait in memory for the commit.
pub static HELD: Portion = Portion::one_in(12);

pub struct Portion {
    taken: Mutex<Reservation>,
    divisor: usize,
}

/// Given back when dropped.
pub struct Share {
    portion: &'static Portion,
    bytes: usize,
}

impl Portion {
    const fn one_in(divisor: usize) -> Self {
        Self {
            taken: Mutex::new(Reservation::NONE),
            divisor,
        }
    }

    /// The first always gets its share.
    pub fn try_take(&'static self, bytes: usize) -> Option<Share> {
        let taken = self.taken.lock();
        let fits = taken.bytes() == 0 || taken.bytes() + bytes <= taken.room() / self.divisor;
        drop(taken);
        fits.then(|| self.take(bytes))
    }

    pub fn take(&'static self, bytes: usize) -> Share {
        let taken = &mut *self.taken.lock();
        taken.resize(taken.bytes() + bytes);
        Share {
            portion: self,
            bytes,
        }
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        let _returned = self.portion.taken.lock().split(self.bytes);
    }
}
