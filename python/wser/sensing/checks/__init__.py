"""Measurements that need more samples than a classifier frame has."""
