"""What the help and the form say of a model's file. It imports nothing, so that help is quick."""

MODEL_FORMATS = (
    "XGBoost's .json and .ubj, LightGBM's .txt, CatBoost's .cbm and ONNX hold no Python code. A "
    "skops file may hold only known types, and those that you trust. A joblib or pickle file runs "
    "code when it is loaded. A crafted file of any format can harm the library that reads it, so "
    "give only one from a source that you know."
)
TRAIN = (
    "A function (X, y, seed) that fits a model as yours was, for one that does not remember how. "
    "The file's code is run."
)
SHARING = (
    "What leaves the building. file: it is searched for records, and its trees are attacked. "
    "answers: the model stays behind a service."
)
MIN_COUNT = "Any leaf, category or residual degrees of freedom under this fails."
MAX_LOSS = "How much of the model's AUROC, R² or concordance a stand-in may lose."
SECRET = "A feature, or the label, that the model must not give away, such as a diagnosis."
