//! Hints that save page faults. Elsewhere they do nothing.
#![allow(unsafe_code)]

/// Maps all of an empty buffer's pages in one call, for a buffer that will be filled once and read in order.
/// They are small pages: huge ones gain it little, and are slow to find when memory is fragmented or a virtual
/// machine has handed them back.
pub fn populate(buffer: &mut Vec<u8>) {
    #[cfg(target_os = "linux")]
    if super::allocator::is_mapped(buffer.capacity()) && !*super::PORTABLE {
        for advice in [libc::MADV_NOHUGEPAGE, libc::MADV_POPULATE_WRITE] {
            // SAFETY: the buffer is a mapping of its own, and neither advice changes its content.
            unsafe { libc::madvise(buffer.as_mut_ptr().cast(), buffer.capacity(), advice) };
        }
    }
    let _ = buffer;
}

/// Lets a thread free a few megabytes of small buffers, and take them again, with no new faults. glibc keeps twice
/// the largest block that it has seen freed. Unlike `mallopt`, this overrides nothing that the user has set.
pub fn keep_freed_pages() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if !*super::PORTABLE {
        // SAFETY: the block is freed once, and never used.
        unsafe { libc::free(std::hint::black_box(libc::malloc(8 << 20))) };
    }
}
