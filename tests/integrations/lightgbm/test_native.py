"""`lightgbm.train` and `lightgbm.cv`."""

import pickle

import lightgbm as lgb
import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold

import aucplug
import aucplug_lightgbm as al
from aucplug import AUC, GAUC, InputError, UndefinedMetricError
from tests.integrations import boosters
from tests.integrations.boosters import TIMELESS, TRAIN, VALID, best_round
from tests.integrations.lightgbm.support import NO_METRIC, PARAMS, dataset, exactly, train


@pytest.fixture(params=["feval", "callback"])
def using(request):
    """The keywords that hand metrics to LightGBM, in each of the two ways."""
    if request.param == "feval":
        return lambda metric: {"feval": al.feval(metric)}
    return lambda metric: {"callbacks": [al.evaluation(metric)]}


@pytest.mark.parametrize("weighted", [False, True])
def test_every_round_of_every_set_is_exact(using, weighted):
    data = {"valid_0": VALID, "training": TRAIN, "valid_2": VALID.twin()}
    sets = [dataset(rows, weight=rows.weight if weighted else None) for rows in data.values()]
    booster, log = train(sets, train_set=sets[1], **using([AUC(), GAUC()]))
    for name, rows in data.items():
        scores = [booster.predict(rows.X, num_iteration=count) for count in range(1, 5)]
        assert log[name]["auc_exact"] == exactly([rows.auc(s, weighted) for s in scores])
        assert log[name]["auc_grouped"] == exactly([rows.gauc(s, weighted) for s in scores])
    assert log["valid_0"]["auc_grouped"] != log["valid_2"]["auc_grouped"]


def test_every_metric_at_once_leaves_the_model_as_it_was(using):
    metrics = [metric for metric, _ in TIMELESS if not metric.multi_column]
    booster, log = train([dataset(VALID)], **using(metrics))
    scores = booster.predict(VALID.X)
    assert list(log["valid_0"])[1:] == [metric.name for metric in metrics]
    assert (scores == train([dataset(VALID)])[0].predict(VALID.X)).all()


def test_a_custom_objective_is_scored_on_margins_which_are_not_written_to(using):
    params = PARAMS | {"objective": lambda m, d: boosters.logistic_gradients(d.get_label(), m)}
    own = dataset(TRAIN)
    booster, log = train([own], params, train_set=own, valid_names=["own"], **using(GAUC()))
    margins = booster.predict(TRAIN.X)
    assert margins.min() < 0
    assert log["own"]["auc_grouped"][-1] == exactly(TRAIN.gauc(margins))
    assert (margins == train(None, params)[0].predict(TRAIN.X)).all()


@pytest.mark.parametrize(("labels", "pos_label"), [((-1, 1), None), ((0, 2), 2)])
def test_labels_arrive_as_given(using, labels, pos_label):
    relabelled = VALID._replace(y=np.take(labels, VALID.y))
    booster, log = train([dataset(relabelled)], NO_METRIC, **using(AUC(pos_label=pos_label)))
    (values,) = log["valid_0"].values()
    assert values[-1] == exactly(VALID.auc(booster.predict(VALID.X)))


def test_bad_sets_raise_at_the_first_round(using):
    with pytest.raises(InputError, match="pos_label"):
        train([dataset(VALID._replace(y=VALID.y * 2))], **using(AUC()))
    with pytest.raises(InputError, match="scores rise with the largest label, 1,"):
        train([dataset(VALID)], **using(GAUC(pos_label=0)))
    with pytest.raises(UndefinedMetricError, match="no group has both classes"):
        train([dataset(VALID._replace(user=np.arange(240)))], **using(GAUC()))


def test_a_validation_set_never_borrows_the_ids_of_its_reference(using):
    parent = dataset(VALID)
    with pytest.raises(InputError, match="with_groups"):
        train([parent.create_valid(VALID.X, VALID.y)], train_set=parent, **using(GAUC()))


def test_with_groups_checks_and_copies_ids():
    with pytest.raises(InputError, match="239 and 240"):
        al.with_groups(lgb.Dataset(VALID.X, VALID.y), VALID.user[1:])
    with pytest.raises(InputError, match=r"lightgbm\.Dataset"):
        al.with_groups(VALID.X, VALID.user)
    names = np.array([f"u{user}" for user in VALID.user])
    valid = al.with_groups(lgb.Dataset(VALID.X, VALID.y), names)
    names[:] = "same"
    booster, log = train([valid], feval=al.feval(GAUC()))
    assert log["valid_0"]["auc_grouped"][-1] == exactly(VALID.gauc(booster.predict(VALID.X)))


def test_ids_of_the_wrong_length_are_refused_in_folds_too():
    late = al.with_groups(lgb.Dataset(VALID.X), TRAIN.user).set_label(VALID.y)
    with pytest.raises(InputError, match="400 and 240"):
        lgb.cv(PARAMS, late, 1, feval=al.feval(GAUC()))


