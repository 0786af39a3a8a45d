//! Writes parcels, which arrive in order, to the files of their parts.

use std::sync::Arc;

use super::durable::Disk;
use super::emitter::{Parcel, Rendered};
use super::parquet::ParquetPart;
use super::segments::create_segment;
use super::{PartFiles, Target};
use crate::error::message;
use crate::runtime::{Context, Counters, Sink};
use crate::typed::digest::Digest;
use crate::{Error, Result};

/// A part's number has five digits.
pub const MOST_PARTS: u32 = 100_000;

/// A part that got records, or a segment of one.
pub struct Part {
    pub folder: Arc<str>,
    pub number: u32,
    /// What names its file in the store, and its segment.
    pub serial: u32,
    pub records: u64,
    pub stored_bytes: u64,
    pub output_bytes: u64,
    pub digest: Digest,
}

pub struct Parts<'a> {
    context: &'a Context,
    target: &'a Target,
    store: Option<Box<dyn Sink>>,
    output: Option<Box<dyn Sink>>,
    parquet: Option<ParquetPart>,
    /// Dropped after the files, for which it waits.
    disk: Disk,
    parts: Vec<Part>,
    /// The part that the last parcel was for, which is not its file's number where parts are cut by size.
    last: u32,
}

impl<'a> Parts<'a> {
    pub fn new(context: &'a Context, target: &'a Target) -> Self {
        Self {
            context,
            target,
            disk: Disk::default(),
            store: None,
            output: None,
            parquet: None,
            parts: Vec::new(),
            last: 0,
        }
    }

    /// Returns the parcel's buffer, empty.
    pub fn write(&mut self, parcel: Parcel) -> Result<Vec<u8>> {
        let Parcel { folder, part, records, mut stored, rendered, digest } = parcel;
        let is_full = |last: &Part| {
            self.target
                .output
                .as_ref()
                .is_some_and(|own| own.style.is_full(last.output_bytes, own.stem.is_none()))
        };
        if self.parts.last().is_none_or(|last| self.last != part || last.folder != folder || is_full(last)) {
            self.open(folder, part)?;
        }
        let part = self.parts.last_mut().unwrap();
        part.records += records;
        part.digest.join(digest);
        if let Some(store) = &mut self.store {
            store.write(&stored)?;
            part.stored_bytes += stored.len() as u64;
        }
        match (rendered, &mut self.output, &mut self.parquet) {
            (Rendered::RowGroup(group), _, Some(parquet)) => part.output_bytes = parquet.append(group)?,
            (rendered, Some(output), _) => {
                let bytes = if let Rendered::Bytes(bytes) = &rendered { bytes } else { &stored };
                output.write(bytes)?;
                part.output_bytes += bytes.len() as u64;
            }
            _ => {}
        }
        stored.clear();
        Ok(stored)
    }

    fn open(&mut self, folder: Arc<str>, part: u32) -> Result<()> {
        self.close()?;
        let is_cut = self.target.style().is_some_and(|style| style.part_bytes.is_some());
        let serial = if is_cut || !folder.is_empty() { self.parts.len() as u32 } else { part };
        let mut new = Part {
            folder,
            number: part,
            serial,
            records: 0,
            stored_bytes: 0,
            output_bytes: 0,
            digest: Digest::default(),
        };
        if let Some(prefix) = &self.target.store {
            self.store = Some(prefix.with_suffix(&format!("{serial:05}")).create(&*self.context.host)?);
        }
        if let Some(PartFiles { prefix, stem, style }) = &self.target.output {
            let suffix = style.format.suffix(style.compression);
            let mut sink = match stem {
                Some(stem) => {
                    if is_cut {
                        new.number = self
                            .parts
                            .last()
                            .filter(|last| last.folder == new.folder)
                            .map_or(0, |last| last.number + 1);
                    }
                    if new.number >= MOST_PARTS {
                        return Err(Error::Job(message!(
                            "the output would have over 100,000 parts; raise `part_size=`"
                        )));
                    }
                    self.disk.create(
                        self.context,
                        &prefix.with_suffix(&format!("{}{stem}{:05}{suffix}", new.folder, new.number)),
                    )?
                }
                None => create_segment(self.context, &prefix.with_suffix(&format!("{serial:05}{suffix}")))?,
            };
            if let Some(header) = stem.as_ref().and_then(|_| style.header()) {
                sink.write(&header)?;
                new.output_bytes = header.len() as u64;
            }
            match style.parquet() {
                Some(row_type) => self.parquet = Some(ParquetPart::new(sink, row_type)?),
                None => self.output = Some(sink),
            }
        }
        self.parts.push(new);
        self.last = part;
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        if let Some((parquet, part)) = self.parquet.take().zip(self.parts.last_mut()) {
            part.output_bytes = parquet.finish()?;
        }
        self.store.take().into_iter().chain(self.output.take()).try_for_each(Sink::finish)
    }

    pub fn finish(mut self) -> Result<Vec<Part>> {
        self.close()?;
        self.disk.finish()?;
        let bytes_written = self.parts.iter().map(|part| part.output_bytes).sum();
        self.context.add(Counters { bytes_written, ..Counters::default() });
        Ok(self.parts)
    }
}
