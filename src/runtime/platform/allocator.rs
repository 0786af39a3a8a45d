//! Gives large buffers their own mappings, backed by huge pages. Page faults are otherwise a quarter of a
//! fast job, and `malloc` keeps freed buffers resident, which would break the memory budget.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr;

const HUGE_PAGE: usize = 2 << 20;
const MAPPED_FROM: usize = 1 << 20;
/// A multiple of every page size in use.
const GRAIN: usize = 64 << 10;

struct LargeMappings;

#[global_allocator]
static ALLOCATOR: LargeMappings = LargeMappings;

pub(super) fn is_mapped(size: usize) -> bool {
    size >= MAPPED_FROM
}

/// Zeroed memory that starts on a huge page, or null.
fn map(size: usize) -> *mut u8 {
    let size = size.next_multiple_of(GRAIN);
    let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: the mapping is new, and only its unused head and tail are unmapped.
    unsafe {
        let base = libc::mmap(ptr::null_mut(), size + HUGE_PAGE, access, kind, -1, 0);
        if base == libc::MAP_FAILED {
            return ptr::null_mut();
        }
        let head = base.addr().next_multiple_of(HUGE_PAGE) - base.addr();
        let start = base.byte_add(head);
        if head > 0 {
            libc::munmap(base, head);
        }
        libc::munmap(start.byte_add(size), HUGE_PAGE - head);
        libc::madvise(start, size, libc::MADV_HUGEPAGE);
        start.cast()
    }
}

// SAFETY: a block's size alone says who owns it, and no type here is aligned to more than a page.
unsafe impl GlobalAlloc for LargeMappings {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract is passed on.
        if is_mapped(layout.size()) { map(layout.size()) } else { unsafe { System.alloc(layout) } }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract is passed on.
        if is_mapped(layout.size()) { map(layout.size()) } else { unsafe { System.alloc_zeroed(layout) } }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block came from the same branch of `alloc` or `realloc`.
        unsafe {
            if is_mapped(layout.size()) {
                libc::munmap(block.cast(), layout.size().next_multiple_of(GRAIN));
            } else {
                System.dealloc(block, layout);
            }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the block is live and `layout` is its own; on failure it is left as it was.
        unsafe {
            if !is_mapped(layout.size()) && !is_mapped(size) {
                return System.realloc(block, layout, size);
            }
            if is_mapped(layout.size()) && is_mapped(size) {
                let (old, new) = (layout.size().next_multiple_of(GRAIN), size.next_multiple_of(GRAIN));
                let moved = libc::mremap(block.cast(), old, new, libc::MREMAP_MAYMOVE);
                return if moved == libc::MAP_FAILED { ptr::null_mut() } else { moved.cast() };
            }
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                ptr::copy_nonoverlapping(block, moved, layout.size().min(size));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}
