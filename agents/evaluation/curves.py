"""Learning curves for a report."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ..runs import SUMMARY, read_summary
from .comparison import Row

Checkpoints = Mapping[str, Mapping[str, int]]  # for each run, the steps behind each checkpoint


def validation_curves(sources: Mapping[str, str | None]) -> Iterator[Row]:
    """What each run folder among these agents scored on its validation deals, as it trained."""
    for label, source in sources.items():
        if source and (Path(source) / SUMMARY).is_file():
            yield from validation_curve(label, read_summary(Path(source)).get("validation", []))


def validation_curve(run: str, points: Sequence[Row]) -> Iterator[Row]:
    if points:
        about = f"against {points[0]['against']}, on validation deals"
        yield _curve(run, points[0]["metric"], about, points)


def checkpoint_curves(
    checkpoints: Checkpoints, leaderboard: Sequence[Row], ratings: Sequence[Row]
) -> Iterator[Row]:
    """What each run's checkpoints scored in this evaluation."""
    for run, steps in checkpoints.items():
        rows = [row for row in ratings or leaderboard if row["agent"] in steps]
        points = [
            {"steps": steps[row["agent"]]} | vars(row["rating" if ratings else "score"])
            for row in rows
        ]
        if rows and ratings:
            yield _curve(run, "rating", "in this league", points)
        elif rows:
            yield _curve(run, rows[0]["metric"], f"against {rows[0]['against']}", points)


def _curve(run: str, metric: str, about: str, points: Sequence[Row]) -> Row:
    kept = [{key: point[key] for key in ("steps", "mean", "low", "high")} for point in points]
    kept.sort(key=lambda point: point["steps"])
    return {"run": run, "metric": metric, "about": about, "points": kept}
