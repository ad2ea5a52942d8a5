"""Means and their variances in a sample whose items have sampling weights, or come in clusters.

Values lie by function and item. The items are in strata, one after another: the classes of a validation set, or one
stratum for a test set. With equal weights and a cluster for each item, every result is that of a plain sample.

With weights, the variance of a stratum's mean is Σ v² (g - mean)² / (1 - v), where v is an item's share of the weight.
For two classes, g is fitted to equally weighted quantiles of the weighted samples.

Clusters multiply that variance by a design effect of at least 1. It is the jackknife variance over clusters divided by
that over items, with one further error in each class that is taken to fill its cluster. With few clusters it is raised
further, by Student's t with Satterthwaite's degrees of freedom.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from simstudy._utils.types import Array

LEAST_CLUSTERS = 5
_TINY = 1e-12
_LEAST_REST = 1e-6  # of a stratum beside one cluster, so that rounding in a lone cluster is not blown up
_PRIOR_PAIRS = 2  # of fully correlated items, which weigh against the few pairs that a sample may have


@dataclass(frozen=True, eq=False)
class Survey:
    """How the items of one sample were drawn."""

    weights: Array  # the inverse of each item's chance to be drawn, on any scale
    clusters: Array  # a number for each item's cluster
    counts: Array  # of each stratum

    @classmethod
    def of(cls, counts: Array | list[int], weights: Array | None = None, clusters: Array | None = None) -> "Survey":
        size = int(np.sum(counts))
        numbers = np.arange(size) if clusters is None else np.unique(clusters, return_inverse=True)[1]
        return cls(np.ones(size) if weights is None else weights / weights.max(), numbers, np.asarray(counts))

    @cached_property
    def strata(self) -> Array:
        return np.repeat(np.arange(len(self.counts)), self.counts)

    @cached_property
    def shares(self) -> Array:
        """The strata's shares of the population."""
        return self.sums(self.weights) / self.weights.sum()

    @cached_property
    def parts(self) -> Array:
        """Each item's share of its stratum's weight."""
        return self.weights / self.sums(self.weights)[self.strata]

    @cached_property
    def sizes(self) -> Array:
        """Kish's effective size of each stratum, which allows for the weights alone."""
        return 1 / self.sums(self.parts**2)

    @cached_property
    def cluster_sizes(self) -> Array:
        """By how much clusters of like items would multiply the variance of each stratum's mean."""
        return self.sizes * self.sums(self.parts * self._cluster_parts)

    @property
    def least_sizes(self) -> Array:
        """The effective sizes if the items of a cluster were all alike."""
        return self.sizes / self.cluster_sizes

    def whole(self) -> "Survey":
        """Return the same items as one stratum."""
        return Survey(self.weights, self.clusters, self.counts.sum(keepdims=True))

    def sums(self, values: Array) -> Array:
        return np.add.reduceat(values, self.counts.cumsum() - self.counts, axis=-1)

    def means(self, values: Array) -> Array:
        return self.sums(self.parts * values)

    def variances(self, values: Array) -> Array:
        """Return the variance of one item in each stratum's population."""
        return self.means(self._deviations(values) ** 2) / np.maximum(1 - 1 / self.sizes, _TINY)

    def of_means(self, values: Array) -> Array:
        """Return the variance of each stratum's mean, if the items were drawn singly."""
        # An item draws the mean towards itself. For n equal weights, undoing that gives the usual n - 1.
        return self.sums((self.parts * self._deviations(values)) ** 2 / np.maximum(1 - self.parts, _TINY))

    def cluster_effect(self, values: Array, mixture: Array, level: float) -> Array:
        """Return the factor by which the clusters multiply the variance of this mixture of the strata's means.

        It is at least 1, and holds the allowance for few clusters. The values must differ by about 1 between classes.
        """
        if self.clusters.max() + 1 < LEAST_CLUSTERS:  # as in a small group
            return np.full(len(values), self.cluster_sizes.max())
        # Both variances are the jackknife's, which stays safe where a few clusters hold much of a stratum.
        influences = mixture[self.strata] * self.parts * self._deviations(values)
        of_clusters, of_items = (
            influences / np.maximum(1 - own, _LEAST_REST) for own in (self._cluster_parts, self.parts)
        )
        clustered = np.array([(np.bincount(self.clusters, own) ** 2).sum() for own in of_clusters])
        single = (of_items**2).sum(axis=1)
        # A sample without errors cannot show that they cluster. So each stratum gets one more, and that one does.
        unseen = (mixture / self.sizes) ** 2
        effect = (clustered + unseen @ self.cluster_sizes) / (single + unseen.sum())
        return np.maximum(effect, 1) * self.few_clusters(mixture, level)

    def few_clusters(self, mixture: Array, level: float) -> float:
        """Return the square of Student's quantile for the clusters over that for single items."""
        of_items = (mixture[self.strata] * self.parts) ** 2
        of_clusters = np.bincount(self.clusters, of_items * self._cluster_parts / self.parts)
        freedoms = [max(own.sum() ** 2 / (own**2).sum() - 1, 1) for own in (of_clusters, of_items)]  # Satterthwaite's
        clustered, single = special.stdtrit(freedoms, (1 + level) / 2)
        return max(clustered / single, 1) ** 2

    def correlation(self, values: Array, mixture: Array, level: float) -> Array:
        """Return a cautious correlation of two items in one cluster and stratum, for this mixture of the strata."""
        scaled = self.parts * self._deviations(values)
        totals = np.array([np.bincount(self._cells, own)[self._cells] for own in scaled])
        pair_weights = self.sums(self.parts * (self._cluster_parts - self.parts))
        covariances = self.sums(scaled * (totals - scaled)) / np.maximum(pair_weights, _TINY)
        covariances += np.maximum(covariances, 0) / self.least_sizes + self.of_means(values)  # lost to the centring
        variances, pairs = self.variances(values), pair_weights * self.sizes**2 / 2
        covariances = (pairs * covariances + _PRIOR_PAIRS * variances) / (pairs + _PRIOR_PAIRS)
        unseen = mixture @ (1 / self.sizes)
        found = (covariances @ mixture + unseen) / (variances @ mixture + unseen)
        return (found * self.few_clusters(mixture, level)).clip(0, 1)

    def size_at(self, correlation: Array) -> Array:
        """Return the effective size of a sample of one stratum, whose clusters have this correlation."""
        return self.sizes / (1 + (self.cluster_sizes - 1) * correlation)

    def _deviations(self, values: Array) -> Array:
        return values - self.means(values)[..., self.strata]

    @cached_property
    def _cells(self) -> Array:
        """A number for each item's pair of cluster and stratum."""
        return np.unique(self.clusters * len(self.counts) + self.strata, return_inverse=True)[1]

    @cached_property
    def _cluster_parts(self) -> Array:
        """For each item, its cluster's share of its stratum's weight."""
        return np.bincount(self._cells, self.parts)[self._cells]
