import pytest
import torch

from tests.integrations.torchmetrics.fitting import Ranker, check, fit
from tests.integrations.torchmetrics.support import close, expected

pytestmark = pytest.mark.filterwarnings("ignore:.*does not have many workers")


@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed", "bf16-true"])
def test_fit_logs_exact_values_for_two_dataloaders(tmp_path, precision):
    model = Ranker(padded=False, sets=2)
    check(fit(model, tmp_path, precision=precision))
    logged = model.trainer.callback_metrics["train_auc_epoch"].item()
    assert logged == close(expected(model.trained_on))  # the last epoch, not a mean of batches


def test_a_checkpoint_holds_no_rows_and_loads(tmp_path):
    result = fit(Ranker(padded=True), tmp_path)
    check(result)
    stored = torch.load(result[-1], weights_only=True)["state_dict"]
    assert all(name.startswith("layers.") for name in stored)
    model = Ranker.load_from_checkpoint(result[-1], padded=True)
    assert torch.equal(model.layers[0].weight, stored["layers.0.weight"])
