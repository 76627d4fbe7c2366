"""The tables, in Markdown, printed a row at a time."""

from benchmarks.speed.measure import Cost

MOST_MEGABYTES, MOST_GROWTH = 2000, 12
COSTS = ("Work", "Interface", "Wall s", "CPU s", "Peak MB", "Aim")
GROWTH = ("Work", "Interface", "Sizes", "Wall s", "CPU s", "Peak MB", "Growth: CPU, memory", "Aim")


def heading(title: str, columns: tuple[str, ...] = ()) -> None:
    print(f"\n## {title}\n", flush=True)
    if columns:
        _cells(*columns)
        print("|---" * len(columns) + "|")


def row(work: str, interface: str, cost: Cost, aim_seconds: float | None = None) -> None:
    verdicts = [] if cost.megabytes <= MOST_MEGABYTES else ["2 GB: **missed**"]
    if aim_seconds is not None:
        verdicts.insert(0, f"{aim_seconds:g} s: {_verdict(cost.wall <= aim_seconds)}")
    _cells(work, interface, cost, "; ".join(verdicts))


def growth(work: str, interface: str, sizes: str, small: Cost, large: Cost) -> None:
    pairs = (small.wall, large.wall), (small.cpu, large.cpu), (small.megabytes, large.megabytes)
    cells = [f"{float(f'{one:.3g}'):g}, {float(f'{ten:.3g}'):g}" for one, ten in pairs]
    time, memory = large.cpu / small.cpu, large.megabytes / small.megabytes
    verdict = _verdict(max(time, memory) <= MOST_GROWTH)
    _cells(work, interface, sizes, *cells, f"{time:.1f}x, {memory:.1f}x", verdict)


def _verdict(held: bool) -> str:
    return "met" if held else "**missed**"


def _cells(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
