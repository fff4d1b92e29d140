//! Puts the bytes of one register together from those of others.
//!
//! The back end lowers each shuffle of two registers as it sees fit. So this only has to find a good tree of them, and
//! to guess what each will cost.

use smallvec::{SmallVec, smallvec};

use super::super::machine::HALF;
use super::super::plan::{PartId, SECOND, Size, Step, Way};
use super::Selector;
use crate::rules::idioms::Move;

/// The widths of lanes in bytes, the widest first.
const GRAINS: [usize; 4] = [8, 4, 2, 1];

/// What one byte of a register is to hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Byte {
    Any,
    Zero,
    /// This byte of a part that is one register.
    Of(PartId, u8),
}

impl Byte {
    pub fn plus(self, distance: u8) -> Byte {
        if let Byte::Of(part, at) = self { Byte::Of(part, at + distance) } else { self }
    }

    fn source(self) -> Option<(PartId, usize)> {
        if let Byte::Of(part, at) = self { Some((part, at.into())) } else { None }
    }
}

/// In the order in which they first occur.
fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> SmallVec<[T; 4]> {
    let mut found = SmallVec::new();
    for item in items {
        if !found.contains(&item) {
            found.push(item);
        }
    }
    found
}

fn sources(wanted: &[Byte]) -> SmallVec<[PartId; 4]> {
    distinct(wanted.iter().filter_map(|byte| Some(byte.source()?.0)))
}

/// The first byte of each lane of `grain` bytes, if all lanes are whole lanes of the sources.
fn lanes_of(wanted: &[Byte], grain: usize) -> Option<SmallVec<[Byte; SECOND]>> {
    let first = |lane: &[Byte]| {
        let mut firsts = lane.iter().enumerate().filter(|it| *it.1 != Byte::Any).map(|(at, &byte)| match byte {
            Byte::Of(part, from) => (usize::from(from) % grain == at).then(|| Byte::Of(part, from - at as u8)),
            other => Some(other),
        });
        let first = firsts.next().unwrap_or(Some(Byte::Any))?;
        firsts.all(|other| other == Some(first)).then_some(first)
    };
    wanted.chunks(grain).map(first).collect()
}

/// For a byte of the result, the operand and the byte that interleaving the low or the high lanes puts there.
fn zip(grain: usize, is_high: bool, at: usize) -> (usize, usize) {
    let lane = at % HALF / grain;
    (lane % 2, at - at % HALF + usize::from(is_high) * HALF / 2 + lane / 2 * grain + at % grain)
}

impl Selector<'_, '_> {
    pub(super) fn zeros(&mut self, bytes: usize) -> PartId {
        self.constant(&[0], 8, Size::one(bytes))
    }

    fn bytes_of(&self, part: PartId) -> usize {
        self.plan.parts[part].size.bytes
    }

    pub(super) fn arrange(&mut self, wanted: &[Byte]) -> PartId {
        if let Some(&known) = self.arranged.get(wanted) {
            return known;
        }
        self.work += wanted.len() / 4;
        let stays = |(at, byte): (usize, &Byte)| {
            byte.source().is_none_or(|(part, from)| self.bytes_of(part) == wanted.len() && from / HALF == at / HALF)
        };
        let part = if wanted.iter().enumerate().all(stays) {
            self.within_halves(wanted)
        } else {
            let ways = [self.permuted_first(wanted), self.permuted_last(wanted), Some(self.by_halves(wanted))];
            self.plan.any_of(ways.into_iter().flatten()).expect("halves can always be moved")
        };
        self.arranged.insert(wanted.into(), part);
        part
    }

    /// `place` gives the operand and its byte for each byte of the result. Each operand is paid for in `share`.
    fn shuffle(
        &mut self,
        operands: [PartId; 2],
        bytes: usize,
        cost: f32,
        share: f32,
        place: impl Fn(usize) -> (usize, usize),
    ) -> PartId {
        let mask = (0..bytes).map(place).map(|(operand, at)| (operand * SECOND + at) as u8).collect();
        let operands = distinct(operands.into_iter()).into_iter().map(|part| (part, share));
        self.plan.part(Size::one(bytes), Way::new(Step::Shuffle(mask), cost, operands))
    }

