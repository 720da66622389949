"""Any metric as a `pyspark.ml` Evaluator."""

from base64 import b64decode, b64encode
from typing import Any, Self

from pyspark.ml.evaluation import Evaluator
from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.param.shared import HasLabelCol, HasWeightCol
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable
from pyspark.sql import DataFrame

from aucplug import AUC, InputError, Metric, from_bytes
from aucplug_spark.frames import evaluate


def _as_text(metric: Any) -> str:
    """Spark saves parameters as JSON, so a metric's settings are kept as text."""
    if isinstance(metric, str) and metric.startswith("aucplug:"):
        return metric
    if not isinstance(metric, Metric):
        raise InputError(f"metric is {metric!r}; pass an aucplug metric, such as AUC()")
    return "aucplug:" + b64encode(metric.fresh().to_bytes()).decode()


def _as_list(names: Any) -> list[str]:
    return TypeConverters.toListString([names] if isinstance(names, str) else names)


class MetricEvaluator(
    Evaluator,
    HasLabelCol,
    HasWeightCol,
    DefaultParamsReadable["MetricEvaluator"],
    DefaultParamsWritable,
):
    """An Evaluator for `CrossValidator` and `TrainValidationSplit`, which saves with them.

    A fold on which the metric has no value raises UndefinedMetricError, because the search
    would otherwise choose the candidate that scored NaN.

    Parameters
    ----------
    metric : aucplug.Metric, default AUC()
        Only its settings are used.
    labelCol : str
    scoreCol : str
        A column of numbers or vectors. Use ``rawPrediction`` for a model with no probabilities.
    groupCol : str, or a list of them for a composite key, optional
    weightCol : str, optional
    """

    metric = Param[str](Params._dummy(), "metric", "the aucplug metric", _as_text)
    scoreCol = Param[str](Params._dummy(), "scoreCol", "score column", TypeConverters.toString)
    groupCol = Param[list[str]](Params._dummy(), "groupCol", "group id columns", _as_list)

    def __init__(
        self,
        metric: Metric | None = None,
        *,
        labelCol: str = "label",
        scoreCol: str = "probability",
        groupCol: str | list[str] | None = None,
        weightCol: str | None = None,
    ) -> None:
        super().__init__()
        self._setDefault(metric=_as_text(AUC()), scoreCol="probability")
        self.setParams(metric=metric, labelCol=labelCol, scoreCol=scoreCol)
        self.setParams(groupCol=groupCol, weightCol=weightCol)

    def setParams(self, **params: Any) -> Self:
        """Change any of the constructor's arguments, and return this evaluator."""
        for name, value in params.items():
            # Spark would save None and then refuse to load it. Its own word for no column is "".
            if value is None or value == "":
                self.clear(self.getParam(name))
            else:
                self._set(**{name: value})
        return self

    def getMetric(self) -> Metric:
        """A metric with this evaluator's settings and no rows."""
        metric: Metric = from_bytes(b64decode(self.getOrDefault(self.metric).partition(":")[2]))
        return metric

    def isLargerBetter(self) -> bool:
        """Whether a search should choose the highest value, and not the lowest."""
        metric = self.getMetric()
        if metric.higher_is_better is None:
            raise InputError(
                f"{metric.title} is better neither high nor low, so no search can choose by it; "
                "search on LogLoss() or AUC(), and evaluate this on the best model"
            )
        return metric.higher_is_better

    def _evaluate(self, dataset: DataFrame) -> float:
        return evaluate(  # type: ignore[no-any-return]
            dataset,
            self.getMetric(),
            label=self.getLabelCol(),
            score=self.getOrDefault(self.scoreCol),
            group_id=self.getOrDefault(self.groupCol) if self.isSet(self.groupCol) else None,
            sample_weight=self.getWeightCol() if self.isSet(self.weightCol) else None,
            strict=True,
        )
