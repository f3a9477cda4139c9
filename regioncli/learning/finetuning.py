"""Fine-tune the refiner on a user's examples, and find out on some that are held back whether it helped."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice

import numpy as np
from numpy.random import Generator

from regioncli.errors import InputError
from regioncli.geometry import painted
from regioncli.learning import samples
from regioncli.learning.examples import Example, scenes_of
from regioncli.learning.export import float_model, quantized, restored, warier
from regioncli.learning.randomness import between
from regioncli.learning.samples import Sample
from regioncli.learning.scenes import Scene
from regioncli.learning.trainer import Trainer, batches
from regioncli.learning.unet import UNet
from regioncli.metrics import iou
from regioncli.networks import SHIPPED, Weights
from regioncli.refining.adaptive import Refiner
from regioncli.refining.confidence import HARM
from regioncli.refining.outline import Prompt
from regioncli.results import Patch
from regioncli.settings.adaptive import AdaptiveSettings
from regioncli.threads import map_in_threads

FEWEST_EXAMPLES = 5
_MOST_SCENES = 480
_HELD_BACK_SHARE, _MOST_HELD_BACK = 0.25, 30
_TRIALS = 72
"""Rough masks on which the weights are scored."""
_LEAST_GAIN = 0.02
"""The share of the default's error that the new weights must remove."""
_HARM_ALLOWED = 0.05
"""The share of masks that the new weights may make worse, unless the default's is higher."""
_BLENDS = 0.5, 1.0
"""How far to go from the default weights to the trained ones. After few examples those are too sure of themselves."""
_WARINESS = 14
"""Over the number of examples: the log-odds by which harm is likelier on images unlike any of them."""
_GAIN_FOR_BLEND, _GAIN_FOR_DARING = 0.25, 0.04
"""The shares of the error that it takes to go all the way, and to do without the wariness."""
_CALIBRATION_SAMPLES = 32


@dataclass(frozen=True)
class _Stage:
    """On a slow machine, `seconds` end it before its `steps` do."""

    network: str
    samples: int
    steps: int
    batch: int
    rate: float
    floor: float
    seconds: float


_STAGES = (
    _Stage("outline", samples=1600, steps=700, batch=8, rate=5e-4, floor=0.004, seconds=95),
    _Stage("edge", samples=2400, steps=400, batch=24, rate=5e-4, floor=0.02, seconds=30),
)


@dataclass(frozen=True)
class _Trained:
    name: str
    network: UNet
    examples: Sequence[Sample]

    def model(self, blend: float) -> bytes:
        blended = restored(self.name, SHIPPED.model(self.name))
        for weight, trained in zip(blended.parameters(), self.network.parameters(), strict=True):
            weight.data.lerp_(trained.data.cpu(), blend)
        return quantized(float_model(blended), map(samples.unpack, self.examples))


@dataclass(frozen=True)
class Score:
    """On the held-back examples: the mean IoU, and the share of masks that lost more than 0.01."""

    iou: float
    made_worse: float = 0.0


@dataclass(frozen=True)
class Lesson:
    """`weights` are the default's own unless learning `helped`. `learnt` is the new weights' score either way."""

    weights: Weights
    helped: bool
    given: Score
    default: Score
    learnt: Score
    examples: int
    held_back: int


