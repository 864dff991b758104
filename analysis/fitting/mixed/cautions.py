"""What a user must know of a fit with random terms."""

import math
from collections.abc import Iterator, Mapping, Sequence

from studyspec.arrays import IntArray
from studyspec.notices import Text
from studyspec.runs import NOUNS
from studyspec.wording import counted, listing


def groups_of(random: Mapping[str, IntArray]) -> dict[str, str]:
    """Each random term's groups in words, as in "8 whole plots" or "5 Lot groups"."""
    return {name: counted(int(index.max()) + 1, NOUNS.get(name, f"{name} group")) for name, index in random.items()}


def of_variances(
    response: str, random: Mapping[str, IntArray], variances: Mapping[str, float], untested: Sequence[str]
) -> Iterator[Text]:
    """`untested` names the terms that have no error to be judged by. A variance that is not known is NaN."""
    groups = groups_of(random)
    unknown = [groups[name] for name in groups if math.isnan(variances[name])]
    if untested:
        yield (
            f"{listing(untested)} cannot be tested: with {listing(unknown or groups.values())}, the change from one to "
            "the next could be chance of any size. Run more of them before you trust or dismiss such an effect."
        )
    elif unknown:
        yield (
            f"The variation of {response} between the {listing(unknown)} cannot be told from the other sources and the "
            "model's terms. That takes several groups at the same settings, and several runs in a group."
        )
    elif none := [groups[name] for name in groups if variances[name] == 0]:
        yield (
            f"In {response}, the {listing(none)} differ no more than the runs within them would explain, so their own "
            "variance is estimated as 0. The tests in the table take it for 0; what is called clear does not."
        )
