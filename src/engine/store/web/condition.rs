//! Conditions on a request, and what a store has shown of how it takes them.

use std::sync::atomic::{AtomicBool, Ordering};

use http::Method;
use parking_lot::Mutex;

#[derive(Clone, Debug)]
pub enum Condition {
    Absent,
    ETag { etag: String, is_bare: bool },
}

impl Condition {
    /// `None` on a store that gives no ETags.
    pub fn version(etag: &str) -> Option<Self> {
        (!etag.is_empty()).then(|| Self::ETag {
            etag: etag.to_owned(),
            is_bare: false,
        })
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Absent => "if-none-match",
            Self::ETag { .. } => "if-match",
        }
    }

    pub fn value(&self) -> String {
        match self {
            Self::Absent => "*".to_owned(),
            Self::ETag { etag, is_bare } if *is_bare => etag.clone(),
            Self::ETag { etag, .. } => format!("\"{etag}\""),
        }
    }

    /// Some stores compare an ETag with its quotes, and so never find it equal. False if it has none.
    pub fn unquote(&mut self) -> bool {
        match self {
            Self::ETag { is_bare, .. } => !std::mem::replace(is_bare, true),
            Self::Absent => false,
        }
    }
}

/// Kept for a statement, so that only its first request pays for finding them out.
#[derive(Debug, Default)]
pub struct Quirks {
    unsupported: Mutex<Vec<(Method, &'static str)>>,
    wants_bare_etags: AtomicBool,
}

impl Quirks {
    /// The condition as this store takes it, if it does.
    pub fn adapt(&self, method: &Method, mut condition: Condition) -> Option<Condition> {
        if self.wants_bare_etags.load(Ordering::Relaxed) {
            condition.unquote();
        }
        let kind = (method.clone(), condition.name());
        (!self.unsupported.lock().contains(&kind)).then_some(condition)
    }

    pub fn note_unsupported(&self, method: &Method, condition: &Condition) {
        (self.unsupported.lock()).push((method.clone(), condition.name()));
    }

    pub fn note_met(&self, condition: &Condition) {
        if matches!(condition, Condition::ETag { is_bare: true, .. }) {
            self.wants_bare_etags.store(true, Ordering::Relaxed);
        }
    }
}
