//! A statement's manifest, whose appearance makes its export count for a reader of manifests.

use std::sync::Arc;

use super::destination::Destination;
use super::outbox::Outbox;
use super::overwrite::Overwrite;
use super::staged::{Content, Staged};
use crate::definition::WriteMode;
use crate::files::manifest_document::{Item, Manifest, NAME_START, is_manifest, name_of};
use crate::store::{Chunk, Predecessor};
use crate::{Result, pool};

/// Adds it to the outbox, whose objects must have their final names.
pub async fn stage(outbox: &Arc<Outbox>, overwrites: &[Overwrite]) -> Result<Arc<Staged>> {
    let destination = &outbox.destination;
    let removed = Vec::from_iter(overwrites.iter().flat_map(|it| it.removed_by(outbox)));
    let key = destination.manifest_key(latest_time(destination, &removed).await?);
    let item = |object: &Arc<Staged>| {
        let state = object.state();
        let total = (destination.holds_rows).then_some(state.older_rows + state.rows);
        Item::new(destination.url(&state.key), state.size, state.rows, total)
    };
    let mut manifest = Manifest {
        entries: outbox.objects().iter().map(item).collect(),
        removes: removed.iter().map(|key| destination.url(key)).collect(),
    };
    let chunk = pool::run(move || {
        manifest
            .entries
            .sort_by(|one, other| one.url.cmp(&other.url));
        Ok(Chunk::new(manifest.to_text()?.into()))
    })
    .await?;
    let staged = Staged::new(destination, "", key, Predecessor::Impossible);
    staged.state().content = Content::Held {
        chunk,
        _share: None,
    };
    Ok(outbox.add(staged))
}

/// The time in the name of the newest manifest that this one may contradict. Its writer's clock may
/// be ahead of ours, or its statement have begun later. Objects with unique names contradict none.
async fn latest_time(destination: &Destination, removed: &[&str]) -> Result<Option<u64>> {
    let time = |key: &str| {
        let id = is_manifest(key).then(|| &name_of(key)[NAME_START.len()..])?;
        Destination::time_in(id)
    };
    let mut latest = removed.iter().filter_map(|key| time(key)).max();
    if destination.has_chosen_names() || destination.options.mode == WriteMode::Overwrite {
        let mut pages = (destination.bucket).list(&format!("{}{NAME_START}", destination.prefix));
        while let Some(entry) = pages.try_next().await? {
            latest = latest.max(time(&entry.key));
        }
    }
    Ok(latest)
}