    /// One shuffle of at most two sources, zeros included. The bytes that may be anything follow their neighbours, or
    /// the other half, so that the back end sees the widest lanes.
    fn as_wanted(&mut self, wanted: &[Byte], cost: f32) -> PartId {
        let mut operands = sources(wanted);
        operands.extend(wanted.contains(&Byte::Zero).then(|| self.zeros(wanted.len())));
        let (grain, lanes) =
            GRAINS.into_iter().find_map(|grain| Some((grain, lanes_of(wanted, grain)?))).expect("bytes");
        let sizes: SmallVec<[usize; 2]> = operands.iter().map(|&part| self.bytes_of(part)).collect();
        let given = |at: usize| match lanes[at / grain] {
            Byte::Of(part, from) => Some((usize::from(part != operands[0]), usize::from(from) + at % grain)),
            Byte::Zero => Some((operands.len() - 1, at)),
            Byte::Any => None,
        };
        let mirrored = |at: usize| {
            given(Some(at ^ HALF).filter(|&other| other < wanted.len())?).map(|(it, from)| (it, from ^ HALF))
        };
        let place = |at: usize| {
            let (operand, from) = given(at).or_else(|| mirrored(at)).unwrap_or((0, at));
            (operand, from % sizes[operand])
        };
        self.shuffle([operands[0], operands[operands.len() - 1]], wanted.len(), cost, 1.0, place)
    }

    /// Moves the halves that are needed to where they are needed, and then the bytes within them.
    fn by_halves(&mut self, wanted: &[Byte]) -> PartId {
        let half_of = |byte: &Byte| byte.source().map(|(part, from)| (part, from / HALF));
        let mut needs: SmallVec<[_; 2]> =
            wanted.chunks(HALF).map(|half| distinct(half.iter().filter_map(half_of))).collect();
        let mut moved = SmallVec::<[(usize, (PartId, usize), PartId); 8]>::new();
        if let [low, high] = &mut needs[..] {
            for whole in low.clone().into_iter().filter(|it| it.1 == 0).map(|it| it.0) {
                if high.contains(&(whole, 1)) {
                    moved.extend([0, 1].map(|side| (side, (whole, side), whole)));
                    low.retain(|it| *it != (whole, 0));
                    high.retain(|it| *it != (whole, 1));
                }
            }
        }
        for at in 0..needs.iter().map(SmallVec::len).max().unwrap_or(0) {
            let halves: SmallVec<[_; 2]> = needs.iter().map(|own| own.get(at).copied()).collect();
            let joined = self.halves(&halves);
            moved.extend(halves.into_iter().enumerate().filter_map(|(side, half)| Some((side, half?, joined))));
        }
        let byte = |(at, &byte): (usize, &Byte)| match moved
            .iter()
            .find(|it| it.0 == at / HALF && Some(it.1) == half_of(&byte))
        {
            Some(&(side, _, joined)) => {
                Byte::Of(joined, (side * HALF + byte.source().map_or(0, |it| it.1) % HALF) as u8)
            }
            None => byte,
        };
        self.arrange(&wanted.iter().enumerate().map(byte).collect::<Vec<_>>())
    }

    /// A register of these halves of parts.
    fn halves(&mut self, halves: &[Option<(PartId, usize)>]) -> PartId {
        let (bytes, some) = (halves.len() * HALF, *halves.iter().flatten().next().expect("a half"));
        let is_in_place = halves.iter().enumerate().all(|(side, half)| half.is_none_or(|half| half == (some.0, side)));
        if is_in_place && self.bytes_of(some.0) == bytes {
            return some.0;
        }
        let [low, high] = [0, halves.len() - 1].map(|side| halves[side].unwrap_or(some));
        let loaded = |part: PartId| match self.plan.parts[part].ways[0].step {
            Step::Load { window, offset, bytes } if bytes as usize == HALF => Some((window, offset)),
            _ => None,
        };
        let cost = match (loaded(low.0), loaded(high.0)) {
            _ if is_in_place => 0.0,
            (Some((window, offset)), Some(next)) if next == (window, offset + HALF as u32) => {
                return self.load((window, offset, bytes as u32));
            }
            (_, Some(_)) => self.machine.cost(Move::Halves) / 2.0,
            _ => self.machine.cost(Move::Halves),
        };
        let place = |at: usize| {
            if at < HALF { (0, low.1 * HALF + at) } else { (usize::from(low.0 != high.0), high.1 * HALF + at - HALF) }
        };
        self.shuffle([low.0, high.0], bytes, cost, 1.0, place)
    }

