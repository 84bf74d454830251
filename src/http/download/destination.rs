//! Finds out, before any byte is fetched, that a file could never take its final name.

use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::path::Path;

const MAX_WINDOWS_NAME_UNITS: usize = 255;

/// Describes the file that is at `to` now, if there is one.
pub fn inspect(to: &Path) -> io::Result<Option<Metadata>> {
    let name = to.file_name().ok_or(ErrorKind::IsADirectory)?;
    if cfg!(windows) {
        check_windows_name(&name.to_string_lossy())?;
    }
    match fs::metadata(to) {
        Ok(found) if found.is_dir() => Err(ErrorKind::IsADirectory.into()),
        // Other systems ask only for the permission to write to the folder.
        Ok(found) if cfg!(windows) && found.permissions().readonly() => Err(ErrorKind::PermissionDenied.into()),
        Err(error) if error.kind() == ErrorKind::InvalidFilename => Err(error),
        found => Ok(found.ok()),
    }
}

/// In the namespaced form Windows takes some of these names, and makes a file that most programs cannot open or
/// remove. A colon would name a hidden stream of another file.
fn check_windows_name(name: &str) -> io::Result<()> {
    if name.encode_utf16().count() > MAX_WINDOWS_NAME_UNITS {
        return Err(ErrorKind::InvalidFilename.into());
    }
    let has_bad_character = name.chars().any(|it| it < ' ' || r#"<>:"/\|?*"#.contains(it));
    if has_bad_character || name.ends_with(['.', ' ']) || names_a_device(name) {
        return Err(io::Error::new(ErrorKind::InvalidInput, "Windows forbids the file name in `to`"));
    }
    Ok(())
}

fn names_a_device(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or_default().trim_end_matches(' ').to_ascii_uppercase();
    let port = stem.strip_suffix(|last| matches!(last, '1'..='9' | '¹' | '²' | '³'));
    matches!(&*stem, "CON" | "PRN" | "AUX" | "NUL" | "CONIN$" | "CONOUT$") || matches!(port, Some("COM" | "LPT"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(name: &str) -> Option<ErrorKind> {
        check_windows_name(name).err().map(|error| error.kind())
    }

    #[test]
    fn the_names_that_windows_forbids_are_refused() {
        let characters = ["a<b", "a>b", "12:30.ogg", "\"a\"", "a|b", "why?", "*.txt", "a\tb"];
        let others = ["end.", "end ", "NUL", "con.txt", "Aux.tar.gz", "prn .txt", "COM1", "lpt9.log", "COM²", "conin$"];
        for name in characters.into_iter().chain(others) {
            assert_eq!(refusal(name), Some(ErrorKind::InvalidInput), "{name}");
        }
        assert_eq!(refusal(&"😀".repeat(128)), Some(ErrorKind::InvalidFilename));
    }

    #[test]
    fn names_that_only_look_like_them_are_taken() {
        for name in ["console.txt", "COM", "COM10", "a.nul", ".con", " a", "a..b", "照片 (1).jpg", &"é".repeat(255)]
        {
            assert_eq!(refusal(name), None, "{name}");
        }
    }
}
