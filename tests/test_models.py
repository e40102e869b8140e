import warnings

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import approx_fprime
from sklearn.neural_network import MLPClassifier

from heteromia.errors import InputError
from heteromia.models import kernel, privacy, trainer
from heteromia.models.kernel import Step
from heteromia.models.learner import learner_for
from heteromia.models.network import Network
from heteromia.models.observed import of_label
from heteromia.models.recipe import Model
from heteromia.models.trainer import Client, Trainer, workspace
from heteromia.models.training import Networks

rng = np.random.default_rng
X = rng(0).normal(size=(90, 5)).astype(np.float32)
Y = rng(1).integers(3, size=90)
ROWS = np.arange(90)
CLIENTS = [ROWS[:40], ROWS[40:65], ROWS[65:]]


def train_many(model, *training):
    return learner_for(model, X, Y, 3).fit_and_predict(*training)


def train_target(model, *training):
    return Networks.of(model, X, Y, 3).fit_and_watch(*training)


@pytest.mark.parametrize("rows", [1, 5, 6, 7, 25])
@pytest.mark.parametrize(("inner", "columns"), [(1, 16), (9, 15), (9, 17), (54, 64), (200, 100)])
def test_products_equal_numpys_and_stay_inside_their_output(rows, inner, columns):
    left, right = (rng(0).random(shape, np.float32) for shape in ((rows, inner), (inner, columns)))
    for multiply in (
        lambda out: kernel.multiply(left, right, out),
        lambda out: kernel.multiply(left.T.copy().T, right, out),
        lambda out: kernel.multiply_transposed(left, right.T.copy(), np.empty_like(right), out),
    ):
        padded = np.full((rows + 2, columns), np.nan, np.float32)
        multiply(padded[1:-1])
        np.testing.assert_allclose(padded[1:-1], left @ right, rtol=1e-5)
        assert np.isnan(padded[[0, -1]]).all()


def per_record_gradients(network, parameters, labels):
    def losses(point):
        return -of_label(network.log_probabilities(point, X[:12].astype(float)), labels[:12])

    return approx_fprime(parameters.astype(float), losses, 1e-7)


@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize("clip_norm", [0.0, 1.5])
def test_gradients_equal_finite_differences_clipped_in_a_plain_loop(outputs, clip_norm):
    network, labels = Network((5, 7, 4, outputs)), Y % max(outputs, 2)
    parameters = network.initialise(rng(2))
    expected = per_record_gradients(network, parameters, labels)
    factors = network.gradient_factors(parameters, X[:12], labels[:12])
    outer = np.hstack(
        [np.einsum("ni,nj->nij", f.inputs, f.deltas).reshape(12, -1) for f in factors]
    )
    np.testing.assert_allclose(outer, expected, atol=1e-4)
    norms = np.linalg.norm(expected, axis=1)
    assert norms.min() < 1.5 < norms.max()
    total = sum(
        g * (min(1, clip_norm / norm) if clip_norm else 1)
        for g, norm in zip(expected, norms, strict=True)
    )
    space = workspace(network, 12)
    kernel.batch_gradient(parameters, X, labels, ROWS[:12], clip_norm, space)
    np.testing.assert_allclose(space.state[0, : len(parameters)], total, atol=1e-4)


@pytest.mark.parametrize("classes", [2, 3])
def test_training_follows_sklearns_step_for_step(classes):
    labels, network = Y % classes, Network((5, 8, 6, 1 if classes == 2 else 3))
    stack = network.initialise(rng(3))[None]
    theirs = MLPClassifier(
        (8, 6), alpha=0.5, max_iter=1, warm_start=True, n_iter_no_change=99, learning_rate_init=0.01
    )
    with warnings.catch_warnings(action="ignore"):
        theirs.fit(X.astype(float), labels)
        for layer, weights, biases in zip(
            network.layers(stack[0]), theirs.coefs_, theirs.intercepts_, strict=True
        ):
            weights[:], biases[:] = layer[:-1], layer[-1]
        theirs.set_params(max_iter=30).fit(X.astype(float), labels)
    Trainer(network, X, labels, batch_size=200).train(
        stack, [Client(ROWS, rng(0))], 30, Step(0.01, batch_penalty=0.5)
    )
    np.testing.assert_allclose(
        np.exp(network.log_probabilities(stack[0], X)), theirs.predict_proba(X), atol=1e-4
    )


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"strategy": "fedprox"},
        {"strategy": "fedadam"},
        {"local_epochs": 2, "weight_decay": 0.1},
        {"epsilon": 4},
        {"kind": "central"},
        {"kind": "central", "epsilon": 4},
    ],
    ids=str,
)
def test_the_stack_equals_flower_one_at_a_time(settings):
    model = Model(hidden=[8], rounds=10, batch_size=16, learning_rate=0.01, **settings)
    plans = [CLIENTS, [rows[::2] for rows in CLIENTS], CLIENTS[::-1]]
    stacked = train_many(model, plans, ROWS, [rng(seed) for seed in range(3)])
    for seed, clients in enumerate(plans):
        np.testing.assert_allclose(
            stacked[seed], train_target(model, clients, ROWS, rng(seed))[0], atol=1e-5
        )


