//! What an effort means: every limit that trades time for folds. None of them is a time, so the output does not
//! depend on the machine.

use crate::saturate::Limits;
use crate::smt::Budget;
use crate::synth::typed::TypedLimits;

/// How hard to look.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Effort {
    /// Rules only, within limits that suit every build.
    #[default]
    Fast,
    /// Larger e-graphs, and then synthesis of what no rule says.
    Full,
}

/// The limits of one effort.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// Which fragments are searched, and how large they are.
    pub reach: Reach,
    /// The size of an e-graph.
    pub egraph: Limits,
    /// The same for a fragment in which some instruction has other uses. Such code fills the e-graph with forms
    /// that cannot gain, so the nodes here count for each instruction that can die, and for two more.
    pub egraph_beside_kept: Limits,
    /// How many arms of `select`s get an e-graph of their own, and its size.
    pub arms: usize,
    pub egraph_of_arm: Limits,
    /// How many terms of one e-graph are tried, cheapest first, until one is proved.
    pub attempts: usize,
    /// The budget of one query. Nearly all proofs take a hundredth of it.
    pub proof: Budget,
    /// How many instructions a rewrite must save for Z3 to be asked about it; otherwise normal forms alone must prove
    /// it. The second number is for fragments with phis, conditions or several roots, whose queries are larger.
    pub least_gain_for_solver: [u32; 2],
    /// Whether Z3 is asked about floats and vectors, whose proofs can take a hundred times as long as those of scalars.
    pub solves_floats_and_vectors: bool,
    /// How many instructions of a block the back end may compile for each rewrite of vectors in it. Judging a long
    /// block for one small rewrite takes longer than the search of a whole module.
    pub judged_per_rewrite: usize,
    /// The least work that a proof with Z3 is charged: if it gives a verdict, and if it runs out of its budget.
    pub work_of_solver: [u64; 2],
    /// The limits of synthesis, if it follows the rules.
    pub synthesis: Option<Synthesis>,
    /// The synthesis that knows floats and lanes. Without [`Tuning::synthesis`] it serves only where lanes cross.
    pub typed: TypedLimits,
    pub regions: RegionLimits,
    /// The bound on all searches together.
    pub allowance: Allowance,
}

/// How new vector code is found for a region.
#[derive(Clone, Copy, Debug)]
pub struct RegionLimits {
    /// Code is proved and compiled only if it is guessed to be so many times as fast: outside loops, and in them.
    pub least_gain: [f32; 2],
    /// The lanes of all goals of one search, past which it takes the first way that it finds.
    pub lanes: usize,
    /// For each distinct lane, and the units for all of them together. The fast effort leaves Z3 out, which proved
    /// next to nothing that the normal forms had left open.
    pub proof: Budget,
    pub all_proofs: u32,
    /// Regions have a budget of their own, since only they make programs much faster.
    pub allowance: Allowance,
}

/// The work that the searches of a module, and of each function in it, may take. A unit is about 0.1 µs, and
/// compiling an instruction at `-O2` takes about a thousand.
#[derive(Clone, Copy, Debug)]
pub struct Allowance {
    /// What a module gets however small it is, and what each of its functions and instructions adds.
    pub base: i64,
    pub per_function: i64,
    pub per_instruction: i64,
    /// One function may use more than its share, as long as the module has work left.
    pub per_instruction_of_function: i64,
    /// A search that finds a rewrite gets up to this much of its work back. So the search goes on in code that has
    /// much to gain, and ends early in code that has little.
    pub refund: i64,
    /// What each change adds, to pay for searching the code around it again.
    pub per_change: i64,
    /// The most that the module pays for one search, so that a few hard fragments do not starve the other functions.
    /// The search's own function pays in full.
    pub per_search: i64,
}

