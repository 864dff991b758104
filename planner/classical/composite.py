"""Central composite designs (Box and Wilson, 1951), blocked orthogonally as by Box and Hunter (1957).

The cube has resolution V or more. The design is inscribed unless the study says otherwise: the axial runs lie at the
ends of the ranges, and the cube within them. Alpha is rotatable by default, orthogonal with blocks, and "face" where
steps or levels allow only three settings. Without blocks, "orthogonal" means that the squares are uncorrelated.
In 2, 3, 5 or 9 blocks the axial runs have the last to themselves, as far as the cube divides and spares interactions.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from planner.blocking import block_count
from planner.classical.building.assembly import Base, assemble, centres_within_runs, finished, wrong_runs
from planner.classical.building.centre import centre_points
from planner.classical.building.generators import principal_levels
from planner.classical.building.settings import check_size, reaches
from planner.classical.building.surface import Surface
from planner.classical.combinatorics.aberration import best_columns, space_of
from planner.classical.combinatorics.regular import Regular
from planner.layout import Layout
from studyspec.arrays import Array, IntArray
from studyspec.errors import DoeplanError
from studyspec.progress import Progress
from studyspec.schema import key_error
from studyspec.study import Study
from studyspec.wording import listing, number, plain

MOST_FACTORS = 20
LARGEST_CUBE = 12  # as a power of 2
STYLES = {
    "rotatable": "rotatable",
    "face": "face-centred",
    "orthogonal": "orthogonally blocked",
    "uncorrelated": "with uncorrelated squares",
}


@dataclass(frozen=True, eq=False)
class Blocking:
    """The cube's runs in blocks of their own and the axial runs in another, for each set of replicates."""

    cube_block: IntArray
    sets: int
    cube_centres: int  # in each block of the cube
    axial_centres: int  # in all the axial blocks together

    @property
    def parts(self) -> int:
        return int(self.cube_block.max()) + 1

    def orthogonal_alpha(self, n_cube: int, n_axial: int, count: int) -> float:
        """Makes each square's mean the same in all blocks. The runs are counted over all the replicates."""
        in_cube = n_cube / (n_cube + self.cube_centres * self.parts * self.sets)
        return math.sqrt(in_cube * count * (n_axial + self.axial_centres) / n_axial)


def central_composite(study: Study, rng: np.random.Generator, progress: Progress) -> Layout:
    surface = Surface(study)
    count, copies = len(surface.names), len(surface.outer)
    if not 2 <= count <= MOST_FACTORS:
        raise key_error(
            "design.type",
            f"a central composite takes 2 to {MOST_FACTORS} numeric factors with a middle setting, and "
            f'there are {count}. Use type = "{"factorial" if count < 2 else "definitive-screening"}" or "optimal".',
        )
    if study.design.runs:
        study = centres_within_runs(study, [(cube.space.size + 2 * count) * copies for cube in _cubes(count)])
    design = study.design
    cube, blockings = _cube(study, count, copies)
    n_cube, n_axial = (runs * copies * design.replicates for runs in (cube.space.size, 2 * count))
    n_centre = _usual_centres(count, copies) if design.center_points is None else design.center_points
    asked = design.alpha
    if asked == "orthogonal":
        n_blocks = block_count(study, n_cube + n_axial + n_centre)
        if n_blocks == 1:
            asked = "uncorrelated"
        elif design.replicates % n_blocks == 0:
            asked = None  # complete blocks are orthogonal at any alpha
        elif not blockings:
            raise _no_orthogonal_blocks(study, count, copies)
    styles: list[str | float] = [asked] if asked else ["orthogonal" if blockings else "rotatable", "face"]
    for style in styles:
        alpha, blocking = _alpha(style, blockings, count, cube.space.size, n_cube, n_axial, n_centre)
        scale = max(alpha, 1) if design.inscribed else 1
        levels = np.array([-alpha, -1, 0, 1, alpha]) / scale
        if all(reaches(study.factors[name], levels) for name in surface.names):
            break
    signs = 2.0 * principal_levels(cube.space, [column for (column,) in cube.columns]) - 1
    coded = np.vstack([signs, alpha * np.kron(np.eye(count), [[-1], [1]])]) / scale
    points, extra = surface.points(coded), count - cube.space.dimension
    title = f"Central composite, {STYLES.get(str(style), 'as asked')} (alpha {number(alpha)})"
    base = Base(
        title=f"{title}, on a 2^({count}-{extra}) cube" if extra else title,
        points=points,
        richest_model="quadratic",
        remarks=[*_remarks(study, surface.names[0], points, style, alpha), *surface.remarks],
        centre_points=_usual_centres(count, copies),
        promises=(surface.symmetric(len(coded) * copies),),
    )
    return _in_blocks(study, base, blocking, count, copies) if blocking else assemble(study, rng, base)


