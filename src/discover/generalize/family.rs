//! Puts each win under the most general rule that covers it, so that a family of wins makes one finding.

use std::collections::BTreeMap;

use anyhow::Result;
use indicatif::ProgressBar;
use rayon::prelude::*;

use super::{generalize, proved_widely};
use crate::discover::Store;
use crate::discover::fold::{Check, Fold};
use crate::discover::minimize::Win;
use crate::optimize::Optimizer;
use crate::rules::{Expr, Pattern, Rule};
use crate::saturate::{Graph, Limits, Matcher};
use crate::term::Op;

/// One application of one rule, with room for its right side.
const ONE_STEP: Limits = Limits { iterations: 1, nodes: 400 };

/// A rule, ready to be matched by the e-graph.
pub struct Coverage {
    root: Option<Op>,
    matcher: Matcher,
}

impl Coverage {
    /// `text` is a rule without its name.
    pub fn of(text: &str) -> Option<Coverage> {
        let rule = Rule::parse(&format!("(r {text})"))?;
        Some(Coverage { root: rule.left.op(), matcher: Matcher::new(&[rule]) })
    }

    /// Whether applying the rule to the win's code yields the win's new code.
    pub fn covers(&self, win: &Win) -> bool {
        if self.root != win.fragment[win.root()].op() {
            return false;
        }
        let mut graph = Graph::new(&win.fragment, win.fragment.ids().collect());
        let result = graph.insert(&win.rewrite)[0];
        let are_equal = |graph: &Graph| graph.class(win.root()) == graph.find(result);
        graph.rebuild();
        let were_equal = are_equal(&graph);
        graph.saturate_until(&self.matcher, ONE_STEP, None, &mut |_| true);
        !were_equal && are_equal(&graph)
    }
}

struct Known {
    fold: Fold,
    rule: Coverage,
}

impl Known {
    fn new(fold: Fold) -> Option<Known> {
        Some(Known { rule: Coverage::of(&fold.rule.text)?, fold })
    }

    /// The most general rule sorts first.
    fn specificity(&self) -> impl Ord + use<> {
        let rule = &self.fold.rule;
        let required = rule.instructions(&rule.left).into_iter().filter(|term| !term.is_optional()).count();
        let freedom = rule.variables.len()
            + rule.inputs().count()
            + rule.left.subterms().iter().filter(|it| it.is_optional()).count();
        let conditions = rule.conditions.iter().filter(|it| self.fold.check(it) != Check::Implied).count();
        (self.fold.proved_up_to.is_none(), required, std::cmp::Reverse(freedom), conditions, rule.text.clone())
    }
}

/// The same fold with a cast made optional, for each cast of an input. They are not proved yet.
fn with_an_optional_cast(fold: &Fold) -> Vec<Fold> {
    let (rule, flags) = (&fold.rule, fold.required_flags());
    let is_eligible = |cast: &&Pattern| {
        cast.op().is_some_and(Op::is_cast)
            && *cast != &rule.left
            && cast.args[0].op().is_none()
            && [cast, &cast.args[0]].iter().all(|term| rule.widths[term.width].is_none())
            && flags.iter().all(|(term, _)| term != *cast)
    };
    let relaxed = |cast: &Pattern| {
        let optional = Pattern { expr: Expr::Op { op: cast.op()?, optional: true }, ..cast.clone() };
        let replace = |term: &Pattern| term.replaced(cast, &optional);
        let mut relaxed =
            Rule::built(replace(&rule.left), replace(&rule.right), rule.variables.clone(), rule.widths.clone());
        let structural = [rule.left.bounds(true), rule.right.bounds(false)].concat();
        relaxed.bounds.extend(rule.bounds.iter().filter(|bound| !structural.contains(bound)).cloned());
        relaxed.conditions = rule.conditions.iter().map(replace).collect();
        Some(Fold::new(relaxed.spelled()?, Some(0), fold.witness.clone(), fold.used.iter().map(replace).collect()))
    };
    rule.instructions(&rule.left).into_iter().filter(is_eligible).filter_map(relaxed).collect()
}

/// The distinct folds, and for each win the index of its fold, if a rule for it was proved.
///
/// `wins` must have the smaller ones first: their rules cover many of the larger ones, which saves the solver's time.
pub fn families(
    wins: &[&Win],
    optimizer: &Optimizer,
    store: &Store,
    bar: &ProgressBar,
) -> Result<(Vec<Fold>, Vec<Option<usize>>)> {
    // A rule covers only wins with its own root, so each root's wins are a task of their own.
    let mut by_root: BTreeMap<Option<Op>, Vec<usize>> = BTreeMap::new();
    wins.iter().enumerate().for_each(|(at, win)| by_root.entry(win.fragment[win.root()].op()).or_default().push(at));
    let task = |members: Vec<usize>| -> Result<Vec<(usize, Fold)>> {
        let (mut known, mut own): (Vec<Known>, BTreeMap<usize, String>) = Default::default();
        for &at in &members {
            if !known.iter().any(|known| known.fold.proved_up_to.is_some() && known.rule.covers(wins[at])) {
                let fold = store.remember("fold", wins[at], || Ok(generalize(optimizer, wins[at])))?;
                own.extend(fold.iter().map(|fold| (at, fold.rule.text.clone())));
                known.extend(
                    fold.filter(|new| known.iter().all(|it| it.fold.rule.text != new.rule.text)).and_then(Known::new),
                );
            }
            bar.inc(1);
        }
        // A cast becomes optional only where the corpus shows the pattern without it.
        let mut wider = Vec::new();
        for narrow in &known {
            for relaxed in with_an_optional_cast(&narrow.fold).into_iter().filter_map(Known::new) {
                let is_new = |at: &usize| {
                    relaxed.rule.covers(wins[*at])
                        && !narrow.rule.covers(wins[*at])
                        && own.get(at) != Some(&narrow.fold.rule.text)
                };
                if members.iter().any(is_new) {
                    wider.extend(
                        store
                            .remember("family", &relaxed.fold, || Ok(proved_widely(relaxed.fold.clone())))?
                            .and_then(Known::new),
                    );
                }
            }
        }
        known.extend(wider);
        known.sort_by_cached_key(Known::specificity);
        let best =
            |at: usize| known.iter().find(|it| own.get(&at) == Some(&it.fold.rule.text) || it.rule.covers(wins[at]));
        Ok(members.iter().filter_map(|&at| Some((at, best(at)?.fold.clone()))).collect())
    };
    let tasks: Vec<Vec<usize>> = by_root.into_values().collect();
    let (mut folds, mut indices): (Vec<Fold>, _) = (Vec::new(), vec![None; wins.len()]);
    for (at, fold) in tasks.into_par_iter().with_max_len(1).map(task).collect::<Result<Vec<_>>>()?.into_iter().flatten()
    {
        let index = folds.iter().position(|known| known.rule.text == fold.rule.text).unwrap_or(folds.len());
        if index == folds.len() {
            folds.push(fold);
        }
        indices[at] = Some(index);
    }
    Ok((folds, indices))
}
