"""Fairlet decompositions, and the clustering of whole fairlets."""
