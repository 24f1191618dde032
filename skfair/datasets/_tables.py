"""Loaders for the tables on which fair clustering is usually measured."""

import zipfile

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from skfair._utils._sklearn import StrOptions, validate_params
from skfair.datasets._describe import describe
from skfair.datasets._download import UCI, DataHome, Remote, has_sha256, open_member

SUBSETS = StrOptions({"train", "test", "all"})

_ADULT_URL = "https://archive.ics.uci.edu/ml/machine-learning-databases/adult/"
_ADULT = {
    subset: Remote("adult", name, _ADULT_URL + name, has_sha256(checksum))
    for subset, name, checksum in [
        (
            "train",
            "adult.data",
            "5b00264637dbfec36bdeaab5676b0b309ff9eb788d63554ca0a249491c86603d",
        ),
        (
            "test",
            "adult.test",
            "a2a9044bc167a35b2361efbabec64e89d69ce82d9790d2980119aac5fd7e9c05",
        ),
    ]
}
_ADULT_COLUMNS = [
    "age", "workclass", "fnlwgt", "education", "education-num", "marital-status",
    "occupation", "relationship", "race", "sex", "capital-gain", "capital-loss",
    "hours-per-week", "native-country", "income",
]  # fmt: skip

_BANK_TABLE = "bank-additional.zip", "bank-additional/bank-additional-full.csv"
_BANK = Remote(
    "bank",
    "bank+marketing.zip",
    UCI + "222/bank+marketing.zip",
    has_sha256(
        "74adfc578bf77a7ff4bb1ba4a9f8709d9e3c6907342959c2c8416847e0afb4d8", *_BANK_TABLE
    ),
)

_DIABETES_NAME = "diabetes+130-us+hospitals+for+years+1999-2008.zip"
_DIABETES = Remote(
    "diabetes",
    _DIABETES_NAME,
    UCI + "296/" + _DIABETES_NAME,
    has_sha256(
        "0689e7ec031237dc63031b938805c48377748761a3b26acab621567afa24df97",
        "diabetic_data.csv",
    ),
)
_DIABETES_FEATURES = [
    "age", "time_in_hospital", "num_lab_procedures", "num_procedures",
    "num_medications", "number_outpatient", "number_emergency", "number_inpatient",
    "number_diagnoses", "gender", "race", "max_glu_serum", "A1Cresult", "insulin",
    "change", "diabetesMed",
]  # fmt: skip

_HAR = Remote(
    "har",
    "UCI HAR Dataset.zip",
    UCI + "240/human+activity+recognition+using+smartphones.zip",
    has_sha256("2045e435c955214b38145fb5fa00776c72814f01b203fec405152dac7d5bfeb0"),
    wrapped=True,
)


@validate_params(
    {"subset": [SUBSETS], "group": [StrOptions({"sex", "race"})]},
    prefer_skip_nested_validation=True,
)
def fetch_adult(
    *,
    subset: str = "all",
    group: str = "sex",
    data_home: DataHome = None,
    download_if_missing: bool = True,
) -> Bunch:
    """Load Adult: 48,842 people from the 1994 US census, and their income.

    Becker and Kohavi (1996), UCI Machine Learning Repository; CC BY 4.0.

    In fairlearn's loader of this name, ``data`` keeps its categories and the groups.
    Here it is all numbers, and the groups are apart.

    Parameters
    ----------
    subset : {"all", "train", "test"}, default="all"
        The first 32,561 rows are "train". All subsets have the same columns.
    group : {"sex", "race"}, default="sex"
        The column that holds the groups.
    data_home : str or path-like, default=None
        The folder that keeps the files. By default it is the ``SKFAIR_DATA``
        environment variable, or else ``~/skfair_data``.
    download_if_missing : bool, default=True
        If False, a missing file raises ``FileNotFoundError`` and is not downloaded.

    Returns
    -------
    dataset : sklearn.utils.Bunch
        A dictionary with these attributes.

        data : DataFrame of shape (n_samples, n_features)
            The features without the group or the target, not scaled. Categories are
            one-hot encoded, and "missing" is one of them.
        target : Series of shape (n_samples,)
            The income, "<=50K" or ">50K".
        sensitive_features : Series of shape (n_samples,)
            Each person's sex or race.
        frame : DataFrame
            The table as it was published.
        feature_names : list of str
            The columns of ``data``.
        DESCR : str
            A description of the data.

    See Also
    --------
    fetch_bank : Clients of a bank, in three groups.
    fetch_diabetes : A larger table, of hospital stays.

    References
    ----------
    Becker, B. and Kohavi, R. (1996). Adult. UCI Machine Learning Repository.

    Examples
    --------
    The columns have different units, so scale them before clustering.

    >>> from sklearn.preprocessing import scale
    >>> from skfair.cluster import FairKMeans
    >>> from skfair.datasets import fetch_adult
    >>> adult = fetch_adult(subset="test")
    >>> adult.sensitive_features.value_counts().to_dict()
    {'Male': 10860, 'Female': 5421}
    >>> X = scale(adult.data[["age", "education-num", "hours-per-week"]])
    >>> model = FairKMeans(4, random_state=0)
    >>> model.fit(X, sensitive_features=adult.sensitive_features).max_violation_
    0.0
    """
    parts = {
        name: pd.read_csv(
            remote.fetch(data_home, download_if_missing),
            names=_ADULT_COLUMNS,
            skipinitialspace=True,
            na_values="?",
            comment="|",
        )
        for name, remote in _ADULT.items()
    }
    frame = pd.concat(parts.values(), ignore_index=True)
    frame["income"] = frame["income"].str.rstrip(".")
    n_train = len(parts["train"])
    rows = {"train": slice(n_train), "test": slice(n_train, None), "all": slice(None)}
    return _bunch(frame, frame, "income", group, fetch_adult.__doc__, rows[subset])


