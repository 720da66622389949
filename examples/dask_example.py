"""Score a model's predictions on a Dask cluster, exactly and in fixed memory."""

import dask.dataframe as dd
from distributed import Client
from insteval import fit, load

from aucplug import AUC, GAUC, BucketedAUC, LogLoss
from aucplug_dask import aggregate, evaluate


def main():
    train, valid = load()
    predict = fit(train)
    frame = dd.from_pandas(valid.features.assign(liked=valid.liked, student=valid.student), 8)
    # Exact AUC reads its input twice, so the predictions are kept on the workers.
    frame = frame.map_partitions(lambda f: f.assign(p=predict(f))).persist()

    columns = {"label": "liked", "score": "p"}
    print(evaluate(frame, [AUC(), GAUC(), LogLoss()], **columns, group_id="student", level=0.95))
    low, high = aggregate(frame, BucketedAUC(1024), **columns).bounds()
    print(f"1,024 buckets put the AUC between {low:.6f} and {high:.6f}")


if __name__ == "__main__":
    with Client(n_workers=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"):
        main()
