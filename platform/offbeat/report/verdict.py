"""What a leaderboard amounts to: who won, by how much over the baseline, and whether that is more than noise."""

import math

from offbeat.pipeline.comparison import Leaderboard


def verdict(board: Leaderboard) -> list[str]:
    """Sentences. The first names the winner."""
    winner, baseline, challenger = board.winner, board.baseline, board.challenger
    if winner is None:
        return ["No trial finished, so there is no winner."]
    won = f"The winner is {winner.detector} (trial {winner.trial}), with {winner.objective:.3f}."
    if baseline is None:
        return [won, "The baseline failed, so the margin over it is unknown."]
    noise = math.nan if challenger is None else challenger.get("noise", math.nan)
    if not winner.baseline:
        ahead = f"That is {winner.margin:.3f} above the {baseline.objective:.3f} of the untouched {baseline.detector}"
        return [won, f"{ahead}, and more than the noise of {noise:.3f}."]
    kept = f"The winner is the baseline, the untouched {winner.detector}, with {winner.objective:.3f}."
    if challenger is None:
        return [kept, "No other trial finished."]
    other = f"The best other model, {challenger.detector} (trial {challenger.trial}), has {challenger.objective:.3f}"
    if challenger.margin <= 0:
        return [kept, f"{other}, which is no better."]
    if math.isnan(noise):
        return [kept, f"{other}, but too few incidents were held back to tell that from noise."]
    return [kept, f"{other}. Its margin of {challenger.margin:.3f} is within the noise of {noise:.3f}."]
