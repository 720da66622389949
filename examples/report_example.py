"""Write report.html: should the fitted model replace the lecturer's track record?"""

from insteval import fit, load

import aucplug

train, valid = load()
predict = fit(train)
features = valid.features

chance = predict(features)
page = aucplug.report(
    valid.liked,
    {"track record": features["lecturer_record"], "fitted": chance},
    group_id=valid.student,
    by={
        "semester": features["semester"],
        "course": features["service_course"].map({0: "own department", 1: "service"}),
    },
    title="Which lectures will a student like?",
)
page.save("report.html")
print(page.verdict)
print(aucplug.compare_gauc(valid.liked, features["lecturer_record"], chance, valid.student))
