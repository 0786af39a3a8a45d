//! All code that depends on the operating system or the processor.
//!
//! Each shortcut has a portable twin. Setting `RMR_PORTABLE` selects the twins, which is how they are tested.

#[cfg(target_os = "linux")]
mod allocator;
mod digits;
mod files;
mod lanes;
mod pages;
mod processes;
mod vectors;

use std::sync::LazyLock;

pub use digits::sixteen_digits;
pub use files::{change_time, errno, exchange, file_id, open_direct, os_string, read_at, temp_dir};
pub use lanes::{Lanes, Span, for_each_mask, load_short};
pub use pages::{keep_freed_pages, populate};
pub use processes::{Family, die_with, widen_pipe};
pub use vectors::{Class, MARKS, WINDOW, find, marks, places_of, prefetch};

static PORTABLE: LazyLock<bool> = LazyLock::new(|| std::env::var_os("RMR_PORTABLE").is_some());
