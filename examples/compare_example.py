"""Is the model with more features really better, and does the gain hold in every semester?"""

from insteval import fit, load

import aucplug
from aucplug import AUC, GAUC, NDCG

train, valid = load()
baseline = valid.features["lecturer_record"]
predict = fit(train)
candidate = predict(valid.features)

# A student's ratings are alike, so students, not rows, are the independent observations.
print(aucplug.interval(AUC(), valid.liked, candidate, group_id=valid.student))
for metric in AUC(), GAUC(), NDCG(5):
    print(aucplug.compare(metric, valid.liked, baseline, candidate, group_id=valid.student))

semester = valid.features["semester"]
print(aucplug.compare_by_slice(valid.liked, baseline, candidate, semester, group_id=valid.student))
