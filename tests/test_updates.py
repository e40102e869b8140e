"""A user's own Flower app, through `Recorder` and `audit_updates`."""

import random
import runpy
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from flwr.app import ArrayRecord, ConfigRecord, Context, Error, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.clientapp.mod import LocalDpMod
from flwr.common import (
    Code,
    FitRes,
    Parameters,
    Status,
    ndarrays_to_parameters,
    parameters_to_ndarrays,
)
from flwr.server import Server, SimpleClientManager
from flwr.server import strategy as older
from flwr.serverapp.strategy import DifferentialPrivacyServerSideFixedClipping, FedAvg
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, Ridge
from support import ROOT, page_of

import heteromia
from heteromia.arrays import generator
from heteromia.attacks.unmixing import Step, unmix
from heteromia.auditing.subjects import recorded, updates
from heteromia.errors import InputError
from heteromia.flower import Recorder, load_replies, load_rounds
from heteromia.models.network import Factors

APP = SimpleNamespace(**runpy.run_path(ROOT / "benchmarks/updates.py"))
X, Y = APP.records(450)
HELD = {7: slice(0, 150), 8: slice(150, 300)}
START = APP.NETWORK.layers(APP.NETWORK.initialise(np.random.default_rng(0)))
pytestmark = pytest.mark.filterwarnings("ignore")


def train(node, weights, optimiser):
    rows = HELD[node]
    return APP.trained(weights, X[rows], Y[rows], optimiser, np.random.default_rng(node))


class Grid:
    """Two clients, and a third that always fails."""

    def __init__(self, optimiser):
        self.app = ClientApp()

        @self.app.train()
        def _(message, context):
            if context.node_id not in HELD:
                return Message(Error(0, "offline"), reply_to=message)
            weights = train(
                context.node_id, message.content["arrays"].to_numpy_ndarrays(), optimiser
            )
            content = {"arrays": ArrayRecord(weights), "m": MetricRecord({"num-examples": 150})}
            content["about"] = ConfigRecord({"site": f"site {context.node_id}", "key": b"secret"})
            return Message(RecordDict(content), reply_to=message)

        @self.app.evaluate()
        def _(message, context):
            return Message(RecordDict({"m": MetricRecord({"num-examples": 1})}), reply_to=message)

    def get_node_ids(self):
        return [7, 8, 9]

    def send_and_receive(self, messages, timeout=None):
        for message in sorted(messages, key=lambda each: each.metadata.dst_node_id):
            yield self.app(message, Context(0, message.metadata.dst_node_id, {}, RecordDict(), {}))


def federated(strategy, optimiser="sgd", rounds=6):
    random.seed(0)
    grid = Grid(optimiser)
    return strategy.start(grid=grid, initial_arrays=ArrayRecord(START), num_rounds=rounds).arrays


def audited(rounds, gradients=APP.gradients, members=HELD[7], **settings):
    return heteromia.audit_updates(
        rounds, gradients, X[members], Y[members], X[300:], Y[300:], **settings
    )


@pytest.mark.parametrize("optimiser", ["sgd", "adam"])
def test_an_app_is_recorded_unchanged_and_audited(optimiser, tmp_path):
    plain, watched = (
        federated(s, optimiser) for s in (FedAvg(), Recorder(FedAvg(), tmp_path / "r"))
    )
    np.testing.assert_equal(plain.to_numpy_ndarrays(), watched.to_numpy_ndarrays())
    rounds = load_rounds(tmp_path / "r")
    assert {client: len(pairs) for client, pairs in rounds.items()} == {7: 6, 8: 6}
    np.testing.assert_equal(rounds[7][0], (START, train(7, START, optimiser)))
    about = {"num-examples": 150, "site": "site 8", "key": None}
    assert load_replies(tmp_path / "r")[8] == [about] * 6
    assert not any(path.stat().st_mode & 0o077 for path in tmp_path.rglob("*"))
    found = audited(rounds[7], limit=0.7, out=tmp_path / "report")
    assert (found.verdict.attack, found.verdict.decision, found.warnings) == ("insider", "fail", [])
    assert found.verdict.auc > 0.8
    assert "Training leaks" in (tmp_path / "report/report.md").read_text()
    elsewhere = audited(rounds[8], limit=0.7)
    assert (elsewhere.verdict.leaks, elsewhere.verdict.decision) == (False, "undecided")
    assert page_of(elsewhere)["Headline"].startswith("It is not yet known")