/// How much of a function goes into one fragment.
#[derive(Clone, Copy, Debug)]
pub struct Reach {
    /// Instructions, beside those of the conditions. Longer code is optimized piece by piece.
    pub instructions: usize,
    /// How far to look below a value that stays alive anyway. Further down, its facts say enough.
    pub depth_below_kept: u32,
    /// Whether to search the kinds of site that seldom gain: those whose casts only feed a condition or code that
    /// stays alive, phis that are not next to a cast, and single instructions under conditions. In optimized code
    /// they are half of all sites and give a tenth of the rewrites.
    pub takes_unlikely_sites: bool,
    /// Whether all arithmetic of a function with a cast counts as next to one. What made a cast unnecessary, or what
    /// its removal left, often is not.
    pub takes_whole_functions: bool,
    /// How many dominating conditions a root gets, and among how many of the nearest they are looked for. LLVM's
    /// ranges for the inputs reach farther. Each condition makes fewer fragments alike.
    pub conditions: usize,
    pub guards: usize,
    /// Casts of the fragment's values that exist anyway, and so are free to use.
    pub spare_casts: usize,
    /// How many users of a value are looked at. One with more seldom loses them all.
    pub users: usize,
    /// How many phis are replaced together, and how many edges each may have.
    pub phis: usize,
    pub edges: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Synthesis {
    /// How many classes of the e-graph are at hand as operands, and how many instructions each may need.
    pub classes: usize,
    pub class_instructions: usize,
    /// The inner values searched in a large fragment, those nearest to the root first.
    pub inner_values: usize,
    /// How often one search starts over with another test vector, and how many guesses go to the solver.
    pub restarts: usize,
    pub guesses: usize,
}

/// One addition of 64 bits. The fast effort gives Z3 up to three: a sum on each side of a rewrite, and one in a
/// condition. A product or a quotient of that width is far beyond it.
const GATES_OF_A_WIDE_SUM: u64 = 2 * 64;

const FAST: Tuning = Tuning {
    reach: Reach {
        instructions: 32,
        depth_below_kept: 2,
        takes_unlikely_sites: false,
        takes_whole_functions: false,
        conditions: 2,
        guards: 12,
        spare_casts: 2,
        users: 6,
        phis: 3,
        edges: 16,
    },
    egraph: Limits { iterations: 10, nodes: 100 },
    egraph_beside_kept: Limits { iterations: 4, nodes: 10 },
    arms: 8,
    egraph_of_arm: Limits { iterations: 5, nodes: 33 },
    attempts: 4,
    proof: Budget { gates: 3 * GATES_OF_A_WIDE_SUM + 1, ..Budget::units(100_000) },
    least_gain_for_solver: [1, 3],
    solves_floats_and_vectors: true,
    judged_per_rewrite: 32,
    work_of_solver: [25_000, 100_000],
    synthesis: None,
    typed: TypedLimits { samples: 40, is_deep: false, steps: 20_000, rounds: 2 },
    regions: RegionLimits {
        least_gain: [1.2, 1.05],
        lanes: 60_000,
        proof: Budget { gates: 0, ..Budget::units(1_000_000) },
        all_proofs: 8_000_000,
        allowance: Allowance {
            base: 15_000_000,
            per_function: 0,
            per_instruction: 2000,
            per_instruction_of_function: 4000,
            refund: 0,
            per_change: 0,
            per_search: i64::MAX,
        },
    },
    allowance: Allowance {
        base: 200_000,
        per_function: 50,
        per_instruction: 1,
        per_instruction_of_function: 200,
        refund: 40_000,
        per_change: 300,
        per_search: 20_000,
    },
};

/// The fast effort inside a compiler, which starts a process for each file. What a module gets however small it is
/// adds up over many, so that is about a thirtieth of starting the compiler. Small searches find more for their time than
/// large ones.
pub(super) const IN_A_COMPILE: Tuning = Tuning {
    reach: Reach { instructions: 16, ..FAST.reach },
    egraph: Limits { nodes: 60, ..FAST.egraph },
    proof: Budget { units: 20_000, ..FAST.proof },
    solves_floats_and_vectors: false,
    allowance: Allowance {
        base: 12_000,
        per_instruction: 8,
        refund: 2000,
        per_change: 1000,
        per_search: i64::MAX,
        ..FAST.allowance
    },
    ..FAST
};

/// For the fragments that the budget of the full effort does not reach: the fast search, with a larger budget.
pub(super) const FALLBACK: Tuning = Tuning {
    allowance: Allowance {
        base: 1_000_000,
        per_function: 3000,
        per_instruction: 30,
        per_change: 4000,
        per_search: i64::MAX,
        ..FAST.allowance
    },
    ..FAST
};

/// The closer look of the fast effort: every kind of site, the solver for every gain, and synthesis. Its budget shrinks
/// with the module, by what lifting all of it again takes, and by the work of the first search. So a module of a few
/// thousand instructions gets none, and no module's two searches take much more than a sixth of a second.
const CLOSER: Tuning = Tuning {
    reach: Reach { takes_unlikely_sites: true, takes_whole_functions: true, ..FAST.reach },
    egraph: Limits { iterations: 12, nodes: 250 },
    egraph_beside_kept: Limits { iterations: 8, nodes: 50 },
    proof: Budget { gates: 6000, ..Budget::units(500_000) },
    least_gain_for_solver: [1, 1],
    work_of_solver: [50_000, 400_000],
    synthesis: Some(Synthesis { classes: 12, class_instructions: 2, inner_values: 3, restarts: 8, guesses: 4 }),
    allowance: Allowance {
        base: 1_500_000,
        per_function: 0,
        per_instruction: -200,
        per_instruction_of_function: 0,
        refund: 100_000,
        per_change: 5000,
        per_search: 100_000,
    },
    ..FAST
};

const FULL: Tuning = Tuning {
    reach: Reach { takes_unlikely_sites: true, depth_below_kept: 3, conditions: 3, guards: 24, phis: 4, ..FAST.reach },
    egraph: Limits { iterations: 14, nodes: 600 },
    egraph_beside_kept: Limits { iterations: 14, nodes: 200 },
    egraph_of_arm: Limits { iterations: 5, nodes: 200 },
    proof: Budget { gates: 12_000, ..Budget::units(500_000) },
    least_gain_for_solver: [0, 0],
    judged_per_rewrite: usize::MAX,
    work_of_solver: [400_000, 3_000_000],
    synthesis: Some(Synthesis { classes: 16, class_instructions: 2, inner_values: 6, restarts: 16, guesses: 8 }),
    typed: TypedLimits { samples: 200, is_deep: true, steps: 600_000, rounds: 5 },
    regions: RegionLimits {
        least_gain: [1.0; 2],
        lanes: 400_000,
        proof: Budget { gates: 12_000, ..Budget::units(500_000) },
        all_proofs: 100_000_000,
        allowance: Allowance { base: 100_000_000, per_instruction: 20_000, ..FAST.regions.allowance },
    },
    allowance: Allowance {
        base: 10_000_000,
        per_function: 20_000,
        per_instruction: 200,
        per_instruction_of_function: 8000,
        refund: 400_000,
        per_change: 20_000,
        per_search: i64::MAX,
    },
    ..FAST
};

impl Effort {
    pub(crate) fn tuning(self) -> Tuning {
        match self {
            Effort::Fast => FAST,
            Effort::Full => FULL,
        }
    }

    /// The limits of the closer look, which follows in a module that has taken little work.
    pub(super) fn closer_tuning(self) -> Tuning {
        match self {
            Effort::Fast => CLOSER,
            Effort::Full => Tuning {
                reach: Reach { takes_whole_functions: true, ..FULL.reach },
                allowance: Allowance { per_function: 0, per_instruction: -1000, ..FULL.allowance },
                ..FULL
            },
        }
    }
}
