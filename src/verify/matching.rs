//! Accesses for a proof that both sides make them alike.
//!
//! Nothing is known of the contents or the bounds of memory. A store is an event. What a load gives, and whether an
//! `inbounds` holds, are unknowns that the two sides share where their operands are equal. That suffices where only
//! the arithmetic differs, takes every type, and makes far smaller questions than [bytes](super::bytes) do.

use super::events::Signature;
use super::graph::MayBe;
use super::pair::Goal;
use super::unknowns::{Answer, Query};
use super::walk::Walk;
use super::{Result, allowed};
use crate::fragment::ValueId;
use crate::llvm::{Access, Val};
use crate::term::Type;

impl Walk<'_> {
    /// The guard that the flags of a `getelementptr` hold. The target may only have those that the source has.
    pub fn matched_flags(&mut self, it: Val, arguments: &[ValueId], sizes: &[(bool, u64)]) -> Result<ValueId> {
        let (flags, always) = (it.address_flags(), self.pair.graph.always);
        let mut all_hold = always;
        for query in (0..flags.len()).filter(|&flag| flags[flag]).map(|flag| Query::Flag(flag, sizes.into())) {
            let (earlier, is_source) = (self.pair.earlier(&query, always, arguments), self.is_source());
            let graph = &mut self.pair.graph;
            let holds = match earlier[..] {
                [(applies, value)] if applies == always => value,
                _ if is_source => {
                    let value = graph.input(Type::scalar(1), MayBe::Nothing);
                    let arguments = arguments.into();
                    self.pair.remember(Answer { query, guard: always, arguments, fresh: value, value })?;
                    value
                }
                _ => earlier.iter().fold(graph.never, |any, &(applies, value)| {
                    let holds = graph.and(applies, value);
                    graph.or(any, holds)
                }),
            };
            all_hold = self.pair.graph.and(all_hold, holds);
        }
        Ok(all_hold)
    }

    /// Volatile and atomic accesses are events for every goal.
    pub fn matched_access(&mut self, it: Val, access: Access) -> Result<Vec<ValueId>> {
        let (properties, pointer) = (allowed::properties(it, Goal::Match)?, self.operand(access.address)?);
        let settled = self.require_pointer(pointer, access.alignment);
        let pointer = self.pair.pointer(settled);
        let (is_plain, signature) = (allowed::is_plain(&properties), Signature::new(it, None, properties));
        let stored = match access.stored {
            Some(value) => self.fields(value)?,
            None if is_plain => {
                let query = Query::Load(self.pair.effects.index(signature));
                return Ok(vec![self.matched_load(it, query, pointer)?]);
            }
            None => Vec::new(),
        };
        self.pair.may_load_partly_undef |= access.stored.is_none();
        self.effect(it, signature, &[&stored[..], &[pointer]].concat(), is_plain)
    }

    /// Two loads give the same if they are alike, have the same pointer, and follow the same events.
    fn matched_load(&mut self, it: Val, query: Query, pointer: ValueId) -> Result<ValueId> {
        let (ty, guard, is_source) = (self.pair.type_of(it)?, self.state.reach, self.is_source());
        self.pair.may_load_partly_undef = true;
        let graph = &mut self.pair.graph;
        let mut count = |(&count, &guard): (&usize, &ValueId)| (guard, graph.number(Type::scalar(32), count as u64));
        let counts: Vec<_> = self.state.counts.iter().map(&mut count).collect();
        let arguments = vec![graph.first(&counts), pointer];
        let mut options = self.pair.earlier(&query, guard, &arguments);
        let graph = &mut self.pair.graph;
        let is_matched = graph.any(options.iter().map(|&(applies, _)| applies));
        if is_matched == graph.always {
            return Ok(graph.first(&options));
        }
        let fresh = graph.input(ty, MayBe::PoisonOrUndef);
        options.push((graph.always, fresh));
        let value = graph.first(&options);
        if is_source {
            self.pair.remember(Answer { query, guard, arguments, fresh, value })?;
        } else {
            // Only a load of the source shows that the memory may be read at all.
            self.pair.target_loads.push((it, graph.implies(guard, is_matched)));
        }
        Ok(value)
    }
}
