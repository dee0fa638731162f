"""Four courses and their prerequisites, from Kisa et al. The 100 enrolments are illustrative."""

from pathlib import Path

from sympy import Implies, symbols

from psddlogic import PSDD, Constraints, Vtree, learn

enrolments = Path(__file__).with_name("courses.csv")

L, K, P, A = symbols("L K P A")
rules = Constraints({"core": P | L, "ai": Implies(A, P), "kr": Implies(K, A | L)}, variables=[L, K, P, A])
print(rules)
print(f"{rules.count()} of 16 combinations are valid.\n")

print(rules.check([{"L": 1, "K": 0, "P": 1, "A": 1}, {"L": 1, "K": 0, "P": 0, "A": 1}]), end="\n\n")

textbook = PSDD.compressed(rules, Vtree.from_nested(((L, K), (P, A)))).fit(enrolments, smoothing=0)
print("The compressed PSDD:", *textbook.contexts()["text"], sep="\n  ")
print(f"Pr(L, K, P, A) = {textbook.probability(L & K & P & A):.3f}\n")

model = learn(enrolments, rules)
print(f"Learned {model}")
print(f"Pr(A given K) = {model.probability(A, given=K):.3f}")
print("Five students who take K:", model.sample(5, given={"K": True}, seed=0), sep="\n")
