"""Our default: CUORL's stages and nearness, growing outwards from the stretches of the log that lead furthest."""

import math

import torch
from torch import Tensor

from cuorl_lightning.curricula.base import Curriculum, Stage, Survey, lowest_share
from cuorl_lightning.curricula.outlook import Outlook, outlook
from cuorl_lightning.curricula.return_floor import decided_by_start, highest_peak, is_sparse
from cuorl_lightning.replay.episodes import Episodes
from cuorl_lightning.settings import Count, Fraction, NonNegative, Positive

BAND, LUCK = 0.1, 3.0  # the floor is under the peak by this share of the merits' range, or by so many usual surprises
FEWEST = 40  # stretches that make a behaviour
RUN = 0.85  # a stretch is among the best if it begins a run with this share above the floor
LONG_WAY = 0.05  # of the best stretches: with more than this on the way to them, the start may matter
NEARLY_ALL = 0.8  # of the steps: past this, leaving out the rest only hides failures from a critic
ENOUGH = 50_000  # steps of the best behaviour, from which it needs no help
NEIGHBOURS = 4000  # of its states, which stand for where it has been
UNDER_FLOOR = 0.25  # draws of near stretches from under the floor, at most, per draw from above it


class CUORL(Curriculum):
    """Finds the best behaviour in the log and starts on that, then adds what is near to the policy.

    Args:
        reach: How far a stretch may be, as a multiple of the usual score above the floor. 0 leaves the floor alone.
        nearest: The share of the steps within reach that each stage keeps. Lower it to follow one behaviour.
        ramp: The share of the run before nearness counts, and between two searches under the floor.
        quantile: β, the quantile of a stretch's action distances that is its score.
        probes: How many steps of each stretch are scored.
        stretch: About how many steps are judged together.
        patience: After how many of its time constants the critic is fully trusted on the best behaviour.
        nudge: Until then TD3BC's counts in full only if it pulls the action by at most this share of imitation.
    """

    needs_rewards = True
    reach: NonNegative = 1.5
    nearest: Positive = 1.0
    ramp: Positive = 0.2
    quantile: Fraction = 0.5
    probes: Count = 4
    stretch: Count = 25
    patience: NonNegative = 5.0
    nudge: NonNegative = 0.1

    def survey(self, episodes: Episodes) -> Survey:
        if is_sparse(episodes):
            return _everything(episodes, "its rewards are sparse, and a route may need any of it")
        stretches = episodes.cut(self.stretch)
        judged = outlook(stretches)
        floor, band = _floor(stretches, judged)
        above = judged.merit >= floor
        best, leads_there = _begins_run(stretches, above, RUN), _begins_run(stretches, above, 0)
        if _climbs(judged.merit, on_the_way := leads_there & ~best):
            is_long = on_the_way.sum() > LONG_WAY * best.sum()
            may_stitch = is_long and not _begins_under(judged.merit[on_the_way], judged.merit[~leads_there])
            best = leads_there | bool(may_stitch and _is_decided_by_start(episodes, stretches, judged.merit))
        if best.all() or judged.merit[~best].median() > floor - band:
            return _everything(stretches, "no behaviour in it is clearly worse, given where it started")
        steps, share = int(stretches.lengths[best].sum()), _share(stretches, best)
        if share > NEARLY_ALL and _is_among(stretches, best):
            return _everything(stretches, "what is worse is little, and shows how the same episodes go wrong")
        trust = min(1, max(share, (steps / ENOUGH) ** 2))
        spare = _spare(stretches, judged, best) * (1 - trust) if trust < 1 else torch.zeros_like(judged.merit)
        note = f"CUORL starts on {share:.0%} of the steps, whose rewards and next states are the best in the log."
        if trust < 1:
            draws = float((spare * stretches.lengths).sum())
            note += (
                f" {steps:,} steps are few, so it leans on imitation there, and {draws / (steps + draws):.0%} of the "
                "draws teach what to do in states that they never reach."
            )
        return Survey(stretches, best, spare, torch.where(best, trust, 1.0), note, self.patience, self.nudge)

    def select(self, stage: Stage) -> Tensor:
        stretches, best, period = stage.episodes, stage.core, math.ceil(self.ramp * stage.count)
        if stage.spare is None:
            return best
        if self.reach == 0 or stage.index < period:
            return best + stage.spare
        # Scoring a million poor steps costs half a stage, so between searches only those once chosen are scored.
        candidates = (best | (stage.uses > 0) | (stage.index % period == 0)) & (stage.spare == 0)
        scores = stage.scores(self.quantile, self.probes, among=candidates.any(0))
        usual = scores[:, best].quantile(0.75, dim=1, keepdim=True)
        near = best | (candidates & (scores <= self.reach * usual))
        chosen = lowest_share(scores.where(near, torch.inf), stretches.lengths, self.nearest)
        over, under = ((stretches.lengths * (chosen & side)).sum(1, keepdim=True) for side in (best, ~best))
        return chosen * torch.where(best, 1, (UNDER_FLOOR * over.clamp(min=1) / under).clamp(max=1)) + stage.spare


