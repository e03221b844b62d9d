"""Sensors that train one model together, without sharing a sample."""
