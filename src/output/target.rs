//! Where a job's records go.

use super::Style;
use crate::Location;
use crate::typed::Layout;

pub struct Target {
    pub layout: Layout,
    /// Where the records are kept as they are, for the job's result. A file's number is appended.
    pub store: Option<Location>,
    pub output: Option<PartFiles>,
}

impl Target {
    pub fn style(&self) -> Option<&Style> {
        self.output.as_ref().map(|output| &output.style)
    }

    pub fn is_parquet(&self) -> bool {
        self.style().is_some_and(|style| style.parquet().is_some())
    }
}

pub struct PartFiles {
    pub prefix: Location,
    /// For the user's own files, which must survive a crash: what stands between a part's folder and its number.
    /// Without it they are segments, each named by its own number.
    pub stem: Option<String>,
    pub style: Style,
}
