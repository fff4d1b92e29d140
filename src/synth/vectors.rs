//! The test vectors of one fragment: runs that reach its root, and in which the root is not poison.

use std::cell::{OnceCell, RefCell};

use rustc_hash::FxHashMap;

use super::MAX_BATCH_WIDTH;
use crate::fragment::{Fragment, Rewrite, ValueId};
use crate::machine::{Batch, LANES};
use crate::sample::{Point, Run, Sampler, evaluate};
use crate::synth::set::SmallSet;

/// How many runs are drawn at first. Those that do not fit into a batch refute guesses more cheaply than the solver.
const POINTS: usize = 96;
/// Where flags or conditions reject nearly every run, drawing stops here and the solver's counterexamples must do.
const MAX_TRIES: usize = 4 * POINTS;
/// How many more runs are drawn before a guess goes to the solver. Together they cost about as much as one easy query.
const RESERVE: usize = 600;
/// How many pairs of runs are compared to see whether the root depends on an input.
const DEPENDENCE_TRIES: usize = 8;

pub struct Vectors<'a> {
    fragment: &'a Fragment,
    sampler: RefCell<Sampler<'a>>,
    /// Drawn when a candidate has passed all the others.
    reserve: OnceCell<Vec<Point>>,
    /// The most telling first.
    points: Vec<Point>,
    /// How many runs were drawn to get those.
    tries: usize,
}

fn is_valid(fragment: &Fragment, run: &Run) -> bool {
    run.get(fragment.roots[0].value).is_some() && run.reaches(fragment, &fragment.roots[0])
}

impl<'a> Vectors<'a> {
    /// The runs are ordered so that the batch has every outcome of the comparisons that was seen, however rare it is.
    pub fn new(fragment: &'a Fragment, mut sampler: Sampler<'a>) -> Vectors<'a> {
        let tests: Vec<ValueId> =
            fragment.ids().rev().filter(|&id| fragment[id].width() == 1 || id == fragment.roots[0].value).collect();
        let (mut points, mut counts) = (Vec::new(), FxHashMap::default());
        let mut tries = 0;
        while tries < MAX_TRIES && points.len() < POINTS {
            tries += 1;
            let (point, run) = sampler.steered();
            if is_valid(fragment, &run) {
                let way: SmallSet = tests.iter().copied().filter(|&id| run.total(id).is_true()).collect();
                let count = counts.entry(way).or_insert(0);
                *count += 1;
                points.push((*count, point));
            }
        }
        points.sort_by_key(|&(rank, _)| rank);
        let points = points.into_iter().map(|(_, point)| point).collect();
        Vectors { fragment, sampler: sampler.into(), reserve: OnceCell::new(), points, tries }
    }

    /// The work of drawing the vectors so far, in the units of [`Graph::work`](crate::saturate::Graph::work).
    pub fn work(&self) -> u64 {
        let runs = self.tries + self.reserve.get().map_or(0, |_| RESERVE);
        (runs * (2 + self.fragment.values.len() / 2)) as u64
    }

    /// One of `points` at which `rewrite` has a wrong value.
    pub fn refuting_among(&self, rewrite: &Rewrite, points: &[Point]) -> Option<Point> {
        points.iter().rev().find(|point| is_wrong(self.fragment, rewrite, point)).cloned()
    }

    /// A point outside the batch at which `rewrite` has a wrong value.
    pub fn refuting(&self, rewrite: &Rewrite) -> Option<Point> {
        let draw = |_| {
            Some(self.sampler.borrow_mut().steered())
                .filter(|(_, run)| is_valid(self.fragment, run))
                .map(|(point, _)| point)
        };
        let in_reserve =
            || self.refuting_among(rewrite, self.reserve.get_or_init(|| (0..RESERVE).filter_map(draw).collect()));
        self.refuting_among(rewrite, self.points.get(LANES..).unwrap_or_default()).or_else(in_reserve)
    }

    /// Takes `point` into the batch.
    pub fn learn(&mut self, point: Point) {
        self.points.retain(|other| *other != point);
        self.points.insert(0, point);
    }

    /// The lanes of each value of the fragment and of `library`, unless it is too wide.
    pub(super) fn batches(&self, library: &Rewrite) -> Vec<Option<Batch>> {
        let fragment = self.fragment;
        let values = || fragment.values.iter().chain(&library.values);
        let runs: Vec<Run> = self.points.iter().take(LANES).map(|point| evaluate(values(), point)).collect();
        let lanes = |index: usize, width| {
            let word = |run: &Run| run.total(ValueId::new(index)).word.as_limbs()[0];
            Batch::new(width, |at| runs.get(at % runs.len().max(1)).map_or(0, word))
        };
        values()
            .enumerate()
            .map(|(index, value)| (value.width() <= MAX_BATCH_WIDTH).then(|| lanes(index, value.width())))
            .collect()
    }

    /// Inputs on which the root certainly depends.
    pub(super) fn essential(&self) -> SmallSet {
        let fragment = self.fragment;
        let root = fragment.roots[0].value;
        let result = |point: &Point| {
            Some(evaluate(&fragment.values, point)).filter(|run| is_valid(fragment, run)).and_then(|run| run.get(root))
        };
        let pairs: Vec<_> =
            self.points.windows(2).take(DEPENDENCE_TRIES).map(|pair| (result(&pair[0]), pair)).collect();
        let matters = |&(index, _): &(usize, ValueId)| {
            pairs.iter().any(|(expected, pair)| {
                let mut changed = pair[0].clone();
                changed.inputs[index] = pair[1].inputs[index];
                result(&changed).zip(*expected).is_some_and(|(a, b)| a != b)
            })
        };
        fragment.ids().filter(|&id| fragment[id].is_input()).enumerate().filter(matters).map(|(_, id)| id).collect()
    }
}

fn is_wrong(fragment: &Fragment, rewrite: &Rewrite, point: &Point) -> bool {
    let run = evaluate(fragment.values.iter().chain(&rewrite.values), point);
    let shifts_too_far = |value: &crate::fragment::Value| {
        value.op().is_some_and(|op| op.is_shift())
            && run.total(value.operands()[1]).amount(value.width()) == value.width()
    };
    let differs = run.total(rewrite.results[0]) != run.total(fragment.roots[0].value);
    (differs || rewrite.values.iter().any(shifts_too_far)) && is_valid(fragment, &run)
}
