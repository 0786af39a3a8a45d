//! A reduce task: one reducer process for each part, or one of the reducers that need none.

use super::aggregate::Aggregate;
use super::command::{Invocation, Stdin};
use super::protocol::{pair_of, write_line};
use super::{Command, Reduce, Streaming};
use crate::Result;
use crate::output::Emitter;
use crate::pipeline::Reducer;
use crate::runtime::{Context, Counters};
use crate::shuffle::{KeyRange, Merge, Run};

pub struct Reducing<'a> {
    pub job: &'a Streaming,
    pub context: &'a Context,
}

impl Reducer for Reducing<'_> {
    fn reduce(&mut self, runs: &[Run], range: &KeyRange, out: &mut Emitter) -> Result<()> {
        let (job, mut merge) = (self.job, Merge::new(self.context, runs, range)?);
        while let Some(record) = merge.peek() {
            let (part, ..) = pair_of(job, self.context, record);
            out.set_part(part)?;
            let counters = match &job.reduce {
                Reduce::Command(command) => self.pipe(command, &mut merge, part, out)?,
                Reduce::Aggregate => self.aggregate(&mut merge, part, out)?,
                Reduce::Identity => self.each_in_part(&mut merge, part, |key, value, _| {
                    write_line(out.record()?, key, &job.output_separator, value);
                    Ok(())
                })?,
                Reduce::None => self.each_in_part(&mut merge, part, |_, line, _| {
                    out.record().map(|record| record.extend_from_slice(line))
                })?,
            };
            out.counters.add(counters);
        }
        Ok(())
    }
}

impl Reducing<'_> {
    /// Gives `visit` each key and value, and whether the key is a new one.
    #[inline(always)]
    fn each_in_part(
        &self,
        merge: &mut Merge,
        part: u32,
        mut visit: impl FnMut(&[u8], &[u8], bool) -> Result<()>,
    ) -> Result<Counters> {
        let (mut counters, mut last_key) = (Counters::default(), Vec::new());
        while let Some((_, key, value)) =
            merge.peek().map(|record| pair_of(self.job, self.context, record)).filter(|pair| pair.0 == part)
        {
            let is_new = counters.reduce_input_records == 0 || key != last_key;
            if is_new {
                key.clone_into(&mut last_key);
            }
            counters.reduce_input_groups += u64::from(is_new);
            counters.reduce_input_records += 1;
            visit(key, value, is_new)?;
            merge.advance()?;
            if counters.reduce_input_records.is_multiple_of(1 << 16) {
                self.context.check()?;
            }
        }
        Ok(counters)
    }

    fn pipe(&self, command: &Command, merge: &mut Merge, part: u32, out: &mut Emitter) -> Result<Counters> {
        let (job, input) = (self.job, format!("partition {part}"));
        let feed = |feed: &mut Stdin| {
            self.each_in_part(merge, part, |key, value, _| {
                write_line(&mut feed.buffer, key, &job.reduce_input_separator, value);
                feed.send_if_full();
                Ok(())
            })
        };
        let separator = if job.reduce_output.gives_values() { &job.output_separator[..] } else { &[] };
        let call = Invocation {
            role: "reducer",
            command,
            input: &input,
            variables: &job.launch.task_variables('r', part),
        };
        let (mut counters, counted) = job.launch.run(self.context, call, feed, |line| {
            let (key, value) = job.reduce_output.cut(line);
            write_line(out.record()?, key, separator, value);
            Ok(())
        })?;
        counters.add(counted);
        Ok(counters)
    }

    fn aggregate(&self, merge: &mut Merge, part: u32, out: &mut Emitter) -> Result<Counters> {
        let mut finish = |group: Option<Aggregate>| {
            group.map_or(Ok(()), |group| {
                out.record()
                    .map(|record| write_line(record, group.id(), &self.job.output_separator, &group.result()))
            })
        };
        let mut group = None;
        let counters = self.each_in_part(merge, part, |key, value, is_new| {
            if is_new {
                finish(group.replace(Aggregate::new(key)?))?;
            }
            group.as_mut().unwrap().add(value)
        })?;
        finish(group).map(|()| counters)
    }
}