def test_a_client_that_leaks_little_still_passes():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(1_000, 5))
    labels = rows[:, 0] + rng.logistic(size=1_000) > 0

    def gradients(weights, X, y):
        return [(1 / (1 + np.exp(-X @ weights[0])) - y)[:, None] * X]

    pairs, sent = [], [rng.normal(0, 0.3, 5)]
    for _ in range(20):
        step = gradients(sent, rows[:500], labels[:500])[0].mean(axis=0)
        pairs.append((sent, sent := [sent[0] - 0.3 * step]))
    sides = rows[:500], labels[:500], rows[500:], labels[500:]
    found = heteromia.audit_updates(pairs, gradients, *sides, limit=0.6)
    assert (found.verdict.leaks, found.verdict.decision) == (False, "pass")


def test_it_saves_what_was_returned_whoever_drives_the_strategy(tmp_path):
    class OwnLoop(FedAvg):
        def start(self, grid, initial_arrays, num_rounds):
            return super().start(grid, initial_arrays, num_rounds + 1)

    def clipping(inner):
        return DifferentialPrivacyServerSideFixedClipping(inner, 0.0, 1e-3, 2)

    federated(Recorder(OwnLoop(), tmp_path / "own"), rounds=1)
    assert len(load_rounds(tmp_path / "own")[7]) == 2
    federated(Recorder(clipping(FedAvg()), tmp_path / "outside"), rounds=1)
    np.testing.assert_equal(load_rounds(tmp_path / "outside")[7][0][1], train(7, START, "sgd"))
    inside, grid = Recorder(FedAvg(), tmp_path / "inside"), Grid("sgd")
    messages = inside.configure_train(1, ArrayRecord(START), ConfigRecord(), grid)
    assert inside.aggregate_train(1, grid.send_and_receive(messages))[0]
    assert [*load_rounds(tmp_path / "inside")] == [7, 8]
    with pytest.raises(InputError, match="inside"):
        Recorder(FedAvg(), tmp_path / "inside")


def test_an_older_strategy_is_recorded_too(tmp_path):
    def client(node):
        def fit(ins, **options):
            weights = train(node, parameters_to_ndarrays(ins.parameters), "sgd")
            return FitRes(Status(Code.OK, ""), ndarrays_to_parameters(weights), 150, {})

        return SimpleNamespace(cid=f"../site {node}", fit=fit)

    manager, start = SimpleClientManager(), ndarrays_to_parameters(START)
    assert all(manager.register(client(node)) for node in HELD)
    strategy = Recorder(older.FedAvg(fraction_evaluate=0, initial_parameters=start), tmp_path / "r")
    Server(client_manager=manager, strategy=strategy).fit(3, None)
    assert audited(load_rounds(tmp_path / "r")["../site 7"]).verdict.auc > 0.9
    assert load_replies(tmp_path / "r")["../site 7"][0] == {"num_examples": 150}


def test_replies_that_are_all_the_aggregate_are_called_the_shared_models(tmp_path):
    class Aggregated(Grid):
        def send_and_receive(self, messages, timeout=None):
            replies = [each for each in super().send_and_receive(messages) if not each.has_error()]
            if replies and "arrays" in replies[0].content:
                sides = (each.content["arrays"].to_numpy_ndarrays() for each in replies)
                mean = [np.mean(arrays, axis=0) for arrays in zip(*sides, strict=True)]
                for each in replies:
                    each.content["arrays"] = ArrayRecord(mean)
            return replies

    Recorder(FedAvg(), tmp_path / "r").start(Aggregated("sgd"), ArrayRecord(START), num_rounds=4)
    found = audited(load_rounds(tmp_path / "r")[7][:3])
    assert "these are the shared models of 3 rounds" in " ".join(found.notes)
    assert "each round's shared model" in str(page_of(found))
    assert "client's updates" not in str([page_of(found), found.notes])


