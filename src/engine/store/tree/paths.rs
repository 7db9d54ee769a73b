//! From a key to the path that it really means, if the server allows that.

use super::{Fault, Tree};
use crate::definition::AllowedLocation;
use crate::store::Obstacle;

/// The folder of a key or an absolute path, with its closing slash if it has one, and the name in it.
pub fn split(path: &str) -> (&str, &str) {
    path.split_at(path.rfind('/').map_or(0, |slash| slash + 1))
}

pub fn as_folder(path: &str) -> String {
    format!("{}/", path.trim_end_matches('/'))
}

fn is_within(folders: Option<&[String]>, path: &str) -> bool {
    let path = as_folder(path);
    folders.is_none_or(|folders| folders.iter().any(|folder| path.starts_with(folder)))
}

impl Tree {
    /// The real path of a file or folder that may be read.
    pub(super) async fn readable(&self, key: &str) -> Result<String, Fault> {
        let path = self.files.real_path(&format!("/{key}")).await?;
        self.check_allowed(&path).await?;
        Ok(path)
    }

    /// The real path at which a key may be written, and those of its folders that are yet to be made.
    /// A link that has the key itself is replaced or deleted, not followed.
    pub(super) async fn writable(&self, key: &str) -> Result<(String, Vec<String>), Fault> {
        let (folder, name) = split(key);
        let (folder, missing) = self.real_folder(folder).await?;
        let path = folder + name;
        self.check_allowed(&path).await?;
        let writable = self
            .real_folders(&self.account.access().writable_locations)
            .await?;
        match is_within(writable.as_deref(), &path) {
            true => Ok((path, missing)),
            false => Err(Fault::Barred(Obstacle::LeavesWritable)),
        }
    }

    async fn check_allowed(&self, path: &str) -> Result<(), Fault> {
        let resolve = || self.real_folders(&self.account.server().allowed_locations);
        match is_within(
            self.allowed.get_or_try_init(resolve).await?.as_deref(),
            path,
        ) {
            true => Ok(()),
            false => Err(Fault::Barred(Obstacle::LeavesAllowed)),
        }
    }

    /// The server's owner may have named a folder through a link.
    async fn real_folders(
        &self,
        places: &Option<Vec<AllowedLocation>>,
    ) -> Result<Option<Vec<String>>, Fault> {
        let Some(places) = places else {
            return Ok(None);
        };
        let mut folders = Vec::new();
        for place in places.iter().filter(|place| self.files.is_named_by(place)) {
            match self.real_folder(&place.folder).await {
                Ok((folder, _)) => folders.push(folder),
                Err(Fault::Barred(_)) => {}
                Err(fault) => return Err(fault),
            }
        }
        Ok(Some(folders))
    }

    /// With a closing slash, and with the real paths of the folders on the way that do not exist.
    async fn real_folder(&self, key: &str) -> Result<(String, Vec<String>), Fault> {
        let (mut existing, mut names) = (key, Vec::new());
        let mut path = loop {
            let look = async {
                let path = self.files.real_path(&format!("/{existing}")).await?;
                self.files.stat(&path).await.map(|_| as_folder(&path))
            };
            match look.await {
                Err(Fault::Missing) if !existing.is_empty() => {
                    let name;
                    (existing, name) = split(&existing[..existing.len() - 1]);
                    names.push(name);
                }
                found => break found?,
            }
        };
        let mut missing = Vec::new();
        for name in names.into_iter().rev() {
            path += name;
            missing.push(path.clone());
            path.push('/');
        }
        Ok((path, missing))
    }
}
