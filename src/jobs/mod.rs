//! The kernels: what each job does to a record and to a key's values.

pub mod records;
mod sort;
mod streaming;
mod wordcount;

use std::sync::Arc;

use crate::Result;
use crate::compile::Program;
use crate::pipeline::Work;
use crate::plan::{Kernel, Plan};
use records::{Interpreter, RecordJob};

pub fn build(plan: &Plan, interpreter: Box<dyn Interpreter>, program: Option<Arc<Program>>) -> Result<Work> {
    Ok(Work::Shuffled(match &plan.kernel {
        Kernel::WordCount(kernel) => Box::new(wordcount::WordCount::new(kernel)?),
        Kernel::SortNumbers(kernel) => Box::new(*kernel),
        Kernel::SortLines(kernel) => Box::new(sort::SortLines::new(kernel)),
        Kernel::Streaming(kernel) => Box::new(streaming::Streaming::new(kernel)),
        Kernel::SortBy { .. }
        | Kernel::Join { .. }
        | Kernel::Group(_)
        | Kernel::GroupBy(_)
        | Kernel::Folders { .. } => Box::new(RecordJob::new(plan, interpreter, program)),
        Kernel::Map => return Ok(Work::MapOnly(Box::new(RecordJob::new(plan, interpreter, program)))),
    }))
}