@pytest.mark.parametrize(("replies", "sign"), [("gradients", 1), ("changes", -0.1)])
def test_clients_that_return_gradients_or_changes_are_read_as_such(replies, sign):
    pairs, sent = [], START
    for _ in range(5):
        mean = [each.mean(axis=0) for each in APP.gradients(sent, X[:150], Y[:150])]
        pairs.append((sent, [sign * each for each in mean]))
        sent = [weights - 0.1 * each for weights, each in zip(sent, mean, strict=True)]
    found = audited(pairs, limit=0.7)
    assert (found.verdict.auc > 0.9, found.verdict.decision) == (True, "fail")
    assert f"read as {replies}" in " ".join(found.notes)


def test_replies_that_are_no_arrays_do_not_stop_the_training(tmp_path):
    tree = b'{"learner": {"gradient_booster": {"model": {}}}}'

    def fit(ins, **options):
        return FitRes(Status(Code.OK, ""), Parameters([tree], ""), 10, {"site": "A"})

    manager, empty = SimpleClientManager(), Parameters([], "")
    assert manager.register(SimpleNamespace(cid="1", fit=fit))
    one = {"min_fit_clients": 1, "min_available_clients": 1, "fraction_evaluate": 0}
    strategy = Recorder(older.FedXgbBagging(initial_parameters=empty, **one), tmp_path / "r")
    with pytest.warns(UserWarning, match="not arrays of weights"):
        (server := Server(client_manager=manager, strategy=strategy)).fit(1, None)
    assert server.parameters.tensors == [tree]
    assert load_replies(tmp_path / "r")[1][0]["site"] == "A"


def test_weights_have_the_type_that_the_client_returned():
    plain, types = APP.rounds_of(X[:150], Y[:150], "sgd", rounds=3), set()
    widened = [
        (
            [*(w.astype(float) for w in s), np.array(3.0)],
            [*(w.astype("f4") for w in r), np.array(9)],
        )
        for s, r in plain
    ]

    def gradients(weights, X, y):
        types.add(tuple(each.dtype.name for each in weights))
        return [*APP.gradients(weights[:2], X, y), np.zeros(len(y))]

    assert audited(widened, gradients).verdict.auc > 0.8
    assert types == {("float32", "float32", "int64")}


@pytest.fixture(scope="module")
def rounds():
    return APP.rounds_of(X[:150], Y[:150], "adam", rounds=5)


@pytest.mark.parametrize(
    "wrong", [lambda g: 0 * g, np.negative, lambda g: np.random.default_rng(0).normal(size=g.shape)]
)
def test_wrong_gradients_never_pass(rounds, wrong):
    found = audited(rounds, lambda *given: [*map(wrong, APP.gradients(*given))], limit=0.99)
    assert found.verdict.decision == "undecided"
    assert "Nothing shows that the updates follow" in found.warnings[0]


@pytest.mark.parametrize("optimiser", ["sgd", "adam"])
def test_weight_decay_hides_nothing(optimiser):
    plain = APP.rounds_of(X[:150], Y[:150], optimiser, rounds=5)
    decayed = [(s, [b - 0.05 * a for a, b in zip(s, r, strict=True)]) for s, r in plain]
    assert audited(decayed).verdict.auc > audited(plain).verdict.auc - 0.03


def noisy_rounds(seed_of, scale_of=lambda _: 1, count=6, rate=0.3, decay=0, momentum=0):
    """A client that takes one step on all its rows. At a scale of 1, noise is most of an update."""
    pairs, sent, velocity = [], START, [0, 0]
    for number in range(count):
        means = [layer.mean(axis=0) for layer in APP.gradients(sent, X[:150], Y[:150])]
        velocity = [
            momentum * v + g + decay * w for v, g, w in zip(velocity, means, sent, strict=True)
        ]
        rng, spread = generator(0, "noise", seed_of(number)), 0.02 * scale_of(number)
        returned = [
            w - rate * v + rng.normal(0, spread, w.shape)
            for w, v in zip(sent, velocity, strict=True)
        ]
        pairs.append((sent, returned))
        sent = [(a + b) / 2 for a, b in zip(sent, returned, strict=True)]
    return pairs


