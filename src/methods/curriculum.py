"""The rows that a student learns from: real ones, and made-up ones labelled by the teacher."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from slimboost.arrays import Floats
from slimboost.evaluate import predict_raw
from slimboost.forest import Forest
from slimboost.methods.base import Problem
from slimboost.methods.mixing import Mixer
from slimboost.rows import Rows
from slimboost.training.vocabulary import Vocabulary
from slimboost.tune import P

_CHUNK_VALUES = 2**22  #: rows are made this many values at a time, to bound memory


class Curriculum:
    """A pool of rows, recoded for the vocabulary, in random order and without labels."""

    def __init__(self, problem: Problem, vocabulary: Vocabulary, rng: np.random.Generator) -> None:
        self._problem, self._vocabulary, self._rng = problem, vocabulary, rng
        self._real = replace(problem.train, codes=vocabulary.recode(problem.train.codes), y=None)
        self._made: list[Rows] = []
        self._mixer: Mixer | None = None
        self._position = 0
        self.rows = self._real

    def enlarge(self, n_made: int) -> None:
        """Have at least this many made-up rows in the pool."""
        problem, real = self._problem, self._real
        missing = n_made - sum(map(len, self._made))
        if missing <= 0:
            return
        mixer = self._mixer = self._mixer or Mixer(problem.schema, problem.table, self._rng)
        for part in np.array_split(
            np.arange(missing), missing * real.codes.shape[1] // _CHUNK_VALUES + 1
        ):
            table, base = mixer.rows(len(part))
            codes, like = problem.encode(table), real.take(base)
            teacher = predict_raw(problem.teacher, codes, problem.n_jobs) + like.offset
            self._made.append(replace(like, codes=self._vocabulary.recode(codes), teacher=teacher))
        # The teacher may have memorised the real rows, so they must not outweigh the others.
        boost = (P.real / (1 - P.real) if P.real else (len(real) / P.half) ** 2) * n_made / len(real)
        pool = Rows.concatenate([replace(real, weight=real.weight * boost), *self._made])
        self.rows = pool.take(self._rng.permutation(len(pool)))

    def everything(self, student: Forest, most: int) -> Rows:
        """The pool, or its first rows, to fit the student's leaves on."""
        return self._aligned(student).take(slice(most))

    def draw(self, student: Forest, n_rows: int) -> Rows:
        """About ``n_rows`` fresh rows, most of them where the student has most to learn.

        Their weights undo that choice.
        """
        pool, loss = self._aligned(student), self._problem.loss
        if P.win * n_rows < len(pool):
            start = (
                self._position
                if self._position + P.win * n_rows <= len(pool)
                else self._rng.integers(len(pool) - P.win * n_rows)
            )
            self._position += P.win * n_rows
            pool = pool.take(slice(start, start + P.win * n_rows))
        gradient, curvature = loss.divergence_derivatives(pool.teacher, self._scores(student, pool))
        curvature = np.maximum(curvature, 1e-100)
        error, mass = (gradient**2 / curvature).sum(axis=1), curvature.sum(axis=1)
        typical = (pool.weight * error).sum() / (pool.weight * mass).sum()
        need = pool.weight * np.sqrt(mass * (error + (P.imp * typical + 1e-100) * mass))
        chance = np.minimum(need * (n_rows / need.sum()), 1)
        chosen = np.flatnonzero(self._rng.random(len(pool)) < chance)
        drawn = pool.take(chosen)
        return replace(drawn, weight=drawn.weight / chance[chosen])

    def _scores(self, student: Forest, rows: Rows) -> Floats:
        return predict_raw(student, rows.codes, self._problem.n_jobs) + rows.offset

    def _aligned(self, student: Forest) -> Rows:
        """The pool, with each query's offset set to make up the student's mean error in it."""
        pool = self.rows
        if pool.query is None:
            return pool
        error = pool.teacher - self._scores(student, pool)
        return replace(pool, offset=pool.offset + error - pool.centred(error))
