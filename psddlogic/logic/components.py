"""Connected components: which rules or comparisons are joined by chains of shared columns."""

from collections.abc import Collection, Hashable, Sequence


def components(sets: Sequence[Collection[Hashable]]) -> list[list[int]]:
    """The positions of some sets, in the smallest groups such that no two groups share a member."""
    holders: dict[Hashable, list[int]] = {}
    for position, members in enumerate(sets):
        for member in members:
            holders.setdefault(member, []).append(position)
    groups, reached = [], set[int]()
    for first in range(len(sets)):
        pending, group = [first], []
        while pending:
            position = pending.pop()
            if position not in reached:
                reached.add(position)
                group.append(position)
                pending += [other for member in sets[position] for other in holders.pop(member, ())]
        if group:
            groups.append(sorted(group))
    return groups


def merged_sets(sets: Sequence[Collection[str]]) -> list[set[str]]:
    """The union of the sets in each component."""
    return [{name for position in group for name in sets[position]} for group in components(sets)]