def codes_of(audit):
    return [blocker.code for blocker in audit.blockers]


@pytest.mark.parametrize(
    ("settings", "count", "replies"),
    [
        ({"C": 1}, 1, "weights"),
        ({"C": 100}, 5, "weights"),
        ({"C": 1}, 3, "changes"),
        ({"l1_ratio": 1, "solver": "saga"}, 3, "weights"),
    ],
)
def test_a_client_that_converges_is_attacked_by_its_fit_and_cannot_pass(settings, count, replies):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(900, 80))
    labels = (rng.random(900) < expit(rows[:, :3].sum(axis=1))).astype(int)
    own, other = (
        LogisticRegression(random_state=0, **settings).fit(rows[held], labels[held])
        for held in (slice(300), slice(600, None))
    )

    def gradients(weights, X, y):
        errors = (expit(X @ weights[0] + weights[1]) - y)[:, None]
        return [errors * X, errors]

    fitted = [own.coef_[0], own.intercept_]
    shared = [(own.coef_ + other.coef_)[0] / 2, (own.intercept_ + other.intercept_) / 2]
    pairs = [
        (sent, [w - s * (replies == "changes") for s, w in zip(sent, fitted, strict=True)])
        for sent in [[np.zeros(80), np.zeros(1)]] + [shared] * (count - 1)
    ]
    sides = rows[:300], labels[:300], rows[300:600], labels[300:600]
    audit = heteromia.audit_updates(pairs, gradients, *sides, limit=0.9)
    assert (audit.verdict.attack, audit.verdict.leaks) == ("insider-fit", True)
    assert (audit.verdict.decision, codes_of(audit)) == ("undecided", ["converged-client"])
    assert "heteromia.audit" in page_of(audit)["Next"]


def test_flowers_local_dp_never_passes_if_the_client_seeds_numpy_in_every_round(tmp_path):
    class Seeded(Grid):
        def __init__(self):
            self.app = ClientApp()

            @self.app.train(mods=[LocalDpMod(1.0, 0.002, 1.0, 1e-5)])
            def _(message, context):
                np.random.seed(context.node_id)  # noqa: NPY002
                weights = train(7, message.content["arrays"].to_numpy_ndarrays(), "sgd")
                content = {"arrays": ArrayRecord(weights), "m": MetricRecord({"num-examples": 150})}
                return Message(RecordDict(content), reply_to=message)

    strategy = Recorder(FedAvg(fraction_evaluate=0), tmp_path / "r")
    strategy.start(Seeded(), ArrayRecord(START), num_rounds=6)
    audit = audited(load_rounds(tmp_path / "r")[7], limit=0.75)
    assert (audit.verdict.decision, codes_of(audit)) == ("fail", ["repeated-noise"])
    assert "np.random.seed" in audit.warnings[0]


@pytest.mark.parametrize(
    "client",
    [
        pytest.param({"seed_of": lambda _: 0}, id="always"),
        pytest.param({"seed_of": lambda _: 0, "count": 2}, id="two rounds"),
        pytest.param({"seed_of": lambda _: 0, "scale_of": lambda n: 0.8**n}, id="shrinking"),
        pytest.param({"seed_of": lambda _: 0, "scale_of": lambda n: n % 2}, id="on and off"),
        pytest.param({"seed_of": lambda n: n % 3}, id="seeds in turn"),
        pytest.param({"seed_of": lambda n: n % 5}, id="a restart"),
    ],
)
def test_noise_that_repeats_is_taken_off(client):
    audit = audited(noisy_rounds(**client), limit=1.0)
    assert (audit.verdict.decision, codes_of(audit)) == ("undecided", ["repeated-noise"])
    assert audit.verdict.auc > 0.9


