"""Rankings of six desserts by two kinds of diner. The rankings are simulated."""

import math

import numpy as np

from psddlogic import learn
from psddlogic.spaces import rankings

desserts = ["brownie", "mousse", "tiramisu", "sorbet", "tart", "trifle"]
chocolate_lover, fruit_lover = [2.0, 1.5, 1.0, -1.0, -0.5, 0.0], [-1.0, -0.5, 0.0, 2.0, 1.5, 1.0]

rng = np.random.default_rng(0)
appeal = rng.choice([chocolate_lover, fruit_lover], 3000) + rng.gumbel(size=(3000, 6))
simulated = [[desserts[i] for i in np.argsort(-row)] for row in appeal]

space = rankings(desserts)
print(f"There are {space.count()} rankings.")

model = learn(space.encode(simulated[:2000]), space)
held_out = model.log_prob(space.encode(simulated[2000:])).mean()
print(f"Mean log-likelihood of held-out rankings: {held_out:.2f} (uniform: {-math.log(space.count()):.2f})")

tart_first, sorbet_first = space.before("tart", "mousse"), {space.variable("sorbet", 1): True}
print(f"Pr(tart above mousse) = {model.probability(tart_first):.2f}")
print(f"Pr(tart above mousse, given sorbet first) = {model.probability(tart_first, given=sorbet_first):.2f}")

partial = space.encode([{"brownie": 1}, {"brownie": 6}])
for ranking in space.decode(model.impute(partial)):
    print("Most probable completion:", ", ".join(ranking))