def _usual_centres(count: int, copies: int) -> int:
    """About what gives uniform precision in the small designs."""
    return math.ceil((5 if count == 2 else 6) / copies) * copies


def _cubes(count: int) -> Iterator[Regular]:
    """The fractions of resolution V or more, smallest first."""
    for dimension in range(2, min(count, LARGEST_CUBE) + 1):
        space = space_of(2, dimension)
        if space.size > count * (count + 1) // 2:
            cube = Regular.fraction(space, best_columns(space, count))
            if (cube.resolution or 5) >= 5:
                yield cube


def _cube(study: Study, count: int, copies: int) -> tuple[Regular, list[Blocking]]:
    """The cube that `runs` picks, or else the smallest, or the next if only that fits the blocks; and its blockings."""
    design, sizes, fitting = study.design, [], []
    for cube in _cubes(count):
        sizes.append((cube.space.size + 2 * count) * copies)
        if design.runs in (None, sizes[-1]):
            fitting.append((cube, list(_blockings(study, cube, copies))))
            if design.runs or fitting[-1][1] or len(fitting) == 2 or not (design.blocks or design.block_size):
                break
    if not fitting:
        raise wrong_runs(study, f"a central composite in {count} factors (cube plus axial runs)", sizes)
    return fitting[-1] if fitting[-1][1] else fitting[0]