    fn cost_across_halves(&self, grain: usize) -> f32 {
        self.machine.cost(if grain == 8 { Move::Halves } else { Move::Permute })
    }

    /// For one source: brings the words that each half needs into it.
    fn permuted_first(&mut self, wanted: &[Byte]) -> Option<PartId> {
        let [source] = sources(wanted)[..] else { return None };
        if wanted.len() == HALF || lanes_of(wanted, HALF).is_some() {
            return None;
        }
        if let Some(grain) =
            [8, 4].into_iter().find(|&grain| !wanted.contains(&Byte::Zero) && lanes_of(wanted, grain).is_some())
        {
            return Some(self.as_wanted(wanted, self.cost_across_halves(grain)));
        }
        let (grain, words) = [8, 4].into_iter().find_map(|grain| {
            let words = |half: &[Byte]| {
                let mut words = distinct(half.iter().filter_map(|byte| Some(byte.source()?.1 / grain)));
                words.sort_unstable();
                words
            };
            let words: SmallVec<[_; 2]> = wanted.chunks(HALF).map(words).collect();
            words.iter().all(|own| own.len() * grain <= HALF).then_some((grain, words))
        })?;
        let first = |at: usize| {
            words[at / HALF]
                .get(at % HALF / grain)
                .map_or(Byte::Any, |word| Byte::Of(source, (word * grain + at % grain) as u8))
        };
        let permuted =
            self.as_wanted(&(0..wanted.len()).map(first).collect::<Vec<_>>(), self.cost_across_halves(grain));
        let then = |(at, &byte): (usize, &Byte)| {
            let Some((_, from)) = byte.source() else { return byte };
            let word = words[at / HALF].iter().position(|&word| word == from / grain).expect("it was brought");
            Byte::Of(permuted, (at - at % HALF + word * grain + from % grain) as u8)
        };
        Some(self.arrange(&wanted.iter().enumerate().map(then).collect::<Vec<_>>()))
    }

    /// Makes each word in the half that has its bytes, and then moves the words.
    fn permuted_last(&mut self, wanted: &[Byte]) -> Option<PartId> {
        let sources = sources(wanted);
        if sources.iter().any(|&part| self.bytes_of(part) == HALF) || lanes_of(wanted, HALF).is_some() {
            return None;
        }
        let (grain, inner, places) = [8, 4].into_iter().find_map(|grain| {
            let (mut inner, mut filled, mut places) = (vec![Byte::Any; SECOND], [0, HALF], Vec::new());
            for word in wanted.chunks(grain) {
                let side = match distinct(word.iter().filter_map(|byte| Some(byte.source()?.1 / HALF)))[..] {
                    [] if !word.contains(&Byte::Zero) => {
                        places.push(None);
                        continue;
                    }
                    [side] if filled[side] < (side + 1) * HALF => side,
                    _ => return None,
                };
                inner[filled[side]..][..grain].copy_from_slice(word);
                places.push(Some(filled[side]));
                filled[side] += grain;
            }
            Some((grain, inner, places))
        })?;
        let inner = self.arrange(&inner);
        let last =
            |at: usize| places[at / grain].map_or(Byte::Any, |first| Byte::Of(inner, (first + at % grain) as u8));
        Some(self.as_wanted(&(0..wanted.len()).map(last).collect::<Vec<_>>(), self.cost_across_halves(grain)))
    }