def finetune(
    examples: Iterable[Example], count: int, seed: int, effort: float, advance: Callable[[float], object]
) -> Lesson:
    """Learn from about `count` examples. `advance` is told each further share of the work that is done."""
    rng = np.random.default_rng(seed)
    by_example = [scenes_of(rng, example, max(_MOST_SCENES // max(count, 1), 1)) for example in examples]
    by_example = [by_example[index] for index in rng.permutation(len(by_example)) if by_example[index]]
    if len(by_example) < FEWEST_EXAMPLES:
        raise InputError(
            f"only {len(by_example)} examples have a region to learn from; give at least {FEWEST_EXAMPLES}"
        )
    held_back = min(int(_HELD_BACK_SHARE * len(by_example) + 0.75), _MOST_HELD_BACK)
    trials = _trials(rng, list(chain(*by_example[:held_back])), max(round(_TRIALS * min(effort, 1)), 8))
    networks = _train_all(rng, list(chain(*by_example[held_back:])), effort, lambda done: advance(0.85 * done))
    before = np.array([iou(scene.truth > 0.5, prompt.rough > 127) for scene, prompt in trials])
    default, candidates = _score(trials, before, SHIPPED), []
    wary = {"quality": warier(SHIPPED.model("quality"), _WARINESS / max(len(by_example) - held_back, 7))}
    for blend in _BLENDS:
        models = {each.name: each.model(blend) for each in networks}
        both = [(_score(trials, before, each), each) for each in (Weights(models | wary), Weights(models))]
        candidates.append(_chosen(both, default, _GAIN_FOR_DARING))
        advance(0.15 / len(_BLENDS))
    learnt, weights = _chosen(candidates, default, _GAIN_FOR_BLEND)
    helped, given = _helps(learnt, default), Score(float(before.mean()))
    return Lesson(weights if helped else Weights(), helped, given, default, learnt, len(by_example), held_back)


def _chosen(pair: Sequence[tuple[Score, Weights]], default: Score, least_gain: float) -> tuple[Score, Weights]:
    """The cautious first, unless the bold second is clearly better: a few held-back images show little of its harm."""
    (cautious, _), (bold, _) = pair
    return pair[_helps(bold, default) and 1 - bold.iou < (1 - least_gain) * (1 - cautious.iou)]


def _helps(learnt: Score, default: Score) -> bool:
    is_better = 1 - learnt.iou < (1 - _LEAST_GAIN) * (1 - default.iou)
    return is_better and learnt.made_worse <= max(default.made_worse, _HARM_ALLOWED) + 0.03


def _train_all(
    rng: Generator, scenes: Sequence[Scene], effort: float, advance: Callable[[float], object]
) -> list[_Trained]:
    """Each network in turn, on what the one before it finds."""
    networks: list[_Trained] = []
    for stage in _STAGES:
        share = stage.seconds / sum(each.seconds for each in _STAGES)
        counts = {"samples": round(stage.samples * effort), "steps": round(stage.steps * effort)}
        stage = replace(stage, **counts, seconds=stage.seconds * max(effort, 1))  # type: ignore[arg-type]
        weights = Weights({each.name: each.model(_BLENDS[0]) for each in networks})
        networks.append(_train(rng, stage, scenes, weights, lambda done, share=share: advance(share * done)))  # type: ignore[misc]
    return networks


def _trials(rng: Generator, scenes: Sequence[Scene], count: int) -> list[tuple[Scene, Prompt]]:
    """The real rough masks, where there are any."""
    real = [scene for scene in scenes if scene.rough is not None][:count]
    drawn = real or [
        replace(scenes[index % len(scenes)], box_share=0) for index in rng.permutation(max(count, len(scenes)))[:count]
    ]
    trials = [(scene, prompt) for scene in drawn for prompt in samples.prompts(rng, scene, 1)]
    if not trials:
        raise InputError("the held-back examples' regions fill their images or are too small; give other examples")
    return trials


def _score(trials: Sequence[tuple[Scene, Prompt]], before: np.ndarray, weights: Weights) -> Score:
    def after(trial: tuple[Scene, Prompt]) -> float:
        scene, prompt = trial
        whole, refiner = Patch(0, 0, prompt.rough), Refiner(scene.image, AdaptiveSettings(weights=weights))
        result = refiner.refine(whole, lambda window: prompt[window].neighbors)
        return iou(scene.truth > 0.5, painted([result.probability], whole.window) > 127)

    ious = np.array(map_in_threads(after, trials))
    return Score(float(ious.mean()), float(np.mean(ious < before - HARM)))


def _varied(rng: Generator, scene: Scene) -> Scene:
    if scene.rough is not None and rng.random() < 0.3:
        scene = replace(scene, rough=None)
    if rng.random() < 0.7:
        scene = scene.moved(rng, between(rng, 0.8, 1.2), rng.normal(0, 15), strain=0.06)
    gains = rng.uniform(0.92, 1.08, 3 if rng.random() < 0.5 else 1)
    image = scene.with_gamma(between(rng, 0.75, 1.33)).image * gains
    scene = replace(scene, image=image.clip(0, 255).astype(np.uint8), truth=(scene.truth > 0.5).astype(np.float32))
    return scene.turned(rng, upright=0.6)


def _samples(network: str, scenes: Sequence[Scene], weights: Weights, count: int, rng: Generator) -> list[Sample]:
    def endless() -> Iterator[Sample]:
        for _ in range(20 * count):
            scene = _varied(rng, scenes[int(rng.integers(len(scenes)))])
            for prompt in samples.prompts(rng, scene, 1 if scene.rough is not None else 2):
                if network == "outline":
                    yield from samples.outline_samples(rng, scene, prompt, weights)
                else:
                    yield from samples.edge_samples(rng, scene, prompt, weights, 8)

    return list(islice(endless(), count))


def _train(
    rng: Generator, stage: _Stage, scenes: Sequence[Scene], weights: Weights, advance: Callable[[float], object]
) -> _Trained:
    deadline, pool, parts = time.monotonic() + stage.seconds, list[Sample](), 10
    for part in range(parts):
        if part < 3 or deadline - time.monotonic() > 0.65 * stage.seconds:
            make = partial(_samples, stage.network, scenes, weights, max(stage.samples // (2 * parts), 2))
            pool += chain(*map_in_threads(make, rng.spawn(2)))
        advance(0.2 / parts)
    if not pool:
        raise InputError("the examples' regions fill their images or are too small; give other examples")
    network = restored(stage.network, SHIPPED.model(stage.network))
    trainer, began = Trainer(network, max(stage.steps, 1), stage.rate, stage.floor), time.monotonic()
    for batch in batches(rng, pool, stage.batch):
        step = trainer.step
        late = (time.monotonic() - began) / max(deadline - began, 5)
        trainer.step = min(max(step, int(late * trainer.steps)), trainer.steps - 1)
        trainer.train_on(batch)
        advance(0.8 * (trainer.step - step) / trainer.steps)
        if trainer.step == trainer.steps:
            break
    return _Trained(stage.network, network, pool[:: max(len(pool) // _CALIBRATION_SAMPLES, 1)])