def _blockings(study: Study, cube: Regular, copies: int) -> Iterator[Blocking]:
    """Each way to share the centre points among blocks that spare all interactions, the most even way first."""
    design, count = study.design, len(cube.columns)
    n_runs = (cube.space.size + 2 * count) * copies * design.replicates
    usual = _usual_centres(count, copies)
    n_blocks = block_count(study, n_runs + (usual if design.center_points is None else design.center_points))
    if design.replicates % n_blocks == 0:  # complete blocks
        return
    n_centre = design.center_points
    if n_centre is None:
        n_centre = math.ceil(usual / n_blocks / copies) * n_blocks * copies
    check_size(n_runs + n_centre, "Use fewer replicates or centre points.")
    for sets in range(math.gcd(n_blocks, design.replicates), 0, -1):
        parts = n_blocks // sets - 1
        if n_blocks % sets or design.replicates % sets or parts.bit_count() != 1:
            continue
        generators = cube.least_confounding(parts.bit_length() - 1, ())
        if generators is None or cube.alias_counts(2)[2, cube.space.span(generators)].any():
            continue
        for each in sorted(range(n_centre // (parts * sets) + 1), key=lambda each: abs(each - n_centre / n_blocks)):
            rest, share = n_centre - each * parts * sets, copies * design.replicates // sets
            largest = max(cube.space.size // parts * share + each, 2 * count * share + rest / sets)
            if largest <= (design.block_size or largest) and (rest % sets == 0 or design.alpha != "orthogonal"):
                yield Blocking(cube.groups(generators), sets, each, rest)
        return


def _no_orthogonal_blocks(study: Study, count: int, copies: int) -> DoeplanError:
    others = {parts + 1: study.with_design(blocks=parts + 1, block_size=None) for parts in (1, 2, 4) if parts < count}
    fitting = [n_blocks for n_blocks, other in others.items() if _cube(other, count, copies)[1]]
    return key_error(
        "design.alpha",
        '"orthogonal" blocks put the axial runs in one, and the cube in 1, 2, 4, ... others that spare '
        f"its interactions. Use blocks = {listing(fitting, 'or')}; or remove alpha, for blocks that overlap a little.",
    )


def _alpha(
    style: str | float, blockings: list[Blocking], count: int, corners: int, n_cube: int, n_axial: int, n_centre: int
) -> tuple[float, Blocking | None]:
    """The axial distance in half-widths of the cube, and the blocking that suits it best."""
    if style == "orthogonal":
        return blockings[0].orthogonal_alpha(n_cube, n_axial, count), blockings[0]
    if style == "uncorrelated":
        if blockings:
            n_centre = blockings[0].axial_centres + blockings[0].cube_centres * blockings[0].parts * blockings[0].sets
        alpha = math.sqrt(corners * (math.sqrt((n_cube + n_axial + n_centre) / n_cube) - 1) / 2)
    else:
        alpha = {"rotatable": corners**0.25, "face": 1.0}[style] if isinstance(style, str) else style
    # Of the three most even ways to share the centre points, take the one that comes nearest to orthogonal blocks.
    nearest = min(
        blockings[:3], key=lambda way: abs(way.orthogonal_alpha(n_cube, n_axial, count) - alpha), default=None
    )
    return alpha, nearest


def _in_blocks(study: Study, base: Base, blocking: Blocking, count: int, copies: int) -> Layout:
    points, parts, sets = np.tile(base.points, (study.design.replicates, 1)), blocking.parts, blocking.sets
    own = np.resize(np.append(blocking.cube_block, np.full(2 * count, parts)), len(points))
    block = np.arange(len(points)) * sets // len(points) * (parts + 1) + own
    centres = np.full((sets, parts + 1), blocking.cube_centres)
    centres[:, -1] = np.bincount(np.arange(blocking.axial_centres) % sets, minlength=sets)
    added: Array = points[:0]
    remarks = []
    if sets == 1 and blocking.cube_centres:
        remarks.append(
            "The cube comes first and the axial runs last: if the cube shows no curvature, you may stop there."
        )
    if centres.any():
        added, said = centre_points(study, int(centres.sum()))
        remarks += said
    block = np.append(block, np.repeat(np.arange(centres.size), centres.ravel()))
    return finished(study, base, np.vstack([points, added]), block, {}, remarks)


def _remarks(study: Study, name: str, points: Array, style: str | float, alpha: float) -> Iterator[str]:
    """`name` is the factor that serves as the example."""
    settings = [plain(value) for value in np.unique(points[:, list(study.factors).index(name)])]
    if style == "face" and study.design.alpha is None:
        yield "The factors' steps or levels do not allow five settings of each, so the axial runs lie at low and high."
    if alpha > 1 and study.design.inscribed:
        inner = listing([settings[1], settings[-2]])
        yield (
            f"The design is inscribed: no run lies outside low and high. Only the axial runs, which move one factor at "
            f"a time, reach those limits; the others stay within them ({name} at {inner}). "
            'alpha = "face" uses the corners too, and inscribed = false goes beyond the limits.'
        )
    elif alpha > 1:
        outer = listing([settings[0], settings[-1]])
        yield f"The axial runs lie outside low and high ({name} at {outer}). Make sure that they can be run safely."
    if style == "uncorrelated" and study.design.alpha == "orthogonal":
        yield 'There are no blocks, so "orthogonal" is taken to mean that the squared terms are uncorrelated.'
    elif style == "uncorrelated":
        yield "This alpha makes the estimates of the squared terms uncorrelated with each other."
