"""Finite fields, and vector spaces over the prime ones: the arithmetic behind most classical designs."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from studyspec.arrays import Array, IntArray


def prime_factors(number: int) -> dict[int, int]:
    """Each prime in `number`, smallest first, with its power."""
    powers: dict[int, int] = {}
    prime = 2
    while number > 1:
        if number % prime:
            prime = prime + 1 if prime * prime < number else number
        else:
            powers[prime] = powers.get(prime, 0) + 1
            number //= prime
    return powers


def is_prime_power(number: int) -> bool:
    return len(prime_factors(number)) == 1


@dataclass(frozen=True)
class Space:
    """The vectors of GF(prime)^dimension, each written as the number with those digits.

    A vector stands both for a run of the full factorial and for one of its effect columns.
    """

    prime: int
    dimension: int

    @property
    def size(self) -> int:
        return int(self.prime**self.dimension)

    @cached_property
    def vectors(self) -> IntArray:
        return np.arange(self.size)

    @cached_property
    def units(self) -> IntArray:
        return self.prime ** np.arange(self.dimension)

    @cached_property
    def digits(self) -> IntArray:
        return self.vectors[:, None] // self.units % self.prime

    @cached_property
    def directions(self) -> IntArray:
        """One vector of each line through 0: the one whose highest digit is 1."""
        return np.concatenate([np.arange(unit, 2 * unit) for unit in self.units])

    @cached_property
    def zeros(self) -> Array:
        """Runs by effect columns: 1 where the column is at level 0."""
        return np.asarray(self.levels(self.vectors) == 0, dtype=float)

    def number(self, digits: IntArray) -> IntArray:
        return np.asarray(digits % self.prime @ self.units)

    def add(self, left: IntArray, right: IntArray | int) -> IntArray:
        return left ^ right if self.prime == 2 else self.number(self.digits[left] + self.digits[right])

    def multiples(self, vectors: IntArray | int) -> IntArray:
        """0, 1, 2, ... times the vectors, along a new first axis."""
        return self.number(np.multiply.outer(np.arange(self.prime), self.digits[vectors]))

    def span(self, vectors: Iterable[int]) -> IntArray:
        """Every combination of the vectors, with 0 first."""
        spanned = np.zeros(1, dtype=np.int64)
        for vector in vectors:
            if vector not in spanned:
                spanned = self.add(self.multiples(vector)[:, None], spanned[None]).ravel()
        return spanned

    def basis(self, vectors: Iterable[int]) -> list[int]:
        """Those of the vectors that are no combination of earlier ones."""
        chosen: list[int] = []
        spanned = self.span(chosen)
        for vector in vectors:
            if vector not in spanned:
                chosen.append(int(vector))
                spanned = self.span(chosen)
        return chosen

    def levels(self, columns: IntArray) -> IntArray:
        """Runs by columns: the level of each effect column in each run."""
        return np.asarray(self.digits @ self.digits[columns].T % self.prime)


@cache
def field(order: int) -> tuple[IntArray, IntArray]:
    """The tables of sums and of products in GF(order). Elements are polynomials, numbered as in `Space`."""
    ((prime, degree),) = prime_factors(order).items()
    space = Space(prime, degree)
    sums = space.add(space.vectors[:, None], space.vectors[None])
    top, rest = np.divmod(space.vectors, order // prime)
    for remainder in range(1, order):  # try x^degree = remainder, until x generates all the nonzero elements
        times_x = sums[rest * prime, space.multiples(remainder)[top]].tolist()
        powers = [1]
        for _ in range(order - 2):
            powers.append(times_x[powers[-1]])
        if len(set(powers) - {0}) == order - 1:
            break
    logs = np.argsort(powers)
    products = np.zeros_like(sums)
    products[1:, 1:] = np.array(powers)[(logs[:, None] + logs) % (order - 1)]
    return sums, products
