"""Groups emissions by transmitter.

Each run is split at every density valley of any feature, and its clusters are merged unless they
differ. Clusters are then matched across runs, each of which has its own gain and tuning error.
"""

from wser.emissions.grouping.clusters import Cluster
from wser.emissions.grouping.matching import match_clusters
from wser.emissions.grouping.pipeline import group_emissions

__all__ = ["Cluster", "group_emissions", "match_clusters"]
