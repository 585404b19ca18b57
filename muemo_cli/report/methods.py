"""A methods paragraph, from the steps that a table or a model records. What was not recorded is left unsaid."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import pyarrow as pa

from muemo_cli.errors import MuemoError
from muemo_cli.kinds import KINDS
from muemo_cli.learn.model import Model
from muemo_cli.messages import count
from muemo_cli.report.references import REFERENCES
from muemo_cli.tables.columns import split_names
from muemo_cli.tables.metadata import metadata

Recorded = Mapping[str, Any]
"""The options of one step."""

_MIRTOOLBOX = "after MIRtoolbox (Lartillot & Toiviainen, 2007)"
_SETS = {
    "mir12": f"the 12 descriptors of one study (Vempala & Russo, 2018), {_MIRTOOLBOX}",
    "mir39": f"the 39 descriptors of one study (Eerola, 2011), {_MIRTOOLBOX}",
    "mir9": f"the nine descriptors chosen in one study (Eerola, 2011), {_MIRTOOLBOX}",
    "librosa": "the descriptors of one study (Xu et al., 2021), from librosa (McFee et al., 2015)",
    "essentia": "the descriptors of one study (Wang et al., 2022), from Essentia (Bogdanov et al., 2013)",
}
_LEARNERS = {
    "kernel": "Gaussian kernel ridge regression with features weighted by their correlation with the target",
    "kernel experts": "a mixture of two kernel ridge regressions",
    "ridge": "ridge regression",
    "mixed": "ridge regression with a random intercept for each recording",
    "linear": "an unpenalised linear model for ratings and logistic regression for classes",
    "stepwise": "stepwise linear regression",
    "forest": "a random forest (Breiman, 2001)",
    "extra-trees": "extremely randomised trees (Geurts et al., 2006)",
    "xgboost": "gradient-boosted trees (Chen & Guestrin, 2016)",
    "svr": "a support vector machine with a Gaussian kernel",
    "knn": "nearest neighbours",
    "mlp": "an ensemble of neural networks with one hidden layer",
    "committee": "a committee with one member for each modality (Vempala & Russo, 2018)",
    "cnn": "a convolutional network on spectrograms (Ciborowski et al., 2021)",
    "taught": "a Gaussian process on an earlier model's outputs and the features, blended with kernel ridge",
}
_SELF_TUNING = {"kernel", "ridge", "mixed"}
_PREPARATIONS = {
    "standard": "standardisation",
    "minmax": "scaling to a range of 0 to 1",
    "maxabs": "scaling by the largest absolute value",
    "quantile-uniform": "a uniform quantile transform",
    "quantile-normal": "a normal quantile transform",
    "correlation": "removal of highly correlated features",
    "pca": "principal component analysis",
    "representative": "choice of one feature for each principal component (Eerola, 2011)",
    "filter-correlation": "selection by correlation with the target",
    "filter-information": "selection by mutual information with the target",
    "embedded": "selection by the importances of extremely randomised trees (Geurts et al., 2006)",
    "rfe": "recursive feature elimination (Wang et al., 2022)",
}


def methods_paragraph(source: pa.Table | Model) -> str:
    """What was done, in the past tense; then a blank line, and the works cited, one to a line."""
    steps, version = _history(source)
    said = (one for step in steps if (say := _STEPS.get(step["command"])) for one in say(step["options"]))
    if not (sentences := list(dict.fromkeys(said))):
        raise MuemoError("this table records no steps, as CSV never does; write it with -o FILE.parquet")
    named = list(_libraries([step["options"] for step in steps], " ".join(sentences).lower()))
    muemo = f"muemo {version}" if version else "muemo"
    text = " ".join([*sentences, f"The analysis used {_joined([muemo, *named])}."])
    cited = [f"{' ('.join(short.rsplit(', ', 1))}). {rest}" for short, rest in REFERENCES.items() if short in text]
    return "\n".join([text, "", *cited, f"The muemo authors. {muemo} [Computer software]."])


def _libraries(steps: Iterable[Recorded], said: str) -> Iterator[str]:
    """Each library with its version. One that serves a single feature set counts only if that has been named."""
    versions: dict[str, str] = {}
    for options in steps:
        versions |= options.get("libraries", {}) | options.get("versions", {})
    for name, version in versions.items():
        if name not in _SETS or name in said:
            yield f"{name} {version}" + _if(name == "scikit-learn", " (Pedregosa et al., 2011)")


def _history(source: pa.Table | Model) -> tuple[list[Recorded], str | None]:
    """The steps, and the version of muemo that took the last."""
    if isinstance(source, pa.Table):
        return metadata(source).get("steps", []), metadata(source).get("version")
    fitted = source.about | {"targets": [target.name for target in source.targets], "n_features": len(source.features)}
    briefly = [{"command": "extract", "options": source.extractors}, {"command": "train", "options": fitted}]
    return source.about.get("history", briefly), source.about.get("version")


def _if(condition: object, text: str) -> str:
    return text if condition else ""


def _joined(parts: Iterable[str]) -> str:
    """`a, b and c`; with semicolons if a part has commas outside its citations."""
    *rest, last = parts
    if any(", " in part.partition("(")[0] + part.rpartition(")")[2] for part in (*rest, last)) and rest:
        return f"{'; '.join(rest)}; and {last}"
    return f"{', '.join(rest)} and {last}" if rest else last


def _extraction(options: Recorded) -> Iterator[str]:
    for kind in (kind for kind in KINDS if options.get(kind)):
        settings = options[kind]
        subject, ways = _MEASURES[kind](settings)
        ways += [_encoder(one) for one in settings.get("encoders", [])]
        yield f"{subject} described by {_joined(ways)}{_cuts(settings)}."


def _audio(settings: Recorded) -> tuple[str, list[str]]:
    versions = settings.get("versions", {})
    sets = [f"muemo's {name} feature set (version {versions.get(name, 1)})" for name in settings["sets"]]
    details = (_if(name in _SETS, f", which holds {_SETS.get(name)}") for name in settings["sets"])
    return "Audio was", [name + detail for name, detail in zip(sets, details, strict=True)]


def _midi(settings: Recorded) -> tuple[str, list[str]]:
    subject = "MIDI files were read with pretty_midi (Raffel & Ellis, 2014) and"
    return subject, [f"muemo's symbolic features (version {settings.get('version', 1)})"]


def _lyrics(settings: Recorded) -> tuple[str, list[str]]:
    builtin = ["muemo's model-written word lists"] if settings.get("builtin", True) else []
    own = [f"the dictionary {one['name']}" for one in settings.get("dictionaries", [])]
    return "Lyrics were", [f"counts of words and lines (version {settings.get('version', 1)})", *builtin, *own]


def _physio(settings: Recorded) -> tuple[str, list[str]]:
    text = f"muemo's physiological measures (version {settings.get('version', 1)})"
    if duration := settings.get("duration"):
        text += f" over {duration:g} s from {settings.get('delay', 0):g} s after each event"
    if baseline := settings.get("baseline"):
        text += ", against a baseline of " + (baseline if isinstance(baseline, str) else f"the {baseline:g} s before")
    return "Physiological signals were", [text]


_MEASURES = {"audio": _audio, "midi": _midi, "lyrics": _lyrics, "physio": _physio}


def _encoder(record: Recorded) -> str:
    layers = _if(record.get("layers"), f"layers {', '.join(map(str, record.get('layers', [])))} of ")
    revision = _if(record.get("revision"), f" (revision {str(record.get('revision'))[:12]})")
    return f"the mean embedding from {layers}the pretrained encoder {record['name']}{revision}"


def _cuts(settings: Recorded) -> str:
    if window := settings.get("window"):
        text = f", in windows of {window:g} s every {settings.get('hop') or window:g} s"
    else:
        text = _if(settings.get("bars"), ", bar by bar")
    return text + _if(text and settings.get("summarise"), ", and then summarised for each file")


def _selection(options: Recorded) -> Iterator[str]:
    if where := options.get("where"):
        yield f"Only rows with {where if isinstance(where, str) else ' and '.join(where)} were kept."
    if sample := options.get("sample"):
        each = f" for each {_joined(split_names(options['by']))}" if "by" in options else ""
        yield f"A random sample of {count(sample, 'row')} was drawn{each}."


def _reduction(options: Recorded) -> Iterator[str]:
    steps = [_PREPARATIONS[options[key]] for key in ("scale", "method") if options.get(key) in _PREPARATIONS]
    if steps:
        steps[0] += _if(options.get("within"), f" within each {options.get('within')}")
        yield f"Features were prepared by {' and then '.join(steps)}{_limits(options)}."


def _limits(options: Recorded) -> str:
    phrases = {"keep": "keeping {}", "variance": "keeping {:.0%} of the variance", "threshold": "with |r| at most {}"}
    return "".join(f", {phrase.format(options[key])}" for key, phrase in phrases.items() if key in options)


def _learning(options: Recorded) -> Iterator[str]:
    names, targets = split_names(options.get("learner")), options.get("targets") or ["each target"]
    features = count(options["n_features"], "feature") if "n_features" in options else "the features"
    rows = f" in {count(options['rows'], 'row')}" if "rows" in options else ""
    learners = _joined(_LEARNERS.get(name, name) for name in names or ["kernel"])
    yield f"From {features}{rows}, {_joined(targets)} {'were' if targets[1:] else 'was'} predicted with {learners}."
    if start := options.get("from"):
        yield f"The earlier model was {_start(start)}."
    if given := options.get("param"):
        settings = [f"{key}={value}" for key, value in given.items()] if isinstance(given, dict) else given
        settings = [settings] if isinstance(settings, str) else settings
        searched = _if("," in "".join(settings), ", and a choice among several values was made on inner folds")
        yield f"The settings were {'; '.join(settings)}{searched}."
    elif _SELF_TUNING.intersection(names):
        yield "Penalties were tuned on inner folds of the training rows."
    for key in ("scale", "reduce"):
        if ways := [_PREPARATIONS.get(name, "nothing") for name in split_names(options.get(key))]:
            limits = _if(key == "reduce", _limits(options))
            yield f"Features were prepared by {_if(ways[1:], 'each of ')}{_joined(ways)}{limits}."
    if groups := split_names(options.get("feature_groups")):
        yield f"The feature groups {_joined(groups)} were tried on the same rows and folds."
    if lag := options.get("lag"):
        yield f"Each window took the rating given {lag:g} s after its end."
    if context := options.get("context"):
        spans = _joined(f"{seconds:g}" for seconds in context)
        yield f"The learner also saw running means of each feature over the previous {spans} s, and nothing later."


def _validation(options: Recorded) -> Iterator[str]:
    yield from _learning(options)
    yield f"Scores were computed from the pooled test predictions of {_scheme(options)}."
    if across := options.get("across"):
        yield f"A model was also trained on each {across} and tested on every other."
    yield from _folds(options)
    if options.get("refit") is False:
        yield "Features were scaled and selected on all rows before the folds were drawn, which inflates the scores."
    else:
        yield "All scaling, selection and tuning was fitted on the training rows of each fold alone."
    yield from _inference(options)


def _scheme(options: Recorded) -> str:
    if column := options.get("fold_column"):
        return f"the splits given in the column {column}"
    if options.get("leave_one_out"):
        return "leave-one-group-out cross-validation"
    repeats = options.get("repeats", 1)
    folds = options["splits"] // repeats if "splits" in options and "across" not in options else options.get("folds", 5)
    share = options.get("test_size")
    text = f"a random split that held out {share:.0%} of the rows" if share else f"{folds}-fold cross-validation"
    text += _if(options.get("stratify"), f", stratified by {options.get('stratify')}")
    return text + _if(repeats > 1, f", repeated {repeats} times")


def _folds(options: Recorded) -> Iterator[str]:
    if rule := options.get("fold_rule"):
        yield f"{rule[0].upper()}{rule[1:].removesuffix('.')}."


def _inference(options: Recorded) -> Iterator[str]:
    if permutations := options.get("permutations"):
        yield f"P values came from {count(permutations, 'permutation')} of the labels."
    if "seed" in options:
        yield f"The random seed was {options['seed']}."


def _training(options: Recorded) -> Iterator[str]:
    yield from _learning(options)
    if options.get("splits"):
        yield f"The model was fitted to all rows; its scores and 90% intervals came from {_scheme(options)}."
        yield from _folds(options)
    yield from _inference(options)


def _scoring(options: Recorded) -> Iterator[str]:
    targets = _joined(options.get("targets") or ["the targets"])
    yield f"Predictions of {targets} were compared with the labels, less any rows marked as trained on."
    yield from _inference(options)


def _explanation(options: Recorded) -> Iterator[str]:
    if options.get("result") == "correlations":
        yield f"Features were correlated with the targets ({'Spearman' if options.get('spearman') else 'Pearson'})."
        if options.get("jackknife"):
            yield "Where rows were grouped, tests used a jackknife over the groups."
        yield f"P values were corrected for the number of features ({options.get('correction', 'holm')})."
    elif options.get("result") == "means":
        yield f"Means were taken for each {options.get('by')}, with 95% intervals."


def _correction(options: Recorded) -> Iterator[str]:
    sizes = _joined(f"{name} in {count(size, 'row')}" for name, size in options["corrections"].items())
    yield f"Starting from {_start(options['from'])}, corrections were made to {sizes}."


def _start(name: str) -> str:
    return "the model bundled with muemo" if name == "bundled" else f"the model {name}"


def _fixed(sentence: str) -> Callable[[Recorded], Iterator[str]]:
    return lambda options: iter([sentence])


_STEPS: dict[str, Callable[[Recorded], Iterator[str]]] = {
    **dict.fromkeys(["extract", *(f"extract-{kind}" for kind in KINDS)], _extraction),
    "average-participants": _fixed("Physiological measures were averaged over participants."),
    "classify-film": _fixed("Shares of nine film emotions (Ciborowski et al., 2021) were predicted from the audio."),
    "predict": _fixed("Predictions came from a saved model."),
    "select": _selection,
    "reduce": _reduction,
    "crossval": _validation,
    "train": _training,
    "correct": _correction,
    "score": _scoring,
    "explain": _explanation,
}
