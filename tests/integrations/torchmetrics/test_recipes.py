"""Each recipe of the manual puts the right number where its tool keeps numbers."""

import json
import os
import re
import subprocess
import sys

from tests import oracle
from tests.integrations.torchmetrics.support import close

REPORT = """
import json
logits = trainer.predict(rows).predictions
columns = {"y": y, "user": user, "x": x[:, 0], "trainer": logits[:, 1] - logits[:, 0]}
columns["keras"] = model.predict(x, verbose=0)[:, 0]
found = {
    "trainer": evaluated["eval_auc_grouped"],
    "accelerate": gauc.compute().item(),
    "keras": history.history["val_gauc"][-1],
    "mlflow": mlflow.get_run(run.info.run_id).data.metrics["new/auc_grouped/1"],
}
json.dump([{name: c.tolist() for name, c in columns.items()}, found], open("found.json", "w"))
"""


def test_recipes(tmp_path, pytestconfig):
    page = (pytestconfig.rootpath / "docs/recipes.md").read_text()
    code = "\n".join([*re.findall(r"```python\n(.*?)```", page, re.DOTALL), REPORT])
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "KERAS_HOME": str(tmp_path)}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=offline, check=True)
    columns, found = json.loads((tmp_path / "found.json").read_text())

    def gauc(scores, rows=slice(None)):
        return oracle.gauc(*(columns[name][rows] for name in ("y", scores, "user")))

    wanted = {"trainer": gauc("trainer"), "accelerate": gauc("x"), "keras": gauc("keras")}
    assert found == close(wanted | {"mlflow": gauc("x", slice(1, None, 2))})
