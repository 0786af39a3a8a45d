//! Mends what the `parquet` crate makes of a file's schema, so that its columns are the ones that PyArrow reads.

use std::sync::Arc;

use arrow_schema::{DataType, Schema};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::{ConvertedType, LogicalType};
use parquet::errors::Result;
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

use crate::formats::arrow::replace_types;

/// The schema with its intervals as 12 plain bytes, if it has any. The crate would drop their months.
pub fn without_intervals(leaves: &SchemaDescriptor) -> Result<Option<SchemaDescriptor>> {
    stripped(leaves, |leaf| leaf.get_basic_info().converted_type() == ConvertedType::INTERVAL)
}

/// The crate forgets a timestamp's zone if its writer changed the unit, as it must for seconds.
pub fn with_zones(footer: ArrowReaderMetadata) -> Result<ArrowReaderMetadata> {
    let mut has_utc = false;
    replace_leaves(footer.schema(), |kind| {
        has_utc |= matches!(&kind, DataType::Timestamp(_, Some(zone)) if &**zone == "UTC");
        kind
    });
    let is_time =
        |leaf: &Type| matches!(leaf.get_basic_info().logical_type_ref(), Some(LogicalType::Timestamp { .. }));
    let Some(plain) = has_utc.then(|| stripped(footer.parquet_schema(), is_time)).transpose()?.flatten()
    else {
        return Ok(footer);
    };
    // A plain integer takes whichever timestamp the writer noted.
    let (notes, mut noted) = (footer.metadata().file_metadata().key_value_metadata(), Vec::new());
    replace_leaves(&parquet_to_arrow_schema(&plain, notes)?, |kind| {
        noted.push(kind.clone());
        kind
    });
    let mut noted = noted.into_iter();
    let schema = replace_leaves(footer.schema(), |kind| match (kind, noted.next()) {
        (DataType::Timestamp(unit, Some(_)), Some(DataType::Timestamp(_, zone @ Some(_)))) => {
            DataType::Timestamp(unit, zone)
        }
        (kind, _) => kind,
    });
    if schema.fields() == footer.schema().fields() {
        return Ok(footer);
    }
    let options = ArrowReaderOptions::new().with_schema(Arc::new(schema));
    ArrowReaderMetadata::try_new(Arc::clone(footer.metadata()), options)
}

/// `replace` is called for the type of each of Parquet's leaf columns, in order.
pub fn replace_leaves(schema: &Schema, mut replace: impl FnMut(DataType) -> DataType) -> Schema {
    let mut replace = |kind: DataType| {
        if kind.is_nested() && !matches!(kind, DataType::Dictionary(..)) { kind } else { replace(kind) }
    };
    let replaced = |field: &arrow_schema::FieldRef| {
        Arc::unwrap_or_clone(replace_types(field, &mut replace))
            .with_dict_is_ordered(field.dict_is_ordered() == Some(true))
    };
    Schema::new(schema.fields().iter().map(replaced).collect::<Vec<_>>())
}

/// The schema with only the physical type of each chosen leaf, if there are any.
fn stripped(leaves: &SchemaDescriptor, is_chosen: fn(&Type) -> bool) -> Result<Option<SchemaDescriptor>> {
    fn strip(node: &TypePtr, is_chosen: fn(&Type) -> bool) -> Result<TypePtr> {
        let info = node.get_basic_info();
        Ok(Arc::new(match &**node {
            Type::GroupType { basic_info, fields } => Type::GroupType {
                basic_info: basic_info.clone(),
                fields: fields.iter().map(|field| strip(field, is_chosen)).collect::<Result<_>>()?,
            },
            &Type::PrimitiveType { physical_type, type_length, .. } if is_chosen(node) => {
                Type::primitive_type_builder(info.name(), physical_type)
                    .with_repetition(info.repetition())
                    .with_length(type_length)
                    .build()?
            }
            _ => return Ok(Arc::clone(node)),
        }))
    }
    let has_any = leaves.columns().iter().any(|leaf| is_chosen(leaf.self_type()));
    has_any.then(|| strip(&leaves.root_schema_ptr(), is_chosen).map(SchemaDescriptor::new)).transpose()
}
