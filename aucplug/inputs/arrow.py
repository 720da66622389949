"""Arrow stores one column of values in many ways. Its own functions each take only some."""

import sys
from typing import Any

import numpy as np


def plain_arrow(values: Any) -> Any:
    """An Arrow column with any dictionary, run-end, view or extension layer taken off."""
    arrow, kind = sys.modules["pyarrow"], values.type
    layers = arrow.DictionaryType, arrow.RunEndEncodedType, arrow.BaseExtensionType
    if kind in (arrow.string_view(), arrow.binary_view()):
        return values.cast(f"large_{kind}".removesuffix("_view"))
    if not isinstance(kind, layers):
        return values
    if isinstance(values, arrow.ChunkedArray):
        chunks = [plain_arrow(chunk) for chunk in values.chunks]
        return arrow.chunked_array(chunks, None if chunks else arrow.null())
    if isinstance(kind, arrow.BaseExtensionType):
        return plain_arrow(values.storage)
    if isinstance(kind, arrow.DictionaryType):
        distinct, codes = values.dictionary, values.indices
    else:
        rows = np.arange(values.offset, values.offset + len(values))
        distinct, codes = values.values, values.run_ends.to_numpy().searchsorted(rows, "right")
    distinct = plain_arrow(distinct)
    if distinct.type in (arrow.string(), arrow.binary()):  # repeated, they may pass 2 GB
        distinct = distinct.cast(f"large_{distinct.type}")
    return distinct.take(codes)
