"""Write report.html: should the boosted model replace the lecturer's track record?"""

from insteval import load
from sklearn.ensemble import HistGradientBoostingClassifier

import aucplug

train, valid = load()
model = HistGradientBoostingClassifier(random_state=0).fit(train.features, train.liked)
features = valid.features

page = aucplug.report(
    valid.liked,
    {"track record": features["lecturer_record"], "boosted": model.predict_proba(features)[:, 1]},
    group_id=valid.student,
    by={
        "semester": features["semester"],
        "course": features["service_course"].map({0: "own department", 1: "service"}),
    },
    title="Which lectures will a student like?",
)
page.save("report.html")
print(page.verdict)
