"""The user's tables, to packed rows of bits and back.

`io.source.open_table` makes a `Table` of any data. A table gives `Batch`es of rows, and a batch gives the `Cells` of
each column. `encoding` turns those into bits, `editing` changes them, and `io.writing` saves them.
"""
