"""scikit-learn's models, and imbalanced-learn's."""

from copy import deepcopy

import skops.io
from imblearn import over_sampling, under_sampling
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from scipy.special import expit, softmax
from sklearn import compose, ensemble, impute, linear_model, naive_bayes, preprocessing, svm, tree
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from contract import Case, with_a_ward, with_gaps

LOGISTIC = linear_model.LogisticRegression()
BY_PAIRS = make_pipeline(svm.SVC(decision_function_shape="ovo"))
KEEPS_VECTORS = {"partial-totals": "Its support vectors are rows, though non-members equal them."}
STUMP = tree.DecisionTreeClassifier(max_depth=1)
ONE_HOT = compose.make_column_transformer(
    (preprocessing.OneHotEncoder(), ["ward"]), remainder="passthrough"
)


def trainer(estimator):
    def train(X, y, seed):
        model = clone(estimator)
        seeds = [name for name in model.get_params() if name.endswith("random_state")]
        return model.set_params(**dict.fromkeys(seeds, seed)).fit(X, y)

    return train


def as_skops(model):
    skops.io.dump(model, "m.skops")
    return "m.skops"


def by_decision_function(model, X):
    scores = model.decision_function(X)
    return expit(scores) if scores.ndim == 1 else softmax(scores, axis=1)


def as_one_against_the_rest(model, X):
    """Of a model that ends in an SVC, whose own scores are for pairs of classes."""
    return by_decision_function(deepcopy(model).set_params(svc__decision_function_shape="ovr"), X)


def case(name, estimator, label="ill", **further):
    return Case(name, trainer(estimator), label, **{"save": as_skops} | further)


CASES = [
    case("logistic, weighted", linear_model.LogisticRegression(C=0.1, class_weight="balanced")),
    case("three classes", make_pipeline(preprocessing.StandardScaler(), LOGISTIC), "grade"),
    case("one-hot", make_pipeline(ONE_HOT, LOGISTIC), features=with_a_ward),
    case("gaps", make_pipeline(impute.SimpleImputer(), LOGISTIC), features=with_gaps),
    case("elastic net", linear_model.ElasticNet(0.05), "cost"),
    case("naive Bayes", naive_bayes.GaussianNB()),
    case("linear SVM", svm.LinearSVC(), "grade", answers=by_decision_function),
    case(
        "SVM by pairs",
        BY_PAIRS,
        "grade",
        answers=as_one_against_the_rest,
        blockers=KEEPS_VECTORS,
    ),
    case("tree", tree.DecisionTreeRegressor(max_depth=2), "cost"),
    case("forest", ensemble.RandomForestClassifier(3, max_depth=2)),
    case("bagging", ensemble.BaggingClassifier(STUMP, 5, max_features=2)),
    case("AdaBoost", ensemble.AdaBoostClassifier(n_estimators=5, learning_rate=0.5), "grade"),
    case("boosting", ensemble.GradientBoostingClassifier(n_estimators=4, max_depth=1)),
    case(
        "histograms",
        ensemble.HistGradientBoostingRegressor(max_iter=4, max_depth=1),
        "cost",
        features=with_gaps,
    ),
    case("search", GridSearchCV(LOGISTIC, {"C": [0.01, 1]}, cv=2, scoring="neg_log_loss")),
    case("calibrated", CalibratedClassifierCV(LOGISTIC, cv=2)),
    case(
        "SMOTE",
        make_sampling_pipeline(over_sampling.SMOTE(), LOGISTIC),
        blockers={"partial-totals": "Its sampler keeps the rows of the rarer class."},
    ),
    case(
        "undersampled",
        make_sampling_pipeline(under_sampling.RandomUnderSampler(), LOGISTIC),
        blockers={"partial-totals": "Its sampler lists the members that it kept."},
    ),
]
