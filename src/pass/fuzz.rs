//! Optimizes random functions, and compares each with its original on every input.

use std::collections::BTreeSet;
use std::sync::Arc;

use fastrand::Rng;
use rayon::prelude::*;

use super::Pass;
use crate::bridge::Pair;
use crate::fragment::{Def, Point, Printer, Rewrite, Run, evaluate};
use crate::llvm::{Function, Measure, Module, Target};
use crate::smt::Side;
use crate::term::{Op, Word};
use crate::testing::{fuzz_cases, random_fragment};
use crate::{Effort, Optimizer};

const FUNCTIONS_PER_MODULE: usize = 50;

fn is_defined(side: &Side, run: &Run) -> bool {
    !side.executed.iter().any(|&id| run.is_undefined(id))
        && side.defined.iter().all(|&id| run.get(id).is_some())
        && side
            .conditions
            .iter()
            .all(|condition| run.get(condition.value).is_some_and(|it| it.is_true() == condition.holds))
}

/// Inputs on which the target does not refine the source.
fn counterexample(pair: &Pair) -> Option<Point> {
    let [source, target] = [0, 1].map(|side| &pair.events[side].last().expect("a function returns").side);
    let mut inputs = vec![Vec::new()];
    for value in pair.values.iter().filter(|value| value.is_input()) {
        let poison = matches!(value.def, Def::Input { may_be_poison: true, .. }).then_some(None);
        let words = (0..1u32 << value.width()).map(|number| Some(Word::from(number))).chain(poison);
        inputs = words.flat_map(|word| inputs.iter().map(move |earlier| [&earlier[..], &[word]].concat())).collect();
    }
    let freezes: Vec<_> =
        pair.values.iter().filter(|value| value.op() == Some(Op::Freeze)).map(|value| value.operands()[0]).collect();
    let mut points = inputs
        .into_iter()
        .flat_map(|inputs| (0..pair.lanes.max(1)).map(move |lane| Point { lane, inputs: inputs.clone() }));
    points.find(|point| {
        let run = evaluate(&pair.values, point);
        let differs = source
            .results
            .iter()
            .zip(&target.results)
            .any(|(&old, &new)| run.get(old).is_some() && run.get(old) != run.get(new));
        // Frozen poison may be any number, which one run cannot show.
        is_defined(source, &run)
            && freezes.iter().all(|&id| run.get(id).is_some())
            && (differs || !is_defined(target, &run))
    })
}

/// Returns how many functions changed.
fn check_module(seed: usize, optimizer: &Arc<Optimizer>) -> usize {
    let (mut rng, mut text, mut declarations) = (Rng::with_seed(seed as u64), String::new(), BTreeSet::new());
    for index in 0..FUNCTIONS_PER_MODULE {
        let fragment = random_fragment(&mut rng);
        let same = Rewrite::identity(&fragment);
        for side in ["src", "tgt"] {
            text += &Printer::new(&fragment, &same, &[]).function(
                &format!("{side}{index}"),
                &same.results,
                &mut declarations,
            );
        }
    }
    text.extend(declarations.into_iter().map(|line| line + "\n"));
    let module = Module::parse("random", text.as_bytes()).unwrap();
    let functions = module.functions();
    let targets: Vec<Function> = functions.iter().copied().skip(1).step_by(2).collect();
    let run = |functions: &[Function]| Pass::new(optimizer.clone(), Target::new("", Measure::Size)).run(functions);
    let changed = run(&targets);
    for sides in functions.chunks(2).filter(|sides| changed.contains(&sides[1])) {
        let shown = || format!("seed {seed}\n{}\n{}", sides[0].0.print(), sides[1].0.print());
        sides[1].verify().unwrap_or_else(|message| panic!("{message}\n{}", shown()));
        assert_eq!(counterexample(&Pair::read(sides[0], sides[1]).unwrap()), None, "{}", shown());
        let first = sides[1].0.print();
        assert!(run(&sides[1..]).is_empty(), "a second run changes\n{first}\n{}", shown());
    }
    changed.len()
}

#[test]
fn optimized_functions_refine_their_originals_and_are_final() {
    let [fast, full] = [Effort::Fast, Effort::Full].map(|effort| Arc::new(Optimizer::new(effort)));
    let modules = fuzz_cases().div_ceil(FUNCTIONS_PER_MODULE);
    let changed: usize =
        (0..modules).into_par_iter().map(|seed| check_module(seed, if seed % 16 == 0 { &full } else { &fast })).sum();
    println!("{changed} of {} functions changed", modules * FUNCTIONS_PER_MODULE);
    assert!(4 * changed > fuzz_cases());
}

#[test]
fn a_miscompile_is_noticed() {
    let module = Module::parse("pair", include_bytes!("../../examples/pair.ll")).unwrap();
    let functions = module.functions();
    assert!(counterexample(&Pair::read(functions[0], functions[1]).unwrap()).is_some());
}
