//! All code that depends on the operating system or the processor.
//!
//! Each shortcut has a portable twin. Setting `RMR_PORTABLE` selects the twins, which is how they are tested.

#[cfg(target_os = "linux")]
mod allocator;
mod files;
mod vectors;

use std::sync::LazyLock;

pub use files::{exchange, file_id, open_direct, read_at};
pub use vectors::{Class, MARKS, WINDOW, find, prefetch};

static PORTABLE: LazyLock<bool> = LazyLock::new(|| std::env::var_os("RMR_PORTABLE").is_some());

/// Ends this process and its children soon after `parent` dies, whatever its other threads are doing.
#[cfg(unix)]
#[allow(unsafe_code)]
pub fn die_with(parent: u32) {
    std::thread::spawn(move || {
        while std::os::unix::process::parent_id() == parent {
            std::thread::sleep(std::time::Duration::from_millis(200));
        }
        // SAFETY: no memory is passed. A worker leads its own process group, so 0 names only it and its children.
        unsafe { libc::kill(0, libc::SIGKILL) };
    });
}

/// Elsewhere a worker ends when it next finds its control pipe closed.
#[cfg(not(unix))]
pub fn die_with(_parent: u32) {}
