//! The categories of an ordered dictionary. Their order is part of the column's type, but Arrow keeps it with the
//! data, so here it travels in the field's metadata.

use std::sync::Arc;

use arrow_schema::{Field, FieldRef, Fields};

pub(super) const KEY: &str = "rmr:categories";

/// The field with these categories, or with no order.
pub fn with_categories(field: &Field, categories: Option<&[&str]>) -> Field {
    let others = field.metadata().iter().filter(|(key, _)| *key != KEY);
    let mut metadata: std::collections::HashMap<_, _> =
        others.map(|(key, value)| (key.clone(), value.clone())).collect();
    if let Some(categories) = categories {
        metadata.insert(KEY.into(), categories.iter().map(|one| format!("{}:{one}", one.len())).collect());
    }
    field.clone().with_metadata(metadata)
}

pub fn categories(field: &Field) -> Option<Vec<&str>> {
    let (mut rest, mut all) = (field.metadata().get(KEY)?.as_str(), Vec::new());
    while let Some((length, after)) = rest.split_once(':') {
        let one;
        (one, rest) = after.split_at_checked(length.parse().ok()?)?;
        all.push(one);
    }
    Some(all)
}

/// The field, with its order only if all of the column's other fields have the same.
pub fn with_agreed_categories<'a>(field: &Field, mut others: impl Iterator<Item = &'a FieldRef>) -> Field {
    let own = field.metadata().get(KEY);
    let is_agreed = own.is_none() || others.all(|other| other.metadata().get(KEY) == own);
    if is_agreed { field.clone() } else { with_categories(field, None) }
}

/// The fields as other programs get them.
pub fn published(fields: &Fields) -> Fields {
    let publish = |field: &FieldRef| match field.metadata().get(KEY) {
        Some(_) => Arc::new(with_categories(field, None).with_dict_is_ordered(true)),
        None => Arc::clone(field),
    };
    fields.iter().map(publish).collect()
}
