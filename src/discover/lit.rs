//! A test for LLVM's tree: the fold with its flags, with other uses and on vectors, and a case that must not fold.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use anyhow::Result;
use regex::{Captures, Regex};

use super::minimize::Win;
use super::tools::{Tools, body};
use super::triage::heading;
use crate::fragment::{Def, Lane, Rewrite, Sampler, Value};
use crate::optimize::Optimizer;
use crate::term::{Flags, Int, Op, Word};

fn edited(win: &Win, edit: impl Fn(&mut Value)) -> Win {
    let mut win = win.clone();
    win.fragment.values.iter_mut().for_each(edit);
    win
}

/// Wins that differ in one thing. Those for which the rewrite is wrong are negative cases.
fn mutants(win: &Win) -> Vec<Win> {
    let mut bare = edited(win, |value| {
        value.promises.clear();
        if let Def::Inst(inst) = &mut value.def {
            inst.flags = Flags::NONE;
        }
    });
    bare.fragment.roots[0].conditions.clear();
    let changed = |at: usize| {
        let (mut mutant, value) = (win.clone(), &win.fragment.values[at]);
        mutant.fragment.values[at].def = match (&value.def, value.splat()) {
            (_, Some(number)) => {
                Def::Constant([Lane::Int(Int::new(number.word.wrapping_add(Word::ONE), number.width).word)].into())
            }
            (Def::Inst(inst), _) => {
                let others = [
                    (Op::ZExt, Op::SExt),
                    (Op::Add, Op::Sub),
                    (Op::And, Op::Or),
                    (Op::Eq, Op::Ne),
                    (Op::Ult, Op::Ule),
                    (Op::LShr, Op::Shl),
                ];
                let op = others.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]).find(|pair| pair.0 == inst.op)?.1;
                Value::instruction(op, Flags::NONE, value.ty, &inst.args).def
            }
            _ => return None,
        };
        Some(mutant)
    };
    [bare].into_iter().chain((0..win.fragment.values.len()).filter_map(changed)).collect()
}

fn is_refuted(win: &Win) -> bool {
    let mut sampler = Sampler::new(&win.fragment);
    (0..256).any(|_| win.rewrite.fails_at(&win.fragment, &sampler.steered().0))
}

/// Each case with its name and why it is there. A case with the identity as its rewrite must not fold.
fn cases(optimizer: &Optimizer, win: &Win) -> Vec<(&'static str, &'static str, Win)> {
    let unchanged = |win: Win| Win { rewrite: Rewrite::identity(&win.fragment), ..win };
    let flagged = edited(win, |value| {
        if let Def::Inst(inst) = &mut value.def {
            inst.flags = inst.flags | inst.op.allowed_flags().each().next().unwrap_or(Flags::NONE);
        }
    });
    let mut used = edited(win, |value| value.hints.kept |= value.inst().is_some());
    used.fragment.values[win.root().index()].hints.kept = false;
    let mut vector = edited(win, |value| value.ty.lanes = crate::term::LaneCount::Any);
    vector.rewrite.values.iter_mut().for_each(|value| value.ty.lanes = crate::term::LaneCount::Any);
    let mut cases = vec![("fold", "The fold.", win.clone())];
    if flagged != *win && flagged.is_proved(optimizer) {
        cases.push(("flags", "Flags on the old instructions do not stop it.", flagged));
    }
    if used != *win {
        let gains = used.gain() >= 0;
        let why = if gains { "Other uses do not stop it." } else { "With other uses it would add instructions." };
        cases.push(("other_uses", why, if gains { used } else { unchanged(used) }));
    }
    if vector != *win && win.fragment.roots[0].conditions.is_empty() && vector.is_proved(optimizer) {
        cases.push(("vector", "It holds in each lane.", vector));
    }
    cases.extend(
        mutants(win)
            .into_iter()
            .find(is_refuted)
            .map(|mutant| ("negative", "Here the fold would be wrong.", unchanged(mutant))),
    );
    cases
}

/// FileCheck's lines for a function, with a pattern for each value that it defines.
fn checks(lines: &[&str]) -> String {
    static NAME: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"%([\w.]+)( = )?").expect("a valid pattern"));
    let mut defined = Vec::new();
    let mut pattern = |name: &Captures| {
        defined.extend(name.get(2).map(|_| name[1].to_string()));
        match (defined.iter().position(|known| *known == name[1]), name.get(2)) {
            (Some(index), Some(_)) => format!("[[V{index}:%.*]] = "),
            (Some(index), None) => format!("[[V{index}]]"),
            (None, _) => name[0].to_string(),
        }
    };
    lines.iter().map(|line| format!("; CHECK-NEXT:    {}\n", NAME.replace_all(line, &mut pattern))).collect()
}

/// The checks say what InstCombine makes of the folded code, so the test passes once the fold is in.
pub fn lit_test(optimizer: &Optimizer, tools: &Tools, win: &Win, layout: &str) -> Result<String> {
    let (cases, mut declarations) = (cases(optimizer, win), BTreeSet::new());
    let mut function =
        |name: &str, case: &Win, results: &[_]| case.printer().function(name, results, &mut declarations);
    let sources: Vec<String> = cases.iter().map(|(name, _, case)| function(name, case, &[case.root()])).collect();
    let targets: String = cases.iter().map(|(name, _, case)| function(name, case, &case.rewrite.results)).collect();
    let preamble = declarations.into_iter().fold(heading(layout), |text, line| format!("{text}{line}\n"));
    let passes = "instcombine<no-verify-fixpoint>";
    let expected = tools.optimize(passes, &format!("{preamble}{targets}"))?;
    let mut text = format!("; RUN: opt < %s -passes='{passes}' -S | FileCheck %s\n\n{preamble}");
    for ((name, why, _), source) in cases.iter().zip(sources) {
        let (first, rest) = source.split_once('\n').unwrap_or_default();
        text += &format!("\n; {why}\n{first}\n; CHECK-LABEL: @{name}(\n{};\n{rest}", checks(&body(&expected, name)));
    }
    Ok(text)
}
