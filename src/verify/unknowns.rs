//! Unknown functions that the two sides share, such as what a byte holds at first.
//!
//! The solver gets only bit-vectors. So each application is a new input, unless its arguments equal those of an
//! earlier one.

use super::graph::MayBe;
use super::pair::Pair;
use super::{Result, unmodelled};
use crate::fragment::ValueId;
use crate::llvm::Val;
use crate::term::Type;

/// Which unknown function is meant.
#[derive(Clone, PartialEq, Eq)]
pub enum Query {
    /// What a whole load gives, by the index of its signature.
    Load(usize),
    /// Whether the flag of this index holds of a `getelementptr` whose indices have these sizes.
    Flag(usize, Vec<(bool, u64)>),
    /// The byte at an address just after so many events.
    Byte(usize),
    /// The provenance of that byte.
    Provenance(usize),
    /// The byte at an address in a constant whose contents are not known.
    Constant(Val),
    /// Whether the object of a provenance exists after so many events.
    Alive(usize),
    /// Whether the object of a provenance may be written.
    Writable,
    /// The provenance that an `inttoptr` gives to an address.
    Exposed,
}

/// One application of an unknown function. It counts only where its guard holds.
#[derive(Clone)]
pub struct Answer {
    pub query: Query,
    pub guard: ValueId,
    pub arguments: Vec<ValueId>,
    /// Its value unless an earlier answer applies.
    pub fresh: ValueId,
    pub value: ValueId,
}

impl Pair {
    /// Each earlier answer to `query`, with the guard that it was for the same arguments.
    pub fn earlier(&mut self, query: &Query, guard: ValueId, arguments: &[ValueId]) -> Vec<(ValueId, ValueId)> {
        let graph = &mut self.graph;
        let answers = || self.answers.iter().filter(|answer| answer.query == *query);
        let (always, never) = (graph.always, graph.never);
        if let Some(same) = answers().find(|it| it.arguments == arguments && [guard, always].contains(&it.guard)) {
            return vec![(always, same.value)];
        }
        let is_of_pointers = matches!(query, Query::Load(_) | Query::Flag(..));
        let option = |answer: &Answer| {
            let both = answer.arguments.iter().zip(arguments);
            let applies = both.fold(answer.guard, |all, (&a, &b)| {
                let equal = if is_of_pointers { graph.equal(a, b) } else { graph.same_address(a, b) };
                graph.and(all, equal)
            });
            (applies, answer.fresh)
        };
        answers().map(option).filter(|&(applies, _)| applies != never).collect()
    }

    /// The other side reads the guard and the arguments too, and would make other choices for their `freeze`s.
    pub fn remember(&mut self, answer: Answer) -> Result<()> {
        if answer.arguments.iter().chain([&answer.guard]).any(|&id| self.graph.is_chosen(id)) {
            return unmodelled("an address that depends on what a `freeze` chooses");
        }
        self.answers.push(answer);
        Ok(())
    }

    /// The value of an unknown function of one settled number, where `guard` holds.
    pub fn apply_unknown(&mut self, query: Query, guard: ValueId, argument: ValueId) -> Result<ValueId> {
        let (mut options, always) = (self.earlier(&query, guard, &[argument]), self.graph.always);
        if options.iter().any(|&(applies, _)| applies == always) {
            return Ok(self.graph.first(&options));
        }
        let fresh = match query {
            Query::Provenance(_) | Query::Exposed => self.any_provenance(),
            Query::Alive(_) | Query::Writable => self.graph.input(Type::scalar(1), MayBe::Nothing),
            _ => self.graph.input(Type::scalar(8), self.goal.contents()),
        };
        options.push((always, fresh));
        let value = self.graph.first(&options);
        self.remember(Answer { query, guard, arguments: vec![argument], fresh, value })?;
        Ok(value)
    }
}