    /// For sources of the register's size whose bytes stay in their halves.
    fn within_halves(&mut self, wanted: &[Byte]) -> PartId {
        let (sources, has_zeros) = (sources(wanted), wanted.contains(&Byte::Zero));
        let distances =
            distinct(wanted.iter().enumerate().filter_map(|(at, byte)| Some(byte.source()?.1.wrapping_sub(at))));
        let is_in_place = distances[..] == [0];
        match sources[..] {
            [] => return self.zeros(wanted.len()),
            [only] if is_in_place && !has_zeros => return only,
            _ => {}
        }
        if let ([source], [distance]) = (&sources[..], &distances[..])
            && let Some(part) = self.by_shift(wanted, *source, *distance)
        {
            return part;
        }
        let are_two = sources.len() + usize::from(has_zeros) <= 2;
        if are_two
            && !is_in_place
            && let Some(part) = self.by_pattern(wanted, &sources)
        {
            return part;
        }
        let cost_if = |holds: bool, what: Move| self.machine.can(what).filter(|_| holds);
        let has_grain = |grain: usize| lanes_of(wanted, grain).is_some();
        if sources.len() == 1 {
            let shifts = if is_in_place { 1.0 } else { 2.0 };
            let costs = [
                cost_if(distances.len() == 1, Move::Shift).map(|cost| shifts * cost),
                cost_if(!has_zeros && has_grain(4), Move::Words),
                cost_if(!has_zeros && has_grain(2), Move::Shorts),
            ];
            return self.as_wanted(wanted, costs.into_iter().flatten().fold(self.machine.cost(Move::Bytes), f32::min));
        } else if are_two && is_in_place {
            return self.as_wanted(wanted, self.machine.cost(Move::Blend) * if has_grain(2) { 1.0 } else { 1.5 });
        }
        let is_from_one = |quarter: &[Byte]| self::sources(quarter).len() <= 1;
        let takes_words = are_two && has_grain(4) && wanted.chunks(HALF / 2).all(is_from_one);
        let at_once = cost_if(takes_words, Move::Words).or(cost_if(are_two, Move::BytesOfTwo));
        let mut ways: SmallVec<[PartId; 3]> = at_once.map(|cost| self.as_wanted(wanted, cost)).into_iter().collect();
        if are_two {
            ways.extend(self.merged_first(wanted, [sources[0], sources[1]]));
        }
        ways.extend(self.zipped_last(wanted, sources.len()));
        if ways.is_empty() || (are_two && at_once.is_none()) {
            ways.push(self.blended_last(wanted, &sources));
        }
        self.plan.any_of(ways).expect("there is a way")
    }

    /// One shift of lanes of any width, which takes each byte from `distance` further up.
    fn by_shift(&mut self, wanted: &[Byte], source: PartId, distance: usize) -> Option<PartId> {
        let shifted = |grain: usize| {
            let byte = |at: usize| match at.wrapping_add(distance) {
                from if from / grain == at / grain => Byte::Of(source, from as u8),
                _ => Byte::Zero,
            };
            (0..wanted.len()).map(byte).collect::<Vec<_>>()
        };
        let gives =
            |all: &Vec<Byte>| wanted.iter().zip(all).all(|(&wanted, &byte)| wanted == Byte::Any || wanted == byte);
        let all = [2, 4, 8].into_iter().filter(|_| distance != 0).map(shifted).find(gives)?;
        Some(self.as_wanted(&all, self.machine.can(Move::Shift)?))
    }

    /// One of the moves whose mask is fixed, of two sources or of one and zeros.
    fn by_pattern(&mut self, wanted: &[Byte], sources: &[PartId]) -> Option<PartId> {
        let zeros = self.zeros(wanted.len());
        let other = if wanted.contains(&Byte::Zero) { zeros } else { sources[sources.len() - 1] };
        let orders: SmallVec<[[PartId; 2]; 2]> = smallvec![[sources[0], other], [other, sources[0]]];
        let mut attempt = |what: Move, share: f32, place: &dyn Fn(usize) -> (usize, usize)| {
            let cost = self.machine.can(what)?;
            let gives = |operands: &[PartId; 2]| {
                wanted.iter().enumerate().all(|(at, &byte)| match byte {
                    Byte::Any => true,
                    Byte::Zero => operands[place(at).0] == zeros,
                    Byte::Of(part, from) => (part, from.into()) == (operands[place(at).0], place(at).1),
                })
            };
            let operands = orders.iter().copied().find(gives)?;
            let second = usize::from(operands[0] != operands[1]);
            Some(self.shuffle(operands, wanted.len(), cost, share, |at| (place(at).0 * second, place(at).1)))
        };
        for (grain, is_high) in GRAINS.into_iter().flat_map(|grain| [(grain, false), (grain, true)]) {
            let unzip = |at: usize| {
                (at / (HALF / 2), (at % (HALF / 2) / grain * 2 + usize::from(is_high)) * grain + at % grain)
            };
            let found =
                attempt(Move::Zip, 0.5, &|at| zip(grain, is_high, at)).or_else(|| attempt(Move::Unzip, 0.5, &unzip));
            if found.is_some() {
                return found;
            }
        }
        let (at, from) = wanted.iter().enumerate().find_map(|(at, byte)| Some((at, byte.source()?.1)))?;
        let by = (from + SECOND - at) % HALF;
        attempt(Move::Align, 1.0, &|at| ((at % HALF + by) / HALF, at - at % HALF + (at + by) % HALF))
    }