def fetch_bank(
    *, data_home: DataHome = None, download_if_missing: bool = True
) -> Bunch:
    """Load Bank Marketing: 41,108 clients of a Portuguese bank, by marital status.

    The target is whether the client subscribed. The 80 clients of unknown status are
    left out. Moro, Rita and Cortez (2014), UCI Machine Learning Repository; CC BY 4.0.

    Parameters
    ----------
    data_home : str or path-like, default=None
        The folder that keeps the files. By default it is the ``SKFAIR_DATA``
        environment variable, or else ``~/skfair_data``.
    download_if_missing : bool, default=True
        If False, a missing file raises ``FileNotFoundError`` and is not downloaded.

    Returns
    -------
    dataset : sklearn.utils.Bunch
        A dictionary with these attributes.

        data : DataFrame of shape (n_samples, n_features)
            The features without the group or the target, not scaled. Categories are
            one-hot encoded.
        target : Series of shape (n_samples,)
            Whether the client subscribed, "yes" or "no".
        sensitive_features : Series of shape (n_samples,)
            Each client's marital status.
        frame : DataFrame
            The table as it was published.
        feature_names : list of str
            The columns of ``data``.
        DESCR : str
            A description of the data.

    See Also
    --------
    fetch_adult : People from a census, by sex or race.

    References
    ----------
    Moro, S., Rita, P. and Cortez, P. (2014). Bank Marketing. UCI Machine Learning
    Repository.

    Examples
    --------
    The groups are of unequal size, so no clustering has a balance above 4,612 / 24,928.

    >>> from skfair.datasets import fetch_bank
    >>> fetch_bank().sensitive_features.value_counts().to_dict()
    {'married': 24928, 'single': 11568, 'divorced': 4612}
    """
    table = open_member(_BANK.fetch(data_home, download_if_missing), *_BANK_TABLE)
    frame = pd.read_csv(table, sep=";", na_values={"marital": ["unknown"]})
    return _bunch(frame, frame, "y", "marital", fetch_bank.__doc__)


@validate_params(
    {"group": [StrOptions({"gender", "race"})]}, prefer_skip_nested_validation=True
)
def fetch_diabetes(
    *,
    group: str = "gender",
    data_home: DataHome = None,
    download_if_missing: bool = True,
) -> Bunch:
    """Load Diabetes: 101,766 stays in 130 US hospitals, and whether they recurred.

    Stays whose group is not recorded are left out: 3 for gender, 2,273 for race.
    ``data`` holds the age, the counts and the main test results and treatments;
    identifiers and diagnosis codes are in ``frame`` only. Clore, Cios, DeShazo and
    Strack (2014), UCI Machine Learning Repository; CC BY 4.0.

    Parameters
    ----------
    group : {"gender", "race"}, default="gender"
        The column that holds the groups.
    data_home : str or path-like, default=None
        The folder that keeps the files. By default it is the ``SKFAIR_DATA``
        environment variable, or else ``~/skfair_data``.
    download_if_missing : bool, default=True
        If False, a missing file raises ``FileNotFoundError`` and is not downloaded.

    Returns
    -------
    dataset : sklearn.utils.Bunch
        A dictionary with these attributes.

        data : DataFrame of shape (n_samples, n_features)
            The features without the group or the target, not scaled. Categories are
            one-hot encoded, and "missing" is one of them.
        target : Series of shape (n_samples,)
            When the patient came back: "<30" or ">30" days later, or "NO".
        sensitive_features : Series of shape (n_samples,)
            Each patient's gender or race.
        frame : DataFrame
            The table as it was published.
        feature_names : list of str
            The columns of ``data``.
        DESCR : str
            A description of the data.

    See Also
    --------
    fetch_adult : People from a census, by sex or race.

    References
    ----------
    Clore, J., Cios, K., DeShazo, J. and Strack, B. (2014). Diabetes 130-US Hospitals
    for Years 1999-2008. UCI Machine Learning Repository.

    Examples
    --------
    By race it has rare groups, which are the hard case for bounds.

    >>> from skfair.datasets import fetch_diabetes
    >>> shares = fetch_diabetes(group="race").sensitive_features.value_counts(True)
    >>> shares.round(3).iloc[[0, -1]].to_dict()
    {'Caucasian': 0.765, 'Asian': 0.006}
    """
    frame = pd.read_csv(
        open_member(
            _DIABETES.fetch(data_home, download_if_missing), "diabetic_data.csv"
        ),
        na_values=["?", "Unknown/Invalid"],
        keep_default_na=False,  # "None" is a result here: the test was not taken
        low_memory=False,
    )
    decade = frame["age"].str.extract(r"(\d+)", expand=False).astype(int)
    features = frame[_DIABETES_FEATURES].assign(age=decade + 5)
    return _bunch(frame, features, "readmitted", group, fetch_diabetes.__doc__)


