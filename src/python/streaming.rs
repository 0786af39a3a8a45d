//! Builds a Streaming job from the dict that `rmr._streaming` fills in.

use pyo3::prelude::*;

use super::field;
use crate::jobs::streaming::{Cutter, KeyFields, KeySpec, Launch, MapInput, Reduce, Streaming};

type Spec = ((usize, usize), (usize, usize), bool, bool);

pub fn job(spec: &Bound<PyAny>) -> PyResult<Streaming> {
    let cutter = |(separator, key_fields): (Vec<u8>, Option<usize>)| Cutter::new(&separator, key_fields);
    let separator: Vec<u8> = field(spec, "key_field_separator")?;
    let key_spec = |(start, end, numeric, reverse): Spec| KeySpec { start, end, numeric, reverse };
    let key_fields = |specs: Vec<Spec>| KeyFields::new(&separator, specs.into_iter().map(key_spec).collect());
    Ok(Streaming {
        launch: Launch {
            directory: field(spec, "directory")?,
            environment: field(spec, "environment")?,
            job_id: field(spec, "job_id")?,
            reporter_prefix: field(spec, "reporter_prefix")?,
            ignores_status: field(spec, "ignores_status")?,
        },
        map_input: MapInput {
            cutter: field::<Option<_>>(spec, "map_input")?.map(cutter),
            separator: field(spec, "map_input_separator")?,
        },
        mapper: field(spec, "mapper")?,
        map_output: cutter(field(spec, "map_output")?),
        combiner: field(spec, "combiner")?,
        reduce: match field::<String>(spec, "reduce")?.as_str() {
            "none" => Reduce::None,
            "identity" => Reduce::Identity,
            "aggregate" => Reduce::Aggregate,
            _ => Reduce::Command(field(spec, "reducer")?),
        },
        reduce_input_separator: field(spec, "reduce_input_separator")?,
        reduce_output: cutter(field(spec, "reduce_output")?),
        output_separator: field(spec, "output_separator")?,
        partitioner: field::<Option<_>>(spec, "partitioner")?.map(key_fields),
        comparator: field::<Option<_>>(spec, "comparator")?.map(key_fields),
    })
}
