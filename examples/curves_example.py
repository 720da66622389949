"""Look past one AUC: at the top of the ranking, by band, by segment and by student."""

import numpy as np
from insteval import load

import aucplug

train, valid = load()
# The share of a lecturer's earlier ratings that were good.
score = valid.features["lecturer_record"]
table = aucplug.score_table(valid.liked, score)

print(f"AUC {table.auc():.3f}, but {table.top_auc(0.1):.3f} among the top 10% of scores")
print(f"Average precision {table.average_precision():.3f}, KS {table.ks():.3f}")
print("\nLift by fifth of the scores", table.lift(5), sep="\n")
print("\nCalibration", table.calibration(5), sep="\n")

corners = aucplug.score_table(train.liked, train.features["lecturer_record"]).isotonic_map()
mapped = aucplug.score_table(valid.liked, np.interp(score, corners["score"], corners["calibrated"]))
print("\nAfter an isotonic map fitted on the training rows", mapped.calibration(5), sep="\n")

by_semester = aucplug.by_segment(aucplug.AUC(), valid.liked, score, valid.features["semester"])
print("\nAUC by semester", by_semester, sep="\n")

quartiles = aucplug.GAUC().update(valid.liked, score, valid.student).quantiles([0.25, 0.5, 0.75])
print("\nQuartiles of a student's AUC:", quartiles.round(3))
print(f"NDCG@3 {aucplug.NDCG(3).update(valid.liked, score, valid.student).compute():.3f}")
