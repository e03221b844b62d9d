"""Wideband scenes, labelled in time and frequency. Frequencies are in cycles a sample."""
