//! Tells in a line what became of each loop of the source, and of each change outside those.

mod causes;
mod shapes;
mod subjects;
mod unlocks;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Pass;
use super::change::Change;
use super::regions::Fate;
use crate::llvm::{Analyses, Block, Function};
use crate::source::{Location, Place, demangle, label};
use crate::target::Estimate;
use causes::Miss;
use shapes::Shape;
pub(super) use subjects::{Subject, subjects};

/// What the reader of remarks has asked for, beside the changes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Interest {
    /// The causes of what stays, which take further searches.
    pub misses: bool,
    /// The old and the new IR.
    pub code: bool,
}

pub struct Remark {
    /// Whether something changed.
    pub is_passed: bool,
    /// The symbol of the function that holds the code now.
    pub function: String,
    pub place: Option<Place>,
    pub text: String,
    /// For programs: why the code stays, and what it has that is not handled.
    pub cause: Option<&'static str>,
    pub shape: Option<&'static str>,
    /// Of the chief block with new vector code.
    pub estimate: Option<Estimate>,
    /// The IR before and after, if it was asked for.
    pub code: [Vec<String>; 2],
}

struct Entry {
    function: String,
    subject: Subject,
    /// As in `loop`, or `block %12` if there is no place to point at.
    noun: String,
    miss: Option<Miss>,
}

/// The subjects of the functions that a pass has run on since the remarks were last taken.
#[derive(Default)]
pub struct Survey {
    pub interest: Interest,
    entries: Vec<Entry>,
    /// Inlining copies a loop into several functions. What became of it is told again only if that differs in kind.
    said: FxHashSet<(Location, String, String)>,
}

impl Pass {
    /// Notes the subjects of a function, which were found before its regions met their `fates`.
    pub(super) fn review(&mut self, function: Function, subjects: Vec<Subject>, fates: &[(Block, Fate)]) {
        let analyses = self.survey.as_ref().filter(|it| it.interest.misses).map(|_| Analyses::new(function));
        for subject in subjects {
            let analyses = analyses.as_ref().filter(|_| subject.is_wide);
            let miss = analyses.and_then(|analyses| self.explain(analyses, &subject, fates));
            let mut noun = String::from(if subject.depth.is_some() { "loop" } else { "block" });
            if miss.is_some() && subject.place.is_none() {
                noun = format!("{noun} {}", label(subject.members[0].block));
            }
            let entry = Entry { function: function.0.name(), subject, noun, miss };
            self.survey.get_or_insert_default().entries.push(entry);
        }
    }
}

impl Survey {
    pub fn new(interest: Interest) -> Survey {
        Survey { interest, ..Survey::default() }
    }

    /// One remark for each subject that changed or has a cause, and then one for each of the other `changes`.
    pub fn take_remarks(&mut self, changes: &[Change]) -> Vec<Remark> {
        let entries = std::mem::take(&mut self.entries);
        let blocks =
            entries.iter().zip(0..).flat_map(|(it, at)| it.subject.members.iter().map(move |it| (it.block, at)));
        let (owners, mut own): (FxHashMap<Block, usize>, _) = (blocks.collect(), vec![Vec::new(); entries.len()]);
        let mut loose = Vec::new();
        for change in changes {
            let is_told_with = |&at: &usize| entries[at].subject.is_wide || change.estimate.is_some();
            // The code that prepares a vector loop stands outside it, and has the place of an instruction in it.
            let prepared = change.place.filter(|_| change.estimate.is_none()).and_then(|place| {
                let has_place = |&at: &usize| entries[at].subject.places.contains(&place);
                (0..entries.len()).filter(has_place).filter(is_told_with).max_by_key(|&at| entries[at].subject.depth)
            });
            match prepared.or(owners.get(&change.block).copied().filter(is_told_with)) {
                Some(at) => own[at].push(change),
                None => loose.push(change),
            }
        }
        let mut remarks = Vec::new();
        for (entry, changes) in entries.iter().zip(&own).filter(|(it, own)| it.miss.is_some() || !own.is_empty()) {
            let ((text, estimate), miss) = (entry.describe(changes), entry.miss.as_ref());
            let change = (!changes.is_empty()).then_some(if estimate.is_some() { "rewritten" } else { "trimmed" });
            let (cause, advice) = (miss.map(Miss::name), miss.and_then(|it| it.unlock.as_ref()).map(|_| "advice"));
            if self.is_news(entry.subject.place, [change, cause, advice].into_iter().flatten()) {
                let remark = self.remark(&entry.function, entry.subject.place, changes, &text);
                let shape = miss.and_then(|it| it.shape.as_ref()).map(Shape::name);
                remarks.push(Remark { cause, shape, estimate, ..remark });
            }
        }
        for change in loose {
            let (place, text) = (change.place.map(|place| place.beside(&[])), describe_fragments(&[change]));
            if self.is_news(place, [&*text].into_iter()) {
                remarks.push(self.remark(&change.function, place, &[change], &text));
            }
        }
        remarks
    }

