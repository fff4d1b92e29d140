//! Whether a staged change is faster: the back end compiles the code that will run, without and with it.

use super::ffi::{self, Bounds, List, Reading, Trips};
use super::{Measure, Target};
use crate::bridge::Staged;
use crate::llvm::ffi::call;
use crate::llvm::{Analyses, Block, Val};

/// A smaller gain, over all models and on any one of them, is within the error of a scheduling model.
const MIN_GAIN: f64 = 1.1;
const MIN_GAIN_ON_EACH_MODEL: f64 = 1.02;
/// A change that tests its pointers also doubles the code. Where the test fails, it may add this share to the time.
const MIN_TESTED_GAIN: f64 = 1.3;
const MAX_TESTED_LOSS: f64 = 0.2;
/// A subtraction, an addition, and a comparison with its branch.
const CYCLES_PER_TEST: f64 = 0.8;
/// What a loop may lose when it is left at once: a share of its time, and cycles that vanish in those of getting there.
const MAX_SHORT_LOSS: f64 = 1.03;
const UNNOTICED_CYCLES: f64 = 1.0;

/// The rounds of a loop whose count is not known, few and many. One round of a vector loop is often a whole row.
const VECTOR_TRIPS: [f64; 2] = [1.0, 16.0];
const SCALAR_TRIPS: [f64; 2] = [2.0, 16.0];
/// Of a loop that only does what a vector loop left over.
const REMAINDER_TRIPS: [f64; 2] = [1.0, 3.0];
/// Of the loop around the block's own. The smallest blocks of codecs have four rows.
const OUTER_TRIPS: f64 = 4.0;

/// No schedule is perfect, so the issue width and the execution units count a little even where they are not the limit.
const WEIGHT_OF_SLACK: f64 = 0.25;
/// A processor works on the code before and after a chain of dependent instructions meanwhile, which hides most of it.
const EXPOSED_LATENCY: f64 = 0.25;
/// The rounds of a loop overlap only as far as their instructions can wait in the scheduler, which holds about 80. On
/// average one waits for half of its round's longest chain, so twice as many are under way.
const INSTRUCTIONS_UNDER_WAY: f64 = 160.0;
/// What a load waits if it reads from a store that is still under way and holds only a part of it.
const STALL_CYCLES: f64 = 8.0;
/// Of a vector instruction, to weigh the constants that it loads.
const BYTES_PER_INSTRUCTION: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// The cycles for one run of the block, without and with the change.
    pub before: f64,
    pub after: f64,
    /// The cycles of the code before and after the loop, once for each entry to it, without and with the change.
    pub setup: [f64; 2],
    /// From how many iterations of the original loop on this vector loop is entered.
    pub least_trips: Option<u64>,
    /// Whether the change is surely faster.
    pub is_gain: bool,
    /// Whether it is no slower, and no larger if the target's measure is size.
    pub is_harmless: bool,
}

impl Estimate {
    /// For a change that is used only where so many tests of its pointers pass.
    fn with_tests(self, tests: usize) -> Estimate {
        if tests == 0 {
            return self;
        }
        let cycles = CYCLES_PER_TEST * tests as f64;
        let pays = (self.after + cycles) * MIN_TESTED_GAIN < self.before && cycles < MAX_TESTED_LOSS * self.before;
        Estimate { after: self.after + cycles, is_gain: self.is_gain && pays, is_harmless: false, ..self }
    }
}

/// The cycles of one version on one model.
#[derive(Clone, Copy)]
struct Time {
    setup: f64,
    block: f64,
}

impl Time {
    fn new(reading: &Reading, model: usize, is_loop: bool) -> Time {
        let cycles = |bounds: Bounds, latency: f64| {
            let (limit, slack) = (bounds.issue.max(bounds.busiest).max(latency), bounds.issue.min(bounds.busiest));
            limit * (1.0 - WEIGHT_OF_SLACK) + slack * WEIGHT_OF_SLACK
        };
        let once = |bounds: Bounds| cycles(bounds, bounds.path * EXPOSED_LATENCY);
        let ([early, before, body, after], stalls) = (reading.parts[model], f64::from(reading.stalls) * STALL_CYCLES);
        if is_loop {
            let setup = once(early) / OUTER_TRIPS + once(before) + once(after);
            let exposed = (f64::from(reading.body_instructions) / INSTRUCTIONS_UNDER_WAY).min(1.0);
            Time { setup, block: cycles(body, body.carried.max(body.path * exposed)) + stalls }
        } else {
            Time { setup: 0.0, block: once(body) + stalls }
        }
    }