def test_a_set_is_bound_once_and_again_when_it_changes(monkeypatch):
    binds, feval, valid = boosters.count_binds(monkeypatch), al.feval(GAUC()), dataset(VALID)
    booster, _ = train([valid], feval=feval, keep_training_booster=True)
    assert len(binds) == 1
    scores, rows = booster.predict(VALID.X), VALID._replace(y=1 - VALID.y)
    valid.set_field("label", rows.y)
    assert booster.eval_valid(feval)[-1][2] == exactly(rows.gauc(scores))
    valid.set_weight(rows.weight)
    assert booster.eval_valid(feval)[-1][2] == exactly(rows.gauc(scores, weighted=True))
    al.with_groups(valid, rows.twin().user)
    assert booster.eval_valid(feval)[-1][2] == exactly(rows.twin().gauc(scores, weighted=True))
    assert not boosters.holds_ids(pickle.dumps((booster, feval)))


@pytest.mark.parametrize("nested", [False, True])
def test_ids_and_weights_follow_their_rows_into_folds(using, nested, monkeypatch):
    whole, rows = dataset(TRAIN, weight=TRAIN.weight), TRAIN
    if nested:
        picked = np.random.default_rng(0).permutation(400)[:300]
        whole, rows = whole.subset(picked.tolist()), TRAIN.take(np.sort(picked))
    folds = list(KFold(3, shuffle=True, random_state=0).split(rows.X))
    binds = boosters.count_binds(monkeypatch)
    result = lgb.cv(
        NO_METRIC, whole, 3, folds, eval_train_metric=True, return_cvbooster=True, **using(GAUC())
    )
    assert len(binds) == 6
    for side, name in enumerate(["train", "valid"]):
        parts = [rows.take(fold[side]) for fold in folds]
        models = zip(parts, result["cvbooster"].boosters, strict=True)
        values = [part.gauc(model.predict(part.X), weighted=True) for part, model in models]
        assert result[f"{name} auc_grouped-mean"][2:] == exactly([np.mean(values)])
        assert result[f"{name} auc_grouped-stdv"][2:] == exactly([np.std(values)])
    assert not boosters.holds_ids(pickle.dumps(result))


def test_a_ranking_set_is_grouped_by_its_queries_unless_it_has_ids(using):
    (rows, sizes), (valid, valid_sizes) = TRAIN.by_user(), VALID.by_user()
    sets = [
        lgb.Dataset(valid.X, valid.y, group=valid_sizes),
        dataset(valid.twin(), group=valid_sizes),
    ]
    params = PARAMS | {"objective": "lambdarank"}
    ranked = lgb.Dataset(rows.X, rows.y, group=sizes)
    booster, log = train(sets, params, train_set=ranked, **using(GAUC()))
    scores = booster.predict(valid.X)
    assert log["valid_0"]["auc_grouped"][-1] == exactly(valid.gauc(scores))
    assert log["valid_1"]["auc_grouped"][-1] == exactly(valid.twin().gauc(scores))

    by_query = lgb.cv(params, lgb.Dataset(rows.X, rows.y, group=sizes), 2, **using(GAUC()))
    by_id = lgb.cv(params, dataset(rows, group=sizes), 2, **using(GAUC()))
    assert by_query["valid auc_grouped-mean"] == exactly(by_id["valid auc_grouped-mean"])


def test_several_classes_go_through_per_column(using):
    rows, valid = boosters.rows(0, classes=3), boosters.rows(1, classes=3)
    params = PARAMS | {"objective": "multiclass", "num_class": 3}
    plain, grouped = aucplug.PerColumn(AUC()), aucplug.PerColumn(GAUC())
    booster, log = train([dataset(valid)], params, 3, dataset(rows), **using([plain, grouped]))
    scores = booster.predict(valid.X)
    each = [valid._replace(y=valid.y == k).gauc(scores[:, k]) for k in range(3)]
    expected = roc_auc_score(valid.y, scores, multi_class="ovr")
    assert log["valid_0"][plain.name][-1] == exactly(expected)
    assert log["valid_0"][grouped.name][-1] == exactly(np.mean(each))
    with pytest.raises(InputError, match="PerColumn"):
        train([dataset(valid)], params, 3, dataset(rows), **using(AUC()))


@pytest.fixture(scope="module")
def curves():
    """The validation set's GAUC and loss over a run that does not stop."""
    return train([dataset(VALID)], rounds=40, feval=al.feval(GAUC()))[1]["valid_0"]


def test_feval_stops_upward_with_the_built_in_metric_off(curves):
    stop = lgb.early_stopping(5, verbose=False)
    booster, _ = train([dataset(VALID)], NO_METRIC, 40, callbacks=[stop], feval=al.feval(GAUC()))
    assert booster.best_iteration == best_round(curves["auc_grouped"], 5)[0]


