"""Write report.html: should a fitted model replace the lecturer's track record?"""

from insteval import Ratings, fit, load

import aucplug

train, valid = load()
features = valid.features
few = Ratings(*(column[:1000] for column in train))

page = aucplug.report(
    valid.liked,
    {
        "track record": features["lecturer_record"],
        "fitted": fit(train)(features),
        "fitted on 1,000 rows": fit(few)(features),
    },
    group_id=valid.student,
    by={
        "semester": features["semester"],
        "course": features["service_course"].map({0: "own department", 1: "service"}),
    },
    title="Which lectures will a student like?",
)
page.save("report.html")
print(page)