@pytest.mark.parametrize(
    "client",
    [{"scale_of": lambda _: 1}, {}, {"rate": 1e-4}, {"decay": 0.3}, {"momentum": 0.9}],
    ids=["fresh noise", "no noise", "tiny rate", "decay", "momentum"],
)
def test_an_honest_client_is_attacked_as_it_is(client, monkeypatch):
    pairs = noisy_rounds(lambda number: number, **{"scale_of": lambda _: 0} | client)
    audit = audited(pairs, limit=1.0)
    assert "repeated-noise" not in codes_of(audit)
    monkeypatch.setattr(updates, "without_repeated_noise", lambda *given: [])
    assert audit.records.equals(audited(pairs).records)


def test_an_attack_that_breaks_leaves_no_result(rounds, monkeypatch, tmp_path):
    def broken(*given):
        raise np.linalg.LinAlgError("not positive definite")

    monkeypatch.setattr(updates, "unmix", broken)
    with pytest.raises(np.linalg.LinAlgError):
        audited(rounds, limit=1.0, out=tmp_path / "report")
    assert not (tmp_path / "report").exists()


def test_bad_input_is_named(rounds, tmp_path):
    for arguments, message in (
        (({7: rounds},), "one client's"),
        (([],), "is empty"),
        (([(START, START)],), "returned what it was sent"),
        (([(START, START[:1])],), "In round 1, the arrays differ"),
        (
            (rounds, lambda *given: [g.mean(axis=0) for g in APP.gradients(*given)]),
            "not their mean",
        ),
        ((rounds, lambda *given: [g * np.nan for g in APP.gradients(*given)]), "not finite"),
    ):
        with pytest.raises(InputError, match=message):
            audited(*arguments)
    with pytest.raises(InputError, match="holds no rounds"):
        load_rounds(tmp_path)
    (tmp_path / "client-1").mkdir()
    (tmp_path / "client-1/000001.npz").write_bytes(b"PK\x03\x04")
    with pytest.raises(InputError, match="damaged"):
        load_rounds(tmp_path)


def test_buffers_one_hot_labels_and_a_sample_of_parameters(rounds, monkeypatch):
    monkeypatch.setattr(recorded, "COORDINATES", 800)
    buffered = [
        ([*s, np.array(0), np.zeros(3)], [*r, np.array(9), np.full(3, 1e3)]) for s, r in rounds
    ]

    def gradients(weights, X, y):
        unused = np.zeros(len(y)), np.zeros((len(y), 3))
        return [*APP.gradients(weights[:2], X, y.argmax(axis=1)), *unused]

    sides = X[:150], np.eye(2)[Y[:150]], X[300:], np.eye(2)[Y[300:]]
    found = heteromia.audit_updates(buffered, gradients, *sides)
    assert (found.verdict.auc > 0.9, [*found.groups["value"]]) == (True, [0, 1])


@pytest.mark.parametrize("is_sgd", [True, False])
def test_unmixing_is_sklearns_ridge_regression(is_sgd):
    rng = np.random.default_rng(0)
    G = (rng.normal(size=(40, 300)) + 0.3) * np.geomspace(0.01, 100, 300)
    norms = np.linalg.norm(G, axis=0)
    scaled, update = G / norms, G[:20].sum(axis=0) / norms
    step = Step(
        [(update * norms**is_sgd)[:, None]], lambda r: [Factors(G[r], np.ones((len(r), 1)))]
    )
    total = scaled.sum(axis=0)
    rest = update - total * (total @ update) / (total @ total)
    expected = Ridge(0.1 * 300 / 40, fit_intercept=False).fit(scaled.T, rest).coef_
    expected = (expected - expected.mean()) / expected.std()
    assert unmix([step], 40).scores == pytest.approx(expected, abs=1e-4)
    assert unmix([step], 40, block_rows=10).scores == pytest.approx(expected, abs=0.02)


def test_the_blocked_method_is_as_strong_as_the_exact_one():
    exact, blocked = APP.exact_and_blocked(600, "adam", rounds=4)
    assert exact > 0.75
    assert blocked == pytest.approx(exact, abs=0.02)


@pytest.mark.slow
def test_no_deep_learning_framework_is_imported():
    code = "import sys, heteromia; heteromia.flower, heteromia.audit_updates; print(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert "heteromia.flower" in modules.stdout
    assert not {"torch", "tensorflow", "jax", "keras", "prefect"} & {*modules.stdout.split()}