@validate_params({"subset": [SUBSETS]}, prefer_skip_nested_validation=True)
def fetch_har(
    *,
    subset: str = "train",
    data_home: DataHome = None,
    download_if_missing: bool = True,
) -> Bunch:
    """Load HAR: 561 features of phone sensors during six activities, by subject.

    Anguita, Ghio, Oneto, Parra and Reyes-Ortiz (2013), UCI Machine Learning
    Repository. Its README forbids commercial use.

    Parameters
    ----------
    subset : {"train", "test", "all"}, default="train"
        "train" has 7,352 rows of 21 subjects, and "test" 2,947 rows of 9 others.
    data_home : str or path-like, default=None
        The folder that keeps the files. By default it is the ``SKFAIR_DATA``
        environment variable, or else ``~/skfair_data``.
    download_if_missing : bool, default=True
        If False, a missing file raises ``FileNotFoundError`` and is not downloaded.

    Returns
    -------
    dataset : sklearn.utils.Bunch
        A dictionary with these attributes.

        data : DataFrame of shape (n_samples, n_features)
            The features, which lie between -1 and 1.
        target : Series of shape (n_samples,)
            The name of the activity.
        sensitive_features : Series of shape (n_samples,)
            The number of the subject.
        frame : DataFrame
            The features, the subject and the activity.
        feature_names : list of str
            The columns of ``data``.
        DESCR : str
            A description of the data.

    See Also
    --------
    fetch_mnist_usps : Images whose groups are their sources.

    References
    ----------
    Anguita, D., Ghio, A., Oneto, L., Parra, X. and Reyes-Ortiz, J. L. (2013). A public
    domain dataset for human activity recognition using smartphones. ESANN.

    Examples
    --------
    Each subject is a group. Good clusters follow the activities, and not the subjects.

    >>> from skfair.datasets import fetch_har
    >>> har = fetch_har()
    >>> har.data.shape, har.target.nunique(), har.sensitive_features.nunique()
    ((7352, 561), 6, 21)
    """
    path = _HAR.fetch(data_home, download_if_missing)
    splits = ["train", "test"] if subset == "all" else [subset]
    with zipfile.ZipFile(path) as archive:

        def read(name: str, dtype: type) -> np.ndarray:
            member = f"UCI HAR Dataset/{name}.txt"
            if member not in archive.namelist():
                raise FileNotFoundError(
                    f"{path} lacks {member}. Remove it to download the whole archive."
                )
            with archive.open(member) as text:
                return np.loadtxt(text, dtype)

        def stack(name: str, dtype: type) -> np.ndarray:
            return np.concatenate([read(f"{s}/{name}_{s}", dtype) for s in splits])

        # Upstream repeats some names, so each keeps its number.
        names = [f"{number}-{name}" for number, name in read("features", str)]
        known = {
            "subject": stack("subject", int),
            "activity": read("activity_labels", str)[stack("y", int) - 1, 1],
        }
        features = pd.DataFrame(stack("X", float), columns=names)
    frame = pd.concat([features, pd.DataFrame(known)], axis=1)
    return _bunch(frame, features, "activity", "subject", fetch_har.__doc__)


def _bunch(
    frame: pd.DataFrame,
    features: pd.DataFrame,
    target: str,
    group: str,
    docstring: str | None,
    rows: slice = slice(None),
) -> Bunch:
    features = features.drop(columns=[target, group], errors="ignore")
    data = pd.get_dummies(features.fillna("missing"), dtype=float).astype(float)
    kept = frame.iloc[rows][group].dropna().index
    data, frame = (table.loc[kept].reset_index(drop=True) for table in (data, frame))
    return Bunch(
        data=data,
        target=frame[target],
        sensitive_features=frame[group],
        frame=frame,
        feature_names=list(data.columns),
        DESCR=describe(docstring),
    )