@pytest.mark.parametrize(("patience", "min_rounds"), [(1, 1), (5, 1), (3, 25), (99, 1), (2, 40)])
def test_early_stopping_follows_our_metric_under_default_params(curves, patience, min_rounds):
    stop = al.early_stopping([GAUC(), AUC()], patience, min_rounds=min_rounds)
    best, end = best_round(curves["auc_grouped"], patience, min_rounds)
    for _ in range(2):  # one callback serves any number of runs
        booster, log = train([dataset(VALID)], rounds=40, callbacks=[stop])
        assert booster.best_iteration == booster.num_trees() == best
        assert log["valid_0"]["auc_grouped"] == curves["auc_grouped"][:end]
        assert log["valid_0"]["binary_logloss"] == curves["binary_logloss"][:end]
        scores = booster.predict(VALID.X)
        assert booster.best_score["valid_0"]["auc_grouped"] == exactly(VALID.gauc(scores))


def test_a_run_shorter_than_min_rounds_keeps_every_round():
    stop = al.early_stopping(GAUC(), 1, min_rounds=50)
    assert train([dataset(VALID)], rounds=6, callbacks=[stop])[0].best_iteration == 6


def test_a_wrapped_callback_stops_at_the_same_round(curves):
    stop = al.early_stopping(GAUC(), 5)
    booster = lgb.train(
        PARAMS, dataset(TRAIN), 40, [dataset(VALID)], callbacks=[lambda env: stop(env)]
    )
    assert booster.best_iteration == best_round(curves["auc_grouped"], 5)[0]


@pytest.mark.parametrize(("stop_on", "decider"), [(None, "flipped"), ("plain", "plain")])
def test_the_last_or_the_named_validation_set_decides(stop_on, decider):
    own = dataset(TRAIN)
    sets = [dataset(VALID), dataset(VALID._replace(y=1 - VALID.y)), own]
    stop = al.early_stopping(AUC(), 4, stop_on=stop_on)
    booster, log = train(sets, NO_METRIC, 40, own, [stop], valid_names=["plain", "flipped", "own"])
    rounds = {name: best_round(log[name]["auc_exact"], 4)[0] for name in log}
    assert len(set(rounds.values())) == 3
    assert booster.best_iteration == rounds[decider]


def test_a_continued_run_counts_min_rounds_from_its_own_start():
    start, stop = train(None, rounds=5)[0], al.early_stopping(GAUC(), 2, min_rounds=3)
    booster, log = train([dataset(VALID)], rounds=30, callbacks=[stop], init_model=start)
    assert booster.best_iteration == 5 + best_round(log["valid_0"]["auc_grouped"], 2, 3)[0]
    scores = booster.predict(VALID.X)
    assert booster.best_score["valid_0"]["auc_grouped"] == exactly(VALID.gauc(scores))


@pytest.mark.parametrize("feval", [None, al.feval(GAUC())])
def test_early_stopping_in_cv(feval):
    whole = lgb.cv(PARAMS, dataset(TRAIN), 25, nfold=3, feval=al.feval(GAUC()))
    stop = al.early_stopping(GAUC(), 3, min_rounds=4)
    result = lgb.cv(
        PARAMS, dataset(TRAIN), 25, nfold=3, feval=feval, callbacks=[stop], eval_train_metric=True
    )
    best, _ = best_round(whole["valid auc_grouped-mean"], 3, 4)
    assert {key: result[key] for key in whole} == {key: whole[key][:best] for key in whole}


def test_the_callback_works_beside_lightgbms_own_early_stopping():
    own = dataset(TRAIN)
    callbacks = [al.evaluation(GAUC()), lgb.early_stopping(3, verbose=False)]
    booster, _ = train([own, dataset(VALID)], PARAMS, 40, own, callbacks)
    assert booster.best_score["training"]["auc_grouped"] == exactly(
        TRAIN.gauc(booster.predict(TRAIN.X))
    )


@pytest.mark.parametrize(
    ("params", "options", "sets", "message"),
    [
        ({"n_iter_no_change": 5}, {}, 1, "early_stopping_round in params"),
        ({"boosting_type": "dart"}, {}, 1, "dart"),
        ({}, {}, 0, "needs a validation set"),
        ({}, {"stop_on": "test"}, 1, r"\['valid'\]"),
        ({}, {}, 2, "its own name"),
    ],
)
def test_early_stopping_refuses_what_it_cannot_honour(params, options, sets, message):
    stop = al.early_stopping(AUC(), 3, **options)
    valid = [dataset(VALID) for _ in range(sets)]
    with pytest.raises(InputError, match=message):
        train(valid, PARAMS | params, callbacks=[stop], valid_names=["valid"] * sets)


def test_early_stopping_refuses_lightgbms_own_beside_it_and_dart_in_any_case():
    with pytest.raises(InputError, match="built-in metrics"):
        train([dataset(VALID)], callbacks=[al.early_stopping(GAUC(), 9), lgb.early_stopping(2)])
    with pytest.raises(InputError, match="dart"):
        params = PARAMS | {"boosting": "DART"}
        train([dataset(VALID)], params, callbacks=[al.early_stopping(GAUC(), 9)])


def test_cv_refuses_ids_given_to_the_callback():
    with pytest.raises(InputError, match="with_groups"):
        lgb.cv(PARAMS, dataset(TRAIN), 1, callbacks=[al.evaluation(GAUC(), group_id=TRAIN.user)])
