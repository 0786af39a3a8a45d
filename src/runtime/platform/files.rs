//! File operations that the standard library has no single name for.

use std::fs::{File, Metadata};
use std::io;
use std::path::{Path, PathBuf};

/// Fills `into` from `offset`, and returns less only at the end of the file.
pub fn read_at(file: &File, offset: u64, into: &mut [u8]) -> io::Result<usize> {
    #[cfg(unix)]
    let read = std::os::unix::fs::FileExt::read_at;
    #[cfg(windows)]
    let read = std::os::windows::fs::FileExt::seek_read;
    let mut filled = 0;
    while filled < into.len() {
        match read(file, &mut into[filled..], offset + filled as u64) {
            Ok(0) => break,
            Ok(count) => filled += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(filled)
}

/// The C library's number for an error. Windows has numbers of its own.
pub fn errno(error: &io::Error) -> i32 {
    error.raw_os_error().filter(|_| cfg!(unix)).unwrap_or(match error.kind() {
        io::ErrorKind::NotFound => 2,
        io::ErrorKind::PermissionDenied => 13,
        io::ErrorKind::StorageFull => 28,
        io::ErrorKind::BrokenPipe => 32,
        _ => 5,
    })
}

/// Tells a file from one that later takes its name. Zero where the system has no such number.
pub fn file_id(metadata: &Metadata) -> u64 {
    #[cfg(unix)]
    return std::os::unix::fs::MetadataExt::ino(metadata);
    #[cfg(not(unix))]
    return metadata.len() & 0;
}

/// Since 1970.
pub fn change_time(metadata: &Metadata) -> Option<std::time::Duration> {
    #[cfg(unix)]
    return {
        use std::os::unix::fs::MetadataExt;
        Some(std::time::Duration::new(metadata.ctime().try_into().ok()?, metadata.ctime_nsec() as u32))
    };
    #[cfg(not(unix))]
    return None.filter(|_| metadata.is_file());
}

/// A second handle whose writes bypass the page cache, where that is possible. Its buffers, offsets and
/// lengths must be multiples of 4096.
pub fn open_direct(path: &Path) -> Option<File> {
    #[cfg(target_os = "linux")]
    if !*super::PORTABLE {
        use std::os::unix::fs::OpenOptionsExt;
        return File::options().write(true).custom_flags(libc::O_DIRECT).open(path).ok();
    }
    let _ = path;
    None
}

/// The system's temporary folder. Where that is in memory, spills would defeat the budget, so a folder on disk.
#[allow(unsafe_code)]
pub fn temp_dir() -> PathBuf {
    let usual = std::env::temp_dir();
    #[cfg(target_os = "linux")]
    {
        const RAMFS_MAGIC: i64 = 0x8584_58f6;
        let is_on_disk = |path: &Path| {
            let name = std::ffi::CString::new(path.as_os_str().as_encoded_bytes()).ok()?;
            // SAFETY: the name ends in NUL, and zeros are a valid `statfs` for the call to fill.
            let kind = unsafe {
                let mut status: libc::statfs = std::mem::zeroed();
                (libc::statfs(name.as_ptr(), &mut status) == 0
                    && libc::access(name.as_ptr(), libc::W_OK) == 0)
                    .then_some(status.f_type)
            };
            Some(![libc::TMPFS_MAGIC as _, RAMFS_MAGIC as _].contains(&kind?))
        };
        if (is_on_disk(&usual), is_on_disk("/var/tmp".as_ref())) == (Some(false), Some(true)) {
            return "/var/tmp".into();
        }
    }
    usual
}

/// The name that Python's `os.fsencode` gave these bytes for.
pub fn os_string(bytes: &[u8]) -> std::ffi::OsString {
    #[cfg(unix)]
    return std::os::unix::ffi::OsStringExt::from_vec(bytes.to_vec());
    #[cfg(not(unix))]
    return String::from_utf8_lossy(bytes).into_owned().into();
}

/// Swaps two directories in one step, and says whether that was possible.
#[allow(unsafe_code)]
pub fn exchange(one: &Path, other: &Path) -> bool {
    #[cfg(target_os = "linux")]
    if !*super::PORTABLE {
        let name = |path: &Path| std::ffi::CString::new(path.as_os_str().as_encoded_bytes());
        let (Ok(one), Ok(other), here) = (name(one), name(other), libc::AT_FDCWD) else { return false };
        // SAFETY: both names end in NUL and outlive the call.
        return 0
            == unsafe {
                libc::syscall(
                    libc::SYS_renameat2,
                    here,
                    one.as_ptr(),
                    here,
                    other.as_ptr(),
                    libc::RENAME_EXCHANGE,
                )
            };
    }
    let _ = (one, other);
    false
}
