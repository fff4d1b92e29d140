//! The proof and the tests of a fold with floats. Each test differs from the example in a single thing.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::cases::{Case, NAME, Version};
use super::lit::Tests;
use super::{Code, Neighbours, NoCode, Patch, float_cpp, verify};
use crate::discover::Tools;
use crate::discover::fold::Fold;
use crate::discover::generalize::{FloatFold, float_value};
use crate::discover::minimize::Win;
use crate::fragment::{Def, Lane, Value, ValueId};
use crate::rules::Instance;
use crate::term::{Flags, Format, LaneCount, Word};

fn format_names(win: &Win) -> String {
    Vec::from_iter(win.formats().into_iter().map(|width| Format::of(width).name())).join("_")
}

/// A pair for each choice of formats.
fn proof(fold: &FloatFold) -> String {
    let (mut text, mut declarations) = (format!("; {} --> {}\n", fold.before(), fold.after()), BTreeSet::new());
    for win in &fold.instances {
        for (side, result) in [("src", win.root()), ("tgt", win.rewrite.results[0])] {
            text += &win.printer().function(&format!("{side}_{}", format_names(win)), &[result], &mut declarations);
            text += "\n";
        }
    }
    declarations.into_iter().fold(text, |text, line| text + &line + "\n")
}

/// `need` is what the case lacks, if it must not fold.
fn case(suffix: &str, need: Option<&str>, win: &Win) -> Case {
    let (printer, mut declarations) = (win.printer(), BTreeSet::new());
    let before = printer.function(NAME, &[win.root()], &mut declarations);
    let after =
        if need.is_none() { printer.function(NAME, &win.rewrite.results, &mut declarations) } else { before.clone() };
    let declarations = declarations.into_iter().map(|line| line + "\n").collect();
    let comment = need.map(|need| format!("Negative test: the fold needs {need}.")).unwrap_or_default();
    let alternatives = vec![Version { before, after, declarations }];
    Case { suffix: suffix.into(), comment, folds: need.is_none(), lacks: None, alternatives }
}

/// The example comes first.
fn cases(fold: &FloatFold) -> Vec<Case> {
    let win = fold.win();
    let changed = |id: ValueId, change: &dyn Fn(&mut Value)| {
        let mut other = win.clone();
        change(&mut other.fragment.values[id.index()]);
        other
    };
    let mut all = vec![case("", None, win), case("vec_splat", None, &win.with_lanes(LaneCount::Fixed(2)))];
    all.extend(fold.instances[1..].iter().map(|other| case(&format_names(other), None, other)));
    for (id, inst) in fold.matched() {
        let name = inst.op.name().replace('.', "");
        if id != win.root() && !win.value(id).hints.kept {
            let need = fold.single_use().contains(&id).then_some("a single use");
            all.push(case(&format!("multi_use_{name}"), need, &changed(id, &|it| it.hints.kept = true)));
        }
        for flag in inst.flags.each() {
            let rest = Flags(inst.flags.0 & !flag.0);
            let other = changed(id, &|it| it.def = Value::instruction(inst.op, rest, it.ty, &inst.args).def);
            let (word, result) = (flag.to_string(), win.printer().name(id));
            let lacking = case(&format!("{name}_no_{}", word.trim()), Some(word.trim()), &other);
            all.push(Case { lacks: Some((result[1..].into(), flag)), ..lacking });
        }
    }
    for id in win.left() {
        let Some(number) = win.value(id).splat().filter(|number| number.width > 1) else { continue };
        let other = match float_value(win.value(id)) {
            Some(own) => Word::from(Format::of(number.width).bits(if own == 3.0 { 5.0 } else { 3.0 })),
            None => number.word ^ Word::ONE,
        };
        let other = changed(id, &|it| it.def = Def::Constant([Lane::Int(other)].into()));
        all.push(case("wrong_constant", Some("its own constants"), &other));
    }
    for id in fold.noundef() {
        let other = changed(id, &|it| it.def = Def::Input { may_be_undef: true, may_be_poison: true });
        all.push(case(&format!("maybe_undef_{}", win.input_name(id)), Some("noundef"), &other));
    }
    all
}

impl Patch {
    pub fn of_floats(fold: &FloatFold, tools: &Tools) -> Result<Patch> {
        let proof = Some(proof(fold)).filter(|pairs| verify(pairs).is_ok());
        let code = match float_cpp::function(fold) {
            _ if proof.is_none() => Err(NoCode::Unproved),
            None => Err(NoCode::NoMatcher),
            Some((function, cpp)) => {
                let (tests, stem) = (cases(fold), fold.words().join("_"));
                let (tests, cpp) = (Tests::of_cases(&stem, &tests, false, tools)?, tools.formatted(&cpp)?);
                match tests.cases.first().is_some_and(|example| example.name == stem) {
                    true => Ok(Code { functions: vec![function], cpp, tests }),
                    false => Err(NoCode::AlreadyFolded),
                }
            }
        };
        let fold = Fold::new(fold.rule.clone(), None, Instance { widths: Vec::new(), values: Vec::new() }, Vec::new());
        Ok(Patch { fold, proof, code, neighbours: Neighbours::default(), vector_instructions: BTreeMap::new() })
    }
}
