from psddlogic.tables.frames import gather
from psddlogic.tables.inference import announce_left_out, choose_columns, infer_schema


def whole_frame(table):
    return gather(table, table.batches())


def schema_of(table, known, columns=None, **how):
    """The columns that `learn` would model, with its warning about the others."""
    inferred = infer_schema(table, choose_columns(table, known, columns, (), how.get("counts")), **how)
    announce_left_out(inferred, table, columns is not None)
    return inferred