    /// Gets all the bytes of two sources into one register, by a blend or by interleaving, and then orders them.
    fn merged_first(&mut self, wanted: &[Byte], [a, b]: [PartId; 2]) -> Option<PartId> {
        let mut blend = vec![Byte::Any; wanted.len()];
        let mut claim = |byte: Byte| {
            let Some((_, from)) = byte.source() else { return true };
            [Byte::Any, byte].contains(&std::mem::replace(&mut blend[from], byte))
        };
        let are_apart = wanted.iter().all(|&byte| claim(byte));
        let quarters = distinct(wanted.iter().filter_map(|byte| Some(byte.source()?.1 % HALF / (HALF / 2))));
        let merged = match quarters[..] {
            _ if are_apart => blend,
            [quarter] => (0..wanted.len())
                .map(|at| zip(8, quarter == 1, at))
                .map(|(it, from)| Byte::Of([a, b][it], from as u8))
                .collect(),
            _ => return None,
        };
        let whole = self.arrange(&merged);
        let place = |&byte: &Byte| match merged.iter().position(|&it| it == byte) {
            Some(at) if byte != Byte::Any => Byte::Of(whole, at as u8),
            _ => byte,
        };
        Some(self.arrange(&wanted.iter().map(place).collect::<Vec<_>>()))
    }

    /// If the even and the odd lanes have different sources, makes each apart and interleaves them. A transposition is a
    /// tree of such steps, each of which chooses by one bit of the lane's index.
    fn zipped_last(&mut self, wanted: &[Byte], count: usize) -> Option<PartId> {
        let is_apart = |&grain: &usize| {
            let [even, odd] = [0, 1].map(|turn| {
                distinct(wanted.chunks(grain).skip(turn).step_by(2).flatten().filter_map(|it| Some(it.source()?.0)))
            });
            !even.is_empty() && !odd.is_empty() && even.iter().all(|part| !odd.contains(part))
        };
        let grain = GRAINS.into_iter().find(is_apart)?;
        let level = count.next_power_of_two().ilog2().min(HALF.ilog2());
        let is_high = wanted.iter().find_map(|byte| byte.source())?.1 >> (HALF.ilog2() - level) & 1 == 1;
        let mut sides = [0, 1].map(|_| vec![Byte::Any; wanted.len()]);
        for (at, &byte) in wanted.iter().enumerate() {
            let (side, from) = zip(grain, is_high, at);
            sides[side][from] = byte;
        }
        let operands = sides.map(|side| self.arrange(&side));
        Some(self.shuffle(operands, wanted.len(), self.machine.cost(Move::Zip), 0.7, |at| zip(grain, is_high, at)))
    }

    /// Puts the bytes of half of the sources in place, and of the other half, and blends the two.
    fn blended_last(&mut self, wanted: &[Byte], sources: &[PartId]) -> PartId {
        let is_second = |byte: Byte| byte.source().is_some_and(|it| !sources[..sources.len() / 2].contains(&it.0));
        let sides = [false, true].map(|side| {
            let own: Vec<Byte> =
                wanted.iter().map(|&byte| if is_second(byte) == side { byte } else { Byte::Any }).collect();
            self.arrange(&own)
        });
        let byte = |(at, &byte): (usize, &Byte)| {
            if byte == Byte::Any { byte } else { Byte::Of(sides[usize::from(is_second(byte))], at as u8) }
        };
        self.arrange(&wanted.iter().enumerate().map(byte).collect::<Vec<_>>())
    }
}
