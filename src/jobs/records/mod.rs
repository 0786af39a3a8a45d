//! The jobs on typed records: `mapreduce`, `group_by`, `map`, `sort_by`, `distinct` and `join`.
//!
//! `mapping` takes each record through its input's `Step`, into an `Outlet`. `reducing` finishes each group.
//! Both make `attempts` with compiled code, and leave the rest to an `Interpreter`.

mod attempts;
mod batches;
mod calls;
mod emitting;
mod finishing;
mod folder_columns;
mod folders;
mod interpreter;
mod item;
mod mapping;
mod outlet;
mod picking;
mod reducing;
mod rows;
mod staging;

pub use finishing::list_too_large;
pub use interpreter::{Batch, Failure, Interpreter, Pairs};
pub use item::Item;
pub use outlet::Outlet;
pub use picking::Picks;

use std::sync::Arc;

use crate::compile::Program;
use crate::groups::{Merging, Pool};
use crate::input::Wants;
use crate::pipeline::sorted::Sorted;
use crate::pipeline::{Buffer, Job, MapTask, Mapper, Needs, Reducer, ShuffleJob};
use crate::plan::{Kernel, Plan, Step};
use crate::runtime::{Context, Settings};
use crate::shuffle::Together;
use crate::typed::Layout;

pub struct RecordJob {
    plan: Plan,
    interpreter: Box<dyn Interpreter>,
    program: Option<Arc<Program>>,
    waits: attempts::Waits,
    pool: Arc<Pool>,
    /// The columns that the kernel takes from each item, if it takes rows.
    picks: Option<Picks>,
}

impl RecordJob {
    pub fn new(plan: &Plan, interpreter: Box<dyn Interpreter>, program: Option<Arc<Program>>) -> Self {
        Self {
            plan: plan.clone(),
            interpreter,
            program,
            waits: attempts::Waits::new(),
            pool: Arc::default(),
            picks: Picks::of(&plan.kernel),
        }
    }

    /// Whether any input's records reach the shuffle as they are.
    fn passes_records(&self) -> bool {
        self.plan.inputs.iter().any(|input| !matches!(input.step, Step::Map(_) | Step::Batch(_)))
    }
}

impl Job for RecordJob {
    fn needs(&self, settings: &Settings) -> Needs {
        let kernel = &self.plan.kernel;
        let folds = matches!(kernel, Kernel::Group(_) | Kernel::GroupBy(_));
        let groups = folds || matches!(kernel, Kernel::Join { .. });
        Needs {
            wants: Wants::Records,
            layout: Layout::Typed(settings.marker),
            buffer: match kernel {
                Kernel::Folders { .. } if self.plan.style().parquet().is_some() => {
                    Buffer::Fixed(2 * folder_columns::HELD_BYTES)
                }
                _ if folds => Buffer::Table,
                _ => Buffer::Sort,
            },
            is_ordered: true,
            together: Together::groups_if(groups || matches!(kernel, Kernel::SortBy { unique: true, .. })),
            is_numbered: !groups && settings.partitions > 1,
        }
    }

    fn mapper<'a>(&'a self, context: &'a Context) -> Box<dyn Mapper + 'a> {
        Box::new(mapping::Mapping::new(self, context))
    }

    fn seal_shared(&self, task: &mut MapTask) -> crate::Result<()> {
        self.pool.seal(task)
    }
}

impl ShuffleJob for RecordJob {
    fn reducer<'a>(&'a self, context: &'a Context) -> Box<dyn Reducer + 'a> {
        match &self.plan.kernel {
            Kernel::Group(grouping) => Box::new(reducing::Reducing::new(grouping, self, context)),
            Kernel::GroupBy(aggregation) => Box::new(rows::Aggregating::new(aggregation, self, context)),
            Kernel::Folders { .. } => Box::new(folders::Filing(context)),
            Kernel::Join { pairing, merged, .. } => {
                let merging =
                    merged.as_ref().map(|columns| Merging::new(columns, self.plan.row_type.is_some()));
                Box::new(reducing::Joining { pairing: *pairing, merging, context })
            }
            kernel => Box::new(Sorted::new(
                context,
                matches!(kernel, Kernel::SortBy { unique: true, .. }),
                |_, record, out| out.record().map(|bytes| bytes.extend_from_slice(record)),
            )),
        }
    }
}
