"""Files of rules, and the text formats of other programs: DIMACS, .vtree, .sdd and .psdd."""
