//! Runs one command. Its input, output and errors each have a thread, so no pipe can wait for another.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{self, ChildStderr, ChildStdin, ChildStdout, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use super::Command;
use crate::error::message;
use crate::formats::lines;
use crate::plan::streaming::Launch;
use crate::runtime::platform::{self, Family, os_string};
use crate::runtime::{Context, Counters};
use crate::{Error, Result};

const PIPE_BYTES: usize = 256 << 10;
/// How much of a failed command's stderr its error shows.
const TAIL_BYTES: usize = 2000;
const WATCH: Duration = Duration::from_millis(50);

pub struct Invocation<'a> {
    pub role: &'a str,
    pub command: &'a Command,
    /// For a message: what the command was reading.
    pub input: &'a str,
    pub variables: &'a [(&'a str, OsString)],
}

/// A command's standard input.
pub struct Stdin {
    pipe: Option<ChildStdin>,
    pub buffer: Vec<u8>,
}

impl Stdin {
    /// Whether the command still reads. One that stops early, as `head` does, is judged by its status.
    pub fn is_open(&self) -> bool {
        self.pipe.is_some()
    }

    pub fn send(&mut self, bytes: &[u8]) {
        self.pipe.take_if(|pipe| pipe.write_all(bytes).is_err());
    }

    /// Sends `buffer` once it is worth a call to the system.
    #[inline(always)]
    pub fn send_if_full(&mut self) {
        if self.buffer.len() >= PIPE_BYTES / 2 {
            self.flush();
        }
    }

    fn flush(&mut self) {
        self.pipe.take_if(|pipe| pipe.write_all(&self.buffer).is_err());
        self.buffer.clear();
    }
}

impl Launch {
    /// Hadoop's variables for a map (`'m'`) or reduce (`'r'`) task, under their new names and their old.
    pub fn task_variables(&self, kind: char, number: u32) -> Vec<(&'static str, OsString)> {
        let id = format!("{}_{kind}_{number:06}", self.job_id);
        let variables = [
            (["mapreduce_task_id", "mapred_tip_id"], format!("task_{id}")),
            (["mapreduce_task_attempt_id", "mapred_task_id"], format!("attempt_{id}_0")),
            (["mapreduce_task_partition", "mapred_task_partition"], number.to_string()),
            (["mapreduce_task_ismap", "mapred_task_is_map"], (kind == 'm').to_string()),
        ];
        variables
            .into_iter()
            .flat_map(|(names, value)| names.map(|name| (name, value.clone().into())))
            .collect()
    }

    /// Runs `feed` on another thread and `take` on this one, with each line that the command prints. Also
    /// returns what the command counted.
    pub fn run<T: Send>(
        &self,
        context: &Context,
        call: Invocation,
        feed: impl FnOnce(&mut Stdin) -> Result<T> + Send,
        take: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<(T, Counters)> {
        let words: Vec<_> = call.command.iter().map(|word| String::from_utf8_lossy(word)).collect();
        let name = format!("the {} `{}`", call.role, words.join(" "));
        let mut family = self.spawn(&call).map_err(|error| {
            Error::Job(message!("{} could not start ({}); check its path and its #! line", name, error))
        })?;
        let child = &mut family.child;
        let (stdin, stdout, stderr) =
            (child.stdin.take().unwrap(), child.stdout.take().unwrap(), child.stderr.take().unwrap());
        platform::widen_pipe(&stdin, PIPE_BYTES);
        platform::widen_pipe(&stdout, PIPE_BYTES);
        let (fed, taken, status, tail) = std::thread::scope(|scope| {
            let (output_ended, has_output_ended) = channel();
            let watcher = scope.spawn(move || watch(context, family, &has_output_ended));
            let reporter = scope.spawn(|| context.or_cancel(|| self.report(context, stderr)));
            let feeder = scope.spawn(|| {
                let mut pipe = Stdin { pipe: Some(stdin), buffer: Vec::new() };
                context.or_cancel(|| feed(&mut pipe).inspect(|_| pipe.flush()))
            });
            let taken = context.or_cancel(|| read_lines(context, stdout, &name, take));
            drop(output_ended);
            (joined(feeder), taken, joined(watcher), joined(reporter))
        });
        let (mut value, mut exit, mut errors, mut counters) = (None, None, Vec::new(), Counters::default());
        let results = [
            fed.map(|fed| value = Some(fed)),
            taken,
            status.map(|status| exit = Some(status)),
            tail.map(|tail| (errors, counters) = tail),
        ];
        Context::first_cause(results.into())?;
        match exit.filter(|status| !(status.success() || self.ignores_status)) {
            None => Ok((value.unwrap(), counters)),
            Some(status) => {
                let errors = String::from_utf8_lossy(errors.trim_ascii());
                let errors = if errors.is_empty() {
                    "It wrote nothing to stderr; run it by hand on that input.".into()
                } else {
                    format!("The end of its stderr:\n{errors}")
                };
                let is_pipeline = words.iter().any(|word| word == "|" || word == ">");
                let name =
                    if is_pipeline { format!("{name}, which needs `bash -c` around it,") } else { name };
                Err(Error::Job(message!(
                    "{} failed with {} on {}. {}",
                    name,
                    status.to_string().replace(':', ""),
                    call.input,
                    errors
                )))
            }
        }
    }

    fn spawn(&self, call: &Invocation) -> std::io::Result<Family> {
        let mut command = process::Command::new(os_string(&call.command[0]));
        command
            .args(call.command[1..].iter().map(|argument| os_string(argument)))
            .envs(call.variables.iter().cloned());
        command.envs(self.environment.iter().map(|(name, value)| (os_string(name), os_string(value))));
        // A cluster's node may not have the directory in which the job was started.
        if let Some(directory) =
            Some(os_string(&self.directory)).filter(|directory| Path::new(directory).is_dir())
        {
            command.current_dir(directory);
        }
        Family::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()))
    }

    /// Acts on `reporter:` lines, passes the others on, and returns the end of those and the counts.
    fn report(&self, context: &Context, stderr: ChildStderr) -> Result<(Vec<u8>, Counters)> {
        let (mut stderr, mut counters) = (BufReader::new(stderr), Counters::default());
        let (mut line, mut log, mut tail) = (Vec::new(), Vec::new(), VecDeque::new());
        while stderr
            .by_ref()
            .take(PIPE_BYTES as u64)
            .read_until(b'\n', &mut line)
            .is_ok_and(|length| length > 0)
        {
            let report = line.strip_prefix(&self.reporter_prefix[..]).map(String::from_utf8_lossy);
            match report.as_ref().and_then(|report| report.split_once(':')) {
                Some(("counter", text)) if count(text, &mut counters).is_some() => {}
                Some(("status", text)) => context.host.status(text.trim())?,
                _ => log.extend_from_slice(&line),
            }
            line.clear();
            if !log.is_empty() && (!stderr.buffer().contains(&b'\n') || log.len() > PIPE_BYTES) {
                context.host.log(&log)?;
                tail.extend(log.drain(..));
                tail.drain(..tail.len().saturating_sub(TAIL_BYTES));
            }
        }
        Ok((tail.into(), counters))
    }
}

