"""Takes what is forgotten out of tables of fixes."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from state_schemas.times import BEGINNING_OF_TIME
from steadfence.audit.segments import fixes_in
from steadfence.erased import Erased


def without_erased(rows: pa.Table, erased: Erased) -> pa.Table:
    """Give it each device's fixes in the order of the log. It looks at those of a few devices one by one."""
    if erased.latest == BEGINNING_OF_TIME or not len(rows):
        return rows
    names = rows["device_id"]
    naming = names.filter(pc.is_in(rows["person_id"], pa.array(erased.people, pa.string())))
    suspects = erased.of_devices(names.unique().to_pylist()).union(naming.unique().to_pylist())
    is_suspect = pc.is_in(names, pa.array(list(suspects), pa.string())).to_numpy()
    is_kept = np.ones(len(rows), bool)
    is_kept[is_suspect] = [not erased.has_fix(*one) for one in fixes_in(rows.filter(is_suspect))]
    return rows if is_kept.all() else rows.filter(is_kept)


def recall(names: pa.Table, erased: Erased) -> None:
    """Tells it whom each device's fixes had last named, before those that it is about to be given."""
    for one in names.to_pylist():
        erased.custody(one["device_id"]).note(one["ts"], one["person_id"])
