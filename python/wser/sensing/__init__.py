"""From frames and their probabilities to decisions and emissions."""
