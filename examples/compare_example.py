"""Is the model with more features really better, and does the gain hold in every semester?"""

from insteval import fit, load

import aucplug

train, valid = load()
baseline = valid.features["lecturer_record"]
predict = fit(train)
candidate = predict(valid.features)

# A student's ratings are alike, so students, not rows, are the independent observations.
print(aucplug.auc_interval(valid.liked, candidate, group_id=valid.student))
print(aucplug.compare_auc(valid.liked, baseline, candidate, group_id=valid.student))
print(aucplug.compare_gauc(valid.liked, baseline, candidate, valid.student))

semester = valid.features["semester"]
print(aucplug.compare_by_slice(valid.liked, baseline, candidate, semester, group_id=valid.student))
