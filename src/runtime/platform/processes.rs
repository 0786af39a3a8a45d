//! Child processes that can be ended together with their own children.
#![allow(unsafe_code)]

use std::io;
use std::process::{Child, Command};

/// Starts a command at the head of a process group of its own.
pub fn spawn_group(command: &mut Command) -> io::Result<Child> {
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    command.spawn()
}

pub fn kill_group(child: &mut Child) {
    #[cfg(unix)]
    // SAFETY: no memory is passed.
    unsafe {
        libc::killpg(child.id() as i32, libc::SIGKILL)
    };
    // These fail only if the child is already gone.
    let _ = child.kill();
    let _ = child.wait();
}

/// A wider pipe means fewer switches between its two processes. The system may refuse, which costs only that.
#[cfg(target_os = "linux")]
pub fn widen_pipe(pipe: &impl std::os::fd::AsRawFd, bytes: usize) {
    // SAFETY: the descriptor is open, and no memory is passed.
    unsafe { libc::fcntl(pipe.as_raw_fd(), libc::F_SETPIPE_SZ, bytes as libc::c_int) };
}

#[cfg(not(target_os = "linux"))]
pub fn widen_pipe<T>(_pipe: &T, _bytes: usize) {}

/// Ends this process and its children soon after `parent` dies, whatever its other threads are doing.
#[cfg(unix)]
pub fn die_with(parent: u32) {
    std::thread::spawn(move || {
        while std::os::unix::process::parent_id() == parent {
            std::thread::sleep(std::time::Duration::from_millis(200));
        }
        // SAFETY: no memory is passed. A worker leads its own group, so 0 names only it and its children.
        unsafe { libc::kill(0, libc::SIGKILL) };
    });
}

/// Elsewhere a worker ends when it next finds its control pipe closed.
#[cfg(not(unix))]
pub fn die_with(_parent: u32) {}
