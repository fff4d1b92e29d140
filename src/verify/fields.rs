//! Structures and arrays, as the lists of their *fields*: the members that have no members themselves.
//!
//! Any other value is its own one field.

use std::ops::Range;

use super::walk::Walk;
use super::{Result, unmodelled};
use crate::fragment::ValueId;
use crate::llvm::{Ty, Val};

/// Of one type, at all depths. Each block's state has a place for every field of every value.
const MAX_MEMBERS: usize = 64;

/// A type with too many members counts as one field, of a type that is not modelled.
pub fn types(ty: Ty) -> Vec<Ty> {
    let (mut pending, mut fields, mut seen) = (vec![ty], Vec::new(), 0);
    while let Some(next) = pending.pop() {
        let Some(members) = next.members() else {
            fields.push(next);
            continue;
        };
        let members: Vec<Ty> = members.take(MAX_MEMBERS + 1).collect();
        seen += members.len();
        if seen > MAX_MEMBERS {
            return vec![ty];
        }
        pending.extend(members.into_iter().rev());
    }
    fields
}

/// The fields of the member at `path`, among those of `ty`.
fn span(mut ty: Ty, path: &[u32]) -> Range<usize> {
    let mut start = 0;
    for &index in path {
        let mut members = ty.members().expect("a path leads through aggregates");
        start += members.by_ref().take(index as usize).map(|member| types(member).len()).sum::<usize>();
        ty = members.next().expect("an index is in range");
    }
    start..start + types(ty).len()
}

impl Walk<'_> {
    pub fn fields(&mut self, value: Val) -> Result<Vec<ValueId>> {
        let Some(members) = value.ty().members() else { return Ok(vec![self.operand(value)?]) };
        let (count, missing) = (self.pair.field_types(value)?.len(), || format!("`{}`", value.print()));
        if let Some(slot) = self.flow.slot(value) {
            let fields = self.state.values[slot..slot + count].iter().copied().collect::<Option<_>>();
            return fields.map_or_else(|| unmodelled(missing()), Ok);
        }
        let mut fields = Vec::new();
        for index in 0..members.count() {
            let Some(member) = value.member(index) else { return unmodelled(missing()) };
            fields.extend(self.fields(member)?);
        }
        Ok(fields)
    }

    /// An `extractvalue` or an `insertvalue`.
    pub fn at_member(&mut self, it: Val) -> Result<Vec<ValueId>> {
        let operands: Vec<Val> = it.operands().collect();
        let (mut fields, span) = (self.fields(operands[0])?, span(operands[0].ty(), &it.member_path()));
        let Some(&inserted) = operands.get(1) else { return Ok(fields[span].into()) };
        fields[span].copy_from_slice(&self.fields(inserted)?);
        Ok(fields)
    }
}