fn joined<T>(thread: std::thread::ScopedJoinHandle<Result<T>>) -> Result<T> {
    thread.join().unwrap_or_else(|panic| Err(Error::from_panic(&*panic)))
}

fn count(text: &str, counters: &mut Counters) -> Option<()> {
    let [group, name, amount] = text.trim().split(',').collect::<Vec<_>>()[..] else { return None };
    counters.count(&format!("{group}.{name}"), amount.parse().ok()?);
    Some(())
}

/// Waits for the command's output to end and for it to exit, or for the job to stop. Then ends whatever is
/// left of its process group, which frees the threads on its other two pipes.
fn watch(context: &Context, mut family: Family, output_ended: &Receiver<()>) -> Result<ExitStatus> {
    let mut pause = Duration::from_micros(50);
    loop {
        if let Err(error) = context.check() {
            break Err(error);
        }
        if output_ended.recv_timeout(WATCH) == Err(RecvTimeoutError::Timeout) {
            continue;
        }
        if let Some(status) = family.child.try_wait().transpose() {
            break status
                .map_err(|error| Error::Job(message!("a command's exit status was lost: {}", error)));
        }
        std::thread::sleep(pause);
        pause = WATCH.min(2 * pause);
    }
}

fn read_lines(
    context: &Context,
    mut stdout: ChildStdout,
    name: &str,
    mut take: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    let (mut buffer, mut filled) = (vec![0; 16 << 10], 0);
    loop {
        let count = match stdout.read(&mut buffer[filled..]) {
            Err(error) if error.kind() == std::io::ErrorKind::Interrupted => continue,
            read => read.map_err(|error| Error::reading(name, error))?,
        };
        // Bytes before the last of those already seen held no line end.
        let seen = filled.saturating_sub(1);
        filled += count;
        let whole = if count == 0 {
            filled
        } else {
            lines::last_cut(&buffer[seen..filled]).map_or(0, |cut| seen + cut)
        };
        lines::for_each(&buffer[..whole], |start, end| take(&buffer[start..end]))?;
        if count == 0 {
            return Ok(());
        }
        if filled == buffer.len() && (buffer.len() < PIPE_BYTES || whole < filled / 2) {
            buffer.resize(2 * filled, 0);
        }
        if whole > 0 {
            buffer.copy_within(whole..filled, 0);
            filled -= whole;
        }
        if filled > context.record_limit() {
            return Err(Error::Job(message!(
                "{} printed a line of over {} MB; raise `memory=`",
                name,
                filled >> 20
            )));
        }
    }
}