def _everything(episodes: Episodes, reason: str) -> Survey:
    return Survey(episodes, torch.ones_like(episodes.lengths, dtype=torch.bool), note=f"CUORL uses all data: {reason}.")


def _share(stretches: Episodes, mask: Tensor) -> float:
    return float(stretches.lengths[mask].sum() / stretches.lengths.sum())


def _floor(stretches: Episodes, judged: Outlook) -> tuple[float, float]:
    """Under the highest peak in the density of merits by more than luck explains, and by how much."""
    merit = judged.merit.double()
    start = merit.topk(min(FEWEST, math.ceil(len(merit) / 10))).values[-1]
    band = BAND * (start - merit.quantile(0.01, interpolation="lower"))
    peak = highest_peak(merit, stretches.lengths, start, band)
    surprise = judged.surprise[(merit - peak).abs() <= band]
    luck = 1.48 * (surprise - surprise.median()).abs().median()  # a standard deviation that outliers do not move
    margin = float(max(band, min(LUCK * luck, band * _first_valley((peak - merit) / band)))) if band > 0 else 0.0
    return float(peak) - margin, margin


def _first_valley(depths: Tensor) -> float:
    """How many bands under the peak the merits thin out before they gather again. Luck does not reach across that."""
    counts = depths[depths > -0.5].round().clamp(max=100).long().bincount()[:100]
    rim = counts.flip(0).cummax(0).values.flip(0).clamp(max=counts[0])
    valleys = ((2 * counts < rim) & (rim - counts > 3 * (rim + counts).sqrt())).nonzero()
    return float(valleys[0]) if len(valleys) else math.inf


def _begins_run(stretches: Episodes, above: Tensor, share: float) -> Tensor:
    """Whether more than this share of the stretches from each one up to some later one of its episode is above."""
    gains = above.double() - share
    totals = gains.cumsum(0) - len(above) * _episode_of(stretches)  # so that no run reaches into the next episode
    return totals.flip(0).cummax(0).values.flip(0) - totals + gains > 1e-3


def _episode_of(stretches: Episodes) -> Tensor:
    return torch.searchsorted(stretches.transitions.episode_starts, stretches.starts, right=True)


def _is_among(stretches: Episodes, best: Tensor) -> bool:
    """Whether most of the other stretches lie in episodes that have some of the best."""
    episode = _episode_of(stretches)
    return float(torch.isin(episode[~best], episode[best]).float().mean()) > 0.5


def _climbs(merit: Tensor, on_the_way: Tensor) -> bool:
    """Whether the way to the best is a climb, as from a hard start. A poor operator holds a level instead."""
    places = on_the_way.nonzero()[:, 0]
    return float((merit[places + 1] > merit[places]).float().mean()) > 2 / 3


def _begins_under(way: Tensor, rest: Tensor) -> bool:
    """Whether the best episodes climb from under the usual merit of the rest by themselves, and need no bridge."""
    return bool(len(rest) and way.quantile(0.1, interpolation="lower") < rest.median())


def _is_decided_by_start(episodes: Episodes, stretches: Episodes, merit: Tensor) -> bool:
    """As in a maze whose routes must be stitched together."""
    counts = torch.searchsorted(episodes.starts, stretches.starts, right=True).bincount()[1:]
    ranks = torch.segment_reduce(merit, "mean", lengths=counts).argsort().argsort().double()
    return decided_by_start(episodes, ranks >= 0, ranks)


def _spare(stretches: Episodes, judged: Outlook, best: Tensor) -> Tensor:
    """Weights for what a policy can fall back on: by merit, and together at most half of the best stretches' weight."""
    transitions, lengths = stretches.transitions, stretches.lengths
    fails = transitions.terminated[transitions.episode_bounds(stretches.starts)[1] - 1]  # to follow it is no recovery
    worth = (judged.merit - judged.lowest) / (judged.merit[best].median() - judged.lowest).clamp(min=1e-9)
    usable = ~best & ~fails & _is_elsewhere(stretches, best)
    return usable * worth.clamp(0, 1) * lengths[best].sum() / (2 * lengths[~best].sum())


def _is_elsewhere(stretches: Episodes, best: Tensor) -> Tensor:
    """Whether each stretch keeps further from the best ones' states than those do from each other."""
    transitions = stretches.transitions
    rows, counts = stretches.spread_rows(int(stretches.lengths.max()), best)
    every = math.ceil(len(rows) / NEIGHBOURS)
    rows, owners = rows[::every], torch.repeat_interleave(counts)[::every]
    known = transitions.raw_observations(rows).double()
    centre, spread = known.mean(0), known.std(0, correction=0)

    def scaled(at: Tensor) -> Tensor:
        return ((transitions.raw_observations(at) - centre) / spread.where(spread > 0, 1.0)).float()

    known = scaled(rows)
    among_them = torch.cdist(known, known).where((owners[:, None] - owners).abs() > 2, torch.inf).amin(1)
    probed = torch.cat([stretches.starts, stretches.starts + stretches.lengths // 2])
    nearest = torch.cat([torch.cdist(scaled(at), known).amin(1) for at in probed.split(NEIGHBOURS)])
    return nearest.view(2, -1).amin(0) > among_them.quantile(0.99, interpolation="lower")
