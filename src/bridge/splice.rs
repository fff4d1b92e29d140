//! Builds the instructions of a proved rewrite in the IR. Trusted.

use smallvec::SmallVec;

use crate::fragment::Def;
use crate::llvm::Analyses;
use crate::llvm::Draft;
use crate::llvm::Val;
use crate::smt::Proved;

/// The value of each result, built so that it can be used before the instruction at its `places`.
///
/// `values` is the IR that the proved fragment was lifted from. New instructions take their source
/// location from `origins`, and a vector its lanes from the first of those. `None` if something cannot
/// stand where it is needed.
pub fn build(
    draft: &mut Draft,
    analyses: &Analyses,
    (proved, values): (&Proved, &[Option<Val>]),
    places: &[Val],
    origins: &[Val],
) -> Option<Vec<Val>> {
    let (fragment, rewrite) = (proved.fragment(), proved.rewrite());
    let cones: Vec<_> = rewrite.results.iter().map(|&result| rewrite.cone(fragment, &[result])).collect();
    let mut built: Vec<Option<Val>> = values.iter().copied().chain(rewrite.values.iter().map(|_| None)).collect();
    for id in rewrite.cone(fragment, &rewrite.results) {
        if built[id.index()].is_some() {
            continue;
        }
        let value = rewrite.get(fragment, id);
        let ty = origins[0].ty().resized(value.width(), value.is_vector());
        built[id.index()] = Some(match &value.def {
            Def::Input { .. } => return None,
            Def::Constant(lanes) => ty.constant(lanes),
            Def::Inst(inst) => {
                let users: SmallVec<[usize; 2]> = (0..places.len()).filter(|&root| cones[root].contains(&id)).collect();
                let place = users.iter().map(|&root| places[root]).reduce(|a, b| analyses.common_dominator(a, b))?;
                let args: SmallVec<[Val; 3]> = inst.args.iter().map(|arg| built[arg.index()]).collect::<Option<_>>()?;
                // Shared code runs on more paths than any one root does.
                let is_speculated = users.iter().any(|&root| places[root] != place);
                let is_deeper = users.iter().any(|&root| analyses.is_deeper(place, places[root]));
                let has_room = place.block()?.first_place().is_some();
                if (is_speculated && inst.op.is_division()) || is_deeper || !has_room {
                    return None;
                }
                args.iter().all(|&arg| analyses.dominates(arg, place)).then_some(())?;
                draft.instruction((inst.op, inst.flags), ty, &args, place, origins[users[0]])
            }
        });
    }
    let usable = |(result, &place): (&crate::fragment::ValueId, &Val)| {
        built[result.index()].filter(|&value| value == place || analyses.dominates(value, place))
    };
    rewrite.results.iter().zip(places).map(usable).collect()
}
