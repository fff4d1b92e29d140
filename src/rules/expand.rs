//! Turns `(for …)` families into plain rules, and shorthands into plain terms.

use std::sync::LazyLock;

use crate::text::sexp::{self, Sexp};

/// Nested families multiply; no shipped one has a tenth as many rules.
const MAX_FAMILY: usize = 1000;

/// A word of the text that is at fault, and why.
pub(super) struct Mistake {
    pub word: String,
    pub message: String,
}

pub(super) fn mistake(at: &Sexp, message: String) -> Mistake {
    let word = sexp::atom(at).or(sexp::call(at).map(|(head, _)| head)).unwrap_or("(");
    Mistake { word: word.into(), message }
}

/// Each shorthand beside the term that it stands for.
const SHORTHANDS: &str = "
    ((not $x) (xor $x -1))
    ((neg $x) (sub 0 $x))
    ((mask $n) (xor (shl -1 $n) -1))
    ((negative $x) (slt $x 0))
    ((nonnegative $x) (slt -1 $x))
    ((disjoint $x $y) (eq (and $x $y) 0))
    ((subset $x $y) (eq (and $x (xor $y -1)) 0))
    ((low-mask $x) (eq (and $x (add $x 1)) 0))
    ((power-of-two $x) (and (ne $x 0) (eq (and $x (add $x -1)) 0)))
    ((number $x) (fcmp.ord $x $x))
    ((finite $x) (fcmp.olt (fabs $x) inf))
    ((no-negative-zero $x) (xor (eq $x int-min) -1))
    ((converts-signed $x $w) (fits-signed (fptosi 64 $x) $w))
    ((converts-unsigned $x $w) (and (fits-unsigned (fptosi 64 $x) $w) (slt -1 (fptosi 64 $x))))";

/// The term that `(name args…)` stands for, if it is a shorthand.
pub(super) fn shorthand(name: &str, args: &[Sexp]) -> Option<Sexp> {
    static FORMS: LazyLock<Vec<sexp::Form>> = LazyLock::new(|| sexp::read(SHORTHANDS).expect("balanced"));
    FORMS.iter().find_map(|form| {
        let [pattern, body] = list(&form.sexp)? else { return None };
        let (head, parameters) = sexp::call(pattern)?;
        (head == name && parameters.len() == args.len()).then(|| substitute(body, parameters, args))
    })
}

fn list(sexp: &Sexp) -> Option<&[Sexp]> {
    if let Sexp::List(items) = sexp { Some(items) } else { None }
}

/// A parameter may also be a part of a name, between dashes.
fn substitute(body: &Sexp, parameters: &[Sexp], values: &[Sexp]) -> Sexp {
    let value = |word: &str| parameters.iter().position(|p| sexp::atom(p) == Some(word)).map(|at| &values[at]);
    match body {
        Sexp::String(word) if word.contains('$') => value(word).cloned().unwrap_or_else(|| {
            let parts = word.split('-').map(|part| value(part).and_then(sexp::atom).unwrap_or(part));
            Sexp::String(parts.collect::<Vec<_>>().join("-"))
        }),
        Sexp::List(items) => Sexp::List(items.iter().map(|item| substitute(item, parameters, values)).collect()),
        other => other.clone(),
    }
}

/// Adds the rules of `form` to `rules`, each with its name as the text spells it.
pub(super) fn family(form: &Sexp, spelled: &Sexp, rules: &mut Vec<(Sexp, String)>) -> Result<(), Mistake> {
    let (Some(("for", [table, members @ ..])), Some((_, [_, spellings @ ..]))) =
        (sexp::call(form), sexp::call(spelled))
    else {
        rules.push((form.clone(), sexp::call(spelled).map_or("(", |(name, _)| name).into()));
        return if rules.len() > MAX_FAMILY {
            Err(Mistake { word: "for".into(), message: format!("a family has at most {MAX_FAMILY} rules") })
        } else {
            Ok(())
        };
    };
    let usage = || mistake(form, "expected `(for ($op add sub) RULE…)` or `(for (($a $b) (zext ult) …) RULE…)`".into());
    let Some([header, rows @ ..]) = list(table).filter(|table| table.len() > 1 && !members.is_empty()) else {
        return Err(usage());
    };
    for row in rows {
        let (parameters, values) = match list(header) {
            Some(parameters) => (parameters, list(row).ok_or_else(usage)?),
            None => (std::slice::from_ref(header), std::slice::from_ref(row)),
        };
        let is_parameter = |word: &Sexp| sexp::atom(word).is_some_and(|word| word.starts_with('$'));
        // A value with a parameter in it could double at each level of nesting.
        let is_plain = |value: &Sexp| !sexp::show(value).contains('$');
        if parameters.len() != values.len() || !parameters.iter().all(is_parameter) || !values.iter().all(is_plain) {
            return Err(usage());
        }
        for (member, spelled) in members.iter().zip(spellings) {
            family(&substitute(member, parameters, values), spelled, rules)?;
        }
    }
    Ok(())
}