    fn total(self, trips: f64) -> f64 {
        self.setup + self.block * trips
    }
}

/// How often the block runs for each entry to its loop, at the least and as a rule.
fn rounds(trips: Trips, is_remainder: bool) -> [f64; 2] {
    let guess = match trips {
        Trips { is_loop: false, .. } => return [1.0; 2],
        Trips { exact: 1.., .. } => return [trips.exact.into(); 2],
        _ if is_remainder => REMAINDER_TRIPS,
        Trips { vector_step: 1.., .. } => VECTOR_TRIPS,
        _ => SCALAR_TRIPS,
    };
    guess.map(|count| if trips.most == 0 { count } else { count.min(trips.most.into()) })
}

impl Target {
    /// Prices a change to `block` and the code around its loop. `None` if the processor has no
    /// [`Target::vector_unit`], or if the code is too long or too odd to be compiled apart from its function.
    pub fn judge(&self, processor: u64, analyses: &Analyses, block: Block, staged: &Staged) -> Option<Estimate> {
        let readings = self.read(processor, analyses, block, staged)?;
        let mut trips = Trips::default();
        call!(ffi::uncast_trips(analyses.raw, block, &mut trips));
        let [few, many] = rounds(trips, analyses.is_remainder_loop(block));
        let on_model = |model| readings.each_ref().map(|reading| Time::new(reading, model, trips.is_loop));
        let times: Vec<[Time; 2]> = (0..readings[0].models as usize).map(on_model).collect();
        let mean = |of: &dyn Fn([Time; 2]) -> f64| times.iter().copied().map(of).sum::<f64>() / times.len() as f64;
        let gains = |[old, new]: [Time; 2], factor: f64| {
            new.total(many) * factor <= old.total(many)
                && new.total(few) <= old.total(few) * MAX_SHORT_LOSS + UNNOTICED_CYCLES
        };
        // A new branch may be mispredicted, and may depend on a secret.
        let adds_no_branch = readings[1].branches <= readings[0].branches;
        // A newer processor has more execution units than its model, so that the number of instructions is what limits it.
        let stays_short = readings[1].body_instructions <= readings[0].body_instructions;
        let gains_everywhere = |factor| adds_no_branch && stays_short && times.iter().all(|&pair| gains(pair, factor));
        let [old_total, new_total] = [0, 1].map(|version| mean(&|pair| pair[version].total(many)));
        let [old_size, new_size] = readings.map(|it| it.instructions * BYTES_PER_INSTRUCTION + it.constant_bytes);
        let estimate = Estimate {
            before: mean(&|[old, _]| old.block),
            after: mean(&|[_, new]| new.block),
            setup: [0, 1].map(|version| mean(&|pair| pair[version].setup)),
            least_trips: (trips.vector_step > 0).then_some(trips.vector_step.into()),
            is_gain: gains_everywhere(MIN_GAIN_ON_EACH_MODEL) && new_total * MIN_GAIN < old_total,
            is_harmless: gains_everywhere(1.0) && (self.measure != Measure::Size || new_size <= old_size),
        };
        Some(estimate.with_tests(staged.conditional.as_ref().map_or(0, |(_, separation)| separation.tests())))
    }

    /// What the scheduling models say of the code without and with the change.
    fn read(&self, processor: u64, analyses: &Analyses, block: Block, staged: &Staged) -> Option<[Reading; 2]> {
        self.vector_unit(processor)?;
        let (dying, mut readings) = (staged.dying(), [Reading::default(); 2]);
        let replaced: Vec<[Val; 2]> = staged.successors().into_iter().map(Into::into).collect();
        let change = ffi::Change {
            block,
            added: List::of(&staged.added),
            dying: List::of(&dying),
            replaced: List::of(&replaced),
        };
        let mut state = self.state();
        let machine = self.machine(&mut state)?;
        let judge = *state.judge.get_or_insert_with(|| call!(ffi::uncast_judge(machine)));
        let (attributes, _) = state.processors.get(&processor).filter(|_| !judge.is_null())?;
        call!(ffi::uncast_read(judge, attributes.as_ptr(), analyses.raw, &change, &mut readings)).then_some(readings)
    }
}
