"""All that is known about one model: its records, the evidence, and what is decided from it.

It holds no sentence of ours. `report/` makes those from it.
"""

from dataclasses import asdict, dataclass, field, fields, replace
from datetime import UTC, datetime
from math import nan
from typing import Literal, Self

import pandas as pd

from heteromia.evaluation import concerns as kinds
from heteromia.evaluation.concerns import Blocker, Caution, Concern
from heteromia.evaluation.counting import Counted
from heteromia.evaluation.decision import Decision, assess, untested_groups
from heteromia.evaluation.evidence import Evidence, one_row_each
from heteromia.evaluation.expected import Expected
from heteromia.evaluation.proved import Guarantee, survives_a_proof
from heteromia.evaluation.risk import RiskRow
from heteromia.evaluation.secrets import SecretRow, against
from heteromia.evaluation.verdict import Outcome, Verdict
from heteromia.runtime.provenance import versions

Replies = Literal["weights", "gradients", "changes"]
"""What a client returns: its trained weights, its gradient, or the trained less the sent."""
Standing = Literal["setting", "attacked", "counted", "few-people", "unexplained"]


@dataclass(frozen=True)
class ExaminedInputs:
    model: str | None
    """Its class and settings. None for saved predictions."""
    model_sha256: str | None
    """Of its file, or else of its answers on the members."""
    data_sha256: list[str]
    """Of each file, or else of the records' values."""
    model_file: str | None = None
    data_files: list[str] = field(default_factory=list)
    reference_models: int = 0
    seed: int = 0
    is_of_updates: bool = False
    libraries: dict[str, str] = field(default_factory=dict)
    """The versions of the model's own."""
    finished: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    versions: dict[str, str] = field(default_factory=versions)
    label: str | None = None
    """The name of what the model predicts, if it has one."""
    note: str | None = None
    """The user's own text for the page to sign."""
    records_sha256: str | None = None
    """Of the records' values, which is the same whether they came in files or in memory."""
    train: str | None = None
    """The function that fitted the references, as FILE.py:FUNCTION, if it came in a file."""
    train_sha256: str | None = None
    sharing: str = "answers"


@dataclass(frozen=True)
class Reading:
    """How the user's files were read. Columns are as a message shows them."""

    label: str
    columns: list[str]
    """The features, or the saved predictions."""
    is_by_position: bool
    """The model names no columns."""
    notes: list[str]
    """The reader's own, such as on a guessed encoding. They decide nothing."""


@dataclass(frozen=True)
class Utility:
    """Of the model, on the non-members."""

    model: str
    """The name of its class."""
    metric: Literal["auroc", "r2", "concordance"]
    value: float
    accuracy: float | None = None
    baseline_accuracy: float | None = None
    """Of always answering the members' commonest class."""


@dataclass(frozen=True)
class Attacker:
    """What the attacks were given."""

    member_share: float
    references: int = 0
    trained_share: float = nan
    """Of the rows, in each reference."""
    rounds: int = 0
    coordinates: int | None = None
    """How many parameters each round uses, if not all."""
    replies: Replies = "weights"
    sees_only_shared_models: bool = False


@dataclass(frozen=True)
class Held:
    """Something in a model's file that is about single people."""

    where: str
    kind: Literal["rows", "per-person", "rare-values", "small-leaves"]
    people: int


@dataclass(frozen=True)
class Part:
    """The numbers in one place of a model's file that have the same standing."""

    where: str
    numbers: int
    standing: Standing


@dataclass(frozen=True)
class FileFindings:
    held: list[Held]
    parts: list[Part]
    notes: list[str]
    """Where it has short free text, which was searched and let through."""
    count: int
    """Of the independent numbers that rest on many members and were not attacked."""
    equations: int
    """Those that were attacked."""
    smallest_leaf: int | None
    min_count: int | None
    is_of_made_up_rows: bool = False
    counted: Counted | None = None


@dataclass(frozen=True)
class Placebo:
    """The drift check: members against non-members, under a model that was trained on neither."""

    auc: float
    """Of the loss. Above 0.5, the non-members are the harder cases."""
    p_value: float
    drifted: bool


