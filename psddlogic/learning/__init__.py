"""The learner behind `learn`. docs/method.md describes the method, and `learner.py` is the place to start reading.

- `sample`: weighted rows, and how they are held out, thinned and trimmed.
- `missing/`: fills in missing cells, so that the later steps see complete rows. `chain/` uses its loop too.
- `vtrees/`: proposes vtrees from the rules and from dependence in the data.
- `growth/`: grows a structure of a given size on one vtree. `candidate` adds its parameters.
- `selection`: chooses the vtree and the size on held-out rows. `bic` chooses them by BIC instead.
- `mixtures` and `latent_classes`: several components on the chosen vtree.
- `chain/`: replaces the steps from `vtrees/` on, for tables with numbers or wide categories.
- `job` and `workers`: what one call shares, and how its tasks run in parallel within a time limit.

The tuning constants are heuristics, not derived values. The comment on each says what it trades off, and
benchmarks/learning.py measures the effect of a change.
"""
