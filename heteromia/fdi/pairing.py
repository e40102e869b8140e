"""A history and its targets over the same features, and which user each target came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from heteromia.arrays import Floats, Ints
from heteromia.errors import InputError, match_name
from heteromia.fdi.columns import Columns
from heteromia.fdi.noise import Keep, Noise, Redraw, Retain
from heteromia.fdi.noise_fit import RealPairs
from heteromia.fdi.overlap import holders, presence
from heteromia.fdi.profiles import Profiles, to_profiles
from heteromia.fdi.roles import Roles
from heteromia.fdi.settings import Question
from heteromia.names import quoted
from heteromia.runtime import limits
from heteromia.voice import option, setting


@dataclass(frozen=True)
class Pairing:
    history: sparse.csr_array
    targets: sparse.csr_array | None
    """None if a noise model is to make one from each user."""
    truth: Ints
    """Each target's row of the history, or −1 for a newcomer."""
    columns: Columns | None
    """If the data is a table."""
    never_empty: bool = False
    """Each target has a feature of its user, so users of whom nothing was seen may be absent."""
    tells_zero_from_empty: bool = False

    @property
    def rows(self) -> Ints:
        """The users who have a target."""
        return self.truth[self.truth >= 0]

    def noise(self, question: Question, weights: Floats | None = None) -> Noise | None:
        if question.redraw is not None and self.columns:
            return Redraw(question.redraw, self.columns.entries(self.history))
        if question.retain is not None:
            ones = np.ones(self.history.shape[1])
            return Retain(question.retain, ones if weights is None else weights)
        return Keep(question.keep, self.never_empty) if question.keep else None

    def real_pairs(self) -> RealPairs | None:
        if self.targets is None:
            return None
        known = self.targets[self.truth >= 0]
        # What only newcomers have is no bit that a known user's noise could have flipped.
        is_used = (holders(self.history) + holders(known) > 0) | (holders(self.targets) == 0)
        columns = self.columns and replace(
            self.columns, of_feature=self.columns.of_feature[is_used]
        )
        history, known = self.history[:, is_used], known[:, is_used]
        how = self.never_empty, self.tells_zero_from_empty
        return RealPairs(history, self.rows, known, columns, *how)

    def as_presence(self) -> Self:
        targets = None if self.targets is None else presence(self.targets)
        history = presence(self.history)
        return replace(self, history=history, targets=targets, tells_zero_from_empty=False)

    def for_bayes(self, question: Question) -> Self:
        """All that a view tells under the noise model, in the form that `Bayes` needs."""
        if question.retain is not None:
            return self.as_presence()
        if not self.columns:
            return self
        both = sparse.vstack([m for m in (self.history, self.targets) if m is not None], "csr")
        bits, columns = self.columns.by_value(both, fill=question.redraw is not None)
        users = self.history.shape[0]
        targets = None if self.targets is None else bits[users:]
        return replace(self, history=bits[:users], targets=targets, columns=columns)


@dataclass(frozen=True)
class Naming:
    targets: pd.Index
    features: pd.Index
    in_full: Mapping[str, str]
    """Features that bear a column's bare name and stand for its value 1, as users know them."""
    reading: str
    notes: list[str]


def read_pairing(
    history: Any,
    target: Any,
    question: Question,
    layout: str,
    drop: Sequence[str],
    include: Sequence[str],
    named: Roles,
) -> tuple[Pairing, Naming]:
    layout = match_name("layout", layout, ("auto", "long", "wide"))
    as_bits, redraws = question.metric in ("hamming", "bayes"), question.redraw is not None
    known = later = to_profiles(
        history, layout, as_bits, drop, include, every_value=redraws, named=named
    )
    if target is not None:
        later = to_profiles(target, layout, as_bits, like=known, every_value=redraws, named=named)
        if codes := later.codes - known.texts:  # only the target shows that they are no numbers
            like = replace(known, texts=known.texts | codes)
            known = to_profiles(history, layout, as_bits, drop, include, like, redraws, named)
        _check_match(known, later)
    features, truth = known.features.union(later.features), known.users.get_indexer(later.users)
    if (truth < 0).all():
        raise InputError(
            "No user of the target table is in the history, so no link can be checked."
        )
    pairing = Pairing(
        known.over(features),
        None if target is None else later.over(features),
        truth,
        _columns(known, later, features, redraws),
    )
    if pairing.targets is not None:
        kept = pairing.history[pairing.rows].multiply(pairing.targets[truth >= 0]).tocsr()
        pairing = replace(
            pairing,
            never_empty=not later.column_of and bool(np.diff(kept.indptr).all()),
            tells_zero_from_empty=bool(later.with_zeros & later.with_blanks) and not redraws,
        )
    notes = [*dict.fromkeys(known.notes + later.notes), *_cautions(pairing, question)]
    if later.reading != known.reading:
        notes.insert(0, f"The second table was read in another way. {later.reading}")
    if question.keep and known.with_zeros and target is None:
        notes.append(
            "keep takes a 0 for an absent feature. If an adversary can know that a value is 0, "
            f"the ceiling is higher: use {option('--redraw')}, or write a word in place of the 0."
        )
    if odd := sorted(later.texts & {*known.column_of.values()} - known.texts):
        notes.append(
            f"Warning: column {quoted(odd[0])} holds numbers in the history and text in the "
            "target, so its values may not match, and this rate may be too low."
        )
    in_full = {name: f"{name}=1" for name in known.valued + later.valued}
    return pairing, Naming(later.users, features, in_full, known.reading, notes)


def _check_match(known: Profiles, later: Profiles) -> None:
    if known.by_position or later.by_position:
        raise InputError(
            "To be matched, the history and the target each need a column called user, or one "
            f"that {option('--user')} names."
        )
    if known.users.dtype != later.users.dtype or known.features.dtype != later.features.dtype:
        raise InputError(
            "The history and the target must both name their users and features, or neither."
        )


def _columns(known: Profiles, later: Profiles, features: pd.Index, redraws: bool) -> Columns | None:
    if known.column_of and later.column_of:
        of_feature, names = pd.factorize(features.map({**later.column_of, **known.column_of}))
        return Columns(list(names), of_feature)
    if not redraws:
        return None
    if known.layout or later.layout:
        raise InputError(
            f"{setting('redraw')} replaces the cells of a wide table, and this was read as a long "
            f"one. Use {option('--keep')}, or set {option('--layout')} to wide if each row is a "
            "user."
        )
    if len(features) > limits.COLUMNS or len(features) * len(known.users) > limits.REDRAWN_CELLS:
        raise InputError(
            f"{setting('redraw')} takes a matrix as a table, of at most {limits.COLUMNS:,} columns "
            f"and {limits.REDRAWN_CELLS:,} cells. For sparse data use {option('--keep')}."
        )
    return Columns(list(map(str, features)), np.arange(len(features)))


def _cautions(pairing: Pairing, question: Question) -> list[str]:
    notes = []
    if question.metric == "hamming" and (pairing.history.data != 1).any():
        notes.append(
            "hamming counts only which features a user has. To use their values too, choose l1, "
            "l2 or cosine."
        )
    entries = [] if pairing.targets is None else pairing.targets.indices
    if len(entries) and (shared := np.mean(holders(pairing.history)[entries] > 0)) < 0.2:
        notes.append(
            f"Warning: the tables share almost no feature ({100 * shared:.0f}% of the target's "
            "entries). If one spells or codes them differently, this rate is far too low."
        )
    return notes
