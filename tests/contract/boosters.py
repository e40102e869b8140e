"""The models of XGBoost, LightGBM and CatBoost, in their own formats and pickled.

A case joins settings that do not hide each other, since each audit takes a second or two.
"""

from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from xgboost import DMatrix, XGBClassifier, XGBRegressor

from contract import Case, pickled, with_a_ward, with_gaps

OF_QUANTILES = {"rare-values": "A leaf's value is a quantile, and so one member's own residual."}
HASHES = {"unsearched-file": "Its sums of the label are kept under hashes, which are not read."}


def with_typed_wards(X):
    return with_a_ward(with_gaps(X)).astype({"ward": "category"})


def with_a_telling_ward(X):
    return with_a_ward(X.assign(lab=X["age"], age=X["lab"]))


def saved_as(name, part=lambda model: model):
    def save(model):
        part(model).save_model(name)
        return name

    return save


def trainer(classifier, regressor, label, settings):
    def train(X, y, seed):
        kind = regressor if label in ("cost", "visits") else classifier
        return kind(**settings, random_state=seed).fit(X, y)

    return train


def of_xgboost(name, form, settings, label="ill", **further):
    settings = {"n_estimators": 3, "max_depth": 1, "n_jobs": 1} | settings
    train = trainer(XGBClassifier, XGBRegressor, label, settings)
    name = f"XGBoost's {form}, {name}"
    if form == "Booster":
        return Case(
            name,
            lambda X, y, seed: train(X, y, seed).get_booster(),
            label,
            answers=lambda booster, X: booster.predict(DMatrix(X)),
            **further,
        )
    if form != "estimator":
        further |= {
            "save": saved_as(f"m.{form}", lambda model: model.get_booster()),
            "forgets_its_recipe": True,
        }
    return Case(name, train, label, **further)


def of_lightgbm(name, settings, label="ill", **further):
    settings = {"n_estimators": 3, "num_leaves": 2, "n_jobs": 1, "verbose": -1} | settings
    further = {"save": saved_as("m.txt", lambda model: model.booster_)} | further
    train = trainer(LGBMClassifier, LGBMRegressor, label, settings)
    return Case(f"LightGBM, {name}", train, label, **further)


def of_catboost(name, settings, label="ill", **further):
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    settings = {"iterations": 3, "depth": 1, "learning_rate": 0.3} | quiet | settings
    train = trainer(CatBoostClassifier, CatBoostRegressor, label, settings)
    return Case(f"CatBoost, {name}", train, label, **{"save": saved_as("m.cbm")} | further)


SAMPLED = {"subsample": 0.6, "colsample_bytree": 0.7}
COUNTS = {"members": 1_500}
"""The highest counts are a small group, whose interval is wide."""
PENALISED = {"reg_alpha": 1, "reg_lambda": 5}
TYPED = {"enable_categorical": True, "grow_policy": "lossguide", "max_bin": 8}

CASES = [
    of_xgboost("sampled and weighted", "json", SAMPLED | {"scale_pos_weight": 2}),
    of_xgboost("categories and gaps", "ubj", TYPED | PENALISED, "grade", features=with_typed_wards),
    of_xgboost("DART", "Booster", {"booster": "dart", "rate_drop": 0.5}),
    of_xgboost("constrained", "json", {"monotone_constraints": (1, 1, 1), "max_delta_step": 0.2}),
    of_xgboost(
        "Poisson", "Booster", {"objective": "count:poisson", "base_score": 2}, "visits", **COUNTS
    ),
    of_xgboost("linear", "estimator", {"booster": "gblinear", "max_depth": None}, "cost"),
    of_lightgbm("bagged", SAMPLED | PENALISED | {"subsample_freq": 1, "is_unbalance": True}),
    of_lightgbm("categories and gaps", {"max_bin": 8}, "grade", features=with_typed_wards),
    of_lightgbm("GOSS", {"data_sample_strategy": "goss", "learning_rate": 0.6}, "cost"),
    of_lightgbm(
        "Tweedie and DART", {"objective": "tweedie", "boosting_type": "dart"}, "visits", **COUNTS
    ),
    of_lightgbm("a forest", SAMPLED | {"boosting_type": "rf", "subsample_freq": 1}),
    of_lightgbm("weighted", {"class_weight": "balanced"}, save=pickled),
    of_lightgbm("medians", {"objective": "l1"}, "cost", blockers=OF_QUANTILES),
    of_catboost("a regressor", {"l2_leaf_reg": 9, "rsm": 0.7, "boosting_type": "Ordered"}, "cost"),
    of_catboost(
        "sums by category",
        {"cat_features": ["ward"]},
        features=with_a_telling_ward,
        blockers=HASHES,
    ),
    of_catboost("Poisson", {"loss_function": "Poisson"}, "visits", **COUNTS),
    of_catboost("three classes", {"grow_policy": "Lossguide", "depth": 2}, "grade"),
    of_catboost(
        "ten steps, weighted, and one-hot",
        {"leaf_estimation_iterations": 10, "class_weights": [1, 2]}
        | {"cat_features": ["ward"], "one_hot_max_size": 5},
        features=lambda X: with_a_ward(with_gaps(X)),
    ),
]
