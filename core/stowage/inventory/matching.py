"""Gives each of several requests a different thing."""

from collections.abc import Sequence


def first_matching(options: Sequence[Sequence[int]]) -> list[int] | None:
    """One distinct choice from each list, earlier lists getting their earlier options; None if there is no way.

    This is the answer that trying permutations in order gives, without the factorial cost.
    """
    chosen: list[int] = []
    for each in options:
        if (choice := next((option for option in each if option not in chosen), None)) is None:
            break
        chosen.append(choice)
    else:
        return chosen

    if not _possible(options, []):
        return None
    chosen = []
    for position, each in enumerate(options, start=1):
        rest = options[position:]
        chosen.append(next(option for option in each if option not in chosen and _possible(rest, [*chosen, option])))
    return chosen


def _possible(options: Sequence[Sequence[int]], taken: Sequence[int]) -> bool:
    """Kuhn's augmenting paths."""
    holder: dict[int, int] = {}

    def seat(request: int, tried: set[int]) -> bool:
        for option in options[request]:
            if option not in tried:
                tried.add(option)
                if option not in holder or seat(holder[option], tried):
                    holder[option] = request
                    return True
        return False

    return all(seat(request, set(taken)) for request in range(len(options)))