def test_shuffling_less_at_once_changes_nothing(monkeypatch):
    def train():
        return train_many(
            Model(kind="central", rounds=4), [CLIENTS, CLIENTS[:2]], ROWS, [rng(0), rng(1)]
        )

    whole = train()
    monkeypatch.setattr(trainer, "_ORDER_ENTRIES", 10)
    np.testing.assert_array_equal(train(), whole)


def first_round(**settings):
    model = Model(
        hidden=[8], rounds=1, local_epochs=20, batch_size=8, learning_rate=0.01, **settings
    )
    return train_target(model, CLIENTS[:2], ROWS, rng(0))[1][0]


def test_each_strategy_changes_training_as_it_should():
    plain, proximal, adam = (
        first_round(),
        first_round(strategy="fedprox"),
        first_round(strategy="fedadam"),
    )
    mean = (40 * plain.target_update + 25 * plain.attacker_update) / 65
    np.testing.assert_allclose(plain.parameters - plain.sent, mean, atol=1e-6)
    assert np.linalg.norm(proximal.target_update) < 0.3 * np.linalg.norm(plain.target_update)
    rate = 0.01 * np.sqrt(1 - 0.99**2) / (1 - 0.9**2)
    np.testing.assert_allclose(
        adam.parameters - adam.sent, rate * mean / (np.abs(mean) + 0.01), atol=1e-5
    )
    assert np.linalg.norm(first_round(weight_decay=1).parameters) < 0.7 * np.linalg.norm(
        plain.parameters
    )


@pytest.mark.parametrize(
    ("noise", "rate", "steps", "delta", "published"),
    [
        (1.3, 150 / 60_000, 6_000, 1e-5, 0.7242234026109595),
        (1.0, 100 / 100_000, 30_000, 1e-7, 1.4154988495444845),
    ],
)
def test_epsilon_equals_the_examples_published_with_tensorflow_privacy(
    noise, rate, steps, delta, published
):
    assert privacy.noise_multiplier(published, delta, rate, steps) == pytest.approx(noise, rel=2e-3)


def test_the_trainer_does_what_the_accountant_assumes(monkeypatch):
    seen = []
    monkeypatch.setattr(
        kernel,
        "private_step",
        lambda p, x, y, batch, noise, *rest: seen.append((batch, noise.std())),
    )
    train_many(
        Model(kind="central", rounds=200, batch_size=30, epsilon=2, clip_norm=3),
        [CLIENTS],
        ROWS,
        [rng(0)],
    )
    sizes, deviation = [len(set(batch)) for batch, _ in seen], np.mean([each for _, each in seen])
    assert len(seen) == 600
    assert (np.mean(sizes), np.var(sizes)) == pytest.approx(stats.binom.stats(90, 1 / 3), rel=0.15)
    assert deviation / 3 == pytest.approx(privacy.noise_multiplier(2, 1e-5, 1 / 3, 600), rel=0.01)
    assert privacy.advantage_bound(1, 0.1) == pytest.approx((np.e - 1 + 0.2) / (np.e + 1))


@pytest.mark.parametrize("kind", ["federated", "logistic", "forest", "boosting"])
def test_a_class_missing_from_training_gets_next_to_no_probability(kind):
    model = Model(kind=kind, **({"learning_rate": 0.02} if kind == "federated" else {}))
    outputs = train_many(model, [[ROWS[Y != 1]]], ROWS, [rng(0)])[0]
    assert np.isfinite(outputs).all()
    assert np.exp(outputs[:, 1]).mean() < 0.01


def test_a_defence_that_would_be_ignored_is_refused():
    with pytest.raises(InputError, match="epsilon would have no effect"):
        Model.parse({"kind": "forest", "epsilon": 1})
