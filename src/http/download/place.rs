//! Where a partial file lies beside its destination, and the lock on it.
//!
//! The names follow from the destination's, so what an earlier process left is found without listing the folder.
//! Only the holder of a partial file's lock may write, rename or remove it, or its validator file.

use std::fs::{self, File, Metadata, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use same_file::Handle;

use super::identity::digest_of;
use super::open_file::OpenFile;
use crate::http::event::lock;

/// More downloads than this to one destination at once get random names, which nobody finds again.
const PLACES: usize = 8;
/// How long the host's thread waits for a write or a sync to end, where a removed file keeps its name until then.
const CLOSE_PATIENCE: Duration = Duration::from_millis(250);

pub struct Place {
    pub file: OpenFile,
    /// While it has one open.
    validator: Mutex<Weak<OpenFile>>,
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
    fn new(file: File, path: PathBuf, can_be_found: bool) -> io::Result<Self> {
        Ok(Self { file: OpenFile::new(file)?, validator: Mutex::default(), path, can_be_found })
    }

    /// Locks each partial file of `to` that nobody is using.
    pub fn leftovers(to: &Path) -> impl Iterator<Item = Self> {
        paths_beside(to).filter_map(|path| {
            let file = open_regular(&path)?;
            file.try_lock().ok()?;
            Self::new(file, path, true).ok().filter(Self::is_in_place)
        })
    }

    /// `replaced` describes the file that is at `to` now.
    pub fn create(to: &Path, replaced: Option<&Metadata>) -> io::Result<Self> {
        for path in paths_beside(to) {
            let file = match create_like(&path, replaced) {
                Err(_) if path.symlink_metadata().is_ok() => continue,
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => continue,
                // Windows refuses the name of a removed file for as long as that is open.
                Err(error) if cfg!(windows) && error.kind() == io::ErrorKind::PermissionDenied => continue,
                created => created?,
            };
            let (locked, place) = (file.try_lock(), Self::new(file, path, true)?);
            match locked {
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
        Self::new(create_like(&path, replaced)?, path, false)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A lock does not keep a file from being removed, and its name may then go to another download.
    fn is_in_place(&self) -> bool {
        self.check_in_place().is_ok()
    }

    fn check_in_place(&self) -> io::Result<()> {
        if is_regular(&self.path) && self.file.is(&Handle::from_path(&self.path)?) {
            return Ok(());
        }
        Err(io::Error::other("its partial file was removed"))
    }

    pub fn length(&self) -> io::Result<u64> {
        Ok(self.file.with(File::metadata)?.len())
    }

    /// In a shared folder, another user could have put anything under these names.
    pub fn is_of_this_user(&self) -> bool {
        #[cfg(unix)]
        {
            use std::os::unix::fs::MetadataExt;
            let owner_of = |file: &File| Ok(file.metadata()?.uid());
            let new_file = self.path.parent().and_then(|folder| tempfile::tempfile_in(folder).ok());
            new_file
                .and_then(|file| owner_of(&file).ok())
                .is_some_and(|user| self.file.with(owner_of).ok() == Some(user))
        }
        #[cfg(not(unix))]
        true
    }

    pub fn open_validator(&self) -> Option<Arc<OpenFile>> {
        self.hold_validator(open_regular(&validator_path(&self.path))?).ok()
    }

    fn hold_validator(&self, file: File) -> io::Result<Arc<OpenFile>> {
        let file = Arc::new(OpenFile::new(file)?);
        *lock(&self.validator) = Arc::downgrade(&file);
        Ok(file)
    }

    pub fn has_validator(&self) -> bool {
        is_regular(&validator_path(&self.path))
    }

    pub fn create_validator(&self) -> io::Result<Arc<OpenFile>> {
        self.check_in_place()?;
        self.remove_validator();
        self.hold_validator(create_like(&validator_path(&self.path), Some(&self.file.with(File::metadata)?))?)
    }

    fn remove_validator(&self) {
        let open = lock(&self.validator).upgrade();
        remove_now(&validator_path(&self.path), open.as_deref());
    }

    /// The validator goes first, so that a kill in between leaves only what [`Self::leftovers`] finds.
    pub fn remove(&self) {
        if self.is_in_place() {
            self.remove_validator();
            remove_now(&self.path, Some(&self.file));
        }
    }

    pub fn rename(&self, to: &Path) -> io::Result<()> {
        self.check_in_place()?;
        self.remove_validator();
        fs::rename(&self.path, to)?;
        // While it is open, Linux would not run it, and Windows would let nobody have it to themselves.
        self.unlock();
        self.file.close(Duration::ZERO);
        Ok(())
    }

    pub fn unlock(&self) {
        let _ = self.file.with(File::unlock);
    }
}

/// On FAT, on a network share and on older Windows, a removed file keeps its name until it is closed. Elsewhere the
/// closing is left to another thread, since freeing the blocks of a large file takes a while.
fn remove_now(path: &Path, open: Option<&OpenFile>) {
    let _ = fs::remove_file(path);
    if let Some(file) = open
        && !path.symlink_metadata().is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
    {
        file.close(CLOSE_PATIENCE);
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
pub fn restrict(file: &OpenFile, model: &Metadata, spared: u32) {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, PermissionsExt};
        let allowed = model.mode() | spared;
        if let Some(mode) = file.with(File::metadata).ok().map(|own| own.mode()).filter(|mode| mode & !allowed != 0) {
            let _ = file.with(|file| file.set_permissions(fs::Permissions::from_mode(mode & allowed)));
        }
    }
}