    /// Whether any of the `points` is yet to be made of this place. Notes that they all are.
    fn is_news<'a>(&mut self, place: Option<Place>, points: impl Iterator<Item = &'a str>) -> bool {
        let is_new = |point: &&str| {
            place.is_none_or(|place| self.said.insert((place.location(), place.function(), point.to_string())))
        };
        points.filter(is_new).count() > 0
    }

    fn remark(&self, function: &str, place: Option<Place>, changes: &[&Change], text: &str) -> Remark {
        let holder = demangle(function);
        let text = match place.filter(|place| place.call().is_some()) {
            Some(place) => format!("in `{}`, inlined into `{holder}`: {text}", place.function()),
            None => format!("in `{holder}`: {text}"),
        };
        let shown = changes.iter().filter(|_| self.interest.code);
        let code = [0, 1].map(|version| shown.clone().flat_map(|change| change.code(version)).collect());
        let (function, is_passed) = (function.into(), !changes.is_empty());
        Remark { is_passed, function, place, text, cause: None, shape: None, estimate: None, code }
    }
}

impl Entry {
    fn describe(&self, changes: &[&Change]) -> (String, Option<Estimate>) {
        let (noun, members) = (&self.noun, &self.subject.members);
        let in_block = |block: Block| changes.iter().filter(move |it| it.block == block && it.estimate.is_some());
        let Some(chief) = members.iter().find(|member| in_block(member.block).next().is_some()) else {
            let text = match &self.miss {
                Some(miss) if changes.is_empty() => format!("{noun} unchanged: {miss}"),
                Some(miss) => format!("{noun} trimmed: {}; no new vector code: {miss}", describe_fragments(changes)),
                None => format!("{noun} trimmed: {}", describe_fragments(changes)),
            };
            return (text, None);
        };
        // Each region of a block is priced with the changes before it in place.
        let estimates: Vec<Estimate> = in_block(chief.block).filter_map(|it| it.estimate).collect();
        let whole = Estimate { after: estimates[estimates.len() - 1].after, ..estimates[0] };
        let least_trips = changes.iter().filter_map(|it| it.estimate?.least_trips).min();
        let summary = &in_block(chief.block).next().expect("the chief block changed").summary;
        let Estimate { before, after, .. } = whole;
        let part = if chief.is_leftover() && !members[0].is_leftover() { "last iterations of the " } else { "" };
        let mut text = format!("{part}{noun} rewritten ({summary}), proved equal; ");
        text += &format!("estimated {after:.1} cycles instead of {before:.1}");
        text.extend(whole.least_trips.map(|step| format!(" for {step} iterations")));
        text.extend(least_trips.map(|least| format!("; runs from a trip count of {least}")));
        text.extend(self.miss.iter().map(|miss| format!("; the rest stays: {miss}")));
        (text, Some(Estimate { least_trips, ..whole }))
    }
}

/// Of one or more changes that are not regions.
fn describe_fragments(changes: &[&Change]) -> String {
    let [before, after] = [0, 1].map(|version| changes.iter().map(|it| it.costs[version].price).sum::<u32>());
    let others = match changes.len() - 1 {
        0 => String::new(),
        1 => " and 1 more change".into(),
        count => format!(" and {count} more changes"),
    };
    format!("{}{others}, proved equal; estimated cost {after} instead of {before}", changes[0].summary)
}