@dataclass(frozen=True, repr=False, kw_only=True)
class Assessment:
    table: pd.DataFrame
    """A row for each attack: against the non-members or, if none were given, in the rehearsal."""
    records: pd.DataFrame
    """A row for each record, with every attack's score."""
    verdict: Verdict
    concerns: list[Concern]
    examined: ExaminedInputs
    measured: Evidence | None
    """Against the non-members."""
    rehearsal: Evidence | None = None
    """Only where the verdict rests on it."""
    placebo: Placebo | None = None
    expected: Expected | None = None
    risk_counts: list[RiskRow] = field(default_factory=list)
    """Of the members."""
    utility: Utility | None = None
    attacker: Attacker | None = None
    reading: Reading | None = None
    decision: Decision | None = None
    blockers: list[Blocker] = field(default_factory=list)
    """What rules out a pass. Without a limit, what would rule out a pass at any."""
    failed_attacks: dict[str, str] = field(default_factory=dict)
    """Their tracebacks."""
    file: FileFindings | None = None
    """None if the file is not shared, or was not given."""
    by_file: Evidence | None = None
    """Of the attacks on the file alone, against the non-members."""
    secret_rows: list[SecretRow] = field(default_factory=list)
    stopped_early: bool = False
    """It trained fewer references than usual, since a FAIL was certain."""
    guarantee: Guarantee | None = None
    """If the register has this very file, as released with a proof."""

    @property
    def is_proved(self) -> bool:
        """It passes, and by that proof."""
        return bool(self.decision and self.decision.basis == "proof")

    @property
    def secrets(self) -> pd.DataFrame:
        """A row for each secret column, value and observer."""
        names = [each.name for each in fields(SecretRow) if each.name != "gains"]
        rows = [vars(row) | {"gain": row.gain} for row in self.secret_rows]
        return pd.DataFrame(rows, columns=[*names, "gain"])

    @property
    def contents(self) -> pd.DataFrame:
        """A row for each thing in the file that is about single people."""
        held = self.file.held if self.file else []
        return pd.DataFrame(map(asdict, held), columns=["where", "kind", "people"])

    @property
    def parts(self) -> pd.DataFrame:
        """A row for each part of the file, with its standing."""
        parts = self.file.parts if self.file else []
        return pd.DataFrame(map(asdict, parts), columns=["where", "numbers", "standing"])

    @property
    def evidence(self) -> Evidence:
        """That on which the verdict rests."""
        found = self.rehearsal or self.measured
        assert found
        return found

    @property
    def groups(self) -> pd.DataFrame:
        """A row for each class, site and given group."""
        return self.evidence.groups

    @property
    def people(self) -> pd.DataFrame:
        """What the statistics count: a row for each person, or else the records."""
        return one_row_each(self.records)

    @property
    def most_exposed(self) -> pd.DataFrame:
        """Members by falling risk or, without references, from the hardest for the model."""
        members = self.records[self.records["member"]]
        by = next((name for name in ("risk", "loss") if name in members), self.verdict.attack)
        return members.sort_values(by, ascending=by == "loss", kind="stable")

    @property
    def cautions(self) -> list[Caution]:
        return [concern for concern in self.concerns if isinstance(concern, Caution)]

    @property
    def is_weak(self) -> bool:
        """No strong attack had references that resemble the target."""
        return self._has(kinds.WeakAttacks, kinds.UnlikeReferences, kinds.RememberingRefits)

    @property
    def is_confounded(self) -> bool:
        """A warning gives another reason than a leak why members can be told apart."""
        return self._has(kinds.SuspectInput) or (self._has(kinds.Difference) and not self.rehearsal)

    @property
    def by_answers(self) -> Outcome | None:
        """What the attacks on its answers alone decide, by their figures. None without a limit."""
        if not self.decision:
            return None
        evidence = self.evidence
        if evidence.by_holding and "answers" not in evidence.by_holding:
            return "undecided"
        verdict = evidence.by_holding.get("answers", evidence.verdict)
        groups = self.groups if evidence.groups_by_answers is None else evidence.groups_by_answers
        return assess(
            self.decision.limit,
            replace(verdict, basis=evidence.verdict.basis),
            groups[groups["auc"].notna()],
            [],
            expected=self.expected,
            set_aside=self.measured if self.rehearsal else None,
        ).outcome

    @property
    def are_secrets_kept_by_answers(self) -> bool:
        by_answers = [row for row in self.secret_rows if row.observer == "answers"]
        return bool(self.decision and not any(against(by_answers, self.decision.limit)))

    def _has(self, *wanted: type[Concern]) -> bool:
        return any(isinstance(concern, wanted) for concern in self.concerns)

    def concluded(self, limit: float | None) -> Self:
        """With the last word on whether it leaks and, if there is a limit, the decision."""
        found, verdict, reversed_auc = self, self.verdict, self.evidence.reversed_auc
        doubts = {type(each) for each in self.concerns if isinstance(each, kinds.Doubt)}
        if reversed_auc is not None and doubts <= {kinds.WrongMembers}:
            found = replace(self, concerns=[*self.concerns, kinds.ReversedSides(reversed_auc)])
        if verdict.leaks is False and found._has(kinds.Doubt):
            verdict = replace(verdict, leaks=None)
        blockers = kinds.blockers_among(found.concerns)
        if limit is None:
            blockers += untested_groups(self.groups)
            return replace(found, verdict=verdict, blockers=blockers)
        decision = assess(
            limit,
            verdict,
            self.groups,
            [*blockers, *against(self.secret_rows, limit)],
            expected=self.expected,
            set_aside=self.measured if self.rehearsal else None,
            by_file=self.by_file,
            counted=self.file.counted if self.file else None,
        )
        if self.guarantee and self.guarantee.proof.auc <= limit and decision.outcome != "fail":
            left = [*filter(survives_a_proof, decision.blockers)]
            found = replace(found, concerns=[*filter(survives_a_proof, found.concerns)])
            decision = replace(decision, outcome="undecided", blockers=left)
            if not left:
                decision = replace(decision, outcome="pass", basis="proof", growth=nan)
        basis = verdict.basis if decision.basis == "proof" else decision.basis
        verdict = replace(verdict, decision=decision.outcome, basis=basis)
        return replace(found, verdict=verdict, decision=decision, blockers=decision.blockers)
