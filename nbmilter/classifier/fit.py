"""From lessons to a model. The same lessons give the same model, in whatever order they come.

1. One pass teaches the labels in turn, in the order of their digests, which has nothing to do with
   time. A lesson weighs what it has to teach: nothing if the model is already sure of it, and
   little if it is sure of the opposite, since then the label is more often wrong than the model.
2. A sample is scored as strangers' mail would be, with all that came from the same list or domain
   taken out. Those margins set the threshold.
3. A correction that the model still gets wrong is pressed home, so that nobody has to make it
   twice.

Features are read as they are needed, because a full ledger's would not fit in memory.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple, TypeVar

import numpy as np

from nbmilter.classifier.bayes import FIELD_WEIGHTS, FULL_WEIGHT, Counts
from nbmilter.classifier.calibration import Calibration, FieldMargins, calibrate
from nbmilter.classifier.example import Copy
from nbmilter.classifier.features import FIELD_SHIFT, TEXT_FIELDS, Features, Field
from nbmilter.classifier.model import Model
from nbmilter.labels import Label

# A lesson's weight, by its margin towards its own label. In between, it follows a straight line.
_MARGINS = np.array([-9.0, -1.0, 5.0, 13.0])
_WEIGHTS = FULL_WEIGHT * np.array([0.02, 1, 1, 0])

_COVERAGE = 0.8  # of each label's lessons must have a field before it has a say
_SAMPLE = 1500  # lessons of each label that set the threshold
_LARGEST_GROUP = 0.25  # of a label. The site will not be without so large a source.
_CLEARANCE = {Label.SPAM: 1.0, Label.HAM: 3.0}  # of a correction from the threshold
_PRESSURES = [FULL_WEIGHT << doubling for doubling in range(10)]
_RARE = 1 / 128  # a feature is pressed if the other label has at most this much of the pressure
_NEARLY = 2.0  # pressing one correction can undo another that is no further clear than this

Item = TypeVar("Item")
Reader = Callable[[Sequence[bytes]], Iterator[Features]]  # from copies' keys, in the same order


class Lesson(NamedTuple):
    copy: Copy
    label: Label
    is_correction: bool = False  # a person said that the filter was wrong


class Group(NamedTuple):
    """Lessons to take out of a model, and lessons to score meanwhile."""

    left_out: Sequence[Lesson]
    scored: Sequence[Lesson]


def fit(lessons: Iterable[Lesson], read: Reader) -> Model:
    taught = Taught(lessons, read)
    counted = {label: len(own) for label, own in taught.by_label.items()}
    if not all(counted.values()):
        return Model(taught.counts, counted)
    ham, spam = taught.as_strangers(_SAMPLE).values()
    ham_origins = len({lesson.copy.origin for lesson in taught.by_label[Label.HAM]})
    calibration = calibrate(ham, spam, (counted[Label.HAM], counted[Label.SPAM]), ham_origins)
    taught.press_corrections(calibration)
    return Model(taught.counts, counted, calibration)


def teach(counts: Counts, label: Label, features: Features) -> int:
    """Add one lesson, and return the weight that it got."""
    return counts.teach(label, features, _weight)


def _weight(margin: float) -> int:
    return round(float(np.interp(margin, _MARGINS, _WEIGHTS)))


def spread(items: Sequence[Item], most: int) -> Sequence[Item]:
    """At most so many, evenly from the first to the last."""
    if len(items) <= most:
        return items
    return [items[turn * len(items) // most] for turn in range(most)]


class Taught:
    """The counts after one pass over some lessons, and the weight that each lesson got."""

    def __init__(self, lessons: Iterable[Lesson], read: Reader) -> None:
        self._read = read
        by_digest = sorted(set(lessons), key=lambda lesson: (lesson.copy.digest, lesson.copy.key))
        self.by_label = {label: [x for x in by_digest if x.label is label] for label in Label}
        self._lessons = _interleaved(self.by_label.values())
        fields = min(map(_fields_covered, self.by_label.values()))
        self.counts = Counts(field_weights=list(FIELD_WEIGHTS.values())[:fields])
        self._weights: dict[Lesson, int] = {}
        for lesson, features in self._with_features(self._lessons):
            if weight := teach(self.counts, lesson.label, features):
                self._weights[lesson] = weight

    def held_out(self, groups: Sequence[Group]) -> Iterator[FieldMargins]:
        """For each group, the margins of its `scored`."""
        groups = [
            Group([x for x in left_out if x in self._weights], scored)
            for left_out, scored in groups
        ]
        stream = self._with_features([x for group in groups for part in group for x in part])
        for left_out, scored in groups:
            absent = list(islice(stream, len(left_out)))
            self._add(absent, times=-1)
            rows = [self.counts.field_margins(found) for _, found in islice(stream, len(scored))]
            self._add(absent, times=1)
            yield np.array(rows).reshape(-1, len(Field))

    def as_strangers(self, most: int) -> dict[Label, FieldMargins]:
        """The margins of a sample of each label, each without the other lessons from its source."""
        sources = _sources(self.by_label)
        members, sampled = defaultdict(list), defaultdict(list)
        for lesson in self._lessons:
            members[sources[lesson]].append(lesson)
        for own in self.by_label.values():
            for lesson in spread(own, most):
                sampled[sources[lesson]].append(lesson)
        groups = [Group(members[source], scored) for source, scored in sampled.items()]
        margins = np.concatenate(list(self.held_out(groups)))
        labels = np.array([lesson.label for group in groups for lesson in group.scored])
        return {label: margins[labels == label] for label in Label}

    def press_corrections(self, calibration: Calibration) -> None:
        """Add weight until each is clear of the threshold.

        It goes only to those features of the text that the other label hardly has. Another copy
        will share them, and little other mail, which matters if the correction was a slip. Ham that
        its headers alone would flag is pressed in those too.
        """

        def shortfall(label: Label, features: Features) -> float:
            margin = calibration.margin(self.counts.field_margins(features))
            return _CLEARANCE[label] - label.sign * (margin - calibration.threshold)

        def pressed_fields(label: Label, features: Features) -> Sequence[Field]:
            margins = self.counts.field_margins(features)
            by_headers = label is Label.HAM and calibration.margin(margins) > sum(margins)
            return list(Field) if by_headers else TEXT_FIELDS

        corrections = self._with_features([x for x in self._weights if x.is_correction])
        close = [
            (x.label, found) for x, found in corrections if shortfall(x.label, found) > -_NEARLY
        ]
        totals = dict(self.counts.totals)
        for weight in _PRESSURES:
            for label, features in close:
                if shortfall(label, features) > 0:
                    is_rare = self.counts.under(label.other, features) <= weight * _RARE
                    is_wanted = np.isin(features >> FIELD_SHIFT, pressed_fields(label, features))
                    self.counts.add(label, features[is_rare & is_wanted], weight)
                    self.counts.totals |= totals  # or the margins of all other mail would shift

    def _with_features(self, lessons: Sequence[Lesson]) -> Iterator[tuple[Lesson, Features]]:
        return zip(lessons, self._read([lesson.copy.key for lesson in lessons]), strict=True)

    def _add(self, lessons: Iterable[tuple[Lesson, Features]], times: int) -> None:
        for lesson, features in lessons:
            self.counts.add(lesson.label, features, times * self._weights[lesson])


def _interleaved(lists: Iterable[Sequence[Lesson]]) -> list[Lesson]:
    """Evenly, because a run of one label would make the model too sure of it."""
    turns = [((at + 0.5) / len(own), lesson) for own in lists for at, lesson in enumerate(own)]
    return [lesson for _, lesson in sorted(turns, key=lambda turn: turn[0])]


def _fields_covered(lessons: Sequence[Lesson]) -> int:
    """A lesson from an older release lacks the newer fields. If mostly one label had them, they
    would speak for that label on all mail.
    """
    fields = sorted((lesson.copy.fields for lesson in lessons), reverse=True)
    return fields[int(_COVERAGE * len(fields))] if fields else len(Field)


def _sources(by_label: dict[Label, list[Lesson]]) -> dict[Lesson, bytes]:
    """Each lesson's list or domain. If that is too large, its sender, or failing that itself."""
    too_large = {
        name
        for own in by_label.values()
        for name, size in Counter(n for x in own for n in (x.copy.origin, x.copy.sender)).items()
        if size > _LARGEST_GROUP * len(own)
    }
    return {
        x: next((n for n in (x.copy.origin, x.copy.sender) if n and n not in too_large), x.copy.key)
        for own in by_label.values()
        for x in own
    }
