from psddlogic.tables.frames import gather


def whole_frame(table):
    return gather(table, table.batches())
