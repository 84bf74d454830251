//! The folder's layout, and the file that says which format and key it belongs to.

use std::fs::{self, DirBuilder, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};

use super::crypto::{Cipher, Digest, Keys, ScopeId};
use super::problem::{Problem, Result, if_present};

const MAGIC: &[u8] = b"arkme-cache\n";
const VERSION: u32 = 1;
const DRAFT_PREFIX: &str = "arkme-draft-";
/// A draft this old was left by a process that was killed.
const DRAFT_LIFE: Duration = Duration::from_secs(60);

/// A subfolder of small files, each named by a digest.
#[derive(Clone, Copy)]
pub enum Shelf {
    Scopes,
    Login,
    Files,
}

pub struct Folder {
    root: PathBuf,
    pub keys: Keys,
    /// Seals what belongs to no one scope.
    pub cipher: Cipher,
}

impl Folder {
    pub fn new(root: &Path, key: Option<[u8; 32]>) -> Self {
        let keys = Keys::new(key);
        Self { root: absolute(root), cipher: keys.cipher("folder", &[]), keys }
    }

    /// Holds everything except the format file.
    pub fn data(&self) -> PathBuf {
        self.root.join("arkme-v1")
    }

    pub fn shelf(&self, shelf: Shelf) -> PathBuf {
        self.data().join(match shelf {
            Shelf::Scopes => "scopes",
            Shelf::Login => "login",
            Shelf::Files => "files",
        })
    }

    pub fn file(&self, shelf: Shelf, name: Digest) -> PathBuf {
        self.shelf(shelf).join(format!("{:032x}", u128::from_be_bytes(name)))
    }

    /// Leaves out files that are not ours.
    pub fn list(&self, shelf: Shelf) -> Result<Vec<Digest>> {
        let mut names = Vec::new();
        for file in if_present(fs::read_dir(self.shelf(shelf)))?.into_iter().flatten() {
            let name = file?.file_name();
            let number = name.to_str().filter(|name| name.len() == 32).map(|name| u128::from_str_radix(name, 16));
            names.extend(number.and_then(|number| number.ok()).map(u128::to_be_bytes));
        }
        Ok(names)
    }

    /// Makes the folder ready for use, unless it belongs to another key or a later format.
    pub fn claim(&self) -> Result<()> {
        let format = self.read_format()?;
        if format != Format::Ours {
            make_private_folder(&self.root)?;
            close_to_others_if_empty(&self.root);
            make_private_folder(&self.data())?;
            let mut contents = [MAGIC, &VERSION.to_le_bytes(), &self.key_check()].concat();
            contents.extend_from_slice(digest(&SHA256, &contents).as_ref());
            if format == Format::Damaged {
                self.replace(&self.format_file(), &contents)?;
            } else {
                self.create(&self.format_file(), &contents)?;
            }
            // Another process may have been first, with another key.
            self.read_format()?;
        }
        [Shelf::Scopes, Shelf::Login, Shelf::Files].into_iter().try_for_each(|it| make_private_folder(&self.shelf(it)))
    }

    /// Fails only if the folder is known to belong to another key or a later format. Erasing must go on when the format
    /// file cannot be read, for example because the process has no file descriptor left.
    pub fn check_not_foreign(&self) -> Result<()> {
        match self.read_format() {
            Err(problem) if problem.forbids_changes() => Err(problem),
            _ => Ok(()),
        }
    }

    pub fn erase_scope(&self, scope: ScopeId) -> Result<()> {
        self.check_not_foreign()?;
        remove(&self.file(Shelf::Scopes, scope.0))
    }

    pub fn erase_every_scope(&self) -> Result<()> {
        self.read_format()?;
        self.list(Shelf::Scopes)?.into_iter().try_for_each(|name| remove(&self.file(Shelf::Scopes, name)))
    }

    /// The file appears whole or not at all. If it is there already, it stays as it is.
    pub fn create(&self, path: &Path, contents: &[u8]) -> Result<()> {
        match self.draft(contents)?.persist_noclobber(path) {
            Err(failure) if failure.error.kind() != io::ErrorKind::AlreadyExists => Err(failure.error.into()),
            _ => Ok(()),
        }
    }

    pub fn replace(&self, path: &Path, contents: &[u8]) -> Result<()> {
        self.draft(contents)?.persist(path).map_err(|failure| failure.error)?;
        Ok(())
    }

    pub fn remove_old_drafts(&self) -> Result<()> {
        for file in fs::read_dir(self.data())?.flatten() {
            let is_old = || Some(file.metadata().ok()?.modified().ok()?.elapsed().ok()? > DRAFT_LIFE);
            if file.file_name().to_string_lossy().starts_with(DRAFT_PREFIX) && is_old() == Some(true) {
                remove(&file.path())?;
            }
        }
        Ok(())
    }

    fn draft(&self, contents: &[u8]) -> Result<tempfile::NamedTempFile> {
        let mut draft = tempfile::Builder::new().prefix(DRAFT_PREFIX).tempfile_in(self.data())?;
        draft.write_all(contents)?;
        Ok(draft)
    }

    fn format_file(&self) -> PathBuf {
        self.root.join("arkme-format")
    }

    fn key_check(&self) -> Digest {
        self.keys.digest("key check", &[])
    }

    fn read_format(&self) -> Result<Format> {
        let Some(contents) = if_present(fs::read(self.format_file()))? else { return Ok(Format::Missing) };
        let fields = contents
            .split_last_chunk::<32>()
            .filter(|(fields, checksum)| digest(&SHA256, fields).as_ref() == *checksum)
            .and_then(|(fields, _)| fields.strip_prefix(MAGIC)?.split_first_chunk());
        match fields {
            None => Ok(Format::Damaged),
            Some((version, _)) if u32::from_le_bytes(*version) > VERSION => Err(Problem::NewerFormat),
            Some((_, check)) if check != self.key_check() => Err(Problem::WrongKey),
            Some(_) => Ok(Format::Ours),
        }
    }
}

#[derive(PartialEq)]
enum Format {
    Ours,
    Missing,
    Damaged,
}

/// The host may change its working directory later.
pub fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.to_owned())
}

/// Succeeds if the file is gone afterwards.
pub fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        // A read-only file system refuses even to remove what is not there.
        Err(error) if !matches!(if_present(fs::symlink_metadata(path)), Ok(None)) => Err(error.into()),
        _ => Ok(()),
    }
}

pub fn make_private_folder(path: &Path) -> Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    Ok(builder.recursive(true).create(path)?)
}

/// Options for writing a file that only the user can read.
pub fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true);
    options
}

/// A folder that holds other files keeps its mode, since others may need it. Our own files are private either way.
#[cfg(unix)]
fn close_to_others_if_empty(path: &Path) {
    if fs::read_dir(path).is_ok_and(|mut files| files.next().is_none()) {
        let _ = fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o700));
    }
}

/// On Windows a folder inherits who may read it from its parent.
#[cfg(not(unix))]
fn close_to_others_if_empty(_: &Path) {}
