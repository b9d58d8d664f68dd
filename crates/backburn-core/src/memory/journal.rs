//! The events of one step, written down so that it can be rehearsed.
//!
//! An op causes a dozen events, and the journal lives beside the activations. So it is a string of variable-length
//! numbers, a twentieth of the size of the events themselves.

use alloc::vec::Vec;
use core::hash::{Hash, Hasher};
use core::iter;

use super::Region;
use super::planner::{EntryKind, Event, Id, Spec};

/// Ids count from `origin`, and events about older entries are left out.
#[derive(Default)]
pub(super) struct Journal {
    origin: Id,
    bytes: Vec<u8>,
    /// The regions that events name, by their place here plus one.
    regions: Vec<Region>,
    /// A step without end is not worth the memory of its journal.
    pub overflowed: bool,
}

impl Journal {
    const LONGEST: usize = 1 << 22;

    pub fn starting_at(origin: Id) -> Self {
        Self { origin, ..Self::default() }
    }

    pub fn write(&mut self, event: &Event) {
        if self.bytes.len() >= Self::LONGEST {
            *self = Self { overflowed: true, ..Self::starting_at(self.origin) };
        }
        if self.overflowed {
            return;
        }
        match *event {
            Event::Hold(bytes) => self.put([0, bytes as u64]),
            Event::Release(bytes) => self.put([1, bytes as u64]),
            Event::Lock(id) => self.put_about(2, id, None),
            Event::Unlock(id) => self.put_about(3, id, None),
            Event::Unread(id) => self.put_about(4, id, None),
            Event::Fetch(id) => self.put_about(5, id, None),
            Event::Read(id, ref region) => self.put_about(6, id, Some(region)),
            Event::Step(id, ref region) => self.put_about(7, id, Some(region)),
            Event::Admit(id, ref spec) => self.put_admission(id, spec),
        }
    }

    /// The events as a planner would get them that knows nothing of older entries.
    pub fn events(&self) -> impl Iterator<Item = Event> {
        let mut bytes = self.bytes.iter();
        iter::from_fn(move || {
            let mut next = || take_number(&mut bytes);
            let region = |number: u64| number.checked_sub(1).map(|place| self.regions[place as usize].clone());
            Some(match [next()?, next()?] {
                [0, bytes] => Event::Hold(bytes as usize),
                [1, bytes] => Event::Release(bytes as usize),
                [2, id] => Event::Lock(id),
                [3, id] => Event::Unlock(id),
                [4, id] => Event::Unread(id),
                [5, id] => Event::Fetch(id),
                [6, id] => Event::Read(id, region(next()?)),
                [7, id] => Event::Step(id, region(next()?)),
                [_, id] => {
                    let (region, bytes, workspace, cost) =
                        (region(next()?), next()? as usize, next()? as usize, next()?);
                    let kind = match [next()?, next()?] {
                        [0, _] => EntryKind::Source,
                        [1, _] => EntryKind::Computed,
                        [2, _] => EntryKind::Converted,
                        [3, _] => EntryKind::View,
                        [_, rest] => EntryKind::Stowable { rest: rest as usize },
                    };
                    let overwrites = Some(id - next()?).filter(|&input| input != id);
                    let inputs = (0..next()?).map(|_| Some(id - next()?)).collect::<Option<_>>()?;
                    Event::Admit(id, Spec { bytes, workspace, cost, kind, inputs, overwrites, region })
                }
            })
        })
    }

    fn put_about(&mut self, tag: u64, id: Id, region: Option<&Option<Region>>) {
        let Some(id) = id.checked_sub(self.origin) else { return };
        let region = region.map(|region| self.number_of(region.as_ref()));
        self.put([tag, id].into_iter().chain(region));
    }

    fn put_admission(&mut self, id: Id, spec: &Spec) {
        self.put_about(8, id, Some(&spec.region));
        let origin = self.origin;
        let inputs = || spec.inputs.iter().filter(|&&input| input >= origin).map(|input| id - input);
        let count = inputs().count() as u64;
        let [kind, rest] = match spec.kind {
            EntryKind::Source => [0, 0],
            EntryKind::Converted => [2, 0],
            EntryKind::View if count > 0 => [3, 0],
            EntryKind::Computed | EntryKind::View => [1, 0],
            EntryKind::Stowable { rest } | EntryKind::Stowed { rest } => [4, rest as u64],
        };
        let overwrites = spec.overwrites.filter(|&input| input >= origin).map_or(0, |input| id - input);
        self.put([spec.bytes as u64, spec.workspace as u64, spec.cost, kind, rest, overwrites, count]);
        self.put(inputs());
    }

    fn number_of(&mut self, region: Option<&Region>) -> u64 {
        let Some(region) = region else { return 0 };
        if self.regions.last() != Some(region) {
            self.regions.push(region.clone());
        }
        self.regions.len() as u64
    }

    /// Seven bits to a byte, lowest first. The eighth says that more follow.
    fn put(&mut self, numbers: impl IntoIterator<Item = u64>) {
        for mut number in numbers {
            while number >= 0x80 {
                self.bytes.push(number as u8 | 0x80);
                number >>= 7;
            }
            self.bytes.push(number as u8);
        }
    }
}

fn take_number<'a>(bytes: &mut impl Iterator<Item = &'a u8>) -> Option<u64> {
    let mut number = 0;
    for (place, byte) in bytes.enumerate() {
        number |= u64::from(byte & 0x7f) << (7 * place);
        if byte & 0x80 == 0 {
            return Some(number);
        }
    }
    None
}

impl Hash for Journal {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.bytes, &self.regions).hash(state);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_come_back_with_their_ids_counted_from_the_origin() {
        let spec = |inputs: &[Id], kind| Spec {
            inputs: inputs.into(),
            overwrites: inputs.get(1).copied(),
            workspace: 7,
            ..Spec::new(usize::MAX, (kind, 300))
        };
        let events = |origin: Id, older: &[Id], view| {
            let (first, second) = (origin, origin + (1 << 40));
            [
                Event::Admit(first, spec(older, view)),
                Event::Admit(second, spec(&[first, first], EntryKind::Stowable { rest: 128 })),
                Event::Read(second, None),
                Event::Hold(0),
                Event::Step(first, None),
                Event::Fetch(second),
                Event::Lock(first),
                Event::Unlock(first),
                Event::Unread(second),
                Event::Release(127),
            ]
        };
        let mut journal = Journal::starting_at(1000);
        journal.write(&Event::Lock(999));
        events(1000, &[999], EntryKind::View).iter().for_each(|event| journal.write(event));
        assert!(journal.events().eq(events(0, &[], EntryKind::Computed)));
    }
}
