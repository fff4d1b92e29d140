//! A set of rules: the shipped ones, and those of users' files.

use super::check::check;
use super::expand::{Mistake, family};
use super::idioms::Idioms;
use super::{Rule, RuleError, Source};
use crate::text::sexp;

macro_rules! embedded {
    ($($topic:literal)*) => {
        &[$((concat!("rules/", $topic, ".rules"), include_str!(concat!("../../rules/", $topic, ".rules")))),*]
    };
}

/// The files of `rules/`, as they were at build time.
pub(super) const SHIPPED: &[(&str, &str)] = embedded!("casts" "narrow" "arithmetic" "logic" "shifts" "compare" "ranges" "bits" "booleans" "select" "intrinsics" "conversions" "formats" "exact" "signs" "discovered");

/// The rules that guide the search. They only propose: every change is proved on its own.
///
/// ```
/// let mut rules = uncast::Rules::shipped();
/// rules.add("my.rules", "(double (add ?x ?x) => (shl ?x 1))")?;
/// assert!(rules.remove("double"));
/// # Ok::<(), uncast::RuleError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Rules(pub(crate) Vec<Rule>, pub(crate) Idioms);

impl Default for Rules {
    fn default() -> Rules {
        Rules(Vec::new(), Idioms::base().clone())
    }
}

impl Rules {
    /// The rules that come with uncast. [`Rules::default`] has none.
    pub fn shipped() -> Rules {
        let mut rules = Rules(Vec::new(), Idioms::shipped().clone());
        for (file, text) in SHIPPED {
            rules.add(file, text).unwrap_or_else(|error| panic!("{error}"));
        }
        rules
    }

    /// Adds the rules in `text`; errors call it `file`. On an error nothing is added.
    pub fn add(&mut self, file: &str, text: &str) -> Result<(), RuleError> {
        let count = self.0.len();
        let mut idioms = None;
        self.read(&Source::new(file, text), &mut idioms).inspect_err(|_| self.0.truncate(count))?;
        self.1 = idioms.unwrap_or_else(|| std::mem::take(&mut self.1));
        Ok(())
    }

    /// Removes the rule called `name`. Returns whether there was one.
    pub fn remove(&mut self, name: &str) -> bool {
        let count = self.0.len() + self.1.idioms.len();
        self.0.retain(|rule| rule.name != name);
        self.1.idioms.retain(|idiom| idiom.name != name);
        self.0.len() + self.1.idioms.len() < count
    }

    /// A name may recur in a later file, so that a rule which joins the shipped ones breaks no user's file.
    /// `idioms` becomes a copy of the set's own, with those of the file, if that has any.
    fn read(&mut self, source: &Source, idioms: &mut Option<Idioms>) -> Result<(), RuleError> {
        let forms = sexp::read(source.text()).map_err(|fault| source.error(fault.span, fault.message, None))?;
        let mut names = rustc_hash::FxHashSet::default();
        for form in forms {
            let located = |from: usize, mistake: Mistake| {
                source.error(source.find(&(from..form.span.end), &mistake.word), mistake.message, None)
            };
            let mut members = Vec::new();
            family(&form.sexp, &form.sexp, &mut members).map_err(|mistake| located(form.span.start, mistake))?;
            for (member, spelled) in members {
                if Idioms::reads(&member) {
                    let all = idioms.get_or_insert_with(|| self.1.clone());
                    let count = all.idioms.len();
                    all.read(&member, source, form.span.clone(), false).map_err(|it| located(form.span.start, it))?;
                    if let Some(idiom) = all.idioms.get(count).filter(|idiom| !names.insert(idiom.name.clone())) {
                        return Err(idiom.error(format!("another rule of this file is called `{}`", idiom.name), None));
                    }
                    continue;
                }
                let span = source.find(&form.span, &spelled);
                let rule = check(&member, source, span.clone()).map_err(|mistake| located(span.start, mistake))?;
                if !names.insert(rule.name.clone()) {
                    return Err(rule.error(format!("another rule of this file is called `{}`", rule.name), None));
                }
                self.0.push(rule);
            }
        }
        Ok(())
    }
}
