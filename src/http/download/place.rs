//! Where a partial file lies beside its destination, and the lock on it.
//!
//! The names follow from the destination's, so what an earlier process left is found without listing the folder.
//! Only the holder of a partial file's lock may write, rename or remove it, or its validator file.

use std::fs::{self, File, Metadata, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use same_file::Handle;

use super::identity::digest_of;

/// More downloads than this to one destination at once get random names, which nobody finds again.
const PLACES: usize = 8;

pub struct Place {
    pub file: File,
    path: PathBuf,
    pub can_be_found: bool,
}

fn paths_beside(to: &Path) -> impl Iterator<Item = PathBuf> {
    let digest = digest_of(&[b"name", to.file_name().unwrap_or_default().as_encoded_bytes()]);
    let stem = digest[..16].iter().fold(0, |stem, byte| stem << 8 | u128::from(*byte));
    (0..PLACES).map(move |number| to.with_file_name(format!(".{stem:032x}.{number}.download")))
}

pub fn validator_path(partial: &Path) -> PathBuf {
    partial.with_extension("resume")
}

impl Place {
    /// Locks each partial file of `to` that nobody is using.
    pub fn leftovers(to: &Path) -> impl Iterator<Item = Self> {
        paths_beside(to).filter_map(|path| {
            let file = open_regular(&path)?;
            file.try_lock().ok()?;
            Some(Self { file, path, can_be_found: true }).filter(Self::is_in_place)
        })
    }

    /// `replaced` describes the file that is at `to` now.
    pub fn create(to: &Path, replaced: Option<&Metadata>) -> io::Result<Self> {
        for path in paths_beside(to) {
            let place = match create_like(&path, replaced) {
                Err(_) if path.symlink_metadata().is_ok() => continue,
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => continue,
                // Windows refuses the name of a removed file for as long as that is open.
                Err(error) if cfg!(windows) && error.kind() == io::ErrorKind::PermissionDenied => continue,
                created => Self { file: created?, path, can_be_found: true },
            };
            match place.file.try_lock() {
                Ok(()) if place.is_in_place() => {
                    place.remove_validator();
                    return Ok(place);
                }
                // Before it was locked, another download took it for a leftover.
                Ok(()) | Err(TryLockError::WouldBlock) => {}
                // The file system has no locks, so no later download could take the file over.
                Err(TryLockError::Error(_)) => return Ok(Self { can_be_found: false, ..place }),
            }
        }
        let path = to.with_file_name(format!(".{:032x}.download", fastrand::u128(..)));
        Ok(Self { file: create_like(&path, replaced)?, path, can_be_found: false })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A lock does not keep a file from being removed, and its name may then go to another download.
    fn is_in_place(&self) -> bool {
        let own = self.file.try_clone().and_then(Handle::from_file);
        is_regular(&self.path) && own.is_ok_and(|own| Handle::from_path(&self.path).is_ok_and(|found| found == own))
    }

    /// In a shared folder, another user could have put anything under these names.
    pub fn is_of_this_user(&self) -> bool {
        #[cfg(unix)]
        {
            use std::os::unix::fs::MetadataExt;
            let owner_of = |file: &File| file.metadata().ok().map(|found| found.uid());
            let new_file = self.path.parent().and_then(|folder| tempfile::tempfile_in(folder).ok());
            new_file.and_then(|file| owner_of(&file)).is_some_and(|user| owner_of(&self.file) == Some(user))
        }
        #[cfg(not(unix))]
        true
    }

    pub fn open_validator(&self) -> Option<File> {
        open_regular(&validator_path(&self.path))
    }

    pub fn has_validator(&self) -> bool {
        is_regular(&validator_path(&self.path))
    }

    pub fn create_validator(&self) -> io::Result<File> {
        if !self.is_in_place() {
            return Err(io::ErrorKind::NotFound.into());
        }
        self.remove_validator();
        create_like(&validator_path(&self.path), Some(&self.file.metadata()?))
    }

    fn remove_validator(&self) {
        let _ = fs::remove_file(validator_path(&self.path));
    }

    /// The validator goes first, so that a kill in between leaves only what [`Self::leftovers`] finds.
    pub fn remove(&self) {
        if self.is_in_place() {
            self.remove_validator();
            let _ = fs::remove_file(&self.path);
        }
    }

    pub fn rename(&self, to: &Path) -> io::Result<()> {
        if !self.is_in_place() {
            return Err(io::Error::other("its partial file was removed"));
        }
        self.remove_validator();
        fs::rename(&self.path, to)?;
        // On Windows the lock would keep the caller from reading the file.
        self.unlock();
        Ok(())
    }

    pub fn unlock(&self) {
        let _ = self.file.unlock();
    }
}

fn is_regular(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_file())
}

/// Opens no link, and no pipe, which would block.
fn open_regular(path: &Path) -> Option<File> {
    is_regular(path).then(|| File::options().read(true).write(true).open(path).ok())?
}

/// A private file stays private, and a new one gets the usual mode. Its owner must be able to open it again.
#[cfg_attr(not(unix), allow(unused_variables))]
fn create_like(path: &Path, model: Option<&Metadata>) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
        options.mode(model.map_or(0o666, |model| model.mode() | 0o600));
    }
    options.read(true).write(true).create_new(true).open(path)
}

/// Takes away each permission that is neither in `model` nor in `spared`. Some file systems have no modes.
#[cfg_attr(not(unix), allow(unused_variables))]
pub fn restrict(file: &File, model: &Metadata, spared: u32) {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, PermissionsExt};
        let allowed = model.mode() | spared;
        if let Some(mode) = file.metadata().ok().map(|own| own.mode()).filter(|mode| mode & !allowed != 0) {
            let _ = file.set_permissions(fs::Permissions::from_mode(mode & allowed));
        }
    }
}
