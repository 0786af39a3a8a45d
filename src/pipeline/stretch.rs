//! Keeps the records of a job with no shuffle: one file for each unbroken stretch of its input.

use std::ops::Range;

use arrow_array::ArrayRef;

use super::MapTask;
use crate::input::Position;
use crate::output::parquet::{Encoder, ParquetPart};
use crate::output::{PARCEL_BYTES, Style, create_segment};
use crate::runtime::{Context, Sink};
use crate::typed::frames::Framer;
use crate::{Location, Result};

pub struct Stretch {
    pub position: Position,
    pub location: Location,
    pub bytes: u64,
    pub records: u64,
}

/// What came since the last `settle` can be taken back.
pub struct StretchWriter<'a> {
    /// Records are appended here, and counted in `records`.
    pub bytes: Vec<u8>,
    pub records: usize,
    file: File<'a>,
    /// From its first write on.
    stretch: Option<Stretch>,
    style: Style,
    parcel_bytes: usize,
}

enum File<'a> {
    /// A frame is always open, and closes only in `settle`.
    Stored(Framer, Option<Box<dyn Sink>>),
    /// Where the columns are known beforehand, a stretch is a segment of the output.
    Parquet(Box<(Encoder<'a>, Option<ParquetPart>)>),
}

impl<'a> StretchWriter<'a> {
    pub fn new(context: &'a Context, style: &Style) -> Self {
        let file = match style.encoder(context) {
            Some(encoder) => File::Parquet(Box::new((encoder, None))),
            None => File::Stored(Framer::new(context.settings.marker), None),
        };
        let parcel_bytes = if style.parquet().is_some() { style.parcel_bytes() } else { PARCEL_BYTES };
        let mut writer =
            Self { bytes: Vec::new(), records: 0, file, stretch: None, style: style.clone(), parcel_bytes };
        writer.open_frame();
        writer
    }

    #[inline(always)]
    fn open_frame(&mut self) {
        if let File::Stored(framer, _) = &mut self.file {
            framer.before_record(&mut self.bytes);
        }
    }

    #[inline(always)]
    pub fn settle(&mut self, task: &mut MapTask) -> Result<()> {
        if self.bytes.len() >= self.parcel_bytes {
            self.write(task, false)?;
        }
        self.open_frame();
        Ok(())
    }

    /// Takes these rows of whole columns, and says whether it could.
    pub fn take_columns(
        &mut self,
        columns: &[ArrayRef],
        rows: Range<usize>,
        task: &mut MapTask,
    ) -> Result<bool> {
        let File::Parquet(parquet) = &mut self.file else { return Ok(false) };
        let (encoder, _) = &mut **parquet;
        // A batch may be larger than a small part.
        if !encoder.takes(columns) || self.parcel_bytes < PARCEL_BYTES {
            return Ok(false);
        }
        encoder.extend(&std::mem::take(&mut self.bytes))?;
        encoder.extend_slices(&[(columns, rows.clone())])?;
        self.records += rows.len();
        self.write(task, false).map(|()| true)
    }

    #[cold]
    fn write(&mut self, task: &mut MapTask, mut is_last: bool) -> Result<()> {
        let (context, position @ (unit, portion)) = (task.context, task.stretch);
        let stretch = self.stretch.get_or_insert_with(|| Stretch {
            position,
            location: task.store.with_suffix(&format!("{unit}-{portion}-{}", task.stretches.len())),
            bytes: 0,
            records: 0,
        });
        stretch.records += std::mem::take(&mut self.records) as u64;
        match &mut self.file {
            File::Stored(framer, slot) => {
                let mut sink = slot.take().map_or_else(|| stretch.location.create(&*context.host), Ok)?;
                framer.close(&mut self.bytes);
                sink.write(&self.bytes)?;
                stretch.bytes += self.bytes.len() as u64;
                if is_last { sink.finish()? } else { *slot = Some(sink) }
            }
            File::Parquet(parquet) => {
                let (encoder, slot) = &mut **parquet;
                let create =
                    || ParquetPart::new(create_segment(context, &stretch.location)?, encoder.row_type());
                let mut part = slot.take().map_or_else(create, Ok)?;
                encoder.extend(&self.bytes)?;
                if (is_last || encoder.taken() >= self.style.group_bytes(context))
                    && let Some(group) = encoder.finish()?
                {
                    is_last |= self.style.is_full(part.append(group)?, true);
                }
                if is_last { stretch.bytes = part.finish()? } else { *slot = Some(part) }
            }
        }
        self.bytes.clear();
        if is_last {
            task.counters.map_output_records += stretch.records;
            task.stretches.extend(self.stretch.take());
        }
        Ok(())
    }

    pub fn seal(&mut self, task: &mut MapTask) -> Result<()> {
        if self.records > 0 || self.stretch.is_some() {
            self.write(task, true)?;
            self.open_frame();
        }

        Ok(())
    }
}
