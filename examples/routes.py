"""Routes across a grid of streets, where the middle row is a fast road. The trips are simulated."""

import networkx as nx
import numpy as np

from psddlogic import learn
from psddlogic.spaces import simple_paths

streets, home, work = nx.grid_2d_graph(5, 5), (0, 0), (4, 4)
rng = np.random.default_rng(0)


def trip():
    """The quickest route on a day of random traffic."""
    for u, v, street in streets.edges(data=True):
        street["minutes"] = rng.lognormal(0, 0.5) * (0.5 if u[0] == v[0] == 2 else 1)
    return nx.shortest_path(streets, home, work, weight="minutes")


routes = simple_paths(streets, home, work)
print(f"There are {routes.count():,} routes over {len(routes.variables)} streets.")

model = learn(routes.encode([trip() for _ in range(2000)]), routes)
print(f"Pr(through the centre) = {model.probability(routes.visits((2, 2))):.2f}")

closed = {routes.variable((2, 1), (2, 2)): False}
for title, given in ("Likeliest routes", None), ("Likeliest that avoid (2, 1)--(2, 2)", closed):
    print(f"{title}:")
    for row, probability in model.most_probable(given, k=2):
        print(f"  {probability:.3f}", *routes.decode([row])[0])
